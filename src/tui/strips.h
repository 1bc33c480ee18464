/* Series that are kept from frame to frame, so that a scrolling picture queries only what is new.
 */
#pragma once

#include "model/series.h"

struct ct_strips {
    CT_VEC(struct ct_strip) strips;
    struct ct_map index;
    uint64_t frame;
};

/* As ct_query_series. The bins last until the next call for that track and size, or the next sweep.
 * With is_settled, the caller asks only for steps that are over, and they are not looked at again
 * until the window moves. */
const struct ct_bin *ct_strip(struct ct_strips *strips, struct ct_model *model,
                              const struct ct_track *track, int64_t from_ns, int64_t step_ns,
                              size_t count, bool is_settled);
/* Call once a frame. Forgets what has not been drawn lately. */
void ct_strips_sweep(struct ct_strips *strips);
void ct_strips_fini(struct ct_strips *strips);
