#include "base/clock.h"
#include "sources/sources.h"
#include "support/child.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

static void write_stat(const char *lines)
{
    scratch_write("proc/stat", "cpu  9 9 9 9 9 9 9 9 9 9\n%sintr 1 2 3\n", lines);
}

static struct rig *open_with(const char *lines, const char *cpus)
{
    write_stat(lines);
    struct rig *rig = rig_new(&ct_cpu_source);
    rig->host.root = scratch("");
    rig->host.cpus = cpus;
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    return rig;
}

static void poll_with(struct rig *rig, const char *lines)
{
    write_stat(lines);
    rig_poll_after(rig, 100 * CT_MS);
}

static void expect_share(const struct rig *rig, const char *name, const char *cpu, double percent)
{
    cr_expect_float_eq(rig_last(rig, name, cpu).value.f, percent, 1e-9, "%s{%s}", name, cpu);
}

Test(cpu, guest_time_is_counted_once)
{
    struct rig *rig = open_with("cpu0 0 0 0 0 0 0 0 0 0 0\n", NULL);
    poll_with(rig, "cpu0 30 10 15 20 10 3 7 5 25 10\n");
    expect_share(rig, "cpu.user", "cpu0", 40);
    expect_share(rig, "cpu.system", "cpu0", 15);
    expect_share(rig, "cpu.idle", "cpu0", 20);
    expect_share(rig, "cpu.iowait", "cpu0", 10);
    expect_share(rig, "cpu.irq", "cpu0", 10);
    expect_share(rig, "cpu.steal", "cpu0", 5);
    expect_share(rig, "cpu.busy", "all", 70);
    rig_free(rig);
}

Test(cpu, nothing_is_said_until_a_tick_has_elapsed)
{
    struct rig *rig = open_with("cpu0 5 0 0 5\n", NULL);
    poll_with(rig, "cpu0 5 0 0 5\n");
    cr_expect_eq(rig_track(rig, "cpu.busy", "cpu0")->samples.count, 0);
    cr_expect_eq(rig_track(rig, "cpu.busy", "all")->samples.count, 0);
    rig_free(rig);
}

Test(cpu, iowait_that_turns_into_idle_adds_no_time)
{
    struct rig *rig = open_with("cpu0 0 0 0 100 50\n", NULL);
    poll_with(rig, "cpu0 5 0 0 145 10\n");
    expect_share(rig, "cpu.busy", "cpu0", 50);
    expect_share(rig, "cpu.iowait", "cpu0", 0);
    rig_free(rig);
}

Test(cpu, a_column_that_steps_back_gives_a_gap)
{
    static const char *const lines[] = { "cpu0 106 0 0 4700 0 0 0 50\n",
                                         "cpu0 106 0 0 5014 0 0 0 20\n" };
    for (size_t i = 0; i < CT_COUNT(lines); i++) {
        struct rig *rig = open_with("cpu0 100 0 0 5000 0 0 0 50\n", NULL);
        poll_with(rig, "cpu0 103 0 0 5007 0 0 0 50\n");
        poll_with(rig, lines[i]);
        cr_expect_eq(rig_last(rig, "cpu.busy", "cpu0").quality, CT_MISSING);
        cr_expect_eq(rig_last(rig, "cpu.idle", "all").quality, CT_MISSING);
        rig_free(rig);
    }
}

Test(cpu, the_first_interval_has_a_sample_at_its_start)
{
    struct rig *rig = open_with("cpu0 0 0 0 0\n", NULL);
    poll_with(rig, "cpu0 10 0 0 0\n");
    poll_with(rig, "cpu0 10 0 0 10\n");
    const struct rig_track *busy = rig_track(rig, "cpu.busy", "all");
    cr_assert_eq(busy->samples.count, 3);
    cr_expect_lt(busy->samples.at[0].time_ns, busy->samples.at[1].time_ns);
    cr_expect_eq(busy->samples.at[1].value.f, 100);
    rig_free(rig);
}

