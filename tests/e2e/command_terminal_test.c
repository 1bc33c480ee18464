/* A launched command's terminal, under the dashboard and under --capture, in a real pty. */
#include "base/units.h"
#include "support/scratch.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <termios.h>

#define RELEASE_KEYBOARD "\035"
#define WAITING "waiting for input"
#define LEAVE_ALTERNATE_SCREEN "\033[?1049l"
/* Keeps the terminal open after Countertop, as the user's shell would. */
#define THEN_IDLE "; echo status $?; exec sleep 60"

static struct term *term;

static void close_terminal(void)
{
    if (term)
        term_free(term);
    term = NULL;
}

TestSuite(command_terminal, .fini = close_terminal);

static void start_shell(const char *command)
{
    close_terminal();
    term = term_start(100, 30, "%s", command);
}

/* Waits until the header says that the command wants input, and gives it the keyboard. */
static void take_keyboard(void)
{
    term_await(term, WAITING ": press i");
    term_expect(term, "i", "Keys go to");
}

static void quit_after_exit(int status)
{
    term_await(term, ct_show("exited with %d", status).text);
    term_type(term, "q");
    cr_expect_eq(term_wait(term), status, "%s", term->text);
    cr_expect(term_is_restored(term));
}

/* What the terminal received after the dashboard left it. */
static const char *get_replayed_output(void)
{
    ct_push(&term->output, 0);
    const char *output = (const char *)term->output.at;
    for (const char *next; (next = strstr(output, LEAVE_ALTERNATE_SCREEN));)
        output = next + strlen(LEAVE_ALTERNATE_SCREEN);
    return output;
}

static VTermScreenCell get_cell(int row, int column)
{
    VTermScreenCell cell;
    vterm_screen_get_cell(term->screen, (VTermPos){ row, column }, &cell);
    return cell;
}

#define ASK_SCRIPT                       \
    "printf 'Delete data.txt? [Y/n] '\n" \
    "read -r answer\n"                   \
    "case $answer in n*) ;; *) rm data.txt ;; esac\n"

/* ---- Input ---- */

Test(command_terminal, a_prompt_waits_for_its_answer)
{
    scratch_write("ask.sh", ASK_SCRIPT);
    start_shell("touch data.txt; exec countertop -- sh ask.sh");
    take_keyboard();
    term_await(term, "Delete data.txt? [Y/n]");
    term_expect(term, "yes\177\177\177no\r", "[Y/n] no");
    quit_after_exit(0);
    run_ok("test -e data.txt");
}

Test(command_terminal, dev_tty_works_when_every_stream_is_redirected)
{
    start_shell("echo piped | countertop -- sh -c 'cat; read x </dev/tty; echo $x' >out 2>err");
    take_keyboard();
    term_type(term, "typed\r");
    quit_after_exit(0);
    cr_expect_str_eq(run_ok("cat out"), "piped\ntyped\n");
}

Test(command_terminal, a_repl_has_line_editing_interrupts_and_end_of_file)
{
    start_shell("exec countertop -- python3 -q -i");
    take_keyboard();
    term_expect(term, "6 * 7\r", "\n42");
    term_expect(term, "\033OA\033OD1\r", "\n102");
    term_expect(term, "import time; print('a' + 'sleep'); time.sleep(60)\r", "asleep");
    term_await_gone(term, WAITING);
    term_expect(term, "\003", "KeyboardInterrupt");
    term_await(term, WAITING);
    term_type(term, "2 ** 10\r");
    term_await(term, "1024");
    term_type(term, "\004");
    quit_after_exit(0);
    expect_has(term->text, "\n102");
}

Test(command_terminal, git_log_can_be_paged)
{
    run_ok("git init -q . && for i in $(seq 12); do git -c user.name=a -c user.email=a@example.org "
           "commit -q --allow-empty -m \"change $i.\"; done");
    start_shell("GIT_PAGER=less exec countertop -- git log");
    take_keyboard();
    term_await(term, "change 12.");
    expect_lacks(term->text, "change 1.");
    term_expect(term, "G", "change 1.");
    term_type(term, "q");
    quit_after_exit(0);
    expect_has(term->text, "change 1.");
}

