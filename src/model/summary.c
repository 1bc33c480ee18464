#include "model/summary.h"

#include <math.h>

/* Sums of what a file says must not overflow, whatever it says. */
static int64_t plus(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

size_t ct_point_resume(struct ct_point point, const struct ct_signal *signal, int64_t time_ns,
                       struct ct_sample *sample)
{
    bool is_span = signal->kind == CT_SPAN;
    *sample = (struct ct_sample){ .time_ns = ct_looks_back(signal) ? point.time_ns : time_ns,
                                  .value.u = is_span ? 0 : point.value.u,
                                  .quality = point.quality,
                                  .edge = is_span ? CT_EDGE_BEGIN : CT_EDGE_NONE };
    if (point.quality == CT_MISSING || signal->kind == CT_EVENT)
        return 0;
    return is_span ? point.depth : 1;
}

static inline bool below(enum ct_type type, union ct_value a, union ct_value b)
{
    return type == CT_UNSIGNED ? a.u < b.u : type == CT_SIGNED ? a.i < b.i : a.f < b.f;
}

static inline void widen(struct ct_summary *summary, enum ct_type type, union ct_value min,
                         union ct_value max)
{
    bool is_first = !(summary->flags & CT_HAS_EXTREMES);
    if (is_first || below(type, min, summary->min))
        summary->min = min;
    if (is_first || below(type, summary->max, max))
        summary->max = max;
    summary->flags |= CT_HAS_EXTREMES;
}

static void tally(ct_tallies *tallies, struct ct_tally more)
{
    size_t low = 0, high = tallies->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tallies->at[middle].value < more.value)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == tallies->count || tallies->at[low].value != more.value) {
        ct_reserve(tallies, 1);
        memmove(tallies->at + low + 1, tallies->at + low, (tallies->count++ - low) * sizeof more);
        tallies->at[low] = more;
        return;
    }
    struct ct_tally *known = &tallies->at[low];
    known->entries += more.entries;
    known->time_ns = plus(known->time_ns, more.time_ns);
    if (more.min_ns && (!known->min_ns || more.min_ns < known->min_ns))
        known->min_ns = more.min_ns;
    known->max_ns = CT_MAX(known->max_ns, more.max_ns);
}

/* Accounts for the interval between the summary's last point and the next. */
static inline void bridge(struct ct_summary *summary, const struct ct_signal *signal,
                          const struct ct_point *next)
{
    const struct ct_point *last = &summary->last;
    int64_t ns = CT_MAX(next->time_ns - last->time_ns, 0);
    bool known = last->quality != CT_MISSING;
    if (signal->kind == CT_COUNTER) {
        uint64_t gain = next->value.u - last->value.u;
        known = known && next->quality != CT_MISSING;
        if (!known) {
            summary->gap_total += gain;
        } else if (ns && next->depth != CT_BRIEF) {
            /* Single precision is ample for an extreme rate, and half the size in a file. */
            union ct_value rate = { .f = (float)(1e9 * (double)gain / (double)ns) };
            widen(summary, CT_REAL, rate, rate);
        }
    } else if (ct_looks_back(signal)) {
        double value = ct_real_of(signal->type, next->value);
        known = known && next->quality != CT_MISSING && isfinite(value);
        if (known) {
            summary->sum += value * (double)ns;
            summary->squares += value * value * (double)ns;
        }
    } else if (signal->kind == CT_GAUGE) {
        double value = ct_real_of(signal->type, last->value);
        known = known && isfinite(value);
        if (known) {
            summary->integral += value * (double)ns;
            summary->square_integral += value * value * (double)ns;
        }
    } else if (signal->kind == CT_SPAN) {
        known = last->depth > 0;
    } else if (signal->kind == CT_STATE && known) {
        bool whole = last->edge != CT_EDGE_CLIPPED && next->quality != CT_MISSING;
        tally(&summary->tallies, (struct ct_tally){ last->value.i, 0, ns, whole ? ns : 0, ns });
    }
    if (!known)
        summary->gap_ns += ns;
}

static inline void count_sample(struct ct_summary *summary, const struct ct_signal *signal,
                                const struct ct_sample *sample)
{
    if (sample->quality == CT_MISSING) {
        summary->flags |= sample->edge == CT_EDGE_GONE ? 0 : CT_HAS_GAPS;
        summary->lost += (uint64_t)sample->field[0];
        return;
    }
    if (signal->kind == CT_SPAN && sample->edge != CT_EDGE_END)
        return;
    double value = ct_real_of(signal->type, sample->value);
    if (signal->kind == CT_GAUGE && !isfinite(value)) {
        summary->flags |= CT_HAS_GAPS | CT_HAS_NON_FINITE;
        return;
    }
    bool is_entry = signal->kind != CT_STATE || sample->edge != CT_EDGE_CLIPPED;
    summary->count += is_entry;
    summary->flags |= sample->quality == CT_ESTIMATED ? CT_HAS_ESTIMATES : 0;
    for (size_t i = 0; i < CT_FIELDS; i++)
        summary->fields[i] = plus(summary->fields[i], sample->field[i]);
    if (signal->kind == CT_COUNTER || (ct_looks_back(signal) && sample->depth == CT_BRIEF))
        return;
    widen(summary, signal->type, sample->value, sample->value);
    if (signal->kind == CT_STATE) {
        tally(&summary->tallies,
              (struct ct_tally){ .value = sample->value.i, .entries = is_entry });
    } else if (!ct_looks_back(signal)) {
        summary->sum += value;
        summary->squares += value * value;
    }
}

