#include "recording/writer.h"

#include "base/thread.h"
#include "recording/defs.h"

enum {
    MOST_QUEUED = 64 << 20,
    MOST_WAITING = 4 << 20,
    /* Opening a file reads from its last checkpoint on, so they must not be far apart; but they
     * repeat the catalog, so they must not be close either. */
    CHECKPOINT_GAP = 256 << 10,
    CHECKPOINT_SHARE = 8,
    EARLY_CHECKPOINTS_S = 16,
    MOST_DEFS = CT_MAX_PAYLOAD - (1 << 20), /* a checkpoint also has links to the roots */
    FILES_IN_FOLDER = 8,
    UNKEPT_FILE_BYTES = 64 << 20,
};

/* One frame to write, or with no type a sync. */
struct job {
    enum ct_frame_type type;
    ct_bytes bytes;
    struct ct_page page; /* its link and number of children only */
    struct ct_head head;
    enum ct_flush flush;
    uint64_t ticket;
};

typedef CT_VEC(struct job) jobs;

struct ct_writer {
    struct ct_page_listener listener;
    struct ct_model *model;
    struct ct_writer_options options;
    bool is_pipe, is_folder, is_in_memory, finished;
    uint64_t series, revision, ticket, leaves_flushed, notes_flushed;
    ct_bytes omit; /* by track id */
    size_t since_checkpoint, checkpoint_bytes;
    int64_t early_checkpoint_ns;
    int64_t file_start_ns;
    uint64_t file_revision; /* notes up to this one belong to earlier files */

    pthread_t thread;
    struct ct_sink sink; /* the thread's */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    jobs queue;
    size_t queued_bytes;
    uint64_t file_bytes; /* since a file was last asked for; what is queued counts unpacked */
    unsigned heads_queued;
    bool closing;
    struct ct_writer_state state;
};

/* ---- The thread ---- */

static bool perform(struct ct_sink *sink, const struct job *job, struct ct_error *err)
{
    if (job->type == CT_FRAME_HEAD)
        return ct_sink_begin(sink, job->head, err);
    if (job->type)
        return ct_sink_put(sink, job->type, &job->bytes, &job->page, err);
    return job->flush == CT_WRITE ? ct_sink_publish(sink, err) : ct_sink_sync(sink, err);
}

/* The catalog does not count, lest a large one should make every file full from its start. */
static bool fills_file(const struct job *job)
{
    return job->type == CT_FRAME_PAGE || job->type == CT_FRAME_TIME;
}

static void account(struct ct_writer *writer, const struct job *job, const struct ct_error *failure)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t bytes = job->type ? writer->sink.out.count : 0;
    writer->queued_bytes -= job->bytes.count;
    writer->heads_queued -= job->type == CT_FRAME_HEAD;
    if (failure) {
        writer->state.failed = true;
        writer->state.error = *failure;
    } else if (!writer->state.failed) {
        writer->state.bytes += bytes;
        writer->state.synced = CT_MAX(writer->state.synced, job->ticket);
        if (fills_file(job) && !writer->heads_queued)
            writer->file_bytes += bytes - job->bytes.count;
    }
    if (writer->options.may_wait)
        pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    if (writer->options.bell && (failure || job->flush == CT_SYNC_AND_RING))
        ct_bell_ring(writer->options.bell);
}

static void *write_jobs(void *argument)
{
    struct ct_writer *writer = argument;
    jobs batch = { 0 };
    bool failed = false;
    do {
        pthread_mutex_lock(&writer->lock);
        while (!writer->queue.count && !writer->closing)
            pthread_cond_wait(&writer->changed, &writer->lock);
        jobs taken = writer->queue;
        writer->queue = (jobs){ batch.at, 0, batch.room };
        pthread_mutex_unlock(&writer->lock);
        batch = taken;
        /* On a slow disk syncs pile up, and the last of them does for all. */
        struct job *last_sync = NULL;
        ct_each(job, &batch) {
            if (job->flush == CT_WRITE)
                continue;
            if (last_sync) {
                job->flush = CT_MAX(job->flush, last_sync->flush);
                *last_sync = (struct job){ 0 };
            }
            last_sync = job;
        }
        ct_each(job, &batch) {
            struct ct_error err;
            bool fails = !failed && !perform(&writer->sink, job, &err);
            failed |= fails;
            account(writer, job, fails ? &err : NULL);
            ct_vec_free(&job->bytes);
            if (job->type == CT_FRAME_CHECKPOINT) /* rare, and as large as the catalog */
                ct_sink_shrink(&writer->sink);
        }
    } while (batch.count);
    ct_vec_free(&batch);
    return NULL;
}

/* ---- Handing over ---- */

