/* A file that is being recorded is never replaced, and what cannot be saved changes the status. */
#include "support/recorded.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>

/* A regular file where the state directory should be, which stops root too. */
#define NO_STATE_DIRECTORY "touch blocker; export XDG_STATE_HOME=$PWD/blocker; "

Test(save_failure, force_refuses_a_file_that_another_recorder_is_writing)
{
    static const char *const commands[] = {
        "countertop record --force -o r.ctr -- touch ran",
        "countertop stat --force -o r.ctr -- touch ran",
        "countertop record --force -o link.ctr -- touch ran",
        "countertop export old.ctr --force -o r.ctr",
        "countertop export old.ctr --format recording --force -o r.ctr",
        "countertop stat --force --report r.ctr -- touch ran",
    };
    run_ok("countertop record -o old.ctr -- true; ln -s r.ctr link.ctr");
    pid_t recorder = recorder_start("record -o r.ctr --sync 50ms");
    run_until(HOLDS("r.ctr", "memory.used"));
    const char *inode = run_ok("stat -c %%i r.ctr");
    for (size_t i = 0; i < CT_COUNT(commands); i++)
        expect_refused(commands[i], "another recorder is writing");
    struct term *term = term_start(100, 24, "exec countertop --force -o r.ctr -- touch ran");
    cr_expect_eq(term_wait(term), 2);
    expect_has(term->text, "another recorder is writing");
    term_free(term);
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
    cr_expect_str_eq(run_ok("test ! -e ran && stat -c %%i r.ctr"), inode);
    expect_has(run_ok("countertop report r.ctr --format json"), "\"clean\"");
    run_ok("countertop record --force -o r.ctr -- true");
}

Test(save_failure, force_refuses_a_file_that_is_recorded_through_standard_output)
{
    pid_t recorder = recorder_start("record -o - >r.ctr");
    run_until(HOLDS("r.ctr", "memory.used"));
    expect_refused("countertop record --force -o r.ctr -- true", "another recorder is writing");
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
}

Test(save_failure, an_unsaved_snapshot_gives_a_non_zero_status)
{
    static const char *const arguments[] = {
        "-- sh -c 'kill -USR1 $PPID; until grep -q \"not saved\" news; do sleep 0.02; done'",
        "--snapshot-every 100ms -- sh -c 'until grep -q \"not saved\" news; do sleep 0.02; done'",
        "--trigger 'workload.threads > 0' -- sleep 0.5",
    };
    for (size_t i = 0; i < CT_COUNT(arguments); i++) {
        cr_expect_eq(run(NO_STATE_DIRECTORY "countertop stat 2>news %s", arguments[i]).status, 2,
                     "%s", arguments[i]);
        expect_has(run_ok("cat news"), "is not saved");
    }
    struct term *term = term_start(100, 24, NO_STATE_DIRECTORY "exec countertop");
    term_await(term, "Cores");
    term_expect(term, "s", "snapshot 1 is not saved");
    term_type(term, "q");
    cr_expect_eq(term_wait(term), 2);
    term_free(term);
}

Test(save_failure, periodic_snapshots_without_a_recording_share_one_file)
{
    run_ok("countertop stat --snapshot-every 100ms -- sh -c 'until countertop report "
           "$(ls .local/state/countertop/*)@3; do sleep 0.05; done'");
    cr_expect_str_eq(run_ok("ls .local/state/countertop | wc -l"), "1\n");
}
