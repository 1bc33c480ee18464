#include "report/change_format.h"
#include "report/gate.h"
#include "support/scratch.h"
#include "support/script.h"

#include <criterion/criterion.h>
#include <math.h>
#include <signal.h>

#define S CT_SECOND

static struct ct_model *a, *b;
static struct ct_comparison comparison;
static struct ct_comparison_options options;

static void begin(void)
{
    a = ct_model_new();
    b = ct_model_new();
}

static void end(void)
{
    ct_comparison_fini(&comparison);
    ct_model_free(a);
    ct_model_free(b);
}

TestSuite(compare, .init = begin, .fini = end);

static void compare_models(void)
{
    ct_side sides[2] = { 0 };
    ct_side_add(&sides[0], a, ct_model_range(a));
    ct_side_add(&sides[1], b, ct_model_range(b));
    ct_comparison_fini(&comparison);
    comparison = ct_compare_sides(&sides[0], &sides[1], options);
    ct_vec_free(&sides[0]);
    ct_vec_free(&sides[1]);
}

static const struct ct_change *find_change(const char *expected)
{
    ct_each(change, &comparison.changes) {
        char *title = ct_format_account_title(change->account);
        bool is_it = ct_streq(title, expected);
        free(title);
        if (is_it)
            return change;
    }
    cr_assert_fail("no change is titled %s", expected);
    abort();
}

/* Counts so much in the model's latest run, which lasts a second. */
static void count(struct ct_model *model, const char *name, const char *instance, uint64_t total)
{
    int64_t start_ns = model->catalog.runs.count ? ct_last(&model->catalog.runs).start_ns : 0;
    script_count(model, script_track(model, instance, name), start_ns + 1, start_ns + S, total);
}

static void next_run(struct ct_model *model)
{
    script_run(model, .start_ns = model->end_ns, .workload = "job", .exited = true);
}

static void expect_title_at(size_t index, const char *expected)
{
    cr_assert_lt(index, comparison.changes.count);
    char *title = ct_format_account_title(comparison.changes.at[index].account);
    cr_expect_str_eq(title, expected, "row %zu is %s, not %s", index, title, expected);
    free(title);
}

Test(compare, major_changes_come_before_one_sided_minor_and_unchanged_rows)
{
    count(a, "same", NULL, 5), count(b, "same", NULL, 5);
    count(a, "small", NULL, 1000), count(b, "small", NULL, 1010);
    count(a, "fell", NULL, 1000), count(b, "fell", NULL, 500);
    count(a, "woke", NULL, 0), count(b, "woke", NULL, 3);
    count(a, "gone", NULL, 7);
    compare_models();
    const char *order[] = { "woke", "fell", "gone", "small", "same" };
    cr_assert_eq(comparison.changes.count, CT_COUNT(order));
    for (size_t i = 0; i < CT_COUNT(order); i++)
        expect_title_at(i, order[i]);
    const struct ct_change *fell = find_change("fell"), *gone = find_change("gone");
    cr_expect(fell->delta == -500 && fell->percent == -50 && fell->verdict == CT_UNTESTED);
    cr_expect(isnan(find_change("woke")->percent));
    cr_expect(gone->sides[0].value == 7 && isnan(gone->sides[1].value) && !gone->sides[1].account);
}

Test(compare, only_commands_that_ran_to_completion_are_compared_by_total)
{
    static const struct {
        struct ct_run run;
        enum ct_basis basis;
    } cases[] = {
        { { .exited = true }, CT_BASIS_TOTAL },
        { { .exited = true, .exit_status = 1 }, CT_BASIS_TOTAL },
        { { .exited = false }, CT_BASIS_RATE },
        { { .exited = true, .exit_status = 128 + SIGTERM }, CT_BASIS_RATE },
        { { .exited = true, .is_partial = true }, CT_BASIS_RATE },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        next_run(a);
        script_begin_run(b, cases[i].run);
        script_count(a, script_track(a, NULL, "work"), 0, S, 100);
        script_count(b, script_track(b, NULL, "work"), 0, 4 * S, 200);
        compare_models();
        cr_expect_eq(comparison.options.basis, cases[i].basis, "case %zu", i);
        cr_expect_eq(find_change("work")->percent, cases[i].basis == CT_BASIS_TOTAL ? 100 : -50);
        end();
        begin();
    }
}

