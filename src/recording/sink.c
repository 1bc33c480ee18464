#include "recording/sink.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool cannot_write(const struct ct_sink *sink, struct ct_error *err)
{
    const char *remedy =
        errno == ENOSPC || errno == EDQUOT || errno == EFBIG
            ? "what was written can be read; free some space, or use -o DIR/ --keep SIZE"
        : errno == EPIPE ? "the program that was reading it has gone"
                         : "choose another place with -o";
    return ct_fail(err, remedy, "cannot write the recording %s: %s", sink->path, strerror(errno));
}

bool ct_check_not_recording(const char *path, struct ct_error *err)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_locked = fd >= 0 && ct_is_being_written(fd);
    ct_close(&fd);
    if (is_locked)
        return ct_reject(err, "stop that recorder, or choose another name",
                         "another recorder is writing to %s", path);
    return true;
}

/* The old file stays locked until the draft replaces it, so that a second recorder with --force is
 * refused in between as well. */
static int create_draft(struct ct_sink *sink)
{
    sink->replaced_fd = open(sink->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    flock(sink->replaced_fd, LOCK_EX | LOCK_NB);
    sink->draft = ct_format("%s.XXXXXX", sink->path);
    return mkostemp(sink->draft, O_CLOEXEC);
}

static bool create_file(struct ct_sink *sink, bool force, struct ct_error *err)
{
    struct stat status;
    bool exists = stat(sink->path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return ct_reject(err, "end the path with / to record into a folder", "%s is a folder",
                         sink->path);
    if (!ct_check_not_recording(sink->path, err))
        return false;
    bool is_special = exists && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
    /* A new file is private whatever the old one was, and whoever is reading that can go on. */
    if (force && lstat(sink->path, &status) == 0 && !is_special && !S_ISBLK(status.st_mode))
        sink->fd = create_draft(sink);
    else
        sink->fd =
            open(sink->path, O_WRONLY | O_CLOEXEC | (is_special ? 0 : O_CREAT | O_EXCL), 0600);
    sink->is_created = sink->fd >= 0 && !is_special;
    if (sink->fd < 0 && errno == EEXIST)
        return ct_reject(err, "choose another name, or add --force to replace it",
                         "%s exists already", sink->path);
    if (sink->fd < 0)
        return ct_reject(err, "choose a place that you can write to", "cannot create %s: %s",
                         sink->path, strerror(errno));
    sink->is_file = !is_special;
    sink->entry_synced = false;
    if (sink->is_file)
        flock(sink->fd, LOCK_EX | LOCK_NB); /* tells readers that it is still growing */
    return true;
}

static bool next_file(struct ct_sink *sink, struct ct_error *err)
{
    uint64_t serial = sink->folder.next_serial++;
    ct_close(&sink->fd);
    free(sink->path);
    sink->path = ct_folder_file_path(&sink->folder, serial);
    ct_push(&sink->folder.files, (struct ct_folder_file){ .serial = serial });
    sink->address = sink->roots.count = 0;
    return create_file(sink, false, err);
}

bool ct_sink_open(struct ct_sink *sink, const struct ct_destination *destination,
                  struct ct_error *err)
{
    const char *path = destination->path;
    *sink = (struct ct_sink){ .fd = -1,
                              .replaced_fd = -1,
                              .path = ct_strdup(ct_or(path, "(a temporary file)")),
                              .keep_bytes = destination->keep_bytes,
                              .zstd = ZSTD_createCCtx() };
    if (path && ct_ends_with(path, "/")) {
        if (!ct_folder_open(&sink->folder, path, true, err))
            return false;
        return next_file(sink, err);
    }
    if (path && !ct_streq(path, "-"))
        return create_file(sink, destination->force, err);
    if (path && isatty(STDOUT_FILENO))
        return ct_reject(err, "pipe or redirect it; over ssh, leave out -t",
                         "a recording is not text, and standard output is a terminal");
    struct stat status;
    sink->fd = fcntl(path ? STDOUT_FILENO : destination->fd, F_DUPFD_CLOEXEC, 3);
    sink->is_file = fstat(sink->fd, &status) == 0 && S_ISREG(status.st_mode);
    if (path && sink->is_file)
        flock(sink->fd, LOCK_EX | LOCK_NB);
    return sink->fd >= 0 || cannot_write(sink, err);
}

void ct_sink_discard(struct ct_sink *sink)
{
    if (sink->is_created)
        unlink(ct_or(sink->draft, sink->path));
    sink->is_created = false;
}

void ct_sink_shrink(struct ct_sink *sink)
{
    ct_vec_free(&sink->payload);
    ct_vec_free(&sink->out);
    ZSTD_freeCCtx(sink->zstd);
    sink->zstd = ZSTD_createCCtx();
}

void ct_sink_close(struct ct_sink *sink)
{
    /* A service that restarts on a full disk must not leave an empty file each time. */
    if (sink->draft || (sink->is_created && lseek(sink->fd, 0, SEEK_END) == 0))
        ct_sink_discard(sink);
    free(sink->draft);
    ct_close(&sink->replaced_fd);
    flock(sink->fd, LOCK_UN); /* the shell may share standard output's open file */
    ct_close(&sink->fd);
    ct_folder_close(&sink->folder);
    ct_vec_free(&sink->roots);
    ct_vec_free(&sink->payload);
    ct_vec_free(&sink->out);
    ZSTD_freeCCtx(sink->zstd);
    free(sink->path);
}

bool ct_sink_is_in_memory(const struct ct_sink *sink)
{
    struct statfs system;
    return sink->is_file && fstatfs(sink->fd, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || (unsigned long)system.f_type == RAMFS_MAGIC);
}

bool ct_sink_begin(struct ct_sink *sink, struct ct_head head, struct ct_error *err)
{
    bool follows_on = sink->address;
    if (follows_on && !(ct_sink_sync(sink, err) && next_file(sink, err)))
        return false;
    ct_bytes bytes = { 0 };
    head.serial = sink->folder.path ? ct_last(&sink->folder.files).serial : 0;
    ct_head_put(&bytes, head);
    bool ok = ct_sink_put(sink, CT_FRAME_HEAD, &bytes, NULL, err);
    ct_vec_free(&bytes);
    /* Until this file is on disk, a crash would look like the clean end of the one before. */
    return ok && (!follows_on || ct_sink_sync(sink, err));
}

/* Puts a page in the place of its children among the roots. False if they are not all in this
 * file, because it is a later one of a folder or some were dropped: then the page is of no use. */
static bool link_page(struct ct_sink *sink, const struct ct_page *page)
{
    size_t children = page->children.count;
    if (children > sink->roots.count)
        return false;
    ct_reserve(&sink->roots, 1);
    const struct ct_page *first = sink->roots.at + sink->roots.count - children;
    for (size_t i = 0; i < children; i++)
        if (first[i].level + 1 != page->level || first->first_leaf != page->first_leaf)
            return false;
    ct_links_put(&sink->payload, first, children);
    sink->roots.count -= children;
    ct_push(&sink->roots, (struct ct_page){ page->from_ns, page->to_ns, page->first_leaf,
                                            page->level, .address = sink->address });
    return true;
}

bool ct_sink_put(struct ct_sink *sink, enum ct_frame_type type, const ct_bytes *bytes,
                 const struct ct_page *page, struct ct_error *err)
{
    sink->payload.count = sink->out.count = 0;
    if (type == CT_FRAME_PAGE && !link_page(sink, page))
        return true;
    if (type == CT_FRAME_CHECKPOINT || type == CT_FRAME_CARRY)
        ct_links_put(&sink->payload, sink->roots.at,
                     type == CT_FRAME_CARRY ? 0 : sink->roots.count);
    ct_append(&sink->payload, bytes->at, bytes->count);
    ct_frame_pack(&sink->out, sink->zstd, type, sink->address, &sink->payload);
    sink->address += sink->out.count;
    if (sink->folder.path && sink->keep_bytes)
        ct_folder_make_room(&sink->folder, sink->out.count, sink->keep_bytes);
    if (sink->folder.path)
        ct_last(&sink->folder.files).bytes = sink->address;
    return ct_write_all(sink->fd, sink->out.at, sink->out.count) || cannot_write(sink, err);
}

bool ct_sink_publish(struct ct_sink *sink, struct ct_error *err)
{
    if (sink->draft && rename(sink->draft, sink->path) < 0)
        return cannot_write(sink, err);
    ct_replace(&sink->draft, NULL);
    ct_close(&sink->replaced_fd);
    return true;
}

bool ct_sink_sync(struct ct_sink *sink, struct ct_error *err)
{
    if (!sink->is_file)
        return true;
    if (fdatasync(sink->fd) < 0)
        return cannot_write(sink, err);
    if (!ct_sink_publish(sink, err))
        return false;
    if (!sink->entry_synced)
        ct_sync_entry(sink->path);
    sink->entry_synced = true;
    return true;
}
