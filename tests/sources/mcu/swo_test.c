/* The swo and neuralspot sources as a user runs them, on trace and logs of our own making. */
#include "base/file.h"
#include "support/board.h"
#include "support/ports.h"
#include "support/run.h"
#include "support/scratch.h"
#include "support/trace.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#define RECORD "countertop record --force -o r.ctr "

enum header {
    WRAP = 0x05,
    EXCEPTION = 0x0e,
    SLEEP = 0x15,
    PC = 0x17,
    PMU_OVERFLOW = 0x1d,
    PORT_1 = 0x0b,
    PC_0 = 0x47,
    WRITE_0 = 0x8f,
    BYTE_WRITE_1 = 0x9d,
    OVERFLOW = 0x70,
};

enum {
    ENTER = 0x1000,
    EXIT = 0x2000,
    RETURN = 0x3000
};

static void put_dated(ct_bytes *trace, uint32_t ticks, uint8_t header, uint32_t payload)
{
    trace_put(trace, header, payload);
    trace_ticks(trace, ticks);
}

Test(swo, samples_of_the_pc_give_the_profile_and_the_load)
{
    ct_bytes trace = { 0 };
    uint32_t heavy = firmware_address("compute_spectrum"), light = firmware_address("send_report");
    for (int i = 0; i < 10000; i++)
        put_dated(&trace, 1000, i % 10 < 4 ? PC : SLEEP,
                  i % 10 < 3   ? heavy
                  : i % 10 < 4 ? light
                               : 0);
    trace_save(&trace, "trace");
    run_ok(RECORD "--elf " FIRMWARE " -s swo,from=trace,clock=1MHz");
    const char *folded = run_ok("countertop export r.ctr --format folded");
    expect_has(folded, "compute_spectrum 3000\n");
    expect_has(folded, "send_report 1000\n");
    cr_expect_float_eq(recorded("cpu.busy", "all", "mean"), 40, 0.1);
    expect_has(run_ok("countertop report r.ctr"), "Duration 10.0 s");
}

Test(swo, exceptions_are_spans_that_nest_and_survive_a_lost_exit)
{
    ct_bytes trace = { 0 };
    put_dated(&trace, 100, EXCEPTION, ENTER | 15);
    put_dated(&trace, 10, EXCEPTION, ENTER | 21);
    put_dated(&trace, 30, EXCEPTION, EXIT | 21);
    put_dated(&trace, 1, EXCEPTION, RETURN | 15);
    put_dated(&trace, 9, EXCEPTION, EXIT | 15);
    put_dated(&trace, 1, EXCEPTION, RETURN | 0);
    put_dated(&trace, 500, EXCEPTION, ENTER | 21);
    trace_put(&trace, OVERFLOW, 0);
    put_dated(&trace, 70, EXCEPTION, RETURN | 0);
    trace_save(&trace, "trace");
    expect_has(run(RECORD "-s swo,from=trace,clock=1000k").err, "dropped trace");
    cr_expect_str_eq(recorded_rows("swo.exception", "3,4,6"),
                     "SysTick,50000,exact IRQ5,30000,exact IRQ5,70000,estimated ");
    expect_has(run_ok("countertop report r.ctr | tr -s ' '"), "{SysTick} 1 50.0 us 20.0 us");
    cr_expect_eq(recorded("swo.overflows", "all", "total"), 1);
}

Test(swo, wraps_give_totals_and_ports_give_values_or_text)
{
    ct_bytes trace = { 0 };
    for (int i = 0; i < 1000; i++)
        put_dated(&trace, 1000, WRAP, i % 4 ? 0x01 : 0x09);
    put_dated(&trace, 1000, PMU_OVERFLOW, 0x81);
    put_dated(&trace, 1000, PMU_OVERFLOW, 0x80);
    put_dated(&trace, 5, PORT_1, (uint32_t)-5);
    trace_text(&trace, "one\r\n\033[2Jtwo");
    trace_save(&trace, "trace");
    run_ok(RECORD "-s swo,from=trace,clock=1.0M");
    cr_expect_eq(recorded("dwt.cpi", "all", "total"), 256000);
    cr_expect_eq(recorded("dwt.lsu", "all", "total"), 64000);
    cr_expect_eq(recorded("swo.pmu_overflows", "counter0", "total"), 1);
    cr_expect_eq(recorded("swo.pmu_overflows", "counter7", "total"), 2);
    cr_expect_str_eq(recorded_rows("swo.port", "3,4"), "port1,-5 ");
    expect_has(recorded_rows("log.itm0", "5"), "one ");
    cr_expect_eq(recorded("log.itm0", "all", "count"), 2);

    run_ok(RECORD "-s 'swo,from=trace,text=[1]'");
    cr_expect_eq(recorded("swo.port", "port0", "count"), 12);
}

