/* Where frames go: a file, a pipe or a folder. It compresses, links pages to their children, and
 * syncs. Every call may block, so only the writer's thread makes them once it is open. */
#pragma once

#include "recording/folder.h"
#include "recording/frame.h"

struct ct_destination {
    const char *path;    /* "-" is standard output, and a trailing slash means a folder */
    int fd;              /* used if path is NULL; borrowed */
    bool force;          /* may replace a file */
    uint64_t keep_bytes; /* for a folder; 0 deletes nothing */
};

struct ct_sink {
    int fd;
    bool is_file, entry_synced;
    char *path;
    char *draft;     /* what a file is called until it replaces another */
    int replaced_fd; /* holds the lock on that other file meanwhile, or -1 */
    bool is_created;
    struct ct_folder folder; /* unused if its path is NULL */
    uint64_t keep_bytes;
    uint64_t address;
    ct_pages roots; /* their links only */
    ct_bytes payload, out;
    ZSTD_CCtx *zstd;
};

/* Fails if a recorder is writing the file at path, which not even --force may replace. */
bool ct_check_not_recording(const char *path, struct ct_error *err);

/* The sink is to be closed even on failure. */
bool ct_sink_open(struct ct_sink *sink, const struct ct_destination *destination,
                  struct ct_error *err);
/* Deletes the present file, if the sink created it. */
void ct_sink_discard(struct ct_sink *sink);
/* Gives back the room that the largest frame took, which is up to a megabyte more than its size. */
void ct_sink_shrink(struct ct_sink *sink);
void ct_sink_close(struct ct_sink *sink);
bool ct_sink_is_in_memory(const struct ct_sink *sink);

/* Starts the stream; in a folder, as the next file. */
bool ct_sink_begin(struct ct_sink *sink, struct ct_head head, struct ct_error *err);
/* page gives the link and the number of children of a CT_FRAME_PAGE, and is otherwise ignored. */
bool ct_sink_put(struct ct_sink *sink, enum ct_frame_type type, const ct_bytes *bytes,
                 const struct ct_page *page, struct ct_error *err);
/* Until the first of these two, a file that is to be replaced is left as it was. */
bool ct_sink_publish(struct ct_sink *sink, struct ct_error *err);
bool ct_sink_sync(struct ct_sink *sink, struct ct_error *err);
