/* Has XRT profile a launched command, through a copy of the user's xrt.ini. */
#pragma once

#include "base/vec.h"

struct ct_xrt_profile {
    char *ini_path; /* the copy; NULL if nothing is being profiled */
    int64_t began_wall_ns;
};

/* `wanted` is words joined by +. Sets the command's environment. On failure it holds nothing. */
bool ct_xrt_profile_prepare(struct ct_xrt_profile *profile, struct ct_host *host,
                            const char *wanted, struct ct_error *err);
/* Has the host import what the command has left, and deletes the copy. */
void ct_xrt_profile_finish(struct ct_xrt_profile *profile, struct ct_host *host);
