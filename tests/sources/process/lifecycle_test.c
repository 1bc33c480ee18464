#include "base/clock.h"
#include "sources/sources.h"
#include "support/child.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <unistd.h>

static bool has_line(const struct rig *rig, pid_t pid, const char *part)
{
    ct_each(line, &rig->tracks.at[0]->samples)
        if (line->tid == (uint32_t)pid && strstr(line->text, part))
            return true;
    return false;
}

static void run_shell(void)
{
    execl("/bin/sh", "sh", "-c", "exit 3", "secret", NULL);
}

Test(lifecycle, a_process_that_lives_between_two_polls_is_seen)
{
    struct rig *rig = rig_open_under(&ct_lifecycle_source, "");
    if (rig->poll_fd < 0) {
        rig_free(rig);
        cr_skip_test("the process connector is not permitted here");
    }
    struct child child = child_start(run_shell), killed = child_start(child_pause);
    child_end(&killed);
    child_step(&child);
    child_await_exit(&child);
    while (!has_line(rig, child.pid, "ended") || !has_line(rig, killed.pid, "ended"))
        rig_poll_after(rig, 10 * CT_SECOND);
    cr_expect(has_line(rig, child.pid, "sh ("));
    cr_expect(has_line(rig, child.pid, "started by"));
    cr_expect(has_line(rig, child.pid, "ended with status 3"));
    cr_expect_not(has_line(rig, child.pid, "secret"));
    cr_expect(has_line(rig, killed.pid, "ended by signal 9"));
    child_end(&child);
    rig_free(rig);
}

static void fake_process(int pid, const char *name, int flags)
{
    char path[32];
    snprintf(path, sizeof path, "proc/%d/stat", pid);
    scratch_write(path, "%d (%s) S 1 1 1 0 -1 %d\n", pid, name, flags);
}

Test(lifecycle, without_the_connector_listings_are_compared)
{
    fake_process(1, "init", 0);
    struct rig *rig = rig_open_under(&ct_lifecycle_source, scratch(""));
    cr_expect_eq(rig->problems.count, 1);
    fake_process(20, "a) b", 0);
    fake_process(21, "kworker/0:1", 0x200000);
    rig_poll_after(rig, CT_MS);
    cr_assert_eq(rename(scratch("proc/20"), scratch("gone")), 0);
    rig_poll_after(rig, CT_MS);
    const struct rig_track *log = rig_track(rig, "log.process", NULL);
    cr_assert_eq(log->samples.count, 2);
    cr_expect_str_eq(log->samples.at[0].text, "a) b (20) started by init (1)");
    cr_expect_str_eq(log->samples.at[1].text, "a) b (20) ended");
    rig_free(rig);
}

Test(lifecycle, a_storm_is_cut_short_and_counted)
{
    fake_process(1, "init", 0);
    struct rig *rig = rig_open_under(&ct_lifecycle_source, scratch(""));
    for (int pid = 2; pid < 1202; pid++)
        fake_process(pid, "cc1", 0);
    rig_poll_after(rig, CT_MS);
    cr_expect_eq(rig->tracks.at[0]->samples.count, 1000 + 1);
    cr_expect_eq(rig_last(rig, "log.process", NULL).field[0], 200);
    rig_free(rig);
}
