#include "model/figures.h"

#include "model/boundary.h"
#include "model/derive.h"

#include <inttypes.h>
#include <math.h>

/* A range's summary and its ends. The summary includes the whole of each interval that they split.
 */
struct measurement {
    const struct ct_track *track;
    struct ct_summary summary;
    struct ct_boundary start, end;
};

static struct measurement measure_range(struct ct_model *model, const struct ct_track *track,
                                        struct ct_range range)
{
    const struct ct_signal *signal = track->signal;
    struct measurement measurement = { track, .summary = ct_query_summary(model, track, range) };
    if (!ct_looks_back(signal) && !ct_has_peaks(signal))
        return measurement;
    measurement.start = ct_query_boundary(model, track, range.from_ns);
    measurement.end = ct_query_boundary(model, track, CT_MIN(range.to_ns, model->end_ns));
    /* Where the detail is gone, the summary does not stop at the last point of the range. */
    if (measurement.summary.last.time_ns != measurement.end.before.time_ns && ct_looks_back(signal))
        measurement.end.splits_interval = false;
    if (measurement.end.splits_interval && ct_is_interpolated(signal))
        ct_summary_extend(&measurement.summary, signal, measurement.end.after);
    /* The range is within an interval that ends after its snapshot, so it has none of it. */
    if (measurement.summary.last.time_ns < measurement.start.after.time_ns && ct_looks_back(signal))
        measurement.start.splits_interval = false;
    return measurement;
}

/* The part of the summary's first interval that is before the range. */
static int64_t get_excess_before_ns(const struct measurement *measurement)
{
    const struct ct_boundary *start = &measurement->start;
    return start->splits_interval ? start->time_ns - start->before.time_ns : 0;
}

/* The part of the summary's last interval that is after the range. */
static int64_t get_excess_after_ns(const struct measurement *measurement)
{
    const struct ct_boundary *end = &measurement->end;
    return end->splits_interval ? end->after.time_ns - end->time_ns : 0;
}

/* A track that has ended still has the point that it ended with. */
static struct ct_point find_last_live_point(struct ct_model *model, const struct ct_track *track,
                                            struct ct_point last)
{
    if (last.edge != CT_EDGE_GONE)
        return last;
    ct_rows rows = { 0 };
    ct_query_latest(model, track, last.time_ns, 2, &rows);
    if (rows.count == 2)
        last = ct_point_of(&rows.at[0].sample);
    ct_rows_free(&rows);
    return last;
}

/* ---- Counters ---- */

static bool splits_gain(const struct ct_boundary *boundary)
{
    return boundary->splits_interval && boundary->after.value.u != boundary->before.value.u;
}

/* Takes out what was gained outside the range. Ends are rounded, so adjacent totals add up. */
static void trim_polled_counter(struct ct_figures *figures, const struct measurement *measurement,
                                ct_number *known_gain)
{
    const struct ct_boundary *start = &measurement->start, *end = &measurement->end;
    if (splits_gain(start)) {
        *known_gain -= ct_boundary_get_gain(start);
        figures->total -= roundl(ct_boundary_get_gain(start));
        figures->quality = CT_ESTIMATED;
    }
    if (splits_gain(end)) {
        ct_number interval_gain = end->after.value.u - end->before.value.u;
        *known_gain -= interval_gain - ct_boundary_get_gain(end);
        figures->total -= interval_gain - roundl(ct_boundary_get_gain(end));
        figures->quality = CT_ESTIMATED;
    }
    figures->covered_ns -= get_excess_before_ns(measurement) + get_excess_after_ns(measurement);
}

/* A traced counter is known to stand still from its last sample until it or the range ends. */
static void cover_traced_counter(struct ct_figures *figures, struct ct_model *model,
                                 const struct measurement *measurement)
{
    const struct ct_boundary *start = &measurement->start;
    struct ct_point last = measurement->summary.last;
    int64_t until_ns = measurement->end.time_ns;
    if (start->after.quality != CT_MISSING && start->after.time_ns <= until_ns)
        figures->covered_ns -= start->time_ns - start->before.time_ns;
    if (last.edge == CT_EDGE_GONE)
        until_ns = last.time_ns;
    last = find_last_live_point(model, measurement->track, last);
    if (measurement->summary.samples && last.quality != CT_MISSING)
        figures->covered_ns += CT_MAX(until_ns - CT_MAX(last.time_ns, start->time_ns), 0);
}

