/* Debian's OpenOCD over a simulated debug port, which notes every write and any halt. */
#include "base/clock.h"
#include "base/units.h"
#include "sources/mcu/mcu.h"
#include "support/board.h"
#include "support/ports.h"
#include "support/rig.h"
#include "support/run.h"
#include "support/scratch.h"
#include "support/trace.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define OPENOCD "-s openocd,port=%d"
#define STAT "countertop stat -d 50ms -i 10ms --elf " FIRMWARE " " OPENOCD
#define CYCCNT 0xE0001004U
#define RESET_BUTTON 0x30000000U /* of the simulated port */

static struct board board;

static void start(void)
{
    board_start_openocd(&board);
    run_ok(": >bus.log");
}

static void end(void)
{
    board_end(&board);
}

/* All that reached the bus, but for the mark that shows resets. */
static const char *traffic(void)
{
    return run("grep -v e000edf8 bus.log").out;
}

static void await_bits(uint32_t address, uint32_t value)
{
    run_until("test $(od -An -tx4 -j%u -N4 memory) = %08x", address, value);
}

Test(openocd, watches_running_firmware_and_leaves_it_as_it_was)
{
    board_start_qemu(&board);
    start();
    pid_t recorder =
        recording_start(OPENOCD " -w ticks,as=counter -w 'current_task->name'", board.tcl_port);
    recording_await("var.ticks,all,[0-9]{3}");
    recording_await("var.current_task->name,all,[0-9]+,dsp,");
    recording_end(recorder);
    cr_expect_str_empty(run_ok("cat record.err"));
    cr_expect_str_eq(run_ok("cat bus.log"), "write e000edf8 c7c70000\nwrite e000edf8 00000000\n");
    end();
}

Test(openocd, reads_any_width_at_any_place_and_a_failure_is_a_gap)
{
    start();
    for (uint32_t i = 0; i < 600; i++)
        board_poke(0x20000000 + 4 * i, 0x04030201 + 0x10101010 * (i % 8));
    run_ok(STAT " -o r.ctr -w 0x20000001,type=u8,name=a -w 0x20000003,type=u64,name=b "
                "-w '0x20000102,type=u16[1000],name=c' -w 0x38000000,type=u32,name=d "
                "-w 'current_task->runs'",
           board.tcl_port);
    cr_expect_eq(recorded("var.a", "all", "max"), 2);
    expect_has(recorded_rows("var.b", "4"), ct_show("%lu ", 0x2322211413121104).text);
    cr_expect_eq(recorded("var.c[999]", "all", "max"), 0x4241);
    cr_expect_str_eq(recorded_rows("var.(d|current)", "4,6"), ",missing ,missing ");
    end();
}

Test(openocd, a_peripheral_is_read_only_on_request_and_without_its_neighbours)
{
    start();
    board_poke(0x40001000, 0x00770055);
    struct ran ran = run(STAT " -w 0x40001000,type=u32", board.tcl_port);
    cr_expect_eq(ran.status, 2);
    expect_has(ran.err, "device=yes");

    /* A pointer that strays there later is a gap. */
    pid_t recorder = recording_start(OPENOCD " -w 'current_task->runs'", board.tcl_port);
    board_poke(firmware_address("current_task"), firmware_address("tasks"));
    recording_await("var.current_task->runs,all,0,");
    board_poke(firmware_address("current_task"), 0x40001000);
    run_until("countertop export r.ctr --format csv | grep runs | tail -n 1 | grep -q missing");
    recording_end(recorder);
    cr_expect_str_empty(traffic());

    run_ok(STAT " -o r.ctr --force -w 0x40001002,type=u16,device=yes", board.tcl_port);
    cr_expect_eq(recorded("var.0x40001002", "all", "max"), 0x77);
    run_ok(STAT ",device=yes -w 0x40001000,type=u8 -w 0x40001008,type=u32", board.tcl_port);
    cr_expect_str_eq(run_ok("grep read bus.log | sort -u"),
                     "read 40001000/1\nread 40001002/2\nread 40001008/4\n");
    end();
}

