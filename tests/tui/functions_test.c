/* Profiles and timed calls from a model filled by hand: their figures, and the Functions screen. */
#include "model/calls.h"
#include "model/profile.h"
#include "support/scratch.h"
#include "support/screen.h"

#include <criterion/criterion.h>

TestSuite(functions, .fini = screen_close);

/* Frames are separated by spaces, outermost first. */
static uint32_t stack_of(struct ct_model *model, const char *frames)
{
    char *copy = ct_strdup(frames), *rest = copy;
    uint32_t stack = 0;
    for (const char *name; (name = strsep(&rest, " "));) {
        uint32_t code = ct_catalog_add_place(&model->catalog);
        ct_catalog_name_place(&model->catalog, code,
                              &(struct ct_location){ name, "job", "job.c", 7 });
        stack = stack ? ct_catalog_add_stack(&model->catalog, stack, code) : code;
    }
    free(copy);
    return stack;
}

/* `calm` runs for 750 ms, and then `spike` for 250. A wait lasts from 100 ms to 900. */
static struct ct_app *open_profiled(void)
{
    struct ct_app *app = screen_open("job");
    struct ct_model *model = app->model;
    struct ct_track *running =
        script_track(model, NULL, "profile.pc", .kind = CT_EVENT, .flags = CT_PROFILE);
    struct ct_track *waiting =
        script_track(model, NULL, CT_WAITING, "ns", .kind = CT_EVENT, .flags = CT_PROFILE);
    uint32_t calm = stack_of(model, "main calm"),
             spike = stack_of(model, "main walk walk spike;\033[2J");
    for (int ms = 1; ms <= 1000; ms++)
        script_feed(model, running, ms * CT_MS, .place = ms <= 750 ? calm : spike, .tid = 7,
                    .cpu_1 = 1);
    script_feed(model, waiting, 900 * CT_MS, .value.i = 800 * CT_MS, .field[0] = 1,
                .place = stack_of(model, "main lock"));
    return app;
}

static void select_stretch(struct ct_app *app, int from_ms, int to_ms)
{
    screen_text(app, 120, 30);
    ct_view_set_cursor(&app->view, 0, from_ms * CT_MS);
    ct_view_set_cursor(&app->view, 1, to_ms * CT_MS);
}

Test(functions, the_screen_answers_for_the_selected_stretch)
{
    struct ct_app *app = open_profiled();
    screen_text(app, 120, 30);
    screen_press(app, "4j");
    const char *text = screen_text(app, 120, 30);
    expect_has(text, "75.0%  75.0%  calm");
    expect_has(text, "        25.0%  walk");
    expect_has(text, "25.0% walk");
    select_stretch(app, 700, 800);
    expect_has(screen_text(app, 120, 30), "50.0%  50.0%  calm");
    screen_press(app, "vv");
    expect_has(screen_text(app, 120, 30), "100 ms       1  lock < main");
    screen_press(app, "VVAspike*\r");
    expect_lacks(screen_text(app, 120, 30), "calm");
}

Test(functions, the_flame_graph_is_to_scale_and_zooms)
{
    struct ct_app *app = open_profiled();
    screen_text(app, 44, 12);
    screen_press(app, "4\r");
    expect_has(screen_text(app, 44, 12), "│                               walk       │\n"
                                         "│ >calm                         walk       │\n"
                                         "│ main                                     │\n");
    ct_app_input(app, (struct ct_input){ .key = CT_KEY_RIGHT });
    screen_press(app, "\r");
    expect_has(screen_text(app, 44, 12),
               "│ >walk                                    │\n│ 25.0%, self 0.0%  walk");
    screen_press(app, "\033");
    expect_has(screen_text(app, 44, 12), "calm");
}

Test(functions, stacks_survive_a_file_and_a_cut_of_it)
{
    script_save(open_profiled()->model, "p.ct");
    cr_expect_str_eq(run_ok("countertop export p.ct@700ms..800ms --format recording -o cut.ct; "
                            "countertop export cut.ct --format folded"),
                     "main;calm 50\nmain;walk;walk;spike:␛[2J 50\n");
}

static struct ct_track *add_calls(struct ct_model *model, uint64_t seed, int64_t *lengths,
                                  size_t count)
{
    struct ct_track *track = script_track(model, NULL, "func.step", .kind = CT_SPAN);
    for (size_t i = 0; i < count; i++) {
        lengths[i] = i == 400 ? 900 * CT_US : (int64_t)random_below(&seed, 1 << (4 + i % 15));
        script_span(model, track, (int64_t)(i + 1) * CT_MS, (int64_t)(i + 1) * CT_MS + lengths[i]);
    }
    return track;
}

static int shortest_first(const void *a, const void *b)
{
    return ct_order(*(const int64_t *)a, *(const int64_t *)b);
}

Test(functions, percentiles_are_within_one_percent)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct ct_model *model = ct_model_new();
        int64_t lengths[1000];
        struct ct_track *track = add_calls(model, seed, lengths, CT_COUNT(lengths));
        struct ct_calls calls = ct_query_calls(model, track, ct_model_range(model));
        qsort(lengths, CT_COUNT(lengths), sizeof *lengths, shortest_first);
        cr_expect_float_eq(calls.median / (double)lengths[499], 1, 0.01);
        cr_expect_float_eq(calls.p99 / (double)lengths[989], 1, 0.01);
        cr_expect_eq(calls.period, CT_MS);
        for (size_t bin = 0; bin < CT_CALL_BINS; bin++)
            calls.count -= calls.bins[bin];
        cr_expect_eq(calls.count, 0);
        ct_model_free(model);
    }
}

Test(functions, enter_goes_to_the_longest_call)
{
    struct ct_app *app = screen_open("job");
    int64_t lengths[1000];
    struct ct_track *track = add_calls(app->model, 1, lengths, CT_COUNT(lengths));
    screen_text(app, 120, 30);
    screen_press(app, "4\r");
    cr_expect_eq(app->screen->class, &ct_scope_screen);
    cr_expect_eq(app->view.cursors[0], 401 * CT_MS);
    cr_expect_eq(app->view.cursors[1], 401 * CT_MS + 900 * CT_US);
    cr_expect_eq(ct_scope_selected(&app->scope), track);
}

Test(functions, any_keys_at_any_size_do_no_harm)
{
    static const char keys[] = "vvVEjk\r\033ab+-44";
    struct ct_app *app = open_profiled();
    int64_t lengths[500];
    uint64_t seed = 3;
    add_calls(app->model, 1, lengths, CT_COUNT(lengths));
    for (int i = 0; i < 1500; i++) {
        screen_text(app, 1 + (int)random_below(&seed, 140), 1 + (int)random_below(&seed, 40));
        ct_app_input(
            app, (struct ct_input){ .key = (uint32_t)keys[random_below(&seed, sizeof keys - 1)] });
    }
    screen_press(app, "4");
    expect_has(screen_text(app, 120, 30), "Functions");
}
