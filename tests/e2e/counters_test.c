/* Counters and probes as users meet them: through the program, and beside perf. */
#include "base/clock.h"
#include "engine/engine.h"
#include "support/run.h"
#include "support/scratch.h"
#include "support/script.h"

#include <countertop/probe.h>
#include <criterion/criterion.h>
#include <jansson.h>
#include <math.h>

#define FIXTURES BUILD_DIR "/fixtures/"

static void need_event(const char *event)
{
    struct ct_counters counters;
    if (!ct_counters_open(&counters, event, CT_THIS_THREAD))
        cr_skip_test("%s", counters.problem);
    ct_counters_close(&counters);
}

/* A figure of the instance "all" in a JSON report. NaN if there is none. */
static double figure(const char *report, const char *name, const char *key)
{
    json_t *root = json_loads(report, 0, NULL);
    double found = script_number(script_find(json_object_get(root, "signals"), name, "all"), key);
    json_decref(root);
    return found;
}

static void expect_same_as_perf(const char *event, const char *steps)
{
    need_event(event);
    struct ran peer = run("perf stat -x, -e %s " FIXTURES "counted %s", event, steps);
    if (peer.status)
        cr_skip_test("perf stat does not run here: %s", peer.err);
    const char *report =
        run_ok("countertop stat --format json -e %s -- " FIXTURES "counted %s", event, steps);
    char *name = ct_format("perf.%s", event);
    double theirs = strtod(peer.err, NULL), ours = figure(report, name, "total");
    cr_expect(theirs > 0 && fabs(ours / theirs - 1) < 0.01, "%g against perf's %s", ours, peer.err);
    free(name);
}

Test(counters, page_faults_agree_with_perf_stat)
{
    expect_same_as_perf("page-faults:u", "spread 3 faults 4000 fork 1 faults 8000");
}

Test(counters, instructions_agree_with_perf_stat_where_there_is_a_pmu)
{
    if (run("test -e /sys/bus/event_source/devices/cpu_atom").status == 0)
        cr_skip_test("on a hybrid CPU perf stat gives no total");
    expect_same_as_perf("instructions:u", "spread 2 loop 50000000 fork 1 loop 50000000");
}

Test(counters, a_breakpoint_counts_every_write)
{
    need_event("page-faults:u");
    const char *address =
        run_ok("nm " FIXTURES "counted | sed -n 's/ . written$//p' | tr -d '\\n'");
    const char *report = run_ok("countertop stat --format json -e mem:0x%s/8:w:u -- " FIXTURES
                                "counted spread 2 writes 500",
                                address);
    char *name = ct_format("perf.mem:0x%s/8:w:u", address);
    double total = figure(report, name, "total");
    free(name);
    if (isnan(total))
        cr_skip_test("this machine has no hardware breakpoints");
    cr_expect_eq(total, 1000);
}

Test(counters, the_ratio_of_a_users_set_survives_a_recording)
{
    need_event("page-faults:u");
    scratch_write("mine.ini", "[paging]\nevents = faults, minor-faults\n"
                              "ratio = minor [%%] = 100 * `perf.minor-faults` / perf.faults\n");
    run_ok("countertop record -o run.ct -s perf,sets=mine.ini -e paging -- " FIXTURES
           "counted faults 20000");
    cr_expect_float_eq(figure(run_ok("countertop report run.ct --format json"), "minor", "mean"),
                       100, 1);
}

Test(counters, every_built_in_set_is_valid_input)
{
    struct ran ran =
        run("countertop stat --report - -e ipc,cache,branch,tlb,stalls,memory,power,sched -- true");
    cr_expect_eq(ran.status, 0, "%s", ran.err);
}

Test(counters, a_mistyped_event_stops_the_command_from_running)
{
    struct ran ran = run("countertop stat -e task-clock,brnaches -- touch ran");
    cr_expect_eq(ran.status, 2);
    expect_has(ran.err, "`branches`");
    cr_expect_neq(run("test -e ran").status, 0);
}

Test(counters, an_ordinary_user_is_shown_no_false_zero)
{
    need_event("page-faults:u");
    const char *report = run_ok("cp " FIXTURES "counted \"$(command -v countertop)\" . && "
                                "%s ./countertop stat --format json -- ./counted sleeps 50",
                                as_user());
    cr_expect_not(figure(report, "perf.context-switches", "total") < 50);
    cr_expect_geq(figure(report, "workload.switches", "total"), 50);
}

Test(counters, probes_of_a_brief_grandchild_reach_the_recording_with_their_snapshot)
{
    run_ok("countertop record -o run.ct -- sh -c '" FIXTURES "probed each threads; true'");
    const char *whole = run_ok("countertop report run.ct --format json");
    cr_expect_eq(figure(whole, "probe.frames", "total"), 7);
    cr_expect_eq(figure(whole, "probe.step", "count"), 11000);
    cr_expect_eq(figure(whole, "probe.copy.bytes", "total"), 4096);
    const char *before = run_ok("countertop report run.ct@warm --format json");
    cr_expect_eq(figure(before, "probe.frames", "total"), 3);
    cr_expect_eq(figure(before, "probe.copy", "count"), 1);
    cr_expect_not(figure(before, "probe.step", "count") > 0);
}

Test(counters, the_last_probes_of_a_killed_program_are_reported)
{
    struct ran ran = run("countertop stat --format json -- " FIXTURES "probed crash");
    cr_expect_eq(ran.status, 128 + SIGKILL);
    cr_expect_eq(figure(ran.out, "probe.last", "max"), 42);
}

Test(counters, a_program_reads_the_findings)
{
    struct ct_settings settings;
    struct ct_error err;
    ct_settings_init(&settings);
    settings.command = (char *[]){ FIXTURES "probed", "finding", NULL };
    struct ct_engine *engine = ct_engine_new(&settings, CT_TO_TOTAL);
    cr_assert(ct_engine_start(engine, &err), "%s", err.cause);
    ct_catalog_add_note(&engine->model->catalog, CT_FINDING, 0, "error", "gpu0 overheated");
    while (!(ct_engine_wait(engine, NULL, 0, ct_now_ns() + 10 * CT_MS) & CT_FEED_ENDED))
        continue;
    cr_expect_eq(engine->workload.exit_status, 0);
    ct_engine_finish(engine);
    ct_engine_free(engine);
    ct_settings_fini(&settings);
}