Test(swo, a_traced_watch_names_a_comparators_values_and_loses_none_of_a_long_capture)
{
    ct_bytes trace = { 0 };
    uint32_t writer = firmware_address("on_systick");
    for (int i = 1; i <= 700000; i++) {
        trace_put(&trace, PC_0, writer);
        put_dated(&trace, 100, WRITE_0, (uint32_t)-i);
    }
    put_dated(&trace, 1, BYTE_WRITE_1, 200);
    trace_save(&trace, "trace");
    run_ok(RECORD "--elf " FIRMWARE " -s swo,from=trace,clock=100M -w vibration,by=trace");
    cr_expect_eq(recorded("var.vibration", "all", "count"), 700000);
    cr_expect_eq(recorded("var.vibration", "all", "min"), -700000);
    cr_expect_eq(recorded("swo.data", "comp1", "max"), 200);
    expect_has(run_ok("countertop export r.ctr@0..10ms --format csv"), ",-1,,exact,,,on_systick");
}

Test(swo, says_how_its_times_fall_short)
{
    ct_bytes trace = { 0 };
    for (uint32_t i = 0; i < 1000; i++)
        trace_put(&trace, WRITE_0, i);
    trace_save(&trace, "undated");
    expect_has(run(RECORD "-s swo,from=undated,baud=50000").err, "no timestamps");
    expect_has(run_ok("countertop report r.ctr"), "Duration 1.00 s");
    cr_expect_eq(recorded("swo.data", "comp0", "count"), 1000);
    expect_has(run("printf '\\224\\001' | cat - undated >global; " RECORD "-s swo,from=global").err,
               "only global timestamps");
    expect_has(run(RECORD "-s swo,from=undated --profile=99").err, "the rate cannot be set");

    put_dated(&trace, 100, WRITE_0, 1);
    trace_save(&trace, "dated");
    expect_has(run(RECORD "-s swo,from=dated").err, "clock=HZ");
    expect_has(
        run("head -c 100000 " BUILD_DIR "/countertop | gzip >noise; " RECORD "-s swo,from=noise")
            .err,
        "cannot be decoded");
    run_ok(": >empty; " RECORD "-s swo,from=empty");
}

Test(swo, a_pipe_ends_the_run_and_a_followed_file_does_not)
{
    ct_bytes trace = { 0 };
    put_dated(&trace, 100, WRITE_0, 42);
    trace_save(&trace, "trace");
    run_ok("cat trace | " RECORD "-s swo,from=/dev/stdin");
    cr_expect_str_eq(recorded_rows("swo.data", "4"), "42 ");

    scratch_write("growing", "\x8d\x07");
    pid_t recorder = recording_start("-s swo,from=growing,follow=yes");
    run_until("countertop list signals --in r.ctr | grep -q swo.bytes && cat trace >>growing");
    recording_await("swo.data,comp0,42,");
    recording_end(recorder);
    cr_expect_eq(recorded("swo.data", "comp0", "min"), 42);
}

Test(swo, a_server_that_goes_away_is_a_gap_and_is_connected_to_again)
{
    int port, listener = listen_anywhere(&port);
    pid_t recorder = recording_start("-s swo,from=127.0.0.1:%d,clock=96M", port);
    for (uint32_t value = 1; value <= 2; value++) {
        ct_bytes trace = { 0 };
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        put_dated(&trace, 100, WRITE_0, value);
        ct_push(&trace, WRITE_0); /* a packet that is cut off must not swallow the next */
        trace_send(&trace, fd);
        recording_await("swo.data,comp0,%u,", value);
        close(fd);
    }
    recording_end(recorder);
    expect_has(recorded_rows("swo.data", "4,6"), "1,exact ,missing 2,exact ");
    close(listener);
}

