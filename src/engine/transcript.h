/* A command's terminal output, reduced to what is safe to write to the user's terminal: text,
 * colours and cursor movement, but no query, mode change or alternate screen. It is stored until
 * the dashboard has left that terminal. It runs in the pty holder, and does not allocate. */
#pragma once

#include "engine/forwarder.h"

struct ct_transcript {
    int terminal_fd;
    int storage_fd; /* a ring in a memory file; -1 once it has been replayed */
    uint64_t stored_bytes;
    struct ct_escape_parser parser;
    bool uses_screen_position; /* it addresses rows from the top of the screen */
    bool has_attributes;       /* it may have changed the colours or the character set */
    bool is_mid_line, is_after_return;
};

/* length is at most CT_FORWARDER_READ_BYTES. */
void ct_transcript_append(struct ct_transcript *transcript, const char *bytes, size_t length);
/* Writes what is stored to the terminal. Later output goes straight there. */
void ct_transcript_replay(struct ct_transcript *transcript);
/* Resets the terminal's colours and character set, and ends an unfinished line. */
void ct_transcript_finish(struct ct_transcript *transcript);
