/* A bar on standard error that shows how far long work has come, if that is a terminal. */
#pragma once

#include "base/base.h"

/* Start with { .doing = "reading" }. Nothing is shown for the first half second, unless next_ns
 * starts as 1. */
struct ct_progress {
    const char *doing;
    bool is_hidden; /* the work's own output is going to the terminal */
    int64_t next_ns;
    int shown_width; /* of the line that is on the terminal, or 0 */
};

void ct_progress_update(struct ct_progress *progress, double done, double total);
void ct_progress_end(struct ct_progress *progress);
