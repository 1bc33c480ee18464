/* What the workload uses, with its threads and children, counted from when the source opens. */
#include "base/evidence.h"
#include "sources/process/blocked.h"
#include "sources/process/family.h"
#include "sources/scan.h"
#include "sources/sources.h"

#include <errno.h>
#include <unistd.h>

static const struct ct_signal counter_signals[CT_USAGES] = {
    [CT_USAGE_USER] = { .name = "workload.user", .unit = "ns", .help = "CPU time in its own code" },
    [CT_USAGE_SYSTEM] = { .name = "workload.system",
                          .unit = "ns",
                          .help = "CPU time in the kernel" },
    [CT_USAGE_SWITCHES] = { .name = "workload.switches", .help = "Context switches" },
    [CT_USAGE_FAULTS] = { .name = "workload.faults", .help = "Page faults, major ones included" },
    [CT_USAGE_MAJOR_FAULTS] = { .name = "workload.major_faults",
                                .help = "Page faults that waited for I/O" },
    [CT_USAGE_READ] = { .name = "workload.read",
                        .unit = "B",
                        .help = "Bytes read from files, pipes and devices" },
    [CT_USAGE_WRITE] = { .name = "workload.write",
                         .unit = "B",
                         .help = "Bytes written to files, pipes and devices" },
    [CT_USAGE_DISK_READ] = { .name = "workload.disk_read",
                             .unit = "B",
                             .help = "Bytes fetched from storage" },
    [CT_USAGE_DISK_WRITE] = { .name = "workload.disk_write",
                              .unit = "B",
                              .help = "Bytes bound for storage" },
};

static const struct ct_signal wait_signal = {
    .name = "workload.wait",
    .help = "Time ready to run, but without a CPU, summed over threads",
    .unit = "ns",
};

static const struct ct_signal memory_signal = {
    .name = "workload.memory",
    .help = "Resident memory, with each page that its processes share counted once",
    .unit = "B",
    .kind = CT_GAUGE,
    .fields = { CT_FIELD_PEAK, CT_FIELD_PEAK_LIMIT },
};

static const struct ct_signal threads_signal = {
    .name = "workload.threads",
    .help = "Living threads",
    .kind = CT_GAUGE,
    .fields = { CT_FIELD_PEAK, CT_FIELD_PEAK_LIMIT },
};

struct ct_self {
    struct ct_family family;
    uint64_t baseline[CT_USAGES], total[CT_USAGES];
    uint64_t cpu_count;
    ct_track_id counters[CT_USAGES], wait, memory, threads;
    struct ct_sample last_memory;
    uint64_t last_thread_count;
    uint64_t max_memory_bytes; /* of the values and peaks that have been emitted */
    bool has_io_baseline, io_was_hidden, told_of_hidden_waits;
    bool has_had_children;
    bool lacks_switches; /* of a launched command, which its exit will make up */
};

static enum ct_quality get_quality(const struct ct_host *host, enum ct_usage usage)
{
    const struct ct_family *family = &host->self->family;
    bool is_estimated = family->interval.has_lost_usage;
    if (usage >= CT_USAGE_READ) {
        if (!family->has_io)
            return CT_MISSING;
        is_estimated |= family->io_hidden_by || family->interval.has_inexact_io;
    } else if (usage == CT_USAGE_SWITCHES) {
        if (!family->context.has_schedstat)
            return CT_MISSING;
        is_estimated |= family->context.has_missed_threads && !host->launched;
    }
    return is_estimated ? CT_ESTIMATED : CT_EXACT;
}

static void tell_problems(struct ct_host *host)
{
    const struct ct_family *family = &host->self->family;
    struct ct_error err;
    if (family->io_hidden_by && family->io_errno == ENOENT)
        ct_error_set(&err, false, "use a kernel with CONFIG_TASK_IO_ACCOUNTING",
                     "bytes read and written are unknown: this kernel does not count them");
    else if (family->io_hidden_by)
        ct_error_set(&err, false, "run as that process's user, or as root",
                     "bytes read and written by process %u are unknown: %s", family->io_hidden_by,
                     strerror(family->io_errno));
    else if (!family->context.has_schedstat)
        ct_error_set(&err, false, "use a kernel with CONFIG_SCHED_INFO",
                     "waits and switches are unknown: this kernel does not count them");
    host->problem(host, NULL, family->io_hidden_by || !family->context.has_schedstat ? &err : NULL);
    host->self->io_was_hidden = family->io_hidden_by;
}

