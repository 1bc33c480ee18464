#include "model/rules/meter.h"

#include "base/text.h"
#include "base/units.h"
#include "model/rules/statistic.h"

#include <math.h>
#include <strings.h>

enum {
    BATCH_SAMPLES = 1 << 16
};

/* One track's samples in the present batch. */
struct ct_lead {
    const struct ct_track *track;
    int64_t read_ns;
    ct_rows rows;
    bool is_coarse;
};

struct ct_meter_tap {
    struct ct_lead *lead;
    struct ct_trail trail;
    bool is_primed, is_alive;
    uint16_t open; /* spans */
};

void ct_meters_fini(struct ct_meters *meters)
{
    ct_each(it, &meters->list) {
        struct ct_meter *meter = *it;
        ct_distribution_fini(&meter->halves[0].distribution);
        ct_distribution_fini(&meter->halves[1].distribution);
        ct_distribution_fini(&meter->whole.distribution);
        ct_vec_free(&meter->levels);
        ct_vec_free(&meter->taps);
        free(meter);
    }
    ct_each(lead, &meters->leads) {
        ct_rows_free(&(*lead)->rows);
        free(*lead);
    }
    ct_vec_free(&meters->list);
    ct_vec_free(&meters->leads);
    ct_map_fini(&meters->by_key);
    ct_map_fini(&meters->lead_by_track);
}

/* ---- Setting up ---- */

/* Time per second is shown as a share of one CPU, and so can be compared as one. */
static void convert(struct ct_meter *meter, enum ct_dimension dimension)
{
    const struct ct_signal *signal = &meter->def->signal;
    const char *unit = ct_is_counted(signal) ? "" : ct_or(signal->unit, "");
    double unit_ns = (double)ct_time_unit_ns(unit, strlen(unit));
    bool is_share = dimension == CT_PERCENTAGE && ct_meter_is_rate(meter) && unit_ns > 0;
    meter->unit = is_share ? "%" : dimension == CT_TIME && unit_ns > 1 ? "ns" : NULL;
    meter->scale = !meter->unit ? 1 : is_share ? unit_ns / 1e7 : unit_ns;
}

static struct ct_meter plan(const struct ct_meters *meters, const struct ct_operand *operand,
                            int64_t over_ns, bool smooths)
{
    const struct ct_catalog *catalog = &meters->model->catalog;
    struct ct_meter meter = { .def = ct_find_def(catalog, operand->name),
                              .aspect = operand->aspect,
                              .statistic = operand->statistic,
                              .percentile = operand->percentile,
                              .text = operand->text };
    const struct ct_signal *signal = &meter.def->signal;
    if (meter.aspect == CT_VALUE && signal->kind == CT_COUNTER)
        meter.aspect = meter.statistic == CT_SUM ? CT_DELTA : CT_RATE;
    if (meter.aspect == CT_TOTAL && (signal->kind == CT_COUNTER || ct_is_counted(signal))) {
        meter.aspect = CT_DELTA;
        meter.statistic = CT_SUM;
    }
    if (ct_meter_is_rate(&meter) && !meter.statistic &&
        (smooths || over_ns || ct_is_counted(signal)))
        meter.statistic = CT_MEAN;
    meter.is_running = meter.statistic == CT_SUM && !over_ns;
    meter.is_held = meter.statistic && meter.statistic != CT_SUM &&
                    (meter.aspect == CT_VALUE || meter.aspect == CT_IS) &&
                    (ct_is_held_gauge(signal) || signal->kind == CT_STATE);
    convert(&meter, operand->against);
    /* A window must hold some polls, however slow they are. */
    int64_t interval_ns = ct_run_at(catalog, meters->batch.to_ns)->interval_ns;
    if (meter.statistic && !meter.is_running)
        meter.window_ns = over_ns ? over_ns : CT_MAX(CT_SECOND, 2 * interval_ns);
    meter.rest = meter.aspect >= CT_MATCHES ? 0 : NAN;
    meter.before = meter.after =
        meter.aspect == CT_MATCHES || meter.aspect == CT_OPEN || meter.is_running ? 0 : NAN;
    meter.latest = NAN;
    meter.held_until_ns = -CT_FOREVER;
    meter.halves[0] = meter.halves[1] = meter.whole = ct_empty_gathering;
    meter.began_ns = meter.alive_since_ns = meter.tick_ns = CT_FOREVER;
    return meter;
}