Test(swo, bad_options_are_refused_with_a_remedy)
{
    static const char *const cases[][2] = {
        { "-s swo", "from=FILE" },
        { "-s swo,from=absent", "cannot read absent" },
        { "-s swo,from=.", "is a folder" },
        { "-s swo,from=t,clock=96", "96MHz" },
        { "-s swo,from=t,tpiu=0", "tpiu" },
        { "-s swo,from=t,text=x", "list of ports" },
        { "-s swo,from=t -s swo,from=t,clock=1M", "second microcontroller" },
        { "-s swo,from=t -w ticks,by=trace", "--elf FILE" },
        { "-s swo,from=t --elf " FIRMWARE " -w ticks", "SWO alone" },
        { "-s swo,from=t --elf " FIRMWARE " -w ticks,by=trace,size=8", "1, 2 or 4 bytes" },
        { "-s swo,from=t --elf " FIRMWARE " -f on_systick", "use --profile" },
        { "-s swo,from=t -e dwt", "debug server" },
        { "-s swo,from=t --elf /bin/sh", "32-bit Arm" },
        { "--elf " FIRMWARE " -d 1s", "-s openocd" },
        { "-s qemu", "port=PORT" },
        { "-s neuralspot,from=t,profile=both", "profile=deltas" },
    };
    scratch_write("t", "p");
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct ran ran = run(RECORD "%s", cases[i][0]);
        cr_expect_eq(ran.status, 2, "%s", cases[i][0]);
        expect_has(ran.err, cases[i][1]);
    }
}

Test(swo, real_captures_give_their_listed_values)
{
    const char *samples = SOURCE_DIR "/../shared/samples/cortex-m";
    if (access(samples, R_OK) != 0)
        cr_skip_test("the sample captures are not here");
    run_ok(RECORD "-s swo,from=%s/arm-ctrace/Arm.SWO.raw,clock=280000000", samples);
    cr_expect_str_eq(recorded_rows("swo.data,comp[123]", "3,4"),
                     "comp1,1000 comp2,-673 comp3,107 ");
    cr_expect_eq(recorded("swo.data", "comp0", "count"), 57);
    cr_expect_eq(recorded("swo.data", "comp0", "max"), 42);
    cr_expect_eq(recorded("dwt.periods", "all", "total"), 26125);
    expect_has(run_ok("countertop report r.ctr"), "Duration 1.53 s");

    run_ok(RECORD "-s swo,from=%s/sigrok-stm32f105/derived-swo-tpiu.bin,tpiu=1", samples);
    cr_expect_str_eq(recorded_rows("log.itm0", "5"), "OnOffOnOffOnOffOnOffOnOff ");
    cr_expect_str_eq(recorded_rows("swo.data,comp1,[0-9]", "4"),
                     "109534 109535 109536 109537 109538 ");
    cr_expect_eq(recorded("profile.pc", "all", "count"), 393);
    cr_expect_eq(recorded("swo.exception", "IRQ28", "count"), 8);
}

/* ---- neuralSPOT ---- */

#define PROFILE(cycles, cpi)                                                        \
    "Summary: " cycles " cycles, 5 instructions\nDetails\nCycle Count: " cycles     \
    "\nCPI Count: " cpi "\nException Entry/Exits Count: 2\nSleep Cycles Count: 0\n" \
    "Load/Store Wait Count: 9\nFolded (cycles saved by zero-cycle instructions) Count: 1\n"
#define CACHE(form, accesses, hits)                                                             \
    "****** " form "Dcache Accesses :         " accesses "\r\n****** " form                     \
    "Dcache Tag Lookups :      7\r\n****** " form "Dcache hits for lookups : 0\r\n****** " form \
    "Dcache hits for lines :   " hits "\r\n"
#define TWO_SNAPSHOTS                                                       \
    "boot\n" PROFILE("-1000", "250") CACHE("", "100", "10")                 \
        CACHE("Delta ", "900", "1") "inference done\n" PROFILE("4000", "4") \
            CACHE("", "300", "160") CACHE("Delta ", "600", "1")