/* Children's times arrive in whole ticks, and a running thread's at each tick, so the total can
 * rise by more than the CPUs could do in an interval. The excess is carried over to the next. */
static uint64_t compute_cpu_gain(const struct ct_self *self, uint64_t used_ns)
{
    const struct ct_thread_context *context = &self->family.context;
    uint64_t gain_ns = ct_rise(self->total[CT_USAGE_CPU], used_ns);
    if (context->is_last_poll || !self->family.census.procfs.is_ours)
        return gain_ns;
    return CT_MIN(gain_ns, self->cpu_count * ct_threads_get_interval_ns(context));
}

/* The kernel gives user and system time in whole ticks. They are scaled, as it scales them itself,
 * so that they add up to the CPU time in every interval. */
static void add_cpu_gain(struct ct_self *self, const uint64_t used[CT_USAGES], uint64_t gain_ns)
{
    uint64_t *total = self->total, cpu_ns = total[CT_USAGE_CPU] += gain_ns;
    /* Until the first tick, the workload's earlier life is the best guide. */
    const uint64_t *times = used[CT_USAGE_USER] + used[CT_USAGE_SYSTEM] ? used : self->family.usage;
    double ticked_ns = (double)(times[CT_USAGE_USER] + times[CT_USAGE_SYSTEM]);
    double system_fraction = ticked_ns > 0 ? (double)times[CT_USAGE_SYSTEM] / ticked_ns : 0;
    uint64_t system_ns = (uint64_t)((double)cpu_ns * system_fraction);
    total[CT_USAGE_SYSTEM] += CT_MIN(ct_rise(total[CT_USAGE_SYSTEM], system_ns), gain_ns);
    total[CT_USAGE_USER] = cpu_ns - total[CT_USAGE_SYSTEM];
}

static void declare_switches(struct ct_host *host)
{
    struct ct_self *self = host->self;
    struct ct_signal signal = counter_signals[CT_USAGE_SWITCHES];
    if (self->lacks_switches)
        signal.caveat = "those of threads that have ended are added when the command ends";
    self->counters[CT_USAGE_SWITCHES] = host->track(host, &signal, NULL, NULL);
}

/* Only the usage at a process's exit has the switches of the threads and children it has lost. */
static void update_missing_switches(struct ct_host *host)
{
    struct ct_self *self = host->self;
    const struct ct_thread_context *context = &self->family.context;
    bool lacks_switches = host->launched && self->family.threads &&
                          (self->lacks_switches || context->has_missed_threads);
    if (lacks_switches == self->lacks_switches)
        return;
    self->lacks_switches = lacks_switches;
    declare_switches(host);
}

static void emit_total(struct ct_host *host, ct_track_id track, uint64_t total,
                       enum ct_quality quality)
{
    ct_emit(host, track, (struct ct_sample){ .value.u = total, .quality = (uint8_t)quality });
}

static void emit_totals(struct ct_host *host)
{
    struct ct_self *self = host->self;
    struct ct_family *family = &self->family;
    struct ct_thread_context *context = &family->context;
    uint64_t used[CT_USAGES];
    for (int i = 0; i < CT_USAGES; i++) {
        if (i >= CT_USAGE_READ && !self->has_io_baseline)
            self->baseline[i] = family->usage[i];
        used[i] = ct_rise(self->baseline[i], family->usage[i]);
        if (i > CT_USAGE_SYSTEM)
            self->total[i] = CT_MAX(self->total[i], used[i]);
    }
    self->has_io_baseline = family->has_io;
    context->is_last_poll = family->has_ended || !family->threads;
    uint64_t cpu_gain_ns = compute_cpu_gain(self, used[CT_USAGE_CPU]);
    add_cpu_gain(self, used, cpu_gain_ns);
    ct_family_emit_threads(family, cpu_gain_ns);
    update_missing_switches(host);

    for (enum ct_usage i = 0; i < CT_USAGES; i++)
        emit_total(host, self->counters[i], self->total[i], get_quality(host, i));
    enum ct_quality wait_quality = context->has_missed_threads ? CT_ESTIMATED : CT_EXACT;
    emit_total(host, self->wait, context->wait_ns,
               context->has_schedstat ? wait_quality : CT_MISSING);
}

