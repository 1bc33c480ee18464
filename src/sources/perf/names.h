/* From an event's name, in any of the ways that perf or libpfm4 spell it, to its encodings. */
#pragma once

#include "sources/perf/pmu.h"

struct ct_event_spec {
    char *name; /* as typed, or as its name= term says */
    char *help;
    char *unit;       /* or NULL */
    double scale;     /* from counts to the unit */
    bool kernel_only; /* it never happens in user mode */
    /* One for each type of core of a hybrid CPU, or each copy of an uncore unit. They add up. */
    CT_VEC(struct ct_encoding) encodings;
};

struct ct_event_names {
    const char *root;
    struct ct_pmus pmus;
    const ct_strings *others; /* further valid names, to suggest for a mistyped one; or NULL */
    bool no_suggestions;      /* a failure is expected, and not worth a search */
};

bool ct_event_spec_parse(struct ct_event_spec *spec, const struct ct_event_names *names,
                         const char *name, struct ct_error *err);
void ct_event_spec_fini(struct ct_event_spec *spec);

/* Appends the tracepoints that a pattern such as sched:* matches, or else the name itself. */
void ct_event_names_expand(const struct ct_event_names *names, const char *name, ct_strings *found);
/* Offers every event. False if libpfm4's had to be left out. */
bool ct_event_names_list(const struct ct_event_names *names, struct ct_lister *lister,
                         struct ct_error *err);
