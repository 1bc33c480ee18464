/* The limits of --fail-above, which turn a comparison into an exit status. */
#pragma once

#include "report/compare.h"

/* GLOB=PERCENT. A negative limit is one on falls. */
struct ct_gate {
    char *glob; /* for the caller to free */
    double limit_percent;
};

bool ct_gate_parse(struct ct_gate *gate, const char *text, struct ct_error *err);

typedef CT_VEC(const struct ct_change *) ct_changes;

/* Appends the changes that a gate is about. Fails if none of them can be compared. */
bool ct_gate_select(const struct ct_gate *gate, const struct ct_comparison *comparison,
                    ct_changes *selected, struct ct_error *err);

enum ct_ruling {
    CT_GATE_PASSED,
    CT_GATE_UNKNOWN, /* on one side or both */
    CT_GATE_NOISE,   /* beyond the limit, but so might identical runs be */
    CT_GATE_FAILED,
};

enum ct_ruling ct_gate_judge(const struct ct_gate *gate, const struct ct_change *change);
