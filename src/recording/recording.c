#include "recording/recording.h"

#include "base/file.h"
#include "base/progress.h"
#include "import/import.h"
#include "model/derive.h"
#include "model/rules/diagnosis.h"
#include "recording/player.h"
#include "recording/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Up to this size, checking the whole file takes no time that anyone would notice. */
#define ALWAYS_VERIFIED (1 << 20)

static const struct ct_reading_options everything;
static const struct ct_range all_time = { -CT_FOREVER, CT_FOREVER };

/* ---- Playing recordings into a new one ---- */

struct copy {
    struct ct_model *model;
    struct ct_player player;
    struct ct_writer *writer;
    struct ct_progress progress;
    double done_bytes, total_bytes;
};

static bool copy_begin(struct copy *copy, const struct ct_reading_options *options,
                       struct ct_range range, const struct ct_destination *to, struct ct_error *err)
{
    *copy = (struct copy){ .model = ct_model_new(), .progress.doing = "reading" };
    ct_player_init(&copy->player, copy->model, &options->only, range);
    ct_each(formula, &options->formulas)
        if (!ct_model_derive_text(copy->model, *formula, err))
            return false;
    struct ct_writer_options writing = { .to = *to, .capture = true, .may_wait = true };
    return (copy->writer = ct_writer_new(copy->model, &writing, err));
}

/* A filter drops the findings of the built-in detectors, which then run on the signals it keeps. */
static bool restart_detectors(struct copy *copy, struct ct_error *err)
{
    if (copy->model->diagnosis || !copy->player.defs.filter.dropped_names.count)
        return true;
    return ct_diagnosis_start(copy->model, &(struct ct_brief){ .keeps_private = true }, -CT_FOREVER,
                              err);
}

static bool copy_stream(struct copy *copy, int fd, const char *name, struct ct_error *err)
{
    struct ct_player *player = &copy->player;
    int64_t sealed_ns = copy->model->end_ns;
    ct_player_begin(player, fd, name);
    while (!player->frames.at_end) {
        uint64_t frames_read = player->frames_read;
        if (!ct_player_step(player, err) || !restart_detectors(copy, err))
            return false;
        if (player->frames_read == frames_read && !player->frames.at_end)
            poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1);
        if (copy->model->end_ns - sealed_ns > 400 * CT_MS) {
            ct_history_seal(&copy->model->history);
            sealed_ns = copy->model->end_ns;
        }
        ct_progress_update(&copy->progress, copy->done_bytes + (double)player->frames.address,
                           copy->total_bytes);
    }
    copy->done_bytes += (double)player->frames.address;
    ct_player_end(player);
    return true;
}

static bool copy_file(struct copy *copy, const char *path, struct ct_error *err)
{
    int fd = ct_open("%s", path);
    /* A recorder may have deleted its oldest file since the folder was listed. */
    bool ok = fd >= 0 ? copy_stream(copy, fd, path, err)
                      : errno == ENOENT || ct_reject(err, "check its permissions",
                                                     "cannot read %s: %s", path, strerror(errno));
    ct_close(&fd);
    return ok;
}

static bool copy_folder(struct copy *copy, const char *path, struct ct_error *err)
{
    ct_strings paths = { 0 };
    uint64_t bytes;
    bool ok = ct_folder_list(path, &paths, &bytes, err);
    copy->total_bytes = (double)bytes;
    ct_each(file, &paths)
        ok = ok && copy_file(copy, *file, err);
    ct_strings_free(&paths);
    return ok;
}

static bool copy_end(struct copy *copy, bool ok, enum ct_flush flush, struct ct_error *err)
{
    ct_progress_end(&copy->progress);
    ok = ok && ct_model_check_formulas(copy->model, err);
    if (ok && copy->model->diagnosis)
        ct_diagnosis_conclude(copy->model->diagnosis, ct_model_range(copy->model));
    if (ok)
        ok = ct_writer_close(copy->writer, flush, err);
    else if (copy->writer)
        ct_writer_abandon(copy->writer);
    ct_player_fini(&copy->player);
    ct_model_free(copy->model);
    return ok;
}

static int temporary_file(struct ct_error *err)
{
    /* /var/tmp is on disk where /tmp is often in memory. */
    const char *folder = ct_or(getenv("TMPDIR"), access("/var/tmp", W_OK) ? "/tmp" : "/var/tmp");
    char *path = ct_format("%s/countertop-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        ct_fail(err, "set TMPDIR to a folder that you can write to",
                "cannot create a temporary file in %s: %s", folder, strerror(errno));
    else
        unlink(path);
    free(path);
    return fd;
}

/* Replaces the recording's descriptor by that of a sound file with the same contents. */
static bool rebuild(struct ct_recording *recording, const char *name, const struct stat *status,
                    const struct ct_reading_options *options, struct ct_error *err)
{
    struct ct_destination to = { .fd = temporary_file(err) };
    if (to.fd < 0)
        return false;
    struct copy copy;
    bool ok = copy_begin(&copy, options, all_time, &to, err);
    copy.total_bytes = S_ISREG(status->st_mode) ? (double)status->st_size : 0;
    ok = ok && (S_ISDIR(status->st_mode) ? copy_folder(&copy, name, err)
                                         : copy_stream(&copy, recording->fd, name, err));
    ct_close(&recording->fd);
    recording->fd = to.fd;
    return copy_end(&copy, ok, CT_WRITE, err);
}

