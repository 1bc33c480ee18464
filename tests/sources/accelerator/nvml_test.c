/* NVML, against a stand-in library and a made-up sysfs. */
#include "base/clock.h"
#include "sources/sources.h"
#include "support/devices.h"
#include "support/rig.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <dlfcn.h>

#define GPU "sys/bus/pci/drivers/nvidia/0000:01:00.0/"

static struct rig *open_gpu(const char *status)
{
    scratch_write(GPU "power/runtime_status", "%s\n", status);
    scratch_write("calls", "");
    setenv("STAND_IN", scratch(""), true);
    cr_assert_not_null(dlopen(BUILD_DIR "/fixtures/libnvidia-ml.so.1", RTLD_NOW));
    struct rig *rig = rig_open_under(&ct_nvml_source, scratch(""));
    cr_assert(rig_poll(rig));
    return rig;
}

Test(nvml, gives_its_figures_and_leaves_what_is_not_supported_unknown)
{
    scratch_write(GPU "max_link_speed", "8.0 GT/s PCIe\n");
    scratch_write(GPU "max_link_width", "16\n");
    run_ok("STAND_IN=. LD_LIBRARY_PATH=" BUILD_DIR "/fixtures countertop record -o r.ctr "
           "--root . --only 'nvml.*' -d 10ms");
    const json_t *report = devices_report("report r.ctr");
    expect_figure(devices_part(report, "units", "nvidia0"), "busy", 90, 0);
    expect_figure(devices_part(report, "banks", "nvidia0"), "used", 2ULL << 30, 0);
    expect_figure(devices_part(report, "host_transfers", "write"), "share", 26, 0.01);
    expect_figure(devices_signal(report, "nvml.clock", "nvidia0"), "mean", 1410e6, 0);
    expect_unknown(devices_signal(report, "nvml.power", "nvidia0"), "mean");
    cr_expect_str_eq(devices_verdict(report), "compute-bound");
}

Test(nvml, does_not_wake_a_sleeping_gpu)
{
    struct rig *rig = open_gpu("suspended");
    cr_expect_str_empty(run_ok("cat calls"));
    cr_expect_null(rig_track(rig, "nvml.unit.busy", "nvidia0"));
    scratch_write(GPU "power/runtime_status", "active\n");
    rig_poll(rig);
    cr_expect_eq(rig_last(rig, "nvml.unit.busy", "nvidia0").value.f, 90);
    cr_expect_str_eq(run_ok("cat calls"), "start\n0000:01:00.0\n");
    rig_free(rig);
}

Test(nvml, lets_an_idle_gpu_go_back_to_sleep)
{
    struct ct_error err;
    scratch_write("idle", "");
    scratch_write(GPU "power/runtime_suspended_time", "1200\n");
    struct rig *rig = open_gpu("active");
    for (int poll = 0; poll < 2; poll++) {
        rig->host.now_ns += 6 * CT_SECOND;
        rig->source->poll(&rig->host, &err);
    }
    cr_expect_str_eq(run_ok("cat calls"), "start\n0000:01:00.0\nstop\n");
    cr_expect_eq(rig_last(rig, "nvml.unit.busy", "nvidia0").quality, CT_MISSING);
    rig_free(rig);
}

Test(nvml, tells_of_an_xid_and_once_of_a_lost_gpu)
{
    scratch_write("xid", "");
    struct rig *rig = open_gpu("active");
    cr_expect_str_eq(rig_last(rig, "nvml.error", "nvidia0").text, "nvidia0 Stand-in: Xid 79");
    scratch_write("lost", "");
    rig_poll(rig);
    rig_poll(rig);
    expect_has(rig_last(rig, "nvml.error", "nvidia0").text, "GPU is lost");
    cr_expect_eq(rig_track(rig, "nvml.error", "nvidia0")->samples.count, 2);
    cr_expect_eq(rig_last(rig, "nvml.unit.busy", "nvidia0").quality, CT_MISSING);
    rig_free(rig);
}
