#include "sources/perf/tally.h"

#include "probe/generic.h"

/* Running time includes a few microseconds of context switch in which nothing is counted, so
 * scaling up a very short running time would underestimate the whole interval. */
static bool can_scale(uint64_t enabled_ns, uint64_t running_ns)
{
    constexpr uint64_t min_running_ns = 200'000;
    constexpr uint64_t max_factor = 10;
    return running_ns >= min_running_ns || (running_ns && enabled_ns <= running_ns * max_factor);
}

struct ct_interval ct_perf_tally_settle(struct ct_perf_tally *tally)
{
    if (tally->unread) {
        tally->unread = false;
        return (struct ct_interval){ .quality = CT_MISSING };
    }
    struct ct_perf_reading reading = tally->pending;
    bool disturbed = tally->disturbed;
    tally->pending = (struct ct_perf_reading){ 0 };
    tally->disturbed = false;

    if (!can_scale(reading.enabled_ns + tally->owed_ns, reading.running_ns)) {
        tally->owed_ns += reading.enabled_ns;
        tally->pending.value = reading.value;
        tally->pending.running_ns = reading.running_ns;
        /* A workload that slept throughout was not enabled either, and truly did nothing. */
        bool slept = !reading.enabled_ns && (tally->covered_ns || !tally->owed_ns);
        return (struct ct_interval){ .quality = !slept           ? CT_MISSING
                                                : tally->owed_ns ? CT_ESTIMATED
                                                                 : CT_EXACT };
    }
    reading.enabled_ns += tally->owed_ns;
    tally->owed_ns = 0;
    tally->covered_ns += reading.enabled_ns;
    uint64_t gain = ct_scale_count(reading.value, reading.enabled_ns, reading.running_ns);
    gain = CT_MIN(gain, UINT64_MAX - tally->total);
    tally->total += gain;
    bool estimated = disturbed || reading.running_ns < reading.enabled_ns;
    return (struct ct_interval){ estimated ? CT_ESTIMATED : CT_EXACT, .gain = gain,
                                 .reading = reading };
}

uint64_t ct_perf_tally_conclude(struct ct_perf_tally *tally)
{
    if (!tally->covered_ns)
        return 0;
    uint64_t before = tally->total;
    tally->total = ct_scale_count(before, tally->covered_ns + tally->owed_ns, tally->covered_ns);
    tally->total = CT_MAX(tally->total, before + tally->pending.value);
    tally->pending = (struct ct_perf_reading){};
    tally->covered_ns += tally->owed_ns;
    tally->owed_ns = 0;
    return tally->total - before;
}

int64_t ct_perf_reading_counted_ppm(struct ct_perf_reading reading)
{
    if (reading.running_ns >= reading.enabled_ns)
        return 1000000;
    return (int64_t)(1e6 * (double)reading.running_ns / (double)reading.enabled_ns);
}
