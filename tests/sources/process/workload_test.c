#include "base/clock.h"
#include "sources/process/reaper.h"
#include "sources/process/threads.h"
#include "sources/process/witness.h"
#include "sources/sources.h"
#include "support/child.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define BURN_NS (30 * CT_MS)

static struct rig *watch(pid_t pid, bool launched)
{
    struct rig *rig = rig_new(&ct_workload_source);
    rig->host.pid = pid;
    rig->host.launched = launched;
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    return rig;
}

static struct rig *launch(pid_t pid)
{
    ct_reaper_lock();
    ct_reaper_start(pid);
    ct_reaper_unlock();
    struct rig *rig = rig_new(&ct_workload_source);
    rig->host.pid = pid;
    rig->host.launched = true;
    rig->stage = CT_HELD_BEFORE_EXEC;
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    rig->stage = CT_RUNNING;
    return rig;
}

static bool may_count(void)
{
    struct ct_witness witness = { 0 };
    uint32_t self = (uint32_t)getpid();
    ct_witness_open(&witness, &(ct_ids){ .at = &self, .count = 1 });
    bool may = witness.fds.count;
    ct_witness_close(&witness);
    return may;
}

static uint64_t total(const struct rig *rig, const char *name)
{
    return rig_last(rig, name, NULL).value.u;
}

static void step(struct rig *rig, const struct child *child)
{
    child_step(child);
    rig_poll_after(rig, CT_SECOND);
}

static const struct rig_track *thread_named(const struct rig *rig, const char *prefix)
{
    ct_each(track, &rig->tracks)
        if ((*track)->signal.kind == CT_COUNTER && ct_starts_with((*track)->instance, prefix))
            return *track;
    cr_assert_fail("no thread is called %s", prefix);
    abort();
}

/* Every test ends by checking that no total ever fell, and no time either. */
static void finish(struct rig *rig, struct child *child)
{
    ct_each(track, &rig->tracks)
        for (size_t i = 1; i < (*track)->samples.count; i++) {
            const struct ct_sample *sample = &(*track)->samples.at[i];
            cr_assert_geq(sample->time_ns, sample[-1].time_ns);
            if ((*track)->signal.kind == CT_COUNTER && sample->quality != CT_MISSING)
                cr_assert_geq(sample->value.u, sample[-1].value.u, "%s", (*track)->signal.name);
        }
    rig_free(rig);
    child_end(child);
}

static void run_pipeline(void)
{
    execl("/bin/sh", "sh", "-c", "head -c 3000000 /dev/zero | cat >/dev/null", NULL);
}

static void expect_exact_totals(void)
{
    struct child child = child_start(run_pipeline);
    struct rig *rig = watch(child.pid, true);
    clockid_t clock;
    cr_assert_eq(clock_getcpuclockid(child.pid, &clock), 0);
    int64_t held_ns = ct_clock_ns(clock);
    child_step(&child);
    child_await_exit(&child);
    cr_assert(rig_poll(rig));

    struct rusage usage;
    cr_assert_eq(wait4(child.pid, NULL, WNOHANG, &usage), child.pid, "it was left to be reaped");
    int64_t used_ns = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * CT_SECOND +
                      (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * CT_US;
    uint64_t cpu_ns = total(rig, "workload.cpu");
    cr_expect_leq(llabs((int64_t)cpu_ns - (used_ns - held_ns)), 5 * CT_MS);
    cr_expect_eq(total(rig, "workload.user") + total(rig, "workload.system"), cpu_ns);
    cr_expect_eq(total(rig, "workload.write") / 1000, 6000);
    cr_expect_geq(total(rig, "workload.read"), 6000000);
    cr_expect_gt(total(rig, "workload.faults"), 100);
    cr_expect_lt(total(rig, "workload.faults"), (uint64_t)(usage.ru_minflt + usage.ru_majflt));
    cr_expect_gt(total(rig, "workload.switches"), 3);
    cr_expect_eq(ct_last(&thread_named(rig, "sh:")->samples).edge, CT_EDGE_GONE);
    cr_expect(ct_starts_with(thread_named(rig, "sh:")->parent, "sh:"));
    cr_expect_eq(rig->problems.count, 0);
    rig_free(rig);
}

Test(workload, a_command_that_ends_before_the_first_poll_has_exact_totals)
{
    expect_exact_totals();
}

Test(workload, so_it_has_for_an_ordinary_user)
{
    become_nobody();
    expect_exact_totals();
}

static void *worker(void *unused)
{
    prctl(PR_SET_NAME, "a) b\n\033[2J");
    child_burn(BURN_NS);
    child_pause();
    prctl(PR_SET_NAME, "renamed");
    child_burn(BURN_NS);
    child_pause();
    return unused;
}

static void run_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    child_pause();
}

