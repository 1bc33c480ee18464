/*
 * The source `crash` tells how the workload ended. Only the final moment matters, so until then it
 * does no more than keep a recent reading of the kernel's count of out-of-memory kills.
 */
#include "sources/crash/death.h"

#include "base/clock.h"
#include "base/evidence.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/process/procfs.h"
#include "sources/scan.h"
#include "sources/sources.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#define READING_NS (2 * CT_SECOND)

/* struct pidfd_info of Linux 6.15, whose headers may not be installed. */
struct exit_info {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};

#define GET_INFO _IOWR(0xFF, 11, struct exit_info)
#define INFO_EXIT (1U << 3)

static const struct ct_signal death_signal = {
    .name = CT_DEATH,
    .help = "Processes that a signal ended",
    .kind = CT_EVENT,
    .fields = { "signal", "oom_kills" },
};

int ct_death_watch(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int ct_death_status(int handle)
{
    struct exit_info info = { .mask = INFO_EXIT };
    return handle >= 0 && ioctl(handle, GET_INFO, &info) == 0 && info.mask & INFO_EXIT
               ? info.exit_code
               : -1;
}

void ct_death_tell(struct ct_host *host, pid_t pid, const char *name, int status, int64_t oom_kills)
{
    if (status <= 0 || !WIFSIGNALED(status))
        return;
    int signal = WTERMSIG(status);
    const char *abbreviation = sigabbrev_np(signal);
    char *text =
        ct_format("%s (%d) was killed by %s%s", name, pid,
                  abbreviation ? ct_show("SIG%s (%s)", abbreviation, sigdescr_np(signal)).text
                               : ct_show("signal %d", signal).text,
                  WCOREDUMP(status) ? ", and dumped core" : "");
    ct_emit(host, host->track(host, &death_signal, NULL, NULL),
            (struct ct_sample){ .value.u = LOG_WARNING,
                                .field = { signal, oom_kills },
                                .text = text,
                                .tid = (uint32_t)pid });
    free(text);
}

/* ---- The source ---- */

struct ct_self {
    struct ct_procfs procfs;
    int handle;
    char name[CT_TASK_NAME];
    /* Freeing a victim's memory takes time, so the kill may be from before the latest reading. */
    uint64_t oom_kills, earlier_oom_kills;
    int64_t read_ns;
};

static uint64_t read_oom_kills(struct ct_self *self)
{
    return ct_number_after(ct_or(ct_procfs_read(&self->procfs, NULL, "vmstat"), ""), "\noom_kill ");
}

/* Returns the status of a process that has ended and is not yet reaped, or else -1. */
static int read_process(struct ct_host *host)
{
    struct ct_self *self = host->self;
    struct ct_task_stat stat;
    const char *text = ct_procfs_read(&self->procfs, NULL, "%d/stat", host->pid);
    if (!ct_procfs_parse_stat(&self->procfs, text, &stat))
        return -1;
    memcpy(self->name, stat.name, sizeof self->name);
    const char *at = strrchr(text, ')') + 1;
    ct_scan_past(&at, 49); /* exit_code is the 52nd field */
    return stat.has_ended && stat.threads <= 1 ? (int)ct_scan_number(&at) : -1;
}

/* The stat file hides the status of a setuid program even from its parent. */
static int status_of_child(pid_t pid)
{
    siginfo_t info = { 0 };
    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || !info.si_pid ||
        info.si_code == CLD_EXITED)
        return -1;
    return info.si_status | (info.si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

static bool crash_open(struct ct_host *host, struct ct_error *err)
{
    if (!host->pid)
        return ct_fail(err, "give -p PID, or a command after --", "there is no workload");
    struct ct_self *self = host->self = ct_new(struct ct_self);
    if (!ct_procfs_open(&self->procfs, host->launched ? "" : host->root, err)) {
        free(self);
        return false;
    }
    self->handle = self->procfs.is_ours && !host->launched ? ct_death_watch(host->pid) : -1;
    self->earlier_oom_kills = self->oom_kills = read_oom_kills(self);
    self->read_ns = host->now_ns;
    if (!host->launched)
        read_process(host);
    host->track(host, &death_signal, NULL, NULL);
    return true;
}

static bool crash_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    if (host->now_ns - self->read_ns < READING_NS)
        return true;
    self->earlier_oom_kills = self->oom_kills;
    self->oom_kills = read_oom_kills(self);
    self->read_ns = host->now_ns;
    return true;
}

static void crash_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    int status = host->launched ? status_of_child(host->pid) : ct_death_status(self->handle);
    if (host->launched ? status > 0 : status < 0) {
        int shown = read_process(host);
        status = host->launched ? status : shown >= 0 ? shown : ct_death_status(self->handle);
    }
    if (status > 0 && ct_signal_is_enabled(host, CT_DEATH))
        ct_death_tell(host, host->pid, self->name, status,
                      (int64_t)ct_rise(self->earlier_oom_kills, read_oom_kills(self)));
    ct_close(&self->handle);
    ct_procfs_close(&self->procfs);
    free(self);
}

const struct ct_source ct_crash_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "crash",
    .help = "The signal that ends the workload, and whether memory ran out",
    .prefixes = CT_DEATH,
    .flags = CT_SOURCE_QUICK,
    .open = crash_open,
    .poll = crash_poll,
    .close = crash_close,
};
