#include "support/run.h"
#include "support/script.h"

#include <criterion/criterion.h>
#include <math.h>

#define S CT_SECOND

static struct ct_model *model;
static char *text;
static json_t *json;

static void begin(void)
{
    model = ct_model_new();
}

static void end(void)
{
    ct_model_free(model);
    free(text);
    json_decref(json);
}

TestSuite(report, .init = begin, .fini = end);

static void print(enum ct_report_format format)
{
    free(text);
    text = script_report(model, format);
    if (format == CT_AS_JSON)
        json = script_parse(text);
}

static json_t *signal_named(const char *name)
{
    json_t *signal = script_find(json_object_get(json, "signals"), name, "all");
    cr_assert(signal, "no %s in:\n%s", name, text);
    return signal;
}

static void feed_every_kind(void)
{
    script_run(model, .workload = "motor", .pid = 4121, .wall_ns = 1700000000 * S, .exited = true);
    struct ct_track *cycles = script_track(model, NULL, "perf.cycles", .caveat = "user mode only",
                                           .fields = { CT_FIELD_COUNTED });
    script_feed(model, cycles, 0);
    script_feed(model, cycles, S, { 1000000 }, { 600000 }, .quality = CT_ESTIMATED);
    script_feed(model, cycles, 2 * S, { 4000000 }, { 800000 }, .quality = CT_ESTIMATED);
    script_feed(model, script_track(model, NULL, "perf.branches"), 0, .quality = CT_MISSING);
    script_count(model, script_track(model, NULL, "workload.cpu", "ns"), 0, 2 * S, S);

    struct ct_track *rpm = script_track(model, NULL, "var.rpm", .kind = CT_GAUGE);
    script_feed(model, rpm, 0, { 100 });
    script_feed(model, rpm, S, { 300 });

    struct ct_track *mode = script_track(model, NULL, "var.mode", .kind = CT_STATE);
    ct_catalog_label(&model->catalog, mode->def, 0, "IDLE");
    ct_catalog_label(&model->catalog, mode->def, 1, "RUN");
    script_feed(model, mode, 0, { 0 });
    script_feed(model, mode, S / 4, { 1 });
    script_feed(model, mode, 7 * S / 4, { 0 });

    struct ct_track *copy =
        script_track(model, NULL, "work.copy", .kind = CT_SPAN, .fields = { "net_ns", "bytes" });
    script_feed(model, copy, 0, .edge = CT_EDGE_BEGIN);
    script_feed(model, copy, S / 2, { S / 2 }, { S / 10, 1 << 20 }, .edge = CT_EDGE_END);
    script_feed(model, copy, 3 * S / 2, .edge = CT_EDGE_BEGIN);

    struct ct_track *marks = script_track(model, NULL, "probe.mark", .kind = CT_EVENT);
    script_feed(model, marks, 1, .text = "a");
    script_feed(model, marks, 2, .field = { 7 }, .quality = CT_MISSING);

    struct ct_error problem = { .cause = "no such counter here", .remedy = "try another" };
    ct_catalog_set_status(&model->catalog, "perf", "branches", &problem);
    ct_catalog_add_note(&model->catalog, CT_SNAPSHOT, S, "warm", "after the ramp");
    ct_catalog_add_note(&model->catalog, CT_FINDING, S, "hang", "copy is stuck");
}

Test(report, text_shows_every_kind)
{
    feed_every_kind();
    print(CT_AS_TEXT);
    /* clang-format off */
    cr_expect_str_eq(text,
    "Findings\n"
    "  hang    00:00:01.000  copy is stuck\n"
    "\n"
"motor (pid 4121) on bench, 2023-11-14 22:13:20 UTC\n"
    "Duration 2.00 s, exit status 0\n"
    "\n"
    "Counters               total      rate      peak\n"
    "  perf.branches  not counted\n"
    "  perf.cycles     ~4,000,000  2.00 M/s  3.00 M/s  counted 70% of the time, user mode only\n"
    "  workload.cpu        1.00 s     50.0%     50.0%\n"
    "\n"
    "Gauges     mean   min   max  last\n"
    "  var.rpm   200  ~100  ~300   300\n"
    "\n"
    "States      entries   total     min    mean     max  share\n"
    "  var.mode\n"
    "    RUN           1  1.50 s  1.50 s  1.50 s  1.50 s  75.0%\n"
    "    IDLE          2  500 ms  250 ms  250 ms  250 ms  25.0%\n"
    "\n"
    "Spans        calls   gross     net     min    mean     max   busy  throughput\n"
    "  work.copy      1  500 ms  100 ms  500 ms  500 ms  500 ms  50.0%  2.00 MiB/s  1 still open\n"
    "\n"
    "Events        count\n"
    "  probe.mark     ~1  7 lost\n"
    "\n"
    "Snapshots\n"
    "  warm     00:00:01.000  after the ramp\n"
    "\n"
    "Problems\n"
    "  perf branches: no such counter here\n"
    "    try another\n");
    /* clang-format on */
}