Test(openocd, warns_of_other_firmware_and_connects_again)
{
    start();
    board_poke(firmware_address("vibration"), 5);
    pid_t recorder = recording_start(OPENOCD " -w vibration", board.tcl_port);
    recording_await("var.vibration,all,5,");
    cr_expect_str_empty(run_ok("cat record.err"));
    board_kill(&board.openocd);
    recording_await("var.vibration,all,,");
    board_poke(firmware_address("vibration"), 6);
    board_poke(firmware_address("compute_spectrum") & ~3U, 0);
    board_start_openocd(&board);
    recording_await("var.vibration,all,6,");
    run_until("grep -q 'firmware.elf does not match the flash' record.err");
    recording_end(recorder);
    cr_expect_eq(recorded("var.vibration", "all", "min"), 5);
    end();
}

Test(openocd, a_reset_is_an_event_and_not_a_wrap_though_a_wrap_still_is)
{
    start();
    uint32_t ticks = firmware_address("ticks");
    board_poke(ticks, UINT32_MAX - 9);
    pid_t recorder = recording_start(OPENOCD " -w ticks,as=counter -e dwt.cycles", board.tcl_port);
    recording_await("var.ticks,all,0,");
    board_poke(ticks, 1000);
    recording_await("var.ticks,all,1010,");

    board_poke(CT_DWT_CTRL, 0x40000000);
    board_poke(CT_DHCSR, CT_DHCSR_RESET | 1);
    board_poke(ticks, 3);
    recording_await("mcu.reset,");
    await_bits(CT_DWT_CTRL, 0x40000001);
    run_until("countertop export r.ctr --format csv | sed '1,/mcu.reset/d' | "
              "grep -c 'var.ticks,all,[0-9]' | grep -q '[3-9][0-9]'");
    expect_lacks(traffic(), "HALTED");
    board_tell(board.tcl_port, "reset run\x1a", "\x1a");
    run_until(
        "countertop export r.ctr --format csv | sed '1,/mcu.reset/d' | sed '1,/mcu.reset/d' | "
        "grep -c 'var.ticks,all,[0-9]' | grep -q ..");
    recording_end(recorder);
    cr_expect_eq(recorded("mcu.reset", "all", "count"), 2);
    cr_expect_eq(recorded("var.ticks", "all", "total"), 1010);
    run_ok(": >bus.log"); /* OpenOCD's own reset command halts the core for a moment */
    end();
}

static uint32_t resets_after_polls(struct ct_link *link, int polls, int64_t pause_ns)
{
    for (uint32_t state; polls--; ct_sleep_ns(pause_ns))
        cr_assert(ct_link_transact(
            link, &(struct ct_transfer){ CT_TRANSFER_STATE, 0, &state, 1, 4, false }, 1));
    return ct_link_state(link).resets;
}

Test(openocd, each_reset_counts_once_however_fast_or_slow_the_polls_come)
{
    start();
    struct ct_link *link =
        ct_link_new(&ct_openocd_protocol, ct_show("127.0.0.1:%d", board.tcl_port).text);
    uint32_t resets = resets_after_polls(link, 1, 0);
    for (int i = 0; i < 4; i++) {
        board_tell(board.tcl_port, "reset run\x1a", "\x1a");
        cr_expect_eq(resets_after_polls(link, 4, 0), ++resets);
        board_poke(CT_DHCSR, CT_DHCSR_RESET | 1);
        cr_expect_eq(resets_after_polls(link, 4, 0), ++resets);
    }
    board_poke(RESET_BUTTON, 1);
    resets_after_polls(link, 3, 300 * CT_MS);
    board_poke(RESET_BUTTON, 0);
    cr_expect_eq(resets_after_polls(link, 4, 0), resets + 1);
    ct_link_free(link);
    run_ok(": >bus.log");
    end();
}