Test(command_terminal, waiting_in_poll_select_or_epoll_is_shown)
{
    scratch_write("wait.py", "import selectors, sys, time\n"
                             "for name in 'Poll', 'Select', 'Epoll':\n"
                             "    selector = getattr(selectors, name + 'Selector')()\n"
                             "    selector.register(0, selectors.EVENT_READ)\n"
                             "    selector.select()\n"
                             "    try:\n"
                             "        print('after', name, input())\n"
                             "        time.sleep(60)\n"
                             "    except KeyboardInterrupt:\n"
                             "        pass\n");
    start_shell("exec countertop -- sh -c 'trap : INT; python3 wait.py; exit'");
    take_keyboard();
    for (int i = 0; i < 3; i++) {
        term_await(term, WAITING);
        term_type(term, "\r");
        term_await_gone(term, WAITING);
        term_type(term, "\003");
    }
    quit_after_exit(0);
    expect_has(term->text, "after Epoll");
}

Test(command_terminal, a_password_is_not_shown_logged_or_recorded)
{
    start_shell("exec countertop --capture -o r.ctr -- python3 -c "
                "'import getpass; print(\"\\033[1mlength\\033[m\", len(getpass.getpass()))'");
    term_await(term, WAITING);
    term_expect(term, "8", "Password:");
    term_expect(term, "sn", "press i before");
    take_keyboard();
    term_expect(term, "hunter2\r", "length 7");
    quit_after_exit(0);
    cr_expect_null(memmem(term->output.at, term->output.count, "hunter2", strlen("hunter2")));
    expect_has(run_ok("countertop export r.ctr --only log.output"), ",length 7,");
    run_ok("zstd -dc <r.ctr >plain && grep -q Password plain && ! grep hunter2 plain");
    expect_lacks(term->text, "snapshot");
}

Test(command_terminal, a_long_paste_arrives_whole_and_bracketed)
{
    enum {
        LINE_COUNT = 2000
    };
    start_shell("exec countertop -- sh -c 'stty -echo; printf \"\\033[?2004hready\"; cat >out'");
    take_keyboard();
    term_await(term, "ready");
    term_type(term, "\033[200~");
    for (int line = 1; line <= LINE_COUNT; line++)
        term_type(term, ct_show("línea %d\r", line).text);
    term_type(term, "\033[201~\r\004");
    quit_after_exit(0);
    run_ok("{ printf '\\033[200~'; seq -f 'línea %%g' %d; printf '\\033[201~\\n'; } | cmp - out",
           LINE_COUNT);
    expect_lacks(get_replayed_output(), "\033[?2004h");
    expect_has((const char *)term->output.at, "\033[?2004h");
    expect_has((const char *)term->output.at, "\033[?2004l");
}

Test(command_terminal, the_release_key_returns_the_keyboard_and_twice_is_sent)
{
    start_shell("exec countertop -- sh -c 'head -n 1 >out'");
    take_keyboard();
    term_expect(term, "q" RELEASE_KEYBOARD "5", "mean");
    term_click(term, WAITING);
    term_await(term, "Keys go to");
    term_type(term, RELEASE_KEYBOARD RELEASE_KEYBOARD "\033OA\r");
    quit_after_exit(0);
    cr_expect_str_eq(run_ok("cat out"), "q\035\033[A\n");
}

/* ---- The view ---- */

Test(command_terminal, the_pty_has_the_users_modes_and_the_size_of_the_view)
{
    start_shell(
        "stty erase ^H -ixon; stty -g >expected; exec countertop -- sh -c 'stty -g >actual; "
        "trap \"stty size\" WINCH; stty size; until test -e go; do sleep 0.02; done'");
    term_await(term, "Terminal");
    term_expect(term, "8", "\n28 100");
    term_resize(term, 90, 20);
    term_await(term, "\n18 90");
    run_ok("cmp expected actual && touch go");
    quit_after_exit(0);
}

