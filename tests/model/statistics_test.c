/* Reports, goals and exports of random ranges, against a reference that has no summaries. */
#include "model/derive.h"
#include "model/rules/diagnosis.h"
#include "recording/recording.h"
#include "support/reference.h"
#include "support/scratch.h"
#include "support/script.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>

enum {
    TRACED_GAUGE,
    PEAK_GAUGE,
    AVERAGED_GAUGE,
    POLLED_COUNTER,
    TRACED_COUNTER,
    SIGNAL_COUNT
};

static const struct ct_signal signals[SIGNAL_COUNT] = {
    { .name = "traced", .kind = CT_GAUGE, .type = CT_SIGNED, .flags = CT_TRACED },
    { .name = "peaks", .kind = CT_GAUGE, .fields = { CT_FIELD_PEAK, CT_FIELD_PEAK_LIMIT } },
    { .name = "averaged", .kind = CT_GAUGE, .type = CT_REAL, .flags = CT_AVERAGED },
    { .name = "polled", .kind = CT_COUNTER },
    { .name = "writes", .kind = CT_COUNTER, .flags = CT_TRACED },
};

static struct ct_model *model;
static ct_samples samples[SIGNAL_COUNT];
static uint64_t seed;

static void free_model(void)
{
    ct_model_free(model);
    model = NULL;
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        ct_vec_free(&samples[i]);
}

TestSuite(statistics, .fini = free_model);

static const struct ct_track *find_track(const struct ct_model *in, size_t index)
{
    return ct_find_track(&in->catalog, signals[index].name, NULL);
}

static void add_sample(size_t index, struct ct_sample sample)
{
    ct_push(&samples[index], sample);
    ct_model_feed(model, find_track(model, index), &sample, 1, 0);
}

static struct ct_sample make_random_sample(size_t index, int64_t time_ns)
{
    struct ct_sample sample = { .time_ns = time_ns };
    uint64_t number = 1 + random_below(&seed, 100000);
    if (index == AVERAGED_GAUGE)
        sample.value.f = (double)number / 8;
    else if (signals[index].kind == CT_GAUGE)
        sample.value.u = number;
    else if (samples[index].count)
        sample.value.u = ct_last(&samples[index]).value.u + 1000 * number;
    if (index == PEAK_GAUGE && number % 16 == 0)
        sample.field[0] = sample.field[1] = 200000 + sample.value.i;
    return sample;
}

/* Bursts and long pauses, so that a mean per sample is far from the mean over time. Tracks begin
 * late, and with an odd seed end early. */
static void generate_model(uint64_t model_seed, size_t leaf_count, size_t history_bytes)
{
    free_model();
    seed = model_seed;
    model = ct_model_new();
    model->history.budget = history_bytes;
    script_run(model, .id = 1, .interval_ns = 100 * CT_MS);
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        script_declare(model, NULL, &signals[i]);
    int64_t time_ns = 0;
    for (size_t leaf = 0; leaf < leaf_count; leaf++) {
        for (uint64_t n = 1 + random_below(&seed, 20); n--;) {
            time_ns +=
                1 + (int64_t)random_below(&seed, random_below(&seed, 10) ? CT_MS : 300 * CT_MS);
            size_t index = random_below(&seed, SIGNAL_COUNT);
            add_sample(index, make_random_sample(index, time_ns));
        }
        ct_history_seal(&model->history);
    }
    for (size_t i = 0; model_seed % 2 && i < SIGNAL_COUNT; i++) {
        struct ct_sample end = { .time_ns = time_ns + 1,
                                 .quality = CT_MISSING,
                                 .edge = CT_EDGE_GONE };
        end.value.u = signals[i].kind == CT_COUNTER ? ct_last(&samples[i]).value.u : 0;
        add_sample(i, end);
    }
    model->end_ns = time_ns + CT_SECOND;
}