Test(compare, a_huge_change_is_shown_as_a_factor)
{
    static const struct {
        uint64_t after;
        const char *shown;
    } cases[] = { { 1000, "+900.0%" },
                  { 1250, "12.5x" },
                  { 3380100, "33,801x" },
                  { UINT64_C(340000000000000), "3.4e+12x" } };
    for (size_t i = 0; i < CT_COUNT(cases); i++)
        count(a, cases[i].shown, NULL, 100), count(b, cases[i].shown, NULL, cases[i].after);
    compare_models();
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct ct_shown shown = ct_format_change_percent(find_change(cases[i].shown));
        cr_expect_str_eq(shown.text, cases[i].shown);
    }
}

Test(compare, threads_are_matched_by_name_but_devices_are_not)
{
    count(a, "cpu", "worker:10", 100), count(a, "cpu", "worker:11", 200);
    count(b, "cpu", "worker:97", 600);
    struct ct_def *power = script_track(a, NULL, "power")->def;
    script_count(a, ct_catalog_track(&a->catalog, power, "rapl:0", NULL), 0, S, 1);
    compare_models();
    cr_expect_eq(find_change("cpu{worker}")->percent, 100);
    cr_expect_eq(find_change("power{rapl:0}")->sides[0].value, 1);
}

Test(compare, states_are_matched_by_label_and_one_not_entered_took_no_time)
{
    struct ct_track *old = script_track(a, NULL, "mode", .kind = CT_STATE);
    struct ct_track *new = script_track(b, NULL, "mode", .kind = CT_STATE);
    ct_catalog_label(&a->catalog, old->def, 1, "RUN");
    ct_catalog_label(&b->catalog, new->def, 2, "RUN");
    ct_catalog_label(&b->catalog, new->def, 1, "FAULT");
    script_feed(a, old, 0, { 1 });
    script_feed(b, new, 0, { 2 });
    script_feed(b, new, S, { 1 });
    a->end_ns = b->end_ns = 4 * S;
    compare_models();
    cr_expect_eq(comparison.changes.count, 2);
    cr_expect_eq(find_change("mode:RUN")->percent, -75);
    const struct ct_change_side *fault = find_change("mode:FAULT")->sides;
    cr_expect(fault[0].value == 0 && fault[1].value == 3 * S);
}

static void compare_instants(int64_t a_ns, int64_t b_ns)
{
    ct_comparison_fini(&comparison);
    comparison = ct_compare_instants(a, a_ns, a, b_ns, CT_BASIS_AUTOMATIC);
}

static void expect_values(const char *title, double before, double after)
{
    const struct ct_change_side *sides = find_change(title)->sides;
    cr_expect_float_eq((double)sides[0].value, before, 1e-6 * before + 1e-9, "%s: A is %Lg", title,
                       sides[0].value);
    cr_expect_float_eq((double)sides[1].value, after, 1e-6 * after + 1e-9, "%s: B is %Lg", title,
                       sides[1].value);
}

/* Snapshots at 1 s and 2 s, and an end at 6 s. Each signal changes at 2 s. */
Test(compare, two_instants_are_compared_by_rate_mean_and_share)
{
    struct ct_track *ticks = script_track(a, NULL, "ticks", .bits = 8);
    struct ct_track *level = script_track(a, NULL, "level", .kind = CT_GAUGE);
    struct ct_track *mode = script_track(a, NULL, "mode", .kind = CT_STATE);
    struct ct_track *call = script_track(a, NULL, "call", .kind = CT_SPAN);
    struct ct_track *alarm = script_track(a, NULL, "alarm", .kind = CT_EVENT);
    uint64_t total = 0;
    for (int64_t ms = 0; ms <= 6000; ms += 100) {
        script_feed(a, ticks, ms * CT_MS, { total % 256 });
        total += ms < 1000 ? 10 : ms < 2000 ? 200 : 100;
        script_feed(a, level, ms * CT_MS, { ms < 2000 ? 40 : 10 });
        script_feed(a, mode, ms * CT_MS, { ms < 3000 });
        if (ms < 6000) {
            script_span(a, call, (ms + 1) * CT_MS, (ms + (ms < 2000 ? 11 : 31)) * CT_MS);
            script_feed(a, alarm, (ms + 1) * CT_MS);
        }
    }
    ct_catalog_add_note(&a->catalog, CT_SNAPSHOT, S, NULL, NULL);
    ct_catalog_add_note(&a->catalog, CT_SNAPSHOT, 2 * S, NULL, NULL);
    compare_instants(2 * S, 6 * S);
    cr_expect(comparison.is_one_run && comparison.options.basis == CT_BASIS_RATE);
    expect_values("ticks", 2000, 1000);
    cr_expect_eq(find_change("ticks")->sides[1].total, 4000);
    expect_values("mode:1", 100, 25);
    expect_values("call", 0.1 * S, 0.3 * S);
    expect_values("alarm", 10, 10);
    cr_expect_eq(find_change("alarm")->class, CT_CHANGE_NONE);
    expect_values("level", 40, 10);
    compare_instants(6 * S, 2 * S);
    expect_values("ticks", 1000, 2000);
    compare_instants(S, 2 * S);
    expect_values("ticks", 100, 2000);
}

