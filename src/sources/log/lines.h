/* Turning a stream of bytes into the events of a log. */
#pragma once

#include "base/vec.h"

#define CT_MAX_LINE 4096
/* A line that holds this and a number stands for so many that were dropped on the way. */
#define CT_LINES_LOST "countertop: lines lost: "

/* Start with the host and the track. */
struct ct_lines {
    struct ct_host *host;
    ct_track_id track;
    char text[CT_MAX_LINE + sizeof "…"];
    size_t length; /* of the line so far */
    bool is_cut;
    /* If set, it gets each line in place of the track. */
    void (*take)(struct ct_lines *lines, struct ct_sample line);
};

/* Takes the track of an event signal whose values are syslog priorities. */
ct_track_id ct_log_track(struct ct_host *host, const char *name, const char *help);
/* Says that so many lines went unrecorded. */
void ct_log_lost(struct ct_host *host, ct_track_id track, int64_t time_ns, uint64_t lines);

/* Emits each line that the bytes complete. LF, CR and CRLF all end one; empty lines and NULs are
 * dropped, a backspace erases, and a line is cut at CT_MAX_LINE. A leading "<3>" gives its
 * priority. */
void ct_lines_feed(struct ct_lines *lines, const uint8_t *bytes, size_t count);
/* Emits the line so far, if any. */
void ct_lines_flush(struct ct_lines *lines);
