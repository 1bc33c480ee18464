/* Profiles of real programs, taken as a user takes them. */
#include "support/functions.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#define STAT "countertop stat --format json --only 'profile.*' "
#define RECORD "countertop record --force -o p.ct --only 'profile.*' "
#define FOLD "countertop export p.ct --format folded"

static void set_up(void)
{
    functions_set_up();
    if (!strstr(run("countertop stat --report - --profile -- true").out, "Profile:"))
        cr_skip_test("this machine cannot sample");
}

TestSuite(profile, .init = set_up);

static void need_root(void)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
}

static double percent(const json_t *report, const char *function)
{
    return functions_figure(report, "profile", function, "percent");
}

Test(profile, a_known_split_is_reported_within_two_points_to_an_ordinary_user)
{
    json_t *report = functions_report("%s " STAT "--profile=4999 -- ./busy split=700", as_user());
    cr_expect_float_eq(percent(report, "seventy"), 70, 2, "%g", percent(report, "seventy"));
    cr_expect_float_eq(percent(report, "twenty"), 20, 2, "%g", percent(report, "twenty"));
    cr_expect_float_eq(percent(report, "ten"), 10, 2, "%g", percent(report, "ten"));
    cr_expect_float_eq(functions_figure(report, "profile", "lesser", "total_percent"), 30, 2);
    cr_expect_gt(functions_figure(report, "profile", "main", "total_percent"), 99);
    const json_t *profile = json_array_get(json_object_get(report, "profiles"), 0);
    const json_t *line = json_array_get(json_object_get(profile, "lines"), 0);
    cr_expect(ct_ends_with(script_text(line, "file"), "busy.c"));
    cr_expect_eq(
        script_number(line, "line"),
        strtod(run_ok("grep -n '^SPINNER(seventy' $SOURCE/tests/sources/functions/fixtures/busy.c"),
               NULL));
}

Test(profile, threads_children_exec_and_unloaded_libraries_keep_their_names)
{
    run_ok("%s " RECORD "--profile -- sh -c './busy thread=40 child=40 plugins=40; ./thrower 40'",
           as_user());
    const char *folded = run_ok(FOLD);
    expect_has(folded, "helper;help;split;lesser;twenty ");
    expect_has(folded, ";split;seventy ");
    expect_has(folded, ";in_plugins;first ");
    expect_has(folded, ";in_plugins;second ");
    expect_has(folded, "thrower;main;motor::spin<long> ");
    expect_has(run_ok("countertop list functions 'libsecond.so:*' --in p.ct"), "second ");
    expect_has(run_ok("countertop report p.ct --area lesser"), "Callees of lesser");
    expect_lacks(run_ok(FOLD " --area 'libfirst.so'"), "second");
    expect_has(run_ok("countertop report p.ct --area seventi"), "did you mean `seventy`?");
}

Test(profile, a_stack_without_frame_pointers_is_marked_and_dwarf_makes_it_whole)
{
    run_ok(RECORD "--profile -- ./busy-frameless descend=60");
    /* What lies between these depends on how the compiler uses the frame pointer's register. */
    const char *folded = run_ok(FOLD " | grep 'seventy '");
    expect_has(folded, "busy-frameless;[truncated];");
    expect_has(folded, "[truncated];descend;");
    expect_has(run_ok("countertop report p.ct"), "with truncated stacks");
    for (int dwarf = 0; dwarf < 2; dwarf++) {
        run_ok(RECORD "--profile %s descend=60",
               dwarf ? "-s profile,stacks=dwarf -- ./busy-frameless" : "-- ./busy");
        cr_expect_str_eq(
            run_ok(
                FOLD
                " | grep 'seventy ' | tr ';' '\\n' | cut -d' ' -f1 | uniq -c | tail -n +2 | xargs"),
            "1 main 61 descend 1 split 1 seventy\n");
    }
}

Test(profile, code_without_a_symbol_is_an_offset_and_a_separate_debug_file_names_it)
{
    run_ok("objcopy --strip-symbol=twenty busy holed; objcopy --only-keep-debug busy busy.debug; "
           "objcopy --strip-all --add-gnu-debuglink=busy.debug busy linked");
    json_t *report = functions_report(STAT "--profile -- ./holed split=150");
    cr_expect(isnan(percent(report, "twenty")));
    cr_expect_lt(percent(report, "seventy") + percent(report, "ten"), 90);
    char *text = json_dumps(report, 0);
    expect_has(text, "\"holed+0x");
    free(text);
    expect_has(run_ok("countertop stat --report - --profile -- ./linked split=50"), "busy.c:");
}