/* ---- Memory ---- */

static void emit_memory_sample(struct ct_host *host, struct ct_sample sample, uint64_t limit_bytes)
{
    struct ct_self *self = host->self;
    struct ct_family *family = &self->family;
    uint64_t peak_bytes = family->footprint.peak_bytes;
    /* ru_maxrss covers a whole life, so it belongs to this interval only if no other explains it.
     */
    if (family->own_max_resident_bytes > self->max_memory_bytes)
        peak_bytes = CT_MAX(peak_bytes, family->own_max_resident_bytes);
    uint64_t reached_bytes = CT_MAX(peak_bytes, sample.value.u);
    sample.field[0] = (int64_t)peak_bytes;
    sample.field[1] = limit_bytes ? (int64_t)CT_MAX(limit_bytes, reached_bytes) : 0;
    ct_emit(host, self->memory, sample);
    self->last_memory = sample;
    self->max_memory_bytes = CT_MAX(self->max_memory_bytes, reached_bytes);
    family->footprint.peak_bytes = 0;
}

static void emit_memory(struct ct_host *host)
{
    const struct ct_family *family = &host->self->family;
    const struct ct_footprint *footprint = &family->footprint;
    /* On its way out a process is parted from its memory before it is seen to have ended. */
    if (!footprint->bytes)
        return;
    struct ct_sample sample = { .value.u = footprint->bytes,
                                .quality = footprint->is_estimated ? CT_ESTIMATED : CT_EXACT };
    emit_memory_sample(host, sample, family->interval.has_exits ? 0 : footprint->limit_bytes);
}

/* The last value is repeated, to carry the peak since then. A command that no poll has seen has
 * only its peak, or if that is below the image that it replaced, only an upper bound. */
static void emit_final_memory(struct ct_host *host)
{
    const struct ct_self *self = host->self;
    const struct ct_family *family = &self->family;
    struct ct_sample sample = self->last_memory;
    if (!sample.value.u)
        sample.value.u = family->own_max_resident_bytes;
    if (!sample.value.u)
        sample =
            (struct ct_sample){ .value.u = family->max_resident_bytes, .quality = CT_ESTIMATED };
    if (sample.value.u)
        emit_memory_sample(host, sample, self->has_had_children ? 0 : family->max_resident_bytes);
}

/* The count cannot have been higher since the previous poll unless a thread has ended. */
static void emit_thread_count(struct ct_host *host, uint64_t count)
{
    struct ct_self *self = host->self;
    const struct ct_thread_context *context = &self->family.context;
    bool is_limit_known =
        context->reads_threads && context->has_schedstat && !context->has_missed_threads;
    ct_emit(
        host, self->threads,
        (struct ct_sample){ .value.u = count, .field[1] = is_limit_known ? (int64_t)count : 0 });
    self->last_thread_count = count;
}

static void emit_gauges(struct ct_host *host)
{
    struct ct_self *self = host->self;
    const struct ct_family *family = &self->family;
    self->has_had_children |= family->interval.has_exits;
    if (!family->threads) {
        if (family->reads_memory)
            emit_final_memory(host);
        if (self->last_thread_count)
            emit_thread_count(host, self->last_thread_count);
        ct_emit_gone(host, self->memory);
        ct_emit_gone(host, self->threads);
        self->memory = self->threads = 0;
    } else if (host->stage(host) != CT_HELD_BEFORE_EXEC) {
        if (family->reads_memory)
            emit_memory(host);
        emit_thread_count(host, family->threads);
    }
}

/* ---- The source ---- */

static bool is_any_counter_enabled(struct ct_host *host, enum ct_usage first, enum ct_usage last)
{
    for (enum ct_usage i = first; i <= last; i++)
        if (ct_signal_is_enabled(host, counter_signals[i].name))
            return true;
    return false;
}

