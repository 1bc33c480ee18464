/* Samples of the program counter, polled or traced, as a profile and as the core's load. */
#pragma once

#include "base/vec.h"

/* Start with the host. */
struct ct_pcs {
    struct ct_host *host;
    bool is_declared;
    ct_track_id profile, loads[2];
    CT_VEC(struct ct_sample) batch;
    uint32_t awake, asleep; /* since the last tick */
};

void ct_pcs_fini(struct ct_pcs *pcs);
void ct_pcs_put(struct ct_pcs *pcs, int64_t time_ns, uint32_t pc);
void ct_pcs_put_sleep(struct ct_pcs *pcs, int64_t time_ns);
/* Hands the profile's samples to the host. */
void ct_pcs_flush(struct ct_pcs *pcs);
/* Emits the load since the last tick. */
void ct_pcs_tick(struct ct_pcs *pcs, int64_t time_ns);
