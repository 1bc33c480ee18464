/* Goes wrong in the way that its argument names, or does something healthy that looks like it. It
 * ends when its standard input does. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define VISIBLE __attribute__((noinline))

volatile int progress;
pthread_mutex_t left_lock = PTHREAD_MUTEX_INITIALIZER, right_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t lone_lock = PTHREAD_MUTEX_INITIALIZER, forks[3];
static pthread_mutex_t timed[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };

struct job {
    const char *name;
    void (*run)(struct job *job);
    pthread_mutex_t *first, *second;
    pthread_barrier_t *barrier;
    int in, out;
    useconds_t work_us;
};

static void *run_job(void *argument)
{
    struct job *job = argument;
    pthread_setname_np(pthread_self(), job->name);
    job->run(job);
    return NULL;
}

static pthread_t start(struct job job)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_job, memcpy(malloc(sizeof job), &job, sizeof job));
    return thread;
}

static pthread_barrier_t *barrier_for(unsigned count)
{
    pthread_barrier_t *barrier = malloc(sizeof *barrier);
    pthread_barrier_init(barrier, NULL, count);
    return barrier;
}

/* ---- Locks ---- */

static VISIBLE void take_second(struct job *job)
{
    pthread_mutex_lock(job->second);
    progress++;
}

static VISIBLE void take_both(struct job *job)
{
    pthread_mutex_lock(job->first);
    pthread_barrier_wait(job->barrier);
    take_second(job);
    progress++;
}

static void take_both_with_a_limit(struct job *job)
{
    pthread_mutex_lock(job->first);
    pthread_barrier_wait(job->barrier);
    pthread_mutex_timedlock(job->second, &(struct timespec){ .tv_sec = time(NULL) + 3600 });
}

static void deadlock(void)
{
    pthread_barrier_t *two = barrier_for(2), *three = barrier_for(3);
    start((struct job){ "east", take_both, &left_lock, &right_lock, .barrier = two });
    start((struct job){ "west", take_both, &right_lock, &left_lock, .barrier = two });
    start((struct job){ "hermit", take_both, &lone_lock, &lone_lock, .barrier = barrier_for(1) });

    pthread_mutexattr_t kinds[3];
    for (int i = 0; i < 3; i++)
        pthread_mutexattr_init(&kinds[i]);
    pthread_mutexattr_settype(&kinds[0], PTHREAD_MUTEX_RECURSIVE);
    pthread_mutexattr_setrobust(&kinds[1], PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&kinds[2], PTHREAD_PRIO_INHERIT);
    pthread_mutex_t *ring[] = { &forks[0], &forks[1], malloc(sizeof(pthread_mutex_t)) };
    for (int i = 0; i < 3; i++)
        pthread_mutex_init(ring[i], &kinds[i]);
    for (int i = 0; i < 3; i++)
        start((struct job){ "diner", take_both, ring[i], ring[(i + 1) % 3], .barrier = three });
}

static void wait_for_work(struct job *job)
{
    static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(job->first);
    pthread_cond_wait(&work, job->first);
}

static void sleep_on(struct job *job)
{
    (void)job;
    for (;;)
        pause();
}

static void join_a_sleeper(struct job *job)
{
    pthread_mutex_lock(job->first);
    pthread_barrier_wait(job->barrier);
    pthread_join(start((struct job){ "sleeper", .run = sleep_on }), NULL);
}

static void pass_on(struct job *job)
{
    char block[4096];
    while (read(job->in, block, sizeof block) > 0 && (!job->work_us || usleep(job->work_us) == 0) &&
           write(job->out, block, sizeof block) > 0)
        progress++;
}

static void idle(void)
{
    int empty[2], full[2];
    pthread_barrier_t *two = barrier_for(2), *other_two = barrier_for(2);
    static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
    if (pipe(empty) < 0 || pipe(full) < 0)
        abort();
    start((struct job){ "worker", wait_for_work, .first = &queue_lock });
    start((struct job){ "reader", pass_on, .in = empty[0] });
    start((struct job){ "writer", pass_on, .in = open("/dev/zero", O_RDONLY), .out = full[1] });
    start((struct job){ "joiner", join_a_sleeper, &left_lock, .barrier = two });
    start((struct job){ "queuer", take_both, &right_lock, &left_lock, .barrier = two });
    for (int i = 0; i < 2; i++)
        start((struct job){ "timed", take_both_with_a_limit, &timed[i], &timed[!i],
                            .barrier = other_two });
}

