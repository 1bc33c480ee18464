/* An event that is being counted: its counters, its total at each site, and its tracks. */
#pragma once

#include "sources/perf/names.h"
#include "sources/perf/scope.h"
#include "sources/perf/tally.h"

/* One encoding of an event that the kernel has agreed to count. */
struct ct_counter {
    struct ct_event *event;
    struct ct_encoding encoding;
    struct ct_group *group; /* NULL until it is arranged */
    int trial_fd;           /* see ct_event_new */

    /* A hybrid CPU's total for this type of core. */
    uint64_t raw_gain, total;
    ct_track_id track;
};

/* An event at one site. */
struct ct_event_row {
    struct ct_perf_tally tally;
    uint32_t readers; /* open descriptors that feed it */
    bool announced;
    ct_track_id track;
};

struct ct_event {
    struct ct_event_spec spec;
    char *signal_name, *item, *caveat;
    CT_VEC(struct ct_counter) counters;
    CT_VEC(struct ct_event_row) rows; /* by site */
    bool hybrid;                      /* its counters are one for each type of core */
    bool follows_threads; /* hybrid, and counted in threads that move between those types */
    bool on_every_core_type;
    bool incomplete; /* some of its counters could not be opened */
    bool announced;
    uint64_t total;
    ct_track_id track;
    size_t users, bundle;
};

/* Takes over spec, and finds out whether the kernel will count it, in user mode if not in full.
 * The trial descriptors stay open until the real ones are: closing the last event of a kind makes
 * the kernel patch itself, and wait. leader is the head of its {group}, or NULL. */
struct ct_event *ct_event_new(struct ct_event_spec *spec, const struct ct_perf_scope *scope,
                              const struct ct_pmus *pmus, const struct ct_event *leader,
                              struct ct_error *err);
void ct_event_free(struct ct_event *event);

struct ct_event_row *ct_event_row_at(struct ct_event *event, uint32_t site);
/* Credits a site with what one counter has counted there. */
void ct_counter_credit(struct ct_counter *counter, uint32_t site, struct ct_perf_reading step);

/* Declares its signal as part of an item. False if the user has excluded it. */
bool ct_event_declare(struct ct_event *event, struct ct_host *host, const char *item);
/* Starts the tracks of what has just been opened, at since_ns. */
void ct_event_announce(struct ct_event *event, struct ct_host *host,
                       const struct ct_perf_scope *scope, int64_t since_ns);
/* Ends an interval, and emits every total. */
void ct_event_publish(struct ct_event *event, struct ct_host *host,
                      const struct ct_perf_scope *scope);
/* After the last interval: adds an estimate for the time since its last turn. */
void ct_event_conclude(struct ct_event *event, struct ct_host *host,
                       const struct ct_perf_scope *scope);
void ct_event_withdraw(struct ct_event *event, struct ct_host *host);
