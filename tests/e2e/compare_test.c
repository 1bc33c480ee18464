/* `diff` on real workloads, and `compare`, as they are typed. */
#include "support/scratch.h"
#include "support/script.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>

#define WRITE_MIB "dd if=/dev/zero of=/dev/null status=none bs=1M count="

static json_t *find_signal(const json_t *comparison, const char *name)
{
    json_t *signal = script_find(json_object_get(comparison, "signals"), name, "all");
    cr_assert_not_null(signal, "no signal is named %s", name);
    return signal;
}

/* The workload's load halves after 1 s. It takes a snapshot then and at its end, and prints the
 * change that its own clocks saw, which on a loaded machine is not quite -50%. */
static const char load_step[] =
    "import os, signal, time\n"
    "def run(share, seconds):\n"
    "    wall, cpu = time.monotonic(), time.process_time()\n"
    "    while (elapsed := time.monotonic() - wall) < seconds:\n"
    "        if time.process_time() - cpu > share * elapsed:\n"
    "            time.sleep(0.002)\n"
    "def take_snapshot():\n"
    "    os.kill(os.getppid(), signal.SIGUSR1)\n"
    "    return time.monotonic(), time.process_time()\n"
    "marks = [take_snapshot()]\n"
    "for share, seconds in (0.3, 1.5), (0.15, 3):\n"
    "    run(share, seconds)\n"
    "    marks.append(take_snapshot())\n"
    "before, after = ((b[1] - a[1]) / (b[0] - a[0]) for a, b in zip(marks, marks[1:]))\n"
    "print(100 * (after / before - 1))\n"
    "time.sleep(0.3)\n";

Test(diffing, a_load_that_halves_reads_as_halved)
{
    scratch_write("load_step.py", load_step);
    double expected = strtod(run_ok("countertop record -o r.ctr -- python3 load_step.py"), NULL);
    cr_assert_lt(expected, -20);
    static const char *const operands[] = { "r.ctr@2 r.ctr@3", "r.ctr@1..2 r.ctr@2..3" };
    for (size_t i = 0; i < CT_COUNT(operands); i++) {
        json_t *diff = script_parse(run_ok("countertop diff %s --format json", operands[i]));
        json_t *cpu = find_signal(diff, "workload.cpu");
        cr_expect_str_eq(script_text(diff, "basis"), "rate");
        cr_expect_float_eq(script_number(cpu, "percent"), expected, 4, "%s", operands[i]);
        cr_expect(json_is_true(json_object_get(cpu, "major")));
        json_decref(diff);
        run_ok("countertop diff %s --fail-above workload.cpu=5", operands[i]);
        struct ran ran = run("countertop diff %s --fail-above workload.cpu=-10", operands[i]);
        cr_expect_eq(ran.status, 1);
        expect_has(ran.out, "Compared by rate");
        expect_has(ran.err, "by rate), beyond the limit of -10%");
    }
}

Test(diffing, runs_that_were_cut_off_or_attached_to_are_compared_by_rate)
{
    run_ok("countertop record -o done.ctr -- true; countertop record -o again.ctr -- true; "
           "countertop record -o attached.ctr -d 20ms -p $$; "
           "mkfifo gate; countertop record -o cut.ctr -d 20ms -- cat gate; : >gate");
    expect_has(run_ok("countertop diff done.ctr again.ctr"), "Compared by total");
    expect_has(run_ok("countertop diff done.ctr attached.ctr"), "Compared by rate");
    expect_has(run_ok("countertop diff cut.ctr done.ctr"), "Compared by rate");
}

Test(diffing, a_server_that_exits_cleanly_on_ctrl_c_is_compared_by_rate)
{
    struct term *term =
        term_start(100, 30,
                   "exec countertop record -o server.ctr -- sh -c "
                   "'trap \"exit 0\" INT; echo ready; while :; do sleep 0.05; done'");
    term_await(term, "ready");
    term_type(term, "\003");
    cr_expect_eq(term_wait(term), 0);
    term_free(term);
    expect_has(run_ok("countertop record -o done.ctr -- true; countertop diff done.ctr server.ctr"),
               "Compared by rate");
}

