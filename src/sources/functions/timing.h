/* Turns the entries and exits of functions into spans, however they were seen. */
#pragma once

#include "sources/functions/taskset.h"

#include <sched.h>

struct ct_call_edge {
    uint32_t function; /* from ct_timing_declare */
    uint32_t tid;
    uint16_t cpu_1; /* 0 if it is not known */
    int64_t time_ns;
    uint64_t sp;        /* the same at entry and exit; 0 if it is not known, or may move */
    uint64_t goroutine; /* or 0 */
};

/* Start with the first three set, and the rest zeroed. */
struct ct_timing {
    struct ct_taskset *tasks;
    bool has_thread_lanes;
    const cpu_set_t
        *chosen_cpus; /* of CT_MAX_CPUS; calls that begin elsewhere are hidden. Or NULL */
    CT_VEC(struct ct_timed_function) functions;
    CT_VEC(struct ct_lane) lanes;
    CT_VEC(struct ct_call_stack *) stacks;
    struct ct_map function_index, lane_index, stack_index; /* each gives an index plus one */
    ct_ids unflushed;                                      /* lanes */
    struct ct_call_stack *latest;
};

void ct_timing_fini(struct ct_timing *timing);

/* The id of the function of that name; 0 if --only leaves it out, or another item has it. */
uint32_t ct_timing_declare(struct ct_timing *timing, const char *name, const char *item);
/* Ends the tracks of an item's functions, whose edges are ignored from then on. */
void ct_timing_withdraw(struct ct_timing *timing, const char *item);

void ct_timing_enter(struct ct_timing *timing, const struct ct_call_edge *edge);
/* False if the call's entry was not seen. */
bool ct_timing_leave(struct ct_timing *timing, const struct ct_call_edge *edge);
/* The function is about to pass its entry again, within one call. */
void ct_timing_loop(struct ct_timing *timing, const struct ct_call_edge *edge);

/* Counts calls that were made but could not be timed. */
void ct_timing_lose(struct ct_timing *timing, uint32_t function, uint64_t calls, int64_t time_ns);
/* Edges are missing, so the open calls of a thread, or with 0 of all threads, cannot be timed. A
 * caller that counts lost calls by their entries has these counted too. */
void ct_timing_forget(struct ct_timing *timing, uint32_t tid, bool counts_them);
/* The thread has ended, or has run another program. */
void ct_timing_end_thread(struct ct_timing *timing, uint32_t tid, int64_t time_ns, bool is_gone);
void ct_timing_rename(struct ct_timing *timing, const struct ct_task *task);

/* Hands the host what has gathered. */
void ct_timing_flush(struct ct_timing *timing);
