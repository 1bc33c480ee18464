#include "sources/perf/tally.h"

#include "probe/generic.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

static struct ct_interval settle(struct ct_perf_tally *tally, uint64_t value, uint64_t enabled_ns,
                                 uint64_t running_ns)
{
    ct_perf_reading_add(&tally->pending, (struct ct_perf_reading){ value, enabled_ns, running_ns });
    return ct_perf_tally_settle(tally);
}

Test(perf_tally, each_interval_is_scaled_by_its_own_share)
{
    struct ct_perf_tally tally = { 0 };
    cr_expect_eq(settle(&tally, 1000, 100, 100).quality, CT_EXACT);
    struct ct_interval shared = settle(&tally, 10, 100, 25);
    cr_expect_eq(shared.quality, CT_ESTIMATED);
    cr_expect_eq(ct_perf_reading_counted_ppm(shared.reading), 250000);
    cr_expect_eq(tally.total, 1040);
}

Test(perf_tally, a_counter_that_never_ran_is_missing_even_while_the_workload_sleeps)
{
    struct ct_perf_tally tally = { 0 };
    cr_expect_eq(settle(&tally, 0, 0, 0).quality, CT_EXACT);
    cr_expect_eq(settle(&tally, 0, 100, 0).quality, CT_MISSING);
    cr_expect_eq(settle(&tally, 0, 0, 0).quality, CT_MISSING);
}

Test(perf_tally, time_without_a_turn_is_estimated_at_the_next_one)
{
    struct ct_perf_tally tally = { 0 };
    cr_expect_eq(settle(&tally, 0, 100, 0).quality, CT_MISSING);
    cr_expect_eq(settle(&tally, 50, 100, 100).quality, CT_ESTIMATED);
    cr_expect_eq(tally.total, 100);
}

Test(perf_tally, time_after_the_last_turn_is_estimated_at_the_end)
{
    struct ct_perf_tally tally = { 0 };
    settle(&tally, 150, 300, 150);
    settle(&tally, 0, 100, 0);
    cr_expect_eq(ct_perf_tally_conclude(&tally), 100);
    cr_expect_eq(ct_perf_tally_conclude(&tally), 0);
}

Test(perf_tally, very_short_running_time_is_merged_with_the_next_interval)
{
    /* One event per nanosecond, except during a context switch of 2 us. */
    struct ct_perf_tally tally = {};
    cr_expect_eq(settle(&tally, 2'000, 5'000'000, 4'000).quality, CT_MISSING);
    cr_expect_eq(settle(&tally, 5'000'000, 5'000'000, 5'000'000).quality, CT_ESTIMATED);
    cr_expect_float_eq((double)tally.total, 10e6, 10e3);
}

Test(perf_tally, a_steady_rate_is_recovered_however_the_turns_fall)
{
    uint64_t seed = 5;
    for (int round = 0; round < 200; round++) {
        struct ct_perf_tally tally = { 0 };
        uint64_t rate = 1 + random_below(&seed, 5000), elapsed = 0;
        for (int i = 99; i >= 0; i--) {
            uint64_t enabled = 1 + random_below(&seed, UINT64_C(1) << 32);
            uint64_t running = i && random_below(&seed, 3) ? 0 : 1 + random_below(&seed, enabled);
            settle(&tally, rate * running, enabled, running);
            elapsed += enabled;
        }
        cr_assert_float_eq((double)tally.total, (double)(rate * elapsed), 100);
    }
}

Test(perf_tally, scaling_does_not_overflow)
{
    const uint64_t big = UINT64_C(1) << 62;
    cr_expect_eq(ct_scale_count(big + 1, big, big), big + 1);
    cr_expect_eq(ct_scale_count(big, big, big / 2), 2 * big);
    cr_expect_eq(ct_scale_count(big, big, 1), UINT64_MAX);
}
