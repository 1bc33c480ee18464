/*
 * A track at one end of a range. A polled counter or an averaged gauge describes intervals, and an
 * end of a range usually splits one. The range then gets the part of the interval that it covers,
 * at a constant rate. Reports, goals and exports all take their ends from here, so they agree.
 */
#pragma once

#include "model/query.h"

struct ct_boundary {
    int64_t time_ns;
    struct ct_point before; /* the last point at or before time_ns; CT_MISSING if there is none */
    struct ct_point after;  /* the next point; CT_MISSING if there is none */
    /* Both points are known, and `before` is neither at time_ns nor the poll of a snapshot there.
     */
    bool splits_interval;
};

/* Whether a signal's figures depend on how an end of a range splits an interval. */
static inline bool ct_is_interpolated(const struct ct_signal *signal)
{
    return ct_looks_back(signal) && !ct_is_traced_counter(signal);
}

struct ct_boundary ct_boundary_make(const struct ct_catalog *catalog,
                                    const struct ct_signal *signal, struct ct_point before,
                                    struct ct_point after, int64_t time_ns);
struct ct_boundary ct_query_boundary(struct ct_model *model, const struct ct_track *track,
                                     int64_t time_ns);

/* The sample that starts a copy of a range at the boundary. Returns how many times to add it. */
size_t ct_boundary_get_start(const struct ct_boundary *boundary, const struct ct_signal *signal,
                             struct ct_sample *sample);
/* The sample that ends a copy of a range at the boundary. False if it needs none. */
bool ct_boundary_get_end(const struct ct_boundary *boundary, const struct ct_signal *signal,
                         struct ct_sample *sample);

/* What a counter gained between `before` and time_ns. Requires splits_interval. */
ct_number ct_boundary_get_gain(const struct ct_boundary *boundary);
