/*
 * Repeated runs show their noise directly. A single interval is cut into batches, whose means stand
 * in for runs. Their variance is estimated from the differences between neighbours (von Neumann's
 * mean square successive difference), so that a step in the middle of an interval, which is the
 * change that the user is looking for, does not count as noise.
 */
#include "report/noise.h"

#include "model/series.h"

#include <math.h>

enum {
    MIN_BATCHES = 4,
    MAX_BATCHES = 16,
};

/* Standard errors in a change that noise explains. */
static constexpr double NOISE_MULTIPLE = 2.5;
/* The certainty of a burst in B that is unlike anything in A. */
static constexpr double BURST_CERTAINTY = 0.25;

/* The mean of a bin, in the units of struct ct_measure's rate. */
static double get_bin_rate(enum ct_kind kind, const struct ct_bin *bin, int64_t step_ns)
{
    if (kind == CT_SPAN)
        return bin->mean * CT_SECOND;
    return kind == CT_EVENT ? bin->mean * CT_SECOND / (double)step_ns : bin->mean;
}

/* The variance of an account's mean over one nanosecond, were it white noise: that over a longer
 * time is this divided by its length. NaN if the interval is too short to tell. */
static double estimate_noise_density(const struct ct_stretch *stretch,
                                     const struct ct_change_side *side)
{
    const struct ct_account *account = side->account;
    if (!account)
        return 0;
    const struct ct_signal *signal = account->track->signal;
    int64_t poll_ns = CT_MAX(ct_stretch_run(stretch)->interval_ns, 1);
    if (account->state) /* each poll is a Bernoulli trial */
        return signal->flags & CT_SAMPLED ? (double)(side->rate * (100 - side->rate) * poll_ns) : 0;

    int64_t length_ns = ct_range_length_ns(stretch->range);
    size_t batch_count = (size_t)CT_MIN(length_ns / poll_ns, MAX_BATCHES);
    if (batch_count < MIN_BATCHES)
        return NAN;
    int64_t step_ns = length_ns / (int64_t)batch_count;
    double sums[MAX_BATCHES] = {};
    bool is_known[MAX_BATCHES] = {};
    ct_each(track, &account->first_run_tracks) {
        struct ct_bin bins[MAX_BATCHES];
        ct_query_series(stretch->model, *track, stretch->range.to_ns - length_ns, step_ns, bins,
                        batch_count);
        for (size_t i = 0; i < batch_count; i++) {
            if (bins[i].quality == CT_MISSING)
                continue;
            sums[i] += get_bin_rate(signal->kind, &bins[i], step_ns);
            is_known[i] = true;
        }
    }
    double squares = 0, pair_count = 0;
    for (size_t i = 1; i < batch_count; i++) {
        if (!is_known[i - 1] || !is_known[i])
            continue;
        squares += pow(sums[i] - sums[i - 1], 2);
        pair_count++;
    }
    if (signal->kind == CT_GAUGE)
        squares /= pow((double)account->first_run_tracks.count, 2);
    return squares / (2 * pair_count) * (double)step_ns;
}

static double compute_excess_fraction(const struct ct_change *change, double margin)
{
    return fmax(1 - margin / fabs((double)change->delta), 0);
}

double ct_compute_certainty(const struct ct_comparison *comparison, const struct ct_change *change)
{
    if (change->verdict != CT_UNTESTED) {
        struct ct_interval delta = ct_t_test_get_delta_interval(&change->test, change->alpha);
        return compute_excess_fraction(change, (double)(delta.high - delta.low) / 2);
    }
    if (change->basis == CT_BASIS_TOTAL ||
        comparison->sides[0].count + comparison->sides[1].count > 2)
        return 1;
    double densities[2], lengths_ns[2];
    for (int side = 0; side < 2; side++) {
        densities[side] = estimate_noise_density(comparison->sides[side].at, &change->sides[side]);
        lengths_ns[side] = fmax((double)comparison->duration.sides[side].value, 1);
    }
    for (int side = 0; side < 2; side++)
        if (isnan(densities[side]))
            densities[side] = fmax(densities[!side], 0);
    double variance_a = densities[0] / lengths_ns[0];
    double margin = NOISE_MULTIPLE * sqrt(variance_a + densities[1] / lengths_ns[1]);
    double baseline_margin = NOISE_MULTIPLE * sqrt(variance_a + densities[0] / lengths_ns[1]);
    return fmax(compute_excess_fraction(change, margin),
                BURST_CERTAINTY * compute_excess_fraction(change, baseline_margin));
}
