/* The vendors' own event names, through libpfm4, which is loaded by the first call here. */
#pragma once

#include "base/base.h"

struct perf_event_attr;

enum ct_lookup {
    CT_LOOKUP_FOUND,
    CT_LOOKUP_UNKNOWN, /* it is not a name of this kind */
    CT_LOOKUP_FAILED,  /* it is, but err says what is wrong with it */
};

/* *help stays valid for good. */
enum ct_lookup ct_native_encode(const char *name, struct perf_event_attr *attr, const char **help,
                                struct ct_error *err);
/* Offers every event of this machine, and each of its masks. */
bool ct_native_list(struct ct_lister *lister, struct ct_error *err);
