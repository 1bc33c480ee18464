#include "sources/process/reaper.h"

#include "base/thread.h"
#include "base/units.h"
#include "sources/process/descendants.h"
#include "sources/scan.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A descendant from before the current command: the relay, or a daemon of an earlier run. */
struct unrelated_process {
    uint32_t pid, session;
    uint64_t start_ticks;
};

static struct {
    pthread_mutex_t lock;
    pid_t command; /* 0 until the first start */
    atomic_bool is_exiting;
    struct ct_procfs procfs;
    CT_VEC(struct unrelated_process) unrelated;
    enum ct_orphan_detail detail;
    ct_orphan_exits exits;
} reaper = { .lock = PTHREAD_MUTEX_INITIALIZER };

void ct_reaper_lock(void)
{
    pthread_mutex_lock(&reaper.lock);
}

void ct_reaper_unlock(void)
{
    pthread_mutex_unlock(&reaper.lock);
}

/* ---- Telling the command's orphans from other children ---- */

/* Orphans become children of the main thread. A child of another thread is that thread's to wait
 * for, as when a plugin calls popen. A kernel without CONFIG_PROC_CHILDREN cannot tell them apart.
 */
static ct_ids list_children(void)
{
    ct_ids pids = {};
    const char *at = ct_procfs_read(&reaper.procfs, nullptr, "self/task/%d/children", getpid());
    if (!at)
        ct_list_descendants(getpid(), &pids);
    for (uint32_t pid; at && (pid = (uint32_t)ct_scan_number(&at));)
        ct_push(&pids, pid);
    return pids;
}

static void record_unrelated_processes(void)
{
    ct_ids pids = list_children();
    bool is_command_alone = pids.count == 1;
    pids.count = 0;
    if (!is_command_alone)
        ct_list_descendants(getpid(), &pids);
    reaper.unrelated.count = 0;
    ct_each(pid, &pids) {
        struct ct_task_stat stat;
        if ((pid_t)*pid != reaper.command && ct_procfs_stat(&reaper.procfs, nullptr, *pid, &stat))
            ct_push(&reaper.unrelated,
                    (struct unrelated_process){ *pid, stat.session, stat.start_ticks });
    }
    ct_vec_free(&pids);
}

/* What a daemon starts later is in its session, which the command cannot join. */
static bool is_unrelated(uint32_t pid, const struct ct_task_stat *stat)
{
    ct_each(process, &reaper.unrelated) {
        if (process->pid == pid && process->start_ticks == stat->start_ticks)
            return true;
        if (process->session == stat->session && (pid_t)stat->session != getsid(0))
            return true;
    }
    return false;
}

bool ct_reaper_is_orphan(pid_t command, uint32_t pid, const struct ct_task_stat *stat)
{
    if (command != reaper.command || (pid_t)stat->parent != getpid() || is_unrelated(pid, stat))
        return false;
    ct_ids children = list_children();
    bool is_child = ct_ids_have(&children, pid);
    ct_vec_free(&children);
    return is_child;
}

/* ---- Reaping ---- */

static void wait_for_zombie(struct ct_orphan_exit *orphan)
{
    wait4((pid_t)orphan->pid, &orphan->status, WNOHANG, &orphan->usage);
}

/* The I/O of all our threads but the caller. */
static struct ct_task_io read_sibling_io(void)
{
    struct ct_task_io sum = {};
    ct_ids tids = {};
    ct_procfs_list(&reaper.procfs, "self/task", &tids);
    ct_each(tid, &tids) {
        if ((pid_t)*tid == gettid())
            continue;
        struct ct_task_io io =
            ct_procfs_parse_io(ct_procfs_read(&reaper.procfs, nullptr, "self/task/%u/io", *tid));
        for (size_t i = 0; i < CT_IO_FIELDS; i++)
            sum.bytes[i] += io.bytes[i];
    }
    ct_vec_free(&tids);
    return sum;
}

/* Only root may open a zombie's io file. But reaping adds its totals to ours, so they are the rise
 * in ours, less the bytes of our own read and whatever our other threads did meanwhile. */
