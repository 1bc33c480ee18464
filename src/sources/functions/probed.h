/* Calls in unmodified programs, seen through uprobes. */
#pragma once

#include "sources/functions/timing.h"
#include "symbols/functions.h"
#include "target/uprobes.h"

/* Start with `timing` set, and the rest zeroed. */
struct ct_probed {
    struct ct_timing *timing;
    bool is_open;
    struct ct_uprobes uprobes;
    CT_VEC(struct ct_probed_site) sites;
    CT_VEC(struct ct_probe_set) sets;
    CT_VEC(struct ct_probe_link) links;
    ct_ids pids;
    uint32_t lost_before_hit, lost_counted;
    uint64_t overhead_ns; /* what the hits so far have cost the workload, by estimate */
};

void ct_probed_fini(struct ct_probed *probed);

/* Fills in where a function begins and ends, or says why it cannot be probed. The caller frees the
 * gateways either way. */
bool ct_function_decode(struct ct_module *module, const struct ct_function *function,
                        struct ct_body *body, struct ct_error *err);

/* Probes functions of a module, which must outlast that, in every process. Those that are refused
 * are the source's problems; it fails if they all are. */
bool ct_probed_add(struct ct_probed *probed, const char *item, struct ct_module *module,
                   const ct_functions *functions, struct ct_error *err);
void ct_probed_remove(struct ct_probed *probed, const char *item);

/* False if it is gone already, or there are too many. */
bool ct_probed_add_process(struct ct_probed *probed, uint32_t pid);
void ct_probed_remove_process(struct ct_probed *probed, uint32_t pid);

/* Reads at most so many hits, and returns how many it did. */
size_t ct_probed_drain(struct ct_probed *probed, size_t most);