static void expect_two_snapshots(void)
{
    cr_expect_str_eq(run_ok("countertop list snapshots --in r.ctr | cut -c1"), "1\n2\n");
    const char *diff = run_ok("countertop diff r.ctr@1 r.ctr@2 --format json | python3 -c 'import "
                              "json, sys\nfor s in json.load(sys.stdin)[\"signals\"]: "
                              "print(s[\"name\"], s[\"a\"], s[\"delta\"])'");
    expect_has(run_ok("countertop diff r.ctr@1 r.ctr@2"), "Compared by total");
    expect_has(diff, "ns.cycles 4294966296 5000\n");
    expect_has(diff, "ns.cpi_mod256 250 10\n");
    expect_has(diff, "ns.daccess 100 200\n");
    expect_has(diff, "ns.delta.daccess 900 -300\n");
}

Test(neuralspot, a_log_becomes_snapshots_that_compare_across_wraps)
{
    scratch_write("log", TWO_SNAPSHOTS);
    run_ok(RECORD "-s neuralspot,from=log");
    expect_two_snapshots();
    cr_expect_str_eq(recorded_rows("ns.dcache.hit_rate,all,[0-9]", "4"), "10 75 ");
    run_ok("sed 's/^/[12:00:01.250] /; s/\\r*$/\\r/' log >stamped; " RECORD
           "-s neuralspot,from=stamped");
    expect_two_snapshots();
}

Test(neuralspot, other_spaces_read_the_same_and_a_garbled_figure_is_told)
{
    scratch_write("log", TWO_SNAPSHOTS);
    run_ok("sed 's/ /\\xc2\\xa0/g; s/CPI/& \t/' log >pasted; " RECORD "-s neuralspot,from=pasted");
    expect_two_snapshots();

    scratch_write("log", PROFILE("1", "1") PROFILE("12x", "2") PROFILE("3 000", "3"));
    expect_has(run(RECORD "-s neuralspot,from=log,profile=deltas").err,
               "garbled: 2, the last `Cycle Count` in snapshot 3");
    cr_expect_str_eq(recorded_rows("ns.delta.cycles,all,[0-9]", "4"), "1 ");
    expect_has(run("sed s/Load/Laod/ log | head -n 8 >one; " RECORD "-s neuralspot,from=one").err,
               "`Load/Store Wait Count` in snapshot 1");
}

Test(neuralspot, stimulus_port_0_does_the_same_at_its_own_times)
{
    ct_bytes trace = { 0 };
    for (const char *c = TWO_SNAPSHOTS; *c; c++)
        put_dated(&trace, 100000, 0x01, (uint8_t)*c);
    trace_save(&trace, "trace");
    run_ok(RECORD "-s swo,from=trace,clock=1M");
    expect_two_snapshots();
    expect_has(run_ok("countertop list snapshots --in r.ctr"), "00:01:");
}

Test(neuralspot, a_serial_port_does_the_same_and_is_left_as_it_was)
{
    int port = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(grantpt(port) == 0 && unlockpt(port) == 0);
    const char *path = ptsname(port), *before = run_ok("stty -g -F %s", path);
    int kept_open = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    pid_t recorder = recording_start("-s neuralspot,from=%s,baud=921600", path);
    run_until("stty -F %s | grep -q -e -icanon", path);
    cr_assert(ct_write_all(port, TWO_SNAPSHOTS, strlen(TWO_SNAPSHOTS)));
    recording_await("ns.delta.daccess,all,600,");
    recording_end(recorder);
    expect_two_snapshots();
    cr_expect_str_eq(run_ok("stty -g -F %s", path), before);
    close(kept_open);
    close(port);
}

Test(neuralspot, printed_differences_are_compared_as_they_are_and_other_files_are_named)
{
    scratch_write("log", PROFILE("9000", "1") PROFILE("8000", "1"));
    expect_has(run(RECORD "-s neuralspot,from=log").err, "profile=deltas");
    run_ok(RECORD "-s neuralspot,from=log,profile=deltas");
    cr_expect_str_eq(recorded_rows("ns.delta.cycles", "4"), "9000 8000 ");
    scratch_write("other", "hello\n");
    expect_has(run(RECORD "-s neuralspot,from=other").err, "none of neuralSPOT's figures");
}
