/* The dashboard at work on real programs, in a real pseudo-terminal. */
#include "support/recorded.h"
#include "support/scratch.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>

#define DOWN "\033OB"
#define ESCAPE "\033"
#define RELEASE_KEYBOARD "\035"

static struct term *term;

static void hang_up(void)
{
    if (term)
        term_free(term);
    term = NULL;
}

TestSuite(dashboard, .fini = hang_up);

static void start(const char *command, const char *awaited)
{
    hang_up();
    term = term_start(140, 40, "%s", command);
    term_await(term, awaited);
}

static void quit(const char *keys, int status)
{
    term_type(term, keys);
    cr_expect_eq(term_wait(term), status, "%s", term->text);
    cr_expect(term_is_restored(term));
}

/* Escape is told from the start of another key by the pause after it. */
static void escape(const char *going)
{
    term_type(term, ESCAPE);
    term_await_gone(term, going);
}

Test(dashboard, the_demo_shows_its_variables_threads_and_output)
{
    start("exec countertop --theme light demo", "motor.rpm");
    term_await(term, "IDLE");
    term_await(term, "spectrum:");
    term_click(term, "Log  ");
    term_await(term, "cycle 1: idle");
    term_expect(term, "2ab", "Between the cursors");
    term_expect(term, "?", "save a snapshot, with the history");
    escape("save a snapshot, with the history");
    quit("q", 0);
    expect_lacks(term->text, "running");
}

Test(dashboard, an_event_is_switched_on_and_off_and_the_set_up_saved)
{
    start("exec countertop -e task-clock -- sleep 100", "task-clock");
    term_expect(term, "cminor-faults", "○ minor-faults");
    term_await_gone(term, "as typed");
    term_expect(term, "\r", "● minor-faults");
    escape("Signals and events");
    term_await(term, "minor-faults");
    term_expect(term, "W\025mine.ini\r", "saved the set-up");
    expect_has(run_ok("cat mine.ini"), "event = minor-faults");
    term_expect(term, "cminor-faults", "● minor-faults");
    term_expect(term, "\r", "○ minor-faults");
    escape("minor-faults");
    quit("qn", 128 + SIGTERM);
    expect_has(run_ok("countertop stat --report - -c mine.ini -- true"), "minor-faults");
}

Test(dashboard, a_watch_is_found_added_and_removed)
{
    start("exec countertop -- countertop-demo", "spectrum:");
    term_expect(term, "wmotor.te", "motor.temperature");
    term_await(term, "float");
    term_type(term, "\t,unit=C\r");
    term_await_gone(term, "Watch a variable");
    term_await(term, "25.0 C");
    term_expect(term, "w", "watched");
    term_type(term, "\r");
    term_await_gone(term, "watched");
    escape("Watch a variable");
    term_expect(term, "wmotor.rmp\r", "did you mean");
    quit("qn", 128 + SIGTERM);
}

Test(dashboard, a_snapshot_is_on_disk_at_once_and_can_be_compared_in_a_later_run)
{
    start("exec countertop -- sleep 100", "workload.cpu");
    term_expect(term, "s", "snapshot saved as");
    expect_has(run_ok("countertop report $(ls .local/state/countertop/*)@1"), "workload.memory");
    term_expect(term, "d", "snapshot 1");
    term_await(term, "in between");
    quit("qn", 128 + SIGTERM);
    expect_has(term->text, ".local/state/countertop/");

    start("exec countertop -- sleep 100", "workload.cpu");
    term_expect(term, "O.ctr", "saved");
    term_expect(term, "\r", "─ A");
    term_await_gone(term, "in between");
    quit("qn", 128 + SIGTERM);
}

Test(dashboard, a_recording_begun_late_has_the_history_and_replays)
{
    start("exec countertop --capture -- sh -c 'echo early words; exec sleep 100'", "early words");
    term_expect(term, "r", "● rec");
    term_expect(term, "s", "snapshot saved");
    term_expect(term, "nspike: a remark\r", "spike: a remark");
    quit("qn", 128 + SIGTERM);
    start("exec countertop .local/state/countertop/*", "exited with 143");
    term_await(term, "early words");
    term_expect(term, "gspike\r", "PAUSED");
    term_expect(term, "gspoke\r", "did you mean");
    escape("did you mean");
    term_expect(term, "<<<<<<", "▶ 1/64×");
    quit("q", 0);
}

Test(dashboard, quitting_asks_and_can_leave_the_command_running)
{
    start("exec countertop -- sh -c 'while test ! -e go; do echo tick; sleep 0.05; done; echo "
          "tock; touch done'",
          "tick");
    term_expect(term, "q", "running?");
    escape("running?");
    quit("qy", 0);
    expect_has(term->text, "running as PID");
    run_until("touch go; test -e done");
}

Test(dashboard, a_command_that_ends_leaves_its_picture_and_its_status)
{
    start("exec countertop -- sh -c 'echo to a file; printf "
          "\"\\033]0;title\\007a\\033[1mb\\033[mc\\n\" >&2; exit 3' "
          ">out",
          "exited with 3");
    term_await(term, " abc ");
    quit("q", 3);
    cr_expect_str_eq(run_ok("cat out"), "to a file\n");
}

