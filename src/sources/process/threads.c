/*
 * One read of a thread's schedstat gives its CPU time, its waits and its switches. Most threads of
 * a large program sleep, so those that ran lately are read first, and the rest only if the
 * process's clock shows time that the first do not account for.
 */
#include "sources/process/threads.h"

#include "base/clock.h"
#include "base/evidence.h"
#include "sources/process/blocked.h"
#include "sources/scan.h"

#include <errno.h>

#define LATELY_NS CT_SECOND
#define SWEEP_NS (2 * CT_SECOND)
#define SLEEPER_NAME_NS (10 * CT_SECOND)

const struct ct_signal ct_workload_cpu_signal = {
    .name = CT_THREAD_CPU,
    .help = "CPU time",
    .unit = "ns",
    .kind = CT_COUNTER,
};

static void set_name(struct ct_thread *thread, const char *name, size_t length)
{
    length = CT_MIN(length, sizeof thread->name - 1);
    if (strlen(thread->name) == length && memcmp(thread->name, name, length) == 0)
        return;
    memcpy(thread->name, name, length);
    thread->name[length] = '\0';
    thread->needs_label = true;
}

static void read_thread(struct ct_threads *threads, struct ct_thread_context *context,
                        struct ct_thread *thread)
{
    struct ct_procfs *procfs = &context->census->procfs;
    const char *at = ct_procfs_read(procfs, &thread->fd, "%u/task/%u/%s", threads->pid, thread->tid,
                                    context->has_schedstat ? "schedstat" : "stat");
    if (!at) {
        thread->has_ended |= errno == ENOENT || errno == ESRCH;
        context->has_missed_threads = true;
        return;
    }
    uint64_t cpu_ns = thread->cpu_ns, wait_ns = 0, switches = 0;
    struct ct_task_stat stat;
    if (context->has_schedstat) {
        cpu_ns = ct_scan_number(&at);
        wait_ns = ct_scan_number(&at);
        switches = ct_scan_number(&at);
    } else if (ct_procfs_parse_stat(procfs, at, &stat)) {
        cpu_ns = stat.own.user_ns + stat.own.system_ns;
    }
    uint64_t used_ns = ct_rise(thread->cpu_ns, cpu_ns);
    if (used_ns && context->previous_ns) {
        thread->pending_cpu_ns += used_ns;
        thread->ran_ns = context->host->now_ns;
    }
    if (context->previous_ns)
        thread->pending_wait_ns += ct_rise(thread->wait_ns, wait_ns);
    thread->doing.is_settled &= !used_ns && switches == thread->switches;
    if (context->has_schedstat && context->previous_ns)
        thread->is_kept_waiting = ct_rise(thread->wait_ns, wait_ns) >= used_ns;
    threads->cpu_ns += used_ns;
    threads->switches += ct_rise(thread->switches, switches);
    thread->read_ns = context->host->now_ns;
    thread->cpu_ns = cpu_ns;
    thread->wait_ns = wait_ns;
    thread->switches = switches;
}

static int by_tid(const void *a, const void *b)
{
    return ct_order(((const struct ct_thread *)a)->tid, ((const struct ct_thread *)b)->tid);
}

static void find_new_threads(struct ct_threads *threads, struct ct_thread_context *context,
                             const struct ct_task_stat *process)
{
    char folder[32];
    snprintf(folder, sizeof folder, "%u/task", threads->pid);
    context->listing.count = 0;
    if (process->threads == 1)
        ct_push(&context->listing, threads->pid);
    else if (!ct_procfs_list(&context->census->procfs, folder, &context->listing))
        return;
    size_t known = threads->list.count, i = 0;
    ct_each(tid, &context->listing) {
        while (i < known && threads->list.at[i].tid < *tid)
            i++;
        if ((i < known && threads->list.at[i].tid == *tid) ||
            (*tid == threads->pid && process->has_ended && threads->swept_ns))
            continue;
        struct ct_thread found = {
            .tid = *tid, .fd = -1, .doing.fd = -1, .found_ns = context->host->now_ns
        };
        read_thread(threads, context, ct_push(&threads->list, found));
    }
    if (threads->list.count > known)
        ct_sort(&threads->list, by_tid);
}

static void follow_process(struct ct_threads *threads, const struct ct_task_stat *process)
{
    bool renamed = !ct_streq(threads->name, process->name);
    memcpy(threads->name, process->name, sizeof threads->name);
    threads->letter = process->letter;
    ct_each(thread, &threads->list) {
        thread->needs_label |= renamed;
        if (thread->tid == threads->pid) {
            set_name(thread, process->name, strlen(process->name));
            thread->has_ended |= process->has_ended;
        }
    }
}

