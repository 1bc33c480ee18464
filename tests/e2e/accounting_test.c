/* A workload's totals and memory, through the whole program, and what measuring them may cost. */
#include "support/recorded.h"
#include "support/scratch.h"
#include "support/script.h"

#include <criterion/criterion.h>
#include <signal.h>

#define CONSUMER BUILD_DIR "/fixtures/consumer"
#define RECORD "countertop record --force -o r.ctr "
/* Shell text that waits for a condition, for half a minute at most. */
#define WAIT_UNTIL(condition) \
    "n=0; until " condition "; do test $((n += 1)) -lt 3000 || exit 9; sleep 0.01; done"

constexpr double MIB = 1 << 20;

static double get_figure(const char *signal, const char *figure)
{
    return recorded_figure("r.ctr", signal, figure);
}

static double run_for_number(const char *command)
{
    return strtod(run_ok("%s", command), nullptr);
}

/* The sum of the times that `consumer usage=usage` has written. */
static double read_reported_cpu_ns(void)
{
    return 1000 * run_for_number("awk '{ sum += $1 } END { print sum }' usage");
}

static void expect_exact_totals(void)
{
    cr_expect_str_empty(
        run_ok("countertop export r.ctr --only workload.cpu,workload.user,workload.system,"
               "workload.faults,workload.switches,workload.major_faults | "
               "sed -n -E '/,(all|others),.*estimated/p'"));
}

/* ---- Totals and orphans ---- */

Test(accounting, a_command_keeps_its_limits_and_signal_mask)
{
    const char *show = "grep -h -e ^Max -e ^SigBlk /proc/self/limits /proc/self/status";
    cr_expect_str_eq(run_ok("countertop stat -r 2 -- %s", show), run_ok("%s; %s", show, show));
    cr_expect_str_eq(run_ok("countertop stat -- bash -c 'ulimit -x'"),
                     run_ok("bash -c 'ulimit -x'"));
}

Test(accounting, no_total_of_sleep_is_an_estimate)
{
    for (int i = 0; i < 5; i++) {
        run_ok(RECORD "-- sleep 0.1");
        expect_lacks(run_ok("countertop export r.ctr --only 'workload.*' | grep -v .memory,"),
                     "estimated");
    }
}

Test(accounting, brief_children_leave_the_totals_exact_and_the_wait_an_estimate)
{
    run_ok(RECORD "-i 5ms -- sh -c 'for i in $(seq 200); do (:); /bin/true; done'");
    expect_exact_totals();
    expect_has(run_ok("countertop export r.ctr --only workload.wait"), "estimated");
}

static void expect_unseen_orphan_counted(const char *user)
{
    scratch_write("script",
                  "(" CONSUMER " burn=50 usage=usage & echo $! >pid)\n"
                  "(head -c 7654321 /dev/zero >/dev/null & echo $! >>pid)\n"
                  "for pid in $(cat pid); do %s; done\n",
                  WAIT_UNTIL("! kill -0 $pid 2>/dev/null"));
    run_ok("%s" RECORD "-i 1m -- sh script", user);
    expect_exact_totals();
    cr_expect_geq(get_figure("workload.cpu", "total"), read_reported_cpu_ns());
    cr_expect_float_eq(get_figure("workload.write", "total"), 7654321 + 500, 500);
}

Test(accounting, an_orphan_that_no_poll_sees_is_reaped_at_once_and_counted)
{
    expect_unseen_orphan_counted("");
}

Test(accounting, an_ordinary_users_orphan_is_counted_with_its_io)
{
    expect_unseen_orphan_counted(as_user());
}

/* Its own clock bounds the total from below, and counting it twice would double the total. */
Test(accounting, an_orphan_that_polls_see_is_counted_once)
{
    scratch_write("script", "(" CONSUMER " burn=500 await=go usage=usage >/dev/null 2>&1 &\n"
                            "echo $! >pid); read line <hold\n");
    pid_t recorder = run_start("mkfifo hold; exec " RECORD "-i 10ms -- sh script");
    run_until("countertop export r.ctr | grep -q workload.cpu,consumer:");
    run_until("touch go; test -s usage && ! kill -0 $(cat pid)");
    run_ok("echo >hold");
    cr_assert_eq(run_wait(recorder), 0);
    expect_exact_totals();
    cr_expect_float_eq(get_figure("workload.cpu", "total") / read_reported_cpu_ns(), 1.2, 0.2);
}

