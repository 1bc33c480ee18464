#include "model/rules/statistic.h"

#include "model/boundary.h"
#include "model/figures.h"

#include <math.h>

const struct ct_gathering ct_empty_gathering = { .low = INFINITY, .high = -INFINITY };

static void gather(struct ct_gathering *gathering, const struct ct_meter *meter,
                   struct ct_observation observation)
{
    gathering->sum += observation.value * observation.weight;
    gathering->weight += observation.weight;
    if (observation.is_brief)
        return;
    gathering->low = CT_MIN(gathering->low, observation.value);
    gathering->high = CT_MAX(gathering->high, observation.value);
    if (meter->statistic == CT_PERCENTILE && observation.weight)
        ct_distribution_add(&gathering->distribution, (double)observation.value,
                            (uint64_t)observation.weight);
}

void ct_meter_gather(struct ct_meter *meter, struct ct_observation observation)
{
    struct ct_gathering *gatherings[] = { &meter->whole, &meter->halves[1] };
    for (size_t i = 0; i < (meter->window_ns ? 2 : 1); i++) {
        gatherings[i]->count++;
        if (isfinite(observation.value))
            gather(gatherings[i], meter, observation);
    }
}

void ct_meter_hold_until(struct ct_meter *meter, int64_t time_ns)
{
    int64_t from_ns = meter->held_until_ns;
    if (!meter->is_held || time_ns <= from_ns || !isfinite(meter->latest))
        return;
    gather(&meter->whole, meter,
           (struct ct_observation){ meter->latest, .weight = time_ns - from_ns });
    /* Windows in which nothing changed may have been skipped. */
    int64_t half_ns = time_ns - CT_MAX(from_ns, meter->tick_ns - meter->window_ns / 2);
    if (half_ns > 0)
        gather(&meter->halves[1], meter,
               (struct ct_observation){ meter->latest, .weight = half_ns });
    meter->held_until_ns = time_ns;
}

ct_number ct_meter_compute_statistic(const struct ct_meter *meter, const struct ct_gathering *a,
                                     const struct ct_gathering *b, int64_t length_ns)
{
    if (ct_meter_is_frequency(meter))
        return length_ns > 0 ? (a->count + b->count) * 1e9L / length_ns : NAN;
    if (meter->statistic == CT_SUM)
        return a->sum + b->sum;
    /* Where every sample was brief, the mean stands for the rest. */
    if (meter->statistic == CT_MEAN || (a->low > a->high && b->low > b->high))
        return a->weight + b->weight > 0 ? (a->sum + b->sum) / (a->weight + b->weight) : NAN;
    if (meter->statistic == CT_PERCENTILE)
        return ct_distribution_percentile(&a->distribution, &b->distribution, meter->percentile);
    return meter->statistic == CT_LOWEST ? CT_MIN(a->low, b->low) : CT_MAX(a->high, b->high);
}

/* The track whose figures a report would give for this operand, or NULL. */
static const struct ct_track *get_reported_track(const struct ct_meter *meter)
{
    enum ct_kind kind = meter->def->signal.kind;
    bool is_total = meter->aspect == CT_DELTA && meter->statistic == CT_SUM;
    if (kind == CT_COUNTER && (is_total || ct_meter_is_rate(meter)))
        return ct_meter_track(meter, 0);
    return kind == CT_GAUGE && meter->aspect == CT_VALUE ? ct_meter_track(meter, 0) : NULL;
}

static struct ct_figures query_overall_figures(const struct ct_meters *meters,
                                               const struct ct_track *track)
{
    struct ct_figures figures = ct_query_figures(
        meters->model, track, (struct ct_range){ meters->start_ns, meters->batch.to_ns });
    ct_figures_fini(&figures);
    return figures;
}

/* The meter's statistic as a report has it, so that the two agree. NaN if a report has none. */
static ct_number get_reported_statistic(const struct ct_meters *meters,
                                        const struct ct_meter *meter)
{
    const struct ct_track *track = get_reported_track(meter);
    if (!track || meter->statistic == CT_PERCENTILE)
        return NAN;
    struct ct_figures figures = query_overall_figures(meters, track);
    switch (meter->statistic) {
    case CT_MEAN:
        return figures.mean * meter->scale;
    case CT_LOWEST:
        return figures.min * meter->scale;
    case CT_HIGHEST:
        return figures.max * meter->scale;
    default:
        return meter->aspect == CT_DELTA ? figures.total * meter->scale : NAN;
    }
}

/* The time from the last sample to the end of the range, with the value that it had. */
static struct ct_observation observe_remainder(const struct ct_meters *meters,
                                               const struct ct_meter *meter)
{
    const struct ct_track *track = get_reported_track(meter);
    int64_t end_ns = meters->batch.to_ns;
    if (meter->is_held)
        return (struct ct_observation){ meter->latest, .weight = end_ns - meter->held_until_ns };
    if (!track || meter->statistic != CT_PERCENTILE)
        return (struct ct_observation){};
    struct ct_boundary end = ct_query_boundary(meters->model, track, end_ns);
    if (!end.splits_interval)
        return (struct ct_observation){};
    struct ct_trail trail = { end.before, .started = true };
    struct ct_sample next = { end.after.time_ns, end.after.value, .quality = end.after.quality };
    return (struct ct_observation){
        ct_trail_read(&trail, track->signal, meter->aspect, &next, NAN) * meter->scale,
        end_ns - CT_MAX(end.before.time_ns, meters->start_ns), end.after.depth == CT_BRIEF
    };
}

bool ct_meter_has_data(const struct ct_meters *meters, const struct ct_meter *meter)
{
    const struct ct_track *track = get_reported_track(meter);
    if (meter->was_known || !track || !meter->statistic)
        return meter->was_known;
    return query_overall_figures(meters, track).quality != CT_MISSING;
}

ct_number ct_meter_overall(const struct ct_meters *meters, const struct ct_meter *meter)
{
    if (!meter->statistic)
        return meter->after;
    ct_number value = get_reported_statistic(meters, meter);
    if (!isnan(value))
        return value;
    struct ct_gathering remainder = ct_empty_gathering;
    struct ct_observation observation = observe_remainder(meters, meter);
    if (observation.weight > 0 && isfinite(observation.value))
        gather(&remainder, meter, observation);
    value = ct_meter_compute_statistic(meter, &meter->whole, &remainder,
                                       meters->batch.to_ns - meter->began_ns);
    ct_distribution_fini(&remainder.distribution);
    return isnan(value) && !ct_is_counted(&meter->def->signal) ? meter->latest : value;
}

bool ct_meter_is_estimate(const struct ct_meters *meters, const struct ct_meter *meter, int leaning)
{
    const struct ct_track *track = get_reported_track(meter);
    if (!track)
        return meter->is_estimate || meter->def->signal.flags & CT_SAMPLED;
    struct ct_figures figures = query_overall_figures(meters, track);
    bool is_each = meter->statistic == CT_EACH;
    bool needs_min = meter->statistic == CT_LOWEST || (is_each && leaning >= 0);
    bool needs_max = meter->statistic == CT_HIGHEST || (is_each && leaning <= 0);
    if (!needs_min && !needs_max)
        return meter->is_estimate || figures.quality == CT_ESTIMATED;
    return meter->is_estimate || (needs_min && figures.min_quality == CT_ESTIMATED) ||
           (needs_max && figures.max_quality == CT_ESTIMATED);
}
