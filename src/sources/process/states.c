#include "sources/process/states.h"

#include "base/evidence.h"
#include "base/units.h"
#include "sources/scan.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

/* The word of a glibc or Rust mutex that is held, and waited for. */
#define CONTENDED 2

const struct ct_signal ct_thread_state_signal = {
    .name = CT_THREAD_STATE,
    .help = "What a thread is doing at each poll",
    .kind = CT_STATE,
    .flags = CT_SAMPLED,
};

const char *const ct_thread_state_labels[CT_THREAD_STATES] = {
    "running",
    "waiting for a CPU",
    "on disk",
    "on a lock",
    "on a pipe or socket",
    "on a full pipe or socket",
    "on a condition",
    "asleep",
    "stopped",
};

/* A line of /proc/PID/task/TID/syscall. The number is -1 outside any call, as in a page fault. */
struct call {
    long number;
    uint64_t arguments[6];
};

enum sort {
    OTHER,
    SLEEPS,
    FUTEX,
    POLLS, /* its second argument is the number of descriptors, and select's is the first */
    SELECTS,
    RECEIVES,
    SENDS,
    READS, /* or writes, whatever its first argument is open on */
    WRITES,
    SPAWNS,
};

static enum sort sort_of(long number)
{
    /* clang-format off */
    switch (number) {
#ifdef SYS_poll
    case SYS_poll: return POLLS;
    case SYS_epoll_wait: return RECEIVES;
    case SYS_pause: return SLEEPS;
    case SYS_vfork: return SPAWNS;
#endif
#ifdef SYS_select
    case SYS_select: return SELECTS;
#endif
#ifdef SYS_clone3
    case SYS_clone3:
#endif
    case SYS_clone: return SPAWNS;
#ifdef SYS_futex_time64
    case SYS_futex_time64:
#endif
    case SYS_futex: return FUTEX;
    case SYS_nanosleep: case SYS_clock_nanosleep: case SYS_wait4: case SYS_waitid:
    case SYS_rt_sigsuspend: case SYS_rt_sigtimedwait: return SLEEPS;
    case SYS_ppoll: return POLLS;
    case SYS_pselect6: return SELECTS;
    case SYS_epoll_pwait: case SYS_accept4: case SYS_accept: case SYS_connect: case SYS_recvfrom:
    case SYS_recvmsg: case SYS_recvmmsg: return RECEIVES;
    case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg: return SENDS;
    case SYS_read: case SYS_readv: case SYS_splice: return READS;
    case SYS_write: case SYS_writev: case SYS_sendfile: return WRITES;
    default: return OTHER;
    }
    /* clang-format on */
}

static struct call parse_call(const char *text, struct ct_doing *doing)
{
    char *at;
    struct call call = { .number = strtol(text, &at, 10) };
    for (size_t i = 0; call.number >= 0 && i < CT_COUNT(call.arguments); i++)
        call.arguments[i] = strtoull(at, &at, 16);
    doing->sp = strtoull(at, &at, 16);
    doing->pc = strtoull(at, &at, 16);
    /* A 32-bit program on a 64-bit kernel numbers its calls in another way. */
    if (sizeof(long) == 8 && doing->sp <= UINT32_MAX && doing->pc <= UINT32_MAX)
        call.number = -1;
    return call;
}

/* Joins, condition variables and semaphores wait on futexes too. glibc waits for a mutex with plain
 * FUTEX_WAIT and for those with FUTEX_WAIT_BITSET, which Rust and timed locks use as well. */
static enum ct_thread_state futex_state(const struct call *call, struct ct_doing *doing)
{
    uint32_t command = (uint32_t)call->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)call->arguments[2];
    bool inherits = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
    bool is_robust = command == FUTEX_WAIT && expected & FUTEX_WAITERS && expected != UINT32_MAX;
    if (!inherits && !is_robust && !(command == FUTEX_WAIT && expected == CONTENDED))
        return CT_THREAD_ON_CONDITION;
    doing->futex = call->arguments[3] ? 0 : call->arguments[0];
    doing->holds_tid = inherits || is_robust;
    return CT_THREAD_ON_LOCK;
}

