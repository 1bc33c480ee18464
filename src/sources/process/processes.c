/*
 * The busiest processes on the machine, as rows for a table.
 *
 * A poll costs one clock read a process. Files are read only for the rows that are emitted.
 * In a crowd even the clocks cost too much, and most belong to sleepers. Those are then read once a
 * second, and at once whenever the machine has used CPU time that the others do not account for.
 */
#include "base/clock.h"
#include "sources/process/census.h"
#include "sources/scan.h"
#include "sources/sources.h"

#define MAX_BUSY_ROWS 64
#define MAX_IDLE_ROWS 40
/* A process that has not run can change only by having its pages reclaimed. */
#define IDLE_DETAILS_NS (10 * CT_SECOND)
#define CROWD 256
#define SLEEPER_NS (5 * CT_SECOND)
#define UNEXPLAINED_NS (25 * CT_MS) /* more than /proc/stat loses by rounding */

static const struct ct_signal busy_signal = {
    .name = "process.busy",
    .help = "CPU time that a process used since the previous poll",
    .unit = "ns",
    .fields = { "rss", "uid" },
    .kind = CT_EVENT,
};

struct details {
    char name[CT_TASK_NAME];
    int64_t resident_bytes, uid;
    int64_t read_ns, cpu_ns; /* when they were read, by our clock and by the process's */
};

struct process {
    uint32_t pid;
    int64_t cpu_ns, used_ns;
    int64_t awake_until_ns;
    struct details *details; /* NULL until its first row */
};

/* The processes with the highest scores, highest first. */
struct ranking {
    struct {
        struct process *process;
        int64_t score;
    } at[MAX_BUSY_ROWS];
    size_t count, limit;
};

struct ct_self {
    struct ct_census census;
    CT_VEC(struct process) processes;
    ct_track_id track;
    int64_t idle_rows_due_ns;
    int stat_fd;
    int64_t machine_ns, unexplained_ns;
};

static void rank(struct ranking *ranking, struct process *process, int64_t score)
{
    if (ranking->count < ranking->limit)
        ranking->count++;
    else if (score <= ct_last(ranking).score)
        return;
    size_t i = ranking->count - 1;
    for (; i > 0 && ranking->at[i - 1].score < score; i--)
        ranking->at[i] = ranking->at[i - 1];
    ranking->at[i].process = process;
    ranking->at[i].score = score;
}

static void read_details(struct ct_procfs *procfs, struct process *process, int64_t now_ns)
{
    struct details *details = process->details;
    if (details && now_ns - details->read_ns <
                       (details->cpu_ns == process->cpu_ns ? IDLE_DETAILS_NS : CT_SECOND))
        return;
    struct ct_task_stat stat;
    if (!ct_procfs_stat(procfs, NULL, process->pid, &stat))
        return;
    if (!details)
        details = process->details = ct_new(struct details);
    memcpy(details->name, stat.name, sizeof stat.name);
    details->resident_bytes = (int64_t)stat.resident_bytes;
    details->uid = ct_procfs_user(procfs, process->pid);
    details->read_ns = now_ns;
    details->cpu_ns = process->cpu_ns;
}

static void emit_rows(struct ct_host *host, const struct ranking *ranking)
{
    struct ct_sample rows[MAX_BUSY_ROWS];
    size_t count = 0;
    for (size_t i = 0; i < ranking->count; i++) {
        struct process *process = ranking->at[i].process;
        read_details(&host->self->census.procfs, process, host->now_ns);
        if (process->details)
            rows[count++] = (struct ct_sample){
                .time_ns = host->now_ns,
                .value.u = (uint64_t)process->used_ns,
                .field = { process->details->resident_bytes, process->details->uid },
                .text = process->details->name,
                .tid = process->pid,
            };
    }
    if (count)
        host->emit(host, host->self->track, rows, count);
}

