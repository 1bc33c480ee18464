/* From an interactive shell, a launched command takes part in pipelines and job control as it does
 * alone. */
#include "base/units.h"
#include "support/scratch.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <termios.h>

#define CONTROL_C "\003"
#define CONTROL_D "\004"
#define CONTROL_Z "\032"
#define CONTROL_BACKSLASH "\034"
#define PRINT_STATUS "; echo status $?."

static struct term *term;

static void start_shell(void)
{
    term = term_start(120, 70, "PS1='shell> ' exec bash --norc");
    term_await(term, "shell> ");
}

static void close_terminal(void)
{
    term_free(term);
}

TestSuite(job_control, .init = start_shell, .fini = close_terminal);

/* Runs a command line on a cleared screen. */
CT_PRINTF(1, 2) static void enter_line(const char *format, ...)
{
    static int line_count;
    char *line = CT_FORMAT_ARGUMENTS(format);
    scratch_write("line", "%s\n", line);
    free(line);
    line_count++;
    term_type(term, ct_show("printf '\\033[H\\033[J(%%d)\\n' %d; . ./line\r", line_count).text);
    term_await(term, ct_show("(%d)", line_count).text);
}

/* ---- Pipelines ---- */

Test(job_control, a_pipeline_that_ends_on_the_terminal_is_refused)
{
    static const char *const pipelines[] = {
        "| tee log",
        "| cat | cat",
        "2>&1 >/dev/null | cat",
        "| cat >/dev/tty",
        "| while read -r x; do echo \"$x\"; done",
    };
    for (size_t i = 0; i < CT_COUNT(pipelines); i++) {
        enter_line("countertop -- touch ran %s; echo status $PIPESTATUS.", pipelines[i]);
        term_await(term, "status 2.");
        expect_has(term->text, "put the pipeline inside");
    }
    enter_line("sh -c 'countertop -- touch ran | cat'" PRINT_STATUS);
    term_await(term, "put the pipeline inside");
    run_ok("test ! -e ran");
}

Test(job_control, a_pipeline_that_ends_elsewhere_is_run)
{
    static const char *const lines[] = {
        "countertop -- echo hello | gzip | gzip -d >out",
        "x=$(countertop -- echo hello); echo $x >out",
        "echo hello | countertop -- cat | cat >out",
        "countertop -o - -- sh -c 'echo hello >out' | wc -c",
    };
    for (size_t i = 0; i < CT_COUNT(lines); i++) {
        enter_line("%s" PRINT_STATUS, lines[i]);
        term_await(term, "exited with 0");
        term_expect(term, "q", "status 0.");
        cr_expect_str_eq(run_ok("cat out; rm out"), "hello\n");
    }
}

/* ---- Ctrl-C and Ctrl-\ ---- */

Test(job_control, interrupts_at_a_prompt_are_left_to_the_command)
{
    scratch_write("prompt.py", "import os, select, signal, sys\n"
                               "signal.signal(signal.SIGINT, lambda *_: os.write(1, b'caught'))\n"
                               "def wait_for_input(): return select.select([0], [], [])\n"
                               "os.write(1, b'ready')\n"
                               "while eval(sys.argv[1]):\n"
                               "    pass\n");
    static const char *const lines[] = {
        "countertop record -o r.ctr -- python3 prompt.py 'os.read(0, 9)'",
        "countertop record -o r.ctr -- python3 prompt.py 'wait_for_input() and os.read(0, 9)'",
        "countertop record -o r.ctr --capture -- python3 prompt.py 'os.read(2, 9) != b\"q\\n\"'",
    };
    for (size_t i = 0; i < CT_COUNT(lines); i++) {
        enter_line("%s" PRINT_STATUS, lines[i]);
        term_await(term, "ready");
        term_expect(term, CONTROL_C, "caught");
        /* Each lasts longer than the delay of the hint, and so would show it or the detachment. */
        run_ok("sleep 1.5");
        term_expect(term, CONTROL_C, "caught^Ccaught");
        run_ok("sleep 1.5");
        term_expect(term, strstr(lines[i], "--capture") ? "q\r" : CONTROL_D, "status 0.");
        expect_lacks(term->text, "running");
        run_ok("zstd -dc <r.ctr >plain && grep -q python3 plain && ! grep '\"partial\"' plain");
        run_ok("rm r.ctr");
    }
}

Test(job_control, an_interrupt_that_ends_a_reader_marks_the_run_partial)
{
    enter_line("countertop record -o r.ctr -- sh -c 'trap \"exit 0\" INT; echo ready; read "
               "x'" PRINT_STATUS);
    term_await(term, "ready");
    term_expect(term, CONTROL_C, "status 0.");
    run_ok("zstd -dc <r.ctr | grep -q '\"partial\"'");
}

