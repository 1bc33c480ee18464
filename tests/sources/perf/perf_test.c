/* The perf source against this machine's kernel. Software events stand in for hardware ones, under
 * the names of a made-up sysfs where that helps; tests/vm has a real PMU. */
#include "sources/sources.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "probe/generic.h"
#include "support/rig.h"
#include "support/scratch.h"
#include "support/stepper.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNTED BUILD_DIR "/fixtures/counted "

/* What starting a program or a thread may add to its page faults. */
enum {
    SLACK = 400
};

static struct rig *rig;
static struct stepper child;

static bool may_count(pid_t pid, int cpu, bool user_only)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .exclude_kernel = user_only };
    int fd = ct_perf_event_open(&attr, pid, cpu, -1, 0);
    bool opened = fd >= 0;
    ct_close(&fd);
    return opened;
}

static void set_up(void)
{
    setenv("XDG_CONFIG_HOME", scratch("config"), 1);
    rig = rig_new(&ct_perf_source);
}

static void tear_down(void)
{
    rig_free(rig);
    if (child.pid)
        stepper_finish(&child);
}

TestSuite(perf, .init = set_up, .fini = tear_down);

static void start(const char *items)
{
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    ct_strings parts = { 0 };
    ct_text_split(&parts, ct_or(items, ""));
    ct_each(part, &parts)
        cr_assert(rig_add(rig, *part), "%s", rig->err.cause);
    ct_strings_free(&parts);
    rig_poll(rig);
}

static void hold(const char *command)
{
    if (!may_count(0, -1, true))
        cr_skip_test("perf events are not allowed here");
    child = stepper_hold(command);
    rig->host.pid = child.pid;
}

static void launch(const char *command, const char *items)
{
    hold(command);
    rig->stage = CT_HELD_BEFORE_EXEC;
    start(items);
    rig->stage = CT_RUNNING;
}

static void start_on_cpus(const char *items)
{
    if (!may_count(-1, 0, false) || !may_count(-1, 1, false))
        cr_skip_test("needs two CPUs, and the right to count on them");
    start(items);
}

static void step(void)
{
    stepper_step(&child);
    rig_poll(rig);
}

static uint64_t total(const char *name, const char *instance)
{
    struct ct_sample last = rig_last(rig, name, instance);
    cr_assert_neq(last.quality, CT_MISSING, "%s", name);
    return last.value.u;
}

static void expect_about(const char *name, const char *instance, uint64_t least)
{
    uint64_t found = total(name, instance);
    cr_expect(found >= least && found < least + SLACK, "%s is %llu", name,
              (unsigned long long)found);
}

static bool has_problem(const char *words)
{
    ct_each(problem, &rig->problems)
        if (strstr(*problem, words))
            return true;
    return false;
}

Test(perf, a_launch_is_counted_from_its_start_with_threads_and_children)
{
    launch(COUNTED "faults 1000 spread 3 faults 2000 fork 1 faults 3000", "faults,task-clock");
    const struct rig_track *track = rig_track(rig, "perf.faults", NULL);
    cr_expect(track->samples.count == 1 && total("perf.faults", NULL) == 0);
    cr_expect_str_eq(track->signal.item, "faults");
    step();
    expect_about("perf.faults", NULL, 10000);
    cr_expect_eq(rig_last(rig, "perf.faults", NULL).quality, CT_EXACT);
    cr_expect_str_eq(rig_track(rig, "perf.task-clock", NULL)->signal.unit, "ns");
}

Test(perf, a_command_whose_exec_did_not_start_the_counters_is_not_counted)
{
    launch("/no/such/program", "faults");
    step();
    cr_expect_eq(rig_last(rig, "perf.faults", NULL).quality, CT_MISSING);
    cr_expect(has_problem("not counted"));
}

