/* Watches as a user runs them. tests/sources/watch covers the source's own cases. */
#include "support/run.h"
#include "support/scratch.h"
#include "support/watched.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

/* Prints how many writes came in order and exact, how many did not, and from how many threads. */
#define CHECK_RAMP                                                                          \
    "awk -F, '$2 == \"var.ramp\" && $7 != \"\" { if ($4 == good + 1 && $6 == \"exact\" && " \
    "$9 == \"climb\") good++; else bad++; threads += !seen[$7]++ } "                        \
    "END { print good + 0, bad + 0, threads }'"

static void skip_unless_traceable(const char *user)
{
    puppet_path();
    struct ran ran = run("%s countertop stat -w level,by=trace -- ./puppet level=1 2>&1", user);
    if (strstr(ran.out, "hardware watchpoint"))
        cr_skip_test("this machine cannot trace");
}

static void check_ramp(const char *user)
{
    skip_unless_traceable(user);
    run_ok(
        "%s countertop record -o ramp.ct --only 'var.*' -w ramp,by=trace -- ./puppet ramp=1000000",
        user);
    cr_expect_str_eq(run_ok("countertop export ramp.ct --format csv | " CHECK_RAMP),
                     "1000000 0 4\n");
}

Test(watch_e2e, a_ramp_from_four_threads_comes_back_whole_as_root)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
    check_ramp("");
}

Test(watch_e2e, a_ramp_from_four_threads_comes_back_whole_as_an_ordinary_user)
{
    check_ramp(as_user());
}

/* Kills countertop while the puppet is busy with the watched variable, then lets that finish. */
static void check_survival(const char *user, const char *watch, bool attaches)
{
    const char *workload = "sh -c 'echo $$ >pid; exec ./puppet <commands >answers'";
    run_ok("rm -f pid answers commands r.ct; mkfifo -m 666 commands");
    pid_t feeder = run_start("exec >commands; until [ -e stop ]; do echo ramp 2000; echo churn 5; "
                             "sleep 0.02; done; echo burst 1");
    pid_t puppet = attaches ? run_start("exec %s %s", user, workload) : 0;
    if (attaches)
        run_until("test -s answers");
    pid_t countertop =
        run_start("exec %s countertop record -o r.ct --sync 50ms --only 'var.*' -w %s %s %s", user,
                  watch, attaches ? "-p" : "--", attaches ? "$(cat pid)" : workload);
    run_until("countertop export r.ct --format csv | grep -q ',all,[1-9]'");
    kill(countertop, SIGKILL);
    run_wait(countertop);

    run_ok("touch stop");
    cr_expect_eq(run_wait(feeder), 0);
    run_until("tail -n 1 answers | grep -q 'ns ok'");
    if (attaches)
        cr_expect_eq(run_wait(puppet), 0);
    run_ok("rm stop");
}

Test(watch_e2e, the_workload_runs_to_its_end_after_sigkill_while_sampled)
{
    puppet_path();
    check_survival("", "ramp", false);
    check_survival("", "ramp,every=20us", true);
}

Test(watch_e2e, the_workload_runs_to_its_end_after_sigkill_while_traced)
{
    const char *users[] = { "", as_user() };
    for (size_t i = 0; i < CT_COUNT(users); i++) {
        skip_unless_traceable(users[i]);
        check_survival(users[i], "ramp,by=trace", false);
        check_survival(users[i], "ramp,by=trace,access=any", true);
    }
}

Test(watch_e2e, a_global_of_a_pie_program_is_sampled_by_name)
{
    puppet_path();
    run_ok("countertop record -o r.ct -w level -w mode -- ./puppet level=41 all=3 sleep=300");
    const char *csv = run_ok("countertop export r.ct --format csv");
    expect_has(csv, ",var.level,all,41,");
    expect_has(csv, ",var.mode,all,3,RUNNING,");
    expect_has(csv, ",watch.reads,all,");
}

Test(watch_e2e, a_traced_program_keeps_its_own_forks_and_exit)
{
    skip_unless_traceable("");
    run_ok("countertop record -o r.ct -w level,by=trace -- ./puppet level=1 fork=99 level=2 exec "
           "</dev/null");
    cr_expect_str_eq(run_ok("countertop export r.ct --format csv | "
                            "awk -F, '$2 == \"var.level\" && $7 != \"\" { print $4, $9 }'"),
                     "1 set_level\n2 set_level\n");
}

Test(watch_e2e, a_typo_ends_the_run_before_the_command_starts)
{
    puppet_path();
    struct ran ran = run("countertop stat -w levle -- ./puppet level=1");
    cr_expect_eq(ran.status, 2);
    expect_has(ran.err, "did you mean `level`?");
    expect_lacks(ran.out, "ok");
}

Test(watch_e2e, variables_are_listed_from_a_file)
{
    puppet_path();
    const char *list = run_ok("countertop list variables calls --elf puppet");
    expect_has(list, "set_all::calls");
    expect_lacks(list, "ramp");
}

Test(watch_e2e, a_run_without_a_watch_loads_no_symbol_library)
{
    const char *loaded = run("LD_DEBUG=files countertop stat -- true").err;
    expect_has(loaded, "libc.so");
    expect_lacks(loaded, "libdw");
    expect_lacks(loaded, "libelf");
    expect_lacks(loaded, "libZydis");
}

Test(watch_e2e, a_set_user_id_program_keeps_its_privileges)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
    const char *user = as_user();
    if (!ct_streq(run_ok("install -m 4755 /usr/bin/id id && %s ./id -u", user), "0\n"))
        cr_skip_test("set-user-ID has no effect here");
    cr_expect_str_eq(run("%s countertop record -o r.ct -w stdout -- ./id -u", user).out, "0\n");
}

Test(watch_e2e, a_script_that_forks_the_program_is_told_to_exec_it)
{
    puppet_path();
    expect_has(run_ok("countertop stat --report - -w level -- sh -c './puppet level=1; true'"),
               "must `exec`");
}

Test(watch_e2e, an_address_that_cannot_be_read_is_told)
{
    expect_has(run_ok("countertop stat --report - -w 0x10,type=u8 -- sleep 0.1"),
               "0x10 cannot be read");
}
