#include "base/clock.h"
#include "sources/log/pstore.h"
#include "sources/sources.h"
#include "support/rig.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

static struct rig *open_with_backlog(const char *records)
{
    scratch_write("dev/kmsg", "%s", records);
    struct rig *rig = rig_new(&ct_kernel_log_source);
    rig->host.root = scratch("");
    cr_assert(rig_open(rig) && rig_poll(rig), "%s", rig->err.cause);
    return rig;
}

static void log_more(struct rig *rig, const char *record)
{
    FILE *file = fopen(scratch("dev/kmsg"), "ae");
    cr_assert_not_null(file);
    fputs(record, file);
    fclose(file);
    cr_assert(rig_poll(rig));
}

Test(kernel_log, the_backlog_keeps_its_times_and_text)
{
    struct rig *rig = open_with_backlog("6,40,1000,-;usb: a;b\n SUBSYSTEM=usb;\n"
                                        "12,41,2500,-,caller=T1;caf\\xc3\\xa9 \\x5c \\xZ\n");
    const struct rig_track *log = rig_track(rig, "log.kernel", NULL);
    cr_assert_eq(log->samples.count, 2);
    cr_expect_str_eq(log->samples.at[0].text, "usb: a;b");
    cr_expect_str_eq(log->samples.at[1].text, "café \\ \\xZ");
    cr_expect_eq(log->samples.at[1].time_ns, 2500 * CT_US);
    cr_expect_eq(log->samples.at[1].value.u, 4);
    cr_expect_eq(rig->urgent_calls, 0);
    cr_expect_null(rig_track(rig, "log.pstore", NULL));
    rig_free(rig);
}

Test(kernel_log, an_overrun_is_counted_and_an_error_is_urgent)
{
    struct rig *rig = open_with_backlog("6,0,0,-;boot\n");
    log_more(rig, "3,8,9,-;oops\n");
    const struct rig_track *log = rig_track(rig, "log.kernel", NULL);
    cr_assert_eq(log->samples.count, 3);
    cr_expect_eq(log->samples.at[1].quality, CT_MISSING);
    cr_expect_eq(log->samples.at[1].field[0], 7);
    cr_expect_eq(rig->urgent_calls, 1);
    rig_free(rig);
}

Test(kernel_log, a_new_line_is_on_our_clock_however_far_the_kernels_has_drifted)
{
    static const char *const records[] = { "6,1,5,-;behind\n", "6,2,900000000000000,-;ahead\n" };
    struct rig *rig = open_with_backlog("");
    for (size_t i = 0; i < CT_COUNT(records); i++) {
        int64_t previous_poll_ns = rig->host.now_ns;
        log_more(rig, records[i]);
        cr_expect_geq(rig_last(rig, "log.kernel", NULL).time_ns, previous_poll_ns);
        cr_expect_leq(rig_last(rig, "log.kernel", NULL).time_ns, ct_now_ns());
    }
    rig_free(rig);
}

Test(kernel_log, pstore_gives_the_last_lines_of_a_crash)
{
    static char console[100000];
    for (size_t length = 0; length + 20 < sizeof console;)
        length += (size_t)sprintf(console + length, "line at %zu\n", length);
    scratch_write("sys/fs/pstore/console-ramoops-0", "%s<0>Kernel panic", console);
    scratch_write("sys/fs/pstore/dmesg-ramoops-1.enc.z", "unwanted\n");
    scratch_write("var/lib/systemd/pstore/17/001/dmesg-efi-1701", "unwanted\n");
    scratch_write("var/lib/systemd/pstore/17/001/dmesg.txt", "<4>joined\n");
    struct rig *rig = open_with_backlog("");
    const struct rig_track *log = rig_track(rig, "log.pstore", NULL);
    int found = 0;
    ct_each(line, &log->samples) {
        cr_assert_str_neq(line->text, "unwanted");
        found += ct_streq(line->text, "Kernel panic") && line->value.u == 0;
        found += ct_streq(line->text, "joined") && line->value.u == 4;
    }
    cr_expect_eq(found, 2);
    cr_expect_leq(log->samples.count, CT_MAX_PSTORE_LINES);
    rig_free(rig);
}

Test(kernel_log, this_boots_log_comes_in_order)
{
    struct rig *rig = rig_new(&ct_kernel_log_source);
    if (!rig_open(rig) || rig->problems.count) {
        rig_free(rig);
        cr_skip_test("/dev/kmsg cannot be read here");
    }
    cr_assert(rig_poll(rig), "%s", rig->err.cause);
    int64_t previous_ns = 0;
    ct_each(line, &rig_track(rig, "log.kernel", NULL)->samples) {
        cr_assert_geq(line->time_ns, previous_ns);
        previous_ns = line->time_ns;
    }
    cr_expect_leq(rig_last(rig, "log.kernel", NULL).time_ns, ct_now_ns());
    rig_free(rig);
}
