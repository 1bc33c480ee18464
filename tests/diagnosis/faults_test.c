/* Real faults in real programs, from the evidence to the report. */
#include "base/evidence.h"
#include "base/units.h"
#include "sources/sources.h"
#include "support/rig.h"
#include "support/scratch.h"
#include "support/script.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define FAULTY BUILD_DIR "/fixtures/faulty"

/* Records `faulty` into run.ctr until a shell's test holds, and returns the text report. */
static const char *record_until(const char *user, const char *arguments, const char *test)
{
    pid_t recorder =
        run_start("{ until test -e done; do sleep 0.05; done; } | %s countertop record "
                  "-o run.ctr %s 2>news",
                  user, arguments);
    run_until("%s", test);
    scratch_write("done", "");
    cr_expect_eq(run_wait(recorder), 0);
    return run_ok("countertop report run.ctr");
}

static void expect_line(const char *pattern)
{
    const char *findings = run_ok("countertop report run.ctr | sed -n '1,/^$/p' | tee findings");
    cr_expect_eq(run("grep '%s' findings", pattern).status, 0, "no `%s` in:\n%s", pattern,
                 findings);
}

static void expect_deadlocks(const char *user, const char *program)
{
    char *arguments = ct_format("-- %s deadlock", program);
    const char *report = record_until(user, arguments, "test $(grep -c 'deadlock at' news) = 3");
    free(arguments);
    cr_expect(ct_starts_with(report, "Findings\n"));
    expect_has(report, " and 1 other wait for each other's mutexes\n");
    expect_has(report, " and 2 others wait for each other's mutexes\n");
    expect_has(report, " waits for a mutex that it holds itself\n");
    expect_line("east:[0-9]* waits for right_lock, held by west:[0-9]*, in take_second[^ ]* "
                "(faulty.c:[0-9]*) < take_both (faulty.c:[0-9]*) < run_job");
    expect_line("west:[0-9]* waits for left_lock, held by east");
    expect_has(report, "waits for forks, held by diner");
    expect_has(report, ct_show("waits for forks+%zu, held by diner", sizeof(pthread_mutex_t)).text);
    expect_has(report, "waits for the mutex at 0x");
    /* Judged again from the recording's signals, they are the same three. */
    cr_expect_str_eq(run_ok("countertop report run.ctr --trigger 'workload.threads > 99' | "
                            "grep -c '^  deadlock'"),
                     "3\n");
}

Test(faults, deadlocks_name_their_threads_locks_and_places)
{
    expect_deadlocks("", FAULTY);
}

Test(faults, an_ordinary_user_finds_them_in_code_with_frame_pointers)
{
    expect_deadlocks(as_user(), FAULTY "-O0");
}

Test(faults, a_deadlock_is_found_in_another_pid_namespace)
{
    if (run("unshare --pid --fork true").status)
        cr_skip_test("pid namespaces need root");
    expect_deadlocks("", "unshare --pid --fork " FAULTY);
}

Test(faults, attaching_to_a_program_that_has_hung_finds_why)
{
    if (geteuid() && run("grep -qs '[1-3]' /proc/sys/kernel/yama/ptrace_scope").status == 0)
        cr_skip_test("Yama hides the waits of a process that is not our child");
    pid_t pid = run_start("mkfifo in; exec " FAULTY " deadlock <>in");
    pid_t recorder = run_start("exec countertop record -o run.ctr -p %d 2>news", pid);
    run_until("test $(grep -c 'deadlock at' news) = 3");
    kill(pid, SIGTERM);
    run_wait(pid);
    cr_expect_eq(run_wait(recorder), 0);
    expect_has(run_ok("countertop report - <run.ctr --only workload.blocked"),
               "waits for right_lock");
    expect_lacks(run_ok("countertop report - <run.ctr --only cpu.busy"), "right_lock");
}

