#include "model/calls.h"

#include "model/distribution.h"

#include <math.h>

struct gathering {
    struct ct_walk walk;
    const struct ct_focus *focus;
    struct ct_calls calls;
    uint64_t whole, summarised; /* calls that returned: seen one by one, and only in summaries */
    uint64_t begun;
    double sum;
    int64_t first_begin_ns, last_begin_ns;
    struct ct_distribution lengths;
};

static void widen(struct ct_calls *calls, double min, double max, int64_t time_ns, uint32_t tid)
{
    calls->min = fmin(calls->min, min);
    if (max <= calls->max)
        return;
    calls->max = max;
    calls->longest_ns = time_ns;
    calls->longest_tid = tid;
}

static void take_end(struct gathering *gathering, const struct ct_sample *sample)
{
    struct ct_calls *calls = &gathering->calls;
    int64_t ns = CT_CLAMP(sample->value.i, 0, CT_FOREVER);
    calls->count++;
    calls->net += (double)sample->field[0];
    calls->gross += (double)sample->field[1];
    if (sample->quality == CT_ESTIMATED) {
        calls->cut_short++;
        return;
    }
    gathering->whole++;
    gathering->sum += (double)ns;
    ct_distribution_add(&gathering->lengths, (double)ns, 1);
    widen(calls, (double)ns, (double)ns, sample->time_ns, sample->tid);
}

static bool take_samples(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    struct gathering *gathering = ct_container_of(walk, struct gathering, walk);
    for (const struct ct_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->quality == CT_MISSING) {
            gathering->calls.lost += (uint64_t)sample->field[0];
        } else if (!ct_focus_has_cpu(gathering->focus, sample->cpu_1)) {
            continue;
        } else if (sample->edge == CT_EDGE_END) {
            take_end(gathering, sample);
        } else if (sample->edge == CT_EDGE_BEGIN) {
            gathering->first_begin_ns =
                gathering->begun++ ? gathering->first_begin_ns : sample->time_ns;
            gathering->last_begin_ns = sample->time_ns;
        }
    }
    return true;
}

static bool take_summary(struct ct_walk *walk, const struct ct_summary *summary)
{
    struct gathering *gathering = ct_container_of(walk, struct gathering, walk);
    struct ct_calls *calls = &gathering->calls;
    calls->is_partial |= summary->count > 0;
    calls->count += summary->count;
    calls->lost += summary->lost;
    calls->net += (double)summary->fields[0];
    calls->gross += (double)summary->fields[1];
    gathering->summarised += summary->count;
    gathering->sum += summary->sum;
    if (summary->flags & CT_HAS_EXTREMES)
        widen(calls, (double)summary->min.u, (double)summary->max.u, summary->last.time_ns, 0);
    return true;
}

static double percentile(const struct gathering *gathering, double percent)
{
    return ct_distribution_percentile(&gathering->lengths, &(struct ct_distribution){ 0 }, percent);
}

double ct_calls_bin_edge(const struct ct_calls *calls, size_t bin)
{
    double low = fmax(calls->min, 1);
    return low * pow(fmax(calls->max, low) / low, (double)bin / CT_CALL_BINS);
}

static void fill_bins(struct gathering *gathering)
{
    double edges[CT_CALL_BINS];
    for (size_t bin = 0; bin < CT_CALL_BINS; bin++)
        edges[bin] = ct_calls_bin_edge(&gathering->calls, bin);
    ct_each(bucket, &gathering->lengths.buckets) {
        size_t bin = 0;
        while (bin + 1 < CT_CALL_BINS && bucket->highest > edges[bin + 1])
            bin++;
        gathering->calls.bins[bin] += bucket->count;
    }
}

struct ct_calls ct_query_calls(struct ct_model *model, const struct ct_track *track,
                               struct ct_range range)
{
    struct gathering gathering = { { range, CT_RAW, .samples = take_samples,
                                     .summary = take_summary },
                                   &model->focus,
                                   .calls = { .min = NAN, .max = NAN } };
    struct ct_calls *calls = &gathering.calls;
    struct ct_point last;
    ct_query_walk(model, track, &gathering.walk);
    if (ct_query_point(model, track, range.to_ns, &last)) {
        calls->exists = last.edge != CT_EDGE_GONE || last.time_ns > range.from_ns;
        calls->open = last.depth;
    }
    uint64_t returned = gathering.whole + gathering.summarised;
    calls->mean = returned ? gathering.sum / (double)returned : NAN;
    calls->median = percentile(&gathering, 50);
    calls->p90 = percentile(&gathering, 90);
    calls->p99 = percentile(&gathering, 99);
    calls->period = gathering.begun > 1 && !calls->lost
                        ? (double)(gathering.last_begin_ns - gathering.first_begin_ns) /
                              (double)(gathering.begun - 1)
                        : NAN;
    fill_bins(&gathering);
    ct_distribution_fini(&gathering.lengths);
    return *calls;
}

static int dearest_first(const void *left, const void *right)
{
    const struct ct_call_row *a = left, *b = right;
    int order = ct_order(b->calls.net, a->calls.net);
    return order ? order : strcmp(a->function, b->function);
}

/* A timed function is known by its name alone, so only that part of an area counts. */
static bool is_in_focus(const struct ct_focus *focus, const char *function)
{
    ct_each(area, &focus->areas)
        if (ct_area_has_name(area, function))
            return true;
    return !focus->areas.count;
}

ct_call_rows ct_query_call_rows(struct ct_model *model, struct ct_range range)
{
    ct_call_rows rows = { 0 };
    ct_each(def, &model->catalog.defs) {
        const struct ct_track *track = ct_find_instance(&model->catalog, *def, NULL);
        if (!track || !ct_track_is_calls(track))
            continue;
        struct ct_call_row row = { track, .function = track->signal->name + strlen("func.") };
        if (is_in_focus(&model->focus, row.function) &&
            (row.calls = ct_query_calls(model, track, range)).exists)
            ct_push(&rows, row);
    }
    ct_sort(&rows, dearest_first);
    return rows;
}

double ct_query_call_overhead(struct ct_model *model, struct ct_range range)
{
    const struct ct_track *track = ct_find_track(&model->catalog, "calls.overhead", "all");
    if (!track)
        return NAN;
    struct ct_figures figures = ct_query_figures(model, track, range);
    double ns = (double)figures.total;
    ct_figures_fini(&figures);
    return ns;
}