Test(perf, attaching_covers_threads_and_children_that_already_exist)
{
    hold(COUNTED "faults 5000 fork 1 spread 2 wait 1 faults 1000 wait 1");
    stepper_step(&child);
    start("faults");
    /* One line for each thread, and then both have printed theirs and the process a third. */
    stepper_step(&child);
    stepper_step(&child);
    rig_poll(rig);
    expect_about("perf.faults", NULL, 1000);
}

Test(perf, threads_are_instances_on_request)
{
    ct_strings_add(&rig->options, "scope=threads");
    launch(COUNTED "faults 1000 spread 1 wait 1 faults 2000 wait 1", "faults");
    step();
    expect_about("perf.faults", ct_show("counted:%d", child.pid).text, 1000);
    const struct rig_track *worker = ct_last(&rig->tracks);
    cr_assert(ct_starts_with(worker->instance, "worker:"), "%s", worker->instance);
    struct ct_shown expected_parent = ct_show("counted:%d", child.pid);
    cr_expect_str_eq(worker->parent, expected_parent.text);
    stepper_step(&child);
    while (ct_last(&worker->samples).edge != CT_EDGE_GONE) {
        ct_sleep_ns(5 * CT_MS);
        rig_poll(rig);
    }
    expect_about("perf.faults", NULL, 3000);
}

Test(perf, stopping_leaves_out_what_happens_meanwhile)
{
    launch(COUNTED "faults 1000 wait 1 faults 5000 wait 1 faults 2000", "faults");
    step();
    ct_perf_source.control(&rig->host, CT_STOP);
    stepper_step(&child);
    ct_perf_source.control(&rig->host, CT_START);
    step();
    expect_about("perf.faults", NULL, 3000);
}

Test(perf, toggling_opens_and_closes_at_once_and_shared_events_carry_on)
{
    launch(COUNTED "faults 1000 wait 1 faults 2000 wait 1 faults 4000", "faults,task-clock");
    step();
    size_t before = open_descriptors();
    cr_assert(rig_add(rig, "{faults,minor-faults}"));
    cr_expect_eq(open_descriptors(), before + 1);
    step();
    expect_about("perf.minor-faults", NULL, 2000);
    ct_perf_source.remove(&rig->host, "faults");
    ct_perf_source.remove(&rig->host, "task-clock");
    cr_expect_eq(open_descriptors(), before);
    cr_expect_eq(rig_last(rig, "perf.task-clock", NULL).edge, CT_EDGE_GONE);
    step();
    expect_about("perf.faults", NULL, 7000);
}

Test(perf, the_machine_is_the_sum_of_its_cpus)
{
    rig->host.cpus = "0-1";
    start_on_cpus("cpu-clock,cs");
    ct_sleep_ns(CT_MS);
    rig_poll(rig);
    cr_expect_geq(total("perf.cpu-clock", "cpu1"), CT_MS);
    cr_expect_eq(total("perf.cs", NULL), total("perf.cs", "cpu0") + total("perf.cs", "cpu1"));
    cr_expect(ct_starts_with(rig_track(rig, "perf.cs", "cpu0")->parent, "package"));
}

Test(perf, only_the_chosen_cpus_are_counted)
{
    rig->host.cpus = "1";
    start_on_cpus("cs");
    cr_expect(rig_track(rig, "perf.cs", "cpu1") && !rig_track(rig, "perf.cs", "cpu0"));
}

/* A PMU whose one event is the kernel's software clock, or its page faults. */
static void pretend(const char *pmu, const char *file, const char *cpus, int config)
{
    struct ct_shown folder = ct_show("sys/bus/event_source/devices/%s", pmu);
    scratch_write(ct_show("%s/type", folder.text).text, "1\n");
    scratch_write(ct_show("%s/%s", folder.text, file).text, "%s\n", cpus);
    scratch_write(ct_show("%s/events/tick", folder.text).text, "config=%d\n", config);
    scratch_write("sys/devices/system/cpu/online", "0-1\n");
    rig->host.root = scratch("%s", "");
}

