/* Time off the CPU. The kernel tells anyone when their threads are switched out and in, but gives
 * the stack at the switch only to those who may sample the kernel. */
#pragma once

#include "sources/functions/unwind.h"

#define CT_SWITCH_TAG UINT32_MAX

/* A zeroed one is off. */
struct ct_waits {
    ct_track_id track; /* 0 while it is off */
    ct_ids fds;
    bool has_stacks;
    bool gives_way; /* it stops if the switches are so many that sampling them slows the workload */
    uint64_t switches;
    uint64_t lost_count; /* of waits, as emitted so far */
    int64_t counted_ns, told_ns;
};

/* A failure is the source's problem, and leaves it off. */
void ct_waits_start(struct ct_waits *waits, struct ct_tap *tap, struct ct_unwinder *unwinder);
void ct_waits_stop(struct ct_waits *waits, struct ct_taskset *tasks, int64_t time_ns);

void ct_waits_take(struct ct_waits *waits, struct ct_unwinder *unwinder,
                   const struct ct_tap_record *record);
/* Says that all records up to this time have been taken. */
void ct_waits_advance(struct ct_waits *waits, struct ct_taskset *tasks, int64_t time_ns);