Test(dashboard, a_replay_opens_on_the_last_values)
{
    run_ok("countertop record -o r.ctr -w motor.temperature,unit=C -- countertop-demo 0.2");
    start("exec countertop r.ctr", "│ 25 C");
    quit("q", 0);
}

Test(dashboard, enter_attaches_to_a_process_and_escape_lets_go)
{
    pid_t busy = run_start(
        "cp /bin/sh 'a) odd name'; exec './a) odd name' -c 'while :; do sleep 0.02; done'");
    start("exec countertop", "Processes");
    char *keys = ct_format("/odd name %d\r", busy), *title = ct_format("a) odd name (%d)", busy);
    term_expect(term, keys, "a) odd name");
    term_expect(term, DOWN "\r", title);
    term_await(term, "Threads");
    escape("Threads");
    quit("q", 0);
    cr_expect_eq(recorder_end(busy, SIGTERM), 128 + SIGTERM);
    free(keys);
    free(title);
}

static long descriptors_after_a_visit(void)
{
    pid_t pid = run_start("exec setpriv --pdeathsig KILL countertop-demo >/dev/null");
    term_expect(term, ct_show("/\025motor %d\r", pid).text, ct_show("%d motor", pid).text);
    term_expect(term, DOWN "\r", "Threads");
    term_type(term, "wmotor.rpm\re");
    term_await(term, "Scope ─");
    escape("Threads");
    recorder_end(pid, SIGKILL);
    return strtol(run_ok("ls /proc/%d/fd | wc -l", term->pid), NULL, 10);
}

/* The short form of tests/bench/endurance.py. LeakSanitizer judges the memory, at the exit. */
Test(dashboard, workloads_and_counters_that_come_and_go_leave_nothing_behind)
{
    enum {
        VISITS = 8
    };
    start("exec countertop -o run.ctr", "Processes");
    long at_first = descriptors_after_a_visit(), at_last = 0;
    for (int visit = 0; visit < VISITS; visit++)
        at_last = descriptors_after_a_visit();
    /* A poll in progress holds a few, but not one for each visit. */
    cr_expect_lt(at_last, at_first + VISITS);
    quit("q", 0);
    expect_has(run_ok("countertop list signals --in run.ctr"), "var.motor.rpm");
}

Test(dashboard, a_plugin_that_blocks_does_not_freeze_the_keys)
{
    run_ok(BUILD_STALL " -o stall.so && touch stall");
    /* What a thread that is still stuck at the end can reach is left to it. */
    start("ASAN_OPTIONS=detect_leaks=0 exec countertop -s stall.so", "Cores");
    run_until("test -e stalled");
    term_expect(term, "7", "over a second late");
    term_expect(term, "s", "snapshot saved");
    run_ok("rm stall");
    quit("q", 0);
}

Test(dashboard, a_file_is_followed_while_it_is_written)
{
    pid_t recorder = recorder_start("record -o r.ctr -i 20ms --sync 50ms");
    run_until(HOLDS("r.ctr", "memory.used"));
    start("exec countertop r.ctr", "cpu0");
    recorder_snapshot(recorder, 1);
    term_await(term, "snapshot 1");
    quit("q", 0);
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
}

Test(dashboard, recordings_and_streams_stand_side_by_side)
{
    run_ok("countertop record -o r.ctr -- sleep 0.1; mkfifo pipe stop");
    pid_t sender = run_start("exec countertop record -o - -- cat stop >pipe");
    start("exec countertop r.ctr pipe", "sleep (");
    term_await(term, "cat (");
    term_await(term, run_ok("printf '%%s   cat' $(uname -n)"));
    term_expect(term, "5N/faults\r", "/faults");
    run_ok(": >stop");
    term_await(term, "the stream has ended");
    cr_expect_gt(strstr(term->text, "/faults"),
                 strstr(strstr(term->text, "Stats ─") + 1, "Stats ─"));
    quit("q", 0);
    run_wait(sender);
}

/* ---- The terminal ---- */

Test(dashboard, any_size_will_do)
{
    start("exec countertop", "Processes");
    static const int sizes[][2] = { { 1, 1 }, { 2, 50 }, { 200, 2 }, { 33, 9 } };
    for (size_t i = 0; i < CT_COUNT(sizes); i++) {
        term_resize(term, sizes[i][0], sizes[i][1]);
        term_type(term, "\t\t\t1");
    }
    term_resize(term, 80, 24);
    term_await(term, "? help");
    term_await(term, "Processes");
    quit("q", 0);
}

