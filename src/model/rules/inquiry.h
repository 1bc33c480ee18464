/* What the parts of a diagnosis share. Private to this folder. */
#pragma once

#include "model/rules/diagnosis.h"
#include "model/rules/judge.h"

/* One of the user's rules, and what has come of it. */
struct ct_sentry {
    struct ct_rule rule;
    struct ct_judge judge;
    struct ct_diagnosis *diagnosis;
    int64_t told_ns;             /* when it last made a finding; -CT_FOREVER before that */
    int64_t first_ns, missed_ns; /* of a goal's misses; the latter lacks any that still last */
    uint64_t misses;
};

struct ct_notebook; /* a detective's own state, for it to define */

/* A built-in rule. Its notebook starts as `size` zero bytes. */
struct ct_detective {
    size_t size;
    bool (*wants)(const struct ct_track *track);
    /* Gets the samples of those tracks in order of time. */
    void (*take)(struct ct_diagnosis *diagnosis, struct ct_notebook *notebook,
                 const struct ct_row *row);
    /* All the samples up to this time have been taken. These two may be NULL. */
    void (*pass)(struct ct_diagnosis *diagnosis, struct ct_notebook *notebook, int64_t time_ns);
    void (*fini)(struct ct_notebook *notebook);
};

extern const struct ct_detective ct_wait_detective, ct_unit_detective, ct_crash_detective,
    ct_error_detective;

struct ct_diagnosis {
    struct ct_model *model;
    struct ct_meters meters;
    CT_VEC(struct ct_sentry *) sentries; /* the goals come first */
    size_t goals;
    ct_strings stages;
    bool keeps_private, is_eager;
    bool is_silent; /* only verdicts are wanted */
    CT_VEC(struct ct_firing) firings;

    CT_VEC(struct ct_inquiry) inquiries; /* one for each detective */
    size_t tracks_seen, notes_seen;
    struct ct_map findings, findings_of_kind;
};

/* A finding's text as it is being written. */
struct ct_draft {
    FILE *out;
    char *text;
    size_t length;
};

FILE *ct_draft_begin(struct ct_draft *draft);
/* Makes it a finding, unless the catalog has that one already or too many of its kind. Returns its
 * id among the notes, or 0. */
uint32_t ct_draft_file(struct ct_draft *draft, struct ct_diagnosis *diagnosis, const char *kind,
                       int64_t time_ns);
/* Adds to a finding that the trouble ended, after lasting until this time. */
void ct_finding_close(struct ct_diagnosis *diagnosis, uint32_t id, int64_t time_ns);

static inline bool ct_may_quote(const struct ct_diagnosis *diagnosis, const struct ct_def *def)
{
    return diagnosis->keeps_private || !(def->signal.flags & CT_PRIVATE);
}

/* What the judge of each kind of rule calls. */
void ct_goal_missed(const struct ct_alarm *alarm);
void ct_goal_regained(const struct ct_alarm *alarm);
void ct_trigger_fired(const struct ct_alarm *alarm);
void ct_heartbeat_stopped(const struct ct_alarm *alarm);

static inline struct ct_sentry *ct_sentry_of(const struct ct_alarm *alarm)
{
    return ct_container_of(alarm->judge, struct ct_sentry, judge);
}

/* Whether a goal is judged once, over the whole run. */
bool ct_goal_is_overall(const struct ct_rule *rule);
/* When the sample came that took a `min` or a `max` over its limit, in the window that ends at this
 * time. CT_FOREVER for any other goal, or if the samples are gone. */
int64_t ct_goal_find_breach(const struct ct_sentry *sentry, const struct ct_case *in,
                            int64_t end_ns);

/* Writes an alarm's evidence after its headline, if it has any that may be quoted. */
void ct_alarm_describe(const struct ct_alarm *alarm, FILE *out);

/* A change in one meter's signal, and what came with it. */
struct ct_onset {
    struct ct_range before, after;
    double from, to; /* in the meter's terms, or NaN where they are not its mean */
};

/* Finds the change that the window ending at this time shows. */
struct ct_onset ct_onset_find(struct ct_model *model, const struct ct_meter *meter,
                              int64_t time_ns);
/* Writes the other signals that changed with it, as evidence. */
void ct_onset_describe(struct ct_diagnosis *diagnosis, const struct ct_onset *change,
                       const struct ct_def *except, FILE *out);

/* Writes which stage limits the pipeline in a range, and every stage's shares. */
void ct_pipeline_describe(const struct ct_diagnosis *diagnosis, struct ct_range range, FILE *out);
bool ct_pipeline_check(const struct ct_diagnosis *diagnosis, struct ct_error *err);

/* Writes the state that each of the workload's threads was in, as evidence. */
void ct_threads_describe(struct ct_model *model, int64_t time_ns, FILE *out);
