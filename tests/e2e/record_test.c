/* record and stat, and what they owe to the workload and to their files. */
#include "support/recorded.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <signal.h>

#define FAULTY BUILD_DIR "/fixtures/faulty"

Test(record, a_file_is_private_and_holds_no_arguments_environment_or_output)
{
    struct ran ran = run("umask 0; KEY=SECRET countertop record -o r.ctr -s lifecycle -- "
                         "sh -c 'echo $KEY; echo $0 >&2; exit 3' SECRET2");
    cr_expect_eq(ran.status, 3);
    cr_expect_str_eq(ran.out, "SECRET\n");
    expect_has(ran.err, "SECRET2\n");
    cr_expect_str_eq(run_ok("stat -c %%a r.ctr"), "600\n");
    run_ok("zstd -dc <r.ctr >plain && grep -q workload.cpu plain && ! grep SECRET plain");
}

Test(record, capture_keeps_the_output_and_still_passes_it_on)
{
    struct ran ran =
        run("countertop record -o r.ctr --capture -- sh -c 'echo one; printf two >&2'");
    cr_expect_str_eq(ran.out, "one\n");
    expect_has(ran.err, "two");
    const char *log = run_ok("countertop export r.ctr --only log.output");
    expect_has(log, ",one,");
    expect_has(log, ",two,");
}

Test(record, a_commands_output_never_enters_a_pipe)
{
    struct ran ran =
        run("countertop record -o - -- echo hello | countertop report - --format json");
    expect_has(ran.err, "hello\n");
    expect_has(ran.out, "\"ended\": \"clean\"");
    expect_lacks(ran.out, "damaged");
}

Test(record, a_workload_that_is_printing_survives_our_sigkill)
{
    pid_t recorder = recorder_start(
        "record -o r.ctr --capture >out -- sh -c 'for i in $(seq 3000); do "
        "echo tick; test -e go && break; sleep 0.01; done; seq 100000 && touch done'");
    run_until("grep tick out");
    cr_expect_eq(recorder_end(recorder, SIGKILL), 128 + SIGKILL);
    run_until("touch go; test -e done && tail -1 out | grep 100000");
    cr_expect_str_eq(run_ok("grep -vc tick out"), "100000\n");
}

Test(record, a_duration_leaves_the_command_running_and_says_where)
{
    struct ran ran = run("countertop record -o r.ctr -d 50ms -- sleep 30");
    const char *told = strstr(ran.err, "left sleep running as PID ");
    cr_assert(ran.status == 0 && told, "%s", ran.err);
    pid_t pid = (pid_t)strtol(strpbrk(told, "0123456789"), NULL, 10);
    cr_assert_str_eq(run_ok("cat /proc/%d/comm", pid), "sleep\n");
    cr_expect_eq(kill(pid, SIGKILL), 0);
}

Test(record, a_command_that_ends_before_the_first_poll_has_exact_totals)
{
    run_ok("countertop record -i 1m -o r.ctr -- dd if=/dev/zero of=/dev/null bs=1000 count=77 "
           "status=none");
    cr_expect_eq(recorded_figure("r.ctr", "workload.write", "total"), 77000);
}

Test(record, an_old_file_is_replaced_only_by_force_and_by_a_run_that_starts)
{
    scratch_write("r.ctr", "precious");
    expect_refused("countertop record -o r.ctr -- touch ran", "--force");
    expect_refused("countertop record -o r.ctr --force -e nonsense -- touch ran", "nonsense");
    cr_expect_eq(run("countertop record -o r.ctr --force -- ./absent").status, 127);
    cr_expect_str_eq(run_ok("ls; cat r.ctr"), "r.ctr\nprecious");
    run_ok("countertop record -o r.ctr --force -- true && countertop report r.ctr");
}

Test(record, tmpfs_gets_a_warning)
{
    if (run("test $(stat -fc %%T /dev/shm) = tmpfs").status)
        cr_skip_test("/dev/shm is not tmpfs");
    expect_has(run("d=$(mktemp -dp /dev/shm); countertop record -o $d/r.ctr -d 1ms; rm -r $d").err,
               "is on tmpfs, so a reset will lose it");
}

