/*
 * The CPU time of a workload as a perf counter that every descendant inherits. Unlike /proc, it
 * includes children that are never reaped because their parent ignores SIGCHLD. It adds a sixth to
 * the cost of starting a thread, so it is opened only for such a workload.
 */
#pragma once

#include "base/vec.h"

struct ct_witness {
    ct_ids fds; /* empty where perf events are forbidden, or there are too many threads */
};

/* Counts from now, for these threads and whatever they start. */
void ct_witness_open(struct ct_witness *witness, const ct_ids *tids);
void ct_witness_close(struct ct_witness *witness);
uint64_t ct_witness_cpu_ns(const struct ct_witness *witness);