Test(cpu, shares_add_up_however_the_counters_jump)
{
    struct rig *rig = open_with("cpu0 0 0 0 0\n", NULL);
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        char line[128] = "cpu0";
        for (int column = 0; column < 10; column++)
            sprintf(line + strlen(line), " %d%s", 80 * round + (int)random_below(&seed, 100),
                    column == 9 ? "\n" : "");
        poll_with(rig, line);
        if (rig_last(rig, "cpu.busy", "cpu0").quality == CT_MISSING)
            continue;
        double busy = rig_last(rig, "cpu.busy", "cpu0").value.f;
        cr_assert(busy >= 0 && busy <= 100);
        expect_share(rig, "cpu.idle", "cpu0",
                     100 - busy - rig_last(rig, "cpu.iowait", "cpu0").value.f);
    }
    rig_free(rig);
}

Test(cpu, cpus_go_offline_and_come_back)
{
    struct rig *rig = open_with("cpu0 0 0 0 0\ncpu1 0 0 0 0\n", NULL);
    poll_with(rig, "cpu0 10 0 0 0\ncpu3 900 0 0 900\n");
    cr_expect_eq(rig_last(rig, "cpu.busy", "cpu1").edge, CT_EDGE_GONE);
    expect_share(rig, "cpu.busy", "all", 100);
    poll_with(rig, "cpu0 20 0 0 0\ncpu1 0 0 0 5000\ncpu3 900 0 0 910\n");
    expect_share(rig, "cpu.busy", "all", 50);
    poll_with(rig, "cpu0 30 0 0 0\ncpu1 2 0 0 5008\ncpu3 900 0 0 920\n");
    expect_share(rig, "cpu.busy", "cpu1", 20);
    rig_free(rig);
}

Test(cpu, only_the_chosen_cpus_count)
{
    struct rig *rig = open_with("cpu0 0 0 0 0\ncpu1 0 0 0 0\ncpu2 0 0 0 0\n", "0,2-3");
    poll_with(rig, "cpu0 10 0 0 0\ncpu1 0 0 0 10\ncpu2 5 0 0 5\n");
    cr_expect_null(rig_track(rig, "cpu.busy", "cpu1"));
    expect_share(rig, "cpu.busy", "all", 75);
    rig_free(rig);
}

Test(cpu, topology_and_frequency_come_from_sys)
{
    scratch_write("sys/devices/system/cpu/cpu0/topology/physical_package_id", "1\n");
    scratch_write("sys/devices/system/cpu/cpu0/topology/core_id", "7\n");
    scratch_write("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "4500000\n");
    struct rig *rig = open_with("cpu0 0 0 0 0\ncpu1 0 0 0 0\n", NULL);
    for (int i = 0; i < 15; i++)
        rig_poll_after(rig, 100 * CT_MS);
    cr_expect_str_eq(rig_track(rig, "cpu.busy", "cpu0")->parent, "package1/core7");
    cr_expect_eq(rig_last(rig, "cpu.frequency", "cpu0").value.u, 4500000000);
    cr_expect_eq(rig_track(rig, "cpu.frequency", "cpu0")->samples.count, 2);
    cr_expect_null(rig_track(rig, "cpu.frequency", "cpu1"));
    rig_free(rig);
}

Test(cpu, each_of_512_has_its_own_figure)
{
    static char before[512 * 32], after[512 * 32];
    for (int i = 0; i < 512; i++) {
        sprintf(before + strlen(before), "cpu%d 0 0 0 0\n", i);
        sprintf(after + strlen(after), "cpu%d %d 0 0 %d\n", i, i, 1000 - i);
    }
    struct rig *rig = open_with(before, NULL);
    poll_with(rig, after);
    expect_share(rig, "cpu.busy", "cpu511", 51.1);
    expect_share(rig, "cpu.busy", "all", 25.55);
    rig_free(rig);
}

Test(cpu, this_machine_is_seen_to_work)
{
    struct rig *rig = rig_new(&ct_cpu_source);
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    child_burn(100 * CT_MS);
    cr_assert(rig_poll(rig));
    cr_expect_gt(rig_last(rig, "cpu.busy", "all").value.f, 0);
    rig_free(rig);
}

Test(cpu, a_root_without_proc_is_refused_with_a_remedy)
{
    struct rig *rig = rig_new(&ct_cpu_source);
    rig->host.root = scratch("");
    cr_expect_not(rig_open(rig));
    cr_expect_not_null(strstr(rig->err.cause, "/proc/stat"));
    cr_expect_not_null(strstr(rig->err.remedy, "--root"));
    rig_free(rig);
}
