/* The statistics of a counter or gauge, computed interval by interval with no summaries. */
#pragma once

#include "model/figures.h"

/* Unknown numbers are NaN. */
struct reference {
    uint64_t count; /* of known samples */
    int64_t covered_ns;
    ct_number min, mean, max, rms, total;
};

/* The catalog gives the snapshots. The range must not reach beyond the end of the data. */
struct reference compute_reference(const struct ct_catalog *catalog, const struct ct_signal *signal,
                                   const ct_samples *samples, struct ct_range range);
/* The least value that is not exceeded for `percent` of the covered time, or NaN. */
ct_number compute_reference_percentile(const struct ct_signal *signal, const ct_samples *samples,
                                       struct ct_range range, double percent);

void assert_matches_reference(const struct ct_signal *signal, const struct ct_figures *figures,
                              const struct reference *expected, struct ct_range range);
/* Both are NaN, or they differ by at most `tolerance` times the greater of 1 and |expected|. */
bool is_close(ct_number actual, ct_number expected, ct_number tolerance);
