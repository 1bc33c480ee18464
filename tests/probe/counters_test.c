#include <countertop/probe.h>

#include "support/scratch.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <sys/mman.h>

static void *fault_100_times(void *unused)
{
    volatile char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 100; i++) {
        *page = 1;
        madvise((void *)page, 1, MADV_DONTNEED);
    }
    munmap((void *)page, 1);
    return unused;
}

static struct ct_counters counters;

static void open_faults(enum ct_counters_scope scope)
{
    if (!ct_counters_open(&counters, "page-faults:u, task-clock", scope))
        cr_skip_test("%s", counters.problem);
}

/* In hundreds, since a sanitizer takes a few faults of its own. */
static uint64_t hundreds(struct ct_capture capture)
{
    uint64_t value = 0;
    cr_assert(ct_count_value(&capture.counts[0], &value));
    return value / 100;
}

Test(library, counters_start_stop_and_reset)
{
    open_faults(CT_THIS_THREAD);
    fault_100_times(NULL);
    cr_expect_eq(hundreds(ct_counters_capture(&counters)), 0);
    ct_counters_start(&counters);
    fault_100_times(NULL);
    struct ct_capture before = ct_counters_capture(&counters);
    fault_100_times(NULL);
    ct_counters_stop(&counters);
    fault_100_times(NULL);
    struct ct_capture after = ct_counters_capture(&counters);
    cr_expect_eq(hundreds(after), 2);
    cr_expect_eq(hundreds(ct_capture_delta(&before, &after)), 1);
    cr_expect(after.counts[0].user_only && !after.counts[1].user_only);

    ct_counters_reset(&counters);
    after = ct_counters_capture(&counters);
    cr_expect_eq(hundreds(after), 0);
    cr_expect_not(ct_capture_delta(&before, &after).counts[0].available);
    ct_counters_close(&counters);
}

Test(library, counters_can_follow_new_threads)
{
    open_faults(CT_WITH_NEW_THREADS);
    ct_counters_start(&counters);
    pthread_t thread;
    pthread_create(&thread, NULL, fault_100_times, NULL);
    pthread_join(thread, NULL);
    cr_expect_geq(hundreds(ct_counters_capture(&counters)), 1);
    ct_counters_close(&counters);
}

Test(library, a_bad_list_is_refused_by_name_and_is_harmless)
{
    static const char *const lists[][2] = {
        { "faults,cylces", "cylces" },
        { " ", "empty" },
        { "cs:u", "kernel mode" },
        { "r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd,re,rf,r10,r11", "holds 16" },
    };
    for (size_t i = 0; i < CT_COUNT(lists); i++) {
        cr_expect_not(ct_counters_open(&counters, lists[i][0], CT_THIS_THREAD));
        cr_expect(strstr(counters.problem, lists[i][1]), "%s", counters.problem);
        ct_counters_start(&counters);
        cr_expect_not(ct_counters_capture(&counters).counts[0].available);
        ct_counters_close(&counters);
    }
}

Test(library, a_delta_is_right_across_a_wrap_at_any_width)
{
    uint64_t seed = 3;
    for (int round = 0; round < 6400; round++) {
        uint8_t bits = (uint8_t)(1 + round % 64);
        uint64_t mask = UINT64_MAX >> (64 - bits);
        uint64_t start = random_next(&seed) & mask, step = random_next(&seed) & mask;
        struct ct_capture before = {
            .count = 1, .counts = { { .value = start, .bits = bits, .available = true } }
        };
        struct ct_capture after = before;
        after.counts[0].value = (start + step) & mask;
        cr_assert_eq(ct_capture_delta(&before, &after).counts[0].value, step);
    }
}

Test(library, printing_shows_rates_estimates_and_what_was_not_counted)
{
    struct ct_capture capture = {
        .count = 5,
        .counts = { { "cycles", 400, 10, 10, 64, true, false },
                    { "instructions", 500, 10, 5, 64, true, false },
                    { "LLC-loads", 200, 10, 10, 64, true, true },
                    { "LLC-load-misses", 5, 10, 10, 64, true, false },
                    { "branches", 0, 10, 0, 64, true, false } },
    };
    char text[512];
    FILE *out = fmemopen(text, sizeof text, "w");
    ct_capture_print(out, &capture);
    fclose(out);
    cr_expect_str_eq(text, "                 400  cycles\n"
                           "                1000  instructions  2.50 per cycle"
                           "  (estimated from 50% of the time)\n"
                           "                 200  LLC-loads  (user mode only)\n"
                           "                   5  LLC-load-misses  97.50% hit\n"
                           "         not counted  branches\n");
}

Test(library, a_cxx_program_runs_against_the_installed_library)
{
    open_faults(CT_THIS_THREAD);
    FILE *program = popen(BUILD_DIR "/fixtures/measured task-clock", "r");
    char line[128] = "";
    cr_assert(fgets(line, sizeof line, program));
    cr_expect(strtoull(line, NULL, 10) > 0 && strstr(line, "task-clock"), "%s", line);
    cr_expect_eq(pclose(program), 0);
}
