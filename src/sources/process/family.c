/*
 * When a process is reaped, the kernel adds its usage to its parent's totals for reaped children.
 * So the family's usage is the sum over its present members of their own and their reaped usage,
 * and that takes in children too brief for any poll to see.
 *
 * The kernel's figure for reaped children is in whole ticks, lacks switches, and may be
 * read just before the child goes. So each member also has a floor: the figure from when a child
 * was last seen, plus what that child had used. Parents are read before their children, and thus
 * nothing is counted in both.
 *
 * We reap a launched command's orphans ourselves, and so get their totals. Those of a process that
 * we attached to go to init, and what they did since the last poll is lost.
 */
#include "sources/process/family.h"

#include "base/clock.h"
#include "sources/crash/death.h"
#include "sources/process/reaper.h"
#include "sources/scan.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process that has not run can still have its pages reclaimed. */
#define IDLE_READ_NS (5 * CT_SECOND)
#define RUSAGE_BLOCK_BYTES 512
/* The most that the held command can fault in on its way to the exec: a few pieces of the C
 * library, which the kernel maps 64 KiB at a time. */
#define EXEC_PATH_BYTES (384 << 10)
#define HOLD_TIMEOUT_NS (100 * CT_MS)

struct ct_relative {
    uint32_t pid;
    int stat_fd, io_fd, death_fd, io_errno;
    struct ct_task_stat stat;
    struct ct_threads threads;
    struct ct_process_memory memory;
    uint64_t own[CT_USAGES], reaped[CT_USAGES], floor[CT_USAGES];
    int64_t read_due_ns;
    bool is_launched, is_gone;
    bool is_final; /* its usage is from its exit */
};

static struct ct_relative *find(const struct ct_family *family, uint32_t pid)
{
    uint32_t id = ct_map_get(&family->by_pid, pid);
    return id ? family->members.at[id - 1] : NULL;
}

static struct ct_relative *adopt(struct ct_family *family, uint32_t pid)
{
    struct ct_relative *member = *ct_push(&family->members, ct_new(struct ct_relative));
    member->pid = member->threads.pid = member->memory.pid = pid;
    member->stat_fd = member->memory.status_fd = member->io_fd = member->death_fd = -1;
    /* The first member's end is for the source `crash` to tell. */
    struct ct_procfs *procfs = &family->census.procfs;
    if (family->reports_crashes && pid != (uint32_t)family->context.host->pid && procfs->is_ours &&
        procfs->spare_fds > 0)
        procfs->spare_fds -= (member->death_fd = ct_death_watch((pid_t)pid)) >= 0;
    ct_map_put(&family->by_pid, pid, (uint32_t)family->members.count);
    return member;
}

static void free_member(struct ct_family *family, struct ct_relative *member)
{
    ct_threads_fini(&member->threads, &family->context);
    ct_procfs_release(&family->census.procfs, &member->stat_fd);
    ct_procfs_release(&family->census.procfs, &member->memory.status_fd);
    ct_procfs_release(&family->census.procfs, &member->io_fd);
    ct_procfs_release(&family->census.procfs, &member->death_fd);
    free(member);
}

/* Only its descendants can be in the session that a process leads. */
static bool is_orphan(const struct ct_family *family, uint32_t pid, const struct ct_task_stat *stat)
{
    const struct ct_host *host = family->context.host;
    if (find(family, stat->parent))
        return false;
    if (host->launched)
        return ct_reaper_is_orphan(host->pid, pid, stat);
    return (pid_t)stat->session == host->pid;
}

static void adopt_newborn(struct ct_family *family)
{
    struct ct_census *census = &family->census;
    struct ct_host *host = family->context.host;
    uint32_t last_pid = census->last_pid;
    ct_census_take(census, host->now_ns);
    family->has_new_pids = last_pid && last_pid != census->last_pid;
    /* A command that has yet to start has no children, so the first census need not be read. */
    if (!family->context.previous_ns && host->stage(host) == CT_HELD_BEFORE_EXEC)
        return;
    ct_ids parents = { 0 };
    ct_each(pid, &census->born) {
        struct ct_task_stat stat = {};
        bool is_read = ct_procfs_stat(&census->procfs, NULL, *pid, &stat);
        ct_push(&parents, stat.parent);
        if (is_read && !find(family, *pid) && is_orphan(family, *pid, &stat))
            adopt(family, *pid);
    }
    /* Once pids have wrapped around, a child may be listed before its parent. */
    for (size_t before = 0; before != family->members.count;) {
        before = family->members.count;
        for (size_t i = 0; i < parents.count; i++)
            if (find(family, parents.at[i]) && !find(family, census->born.at[i]))
                adopt(family, census->born.at[i])->stat.parent = parents.at[i];
    }
    ct_vec_free(&parents);
}

