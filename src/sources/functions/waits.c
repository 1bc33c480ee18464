#include "sources/functions/waits.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>

enum {
    MOST_SWITCHES = 20000, /* a second; each costs the workload a microsecond or two */
    FEW_THREADS = 200,
};

static void tell(const struct ct_waits *waits, struct ct_host *host, struct ct_task *task,
                 int64_t time_ns)
{
    struct ct_wait *wait = &task->wait;
    /* Before the run began, it was we who held a launched command. */
    bool was_held = host->launched && wait->since_ns < host->began_ns;
    if (!wait->since_ns || time_ns <= wait->since_ns || was_held)
        return;
    struct ct_sample sample = { time_ns,
                                .value.i = time_ns - wait->since_ns,
                                .field[0] = !wait->is_told,
                                .tid = task->tid,
                                .place = wait->place,
                                .cpu_1 = wait->cpu_1 };
    host->emit(host, waits->track, &sample, 1);
    wait->since_ns = time_ns;
    wait->is_told = true;
}

/* A thread that is asleep already, and may be for good, will make no record to say so. */
static void find_sleepers(struct ct_tap *tap, struct ct_taskset *tasks)
{
    struct ct_host *host = tap->host;
    ct_ids tids = { 0 };
    if (host->pid && !host->cpus && host->stage(host) == CT_RUNNING)
        ct_tap_threads(host, &tids);
    ct_each(tid, &tids) {
        char *stat = ct_read_text("%s/proc/%u/task/%u/stat", host->root, *tid, *tid);
        char *channel = ct_read_text("%s/proc/%u/wchan", host->root, *tid);
        const char *state = stat ? strrchr(stat, ')') : NULL;
        if (state && (ct_starts_with(state, ") S") || ct_starts_with(state, ") D"))) {
            struct ct_task *task = ct_taskset_get(tasks, 0, *tid);
            uint32_t place = ct_place_within(host, ct_task_place(host, task), CT_TRUNCATED, NULL);
            bool is_named = channel && *channel && *channel != '0';
            task->wait = (struct ct_wait){
                ct_now_ns(), .place = ct_place_within(host, place, is_named ? channel : "[blocked]",
                                                      CT_KERNEL_MODULE)
            };
        }
        free(stat);
        free(channel);
    }
    ct_vec_free(&tids);
}

void ct_waits_start(struct ct_waits *waits, struct ct_tap *tap, struct ct_unwinder *unwinder)
{
    struct ct_host *host = tap->host;
    struct ct_encoding switches = { .attr = { CT_DUMMY_EVENT, .read_format = PERF_FORMAT_LOST,
                                              .context_switch = 1 } };
    struct ct_encoding stacks = { .attr = { .type = PERF_TYPE_SOFTWARE,
                                            .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                            .sample_period = 1 } };
    struct ct_error err;
    ct_unwinder_prepare(unwinder, &stacks.attr);
    waits->has_stacks =
        unwinder->stacks != CT_NO_STACKS && ct_tap_open(tap, stacks, CT_SWITCH_TAG, &waits->fds);
    struct ct_signal signal = { CT_WAITING,
                                "ns",
                                "Time off the CPU, blocked or preempted",
                                .fields = { "waits" },
                                .kind = CT_EVENT,
                                .flags = CT_PROFILE };
    if (!waits->has_stacks && unwinder->stacks != CT_NO_STACKS)
        signal.caveat =
            "durations only: the stacks need root, CAP_PERFMON or kernel.perf_event_paranoid=1";
    if (ct_tap_open(tap, switches, 0, &waits->fds)) {
        waits->track = host->track(host, &signal, NULL, NULL);
    } else {
        ct_tap_explain(tap, &switches, errno, &err);
        host->problem(host, "waiting", &err);
    }
    waits->counted_ns = waits->told_ns = host->now_ns;
    waits->switches = waits->lost_count = 0;
    if (waits->track)
        find_sleepers(tap, unwinder->tasks);
    else
        ct_close_all(&waits->fds);
}

void ct_waits_stop(struct ct_waits *waits, struct ct_taskset *tasks, int64_t time_ns)
{
    ct_each(task, &tasks->all) {
        tell(waits, tasks->host, *task, time_ns);
        (*task)->wait = (struct ct_wait){ 0 };
    }
    ct_close_all(&waits->fds);
    waits->track = 0;
}

