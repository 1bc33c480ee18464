#include "support/scratch.h"
#include "support/screen.h"

#include <criterion/criterion.h>
#include <unistd.h>

TestSuite(screens, .fini = screen_close);

#define PERCENT .unit = "%", .kind = CT_GAUGE, .type = CT_REAL, .flags = CT_AVERAGED, .high = 100
#define VARIABLE .kind = CT_GAUGE, .type = CT_SIGNED, .flags = CT_PINNED

static void add_cores(struct ct_model *model, int count, int packages)
{
    struct ct_def *def = ct_catalog_declare(
        &model->catalog, &(struct ct_signal){ .name = "cpu.busy", PERCENT }, "cpu");
    for (int i = 0; i < count; i++) {
        struct ct_track *track =
            ct_catalog_track(&model->catalog, def, ct_show("cpu%d", i).text,
                             ct_show("package%d/core%d", i % packages, i / 2).text);
        script_feed(model, track, 100 * CT_MS, .value.f = 100);
    }
}

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

Test(screens, every_core_is_shown_or_counted)
{
    static const int cases[][4] = { { 512, 2, 80, 24 }, { 512, 16, 80, 24 }, { 512, 512, 80, 24 },
                                    { 96, 2, 80, 24 },  { 256, 4, 160, 45 }, { 4096, 8, 80, 24 },
                                    { 512, 2, 30, 10 } };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct ct_app *app = screen_open(NULL);
        add_cores(app->model, cases[i][0], cases[i][1]);
        const char *text = screen_text(app, cases[i][2], cases[i][3]);
        int shown = count_of(text, "▇");
        cr_expect(shown == cases[i][0] ||
                      (i >= 5 && strstr(text, ct_show(" %d more", cases[i][0] - shown).text)),
                  "%d shown:\n%s", shown, text);
        if (!i)
            expect_has(text, "package1");
        screen_close();
    }
}

Test(screens, a_core_has_a_bar_that_warms_and_one_that_is_gone_is_not_idle)
{
    struct ct_app *app = screen_open(NULL);
    add_cores(app->model, 2, 1);
    ct_model_interrupt(app->model, ct_find_track(&app->model->catalog, "cpu.busy", "cpu1"),
                       100 * CT_MS, CT_EDGE_GONE);
    const char *text = screen_text(app, 30, 12);
    expect_has(text, "│ cpu0 ■■■■■■■■■■■■■■ 100.0% │\n"
                     "│ cpu1 off                   │\n");
    cr_expect_eq(screen_find(app, "■")->role, CT_ROLE_HEAT);
    cr_expect_eq(screen_find(app, "■ 100")->role, CT_ROLE_HEAT + CT_HEAT_STEPS - 1);
}

Test(screens, a_counter_says_how_it_falls_short)
{
    struct ct_app *app = screen_open("job");
    struct ct_model *model = app->model;
    struct ct_track *never = script_track(model, NULL, "perf.cycles");
    struct ct_track *shared =
        script_track(model, NULL, "perf.branches", .fields = { CT_FIELD_COUNTED });
    script_count(model, script_track(model, NULL, "perf.page-faults", .caveat = "user mode only"),
                 0, 100 * CT_MS, 5);
    script_feed(model, never, 0);
    script_feed(model, never, 100 * CT_MS, .quality = CT_MISSING);
    script_feed(model, shared, 0);
    script_feed(model, shared, 100 * CT_MS, .value.u = 140000, .field = { 700000 },
                .quality = CT_ESTIMATED);
    const char *text = screen_text(app, 80, 24);
    expect_has(text, "cycles                     not counted");
    expect_has(text, "~1.40 M/s");
    expect_has(text, "ran 70%");
    expect_has(text, "user mode only");
    expect_has(screen_text(app, 44, 24), "* user mode only");
}

