/* Memory, pressure, disks, the network and sensors. */
#include "base/clock.h"
#include "sources/sources.h"
#include "support/child.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static struct rig *open_fake(const struct ct_source *source)
{
    return rig_open_under(source, scratch(""));
}

static uint64_t last(const struct rig *rig, const char *name, const char *instance)
{
    return rig_last(rig, name, instance).value.u;
}

Test(machine, memory_used_is_what_is_not_available)
{
    scratch_write("proc/meminfo", "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 600 kB\n"
                                  "Buffers: 10 kB\nSwapCached: 7 kB\nCached: 500 kB\n"
                                  "SwapTotal: 80 kB\nSwapFree: 50 kB\nShmem: 30 kB\n"
                                  "SReclaimable: 20 kB\n");
    struct rig *rig = open_fake(&ct_memory_source);
    cr_assert(rig_poll(rig));
    cr_expect_eq(last(rig, "memory.used", NULL), 400 * 1024);
    cr_expect_eq(last(rig, "memory.cached", NULL), 500 * 1024);
    cr_expect_eq(last(rig, "memory.swap", NULL), 30 * 1024);
    cr_expect_eq(rig_track(rig, "memory.swap", NULL)->signal.high, 80 * 1024);
    rig_free(rig);
}

Test(machine, this_machines_memory_is_that_of_sysinfo)
{
    struct sysinfo info;
    cr_assert_eq(sysinfo(&info), 0);
    struct rig *rig = rig_new(&ct_memory_source);
    cr_assert(rig_open(rig) && rig_poll(rig));
    double total = rig_track(rig, "memory.used", NULL)->signal.high;
    cr_expect_leq(total, (double)info.totalram * info.mem_unit); /* a container may show less */
    cr_expect_gt(last(rig, "memory.used", NULL), 0);
    cr_expect_lt((double)last(rig, "memory.used", NULL), total);
    rig_free(rig);
}

Test(machine, pressure_is_the_time_that_some_task_stalled)
{
    static const char *const files[] = { "proc/pressure/cpu", "proc/pressure/memory",
                                         "proc/pressure/io" };
    for (int i = 0; i < 3; i++)
        scratch_write(files[i], "some avg10=1.00 total=%d\nfull avg10=0.00 total=1\n", 50 + i);
    struct rig *rig = open_fake(&ct_pressure_source);
    cr_assert(rig_poll(rig));
    cr_expect_eq(last(rig, "pressure.cpu", NULL), 50000);
    cr_expect_eq(last(rig, "pressure.io", NULL), 52000);
    rig_free(rig);
}

static bool is_not_pressure_io(struct ct_host *, const char *name)
{
    return !ct_streq(name, "pressure.io");
}

Test(machine, a_pressure_that_is_switched_off_is_not_read)
{
    scratch_write("proc/pressure/cpu", "some total=1\n");
    scratch_write("proc/pressure/memory", "some total=2\n");
    scratch_write("proc/pressure/io", "some total=3\n");
    struct rig *rig = open_fake(&ct_pressure_source);
    rig->host.is_enabled = is_not_pressure_io;
    cr_assert(rig_poll(rig));
    cr_expect_eq(last(rig, "pressure.memory", NULL), 2000);
    cr_expect_eq(rig_track(rig, "pressure.io", NULL)->samples.count, 0);
    rig_free(rig);
}

Test(machine, pressure_never_exceeds_the_elapsed_time_and_keeps_its_total)
{
    static const int totals_us[] = { 0, 104000, 203000, 260000 };
    scratch_write("proc/pressure/memory", "some total=0\n");
    scratch_write("proc/pressure/io", "some total=0\n");
    scratch_write("proc/pressure/cpu", "some total=0\n");
    struct rig *rig = open_fake(&ct_pressure_source);
    for (size_t i = 0; i < CT_COUNT(totals_us); i++) {
        scratch_write("proc/pressure/cpu", "some total=%d\n", totals_us[i]);
        rig_poll_after(rig, 100 * CT_MS);
    }
    const struct rig_track *track = rig_track(rig, "pressure.cpu", NULL);
    cr_assert_eq(track->samples.count, CT_COUNT(totals_us));
    for (const struct ct_sample *sample = track->samples.at + 1;
         sample <= &ct_last(&track->samples); sample++)
        cr_expect_leq(sample->value.i - sample[-1].value.i, sample->time_ns - sample[-1].time_ns);
    cr_expect_eq(last(rig, "pressure.cpu", NULL), 260 * CT_MS);
    rig_free(rig);
}

Test(machine, a_source_with_nothing_to_measure_says_what_to_do)
{
    const struct ct_source *sources[] = { &ct_memory_source, &ct_pressure_source, &ct_disk_source,
                                          &ct_net_source, &ct_sensors_source };
    for (size_t i = 0; i < CT_COUNT(sources); i++) {
        struct rig *rig = rig_new(sources[i]);
        rig->host.root = scratch("");
        cr_expect_not(rig_open(rig));
        cr_expect_not_null(strstr(rig->err.cause, rig->host.root));
        cr_expect_str_not_empty(rig->err.remedy);
        rig_free(rig);
    }
}

/* Each of the disks, separated by spaces, has read so many sectors and written twice as many. */
static void write_disks(const char *names, int sectors)
{
    char text[2000] = "", name[32];
    for (int used; sscanf(names, "%31s%n", name, &used) == 1; names += used)
        sprintf(text + strlen(text), "   8  0 %s 1 2 %d 4 5 6 %d 8 0 9 9\n", name, sectors,
                2 * sectors);
    scratch_write("proc/diskstats", "%s", text);
}