struct ct_meter *ct_meters_find(struct ct_meters *meters, const struct ct_operand *operand,
                                const struct ct_track *track, int64_t over_ns, bool smooths)
{
    struct ct_meter meter = plan(meters, operand, over_ns, smooths);
    uint64_t key =
        ct_hash(track ? track->id : ct_hash(0, ct_or(operand->instance, "")),
                ct_show("%u %d %d %g %g %lld", meter.def->id, meter.aspect, meter.statistic,
                        meter.scale, meter.percentile, (long long)meter.window_ns)
                    .text);
    key = ct_hash(key, ct_or(operand->text, ""));
    if (!ct_map_get(&meters->by_key, key)) {
        **ct_push(&meters->list, ct_new(struct ct_meter)) = meter;
        ct_map_put(&meters->by_key, key, (uint32_t)meters->list.count);
    }
    struct ct_meter *found = meters->list.at[ct_map_get(&meters->by_key, key) - 1];
    if (track)
        ct_meters_tap(meters, found, track);
    return found;
}

static struct ct_lead *lead_of(struct ct_meters *meters, const struct ct_track *track)
{
    uint32_t id = ct_map_get(&meters->lead_by_track, track->id);
    if (!id) {
        struct ct_lead *lead = *ct_push(&meters->leads, ct_new(struct ct_lead));
        *lead = (struct ct_lead){ track, .read_ns = meters->start_ns };
        ct_map_put(&meters->lead_by_track, track->id, id = (uint32_t)meters->leads.count);
    }
    return meters->leads.at[id - 1];
}

const ct_rows *ct_meters_follow(struct ct_meters *meters, const struct ct_track *track)
{
    return &lead_of(meters, track)->rows;
}

void ct_meters_tap(struct ct_meters *meters, struct ct_meter *meter, const struct ct_track *track)
{
    ct_each(tap, &meter->taps)
        if (tap->lead->track == track)
            return;
    ct_push(&meter->taps, (struct ct_meter_tap){ .lead = lead_of(meters, track) });
}

const struct ct_track *ct_meter_track(const struct ct_meter *meter, size_t index)
{
    return index < meter->taps.count ? meter->taps.at[index].lead->track : NULL;
}

/* ---- Levels ---- */

static void add_level(struct ct_meter *meter, int64_t time_ns, ct_number value,
                      const struct ct_row *pulse)
{
    ct_reserve(&meter->levels, 1);
    meter->levels.at[meter->levels.count++] = (struct ct_level){ value, time_ns, pulse };
    meter->after = pulse ? meter->rest : value;
    if (value < meter->low)
        meter->low = value;
    if (value > meter->high)
        meter->high = value;
}

/* A window without a sample: a gauge holds its value, and a counter that has missed its turn twice
 * is one that reports only when it moves. *is_final says that no later window will differ. */
static ct_number empty_window(const struct ct_meter *meter, bool *is_final)
{
    *is_final = true;
    if (ct_meter_is_frequency(meter) || meter->statistic == CT_SUM)
        return 0;
    if (ct_is_counted(&meter->def->signal))
        return NAN;
    if (meter->aspect == CT_VALUE || isnan(meter->latest))
        return meter->latest;
    *is_final = meter->tick_ns - meter->sampled_ns > 2 * meter->pause_ns;
    return *is_final ? 0 : meter->latest;
}

