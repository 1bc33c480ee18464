/* The statistics of real workloads, through the command line. */
#include "base/clock.h"
#include "support/scratch.h"
#include "support/script.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>

#define STEPPED BUILD_DIR "/fixtures/stepped"

static json_t *report;

static void free_report(void)
{
    json_decref(report);
}

TestSuite(statistics_cases, .fini = free_report);

static const json_t *report_signal(const char *range, const char *name)
{
    free_report();
    report = script_parse(run_ok("countertop report --format json %s", range));
    const json_t *signal = script_find(json_object_get(report, "signals"), name, "all");
    cr_assert_not_null(signal, "%s", name);
    return signal;
}

static int64_t find_first_write_ns(int value)
{
    return atoll(run_ok("countertop export r.ctr | grep -m1 ',var.depth,all,%d,'", value));
}

Test(statistics_cases, a_traced_value_counts_for_as_long_as_it_is_held)
{
    double held_s =
        atof(run_ok("countertop record -o r.ctr -w depth,by=trace -- " STEPPED " hold"));
    int64_t rise_ns = find_first_write_ns(1000), fall_ns = find_first_write_ns(5);
    cr_expect_leq(ct_seconds(fall_ns - rise_ns), held_s + 1e-3);

    /* Two thirds of it are at 1000, which was written before it. */
    const json_t *depth = report_signal(
        ct_show("r.ctr@%" PRId64 "ns..%" PRId64 "ns", fall_ns - 400 * CT_MS, fall_ns + 200 * CT_MS)
            .text,
        "var.depth");
    cr_expect_eq(script_number(depth, "max"), 1000);
    cr_expect_float_eq(script_number(depth, "mean"), (2 * 1000 + 5) / 3.0, 0.01);
    cr_expect_str_eq(script_text(depth, "quality"), "exact");
    cr_expect_str_eq(script_text(depth, "max_quality"), "exact");

    /* The mean per write is under 100. */
    double mean = script_number(report_signal("r.ctr", "var.depth"), "mean");
    double end_ns = atof(run_ok("countertop export r.ctr | tail -n 1"));
    cr_expect_geq(mean, 1000.0 * (double)(fall_ns - rise_ns) / end_ns - 1);
    struct ran judged = run("countertop report r.ctr --goal 'mean(var.depth) < 100'");
    cr_expect_eq(judged.status, 1);
    expect_has(judged.out, ct_show("missed  mean(var.depth) < 100  %.0f,", mean).text);
}

Test(statistics_cases, idle_time_that_steps_back_is_a_gap_and_not_a_spike)
{
    scratch_write("root/proc/stat", "cpu0 1000 0 0 5000000\n");
    scratch_write("machine.py",
                  "import os, time\n"
                  "stat = os.open('root/proc/stat', os.O_WRONLY)\n"
                  "for step in range(1, 30):\n"
                  "    idle = (5000000 if step < 15 else 4700000) + 7 * step\n"
                  "    os.pwrite(stat, f'cpu0 {1000 + 3 * step} 0 0 {idle}'.encode(), 0)\n"
                  "    time.sleep(0.03)\n");
    run_ok("countertop record -o r.ctr -i 20ms --root root --only 'cpu.*' -- python3 machine.py");
    const json_t *busy = report_signal("r.ctr", "cpu.busy");
    cr_expect_float_eq(script_number(busy, "mean"), 30, 1e-6);
    cr_expect_float_eq(script_number(busy, "max"), 30, 1e-6);
    expect_has(run_ok("countertop export r.ctr"), ",cpu.busy,all,,,missing,");
}

Test(statistics_cases, no_state_is_classified_by_a_substring)
{
    run_ok("countertop record -o r.ctr -w first -w second -- " STEPPED " states");
    const char *text = run_ok("countertop report r.ctr --pipeline var.first,var.second");
    expect_has(text, "var.first was 100% busy\n");
    expect_has(text, "var.second was 100% busy\n");
}