void ct_threads_read(struct ct_threads *threads, struct ct_thread_context *context,
                     const struct ct_task_stat *process, int64_t cpu_ns)
{
    int64_t now_ns = threads->ran_ns = context->host->now_ns, lately_ns = now_ns - LATELY_NS;
    bool sweeps = process->threads != threads->list.count || process->has_ended ||
                  now_ns - threads->swept_ns >= SWEEP_NS || !context->has_schedstat;
    ct_each(thread, &threads->list) {
        if (thread->ran_ns > lately_ns)
            read_thread(threads, context, thread);
        sweeps |= thread->has_ended;
    }
    if (sweeps || cpu_ns - (int64_t)threads->cpu_ns > threads->unseen_ns) {
        bool miscounted = process->threads != threads->list.count;
        ct_each(thread, &threads->list) {
            if (thread->ran_ns <= lately_ns)
                read_thread(threads, context, thread);
            miscounted |= thread->has_ended;
        }
        if (miscounted)
            find_new_threads(threads, context, process);
        /* Threads run on after the clock is read, so this can only come out too low. */
        int64_t unseen_ns = cpu_ns - (int64_t)threads->cpu_ns;
        context->has_missed_threads |= context->previous_ns && unseen_ns > threads->unseen_ns;
        threads->unseen_ns = CT_MAX(threads->unseen_ns, unseen_ns);
        threads->swept_ns = now_ns;
    }
    follow_process(threads, process);
}

/* Threads are mostly named soon after they start, and not always by themselves. */
static void check_name(const struct ct_threads *threads, struct ct_thread_context *context,
                       struct ct_thread *thread)
{
    int64_t now_ns = context->host->now_ns;
    int64_t pause_ns = CT_MIN(thread->named_ns - thread->found_ns,
                              thread->ran_ns > thread->named_ns ? CT_SECOND : SLEEPER_NAME_NS);
    if (thread->tid == threads->pid || threads->ran_ns <= thread->named_ns ||
        now_ns - thread->named_ns < pause_ns)
        return;
    thread->named_ns = now_ns;
    const char *name = ct_procfs_read(&context->census->procfs, NULL, "%u/task/%u/comm",
                                      threads->pid, thread->tid);
    if (name && *name)
        set_name(thread, name, strlen(name) - 1);
    else if (!thread->is_declared)
        set_name(thread, threads->name, strlen(threads->name));
}

/* A counter's first sample is its baseline, and this one has run since the previous poll. */
static void start_from_zero(const struct ct_thread_context *context, ct_track_id track)
{
    struct ct_host *host = context->host;
    struct ct_sample zero = { .time_ns = CT_MIN(context->previous_ns + 1, host->now_ns) };
    if (context->previous_ns)
        host->emit(host, track, &zero, 1);
}

static void label(const struct ct_threads *threads, struct ct_thread_context *context,
                  struct ct_thread *thread)
{
    struct ct_host *host = context->host;
    char instance[CT_TASK_NAME + 16], parent[CT_TASK_NAME + 16];
    snprintf(instance, sizeof instance, "%s:%u", thread->name, thread->tid);
    snprintf(parent, sizeof parent, "%s:%u", threads->name, threads->pid);
    if (thread->track)
        host->rename(host, thread->track, instance);
    if (thread->lane)
        host->rename(host, thread->lane, instance);
    thread->lane = host->track(host, &ct_thread_state_signal, instance, parent);
    for (int i = 0; thread->lane && !context->has_state_labels && i < CT_THREAD_STATES; i++)
        host->label(host, thread->lane, i, ct_thread_state_labels[i]);
    context->has_state_labels |= thread->lane != 0;
    thread->track = host->track(host, &ct_workload_cpu_signal, instance, parent);
    thread->needs_label = false;
}

/* A build or a server can start threads without end, and each track is kept for good. So latecomers
 * must first live a while, and ever longer: their number grows as the logarithm of the time. */
static bool earns_track(const struct ct_thread_context *context, const struct ct_thread *thread)
{
    if (context->tracks < CT_PROMPT_THREAD_TRACKS)
        return true;
    size_t doublings = CT_MIN((context->tracks - CT_PROMPT_THREAD_TRACKS) / 1024, 30);
    return context->host->now_ns - thread->found_ns >= 2 * CT_SECOND << doublings;
}

static void keep_track(const struct ct_threads *threads, struct ct_thread_context *context,
                       struct ct_thread *thread)
{
    check_name(threads, context, thread);
    if (!thread->is_declared || thread->needs_label)
        label(threads, context, thread);
    if (!thread->is_declared) {
        context->tracks++;
        start_from_zero(context, thread->track);
        thread->is_declared = true;
    }
}

uint64_t ct_threads_get_interval_ns(const struct ct_thread_context *context)
{
    const struct ct_host *host = context->host;
    int64_t start_ns = CT_MAX(context->previous_ns, host->began_ns);
    return context->previous_ns ? (uint64_t)CT_MAX(host->now_ns - start_ns, 0) : 0;
}

/* The kernel adds to a thread's CPU time at each tick, and to its wait when that is over, so either
 * can rise by more than the interval. The excess is carried over to the next. */
