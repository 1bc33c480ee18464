/* One run: the workload, and the sources that watch it or the machine. */
#pragma once

#include "engine/firmware.h"
#include "engine/intake.h"
#include "engine/workload.h"

enum ct_purpose {
    CT_TO_SHOW,
    CT_TO_RECORD,
    CT_TO_TOTAL, /* only figures at the end are wanted */
};

struct ct_crew {
    const struct ct_settings *settings;
    struct ct_agency agency;
    struct ct_depot depot;
    struct ct_workload workload;
    struct ct_firmware firmware;
    struct ct_target *target;
    struct ct_run run;
    CT_VEC(struct ct_intake *) intakes;
    CT_VEC(struct ct_worker *) workers;
    struct ct_worker *quick_worker;
    int64_t origin_ns; /* on the monotonic clock; 0 until the run has begun */
    size_t notes_seen; /* of the catalog's, for findings to pass on to the sources */
    bool is_paused;
};

/* Opens the sources, and launches or attaches. The run goes after whatever the model holds. The
 * launch's command and extras are filled in here. The crew is to be stopped even on failure. */
bool ct_crew_start(struct ct_crew *crew, const struct ct_settings *settings, struct ct_model *model,
                   enum ct_purpose purpose, struct ct_launch launch, struct ct_error *err);
/* Takes a last reading and closes the sources. False if one is stuck: then it may still touch the
 * crew, which must not be freed. */
bool ct_crew_stop(struct ct_crew *crew);

/* Moves what the sources have emitted into the model, and brings it up to the present. */
void ct_crew_drain(struct ct_crew *crew);
/* The same after a fresh reading from every source that answers promptly. */
void ct_crew_poll_now(struct ct_crew *crew);
void ct_crew_clear_replies(struct ct_crew *crew);

/* NULL if no source of that name is open. */
struct ct_intake *ct_crew_find(const struct ct_crew *crew, const char *source);
/* Opens a built-in source if need be. The outcome comes as a reply in the depot. */
void ct_crew_add(struct ct_crew *crew, const char *source, const char *item);
void ct_crew_remove(struct ct_crew *crew, const char *source, const char *item);
/* Follows a change in settings->off or is_paused. */
void ct_crew_apply_switches(struct ct_crew *crew);
