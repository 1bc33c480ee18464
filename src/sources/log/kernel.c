/*
 * The kernel's log, from /dev/kmsg, whose records are "PRIORITY,SEQUENCE,MICROSECONDS,…;TEXT".
 *
 * The stamps come from the scheduler's clock, which no program can read. It starts near ours and
 * drifts. A new record must have been written after the log was last found empty and before it
 * was read, so the offset between the clocks is moved just enough to make that so.
 */
#include "base/clock.h"
#include "base/file.h"
#include "sources/log/lines.h"
#include "sources/log/pstore.h"
#include "sources/scan.h"
#include "sources/sources.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <syslog.h>
#include <unistd.h>

#define MAX_RECORD 8192
#define MAX_READS_A_POLL 2048

struct ct_self {
    int fd;
    ct_track_id track;
    uint64_t next_sequence; /* 0 before the first record */
    int64_t offset_ns, latest_ns;
    int64_t empty_ns; /* when there was last nothing to read; 0 during the backlog */
    bool saw_error;
};

/* The kernel writes a backslash, and any byte that is not printable ASCII, as \xNN. */
static void unescape(char *text)
{
    char *to = text;
    for (const char *at = text; *at; to++) {
        if (at[0] == '\\' && at[1] == 'x' && isxdigit((uint8_t)at[2]) && isxdigit((uint8_t)at[3])) {
            *to = (char)strtol((char[]){ at[2], at[3], '\0' }, NULL, 16);
            at += 4;
        } else {
            *to = *at++;
        }
    }
    *to = '\0';
}

static int64_t on_our_clock(struct ct_self *self, int64_t stamp_ns)
{
    int64_t now_ns = ct_now_ns();
    int64_t time_ns = CT_CLAMP(stamp_ns + self->offset_ns, self->empty_ns, now_ns);
    self->offset_ns = time_ns - stamp_ns;
    return self->latest_ns = CT_MAX(self->latest_ns, time_ns);
}

static void emit_record(struct ct_host *host, char *record)
{
    struct ct_self *self = host->self;
    char *text = strchr(record, ';');
    if (!text || !ct_is_digit(*record)) /* KEY=VALUE lines may follow a record, indented */
        return;
    const char *at = record;
    uint64_t priority = LOG_PRI(ct_scan_number(&at));
    at += *at == ',';
    uint64_t sequence = ct_scan_number(&at);
    at += *at == ',';
    int64_t time_ns = on_our_clock(self, (int64_t)ct_scan_number(&at) * CT_US);
    if (self->next_sequence && sequence > self->next_sequence)
        ct_log_lost(host, self->track, time_ns, sequence - self->next_sequence);
    self->next_sequence = sequence + 1;
    self->saw_error |= priority <= LOG_ERR;
    unescape(++text);
    struct ct_sample line = { .time_ns = time_ns, .value.u = priority, .text = text };
    host->emit(host, self->track, &line, 1);
}

static bool kernel_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    int errnum = 0;
    for (int reads = 0; self->fd >= 0 && !errnum && reads < MAX_READS_A_POLL; reads++) {
        char text[MAX_RECORD + 1], *rest = text;
        int64_t before_ns = ct_now_ns();
        ssize_t got = read(self->fd, text, MAX_RECORD);
        if (got == 0 || (got < 0 && errno == EAGAIN)) {
            self->empty_ns = before_ns;
            break;
        }
        /* EPIPE is an overrun, whose size the next record's sequence number tells. */
        if (got < 0 && errno != EPIPE && errno != EINTR)
            errnum = errno;
        text[CT_MAX(got, 0)] = '\0';
        while (rest)
            emit_record(host, strsep(&rest, "\n"));
    }
    if (self->saw_error)
        host->urgent(host);
    self->saw_error = false;
    return !errnum || ct_fail(err, "", "cannot read /dev/kmsg: %s", strerror(errnum));
}

/* A container has the same kernel as its host, so a root need not hold the device. */
static int open_kmsg(const char *root)
{
    char *path = ct_format("%s/dev/kmsg", root);
    int fd = open(access(path, F_OK) == 0 ? path : "/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    free(path);
    return fd;
}

static bool kernel_open(struct ct_host *host, struct ct_error *err)
{
    bool has_pstore = ct_pstore_emit(host);
    int fd = open_kmsg(host->root);
    if (fd < 0) {
        ct_fail(err,
                errno == ENOENT ? "give the container the device /dev/kmsg"
                                : "run as root, or `sysctl kernel.dmesg_restrict=0`",
                "cannot read the kernel's log, /dev/kmsg: %s", strerror(errno));
        if (!has_pstore)
            return false;
        host->problem(host, NULL, err);
    }
    host->self = ct_new(struct ct_self);
    host->self->fd = fd;
    if (fd >= 0)
        host->self->track = ct_log_track(host, "log.kernel", "The kernel's log");
    host->poll_on(host, fd);
    return true;
}

static void kernel_close(struct ct_host *host)
{
    ct_close(&host->self->fd);
    free(host->self);
}

const struct ct_source ct_kernel_log_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "kernel",
    .help = "The kernel's log, and what pstore kept from an earlier boot",
    .prefixes = "log.kernel,log.pstore",
    .flags = CT_SOURCE_BUFFERED,
    .open = kernel_open,
    .poll = kernel_poll,
    .close = kernel_close,
};