/* The rows of the scope's plot in which there are dots. */
static int rows_with_dots(struct ct_app *app)
{
    struct ct_rect plot = app->scope.plot;
    int rows = 0;
    for (int y = plot.y; y < plot.y + plot.height; y++) {
        bool has_dots = false;
        for (int x = plot.x; x < plot.x + plot.width; x++)
            has_dots |= ct_cell_at(&app->canvas, x, y)->character >> 8 == 0x28;
        rows += has_dots;
    }
    return rows;
}

Test(screens, a_spike_of_one_sample_shows_at_every_zoom)
{
    enum {
        SAMPLES = 200000,
        SPIKE = 123457
    };
    struct ct_app *app = screen_open("job");
    struct ct_track *track = script_track(app->model, NULL, "var.depth", VARIABLE);
    for (int i = 0; i < SAMPLES; i++) {
        script_feed(app->model, track, i * CT_MS, .value.i = i == SPIKE ? 1000 : 0);
        if (i % 500 == 0)
            ct_history_seal(&app->model->history);
    }
    screen_press(app, "2");
    ct_view_go_to(&app->view, app->model, SPIKE * CT_MS + 500 * CT_US);
    app->view.step_ns = 10 * CT_US;
    for (int zoom = 0; zoom < 25; zoom++) {
        const char *text = screen_text(app, 100, 20);
        cr_expect_eq(rows_with_dots(app), app->scope.plot.height, "%s", text);
        expect_has(text, "1000┤");
        screen_press(app, "-");
    }
}

static struct ct_app *open_square_wave(void)
{
    struct ct_app *app = screen_open("job");
    struct ct_track *wave = script_track(app->model, NULL, "var.wave", .kind = CT_GAUGE,
                                         .type = CT_SIGNED, .flags = CT_PINNED | CT_TRACED);
    struct ct_track *mode =
        script_track(app->model, NULL, "var.mode", .kind = CT_STATE, .flags = CT_PINNED);
    ct_catalog_label(&app->model->catalog, mode->def, 0, "IDLE");
    ct_catalog_label(&app->model->catalog, mode->def, 1, "RUN\033[2J");
    for (int i = 0; i <= 3000; i++) {
        script_feed(app->model, wave, i * (10 * CT_MS), .value.i = i % 200 < 50 ? 8 : 0);
        script_feed(app->model, mode, i * (10 * CT_MS), .value.i = i >= 2500);
    }
    screen_text(app, 140, 30);
    return app;
}

Test(screens, the_cursors_measure_what_lies_between_them)
{
    struct ct_app *app = open_square_wave();
    screen_press(app, "2");
    ct_view_set_cursor(&app->view, 0, 20 * CT_SECOND - 1);
    ct_view_set_cursor(&app->view, 1, 28 * CT_SECOND - 1);
    const char *text = screen_text(app, 140, 30);
    expect_has(text, "A→B 8.00 s");
    expect_has(text, "0           2           8           4     0.50 Hz       25.0%");
    expect_has(text, "RUN␛[2J");
    screen_press(app, "j");
    expect_has(screen_text(app, 140, 30), "62.5%");
    screen_press(app, "5");
    expect_has(screen_text(app, 140, 30), "8.00 s from 00:00:19.9");
}

Test(screens, a_trigger_holds_a_wave_still_while_time_moves_on)
{
    struct ct_app *app = open_square_wave();
    screen_press(app, "2++trising 4 normal\r");
    screen_text(app, 140, 30);
    struct ct_track *wave = app->scope.channels.at[0];
    for (int i = 3001; i < 3500; i++) {
        script_feed(app->model, wave, i * (10 * CT_MS), .value.i = i % 200 < 50 ? 8 : 0);
        if (i % 37 == 0) {
            screen_text(app, 140, 30);
            cr_expect_eq((app->scope.to_ns - app->view.dots * app->view.step_ns * 3 / 4) %
                             (2 * CT_SECOND),
                         0);
        }
    }
    screen_press(app, "t\025sideways 4\r");
    expect_has(screen_text(app, 140, 30), "sideways");
    cr_expect_not_null(app->dialog);
}

