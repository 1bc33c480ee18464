#include "model/presence.h"
#include "support/scratch.h"
#include "support/story.h"

#include <criterion/criterion.h>

static struct ct_track *add_thread(struct ct_model *model, size_t number)
{
    struct ct_def *def =
        ct_catalog_declare(&model->catalog, &(struct ct_signal){ "g", .kind = CT_GAUGE }, "test");
    return ct_catalog_track(&model->catalog, def, ct_show("thread:%zu", number).text, NULL);
}

/* Each run has two threads. One is written once, at the start, and the other all through. */
static void add_run(struct ct_model *model, uint64_t *seed)
{
    size_t number = model->catalog.runs.count;
    int64_t now_ns = model->end_ns + 1;
    ct_each(track, &model->catalog.tracks)
        ct_model_interrupt(model, *track, model->end_ns, CT_EDGE_GONE);
    ct_catalog_put_run(&model->catalog, &(struct ct_run){ number + 1, .start_ns = now_ns });
    struct ct_track *quiet = add_thread(model, 2 * number);
    struct ct_track *busy = add_thread(model, 2 * number + 1);
    ct_model_feed(model, quiet, &(struct ct_sample){ ++now_ns, .value.u = 1 }, 1, 0);
    for (size_t left = 1 + random_below(seed, 30); left--;) {
        ct_model_feed(model, busy, &(struct ct_sample){ now_ns += 10, .value.u = left }, 1, 0);
        if (!random_below(seed, 4))
            ct_history_seal(&model->history);
    }
}

Test(presence, every_track_that_exists_in_a_range_is_found_and_few_others)
{
    for (uint64_t round = 1; round <= 4; round++) {
        uint64_t seed = round;
        struct ct_model *model = ct_model_new();
        bool keeps_detail = round % 2;
        model->history.budget = keeps_detail ? SIZE_MAX / 2 : 1;
        while (model->catalog.runs.count < 150)
            add_run(model, &seed);
        for (int i = 0; i < 100; i++) {
            struct ct_range range = { (int64_t)random_below(&seed, (size_t)model->end_ns), 0 };
            range.to_ns = range.from_ns + (int64_t)random_below(&seed, 100);
            ct_tracks found = ct_tracks_during(model, range);
            size_t next = 0;
            ct_each(track, &model->catalog.tracks) {
                bool is_found = next < found.count && found.at[next] == *track;
                struct ct_figures figures = ct_query_figures(model, *track, range);
                cr_assert(is_found || !figures.exists, "%s", (*track)->instance);
                next += is_found;
                ct_figures_fini(&figures);
            }
            cr_assert_eq(next, found.count);
            cr_assert(!keeps_detail || found.count < 30, "%zu", found.count);
            ct_vec_free(&found);
        }
        ct_model_free(model);
    }
}

Test(presence, tracks_and_runs_beyond_the_limits_are_refused_and_told_of)
{
    struct ct_model *model = ct_model_new();
    struct ct_catalog *catalog = &model->catalog;
    struct ct_def *def = add_thread(model, 0)->def;
    while (catalog->tracks.count < CT_MAX_TRACKS)
        ct_catalog_track(catalog, def, ct_show("%zu", catalog->tracks.count).text, NULL);
    ct_extend(&catalog->runs, CT_MAX_RUNS);
    cr_assert(add_thread(model, 0) && !catalog->statuses.count);

    cr_expect_null(add_thread(model, 1));
    ct_catalog_put_run(catalog, &(struct ct_run){ .id = 1 });
    cr_expect_eq(catalog->runs.count, CT_MAX_RUNS);
    cr_assert_eq(catalog->statuses.count, 2);
    cr_expect_str_eq(catalog->statuses.at[0].cause,
                     "only the first 262144 instances of signals are kept");
    cr_expect_str_eq(catalog->statuses.at[1].cause, "only the first 16384 runs are kept");
    ct_model_free(model);
}