Test(workload, a_thread_is_followed_from_birth_through_a_new_name_to_its_end)
{
    struct child child = child_start(run_thread);
    struct rig *rig = watch(child.pid, false);
    step(rig, &child);
    const struct rig_track *thread = thread_named(rig, "a) b\n\033[2J:");
    cr_expect_eq(thread->samples.at[0].value.u, 0);
    cr_expect_geq(ct_last(&thread->samples).value.u, BURN_NS);
    cr_expect_eq(strtol(strrchr(thread->parent, ':') + 1, NULL, 10), child.pid);
    cr_expect_eq(total(rig, "workload.threads"), 2);
    step(rig, &child);
    cr_expect_eq(thread_named(rig, "renamed:"), thread);
    child_step(&child);
    while (ct_last(&thread->samples).edge != CT_EDGE_GONE)
        rig_poll_after(rig, CT_SECOND);
    cr_expect_geq(total(rig, "workload.cpu"), 2 * BURN_NS);
    finish(rig, &child);
}

static void burn_and_pause(void)
{
    child_burn(BURN_NS);
    if (write(open("/dev/null", O_WRONLY), "0123456789", 10) == 10)
        child_pause();
    _exit(0);
}

static void run_children(void)
{
    for (int i = 0; i < 3; i++) {
        if (fork() == 0)
            burn_and_pause();
        wait(NULL);
    }
    child_pause();
}

static void run_ignored_children(void)
{
    signal(SIGCHLD, SIG_IGN);
    run_children();
}

static void expect_children_counted_once(void (*body)(void))
{
    struct child child = child_start(body);
    struct rig *rig = watch(child.pid, false);
    for (int i = 0; i < 4; i++)
        step(rig, &child);
    cr_expect_geq(total(rig, "workload.cpu"), 3 * BURN_NS);
    /* Each pause writes a byte too. */
    cr_expect_eq(total(rig, "workload.write") / 10, 3);
    finish(rig, &child);
}

Test(workload, reaped_children_are_counted_once)
{
    expect_children_counted_once(run_children);
}

Test(workload, children_that_nobody_reaps_are_counted_once)
{
    expect_children_counted_once(run_ignored_children);
}

static void run_orphan(void)
{
    pid_t parent = getpid();
    if (fork() != 0) {
        child_pause();
        return;
    }
    while (getppid() == parent)
        ct_sleep_ns(CT_MS);
    burn_and_pause();
}

Test(workload, an_orphan_is_still_followed)
{
    struct child child = child_start(run_orphan);
    struct rig *rig = watch(child.pid, true);
    step(rig, &child);
    child_step(&child);
    child_await_exit(&child);
    rig_poll_after(rig, CT_SECOND);
    cr_expect_geq(total(rig, "workload.cpu"), BURN_NS);
    cr_expect_eq(total(rig, "workload.threads"), 1);
    finish(rig, &child);
}

/* Runs a grandchild that loses its parent at once, and pauses when that has ended. */
static void abandon(void (*body)(void))
{
    int ends[2];
    if (pipe(ends) < 0)
        _exit(1);
    if (fork() == 0) {
        pid_t parent = getpid();
        if (fork())
            _exit(0);
        while (getppid() == parent)
            ct_sleep_ns(CT_MS);
        body();
        _exit(0);
    }
    close(ends[1]);
    wait(NULL);
    char byte;
    if (read(ends[0], &byte, 1) == 0)
        child_pause();
}

static void burn(void)
{
    child_burn(BURN_NS);
}

static void pause_and_burn(void)
{
    child_pause();
    burn();
}

static void abandon_unseen(void)
{
    abandon(burn);
}

static void abandon_seen(void)
{
    abandon(pause_and_burn);
}

static void expect_orphan_counted(struct rig *rig, struct child *child)
{
    child_step(child);
    child_step(child);
    child_await_exit(child);
    do
        rig_poll_after(rig, CT_SECOND);
    while (rig_last(rig, "workload.threads", NULL).edge != CT_EDGE_GONE);
    cr_expect_geq(total(rig, "workload.cpu"), BURN_NS);
    ct_each(sample, &rig_track(rig, "workload.cpu", NULL)->samples)
        cr_expect_eq(sample->quality, CT_EXACT);
    finish(rig, child);
}

Test(workload, an_orphan_is_adopted_and_counted_exactly)
{
    struct child child = child_start(abandon_seen);
    struct rig *rig = launch(child.pid);
    step(rig, &child);
    cr_expect_eq(total(rig, "workload.threads"), 2);
    expect_orphan_counted(rig, &child);
}

Test(workload, an_orphan_that_no_poll_saw_is_counted_exactly)
{
    struct child child = child_start(abandon_unseen);
    expect_orphan_counted(launch(child.pid), &child);
}

static void abandon_in_own_session(void)
{
    setsid();
    abandon_seen();
}

Test(workload, an_orphan_in_the_session_of_an_attached_process_is_followed)
{
    struct child child = child_start(abandon_in_own_session);
    struct rig *rig = watch(child.pid, false);
    step(rig, &child);
    cr_expect_eq(total(rig, "workload.threads"), 2);
    finish(rig, &child);
}

