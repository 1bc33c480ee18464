#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>

static _Noreturn void give_up(const char *what, int errnum)
{
    fprintf(stderr, "countertop: cannot create %s: %s\n", what, strerror(errnum));
    exit(2);
}

struct start {
    char name[16];
    void *(*run)(void *);
    void *argument;
};

/* It names itself, since naming another thread goes through /proc. */
static void *begin(void *argument)
{
    struct start start = *(struct start *)argument;
    free(argument);
    pthread_setname_np(pthread_self(), start.name);
    return start.run(start.argument);
}

pthread_t ct_thread_start(const char *name, void *(*run)(void *), void *argument)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT };
    sigset_t all, before;
    sigfillset(&all);
    for (size_t i = 0; i < CT_COUNT(faults); i++)
        sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct start *start = ct_new(struct start);
    *start = (struct start){ .run = run, .argument = argument };
    snprintf(start->name, sizeof start->name, "ct-%s", name);
    pthread_t thread;
    int errnum = pthread_create(&thread, NULL, begin, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (errnum)
        give_up("a thread", errnum);
    return thread;
}

int ct_bell_new(void)
{
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        give_up("a descriptor", errno);
    return bell;
}

void ct_bell_ring(int bell)
{
    eventfd_write(bell, 1);
}

void ct_bell_hush(int bell)
{
    eventfd_t rings;
    eventfd_read(bell, &rings);
}