static bool play_files(const struct ct_recording *recording, int fd, struct ct_error *err)
{
    struct copy copy;
    bool ok = copy_begin(&copy, &(struct ct_reading_options){ .formulas = recording->formulas },
                         all_time, &(struct ct_destination){ .fd = fd }, err);
    CT_VEC(int) files = { 0 };
    if (recording->fd >= 0)
        ct_push(&files, recording->fd);
    ct_each(piece, &recording->splice.pieces)
        ct_push(&files, (*piece)->fd);
    ct_each(file, &files)
        copy.total_bytes += (double)lseek(*file, 0, SEEK_END);
    ct_each(file, &files)
        ok = ok && copy_stream(&copy, *file, "the recording", err);
    ct_vec_free(&files);
    return copy_end(&copy, ok, CT_WRITE, err);
}

static bool write_whole(const struct ct_recording *recording, int fd, struct ct_error *err)
{
    if (recording->model->history.store)
        return play_files(recording, fd, err);
    struct ct_writer_options saving = {
        .to.fd = fd, .capture = true, .history_only = true, .may_wait = true
    };
    struct ct_writer *writer = ct_writer_new(recording->model, &saving, err);
    return writer && ct_writer_close(writer, CT_WRITE, err);
}

static bool cut_file(int fd, struct ct_range range, const struct ct_destination *to,
                     struct ct_error *err)
{
    struct copy copy;
    bool ok = copy_begin(&copy, &everything, range, to, err);
    copy.total_bytes = (double)lseek(fd, 0, SEEK_END);
    ok = ok && copy_stream(&copy, fd, "the recording", err);
    if (ok && range.to_ns != CT_FOREVER)
        copy.model->end_ns = ct_range_length_ns(range);
    return copy_end(&copy, ok, CT_SYNC, err);
}

bool ct_recording_cut(struct ct_recording *recording, struct ct_range range,
                      const struct ct_destination *to, struct ct_error *err)
{
    if (range.to_ns >= recording->model->end_ns)
        range.to_ns = CT_FOREVER;
    if (recording->fd >= 0 && !recording->formulas.count)
        return cut_file(recording->fd, range, to, err);
    /* No one file holds all of it yet. */
    int fd = temporary_file(err);
    bool ok = fd >= 0 && write_whole(recording, fd, err) && cut_file(fd, range, to, err);
    ct_close(&fd);
    return ok;
}

/* ---- Opening ---- */

static void start_afresh(struct ct_recording *recording)
{
    ct_index_close(&recording->index);
    ct_splice_close(&recording->splice);
    ct_model_free(recording->model);
    recording->model = ct_model_new();
}

static bool open_index(struct ct_recording *recording, bool verify)
{
    start_afresh(recording);
    return ct_index_open(&recording->index, recording->model, recording->fd, verify);
}

static bool open_splice(struct ct_recording *recording, const char *path, bool lazily)
{
    struct ct_error ignored;
    ct_strings paths = { 0 };
    uint64_t bytes;
    start_afresh(recording);
    bool ok = ct_folder_list(path, &paths, &bytes, &ignored) &&
              ct_splice_open(&recording->splice, recording->model, &paths,
                             !lazily || bytes < ALWAYS_VERIFIED);
    ct_strings_free(&paths);
    return ok;
}

/* Where this fails, playing the recording either does better or says what is wrong. */
static bool derive_beside(struct ct_recording *recording, const ct_strings *formulas)
{
    struct ct_model *model = recording->model;
    struct ct_error ignored;
    if (!formulas->count)
        return true;
    /* Their leaves are numbered after the file's, which is their order at equal times. */
    model->history.leaves = CT_MAX(model->history.leaves, recording->index.leaves);
    bool ok = !model->cut;
    ct_each(formula, formulas)
        ok = ok && ct_model_derive_text(model, *formula, &ignored);
    if (!ok || !ct_model_derive_past(model) || !ct_model_check_formulas(model, &ignored))
        return false;
    ct_each(formula, formulas)
        ct_strings_add(&recording->formulas, *formula);
    return true;
}

static void note_ending(struct ct_recording *recording)
{
    struct ct_model *model = recording->model;
    recording->is_growing &= model->cut;
    if (model->cut && !recording->is_growing && !ct_run_at(&model->catalog, model->end_ns)->cut)
        ct_model_mark_cut(model, ct_frames_leftover(&recording->index.tail));
}