Test(faults, idle_threads_have_their_states_and_give_no_finding)
{
    const char *report = record_until(
        "", "--trigger 'workload.state{queuer} == \"on a lock\" for 1500ms' -- " FAULTY " idle",
        "grep -q 'trigger at' news");
    expect_lacks(report, "deadlock");
    expect_lacks(report, "stall");
    static const char *const lanes[][2] = {
        { "worker", "on a condition" },
        { "joiner", "on a condition" },
        { "reader", "on a pipe or socket" },
        { "writer", "on a full pipe or socket" },
        { "sleeper", "asleep" },
        { "queuer", "on a lock" },
    };
    run_ok("countertop export run.ctr >rows");
    for (size_t i = 0; i < CT_COUNT(lanes); i++)
        cr_expect_eq(
            run("grep -q ',workload.state,%s:[0-9]*,[0-9],%s,' rows", lanes[i][0], lanes[i][1])
                .status,
            0, "%s is never %s", lanes[i][0], lanes[i][1]);
    run_ok("grep -q 'queuer:[0-9]* waits for the mutex at 0x[0-9a-f]*, held by joiner' rows");
}

Test(faults, uninterruptible_sleep_is_a_stall)
{
    const char *report = record_until("", "-- " FAULTY " stuck", "grep -q 'stall at' news");
    expect_has(report, " is in uninterruptible sleep");
    expect_has(report, "on disk");
}

Test(faults, waiting_in_vfork_is_none)
{
    const char *report =
        record_until("", "--trigger 'workload.threads == 2 for 1500ms' -- " FAULTY " vfork",
                     "grep -q 'trigger at' news");
    expect_lacks(report, "stall");
}

Test(faults, the_stage_that_the_others_wait_for_limits_a_pipeline)
{
    const char *report = record_until(
        "",
        "--pipeline decode,filter,encode -w progress --trigger 'var.progress > 60' -- " FAULTY
        " pipeline",
        "grep -q 'trigger at' news");
    expect_has(report, "filter limits the pipeline");
    expect_line("decode was.* stalled");
    expect_line("encode was.* starved");
    struct ran ran = run("countertop report run.ctr --pipeline decode,filtre");
    cr_expect_eq(ran.status, 2);
    expect_has(ran.err, "did you mean `filter`?");
}

Test(faults, the_demos_faults_are_found_live_and_in_its_recording)
{
    static const char *const faults[][3] = {
        { "deadlock=0.3", "deadlock", "waits for report_lock, held by spectrum" },
        { "stall=0.3", "stall", "was on a pipe or socket" },
        { "slow=1.6", "drop", "workload.cpu{spectrum:" },
        { "crash=0.3", "crash", "var.spectra = +" },
    };
    pid_t recorders[CT_COUNT(faults)];
    for (size_t i = 0; i < CT_COUNT(faults); i++)
        recorders[i] =
            run_start("ulimit -c 0; exec countertop record -o %zu.ctr -w spectra,as=counter "
                      "--heartbeat var.spectra --goal 'rate(var.spectra) >= 15' -- "
                      "countertop-demo %s 2>%zu.news >/dev/null",
                      i, faults[i][0], i);
    for (size_t i = 0; i < CT_COUNT(faults); i++) {
        run_until("grep -q '^countertop: %s at' %zu.news", faults[i][1], i);
        kill(recorders[i], SIGTERM);
        run_wait(recorders[i]);
        const char *report = run_ok("countertop report %zu.ctr", i);
        expect_has(report, ct_show("\n  %s  ", faults[i][1]).text);
        expect_has(report, faults[i][2]);
    }
}

Test(faults, an_imported_profile_is_diagnosed_too)
{
    run_ok("sed 's/error_halt/stream_stall_ss0/' "
           "$SOURCE/tests/import/fixtures/run/aie_status_edge.json >aie_status_edge.json");
    const char *report = run_ok("countertop report aie_status_edge.json");
    expect_has(report, "every tile of ");
    expect_has(report, "aie.error{26,1}");
}

/* ---- Crashes ---- */

static bool may_sample(const char *user)
{
    return !*run_ok("%s countertop stat --report - -s backtrace -- true | grep backtrace: || true",
                    user);
}