/* The thread is woken by a flush, or by a full queue, and not for each frame. */
static void enqueue(struct ct_writer *writer, struct job job)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->options.may_wait && writer->queued_bytes > MOST_WAITING)
        pthread_cond_wait(&writer->changed, &writer->lock);
    bool can_drop =
        job.type == CT_FRAME_PAGE || job.type == CT_FRAME_TIME || !(job.type || job.flush);
    if (can_drop && writer->queued_bytes > MOST_QUEUED && !writer->options.history_only) {
        ct_vec_free(&job.bytes); /* a reader sees the gap in the leaves' numbers */
    } else {
        ct_push(&writer->queue, job);
        writer->queued_bytes += job.bytes.count;
        writer->file_bytes += fills_file(&job) ? job.bytes.count : 0;
    }
    if (job.type == CT_FRAME_HEAD) {
        writer->heads_queued++;
        writer->file_bytes = 0;
    }
    if (!job.type || writer->queued_bytes > MOST_WAITING / 16)
        pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

/* Definitions are lines that stand alone, so more than a frame holds can go in several. A reader
 * then goes on from an earlier checkpoint, or from the start. */
static void enqueue_defs(struct ct_writer *writer, struct job whole)
{
    if (whole.bytes.count <= MOST_DEFS) {
        enqueue(writer, whole);
        return;
    }
    for (size_t from = 0, to; from < whole.bytes.count; from = to) {
        to = CT_MIN(from + MOST_DEFS / 2, whole.bytes.count);
        while (whole.bytes.at[to - 1] != '\n')
            to++;
        struct job part = { .type = CT_FRAME_DEFS };
        ct_append(&part.bytes, whole.bytes.at + from, to - from);
        enqueue(writer, part);
    }
    ct_vec_free(&whole.bytes);
}

static void put_defs(struct ct_writer *writer, enum ct_frame_type type)
{
    const struct ct_catalog *catalog = &writer->model->catalog;
    if (writer->checkpoint_bytes > MOST_DEFS)
        type = CT_FRAME_DEFS;
    if (type == CT_FRAME_DEFS && writer->revision == catalog->revision)
        return;
    struct job job = { .type = type };
    ct_defs_put(&job.bytes, catalog, type == CT_FRAME_DEFS ? writer->revision : 0,
                writer->file_revision);
    writer->revision = catalog->revision;
    if (type == CT_FRAME_CHECKPOINT) {
        writer->checkpoint_bytes = job.bytes.count;
        writer->since_checkpoint = 0;
    }
    /* The next checkpoint will be at least as large as any definitions. */
    writer->checkpoint_bytes = CT_MAX(writer->checkpoint_bytes, job.bytes.count);
    enqueue_defs(writer, job);
    ct_extend(&writer->omit, catalog->tracks.count + 1);
    ct_each(track, &catalog->tracks)
        writer->omit.at[(*track)->id] =
            (*track)->signal->flags & CT_PRIVATE && !writer->options.capture;
}

static void put_page(struct ct_writer *writer, enum ct_frame_type type, const struct ct_page *page)
{
    struct job job = { type, .page = { page->from_ns, page->to_ns, page->first_leaf, page->level,
                                       .children.count = page->children.count } };
    put_defs(writer, CT_FRAME_DEFS);
    ct_page_write(&job.bytes, page, &writer->omit);
    writer->since_checkpoint += job.bytes.count;
    enqueue(writer, job);
    if (writer->since_checkpoint >
        CT_MAX(CHECKPOINT_GAP, CHECKPOINT_SHARE * writer->checkpoint_bytes))
        put_defs(writer, CT_FRAME_CHECKPOINT);
}

static void put_time(struct ct_writer *writer, enum ct_frame_type type)
{
    struct job job = { .type = type };
    ct_tick_put(&job.bytes,
                (struct ct_tick){ writer->model->end_ns, writer->model->history.leaves });
    enqueue(writer, job);
}

static void put_tree(struct ct_writer *writer, const struct ct_page *page)
{
    ct_each(child, &page->children)
        put_tree(writer, child);
    put_page(writer, CT_FRAME_PAGE, page);
}

static void begin_file(struct ct_writer *writer, int64_t start_ns)
{
    enqueue(writer, (struct job){ CT_FRAME_HEAD, .head = { writer->series, start_ns, 0 } });
    writer->file_start_ns = start_ns;
    writer->revision = 0;
    put_defs(writer, CT_FRAME_DEFS);
}

static void end_file(struct ct_writer *writer, bool is_closed)
{
    put_defs(writer, CT_FRAME_CHECKPOINT);
    put_time(writer, is_closed ? CT_FRAME_END : CT_FRAME_TIME);
}

/* A file must make sense when the one before it is gone, so it starts from every track's value. */
static void rotate(struct ct_writer *writer)
{
    const struct ct_model *model = writer->model;
    end_file(writer, true);
    writer->file_revision = model->catalog.revision;
    begin_file(writer, CT_MAX(model->end_ns, writer->file_start_ns + 1));
    struct ct_page carry = { .first_leaf = model->history.leaves + 1 };
    ct_samples samples = { 0 };
    for (ct_track_id id = 1; id < model->inlets.count; id++) {
        const struct ct_signal *signal = model->catalog.tracks.at[id - 1]->signal;
        const struct ct_inlet *inlet = &model->inlets.at[id];
        struct ct_sample sample;
        size_t copies = ct_point_resume(inlet->last, signal, writer->file_start_ns, &sample);
        if (!inlet->started || !copies)
            continue;
        for (samples.count = 0; samples.count < CT_MIN(copies, CT_CHUNK_ROWS);)
            ct_push(&samples, sample);
        ct_page_add_samples(&carry, id, samples.at, samples.count);
    }
    put_page(writer, CT_FRAME_CARRY, &carry);
    ct_page_unload(&carry);
    ct_vec_free(&samples);
}

