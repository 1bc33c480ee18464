/*
 * What is known of a run or a recording. Sources and files both fill it through ct_model_feed, so
 * live and replay are one path. Times count from its start; only a log's backlog comes earlier.
 * It belongs to one thread.
 */
#pragma once

#include "base/clock.h"
#include "model/focus.h"
#include "model/history.h"

/* Times after from_ns, up to and including to_ns. */
struct ct_range {
    int64_t from_ns, to_ns;
};

/* Longer texts are cut. */
#define CT_MAX_TEXT 4096

/* What the stream remembers of a track. */
struct ct_inlet {
    struct ct_point last;
    bool started;
    bool has_raw; /* a counter has a reading to take the next one from */
    uint16_t state_count;
    uint64_t raw;
    /* The values that a state has had. Most are small, and take a bit each: there is one of these
     * for every thread that ever lived. */
    uint64_t small_states;
    struct ct_map *large_states; /* may be NULL */
};

struct ct_model {
    struct ct_catalog catalog;
    struct ct_history history;
    int64_t end_ns; /* the latest time that is known */
    bool cut;       /* a recording that was not closed: still being written, or cut short */
    CT_VEC(struct ct_inlet) inlets; /* by track id */
    CT_VEC(struct ct_derived *) derived;
    struct ct_map derived_index;    /* by name */
    struct ct_diagnosis *diagnosis; /* NULL if no rules are being applied */
    struct ct_focus focus;
};

struct ct_model *ct_model_new(void);
void ct_model_free(struct ct_model *model);

/* Adds a track's next samples, with shift_ns added to their times. Counters become totals since
 * their first sample, across wraps and resets; states lose their repeats and are pooled; spans
 * get their depth. */
void ct_model_feed(struct ct_model *model, const struct ct_track *track,
                   const struct ct_sample *samples, size_t count, int64_t shift_ns);
/* Marks a track as unknown from this time on, or with CT_EDGE_GONE as ended, unless it is so. */
void ct_model_interrupt(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                        enum ct_edge edge);

/* Fails if one of the globs of that option matches no signal. */
bool ct_model_check_globs(const struct ct_model *model, const char *option, const ct_strings *globs,
                          struct ct_error *err);

/* All of it, backlog included. */
static inline struct ct_range ct_model_range(const struct ct_model *model)
{
    return (struct ct_range){ -CT_FOREVER, model->end_ns };
}

static inline int64_t ct_range_length_ns(struct ct_range range)
{
    return CT_MAX(range.to_ns - CT_MAX(range.from_ns, 0), 0);
}

/* The part of the model that the run at this index covers. */
struct ct_range ct_model_run_range(const struct ct_model *model, size_t index);
/* The last snapshot at or before a time, or NULL. */
struct ct_note *ct_latest_snapshot(const struct ct_model *model, int64_t time_ns);
/* A snapshot's name, a time such as "2.5s", "-1s" before the end, "start" or "end". */
bool ct_model_find_time(const struct ct_model *model, const char *text, int64_t *time_ns,
                        struct ct_error *err);
/* What follows the @ of a RANGE: "TO" or "FROM..TO", where either end may be left out. */
bool ct_model_find_range(const struct ct_model *model, const char *text, struct ct_range *range,
                         struct ct_error *err);