Test(perf, an_uncore_unit_is_opened_once_per_package_and_scaled_to_its_unit)
{
    pretend("power", "cpumask", "1", PERF_COUNT_SW_CPU_CLOCK);
    scratch_write("sys/bus/event_source/devices/power/events/tick.scale", "1e-9\n");
    scratch_write("sys/bus/event_source/devices/power/events/tick.unit", "Joules\n");
    scratch_write("sys/devices/system/cpu/cpu1/topology/physical_package_id", "3\n");
    int64_t began_ns = ct_now_ns();
    start_on_cpus("power/tick/");
    ct_sleep_ns(5 * CT_MS);
    rig_poll(rig);
    /* One joule a second. */
    uint64_t microjoules = total("perf.power/tick/", "package3");
    cr_expect(microjoules >= 4900 && microjoules <= (uint64_t)(ct_now_ns() - began_ns) / 990);
    cr_expect_eq(total("perf.power/tick/", NULL), microjoules);
    cr_expect_eq(rig->tracks.count, 2);
}

Test(perf, a_hybrid_cpu_has_a_total_for_each_type_of_core)
{
    pretend("cpu_core", "cpus", "0", PERF_COUNT_SW_CPU_CLOCK);
    pretend("cpu_atom", "cpus", "1", PERF_COUNT_SW_CONTEXT_SWITCHES);
    start_on_cpus("tick,cpu_core/tick/");
    ct_sleep_ns(CT_MS);
    rig_poll(rig);
    cr_expect_geq(total("perf.tick", "cpu_core"), CT_MS);
    cr_expect_eq(total("perf.tick", "cpu_core"), total("perf.tick", "cpu0"));
    cr_expect_eq(total("perf.tick", "cpu_atom"), total("perf.tick", "cpu1"));
    cr_expect_null(rig_track(rig, "perf.cpu_core/tick/", "cpu1"));
    cr_expect_str_eq(rig_track(rig, "perf.cpu_core/tick/", NULL)->signal.caveat,
                     "on cpu_core only");
}

Test(perf, a_cpu_that_goes_is_gone_and_carries_on_when_it_returns)
{
    pretend("other", "unused", "", 0);
    start_on_cpus("cpu-clock");
    for (int64_t second = 1; second <= 2; second++) {
        scratch_write("sys/devices/system/cpu/online", second == 1 ? "0\n" : "0-1\n");
        rig->host.now_ns += CT_SECOND;
        ct_perf_source.poll(&rig->host, &rig->err);
        cr_expect_eq(rig_last(rig, "perf.cpu-clock", "cpu1").edge == CT_EDGE_GONE, second == 1);
    }
    cr_expect_gt(total("perf.cpu-clock", "cpu1"), 0);
}

Test(perf, users_add_sets_whose_ratios_become_formulas)
{
    scratch_write("config/countertop/sets.ini",
                  "\xef\xbb\xbf[Paging]\r\n  Events = faults, minor-faults, nosuch/x/\r\n"
                  "ratio = minor [%%] = 100 * `perf.minor-faults` / perf.faults\r\n"
                  "ratio = absent = perf.faults / perf.cycles\r\n");
    launch(COUNTED "faults 1", "paging");
    cr_assert_eq(rig->formulas.count, 1);
    cr_expect_str_eq(rig->formulas.at[0], "minor=100 * `perf.minor-faults` / perf.faults");
    cr_expect_str_eq(rig_track(rig, "perf.faults", NULL)->signal.item, "paging");
    cr_expect(has_problem("nosuch"));
}

Test(perf, a_slip_in_a_file_of_sets_is_rejected_with_its_line)
{
    scratch_write("config/countertop/sets.ini", "[mine]\nevnts = cs\n");
    cr_assert_not(rig_open(rig));
    cr_expect(rig->err.bad_input && strstr(rig->err.cause, "sets.ini:2"), "%s", rig->err.cause);
    cr_expect(strstr(rig->err.remedy, "`events`"));
}