Test(accounting, orphans_are_reaped_whatever_is_collected)
{
    scratch_write("script", "pid=$(sleep 0.05 >/dev/null & echo $!); %s\n",
                  WAIT_UNTIL("! kill -0 $pid 2>/dev/null"));
    run_ok("countertop stat -i 1m --only memory.used -- sh script");
    run_ok("countertop stat -i 1m --off 'workload.*' -- sh script");
}

Test(accounting, a_daemon_of_one_run_does_not_count_in_the_next)
{
    scratch_write("script",
                  "if mkdir first 2>/dev/null; then\n"
                  "    " CONSUMER " await=go touch=200 >/dev/null 2>&1 & echo $! >pid\n"
                  "else\n"
                  "    touch go; %s\n"
                  "fi\n",
                  WAIT_UNTIL("! kill -0 $(cat pid) 2>/dev/null"));
    run_ok("countertop stat -r 2 -i 10ms -o r.ctr -- sh script");
    cr_expect_lt(run_for_number("countertop export r.ctr --only workload.memory | "
                                "cut -d, -f4 | sort -n | tail -1"),
                 100 * MIB);
    cr_expect_lt(get_figure("workload.memory", "max"), 100 * MIB);
}

Test(accounting, the_crash_of_an_orphan_that_no_poll_sees_is_a_finding)
{
    scratch_write("script", "ulimit -c 0; pid=$(sleep 60 >/dev/null & echo $!); kill -BUS $pid\n%s",
                  WAIT_UNTIL("! kill -0 $pid 2>/dev/null"));
    expect_has(run("countertop stat -i 1m -- sh script").err, "was killed by SIGBUS");
}

/* ---- Parts and wholes ---- */

Test(accounting, threads_and_their_remainder_add_up_to_the_whole)
{
    run_ok(RECORD "-i 20ms -- " CONSUMER " threads=100 fork=2 burn=30");
    const char *sum = "countertop export r.ctr --only workload.cpu | awk -F, 'NR > 1 && $4 != \"\" "
                      "{ last[$3] = $4 } END { for (i in last) if (i != \"all\") sum += last[i]; "
                      "printf \"%.0f\", sum }'";
    double cpu_ns = get_figure("workload.cpu", "total");
    cr_expect_eq(run_for_number(sum), cpu_ns);
    expect_has(run_ok("countertop export r.ctr"), ",workload.cpu,others,");
    cr_expect_eq(get_figure("workload.user", "total") + get_figure("workload.system", "total"),
                 cpu_ns);
}

Test(accounting, a_child_that_ended_between_polls_has_a_lower_bound)
{
    run_ok(RECORD "-i 20ms -- sh -c '" CONSUMER " burn=200; sleep 0.2'");
    json_t *report = script_parse(run_ok("countertop report r.ctr --format json")), *row;
    json_t *rows = json_object_get(report, "signals");
    size_t index, child_count = 0;
    json_array_foreach(rows, index, row) {
        if (!ct_streq(script_text(row, "name"), "workload.cpu") ||
            !ct_starts_with(script_text(row, "instance"), "consumer:"))
            continue;
        child_count++;
        cr_expect(ct_streq(script_text(row, "quality"), "estimated") ||
                  script_number(row, "total") >= 2e8);
    }
    cr_expect_eq(child_count, 1);
    json_t *whole = script_find(rows, "workload.cpu", "all");
    json_t *remainder = script_find(rows, "workload.cpu", "others");
    if (remainder)
        cr_expect_float_eq(script_number(remainder, "mean") / script_number(whole, "mean"),
                           script_number(remainder, "total") / script_number(whole, "total"), 1e-3);
    json_decref(report);
}