static void take_usage(uint64_t usage[CT_USAGES], const struct ct_task_usage *from)
{
    usage[CT_USAGE_CPU] = from->user_ns + from->system_ns;
    usage[CT_USAGE_USER] = from->user_ns;
    usage[CT_USAGE_SYSTEM] = from->system_ns;
    usage[CT_USAGE_FAULTS] = from->minor_faults + from->major_faults;
    usage[CT_USAGE_MAJOR_FAULTS] = from->major_faults;
}

/* The io file does not tell a process's own bytes from its children's, so all count as reaped. */
static void take_io(struct ct_relative *member, struct ct_task_io io)
{
    for (size_t i = 0; i < CT_IO_FIELDS; i++)
        member->reaped[CT_USAGE_READ + i] = CT_MAX(member->reaped[CT_USAGE_READ + i], io.bytes[i]);
}

static void read_io(struct ct_family *family, struct ct_relative *member)
{
    const char *io = ct_procfs_read(&family->census.procfs, &member->io_fd, "%u/io", member->pid);
    member->io_errno = io || errno == ESRCH ? 0 : errno;
    family->has_io |= io != NULL;
    take_io(member, ct_procfs_parse_io(io));
}

/* Until its exec, a launched command has our name and our memory. */
static bool is_our_image(const struct ct_relative *member)
{
    return member->is_launched && member->stat.is_before_exec;
}

static void read_memory(struct ct_family *family, struct ct_relative *member)
{
    struct ct_process_memory *memory = &member->memory;
    bool has_other_thread = member->stat.has_ended && ct_threads_any(&member->threads);
    memory->tid = has_other_thread ? ct_threads_any(&member->threads) : member->pid;
    const struct ct_relative *parent = find(family, member->stat.parent);
    ct_footprint_read_process(&family->footprint, &family->census.procfs, memory, &member->stat,
                              parent ? &parent->memory : nullptr);
    if (!is_our_image(member))
        return;
    family->pre_exec_bytes = CT_MAX(family->pre_exec_bytes, memory->high_water_bytes);
    family->footprint.peak_bytes = memory->resident_bytes = memory->high_water_bytes = 0;
}

/* Only the raw system call gives a child's usage while leaving it to be reaped. */
static bool peek_at_exit(uint32_t pid, struct rusage *usage)
{
    siginfo_t info = { 0 };
    return syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT, usage) == 0 &&
           info.si_pid;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)(time.tv_sec * CT_SECOND + time.tv_usec * CT_US);
}

/* At an exec the kernel folds the high-water mark of the old image into ru_maxrss. */
static void take_max_resident(struct ct_family *family, const struct ct_relative *member,
                              const struct rusage *final)
{
    uint64_t bytes = (uint64_t) final->ru_maxrss << 10;
    family->max_resident_bytes = CT_MAX(family->max_resident_bytes, bytes);
    if (!member->is_launched ||
        (family->pre_exec_bytes && bytes > family->pre_exec_bytes + EXEC_PATH_BYTES))
        family->own_max_resident_bytes = CT_MAX(family->own_max_resident_bytes, bytes);
}

static void take_final_usage(struct ct_family *family, struct ct_relative *member,
                             const struct rusage *final)
{
    uint64_t total[CT_USAGES] = {
        [CT_USAGE_SWITCHES] = (uint64_t)(final->ru_nvcsw + final->ru_nivcsw),
        [CT_USAGE_DISK_READ] = (uint64_t) final->ru_inblock * RUSAGE_BLOCK_BYTES,
        [CT_USAGE_DISK_WRITE] = (uint64_t) final->ru_oublock * RUSAGE_BLOCK_BYTES,
    };
    take_usage(total, &(struct ct_task_usage){ .minor_faults = (uint64_t) final->ru_minflt,
                                               .major_faults = (uint64_t) final->ru_majflt,
                                               .user_ns = timeval_ns(final->ru_utime),
                                               .system_ns = timeval_ns(final->ru_stime) });
    for (int i = 0; i < CT_USAGES; i++)
        member->reaped[i] = CT_MAX(member->reaped[i], ct_rise(member->own[i], total[i]));
    take_max_resident(family, member, final);
    member->is_final = true;
}