Test(report, a_gauge_that_was_not_a_number_says_so)
{
    struct ct_track *gain =
        script_track(model, NULL, "var.gain", .kind = CT_GAUGE, .type = CT_REAL);
    script_feed(model, gain, 0, { .f = 2 });
    script_feed(model, gain, 1, { .f = NAN });
    script_feed(model, gain, 2, { .f = 4 });
    print(CT_AS_TEXT);
    expect_has(text, "~2   ~2   ~4     4  also NaN or infinite\n");
}

Test(report, json_keeps_its_promised_shape)
{
    feed_every_kind();
    print(CT_AS_JSON);
    cr_expect_eq(script_number(json, "version"), 1);
    cr_expect_eq(script_number(json, "duration_ns"), 2e9);
    cr_expect_str_eq(script_text(json, "ended"), "clean");
    cr_expect(json_is_array(json_object_get(json, "profile")));
    cr_expect(json_is_array(json_object_get(json, "goals")));
    expect_has(text, "{\"kind\": \"hang\", \"time_ns\": 1000000000, \"text\": \"copy is stuck\"}");
    expect_has(text, "\"kind\": \"counter\", \"unit\": null, \"quality\": \"estimated\", "
                     "\"count\": 3, \"lost\": 0, \"min\": 1000000, \"mean\": 2000000, "
                     "\"max\": 3000000, \"total\": 4000000");
    expect_has(text, "{\"value\": 1, \"label\": \"RUN\", \"entries\": 1, \"time_ns\": 1500000000");
    cr_expect(json_is_null(json_object_get(signal_named("perf.branches"), "total")));
    cr_expect_str_eq(script_text(signal_named("perf.branches"), "quality"), "missing");
    cr_expect_eq(script_number(signal_named("work.copy"), "total"), 5e8);
    cr_expect_eq(script_number(signal_named("work.copy"), "open"), 1);
    cr_expect_eq(script_number(signal_named("probe.mark"), "lost"), 7);
    json_t *perf = script_find(json_object_get(json, "sources"), "perf", NULL);
    cr_expect_str_eq(script_text(perf, "remedy"), "try another");
}

Test(report, large_integers_stay_exact)
{
    struct ct_track *bits = script_track(model, NULL, "var.bits", .kind = CT_GAUGE);
    script_feed(model, bits, 1, { UINT64_MAX });
    script_feed(model, bits, 2, { (UINT64_C(1) << 53) + 1 });
    script_feed(model, script_track(model, NULL, "var.low", .kind = CT_GAUGE, .type = CT_SIGNED), 1,
                .value.i = INT64_MIN);
    script_count(model, script_track(model, NULL, "big"), 0, S, UINT64_MAX - 1);
    print(CT_AS_JSON);
    expect_has(text, "\"min\": 9007199254740993");
    expect_has(text, "\"max\": \"18446744073709551615\"");
    expect_has(text, "\"min\": -9223372036854775808");
    expect_has(text, "\"total\": \"18446744073709551614\"");
    print(CT_AS_TEXT);
    expect_has(text, "18,446,744,073,709,551,614");
}

Test(report, many_instances_fold_in_text_but_not_in_json)
{
    script_count(model, script_track(model, NULL, "workload.cpu", "ns"), 0, S, 2 * S);
    for (uint64_t i = 1; i <= 2000; i++)
        script_count(model, script_track(model, ct_show("w:%d", (int)i).text, "workload.cpu", "ns"),
                     0, S, i * 1000);
    print(CT_AS_TEXT);
    expect_has(text, "w:2000 ");
    expect_lacks(text, "w:1996 ");
    expect_has(text, "and 1,996 more");
    print(CT_AS_JSON);
    cr_expect_eq(json_array_size(json_object_get(json, "signals")), 2001);
}

Test(report, users_text_stays_text)
{
    const char *hostile = "\033[2J|<b>*x*[a](http://x)\n# \xff";
    script_run(model, .workload = (char *)hostile);
    script_count(model, script_track(model, hostile, hostile, hostile), 0, S, 1);
    ct_catalog_add_note(&model->catalog, CT_SNAPSHOT, 1, hostile, hostile);
    for (enum ct_report_format format = CT_AS_TEXT; format <= CT_AS_MARKDOWN; format++) {
        print(format);
        cr_expect_null(strpbrk(text, "\033\xff"));
        expect_lacks(text, "\n# ");
    }
    expect_has(text, "␛\\[2J\\|\\<b\\>\\*x\\*\\[a\\](http\\://x)␊\\# ");
    expect_lacks(text, "<b>");
    expect_has(text, "| Counters | total | rate | peak |\n|:--|--:|--:|--:|\n");
}

