/* Follows a text log by name, as `tail -F` does. */
#include "base/clock.h"
#include "base/file.h"
#include "sources/log/tracebuffer.h"
#include "sources/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <linux/magic.h>

#define CHUNK_BYTES 16384
#define MAX_BYTES_A_POLL (4 << 20)
#define PARTIAL_LINE_NS CT_SECOND

enum shape {
    FILE_ON_DISK,
    STREAM, /* a FIFO, a device, trace_pipe */
    TRACE_BUFFER,
};

struct ct_self {
    char *path;
    int fd;
    struct stat opened;
    enum shape shape;
    struct ct_lines lines;
    int64_t fed_ns;
    bool is_waiting; /* for the file to exist, and the user has been told */

    off_t offset;
    /* The bytes just before offset. A file may be emptied and outgrow them between two polls. */
    uint8_t mark[64];
    size_t mark_length;

    struct ct_tracebuffer buffer;
    ct_bytes contents;
};

static enum shape shape_of(int fd, const struct stat *file)
{
    if (!S_ISREG(file->st_mode) || lseek(fd, 0, SEEK_CUR) < 0)
        return STREAM;
    struct statfs system = { 0 };
    fstatfs(fd, &system);
    bool is_generated = system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC ||
                        system.f_type == SYSFS_MAGIC || system.f_type == PROC_SUPER_MAGIC;
    return is_generated ? TRACE_BUFFER : FILE_ON_DISK;
}

static bool open_file(struct ct_self *self)
{
    self->fd = open(self->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (self->fd < 0 || fstat(self->fd, &self->opened) < 0)
        return false;
    self->shape = shape_of(self->fd, &self->opened);
    self->offset = 0;
    self->mark_length = 0;
    return true;
}

static bool read_before_offset(const struct ct_self *self, uint8_t *bytes)
{
    off_t length = (off_t)self->mark_length;
    return pread(self->fd, bytes, self->mark_length, self->offset - length) == length;
}

/* Returns what the last read did: above 0 if there may be more, 0 at the end, or -1 with errno. */
static ssize_t read_on(struct ct_self *self)
{
    uint8_t chunk[CHUNK_BYTES];
    ssize_t got = 1;
    for (off_t limit = self->offset + MAX_BYTES_A_POLL; self->offset < limit; self->offset += got) {
        got = self->shape == STREAM ? read(self->fd, chunk, sizeof chunk)
                                    : pread(self->fd, chunk, sizeof chunk, self->offset);
        if (got <= 0)
            break;
        ct_lines_feed(&self->lines, chunk, (size_t)got);
        self->fed_ns = self->lines.host->now_ns;
        self->mark_length = CT_MIN((size_t)got, sizeof self->mark);
        memcpy(self->mark, chunk + (size_t)got - self->mark_length, self->mark_length);
    }
    return got;
}

static ssize_t read_file(struct ct_self *self)
{
    uint8_t mark[sizeof self->mark];
    if (!read_before_offset(self, mark) || memcmp(mark, self->mark, self->mark_length) != 0) {
        ct_lines_flush(&self->lines);
        self->offset = 0;
        self->mark_length = 0;
    }
    return read_on(self);
}

static ssize_t read_stream(struct ct_self *self)
{
    ssize_t got = read_on(self);
    if (got < 0 && errno != EAGAIN)
        return got;
    /* A writer must not wait on a full FIFO until the next poll. With none, it is always ready. */
    if (S_ISFIFO(self->opened.st_mode))
        self->lines.host->poll_on(self->lines.host, got ? self->fd : -1);
    return CT_MAX(got, 0);
}

static ssize_t read_buffer(struct ct_self *self)
{
    ct_bytes *contents = &self->contents;
    ssize_t got = 1;
    for (contents->count = 0; got && contents->count < MAX_BYTES_A_POLL;
         contents->count += (size_t)got) {
        ct_reserve(contents, CHUNK_BYTES);
        got = pread(self->fd, contents->at + contents->count, CHUNK_BYTES, (off_t)contents->count);
        if (got < 0 && errno != EAGAIN)
            return got;
        got = CT_MAX(got, 0);
    }
    while (contents->count && !ct_last(contents))
        contents->count--;
    size_t head = self->buffer.head;
    ct_tracebuffer_update(&self->buffer, contents, &self->lines);
    if (head != self->buffer.head)
        self->fed_ns = self->lines.host->now_ns;
    return 0;
}

static ssize_t read_log(struct ct_self *self)
{
    return self->shape == FILE_ON_DISK ? read_file(self)
           : self->shape == STREAM     ? read_stream(self)
                                       : read_buffer(self);
}

/* A daemon writes to the old file until it is told otherwise, so an empty new one is too soon. */
static bool is_replaced(const struct ct_self *self)
{
    struct stat named;
    return stat(self->path, &named) == 0 && !ct_is_same_file(&named, &self->opened) &&
           (named.st_size > 0 || self->shape != FILE_ON_DISK || !S_ISREG(named.st_mode));
}

static void close_file(struct ct_self *self)
{
    ct_lines_flush(&self->lines);
    self->lines.host->poll_on(self->lines.host, -1);
    ct_close(&self->fd);
}

static bool fail_to_read(const struct ct_self *self, struct ct_error *err)
{
    return ct_fail(err, errno == EACCES ? "run as a user who may read it" : "",
                   "cannot read %s: %s", self->path, strerror(errno));
}

static void tell_if_waiting(struct ct_host *host)
{
    struct ct_self *self = host->self;
    if (self->is_waiting == (self->fd < 0))
        return;
    self->is_waiting = self->fd < 0;
    struct ct_error err;
    ct_fail(&err, "it will be followed once it does", "%s does not exist", self->path);
    host->problem(host, NULL, self->is_waiting ? &err : NULL);
}

static bool log_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    if (self->fd >= 0 && is_replaced(self)) {
        if (read_log(self) > 0)
            return true;
        close_file(self);
    }
    if (self->fd < 0 && !open_file(self) && errno != ENOENT)
        return fail_to_read(self, err);
    tell_if_waiting(host);
    if (self->fd >= 0 && read_log(self) < 0)
        return fail_to_read(self, err);
    if (host->now_ns - self->fed_ns >= PARTIAL_LINE_NS)
        ct_lines_flush(&self->lines);
    return true;
}

