#include "engine/inherited.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static struct {
    sigset_t blocked_signals, ignored_signals;
    struct rlimit descriptor_limit;
    bool is_closed[STDERR_FILENO + 1];
} inherited;

[[gnu::constructor]] static void save_inherited_state(void)
{
    sigprocmask(SIG_SETMASK, NULL, &inherited.blocked_signals);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inherited.ignored_signals, number);
    }
    getrlimit(RLIMIT_NOFILE, &inherited.descriptor_limit);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            inherited.is_closed[fd] = open("/", O_PATH | O_CLOEXEC) == fd;
}

void ct_restore_inherited_state(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, ct_was_signal_ignored(number) ? SIG_IGN : SIG_DFL);
    setrlimit(RLIMIT_NOFILE, &inherited.descriptor_limit);
    sigprocmask(SIG_SETMASK, &inherited.blocked_signals, NULL);
}

bool ct_was_signal_ignored(int number)
{
    return sigismember(&inherited.ignored_signals, number) == 1;
}

bool ct_was_stream_closed(int fd)
{
    return fd >= STDIN_FILENO && fd <= STDERR_FILENO && inherited.is_closed[fd];
}