static void reap_with_io_difference(struct ct_orphan_exit *orphan)
{
    struct ct_task_io siblings_before = read_sibling_io();
    const char *text = ct_procfs_read(&reaper.procfs, nullptr, "self/io");
    struct ct_task_io before = ct_procfs_parse_io(text);
    before.bytes[CT_IO_READ] += strlen(ct_or(text, ""));
    wait_for_zombie(orphan);
    text = ct_procfs_read(&reaper.procfs, nullptr, "self/io");
    struct ct_task_io after = ct_procfs_parse_io(text), siblings_after = read_sibling_io();
    orphan->is_io_exact = text != nullptr;
    for (size_t i = 0; i < CT_IO_FIELDS; i++) {
        uint64_t sibling_bytes = ct_rise(siblings_before.bytes[i], siblings_after.bytes[i]);
        orphan->io.bytes[i] = ct_rise(before.bytes[i] + sibling_bytes, after.bytes[i]);
        orphan->is_io_exact &= siblings_before.bytes[i] == siblings_after.bytes[i];
    }
}

static void reap_with_io(struct ct_orphan_exit *orphan)
{
    const char *text = ct_procfs_read(&reaper.procfs, nullptr, "%u/io", orphan->pid);
    if (!text) {
        reap_with_io_difference(orphan);
        return;
    }
    orphan->io = ct_procfs_parse_io(text);
    orphan->is_io_exact = true;
    wait_for_zombie(orphan);
}

static void reap_child(pid_t pid)
{
    struct ct_orphan_exit orphan = { .pid = (uint32_t)pid };
    struct ct_task_stat stat = {};
    /* Where /proc hides a set-user-ID process, its usage still counts. */
    if (reaper.detail != CT_ORPHANS_IGNORED)
        ct_procfs_stat(&reaper.procfs, nullptr, orphan.pid, &stat);
    if (reaper.detail == CT_ORPHANS_IGNORED || is_unrelated(orphan.pid, &stat)) {
        wait_for_zombie(&orphan);
        return;
    }
    memcpy(orphan.name, stat.name, sizeof orphan.name);
    if (reaper.detail == CT_ORPHANS_USAGE_AND_IO)
        reap_with_io(&orphan);
    else
        wait_for_zombie(&orphan);
    ct_push(&reaper.exits, orphan);
}

static bool is_zombie(uint32_t pid)
{
    siginfo_t info = {};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

static void reap_children(void)
{
    ct_ids children = list_children();
    ct_each(pid, &children)
        if ((pid_t)*pid != reaper.command && is_zombie(*pid))
            reap_child((pid_t)*pid);
    ct_vec_free(&children);
}

ct_orphan_exits ct_reaper_take_exits(pid_t command, enum ct_orphan_detail detail)
{
    if (command != reaper.command)
        return (ct_orphan_exits){};
    reaper.detail = detail;
    reap_children();
    ct_orphan_exits exits = reaper.exits;
    reaper.exits = (ct_orphan_exits){};
    return exits;
}

/* ---- The thread ---- */

static sigset_t get_sigchld_set(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

static void *run_reaper(void *)
{
    sigset_t sigchld = get_sigchld_set();
    while ((sigwaitinfo(&sigchld, nullptr) > 0 || errno == EINTR) && !reaper.is_exiting) {
        ct_reaper_lock();
        reap_children();
        ct_reaper_unlock();
    }
    return nullptr;
}

/* A later exit handler, such as LeakSanitizer's, may wait for a child of its own. */
static void stop_reaping(void)
{
    reaper.is_exiting = true;
}

void ct_reaper_start(pid_t command)
{
    sigset_t sigchld = get_sigchld_set();
    pthread_sigmask(SIG_BLOCK, &sigchld, nullptr);
    if (!reaper.command) {
        struct ct_error ignored;
        ct_procfs_open(&reaper.procfs, "", &ignored);
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        atexit(stop_reaping);
        pthread_detach(ct_thread_start("reaper", run_reaper, nullptr));
    }
    reaper.command = command;
    reaper.detail = CT_ORPHANS_IGNORED;
    reaper.exits.count = 0;
    reap_children();
    record_unrelated_processes();
}