Test(job_control, sigquit_is_left_to_the_command)
{
    scratch_write("dump.sh",
                  "trap 'echo dumped; touch go; exit 0' QUIT; test -e go && exit; echo ready\n"
                  "until test -e go; do sleep 0.02; done\n");
    static const char *const commands[] = {
        "stat -- sh dump.sh",
        "record --capture -o r.ctr -- sh dump.sh",
        "compare -r 2 'sh -c \"exec sh dump.sh >/dev/tty\"' true",
    };
    for (size_t i = 0; i < CT_COUNT(commands); i++) {
        enter_line("ulimit -c 0; rm -f go; countertop %s" PRINT_STATUS, commands[i]);
        term_await(term, "ready");
        term_expect(term, CONTROL_BACKSLASH, "dumped");
        term_await(term, "status 0.");
    }
    enter_line("countertop stat -- sh -c 'echo ready; exec sleep 100'" PRINT_STATUS);
    term_await(term, "ready");
    term_expect(term, CONTROL_BACKSLASH, "status 131.");
    expect_has(term->text, "workload.cpu");
}

/* ---- Ctrl-Z ---- */

/* Like a pager, it restores the screen and the modes before it stops, but it is slower. */
#define SLOW_PAGER                                        \
    "import os, signal, sys, termios, time, tty\n"        \
    "modes = termios.tcgetattr(1)\n"                      \
    "def suspend(*_):\n"                                  \
    "    time.sleep(0.1)\n"                               \
    "    os.write(1, b'\\033[?1049lrestored\\r\\n')\n"    \
    "    termios.tcsetattr(1, termios.TCSANOW, modes)\n"  \
    "    signal.signal(signal.SIGTSTP, signal.SIG_DFL)\n" \
    "    os.kill(os.getpid(), signal.SIGTSTP)\n"          \
    "    sys.exit(5)\n"                                   \
    "signal.signal(signal.SIGTSTP, suspend)\n"            \
    "tty.setcbreak(1)\n"                                  \
    "os.write(1, b'\\033[?1049hpaging')\n"                \
    "while True:\n"                                       \
    "    time.sleep(0.05)\n"

Test(job_control, the_shell_resumes_after_the_command_has_restored_the_terminal)
{
    scratch_write("pager.py", SLOW_PAGER);
    static const char *const lines[] = {
        "countertop record --force -o r.ctr --capture -- python3 pager.py",
        "countertop record --force -o r.ctr --capture -- sh -c 'python3 pager.py; exit'",
        "countertop record --force -o r.ctr -- python3 pager.py",
    };
    for (size_t i = 0; i < CT_COUNT(lines); i++) {
        enter_line("%s", lines[i]);
        term_await(term, "paging");
        term_expect(term, CONTROL_Z, "Stopped");
        term_await(term, "\nshell> ");
        const char *restored = strstr(term->text, "restored");
        cr_assert(restored && strstr(restored, "Stopped"), "%s", term->text);
        struct termios modes;
        cr_assert_eq(tcgetattr(term->fd, &modes), 0);
        cr_expect_eq(modes.c_lflag & (ICANON | ECHO), 0, "readline's modes were replaced");
        term_expect(term, "fg" PRINT_STATUS "\r", "status 5.");
    }
}

Test(job_control, a_command_that_ignores_sigtstp_keeps_the_terminal)
{
    enter_line("countertop stat -- sh -c 'trap \"\" TSTP; echo ready; read x; sleep 1.5; "
               "echo got $x'" PRINT_STATUS);
    term_await(term, "ready");
    term_expect(term, CONTROL_Z "it\r", "status 0.");
    expect_has(term->text, "got it");
}

/* ---- Ending a command from the dashboard ---- */

Test(job_control, a_stopped_command_is_shown_and_can_be_ended)
{
    enter_line("countertop -- sh -c 'kill -STOP $$; exec sleep 100'" PRINT_STATUS);
    term_await(term, "   stopped");
    term_expect(term, "qn", "status 143.");
}

Test(job_control, a_command_that_ignores_sigterm_can_be_killed_or_left)
{
    static const char *const answers[][2] = { { "n", "status 137." }, { "y", "status 0." } };
    for (size_t i = 0; i < CT_COUNT(answers); i++) {
        enter_line("countertop -- sh -c 'trap \"\" TERM; echo $$ >pid; read x'" PRINT_STATUS);
        term_await(term, "waiting for input");
        term_expect(term, "qn", "ending: q to kill");
        term_expect(term, "q", "SIGKILL");
        term_expect(term, answers[i][0], answers[i][1]);
    }
    run_ok("kill -KILL $(cat pid)");
}
