/*
 * The source `backtrace`: where a crash happened, without ptrace and without touching the
 * workload's handlers.
 *
 * With privilege the kernel samples the stack as it delivers a fatal signal. Without, and for the
 * address, page faults are sampled into rings that overwrite themselves and are read only at the
 * end. A fault's start and its success are separate events, and the fault that never succeeded is
 * the crash. An abort has no such fault, and so is never blamed on an unrelated one.
 *
 * The workload pays for each fault that is sampled and for each thread and child that inherits the
 * events. So the source runs only on request, and faults and children have an allowance.
 */
#include "base/clock.h"
#include "base/evidence.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/crash/scribe.h"
#include "sources/perf/names.h"
#include "sources/process/procfs.h"
#include "sources/scan.h"
#include "sources/sources.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <syslog.h>
#include <unistd.h>

#define POLL_NS (250 * CT_MS)

enum {
    RING_SIZE = 64 << 10,
    STACK_COPY = 4 << 10,
    /* A sampled fault costs about a microsecond. Beyond these, sampling pauses. */
    FAULTS_A_SECOND = 5000,
    FAULTS_AT_ONCE = 5000,
    FAULTS_A_NUDGE = 500,
    /* A child costs some fifty. Beyond these, children are left alone for good. */
    FORKS_A_SECOND = 50,
    FORKS_AT_ONCE = 50,
    /* Each thread has a copy of every event for each CPU, which a fork must make. */
    MOST_THREADS_TIMES_CPUS = 64,
};

enum tag {
    FAULT_BEGAN = 1,
    FAULT_ENDED,
    SIGNAL_DELIVERED,
    NUDGE,
};

struct allowance {
    double left, a_second, at_once;
};

struct ct_self {
    struct ct_tap_reader reader;
    struct ct_host *host;
    struct ct_scribe scribe;
    struct ct_tap tap, faults;
    ct_ids signal_fds, fault_fds;

    struct ct_procfs procfs;
    int stat_fd;
    bool is_thrifty, is_paused;
    uint64_t fault_count;
    struct allowance for_faults, for_forks;
    int64_t counted_ns, resumed_ns;
    CT_VEC(struct ct_tap_record) unfinished; /* each thread's latest fault, if it has not ended */
};

static const struct ct_signal stack_signal = {
    .name = CT_FAULT,
    .help = "Where a thread met a fatal signal, or a page fault that failed",
    .kind = CT_EVENT,
    .fields = { "delivered", "pid" },
};

static void tell(struct ct_self *self, struct ct_tap_record record)
{
    bool is_fault = record.tag == FAULT_BEGAN;
    struct ct_shown address =
        is_fault ? ct_show(", at address 0x%" PRIx64, *record.body++) : ct_show("");
    char *stack = ct_scribe_sample(&self->scribe, &record);
    char *text =
        ct_format("in thread %s:%u%s" CT_FINDING_BREAK "%s%s",
                  ct_taskset_get(&self->scribe.tasks, record.pid, record.tid)->name, record.tid,
                  address.text, stack ? "in " : "the backtrace is unknown", ct_or(stack, ""));
    struct ct_sample sample = { record.time_ns, .value.u = LOG_WARNING,
                                .field = { !is_fault, record.pid }, .text = text,
                                .tid = record.tid };
    self->host->emit(self->host, self->host->track(self->host, &stack_signal, NULL, NULL), &sample,
                     1);
    free(text);
    free(stack);
}

static void forget_fault(struct ct_self *self, size_t index)
{
    free((void *)self->unfinished.at[index].header);
    ct_erase(&self->unfinished, index, 1);
}

