/* Rules over models that are filled by hand. */
#include "base/aie.h"
#include "model/rules/judge.h"
#include "support/judging.h"
#include "support/scratch.h"

#include <math.h>

TestSuite(rules, .init = judging_set_up, .fini = judging_tear_down);

static const char *apply(enum ct_rule_kind kind, const char *rule)
{
    ct_strings_add(&brief.rules[kind], rule);
    judge();
    ct_strings_remove(&brief.rules[kind], rule);
    return told;
}

#define expect_goal(rule, words) \
    cr_expect_str_eq(apply(CT_GOAL, rule), words, "%s gave %s", rule, told)

/* The times of a trigger's firings, in ms. */
static const char *firings(const char *rule)
{
    static char times[4096];
    char *end = times;
    *end = '\0';
    for (const char *line = apply(CT_TRIGGER, rule); *line; line = strchr(line, '\n') + 1)
        end += sprintf(end, "%s%.0f", end > times ? " " : "", 1000 * strtod(line, NULL));
    return times;
}

#define expect_firings(rule, times) cr_expect_str_eq(firings(rule), times, "%s gave %s", rule, told)

/* ---- Goals ---- */

Test(rules, a_rate_must_hold_in_each_window_and_a_statistic_overall)
{
    polled_counter(script_track(model, NULL, "probe.frames"), 100, 40);
    expect_goal("rate(probe.frames) >= 30/s", "met: 40 /s at worst, 10 /s over\n");
    expect_goal("30 <= probe.frames", "met: 40 /s at worst, 10 /s over\n");
    expect_goal("mean(probe.frames) < 80", "met: 70 /s, 10 /s under\n");
    expect_goal("total(probe.frames) == 420", "met: 420\n");
    expect_goal("rate(probe.frames) >= 60 for 5s", "met: 40 /s at worst, 20 /s under\n");
    expect_has(apply(CT_GOAL, "rate(probe.frames) >= 80"),
               "missed: 40 /s at worst, 40 /s under (50.0%), out of bounds from 00:00:03.000 for "
               "3.00 s\n");
}

Test(rules, a_goal_that_cannot_be_judged_is_not_met)
{
    polled_counter(script_track(model, NULL, "probe.frames"), 100, 100);
    script_feed(model, script_track(model, NULL, "perf.cycles"), 0, .quality = CT_MISSING);
    script_track(model, NULL, "func.step", .kind = CT_SPAN);
    expect_goal("probe.frame > 1",
                "not met: there is no signal `probe.frame`: did you mean `probe.frames`?\n");
    expect_goal("probe.frames > 1 || perf.cycles > 1",
                "not met: nothing is known of perf.cycles\n");
    expect_goal("p99(func.step) < 2ms", "not met: nothing is known of func.step\n");
    expect_goal("mean(probe.frames) / 0 > 1", "not met: it never had a value\n");
}

Test(rules, time_per_second_is_compared_as_a_share_and_each_instance_must_hold)
{
    polled_counter(script_track(model, "a:1", "workload.cpu", "ns"), CT_SECOND / 10,
                   CT_SECOND / 10);
    polled_counter(script_track(model, "b:2", "workload.cpu", "ns"), CT_SECOND / 2, CT_SECOND / 2);
    expect_goal("mean(workload.cpu{a}) < 20%", "met: 10.0% on a:1, 10.0% under\n");
    expect_has(apply(CT_GOAL, "mean(workload.cpu) < 20%"), "missed: 50.0% on b:2, 30.0% over");
}

Test(rules, a_time_is_converted_to_the_signals_unit_or_refused)
{
    script_feed(model, script_track(model, NULL, "var.lag", "ms", GAUGE), 0, .value.i = 3);
    script_feed(model, script_track(model, NULL, "var.load", "%", GAUGE), 0, .value.i = 3);
    expect_has(apply(CT_GOAL, "max(var.lag) < 2ms"), "missed: ~3.00 ms, 1.00 ms over");
    expect_has(apply(CT_GOAL, "var.load < 2ms"),
               "not met: `var.load` is in %, and is compared with a time");
}

