/* `stat` and `record` leave a launched command its streams, its input and its Ctrl-C. */
#include "support/script.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>

#define CONTROL_C "\003"

Test(streams, the_text_report_is_not_mixed_into_the_command_output)
{
    struct ran ran = run("seq 1000 >in; countertop stat -- gzip -c in >out.gz");
    expect_has(ran.err, "workload.cpu");
    run_ok("gzip -dc out.gz 2>warnings | cmp - in && test ! -s warnings");
}

Test(streams, a_report_for_programs_has_standard_output_to_itself)
{
    struct ran ran = run("countertop stat --format json -- echo hello");
    json_decref(script_parse(ran.out));
    cr_expect_str_eq(ran.err, "hello\n");
    ran = run("countertop stat --format markdown -- echo hello");
    cr_expect(ct_starts_with(ran.out, "## echo"), "%s", ran.out);
    cr_expect_str_eq(ran.err, "hello\n");
    ran = run("countertop stat --report - -- echo hello");
    cr_expect(ct_starts_with(ran.out, "echo (pid"), "%s", ran.out);
    cr_expect_str_eq(ran.err, "hello\n");
    expect_has(run_ok("countertop stat -d 1ms"), "The whole machine");
}

Test(streams, a_report_file_leaves_both_streams_to_the_command)
{
    struct ran ran =
        run("countertop stat --format json --report r.json -- sh -c 'echo out; echo err >&2'");
    cr_expect_str_eq(ran.out, "out\n");
    cr_expect_str_eq(ran.err, "err\n");
    json_decref(script_parse(run_ok("cat r.json")));
    expect_has(run_ok("countertop stat --report r.json --force -- true; cat r.json"), "Counters");
    expect_refused("countertop stat --report /dev/full -- true", "No space left");
}

Test(streams, a_bad_report_path_is_refused_before_the_command_runs)
{
    expect_refused("echo kept >old; countertop stat --report old -- touch ran", "--force");
    expect_refused("countertop stat --report old --force -e nosuch -- touch ran", "nosuch");
    expect_refused("countertop stat --report absent/r -- touch ran", "No such file");
    expect_refused("countertop stat --report . -- touch ran", "is a directory");
    expect_refused("countertop stat --report r -o r -- touch ran", "both name r");
    cr_expect_str_eq(run_ok("test ! -e ran && cat old"), "kept\n");
}

Test(streams, each_repeat_reads_a_file_from_the_same_offset)
{
    cr_expect_str_eq(run_ok("seq 1000 >in; countertop stat -r 3 -- wc -l <in"),
                     "1000\n1000\n1000\n");
    cr_expect_str_eq(run_ok("{ read -r first; countertop stat -r 2 -- wc -l; } <in"), "999\n999\n");
}

Test(streams, repeats_are_refused_once_a_run_has_read_from_a_pipe)
{
    /* The second writer waits for the run to start, and keeps the pipe open until the end. */
    static const char *const commands[] = {
        "seq 1 | countertop stat -r 3 -- cat",
        "mkfifo go; { cat go; echo 1; cat go; } | "
        "{ countertop stat -r 3 -- sh -c ': >go; head -1'; status=$?; : >go; exit $status; }",
    };
    for (size_t i = 0; i < CT_COUNT(commands); i++) {
        struct ran ran = run("%s", commands[i]);
        cr_expect_eq(ran.status, 2);
        cr_expect_str_eq(ran.out, "1\n");
        expect_has(ran.err, "the command read from a pipe");
        expect_lacks(ran.err, "workload.cpu");
    }
}

Test(streams, repeats_leave_a_pipe_that_they_do_not_read)
{
    cr_expect_str_eq(run_ok("seq 2 | while read -r n; do countertop stat -r 2 -- echo $n; done"),
                     "1\n1\n2\n2\n");
}

Test(streams, two_values_for_one_target_are_refused)
{
    expect_refused("countertop stat -p $$ -p 1", "--pid takes one value");
    expect_refused("countertop stat -C 0 -C 1 -d 1ms", "-C 0,2-3");
    expect_refused("countertop record -o a.ctr -o b.ctr -d 1ms", "both `a.ctr` and `b.ctr`");
    run_ok("countertop stat -i 1s -i 10ms -p $$ -p $$ -d 1ms");
}

/* Its SIGINT handler waits for the file `release`, and then exits with status 7. */
#define SLOW_TO_END                                                                            \
    "bash -c 'trap \"echo trapped; until test -e release; do sleep 0.05; done; exit 7\" INT; " \
    "echo $$ >pid; echo ready; while :; do sleep 0.05; done'"

Test(interrupt, the_command_is_awaited_and_its_status_returned)
{
    static const char *const commands[] = { "stat", "record -o r.ctr" };
    for (size_t i = 0; i < CT_COUNT(commands); i++) {
        struct term *term =
            term_start(120, 60, "rm -f release; exec countertop %s -- " SLOW_TO_END, commands[i]);
        term_await(term, "ready");
        term_expect(term, CONTROL_C, "press Ctrl-C again");
        run_ok("touch release");
        cr_expect_eq(term_wait(term), 7, "%s", term->text);
        term_free(term);
    }
    expect_has(run_ok("countertop report r.ctr"), "exit status 7");
}

Test(interrupt, a_second_one_leaves_the_command_running)
{
    struct term *term = term_start(120, 60,
                                   "trap : INT; countertop record -o r.ctr -- " SLOW_TO_END
                                   "; echo status $?; kill -KILL $(cat pid)");
    term_await(term, "ready");
    term_expect(term, CONTROL_C, "press Ctrl-C again");
    term_expect(term, CONTROL_C, "status 130");
    expect_has(term->text, "left bash running as PID");
    cr_expect_eq(term_wait(term), 0, "%s", term->text);
    term_free(term);
}

Test(interrupt, a_script_stops_when_its_command_is_killed)
{
    struct term *term = term_start(120, 60,
                                   "exec bash -c 'countertop stat -- sh -c \"echo ready; exec "
                                   "sleep 100\"; touch continued'");
    term_await(term, "ready");
    term_expect(term, CONTROL_C, "workload.cpu");
    cr_expect_eq(term_wait(term), 128 + SIGINT);
    term_free(term);
    run_ok("test ! -e continued");
}

Test(interrupt, a_repeat_that_was_cut_short_is_not_averaged)
{
    struct term *term = term_start(120, 60,
                                   "exec countertop stat -r 9 -- sh -c 'echo >>runs; "
                                   "test $(wc -l <runs) -lt 3 || { echo ready; exec sleep 100; }'");
    term_await(term, "ready");
    term_expect(term, CONTROL_C, "2 runs of sh");
    expect_has(term->text, "run 3 was cut short");
    cr_expect_eq(term_wait(term), 128 + SIGINT);
    term_free(term);
}