static void log_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    close_file(self);
    ct_vec_free(&self->buffer.seen);
    ct_vec_free(&self->contents);
    free(self->path);
    free(self);
}

static bool start_following(struct ct_self *self, struct ct_error *err)
{
    if (!open_file(self))
        return errno == ENOENT || fail_to_read(self, err);
    if (S_ISDIR(self->opened.st_mode))
        return ct_reject(err, "name a file in it", "%s is a folder", self->path);
    /* What a file already holds was written at times unknown. */
    if (self->shape == FILE_ON_DISK) {
        self->offset = self->opened.st_size;
        self->mark_length = (size_t)CT_MIN(self->offset, (off_t)sizeof self->mark);
        read_before_offset(self, self->mark);
    }
    return true;
}

static bool log_open(struct ct_host *host, struct ct_error *err)
{
    const char *path = host->option(host, "file");
    if (!path || !*path)
        return ct_reject(err, "write -s log,file=PATH", "the log source needs a file");
    const char *name = ct_or(host->option(host, "name"), basename(path));
    if (!*name)
        return ct_reject(err, "name a file, or add name=NAME", "the log %s has no name", path);
    if (ct_streq(name, "kernel") || ct_streq(name, "pstore") || ct_streq(name, "process"))
        return ct_reject(err, "give it another with name=NAME", "the name log.%s is taken", name);
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->path = ct_strdup(path);
    self->lines.host = host;
    if (!start_following(self, err)) {
        log_close(host);
        return false;
    }
    char *signal = ct_format("log.%s", name);
    self->lines.track = ct_log_track(host, signal, "Lines of a text log");
    free(signal);
    return true;
}

const struct ct_source ct_log_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "log",
    .help = "Follows a text log, a FIFO or a trace buffer",
    .prefixes = "log.",
    .options =
        (const struct ct_option[]){
            { "file", "The log to follow; it need not exist yet" },
            { "name", "Its signal is log.NAME; by default, the file's name" },
            { NULL, NULL } },
    .open = log_open,
    .poll = log_poll,
    .close = log_close,
};
