/* Keeps the model on disk: when to seal, write and sync, and where snapshots go. */
#pragma once

#include "engine/news.h"
#include "engine/settings.h"
#include "recording/writer.h"

/* A snapshot that is on its way to the disk. */
struct ct_promise {
    struct ct_writer *own_writer; /* NULL if it is in the recording */
    uint64_t ticket;
    char *name, *path;
};

struct ct_recorder {
    struct ct_model *model;
    const struct ct_settings *settings;
    struct ct_news *news;
    int bell;
    struct ct_writer *writer; /* NULL while not recording */
    char *path;
    bool has_failed;           /* the recording could not be written */
    bool has_unsaved_snapshot; /* a snapshot could not be saved */
    int64_t due_ns, synced_ns; /* on the monotonic clock */
    uint64_t urgent_ticket;    /* the writer's, for the last urgent tick */
    CT_VEC(struct ct_promise) promises;
};

void ct_recorder_init(struct ct_recorder *recorder, struct ct_model *model,
                      const struct ct_settings *settings, struct ct_news *news);
/* Waits for what is still being written. */
void ct_recorder_fini(struct ct_recorder *recorder);

/* Records the history so far and all that follows. A NULL path is a new file in the state folder.
 */
bool ct_recorder_start(struct ct_recorder *recorder, const char *path, struct ct_error *err);
void ct_recorder_stop(struct ct_recorder *recorder);
/* Stops before the first tick, and leaves the disk as it was. */
void ct_recorder_abandon(struct ct_recorder *recorder);

/* Does what is due, and sets due_ns. */
void ct_recorder_tick(struct ct_recorder *recorder, int64_t now_ns, bool is_urgent);
/* Whether what the last urgent tick wrote is on disk, or is not going there. */
bool ct_recorder_is_settled(const struct ct_recorder *recorder);
/* Puts the model on disk now, in the recording or else a file of its own. The news says where, once
 * it is safely there. */
void ct_recorder_save(struct ct_recorder *recorder, const char *snapshot);
/* Puts the cause in the news, and sets has_unsaved_snapshot. */
void ct_recorder_report_unsaved(struct ct_recorder *recorder, const char *snapshot,
                                struct ct_error *cause);