Test(openocd, the_dwt_is_switched_on_bit_by_bit_and_put_back)
{
    start();
    board_poke(CT_DWT_CTRL, 0x40080402); /* the firmware's own settings */
    board_poke(CT_DEMCR, 0x00010000);
    board_poke(CYCCNT, UINT32_MAX - 1000);
    board_poke(CYCCNT + 4, 141);
    pid_t recorder = recording_start(OPENOCD " -e dwt", board.tcl_port);
    recording_await("dwt.cycles,all,[0-9]{8}");
    cr_expect_eq(board_peek(CT_DWT_CTRL), 0x403e0403);

    /* As neuralSPOT's stop and start do. */
    board_poke(CT_DWT_CTRL, 0x40000000);
    run_until("grep -q 'switched off' record.err");
    board_poke(CYCCNT, 0);
    board_poke(CT_DWT_CTRL, 0x403e0403);
    run_until("countertop export r.ctr --format csv | grep dwt.cycles | tail -n 1 | grep -q exact");
    recording_end(recorder);
    cr_expect_float_eq(recorded("dwt.cycles", "all", "mean"), 1e8, 6e7);
    cr_expect_eq(recorded("dwt.cpi_raw", "all", "max"), 141);
    expect_has(run_ok("countertop list signals --in r.ctr dwt.cpi"), "gauge");
    cr_expect_eq(board_peek(CT_DWT_CTRL), 0x40080402);
    cr_expect_eq(board_peek(CT_DEMCR), 0x00010000);

    run_ok(": >bus.log");
    expect_has(run_ok(STAT ",passive=yes -e dwt", board.tcl_port), "switched off");
    cr_expect_str_empty(run_ok("cat bus.log"));
    board_poke(CT_DWT_CTRL, 0);
    expect_has(run_ok(STAT " -e dwt --profile", board.tcl_port), "this core has no DWT, or");
    end();
}

Test(openocd, stopping_and_removing_switch_off_only_what_was_switched_on)
{
    start();
    board_poke(CT_DWT_CTRL, 0x40000001); /* the firmware times its delays by the cycle counter */
    struct rig *rig = rig_new(&ct_mcu_counters_source);
    struct ct_link *link =
        ct_link_new(&ct_openocd_protocol, ct_show("127.0.0.1:%d", board.tcl_port).text);
    struct ct_target *target = rig->host.target =
        ct_target_new_mcu(&(struct ct_mcu_options){ .link = link }, &rig->err);
    cr_assert(rig_open(rig) && rig_add(rig, "dwt") && rig_add(rig, "dwt.lsu") && rig_poll(rig));
    rig->source->control(&rig->host, CT_STOP);
    cr_expect_eq(board_peek(CT_DWT_CTRL), 0x40000001);
    rig->source->control(&rig->host, CT_START);
    cr_expect_eq(board_peek(CT_DWT_CTRL), 0x403e0001);
    rig->source->remove(&rig->host, "dwt");
    cr_expect_eq(board_peek(CT_DWT_CTRL), 0x40100001);
    cr_expect_eq(rig_last(rig, "dwt.cycles", NULL).edge, CT_EDGE_GONE);
    rig->host.target = NULL;
    rig_free(rig);
    ct_target_free(target);
    cr_expect_eq(board_peek(CT_DWT_CTRL), 0x40000001);
    end();
}