Test(report, repeats_give_mean_and_spread)
{
    for (int i = 0; i < 3; i++) {
        int64_t start_ns = i * S;
        script_run(model, .start_ns = start_ns, .workload = "xz", .exited = true);
        script_count(model, script_track(model, NULL, "work"), start_ns + 1, start_ns + S,
                     900 + 100 * (uint64_t)i);
        script_count(model, script_track(model, ct_show("xz:%d", 10 + i).text, "work"),
                     start_ns + 1, start_ns + S, 500);
    }
    print(CT_AS_TEXT);
    expect_has(text, "3 runs of xz on bench\nDuration 1.00 s +- 0.0%");
    expect_has(text, "  work    1,000  10.0%         900        1,100");
    expect_has(text, "    xz      500   0.0%         500          500");
    print(CT_AS_JSON);
    json_t *third = json_array_get(json_object_get(json, "runs"), 2);
    cr_expect_eq(json_array_size(json_object_get(third, "signals")), 2);
    cr_expect_eq(
        script_number(script_find(json_object_get(third, "signals"), "work", "all"), "total"),
        1100);
    cr_expect_eq(script_number(signal_named("work"), "total"), 3000);
}

static void feed_crash_and_reboot(void)
{
    script_run(model, .cut = true);
    struct ct_track *busy = script_track(model, "cpu3", "cpu.busy", "%", .kind = CT_GAUGE,
                                         .type = CT_REAL, .flags = CT_AVERAGED);
    struct ct_track *rows = script_track(model, NULL, "process.busy", "ns", .kind = CT_EVENT);
    struct ct_track *log = script_track(model, NULL, "log.kernel", .kind = CT_EVENT);
    struct ct_track *dma = script_track(model, NULL, "probe.dma", .kind = CT_SPAN);
    for (int i = 0; i <= 50; i++) {
        int64_t time_ns = i * S / 10;
        script_feed(model, busy, time_ns, .value.f = i > 40 ? 100 : 0);
        script_feed(model, rows, time_ns, { S / 10 }, .text = i > 40 ? "culprit" : "bystander",
                    .tid = i > 40 ? 77 : 5);
        script_feed(model, log, time_ns, { 3 }, .text = ct_show("line %d.", i).text);
    }
    script_span(model, dma, S, 2 * S);
    script_feed(model, dma, 3 * S, .tid = 78, .edge = CT_EDGE_BEGIN);
    script_run(model, .start_ns = 5 * S + CT_MS);
    script_feed(model, script_track(model, NULL, "log.pstore", .kind = CT_EVENT), 6 * S,
                .text = "Kernel panic");
    script_feed(model, log, 6 * S, .text = "booting");
}

Test(report, a_cut_run_opens_with_its_last_moments)
{
    feed_crash_and_reboot();
    print(CT_AS_TEXT);
    cr_expect(ct_starts_with(text, "The last moments of the machine on bench\n"), "%s", text);
    expect_has(text, "Run 2 of 2");
    *strstr(text, "Run 1 of 2") = '\0';
    expect_has(text, "culprit            77    1.00 s    100.0%");
    expect_lacks(text, "bystander");
    expect_has(text, "cpu.busy{cpu3}  100.0%");
    expect_has(text, "probe.dma  2.00 s      78");
    expect_has(text, "-0.100 s  kernel  error  line 49.");
    expect_has(text, "line 31.");
    expect_lacks(text, "line 30.");
    expect_lacks(text, "booting");
    expect_has(text, "Kernel panic");

    print(CT_AS_JSON);
    cr_expect_str_eq(script_text(json, "ended"), "clean");
    json_t *crashed = json_array_get(json_object_get(json, "runs"), 0);
    cr_expect_str_eq(script_text(crashed, "ended"), "cut");
    cr_expect(script_find(json_object_get(json_object_get(crashed, "last_moments"), "open"),
                          "probe.dma", "all"));
}

Test(report, says_what_the_file_lacks)
{
    struct ct_error problem = { .cause = "12 bytes are damaged" };
    ct_catalog_set_status(&model->catalog, "recording", "damage", &problem);
    model->cut = true;
    print(CT_AS_TEXT);
    expect_has(text, "Missing from the recording\n  12 bytes are damaged\n");
    print(CT_AS_JSON);
    cr_expect_str_eq(script_text(json, "ended"), "cut");
}

Test(report, a_mistyped_format_gets_the_nearest)
{
    struct ct_error err;
    enum ct_report_format format;
    cr_expect_not(ct_report_format_find("jsno", &format, &err));
    expect_has(err.remedy, "`json`");
    cr_expect(ct_report_format_find("Markdown", &format, &err) && format == CT_AS_MARKDOWN);
}
