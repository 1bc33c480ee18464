/*
 * A log of the processes that start and end, machine-wide: names and pids, never arguments.
 *
 * A new process bears its parent's name until it execs, so its line waits a moment for that.
 */
#include "base/clock.h"
#include "base/map.h"
#include "sources/log/lines.h"
#include "sources/process/census.h"
#include "sources/process/connector.h"
#include "sources/sources.h"

#include <sys/wait.h>
#include <syslog.h>

#define EXEC_WAIT_NS (50 * CT_MS)
#define LINE_COST_NS (CT_SECOND / 200) /* 200 lines a second, in bursts of up to 1,000 */
#define BURST_NS (5 * CT_SECOND)
#define MAX_EVENTS_A_POLL 4096
#define UNKNOWN_NAME "?"

struct process {
    uint32_t pid, parent;
    char name[16];
    bool is_kernel, is_announced;
};

struct birth {
    uint32_t pid;
    int64_t time_ns;
};

struct ct_self {
    struct ct_census census;
    struct ct_connector connector;
    CT_VEC(struct process) processes;
    struct ct_map by_pid;        /* index + 1 */
    CT_VEC(struct birth) births; /* oldest first; some may have been announced since */
    ct_track_id track;
    int64_t time_ns;  /* of the line to come */
    int64_t spent_ns; /* the allowance of lines is used up to this time */
    uint64_t lost;
};

static struct process *find(const struct ct_self *self, uint32_t pid)
{
    uint32_t id = ct_map_get(&self->by_pid, pid);
    return id ? &self->processes.at[id - 1] : NULL;
}

static struct process *find_or_add(struct ct_self *self, uint32_t pid)
{
    struct process *process = find(self, pid);
    if (process)
        return process;
    ct_map_put(&self->by_pid, pid, (uint32_t)self->processes.count + 1);
    return ct_push(&self->processes, (struct process){ .pid = pid, .name = UNKNOWN_NAME });
}

static void forget(struct ct_self *self, struct process *process)
{
    uint32_t pid = process->pid;
    *process = ct_last(&self->processes);
    ct_map_put(&self->by_pid, process->pid, (uint32_t)(process - self->processes.at) + 1);
    ct_map_put(&self->by_pid, pid, 0);
    self->processes.count--;
}

static void set_name(struct process *process, const char *name)
{
    snprintf(process->name, sizeof process->name, "%.15s", name);
}

static bool read_process(struct ct_self *self, struct process *process)
{
    struct ct_task_stat stat;
    if (!ct_procfs_stat(&self->census.procfs, NULL, process->pid, &stat))
        return false;
    set_name(process, stat.name);
    process->parent = process->parent ? process->parent : stat.parent;
    process->is_kernel = stat.is_kernel;
    return true;
}

static CT_PRINTF(4, 5) void say(struct ct_host *host, const struct process *process, int priority,
                                const char *format, ...)
{
    struct ct_self *self = host->self;
    if (process->is_kernel)
        return;
    if (self->spent_ns + LINE_COST_NS > host->now_ns) {
        self->lost++;
        return;
    }
    self->spent_ns = CT_MAX(self->spent_ns, host->now_ns - BURST_NS) + LINE_COST_NS;
    char text[128];
    int length = snprintf(text, sizeof text, "%s (%u) ", process->name, process->pid);
    va_list args;
    va_start(args, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, args);
    va_end(args);
    struct ct_sample line = {
        .time_ns = self->time_ns, .value.u = (uint64_t)priority, .text = text, .tid = process->pid
    };
    host->emit(host, self->track, &line, 1);
}

static void announce(struct ct_host *host, struct process *process)
{
    if (process->is_announced)
        return;
    process->is_announced = true;
    const struct process *parent = find(host->self, process->parent);
    say(host, process, LOG_INFO, "started by %s (%u)", parent ? parent->name : UNKNOWN_NAME,
        process->parent);
}

static void announce_births(struct ct_host *host, int64_t until_ns)
{
    struct ct_self *self = host->self;
    size_t due = 0;
    for (; due < self->births.count && self->births.at[due].time_ns <= until_ns; due++) {
        struct process *process = find(self, self->births.at[due].pid);
        self->time_ns = CT_MAX(self->time_ns, self->births.at[due].time_ns);
        if (process)
            announce(host, process);
    }
    ct_erase(&self->births, 0, due);
}

static void on_fork(struct ct_self *self, uint32_t pid, uint32_t parent_pid)
{
    struct process *child = find_or_add(self, pid);
    const struct process *parent = find(self, parent_pid);
    *child = (struct process){ .pid = pid,
                               .parent = parent_pid,
                               .is_kernel = parent && parent->is_kernel };
    set_name(child, parent && parent != child ? parent->name : UNKNOWN_NAME);
    ct_push(&self->births, (struct birth){ pid, self->time_ns });
}