static void assign_pending_times(struct ct_thread_context *context, struct ct_thread *thread)
{
    uint64_t interval_ns = ct_threads_get_interval_ns(context);
    uint64_t limit_ns = thread->has_ended || context->is_last_poll ? UINT64_MAX : interval_ns;
    thread->wait_limit_ns += interval_ns;
    uint64_t wait_ns = CT_MIN(thread->pending_wait_ns, CT_MIN(limit_ns, thread->wait_limit_ns));
    thread->pending_wait_ns -= wait_ns;
    thread->wait_limit_ns -= wait_ns;
    context->wait_ns += wait_ns;

    if (!thread->is_declared)
        thread->pending_cpu_ns = 0;
    uint64_t cpu_ns = CT_MIN(thread->pending_cpu_ns, CT_MIN(limit_ns, context->unassigned_ns));
    thread->pending_cpu_ns -= cpu_ns;
    thread->counted_ns += cpu_ns;
    context->unassigned_ns -= cpu_ns;
    context->pending_ns += thread->has_ended ? 0 : thread->pending_cpu_ns;
}

void ct_threads_emit_remainder(struct ct_thread_context *context)
{
    struct ct_host *host = context->host;
    uint64_t gain_ns = ct_rise(context->pending_ns, context->unassigned_ns);
    if (gain_ns && !context->remainder_ns) {
        context->remainder_track = host->track(host, &ct_workload_cpu_signal, "others", NULL);
        /* It has been 0 since the run began, so its rate is over the same time as the whole's. */
        if (host->began_ns && host->began_ns < context->previous_ns)
            host->emit(host, context->remainder_track,
                       &(struct ct_sample){ .time_ns = host->began_ns }, 1);
        start_from_zero(context, context->remainder_track);
    }
    context->unassigned_ns -= gain_ns;
    context->remainder_ns += gain_ns;
    ct_emit_unsigned(host, context->remainder_track, context->remainder_ns);
}

/* A thread that has not run is still doing what it was, so a sleeper costs nothing. */
static void emit_state(const struct ct_threads *threads, struct ct_thread_context *context,
                       struct ct_thread *thread)
{
    struct ct_host *host = context->host;
    if (thread->has_ended || !context->reads_states)
        return;
    if (thread->doing.is_settled) {
        /* The host makes a gap after a late poll or a pause, which only a sample ends. */
        if (host->now_ns / CT_SECOND != context->previous_ns / CT_SECOND)
            ct_emit_unsigned(host, thread->lane, thread->doing.state);
        return;
    }
    /* The process's letter is that of its first thread, and a stop is of all of them. */
    bool has_letter =
        threads->ran_ns == host->now_ns && (thread->tid == threads->pid || threads->letter == 'T');
    ct_doing_read(&thread->doing, &context->census->procfs, threads->pid, thread->tid,
                  has_letter ? threads->letter : '\0');
    thread->waits_since_ns = host->now_ns;
    context->has_hidden_waits |= thread->doing.is_hidden;
    /* We hold a CPU ourselves at this instant, so the whole interval tells better if it had one. */
    bool is_ready = thread->doing.state == CT_THREAD_RUNNING &&
                    (thread->is_kept_waiting || (context->has_schedstat && context->previous_ns &&
                                                 thread->ran_ns != host->now_ns));
    ct_emit_unsigned(host, thread->lane, is_ready ? CT_THREAD_READY : thread->doing.state);
}

static void release(struct ct_thread *thread, struct ct_thread_context *context)
{
    ct_procfs_release(&context->census->procfs, &thread->fd);
    ct_procfs_release(&context->census->procfs, &thread->doing.fd);
}

void ct_threads_emit(struct ct_threads *threads, struct ct_thread_context *context)
{
    ct_each(thread, &threads->list) {
        if (thread->is_declared || earns_track(context, thread))
            keep_track(threads, context, thread);
        assign_pending_times(context, thread);
        /* What it used after its last reading is in the remainder. */
        bool is_lower_bound = thread->has_ended && thread->read_ns != context->host->now_ns;
        ct_emit(context->host, thread->track,
                (struct ct_sample){ .value.u = thread->counted_ns,
                                    .quality = is_lower_bound ? CT_ESTIMATED : CT_EXACT });
        emit_state(threads, context, thread);
    }
    if (context->reports_blocking)
        ct_blocked_tell(threads, context);
    size_t kept = 0;
    ct_each(thread, &threads->list) {
        if (thread->has_ended) {
            ct_emit_gone(context->host, thread->track);
            ct_emit_gone(context->host, thread->lane);
            release(thread, context);
        } else if (&threads->list.at[kept++] != thread) {
            threads->list.at[kept - 1] = *thread;
        }
    }
    threads->list.count = kept;
}

void ct_threads_end(struct ct_threads *threads)
{
    ct_each(thread, &threads->list)
        thread->has_ended = true;
}

void ct_threads_fini(struct ct_threads *threads, struct ct_thread_context *context)
{
    ct_each(thread, &threads->list)
        release(thread, context);
    ct_vec_free(&threads->list);
}

uint32_t ct_threads_any(const struct ct_threads *threads)
{
    ct_each(thread, &threads->list)
        if (!thread->has_ended)
            return thread->tid;
    return 0;
}