Test(profile, a_jit_map_names_only_what_it_covers)
{
    run_ok(RECORD "--profile -- ./busy jit=60 >map && rm $(cat map)");
    const char *folded = run_ok(FOLD);
    expect_has(folded, ";LazyCompile:*hot loop.js:1 ");
    expect_has(folded, ";[jit]+0x");
}

Test(profile, a_program_in_another_mount_namespace_is_named_from_its_own_files)
{
    need_root();
    if (run("unshare -m true").status)
        cr_skip_test("this machine has no mount namespaces");
    run_ok("mkdir inside; cp caller inside/job");
    json_t *report = functions_report(STAT "--profile -- unshare -m sh -c 'mount -t tmpfs none "
                                           "inside; cp busy inside/job; inside/job split=50; "
                                           "until ls -l /proc/$PPID/fd | grep -q inside/job || [ "
                                           "$((n += 1)) = 500 ]; do sleep 0.02; done'");
    cr_expect_gt(percent(report, "seventy"), 0);
}

Test(profile, any_event_can_be_sampled)
{
    json_t *report =
        functions_report("%s " STAT "--profile=page-faults@1/1 -- ./busy touch=500", as_user());
    cr_expect_eq(functions_figure(report, "profile", "touch", "samples"), 500);
    expect_has(run("countertop stat --profile=page-fault -- true").err,
               "did you mean `page-faults`?");
    cr_expect_eq(run("countertop stat --profile=0 -- true").status, 2);
    cr_expect_eq(run("countertop stat --profile=99999999 -- true").status, 2);
    cr_expect_eq(run("countertop stat -s profile,stacks=lbr -- true").status, 2);
}

static double waited_ms(const json_t *report, const char *function)
{
    const json_t *wait, *frame;
    size_t i, j;
    double ms = 0;
    json_array_foreach(json_object_get(report, "waiting"), i, wait)
        json_array_foreach(json_object_get(wait, "stack"), j, frame)
            ms += ct_streq(json_string_value(frame), function)
                      ? script_number(wait, "time_ns") / 1e6
                      : 0;
    return ms;
}

Test(profile, waiting_has_stacks_with_privilege_and_durations_without)
{
    need_root();
    cr_expect_geq(waited_ms(functions_report(STAT "--profile -- ./busy nap=300"), "nap"), 299);
    run_ok("%s " RECORD "--profile -- ./busy nap=100", as_user());
    cr_expect_geq(waited_ms(functions_report("countertop report p.ct --format json"), "[blocked]"),
                  99);
    expect_has(run_ok("countertop report p.ct"), "durations only: the stacks need root");
}

Test(profile, a_thread_that_was_asleep_before_we_came_is_waiting)
{
    pid_t pid = run_start("exec ./busy ready nap=60000 >ready");
    run_until("test -s ready && grep -q '^State:.S' /proc/%d/status", pid);
    cr_expect_gt(waited_ms(functions_report(STAT "--profile -d 200ms -p %d", pid), "busy"), 150);
    kill(pid, SIGKILL);
    run_wait(pid);
}

Test(profile, the_whole_machine_includes_a_running_program_and_the_kernel)
{
    need_root();
    pid_t pid = run_start(
        "cp busy unusual-name; exec taskset -c 0 ./unusual-name ready kernel=60000 >ready");
    run_until("test -s ready");
    run_ok(RECORD "--profile -C 0 -d 500ms");
    kill(pid, SIGKILL);
    run_wait(pid);
    expect_has(run_ok(FOLD " | grep '^unusual-name;main;ask_kernel;'"), "sys");
    cr_expect_str_eq(run_ok("countertop export p.ct | grep ',%d,' | cut -d, -f8 | sort -u", pid),
                     "0\n");
    cr_expect_str_eq(run_ok(FOLD " -C 1"), "");
}

Test(profile, diff_says_which_function_grew)
{
    run_ok(RECORD "--profile -- ./busy split=50; mv p.ct a.ct; " RECORD
                  "--profile -- ./busy split=50 plugins=100");
    json_t *diff = functions_report("countertop diff a.ct p.ct --format json");
    cr_expect_eq(functions_figure(diff, "profile", "first", "a"), 0);
    cr_expect_gt(functions_figure(diff, "profile", "first", "delta"), 50);
    expect_has(run_ok("countertop diff a.ct p.ct"), "Functions, by profile.");
}
