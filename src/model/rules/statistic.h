/* How a meter accumulates its statistic, over a window and over the whole range. */
#pragma once

#include "model/rules/meter.h"

extern const struct ct_gathering ct_empty_gathering;

/* `weight` is 1 or a number of nanoseconds. A brief interval counts in the mean alone. */
struct ct_observation {
    ct_number value;
    int64_t weight;
    bool is_brief;
};

static inline bool ct_meter_is_rate(const struct ct_meter *meter)
{
    return meter->aspect == CT_RATE;
}

/* The rate of spans or events is their number over the time, which falls when none come. */
static inline bool ct_meter_is_frequency(const struct ct_meter *meter)
{
    return ct_meter_is_rate(meter) && meter->statistic == CT_MEAN &&
           ct_is_counted(&meter->def->signal);
}

/* Counts a sample in the whole and in the open half of the window. */
void ct_meter_gather(struct ct_meter *meter, struct ct_observation observation);
/* Weighs the latest value by the time that it has held, in the whole and in the open half. */
void ct_meter_hold_until(struct ct_meter *meter, int64_t time_ns);
/* The statistic of `a` and `b` together, which cover length_ns. NaN if they hold nothing. */
ct_number ct_meter_compute_statistic(const struct ct_meter *meter, const struct ct_gathering *a,
                                     const struct ct_gathering *b, int64_t length_ns);