/* Polls a counter at 10 Hz for 4 s. Its rate is `before` for 2 s and then `after`, each poll's gain
 * being off by up to `jitter` of that. */
static void add_step(const char *name, const char *instance, const char *unit, double before,
                     double after, double jitter)
{
    struct ct_track *track = script_track(a, instance, name, .unit = unit);
    uint64_t seed = ct_hash(0, name);
    double total = 0;
    for (int64_t poll = 0; poll <= 40; poll++) {
        script_feed(a, track, poll * S / 10, { (uint64_t)total });
        double error = jitter * ((double)random_below(&seed, 2001) / 1000 - 1);
        total += (poll < 20 ? before : after) / 10 * (1 + error);
    }
}

Test(compare, a_halved_cpu_load_is_not_buried_by_large_percentages)
{
    add_step("workload.cpu", NULL, "ns", 0.8 * S, 0.4 * S, 0.05);
    add_step("workload.cpu", "main:1", "ns", 0.8 * S, 0.4 * S, 0.05);
    add_step("workload.faults", NULL, NULL, 2, 226.5, 0);
    add_step("workload.read", NULL, "B", 10, 3000, 0);
    add_step("steady", NULL, NULL, 1000, 1100, 0.01);
    add_step("noisy", NULL, NULL, 1000, 1150, 1);
    struct ct_track *worker = script_track(a, "worker:2", "workload.state", .kind = CT_STATE);
    script_feed(a, worker, 3 * S, { 1 });
    compare_instants(2 * S, 4 * S);
    expect_title_at(0, "workload.cpu");
    expect_title_at(1, "steady");
    cr_expect_eq(comparison.changes.at[2].class, CT_CHANGE_MINOR);
    cr_expect_eq(find_change("workload.cpu{main}")->class, CT_CHANGE_DETAIL);
    cr_expect_eq(find_change("workload.state{worker}:1")->class, CT_CHANGE_DETAIL);
}

Test(compare, a_step_in_the_middle_of_an_interval_is_not_noise)
{
    add_step("requests", NULL, NULL, 1000, 500, 0.05);
    compare_instants(S, 3 * S);
    cr_expect_eq(find_change("requests")->class, CT_CHANGE_MAJOR);
}

Test(compare, a_new_thread_used_nothing_before_but_a_new_signal_was_unknown)
{
    add_step("cpu", NULL, NULL, 100, 100, 0);
    script_count(a, script_track(a, "worker:5", "cpu"), 2500 * CT_MS, 3 * S, 40);
    script_count(a, script_track(a, "worker:6", "cpu"), 3 * S, 3500 * CT_MS, 60);
    script_count(a, script_track(a, NULL, "added"), 3 * S, 4 * S, 7);
    compare_instants(2 * S, 4 * S);
    expect_values("cpu{worker}", 0, 50);
    cr_expect_eq(find_change("added")->class, CT_CHANGE_ONE_SIDED);
    cr_expect_eq(find_change("added")->sides[1].value, 7);
}

Test(compare, the_backlog_of_a_log_is_not_counted)
{
    struct ct_model *models[] = { a, b };
    for (int side = 0; side < 2; side++) {
        struct ct_track *log = script_track(models[side], NULL, "log", .kind = CT_EVENT);
        script_run(models[side], .exited = false);
        script_feed(models[side], log, -5 * S);
        for (int64_t second = 1; second <= 2 + 3 * side; second++)
            script_feed(models[side], log, second * S);
    }
    compare_models();
    expect_values("log", 1, 1);
}