static struct ct_range make_random_range(void)
{
    int64_t from_ns = 1 + (int64_t)random_below(&seed, (uint64_t)model->end_ns - 2 * CT_SECOND);
    uint64_t longest_ns =
        random_below(&seed, 4) ? (uint64_t)(model->end_ns - from_ns) : 200 * CT_MS;
    return (struct ct_range){ from_ns, from_ns + 1 + (int64_t)random_below(&seed, longest_ns) };
}

static struct reference get_expected(size_t index, struct ct_range range)
{
    return compute_reference(&model->catalog, &signals[index], &samples[index], range);
}

static void check_figures(struct ct_model *actual, struct ct_range range)
{
    for (size_t i = 0; i < SIGNAL_COUNT; i++) {
        struct ct_figures figures = ct_query_figures(actual, find_track(actual, i), range);
        struct reference expected = get_expected(i, range);
        assert_matches_reference(&signals[i], &figures, &expected, range);
        if (expected.covered_ns && signals[i].flags & CT_TRACED)
            cr_assert_eq(figures.quality, CT_EXACT, "%s", signals[i].name);
    }
}

static void check_random_ranges(struct ct_model *actual)
{
    check_figures(actual, ct_model_range(model));
    for (int i = 0; i < 30; i++)
        check_figures(actual, make_random_range());
}

static struct ct_recording *open_recording(const char *path)
{
    struct ct_error err;
    struct ct_recording *recording = ct_recording_open(path, &(struct ct_reading_options){}, &err);
    cr_assert_not_null(recording, "%s", err.cause);
    return recording;
}

Test(statistics, figures_match_the_reference)
{
    for (uint64_t i = 1; i <= 8; i++) {
        generate_model(i, 300, SIZE_MAX / 2);
        check_random_ranges(model);
    }
}

/* ---- Recordings whose summaries have no integrals ---- */

/* Encodes a page's summaries as the first release did. */
static void remove_integrals(struct ct_page *page)
{
    if (!page->level)
        return;
    struct ct_page stripped = { .level = page->level, .first_leaf = page->first_leaf };
    struct ct_groups groups = {};
    ct_each(slot, &page->slots) {
        cr_assert(ct_page_summaries(page, slot, &groups));
        ct_each(summary, &groups.list)
            summary->flags &= ~(uint64_t)CT_HAS_INTEGRALS;
        ct_page_add_summaries(&stripped, slot->track, groups.list.at, groups.list.count);
    }
    ct_groups_fini(&groups);
    ct_vec_free(&page->body);
    ct_vec_free(&page->slots);
    page->body = stripped.body;
    page->slots = stripped.slots;
    ct_each(child, &page->children)
        remove_integrals(child);
}

static struct ct_recording *save_without_integrals(const char *name)
{
    ct_each(root, &model->history.roots)
        remove_integrals(root);
    return open_recording(script_save(model, name));
}

Test(statistics, summaries_without_integrals_give_the_exact_mean_from_their_samples)
{
    generate_model(1, 2200, SIZE_MAX / 2);
    struct ct_recording *recording = save_without_integrals("old.ctr");
    check_random_ranges(recording->model);
    cr_expect_gt(recording->model->history.integrals.count, 0, "no summary was cached");
    ct_recording_close(recording);
}

Test(statistics, a_mean_is_an_estimate_only_without_both_integrals_and_samples)
{
    generate_model(2, 600, 16 << 10);
    check_figures(model, ct_model_range(model));
    struct ct_recording *recording = save_without_integrals("old.ctr");
    struct ct_model *old = recording->model;
    struct ct_figures figures =
        ct_query_figures(old, find_track(old, TRACED_GAUGE), ct_model_range(old));
    cr_expect_eq(figures.quality, CT_ESTIMATED);
    cr_expect_eq(figures.max_quality, CT_EXACT);
    cr_expect_eq(figures.max, get_expected(TRACED_GAUGE, ct_model_range(old)).max);
    ct_recording_close(recording);
}

