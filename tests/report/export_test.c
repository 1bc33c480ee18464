#include "recording/recording.h"
#include "support/scratch.h"
#include "support/script.h"

#include <criterion/criterion.h>
#include <math.h>

#define HEAD "time_ns,signal,instance,value,label,quality,tid,cpu,origin\n"

static struct ct_model *model;
static char *text;

static void begin(void)
{
    model = ct_model_new();
}

static void end(void)
{
    ct_model_free(model);
    free(text);
}

TestSuite(export, .init = begin, .fini = end);

static void export_from(int64_t from_ns, ct_exporter *write)
{
    free(text);
    text = script_export(model, (struct ct_range){ from_ns, model->end_ns }, write);
}

Test(export, openmetrics_keeps_its_order_when_the_series_are_too_many_to_read_at_once)
{
    enum {
        TRACKS = 450
    };
    script_run(model, .wall_ns = 1000 * CT_SECOND);
    for (int i = 0; i < TRACKS; i++) {
        struct ct_track *track =
            script_track(model, ct_show("p%d", i).text, "level", .kind = CT_GAUGE);
        script_feed(model, track, 9990 * CT_SECOND, { (uint64_t)i });
    }
    export_from(0, ct_export_openmetrics);
    const char *line = strstr(text, "countertop_level{");
    for (int i = 0; i < TRACKS; i++, line = strchr(line, '\n') + 1) {
        char *wanted =
            ct_format("countertop_level{host=\"bench\",part=\"p%d\"} %d 10990.000\n", i, i);
        cr_assert(ct_starts_with(line, wanted), "%.80s", line);
        free(wanted);
    }
    cr_expect_str_eq(line, "# EOF\n");
}

static void feed_every_kind(void)
{
    struct ct_track *ticks = script_track(model, "cpu0", "ticks");
    struct ct_track *level = script_track(model, NULL, "level", .kind = CT_GAUGE, .type = CT_REAL);
    struct ct_track *mode = script_track(model, NULL, "mode", .kind = CT_STATE);
    struct ct_track *call = script_track(model, NULL, "call", .kind = CT_SPAN);
    struct ct_track *log = script_track(model, NULL, "log.app", .kind = CT_EVENT);
    uint32_t place = ct_catalog_add_place(&model->catalog);
    ct_catalog_name_place(&model->catalog, place,
                          &(struct ct_location){ "f<a, b>", "f", "f.cc", 3 });
    ct_catalog_label(&model->catalog, mode->def, 1, "RUN FAST");
    ct_catalog_add_note(&model->catalog, CT_SNAPSHOT, 45, "spike", NULL);
    script_count(model, ticks, 0, 100, UINT64_MAX);
    script_feed(model, level, 10, .value.f = -0.1, .quality = CT_ESTIMATED);
    script_feed(model, level, 60, .field = { 3 }, .quality = CT_MISSING);
    script_feed(model, mode, 10, { 1 }, .tid = 9, .place = place, .cpu_1 = 1);
    script_feed(model, mode, 70, { 2 });
    script_feed(model, call, 20, .edge = CT_EDGE_BEGIN);
    script_span(model, call, 30, 80);
    script_feed(model, log, 50, { 3 }, .text = "=1+1, \"x\"\033");
}

Test(export, csv_has_a_row_for_each_sample_in_order)
{
    feed_every_kind();
    export_from(-CT_FOREVER, ct_export_csv);
    cr_expect_str_eq(text, HEAD "0,ticks,cpu0,0,,exact,,,\n"
                                "10,level,all,-0.1,,estimated,,,\n"
                                "10,mode,all,1,RUN FAST,exact,9,0,\"f<a, b>\"\n"
                                "20,call,all,,,exact,,,\n"
                                "30,call,all,50,,exact,,,\n"
                                "50,log.app,all,3,\"'=1+1, \"\"x\"\"␛\",exact,,,\n"
                                "60,level,all,,3 lost,missing,,,\n"
                                "70,mode,all,2,,exact,,,\n"
                                "100,ticks,cpu0,18446744073709551615,,exact,,,\n");
    export_from(75, ct_export_csv);
    cr_expect_str_eq(text, HEAD "20,call,all,,,exact,,,\n"
                                "30,call,all,50,,exact,,,\n"
                                "75,ticks,cpu0,13835058055282163711,,estimated,,,\n"
                                "75,mode,all,2,,exact,,,\n"
                                "100,ticks,cpu0,18446744073709551615,,exact,,,\n");
}

