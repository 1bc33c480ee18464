/* Which processes exist, kept up to date for much less than the price of listing /proc. */
#pragma once

#include "sources/process/procfs.h"

struct ct_census {
    struct ct_procfs procfs;
    ct_ids born, ended; /* what the latest call found. The first finds every process born */
    uint64_t changes;   /* rises whenever any process or thread may have started or ended */
    bool needs_endings; /* the caller sets it; otherwise `ended` may be seconds late */

    ct_ids pids, listing; /* in rising order */
    int loadavg_fd;
    uint32_t last_pid, tasks, probed_from;
    uint64_t listed_changes;
    int64_t listed_ns;
};

/* On failure it holds nothing. */
bool ct_census_open(struct ct_census *census, const char *root, struct ct_error *err);
void ct_census_close(struct ct_census *census);
void ct_census_take(struct ct_census *census, int64_t now_ns);
/* For a caller that saw the process end: should its pid be used again, that is a birth. */
void ct_census_forget(struct ct_census *census, uint32_t pid);
