#include "tui/strips.h"

/* Samples can arrive this long after their time; beyond it, their source is a gap. */
#define UNSETTLED_NS (1200 * CT_MS)

enum {
    SWEEP_EVERY = 64
};

struct ct_strip {
    uint64_t key, frame;
    int64_t from_ns, step_ns;
    int64_t end_ns;     /* of the model, when it was last filled */
    int64_t settled_ns; /* bins that end by then will not change */
    struct ct_bin *bins;
};

static int64_t settled_time(struct ct_model *model, const struct ct_track *track)
{
    int64_t settled_ns =
        model->end_ns - UNSETTLED_NS - ct_run_at(&model->catalog, model->end_ns)->interval_ns;
    struct ct_point last;
    /* The bins after a track's last sample may be filled in from its next. */
    if (track->signal->kind <= CT_GAUGE && ct_query_point(model, track, model->end_ns, &last) &&
        last.quality != CT_MISSING &&
        (ct_looks_back(track->signal) || track->signal->flags & CT_SAMPLED))
        settled_ns = CT_MIN(settled_ns, last.time_ns);
    return settled_ns;
}

/* Moves the bins that are still good to their new places, and returns how many lead the strip. */
static size_t keep_bins(struct ct_strip *strip, int64_t from_ns, int64_t step_ns, size_t count)
{
    int64_t moved = (from_ns - strip->from_ns) / step_ns;
    if (strip->step_ns != step_ns || (from_ns - strip->from_ns) % step_ns || moved < 0 ||
        moved >= (int64_t)count)
        return 0;
    size_t kept =
        (size_t)CT_CLAMP((strip->settled_ns - from_ns) / step_ns, 0, (int64_t)count - moved);
    memmove(strip->bins, strip->bins + moved, kept * sizeof *strip->bins);
    return kept;
}

const struct ct_bin *ct_strip(struct ct_strips *strips, struct ct_model *model,
                              const struct ct_track *track, int64_t from_ns, int64_t step_ns,
                              size_t count, bool is_settled)
{
    /* Neighbouring zooms are kept apart, and distant ones take each other's place. */
    uint64_t octave = (uint64_t)__builtin_clzll((uint64_t)step_ns) % 8;
    uint64_t key = (uint64_t)track->id << 32 | count << 4 | octave << 1 | is_settled;
    uint32_t id = ct_map_get(&strips->index, key);
    if (!id) {
        ct_push(&strips->strips,
                (struct ct_strip){ key, .bins = ct_calloc(count + 1, sizeof(struct ct_bin)) });
        ct_map_put(&strips->index, key, id = (uint32_t)strips->strips.count);
    }
    struct ct_strip *strip = &strips->strips.at[id - 1];
    strip->frame = strips->frame;
    if (strip->from_ns == from_ns && strip->step_ns == step_ns &&
        (is_settled || strip->end_ns == model->end_ns))
        return strip->bins;
    size_t kept = keep_bins(strip, from_ns, step_ns, count);
    ct_query_series(model, track, from_ns + (int64_t)kept * step_ns, step_ns, strip->bins + kept,
                    count - kept);
    *strip = (struct ct_strip){ key,        strips->frame, from_ns,
                                step_ns,    model->end_ns, settled_time(model, track),
                                strip->bins };
    return strip->bins;
}

void ct_strips_sweep(struct ct_strips *strips)
{
    if (++strips->frame % SWEEP_EVERY)
        return;
    size_t kept = 0;
    ct_each(strip, &strips->strips) {
        bool is_used = strip->frame + SWEEP_EVERY > strips->frame;
        ct_map_put(&strips->index, strip->key, is_used ? (uint32_t)kept + 1 : 0);
        if (is_used)
            strips->strips.at[kept++] = *strip;
        else
            free(strip->bins);
    }
    strips->strips.count = kept;
}

void ct_strips_fini(struct ct_strips *strips)
{
    ct_each(strip, &strips->strips)
        free(strip->bins);
    ct_vec_free(&strips->strips);
    ct_map_fini(&strips->index);
}