Test(record, sigusr1_without_a_recording_saves_the_history_in_the_state_folder)
{
    pid_t recorder = recorder_start("stat -i 10ms -- sh -c 'touch ready; exec timeout 30 sh -c "
                                    "\"until test -e go; do sleep 0.01; done\"' >/dev/null");
    run_until("test -e ready");
    recorder_snapshot(recorder, 1);
    recorder_snapshot(recorder, 2);
    scratch_write("go", "");
    cr_expect_eq(run_wait(recorder), 0);
    expect_has(run_ok("cat news"), "/.local/state/countertop/snapshot-");
    expect_has(run_ok("countertop diff $(sed -n 's/.*saved as //p' news)"), "of one run");
}

Test(record, snapshots_are_taken_periodically_named_and_listed)
{
    pid_t recorder = recorder_start("record -o r.ctr --snapshot-every 100ms --only 'memory.*'");
    run_until("countertop list snapshots --in r.ctr | grep '^3 '");
    expect_has(run_ok("countertop report r.ctr"), "still being recorded");
    cr_expect_eq(recorder_end(recorder, SIGINT), 0);
    run_ok("countertop annotate r.ctr@2 --name warm --note 'caches are full'");
    expect_has(run_ok("countertop list snapshots warm --in r.ctr"), "caches are full");
    expect_has(run_ok("countertop diff r.ctr@1 r.ctr@warm"), "of one run");
}

Test(record, a_reader_that_goes_ends_it_and_one_that_stalls_cannot_hold_it)
{
    struct ran ran = run("countertop record -o - -i 10ms | head -c1 >/dev/null");
    expect_has(ran.err, "the program that was reading it has gone");

    pid_t reader = run_start("mkfifo pipe && exec sleep 60 <pipe");
    run_until("test -p pipe");
    pid_t recorder = recorder_start("record -o - >pipe --only 'memory.*' -- sh -c 'touch ran; "
                                    "timeout 30 sh -c \"until test -e go; do sleep 0.01; done\"'");
    run_until("test -e ran && ! dd if=/dev/zero of=pipe bs=1 count=1M oflag=nonblock && touch go");
    run_until("kill %d; grep 'State:.Z' /proc/%d/status", recorder, recorder);
    cr_expect_eq(run_wait(recorder), 128 + SIGTERM);
    recorder_end(reader, SIGKILL);
}

Test(record, a_reader_written_from_the_specification_finds_the_same_samples)
{
    cr_expect_str_eq(
        run_ok(
            "cd $SOURCE/tests/recording; zstd -qt version1.ctr && python3 agree.py version1.ctr"),
        "96\n");
    pid_t recorder = recorder_start("record -o r.ctr -i 10ms");
    run_until("test $(countertop export r.ctr | grep -c ,memory.used,) -gt 10");
    cr_assert_eq(recorder_end(recorder, SIGINT), 0);
    run_ok("test $(python3 $SOURCE/tests/recording/agree.py r.ctr) -gt 10");
}

Test(record, a_command_that_is_exiting_is_not_said_to_use_no_memory)
{
    run_ok("countertop record -o r.ctr -i 1ms --only workload.memory -- "
           "dd if=/dev/zero of=/dev/null bs=100M count=1");
    expect_lacks(run_ok("countertop export r.ctr"), ",workload.memory,all,0,");
}

Test(record, capture_keeps_the_order_of_streams_that_go_to_one_place)
{
    cr_expect_str_eq(run_ok("countertop record -o r.ctr --capture -- sh -c 'for i in 1 2 3; do "
                            "echo o; echo e >&2; done' 2>&1 | grep -x . | xargs"),
                     "o e o e o e\n");
}

Test(record, captured_lines_that_come_too_fast_are_counted_as_lost)
{
    /* The recorder stays stopped until the relay has passed on every line. */
    run_ok("mkfifo passed; countertop record -o r.ctr --capture --only log.output -- sh -c "
           "'kill -STOP $PPID; seq -f %%099g 30000; read line <passed; kill -CONT $PPID' | "
           "{ head -n 30000 | wc -l; echo >passed; } | grep -x 30000");
    double kept = recorded_figure("r.ctr", "log.output", "count"),
           lost = recorded_figure("r.ctr", "log.output", "lost");
    cr_expect_gt(lost, 0);
    /* A line that is cut in two counts on both sides, and the relay may trail by a pipe's worth. */
    cr_expect_float_eq(kept + lost, 30000, 1500);
}