/* Reads either the sleepers or the rest, and returns the time that they have used. */
static int64_t read_clocks(struct ct_self *self, int64_t now_ns, bool of_sleepers)
{
    int64_t used_ns = 0;
    size_t kept = 0;
    ct_each(process, &self->processes) {
        if (of_sleepers == (process->awake_until_ns < now_ns)) {
            int64_t cpu_ns = ct_procfs_cpu_ns(&self->census.procfs, process->pid);
            if (cpu_ns < process->cpu_ns) { /* it has gone, even if another has its pid */
                ct_census_forget(&self->census, process->pid);
                free(process->details);
                continue;
            }
            used_ns += process->used_ns = cpu_ns - process->cpu_ns;
            process->cpu_ns = cpu_ns;
            if (process->used_ns)
                process->awake_until_ns = now_ns + SLEEPER_NS;
        }
        self->processes.at[kept++] = *process;
    }
    self->processes.count = kept;
    return used_ns;
}

static bool may_skip_sleepers(struct ct_self *self, int64_t explained_ns)
{
    struct ct_procfs *procfs = &self->census.procfs;
    const char *at =
        self->processes.count > CROWD ? ct_procfs_read(procfs, &self->stat_fd, "stat") : NULL;
    if (!at)
        return false;
    ct_scan_past(&at, 1);
    int64_t machine_ns = 0;
    for (int column = 0; column < 3; column++) /* user, nice, system */
        machine_ns += (int64_t)(ct_scan_number(&at) * procfs->tick_ns);
    self->unexplained_ns += machine_ns - self->machine_ns - explained_ns;
    self->unexplained_ns = CT_MAX(self->unexplained_ns, -UNEXPLAINED_NS);
    self->machine_ns = machine_ns;
    return self->unexplained_ns < UNEXPLAINED_NS;
}

/* A process that is new since the previous call used all of its time since then. */
static void update(struct ct_self *self, int64_t now_ns, bool with_sleepers)
{
    ct_each(process, &self->processes)
        process->used_ns = 0;
    ct_census_take(&self->census, now_ns);
    ct_each(pid, &self->census.born)
        ct_push(&self->processes, (struct process){ .pid = *pid, .awake_until_ns = now_ns });
    int64_t explained_ns = read_clocks(self, now_ns, false);
    if (!may_skip_sleepers(self, explained_ns) || with_sleepers) {
        read_clocks(self, now_ns, true);
        self->unexplained_ns = 0;
    }
}

static bool processes_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    bool with_idle = host->now_ns >= self->idle_rows_due_ns;
    if (with_idle)
        self->idle_rows_due_ns =
            host->now_ns + CT_SECOND - CT_MIN(host->interval_ns, CT_SECOND) / 2;
    update(self, host->now_ns, with_idle);
    struct ranking busy = { .limit = MAX_BUSY_ROWS }, idle = { .limit = MAX_IDLE_ROWS };
    ct_each(process, &self->processes) {
        if (process->used_ns)
            rank(&busy, process, process->used_ns);
        else if (with_idle)
            rank(&idle, process, process->cpu_ns);
    }
    emit_rows(host, &busy);
    emit_rows(host, &idle);
    return self->processes.count ||
           ct_fail(err, "mount /proc there", "%s/proc lists no process", host->root);
}

static void processes_close(struct ct_host *host)
{
    ct_each(process, &host->self->processes)
        free(process->details);
    ct_vec_free(&host->self->processes);
    ct_procfs_release(&host->self->census.procfs, &host->self->stat_fd);
    ct_census_close(&host->self->census);
    free(host->self);
}

static bool processes_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    if (!ct_census_open(&self->census, host->root, err)) {
        free(self);
        return false;
    }
    self->track = host->track(host, &busy_signal, NULL, NULL);
    self->stat_fd = -1;
    update(self, host->now_ns, true);
    ct_each(process, &self->processes)
        process->awake_until_ns = 0; /* what they had used says nothing of when */
    return true;
}

const struct ct_source ct_processes_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "processes",
    .help = "The busiest processes on the machine",
    .prefixes = "process.",
    .open = processes_open,
    .poll = processes_poll,
    .close = processes_close,
};
