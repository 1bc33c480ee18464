#include "support/scratch.h"
#include "support/story.h"

#include <criterion/criterion.h>
#include <math.h>

Test(query, figures_and_rows_equal_those_taken_sample_by_sample)
{
    for (uint64_t seed = 1; seed <= 24; seed++) {
        struct story *story = story_new(seed);
        story->model->history.budget = SIZE_MAX / 2;
        for (int chapter = 0; chapter < 4; chapter++) {
            story_tell(story, random_below(&story->seed, 300), seed % 4 ? 6 : 30);
            story_snapshot(story);
            story_check_figures(story, story->model, ct_model_range(story->model));
            for (int i = 0; i < 6; i++)
                story_check_figures(story, story->model, story_range(story));
            story_check_rows(story, story->model, story_range(story));
        }
        story_free(story);
    }
}

Test(query, snapshots_and_the_whole_stay_exact_when_the_detail_is_gone)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct story *story = story_new(seed);
        struct ct_model *model = story->model;
        int64_t times[12];
        model->history.budget = 64 << 10;
        for (size_t i = 0; i < CT_COUNT(times); i++) {
            story_tell(story, 1 + random_below(&story->seed, 200), 20);
            times[i] = story_snapshot(story);
        }
        ct_rows rows = { 0 };
        cr_assert_not(ct_query_rows(model, story->tracks[0], ct_model_range(model), &rows));
        ct_rows_free(&rows);
        story_check_figures(story, model, ct_model_range(model));
        for (size_t i = 0; i < CT_COUNT(times); i++)
            for (size_t j = i; j < CT_COUNT(times); j++)
                story_check_figures(story, model, (struct ct_range){ times[i], times[j] });
        story_free(story);
    }
}

static const struct ct_track *declare(struct ct_model *model, struct ct_signal signal)
{
    struct ct_def *def = ct_catalog_declare(&model->catalog, &signal, "test");
    return ct_catalog_track(&model->catalog, def, NULL, NULL);
}

static void feed(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                 uint64_t value)
{
    ct_model_feed(model, track, &(struct ct_sample){ time_ns, .value.u = value }, 1, 0);
}

Test(query, memory_is_bounded_and_a_range_inside_lost_detail_is_an_estimate)
{
    struct ct_model *model = ct_model_new();
    const struct ct_track *track = declare(model, (struct ct_signal){ "c", .kind = CT_COUNTER });
    model->history.budget = 64 << 10;
    for (int64_t i = 0; i <= 200000; i++) {
        feed(model, track, i * CT_MS, (uint64_t)i * 3);
        if (i % 20 == 0)
            ct_history_seal(&model->history);
    }
    cr_expect_leq(model->history.bytes, model->history.budget);
    struct ct_figures whole = ct_query_figures(model, track, ct_model_range(model));
    struct ct_figures part =
        ct_query_figures(model, track, (struct ct_range){ 1234567890, 40123456789 });
    cr_expect(whole.quality == CT_EXACT && whole.total == 600000);
    cr_expect(part.quality == CT_ESTIMATED && fabsl(part.mean - 3000) < 1e-6);
    ct_model_free(model);
}

Test(query, a_state_with_too_many_values_pools_the_rest)
{
    struct ct_model *model = ct_model_new();
    const struct ct_track *track =
        declare(model, (struct ct_signal){ "s", .kind = CT_STATE, .max_states = 3 });
    for (int64_t i = 0; i <= 10; i++)
        feed(model, track, i, (uint64_t)i * 40); /* both small values and large ones */
    model->end_ns = 10;
    struct ct_figures figures = ct_query_figures(model, track, ct_model_range(model));
    cr_assert_eq(figures.states.count, 4);
    cr_expect(figures.states.at[0].value == CT_POOLED && figures.states.at[0].time_ns == 7);
    ct_figures_fini(&figures);
    ct_model_free(model);
}