static bool is_pipe_or_socket(const struct ct_procfs *procfs, uint32_t pid, uint64_t fd)
{
    struct stat status;
    return fstatat(procfs->fd, ct_show("%u/fd/%u", pid, (uint32_t)fd).text, &status, 0) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static struct ct_task_stat read_stat(struct ct_procfs *procfs, uint32_t pid, uint32_t tid)
{
    struct ct_task_stat stat;
    const char *text = ct_procfs_read(procfs, NULL, "%u/task/%u/stat", pid, tid);
    return ct_procfs_parse_stat(procfs, text, &stat) ? stat
                                                     : (struct ct_task_stat){ .letter = 'S' };
}

/* vfork sleeps uninterruptibly until its child's exec, but is no more stuck than that child is, and
 * the child has a lane of its own. Where the call is hidden, such a child is the only sign of it.
 */
static enum ct_thread_state uninterruptible_state(struct ct_procfs *procfs, uint32_t pid,
                                                  uint32_t tid, bool is_spawning)
{
    const char *at = ct_procfs_read(procfs, NULL, "%u/task/%u/children", pid, tid);
    uint32_t youngest = 0;
    for (uint32_t child; at && (child = (uint32_t)ct_scan_number(&at));)
        youngest = child;
    struct ct_task_stat child = read_stat(procfs, youngest, youngest);
    if (!is_spawning && !child.is_before_exec)
        return CT_THREAD_ON_DISK;
    return child.letter == 'R' ? CT_THREAD_READY : CT_THREAD_ASLEEP;
}

static enum ct_thread_state state_of(struct ct_doing *doing, struct ct_procfs *procfs, uint32_t pid,
                                     uint32_t tid, char letter)
{
    if (letter == 'R' || letter == 'T' || letter == 't')
        return letter == 'R' ? CT_THREAD_RUNNING : CT_THREAD_STOPPED;
    const char *text = doing->is_hidden
                           ? NULL
                           : ct_procfs_read(procfs, &doing->fd, "%u/task/%u/syscall", pid, tid);
    doing->is_hidden |= !text && (errno == EACCES || errno == EPERM);
    if (text && *text == 'r')
        return CT_THREAD_RUNNING;
    struct call call = text ? parse_call(text, doing) : (struct call){ .number = -1 };
    enum sort sort = sort_of(call.number);
    if (sort == SLEEPS || (sort == POLLS && !call.arguments[1]) ||
        (sort == SELECTS && !call.arguments[0]))
        return CT_THREAD_ASLEEP;
    if (sort == FUTEX)
        return futex_state(&call, doing);
    if (sort == SENDS || (sort == WRITES && is_pipe_or_socket(procfs, pid, call.arguments[0])))
        return CT_THREAD_ON_FULL_PIPE;
    if (sort == POLLS || sort == SELECTS || sort == RECEIVES ||
        (sort == READS && is_pipe_or_socket(procfs, pid, call.arguments[0])))
        return CT_THREAD_ON_PIPE;

    letter = letter ? letter : read_stat(procfs, pid, tid).letter;
    if (letter == 'D' && (sort == SPAWNS || !text))
        return uninterruptible_state(procfs, pid, tid, sort == SPAWNS);
    return letter == 'D' ? CT_THREAD_ON_DISK : letter == 'R' ? CT_THREAD_RUNNING : CT_THREAD_ASLEEP;
}

void ct_doing_read(struct ct_doing *doing, struct ct_procfs *procfs, uint32_t pid, uint32_t tid,
                   char letter)
{
    doing->futex = 0;
    doing->state = state_of(doing, procfs, pid, tid, letter);
    doing->is_settled = doing->state > CT_THREAD_READY;
}