static void report_death(const struct ct_family *family, uint32_t pid, const char *name, int status)
{
    if (family->reports_crashes)
        ct_death_tell(family->context.host, (pid_t)pid, name, status, 0);
}

static ct_orphan_exits take_orphan_exits(const struct ct_family *family,
                                         enum ct_orphan_detail detail)
{
    const struct ct_host *host = family->context.host;
    return host->launched ? ct_reaper_take_exits(host->pid, detail) : (ct_orphan_exits){};
}

/* An orphan that no poll has seen becomes a member, just to leave again. */
static void collect_orphans(struct ct_family *family)
{
    ct_orphan_exits exits =
        take_orphan_exits(family, family->reads_io ? CT_ORPHANS_USAGE_AND_IO : CT_ORPHANS_USAGE);
    ct_each(orphan, &exits) {
        struct ct_relative *member = find(family, orphan->pid);
        if (!member || member->is_gone)
            member = adopt(family, orphan->pid);
        take_io(member, orphan->io);
        take_final_usage(family, member, &orphan->usage);
        member->is_gone = true;
        family->interval.has_inexact_io |= !orphan->is_io_exact;
        report_death(family, orphan->pid, orphan->name, orphan->status);
    }
    ct_vec_free(&exits);
}

static void read_member(struct ct_family *family, struct ct_relative *member)
{
    struct ct_procfs *procfs = &family->census.procfs;
    int64_t now_ns = family->context.host->now_ns;
    for (int i = 0; i < CT_USAGES; i++)
        member->floor[i] = CT_MAX(member->floor[i], member->reaped[i]);
    if (member->is_gone)
        return;
    struct rusage final;
    bool exited = member->is_launched && !member->is_final && peek_at_exit(member->pid, &final);
    int64_t cpu_ns = ct_procfs_cpu_ns(procfs, member->pid);
    bool ran = cpu_ns != (int64_t)member->own[CT_USAGE_CPU] || !member->read_due_ns || exited ||
               !procfs->is_ours;
    member->is_gone = cpu_ns < (int64_t)member->own[CT_USAGE_CPU];
    if (member->is_gone || member->is_final || (!ran && now_ns < member->read_due_ns))
        return;
    struct ct_task_stat stat;
    bool is_read = ct_procfs_stat(procfs, &member->stat_fd, member->pid, &stat);
    /* One that is reaped while its file is read shows no threads, no parent and no usage. */
    member->is_gone = is_read ? !stat.threads : errno == ENOENT || errno == ESRCH;
    if (!is_read || member->is_gone)
        return;
    family->interval.has_exits |= stat.reaped.minor_faults > member->stat.reaped.minor_faults;
    family->interval.has_ignored_child |= ran && stat.ignores_children && family->has_new_pids;
    member->stat = stat;
    member->read_due_ns = now_ns + IDLE_READ_NS;
    take_usage(member->own, &member->stat.own);
    take_usage(member->reaped, &member->stat.reaped);
    /* The memory of a process whose first thread has ended is found through another. */
    bool reads_threads = family->context.reads_threads || (family->reads_memory && stat.has_ended);
    if (reads_threads && (ran || member->stat.threads != member->threads.list.count))
        ct_threads_read(&member->threads, &family->context, &member->stat, cpu_ns);
    member->own[CT_USAGE_CPU] = (uint64_t)cpu_ns;
    member->own[CT_USAGE_SWITCHES] = member->threads.switches;
    if (family->reads_io)
        read_io(family, member);
    if (family->reads_memory)
        read_memory(family, member);
    if (exited)
        take_final_usage(family, member, &final);
    family->has_ended |= exited;
}

static void add_usage(uint64_t sum[CT_USAGES], const struct ct_relative *member)
{
    for (int i = 0; i < CT_USAGES; i++)
        sum[i] += member->own[i] + CT_MAX(member->reaped[i], member->floor[i]);
}