Test(diffing, a_failed_run_passes_no_gate)
{
    run("ulimit -c 0; countertop record -o ok.ctr -- sleep 0.1; "
        "countertop record -o failed.ctr -- false; "
        "countertop record -o crashed.ctr -- sh -c 'kill -SEGV $$'");
    struct ran ran = run("countertop diff ok.ctr failed.ctr --fail-above duration=100000");
    cr_expect_eq(ran.status, 1);
    expect_has(ran.out, "B: failed.ctr, failed with exit status 1\n");
    ran = run("countertop diff ok.ctr crashed.ctr --format json --fail-above duration=100000");
    cr_expect_eq(ran.status, 1);
    expect_has(ran.out, "\"failure_b\": 139");
    expect_has(ran.err, "B failed with exit status 139 (SIGSEGV)");
    run_ok("countertop diff failed.ctr failed.ctr --fail-above duration=5 && "
           "countertop diff ok.ctr failed.ctr");
}

Test(diffing, a_brief_peak_of_memory_has_a_row_and_fails_a_gate)
{
    const char *job = "python3 -c 'import sys, time; b\"x\" * (int(sys.argv[1]) << 20); "
                      "time.sleep(0.3)'";
    expect_has(run("countertop stat -r 2 -o small.ctr -- %s 1", job).err, "max(workload.memory)");
    run_ok("countertop record -o large.ctr -- %s 64", job);
    json_t *diff = script_parse(run_ok("countertop diff small.ctr large.ctr --format json"));
    cr_expect_float_eq(script_number(find_signal(diff, "max(workload.memory)"), "delta"), 63 << 20,
                       8 << 20);
    json_decref(diff);
    const char *gate = "countertop diff small.ctr large.ctr --fail-above";
    expect_has(run("%s workload.memory=100", gate).err, "max(workload.memory) went from");
    cr_expect_eq(run("%s 'max(workload.memory)=100'", gate).status, 1);
}

Test(comparing, each_change_has_its_interval)
{
    json_t *result = script_parse(
        run_ok("countertop compare -r 5 --format json '" WRITE_MIB "10' '" WRITE_MIB "11'"));
    json_t *written = find_signal(result, "workload.write");
    cr_expect_str_eq(script_text(result, "basis"), "total");
    cr_expect(script_number(result, "runs_a") == 5 && script_number(result, "runs_b") == 5);
    cr_expect_eq(script_number(written, "delta"), 1 << 20);
    cr_expect_float_eq(script_number(written, "percent_low"), 10, 0.01);
    cr_expect_float_eq(script_number(written, "percent_high"), 10, 0.01);
    cr_expect(json_is_true(json_object_get(written, "significant")));
    json_decref(result);
}

Test(comparing, a_gate_fails_on_a_regression_in_any_command)
{
    struct ran ran = run("countertop compare -r 3 --fail-above workload.write=50 '" WRITE_MIB
                         "2' '" WRITE_MIB "2' '" WRITE_MIB "4'");
    cr_expect_eq(ran.status, 1);
    expect_has(ran.out, "B: " WRITE_MIB "2, mean of 3 runs");
    expect_has(ran.out, "B: " WRITE_MIB "4, mean of 3 runs");
    expect_has(ran.out, "+100.0% to +100.0%");
    expect_has(ran.err, "workload.write went from 2.00 MiB to 4.00 MiB (+100.0% by total)");
}

Test(comparing, a_limit_on_a_perf_event_counts_it)
{
    if (!strstr(run("countertop stat -e page-faults -- true").err, "  perf.page-faults"))
        cr_skip_test("perf events are forbidden");
    /* An ordinary user counts only the faults of user mode. */
    struct ran ran =
        run("countertop compare -r 3 --fail-above perf.page-faults=50 true 'python3 -c pass'");
    cr_expect_eq(ran.status, 1, "%s", ran.err);
}