Test(compare, critical_values_agree_with_the_tables)
{
    /* Two-sided points of Student's t. */
    static const struct {
        double degrees_of_freedom, alpha, t;
    } points[] = { { 1, 0.001, 636.62 }, { 2, 0.05, 4.303 },    { 4, 0.01, 4.604 },
                   { 10, 0.05, 2.228 },  { 120, 0.001, 3.373 }, { 1e5, 0.01, 2.576 },
                   { 30, 0.5, 0.683 } };
    for (size_t i = 0; i < CT_COUNT(points); i++)
        cr_expect_float_eq(ct_compute_critical_t(points[i].alpha, points[i].degrees_of_freedom),
                           points[i].t, points[i].t / 2000, "point %zu", i);
}

/* The data of "Student" (1908), with the results that R's t.test gives for its `sleep` data set. */
Test(compare, t_tests_agree_with_published_results)
{
    ct_number first[] = { 0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2 };
    ct_number second[] = { 1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4 };
    ct_run_values values[] = { { first, 10, 10 }, { second, 10, 10 } };
    struct ct_t_test welch = ct_t_test_compute(&values[0], &values[1], CT_UNPAIRED, 0);
    struct ct_t_test paired = ct_t_test_compute(&values[0], &values[1], CT_PAIRED, 0);
    cr_expect_float_eq(welch.degrees_of_freedom, 17.776, 1e-3);
    cr_expect_float_eq(ct_t_test_get_p(&welch), 0.07939, 1e-5);
    cr_expect_float_eq(ct_t_test_get_p(&paired), 0.002833, 1e-6);
    struct ct_interval interval = ct_t_test_get_delta_interval(&paired, 0.05);
    cr_expect_float_eq((double)interval.low, 0.7001, 1e-4);
    cr_expect_float_eq((double)interval.high, 2.4599, 1e-4);
}

static double normal(uint64_t *seed)
{
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (double)random_below(seed, 1 << 20) / (1 << 20);
    return sum;
}

/* Forty counters, from steady ones to wild ones. The one named `steady` varies by 1%. */
static void add_noisy_runs(struct ct_model *model, int runs, double steady, uint64_t *seed)
{
    for (int run = 0; run < runs; run++) {
        next_run(model);
        count(model, "steady", NULL, (uint64_t)(steady * (1 + normal(seed) / 100)));
        for (int i = 1; i < 40; i++)
            count(model, ct_show("c%d", i).text, NULL,
                  (uint64_t)(pow(10, 1 + i % 7) * exp(normal(seed) * i / 100)));
    }
}

Test(compare, noise_is_seldom_flagged_and_a_tenth_more_always_is)
{
    uint64_t seed = 3;
    for (int runs = 3; runs <= 9; runs += 3) {
        size_t flagged = 0, compared = 0, found = 0;
        for (int trial = 0; trial < 20; trial++) {
            add_noisy_runs(a, runs, 1e6, &seed);
            add_noisy_runs(b, runs, 1.1e6, &seed);
            compare_models();
            ct_each(change, &comparison.changes) {
                bool is_planted = ct_streq(change->account->track->signal->name, "steady");
                *(is_planted ? &found : &flagged) += change->verdict == CT_SIGNIFICANT;
                compared += !is_planted;
            }
            end();
            begin();
        }
        cr_expect_leq(flagged, compared / 20, "%zu of %zu, with %d runs", flagged, compared, runs);
        cr_expect_eq(found, 20, "%zu found with %d runs", found, runs);
    }
}