/* Polls come more often than ticks. Only the sample that completes a total may exceed the limit. */
Test(accounting, no_interval_has_more_time_than_its_cpus)
{
    run_ok(RECORD "-i 1ms -- sh -c 'for i in 1 2 3 4 5; do " CONSUMER " burn=20; done'");
    cr_expect_str_empty(
        run_ok("countertop export r.ctr --only workload.cpu,workload.user,workload.system | "
               "awk -F, -v cpus=$(nproc --all) 'NR > 1 && $4 != \"\" && $3 != \"others\" {"
               "  key = $2 $3; if (excess[key] && $4 > total[key]) print excess[key];"
               "  limit = ($1 - time[key] + 1) * ($3 == \"all\" ? cpus : 1);"
               "  if (key in total && $4 - total[key] > limit) excess[key] = $0;"
               "  time[key] = $1; total[key] = $4 }'"));
}

Test(accounting, the_max_thread_count_is_marked_only_if_one_has_ended_unseen)
{
    const char *steps[] = { "", "threads=1" }, *expected_rows[] = { "[^~]1 +1$", "~[12] +[12]$" };
    for (size_t i = 0; i < CT_COUNT(steps); i++) {
        run_ok("rm -f r.ctr go");
        pid_t recorder = run_start("exec " RECORD "-- " CONSUMER " await=go %s", steps[i]);
        run_until(HOLDS("r.ctr", "workload.threads"));
        scratch_write("go", "");
        cr_assert_eq(run_wait(recorder), 0);
        run_ok("countertop report r.ctr | grep -E 'workload.threads .*%s'", expected_rows[i]);
    }
}

Test(accounting, a_thread_waits_no_longer_than_the_run)
{
    run_ok("taskset -c 0 " CONSUMER " burn=100 & taskset -c 0 nice -n 19 " RECORD "-- " CONSUMER
           " burn=2; wait");
    json_t *report = script_parse(run_ok("countertop report r.ctr --format json"));
    cr_expect_leq(get_figure("workload.wait", "total"), script_number(report, "duration_ns"));
    json_decref(report);
}

Test(accounting, switches_are_an_estimate_only_if_a_run_is_cut_off_after_threads_have_ended)
{
    run_ok(RECORD "-- " CONSUMER " threads=50");
    expect_exact_totals();
    cr_expect_geq(get_figure("workload.switches", "total"), 50);

    pid_t recorder = recorder_start("record --force -o r.ctr --trigger 'workload.cpu >= 0 && "
                                    "workload.memory > 40MiB,then=stop,after=1ms' -- " CONSUMER
                                    " threads=50 touch=50 await=go");
    cr_expect_eq(run_wait(recorder), 0);
    scratch_write("go", "");
    expect_has(run_ok("countertop export r.ctr --only workload.switches | tail -1"), "estimated");
    run_until("! kill -0 $(sed -n 's/.*as PID \\([0-9]*\\).*/\\1/p' news) || "
              "grep 'State:.Z' /proc/$(sed -n 's/.*as PID \\([0-9]*\\).*/\\1/p' news)/status");
}

/* ---- Memory ---- */

Test(accounting, a_peak_between_polls_misses_a_goal)
{
    struct ran ran = run("countertop stat -i 1m -o r.ctr --goal 'max(workload.memory) < 90MiB' "
                         "-- " CONSUMER " touch=100 unmap");
    cr_expect_eq(ran.status, 1, "%s", ran.err);
    cr_expect_float_eq(get_figure("workload.memory", "max"), 102 * MIB, 3 * MIB);
}

Test(accounting, a_peak_is_known_while_the_command_runs)
{
    pid_t recorder = recorder_start("record -o r.ctr -i 1m -- " CONSUMER
                                    " touch=100 unmap create=ready await=go");
    run_until("test -e ready");
    recorder_snapshot(recorder, 1);
    cr_expect_float_eq(get_figure("workload.memory", "max"), 102 * MIB, 3 * MIB);
    scratch_write("go", "");
    cr_expect_eq(run_wait(recorder), 0);
}

Test(accounting, the_peak_of_a_child_or_orphan_that_no_poll_sees_counts)
{
    run_ok(RECORD "-i 1m -- sh -c '" CONSUMER " touch=100; true'");
    cr_expect_float_eq(get_figure("workload.memory", "max"), 102 * MIB, 3 * MIB);
    scratch_write("script",
                  "pid=$(" CONSUMER " await=go touch=100 >/dev/null & echo $!); : >go\n%s",
                  WAIT_UNTIL("! kill -0 $pid 2>/dev/null"));
    run_ok(RECORD "-i 1m -- sh script");
    cr_expect_float_eq(get_figure("workload.memory", "max"), 102 * MIB, 3 * MIB);
}