Test(openocd, ambiqs_cache_monitors_give_hit_rates_and_leave_the_cache_alone)
{
    start();
    expect_has(run_ok(STAT " -e apollo3", board.tcl_port), "not an Ambiq Apollo3");
    expect_lacks(traffic(), "write");
    board_poke(0x40020000, 0x08000000);
    board_poke(0x48000000, 0x00000c51);
    pid_t recorder = recording_start(OPENOCD ",reset=yes -e apollo4", board.tcl_port);
    recording_await("apollo4.iaccess,all,0,");
    cr_expect_eq(board_peek(0x48000000), 0x01000c51);
    const uint32_t counts[] = { 1000, 400, 100, 600 };
    for (uint32_t i = 0; i < 4; i++)
        board_poke(0x48000110 + 4 * i, counts[i]);
    recording_await("apollo4.ihitsline,all,600,");
    recording_end(recorder);
    cr_expect_float_eq(recorded("icache.hit_rate", "all", "mean"), 70, 0.01);
    cr_expect_float_eq(recorded("icache.lookup_hit_rate", "all", "mean"), 25, 0.01);
    cr_expect_str_eq(run_ok("grep 'write 4' bus.log | uniq"), "write 48000000 01000c51\n"
                                                              "write 48000008 00000002\n"
                                                              "write 48000000 00000c51\n");
    end();
}

Test(openocd, the_pmus_pairs_count_in_32_bits_and_a_user_can_add_a_chip)
{
    start();
    expect_has(run_ok(STAT " -e pmu", board.tcl_port), "has no PMU");
    board_poke(CT_CPUID, 0x410FD220);
    board_poke(0x40005000, 0xfffffff0);
    scratch_write("chips.ini",
                  "[Acme]\r\nenable = 0x40005004, 0x30, 0x10\r\n"
                  "[acme.bytes]\r\nAddress = 0x40005000 ; DMA\r\nbits=24\r\nunit=B\r\n");
    pid_t recorder =
        recording_start(OPENOCD ",chips=chips.ini -e pmu,pmu.exceptions,acme", board.tcl_port);
    recording_await("acme.bytes,all,0,");
    cr_expect(board_peek(0xE0003400) == 0x08 && board_peek(0xE0003404) == 0x1e);
    cr_expect_eq(board_peek(0xE0003C00), 0x800000ff);
    board_poke(0xE0003000, 5);
    board_poke(0xE0003004, 2);
    board_poke(0x40005000, 0x10);
    recording_await("pmu.instructions,all,131077,");
    recording_await("acme.bytes,all,32,");
    recording_end(recorder);
    expect_has(run_ok("cat record.err"), "pmu.exceptions needs hardware that another counter has");
    cr_expect(!board_peek(0xE0003C00) && !board_peek(0xE0003E04) && !board_peek(0x40005004));

    scratch_write("chips.ini", "[acme.halt]\naddress = 4\nreset = 0xE000EDF0 0xA05F0003\n");
    expect_has(run(STAT ",chips=chips.ini -e acme", board.tcl_port).err, "chips.ini:3");
    expect_has(run(STAT " -e dwt.cycle", board.tcl_port).err, "dwt.cycles");
    end();
}

Test(openocd, polls_the_pc_where_there_is_no_swo)
{
    start();
    board_poke(CT_DWT_PCSR, firmware_address("send_report") + 2);
    pid_t recorder = recording_start(OPENOCD " --profile=200", board.tcl_port);
    recording_await("profile.pc,.*,send_report");
    recording_await("cpu.busy,all,100,");
    board_poke(CT_DWT_PCSR, UINT32_MAX);
    run_until("countertop export r.ctr --format csv | grep cpu.busy | tail -n 1 | grep -q missing");
    recording_end(recorder);
    cr_expect_str_eq(run_ok("countertop export r.ctr --format folded | sed 's/ [0-9]*$//'"),
                     "send_report\n");
    end();
}