Test(comparing, every_round_runs_each_command_once_after_a_warm_up)
{
    run_ok("countertop compare -r 8 'printf a >>order; echo noise' 'printf b >>order' >report");
    const char *order = run_ok("cat order");
    cr_assert_eq(strlen(order), 2 * 9);
    for (size_t i = 0; order[i]; i += 2)
        cr_expect_neq(order[i], order[i + 1], "%s", order);
    expect_lacks(run_ok("cat report"), "\nnoise\n");
}

Test(comparing, a_clear_difference_stops_before_the_limit)
{
    json_t *result =
        script_parse(run_ok("countertop compare -r 400 --format json 'sleep 0.02' 'sleep 0.2'"));
    json_t *duration = json_object_get(result, "duration_ns");
    cr_expect_lt(script_number(result, "runs_a"), 400);
    cr_expect_float_eq(script_number(duration, "delta"), 0.18e9, 0.03e9);
    cr_expect(json_is_true(json_object_get(duration, "significant")));
    json_decref(result);
}

Test(comparing, watches_and_profiles_say_why)
{
    scratch_write("app.c", "#include <stdlib.h>\n"
                           "#include <unistd.h>\n"
                           "volatile long limit;\n"
                           "void spin(void) { for (volatile long i = 0; i < limit; i++) {} }\n"
                           "int main(int argc, char **argv) {\n"
                           "    limit = atol(argv[argc - 1]); spin(); usleep(100000); }\n");
    run_ok("cc -g app.c -o app");
    json_t *result = script_parse(run_ok("countertop compare -r 3 --format json -w limit,every=5ms "
                                         "--profile './app 1000' './app 50000000'"));
    cr_expect_gt(script_number(find_signal(result, "var.limit"), "delta"), 1e7);
    json_t *functions = json_object_get(result, "profile");
    if (json_array_size(functions))
        cr_expect_str_eq(script_text(json_array_get(functions, 0), "function"), "spin");
    else
        expect_has(run("countertop stat --profile -- true").err, "perf_event_paranoid");
    json_decref(result);
}

Test(comparing, each_run_gets_the_same_input)
{
    cr_expect_str_eq(run_ok("seq 9 >in; countertop compare -r 2 'wc -l >>counts' 'wc -l >>counts' "
                            "<in >report; sort -u counts"),
                     "9\n");
    expect_refused("seq 9 | countertop compare cat cat", "the command read from a pipe");
}

Test(comparing, bad_input_is_refused_with_its_cause)
{
    expect_refused("countertop compare true", "from 2 to 64 commands");
    expect_refused("countertop compare true ' '", "command 2 is empty");
    expect_refused("countertop compare -r 9999 true true", "-r is at most 8191");
    expect_refused("countertop compare true 'ls absent'", "| ls: cannot access 'absent'");
    expect_refused("countertop compare true 'exit 3'", "`exit 3` exited with status 3");
    expect_refused("countertop compare true no-such-program", "not found");
    expect_refused("countertop compare --fail-above workload.cup=5 'echo >>runs' true",
                   "did you mean `workload.cpu`?");
    cr_expect_str_eq(run_ok("wc -l <runs"), "1\n");
}

Test(comparing, ctrl_c_prints_the_rounds_so_far)
{
    struct term *term =
        term_start(120, 60,
                   "exec countertop compare true 'echo >>runs; "
                   "test $(wc -l <runs) -lt 6 || { touch ready; exec sleep 100; }'");
    term_await(term, "comparing [");
    run_until("test -e ready");
    term_expect(term, "\003", "interrupted after 4 runs of each");
    expect_has(term->text, "A: true, mean of 4 runs");
    cr_expect_eq(term_wait(term), 128 + SIGINT);
    term_free(term);
}