/* The sample of a switch comes just before its record. With -C there is none on other CPUs. */
static void take_switch(struct ct_waits *waits, struct ct_host *host, struct ct_task *task,
                        const struct ct_tap_record *record)
{
    struct ct_wait wait = { 0 };
    uint16_t misc = record->header->misc;
    if (misc & PERF_RECORD_MISC_SWITCH_OUT && !task->ended_ns && task->tid) {
        uint32_t outer =
            task->wait.outer_place ? task->wait.outer_place : ct_task_place(host, task);
        wait = (struct ct_wait){ record->time_ns, task->wait.place,
                                 .cpu_1 = (uint16_t)(record->cpu + 1) };
        if (misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
            wait.place = ct_place_within(host, outer, "[preempted]", CT_KERNEL_MODULE);
        else if (!task->wait.outer_place)
            wait.place = ct_place_within(host, outer, "[blocked]", CT_KERNEL_MODULE);
        waits->switches++;
    } else {
        tell(waits, host, task, record->time_ns);
    }
    task->wait = wait;
}

static void take_loss(struct ct_waits *waits, struct ct_taskset *tasks, int64_t time_ns)
{
    /* Any thread may have woken unseen. */
    ct_each(task, &tasks->all)
        (*task)->wait = (struct ct_wait){ 0 };
    struct ct_sample gap = { .time_ns = time_ns, .quality = CT_MISSING };
    uint64_t record_count;
    if (ct_tap_count_lost(&waits->fds, &record_count)) {
        uint64_t wait_count = (record_count + 1) / 2; /* each is a switch out and a switch in */
        gap.field[0] = (int64_t)(wait_count - waits->lost_count);
        waits->lost_count = wait_count;
    }
    tasks->host->emit(tasks->host, waits->track, &gap, 1);
}

void ct_waits_take(struct ct_waits *waits, struct ct_unwinder *unwinder,
                   const struct ct_tap_record *record)
{
    struct ct_taskset *tasks = unwinder->tasks;
    uint32_t type = record->header->type;
    if (!waits->track)
        return;
    if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
        take_switch(waits, tasks->host, ct_taskset_get(tasks, record->pid, record->tid), record);
    } else if (record->tag == CT_SWITCH_TAG && record->tid) {
        struct ct_task *task = ct_taskset_get(tasks, record->pid, record->tid);
        struct ct_unwound unwound = ct_unwind(unwinder, task, record, true);
        task->wait = (struct ct_wait){ .place = unwound.place, .outer_place = unwound.outer_place };
    } else if (type == PERF_RECORD_LOST) {
        take_loss(waits, tasks, record->time_ns);
    }
}

static void give_way(struct ct_waits *waits, struct ct_taskset *tasks, int64_t time_ns)
{
    struct ct_host *host = tasks->host;
    struct ct_error err;
    ct_track_id track = waits->track;
    ct_waits_stop(waits, tasks, time_ns);
    ct_emit_missing(host, track);
    ct_fail(&err, "-s profile,waiting=yes follows them whatever it costs",
            "waiting was given up, at over %d context switches a second", MOST_SWITCHES);
    host->problem(host, "waiting", &err);
}

void ct_waits_advance(struct ct_waits *waits, struct ct_taskset *tasks, int64_t time_ns)
{
    if (!waits->track)
        return;
    int64_t piece_ns = tasks->all.count > FEW_THREADS ? CT_WAIT_PIECE_NS / 2 : CT_WAIT_PIECE_NS / 8;
    if (time_ns - waits->told_ns >= piece_ns) {
        waits->told_ns = time_ns;
        ct_each(task, &tasks->all)
            if (time_ns - (*task)->wait.since_ns >= piece_ns / 2)
                tell(waits, tasks->host, *task, time_ns);
    }
    if (time_ns - waits->counted_ns >= CT_SECOND) {
        waits->counted_ns = time_ns;
        waits->switches = 0;
    }
    if (waits->gives_way && waits->switches > MOST_SWITCHES)
        give_way(waits, tasks, time_ns);
}
