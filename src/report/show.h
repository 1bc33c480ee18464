/* Figures as words, the same in reports and on the screen. */
#pragma once

#include "model/figures.h"

/* "1,234,567". */
struct ct_shown ct_show_count(ct_number count);
/* A plain count in full, and any other total with a prefix and its unit. */
struct ct_shown ct_show_total(ct_number total, const char *unit);
/* Puts ~ before an estimate. */
struct ct_shown ct_show_marked(struct ct_shown shown, enum ct_quality quality);
/* A track's last value. That of a sampled signal is marked, being only the last that was seen. */
struct ct_shown ct_show_last(const struct ct_def *def, ct_number value);
struct ct_shown ct_show_share(ct_number part, ct_number whole);
/* The wall clock so long after a run's start. A file's figures may be anything, so this wraps. */
static inline int64_t ct_wall_ns(const struct ct_run *run, int64_t since_start_ns)
{
    return (int64_t)((uint64_t)run->wall_ns + (uint64_t)since_start_ns);
}

/* "2027-01-04 08:51:04 UTC". */
struct ct_shown ct_show_date(int64_t wall_ns);
/* For qsort over ct_tallies. */
int ct_longest_tally_first(const void *left, const void *right);
/* A state's value as a number; NaN for the pool of others. */
ct_number ct_state_number(const struct ct_signal *signal, int64_t value);
/* A state's label in full, or its value. For the caller to free. */
char *ct_state_name(const struct ct_def *def, int64_t value);
