#include "engine/recorder.h"

#include "base/file.h"
#include "base/thread.h"

#include <unistd.h>

/* Half the promised second is for gathering a leaf, and half for the disk to take it. */
#define LEAF_NS (500 * CT_MS)

void ct_recorder_init(struct ct_recorder *recorder, struct ct_model *model,
                      const struct ct_settings *settings, struct ct_news *news)
{
    *recorder = (struct ct_recorder){ model, settings, news, .bell = ct_bell_new() };
}

static char *path_in_state_folder(const char *what, struct ct_error *err)
{
    char *folder = ct_state_path(""), *path = NULL, date[32];
    time_t now = time(NULL);
    struct tm local;
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    if (!folder)
        ct_fail(err, "set XDG_STATE_HOME, or record with -o FILE",
                "there is no home folder to save in");
    else if (ct_make_folder(folder, err))
        path = ct_format("%s%s-%s.ctr", folder, what, date);
    for (int n = 2; path && access(path, F_OK) == 0; n++) {
        free(path);
        path = ct_format("%s%s-%s-%d.ctr", folder, what, date, n);
    }
    free(folder);
    return path;
}

static struct ct_writer *new_writer(struct ct_recorder *recorder, const char *path,
                                    bool history_only, struct ct_error *err)
{
    const struct ct_settings *settings = recorder->settings;
    struct ct_writer_options options = {
        .to = { path, .force = settings->force, .keep_bytes = settings->keep_bytes },
        .capture = settings->capture,
        .history_only = history_only,
        .bell = recorder->bell,
    };
    struct ct_writer *writer = path ? ct_writer_new(recorder->model, &options, err) : NULL;
    if (writer && ct_writer_is_in_memory(writer) && settings->sync_ns != CT_SYNC_NEVER) {
        struct ct_error warning;
        ct_fail(&warning, "record onto a disk, or over ssh with -o -",
                "%s is on tmpfs, so a reset will lose it", path);
        ct_news_problem(recorder->news, &warning);
    }
    return writer;
}

bool ct_recorder_start(struct ct_recorder *recorder, const char *path, struct ct_error *err)
{
    free(recorder->path);
    recorder->path = path ? ct_strdup(path) : path_in_state_folder("recording", err);
    recorder->writer = new_writer(recorder, recorder->path, false, err);
    recorder->due_ns = recorder->synced_ns = 0;
    recorder->urgent_ticket = 0;
    return recorder->writer;
}

/* ---- Snapshots ---- */

void ct_recorder_report_unsaved(struct ct_recorder *recorder, const char *snapshot,
                                struct ct_error *cause)
{
    ct_error_within(cause, "snapshot %s is not saved", snapshot);
    ct_news_problem(recorder->news, cause);
    recorder->has_unsaved_snapshot = true;
}

void ct_recorder_save(struct ct_recorder *recorder, const char *snapshot)
{
    struct ct_promise promise = { .ticket = 1 };
    struct ct_error err;
    if (recorder->writer) {
        promise.ticket = ct_writer_flush(recorder->writer, CT_SYNC_AND_RING);
        promise.path = ct_strdup(recorder->path);
    } else {
        promise.path = path_in_state_folder("snapshot", &err);
        if (!(promise.own_writer = new_writer(recorder, promise.path, true, &err))) {
            ct_recorder_report_unsaved(recorder, snapshot, &err);
            free(promise.path);
            return;
        }
    }
    promise.name = ct_strdup(snapshot);
    ct_push(&recorder->promises, promise);
}

/* Settles the promises that are ready. `ending` is the outcome of a recording that has just been
 * closed, if one has. */
