/* Named sets of events and the ratios between them, from sets.ini and the user's additions. */
#pragma once

#include "base/vec.h"

struct ct_event_set {
    char *name, *help;
    ct_strings events;
    ct_strings extras; /* those whose absence is not worth a word */
};

struct ct_ratio {
    char *name, *unit, *formula;
    ct_strings events; /* those that the formula names */
};

struct ct_event_sets {
    CT_VEC(struct ct_event_set) sets;
    CT_VEC(struct ct_ratio) ratios;
    ct_strings names;
};

/* Reads the built-in sets, the user's sets.ini if there is one, and then path unless it is NULL.
 * Whatever the outcome, call ct_event_sets_fini. */
bool ct_event_sets_load(struct ct_event_sets *sets, const char *path, struct ct_error *err);
void ct_event_sets_fini(struct ct_event_sets *sets);
/* In any case; NULL if there is none. */
struct ct_event_set *ct_event_sets_find(const struct ct_event_sets *sets, const char *name);