Test(accounting, our_own_image_is_not_the_commands_peak)
{
    pid_t recorder = recorder_start("record -o r.ctr -- " CONSUMER " await=go");
    run_until(HOLDS("r.ctr", "workload.memory"));
    scratch_write("go", "");
    cr_assert_eq(run_wait(recorder), 0);
    cr_expect_lt(get_figure("workload.memory", "max"), 3 * MIB);
}

static void expect_memory_counted_once(const char *user, const char *steps, int thread_count)
{
    pid_t recorder =
        run_start("exec %s" RECORD "-i 10ms -- " CONSUMER " touch=100 %s", user, steps);
    run_until("countertop export r.ctr | grep -A99 ,workload.threads,all,%d, | "
              "grep -q ',workload.memory,.*exact'",
              thread_count);
    scratch_write("go", "");
    cr_assert_eq(run_wait(recorder), 0);
    cr_expect_float_eq(get_figure("workload.memory", "max"), 103 * MIB, 4 * MIB);
}

Test(accounting, pages_that_processes_share_count_once)
{
    expect_memory_counted_once(as_user(), "fork=7 await=go", 8);
}

Test(accounting, an_address_space_that_processes_share_counts_once)
{
    expect_memory_counted_once("", "vfork=go", 2);
}

Test(accounting, shared_pages_too_many_to_scan_count_once_as_an_estimate)
{
    pid_t recorder = recorder_start("record -o r.ctr -- " CONSUMER " touch=2500 fork=1 await=go");
    run_until("countertop export r.ctr | grep -q ',workload.memory,.*estimated'");
    scratch_write("go", "");
    cr_assert_eq(run_wait(recorder), 0);
    cr_expect_float_eq(get_figure("workload.memory", "max"), 2503 * MIB, 4 * MIB);
}

Test(accounting, the_private_pages_of_processes_add_up)
{
    pid_t recorder = recorder_start("record -o r.ctr -- " CONSUMER " fork=2 touch=40 await=go");
    run_until("countertop export r.ctr | awk -F, '$2 == \"workload.memory\" && $6 == \"exact\" && "
              "$4 > 120 * 2^20' | grep -q .");
    scratch_write("go", "");
    cr_assert_eq(run_wait(recorder), 0);
    cr_expect_float_eq(get_figure("workload.memory", "max"), 123 * MIB, 4 * MIB);
}

/* ---- Cost ---- */

/* What the descriptors of Countertop refer to, as seen by its command once a poll has run. */
static const char *list_descriptors(const char *command)
{
    scratch_write("script", "sleep 0.05; ls -l /proc/$PPID/fd; true\n");
    return run_ok("countertop %s -i 10ms -- sh script", command);
}

Test(accounting, the_defaults_open_no_perf_event)
{
    expect_lacks(list_descriptors("stat"), "perf_event");
    expect_lacks(list_descriptors("record -o r.ctr"), "perf_event");
}

Test(accounting, naming_a_default_perf_event_counts_it)
{
    expect_has(list_descriptors("stat -s perf"), "perf_event");
    expect_has(list_descriptors("stat --only perf.task-clock"), "perf_event");
    run_ok("countertop stat --goal 'total(perf.task-clock) > 0' -- true");
}

Test(accounting, a_signal_that_is_off_holds_no_perf_event_or_file)
{
    expect_has(list_descriptors("stat -s backtrace"), "perf_event");
    expect_lacks(list_descriptors("stat -s backtrace --off crash.stack"), "perf_event");
    expect_lacks(list_descriptors("stat -e sched --off 'perf.*'"), "perf_event");

    const char *files[] = { "/io\n", "/status\n", "/schedstat\n" };
    const char *on = list_descriptors("stat");
    const char *off = list_descriptors("stat --off 'workload.*read,workload.*write,workload.memory,"
                                       "workload.cpu,workload.s*,workload.wait,workload.blocked'");
    const char *only = list_descriptors("stat --only workload.faults");
    for (size_t i = 0; i < CT_COUNT(files); i++) {
        expect_has(on, files[i]);
        expect_lacks(off, files[i]);
        expect_lacks(only, files[i]);
    }
}
