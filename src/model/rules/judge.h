/*
 * Follows one rule through time, and tells when it is in alarm: when a trigger's condition is true,
 * a goal's is false, or a heartbeat is still. A rule that names no instance of a signal takes
 * `all`, or failing that has a case for each instance. So has one that gives a pattern.
 */
#pragma once

#include "base/units.h"
#include "model/rules/meter.h"
#include "model/rules/rule.h"

/* The rule as it applies to one instance. */
struct ct_case {
    const struct ct_track *like; /* a track of that instance; NULL if the rule has only one case */
    struct ct_meter **meters;    /* by operand, as are the values */
    ct_number *values, *memory;
    struct ct_evaluation now;
    int64_t since_ns; /* when it was first in alarm; CT_FOREVER while it is not */
    bool is_raised;   /* it has been so for long enough */
    bool has_held;    /* it has been known not to be in alarm */
};

struct ct_alarm {
    struct ct_judge *judge;
    const struct ct_case *in;
    int64_t time_ns;
    const struct ct_row *pulse; /* the event or span that raised it, or NULL */
};

/* Start with the rule, the meters and the callbacks, any of which may be NULL. */
struct ct_judge {
    const struct ct_rule *rule;
    struct ct_meters *meters;
    void (*raised)(const struct ct_alarm *alarm);
    void (*cleared)(const struct ct_alarm *alarm);

    CT_VEC(struct ct_case) cases;
    bool was_known;
    /* Where a goal came nearest to being missed, or was missed by most. */
    struct ct_evaluation worst;
    const struct ct_track *worst_like;

    struct ct_map bound; /* the tracks whose instance has a case */
    uint64_t revision;   /* of the catalog, when it was last searched */
    bool is_settled;     /* no further track can matter */
};

void ct_judge_fini(struct ct_judge *judge);
/* Before each batch of the meters: takes on the tracks that have appeared. */
void ct_judge_bind(struct ct_judge *judge);
/* After it: goes through their levels. */
void ct_judge_advance(struct ct_judge *judge);

/* Whether a comes nearer than b to missing a goal, or misses it by more. */
bool ct_is_worse(const struct ct_rule *rule, struct ct_evaluation a, struct ct_evaluation b);

/* An operand's value in the unit of its signal. */
struct ct_shown ct_show_metered(const struct ct_meter *meter, ct_number value);
/* What the operands of a case are worth: "rate(probe.frames) was 42 /s". For the caller to free. */
char *ct_case_describe(const struct ct_rule *rule, const struct ct_case *in,
                       const ct_number *values);

/* The first or the last time in a range at which a trigger would fire, less its hold-off. */
bool ct_rule_search(struct ct_model *model, const struct ct_rule *rule, struct ct_range range,
                    bool wants_last, int64_t *time_ns);
