/* Gives every test a timeout, 240 s unless `--timeout SECONDS` sets another.
 *
 * Criterion 2.4's own timeouts are not used: `--timeout` only lowers those that suites declare, a
 * short timeout cancels a longer one in another job, and expiry sends a signal that the test can
 * block and that its children do not get. Here a thread of the runner watches the runner's child
 * processes, which are the tests. */
#include "base/clock.h"
#include "base/file.h"

#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <criterion/options.h>
#include <criterion/stats.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static double timeout_s = 240;
static pthread_t watchdog;
static atomic_bool is_run_finished;
static size_t timeout_count;

/* Appends the children of all threads of a process. */
static void list_children(ct_ids *children, pid_t pid)
{
    ct_strings tids = {};
    ct_list_folder(&tids, "/proc/%d/task", pid);
    ct_each(tid, &tids) {
        char *text = ct_read_text("/proc/%d/task/%s/children", pid, *tid);
        for (char *cursor = text; cursor && *cursor;)
            ct_push(children, (uint32_t)strtoul(cursor, &cursor, 10));
        free(text);
    }
    ct_strings_free(&tids);
}

static void kill_process_tree(pid_t pid)
{
    kill(pid, SIGSTOP); /* so that it does not replace the children that are killed */
    ct_ids children = {};
    list_children(&children, pid);
    ct_each(child, &children)
        kill_process_tree((pid_t)*child);
    ct_vec_free(&children);
    kill(-pid, SIGKILL); /* if it leads a process group, that may have orphans */
    kill(pid, SIGKILL);
}

struct running_test {
    pid_t pid;
    int64_t deadline_ns;
};
typedef CT_VEC(struct running_test) running_tests;

/* Drops the tests that have ended, and adds those that have started. */
static void update_running_tests(running_tests *tests)
{
    running_tests updated = {};
    ct_ids pids = {};
    list_children(&pids, getpid());
    ct_each(pid, &pids) {
        struct running_test test = { (pid_t)*pid, ct_now_ns() + (int64_t)(timeout_s * CT_SECOND) };
        ct_each(previous, tests)
            if (previous->pid == test.pid)
                test = *previous;
        ct_push(&updated, test);
    }
    ct_vec_free(&pids);
    ct_vec_free(tests);
    *tests = updated;
}

static void *run_watchdog(void *)
{
    running_tests tests = {};
    while (!is_run_finished) {
        update_running_tests(&tests);
        ct_each(test, &tests) {
            if (ct_now_ns() < test->deadline_ns)
                continue;
            fprintf(stderr, "[TIMEOUT] The next test to crash was killed after %g s.\n", timeout_s);
            kill_process_tree(test->pid);
            test->deadline_ns = INT64_MAX;
            timeout_count++;
        }
        ct_sleep_ns(250 * CT_MS);
    }
    ct_vec_free(&tests);
    return nullptr;
}

static void clear_declared_timeouts(const struct criterion_suite_set *suite)
{
    if (suite->suite.data)
        suite->suite.data->timeout = 0;
    if (!suite->tests)
        return;
    FOREACH_SET(struct criterion_test *test, suite->tests)
        test->data->timeout = 0;
}

ReportHook(PRE_ALL)(struct criterion_test_set *set)
{
    FOREACH_SET(struct criterion_suite_set *suite, set->suites)
        clear_declared_timeouts(suite);
    if (criterion_options.timeout > 0)
        timeout_s = criterion_options.timeout;
    if (criterion_options.debug)
        is_run_finished = true; /* a test in a debugger has no timeout */
    if (pthread_create(&watchdog, nullptr, run_watchdog, nullptr) != 0)
        abort();
}

ReportHook(POST_ALL)(struct criterion_global_stats *stats)
{
    is_run_finished = true;
    pthread_join(watchdog, nullptr);
    /* Criterion only warns of a test that is killed in its setup or teardown. */
    stats->errors += timeout_count;
}