/* Closes the windows that end at or before a time. */
static void tick_until(struct ct_meter *meter, int64_t time_ns)
{
    int64_t step_ns = meter->window_ns / 2;
    for (; meter->tick_ns <= time_ns; meter->tick_ns += step_ns) {
        struct ct_gathering *halves = meter->halves;
        bool is_final = false;
        ct_meter_hold_until(meter, meter->tick_ns);
        ct_number value =
            halves[0].count || halves[1].count
                ? ct_meter_compute_statistic(meter, &halves[0], &halves[1], 2 * step_ns)
                : empty_window(meter, &is_final);
        /* A signal's first poll comes a little after the beat. */
        bool is_covered = meter->alive_since_ns <= meter->tick_ns - 2 * step_ns + step_ns / 50;
        add_level(meter, meter->tick_ns, is_covered ? value : NAN, NULL);
        struct ct_distribution spare = halves[0].distribution;
        ct_distribution_clear(&spare);
        halves[0] = halves[1];
        halves[1] = ct_empty_gathering;
        halves[1].distribution = spare;
        if (is_final && (is_covered || meter->alive_since_ns == CT_FOREVER))
            meter->tick_ns += (time_ns - meter->tick_ns) / step_ns * step_ns;
    }
}

static void follow_life(const struct ct_meters *meters, struct ct_meter *meter,
                        struct ct_meter_tap *tap, const struct ct_sample *sample)
{
    tap->is_alive = sample->quality != CT_MISSING;
    meter->is_estimate |= sample->quality != CT_EXACT && sample->edge != CT_EDGE_GONE;
    if (tap->is_alive && meter->alive_since_ns == CT_FOREVER) {
        int64_t step_ns = meter->window_ns / 2, zero_ns = CT_MAX(meters->start_ns, 0);
        meter->alive_since_ns = sample->time_ns;
        meter->began_ns = CT_MIN(meter->began_ns, sample->time_ns);
        if (step_ns && meter->tick_ns == CT_FOREVER)
            meter->tick_ns = sample->time_ns + step_ns - (sample->time_ns - zero_ns) % step_ns;
    }
    for (size_t i = meter->taps.count; i--;)
        if (tap->is_alive || meter->taps.at[i].is_alive)
            return;
    meter->alive_since_ns = CT_FOREVER;
}

static ct_number read_value(const struct ct_meter *meter, struct ct_meter_tap *tap,
                            const struct ct_sample *sample)
{
    const struct ct_signal *signal = &meter->def->signal;
    bool is_counted = ct_is_counted(signal);
    enum ct_aspect aspect = meter->aspect == CT_MOVES  ? CT_DELTA
                            : meter->aspect > CT_TOTAL ? CT_VALUE
                                                       : meter->aspect;
    ct_number value = ct_trail_read(&tap->trail, signal, aspect, sample, meter->latest);
    if (sample->quality == CT_MISSING)
        return NAN;
    if (is_counted && (aspect == CT_DELTA || ct_meter_is_frequency(meter)))
        return 1;
    if (meter->aspect == CT_MOVES)
        return !isnan(value) && value != 0;
    if (meter->aspect == CT_IS)
        return strcasecmp(ct_or(ct_find_label(meter->def, sample->value.i), ""), meter->text) == 0;
    if (meter->aspect == CT_MATCHES)
        return sample->text && ct_text_matches(meter->text, sample->text);
    return value * meter->scale;
}

static void count_open(struct ct_meter *meter, struct ct_meter_tap *tap,
                       const struct ct_sample *sample)
{
    add_level(meter, sample->time_ns, meter->after + sample->depth - tap->open, NULL);
    tap->open = sample->depth;
    meter->was_known = true;
}

