/* by=sample: reads the watches that share a period together, each time that it comes round. */
#pragma once

#include "sources/watch/watch.h"

struct ct_sampler {
    CT_VEC(struct ct_sampled_group) groups;
    uint64_t reads; /* rounds of reading so far, of all groups */
};

void ct_sampler_fini(struct ct_sampler *sampler);
/* Starts afresh with the live sampled watches among these. */
void ct_sampler_plan(struct ct_sampler *sampler, struct ct_target *target,
                     const ct_watches *watches);
/* Takes the samples that are due, for a few milliseconds at most. */
void ct_sampler_run(struct ct_sampler *sampler, struct ct_target *target);
/* When the next is due: 0 if too soon to sleep for, and CT_FOREVER if never. */
int64_t ct_sampler_due_ns(const struct ct_sampler *sampler);
