/*
 * From signals to conclusions. A diagnosis follows a model's watermark with the user's rules and
 * the built-in ones, and leaves findings and snapshots in its catalog. It reads nothing but the
 * model, so it concludes the same live and from a recording.
 */
#pragma once

#include "base/evidence.h"
#include "model/model.h"
#include "model/rules/rule.h"

/* What the user asks of it. The texts are borrowed for the call that they are given to. */
struct ct_brief {
    ct_strings rules[CT_RULE_KINDS];
    ct_strings stages;  /* of a pipeline, in order */
    bool keeps_private; /* findings may quote signals that are kept out of files by default */
};

static inline bool ct_brief_is_empty(const struct ct_brief *brief)
{
    return !brief->rules[CT_GOAL].count && !brief->rules[CT_TRIGGER].count &&
           !brief->rules[CT_HEARTBEAT].count && !brief->stages.count;
}

/* A mistake in what the user asked. */
struct ct_slip {
    struct ct_error problem;
    const char *rule; /* NULL for a stage */
    size_t at;        /* where in the rule */
};

/* False if one of its rules does not parse. */
bool ct_brief_check(const struct ct_brief *brief, struct ct_slip *slip);
/* Appends the signals that it needs. */
void ct_brief_name_signals(const struct ct_brief *brief, ct_strings *names);

/* Gives the model a diagnosis that starts after from_ns, in place of any that it had. */
bool ct_diagnosis_start(struct ct_model *model, const struct ct_brief *brief, int64_t from_ns,
                        struct ct_error *err);
void ct_diagnosis_free(struct ct_diagnosis *diagnosis);
/* Says that every sample up to this time is there. It may put the work off, to do more at once. */
void ct_diagnosis_advance(struct ct_diagnosis *diagnosis, int64_t watermark_ns);
/* The time up to which the work has been done. */
int64_t ct_diagnosis_judged_ns(const struct ct_diagnosis *diagnosis);
/* Does all the work up to the end of a run or a range, and sums it up. */
void ct_diagnosis_conclude(struct ct_diagnosis *diagnosis, struct ct_range range);
/* The whole of the above for a recording. Unless the brief has goals, it takes those that the
 * recording was made with. With nothing to judge it does nothing: the findings are in the file. */
bool ct_diagnose_recording(struct ct_model *model, const struct ct_brief *brief,
                           struct ct_range range, struct ct_error *err);

/* False if a trigger, a heartbeat or a stage names what is not there. Such a goal is just not met.
 */
bool ct_diagnosis_check(const struct ct_diagnosis *diagnosis, struct ct_slip *slip);

/* ---- Triggers ---- */

struct ct_firing {
    int64_t time_ns;
    int64_t complete_ns; /* when the history after it has been gathered */
    size_t snapshot;     /* an index of the catalog's notes */
    enum ct_sequel sequel;
};

/* Takes the next firing that is complete by this time. */
bool ct_diagnosis_take_firing(struct ct_diagnosis *diagnosis, int64_t time_ns,
                              struct ct_firing *firing);
/* Whether a trigger holds or stops, and so should be looked at on every poll. */
bool ct_diagnosis_is_eager(const struct ct_diagnosis *diagnosis);

/* ---- Goals ---- */

/* How a goal stands. Unknown numbers are NaN. */
struct ct_standing {
    const char *rule;
    bool is_met;
    bool is_known;          /* if not, it is not met */
    bool is_estimate;       /* samples are lost, estimated or summarised, or may miss a peak */
    ct_number value, limit; /* the sides of a comparison, overall or else at their worst */
    int64_t first_ns;       /* when it was first out of bounds, or CT_FOREVER */
    int64_t missed_ns;      /* for how long in all */
    char text[640];         /* by how much and when */
    struct ct_slip slip;    /* if its rule is set, the goal names what is not there */
};

static inline const char *ct_standing_word(const struct ct_standing *standing)
{
    return standing->is_met ? "met" : standing->is_known ? "missed" : "not met";
}

/* The model need not have a diagnosis. */
size_t ct_goal_count(const struct ct_model *model);
struct ct_standing ct_goal_standing(const struct ct_model *model, size_t index);
bool ct_goals_are_met(const struct ct_model *model);

/* Appends the headline and each piece. */
void ct_finding_split(ct_strings *lines, const char *text);

/* Whether it tells of a fault, and not merely of what the user asked to be told. */
static inline bool ct_finding_is_grave(const struct ct_note *note)
{
    return !ct_streq(note->name, "trigger") && !ct_streq(note->name, "bottleneck");
}