/* A peak between two samples counts in a maximum, and in a condition on each value. */
static void take_peak(struct ct_meter *meter, const struct ct_sample *sample)
{
    if (meter->aspect != CT_VALUE || (uint64_t)sample->field[0] <= sample->value.u)
        return;
    ct_number peak = (ct_number)(uint64_t)sample->field[0] * meter->scale;
    if (meter->statistic == CT_HIGHEST)
        ct_meter_gather(meter, (struct ct_observation){ .value = peak });
    else if (!meter->statistic)
        add_level(meter, sample->time_ns, peak, NULL);
}

static void take_row(const struct ct_meters *meters, struct ct_meter *meter,
                     struct ct_meter_tap *tap, const struct ct_row *row)
{
    const struct ct_signal *signal = &meter->def->signal;
    const struct ct_sample *sample = &row->sample;
    if (meter->tick_ns < sample->time_ns)
        tick_until(meter, sample->time_ns - 1);
    ct_meter_hold_until(meter, sample->time_ns);
    meter->held_until_ns = CT_MAX(meter->held_until_ns, sample->time_ns);
    if (!tap->is_alive || sample->quality != CT_EXACT)
        follow_life(meters, meter, tap, sample);
    if (meter->aspect == CT_OPEN)
        count_open(meter, tap, sample);
    if (meter->aspect == CT_OPEN || sample->edge == CT_EDGE_BEGIN)
        return;
    bool is_counted = ct_is_counted(signal);
    bool looks_back = !is_counted && (ct_looks_back(signal) || ct_meter_is_rate(meter));
    bool is_brief = looks_back && sample->depth == CT_BRIEF && meter->aspect != CT_MOVES;
    int64_t pause_ns = tap->trail.started ? sample->time_ns - tap->trail.last.time_ns : 0;
    ct_number value = read_value(meter, tap, sample);
    bool is_known = isfinite(value);
    meter->was_known |= is_known;
    meter->sampled_ns = sample->time_ns;
    meter->pause_ns = pause_ns;
    meter->latest = value;
    if (is_known && ct_has_peaks(signal))
        take_peak(meter, sample);
    if (meter->is_held) {
        ct_meter_gather(meter, (struct ct_observation){ .value = value });
    } else if (meter->statistic && is_known) {
        bool is_weighted = looks_back && meter->statistic != CT_SUM;
        int64_t in_range_ns = CT_MIN(pause_ns, sample->time_ns - meters->start_ns);
        ct_meter_gather(meter, (struct ct_observation){
                                   value, is_weighted ? CT_MAX(in_range_ns, 1) : 1, is_brief });
    }
    bool is_pulse = is_known && (is_counted || meter->aspect == CT_MOVES);
    if (meter->is_running)
        add_level(meter, sample->time_ns, meter->whole.sum, NULL);
    else if (!meter->statistic && !is_brief &&
             (is_known || meter->alive_since_ns == CT_FOREVER || !is_counted))
        add_level(meter, sample->time_ns, is_known ? value : NAN, is_pulse ? row : NULL);
}

/* A range starts with the value that the track had then. */
static void prime(const struct ct_meters *meters, struct ct_meter *meter, struct ct_meter_tap *tap)
{
    const struct ct_lead *lead = tap->lead;
    struct ct_row row = { .track = lead->track };
    struct ct_point prior;
    tap->is_primed = true;
    if (!ct_query_point(meters->model, lead->track, lead->read_ns, &prior) ||
        prior.quality == CT_MISSING)
        return;
    row.sample = (struct ct_sample){ lead->read_ns, prior.value, .depth = prior.depth,
                                     .quality = prior.quality };
    follow_life(meters, meter, tap, &row.sample);
    if (meter->aspect == CT_MOVES)
        add_level(meter, lead->read_ns, 0, NULL);
    if (ct_is_counted(&meter->def->signal) && meter->aspect != CT_OPEN)
        return;
    /* What looks back is of the time before the range: a level to start from, but no statistic. */
    bool looks_back = ct_looks_back(&meter->def->signal) || ct_meter_is_rate(meter);
    if (meter->aspect == CT_MOVES || (looks_back && meter->statistic)) {
        tap->trail = (struct ct_trail){ prior, .started = true };
        return;
    }
    if (looks_back) {
        row.sample.time_ns = prior.time_ns;
        tap->trail.started =
            ct_query_point(meters->model, lead->track, prior.time_ns - 1, &tap->trail.last);
    }
    take_row(meters, meter, tap, &row);
    if (meter->levels.count)
        ct_last(&meter->levels).time_ns = lead->read_ns;
}