static void fill_counter(struct ct_figures *figures, struct ct_model *model,
                         const struct measurement *measurement)
{
    const struct ct_summary *summary = &measurement->summary;
    const struct ct_signal *signal = measurement->track->signal;
    uint64_t gain = summary->last.value.u - summary->first.value.u;
    ct_number known_gain = gain - summary->gap_total;
    figures->total = gain;
    if (ct_is_traced_counter(signal))
        cover_traced_counter(figures, model, measurement);
    else
        trim_polled_counter(figures, measurement, &known_gain);
    figures->mean = figures->covered_ns > 0 ? 1e9L * known_gain / figures->covered_ns : NAN;
    if (figures->total == 0 && figures->covered_ns <= 0)
        figures->total = NAN;
    if (signal->fields[0] && ct_streq(signal->fields[0], CT_FIELD_COUNTED) && summary->count) {
        /* The baseline covers no time, so it has no share to add. */
        bool has_baseline = summary->samples == summary->count && summary->count > 1;
        ct_number share = (ct_number)summary->fields[0] / 1e6L / (summary->count - has_baseline);
        figures->counted = summary->flags & CT_HAS_ESTIMATES ? CT_MIN(share, 1) : 1;
    }
}

/* ---- Gauges ---- */

/* The time whose side of the boundary is unknown. */
static int64_t get_uncertain_ns(const struct ct_boundary *boundary)
{
    if (!boundary->splits_interval)
        return 0;
    return CT_MIN(boundary->time_ns - boundary->before.time_ns,
                  boundary->after.time_ns - boundary->time_ns);
}

static void fill_averaged_gauge(struct ct_figures *figures, const struct measurement *measurement)
{
    const struct ct_summary *summary = &measurement->summary;
    enum ct_type type = measurement->track->signal->type;
    int64_t before_ns = get_excess_before_ns(measurement),
            after_ns = get_excess_after_ns(measurement);
    ct_number first = before_ns ? ct_number_of(type, measurement->start.after.value) : 0;
    ct_number last = after_ns ? ct_number_of(type, measurement->end.after.value) : 0;
    figures->covered_ns -= before_ns + after_ns;
    if (figures->covered_ns <= 0)
        return;
    ct_number squares = summary->squares - first * first * before_ns - last * last * after_ns;
    figures->mean = (summary->sum - first * before_ns - last * after_ns) / figures->covered_ns;
    figures->rms = sqrtl(CT_MAX(squares, 0) / figures->covered_ns);
    /* A mean is shown to three digits, so under 1% of the time does not make it an estimate. */
    if (get_uncertain_ns(&measurement->start) + get_uncertain_ns(&measurement->end) >
        figures->covered_ns / 100)
        figures->quality = CT_ESTIMATED;
}

static void fill_held_gauge(struct ct_figures *figures, const struct measurement *measurement)
{
    const struct ct_summary *summary = &measurement->summary;
    const struct ct_signal *signal = measurement->track->signal;
    if (figures->covered_ns > 0)
        figures->rms = sqrt(summary->square_integral / (double)figures->covered_ns);
    else if (summary->count)
        figures->rms = sqrt(summary->squares / (double)summary->count);
    else
        figures->rms = fabsl(figures->mean);
    if (summary->flags & CT_HAS_ESTIMATED_INTEGRALS)
        figures->quality = CT_ESTIMATED;
    if (signal->flags & CT_TRACED)
        return;
    figures->min_quality = CT_ESTIMATED;
    if (!ct_has_peaks(signal) || summary->peak_limit > summary->max.u ||
        measurement->start.splits_interval || measurement->end.splits_interval)
        figures->max_quality = CT_ESTIMATED;
}

/* ---- Any signal ---- */

static void fill_extremes(struct ct_figures *figures, const struct ct_summary *summary,
                          const struct ct_signal *signal)
{
    if (summary->flags & CT_HAS_EXTREMES) {
        figures->min = ct_number_of(ct_extremes_type(signal), summary->min);
        figures->max = ct_number_of(ct_extremes_type(signal), summary->max);
    }
    if (signal->kind == CT_STATE && summary->samples && summary->first.quality != CT_MISSING) {
        figures->min = fminl(figures->min, ct_number_of(signal->type, summary->first.value));
        figures->max = fmaxl(figures->max, ct_number_of(signal->type, summary->first.value));
    } else if (ct_looks_back(signal)) {
        /* Brief intervals count in the mean alone, and some instant was at least as extreme. */
        figures->min = fminl(figures->min, figures->mean);
        figures->max = fmaxl(figures->max, figures->mean);
    } else if (summary->flags & CT_HAS_EXTREMES && !isnan(figures->mean)) {
        /* The sum was rounded, but the extremes are exact. */
        figures->mean = CT_CLAMP(figures->mean, figures->min, figures->max);
    }
}

