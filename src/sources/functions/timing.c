/*
 * An exception or a longjmp leaves a call without passing any of its exits. That shows later, when
 * the thread is seen higher up its stack, or an outer call ends. Such a call counts, with the time
 * for which it was known to last, as an estimate.
 */
#include "sources/functions/timing.h"

#include "base/units.h"

enum {
    DEEPEST = 1 << 20,
    FARTHEST_MATCH = 4096,
    LARGEST_STACK =
        8 << 20, /* frames further apart are on different stacks, as a signal's may be */
};

struct ct_timed_function {
    char *signal_name, *item; /* item is NULL once it is withdrawn */
    uint32_t lane;            /* of all threads */
};

/* A function in one thread, or in all. */
struct ct_lane {
    ct_track_id track;
    uint32_t function, tid;
    CT_VEC(struct ct_sample) samples;
};

struct open_call {
    int64_t began_ns, callees_ns;
    uint64_t sp;
    uint32_t function, lane, tid;
    uint16_t cpu_1;
    bool is_hidden;
    bool is_outermost; /* of its function's calls on this stack */
    bool loops;
};

struct ct_call_stack {
    uint64_t key; /* a thread's id, or a goroutine */
    CT_VEC(struct open_call) calls;
    ct_ids depths; /* by function */
    int64_t seen_ns;
};

/* ---- Lanes ---- */

static uint32_t add_lane(struct ct_timing *timing, uint32_t function, uint32_t tid)
{
    struct ct_host *host = timing->tasks->host;
    const struct ct_timed_function *timed = &timing->functions.at[function - 1];
    struct ct_signal signal = { timed->signal_name,  .help = "Calls of a function",
                                .item = timed->item, .fields = { "net_ns", "gross_ns" },
                                .kind = CT_SPAN,     .flags = CT_PINNED };
    struct ct_lane lane = { .function = function, .tid = tid };
    if (tid) {
        const struct ct_task *task = ct_taskset_get(timing->tasks, 0, tid);
        const struct ct_task *leader =
            ct_taskset_get(timing->tasks, task->space->pid, task->space->pid);
        lane.track = host->track(host, &signal, ct_show("%s:%u", task->name, tid).text,
                                 ct_show("%s:%u", leader->name, leader->tid).text);
    } else {
        lane.track = host->track(host, &signal, NULL, NULL);
    }
    ct_push(&timing->lanes, lane);
    return (uint32_t)timing->lanes.count;
}

static inline void put(struct ct_timing *timing, uint32_t id, const struct ct_sample *sample)
{
    if (!id)
        return;
    struct ct_lane *lane = &timing->lanes.at[id - 1];
    if (!lane->samples.count)
        ct_push(&timing->unflushed, id);
    ct_append(&lane->samples, sample, 1);
}

void ct_timing_flush(struct ct_timing *timing)
{
    struct ct_host *host = timing->tasks->host;
    ct_each(id, &timing->unflushed) {
        struct ct_lane *lane = &timing->lanes.at[*id - 1];
        host->emit(host, lane->track, lane->samples.at, lane->samples.count);
        ct_vec_free(&lane->samples);
    }
    timing->unflushed.count = 0;
}

uint32_t ct_timing_declare(struct ct_timing *timing, const char *name, const char *item)
{
    uint32_t id = ct_map_get(&timing->function_index, ct_hash(0, name));
    if (!id) {
        ct_push(&timing->functions,
                (struct ct_timed_function){ ct_format("func.%s", name), ct_strdup(item), 0 });
        ct_map_put(&timing->function_index, ct_hash(0, name),
                   id = (uint32_t)timing->functions.count);
        ct_last(&timing->functions).lane = add_lane(timing, id, 0);
        /* A function that is never called has been called 0 times, which is not unknown. */
        put(timing, (uint32_t)timing->lanes.count,
            &(struct ct_sample){ .time_ns = timing->tasks->host->now_ns });
    }
    const struct ct_timed_function *timed = &timing->functions.at[id - 1];
    return timing->lanes.at[timed->lane - 1].track && ct_streq(timed->item, item) ? id : 0;
}

static void end_lane(struct ct_timing *timing, struct ct_lane *lane, int64_t time_ns)
{
    put(timing, (uint32_t)(lane - timing->lanes.at) + 1,
        &(struct ct_sample){ time_ns, .quality = CT_MISSING, .edge = CT_EDGE_GONE });
    ct_map_put(&timing->lane_index, (uint64_t)lane->function << 32 | lane->tid, 0);
    lane->function = lane->tid = 0;
}

