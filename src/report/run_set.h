/* The runs, or parts of runs, that make up one side of a comparison or a report of repeats. */
#pragma once

#include "base/units.h"
#include "model/model.h"

struct ct_stretch {
    struct ct_model *model;
    struct ct_range range;
};

/* One stretch for each run of a side. */
typedef CT_VEC(struct ct_stretch) ct_side;

/* Adds a range to a side, split where its runs begin. */
void ct_side_add(ct_side *side, struct ct_model *model, struct ct_range range);

/* The first run whose command failed by itself within the side, or NULL. */
const struct ct_run *ct_side_find_failure(const ct_side *side);
/* "exit status 1", or "exit status 139 (SIGSEGV)". */
struct ct_shown ct_format_exit_status(const struct ct_run *run);

/* The run that a stretch of a side lies in. */
const struct ct_run *ct_stretch_run(const struct ct_stretch *stretch);
/* Whether it is all of a command that ran to completion, or all of an imported profile. */
bool ct_stretch_is_complete(const struct ct_stretch *stretch);
/* Its length. For all of a launched command that is the command's own wall time, which leaves out
 * the poll after its exit. */
int64_t ct_stretch_duration_ns(const struct ct_stretch *stretch);