/* The first release wrote this file, from a traced variable and the machine's memory. */
Test(statistics, a_released_recording_matches_the_reference)
{
    struct ct_recording *recording =
        open_recording(SOURCE_DIR "/tests/recording/version1-gauges.ctr");
    struct ct_model *old = recording->model;
    cr_assert_geq(old->history.roots.at[0].level, 1);
    ct_each(track, &old->catalog.tracks) {
        ct_rows rows = {};
        ct_samples raw = {};
        cr_assert(ct_query_rows(old, *track, ct_model_range(old), &rows));
        ct_each(row, &rows)
            ct_push(&raw, row->sample);
        for (int64_t i = 0; i < 20 && ct_is_held_gauge((*track)->signal); i++) {
            struct ct_range range = { i * old->end_ns / 50 - 1,
                                      old->end_ns - i * old->end_ns / 70 };
            struct ct_figures figures = ct_query_figures(old, *track, range);
            struct reference expected =
                compute_reference(&old->catalog, (*track)->signal, &raw, range);
            assert_matches_reference((*track)->signal, &figures, &expected, range);
            cr_assert_eq(figures.quality, CT_EXACT);
            cr_assert_eq(figures.max_quality == CT_EXACT,
                         ct_streq((*track)->signal->name, "var.depth"));
        }
        ct_vec_free(&raw);
        ct_rows_free(&rows);
    }
    ct_recording_close(recording);
}

/* ---- Goals ---- */

static struct ct_standing judge_goal(const char *rule, struct ct_range range)
{
    struct ct_error err;
    struct ct_brief brief = {};
    ct_strings_add(&brief.rules[CT_GOAL], rule);
    cr_assert(ct_diagnose_recording(model, &brief, range, &err), "%s", err.cause);
    ct_strings_free(&brief.rules[CT_GOAL]);
    return ct_goal_standing(model, 0);
}

static ct_number measure_statistic(const char *statistic, size_t index, struct ct_range range)
{
    return judge_goal(ct_show("%s(%s) < 1e18", statistic, signals[index].name).text, range).value;
}

static void check_goals(size_t index, struct ct_range range)
{
    const char *name = signals[index].name;
    struct reference expected = get_expected(index, range);
    if (!expected.covered_ns)
        return;
    cr_assert(is_close(measure_statistic("mean", index, range), expected.mean, 1e-9), "%s", name);
    if (signals[index].kind == CT_COUNTER)
        cr_assert_eq(measure_statistic("sum", index, range), expected.total, "%s", name);
    if (index == TRACED_COUNTER)
        return;
    cr_assert(is_close(measure_statistic("min", index, range), expected.min, 1e-6), "%s", name);
    cr_assert(is_close(measure_statistic("max", index, range), expected.max, 1e-6), "%s", name);
    ct_number p90 = compute_reference_percentile(&signals[index], &samples[index], range, 90);
    cr_assert(is_close(measure_statistic("p90", index, range), p90, 0.008), "%s", name);
}

Test(statistics, goals_match_the_reference)
{
    for (uint64_t i = 1; i <= 4; i++) {
        generate_model(i, 80, SIZE_MAX / 2);
        for (size_t n = 0; n < 10 * SIGNAL_COUNT; n++)
            check_goals(n % SIGNAL_COUNT, make_random_range());
    }
}

Test(statistics, the_worst_window_of_a_goal_matches_the_reference)
{
    constexpr int64_t WINDOW_NS = 200 * CT_MS;
    for (uint64_t i = 2; i <= 12; i += 2) {
        generate_model(i, 60, SIZE_MAX / 2);
        struct ct_range range = { samples[TRACED_GAUGE].at[0].time_ns + 1 + (int64_t)i * CT_MS,
                                  model->end_ns };
        ct_number highest_mean = NAN, lowest_max = NAN, lowest_median = NAN;
        for (int64_t from_ns = range.from_ns; from_ns + WINDOW_NS <= range.to_ns;
             from_ns += WINDOW_NS / 2) {
            struct ct_range window = { from_ns, from_ns + WINDOW_NS };
            struct reference expected = get_expected(TRACED_GAUGE, window);
            highest_mean = fmaxl(highest_mean, expected.mean);
            lowest_max = fminl(lowest_max, expected.max);
            lowest_median = fminl(lowest_median,
                                  compute_reference_percentile(&signals[TRACED_GAUGE],
                                                               &samples[TRACED_GAUGE], window, 50));
        }
        cr_expect(is_close(judge_goal("mean(traced) < 1e18 over 200ms", range).value, highest_mean,
                           1e-9));
        cr_expect(is_close(judge_goal("max(traced) > 0 over 200ms", range).value, lowest_max, 0));
        cr_expect(is_close(judge_goal("median(traced) > 0 over 200ms", range).value, lowest_median,
                           0.008));
    }
}

