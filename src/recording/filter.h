/*
 * What --only leaves out of a recording's definitions, besides signals. Goals, findings, statuses
 * and the names of code all describe signals, and must go when those do.
 */
#pragma once

#include "model/model.h"

/* Set `globs` and zero the rest. With NULL or no globs it keeps everything. */
struct ct_filter {
    const ct_strings *globs;
    ct_strings dropped_names; /* of the signals that it has dropped so far */
    struct ct_map dropped_index;
};

void ct_filter_fini(struct ct_filter *filter);

static inline bool ct_filter_is_active(const struct ct_filter *filter)
{
    return filter->globs && filter->globs->count;
}

/* Whether the model is to have the signal. The rest of these judge by the signals seen so far. */
bool ct_filter_take_signal(struct ct_filter *filter, const struct ct_model *model,
                           const struct ct_signal *signal);

/* `text`, or NULL if it names something that was dropped. */
const char *ct_filter_text(const struct ct_filter *filter, const char *text);
/* The part of a finding that concerns only kept signals, for the caller to free; NULL if none does.
 * A built-in detector's evidence does not name its signals, so that detector must be run again. */
char *ct_filter_finding(const struct ct_filter *filter, const struct ct_model *model,
                        const char *kind, const char *text);
bool ct_filter_keeps_goal(const struct ct_filter *filter, const struct ct_model *model,
                          const char *rule_text);
bool ct_filter_keeps_status(const struct ct_filter *filter, const struct ct_model *model,
                            const struct ct_status *status);
/* Whether any kept signal measures the workload, and not merely the machine. */
bool ct_filter_keeps_workload(const struct ct_filter *filter, const struct ct_model *model);
