/* A model that a test fills by hand, and what the rules make of it. */
#pragma once

#include "model/rules/diagnosis.h"
#include "support/screen.h"

#include <criterion/criterion.h>

#define GAUGE .kind = CT_GAUGE, .type = CT_SIGNED
#define POLL_NS (100 * CT_MS)

extern struct ct_model *model;
extern struct ct_brief brief;
extern char *told; /* the latest judgement */

void judging_set_up(void);
void judging_tear_down(void);

/* Judges the model afresh, in steps of this length, and returns a line for each finding and goal.
 */
const char *judge_by(int64_t step_ns);
/* The same, and checks that the outcome does not depend on how time was cut up. */
const char *judge(void);

/* A counter that is polled for six seconds, and changes its rate after three. */
void polled_counter(const struct ct_track *track, uint64_t before, uint64_t after);
struct ct_track *labelled_lane(const char *name, const char *instance, const char *parent,
                               const char *const *labels, int count);