Test(record, a_file_cut_before_its_first_run_is_said_to_be_cut)
{
    expect_has(run_ok("countertop record -o r.ctr -d 1ms --only memory.used; head -c 100 r.ctr "
                      ">cut; countertop report cut"),
               "cut short");
}

Test(record, a_counter_has_one_row_at_the_start)
{
    run_ok("countertop record -o r.ctr -- true");
    cr_expect_str_eq(
        run_ok("countertop export r.ctr | grep -c '^0,\\(workload.faults\\|cpu.forks\\),'"), "2\n");
}

Test(record, slips_that_would_pass_unnoticed_are_told)
{
    expect_has(run("countertop stat --off nosuch -- true").err,
               "--off: no signal matches `nosuch`");
    expect_has(run("countertop record -o r.ctr -w nosuchthing -- /usr/bin/python3 -c 1").err,
               "nosuchthing");
    expect_refused("countertop list sources >/dev/full", "cannot write");
}

/* Runs a program that lives until its input ends, and ends that once its variable `progress` has
 * been sampled. Returns all output, which is also in the file `out`. */
static const char *run_until_watched(const char *command, const char *program)
{
    pid_t recorder = run_start("until test -e done; do sleep 0.05; done | "
                               "countertop %s -o a.ctr -w progress -- %s >out 2>&1",
                               command, program);
    run_until("countertop export a.ctr | grep -q ,var.progress,all,0,");
    scratch_write("done", "");
    cr_expect_eq(run_wait(recorder), 0);
    return run_ok("cat out");
}

Test(record, a_problem_that_passes_at_once_is_not_told_and_one_that_lasts_is)
{
    expect_lacks(run_until_watched("record", "env " FAULTY), "waiting for");
    expect_has(run("countertop record -o b.ctr -w progress -- env sleep 0.1").err,
               "watch: waiting for progress");
}

Test(record, a_missing_signal_is_put_down_to_the_source_that_failed)
{
    run_ok("mkdir -p empty/proc empty/sys");
    const char *record = "countertop record --force -o r.ctr -d 10ms --root empty -s xrt";
    expect_has(run("%s --only 'aie.*'", record).err,
               "no signal matches `aie.*`, and xrt says: there is no XRT device");
    expect_has(run("%s -m x=xrt.unit.calls/2", record).err,
               "there is no signal `xrt.unit.calls`, and xrt says: there is no XRT device");
}

Test(record, a_launch_that_fails_leaves_nothing_of_the_sources_behind)
{
    const char *options = "-s opencl -s xrt,profile=summary -f main";
    struct ran ran = run("mkdir tmp; TMPDIR=tmp countertop stat %s -- ./absent", options);
    cr_expect_eq(ran.status, 127, "%s", ran.err);
    expect_lacks(ran.err, "Sanitizer");
    ran = run("TMPDIR=tmp countertop stat -s xrt,profile=summary -s opencl -s probe -s "
              "xrt,profile=no -- true");
    cr_expect_eq(ran.status, 2);
    expect_lacks(ran.err, "Sanitizer");
    cr_expect_str_empty(run_ok("ls tmp"));
}

Test(record, the_last_value_of_a_sampled_watch_is_marked)
{
    run_until_watched("stat", FAULTY);
    run_ok("grep -E 'var.progress +~0 +~0 +~0 +~0' out");
}

Test(record, an_option_of_another_command_is_refused_with_where_it_belongs)
{
    expect_refused("countertop diff a b --goal 'x < 1'", "limit a change with --fail-above");
    expect_refused("countertop report a -i 1s", "it is for the live view, record, stat");
}

Test(record, a_command_that_cannot_run_is_the_only_complaint)
{
    struct ran ran = run("countertop record -o r.ctr --only 'probe.*' -m x=probe.y -- ./absent");
    cr_expect_eq(ran.status, 127);
    expect_has(ran.err, "cannot run");
    expect_lacks(ran.err, "no signal");
}

Test(record, what_has_not_happened_can_be_named)
{
    struct ran ran = run("countertop stat --report - --only 'crash.*,workload.blocked' "
                         "--goal 'count(crash.signal) == 0' --goal 'count(workload.blocked) == 0' "
                         "-m 'deaths=total(crash.signal)' -- true");
    cr_expect_eq(ran.status, 0, "%s%s", ran.out, ran.err);
    expect_lacks(ran.err, "no signal");
}
