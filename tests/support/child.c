#include "support/child.h"

#include "base/clock.h"

#include <criterion/criterion.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static int to_test = -1;

void child_pause(void)
{
    char byte = 0;
    if (write(to_test, &byte, 1) != 1 || read(to_test, &byte, 1) != 1)
        _exit(0);
}

void child_burn(int64_t cpu_ns)
{
    int64_t until_ns = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
    while (ct_clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
        continue;
}

static void await_pause(const struct child *child)
{
    char byte;
    cr_assert_geq(read(child->socket, &byte, 1), 0);
}

struct child child_start(void (*body)(void))
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    struct child child = { .pid = fork(), .socket = ends[0] };
    if (child.pid == 0) {
        close(ends[0]);
        to_test = ends[1];
        child_pause();
        body();
        _exit(0);
    }
    cr_assert_gt(child.pid, 0);
    close(ends[1]);
    await_pause(&child);
    return child;
}

void child_step(const struct child *child)
{
    cr_assert_eq(write(child->socket, "", 1), 1);
    await_pause(child);
}

void child_await_exit(const struct child *child)
{
    siginfo_t info;
    cr_assert_eq(waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOWAIT), 0);
}

void child_end(struct child *child)
{
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    close(child->socket);
}

void become_nobody(void)
{
    if (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0)
        cr_skip_test("only root can act as another user");
    prctl(PR_SET_DUMPABLE, 1); /* as any program that this user had started would be */
}

void rig_poll_after(struct rig *rig, int64_t ns)
{
    rig->host.now_ns += ns;
    cr_assert(rig->source->poll(&rig->host, &rig->err), "%s", rig->err.cause);
}