/* Returns whether any signal is enabled. */
static bool select_readings(struct ct_host *host)
{
    struct ct_family *family = &host->self->family;
    struct ct_thread_context *context = &family->context;
    family->reads_cpu = ct_signal_is_enabled(host, CT_THREAD_CPU);
    family->reads_io = is_any_counter_enabled(host, CT_USAGE_READ, CT_USAGE_DISK_WRITE);
    family->reads_memory = ct_signal_is_enabled(host, memory_signal.name);
    family->reports_crashes = ct_signal_is_enabled(host, CT_DEATH);
    context->reports_blocking = ct_signal_is_enabled(host, CT_BLOCKED);
    context->reads_states =
        context->reports_blocking || ct_signal_is_enabled(host, CT_THREAD_STATE);
    context->reads_threads = family->reads_cpu || context->reads_states ||
                             ct_signal_is_enabled(host, wait_signal.name) ||
                             ct_signal_is_enabled(host, counter_signals[CT_USAGE_SWITCHES].name);
    return context->reads_threads || family->reads_memory ||
           ct_signal_is_enabled(host, threads_signal.name) ||
           is_any_counter_enabled(host, CT_USAGE_USER, CT_USAGE_DISK_WRITE);
}

static void tell_of_hidden_waits(struct ct_host *host)
{
    struct ct_error err;
    ct_fail(&err, "run as root, or launch it with `countertop -- CMD`",
            "not allowed to see what threads wait for, so locks and pipes show as asleep, and "
            "deadlocks are not found");
    host->problem(host, "states", &err);
    host->self->told_of_hidden_waits = true;
}

static bool workload_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    if (!select_readings(host)) {
        ct_family_suspend(&self->family);
        return true;
    }
    ct_family_update(&self->family);
    emit_totals(host);
    emit_gauges(host);
    if (self->family.context.has_hidden_waits && !self->told_of_hidden_waits)
        tell_of_hidden_waits(host);
    if (self->io_was_hidden != (self->family.io_hidden_by != 0))
        tell_problems(host);
    return true;
}

static void declare_tracks(struct ct_host *host)
{
    struct ct_self *self = host->self;
    self->counters[CT_USAGE_CPU] = host->track(host, &ct_workload_cpu_signal, NULL, NULL);
    self->memory = host->track(host, &memory_signal, NULL, NULL);
    self->threads = host->track(host, &threads_signal, NULL, NULL);
    for (int i = CT_USAGE_CPU + 1; i < CT_USAGES; i++)
        self->counters[i] = host->track(host, &counter_signals[i], NULL, NULL);
    self->wait = host->track(host, &wait_signal, NULL, NULL);
    host->track(host, &ct_blocked_signal, NULL, NULL);
}

static bool workload_open(struct ct_host *host, struct ct_error *err)
{
    if (!host->pid)
        return ct_fail(err, "give -p PID, or a command after --", "there is no workload");
    struct ct_self *self = host->self = ct_new(struct ct_self);
    if (!ct_family_open(&self->family, host, err)) {
        free(self);
        return false;
    }
    self->cpu_count = (uint64_t)sysconf(_SC_NPROCESSORS_CONF);
    declare_tracks(host);
    select_readings(host);
    ct_family_update(&self->family);
    self->family.footprint.peak_bytes = 0; /* it is from before the run */
    memcpy(self->baseline, self->family.usage, sizeof self->baseline);
    emit_totals(host);
    tell_problems(host);
    return true;
}

static void workload_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    if (self->lacks_switches && self->family.context.has_schedstat)
        emit_total(host, self->counters[CT_USAGE_SWITCHES], self->total[CT_USAGE_SWITCHES],
                   CT_ESTIMATED);
    ct_family_close(&host->self->family);
    free(host->self);
}

const struct ct_source ct_workload_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "workload",
    .help = "CPU time, memory, I/O, faults and switches of the workload and its children",
    .prefixes = "workload.",
    .flags = CT_SOURCE_FROM_START,
    .open = workload_open,
    .poll = workload_poll,
    .close = workload_close,
};