static void press_at_random(uint64_t seed)
{
    /* Every letter but those that quit or write files, and some words for the prompts. */
    static const char letters[] = "abcdefghijklmnoptuvwxzAFHLNOPT12345678+-,.<>[]/? \t\r\r\r";
    static const char *const others[] = { DOWN,          DOWN,          "\033OA",  "\033OC",
                                          "\033OD",      "\033OH",      "\033OF",  ESCAPE ESCAPE,
                                          ESCAPE ESCAPE, ESCAPE ESCAPE, "motor\r", "push_*\r",
                                          "1s\r" };
    for (uint64_t left = strtoull(ct_or(getenv("PRESSES"), "600"), NULL, 10); left--;) {
        int x = 1 + (int)random_below(&seed, 150), y = 1 + (int)random_below(&seed, 45);
        if (left % 50 == 0)
            term_resize(term, x, y);
        else if (left % 10 == 1) /* the key in between keeps it from being pressed twice */
            term_type(term, RELEASE_KEYBOARD "-");
        else if (left % 5 == 0)
            dprintf(term->fd, "\033[<%d;%d;%dM",
                    (int)(left / 5 % 2 * 64 + left / 10 % 2 * (left / 5 % 2 ? 1 : 2)), x, y);
        else if (random_below(&seed, 3))
            dprintf(term->fd, "%c", letters[random_below(&seed, sizeof letters - 1)]);
        else
            term_type(term, others[random_below(&seed, CT_COUNT(others))]);
    }
    term_resize(term, 140, 40);
    term_expect(term, RELEASE_KEYBOARD ESCAPE ESCAPE "g", "Go to");
    quit(ESCAPE "q", 0);
}

Test(dashboard, random_keys_clicks_and_sizes_do_no_harm_live_or_in_replay)
{
    start("exec countertop demo --profile -o r.ctr", "motor.rpm");
    press_at_random(1);
    start("exec countertop r.ctr", "motor.rpm");
    press_at_random(2);
}

Test(dashboard, a_shell_suspends_and_resumes_it_while_the_command_prints_on)
{
    start("PS1='shell> ' exec bash --norc -i", "shell>");
    term_expect(
        term,
        "countertop -- sh -c 'until test -e go; do sleep 0.02; done; seq 500000; touch done'\r",
        "Cores");
    term_expect(term, "\032", "Stopped");
    run_until("touch go; test -e done");
    cr_expect(!term->is_alternate);
    term_expect(term, "fg\r", "Cores");
    term_expect(term, "5", "mean");
    term_type(term, "q");
    term_await_gone(term, "mean");
    quit("exit\r", 0);
}

Test(dashboard, the_terminal_is_restored_after_a_signal_or_a_crash)
{
    static const int signals[] = { SIGTERM, SIGINT, SIGABRT };
    for (size_t i = 0; i < CT_COUNT(signals); i++) {
        start("ulimit -c 0; exec countertop", "Cores");
        kill(term->pid, signals[i]);
        quit("", signals[i] == SIGABRT ? 128 + SIGABRT : 0);
    }
}

Test(dashboard, a_lost_terminal_closes_the_recording)
{
    start("exec countertop -o r.ctr", "● rec");
    pid_t pid = term->pid;
    hang_up();
    cr_expect_eq(run_wait(pid), 0);
    expect_has(run_ok("countertop report r.ctr --format json"), "\"clean\"");
}

Test(dashboard, a_terminal_that_stops_reading_costs_no_samples)
{
    start("exec countertop -o r.ctr -i 10ms --sync 50ms", "● rec");
    for (int i = 0; i < 100; i++)
        run_ok("kill -WINCH %d", term->pid);
    double before = recorded_figure("r.ctr", "memory.used", "count");
    while (recorded_figure("r.ctr", "memory.used", "count") < before + 50)
        continue;
    quit("q", 0);
}

Test(dashboard, plain_terminals_get_ascii_and_no_colour)
{
    static const struct {
        const char *command;
        bool is_ascii, has_colour;
    } cases[] = {
        { "exec countertop", false, true },
        { "LC_ALL=C exec countertop", true, true },
        { "TERM=vt100 exec countertop", true, false },
        { "NO_COLOR=1 exec countertop", false, false },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        start(cases[i].command, "? help");
        quit("q", 0);
        cr_expect_eq(term->has_high_bytes, !cases[i].is_ascii, "%s", cases[i].command);
        cr_expect_eq(term->has_colour, cases[i].has_colour, "%s", cases[i].command);
    }
}

Test(dashboard, nothing_is_launched_without_a_screen_to_show_it_on)
{
    expect_refused("setsid -w countertop -- touch ran", "no terminal");
    expect_refused("countertop --theme lihgt -- touch ran", "did you mean `light`");
    start("TERM=dumb exec countertop -- touch ran", "cannot move its cursor");
    quit("", 2);
    run_ok("test ! -e ran");
}

Test(dashboard, doctor_tries_things_as_root_and_as_a_user)
{
    expect_has(run_ok("countertop doctor"), "yes      sampling a variable");
    expect_has(run_ok("cp $(which countertop) .; %s ./countertop doctor", as_user()),
               "yes      a workload's totals");
    expect_has(run_ok("countertop doctor --root /nonexistent"), "no       CPU time");
}

Test(dashboard, the_manual_has_the_table_of_keys)
{
    expect_has(run_ok("cat $SOURCE/doc/dashboard.md"), run_ok("countertop list keys"));
}
