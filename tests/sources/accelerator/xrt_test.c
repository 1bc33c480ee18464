/* XRT's sysfs and profiler, on files made up from the drivers' source. */
#include "base/aie.h"
#include "sources/sources.h"
#include "support/devices.h"
#include "support/rig.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

#define CARD "sys/bus/pci/devices/0000:03:00.1/"
#define ARRAY "sys/class/aie/aiepart_0_50/"

static void make_card(void)
{
    scratch_write(CARD "kds_custat_raw", "0,0,vadd:vadd_1,0x1800000,0x4,10\n");
    scratch_write(CARD "dma.xdma.u.3/channel_stat_raw", "0 0\n0 0\n");
    scratch_write(CARD "current_link_speed", "8.0 GT/s PCIe\n");
    scratch_write(CARD "current_link_width", "16\n");
    scratch_write(CARD "memstat_raw", "4096 1 0\n0 0 0\n0 -22 0\n77 1 0\n");
    scratch_write(CARD "memstat", "[IN-USE] HBM[0]@0x000000000000 (256MB): 4KB 1BOs\n"
                                  "[UNUSED] DDR[0]@0x004000000000 (0MB): 0KB 0BOs\n");
    scratch_write(CARD "icap.u.7/clock_freqs", "250\n500\n");
    static const char *const monitors[] = { "accel_mon_4096", "aximm_mon_8192",
                                            "axistream_mon_12288" };
    for (size_t i = 0; i < CT_COUNT(monitors); i++) {
        scratch_write(ct_show(CARD "%s.u.1/name", monitors[i]).text, "%s\n", monitors[i]);
        run_ok("yes 0 | head -13 >" CARD "%s.u.1/counters", monitors[i]);
    }
    run_ok("python3 -c 'import struct, sys; sys.stdout.buffer.write(struct.pack(\"<Q\", 2) + "
           "struct.pack(\"<QQ128s\", 7, 4096, b\"vadd_1\") + "
           "struct.pack(\"<QQ128s\", 3, 8192, b\"vadd_1/m_axi_gmem-HBM[0]\"))' "
           ">" CARD "icap.u.7/debug_ip_layout");
    /* To read one of these would never end. */
    run_ok("mkdir " CARD "CU.1 && cd " CARD " && mkfifo graph_status CU.1/stat CU.1/stats_begin");
}

Test(xrt, reads_units_monitors_dma_and_banks_and_no_unsafe_file)
{
    make_card();
    scratch_write("work.sh",
                  "cd " CARD "; put() { to=$1; shift; printf '%%s\\n' \"$@\" >new; mv new $to; }\n"
                  "put kds_custat_raw 0,0,vadd:vadd_1,0x1800000,0x1,14\n"
                  "put dma*/channel_stat_raw '100 2000' '11 30'\n"
                  "put accel_mon*/counters 4 4 1000 0 0 250 1000 1 300 200\n"
                  "put aximm_mon*/counters 0 0 0 0 8000 10 750 500\n"
                  "put axistream_mon*/counters 5 640 200 50 20\n");
    run_ok("countertop record -o r.ctr --root . -s xrt --only 'xrt.*' -- sh work.sh");
    const json_t *report = devices_report("report r.ctr");
    const json_t *part = devices_part(report, "units", "vadd_1");
    expect_figure(part, "calls", 4, 0);
    expect_figure(part, "time", 4000, 0);
    expect_figure(part, "stall_memory", 25, 0);
    cr_expect_str_eq(script_text(part, "state"), "busy");
    expect_figure(devices_part(report, "host_transfers", "read"), "bytes", 111, 0);
    expect_figure(devices_part(report, "host_transfers", "write"), "peak", 15753.85e6, 1e4);
    part =
        json_array_get(json_object_get(json_array_get(json_object_get(report, "accelerators"), 0),
                                       "kernel_transfers"),
                       1);
    cr_expect_str_eq(script_text(part, "place"), "HBM[0]");
    expect_figure(part, "rate", 4e9, 0);
    expect_figure(part, "latency", 300, 0);
    part = devices_part(report, "streams", "axistream_mon_12288");
    expect_figure(part, "busy", 65, 0);
    expect_figure(part, "starve", 10, 0);
    expect_figure(devices_part(report, "banks", "HBM[0]"), "size", 256 << 20, 0);
    expect_lacks(run_ok("countertop report r.ctr"), "bank3");
}

