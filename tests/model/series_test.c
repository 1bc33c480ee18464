#include "model/series.h"

#include "support/reference.h"
#include "support/scratch.h"
#include "support/script.h"
#include "support/story.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>

enum {
    BINS = 120
};

/* The number of the known samples in some bins, and a gauge's figures there. */
static struct ct_bin naive_bin(const ct_samples *truth, int64_t from_ns, int64_t to_ns)
{
    static const struct ct_signal gauge = { .kind = CT_GAUGE, .type = CT_SIGNED };
    struct reference expected = compute_reference(&(struct ct_catalog){}, &gauge, truth,
                                                  (struct ct_range){ from_ns, to_ns });
    return (struct ct_bin){ (double)expected.min, (double)expected.max, (double)expected.mean,
                            .count = (uint32_t)expected.count };
}

Test(series, a_slow_track_among_fast_ones_is_drawn_without_their_samples)
{
    struct ct_model *model = ct_model_new();
    struct ct_track *fast = script_track(model, NULL, "fast", .kind = CT_GAUGE);
    struct ct_track *slow = script_track(model, NULL, "slow", .kind = CT_GAUGE);
    for (int64_t i = 0; i < 33 * CT_CHUNK_ROWS; i++) {
        script_feed(model, fast, i * CT_US, { 1 });
        if (i % CT_CHUNK_ROWS == 0)
            script_feed(model, slow, i * CT_US, { (uint64_t)i / CT_CHUNK_ROWS });
    }
    ct_each(leaf, &model->history.roots.at[0].children)
        leaf->slots.count = 0;
    struct ct_bin bins[30];
    ct_query_series(model, slow, 0, CT_CHUNK_ROWS * CT_US, bins, CT_COUNT(bins));
    for (size_t i = 0; i < CT_COUNT(bins); i++)
        cr_expect(bins[i].count == 1 && bins[i].last.u == i + 1, "bin %zu", i);
    ct_model_free(model);
}

Test(series, bins_over_samples_are_exact)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct story *story = story_new(seed);
        story_tell(story, 30, 40);
        struct ct_range range = story_range(story);
        int64_t step_ns = (range.to_ns - range.from_ns) / BINS + 1;
        struct ct_bin gauge[BINS], events[BINS], spans[BINS];
        ct_query_series(story->model, story->tracks[STORY_SIGNED], range.from_ns, step_ns, gauge,
                        BINS);
        ct_query_series(story->model, story->tracks[STORY_EVENT], range.from_ns, step_ns, events,
                        BINS);
        ct_query_series(story->model, story->tracks[STORY_SPAN], range.from_ns, step_ns, spans,
                        BINS);
        for (int64_t i = 0; i < BINS; i++) {
            struct ct_range step = { range.from_ns + i * step_ns,
                                     range.from_ns + (i + 1) * step_ns };
            struct ct_bin bin = naive_bin(&story->truth[STORY_SIGNED], step.from_ns,
                                          CT_MIN(step.to_ns, story->now_ns));
            struct ct_figures span =
                ct_query_figures(story->model, story->tracks[STORY_SPAN], step);
            bool agrees =
                gauge[i].count == bin.count &&
                (!bin.count || (gauge[i].low == bin.low && gauge[i].high == bin.high &&
                                fabs(gauge[i].mean - bin.mean) < 1e-6)) &&
                events[i].mean ==
                    naive_bin(&story->truth[STORY_EVENT], step.from_ns, step.to_ns).count &&
                (step.to_ns > story->now_ns ||
                 fabs(spans[i].mean * (double)step_ns - (double)span.covered_ns) < 1e-3);
            if (!agrees)
                cr_assert_fail("story %" PRIu64 ", bin %" PRId64, seed, i);
        }
        story_free(story);
    }
}