Test(openocd, tracing_sets_free_comparators_and_puts_everything_back)
{
    start();
    int port, listener = listen_anywhere(&port);
    board_poke(CT_DWT_FUNCTION(0), 6); /* a debugger's watchpoint */
    board_poke(firmware_address("vibration"), 77);
    pid_t recorder =
        recording_start(OPENOCD " -s swo,from=127.0.0.1:%d,clock=100M,exceptions=yes --profile "
                                "-w vibration,by=trace -w ticks,by=trace,size=2,access=any "
                                "-w mode,by=trace -w 'bands[1],by=trace'",
                        board.tcl_port, port);
    recording_await("var.vibration,all,77,");
    await_bits(CT_DWT_CTRL, 0x4001121f);
    cr_expect_eq(board_peek(CT_ITM_TCR), 0xb);
    cr_expect_eq(board_peek(CT_DWT_COMP(1)), firmware_address("vibration"));
    cr_expect(board_peek(CT_DWT_MASK(1)) == 2 && board_peek(CT_DWT_FUNCTION(1)) == 0xf);
    cr_expect(board_peek(CT_DWT_MASK(2)) == 1 && board_peek(CT_DWT_FUNCTION(2)) == 0x3);

    ct_bytes trace = { 0 };
    trace_put(&trace, 0x57, firmware_address("on_systick"));
    trace_put(&trace, 0x9f, (uint32_t)-8);
    trace_put(&trace, 0x70, 0);
    trace_put(&trace, 0x9f, 9);
    trace_put(&trace, 0xbf, 2);
    trace_ticks(&trace, 1000);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    trace_send(&trace, fd);
    recording_await("var.mode,all,2,ALARM");
    recording_end(recorder);
    cr_expect_str_eq(recorded_rows("var.vibration", "4,9"), "77, -8,on_systick , 9, ");
    expect_has(run_ok("cat record.err"), "none is free");
    cr_expect(board_peek(CT_DWT_CTRL) == 0x40000000 && !board_peek(CT_ITM_TCR));
    cr_expect(board_peek(CT_DWT_FUNCTION(0)) == 6 && !board_peek(CT_DWT_FUNCTION(1)));

    board_poke(CT_CPUID, 0x410FD210); /* Armv8-M has another encoding */
    run_ok(STAT " -s swo,from=127.0.0.1:%d -w vibration,by=trace", board.tcl_port, port);
    expect_has(run_ok("cat bus.log"), "write e0001038 0000083d\n");
    expect_has(run(STAT " -w vibration,by=trace", board.tcl_port).err, "-s swo");
    close(fd);
    close(listener);
    end();
}

Test(openocd, a_traced_profile_has_the_rate_that_was_asked_for_or_says_why_not)
{
    static const struct {
        const char *options, *warning;
        uint32_t before, during;
    } cases[] = {
        { ",clock=96M --profile=18750", "", 0x40000000, 0x40001209 },
        { ",clock=64M --profile=100000", "", 0x40000000, 0x40001013 },
        { ",clock=96M --profile=99", "at 5859 Hz and not 99, the nearest", 0x40000000, 0x4000121f },
        { " --profile=99", "every 16384 cycles", 0x40000000, 0x4000121f },
        { ",clock=1M --profile=99", "15625 Hz and not 99, as the firmware", 0x40001000,
          0x40001001 },
    };
    start();
    run_ok(": >trace");
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        board_poke(CT_DWT_CTRL, cases[i].before);
        pid_t recorder = recording_start(OPENOCD " -s swo,from=trace,follow=yes%s", board.tcl_port,
                                         cases[i].options);
        await_bits(CT_DWT_CTRL, cases[i].during);
        if (*cases[i].warning)
            run_until("grep -q '%s' record.err", cases[i].warning);
        recording_end(recorder);
        if (!*cases[i].warning)
            expect_lacks(run_ok("cat record.err"), "the PC is sampled");
        cr_expect_eq(board_peek(CT_DWT_CTRL), cases[i].before);
    }
    end();
}

Test(openocd, a_server_that_speaks_another_protocol_is_named)
{
    int port, listener = listen_anywhere(&port);
    pid_t recorder = recording_start(OPENOCD, port);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    cr_assert_eq(write(fd, "hello\x1a", 6), 6);
    run_until("grep -q 'OpenOCD at .* another protocol' record.err");
    close(listener);
    recording_end(recorder);
    close(fd);
}