Test(xrt, leaves_the_monitors_alone_unless_it_is_asked_for)
{
    make_card();
    run_ok("mkdir -p sys/class/drm/renderD128 && ln -s \"$PWD/" CARD
           "\" sys/class/drm/renderD128/device");
    const char *report = run_ok("countertop stat --root . --only 'xrt.*' -d 20ms");
    expect_has(report, "vadd_1");
    expect_lacks(report, "Streams");
}

Test(xrt, tells_each_new_error_once_and_reads_the_cores_states)
{
#define BOARD "sys/class/drm/renderD128/device/"
    scratch_write(BOARD "kds_custat_raw", "0,dma:dma_0,0xa0000000,0x4,1\n");
    scratch_write(BOARD "errors", "%llu%20d\n", 0x10104010001ULL, 5);
    scratch_write(ARRAY "core", "0_1: enabled|east_lock_stall\n0_2: enabled\n1_1: clock_gated\n");
    scratch_write(ARRAY "error_stat", "core: 0\nmemory: 0\npl: 0\n");
    struct rig *rig = rig_new(&ct_xrt_source);
    rig->host.root = scratch("");
    cr_assert(rig_open(rig) && rig_poll(rig));
    expect_has(rig_last(rig, "log.xrt", NULL).text, "firewall trip error in the firewall");
    cr_expect_eq(rig_last(rig, "aie.tile.state", "0,1").value.u, CT_AIE_STALL_LOCK);
    cr_expect_eq(rig_last(rig, "aie.tile.state", "0,2").value.u, CT_AIE_BUSY);
    cr_expect_eq(rig_last(rig, "aie.tile.state", "1,1").value.u, CT_AIE_OFF);

    run_ok("python3 -c 'import struct, sys; sys.stdout.buffer.write(struct.pack(\"<QQQ1008x\", 1, "
           "0x20403040009, 7))' >" BOARD "xocl_errors");
    scratch_write(ARRAY "error_stat", "core: 1\nmemory: 0\npl: 0\n");
    scratch_write(ARRAY "0_2/error", "core: access: dm_address_out_of_range\n");
    rig_poll(rig);
    rig_poll(rig);
    expect_has(rig_last(rig, "xrt.error", "device").text, "ECC error in the AI Engine memory");
    cr_expect_eq(rig_track(rig, "xrt.error", "device")->samples.count, 1);
    expect_has(rig_last(rig, "aie.error", "aiepart_0_50").text, "tile 0,2: core: access");
    rig_free(rig);
}

Test(xrt, profiles_a_command_through_a_copy_of_its_settings_into_the_same_recording)
{
    static const char own[] =
        "[Debug]\ndevice_trace = off\ntrace_buffer_size=9M\n[Runtime]\nert=false\n";
    scratch_write("xrt.ini", own);
    run_ok("mkdir tmp; TMPDIR=tmp countertop record -o r.ctr -s xrt,profile=device+stalls -- sh -c "
           "'cp $XRT_INI_PATH seen; cp $SOURCE/tests/import/fixtures/run/* .'; rmdir tmp");
    cr_expect_str_eq(run_ok("cat xrt.ini"), own);
    expect_has(run_ok("cat seen"),
               "[Runtime]\nert=false\n[Debug]\ntrace_buffer_size=9M\n"
               "device_trace=fine\ndata_transfer_trace=fine\nstall_trace=all\n");
    const json_t *report = devices_report("report r.ctr");
    expect_figure(devices_part(report, "units", "blur_1"), "calls", 2, 0);
    devices_signal(report, "workload.cpu", "all");

    run_ok("touch -d '1 hour ago' xrt.run_summary summary.csv");
    expect_has(run_ok("countertop stat --report - -s xrt,profile -- true"), "left no profile");
    expect_refused("countertop stat -s xrt,profile=stals -- true", "did you mean `stalls`");
}
