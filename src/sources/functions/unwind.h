/* From a sample to the place of its stack. */
#pragma once

#include "sources/functions/taskset.h"

enum ct_stacks {
    CT_NO_STACKS,
    CT_STACKS_BY_FRAME_POINTER,
    CT_STACKS_BY_DWARF,
};

/* Start with the first three set, and the rest zeroed. */
struct ct_unwinder {
    struct ct_taskset *tasks;
    enum ct_stacks stacks;
    enum ct_line_policy lines;
    struct ct_kernel_symbols kernel;
    bool has_read_kernel;
    struct ct_map kernel_places; /* by address */
    CT_VEC(struct ct_code_site) frames;
    uint32_t truncated; /* the place of CT_TRUNCATED */
};

struct ct_unwound {
    uint64_t period;
    uint32_t place;
    uint32_t outer_place; /* without the kernel's frames */
};

void ct_unwinder_fini(struct ct_unwinder *unwinder);

/* Asks an event for what ct_unwind needs. */
void ct_unwinder_prepare(const struct ct_unwinder *unwinder, struct perf_event_attr *attr);
/* The scheduler's own frames say nothing of why a thread waits, so a switch does without them. */
struct ct_unwound ct_unwind(struct ct_unwinder *unwinder, struct ct_task *task,
                            const struct ct_tap_record *sample, bool is_switch);

/* A thread that is not running, with the words of its stack from sp up. fp may be a guess, or 0. */
struct ct_stack_copy {
    uint64_t pc, sp, fp;
    const uint64_t *words;
    size_t count;
};

uint32_t ct_unwind_copy(struct ct_unwinder *unwinder, struct ct_task *task,
                        const struct ct_stack_copy *copy);

/* A stack of just the thread's name. */
uint32_t ct_task_place(struct ct_host *host, struct ct_task *task);
/* A stack with one more frame, which is a remark or a kernel function. */
uint32_t ct_place_within(struct ct_host *host, uint32_t caller, const char *function,
                         const char *module);