Test(screens, a_held_picture_stays_and_a_scrolled_one_equals_a_fresh_one)
{
    struct ct_app *app = open_square_wave();
    screen_press(app, "2 ");
    char *held = ct_strdup(screen_text(app, 140, 30));
    script_feed(app->model, app->scope.channels.at[0], 33 * CT_SECOND, .value.i = 3);
    cr_expect_str_eq(screen_text(app, 140, 30), held);
    screen_press(app, " ");
    ct_replace(&held, screen_text(app, 140, 30));
    ct_strips_fini(&app->strips);
    cr_expect_str_eq(screen_text(app, 140, 30), held);
    free(held);
}

Test(screens, a_prepared_zoom_looks_the_same_and_reads_no_history)
{
    for (const char *const *key = (const char *const[]){ "+", "-", NULL }; *key; key++) {
        char *pictures[2];
        for (int prepares = 0; prepares < 2; prepares++) {
            struct ct_app *app = open_square_wave();
            screen_press(app, "2");
            screen_text(app, 80, 24);
            enum ct_feed feed = app->engine->feed;
            app->engine->feed = CT_FEED_FILE;
            for (size_t turn = 0; prepares && turn < ct_scope_preparations(app); turn++)
                ct_scope_prepare(app, turn);
            app->engine->feed = feed;
            if (prepares)
                ct_history_fini(&app->model->history);
            screen_press(app, *key);
            pictures[prepares] = ct_strdup(screen_text(app, 80, 24));
            screen_close();
        }
        cr_expect_str_eq(pictures[0], pictures[1]);
        free(pictures[0]);
        free(pictures[1]);
    }
}

Test(screens, the_delta_is_since_the_latest_snapshot)
{
    struct ct_app *app = screen_open("job");
    struct ct_track *track = script_track(app->model, NULL, "probe.frames");
    script_count(app->model, track, 0, CT_SECOND, 100);
    ct_catalog_add_note(&app->model->catalog, CT_SNAPSHOT, CT_SECOND, "before", NULL);
    script_feed(app->model, track, 3 * CT_SECOND, .value.u = 350);
    screen_press(app, "d");
    const char *text = screen_text(app, 120, 30);
    expect_has(text, "A: 1.00 s to snapshot before");
    expect_has(text, "100 /s       125 /s");
    expect_has(text, "+25.0%  250");
}

Test(screens, long_names_can_be_told_apart_and_no_figure_is_cut_on_a_narrow_screen)
{
    struct ct_app *app = screen_open("job");
    for (int i = 0; i < 2; i++)
        script_count(app->model,
                     script_track(app->model, NULL,
                                  ct_show("probe.a_name_that_goes_on_and_on_and_on_to_%d", i).text,
                                  .unit = "B"),
                     0, CT_SECOND, 50000);
    for (const char *key = "56"; *key; key++) {
        screen_press(app, ct_show("%c", *key).text);
        for (int width = 80; width < 130; width++) {
            const char *text = screen_text(app, width, 17);
            cr_expect(strstr(text, "_to_0 ") && strstr(text, "_to_1 "), "%s", text);
            cr_expect_not(strstr(text, "… ") || strstr(text, "…│"), "%s", text);
        }
    }
}

Test(screens, processes_are_ranked_by_their_last_second)
{
    struct ct_app *app = screen_open(NULL);
    struct ct_track *track = script_track(app->model, NULL, "process.busy", .kind = CT_EVENT);
    for (int poll = 1; poll <= 30; poll++) {
        script_feed(app->model, track, poll * (100 * CT_MS), .value.u = poll < 15 ? 100 * CT_MS : 0,
                    .text = "was\nbusy", .tid = 7);
        script_feed(app->model, track, poll * (100 * CT_MS), .value.u = 25 * CT_MS,
                    .text = "steady", .tid = 8);
    }
    const char *text = screen_text(app, 80, 24);
    expect_has(text, "8 steady           root        25.0");
    cr_expect_lt(screen_find(app, "steady"), screen_find(app, "was␊busy"));
}