static void read_lead(struct ct_meters *meters, struct ct_lead *lead)
{
    const struct ct_model *model = meters->model;
    const struct ct_inlet *inlet =
        lead->track->id < model->inlets.count ? &model->inlets.at[lead->track->id] : NULL;
    ct_rows_clear(&lead->rows);
    if (inlet && inlet->started && inlet->last.time_ns <= lead->read_ns)
        return;
    struct ct_range range = { lead->read_ns, meters->batch.to_ns };
    lead->is_coarse |= !ct_query_rows(meters->model, lead->track, range, &lead->rows);
    /* Not the batch's end, so that a sample that comes late is still read. */
    if (lead->rows.count)
        lead->read_ns = ct_last(&lead->rows).sample.time_ns;
}

struct turn {
    struct ct_meter_tap *tap;
    const struct ct_row *row;
};

static int turn_order(const void *a, const void *b)
{
    const struct ct_row *left = ((const struct turn *)a)->row,
                        *right = ((const struct turn *)b)->row;
    int order = ct_order(left->sample.time_ns, right->sample.time_ns);
    order = order ? order : ct_order(left->track->id, right->track->id);
    return order ? order : ct_order(left, right);
}

static void take_rows(const struct ct_meters *meters, struct ct_meter *meter)
{
    CT_VEC(struct turn) turns = { 0 };
    ct_each(tap, &meter->taps) {
        meter->is_estimate |= tap->lead->is_coarse;
        ct_each(row, &tap->lead->rows) {
            if (meter->taps.count == 1)
                take_row(meters, meter, tap, row);
            else
                ct_push(&turns, (struct turn){ tap, row });
        }
    }
    ct_sort(&turns, turn_order);
    ct_each(turn, &turns)
        take_row(meters, meter, turn->tap, turn->row);
    ct_vec_free(&turns);
    tick_until(meter, meters->batch.to_ns);
}

void ct_meters_advance(struct ct_meters *meters, int64_t to_ns)
{
    meters->batch = (struct ct_range){ meters->batch.to_ns, to_ns };
    ct_each(it, &meters->list) {
        struct ct_meter *meter = *it;
        meter->levels.count = 0;
        meter->before = meter->after;
        meter->low = INFINITY;
        meter->high = -INFINITY;
        ct_each(tap, &meter->taps)
            if (!tap->is_primed)
                prime(meters, meter, tap);
    }
    ct_each(lead, &meters->leads)
        read_lead(meters, *lead);
    ct_each(meter, &meters->list)
        take_rows(meters, *meter);
}

static uint64_t count_samples(struct ct_meters *meters, struct ct_range range)
{
    uint64_t count = 0;
    ct_each(lead, &meters->leads) {
        struct ct_summary summary = ct_query_summary(meters->model, (*lead)->track, range);
        count += summary.samples;
        ct_summary_fini(&summary);
    }
    return count;
}

int64_t ct_meters_next_end(struct ct_meters *meters, int64_t end_ns)
{
    struct ct_range batch = meters->batch;
    int64_t length_ns =
        CT_MIN(end_ns - batch.to_ns, CT_MAX(2 * ct_range_length_ns(batch), CT_SECOND));
    while (length_ns > CT_MS &&
           count_samples(meters, (struct ct_range){ batch.to_ns, batch.to_ns + length_ns }) >
               BATCH_SAMPLES)
        length_ns /= 4;
    return batch.to_ns + length_ns;
}