void ct_timing_withdraw(struct ct_timing *timing, const char *item)
{
    ct_each(timed, &timing->functions) {
        if (!timed->item || !ct_streq(timed->item, item))
            continue;
        ct_each(lane, &timing->lanes)
            if (lane->function == (uint32_t)(timed - timing->functions.at) + 1)
                end_lane(timing, lane, timing->tasks->host->now_ns);
        ct_map_put(&timing->function_index, ct_hash(0, timed->signal_name + strlen("func.")), 0);
        ct_replace(&timed->item, NULL);
    }
    ct_timing_flush(timing);
}

static uint32_t lane_of(struct ct_timing *timing, uint32_t function, uint32_t tid)
{
    uint64_t key = (uint64_t)function << 32 | tid;
    uint32_t id = ct_map_get(&timing->lane_index, key);
    if (!id && tid)
        ct_map_put(&timing->lane_index, key, id = add_lane(timing, function, tid));
    return id;
}

void ct_timing_rename(struct ct_timing *timing, const struct ct_task *task)
{
    struct ct_host *host = timing->tasks->host;
    for (uint32_t function = 1; function <= timing->functions.count; function++) {
        uint32_t id = ct_map_get(&timing->lane_index, (uint64_t)function << 32 | task->tid);
        if (id)
            host->rename(host, timing->lanes.at[id - 1].track,
                         ct_show("%s:%u", task->name, task->tid).text);
    }
}

/* ---- Stacks ---- */

static struct ct_call_stack *stack_of(struct ct_timing *timing, uint64_t key)
{
    if (timing->latest && timing->latest->key == key)
        return timing->latest;
    uint32_t known = ct_map_get(&timing->stack_index, key);
    if (!known) {
        (*ct_push(&timing->stacks, ct_new(struct ct_call_stack)))->key = key;
        ct_map_put(&timing->stack_index, key, known = (uint32_t)timing->stacks.count);
    }
    return timing->latest = timing->stacks.at[known - 1];
}

static void free_stack(struct ct_call_stack *stack)
{
    ct_vec_free(&stack->calls);
    ct_vec_free(&stack->depths);
    free(stack);
}

static inline void put_edge(struct ct_timing *timing, const struct open_call *call,
                            struct ct_sample *sample)
{
    const struct ct_timed_function *timed = &timing->functions.at[call->function - 1];
    if (call->is_hidden || !timed->item)
        return;
    sample->tid = call->tid;
    sample->cpu_1 = call->cpu_1;
    put(timing, timed->lane, sample);
    put(timing, call->lane, sample);
}

static void pop(struct ct_timing *timing, struct ct_call_stack *stack, int64_t time_ns,
                enum ct_quality quality)
{
    const struct open_call *call = &stack->calls.at[--stack->calls.count];
    int64_t ns = CT_MAX(time_ns - call->began_ns, 0);
    stack->depths.at[call->function]--;
    if (stack->calls.count)
        ct_last(&stack->calls).callees_ns += ns;
    put_edge(timing, call,
             &(struct ct_sample){
                 time_ns, .value.i = ns,
                 .field = { CT_MAX(ns - call->callees_ns, 0), call->is_outermost ? ns : 0 },
                 .quality = (uint8_t)quality, .edge = CT_EDGE_END });
}

void ct_timing_enter(struct ct_timing *timing, const struct ct_call_edge *edge)
{
    if (!timing->functions.at[edge->function - 1].item)
        return;
    struct ct_call_stack *stack = stack_of(timing, edge->goroutine ? edge->goroutine : edge->tid);
    if (stack->calls.count && ct_last(&stack->calls).loops &&
        ct_last(&stack->calls).function == edge->function) {
        ct_last(&stack->calls).loops = false;
        return;
    }
    while (stack->calls.count == DEEPEST ||
           (stack->calls.count && edge->sp && edge->sp - ct_last(&stack->calls).sp < LARGEST_STACK))
        pop(timing, stack, stack->seen_ns, CT_ESTIMATED);
    ct_extend(&stack->depths, (size_t)edge->function + 1);
    bool is_hidden =
        timing->chosen_cpus &&
        !CPU_ISSET_S(edge->cpu_1 - 1U, CPU_ALLOC_SIZE(CT_MAX_CPUS), timing->chosen_cpus);
    bool has_lane = timing->has_thread_lanes && !is_hidden;
    struct open_call call = { edge->time_ns,
                              .sp = edge->sp,
                              .function = edge->function,
                              .lane = has_lane ? lane_of(timing, edge->function, edge->tid) : 0,
                              .tid = edge->tid,
                              .cpu_1 = edge->cpu_1,
                              .is_hidden = is_hidden,
                              .is_outermost = !stack->depths.at[edge->function]++ };
    stack->seen_ns = edge->time_ns;
    put_edge(timing, ct_push(&stack->calls, call),
             &(struct ct_sample){ edge->time_ns, .edge = CT_EDGE_BEGIN });
}

