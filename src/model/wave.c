#include "model/wave.h"

#include <math.h>

/* Turns samples into the levels that a scope draws. */
struct tracer {
    const struct ct_signal *signal;
    struct ct_point last;
    bool has_last;
};

static struct tracer tracer_from(struct ct_model *model, const struct ct_track *track,
                                 int64_t time_ns)
{
    struct tracer tracer = { .signal = track->signal };
    tracer.has_last =
        ct_query_point(model, track, time_ns, &tracer.last) && tracer.last.quality != CT_MISSING;
    return tracer;
}

static double level_at(const struct ct_signal *signal, struct ct_point point)
{
    return signal->kind == CT_COUNTER ? NAN
           : signal->kind == CT_SPAN  ? point.depth
                                      : ct_real_of(signal->type, point.value);
}

static double next_level(struct tracer *tracer, const struct ct_sample *sample)
{
    struct ct_point point = ct_point_of(sample), last = tracer->last;
    bool has_interval = tracer->has_last && point.time_ns > last.time_ns;
    tracer->last = point;
    tracer->has_last = point.quality != CT_MISSING;
    if (!tracer->has_last)
        return NAN;
    if (tracer->signal->kind == CT_COUNTER && has_interval)
        return 1e9 * (double)(point.value.u - last.value.u) /
               (double)(point.time_ns - last.time_ns);
    return level_at(tracer->signal, point);
}

struct meter {
    struct ct_walk walk;
    struct tracer tracer;
    double middle, margin; /* noise smaller than the margin does not count as a crossing */
    enum {
        UNKNOWN,
        LOW,
        HIGH
    } side;
    int64_t crossed_ns, first_rise_ns, last_rise_ns, high_ns, whole_high_ns;
    bool is_crossing;
    uint64_t rises;
    struct ct_wave wave;
    struct ct_map writers;
};

static void measure(struct meter *meter, double level, int64_t time_ns)
{
    double beyond = meter->side == HIGH ? meter->middle - level : level - meter->middle;
    if (meter->side == UNKNOWN || isnan(level)) {
        if (fabs(beyond) > meter->margin)
            meter->side = beyond > 0 ? HIGH : LOW;
        return;
    }
    if (beyond > 0 && !meter->is_crossing)
        meter->crossed_ns = time_ns;
    meter->is_crossing = beyond > 0;
    if (beyond <= meter->margin)
        return;
    meter->is_crossing = false;
    meter->side = meter->side == HIGH ? LOW : HIGH;
    if (meter->side == LOW) {
        meter->high_ns += meter->rises ? meter->crossed_ns - meter->last_rise_ns : 0;
        return;
    }
    meter->first_rise_ns = meter->rises++ ? meter->first_rise_ns : meter->crossed_ns;
    meter->last_rise_ns = meter->crossed_ns;
    meter->whole_high_ns = meter->high_ns;
}

static void count_writer(struct meter *meter, const struct ct_sample *sample)
{
    uint64_t key = (uint64_t)sample->place << 32 | sample->tid;
    uint32_t id = ct_map_get(&meter->writers, key);
    if (!id) {
        ct_push(&meter->wave.writers, (struct ct_writer_tally){ sample->place, sample->tid, 0 });
        ct_map_put(&meter->writers, key, id = (uint32_t)meter->wave.writers.count);
    }
    meter->wave.writers.at[id - 1].count++;
}

static bool meter_samples(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    struct meter *meter = ct_container_of(walk, struct meter, walk);
    for (const struct ct_sample *sample = samples; sample < samples + count; sample++) {
        measure(meter, next_level(&meter->tracer, sample), sample->time_ns);
        if (sample->place)
            count_writer(meter, sample);
    }
    return true;
}

static int busiest_first(const void *a, const void *b)
{
    return ct_order(((const struct ct_writer_tally *)b)->count,
                    ((const struct ct_writer_tally *)a)->count);
}

struct ct_wave ct_query_wave(struct ct_model *model, const struct ct_track *track,
                             struct ct_range range, double low, double high)
{
    struct meter meter = { { range, CT_RAW, .samples = meter_samples },
                           tracer_from(model, track, range.from_ns),
                           .middle = (low + high) / 2,
                           .margin = (high - low) / 10 };
    if (meter.tracer.has_last)
        measure(&meter, level_at(track->signal, meter.tracer.last), range.from_ns);
    ct_query_walk(model, track, &meter.walk);
    int64_t periods_ns = meter.last_rise_ns - meter.first_rise_ns;
    bool is_known = periods_ns > 0 && !meter.walk.is_coarse;
    meter.wave.frequency_hz = is_known ? (double)(meter.rises - 1) / ct_seconds(periods_ns) : NAN;
    meter.wave.duty = is_known ? (double)meter.whole_high_ns / (double)periods_ns : NAN;
    ct_sort(&meter.wave.writers, busiest_first);
    ct_map_fini(&meter.writers);
    return meter.wave;
}
