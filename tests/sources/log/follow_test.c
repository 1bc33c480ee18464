#include "base/clock.h"
#include "base/file.h"
#include "sources/log/tracebuffer.h"
#include "sources/sources.h"
#include "support/child.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static struct rig *follow(const char *path)
{
    struct rig *rig = rig_new(&ct_log_source);
    ct_push(&rig->options, ct_format("file=%s", path));
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    return rig;
}

#define APPEND(name, bytes) append(name, bytes, sizeof(bytes) - 1)

static void append(const char *name, const char *bytes, size_t length)
{
    int fd = open(scratch("%s", name), O_WRONLY | O_APPEND | O_CREAT, 0600);
    cr_assert(ct_write_all(fd, bytes, length));
    close(fd);
}

/* Takes the lines emitted so far, each of which is followed by a bar in `expected`. */
static void expect_emitted(struct rig *rig, const char *expected)
{
    char joined[1000] = "";
    ct_each(line, &rig->tracks.at[0]->samples)
        sprintf(joined + strlen(joined), "%s|", line->text);
    rig->tracks.at[0]->samples.count = 0;
    cr_assert_str_eq(joined, expected);
}

static void expect_lines(struct rig *rig, const char *expected)
{
    rig_poll_after(rig, CT_MS);
    expect_emitted(rig, expected);
}

Test(follow, only_new_lines_come_and_a_partial_one_waits)
{
    APPEND("app.log", "old\n");
    struct rig *rig = follow(scratch("app.log"));
    cr_expect_not_null(rig_track(rig, "log.app.log", NULL));
    APPEND("app.log", "one\ntw");
    expect_lines(rig, "one|");
    APPEND("app.log", "o\nlast words");
    expect_lines(rig, "two|");
    rig_poll_after(rig, CT_SECOND);
    expect_emitted(rig, "last words|");
    rig_free(rig);
}

Test(follow, a_file_that_appears_later_is_read_from_its_start_however_it_was_saved)
{
    struct rig *rig = follow(scratch("late"));
    expect_lines(rig, "");
    cr_expect_eq(rig->problems.count, 1);
    APPEND("late", "\xef\xbb\xbfone\r\n\r\n\0\0t\0wo\r<html>\n<27>bad\n");
    rig_poll_after(rig, CT_MS);
    cr_expect_eq(rig_last(rig, "log.late", NULL).value.u, 3);
    expect_emitted(rig, "one|two|<html>|bad|");
    rig_free(rig);
}

Test(follow, a_huge_line_is_cut)
{
    struct rig *rig = follow(scratch("log"));
    scratch_write("log", "%01000000d\nnext\n", 0);
    rig_poll_after(rig, CT_MS);
    const struct rig_track *track = rig->tracks.at[0];
    cr_assert_eq(track->samples.count, 2);
    cr_expect_str_eq(track->samples.at[0].text + CT_MAX_LINE, "…");
    cr_expect_str_eq(track->samples.at[1].text, "next");
    rig_free(rig);
}

Test(follow, rotation_loses_nothing)
{
    APPEND("log", "");
    struct rig *rig = follow(scratch("log"));
    APPEND("log", "one\n");
    cr_assert_eq(rename(scratch("log"), scratch("log.1")), 0);
    expect_lines(rig, "one|");
    APPEND("log", "");
    expect_lines(rig, "");
    APPEND("log.1", "two\nthree");
    APPEND("log", "four\n");
    expect_lines(rig, "two|three|four|");
    rig_free(rig);
}

Test(follow, truncation_is_seen_even_if_the_file_has_grown_back)
{
    APPEND("log", "first\n");
    struct rig *rig = follow(scratch("log"));
    scratch_write("log", "a\n");
    expect_lines(rig, "a|");
    scratch_write("log", "longer than before\n");
    expect_lines(rig, "longer than before|");
    expect_lines(rig, "");
    rig_free(rig);
}

Test(follow, a_fifo_outlasts_its_writers)
{
    cr_assert_eq(mkfifo(scratch("fifo"), 0600), 0);
    struct rig *rig = follow(scratch("fifo"));
    APPEND("fifo", "one\n");
    expect_lines(rig, "one|");
    cr_expect_eq(rig->poll_fd, -1, "with no writer it would wake us without end");
    int writer = open(scratch("fifo"), O_WRONLY);
    APPEND("fifo", "two\n");
    expect_lines(rig, "two|");
    cr_expect_geq(rig->poll_fd, 0);
    close(writer);
    rig_free(rig);
}

Test(follow, a_file_that_the_kernel_makes_up_is_compared_with_its_last_reading)
{
    prctl(PR_SET_NAME, "one");
    struct rig *rig = follow("/proc/thread-self/comm");
    expect_lines(rig, "one|");
    expect_lines(rig, "");
    prctl(PR_SET_NAME, "one\ntwo");
    expect_lines(rig, "two|");
    prctl(PR_SET_NAME, "two\nthree");
    expect_lines(rig, "three|");
    prctl(PR_SET_NAME, "anew");
    expect_lines(rig, "anew|");
    rig_free(rig);
}

Test(follow, a_ring_buffer_gives_each_line_once_and_in_order)
{
    struct rig *rig = rig_new(&ct_log_source);
    struct ct_lines lines = { .host = &rig->host,
                              .track = ct_log_track(&rig->host, "log.dsp", "") };
    struct ct_tracebuffer buffer = { 0 };
    ct_bytes contents = { 0 };
    uint8_t ring[257];
    uint64_t seed = 3;
    size_t written = 0;
    for (int round = 0, number = 0; round < 2000; round++) {
        char text[200] = "", expected[200] = "";
        for (uint64_t i = random_below(&seed, 5); i > 0; i--, number++)
            sprintf(text + strlen(text), "[%d] %.*s\n", number, (int)random_below(&seed, 20),
                    "the motor is running");
        for (size_t i = 0; text[i]; i++) {
            ring[written++ % sizeof ring] = (uint8_t)text[i];
            expected[i] = text[i] == '\n' ? '|' : text[i];
        }
        contents.count = 0;
        ct_append(&contents, ring, CT_MIN(written, sizeof ring));
        ct_tracebuffer_update(&buffer, &contents, &lines);
        expect_emitted(rig, expected);
    }
    ct_vec_free(&contents);
    ct_vec_free(&buffer.seen);
    rig_free(rig);
}

Test(follow, bad_options_are_rejected)
{
    static const char *const options[] = { "name=x", "file=/", "file=/tmp", "file=/var/kernel" };
    for (size_t i = 0; i < CT_COUNT(options); i++) {
        struct rig *rig = rig_new(&ct_log_source);
        ct_strings_add(&rig->options, options[i]);
        cr_expect_not(rig_open(rig), "%s", options[i]);
        cr_expect(rig->err.bad_input);
        rig_free(rig);
    }
}
