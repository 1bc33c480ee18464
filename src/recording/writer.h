/* Records a model: its history so far, and then each page as it is sealed. Compressing, writing and
 * syncing happen on a thread of its own, so a slow disk stalls nothing. */
#pragma once

#include "model/model.h"
#include "recording/sink.h"

struct ct_writer_options {
    struct ct_destination to;
    bool capture;      /* keep CT_PRIVATE signals */
    bool history_only; /* write what there is now, and finish */
    bool may_wait;     /* when the disk falls behind, wait for it; else pages are dropped */
    int bell;          /* rung after a sync that was waited for, and on failure; 0 for none */
};

struct ct_writer_state {
    uint64_t bytes;
    uint64_t synced; /* the latest ticket that is on disk */
    bool failed;
    struct ct_error error;
};

enum ct_flush {
    CT_WRITE,
    CT_SYNC,
    CT_SYNC_AND_RING,
};

struct ct_writer *ct_writer_new(struct ct_model *model, const struct ct_writer_options *options,
                                struct ct_error *err);
/* Seals the open leaf and hands everything over. Returns a ticket; history_only has ticket 1. */
uint64_t ct_writer_flush(struct ct_writer *writer, enum ct_flush flush);
struct ct_writer_state ct_writer_state(struct ct_writer *writer);
bool ct_writer_is_pipe(const struct ct_writer *writer);
/* Whether it is on tmpfs, and so would not survive a reset. */
bool ct_writer_is_in_memory(const struct ct_writer *writer);
/* Frees a writer that was never flushed, and leaves the disk as it found it. */
void ct_writer_abandon(struct ct_writer *writer);
/* Finishes, waits and frees. A model that is cut gives a recording that is cut. */
bool ct_writer_close(struct ct_writer *writer, enum ct_flush flush, struct ct_error *err);