Test(rules, an_extreme_is_missed_at_the_sample_that_goes_over)
{
    struct ct_track *lag = script_track(model, NULL, "var.lag", GAUGE);
    for (int64_t i = 0; i <= 23; i++)
        script_feed(model, lag, i * POLL_NS,
                    .value.i = i == 7    ? 50
                               : i == 13 ? 70
                               : i == 22 ? 90
                                         : 1);
    expect_has(apply(CT_GOAL, "max(var.lag) < 40"), "out of bounds from 00:00:00.700");
    expect_has(apply(CT_GOAL, "max(var.lag) < 60"), "out of bounds from 00:00:01.300");
    expect_has(apply(CT_GOAL, "max(var.lag) < 80"), "out of bounds at 00:00:02.200");
}

static int by_number(const void *a, const void *b)
{
    return ct_order(*(const int64_t *)a, *(const int64_t *)b);
}

Test(rules, percentiles_pool_the_threads_and_are_at_most_a_little_high)
{
    int64_t lengths[2000];
    uint64_t seed = 3;
    for (size_t i = 0; i < CT_COUNT(lengths); i++) {
        lengths[i] = 1 + (int64_t)random_below(&seed, UINT64_C(1) << (1 + random_below(&seed, 20)));
        script_span(model, script_track(model, i % 3 ? "a:1" : "b:2", "func.step", .kind = CT_SPAN),
                    (int64_t)i * 2 * CT_MS, (int64_t)i * 2 * CT_MS + lengths[i]);
    }
    qsort(lengths, CT_COUNT(lengths), sizeof *lengths, by_number);
    static const struct {
        const char *rule;
        size_t rank;
    } cases[] = { { "median(func.step) < 2ms", 1000 },
                  { "p99(func.step) < 2 ms", 1980 },
                  { "p99.9(func.step) < 2ms", 1998 },
                  { "max(func.step) < 2ms", 2000 } };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        apply(CT_GOAL, cases[i].rule);
        ct_number value = ct_goal_standing(model, 0).value, truth = lengths[cases[i].rank - 1];
        cr_expect(value >= truth && value <= truth * 1.008L, "%s is %Lf and not %Lf", cases[i].rule,
                  value, truth);
    }
    expect_has(apply(CT_GOAL, "rate(func.step) > 490"), "met: ");
    expect_has(apply(CT_GOAL, "count(func.step) == 2000"), "met: ");
}

Test(rules, a_range_of_a_recording_is_judged_alone_by_the_goals_that_it_was_made_with)
{
    polled_counter(script_track(model, NULL, "probe.frames"), 100, 40);
    apply(CT_GOAL, "rate(probe.frames) >= 80");
    const char *path = script_save(model, "run.ctr");
    expect_has(run_ok("countertop report %s", path),
               "missed  rate(probe.frames) >= 80  40 /s at worst");
    expect_has(run_ok("countertop report %s@0.5s..3s", path),
               "met  rate(probe.frames) >= 80  100 /s at worst");
}

Test(rules, a_drop_lists_what_changed_with_it_and_the_stage_that_limits)
{
    static const char *const labels[] = { "idle", "stalled", "starved", "busy" };
    static const char *const stages[] = { "in", "scale", "out" };
    polled_counter(script_track(model, NULL, "probe.frames"), 100, 40);
    polled_counter(script_track(model, NULL, "perf.cache-misses"), 1000, 9000);
    polled_counter(script_track(model, NULL, "perf.cycles"), 5000, 5100);
    struct ct_track *noise = script_track(model, NULL, "var.noise", GAUGE);
    for (int i = 0; i <= 60; i++)
        script_feed(model, noise, i * POLL_NS, .value.i = i / 3 % 2 * 100);
    for (int i = 0; i < 3; i++) {
        struct ct_track *track = labelled_lane("vcd.stream.state", stages[i], NULL, labels, 4);
        script_feed(model, track, 0, .value.u = 3);
        script_feed(model, track, 3 * CT_SECOND, .value.u = i == 1 ? 3 : i ? 2 : 1);
        ct_strings_add(&brief.stages, stages[i]);
    }
    expect_has(
        apply(CT_GOAL, "rate(probe.frames) >= 80"),
        " 3.000 drop: rate(probe.frames) fell from 100 /s to 40 /s; the goal is rate(probe.frames) "
        ">= 80; "
        "vcd.stream.state{in} went from busy to stalled; vcd.stream.state{out} went from busy to "
        "starved; "
        "perf.cache-misses went from 1.00 k/s to 9.00 k/s; scale limits the pipeline; "
        "in was 0% busy, 100% stalled; scale was 100% busy; out was 0% busy, 100% starved\n");
}

