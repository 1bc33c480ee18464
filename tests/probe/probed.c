/* A program with probes. Each argument names something for it to do. */
#include <countertop/probe.h>

#include "base/base.h"
#include "probe/share.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void wait_for_line(void)
{
    char line;
    if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &line, 1) != 1)
        exit(0);
}

static void one_of_each(void)
{
    errno = EDOM;
    ct_probe_value("load", 0.25);
    ct_probe_integer("id", INT64_MAX - 1);
    ct_probe_state("mode", -1, "FAULT");
    ct_probe_count("frames", 3);
    ct_probe_mark("note", "a text that is longer than one record");
    struct ct_span copy = ct_probe_begin("copy");
    ct_sleep_ns(20 * CT_MS);
    ct_probe_end_with(copy, 4096, 2);
    ct_probe_snapshot("warm");
    ct_probe_count("frames", 4);
    if (errno != EDOM) /* NOLINT(clang-analyzer-unix.Errno): probes must preserve it */
        exit(3);
}

static void *spans(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        ct_probe_scope("step");
        ct_probe_count("steps", 1);
    }
    return unused;
}

static void threads_and_a_child(void)
{
    pthread_t threads[8];
    for (size_t i = 0; i < CT_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, spans, NULL);
    for (size_t i = 0; i < CT_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    spans(NULL);
    pid_t child = fork();
    spans(NULL);
    if (!child)
        _exit(0);
    wait(NULL);
}

static void flood(void)
{
    ct_probe_scope("whole");
    for (int i = 0; i < 200000; i++) {
        ct_probe_integer("ramp", i);
        ct_probe_count("ramps", 1);
    }
}

static void crash(void)
{
    ct_probe_begin("doomed");
    ct_probe_integer("last", 42);
    raise(SIGKILL);
}

static void many_names(void)
{
    for (int i = 0; i < 5000; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        ct_probe_put_integer(&(struct ct_probe){ .name = name, .unit = "rpm" }, i);
    }
}

static void two_kinds(void)
{
    ct_probe_integer("twice", 1);
    ct_probe_mark("twice", NULL);
}

static void expect_attached(void)
{
    if (!ct_probe_attached())
        exit(4);
}

static void expect_detached(void)
{
    int evaluated = 0;
    ct_probe_integer("unseen", evaluated++);
    if (evaluated)
        exit(5);
}

static void outlive_reader(void)
{
    ct_share.region->heartbeat_ns -= 60 * CT_SECOND;
    flood();
}

static void await_finding(void)
{
    struct ct_probe_finding finding;
    while (!ct_probe_get_finding(0, &finding))
        ct_sleep_ns(CT_MS);
    if (!ct_streq(finding.kind, "error") || !strstr(finding.text, "overheated") ||
        finding.time_ns > ct_now_ns() || ct_probe_get_finding(1, &finding))
        exit(6);
}

static const struct {
    const char *name;
    void (*run)(void);
} acts[] = {
    { "wait", wait_for_line },
    { "each", one_of_each },
    { "threads", threads_and_a_child },
    { "flood", flood },
    { "crash", crash },
    { "names", many_names },
    { "kinds", two_kinds },
    { "attached", expect_attached },
    { "detached", expect_detached },
    { "outlive", outlive_reader },
    { "finding", await_finding },
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        for (size_t act = 0; act < CT_COUNT(acts); act++)
            if (ct_streq(argv[i], acts[act].name))
                acts[act].run();
    return 0;
}