static void take_fault(struct ct_self *self, const struct ct_tap_record *record)
{
    /* A fault that a signal interrupts is begun again, at the same address. */
    for (size_t i = self->unfinished.count; i--;)
        if (self->unfinished.at[i].tid == record->tid &&
            *self->unfinished.at[i].body == *record->body)
            forget_fault(self, i);
    if (record->tag != FAULT_BEGAN || record->time_ns < self->resumed_ns)
        return;
    struct ct_tap_record *kept = ct_push(&self->unfinished, *record);
    uint64_t *copy =
        memcpy(ct_calloc(1, record->header->size), record->header, record->header->size);
    kept->header = (const struct perf_event_header *)copy;
    kept->body = copy + (record->body - (const uint64_t *)(const void *)record->header);
}

static void take_record(struct ct_tap_reader *reader, const struct ct_tap_record *record)
{
    struct ct_self *self = ct_container_of(reader, struct ct_self, reader);
    if (record->header->type == PERF_RECORD_FORK) {
        uint32_t child_and_parent[2];
        memcpy(child_and_parent, record->body, sizeof child_and_parent);
        self->for_forks.left -= child_and_parent[0] != child_and_parent[1];
    }
    if (record->tag == SIGNAL_DELIVERED)
        tell(self, *record);
    else if (!record->tag)
        ct_taskset_take(&self->scribe.tasks, record);
    else if (record->tag != NUDGE)
        take_fault(self, record);
}

/* ---- Opening ---- */

static struct perf_event_attr with_stack(const struct ct_self *self, struct perf_event_attr attr)
{
    ct_unwinder_prepare(&self->scribe.unwinder, &attr);
    attr.sample_stack_user = attr.sample_stack_user ? STACK_COPY : 0;
    attr.exclude_callchain_kernel = 1;
    attr.sample_period = 1;
    return attr;
}

static bool watch_signals(struct ct_self *self)
{
    struct ct_event_names names = { self->host->root, .no_suggestions = true };
    struct ct_event_spec spec;
    struct ct_error ignored;
    ct_pmus_init(&names.pmus, self->host->root);
    bool is_known = ct_event_spec_parse(&spec, &names, "signal:signal_deliver", &ignored);
    ct_pmus_fini(&names.pmus);
    if (!is_known)
        return false;
    struct ct_encoding encoding = { .attr = with_stack(self, spec.encodings.at[0].attr) };
    ct_event_spec_fini(&spec);
    encoding.attr.exclude_kernel = 0;
    char *filter =
        ct_format("sa_handler == 0 && (sig == %d || sig == %d || sig == %d || sig == %d || "
                  "sig == %d || sig == %d || sig == %d)",
                  SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS);
    bool ok = ct_tap_open(&self->tap, encoding, SIGNAL_DELIVERED, &self->signal_fds);
    ct_each(fd, &self->signal_fds)
        ok = ok && ioctl((int)*fd, PERF_EVENT_IOC_SET_FILTER, filter) == 0;
    free(filter);
    if (!ok)
        ct_close_all(&self->signal_fds);
    return ok;
}

/* Of the workload's own threads: its children's faults would overwrite the one that matters. */
static bool watch_faults(struct ct_self *self, struct ct_error *err)
{
    static const uint64_t events[] = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ,
                                       PERF_COUNT_SW_PAGE_FAULTS };
    if (!ct_tap_init_overwriting(&self->faults, self->host, RING_SIZE, err))
        return false;
    for (size_t i = 0; i < CT_COUNT(events); i++) {
        bool begins = events[i] == PERF_COUNT_SW_PAGE_FAULTS;
        struct ct_encoding encoding = { .attr = { .type = PERF_TYPE_SOFTWARE,
                                                  .config = events[i],
                                                  .sample_period = 1,
                                                  .exclude_kernel = 1,
                                                  .exclude_hv = 1,
                                                  .write_backward = 1,
                                                  .inherit_thread = 1 } };
        encoding.attr = begins ? with_stack(self, encoding.attr) : encoding.attr;
        encoding.attr.sample_type |= PERF_SAMPLE_ADDR;
        if (!ct_tap_open(&self->faults, encoding, begins ? FAULT_BEGAN : FAULT_ENDED,
                         &self->fault_fds))
            return ct_tap_explain(&self->faults, &encoding, errno, err);
    }
    return true;
}