/* ---- Exports ---- */

/* A counter's ends are rounded to whole numbers in an export. */
static void check_copy(size_t index, struct ct_range range, ct_number mean, ct_number total)
{
    struct reference expected = get_expected(index, range);
    if (expected.covered_ns && signals[index].kind == CT_COUNTER)
        cr_assert_eq(total, expected.total, "%s", signals[index].name);
    else if (expected.covered_ns)
        cr_assert(is_close(mean, expected.mean, 1e-9), "%s: mean %Lf, expected %Lf",
                  signals[index].name, mean, expected.mean);
}

static ct_samples parse_csv(const char *text, const struct ct_signal *signal)
{
    ct_samples rows = {};
    struct ct_shown names = ct_show(",%s,all,", signal->name);
    for (const char *line = text; *line; line = strchr(line, '\n') + 1) {
        char *rest;
        struct ct_sample sample = { .time_ns = strtoll(line, &rest, 10) };
        if (!ct_starts_with(rest, names.text))
            continue;
        if (signal->type == CT_REAL)
            sample.value.f = strtod(rest + strlen(names.text), NULL);
        else
            sample.value.i = strtoll(rest + strlen(names.text), NULL, 10);
        ct_push(&rows, sample);
    }
    return rows;
}

Test(statistics, a_csv_export_has_the_figures_of_its_range)
{
    generate_model(2, 100, SIZE_MAX / 2);
    for (int n = 0; n < 30; n++) {
        struct ct_range range = make_random_range();
        char *text = script_export(model, range, ct_export_csv);
        for (size_t i = 0; i < SIGNAL_COUNT; i++) {
            ct_samples rows = parse_csv(text, &signals[i]);
            struct reference copy = compute_reference(&model->catalog, &signals[i], &rows, range);
            check_copy(i, range, copy.mean, copy.total);
            if (signals[i].kind == CT_GAUGE && copy.covered_ns)
                cr_assert_eq(copy.max, get_expected(i, range).max, "%s", signals[i].name);
            ct_vec_free(&rows);
        }
        free(text);
    }
}

Test(statistics, an_exported_recording_has_the_figures_of_its_range)
{
    generate_model(3, 100, SIZE_MAX / 2);
    struct ct_recording *whole = open_recording(script_save(model, "whole.ctr"));
    for (int n = 0; n < 20; n++) {
        struct ct_error err;
        struct ct_range range = make_random_range();
        cr_assert(ct_recording_cut(whole, range,
                                   &(struct ct_destination){ .path = scratch("%d.ctr", n) }, &err),
                  "%s", err.cause);
        struct ct_recording *part = open_recording(scratch("%d.ctr", n));
        for (size_t i = 0; i < SIGNAL_COUNT; i++) {
            struct ct_figures copy = ct_query_figures(part->model, find_track(part->model, i),
                                                      ct_model_range(part->model));
            struct reference expected = get_expected(i, range);
            check_copy(i, range, copy.mean, copy.total);
            cr_assert_eq(copy.covered_ns, expected.covered_ns, "%s", signals[i].name);
            if (signals[i].kind == CT_GAUGE && copy.covered_ns)
                cr_assert(copy.min == expected.min && copy.max == expected.max, "%s",
                          signals[i].name);
        }
        ct_recording_close(part);
    }
    ct_recording_close(whole);
}

