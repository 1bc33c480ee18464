/* The layer and its source, on whatever OpenCL device there is: in CI, PoCL. */
#include "support/devices.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

#define KNOWN BUILD_DIR "/fixtures/known"
#define RECORD "countertop record -o r.ctr --only 'opencl.*' -s opencl "

static void need_device(void)
{
    /* Shared, since PoCL takes a second over each kernel. */
    setenv("POCL_CACHE_DIR", BUILD_DIR "/pocl-cache", true);
    if (run(KNOWN).status)
        cr_skip_test("there is no OpenCL device: `.ci/packages opencl` installs one");
}

TestSuite(opencl, .init = need_device);

static void expect_moved(const json_t *report, const char *name, double count, double bytes)
{
    const json_t *signal = devices_signal(report, name, "all");
    expect_figure(signal, "count", count, 0);
    expect_figure(signal, "lost", 0, 0);
    expect_figure(json_object_get(signal, "fields"), "bytes", bytes, 0);
}

Test(opencl, counts_every_kernel_and_byte_and_changes_nothing_that_the_program_sees)
{
    cr_expect_str_eq(run_ok(RECORD "-- " KNOWN " bytes"), run_ok(KNOWN " bytes"));
    const json_t *report = devices_report("report r.ctr");
    expect_moved(report, "opencl.write", 3, 131192);
    expect_moved(report, "opencl.read", 2, 66536);
    expect_moved(report, "opencl.copy", 1, 4096);
    expect_moved(report, "opencl.fill", 1, 512);
    expect_moved(report, "opencl.map", 1, 2048);
    expect_figure(devices_signal(report, "opencl.kernel.add", "all"), "count", 11, 0);
    expect_figure(devices_signal(report, "opencl.kernel.add", "cl0.queue3"), "count", 1, 0);
    expect_figure(devices_part(report, "units", "add"), "calls", 8, 0);
    expect_unknown(devices_part(report, "host_transfers", "read"), "share");
    /* On our clock, each kernel lies within the time for which it was outstanding. */
    run_ok("countertop export r.ctr | awk -F, '$3 != \"cl0.queue1\" { next } "
           "/pending/ { from = $1; to = $1 + $4; next } "
           "{ seen = 1; if ($1 < from || $1 + $4 > to || $4 <= 0) exit 1 } END { exit !seen }'");
}

Test(opencl, shows_exactly_the_kernels_of_clpeak)
{
    if (run("clpeak --version | grep -F 1.1.2").status)
        cr_skip_test("clpeak 1.1.2 is not installed");
    run_ok(RECORD "-- clpeak -p 0 -d 0 --kernel-latency");
    const json_t *unit =
        devices_part(devices_report("report r.ctr"), "units", "global_bandwidth_v1_local_offset");
    expect_figure(unit, "calls", 20002, 0);
}

Test(opencl, follows_the_threads_and_children_of_an_ordinary_user)
{
    run_ok("%s env POCL_CACHE_DIR=cache " RECORD "-- sh -c '%s & %s; wait; python3 -c \"import "
           "subprocess; subprocess.run([\\\"" KNOWN "\\\", \\\"threads\\\", \\\"1\\\"])\"'",
           as_user(), KNOWN " threads 500", KNOWN " threads 500");
    expect_moved(devices_report("report r.ctr"), "opencl.write", 4004, 4 * 4004);
}

Test(opencl, counts_what_it_loses_when_it_is_not_read)
{
    run_ok(RECORD "-- sh -c 'kill -STOP $PPID; " KNOWN " threads 10000; kill -CONT $PPID'");
    const json_t *writes = devices_signal(devices_report("report r.ctr"), "opencl.write", "all");
    cr_expect_gt(script_number(writes, "lost"), 0);
    cr_expect_eq(script_number(writes, "count") + script_number(writes, "lost"), 40000);
}

Test(opencl, tells_of_failed_calls_and_commands)
{
    cr_expect_str_eq(run_ok(RECORD "-- " KNOWN " fail"), run_ok(KNOWN " fail"));
    const char *events = run_ok("countertop export r.ctr | grep opencl.error");
    expect_has(events, "clCreateBuffer failed: CL_INVALID_BUFFER_SIZE (-61)");
    expect_has(events, "clEnqueueReadBuffer of read failed: CL_INVALID_VALUE (-30)");
    expect_has(events, ",write failed: CL_");
    const json_t *report = devices_report("report r.ctr");
    expect_figure(devices_signal(report, "opencl.pending.write", "cl0.queue0"), "open", 0, 0);
}

Test(opencl, a_hang_names_its_kernel)
{
    run(RECORD "-- " KNOWN
               " hang 'until countertop report r.ctr | grep \"stall.*spin has not ended\"; "
               "do sleep 0.1; done'");
    const json_t *report = devices_report("report r.ctr");
    expect_figure(devices_part(report, "units", "spin"), "open", 1, 0);
    expect_has(run_ok("countertop report r.ctr"), "1 outstanding, the oldest being kernel.spin");
}

Test(opencl, with_sync_always_a_kernel_is_recorded_before_its_enqueue_returns)
{
    run(RECORD "--sync always -i 10s -- " KNOWN " hang 'cp r.ctr frozen.ctr'");
    const char *report = run_ok("countertop report frozen.ctr");
    cr_expect(ct_starts_with(report, "The last moments"));
    expect_has(strstr(report, "Still open"), "opencl.pending.kernel.spin");
}

Test(opencl, a_program_outlives_a_dashboard_that_is_killed)
{
    run(RECORD "--sync always -- sh -c 'kill -KILL $PPID; " KNOWN " threads 3 && touch done'");
    run_until("test -e done");
}

Test(opencl_anywhere, a_layer_that_never_loaded_is_reported)
{
    const char *report = run_ok("countertop stat --report - -s opencl -- true");
    expect_has(report, "opencl: the command has not loaded the OpenCL layer");
    expect_lacks(report, "Accelerator");
    expect_refused("countertop stat -s opencl -d 10ms", "launch the program");
}