Test(perf, bad_items_are_rejected_and_hold_nothing)
{
    launch(COUNTED "faults 1", NULL);
    size_t before = open_descriptors();
    static const char *const items[] = { "brnach", "{faults,nonsense}", "{faults", "{}", "{cs}x" };
    for (size_t i = 0; i < CT_COUNT(items); i++)
        cr_expect(!rig_add(rig, items[i]) && rig->err.bad_input, "%s", items[i]);
    rig_add(rig, "brnach");
    cr_expect(strstr(rig->err.remedy, "`branch`"), "%s", rig->err.remedy);
    cr_expect(open_descriptors() == before && rig->tracks.count == 0);
}

Test(perf, an_ordinary_user_gets_labelled_counts_and_no_false_zero)
{
    cr_assert(getuid() != 0 || (setuid(65534) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0));
    if (may_count(0, -1, false))
        cr_skip_test("kernel.perf_event_paranoid is below 2");
    launch("true", NULL);
    cr_expect(ct_starts_with(ct_perf_source.defaults(&rig->host), "task-clock,page-faults"));
    cr_expect(has_problem("context-switches, cpu-migrations: kernel.perf_event_paranoid is 2"));
    cr_assert(rig_add(rig, "sched"));
    cr_expect_null(rig_track(rig, "perf.context-switches", NULL));
    cr_expect_str_eq(rig_track(rig, "perf.page-faults", NULL)->signal.caveat, "user mode only");
    cr_expect_null(rig_track(rig, "perf.task-clock", NULL)->signal.caveat);
    cr_expect_not(rig_add(rig, "cs:u") || rig->err.bad_input);
}

Test(perf, a_seccomp_filter_is_named_as_the_cause)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { CT_COUNT(code), code };
    cr_assert_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    cr_assert_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    start(NULL);
    cr_expect_not(rig_add(rig, "cs"));
    cr_expect(strstr(rig->err.cause, "seccomp"), "%s", rig->err.cause);
}

Test(perf, the_soft_descriptor_limit_is_raised_and_the_hard_one_explained)
{
    hold(COUNTED "idle 100 wait 1");
    stepper_step(&child);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 200 }), 0);
    start("faults");
    cr_expect_eq(rig->problems.count, 0);
    rig_add(rig, "minor-faults");
    rig_poll(rig);
    cr_expect(has_problem("the limit is 200"));
    cr_expect_eq(rig_last(rig, "perf.minor-faults", NULL).quality, CT_MISSING);
    cr_expect_eq(rig_last(rig, "perf.faults", NULL).quality, CT_EXACT);
}

struct catalog {
    struct ct_lister lister;
    ct_strings sets, events;
};

static bool keep_offer(struct ct_lister *lister, const struct ct_offer *offer)
{
    struct catalog *catalog = ct_container_of(lister, struct catalog, lister);
    cr_expect(offer->help && *offer->help, "%s", offer->item);
    ct_strings_add(offer->is_set ? &catalog->sets : &catalog->events, offer->item);
    return true;
}

Test(perf, the_list_has_sets_and_events_with_descriptions)
{
    struct catalog catalog = { .lister = { .pattern = "", .offer = keep_offer } };
    cr_assert(ct_perf_source.list(&rig->host, &catalog.lister, &rig->err), "%s", rig->err.cause);
    static const char *const sets[] = { "ipc",    "cache",  "branch", "tlb",
                                        "stalls", "memory", "power",  "sched" };
    for (size_t i = 0; i < CT_COUNT(sets); i++)
        cr_expect_eq(ct_strings_find(&catalog.sets, sets[i]), (ssize_t)i);
    cr_expect_geq(ct_strings_find(&catalog.events, "LLC-load-misses"), 0);
    ct_strings_free(&catalog.sets);
    ct_strings_free(&catalog.events);
}