Test(export, wide_csv_has_a_column_for_each_track)
{
    feed_every_kind();
    export_from(-CT_FOREVER, ct_export_wide_csv);
    cr_expect_str_eq(text, "time_ns,call,level,log.app,mode,ticks{cpu0}\n"
                           "0,,,,,0\n"
                           "10,,-0.1,,RUN FAST,\n"
                           "30,50,,,,\n"
                           "50,,,\"'=1+1, \"\"x\"\"␛\",,\n"
                           "70,,,,2,\n"
                           "100,,,,,18446744073709551615\n");
}

Test(export, no_text_starts_a_formula)
{
    const char *formulas[] = { "=A1", "+A1", "-A1", "@A1", "\t=A1", "  =A1" };
    for (size_t i = 0; i < CT_COUNT(formulas); i++)
        script_feed(model, script_track(model, formulas[i], formulas[i], .kind = CT_EVENT), 1,
                    .text = formulas[i]);
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        export_from(0, is_wide ? ct_export_wide_csv : ct_export_csv);
        for (const char *c = text; (c = strpbrk(c, ",\n")) && *++c;)
            cr_expect_null(strchr("=+-@\t \"", *c), "%s", text);
    }
}

Test(export, reals_read_back_exactly)
{
    struct ct_track *level = script_track(model, NULL, "x", .kind = CT_GAUGE, .type = CT_REAL);
    static union ct_value values[6000];
    uint64_t seed = 5;
    for (size_t i = 0; i < CT_COUNT(values); i++) {
        values[i].u = random_next(&seed);
        if (i % 3 || isnan(values[i].f))
            values[i].f = (double)(values[i].i >> i % 64) / (i % 2 ? pow(10, (int)(i % 19)) : 7);
        script_feed(model, level, (int64_t)i, values[i]);
    }
    export_from(-1, ct_export_csv);
    char *at = text;
    for (size_t i = 0; i < CT_COUNT(values); i++) {
        at = strchr(strchr(at, '\n'), 'x') + strlen("x,all,");
        cr_assert_eq(strtod(at, &at), values[i].f, "value %zu, %.17g", i, values[i].f);
    }
}

/* Tracks that lag one another, and spans of every length that overlap across threads. The sum of
 * a hash of each row's time and value stands for the set of rows. */
static uint64_t feed_at_random(uint64_t seed, size_t *rows)
{
    struct ct_track *call = script_track(model, NULL, "call", .kind = CT_SPAN);
    int64_t begun_ns[8] = { 0 }, now_ns[4] = { 0 };
    uint64_t sum = 0;
    for (int step = 0; step < 40000; step++) {
        size_t i = random_below(&seed, 4), thread = random_below(&seed, 8);
        int64_t time_ns = now_ns[i] += 1 + (int64_t)random_below(&seed, 1000000 + 9000 * i);
        if (i) {
            script_feed(model, script_track(model, ct_show("%zu", i).text, "x", .kind = CT_GAUGE),
                        time_ns, { thread });
            sum += (uint64_t)time_ns * (thread + 1), ++*rows;
        } else if (!begun_ns[thread]) {
            script_feed(model, call, begun_ns[thread] = time_ns, .tid = (uint32_t)thread,
                        .edge = CT_EDGE_BEGIN);
            sum += (uint64_t)time_ns, ++*rows;
        } else if (random_below(&seed, 1U << thread) == 0) {
            int64_t ns = time_ns - begun_ns[thread];
            script_feed(model, call, time_ns, .value.i = ns, .tid = (uint32_t)thread,
                        .edge = CT_EDGE_END);
            sum += (uint64_t)begun_ns[thread] * (uint64_t)ns;
            begun_ns[thread] = 0;
        }
        if (random_below(&seed, 200) == 0)
            ct_history_seal(&model->history);
    }
    return sum;
}

