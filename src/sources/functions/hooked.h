/* Calls in programs built with -finstrument-functions: the reader of probe/hooks.h. The workload
 * can write anything there, so each field is checked before it is used. */
#pragma once

#include "sources/functions/timing.h"
#include "sources/probe/timebase.h"

/* Start with `timing` and `identify` set, an fd of -1, and the rest zeroed. */
struct ct_hooked {
    struct ct_timing *timing;
    /* The id of the timed function at an address of a file, or 0. */
    uint32_t (*identify)(struct ct_hooked *hooked, const char *path, uint64_t address);
    int fd;
    struct ct_hooks_region *region;
    struct ct_timebase timebase;
    CT_VEC(struct ct_hook_cursor) cursors;
    CT_VEC(struct ct_hook_verdict) verdicts; /* by the program's id */
    uint32_t losses;
    int64_t sought_ns;
};

/* Makes the region that a command about to be launched will inherit. */
void ct_hooked_prepare(struct ct_hooked *hooked, struct ct_host *host);
/* Looks for a running program's own, unless there is one already. */
void ct_hooked_seek(struct ct_hooked *hooked);
/* Tells the program to write no more. */
void ct_hooked_stop(struct ct_hooked *hooked);
void ct_hooked_fini(struct ct_hooked *hooked);

/* Says that the chosen functions have changed, and whether any could be in such a program. */
void ct_hooked_choose(struct ct_hooked *hooked, bool is_wanted);
/* Reads at most so many records, and returns how many it did. */
size_t ct_hooked_drain(struct ct_hooked *hooked, size_t most);
