/* Time is a signed count of nanoseconds everywhere. */
#pragma once

#include <stdint.h>
#include <time.h>

#define CT_US INT64_C(1000)
#define CT_MS INT64_C(1000000)
#define CT_SECOND INT64_C(1000000000)

/* Later than any sample, with room to add and subtract without overflow. */
#define CT_FOREVER (INT64_C(1) << 61)

static inline int64_t ct_timespec_ns(struct timespec time)
{
    return time.tv_sec * CT_SECOND + time.tv_nsec;
}

static inline struct timespec ct_timespec(int64_t ns)
{
    return (struct timespec){ .tv_sec = (time_t)(ns / CT_SECOND),
                              .tv_nsec = (long)(ns % CT_SECOND) };
}

/* -1 if there is no such clock, as for a process that has gone. */
static inline int64_t ct_clock_ns(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? ct_timespec_ns(now) : -1;
}

static inline int64_t ct_now_ns(void)
{
    return ct_clock_ns(CLOCK_MONOTONIC);
}

static inline double ct_seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

static inline void ct_sleep_ns(int64_t ns)
{
    struct timespec time = ct_timespec(ns);
    nanosleep(&time, NULL);
}