Test(rules, a_units_stalls_come_out_of_its_busy_time)
{
    polled_counter(script_track(model, "load", "xrt.unit.time", "ns"), CT_SECOND, CT_SECOND);
    polled_counter(script_track(model, "load", "xrt.unit.stall_stream", "ns"), 700 * CT_MS,
                   700 * CT_MS);
    script_span(model, script_track(model, NULL, "opencl.kernel.fft", .kind = CT_SPAN), 0,
                5400 * CT_MS);
    ct_strings_add(&brief.stages, "load");
    ct_strings_add(&brief.stages, "fft");
    cr_expect_str_eq(judge(),
                     " 6.000 bottleneck: fft limits the pipeline; load was 30% busy, 70% stalled; "
                     "fft was 90% busy, 10% idle\n");
}

/* ---- Triggers and heartbeats ---- */

Test(rules, triggers_on_levels_edges_states_spans_and_text)
{
    static const char *const modes[] = { "IDLE", "RUN", "FAULT" };
    static const int depths[][2] = { { 0, 200 }, { 20, 0 },     { 100, 150 }, { 400, 120 },
                                     { 500, 0 }, { 2000, 101 }, { 2100, 0 } };
    struct ct_track *depth = script_track(model, NULL, "var.depth", GAUGE);
    struct ct_track *mode = labelled_lane("var.mode", NULL, NULL, modes, 3);
    struct ct_track *log = script_track(model, NULL, "log.app", .kind = CT_EVENT);
    struct ct_track *step = script_track(model, NULL, "func.step", .kind = CT_SPAN);
    for (size_t i = 0; i < CT_COUNT(depths); i++)
        script_feed(model, depth, depths[i][0] * CT_MS, .value.i = depths[i][1]);
    for (int i = 0; i < 5; i++) {
        script_feed(model, mode, i * 450 * CT_MS, .value.i = i % 3);
        script_feed(model, log, (i - 1) * 600 * CT_MS,
                    .text = i % 2 ? "all is well" : "Over-current");
        script_span(model, step, i * 700 * CT_MS, (i * 700 + i * i * 10) * CT_MS);
    }
    expect_firings("var.depth > 100,holdoff=0", "0 100 2000");
    expect_firings("var.depth > 100", "0 2000");
    expect_firings("var.depth > 100 for 50ms,holdoff=0", "150 2050");
    expect_firings("var.depth > 100 for 101ms,holdoff=0", "201");
    expect_firings("rises(var.depth > 100),holdoff=0", "100 2000");
    expect_firings("falls(var.depth),holdoff=0", "20 400 500 2100");
    expect_firings("changes(var.mode),holdoff=0", "450 900 1350 1800");
    expect_firings("var.mode == fault", "900");
    expect_firings("var.mode != \"IDLE\" and var.depth > 100,holdoff=0", "450 2000");
    expect_firings("func.step > 50ms,holdoff=0", "2190 2960");
    expect_firings("open(func.step) > 0 for 100ms", "2900");
    expect_firings("count(log.app) >= 3", "1200");
    expect_firings("log.app ~ \"over-current\"", "600 1800");
    expect_has(told, "; Over-current\n");
    expect_has(apply(CT_GOAL, "var.mode != FALT"),
               "has had no label `FALT`: did you mean `FAULT`?");
    expect_has(apply(CT_GOAL, "!(log.app ~ 'over*')"), "met: \n");
}

