#include "model/profile.h"
#include "support/scratch.h"
#include "support/script.h"

#include <criterion/criterion.h>

static void expect_same(const struct ct_profile *moved, const struct ct_profile *fresh)
{
    cr_assert_arr_eq(&moved->whole, &fresh->whole, sizeof fresh->whole);
    cr_assert(moved->lost == fresh->lost && moved->forgotten == fresh->forgotten);
    cr_assert_eq(moved->stacks.count, fresh->stacks.count);
    for (enum ct_profile_cut cut = 0; cut < CT_PROFILE_CUTS; cut++) {
        ct_profile_rows a = ct_profile_cut(moved, cut), b = ct_profile_cut(fresh, cut);
        cr_assert_eq(a.count, b.count);
        for (size_t i = 0; i < a.count; i++) {
            cr_assert_eq(a.at[i].key, b.at[i].key);
            cr_assert_arr_eq(&a.at[i].total, &b.at[i].total, sizeof b.at[i].total);
        }
        ct_vec_free(&a);
        ct_vec_free(&b);
    }
}

static void wander(const char *name, size_t history_bytes)
{
    uint64_t seed = 1;
    struct ct_model *model = ct_model_new();
    model->history.budget = history_bytes;
    struct ct_track *track = script_track(model, NULL, name, .kind = CT_EVENT, .flags = CT_PROFILE);
    for (int64_t i = 1; i <= 3000; i++) {
        script_feed(model, track, i * 10 * CT_MS, { 1 + random_below(&seed, CT_WAIT_PIECE_NS) },
                    .field[0] = (int64_t)random_below(&seed, 2), .quality = i % 97 ? 0 : CT_MISSING,
                    .place = (uint32_t)(i / 100 + 1), .tid = (uint32_t)random_below(&seed, 40));
        if (i % 10 == 0)
            ct_history_seal(&model->history);
    }
    struct ct_range range = ct_model_range(model);
    struct ct_profile moved = ct_query_profile(model, track, range);
    cr_assert_eq(moved.forgotten > 0, history_bytes > 0);
    for (int i = 0; i < 200; i++) {
        if (i % 20 == 19)
            range.from_ns = (int64_t)random_below(&seed, 10 * CT_SECOND);
        range.to_ns = (int64_t)random_below(&seed, 32 * CT_SECOND);
        ct_profile_move(&moved, model, range);
        struct ct_profile fresh = ct_query_profile(model, track, range);
        expect_same(&moved, &fresh);
        ct_profile_fini(&fresh);
    }
    ct_profile_fini(&moved);
    ct_model_free(model);
}

Test(profile_range, one_that_is_moved_equals_one_that_is_made_anew)
{
    wander("profile.cpu", 0);
}

Test(profile_range, waits_are_cut_at_the_new_end)
{
    wander(CT_WAITING, 0);
}

Test(profile_range, what_history_has_forgotten_is_counted_once)
{
    wander("profile.cpu", 30000);
}
