/* Reading one track's history. A query's callbacks must not start another query, or feed. */
#pragma once

#include "model/model.h"

/* Passes over a range in order of time, using the coarsest summaries that will do. */
struct ct_walk {
    struct ct_range range;
    /* Summaries up to this long are good enough. CT_RAW asks for samples only. */
    int64_t grain_ns;
    /* If set, so is any summary that starts after this time. */
    int64_t horizon_ns;
    /* Each returns false to end the walk. Texts and tallies last only for the call. */
    bool (*samples)(struct ct_walk *walk, const struct ct_sample *samples, size_t count);
    /* May be NULL. A summary that is too long, or sticks out of the range, is passed only if its
     * detail is gone, and then is_coarse is set. */
    bool (*summary)(struct ct_walk *walk, const struct ct_summary *summary);
    /* Where a stored summary lacks integrals, they are computed from its samples, not estimated. */
    bool needs_exact_integrals;
    bool is_coarse; /* some detail was gone */
};

#define CT_RAW INT64_C(-1)

void ct_query_walk(struct ct_model *model, const struct ct_track *track, struct ct_walk *walk);

/* The track's last point at or before a time. False if it had not begun. */
bool ct_query_point(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                    struct ct_point *point);

/* The track's first point after a time. False if there is none, or its detail is gone. */
bool ct_query_next_point(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                         struct ct_point *point);

/* A sample that is known by its track, and owns its text. */
struct ct_row {
    const struct ct_track *track;
    struct ct_sample sample;
};

typedef CT_VEC(struct ct_row) ct_rows;

void ct_rows_clear(ct_rows *rows);
void ct_rows_free(ct_rows *rows);
/* Puts rows in order of time, and keeps the order of each track's own. */
void ct_rows_sort(ct_rows *rows);

/* Appends the samples in a range. False if the detail of some part of it is gone. */
bool ct_query_rows(struct ct_model *model, const struct ct_track *track, struct ct_range range,
                   ct_rows *rows);
/* Appends the last `most` samples at or before a time, oldest first. */
void ct_query_latest(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                     size_t most, ct_rows *rows);

/* What a track did in a range, from its last point before it. The caller finishes with
 * ct_summary_fini. */
struct ct_summary ct_query_summary(struct ct_model *model, const struct ct_track *track,
                                   struct ct_range range);