static bool is_known(const struct ct_figures *figures, const struct ct_summary *summary,
                     enum ct_kind kind)
{
    switch (kind) {
    case CT_COUNTER:
        return !isnan(figures->total);
    case CT_GAUGE:
        return !isnan(figures->mean);
    case CT_STATE:
        return figures->states.count > 0;
    default:
        return summary->count || !(summary->flags & CT_HAS_GAPS);
    }
}

struct ct_figures ct_query_figures(struct ct_model *model, const struct ct_track *track,
                                   struct ct_range range)
{
    const struct ct_signal *signal = track->signal;
    struct measurement measurement = measure_range(model, track, range);
    const struct ct_summary *summary = &measurement.summary;
    bool is_estimate =
        summary->flags & (CT_HAS_ESTIMATES | CT_HAS_GAPS) || signal->flags & CT_SAMPLED;
    enum ct_quality quality = is_estimate ? CT_ESTIMATED : CT_EXACT;
    struct ct_figures figures = {
        .exists = summary->samples > 1 || (summary->samples && summary->last.edge != CT_EDGE_GONE),
        .has_non_finite = summary->flags & CT_HAS_NON_FINITE,
        .quality = quality,
        .min_quality = quality,
        .max_quality = quality,
        .count = summary->count,
        .lost = summary->lost,
        .min = NAN,
        .mean = ct_summary_mean(summary, signal),
        .max = NAN,
        .total = signal->kind == CT_SPAN ? summary->sum : NAN,
        .last = NAN,
        .rms = NAN,
        .counted = NAN,
        .covered_ns = ct_summary_covered_ns(summary),
        .open = signal->kind == CT_SPAN ? summary->last.depth : 0,
        .fields = { summary->fields[0], summary->fields[1] },
        .states = summary->tallies,
    };
    if (figures.exists && (signal->kind == CT_GAUGE || signal->kind == CT_STATE)) {
        struct ct_point last = find_last_live_point(model, track, summary->last);
        if (last.quality != CT_MISSING)
            figures.last = ct_number_of(signal->type, last.value);
    }
    if (signal->kind == CT_COUNTER)
        fill_counter(&figures, model, &measurement);
    else if (ct_is_held_gauge(signal))
        fill_held_gauge(&figures, &measurement);
    else if (signal->kind == CT_GAUGE)
        fill_averaged_gauge(&figures, &measurement);
    if (track->def->formula)
        ct_derived_mean(model, track, range, &figures.mean);
    fill_extremes(&figures, summary, signal);
    if (!is_known(&figures, summary, signal->kind)) {
        figures.quality = figures.min_quality = figures.max_quality = CT_MISSING;
        figures.total = NAN;
    }
    return figures;
}

void ct_figures_fini(struct ct_figures *figures)
{
    ct_vec_free(&figures->states);
}

static struct ct_shown show_binary(uint64_t bits)
{
    struct ct_shown shown = { "0b" };
    int top = 63 - __builtin_clzll(bits | 1);
    for (int bit = top; bit >= 0; bit--)
        shown.text[2 + top - bit] = bits >> bit & 1 ? '1' : '0';
    return shown;
}

struct ct_shown ct_show_value(const struct ct_def *def, ct_number value)
{
    const struct ct_signal *signal = &def->signal;
    bool is_whole =
        signal->type != CT_REAL && value == floorl(value) && value >= -0x1p63L && value < 0x1p64L;
    if (!is_whole)
        return ct_show_amount((double)value, signal->unit, false);
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    const char *label = ct_find_label(def, (int64_t)bits);
    if (label)
        return ct_show("%s", label);
    if (signal->flags & CT_HEX)
        return ct_show("0x%" PRIx64, bits);
    if (signal->flags & CT_BINARY)
        return show_binary(bits);
    return signal->unit ? ct_show_amount((double)value, signal->unit, false)
                        : ct_show("%.0Lf", value);
}

char *ct_track_title(const struct ct_track *track)
{
    return ct_track_is_all(track) ? ct_strdup(track->signal->name)
                                  : ct_format("%s{%s}", track->signal->name, track->instance);
}
