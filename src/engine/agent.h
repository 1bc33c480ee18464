/*
 * One open copy of a source, and the host that it talks to. The source runs on a worker's thread
 * and fills an outbox; the main thread empties that into the model. Definitions are never dropped.
 * Samples that do not fit are counted, and the count goes in their place.
 */
#pragma once

#include "base/map.h"
#include "base/thread.h"
#include "base/vec.h"

#include <stdatomic.h>

enum ct_notice_type {
    CT_NOTICE_TRACK,    /* signal; texts: instance, parent */
    CT_NOTICE_RENAME,   /* texts: instance */
    CT_NOTICE_LABEL,    /* number; texts: label */
    CT_NOTICE_DERIVE,   /* texts: name, formula, unit */
    CT_NOTICE_PLACE,    /* number: the address */
    CT_NOTICE_FRAME,    /* texts: function, module, file; number: the line */
    CT_NOTICE_STACK,    /* number: the caller, shifted left by 32, and the code */
    CT_NOTICE_STATUS,   /* problem or NULL; texts: item */
    CT_NOTICE_ADDED,    /* problem or NULL; texts: item; number: whether it was a default */
    CT_NOTICE_SNAPSHOT, /* texts: name; number: the time */
    CT_NOTICE_IMPORT,   /* texts: the path */
    CT_NOTICE_URGENT,
};

/* Anything but samples. It owns what it points to. */
struct ct_notice {
    enum ct_notice_type type;
    uint32_t id; /* of a track or place, as the agent numbers them */
    int64_t number;
    char *texts[3];
    struct ct_signal *signal;
    struct ct_error *problem;
};

/* Consecutive samples of one track. */
struct ct_batch {
    ct_track_id track;
    uint32_t count;
};

struct ct_outbox {
    CT_VEC(struct ct_notice) notices;
    CT_VEC(struct ct_batch) batches;
    CT_VEC(struct ct_sample) samples; /* own their texts, which only events have */
    size_t bytes;
    bool has_text;
};

/* What a launched command gets beyond what we have ourselves. */
struct ct_launch_extras {
    ct_strings environment; /* NAME=VALUE */
    ct_ids fds;
};

/* What all the agents of one run share. It must outlive them. */
struct ct_agency {
    ct_strings only; /* globs; empty keeps every signal */
    _Atomic enum ct_stage stage;
    struct ct_launch_extras extras;
    int bell; /* wakes the main thread */
    _Atomic uint64_t urgent_calls, urgent_calls_met;
    _Atomic int full_outboxes;
    _Atomic bool is_finished; /* a capture has been read to its end */

    /* The first so many. Each is written before it is counted, and never again. */
    struct ct_host_finding *findings[256];
    _Atomic size_t finding_count;
};

struct ct_outlet {
    uint64_t lost;
    int64_t lost_since_ns;
    bool is_event, is_gone;
};

struct ct_agent {
    struct ct_host host;
    struct ct_source source; /* a copy, with absent members zeroed */
    struct ct_agency *agency;
    ct_strings options; /* KEY=VALUE */

    /* These belong to the thread that runs the source. */
    struct ct_map track_ids, signals_told, place_ids;
    CT_VEC(struct ct_outlet) outlets; /* by track id - 1 */
    uint64_t urgent_call;             /* its last, in the agency's count */
    int64_t every_ns;
    int poll_fd;
    bool is_brief; /* the present poll follows closely on the last */

    _Atomic int64_t busy_since_ns; /* 0 between calls */
    _Atomic int64_t settled_ns;    /* nothing earlier is still to be emitted */

    pthread_mutex_t lock; /* guards the outbox and `off` */
    ct_strings off;       /* globs of the signals that are switched off */
    struct ct_outbox outbox;
    bool has_rung;
};

/* Takes over the options. The caller fills in the host's root, pid and so on. */
struct ct_agent *ct_agent_new(const struct ct_source *source, struct ct_agency *agency,
                              ct_strings *options);
void ct_agent_free(struct ct_agent *agent);

/* For the source's thread. item and problem may be NULL. */
void ct_agent_tell(struct ct_agent *agent, enum ct_notice_type type, const char *item,
                   int64_t number, const struct ct_error *problem);
/* Makes every track unknown from now, or with CT_EDGE_GONE ends it. */
void ct_agent_interrupt(struct ct_agent *agent, enum ct_edge edge);
/* A loss is told along with its track's next sample. This is for when there will be none. */
void ct_agent_tell_losses(struct ct_agent *agent);

/* For the main thread: exchanges an empty outbox for the agent's. */
void ct_agent_swap(struct ct_agent *agent, struct ct_outbox *outbox);
/* For the main thread: tells the source which signals are switched off. */
void ct_agent_set_off(struct ct_agent *agent, const ct_strings *globs);
/* Looks in the outbox for the first bad input, less defaults. *item is borrowed, and may be NULL.
 */
bool ct_agent_find_rejection(struct ct_agent *agent, char **item, struct ct_error *err);
void ct_outbox_clear(struct ct_outbox *outbox);
void ct_outbox_fini(struct ct_outbox *outbox);
