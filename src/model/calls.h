/* The figures of a timed function in a range. */
#pragma once

#include "model/figures.h"

#define CT_CALL_BINS 24

/* Times are in nanoseconds, and NaN if unknown. */
struct ct_calls {
    bool exists;
    uint64_t count; /* of those that were timed */
    uint64_t lost;
    uint64_t
        cut_short; /* left by an exception, a longjmp or an exit; only in count, gross and net */
    uint16_t open;
    bool is_partial;   /* history has lost some detail: percentiles and period are of the rest */
    double gross, net; /* a recursive call counts once in gross; net is less timed callees */
    double min, mean, max, median, p90, p99;
    double period;      /* the mean time from one call's start to the next one's */
    int64_t longest_ns; /* when the longest call ended */
    uint32_t longest_tid;
    /* Of lengths, on a logarithmic scale from min to max. */
    uint64_t bins[CT_CALL_BINS];
};

static inline bool ct_track_is_calls(const struct ct_track *track)
{
    return track->signal->kind == CT_SPAN && ct_starts_with(track->signal->name, "func.");
}

/* Percentiles are within 1%. It heeds the CPUs of the model's focus. */
struct ct_calls ct_query_calls(struct ct_model *model, const struct ct_track *track,
                               struct ct_range range);
/* Where a bin starts; bin CT_CALL_BINS is where the last one ends. */
double ct_calls_bin_edge(const struct ct_calls *calls, size_t bin);

struct ct_call_row {
    const struct ct_track *track;
    const char *function;
    struct ct_calls calls;
};

typedef CT_VEC(struct ct_call_row) ct_call_rows;

/* Each function in focus over all threads, the one with most net time first. The caller frees. */
ct_call_rows ct_query_call_rows(struct ct_model *model, struct ct_range range);
/* The time that the probes cost the workload; NaN if there were none. */
double ct_query_call_overhead(struct ct_model *model, struct ct_range range);
