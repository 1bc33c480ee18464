/* Pairs the ends of one track's spans with their beginnings, to find those that never end. */
#pragma once

#include "model/query.h"

/* A zeroed one is empty. */
struct ct_open_spans {
    /* Oldest first, and without their texts. One that was open at a gap is CT_MISSING: it may have
     * ended unseen. */
    ct_samples begun;
    int64_t gap_ns;
    bool has_gap;
};

void ct_open_spans_take(struct ct_open_spans *spans, const struct ct_sample *sample);
void ct_open_spans_fini(struct ct_open_spans *spans);

/* When the span that this sample ends began. */
static inline int64_t ct_span_begin_ns(const struct ct_sample *end)
{
    return end->time_ns - CT_CLAMP(end->value.i, 0, CT_FOREVER);
}