static void pipeline(void)
{
    int first[2], second[2];
    if (pipe(first) < 0 || pipe(second) < 0)
        abort();
    start((struct job){ "decode", pass_on, .in = open("/dev/zero", O_RDONLY), .out = first[1] });
    start((struct job){ "filter", pass_on, .in = first[0], .out = second[1], .work_us = 50000 });
    start((struct job){ "encode", pass_on, .in = second[0], .out = open("/dev/null", O_WRONLY) });
}

static void splice_from(struct job *job)
{
    splice(job->in, NULL, job->out, NULL, 1, 0);
}

static void ask_length(struct job *job)
{
    for (int length; ioctl(job->out, FIONREAD, &length) == 0;)
        usleep(10000);
}

/* A splice holds its pipe's mutex while it waits for a socket, and the kernel's mutexes cannot be
 * interrupted. */
static void uninterruptible(void)
{
    int sockets[2], ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) < 0 || pipe(ends) < 0)
        abort();
    start((struct job){ "splicer", splice_from, .in = sockets[0], .out = ends[1] });
    start((struct job){ "asker", ask_length, .out = ends[1] });
}

/* Until a child of vfork ends, its parent sleeps in the same way, and is none the worse. */
static void wait_in_vfork(void)
{
    char byte;
    if (vfork() == 0) /* NOLINT(clang-analyzer-unix.Vfork, bugprone-unsafe-functions) */
        _exit(read(STDIN_FILENO, &byte, 1) < 0); /* NOLINT(clang-analyzer-unix.Vfork) */
}

/* ---- Crashes ---- */

static VISIBLE void poke(volatile int *address)
{
    *address = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    progress++;
}

static VISIBLE void poke_nowhere(struct job *job)
{
    static int *volatile nowhere = (int *)0x1230;
    (void)job;
    poke(nowhere);
    progress++;
}

static void segv(void)
{
    progress = 41;
    puts("about to go wrong");
    usleep(300000);
    pthread_join(start((struct job){ "victim", .run = poke_nowhere }), NULL);
}

static void say_and_die(int signal)
{
    if (write(STDOUT_FILENO, "handled\n", 8) == 8)
        raise(signal);
}

static void handled(void)
{
    sigaction(SIGSEGV,
              &(struct sigaction){ .sa_handler = say_and_die, .sa_flags = (int)SA_RESETHAND },
              NULL);
    poke_nowhere(NULL);
}

static sigjmp_buf retreat;

static void jump_back(int signal)
{
    siglongjmp(retreat, signal);
}

static void recover(void)
{
    signal(SIGSEGV, jump_back); /* NOLINT(bugprone-signal-handler) */
    if (!sigsetjmp(retreat, 1))
        poke_nowhere(NULL);
    signal(SIGSEGV, SIG_DFL);
}

static VISIBLE void give_up(void)
{
    recover();
    abort();
}

static void exit_like_a_crash(void)
{
    recover();
    exit(128 + SIGSEGV);
}

static char *volatile block;

static void send_segv(void)
{
    memset(block = malloc(1 << 20), progress, 1 << 20);
    raise(SIGSEGV);
}

static void hoard(void)
{
    while ((block = malloc(1 << 20)))
        memset(block, 1, 1 << 20);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = { { "deadlock", deadlock },
                 { "idle", idle },
                 { "pipeline", pipeline },
                 { "vfork", wait_in_vfork },
                 { "stuck", uninterruptible },
                 { "segv", segv },
                 { "handled", handled },
                 { "abort", give_up },
                 { "139", exit_like_a_crash },
                 { "raise", send_segv },
                 { "hoard", hoard } };
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (argc > 1 && strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    while (getchar() != EOF)
        continue;
    return 0;
}
