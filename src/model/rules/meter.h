/*
 * A meter turns the samples of an operand's tracks into levels: the values that the operand takes,
 * and when. Time passes in batches. A batch reads each track once and works out each distinct
 * operand once, however many rules name it. The levels do not depend on where batches end.
 */
#pragma once

#include "model/distribution.h"
#include "model/operand.h"
#include "model/query.h"

struct ct_level {
    ct_number value;
    int64_t time_ns;
    const struct ct_row *pulse; /* if set, the level lasts only for the instant of this sample */
};

/* What a statistic needs to know of a stretch of time. */
struct ct_gathering {
    uint64_t count;
    ct_number sum, weight, low, high;
    struct ct_distribution distribution;
};

struct ct_meter {
    /* Of the present batch. */
    CT_VEC(struct ct_level) levels;
    ct_number before, after; /* its value as the batch begins and ends */
    ct_number low, high;     /* of the known levels; low > high if there are none */

    ct_number rest; /* its value between pulses */
    const struct ct_def *def;
    enum ct_aspect aspect;
    enum ct_statistic statistic;
    bool is_running; /* a total since the start, and not over a window */
    /* Where the rule's unit is not the signal's: that unit, and what converts to it. Else NULL, 1.
     */
    const char *unit;
    double scale;
    bool was_known;
    bool is_estimate; /* samples were lost or estimated, or their detail is gone */
    int64_t window_ns;
    double percentile;
    const char *text; /* borrowed from the operand */
    CT_VEC(struct ct_meter_tap) taps;

    /* A window is two halves, and moves on by one at each tick. */
    struct ct_gathering halves[2], whole;
    int64_t tick_ns, began_ns, alive_since_ns;
    int64_t sampled_ns, pause_ns; /* the latest sample's time, and the pause before it */
    ct_number latest;
    bool is_held;          /* its statistic weighs each value by the time until the next sample */
    int64_t held_until_ns; /* `latest` has been weighed up to this time */
};

/* All the meters on one model. Start with the model and with a batch that ends at the start. */
struct ct_meters {
    struct ct_model *model;
    int64_t start_ns;
    struct ct_range batch;
    CT_VEC(struct ct_meter *) list;
    CT_VEC(struct ct_lead *) leads;
    struct ct_map by_key, lead_by_track;
};

void ct_meters_fini(struct ct_meters *meters);

/* The meter of an operand on one track, or with NULL on all the tracks that it picks, pooled. With
 * `smooths`, a rate is taken over the window and not from sample to sample. Without `over_ns` a
 * window is a second, and a total runs from the start. */
struct ct_meter *ct_meters_find(struct ct_meters *meters, const struct ct_operand *operand,
                                const struct ct_track *track, int64_t over_ns, bool smooths);
/* Adds a track to a meter's pool, unless it is there. */
void ct_meters_tap(struct ct_meters *meters, struct ct_meter *meter, const struct ct_track *track);
/* Where a track's samples will be during each batch from the next one on. */
const ct_rows *ct_meters_follow(struct ct_meters *meters, const struct ct_track *track);
/* Works out the levels of the next batch. */
void ct_meters_advance(struct ct_meters *meters, int64_t to_ns);
/* Where the next batch of a pass over recorded history ends, so that it fits in memory. */
int64_t ct_meters_next_end(struct ct_meters *meters, int64_t end_ns);

/* NULL if it has not so many. */
const struct ct_track *ct_meter_track(const struct ct_meter *meter, size_t index);
/* Whether anything is known of it so far: a sample, or an interval that spans the range. */
bool ct_meter_has_data(const struct ct_meters *meters, const struct ct_meter *meter);
/* Its statistic over all the time so far. */
ct_number ct_meter_overall(const struct ct_meters *meters, const struct ct_meter *meter);
/* Whether what it measured over that time is an estimate. Without a statistic, `leaning` says which
 * extreme matters: the minimum if positive, the maximum if negative, and both if 0. */
bool ct_meter_is_estimate(const struct ct_meters *meters, const struct ct_meter *meter,
                          int leaning);
