/*
 * A workload that does a known amount. Its arguments are steps, done in order:
 *
 *     faults N     take N page faults in user mode
 *     loop N       run 2 * N instructions
 *     sleeps N     give up the CPU N times
 *     writes N     write the variable `written` N times
 *     spread N     the next step is done in each of N threads named `worker`
 *     fork 1       the rest is done in a child
 *     idle N       start N threads that wait for good
 *     wait 1       print a line, and wait for one
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

volatile unsigned long written;

static void fault(unsigned long count)
{
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (count--) {
        *memory = 1;
        madvise((void *)memory, page, MADV_DONTNEED);
    }
}

static void loop(unsigned long count)
{
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(count) : : "cc");
#elif defined(__x86_64__)
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(count) : : "cc");
#else
    while (--count)
        __asm__ volatile("");
#endif
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void start_idlers(unsigned long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)PTHREAD_STACK_MIN);
    for (pthread_t thread; count--;)
        if (pthread_create(&thread, &small, idle, NULL))
            exit(1);
}

static void do_step(char **step)
{
    unsigned long count = strtoul(step[1], NULL, 10);
    if (strcmp(*step, "faults") == 0) {
        fault(count);
    } else if (strcmp(*step, "loop") == 0) {
        loop(count);
    } else if (strcmp(*step, "sleeps") == 0) {
        while (count--)
            usleep(200);
    } else if (strcmp(*step, "writes") == 0) {
        for (unsigned long i = 1; i <= count; i++)
            written = i;
    } else if (strcmp(*step, "idle") == 0) {
        start_idlers(count);
    } else if (strcmp(*step, "fork") == 0) {
        if (fork())
            exit(wait(NULL) < 0);
    } else if (strcmp(*step, "wait") == 0) {
        char line;
        if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &line, 1) != 1)
            exit(0);
    } else {
        exit(2);
    }
}

static void *work(void *step)
{
    pthread_setname_np(pthread_self(), "worker");
    do_step(step);
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2) {
        if (strcmp(argv[i], "spread") != 0 || i + 3 >= argc) {
            do_step(argv + i);
            continue;
        }
        pthread_t threads[16];
        unsigned long count = strtoul(argv[i + 1], NULL, 10) % 16;
        i += 2;
        for (unsigned long t = 0; t < count; t++)
            pthread_create(&threads[t], NULL, work, argv + i);
        for (unsigned long t = 0; t < count; t++)
            pthread_join(threads[t], NULL);
    }
    return 0;
}