static void expect_segv(const char *user)
{
    struct ran ran = run(
        "ulimit -c 0; %s countertop record --capture -o run.ctr -s backtrace -w progress -- " FAULTY
        " segv",
        user);
    cr_expect_eq(ran.status, 128 + SIGSEGV);
    const char *report = run_ok("countertop report run.ctr");
    expect_has(report, "was killed by SIGSEGV");
    expect_has(report, "last output: about to go wrong");
    expect_has(report, "last values: var.progress = 41");
    if (!may_sample(user))
        cr_skip_test("perf events are forbidden, so the place of a crash is unknown");
    expect_has(report, "in thread victim:");
    expect_has(report, ", at address 0x1230");
    expect_line("in poke[^ ]* (faulty.c:[0-9]*) < poke_nowhere (faulty.c");
}

Test(faults, a_crash_has_its_signal_place_watches_and_output)
{
    expect_segv("");
}

Test(faults, so_it_has_for_an_ordinary_user)
{
    expect_segv(as_user());
}

Test(faults, a_crash_without_a_backtrace_names_the_option)
{
    struct ran ran = run("ulimit -c 0; countertop record -o run.ctr -- " FAULTY " segv");
    cr_expect_eq(ran.status, 128 + SIGSEGV);
    expect_has(run_ok("countertop report run.ctr"), "run it again with -s backtrace");
}

Test(faults, output_stays_out_of_a_finding_unless_it_is_captured)
{
    run("ulimit -c 0; countertop record -o run.ctr --trigger 'log.output ~ \"ABOUT\"' -- " FAULTY
        " segv");
    const char *report = run_ok("countertop report run.ctr");
    expect_has(report, "\n  trigger  ");
    expect_has(report, "\n  crash  ");
    expect_lacks(report, "go wrong");
}

static struct ran run_for_core(const char *launcher, const char *way)
{
    return run("rm -f core*; ulimit -c 100; ASAN_OPTIONS=disable_coredump=0 %s " FAULTY
               " %s </dev/null; echo $?; ls | grep -c ^core",
               launcher, way);
}

Test(faults, handlers_statuses_and_cores_are_as_without_us)
{
    static const char *const ways[] = { "handled", "abort", "139", "raise" };
    for (size_t i = 0; i < CT_COUNT(ways); i++) {
        const char *alone = run_for_core("", ways[i]).out;
        struct ran watched =
            run_for_core("countertop record --force -o run.ctr -s backtrace --", ways[i]);
        cr_expect_str_eq(watched.out, alone);
        cr_expect_eq(!strstr(watched.err, "countertop: crash at"), i == 2, "%s", watched.err);
        /* Only the first died of the fault that it took. */
        if (i)
            expect_lacks(watched.err, "at address");
    }
}

Test(faults, a_crash_is_told_whatever_is_collected_and_being_asked_to_end_is_none)
{
    expect_has(
        run("ulimit -c 0; countertop stat --report - --only cpu.busy -- " FAULTY " abort").out,
        "SIGABRT (Aborted)");
    expect_has(run("countertop stat --report - -- sh -c 'kill -KILL $$'").out,
               "was killed by SIGKILL");
    expect_lacks(run("countertop stat --report - -- sh -c 'kill -TERM $$'").out, "Findings");
}

Test(faults, a_process_that_we_attached_to_crashes)
{
    /* Its parent does not reap it, so its status can be read on any kernel. */
    pid_t parent = run_start("ulimit -c 0; sleep 60 & echo $! >pid; exec sleep 60");
    run_until("test -s pid");
    pid_t recorder = run_start("exec countertop record -o run.ctr -p $(cat pid) 2>news");
    run_until("countertop report run.ctr | grep -q workload.cpu");
    run_ok("kill -BUS $(cat pid)");
    cr_expect_eq(run_wait(recorder), 0);
    kill(parent, SIGTERM);
    run_wait(parent);
    expect_has(run_ok("countertop report run.ctr"), "was killed by SIGBUS");
}

