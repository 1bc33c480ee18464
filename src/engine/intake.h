/* The main thread's side of an agent: it empties the outbox into the model. */
#pragma once

#include "engine/agent.h"
#include "engine/namer.h"
#include "engine/settings.h"
#include "model/model.h"

/* Something that an item's source has said of it. */
struct ct_reply {
    struct ct_intake *intake;
    char *item; /* NULL for the source itself */
    bool failed;
    struct ct_error problem;
};

/* Where the intakes of one run deliver, and what they leave for the engine to act on. */
struct ct_depot {
    struct ct_model *model;
    struct ct_namer *namer;
    const ct_strings *off;
    int64_t zero_ns;  /* the monotonic clock at the model's time 0 */
    int64_t floor_ns; /* in the model's time: readings taken before the run count as at its start */
    CT_VEC(struct ct_reply) replies;
    size_t snapshots;       /* that sources have taken */
    char *unsaved_snapshot; /* the latest of them, until it has been saved */
    bool is_urgent;
};

struct ct_delivery {
    struct ct_track *track;
    bool is_off;
};

struct ct_intake {
    struct ct_agent *agent;
    struct ct_worker *worker;
    const char *name;  /* of the source, in statuses */
    const char *where; /* in a settings file it was asked for, or NULL */
    bool is_optional;  /* nobody asked for it, so failing to open is not worth a word */
    bool is_asked_for; /* by name, by its items or by a rule, and not merely usual */
    bool is_private, is_late;
    uint64_t late_polls;
    ct_strings items;                  /* that have been added */
    struct ct_map item_set;            /* the same, by hash */
    CT_VEC(struct ct_delivery) routes; /* by the agent's track id - 1 */
    ct_ids places;
    struct ct_outbox spare;
};

/* Returns the time, on the monotonic clock, up to
 * which the source has delivered everything. */
int64_t ct_intake_drain(struct ct_intake *intake, struct ct_depot *depot, int64_t now_ns);
/* Looks again at which signals are switched off. True if all of them are. */
bool ct_intake_apply_off(struct ct_intake *intake, struct ct_depot *depot, int64_t now_ns);
void ct_intake_fini(struct ct_intake *intake);
