/* Real firmware under QEMU. */
#include "support/board.h"
#include "support/run.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

#define QMP(command) "{\"execute\":\"qmp_capabilities\"}{\"execute\":\"" command "\"}"

Test(qemu, shows_the_waveform_the_tasks_and_the_profile_of_running_firmware)
{
    struct board board = { 0 };
    board_start_qemu(&board);
    pid_t recorder = recording_start(
        "-s qemu,port=%d --profile -e dwt -w vibration -w mode -w 'current_task->name' "
        "-w current_task,as=share -w 'current_task->run,as=state' "
        "-w 0x40028018,type=u32,device=yes,as=counter,name=clock",
        board.qmp_port);
    recording_await("var.vibration,all,-[0-9]{3},");
    recording_await("var.vibration,all,[0-9]{3},");
    recording_await("var.mode,all,0,LISTEN|var.mode,all,1,ANALYSE");
    recording_await("var.current_task->name,all,[0-9]+,idle,");
    recording_await("var.current_task->name,all,[0-9]+,dsp,");
    recording_await("var.current_task,idle_task,");
    recording_await("var.current_task->run,all,[0-9]+,compute_spectrum,");
    recording_await("profile.pc,.*,compute_spectrum");
    recording_await("cpu.busy,all,[1-9]");
    recording_end(recorder);
    cr_expect_float_eq(recorded("var.clock", "all", "mean"), 25e6, 12e6);
    cr_expect_str_eq(recorded_rows("mcu.state", "5"), "running ");
    expect_has(run_ok("cat record.err"), "has no DWT");
    expect_lacks(run_ok("cat record.err"), "does not match");
    expect_lacks(run_ok("countertop list signals --in r.ctr"), "mem.");

    expect_has(run_ok("countertop list variables current --elf " FIRMWARE " -s qemu,port=%d",
                      board.qmp_port),
               "0x2100");
    board_end(&board);
}

Test(qemu, a_reset_is_an_event_and_a_lost_server_a_gap_and_neither_is_a_wrap)
{
    struct board board = { 0 };
    board_start_qemu(&board);
    pid_t recorder =
        recording_start("-s qemu,port=%d -w ticks,as=counter -w vibration", board.qmp_port);
    recording_await("var.ticks,all,[0-9]{3}");
    board_tell(0, QMP("system_reset"), "RESET");
    recording_await("mcu.reset,");
    board_kill(&board.qemu);
    recording_await("log.mcu,.*has gone");
    board_start_qemu(&board);
    run_until("countertop export r.ctr --format csv | sed '1,/has gone/d' | "
              "grep -c 'var.ticks,all,[0-9]' | grep -q ..");
    recording_end(recorder);
    cr_expect_eq(recorded("mcu.reset", "all", "count"), 1);
    cr_expect_lt(recorded("var.ticks", "all", "total"), 1e6);
    expect_has(recorded_rows("var.vibration", "6"), "exact missing exact");
    board_end(&board);
}

Test(qemu, a_fault_is_a_finding_with_its_cause)
{
    struct board board = { 0 };
    board_start_qemu(&board);
    pid_t recorder = recording_start("-s qemu,port=%d -w ticks", board.qmp_port);
    recording_await("var.ticks,all,[0-9]");
    /* The first task's function becomes a null pointer. */
    run_ok("dd if=/dev/zero of=ram bs=4 count=1 conv=notrunc oflag=seek_bytes seek=%u",
           firmware_address("tasks") & 0xffffff);
    run_until("grep -q 'error at' record.err");
    recording_end(recorder);
    const char *report = run_ok("countertop report r.ctr");
    expect_has(report, "mcu.fault: the core is in its HardFault handler");
    expect_has(report, "a jump out of Thumb state");
    board_end(&board);
}

Test(qemu, the_demo_runs)
{
    if (run("command -v qemu-system-arm").status)
        cr_skip_test("qemu-system-arm is not installed");
    const char *report = run_ok("$SOURCE/src/demo/demo-mcu " BUILD_DIR " stat -d 200ms");
    expect_has(report, "var.vibration");
    expect_has(report, "var.task");
}

static const char *run_firmware(const char *variant)
{
    if (run("command -v qemu-system-arm").status)
        cr_skip_test("qemu-system-arm is not installed");
    return run_ok("timeout 30 qemu-system-arm -M mps2-an386 -display none -monitor none -nic none "
                  "-serial stdio -no-reboot -kernel " BUILD_DIR "/fixtures/self_measuring_%s.elf | "
                  "tr -s ' '",
                  variant);
}

Test(qemu, firmware_measures_itself_across_a_wrap_and_puts_the_registers_back)
{
    cr_expect_str_eq(run_firmware("in_ram"), "branches refused\n"
                                             "delta\n"
                                             " 4294967216 cycles\n"
                                             " 236 cpi (modulo 256)\n"
                                             " 4294967216 daccess\n"
                                             " 2147483608 dtaglookup\n"
                                             " 1073741804 dhitslookup 50.00% of lookups\n"
                                             "stopped\n"
                                             " 2000 cycles\n"
                                             " 244 cpi (modulo 256)\n"
                                             " 2000 daccess\n"
                                             " 1000 dtaglookup\n"
                                             " 500 dhitslookup 50.00% of lookups\n"
                                             "restored\n");
}

Test(qemu, firmware_on_a_core_with_no_dwt_counts_nothing)
{
    expect_has(run_firmware("plain"), " not counted cycles\n not counted cpi\n");
}
