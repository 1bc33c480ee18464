/*
 * Libraries that are opened only when a run needs them, because loading them costs every other
 * run megabytes and milliseconds. List the functions once:
 *
 *     #define PFM_CALLS(X) X(pfm_initialize) X(pfm_strerror)
 *     CT_LIBRARY(pfm, "libpfm.so.4", "libpfm4", PFM_CALLS);
 *
 * and after ct_library_load(&pfm_library, err) call pfm.pfm_initialize(), with its real type.
 */
#pragma once

#include "base/base.h"

struct ct_library {
    const char *soname;
    const char *package; /* Debian's name for it, for the remedy */
    const char *names;   /* the functions, each followed by a NUL */
    void **slots;        /* where their addresses go, in the same order */
    bool loaded;
};

#define CT_LIBRARY_SLOT(name) typeof(name) *(name);
#define CT_LIBRARY_NAME(name) #name "\0"
#define CT_LIBRARY(table, soname, package, calls)                                         \
    static struct {                                                                       \
        calls(CT_LIBRARY_SLOT)                                                            \
    }(table);                                                                             \
    static struct ct_library table##_library = { soname, package, calls(CT_LIBRARY_NAME), \
                                                 (void **)&(table), false }

/* Safe to call again, and from any thread. A library stays loaded. */
bool ct_library_load(struct ct_library *library, struct ct_error *err);