static void add_peaks(struct ct_summary *summary, const struct ct_sample *samples, size_t count)
{
    for (const struct ct_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->quality == CT_MISSING)
            continue;
        uint64_t limit = sample->field[1] ? (uint64_t)sample->field[1] : UINT64_MAX;
        summary->max.u = CT_MAX(summary->max.u, (uint64_t)sample->field[0]);
        summary->peak_limit = CT_MAX(summary->peak_limit, limit);
    }
}

void ct_summary_add(struct ct_summary *summary, const struct ct_signal *signal,
                    const struct ct_sample *samples, size_t count)
{
    for (const struct ct_sample *sample = samples; sample < samples + count; sample++) {
        struct ct_point point = ct_point_of(sample);
        if (summary->samples++)
            bridge(summary, signal, &point);
        else
            summary->first = point;
        summary->last = point;
        count_sample(summary, signal, sample);
    }
    if (ct_is_held_gauge(signal))
        summary->flags |= CT_HAS_INTEGRALS;
    if (ct_has_peaks(signal))
        add_peaks(summary, samples, count);
}

void ct_summary_join(struct ct_summary *summary, const struct ct_signal *signal,
                     const struct ct_summary *later)
{
    if (!later->samples)
        return;
    if (summary->samples)
        bridge(summary, signal, &later->first);
    else
        summary->first = later->first;
    summary->last = later->last;
    summary->samples += later->samples;
    summary->count += later->count;
    summary->lost += later->lost;
    if (later->flags & CT_HAS_EXTREMES)
        widen(summary, ct_extremes_type(signal), later->min, later->max);
    summary->flags |= later->flags;
    summary->sum += later->sum;
    summary->squares += later->squares;
    summary->integral += later->integral;
    summary->square_integral += later->square_integral;
    summary->peak_limit = CT_MAX(summary->peak_limit, later->peak_limit);
    summary->gap_ns = plus(summary->gap_ns, later->gap_ns);
    summary->gap_total += later->gap_total;
    for (size_t i = 0; i < CT_FIELDS; i++)
        summary->fields[i] = plus(summary->fields[i], later->fields[i]);
    ct_each(more, &later->tallies)
        tally(&summary->tallies, *more);
}

void ct_summary_start(struct ct_summary *summary, const struct ct_signal *signal,
                      struct ct_point prior, int64_t from_ns)
{
    if (!ct_looks_back(signal))
        prior.time_ns = from_ns;
    if (signal->kind == CT_STATE && prior.quality != CT_MISSING)
        prior.edge = CT_EDGE_CLIPPED;
    ct_tallies tallies = summary->tallies;
    tallies.count = 0;
    *summary =
        (struct ct_summary){ .first = prior, .last = prior, .samples = 1, .tallies = tallies };
    if (!ct_is_held_gauge(signal) || prior.quality == CT_MISSING)
        return;
    if (prior.quality == CT_ESTIMATED)
        summary->flags |= CT_HAS_ESTIMATES;
    if (isfinite(ct_real_of(signal->type, prior.value)))
        widen(summary, signal->type, prior.value, prior.value);
    else
        summary->flags |= CT_HAS_GAPS | CT_HAS_NON_FINITE;
}

void ct_summary_extend(struct ct_summary *summary, const struct ct_signal *signal,
                       struct ct_point next)
{
    bridge(summary, signal, &next);
    summary->last = next;
    if (next.quality == CT_ESTIMATED)
        summary->flags |= CT_HAS_ESTIMATES;
    if (signal->kind == CT_GAUGE && next.depth != CT_BRIEF)
        widen(summary, signal->type, next.value, next.value);
}

void ct_summary_finish(struct ct_summary *summary, const struct ct_signal *signal, int64_t to_ns)
{
    bool lasts = signal->kind == CT_STATE || signal->kind == CT_SPAN || ct_is_held_gauge(signal);
    if (!lasts || !summary->samples || to_ns <= summary->last.time_ns)
        return;
    bridge(summary, signal, &(struct ct_point){ .time_ns = to_ns, .quality = CT_MISSING });
    summary->last.time_ns = to_ns;
}

void ct_summary_fini(struct ct_summary *summary)
{
    ct_vec_free(&summary->tallies);
    *summary = (struct ct_summary){ 0 };
}

void ct_summary_estimate_integrals(struct ct_summary *summary)
{
    double covered_ns = (double)ct_summary_covered_ns(summary);
    double count = (double)CT_MAX(summary->count, 1);
    summary->integral = summary->sum / count * covered_ns;
    summary->square_integral = summary->squares / count * covered_ns;
    summary->flags |= CT_HAS_INTEGRALS;
    if (covered_ns > 0 && (summary->min.u != summary->max.u || summary->flags & CT_HAS_NON_FINITE))
        summary->flags |= CT_HAS_ESTIMATED_INTEGRALS;
}

double ct_summary_mean(const struct ct_summary *summary, const struct ct_signal *signal)
{
    int64_t covered_ns = ct_summary_covered_ns(summary);
    if (signal->kind == CT_COUNTER) {
        uint64_t gain = summary->last.value.u - summary->first.value.u - summary->gap_total;
        return covered_ns > 0 ? 1e9 * (double)gain / (double)covered_ns : NAN;
    }
    if (signal->kind == CT_GAUGE && covered_ns > 0)
        return (ct_looks_back(signal) ? summary->sum : summary->integral) / (double)covered_ns;
    if (summary->count && signal->kind != CT_STATE && !ct_looks_back(signal))
        return summary->sum / (double)summary->count;
    /* It is the value at one instant, or a first average, whose interval is of unknown length. */
    bool has_value = signal->kind == CT_GAUGE && summary->flags & CT_HAS_EXTREMES;
    return has_value ? ct_real_of(signal->type, summary->max) : NAN;
}
