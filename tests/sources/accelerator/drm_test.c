/* DRM fdinfo and remoteproc, on a made-up /proc and /sys, and on real captures where they are. */
#include "base/clock.h"
#include "base/file.h"
#include "sources/accelerator/fdinfo.h"
#include "sources/sources.h"
#include "support/recorded.h"
#include "support/rig.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <signal.h>

static void put_client(int pid, int fd, const char *keys)
{
    scratch_write(ct_show("proc/%d/comm", pid).text, "app\n");
    scratch_write(ct_show("proc/%d/fdinfo/%d", pid, fd).text,
                  "pos:\t0\ndrm-driver:\ttoy\ndrm-pdev:\t0000:00:02.0\n%s", keys);
    run_ok("mkdir -p proc/%d/fd && ln -sf /dev/dri/renderD128 proc/%d/fd/%d", pid, pid, fd);
}

static struct rig *open_source(const struct ct_source *source)
{
    struct rig *rig = rig_open_under(source, scratch(""));
    cr_assert(rig_poll(rig));
    return rig;
}

static double busy_a_second_later(struct rig *rig, const char *instance)
{
    rig->host.now_ns += CT_SECOND;
    cr_assert(rig->source->poll(&rig->host, &rig->err));
    return rig_last(rig, "drm.unit.busy", instance).value.f;
}

Test(drm, counts_a_client_once_and_holds_a_count_that_steps_back)
{
#define VIDEO(id, ms)                                                \
    "drm-client-id: " #id "\ndrm-engine-capacity-video-enhance: 2\n" \
    "drm-engine-video-enhance: \t" #ms                               \
    "000000 ns\ndrm-total-vram: 4 MiB\ndrm-memory-vram: 3 KiB\n"
    put_client(10, 3, VIDEO(1, 100));
    put_client(11, 3, VIDEO(1, 100));
    put_client(12, 5, VIDEO(2, 900));
    struct rig *rig = open_source(&ct_drm_source);
    put_client(10, 3, VIDEO(1, 600));
    put_client(11, 3, VIDEO(1, 600));
    put_client(12, 5, VIDEO(2, 700));
    cr_expect_eq(busy_a_second_later(rig, "gpu0.video-enhance"), 25);
    cr_expect_eq(rig_last(rig, "drm.bank.used", "gpu0.vram").value.u, 6144);
    cr_expect_eq(rig_last(rig, "drm.client.busy", "gpu0.video-enhance app:10").value.f, 25);
    put_client(12, 5, VIDEO(2, 1100));
    run_ok("rm -r proc/10 proc/11");
    cr_expect_eq(busy_a_second_later(rig, "gpu0.video-enhance"), 10);
    cr_expect_eq(rig_last(rig, "drm.client.busy", "gpu0.video-enhance app:10").edge, CT_EDGE_GONE);
    rig_free(rig);
}

Test(drm, divides_cycles_by_each_clients_own_clock)
{
#define CYCLES(id, busy, total) \
    "drm-client-id: " #id "\ndrm-cycles-rcs: " #busy "\ndrm-total-cycles-rcs: " #total "\n"
    put_client(10, 3, CYCLES(1, 0, 5000));
    put_client(10, 4, CYCLES(2, 50, 5001));
    struct rig *rig = open_source(&ct_drm_source);
    put_client(10, 3, CYCLES(1, 300, 6000));
    put_client(10, 4, CYCLES(2, 250, 6001));
    cr_expect_eq(busy_a_second_later(rig, "gpu0.rcs"), 50);
    cr_expect_null(rig_track(rig, "drm.bank.used", "gpu0.cycles-rcs"));
    rig_free(rig);
}

Test(drm, does_not_ask_a_sleeping_device)
{
    put_client(10, 3, CYCLES(1, 0, 5000));
    struct rig *rig = open_source(&ct_drm_source);
    scratch_write("sys/class/drm/renderD128/device/power/runtime_status", "suspended\n");
    /* To read this would never end. */
    run_ok("rm proc/10/fdinfo/3 && mkfifo proc/10/fdinfo/3");
    cr_expect_eq(busy_a_second_later(rig, "gpu0.rcs"), 0);
    rig_free(rig);
}

static struct ct_fdinfo captured(const char *name)
{
    struct ct_fdinfo info;
    char *text = ct_read_text(SOURCE_DIR "/../shared/samples/accelerators/%s", name);
    if (!text)
        cr_skip_test("the public samples are not beside the source");
    cr_assert(ct_fdinfo_parse(&info, text));
    free(text);
    return info;
}

Test(drm, reads_real_captures)
{
    struct ct_fdinfo xe = captured("fdinfo-xe/52"), twin = captured("fdinfo-xe/53");
    cr_expect(xe.client == 8 && twin.client == 8 && captured("fdinfo-xe/45").client == 6);
    cr_expect_eq(xe.engines[0].cycles, 7235448854);
    cr_expect_eq(xe.engines[0].total_cycles, 183203949089);
    cr_expect_eq(twin.engines[0].total_cycles, 183204003763);
    struct ct_fdinfo amd = captured("fdinfo-amdgpu/llama_server.fdinfo");
    cr_expect_eq(amd.client, 196416);
    cr_expect(amd.engines[0].ns == 576304900 && amd.engines[1].ns == 25285118630);
    cr_expect_eq(amd.regions[1].bytes, 395148ULL << 10);
    cr_expect_eq(amd.regions[2].bytes, 29971892ULL << 10);
}

Test(remoteproc, is_in_the_flight_recorder_unasked_and_tells_of_a_crash)
{
#define DSP "sys/class/remoteproc/remoteproc2/"
    scratch_write(DSP "name", "40800000.dsp\n");
    scratch_write(DSP "firmware", "dsp1.xe66\n");
    scratch_write(DSP "state", "running\n");
    pid_t recorder = recorder_start("record -o box/ --root . --only 'remoteproc.*' -i 10ms");
    run_until(HOLDS("box", "remoteproc.unit.state"));
    run_ok("echo crashed >new && mv new " DSP "state");
    run_until(HOLDS("box", "remoteproc.error"));
    recorder_end(recorder, SIGKILL);
    expect_has(run_ok("countertop export box"), "40800000.dsp has crashed, running dsp1.xe66");
    expect_has(run_ok("countertop report box"), "last seen: crashed");
}

Test(remoteproc, reads_the_debugfs_of_old_kernels)
{
    scratch_write("sys/kernel/debug/remoteproc/remoteproc0/state", "running (2)\n");
    struct rig *rig = open_source(&ct_remoteproc_source);
    cr_expect_str_eq(rig_track(rig, "remoteproc.unit.state", "remoteproc0")->labels.at[0],
                     "2=running");
    rig_free(rig);
}
