/* The flight recorder: a folder that stays within its size, across crashes and clocks. */
#include "support/recorded.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <signal.h>

#define RECORD "record -o box/ --keep 256K -i 10ms -s log,file=syslog --only log.syslog"

/* Appends to the log until the recorder is seen to have the line. */
static void log_line(const char *line)
{
    run_until("echo '%s' >>syslog; countertop export box | grep '%s'", line, line);
}

/* Text that does not compress, enough for a few files. */
static void log_noise(const char *last_line)
{
    run_ok(
        "for i in 1 2 3 4; do head -c 40K /dev/urandom | base64 -w1000 >>syslog; sleep 0.02; done");
    log_line(last_line);
}

Test(flight, it_rotates_within_its_size_and_keeps_a_crash_and_other_peoples_files)
{
    scratch_write("box/notes.txt", "mine");
    scratch_write("box/countertop-00000001.ctr", "mine too");
    pid_t recorder = recorder_start(RECORD);
    run_until("echo '<3>dsp stopped answering' >>syslog; countertop export box | grep dsp");
    recorder_end(recorder, SIGKILL);

    recorder = recorder_start(RECORD);
    log_line("booted");
    for (int round = 0; round < 3; round++)
        log_noise(ct_show("round %d", round).text);
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);

    cr_expect_leq(strtol(run_ok("cat box/* | wc -c"), NULL, 10), (256 << 10) + 12);
    cr_expect_str_eq(run_ok("cat box/notes.txt box/*01.ctr"), "minemine too");
    const char *report = run_ok("countertop report box");
    cr_expect(ct_starts_with(report, "The last moments"), "%s", report);
    expect_has(report, "error  dsp stopped answering");
    expect_lacks(report, "emergency");
    const char *log = run_ok("countertop export box | cut -c1-80");
    expect_has(log, "round 2");
    expect_lacks(log, "booted");
}

Test(flight, a_file_whose_head_is_damaged_is_still_read)
{
    run_ok("for boot in 1 2; do countertop record -o box/ -d 1ms --only memory.used; done; "
           "printf harm | dd of=box/countertop-00000002.ctr conv=notrunc");
    const char *report = run_ok("countertop report box");
    expect_has(report, "Run 2 of 2");
    expect_has(report, "bytes are damaged");
}

Test(flight, a_folder_takes_one_recorder_at_a_time)
{
    pid_t recorder = recorder_start(RECORD);
    log_line("up");
    expect_refused("countertop record -o box/ -d 1ms", "another recorder is writing to box/");
    expect_lacks(run_ok("countertop report box"), "last moments");
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
    expect_refused("countertop record -o box.ctr --keep 1M", "--keep needs a folder");
}

Test(flight, the_order_of_events_owes_nothing_to_the_clock)
{
    static const char *const clocks[] = { "+0", "-9000d", "-9001d" };
    /* clang's ASan would read the clock in malloc, which reenters libfaketime as it starts. */
    const char *start =
        "FAKETIME_TIMESTAMP_FILE=clock FAKETIME_NO_CACHE=1 DONT_FAKE_MONOTONIC=1 "
        "ASAN_OPTIONS=verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1 "
        "LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) exec countertop";
    for (int boot = 0; boot < 2; boot++) {
        scratch_write("clock", "%s", clocks[boot]);
        pid_t recorder = run_start("%s " RECORD, start);
        log_line(ct_show("step%d", 2 * boot).text);
        run_ok("echo %s >next && mv next clock", clocks[boot + 1]);
        log_line(ct_show("step%d", 2 * boot + 1).text);
        cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
    }
    cr_expect_str_eq(run_ok("countertop export box | grep -o 'step.' | uniq | xargs"),
                     "step0 step1 step2 step3\n");
    json_t *report = script_parse(run_ok("countertop report box --format json"));
    json_t *runs = json_object_get(report, "runs");
    cr_expect_lt(script_number(json_array_get(runs, 1), "wall_ns"),
                 script_number(json_array_get(runs, 0), "wall_ns") - 8999 * 86400e9);
    cr_expect_lt(script_number(report, "duration_ns"), 3600e9);
    json_decref(report);
}
