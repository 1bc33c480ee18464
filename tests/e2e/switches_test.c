/* Switching signals off and on during a run, as the dashboard does. */
#include "base/clock.h"
#include "base/file.h"
#include "engine/switches.h"
#include "support/run.h"

#include <criterion/criterion.h>
#include <unistd.h>

static struct ct_settings settings;
static struct ct_engine *engine;

static size_t count_perf_descriptors(void)
{
    ct_strings fds = {};
    size_t count = 0;
    ct_list_folder(&fds, "/proc/self/fd");
    ct_each(fd, &fds) {
        char *path = ct_format("/proc/self/fd/%s", *fd), target[64] = "";
        count += readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event");
        free(path);
    }
    ct_strings_free(&fds);
    return count;
}

static void wait_for_descriptors(size_t expected_count)
{
    int64_t deadline_ns = ct_now_ns() + 30 * CT_SECOND;
    while (count_perf_descriptors() != expected_count) {
        cr_assert_lt(ct_now_ns(), deadline_ns, "%zu perf events are open, expected %zu",
                     count_perf_descriptors(), expected_count);
        ct_engine_wait(engine, nullptr, 0, ct_now_ns() + 10 * CT_MS);
    }
}

static void set_up(void)
{
    ct_settings_init(&settings);
    settings.pid = run_start("exec sleep 60");
}

static void tear_down(void)
{
    ct_engine_finish(engine);
    ct_engine_free(engine);
    kill((pid_t)settings.pid, SIGKILL);
    run_wait((pid_t)settings.pid);
    ct_settings_fini(&settings);
}

TestSuite(switches, .init = set_up, .fini = tear_down);

/* Returns the definition of a signal that needs perf events. */
static const struct ct_def *start_engine(const char *signal)
{
    struct ct_error err;
    engine = ct_engine_new(&settings, CT_TO_TOTAL);
    cr_assert(ct_engine_start(engine, &err), "%s", err.cause);
    if (!count_perf_descriptors())
        cr_skip_test("perf events are forbidden");
    return ct_find_track(&engine->model->catalog, signal, "all")->def;
}

Test(switches, backtraces_hold_perf_events_only_while_they_are_on)
{
    ct_wishes_add(&settings.sources, "backtrace", nullptr);
    const struct ct_def *def = start_engine("crash.stack");
    size_t count = count_perf_descriptors();
    ct_engine_set_signal(engine, def, false);
    wait_for_descriptors(0);
    ct_engine_set_signal(engine, def, true);
    wait_for_descriptors(count);
}

Test(switches, an_event_that_starts_off_is_opened_when_it_is_switched_on)
{
    ct_wishes_add(ct_settings_start_items(&settings, "perf"), "{task-clock,page-faults}", nullptr);
    ct_strings_add(&settings.off, "perf.page-faults");
    const struct ct_def *def = start_engine("perf.page-faults");
    wait_for_descriptors(1);
    ct_engine_set_signal(engine, def, true);
    wait_for_descriptors(2);
    ct_engine_set_signal(engine, def, false);
    wait_for_descriptors(0);
}