Test(rules, a_trigger_agrees_with_a_plain_loop_and_with_the_scopes_search)
{
    struct ct_track *track = script_track(model, NULL, "var.x", GAUGE);
    char expected[4096] = "", *end = expected;
    uint64_t seed = 5;
    int64_t since_ms = -1, fired_ms = -1000, last_ms = 0;
    for (int64_t ms = 0; ms < 20000; ms++) {
        if (since_ms >= 0 && ms - since_ms == 30) {
            last_ms = ms;
            if (ms - fired_ms >= 250)
                end += sprintf(end, "%s%d", end > expected ? " " : "", (int)(fired_ms = ms));
        }
        if (random_below(&seed, 10) && ms < 19999)
            continue;
        uint64_t value = random_below(&seed, 100);
        script_feed(model, track, ms * CT_MS, .value.u = value,
                    .quality = value == 99 ? CT_MISSING : CT_EXACT);
        since_ms = value <= 60 || value == 99 ? -1 : since_ms < 0 ? ms : since_ms;
        if (!random_below(&seed, 20))
            ct_history_seal(&model->history);
    }
    expect_firings("var.x > 60 for 30ms,holdoff=250ms", expected);
    expect_firings("var.x + 0 > 60 for 30ms,holdoff=250ms", expected);

    struct ct_rule rule;
    struct ct_error err;
    size_t at;
    int64_t found_ns;
    cr_assert(ct_rule_parse(&rule, CT_TRIGGER, "var.x > 60 for 30ms", &at, &err));
    cr_expect(ct_rule_search(
        model, &rule, (struct ct_range){ (last_ms - 1) * CT_MS, model->end_ns }, true, &found_ns));
    cr_expect_eq(found_ns, last_ms * CT_MS);
    ct_rule_fini(&rule);
}

Test(rules, a_flood_of_firings_is_cut_off_and_said_to_be)
{
    struct ct_track *track = script_track(model, NULL, "var.x", GAUGE);
    for (int i = 0; i < 5000; i++)
        script_feed(model, track, i * CT_MS, .value.i = i % 2);
    ct_strings_add(&brief.rules[CT_TRIGGER], "var.x > 0,holdoff=0");
    judge_by(CT_FOREVER);
    cr_expect_eq(model->catalog.notes.count, 2000);
    expect_has(ct_last(&model->catalog.statuses).cause, "only the first 1000");
}

Test(rules, a_heartbeat_that_stops_is_a_stall_and_one_that_ends_is_not)
{
    polled_counter(script_track(model, NULL, "probe.frames"), 100, 0);
    struct ct_track *ended = script_track(model, NULL, "probe.tick", .kind = CT_EVENT);
    script_feed(model, ended, CT_SECOND, .value.u = 0);
    ct_model_interrupt(model, ended, 1500 * CT_MS, CT_EDGE_GONE);
    cr_expect_str_eq(
        apply(CT_HEARTBEAT, "probe.frames"),
        " 3.000 stall: the heartbeat probe.frames stopped; it had not moved after 1.00 s\n");
    cr_expect_str_eq(apply(CT_HEARTBEAT, "probe.frames for 4s"), "");
    cr_expect_str_eq(apply(CT_HEARTBEAT, "probe.tick"), "");
    expect_has(apply(CT_HEARTBEAT, "probe.tick for 200ms"), " 1.000 stall");
}

/* ---- On the screen ---- */

Test(rules, the_screens_show_goals_and_findings_and_a_trigger_holds_the_scope)
{
    struct ct_app *app = screen_open("motor");
    struct ct_model *own = model;
    model = app->model;
    polled_counter(script_track(model, NULL, "probe.frames", .flags = CT_PINNED), 100, 40);
    ct_strings_add(&brief.rules[CT_GOAL], "rate(probe.frames) >= 80");
    ct_strings_add(&brief.rules[CT_GOAL], "total(probe.frames) > 1");
    judge_by(CT_FOREVER);
    model = own;
    expect_has(screen_text(app, 140, 30), "1/2 goals met   1 finding");
    ct_app_show(app, &ct_log_screen);
    const char *text = screen_text(app, 140, 30);
    expect_has(text, "missed   rate(probe.frames) >= 80  40 /s at worst");
    expect_has(text, "rate(probe.frames) fell from 100 /s to 40 /s");
    expect_has(text, "  the goal is rate(probe.frames) >= 80");

    app->engine->alarms.hold_ns = 3 * CT_SECOND;
    ct_app_hear(app, CT_ASKED_TO_HOLD);
    cr_expect(app->screen->class == &ct_scope_screen && app->view.cursors[0] == 3 * CT_SECOND);
    ct_catalog_add_note(&app->model->catalog, CT_FINDING, 3100 * CT_MS, "deadlock", "");
    text = screen_text(app, 140, 30);
    cr_expect(strstr(text, "HOLD") && strstr(text, "drop") && strstr(text, "deadlock"), "%s", text);
    screen_press(app, "tprobe.frame < 50\r");
    expect_has(screen_text(app, 140, 30), "did you mean `probe.frames`?");
    screen_close();
}