Test(series, bins_over_summaries_are_right_to_within_two_steps)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct story *story = story_new(seed);
        const ct_samples *truth = &story->truth[STORY_SIGNED];
        story_tell(story, 600, 20);
        struct ct_range range = story_range(story);
        int64_t step_ns = (range.to_ns - range.from_ns) / BINS + 1;
        struct ct_bin bins[BINS];
        ct_query_series(story->model, story->tracks[STORY_SIGNED], range.from_ns, step_ns, bins,
                        BINS);
        for (int64_t i = 2; i < BINS; i++) {
            int64_t from_ns = range.from_ns + i * step_ns;
            struct ct_bin own = naive_bin(truth, from_ns, from_ns + step_ns);
            struct ct_bin near = naive_bin(truth, from_ns - 2 * step_ns, from_ns + 3 * step_ns);
            bool shows_high = !own.count, shows_low = !own.count;
            for (const struct ct_bin *bin = bins + i - 2; bin <= bins + i; bin++) {
                shows_high |= bin->quality != CT_MISSING && bin->high >= own.high;
                shows_low |= bin->quality != CT_MISSING && bin->low <= own.low;
            }
            if (!shows_high || !shows_low ||
                (bins[i].count && (bins[i].high > near.high || bins[i].low < near.low)))
                cr_assert_fail("story %" PRIu64 ", bin %" PRId64, seed, i);
        }
        double events = 0;
        ct_query_series(story->model, story->tracks[STORY_EVENT], -1, story->now_ns / BINS + 2,
                        bins, BINS);
        for (size_t i = 0; i < BINS; i++)
            events += bins[i].mean;
        cr_expect_float_eq(events, naive_bin(&story->truth[STORY_EVENT], -1, CT_FOREVER).count,
                           1e-6);
        story_free(story);
    }
}

static void check_spike(struct ct_signal signal, size_t budget)
{
    enum {
        SAMPLES = 100000,
        SPIKE = 31337
    };
    struct ct_model *model = ct_model_new();
    struct ct_def *def = ct_catalog_declare(&model->catalog, &signal, "test");
    const struct ct_track *track = ct_catalog_track(&model->catalog, def, NULL, NULL);
    uint64_t seed = 1, total = 0;
    model->history.budget = budget;
    for (int64_t i = 0; i < SAMPLES; i++) {
        uint64_t value = i == SPIKE ? 1000 : (uint64_t)i % 5;
        total += value;
        struct ct_sample sample = { i * CT_SECOND,
                                    .value.u = signal.kind == CT_COUNTER ? total : value };
        ct_model_feed(model, track, &sample, 1, 0);
        if (i % 40 == 0)
            ct_history_seal(&model->history);
    }
    for (int64_t step_ns = CT_MS; step_ns < SAMPLES * CT_SECOND; step_ns += step_ns / 3) {
        struct ct_bin bins[BINS];
        int64_t before_ns = 1 + (int64_t)random_below(&seed, (uint64_t)(BINS * step_ns));
        ct_query_series(model, track, SPIKE * CT_SECOND - before_ns, step_ns, bins, BINS);
        double high = 0;
        for (size_t i = 0; i < BINS; i++)
            high = bins[i].quality == CT_MISSING ? high : fmax(high, bins[i].high);
        cr_expect_eq(high, 1000, "%s peaks at %g with steps of %" PRId64, signal.name, high,
                     step_ns);
    }
    ct_model_free(model);
}

Test(series, a_spike_of_one_sample_shows_at_every_zoom_even_once_the_detail_is_gone)
{
    for (size_t budget = 64 << 10; budget <= 64 << 20; budget <<= 10) {
        check_spike((struct ct_signal){ "gauge", .kind = CT_GAUGE }, budget);
        check_spike((struct ct_signal){ "averaged", .kind = CT_GAUGE, .flags = CT_AVERAGED },
                    budget);
        check_spike((struct ct_signal){ "counter", .kind = CT_COUNTER }, budget);
        check_spike((struct ct_signal){ "state", .kind = CT_STATE }, budget);
    }
}
