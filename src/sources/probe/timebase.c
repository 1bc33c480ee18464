#include "sources/probe/timebase.h"

#include "probe/region.h"

#include <math.h>

/* The best of a few tries, since we may be preempted between the two clocks. */
static struct ct_instant read_both(void)
{
    struct ct_instant best = { 0 };
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before = ct_ticks(true);
        int64_t ns = ct_now_ns();
        uint64_t width = ct_ticks(true) - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct ct_instant){ before + width / 2, ns };
        }
    }
    return best;
}

void ct_timebase_init(struct ct_timebase *timebase)
{
    *timebase = (struct ct_timebase){ .anchor = read_both() };
}

void ct_timebase_update(struct ct_timebase *timebase)
{
    const int64_t shortest_ns = 200 * CT_US;
    if (!timebase->settled && ct_now_ns() - timebase->anchor.ns < shortest_ns)
        ct_sleep_ns(shortest_ns);
    struct ct_instant now = timebase->now = read_both();
    int64_t elapsed_ns = now.ns - timebase->anchor.ns;
    if (timebase->settled && elapsed_ns < CT_SECOND)
        return;
    double rate = (double)elapsed_ns / (double)CT_MAX(now.cycles - timebase->anchor.cycles, 1);
    /* A suspend stops one clock and not the other, which says nothing of their rates. */
    if (!timebase->settled || fabs(rate / timebase->ns_per_cycle - 1) < 0.01)
        timebase->ns_per_cycle = rate;
    if (elapsed_ns >= CT_SECOND) {
        timebase->settled = true;
        timebase->anchor = now;
    }
}

static uint64_t ticks_now(const struct ct_timebase *timebase, bool uses_cycles)
{
    return uses_cycles ? timebase->now.cycles : (uint64_t)timebase->now.ns;
}

/* A stamp has only the low bits of its ticks, which tell ages apart for hours. */
static uint64_t age_in_ticks(const struct ct_timebase *timebase, bool uses_cycles, uint64_t stamp)
{
    uint64_t difference = ticks_now(timebase, uses_cycles) - (stamp >> CT_STAMP_TICKS_AT);
    int64_t age = (int64_t)(difference << CT_STAMP_TICKS_AT) >> CT_STAMP_TICKS_AT;
    return (uint64_t)CT_MAX(age, 0);
}

static int64_t to_ns(const struct ct_timebase *timebase, bool uses_cycles, uint64_t ticks)
{
    double ns = (double)(int64_t)ticks * (uses_cycles ? timebase->ns_per_cycle : 1);
    return (int64_t)CT_CLAMP(ns, 0, (double)timebase->now.ns);
}

int64_t ct_timebase_place(const struct ct_timebase *timebase, bool uses_cycles, uint64_t stamp)
{
    return timebase->now.ns -
           to_ns(timebase, uses_cycles, age_in_ticks(timebase, uses_cycles, stamp));
}

int64_t ct_timebase_since(const struct ct_timebase *timebase, bool uses_cycles, uint64_t began,
                          uint64_t stamp)
{
    uint64_t ended = ticks_now(timebase, uses_cycles) - age_in_ticks(timebase, uses_cycles, stamp);
    return to_ns(timebase, uses_cycles, ended - began);
}
