#include "model/series.h"

#include <math.h>

struct binner {
    struct ct_walk walk;
    const struct ct_signal *signal;
    int64_t from_ns, step_ns, end_ns;
    struct ct_bin *bins;
    size_t count;
    size_t index;              /* of the bin being filled */
    struct ct_summary summary; /* of that bin, starting from the point before it */
    struct ct_point prior;     /* the last real point before the bin, if has_prior */
    bool has_prior;
};

static int64_t bin_end_ns(const struct binner *binner, size_t index)
{
    return binner->from_ns + (int64_t)(index + 1) * binner->step_ns;
}

static void set_level(struct ct_bin *bin, double value, enum ct_quality quality)
{
    bin->low = bin->high = bin->mean = value;
    bin->quality = (uint8_t)(isfinite(value) ? quality : CT_MISSING);
}

static double rate_between(struct ct_point a, struct ct_point b)
{
    return 1e9 * (double)(b.value.u - a.value.u) / (double)(b.time_ns - a.time_ns);
}

/* A sampled real quantity moves between its samples; an integer or a traced one steps. */
static bool is_drawn_as_ramp(const struct ct_signal *signal)
{
    return ct_is_held_gauge(signal) && signal->type == CT_REAL &&
           (signal->flags & (CT_SAMPLED | CT_TRACED)) == CT_SAMPLED;
}

static double interpolate_level(struct ct_point prior, struct ct_point next, int64_t time_ns)
{
    double fraction = (double)(time_ns - prior.time_ns) / (double)(next.time_ns - prior.time_ns);
    return prior.value.f + fraction * (next.value.f - prior.value.f);
}

/* Fills a bin in which nothing happened, from the points on either side. next may be NULL. */
static void fill_quiet(const struct binner *binner, size_t index, const struct ct_point *next)
{
    const struct ct_signal *signal = binner->signal;
    struct ct_bin *bin = &binner->bins[index];
    struct ct_point prior = binner->prior;
    int64_t end_ns = bin_end_ns(binner, index);
    *bin = (struct ct_bin){ .last = prior.value, .quality = CT_MISSING };
    if (!binner->has_prior || prior.quality == CT_MISSING ||
        end_ns - binner->step_ns >= binner->end_ns)
        return;
    bool has_next = next && next->quality != CT_MISSING && next->time_ns > prior.time_ns;
    double held = ct_real_of(signal->type, prior.value);
    if (signal->kind == CT_SPAN || signal->kind == CT_EVENT) {
        set_level(bin, signal->kind == CT_SPAN && prior.depth, CT_EXACT);
    } else if (signal->kind == CT_COUNTER) {
        if (has_next)
            set_level(bin, rate_between(prior, *next), next->quality);
    } else if (ct_looks_back(signal)) {
        if (has_next)
            set_level(bin, ct_real_of(signal->type, next->value), next->quality);
    } else if (has_next && is_drawn_as_ramp(signal)) {
        set_level(bin, interpolate_level(prior, *next, end_ns), prior.quality);
    } else {
        set_level(bin, held, prior.quality);
    }
}

static void fill_busy(struct binner *binner)
{
    const struct ct_signal *signal = binner->signal;
    struct ct_summary *summary = &binner->summary;
    struct ct_bin *bin = &binner->bins[binner->index];
    enum ct_quality quality = summary->flags & CT_HAS_ESTIMATES ? CT_ESTIMATED : CT_EXACT;
    *bin = (struct ct_bin){ .last = summary->last.value,
                            .count = (uint32_t)CT_MIN(summary->count, UINT32_MAX),
                            .has_loss = summary->lost > 0 };
    if (signal->kind != CT_STATE)
        ct_summary_finish(summary, signal,
                          CT_MIN(bin_end_ns(binner, binner->index), binner->end_ns));
    if (signal->kind == CT_SPAN) {
        double share = (double)ct_summary_covered_ns(summary) / (double)binner->step_ns;
        set_level(bin, CT_MIN(share, 1), quality);
    } else if (signal->kind == CT_EVENT) {
        set_level(bin, (double)summary->count, quality);
    } else {
        if (signal->kind == CT_STATE)
            set_level(bin, ct_real_of(signal->type, summary->last.value), summary->last.quality);
        else
            set_level(bin, ct_summary_mean(summary, signal), quality);
        if (bin->quality != CT_MISSING && summary->flags & CT_HAS_EXTREMES) {
            bin->low = ct_real_of(ct_extremes_type(signal), summary->min);
            bin->high = ct_real_of(ct_extremes_type(signal), summary->max);
        }
    }
}

/* Starts the summary of the bin that `next` falls in, from the level at which the bin begins. */
static void start_bin(struct binner *binner, const struct ct_point *next)
{
    struct ct_point start = binner->prior;
    int64_t start_ns = CT_MAX(bin_end_ns(binner, binner->index) - binner->step_ns, start.time_ns);
    if (is_drawn_as_ramp(binner->signal) && next->quality != CT_MISSING &&
        next->time_ns > start_ns && isfinite(next->value.f))
        start.value.f = interpolate_level(start, *next, start_ns);
    ct_summary_start(&binner->summary, binner->signal, start, start_ns);
}

