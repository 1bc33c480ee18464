#include "support/run.h"

#include "base/clock.h"
#include "base/file.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static ct_strings kept;

static const char *keep(char *text)
{
    return *ct_push(&kept, text);
}

#define COMMAND(format) keep(CT_FORMAT_ARGUMENTS(format))

static pid_t start(const char *command, const char *redirections)
{
    const char *script =
        keep(ct_format("cd '%s' || exit; export HOME=\"$PWD\" PATH='%s':\"$PATH\" SOURCE='%s'\n"
                       "unset XDG_CONFIG_HOME XDG_STATE_HOME NO_COLOR; exec </dev/null %s\n%s",
                       scratch(""), BUILD_DIR, SOURCE_DIR, redirections, command));
    pid_t pid = fork();
    cr_assert_geq(pid, 0);
    if (pid == 0) {
        /* A test that fails leaves no server or recorder behind. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        signal(SIGPIPE, SIG_DFL);
        closefrom(3);
        execl("/bin/sh", "sh", "-c", script, NULL);
        _exit(127);
    }
    return pid;
}

pid_t run_start(const char *format, ...)
{
    return start(COMMAND(format), "");
}

int run_wait(pid_t pid)
{
    int status;
    cr_assert_eq(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static const char *take_file(const char *name)
{
    int fd = ct_open("%s", scratch("%s", name));
    ct_bytes buffer = { 0 };
    const char *text = ct_reread(fd, &buffer);
    cr_assert_not_null(text);
    text = keep(ct_strdup(text));
    ct_vec_free(&buffer);
    ct_close(&fd);
    unlink(scratch("%s", name));
    return text;
}

static struct ran run_command(const char *command)
{
    int status = run_wait(start(command, ">.out 2>.err"));
    return (struct ran){ status, take_file(".out"), take_file(".err") };
}

struct ran run(const char *format, ...)
{
    return run_command(COMMAND(format));
}

const char *run_ok(const char *format, ...)
{
    const char *command = COMMAND(format);
    struct ran ran = run_command(command);
    cr_assert_eq(ran.status, 0, "`%s` gave %d:\n%s%s", command, ran.status, ran.out, ran.err);
    return ran.out;
}

void run_until(const char *format, ...)
{
    const char *command = COMMAND(format);
    int64_t deadline_ns = ct_now_ns() + 30 * CT_SECOND;
    for (struct ran ran; (ran = run_command(command)).status; ct_sleep_ns(25 * CT_MS))
        cr_assert_lt(ct_now_ns(), deadline_ns, "`%s` never succeeded:\n%s%s", command, ran.out,
                     ran.err);
}

void expect_substring(const char *text, const char *part, const char *file, int line)
{
    cr_expect(strstr(text, part), "%s:%d: no `%s` in:\n%s", file, line, part, text);
}

void expect_no_substring(const char *text, const char *part, const char *file, int line)
{
    cr_expect(!strstr(text, part), "%s:%d: `%s` is in:\n%s", file, line, part, text);
}

void expect_refused(const char *command, const char *why)
{
    struct ran ran = run("%s", command);
    cr_expect_eq(ran.status, 2, "%s gave %d", command, ran.status);
    expect_has(ran.err, why);
}

const char *as_user(void)
{
    if (getuid() != 0)
        return "";
    chmod(scratch(""), 0777);
    return "setpriv --reuid=65534 --regid=65534 --clear-groups ";
}
