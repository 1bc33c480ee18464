/* The statistics of a track over a range, as people read them. */
#pragma once

#include "base/units.h"
#include "model/query.h"

/* An unknown number is NaN. A gauge's figures include the value held at the start of the range, and
 * are weighted by time. A counter's mean is its gain per second of covered_ns, which leaves out
 * gaps, and the time before it began or after it ended. See boundary.h for the range's ends. */
struct ct_figures {
    bool exists;             /* the track had begun, and had not ended before the range */
    bool has_non_finite;     /* it was NaN or infinite at times, which the figures leave out */
    enum ct_quality quality; /* of all but the extremes */
    enum ct_quality min_quality, max_quality; /* estimated also where a poll could miss a peak */
    uint64_t count, lost;
    ct_number min, mean, max;  /* a counter's are per second, and a span's are lengths in ns */
    ct_number total;           /* a counter's gain, or the sum of a span's lengths */
    ct_number last;            /* the value of a gauge or state at the end */
    ct_number rms;             /* of a gauge */
    ct_number counted;         /* the share of its time that a multiplexed counter ran, 0 to 1 */
    int64_t covered_ns;        /* the time that was measured; for a span, busy */
    uint16_t open;             /* spans that had not ended */
    int64_t fields[CT_FIELDS]; /* sums */
    ct_tallies states;
};

struct ct_figures ct_query_figures(struct ct_model *model, const struct ct_track *track,
                                   struct ct_range range);
void ct_figures_fini(struct ct_figures *figures);

/* A value of a gauge or state as its signal wants it shown: label, base, prefix and unit. */
struct ct_shown ct_show_value(const struct ct_def *def, ct_number value);
/* "cpu.busy" for the instance all, else "cpu.busy{cpu3}". For the caller to free. */
char *ct_track_title(const struct ct_track *track);