Test(faults, a_kill_while_the_kernels_count_rises_is_for_want_of_memory)
{
    for (int kills = 7; kills <= 8; kills++) {
        scratch_write("proc/vmstat", "pgfault 1\noom_kill 7\n");
        scratch_write("proc/5/stat", "5 (hog) R 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 0 0 5\n");
        struct rig *rig = rig_new(&ct_crash_source);
        rig->host.root = scratch("");
        rig->host.pid = 5;
        cr_assert(rig_open(rig) && rig_poll(rig));
        scratch_write("proc/vmstat", "pgfault 1\noom_kill %d\n", kills);
        scratch_write(
            "proc/5/stat",
            "5 (hog) Z 1 1 1 0 -1 4228108 0 0 0 0 0 0 0 0 20 0 1 0 9 0 0 "
            "18446744073709551615 0 0 0 0 0 0 0 0 0 1 0 0 17 1 0 0 0 0 0 0 0 0 0 0 0 0 9\n");
        ct_crash_source.close(&rig->host);
        rig->is_open = false;
        struct ct_sample death = rig_last(rig, CT_DEATH, NULL);
        cr_expect_eq(death.field[CT_DEATH_SIGNAL], SIGKILL);
        cr_expect_eq(death.field[CT_DEATH_OOM_KILLS], kills - 7);
        rig_free(rig);
    }
}

/* ---- Rules on the command line ---- */

Test(faults, a_missed_goal_gives_status_1_live_and_on_a_recording)
{
    struct ran ran =
        run("mkfifo in; until countertop export run.ctr 2>&1 | grep -q ',cpu.busy,all,[0-9]'; do "
            "sleep 0.1; done >in & countertop stat --format json -o run.ctr --goal "
            "'max(workload.threads) < 2' "
            "--goal 'mean(cpu.busy) <= 100%%' -- " FAULTY " <in");
    cr_expect_eq(ran.status, 0, "%s", ran.out);
    json_t *report = script_parse(run_ok("countertop report run.ctr --format json"));
    const json_t *goal = json_array_get(json_object_get(report, "goals"), 0);
    cr_expect(json_is_true(json_object_get(goal, "met")));
    cr_expect_eq(script_number(goal, "value"), 1);
    cr_expect_eq(script_number(goal, "limit"), 2);
    json_decref(report);

    cr_expect_eq(
        run("countertop report run.ctr --only cpu.busy --goal 'workload.threads == 1'").status, 0);
    cr_expect_eq(run("countertop report run.ctr --goal 'workload.memory < 1KiB'").status, 1);
    ran = run("countertop record -o other.ctr --goal 'workload.thread < 9' -- true");
    cr_expect_eq(ran.status, 1);
    expect_has(ran.err,
               "goal not met: there is no signal `workload.thread`\n  workload.thread < 9\n");
    cr_expect_eq(run("countertop stat --goal 'workload.thread < 9' -- sh -c 'exit 7'").status, 7);
}

Test(faults, a_trigger_ends_the_run_with_history_on_both_sides)
{
    scratch_write("settings.ini", "[countertop]\ntrigger = workload.threads >= 1 for 200ms, "
                                  "then=stop, after=300ms, name=up\n");
    struct ran ran = run("countertop stat -c settings.ini -p %d", getpid());
    cr_expect_eq(ran.status, 0);
    expect_has(ran.err, ".ctr@up");
    for (int side = 0; side < 2; side++)
        run_ok("countertop export $(find . -name 'snapshot*.ctr')@%s | grep -q ,workload.threads,",
               side ? "up.." : "up");
}

Test(faults, an_unknown_signal_gets_a_caret_live_and_on_a_recording)
{
    static const char *const commands[] = { "record -o run.ctr --trigger \"$rule\" -- true",
                                            "record -o other.ctr --goal \"$rule\" -- true",
                                            "report run.ctr --trigger \"$rule\"" };
    for (size_t i = 0; i < CT_COUNT(commands); i++)
        expect_has(run("rule='1 < 2 * workload.thread'; countertop %s", commands[i]).err,
                   "there is no signal `workload.thread`\n"
                   "  1 < 2 * workload.thread\n"
                   "          ^ did you mean `workload.threads`?\n");
}

Test(faults, a_rule_that_does_not_parse_gets_a_caret_and_nothing_runs)
{
    struct ran ran = run("countertop stat --goal 'é.x > 1 && maen(cpu.busy) < 80' -- touch ran");
    cr_expect_eq(ran.status, 2);
    cr_expect_str_eq(ran.err, "countertop: --goal: there is no function `maen`\n"
                              "  é.x > 1 && maen(cpu.busy) < 80\n"
                              "             ^ did you mean `mean`?\n");
    cr_expect_neq(access(scratch("ran"), F_OK), 0);
}
