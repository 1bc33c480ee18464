/* What an oscilloscope finds in a track's samples: a wave's period, and who wrote it. This reads
 * every sample in its range. */
#pragma once

#include "model/series.h"

struct ct_writer_tally {
    uint32_t place, tid;
    uint64_t count;
};

struct ct_wave {
    double frequency_hz, duty;              /* NaN without a whole period */
    CT_VEC(struct ct_writer_tally) writers; /* the busiest first */
};

/* low and high are the extremes in the range. */
struct ct_wave ct_query_wave(struct ct_model *model, const struct ct_track *track,
                             struct ct_range range, double low, double high);
