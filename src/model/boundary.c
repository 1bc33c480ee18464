#include "model/boundary.h"

#include <math.h>

/* A snapshot polls every source, and takes the time of the last to answer. */
#define SNAPSHOT_POLL_SPREAD_NS (50 * CT_MS)

static const struct ct_point no_point = { .quality = CT_MISSING };

static bool is_snapshot_poll(const struct ct_catalog *catalog, int64_t poll_ns, int64_t time_ns)
{
    if (time_ns - poll_ns > SNAPSHOT_POLL_SPREAD_NS)
        return false;
    ct_each(note, &catalog->notes)
        if (note->time_ns == time_ns && note->kind == CT_SNAPSHOT)
            return true;
    return false;
}

struct ct_boundary ct_boundary_make(const struct ct_catalog *catalog,
                                    const struct ct_signal *signal, struct ct_point before,
                                    struct ct_point after, int64_t time_ns)
{
    struct ct_boundary boundary = { time_ns, before, after, false };
    if (before.quality == CT_MISSING || after.quality == CT_MISSING || before.time_ns >= time_ns ||
        after.time_ns <= time_ns)
        return boundary;
    boundary.splits_interval = isfinite(ct_real_of(signal->type, after.value)) &&
                               !is_snapshot_poll(catalog, before.time_ns, time_ns);
    return boundary;
}

struct ct_boundary ct_query_boundary(struct ct_model *model, const struct ct_track *track,
                                     int64_t time_ns)
{
    const struct ct_signal *signal = track->signal;
    struct ct_point before, after;
    if (!ct_query_point(model, track, time_ns, &before))
        before = no_point;
    bool needs_next =
        before.quality != CT_MISSING && (ct_looks_back(signal) || ct_has_peaks(signal));
    if (!needs_next || !ct_query_next_point(model, track, time_ns, &after))
        after = no_point;
    return ct_boundary_make(&model->catalog, signal, before, after, time_ns);
}

ct_number ct_boundary_get_gain(const struct ct_boundary *boundary)
{
    const struct ct_point *before = &boundary->before, *after = &boundary->after;
    return (ct_number)(after->value.u - before->value.u) * (boundary->time_ns - before->time_ns) /
           (after->time_ns - before->time_ns);
}

/* The sample that a poll at the boundary would have given. */
static struct ct_sample interpolate_sample(const struct ct_boundary *boundary,
                                           const struct ct_signal *signal)
{
    const struct ct_point *before = &boundary->before, *after = &boundary->after;
    struct ct_sample sample = { boundary->time_ns, after->value, .depth = after->depth,
                                .quality = after->quality };
    if (signal->kind == CT_COUNTER && after->value.u != before->value.u) {
        sample.value.u = before->value.u + (uint64_t)roundl(ct_boundary_get_gain(boundary));
        sample.quality = CT_ESTIMATED;
    }
    return sample;
}

size_t ct_boundary_get_start(const struct ct_boundary *boundary, const struct ct_signal *signal,
                             struct ct_sample *sample)
{
    if (boundary->splits_interval && ct_is_interpolated(signal)) {
        *sample = interpolate_sample(boundary, signal);
        return 1;
    }
    size_t count = ct_point_resume(boundary->before, signal, boundary->time_ns, sample);
    if (ct_is_traced_counter(signal))
        sample->time_ns = boundary->time_ns;
    /* This sample is the value at one instant, so it is its own limit. */
    if (ct_has_peaks(signal) && !boundary->splits_interval)
        sample->field[1] = CT_MAX(sample->value.i, 1);
    if (signal->kind == CT_STATE)
        sample->edge = CT_EDGE_CLIPPED;
    /* An average is of the time before the range, and only marks where the next one starts. */
    if (signal->kind == CT_GAUGE && ct_looks_back(signal))
        sample->depth = CT_BRIEF;
    return count;
}

bool ct_boundary_get_end(const struct ct_boundary *boundary, const struct ct_signal *signal,
                         struct ct_sample *sample)
{
    if (!boundary->splits_interval)
        return false;
    if (ct_has_peaks(signal)) {
        /* It has no limit, which marks the maximum as sampled. */
        *sample = (struct ct_sample){ boundary->time_ns, boundary->before.value,
                                      .quality = boundary->before.quality };
        return true;
    }
    *sample = interpolate_sample(boundary, signal);
    return ct_is_interpolated(signal);
}