/* The event does not carry the new name, and the process may be gone already. */
static void on_exec(struct ct_host *host, uint32_t pid)
{
    struct process *process = find_or_add(host->self, pid), before = *process;
    if (!read_process(host->self, process))
        set_name(process, UNKNOWN_NAME);
    process->is_kernel = false;
    if (!before.is_announced)
        announce(host, process);
    else if (!ct_streq(before.name, process->name))
        say(host, process, LOG_INFO, "started in place of %s", before.name);
}

/* status is as from wait, or -1 if it is unknown. */
static void on_end(struct ct_host *host, uint32_t pid, int status)
{
    struct process *process = find(host->self, pid);
    if (!process)
        return;
    announce(host, process);
    if (status < 0)
        say(host, process, LOG_INFO, "ended");
    else if (WIFEXITED(status))
        say(host, process, LOG_INFO, "ended with status %d", WEXITSTATUS(status));
    else
        say(host, process, LOG_WARNING, "ended by signal %d (%s)", WTERMSIG(status),
            strsignal(WTERMSIG(status)));
    forget(host->self, process);
}

static void on_event(struct ct_host *host, const struct proc_event *event)
{
    struct ct_self *self = host->self;
    const typeof(event->event_data) *data = &event->event_data;
    int64_t now_ns = ct_now_ns();
    self->time_ns = CT_CLAMP((int64_t)event->timestamp_ns, self->time_ns, now_ns);
    if (event->what == PROC_EVENT_FORK && data->fork.child_pid == data->fork.child_tgid)
        on_fork(self, (uint32_t)data->fork.child_pid, (uint32_t)data->fork.parent_tgid);
    else if (event->what == PROC_EVENT_EXEC)
        on_exec(host, (uint32_t)data->exec.process_tgid);
    else if (event->what == PROC_EVENT_COMM && data->comm.process_pid == data->comm.process_tgid)
        set_name(find_or_add(self, (uint32_t)data->comm.process_pid), data->comm.comm);
    else if (event->what == PROC_EVENT_EXIT && data->exit.process_pid == data->exit.process_tgid)
        on_end(host, (uint32_t)data->exit.process_pid, (int)data->exit.exit_code);
}

static void read_connector(struct ct_host *host)
{
    struct ct_self *self = host->self;
    struct proc_event event;
    for (int i = 0; i < MAX_EVENTS_A_POLL && ct_connector_next(&self->connector, &event); i++)
        on_event(host, &event);
    announce_births(host, host->now_ns - EXEC_WAIT_NS);
    self->lost += self->connector.dropped;
    self->connector.dropped = 0;
}

static void compare_listings(struct ct_host *host)
{
    struct ct_self *self = host->self;
    self->time_ns = host->now_ns;
    ct_census_take(&self->census, host->now_ns);
    ct_each(pid, &self->census.ended)
        on_end(host, *pid, -1);
    ct_each(pid, &self->census.born) {
        struct process *process = find_or_add(self, *pid);
        read_process(self, process);
        announce(host, process);
    }
}

static bool lifecycle_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    if (self->connector.fd >= 0)
        read_connector(host);
    else
        compare_listings(host);
    if (self->lost)
        ct_log_lost(host, self->track, self->time_ns, self->lost);
    self->lost = 0;
    return true;
}

static bool lifecycle_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    if (!ct_census_open(&self->census, host->root, err)) {
        free(self);
        return false;
    }
    self->census.needs_endings = true;
    self->connector.fd = -1;
    self->time_ns = host->now_ns;
    self->spent_ns = host->now_ns - BURST_NS;
    self->track = ct_log_track(host, "log.process", "Processes starting and ending");
    if (self->census.procfs.is_ours && ct_connector_open(&self->connector)) {
        host->poll_on(host, self->connector.fd);
    } else {
        ct_fail(err, "run as root outside any container, on a kernel with CONFIG_PROC_EVENTS",
                "processes that start and end between two polls are missed");
        host->problem(host, NULL, err);
    }
    ct_census_take(&self->census, host->now_ns);
    ct_each(pid, &self->census.born) {
        struct process *process = find_or_add(self, *pid);
        read_process(self, process);
        process->is_announced = true;
    }
    return true;
}

static void lifecycle_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    announce_births(host, CT_FOREVER);
    ct_connector_close(&self->connector);
    ct_census_close(&self->census);
    ct_vec_free(&self->processes);
    ct_vec_free(&self->births);
    ct_map_fini(&self->by_pid);
    free(self);
}

const struct ct_source ct_lifecycle_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "lifecycle",
    .help = "Processes starting and ending, machine-wide",
    .prefixes = "log.process",
    .flags = CT_SOURCE_BUFFERED,
    .open = lifecycle_open,
    .poll = lifecycle_poll,
    .close = lifecycle_close,
};