/* The machine's speed wanders by a factor of three, and B is always 5% slower than A. */
Test(compare, paired_intervals_cover_the_true_change_under_drift)
{
    uint64_t seed = 11;
    size_t covered_count = 0, found_count = 0;
    constexpr size_t TRIAL_COUNT = 400;
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++) {
        ct_run_values values[2] = {};
        for (int round = 0; round < 20; round++) {
            double slowness = 2 + sin((double)trial + round / 3.0);
            ct_push(&values[0], slowness * (1 + normal(&seed) / 50));
            ct_push(&values[1], slowness * (1.05 + normal(&seed) / 50));
        }
        struct ct_t_test test = ct_t_test_compute(&values[0], &values[1], CT_PAIRED, 0);
        struct ct_interval interval = ct_t_test_get_percent_interval(&test, 0.05);
        covered_count += interval.low <= 5 && interval.high >= 5;
        found_count += interval.low > 0;
        cr_expect_eq(interval.low > 0, ct_t_test_get_p(&test) < 0.05);
        ct_vec_free(&values[0]);
        ct_vec_free(&values[1]);
    }
    cr_expect_float_eq((double)covered_count / TRIAL_COUNT, 0.95, 0.035, "%zu", covered_count);
    cr_expect_eq(found_count, TRIAL_COUNT);
}

Test(compare, paired_signals_share_one_confidence_level)
{
    uint64_t seed = 5;
    size_t flagged_count = 0;
    options = (struct ct_comparison_options){ CT_BASIS_TOTAL, CT_PAIRED, 1 };
    for (int trial = 0; trial < 40; trial++) {
        add_noisy_runs(a, 10, 1e6, &seed);
        add_noisy_runs(b, 10, 1e6, &seed);
        compare_models();
        flagged_count += comparison.changes.at[0].verdict == CT_SIGNIFICANT;
        end();
        begin();
    }
    cr_expect_leq(flagged_count, 2);
}

Test(compare, two_runs_a_side_are_not_tested)
{
    uint64_t seed = 1;
    add_noisy_runs(a, 2, 1e6, &seed);
    add_noisy_runs(b, 5, 2e6, &seed);
    compare_models();
    cr_expect_eq(find_change("steady")->verdict, CT_UNTESTED);
}

/* The worst ruling on what a gate selects, or -1 for an error. */
static int ruling(const char *text)
{
    struct ct_error err;
    struct ct_gate gate = { 0 };
    ct_changes selected = { 0 };
    int worst = -1;
    if (ct_gate_parse(&gate, text, &err) && ct_gate_select(&gate, &comparison, &selected, &err))
        for (size_t i = 0; i < selected.count; i++) {
            int one = (int)ct_gate_judge(&gate, selected.at[i]);
            worst = CT_MAX(worst, one);
        }
    ct_vec_free(&selected);
    free(gate.glob);
    return worst;
}

Test(compare, gates)
{
    count(a, "cpu/event=1/", NULL, 100), count(b, "cpu/event=1/", NULL, 110);
    count(a, "cpu/event=1/", "cpu0", 10), count(b, "cpu/event=1/", "cpu0", 90);
    count(a, "frames", NULL, 100), count(b, "frames", NULL, 80);
    count(a, "errors", NULL, 0), count(b, "errors", NULL, 1);
    count(a, "gone", NULL, 1);
    compare_models();
    cr_expect_eq(ruling("cpu/event=1/=9.5%"), CT_GATE_FAILED);
    cr_expect_eq(ruling("cpu*=10"), CT_GATE_PASSED);
    cr_expect_eq(ruling("cpu*{cpu?}=10"), CT_GATE_FAILED);
    cr_expect_eq(ruling("frames=5"), CT_GATE_PASSED);
    cr_expect_eq(ruling("frames=-5"), CT_GATE_FAILED);
    cr_expect_eq(ruling("errors=1000"), CT_GATE_FAILED);
    cr_expect_eq(ruling("duration=0"), CT_GATE_PASSED);
    const char *refused[] = { "gone=5", "nothing=5", "frames",    "frames=",
                              "=5",     "frames=5x", "frames=nan" };
    for (size_t i = 0; i < CT_COUNT(refused); i++)
        cr_expect_eq(ruling(refused[i]), -1, "%s", refused[i]);
}

Test(compare, noise_excuses_only_runs_that_come_close)
{
    static const uint64_t close[] = { 90, 120, 150 }, wild[] = { 200, 900, 5000 };
    for (size_t run = 0; run < 3; run++) {
        next_run(a), next_run(b);
        count(a, "close", NULL, 100 + run), count(b, "close", NULL, close[run]);
        count(a, "wild", NULL, 100 + run), count(b, "wild", NULL, wild[run]);
    }
    compare_models();
    cr_expect_eq(ruling("close=5"), CT_GATE_NOISE);
    cr_expect_eq(ruling("wild=5"), CT_GATE_FAILED);
}