static bool open_path(struct ct_recording *recording, const char *path,
                      const struct ct_reading_options *options, struct ct_error *err)
{
    bool is_input = ct_streq(path, "-");
    const char *name = is_input ? "standard input" : path;
    struct stat status;
    recording->fd = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : ct_open("%s", path);
    if (recording->fd < 0 || fstat(recording->fd, &status) < 0)
        return ct_reject(err, "check the path and its permissions", "cannot read %s: %s", name,
                         strerror(errno));
    if (isatty(recording->fd))
        return ct_reject(err, "pipe a recording in, or name a file", "%s is a terminal", name);
    recording->is_growing = S_ISREG(status.st_mode) && ct_is_being_written(recording->fd);
    if (!options->only.count &&
        (S_ISDIR(status.st_mode)
             ? open_splice(recording, name, options->lazily)
             : open_index(recording, !options->lazily || status.st_size < ALWAYS_VERIFIED)) &&
        derive_beside(recording, &options->formulas)) {
        if (S_ISDIR(status.st_mode))
            ct_close(&recording->fd);
        return true;
    }
    recording->is_growing = false;
    return rebuild(recording, name, &status, options, err) &&
           (open_index(recording, false) ||
            ct_reject(err, "it may be badly damaged", "cannot make sense of %s", name));
}

static bool import(struct ct_recording *recording, const char *path,
                   const struct ct_reading_options *options, struct ct_error *err)
{
    struct ct_model *model = recording->model = ct_model_new();
    recording->fd = -1;
    model->history.budget = options->history_bytes ? options->history_bytes : SIZE_MAX;
    ct_each(formula, &options->formulas)
        if (!ct_model_derive_text(model, *formula, err))
            return false;
    return ct_import_path(model, path, &options->only, err) && ct_model_check_formulas(model, err);
}

struct ct_recording *ct_recording_open(const char *path, const struct ct_reading_options *options,
                                       struct ct_error *err)
{
    struct ct_recording *recording = ct_new(struct ct_recording);
    bool is_foreign = ct_import_claims(path);
    if (!(is_foreign ? import : open_path)(recording, path, options, err)) {
        ct_recording_close(recording);
        return NULL;
    }
    if (is_foreign)
        return recording;
    recording->model->history.budget = options->history_bytes;
    note_ending(recording);
    return recording;
}

void ct_recording_close(struct ct_recording *recording)
{
    if (!recording)
        return;
    ct_index_close(&recording->index);
    ct_splice_close(&recording->splice);
    ct_model_free(recording->model);
    ct_close(&recording->fd);
    ct_strings_free(&recording->formulas);
    free(recording);
}

void ct_recording_follow(struct ct_recording *recording)
{
    if (!recording->is_growing)
        return;
    recording->is_growing = ct_is_being_written(recording->fd);
    ct_index_follow(&recording->index);
    note_ending(recording);
}

/* ---- Annotating ---- */

static bool append_defs(struct ct_recording *recording, int fd, uint64_t since_revision)
{
    uint64_t address = recording->index.tail.address;
    ct_bytes payload = { 0 }, frame = { 0 };
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ct_defs_put(&payload, &recording->model->catalog, since_revision, 0);
    ct_frame_pack(&frame, zstd, CT_FRAME_DEFS, address, &payload);
    bool ok = ct_write_all(fd, frame.at, frame.count) && fdatasync(fd) == 0;
    ZSTD_freeCCtx(zstd);
    ct_vec_free(&payload);
    ct_vec_free(&frame);
    return ok;
}

static bool annotate(struct ct_recording *recording, const char *path, const char *when,
                     const char *name, const char *text, struct ct_error *err)
{
    if (recording->fd < 0)
        return ct_reject(err, "check the path and its permissions", "cannot change %s: %s", path,
                         strerror(errno));
    if (flock(recording->fd, LOCK_EX | LOCK_NB) < 0)
        return ct_reject(err, "wait until it is finished", "%s is still being written", path);
    /* If the file ends inside a frame, that frame's length would swallow whatever came next. */
    if (!open_index(recording, false) || ct_frames_leftover(&recording->index.tail))
        return ct_reject(err, "annotate a copy: `countertop export FILE --format recording -o NEW`",
                         "%s is not one whole, undamaged recording", path);
    struct ct_catalog *catalog = &recording->model->catalog;
    uint64_t revision = catalog->revision;
    struct ct_note *note = ct_find_snapshot(catalog, when);
    int64_t time_ns;
    if (!ct_model_find_time(recording->model, when, &time_ns, err))
        return false;
    if (time_ns > recording->model->end_ns)
        return ct_reject(err, "choose an earlier time", "%s ends before %s", path, when);
    if (name && ct_find_snapshot(catalog, name) && ct_find_snapshot(catalog, name) != note)
        return ct_reject(err, "choose another name", "there is a snapshot `%s` already", name);
    if (note)
        ct_catalog_edit_note(catalog, note, name, text);
    else
        ct_catalog_add_note(catalog, CT_SNAPSHOT, time_ns, name, text);
    return append_defs(recording, recording->fd, revision) ||
           ct_fail(err, "free some space", "cannot write to %s: %s", path, strerror(errno));
}

bool ct_recording_annotate(const char *path, const char *when, const char *name, const char *text,
                           struct ct_error *err)
{
    struct ct_recording *recording = ct_new(struct ct_recording);
    recording->fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    bool ok = annotate(recording, path, when, name, text, err);
    ct_recording_close(recording);
    return ok;
}
