/* A running total, built from readings of a counter that may have shared its hardware.
 *
 * Each interval is scaled by its own share of time, so a workload with phases is estimated phase
 * by phase, and the total never falls. An interval in which the counter did not run, or ran too
 * briefly to scale, is missing; its time is owed, and is estimated with the next interval. */
#pragma once

#include "base/base.h"

struct ct_perf_reading {
    uint64_t value, enabled_ns, running_ns;
};

struct ct_perf_tally {
    uint64_t total;
    struct ct_perf_reading pending; /* what has been read since the last interval was settled */
    uint64_t covered_ns, owed_ns;   /* the time that the total stands for, and the rest */
    bool unread;                    /* the counter could not be read in this interval */
    bool disturbed;                 /* it was reopened in this interval, and missed a moment */
};

struct ct_interval {
    enum ct_quality quality;
    uint64_t gain;                  /* what the total grew by */
    struct ct_perf_reading reading; /* what that was worked out from */
    bool is_baseline;               /* it is only a starting point, and covers no time */
};

static inline void ct_perf_reading_add(struct ct_perf_reading *sum, struct ct_perf_reading more)
{
    sum->value += more.value;
    sum->enabled_ns += more.enabled_ns;
    sum->running_ns += more.running_ns;
}

/* Ends an interval. */
struct ct_interval ct_perf_tally_settle(struct ct_perf_tally *tally);
/* There will be no further turn: estimates what is owed from the average so far, and returns it. */
uint64_t ct_perf_tally_conclude(struct ct_perf_tally *tally);
/* The share of its time for which a reading really counted, in parts per million. */
int64_t ct_perf_reading_counted_ppm(struct ct_perf_reading reading);
