/* Deals counters into groups, and keeps the groups open as the scope changes.
 *
 * Fewer groups are cheaper to read, so whatever fits on a PMU at once is one group. Beyond that the
 * kernel takes the groups in turn, and each bundle of events that belong together is a group. */
#pragma once

#include "sources/perf/group.h"

typedef CT_VEC(struct ct_event *) ct_events;

struct ct_schedule {
    struct ct_host *host;
    struct ct_perf_scope scope;
    ct_events events; /* owned */
    CT_VEC(struct ct_group *) groups;
    ct_strings split_items; /* those told that their group was split */
    int64_t surveyed_ns, survey_every_ns, polled_ns;
    bool stopped;

    size_t counters_in_use, counters_free;
    ct_track_id use_track;
};

/* Drops the events that have no users, and opens those that are new. Events with the same `bundle`
 * are kept together where the PMU allows. */
void ct_schedule_arrange(struct ct_schedule *schedule);
void ct_schedule_poll(struct ct_schedule *schedule);
void ct_schedule_enable(struct ct_schedule *schedule, bool enable);
void ct_schedule_fini(struct ct_schedule *schedule);
