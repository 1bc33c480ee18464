#include "base/clock.h"
#include "sources/sources.h"
#include "support/child.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define AWKWARD_NAME "a) R 1\n\033[2J ("

/* Forgets the rows of earlier polls. */
static const struct rig_track *poll_rows(struct rig *rig, int64_t after_ns)
{
    struct rig_track *rows = rig_track(rig, "process.busy", NULL);
    rows->samples.count = 0;
    rig_poll_after(rig, after_ns);
    return rows;
}

static struct ct_sample row_of(const struct rig_track *rows, pid_t pid)
{
    ct_each(row, &rows->samples)
        if (row->tid == (uint32_t)pid)
            return *row;
    return (struct ct_sample){ .text = "" };
}

static void fake_process(int pid, const char *name, int ticks)
{
    char path[32];
    snprintf(path, sizeof path, "proc/%d/stat", pid);
    scratch_write(path, "%d (%s) S 1 1 1 0 -1 0 0 0 0 0 %d 0 0 0 -2 -20 1 0 0 0 3 0\n", pid, name,
                  ticks);
}

static void burn_under_an_awkward_name(void)
{
    prctl(PR_SET_NAME, AWKWARD_NAME);
    child_burn(20 * CT_MS);
    child_pause();
}

Test(processes, a_new_process_has_a_row_with_all_of_its_time)
{
    struct rig *rig = rig_open_under(&ct_processes_source, "");
    struct child child = child_start(burn_under_an_awkward_name);
    child_step(&child);
    struct ct_sample row = row_of(poll_rows(rig, CT_MS), child.pid);
    cr_expect_str_eq(row.text, AWKWARD_NAME);
    cr_expect_geq(row.value.u, 20 * CT_MS);
    cr_expect_gt(row.field[0], 0);
    cr_expect_eq(row.field[1], geteuid());
    child_end(&child);
    cr_expect_eq(row_of(poll_rows(rig, CT_SECOND), child.pid).tid, 0);
    rig_free(rig);
}

static void *poll_from_thread(void *rig)
{
    cr_expect_eq(row_of(poll_rows(rig, CT_MS), gettid()).tid, 0);
    return NULL;
}

Test(processes, the_polling_thread_is_not_taken_for_a_process)
{
    struct rig *rig = rig_open_under(&ct_processes_source, "");
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, poll_from_thread, rig), 0);
    pthread_join(thread, NULL);
    rig_free(rig);
}

Test(processes, the_busiest_come_at_every_poll_and_the_idle_once_a_second)
{
    for (int pid = 1; pid <= 200; pid++)
        fake_process(pid, AWKWARD_NAME, pid);
    struct rig *rig = rig_open_under(&ct_processes_source, scratch(""));
    for (int pid = 1; pid <= 100; pid++)
        fake_process(pid, AWKWARD_NAME, 2 * pid);
    const struct rig_track *rows = poll_rows(rig, 100 * CT_MS);
    cr_assert_eq(rows->samples.count, 64 + 40);
    cr_expect_eq(rows->samples.at[0].tid, 100);
    cr_expect_eq(rows->samples.at[0].value.u, CT_SECOND);
    cr_expect_eq(rows->samples.at[0].field[0], 3 * sysconf(_SC_PAGESIZE));
    cr_expect_str_eq(rows->samples.at[0].text, AWKWARD_NAME);
    cr_expect_eq(rows->samples.at[63].tid, 37);
    cr_expect_eq(rows->samples.at[64].tid, 200);
    cr_expect_eq(rows->samples.at[64].value.u, 0);
    cr_expect_eq(poll_rows(rig, 100 * CT_MS)->samples.count, 0);
    cr_expect_eq(poll_rows(rig, 900 * CT_MS)->samples.count, 40);
    rig_free(rig);
}

Test(processes, a_pid_used_again_is_a_new_process)
{
    fake_process(1, "init", 0);
    fake_process(7, "old", 500);
    struct rig *rig = rig_open_under(&ct_processes_source, scratch(""));
    poll_rows(rig, CT_MS);
    fake_process(7, "new", 2);
    poll_rows(rig, CT_MS);
    struct ct_sample row = row_of(poll_rows(rig, CT_MS), 7);
    cr_expect_str_eq(row.text, "new");
    cr_expect_eq(row.value.u, 20 * CT_MS);
    rig_free(rig);
}

Test(processes, in_a_crowd_a_sleeper_is_seen_at_once_if_busy_and_otherwise_within_a_second)
{
    for (int pid = 1; pid <= 300; pid++)
        fake_process(pid, "sleeper", 1);
    scratch_write("proc/stat", "cpu  300 0 0 0\n");
    struct rig *rig = rig_open_under(&ct_processes_source, scratch(""));
    poll_rows(rig, 100 * CT_MS);
    fake_process(7, "hog", 11);
    scratch_write("proc/stat", "cpu  310 0 0 0\n");
    cr_expect_eq(row_of(poll_rows(rig, 100 * CT_MS), 7).value.u, 100 * CT_MS);
    fake_process(7, "hog", 12);
    fake_process(8, "light", 2);
    scratch_write("proc/stat", "cpu  312 0 0 0\n");
    const struct rig_track *rows = poll_rows(rig, 100 * CT_MS);
    cr_expect_eq(rows->samples.count, 1);
    cr_expect_eq(row_of(rows, 7).value.u, 10 * CT_MS);
    cr_expect_eq(row_of(poll_rows(rig, 800 * CT_MS), 8).value.u, 10 * CT_MS);
    rig_free(rig);
}
