/* A launched command starts in the state that it would have alone, and its write errors count. */
#include "support/scratch.h"
#include "support/term.h"

#include <criterion/criterion.h>

/* Each ends where the command goes. */
static const char *const launchers[] = {
    "countertop stat --",
    "countertop stat -r 2 --",
    "countertop stat --capture --report report.txt --force --",
    "countertop record --force -o r.ctr --",
    "countertop record --force -o r.ctr --capture --",
    "countertop -d 60s --",
};

/* cp changes none of its own state before it reads these. */
#define COPY_STATE "cp -f --no-preserve=mode /proc/self/status /proc/self/limits /proc/self/environ"

static void run_on_terminal(const char *setup, const char *launcher, const char *command)
{
    /* Otherwise AddressSanitizer lowers Countertop's core limit before anything else has run. */
    setenv("ASAN_OPTIONS", "disable_coredump=0", true);
    struct term *term = term_start(100, 30, "%s %s %s", setup, launcher, command);
    cr_expect_eq(term_wait(term), 0, "%s: %s", launcher, term->text);
    term_free(term);
}

static const char *get_state(const char *setup, const char *launcher)
{
    run_on_terminal(setup, launcher, COPY_STATE " .");
    return run_ok("grep -E '^(SigBlk|SigIgn|Umask|NoNewPrivs|Cpus_allowed):' status; cat limits; "
                  "tr '\\0' '\\n' <environ | grep -v ^COUNTERTOP_PROBE=");
}

Test(inherited_state, signals_limits_and_the_environment_are_unchanged)
{
    static const char *const setups[] = {
        "exec env --default-signal",
        "ulimit -Sn 200; umask 027; exec env --ignore-signal=CHLD,PIPE,INT,QUIT,HUP,XFSZ,TSTP "
        "--block-signal=USR1,USR2,TERM",
    };
    for (size_t i = 0; i < CT_COUNT(setups); i++) {
        const char *expected = get_state(setups[i], "");
        for (size_t j = 0; j < CT_COUNT(launchers); j++)
            cr_expect_str_eq(get_state(setups[i], launchers[j]), expected, "%s", launchers[j]);
    }
}

Test(inherited_state, open_descriptors_stay_open_and_closed_ones_closed)
{
    static const char *const setups[] = { "exec 7</dev/null", "exec <&- >&-", "exec 2>&-" };
    scratch_write("list.sh", "for fd in $(seq 0 9) $(seq 11 99); do\n"
                             "    if test -e /proc/$$/fd/$fd; then list=\"$list $fd\"; fi\n"
                             "done\n"
                             "echo $list >descriptors\n");
    for (size_t i = 0; i < CT_COUNT(setups); i++) {
        run_on_terminal(setups[i], "", "sh list.sh");
        const char *expected = run_ok("cat descriptors");
        for (size_t j = 0; j < CT_COUNT(launchers); j++) {
            run_on_terminal(setups[i], launchers[j], "sh list.sh");
            cr_expect_str_eq(run_ok("cat descriptors"), expected, "%s %s", setups[i], launchers[j]);
        }
    }
}

Test(inherited_state, the_command_is_our_child_in_the_terminals_foreground_group)
{
    for (size_t i = 0; i < CT_COUNT(launchers); i++) {
        run_on_terminal("exec", launchers[i], "sh -c 'cat /proc/$$/stat /proc/$PPID/comm >stat'");
        cr_expect_str_eq(run_ok("awk '{ print NR == 1 ? $5 == $8 : $0 }' stat | xargs"),
                         "1 countertop\n", "%s", launchers[i]);
    }
}

Test(inherited_state, a_closed_standard_error_puts_no_message_in_the_recording)
{
    run_ok("countertop record -o r.ctr -d 50ms -- sleep 0.5 <&- >&- 2>&-");
    run_ok("! grep -a 'left sleep running' r.ctr && zstd -t <r.ctr");
}

Test(inherited_state, capture_reports_a_write_error)
{
    expect_refused("countertop record --capture -o r.ctr -- /bin/echo x >/dev/full",
                   "standard output: No space left");
    expect_refused("countertop stat --capture -- /bin/echo x >/dev/full", "No space left");
    expect_refused("ulimit -f 64; countertop stat --capture -- head -c 33000 /dev/zero >out",
                   "File too large");
    cr_expect_eq(
        run("countertop stat --capture --report out2 -- sh -c 'echo x >&2' 2>/dev/full").status, 2);
    expect_refused("countertop stat --capture -- yes >/dev/full", "No space left");
    cr_expect_eq(run("countertop stat --capture -- sh -c 'yes; exit 3' >/dev/full").status, 3);
}

Test(inherited_state, capture_is_silent_about_a_reader_that_has_exited)
{
    cr_expect_str_eq(run_ok("{ countertop record --capture -o r.ctr -- yes 2>err; "
                            "echo $? >status; } | head -1; cat err status"),
                     "y\n141\n");
    /* The relay accepts this write, which would have killed the command. */
    struct ran ran =
        run("{ countertop stat --capture -- sh -c 'until test -e closed; do sleep 0.02; "
            "done; echo x'; echo $? >status; } | { exec <&-; touch closed; }");
    expect_lacks(ran.err, "Broken pipe");
    cr_expect_str_eq(run_ok("cat status"), "141\n");
}

Test(inherited_state, captured_output_is_complete_when_we_exit)
{
    cr_expect_str_eq(run_ok("{ countertop record --capture -o r.ctr -- seq 20000; echo end; } | "
                            "{ sleep 0.5; tail -n 2; }"),
                     "20000\nend\n");
}