/* Hands the usage of a member that has gone to whoever reaped it. */
static void transfer_usage(struct ct_family *family, struct ct_relative *member)
{
    family->interval.has_exits = family->footprint.is_stale = true;
    ct_threads_end(&member->threads);
    if (member->is_final) {
        add_usage(family->departed, member);
        return;
    }
    struct ct_relative *parent = find(family, member->stat.parent);
    bool inherits = parent && !parent->stat.ignores_children;
    bool was_read_as_zombie = member->stat.has_ended && member->stat.threads == 1;
    add_usage(inherits ? parent->floor : family->departed, member);
    family->interval.has_lost_usage |= !inherits && !was_read_as_zombie;
    report_death(family, member->pid, member->stat.name, ct_death_status(member->death_fd));
}

/* Youngest first, so that usage passes up through several generations. */
static void settle_estates(struct ct_family *family)
{
    for (size_t i = family->members.count; i-- > 0;) {
        struct ct_relative *member = family->members.at[i];
        const struct ct_relative *parent = find(family, member->stat.parent);
        if (member->is_gone) {
            transfer_usage(family, member);
        } else if (parent && (parent->is_gone || parent->is_final)) {
            member->stat.parent = 0;
            member->read_due_ns = 0; /* to learn who has taken the orphan in */
        }
    }
}

static void sum_members(struct ct_family *family)
{
    ct_process_memories memories = {};
    memcpy(family->usage, family->departed, sizeof family->usage);
    family->threads = family->io_hidden_by = 0;
    ct_each(it, &family->members) {
        struct ct_relative *member = *it;
        if (member->is_gone)
            continue;
        add_usage(family->usage, member);
        family->threads += ct_rise(member->stat.has_ended, member->stat.threads);
        if (member->memory.resident_bytes)
            ct_push(&memories, &member->memory);
        if (member->io_errno && !member->stat.has_ended && !family->io_hidden_by) {
            family->io_hidden_by = member->pid;
            family->io_errno = member->io_errno;
        }
    }
    if (family->reads_memory)
        ct_footprint_update(&family->footprint, &family->census.procfs, &memories,
                            family->context.host->now_ns);
    ct_vec_free(&memories);
}

static void start_witness(struct ct_family *family)
{
    ct_ids tids = {};
    ct_each(member, &family->members)
        ct_each(thread, &(*member)->threads.list)
            ct_push(&tids, thread->tid);
    if (family->census.procfs.is_ours)
        ct_witness_open(&family->witness, &tids);
    ct_vec_free(&tids);
    family->witness_baseline_ns = family->usage[CT_USAGE_CPU];
    family->is_witness_started = true;
}

static void stop_witness(struct ct_family *family)
{
    ct_witness_close(&family->witness);
    family->departed[CT_USAGE_CPU] += family->ignored_children_ns;
    family->ignored_children_ns = 0;
    family->is_witness_started = false;
}

/* The kernel discards the usage of a child whose parent ignores SIGCHLD. */
static void estimate_ignored_children(struct ct_family *family, uint64_t witnessed_ns)
{
    uint64_t *cpu_ns = &family->usage[CT_USAGE_CPU];
    if (family->interval.has_ignored_child && family->reads_cpu && !family->is_witness_started)
        start_witness(family);
    if (family->interval.has_lost_usage)
        family->ignored_children_ns =
            CT_MAX(family->ignored_children_ns,
                   ct_rise(ct_rise(family->witness_baseline_ns, *cpu_ns), witnessed_ns));
    *cpu_ns += family->ignored_children_ns;
}

void ct_family_update(struct ct_family *family)
{
    struct ct_family_interval *interval = &family->interval;
    *interval = (struct ct_family_interval){};
    family->context.has_missed_threads = false;
    if (!family->reads_cpu)
        stop_witness(family);
    /* Read first, it cannot be ahead for having been read later. */
    uint64_t witnessed_ns = ct_witness_cpu_ns(&family->witness);

    /* With the lock held, each orphan is either among the exits or still there to be read. */
    ct_reaper_lock();
    collect_orphans(family);
    adopt_newborn(family);
    for (size_t i = 0; i < family->members.count; i++)
        read_member(family, family->members.at[i]);
    ct_reaper_unlock();
    settle_estates(family);
    sum_members(family);

    if (!family->context.previous_ns)
        *interval = (struct ct_family_interval){};
    /* A child that has ended may have left an orphan, which only its subreaper would know of. */
    interval->has_lost_usage |=
        interval->has_ignored_child || (interval->has_exits && !family->context.host->launched);
    interval->has_exits |= interval->has_ignored_child;
    family->context.has_missed_threads |= interval->has_exits;
    estimate_ignored_children(family, witnessed_ns);
}