static void reap_child_then_idle(void)
{
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    for (;;)
        child_pause();
}

Test(workload, after_attaching_only_an_interval_in_which_a_child_ends_is_an_estimate)
{
    struct child child = child_start(reap_child_then_idle);
    struct rig *rig = watch(child.pid, false);
    step(rig, &child);
    cr_expect_eq(rig_last(rig, "workload.cpu", NULL).quality, CT_ESTIMATED);
    step(rig, &child);
    cr_expect_eq(rig_last(rig, "workload.cpu", NULL).quality, CT_EXACT);
    finish(rig, &child);
}

static void ignore_brief_children(void)
{
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        if (fork() == 0) {
            burn();
            _exit(0);
        }
        wait(NULL);
        child_pause();
    }
}

Test(workload, children_whose_usage_the_kernel_discards_are_estimated)
{
    if (!may_count())
        cr_skip_test("perf events are forbidden");
    struct child child = child_start(ignore_brief_children);
    struct rig *rig = launch(child.pid);
    for (int i = 0; i < 4; i++)
        step(rig, &child);
    cr_expect_geq(total(rig, "workload.cpu"), 2 * BURN_NS);
    cr_expect_eq(rig_last(rig, "workload.cpu", NULL).quality, CT_ESTIMATED);
    finish(rig, &child);
}

static void *touch_memory(void *unused)
{
    enum {
        SIZE = 32 << 20
    };
    memset(mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, SIZE);
    for (;;)
        child_pause();
    return unused;
}

static void leave_a_thread_behind(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, touch_memory, NULL);
    pthread_exit(NULL);
}

Test(workload, memory_is_known_after_the_first_thread_ends)
{
    struct child child = child_start(leave_a_thread_behind);
    struct rig *rig = watch(child.pid, false);
    do
        step(rig, &child);
    while (total(rig, "workload.threads") != 1);
    cr_expect_geq(total(rig, "workload.memory"), 31 << 20);
    finish(rig, &child);
}

Test(workload, another_users_process_lacks_only_its_io_and_its_waits)
{
    struct child child = child_start(burn_and_pause);
    become_nobody();
    struct rig *rig = watch(child.pid, false);
    step(rig, &child);
    cr_expect_geq(total(rig, "workload.cpu"), BURN_NS);
    cr_expect_gt(total(rig, "workload.memory"), 0);
    cr_expect_eq(rig_last(rig, "workload.write", NULL).quality, CT_MISSING);
    while (rig->problems.count < 2)
        rig_poll_after(rig, 10 * CT_MS);
    cr_expect_not_null(strstr(rig->problems.at[0], "as root"));
    cr_expect_not_null(strstr(rig->problems.at[1], "deadlocks are not found"));
    rig_free(rig);
}

Test(workload, a_missing_process_is_refused)
{
    struct rig *rig = rig_new(&ct_workload_source);
    rig->host.pid = INT32_MAX;
    cr_expect_not(rig_open(rig));
    cr_expect_not_null(strstr(rig->err.cause, "no process"));
    rig_free(rig);
}

static void fake_threads(int count, int ticks)
{
    scratch_write("proc/1/stat", "1 (many) S 0 1 1 0 -1 0 0 0 0 0 %d 0 0 0 20 0 %d 0 0 0 5\n",
                  count * ticks, count);
    for (int tid = 1; tid <= count; tid++) {
        char path[64];
        snprintf(path, sizeof path, "proc/1/task/%d/schedstat", tid);
        scratch_write(path, "%d0000000 7 %d\n", ticks, ticks);
    }
}

Test(workload, late_threads_share_one_track_until_they_have_lived_a_while)
{
    int count = CT_PROMPT_THREAD_TRACKS + 10;
    fake_threads(count, 1);
    struct rig *rig = rig_new(&ct_workload_source);
    rig->host.root = scratch("");
    rig->host.pid = 1;
    cr_assert(rig_open(rig));
    fake_threads(count, 3);
    rig_poll_after(rig, CT_SECOND);
    cr_expect_eq(rig_last(rig, "workload.cpu", "many:4096").value.u, 20 * CT_MS);
    cr_expect_null(rig_track(rig, "workload.cpu", "many:4097"));
    cr_expect_eq(rig_last(rig, "workload.cpu", "others").value.u, 200 * CT_MS);
    cr_expect_eq(total(rig, "workload.switches"), 2 * (uint64_t)count);
    fake_threads(count, 4);
    rig_poll_after(rig, 2 * CT_SECOND);
    cr_expect_eq(rig_last(rig, "workload.cpu", "many:4097").value.u, 10 * CT_MS);
    cr_expect_eq(rig_last(rig, "workload.cpu", "others").value.u, 200 * CT_MS);
    rig_free(rig);
}