/* ---- Sampled extremes, and formulas ---- */

Test(statistics, a_maximum_is_exact_only_under_a_known_limit)
{
    model = ct_model_new();
    const struct ct_track *track = script_declare(model, NULL, &signals[PEAK_GAUGE]);
    script_feed(model, track, 0, .value.u = 10, .field = { 0, 10 });
    script_feed(model, track, CT_SECOND, .value.u = 10, .field = { 65, 65 });
    script_feed(model, track, 2 * CT_SECOND, .value.u = 20, .field = { 0, 65 });
    struct ct_range all = ct_model_range(model), late = { CT_SECOND, 2 * CT_SECOND };
    struct ct_figures figures = ct_query_figures(model, track, all);
    cr_expect(figures.max == 65 && figures.max_quality == CT_EXACT);
    cr_expect(figures.mean == 10 && figures.quality == CT_EXACT);
    cr_expect_eq(figures.min_quality, CT_ESTIMATED);
    struct ct_standing standing = judge_goal("max(peaks) < 50", all);
    cr_expect(!standing.is_met && !standing.is_estimate && standing.value == 65);
    standing = judge_goal("peaks < 50", all);
    cr_expect(!standing.is_met && !standing.is_estimate && standing.first_ns == CT_SECOND);
    standing = judge_goal("max(peaks) < 50", late);
    cr_expect(standing.is_met && standing.is_estimate && standing.value == 20);
    cr_expect_not(judge_goal("mean(peaks) < 50", late).is_estimate);

    static ct_exporter *const exporters[] = { ct_export_csv, ct_export_wide_csv, ct_export_chrome,
                                              ct_export_vcd, ct_export_openmetrics };
    static const char *const expected[] = { ",65,peak,", ",65\n", "\"value\":65}", "b1000001 ",
                                            "peaks_peak{host=\"\",part=\"all\"} 65 " };
    for (size_t i = 0; i < CT_COUNT(exporters); i++) {
        char *text = script_export(model, all, exporters[i]);
        expect_has(text, expected[i]);
        free(text);
    }
}

Test(statistics, the_mean_of_a_formula_is_weighted_by_time_unless_it_is_a_ratio_of_counters)
{
    static const char *const formulas[] = { "doubled=2*traced", "fast=polled > 5",
                                            "ratio=polled / writes" };
    static const ct_number expected[] = { 2 * (100 * 3 + 0 * 1) / 4.0L, 1 / 4.0L, 22 / 4.0L };
    struct ct_error err;
    model = ct_model_new();
    for (size_t i = 0; i < CT_COUNT(formulas); i++)
        cr_assert(ct_model_derive_text(model, formulas[i], &err), "%s", err.cause);
    const struct ct_track *gauge = script_declare(model, NULL, &signals[TRACED_GAUGE]);
    const struct ct_track *polled = script_declare(model, NULL, &signals[POLLED_COUNTER]);
    script_count(model, script_declare(model, NULL, &signals[TRACED_COUNTER]), 0, 4 * CT_SECOND, 4);
    script_feed(model, gauge, 0, .value.i = 100);
    script_feed(model, gauge, 3 * CT_SECOND, .value.i = 0);
    static const uint64_t totals[] = { 0, 1, 2, 2, 22 };
    script_feed(model, polled, -CT_SECOND, .value.u = 0);
    for (size_t i = 0; i < CT_COUNT(totals); i++)
        script_feed(model, polled, (int64_t)i * CT_SECOND, .value.u = totals[i]);
    ct_model_advance(model, model->end_ns);
    for (size_t i = 0; i < CT_COUNT(formulas); i++) {
        const struct ct_track *track = model->catalog.tracks.at[3 + i];
        struct ct_figures figures =
            ct_query_figures(model, track, (struct ct_range){ 0, model->end_ns });
        cr_expect(is_close(figures.mean, expected[i], 1e-9), "%s: %Lf", formulas[i], figures.mean);
    }
}