static void remove_gone_members(struct ct_family *family)
{
    size_t kept = 0;
    for (size_t i = 0; i < family->members.count; i++) {
        struct ct_relative *member = family->members.at[i];
        if (member->is_gone) {
            ct_map_put(&family->by_pid, member->pid, 0);
            ct_census_forget(&family->census, member->pid);
            free_member(family, member);
            continue;
        }
        family->members.at[kept++] = member;
        if (kept != i + 1)
            ct_map_put(&family->by_pid, member->pid, (uint32_t)kept);
    }
    family->members.count = kept;
}

void ct_family_emit_threads(struct ct_family *family, uint64_t cpu_gain_ns)
{
    struct ct_thread_context *context = &family->context;
    context->unassigned_ns += cpu_gain_ns;
    context->pending_ns = 0;
    ct_each(member, &family->members) {
        if (!is_our_image(*member) || (*member)->is_final || (*member)->is_gone)
            ct_threads_emit(&(*member)->threads, context);
        else
            context->pending_ns += (*member)->threads.cpu_ns;
    }
    ct_threads_emit_remainder(context);
    remove_gone_members(family);
    context->previous_ns = context->host->now_ns;
}

void ct_family_suspend(struct ct_family *family)
{
    stop_witness(family);
    ct_reaper_lock();
    ct_orphan_exits exits = take_orphan_exits(family, CT_ORPHANS_IGNORED);
    ct_reaper_unlock();
    ct_vec_free(&exits);
}

/* What the forked command does before it blocks is our doing, and belongs in the baseline. */
static void wait_until_held(struct ct_procfs *procfs, uint32_t pid)
{
    int64_t deadline_ns = ct_now_ns() + HOLD_TIMEOUT_NS;
    struct ct_task_stat stat;
    while (ct_procfs_stat(procfs, NULL, pid, &stat) && stat.letter == 'R' &&
           ct_now_ns() < deadline_ns)
        ct_sleep_ns(50 * CT_US);
}

bool ct_family_open(struct ct_family *family, struct ct_host *host, struct ct_error *err)
{
    *family = (struct ct_family){ .context = { .host = host, .census = &family->census } };
    struct ct_procfs *procfs = &family->census.procfs;
    uint32_t pid = (uint32_t)host->pid;
    if (!ct_census_open(&family->census, host->launched ? "" : host->root, err))
        return false;
    struct ct_task_stat stat;
    if (!ct_procfs_stat(procfs, NULL, pid, &stat)) {
        ct_census_close(&family->census);
        return ct_fail(err, "check the pid; where /proc hides other users' processes, run as root",
                       "there is no process %u to be seen", pid);
    }
    if (ct_procfs_cpu_ns(procfs, pid) < 0) {
        ct_census_close(&family->census);
        return ct_fail(err, "give the pid of its process", "%u is a thread", pid);
    }
    /* A kernel that keeps no scheduler statistics lacks the file, or fills it with zeros. */
    uint32_t has_run = procfs->is_ours ? (uint32_t)getpid() : pid;
    const char *schedstat = ct_procfs_read(procfs, NULL, "%u/task/%u/schedstat", has_run, has_run);
    family->context.has_schedstat = schedstat && !ct_streq(schedstat, "0 0 0\n");
    if (host->stage(host) == CT_HELD_BEFORE_EXEC)
        wait_until_held(procfs, pid);
    adopt(family, pid)->is_launched = host->launched;
    return true;
}

void ct_family_close(struct ct_family *family)
{
    ct_family_suspend(family);
    ct_each(member, &family->members)
        free_member(family, *member);
    ct_vec_free(&family->members);
    ct_vec_free(&family->context.listing);
    ct_map_fini(&family->by_pid);
    ct_census_close(&family->census);
}