/* Wakes us early in a storm of faults, which might be over by the next poll. */
static void watch_for_storms(struct ct_self *self)
{
    struct ct_encoding nudge = { .attr = { .type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_PAGE_FAULTS,
                                           .sample_period = FAULTS_A_NUDGE,
                                           .wakeup_events = 1,
                                           .exclude_kernel = 1,
                                           .exclude_hv = 1,
                                           .inherit_thread = 1 } };
    ct_tap_open(&self->tap, nudge, NUDGE, &self->fault_fds);
}

static uint64_t count_faults(struct ct_self *self)
{
    struct ct_task_stat stat;
    if (!ct_procfs_stat(&self->procfs, &self->stat_fd, (uint32_t)self->host->pid, &stat))
        return self->fault_count;
    return stat.own.minor_faults + stat.own.major_faults;
}

static bool is_cheap(struct ct_self *self, struct ct_error *err)
{
    ct_ids tids = { 0 };
    ct_tap_threads(self->host, &tids);
    size_t copies = tids.count * (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    ct_vec_free(&tids);
    return !self->is_thrifty || copies <= MOST_THREADS_TIMES_CPUS ||
           ct_fail(
               err, "ask for it with -s backtrace,always=yes",
               "with so many threads and CPUs, watching for a crash's place would cost too much");
}

static void release(struct ct_self *self)
{
    while (self->unfinished.count)
        forget_fault(self, 0);
    ct_vec_free(&self->unfinished);
    ct_close_all(&self->signal_fds);
    ct_close_all(&self->fault_fds);
    ct_tap_fini(&self->faults);
    ct_tap_fini(&self->tap);
    ct_scribe_fini(&self->scribe);
    ct_procfs_release(&self->procfs, &self->stat_fd);
    ct_procfs_close(&self->procfs);
    self->host->poll_on(self->host, -1);
    self->host->self = NULL;
    free(self);
}

static bool start_sampling(struct ct_host *host, struct ct_error *err)
{
    bool always = false;
    if (!ct_parse_bool(ct_or(host->option(host, "always"), "no"), &always, err))
        return false;
    if (!host->pid || (*host->root && !host->launched))
        return ct_fail(err, "give -p PID without --root, or a command after --",
                       "there is no workload to sample");
    struct ct_self *self = host->self = ct_new(struct ct_self);
    *self = (struct ct_self){ { take_record },
                              host,
                              .tap.ready_fd = -1,
                              .faults.ready_fd = -1,
                              .stat_fd = -1,
                              .is_thrifty = !always,
                              .for_faults = { FAULTS_AT_ONCE, FAULTS_A_SECOND, FAULTS_AT_ONCE },
                              .for_forks = { FORKS_AT_ONCE, FORKS_A_SECOND, FORKS_AT_ONCE },
                              .counted_ns = host->now_ns };
    ct_scribe_init(&self->scribe, host);
    if (!ct_procfs_open(&self->procfs, "", err) || !is_cheap(self, err) ||
        !ct_tap_init(&self->tap, host, RING_SIZE, false, err) || !watch_faults(self, err)) {
        release(self);
        return false;
    }
    /* Only a signal's delivery can tell of a child's crash. */
    if (!watch_signals(self))
        ct_tap_leave_children(&self->tap);
    if (self->is_thrifty)
        watch_for_storms(self);
    self->fault_count = count_faults(self);
    /* What a running process has mapped must be read while it lives. */
    struct ct_taskset *tasks = &self->scribe.tasks;
    if (!host->launched)
        ct_task_mapping(tasks, ct_taskset_get(tasks, (uint32_t)host->pid, (uint32_t)host->pid), 0);
    host->poll_every(host, CT_MAX(POLL_NS / host->interval_ns, 1) * host->interval_ns);
    host->poll_on(host, self->tap.ready_fd);
    return true;
}

/* host->self is NULL while the signal is switched off. */
static bool backtrace_open(struct ct_host *host, struct ct_error *err)
{
    if (ct_signal_is_enabled(host, CT_FAULT) && !start_sampling(host, err))
        return false;
    host->track(host, &stack_signal, NULL, NULL);
    return true;
}

/* ---- Running ---- */

static void earn(struct allowance *allowance, int64_t elapsed_ns)
{
    allowance->left = CT_CLAMP(allowance->left + allowance->a_second * ct_seconds(elapsed_ns), 0,
                               allowance->at_once);
}

/* Faults are charged for during a pause too, so that it lasts as long as the storm. */
static void ration_faults(struct ct_self *self, int64_t elapsed_ns)
{
    uint64_t count = count_faults(self);
    self->for_faults.left -= (double)ct_rise(self->fault_count, count);
    self->fault_count = count;
    earn(&self->for_faults, elapsed_ns);
    bool pauses = self->for_faults.left <= (self->is_paused ? FAULTS_A_NUDGE : 0);
    if (pauses == self->is_paused)
        return;
    ct_each(fd, &self->fault_fds)
        ioctl((int)*fd, pauses ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
    self->is_paused = pauses;
    self->resumed_ns = pauses ? CT_FOREVER : ct_now_ns();
}

/* Even an event that is disabled is copied by a fork, so they are opened anew without children. */
static void ration_forks(struct ct_self *self, int64_t elapsed_ns)
{
    earn(&self->for_forks, elapsed_ns);
    if (self->for_forks.left > 0 || self->tap.leaves_children)
        return;
    ct_ids with_children = self->signal_fds;
    self->signal_fds = (ct_ids){ 0 };
    if (ct_tap_leave_children(&self->tap))
        watch_signals(self);
    ct_close_all(&with_children);
}

static bool backtrace_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    if (!ct_signal_is_enabled(host, CT_FAULT)) {
        if (self)
            release(self);
        return true;
    }
    if (!self)
        return start_sampling(host, err);
    self->scribe.host.now_ns = host->now_ns;
    ct_tap_read(&self->tap, host->now_ns, &self->reader);
    ct_taskset_sweep(&self->scribe.tasks, host->now_ns);
    if (self->is_thrifty) {
        ration_faults(self, host->now_ns - self->counted_ns);
        ration_forks(self, host->now_ns - self->counted_ns);
        self->counted_ns = host->now_ns;
    }
    return true;
}

/* Threads that the crash caught in the middle of a fault leave theirs unfinished too, but later. So
 * of the last moment's faults the first is told, and earlier ones were met by a handler. */
static void backtrace_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    if (!self)
        return;
    struct ct_task_stat stat;
    bool lives = ct_procfs_stat(&self->procfs, NULL, (uint32_t)host->pid, &stat) && !stat.has_ended;
    if (!lives)
        ct_tap_read(&self->faults, CT_FOREVER, &self->reader);
    size_t count = self->unfinished.count, first = count ? count - 1 : 0;
    while (first && self->unfinished.at[first - 1].tid != self->unfinished.at[count - 1].tid &&
           self->unfinished.at[count - 1].time_ns - self->unfinished.at[first - 1].time_ns <
               50 * CT_MS)
        first--;
    if (count)
        tell(self, self->unfinished.at[first]);
    release(self);
}

const struct ct_source ct_backtrace_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "backtrace",
    .help = "The thread, address and stack of a crash",
    .prefixes = CT_FAULT,
    .flags = CT_SOURCE_FROM_START,
    .options =
        (const struct ct_option[]){
            { "always", "no; yes to follow every page fault, child and thread, whatever it costs" },
            { 0 },
        },
    .open = backtrace_open,
    .poll = backtrace_poll,
    .close = backtrace_close,
};
