#include "base/clock.h"
#include "sources/sources.h"
#include "support/child.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEMO BUILD_DIR "/countertop-demo"

static void run_demo(void)
{
    if (freopen("/dev/null", "w", stdout))
        execl(DEMO, DEMO, NULL);
}

static bool has_run(const struct rig *rig, const char *thread)
{
    ct_each(track, &rig->tracks)
        if ((*track)->signal.kind == CT_COUNTER && ct_starts_with((*track)->instance, thread))
            return ct_last(&(*track)->samples).value.u > 0;
    return false;
}

Test(demo, its_threads_have_names_and_work_to_do)
{
    struct child child = child_start(run_demo);
    struct rig *rig = rig_new(&ct_workload_source);
    rig->host.pid = child.pid;
    rig->host.launched = true;
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    child_step(&child);
    while (!has_run(rig, "control:") || !has_run(rig, "spectrum:") || !has_run(rig, "logger:")) {
        ct_sleep_ns(10 * CT_MS);
        cr_assert(rig_poll(rig));
    }
    cr_expect_eq(rig_last(rig, "workload.threads", NULL).value.u, 4);
    rig_free(rig);
    child_end(&child);
}

Test(demo, it_ends_on_time_and_refuses_other_arguments)
{
    cr_expect_eq(system(DEMO " 0.1 >/dev/null"), 0);
    cr_expect_eq(system(DEMO " soon 2>/dev/null"), W_EXITCODE(2, 0));
}

Test(demo, it_ends_when_its_parent_does)
{
    /* The inner shell leaves once the demo has spoken, and cat once the demo has closed fd 3. */
    char *command =
        ct_format("sh -c '%s 3>&1 >$0 & until test -s $0; do sleep 0.01; done' %s | cat", DEMO,
                  scratch("output"));
    cr_expect_eq(system(command), 0);
    free(command);
}