/* Closes every bin that ends before the next point. False once there are none left. */
static bool move_to(struct binner *binner, const struct ct_point *next)
{
    if (binner->summary.samples > binner->has_prior) {
        if (next && next->time_ns <= bin_end_ns(binner, binner->index))
            return true;
        struct ct_point last = binner->summary.last;
        fill_busy(binner);
        binner->prior = last;
        binner->has_prior = true;
        binner->index++;
    }
    while (binner->index < binner->count &&
           (!next || next->time_ns > bin_end_ns(binner, binner->index)))
        fill_quiet(binner, binner->index++, next);
    if (binner->has_prior && next)
        start_bin(binner, next);
    return binner->index < binner->count;
}

static bool bin_samples(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    struct binner *binner = ct_container_of(walk, struct binner, walk);
    for (size_t first = 0, end; first < count; first = end) {
        struct ct_point next = ct_point_of(&samples[first]);
        if (!move_to(binner, &next))
            return false;
        int64_t end_ns = bin_end_ns(binner, binner->index);
        for (end = first + 1; end < count && samples[end].time_ns <= end_ns;)
            end++;
        ct_summary_add(&binner->summary, binner->signal, samples + first, end - first);
    }
    return true;
}

/* A summary that is longer than a bin gives its envelope to each bin that it covers. */
static bool bin_summary(struct ct_walk *walk, const struct ct_summary *summary)
{
    struct binner *binner = ct_container_of(walk, struct binner, walk);
    struct ct_summary lean = *summary;
    lean.tallies.count = 0;
    if (!move_to(binner, &lean.first))
        return false;
    ct_summary_join(&binner->summary, binner->signal, &lean);
    if (lean.last.time_ns <= bin_end_ns(binner, binner->index))
        return true;
    fill_busy(binner);
    struct ct_bin bin = binner->bins[binner->index];
    if (binner->signal->kind == CT_SPAN) {
        int64_t length_ns = binner->summary.last.time_ns - binner->summary.first.time_ns;
        set_level(&bin, (double)ct_summary_covered_ns(&binner->summary) / (double)length_ns,
                  bin.quality);
    } else if (binner->signal->kind == CT_EVENT) {
        /* Each event is counted once, so the bins share them. */
        int64_t beyond_ns = lean.last.time_ns - bin_end_ns(binner, binner->index);
        int64_t sharers = 1 + (beyond_ns - 1) / binner->step_ns;
        set_level(&bin, bin.mean / (double)sharers, bin.quality);
    }
    if (lean.last.time_ns - lean.first.time_ns > walk->grain_ns)
        bin.quality = CT_MAX(bin.quality, CT_ESTIMATED);
    while (binner->index < binner->count && bin_end_ns(binner, binner->index) < lean.last.time_ns)
        binner->bins[binner->index++] = bin;
    binner->prior = lean.last;
    binner->has_prior = true;
    ct_summary_start(&binner->summary, binner->signal, lean.last, lean.last.time_ns);
    return binner->index < binner->count;
}

void ct_query_series(struct ct_model *model, const struct ct_track *track, int64_t from_ns,
                     int64_t step_ns, struct ct_bin *bins, size_t count)
{
    /* A summary may be two steps long, since a character cell is two dots wide. */
    struct binner binner = {
        .walk = { .range = { from_ns, CT_FOREVER },
                  .grain_ns = 2 * step_ns,
                  .horizon_ns = from_ns + (int64_t)count * step_ns,
                  .samples = bin_samples,
                  .summary = bin_summary },
        .signal = track->signal,
        .from_ns = from_ns,
        .step_ns = step_ns,
        .end_ns = model->end_ns,
        .bins = bins,
        .count = count,
    };
    if (!count)
        return;
    binner.has_prior = ct_query_point(model, track, from_ns, &binner.prior);
    if (binner.has_prior)
        ct_summary_start(&binner.summary, track->signal, binner.prior, from_ns);
    ct_query_walk(model, track, &binner.walk);
    if (binner.index < count)
        move_to(&binner, NULL);
    ct_summary_fini(&binner.summary);
}

struct ct_reading ct_query_reading(struct ct_model *model, const struct ct_track *track,
                                   int64_t time_ns)
{
    const struct ct_signal *signal = track->signal;
    struct ct_reading reading = { .value = NAN, .quality = CT_MISSING };
    struct ct_point last, before;
    reading.exists = ct_query_point(model, track, time_ns, &last) && last.edge != CT_EDGE_GONE;
    if (reading.exists && ct_looks_back(signal) && last.depth == CT_BRIEF &&
        ct_query_point(model, track, last.time_ns - 1, &before) && signal->kind == CT_GAUGE)
        last = before;
    if (!reading.exists || last.quality == CT_MISSING)
        return reading;
    if (signal->kind == CT_COUNTER) {
        bool found = ct_query_point(model, track, last.time_ns - 1, &before);
        struct ct_point earlier;
        if (found && last.depth == CT_BRIEF &&
            ct_query_point(model, track, before.time_ns - 1, &earlier))
            before = earlier;
        if (!found || before.quality == CT_MISSING)
            return reading;
        reading.value = rate_between(before, last);
    } else {
        reading.value =
            signal->kind == CT_SPAN ? last.depth : ct_number_of(signal->type, last.value);
    }
    reading.quality = last.quality;
    return reading;
}
