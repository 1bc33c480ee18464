/* Power cuts and a full disk, on a small ext4 image. A copy of a mounted image holds only what was
 * synced. */
#include "support/recorded.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <unistd.h>

/* In a namespace of the test's own, the mounts end with it. */
static void mount_image(void)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        cr_skip_test("mounting an image needs root");
    run_ok("mkdir disk after && truncate -s 4M image && mkfs.ext4 -q -m0 image");
    struct ran ran = run("mount -o loop,commit=300 image disk");
    if (ran.status)
        cr_skip_test("there is no loop device: %s", ran.err);
}

static void unmount(void)
{
    run("umount -l disk after");
}

TestSuite(disk, .init = mount_image, .fini = unmount);

static void cut_power(pid_t recorder)
{
    recorder_end(recorder, SIGKILL);
    run_ok("cp image copy && mount -o loop copy after");
}

Test(disk, a_power_cut_keeps_an_acknowledged_snapshot_in_a_new_folder)
{
    pid_t recorder = recorder_start("record -o disk/new/flight/ --sync 1h");
    run_until(HOLDS("disk/new/flight@1s..", "memory.used"));
    recorder_snapshot(recorder, 1);
    cut_power(recorder);
    cr_expect_gt(recorded_figure("after/new/flight@1", "memory.used", "count"), 0);
    const char *report = run_ok("countertop report after/new/flight");
    cr_expect(ct_starts_with(report, "The last moments"));
    expect_has(report, "Snapshots\n  1 ");
}

Test(disk, a_power_cut_keeps_the_workloads_start_and_by_default_what_follows)
{
    pid_t recorder = recorder_start("record -o disk/r.ctr -p %d --only 'workload.*'", getpid());
    run_until("countertop export disk/r.ctr@1s.. | grep workload.memory");
    cut_power(recorder);
    cr_expect_gt(recorded_figure("after/r.ctr", "workload.memory", "count"), 1);
}

Test(disk, a_kernel_error_is_synced_at_once_and_reported_with_what_pstore_kept)
{
    const char *record = "record -o box/ --sync 1h --only 'log.*' --root ../board";
    scratch_write("board/dev/kmsg", "6,1,0,-;booted\n");
    pid_t recorder = run_start("cd disk; exec countertop %s 2>/dev/null", record);
    run_until(HOLDS("disk/box", "log.kernel"));
    run_ok("echo '2,2,9,-;dsp: watchdog' >>board/dev/kmsg");
    run_until("umount after; cp image copy && mount -o loop copy after && "
              "countertop export after/box | grep watchdog");
    recorder_end(recorder, SIGKILL);

    scratch_write("board/dev/kmsg", "6,1,0,-;booted again\n");
    scratch_write("board/sys/fs/pstore/console-ramoops-0", "Kernel panic\n");
    const char *report = run_ok("cd after; countertop %s -d 10ms; countertop report box", record);
    expect_has(report, "critical  dsp: watchdog\n\nKept by pstore");
    expect_has(report, "Kernel panic");
    expect_lacks(report, "booted again");
}

Test(disk, a_power_cut_keeps_the_opencl_kernel_that_was_being_enqueued)
{
    setenv("POCL_CACHE_DIR", BUILD_DIR "/pocl-cache", true);
    if (run("countertop record -o disk/r.ctr --only 'opencl.*' -s opencl --sync always -i 10s "
            "-- " BUILD_DIR "/fixtures/known hang 'cp image copy'")
            .status == 77)
        cr_skip_test("there is no OpenCL device: `.ci/packages opencl` installs one");
    expect_has(
        run_ok("mount -o loop copy after; countertop report after/r.ctr | grep -A2 'Still open'"),
        "kernel.spin");
}

Test(disk, a_power_cut_takes_what_was_never_synced)
{
    pid_t recorder = recorder_start("record -o disk/r.ctr --sync never --only 'memory.*'");
    run_until(HOLDS("disk/r.ctr", "memory.used"));
    cut_power(recorder);
    cr_expect_eq(run("countertop report after/r.ctr").status, 2);
}

Test(disk, a_full_one_gives_a_clear_error_a_readable_file_and_an_unharmed_workload)
{
    pid_t recorder = recorder_start(
        "record -o disk/r.ctr -i 5ms --capture >out -- timeout 30 sh -c "
        "'until grep -q space news; do echo tick; sleep 0.01; done; seq 100000; exit 7'");
    run_until(HOLDS("disk/r.ctr", "memory.used"));
    run("cat /dev/zero >disk/filler; sync disk/filler; dd if=/dev/zero of=disk/rest bs=1k");
    cr_expect_eq(run_wait(recorder), 7);
    run_until("tail -1 out | grep 100000");
    expect_has(run_ok("cat news"), "No space left on device\n  what was written can be read");
    cr_expect_gt(recorded_figure("disk/r.ctr", "memory.used", "count"), 0);
    expect_refused("countertop record -o disk/next.ctr", "No space left");
    run_ok("test ! -e disk/next.ctr");
}