Test(command_terminal, colours_wide_characters_and_the_cursor_are_drawn)
{
    start_shell(
        "exec countertop -- sh -c 'printf \"\\033[1;31mR\\033[m日本e\\314\\201> \"; read x'");
    take_keyboard();
    term_expect(term, "x", "R日本e\314\201> x");
    VTermScreenCell red = get_cell(1, 0);
    cr_expect(red.attrs.bold && VTERM_COLOR_IS_INDEXED(&red.fg) && red.fg.indexed.idx == 1);
    cr_expect_eq(get_cell(1, 3).chars[0], U'本');
    VTermPos cursor;
    vterm_state_get_cursorpos(vterm_obtain_state(term->emulator), &cursor);
    cr_expect(cursor.row == 1 && cursor.col == 9, "at %d,%d", cursor.row, cursor.col);
    term_type(term, "\r");
    quit_after_exit(0);
}

Test(command_terminal, queries_are_answered_while_another_screen_is_shown)
{
    start_shell("exec countertop -- bash -c 'stty -echo; printf \"ab\\033[6n\"; read -rd R reply; "
                "echo \"${reply#??}\" >out'");
    quit_after_exit(0);
    cr_expect_str_eq(run_ok("cat out"), "1;3\n");
    expect_lacks(get_replayed_output(), "\033[6n");
}

Test(command_terminal, the_view_scrolls_back)
{
    start_shell("exec countertop -- seq -f 'line %g.' 200");
    term_await(term, "exited with 0");
    term_expect(term, "8", "line 200.");
    term_expect(term, "\033OH", "line 1.");
    term_await_gone(term, "line 200.");
    term_expect(term, "\033OF", "line 200.");
    quit_after_exit(0);
}

/* ---- Leaving ---- */

Test(command_terminal, output_is_on_the_terminal_after_quitting)
{
    start_shell("exec countertop -- echo result");
    quit_after_exit(0);
    cr_expect(ct_starts_with(term->text, "result\n"), "%s", term->text);
}

Test(command_terminal, long_output_is_replayed_whole)
{
    start_shell("exec countertop -- seq 30000");
    quit_after_exit(0);
    scratch_write("replayed", "%s", strstr(get_replayed_output(), "1\r\n2\r\n"));
    run_ok("seq 30000 >expected; tr -d '\\r' <replayed | cmp - expected");
}

/* The limit on a file's size also limits the transcript, and so makes it small enough to fill. */
Test(command_terminal, output_beyond_the_limit_keeps_its_end_and_counts_the_rest)
{
    start_shell("ulimit -f 128; exec countertop -- seq 30000");
    quit_after_exit(0);
    const char *notice = strstr(get_replayed_output(), "the first ");
    cr_assert_not_null(notice);
    scratch_write("replayed", "%s", strchr(notice, '\n') + 1);
    run_ok("seq 30000 | sed 's/$/\\r/' | tail -c +$((%ld + 1)) | tr -d '\\r' >expected; "
           "tr -d '\\r' <replayed | cmp - expected",
           strtol(notice + strlen("the first "), NULL, 10));
}

Test(command_terminal, the_alternate_screen_and_modes_are_not_replayed_or_logged)
{
    start_shell(
        "exec countertop --capture -o r.ctr -- sh -c 'echo before; seq -f paged%g 99 | less; "
        "printf \"\\033[?1000h\\033[?25l\\033]0;title\\007\\033[31mafter\"'");
    take_keyboard();
    term_await(term, "paged20");
    term_type(term, "q");
    quit_after_exit(0);
    cr_expect(ct_starts_with(term->text, "before\nafter\n"), "%s", term->text);
    const char *replayed = strstr(get_replayed_output(), "before");
    expect_lacks(replayed, "paged");
    expect_lacks(replayed, "\033[?");
    expect_lacks(replayed, "title");
    expect_has(replayed, "\033[31mafter\033[m");
    cr_expect_str_eq(run_ok("countertop export r.ctr --only log.output | "
                            "grep -o ',before,\\|,after,\\|paged\\|title' | xargs"),
                     ",before, ,after,\n");
}

/* A script that prints, then asks its question once `go` exists. */
static void start_late_prompt(void)
{
    scratch_write("ask.sh",
                  "echo $$ >pid; echo $PPID >parent; echo early\n"
                  "until test -e go; do test -e pid || exit; sleep 0.02; done\n" ASK_SCRIPT);
    start_shell("touch data.txt; countertop -- sh ask.sh" THEN_IDLE);
    term_await(term, "Terminal");
    term_expect(term, "8", "early");
}

