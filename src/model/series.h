/* A track cut into equal steps of time, for drawing. Its cost follows the steps, not the data. */
#pragma once

#include "model/query.h"

/* Values are a counter's rate, a gauge's or state's value, a span's busy share from 0 to 1, or a
 * number of events. */
struct ct_bin {
    double low, high, mean;
    union ct_value last; /* a gauge's or state's value at the end of the step */
    uint32_t count;      /* of samples; 0 if the value comes from the neighbouring ones */
    uint8_t quality;     /* enum ct_quality: if missing, there is nothing to draw */
    bool has_loss;
};

/* Bin i covers the step that starts at from_ns + i * step_ns. */
void ct_query_series(struct ct_model *model, const struct ct_track *track, int64_t from_ns,
                     int64_t step_ns, struct ct_bin *bins, size_t count);

/* A track at one instant. */
struct ct_reading {
    ct_number value; /* a counter's rate over its latest interval; a span's depth; NaN if unknown */
    enum ct_quality quality;
    bool exists; /* it had begun and not ended */
};

struct ct_reading ct_query_reading(struct ct_model *model, const struct ct_track *track,
                                   int64_t time_ns);
