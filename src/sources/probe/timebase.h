/* From a record's ticks to the monotonic clock. Both clocks are read together at every drain, and
 * a record is placed by its age, so an error in the rate never adds up. */
#pragma once

#include "base/base.h"

struct ct_instant {
    uint64_t cycles;
    int64_t ns;
};

struct ct_timebase {
    struct ct_instant anchor, now;
    double ns_per_cycle; /* 0 until it has been measured */
    bool settled;
};

void ct_timebase_init(struct ct_timebase *timebase);
/* Call it after finding out which records there are, and before placing them. */
void ct_timebase_update(struct ct_timebase *timebase);

/* When a record with this stamp was written. */
int64_t ct_timebase_place(const struct ct_timebase *timebase, bool uses_cycles, uint64_t stamp);
/* How long after the full count of ticks `began` that was. */
int64_t ct_timebase_since(const struct ct_timebase *timebase, bool uses_cycles, uint64_t began,
                          uint64_t stamp);