static void settle(struct ct_recorder *recorder, const struct ct_writer_state *ending, bool waits)
{
    for (size_t i = 0; i < recorder->promises.count;) {
        struct ct_promise *promise = &recorder->promises.at[i];
        struct ct_writer *writer = promise->own_writer ? promise->own_writer : recorder->writer;
        struct ct_writer_state state = writer ? ct_writer_state(writer) : *ending;
        if (state.synced < promise->ticket && !state.failed && !waits) {
            i++;
            continue;
        }
        bool is_saved = promise->own_writer ? ct_writer_close(writer, CT_SYNC, &state.error)
                                            : state.synced >= promise->ticket;
        if (is_saved) {
            ct_news_say(recorder->news, "snapshot saved as %s@%s", promise->path, promise->name);
        } else {
            ct_recorder_report_unsaved(recorder, promise->name, &state.error);
        }
        free(promise->name);
        free(promise->path);
        ct_erase(&recorder->promises, i, 1);
    }
}

/* ---- The recording ---- */

void ct_recorder_stop(struct ct_recorder *recorder)
{
    if (!recorder->writer)
        return;
    struct ct_writer_state ending = ct_writer_state(recorder->writer);
    bool syncs = recorder->settings->sync_ns != CT_SYNC_NEVER;
    ending.failed = !ct_writer_close(recorder->writer, syncs ? CT_SYNC : CT_WRITE, &ending.error);
    ending.synced = ending.failed ? ending.synced : UINT64_MAX;
    recorder->writer = NULL;
    recorder->has_failed |= ending.failed;
    if (ending.failed)
        ct_news_problem(recorder->news, &ending.error);
    settle(recorder, &ending, false);
}

void ct_recorder_abandon(struct ct_recorder *recorder)
{
    if (recorder->writer)
        ct_writer_abandon(recorder->writer);
    recorder->writer = NULL;
}

static int64_t flush_period_ns(const struct ct_recorder *recorder)
{
    const struct ct_settings *settings = recorder->settings;
    if (!recorder->writer)
        return LEAF_NS;
    if (ct_writer_is_pipe(recorder->writer) || settings->sync_ns == CT_SYNC_ALWAYS)
        return CT_MIN(settings->interval_ns, LEAF_NS);
    return CT_MIN(settings->sync_ns / 2, LEAF_NS);
}

void ct_recorder_tick(struct ct_recorder *recorder, int64_t now_ns, bool is_urgent)
{
    int64_t period_ns = flush_period_ns(recorder), sync_ns = recorder->settings->sync_ns;
    /* Whoever calls has a beat of its own, and a little early saves waking again. */
    bool is_due = now_ns >= recorder->due_ns - period_ns / 8;
    if (is_due)
        recorder->due_ns = now_ns + period_ns;
    if (recorder->writer && (is_due || is_urgent)) {
        bool syncs = sync_ns != CT_SYNC_NEVER &&
                     (is_urgent || now_ns - recorder->synced_ns > sync_ns - 2 * period_ns - CT_MS);
        if (syncs && is_urgent)
            recorder->urgent_ticket = ct_writer_flush(recorder->writer, CT_SYNC_AND_RING);
        else
            ct_writer_flush(recorder->writer, syncs ? CT_SYNC : CT_WRITE);
        recorder->synced_ns = syncs ? now_ns : recorder->synced_ns;
    } else if (is_due) {
        ct_history_seal(&recorder->model->history);
    }
    if (recorder->writer && ct_writer_state(recorder->writer).failed)
        ct_recorder_stop(recorder);
    settle(recorder, &(struct ct_writer_state){ 0 }, false);
}

bool ct_recorder_is_settled(const struct ct_recorder *recorder)
{
    return !recorder->writer || ct_writer_state(recorder->writer).synced >= recorder->urgent_ticket;
}

void ct_recorder_fini(struct ct_recorder *recorder)
{
    ct_recorder_stop(recorder);
    settle(recorder, &(struct ct_writer_state){ 0 }, true);
    ct_vec_free(&recorder->promises);
    ct_replace(&recorder->path, NULL);
    ct_close(&recorder->bell);
}