/* Whatever is pressed at whatever size, nothing is drawn outside the canvas or read after it is
 * freed, and no control character reaches it. */
static size_t selected_among(struct ct_list *list, const char *rows)
{
    ct_row_keys keys = { 0 };
    for (const char *row = rows; *row; row++)
        ct_push(&keys, (uint64_t)*row);
    ct_list_follow(list, &keys);
    ct_list_place(list, (struct ct_rect){ 0, 0, 10, 10 }, strlen(rows));
    return list->selected;
}

Test(screens, a_selection_follows_its_row_once_it_is_shown_and_until_it_is_moved)
{
    struct ct_list list = { .hides_selection = true };
    cr_expect(selected_among(&list, "abc") == 0 && selected_among(&list, "bac") == 0);
    ct_list_act(&list, CT_ACT_DOWN);
    cr_expect_eq(selected_among(&list, "acb"), 2);
    ct_list_act(&list, CT_ACT_UP);
    cr_expect_eq(selected_among(&list, "bca"), 1);
    cr_expect_eq(selected_among(&list, "c"), 0);
    cr_expect_eq(selected_among(&list, ""), 0);
}

Test(screens, random_keys_clicks_and_sizes_do_no_harm)
{
    static const uint32_t others[] = { CT_KEY_CLICK,
                                       CT_KEY_RIGHT_CLICK,
                                       CT_KEY_WHEEL_UP,
                                       CT_KEY_WHEEL_DOWN,
                                       CT_KEY_ESCAPE,
                                       CT_KEY_ESCAPE,
                                       CT_KEY_BACKSPACE,
                                       U'界',
                                       '2',
                                       '3',
                                       '4',
                                       '5',
                                       '6',
                                       '7' };
    struct ct_app *app = open_square_wave();
    uint64_t seed = 1, presses = strtoull(ct_or(getenv("PRESSES"), "4000"), NULL, 10);
    size_t bindings = 1;
    while (ct_bindings[bindings].help)
        bindings++;
    cr_assert_eq(chdir(scratch("")), 0);
    add_cores(app->model, 70, 2);
    script_span(app->model,
                script_track(app->model, "a:1", "func.界", .kind = CT_SPAN, .flags = CT_PINNED),
                CT_SECOND, 29 * CT_SECOND);
    script_feed(app->model, script_track(app->model, NULL, "log.output", .kind = CT_EVENT),
                CT_SECOND, .text = "\033]0;界\a");
    script_feed(app->model,
                script_track(app->model, NULL, "var.huge", .kind = CT_GAUGE, .type = CT_REAL,
                             .flags = CT_PINNED),
                CT_SECOND, .value.f = 1e308);
    for (int width = 80, height = 24; presses--;) {
        if (!random_below(&seed, 10)) {
            width = 1 + (int)random_below(&seed, random_below(&seed, 2) ? 30 : 170);
            height = 1 + (int)random_below(&seed, random_below(&seed, 2) ? 10 : 50);
        }
        struct ct_input input = { random_below(&seed, 3)
                                      ? ct_bindings[random_below(&seed, bindings)].keys[0]
                                      : others[random_below(&seed, CT_COUNT(others))],
                                  .x = (int)random_below(&seed, (uint64_t)width),
                                  .y = (int)random_below(&seed, (uint64_t)height) };
        /* These write files. */
        if (input.key != 'r' && input.key != 'W' && (input.key != 's' || !random_below(&seed, 20)))
            ct_app_input(app, input);
        screen_text(app, width, height);
    }
    screen_press(app, "\033\033");
    app->toast_until_ns = 0;
    expect_has(screen_text(app, 100, 30), "? help");
}