Test(machine, no_disk_byte_is_counted_twice)
{
    const char *names = "loop0 sda sda1 sda2 sdaa nvme0n1 nvme0n1p1 nvme0n10 dm-0 md0 md0p1 zram0";
    write_disks(names, 100);
    struct rig *rig = open_fake(&ct_disk_source);
    write_disks(names, 101);
    cr_assert(rig_poll(rig));
    cr_expect_eq(last(rig, "disk.read", NULL), 4 * 512);
    cr_expect_eq(last(rig, "disk.write", NULL), 4 * 1024);
    cr_expect_eq(last(rig, "disk.read", "dm-0"), 512);
    cr_expect_eq(rig_track(rig, "disk.read", "sda")->samples.at[0].value.u, 0);
    rig_free(rig);
}

Test(machine, the_total_stays_right_as_disks_come_go_and_reset)
{
    static const struct {
        const char *names;
        int sectors, total;
    } steps[] = { { "sda", 100, 0 },  { "sda sdb", 110, 10 }, { "sdb sda", 120, 30 },
                  { "sdb", 130, 40 }, { "sdb", 5, 40 },       { "sdb sdc", 6, 41 } };
    write_disks("sda", 100);
    struct rig *rig = open_fake(&ct_disk_source);
    for (size_t i = 0; i < CT_COUNT(steps); i++) {
        write_disks(steps[i].names, steps[i].sectors);
        cr_assert(rig_poll(rig));
        cr_expect_eq(last(rig, "disk.read", NULL), (uint64_t)steps[i].total * 512, "step %zu", i);
    }
    cr_expect_eq(rig_last(rig, "disk.read", "sda").edge, CT_EDGE_GONE);
    cr_expect_null(rig_track(rig, "disk.read", "sdc"), "it has moved nothing yet");
    rig_free(rig);
}

static void write_interfaces(const char *other, int bytes)
{
    scratch_write("proc/net/dev",
                  "Inter-|   Receive |  Transmit\n face |bytes packets|bytes packets\n"
                  "    lo: %d 1 0 0 0 0 0 0 %d 1\n veth0:%d 1 0 0 0 0 0 0 %d 1\n"
                  "%s: %d 1 0 0 0 0 0 0 %d 1\n",
                  bytes, bytes, 10 * bytes, 10 * bytes, other, 100 * bytes, 200 * bytes);
}

Test(machine, virtual_interfaces_count_only_where_there_is_no_other)
{
    scratch_write("sys/class/net/.keep", "");
    cr_assert_eq(symlink("../../devices/virtual/net/veth0", scratch("sys/class/net/veth0")), 0);
    write_interfaces("eth0", 1);
    struct rig *rig = open_fake(&ct_net_source);
    write_interfaces("eth0", 2);
    cr_assert(rig_poll(rig));
    cr_expect_eq(last(rig, "net.receive", NULL), 100);
    cr_expect_eq(last(rig, "net.send", NULL), 200);
    cr_expect_eq(last(rig, "net.send", "lo"), 1);
    write_interfaces("", 3);
    cr_assert(rig_poll(rig));
    cr_expect_eq(last(rig, "net.receive", NULL), 110);
    rig_free(rig);
}

Test(machine, sensors_of_each_kind_are_read_once_each)
{
    static const char *const files[][2] = {
        { "hwmon/hwmon0/name", "cpu_thermal" },
        { "hwmon/hwmon0/temp1_input", "-5500" },
        { "hwmon/hwmon0/temp1_max", "90000" },
        { "hwmon/hwmon1/name", "ina226" },
        { "hwmon/hwmon1/power1_input", "2500000" },
        { "hwmon/hwmon1/power1_average", "1" },
        { "hwmon/hwmon1/power1_label", "VCC" },
        { "hwmon/hwmon2/name", "cpu_thermal" },
        { "hwmon/hwmon2/temp1_input", "61000" },
        { "thermal/thermal_zone0/type", "cpu-thermal" },
        { "thermal/thermal_zone0/temp", "-5500" },
        { "thermal/thermal_zone1/type", "x86_pkg_temp" },
        { "thermal/thermal_zone1/temp", "47000" },
        { "powercap/intel-rapl:0/name", "package-0" },
        { "powercap/intel-rapl:0/energy_uj", "99000000" },
        { "powercap/intel-rapl:0/max_energy_range_uj", "100000000" },
    };
    for (size_t i = 0; i < CT_COUNT(files); i++) {
        char path[80];
        snprintf(path, sizeof path, "sys/class/%s", files[i][0]);
        scratch_write(path, "%s\n", files[i][1]);
    }
    struct rig *rig = open_fake(&ct_sensors_source);
    scratch_write("sys/class/powercap/intel-rapl:0/energy_uj", "29000000\n");
    scratch_write("sys/class/hwmon/hwmon2/temp1_input", "");
    rig_poll_after(rig, 2 * CT_SECOND);
    cr_expect_eq(rig->tracks.count, 5);
    cr_expect_eq(rig->poll_interval_ns, CT_SECOND);
    cr_expect_eq(rig_last(rig, "sensor.temperature", "cpu_thermal/temp1").value.f, -5.5);
    cr_expect_eq(rig_last(rig, "sensor.temperature", "cpu_thermal/temp1#2").quality, CT_MISSING);
    cr_expect_eq(rig_last(rig, "sensor.temperature", "x86_pkg_temp").value.f, 47);
    cr_expect_eq(rig_last(rig, "sensor.power", "ina226/VCC").value.f, 2.5);
    cr_expect_eq(rig_last(rig, "sensor.power", "package-0").value.f, 15, "across a wrap");
    rig_free(rig);
}