/* The stack of an edge, with its call on top; NULL if that is not open. */
static struct ct_call_stack *unwind_to(struct ct_timing *timing, const struct ct_call_edge *edge)
{
    struct ct_call_stack *stack = stack_of(timing, edge->goroutine ? edge->goroutine : edge->tid);
    for (size_t at = stack->calls.count; at-- && stack->calls.count - at <= FARTHEST_MATCH;) {
        if (stack->calls.at[at].function != edge->function || stack->calls.at[at].sp != edge->sp)
            continue;
        while (stack->calls.count > at + 1)
            pop(timing, stack, stack->seen_ns, CT_ESTIMATED);
        stack->seen_ns = edge->time_ns;
        return stack;
    }
    return NULL;
}

bool ct_timing_leave(struct ct_timing *timing, const struct ct_call_edge *edge)
{
    struct ct_call_stack *stack = unwind_to(timing, edge);
    if (stack)
        pop(timing, stack, edge->time_ns, CT_EXACT);
    return stack;
}

void ct_timing_loop(struct ct_timing *timing, const struct ct_call_edge *edge)
{
    struct ct_call_stack *stack = unwind_to(timing, edge);
    if (stack)
        ct_last(&stack->calls).loops = true;
}

/* ---- Gaps and ends ---- */

void ct_timing_lose(struct ct_timing *timing, uint32_t function, uint64_t calls, int64_t time_ns)
{
    const struct ct_timed_function *timed = &timing->functions.at[function - 1];
    if (timed->item)
        put(timing, timed->lane,
            &(struct ct_sample){ time_ns, .field[0] = (int64_t)calls, .quality = CT_MISSING });
}

void ct_timing_forget(struct ct_timing *timing, uint32_t tid, bool counts_them)
{
    uint32_t known = ct_map_get(&timing->stack_index, tid);
    for (size_t i = known ? known - 1 : 0; i < (tid ? known : timing->stacks.count); i++) {
        struct ct_call_stack *stack = timing->stacks.at[i];
        ct_each(call, &stack->calls)
            put_edge(timing, call,
                     &(struct ct_sample){ stack->seen_ns, .field[0] = counts_them,
                                          .quality = CT_MISSING });
        stack->calls.count = stack->depths.count = 0;
    }
}

void ct_timing_end_thread(struct ct_timing *timing, uint32_t tid, int64_t time_ns, bool is_gone)
{
    uint32_t known = ct_map_get(&timing->stack_index, tid);
    struct ct_call_stack *stack = known ? timing->stacks.at[known - 1] : NULL;
    while (stack && stack->calls.count && ct_last(&stack->calls).began_ns <= time_ns)
        pop(timing, stack, stack->seen_ns, CT_ESTIMATED);
    if (stack && !stack->calls.count) {
        timing->stacks.at[known - 1] = ct_last(&timing->stacks);
        ct_map_put(&timing->stack_index, ct_last(&timing->stacks)->key, known);
        ct_map_put(&timing->stack_index, tid, 0);
        timing->stacks.count--;
        timing->latest = NULL;
        free_stack(stack);
    }
    for (uint32_t function = 1; is_gone && function <= timing->functions.count; function++) {
        uint32_t id = ct_map_get(&timing->lane_index, (uint64_t)function << 32 | tid);
        if (id)
            end_lane(timing, &timing->lanes.at[id - 1], time_ns);
    }
}

void ct_timing_fini(struct ct_timing *timing)
{
    ct_timing_flush(timing);
    ct_each(timed, &timing->functions) {
        free(timed->signal_name);
        free(timed->item);
    }
    ct_each(stack, &timing->stacks)
        free_stack(*stack);
    ct_vec_free(&timing->functions);
    ct_vec_free(&timing->lanes);
    ct_vec_free(&timing->stacks);
    ct_vec_free(&timing->unflushed);
    ct_map_fini(&timing->function_index);
    ct_map_fini(&timing->lane_index);
    ct_map_fini(&timing->stack_index);
}