Test(statistics_cases, lost_samples_are_counted_in_their_own_profile)
{
    if (run("test $(uname -r | cut -d. -f1) -ge 6").status)
        cr_skip_test("per-event loss counts need Linux 6.0");
    pid_t recorder = run_start("exec countertop record -o r.ctr -s profile,stacks=dwarf,waiting=no "
                               "--profile=cpu-clock@2000 "
                               "--profile=page-faults@1/1000000 -- " STEPPED " spin");
    run_until("test -e ready");
    kill(recorder, SIGSTOP);
    scratch_write("start", "");
    run_until("test -e spun");
    kill(recorder, SIGCONT);
    scratch_write("resumed", "");
    cr_assert_eq(run_wait(recorder), 0);
    cr_expect_gt(script_number(report_signal("r.ctr", "profile.cpu-clock"), "lost"), 0);
    const json_t *faults =
        script_find(json_object_get(report, "signals"), "profile.page-faults", "all");
    cr_expect(!faults || script_number(faults, "lost") == 0);
}

/* ---- --only ---- */

#define SECRET_OPTIONS                                                                        \
    "--capture --profile -w depth -w secret_level,by=trace -w secret_mode -w secret.so:lost " \
    "--goal 'var.secret_level < 1' --goal 'var.depth < 1' --trigger 'var.secret_level > 1' "  \
    "-m 'scaled=var.depth+var.secret_level'"

static void record_secrets(void)
{
    run("cp " STEPPED " secret-app; ulimit -c 0; countertop record -o r.ctr " SECRET_OPTIONS
        " -- ./secret-app");
    const char *bytes = run_ok("zstd -dc r.ctr | tr -cd '[:print:]\\n'");
    static const char *const secrets[] = { "secret output", "spin_in_secret",       "SECRET_ON",
                                           "secret.so",     "var.secret_level < 1", "secret-app",
                                           "SIGABRT" };
    for (size_t i = 0; i < CT_COUNT(secrets); i++)
        cr_assert_not_null(strstr(bytes, secrets[i]), "the recording lacks `%s`", secrets[i]);
}

static const char *export_bytes(const char *format, const char *globs)
{
    return run_ok("countertop export r.ctr --format %s --only '%s' >out && zstd -dcf out | tr -cd "
                  "'[:print:]\\n'",
                  format, globs);
}

Test(statistics_cases, only_leaves_no_trace_of_other_signals_in_any_format)
{
    static const char *const formats[] = { "csv", "csv-wide",    "log",      "chrome",
                                           "vcd", "openmetrics", "recording" };
    record_secrets();
    for (size_t i = 0; i < CT_COUNT(formats); i++) {
        const char *bytes = export_bytes(formats[i], "memory.used");
        cr_expect_not_null(strstr(bytes, "used"), "%s", formats[i]);
        cr_expect_null(strcasestr(bytes, "secret"), "%s:\n%s", formats[i], bytes);
        expect_lacks(bytes, "depth");
        expect_lacks(bytes, "killed by");
    }
    cr_expect_null(
        strcasestr(run_ok("countertop report r.ctr --only memory.used --format json"), "secret"));
}

Test(statistics_cases, only_keeps_the_goals_findings_and_names_of_its_signals)
{
    record_secrets();
    const char *bytes = export_bytes("recording", "var.depth,scaled,crash.signal");
    expect_has(bytes, "{\"goal\":{\"rule\":\"var.depth < 1\"}}");
    expect_has(bytes, "\"text\":\"var.depth < 1 ");
    expect_has(bytes, "SIGABRT");
    static const char *const dropped[] = { "secret output", "in_secret",   "SECRET_ON",
                                           "secret_level",  "secret_mode", "secret.so" };
    for (size_t i = 0; i < CT_COUNT(dropped); i++)
        expect_lacks(bytes, dropped[i]);
    cr_expect_str_eq(run_ok("countertop report out | grep -c '^  crash  '"), "1\n");
    cr_expect_str_eq(export_bytes("folded", "profile.*"),
                     run_ok("countertop export r.ctr --format folded"));
    cr_expect_str_eq(run_ok("countertop report r.ctr --only '*'"),
                     run_ok("countertop report r.ctr"));
}

Test(statistics_cases, record_only_stores_nothing_of_other_signals)
{
    run("ulimit -c 0; countertop record -o r.ctr --only var.depth --capture --profile -w depth -w "
        "secret_mode,by=trace -w secret_mode,by=trace,as=span,name=secret_span -- " STEPPED);
    const char *bytes = run_ok("zstd -dc r.ctr | tr -cd '[:print:]\\n'");
    expect_has(bytes, "var.depth");
    cr_expect_null(strcasestr(bytes, "secret"), "%s", bytes);
}