static void expect_unanswered_prompt(void)
{
    run_ok("touch go");
    term_await(term, "Delete data.txt?");
    expect_has(term->text, "early");
    cr_expect(term_is_restored(term));
    term_expect(term, "y\r", "[Y/n] y");
    close_terminal();
    run_until("grep -q '^State:.S' /proc/$(cat pid)/status");
    run_ok("sleep 0.3; test -e data.txt && kill $(cat pid)");
}

Test(command_terminal, a_command_that_is_left_running_never_reads_end_of_file)
{
    start_late_prompt();
    term_expect(term, "qy", "status 0");
    expect_unanswered_prompt();
}

Test(command_terminal, the_command_and_its_output_survive_sigkill)
{
    start_late_prompt();
    run_ok("kill -KILL $(cat parent)");
    term_await_gone(term, "Terminal");
    expect_unanswered_prompt();
}

Test(command_terminal, background_children_get_no_hangup)
{
    scratch_write("child.sh", "trap 'touch hangup' HUP; touch ready\n"
                              "until test -e go; do sleep 0.02; done; echo late; touch done\n");
    static const char *const redirections[] = { "", ">/dev/null 2>&1" };
    for (size_t i = 0; i < CT_COUNT(redirections); i++) {
        scratch_write("parent.sh", "sh child.sh %s &\nuntil test -e ready; do sleep 0.02; done\n",
                      redirections[i]);
        start_shell("countertop -- sh parent.sh" THEN_IDLE);
        term_await(term, "exited with 0");
        term_expect(term, "q", "status 0");
        run_until("touch go; test -e done");
        run_ok("test ! -e hangup && rm ready go done");
        if (!*redirections[i])
            term_await(term, "late");
    }
}

Test(command_terminal, an_ordinary_user_gets_the_same)
{
    run_ok("cp $(which countertop) .");
    term = term_start(100, 30, "exec %s ./countertop -- python3 -q -i", as_user());
    take_keyboard();
    term_expect(term, "6 * 7\r", "\n42");
    term_type(term, "exit(3)\r");
    quit_after_exit(3);
}

Test(command_terminal, without_libvterm_the_screen_names_the_package_and_keys_still_arrive)
{
    scratch_write("lib/libvterm.so.0", "not a library");
    start_shell("LD_LIBRARY_PATH=lib exec countertop -- sh -c 'read x; echo got $x'");
    take_keyboard();
    term_await(term, "install the package libvterm0");
    term_expect(term, "it\r", "got it");
    quit_after_exit(0);
    expect_has(term->text, "got it");
}

/* ---- --capture ---- */

Test(command_terminal, capture_shows_the_terminals_modes_and_passes_changes_on)
{
    start_shell(
        "stty erase ^H; stty -a | sed 's/-*extproc//' >expected; "
        "countertop record --capture -o r.ctr -- sh -c "
        "'stty -a <&2 | sed \"s/-*extproc//\" >actual; stty -echo <&2; echo one'" THEN_IDLE);
    term_await(term, "one\nstatus 0");
    run_ok("diff -w expected actual");
    struct termios modes;
    cr_assert_eq(tcgetattr(term->fd, &modes), 0);
    cr_expect_eq(modes.c_lflag & (ECHO | EXTPROC | ICANON), ICANON);
    cr_expect_not_null(memmem(term->output.at, term->output.count, "one\r\n", 5));
}

Test(command_terminal, capture_adds_no_return_that_the_command_has_switched_off)
{
    start_shell(
        "countertop record --capture -o r.ctr -- sh -c 'stty -onlcr; echo a; echo b'" THEN_IDLE);
    term_await(term, "status 0");
    cr_expect_not_null(memmem(term->output.at, term->output.count, "a\nb\n", 4));
}

Test(command_terminal, capture_leaves_a_pager_its_keys_and_its_size)
{
    start_shell("seq -f 'line %g.' 99 | countertop record --capture -o r.ctr -- less" THEN_IDLE);
    term_await(term, "line 29.");
    term_resize(term, 100, 40);
    term_await(term, "line 39.");
    term_expect(term, "G", "line 99.");
    term_expect(term, "q", "status 0");
    cr_expect(term_is_restored(term));
}