static bool file_is_full(struct ct_writer *writer)
{
    uint64_t keep = writer->options.to.keep_bytes;
    pthread_mutex_lock(&writer->lock);
    bool is_full = writer->file_bytes > (keep ? keep / FILES_IN_FOLDER : UNKEPT_FILE_BYTES);
    pthread_mutex_unlock(&writer->lock);
    return is_full && writer->is_folder;
}

/* Fast data can fill a whole folder between two flushes. */
static void on_sealed(struct ct_page_listener *listener, const struct ct_page *page)
{
    struct ct_writer *writer = ct_container_of(listener, struct ct_writer, listener);
    put_page(writer, CT_FRAME_PAGE, page);
    if (file_is_full(writer))
        rotate(writer);
}

uint64_t ct_writer_flush(struct ct_writer *writer, enum ct_flush flush)
{
    struct ct_model *model = writer->model;
    ct_history_seal(&model->history);
    put_defs(writer, CT_FRAME_DEFS);
    /* With nothing else to say, say that we were still alive. A new snapshot or finding may be
     * later than every sample, and must not lie beyond the end. */
    if (writer->leaves_flushed == model->history.leaves ||
        writer->notes_flushed != model->catalog.notes.count)
        put_time(writer, CT_FRAME_TIME);
    writer->notes_flushed = model->catalog.notes.count;
    writer->leaves_flushed = model->history.leaves;
    /* Most definitions come in the first seconds, and one damaged frame must not lose them. */
    if (model->end_ns >= writer->early_checkpoint_ns) {
        put_defs(writer, CT_FRAME_CHECKPOINT);
        writer->early_checkpoint_ns =
            model->end_ns < EARLY_CHECKPOINTS_S * CT_SECOND ? 4 * model->end_ns : CT_FOREVER;
    }
    if (file_is_full(writer))
        rotate(writer);
    enqueue(writer, (struct job){ .flush = flush, .ticket = flush ? ++writer->ticket : 0 });
    return writer->ticket;
}

static void finish(struct ct_writer *writer, enum ct_flush flush)
{
    struct ct_history *history = &writer->model->history;
    if (history->listener == &writer->listener) {
        ct_history_seal(history);
        history->listener = NULL;
    }
    end_file(writer, !writer->model->cut || writer->options.history_only);
    enqueue(writer, (struct job){ .flush = flush, .ticket = ++writer->ticket });
    writer->finished = true;
}

struct ct_writer *ct_writer_new(struct ct_model *model, const struct ct_writer_options *options,
                                struct ct_error *err)
{
    struct ct_writer *writer = ct_new(struct ct_writer);
    *writer = (struct ct_writer){ .listener.sealed = on_sealed,
                                  .model = model,
                                  .series = ct_random(),
                                  .options = *options,
                                  .early_checkpoint_ns = CT_SECOND,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER };
    if (!ct_sink_open(&writer->sink, &options->to, err)) {
        ct_sink_close(&writer->sink);
        free(writer);
        return NULL;
    }
    writer->is_pipe = !writer->sink.is_file;
    writer->is_folder = writer->sink.folder.path;
    writer->is_in_memory = ct_sink_is_in_memory(&writer->sink);
    writer->thread = ct_thread_start("writer", write_jobs, writer);
    ct_history_seal(&model->history);
    begin_file(writer, 0);
    ct_each(root, &model->history.roots)
        put_tree(writer, root);
    if (options->history_only)
        finish(writer, CT_SYNC_AND_RING);
    else
        model->history.listener = &writer->listener;
    return writer;
}

struct ct_writer_state ct_writer_state(struct ct_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct ct_writer_state state = writer->state;
    pthread_mutex_unlock(&writer->lock);
    return state;
}

bool ct_writer_is_pipe(const struct ct_writer *writer)
{
    return writer->is_pipe;
}

bool ct_writer_is_in_memory(const struct ct_writer *writer)
{
    return writer->is_in_memory;
}

static void join(struct ct_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    pthread_join(writer->thread, NULL);
}

static void writer_free(struct ct_writer *writer)
{
    ct_sink_close(&writer->sink);
    ct_vec_free(&writer->queue);
    ct_vec_free(&writer->omit);
    free(writer);
}

void ct_writer_abandon(struct ct_writer *writer)
{
    writer->model->history.listener = NULL;
    join(writer);
    ct_sink_discard(&writer->sink);
    writer_free(writer);
}

bool ct_writer_close(struct ct_writer *writer, enum ct_flush flush, struct ct_error *err)
{
    if (!writer->finished)
        finish(writer, flush);
    join(writer);
    bool ok = !writer->state.failed;
    if (!ok)
        *err = writer->state.error;
    writer_free(writer);
    return ok;
}