Test(export, csv_loses_and_misplaces_nothing_from_memory_or_from_a_file)
{
    struct ct_error err;
    size_t rows = 0;
    model->history.budget = 1 << 30;
    uint64_t sum = feed_at_random(11, &rows);
    export_from(-CT_FOREVER, ct_export_csv);
    struct ct_recording *file =
        ct_recording_open(script_save(model, "r.ctr"), &(struct ct_reading_options){ 0 }, &err);
    cr_assert(file, "%s", err.cause);
    char *from_file = script_export(file->model, ct_model_range(file->model), ct_export_csv);
    cr_expect(ct_streq(from_file, text));
    free(from_file);
    ct_recording_close(file);

    uint64_t last_ns = 0, disorder = 0;
    for (char *at = strchr(text, '\n'); *++at; at = strchr(at, '\n'), rows--) {
        uint64_t time_ns = strtoull(at, &at, 10);
        sum -= time_ns * (strtoull(strchr(strchr(at + 1, ',') + 1, ',') + 1, NULL, 10) + 1);
        disorder += time_ns < last_ns;
        last_ns = time_ns;
    }
    cr_expect(!rows && !sum && !disorder, "%zd rows missing, %d out of order", (ssize_t)rows,
              (int)disorder);
}

Test(export, log_puts_the_timeline_after_the_report)
{
    feed_every_kind();
    export_from(-CT_FOREVER, ct_export_log);
    expect_has(text, "\nCounters ");
    expect_has(text, "\nTimeline\n"
                     "[00:00:00.000000] mode: RUN FAST, in f<a, b> (thread 9)\n"
                     "[00:00:00.000000] call: began, and was not seen to end\n"
                     "[00:00:00.000000] call: began, and took 50 ns\n"
                     "[00:00:00.000000] --- snapshot spike\n"
                     "[00:00:00.000000] log.app: error: =1+1, \"x\"␛\n"
                     "[00:00:00.000000] level: 3 lost\n");
}

Test(export, chrome_has_levels_slices_and_instants)
{
    feed_every_kind();
    export_from(-CT_FOREVER, ct_export_chrome);
    json_decref(script_parse(text));
    expect_has(text, "\"ts\":0.010,\"name\":\"level\",\"args\":{\"value\":-0.1}");
    expect_has(text, "\"ts\":0.010,\"name\":\"RUN FAST\",\"dur\":0.060");
    expect_has(text, "\"ts\":0.070,\"name\":\"2\",\"dur\":0.030");
    expect_has(text, "\"ts\":0.020,\"name\":\"call\",\"dur\":0.080,\"args\":{\"quality\":\"exact\","
                     "\"open\":true}");
    expect_has(text, "\"ts\":0.045,\"name\":\"snapshot spike\",\"s\":\"g\"");
}

Test(export, chrome_parts_spans_that_overlap_without_nesting)
{
    struct ct_track *copy = script_track(model, NULL, "copy", .kind = CT_SPAN);
    script_feed(model, copy, 1000, .edge = CT_EDGE_BEGIN);
    script_feed(model, copy, 2000, .edge = CT_EDGE_BEGIN);
    script_feed(model, copy, 3000, { 2000 }, .edge = CT_EDGE_END);
    script_feed(model, copy, 4000, { 2000 }, .edge = CT_EDGE_END);
    script_span(model, copy, 5000, 6000);
    export_from(0, ct_export_chrome);
    expect_has(text, "\"tid\":2,\"ts\":1.000");
    expect_has(text, "\"tid\":3,\"ts\":2.000");
    expect_has(text, "\"tid\":2,\"ts\":5.000");
}

Test(export, vcd_survives_gtkwave)
{
    feed_every_kind();
    script_feed(model, script_track(model, "a b", "x $end", .kind = CT_GAUGE, .type = CT_SIGNED), 5,
                .value.i = -2);
    script_feed(model, script_track(model, "a.b", "x $end", .kind = CT_GAUGE, .type = CT_SIGNED),
                5);
    export_from(-CT_FOREVER, ct_export_vcd);
    scratch_write("t.vcd", "%s", text);
    if (run("command -v vcd2fst").status)
        cr_skip_test("GTKWave is not installed");
    const char *back = run_ok("vcd2fst t.vcd t.fst && fst2vcd t.fst");
    expect_has(back, "$scope module log_app $end");
    expect_has(back, " a_b__7 $end");
    expect_has(back, "sRUN_FAST ");
    expect_has(back, "r-0.1 ");
    expect_has(back, "#30\nb0000000000000010 ");
    expect_has(back, "b1111111111111111111111111111111111111111111111111111111111111110 ");
    expect_has(back, "#100\nb1111111111111111111111111111111111111111111111111111111111111111 ");
}
