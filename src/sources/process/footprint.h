/* The resident memory of a set of processes, with each page counted once, and its peaks. */
#pragma once

#include "sources/process/procfs.h"

/* Start with { .status_fd = -1 }. */
struct ct_process_memory {
    uint32_t pid, tid; /* tid is a living thread of the process */
    int status_fd;
    uint64_t resident_bytes, high_water_bytes, faults;
    uint64_t mapped_bytes, scanned_mapped_bytes; /* files and shared memory; now, and at the scan */
    uint64_t duplicate_bytes; /* the part of resident_bytes that counts for other processes */
    bool is_read, is_before_exec;
};

typedef CT_VEC(struct ct_process_memory *) ct_process_memories;

struct ct_footprint {
    /* As of the latest ct_footprint_update. */
    uint64_t bytes;
    uint64_t limit_bytes; /* the sum of the processes' high-water marks */
    bool is_estimated;

    uint64_t peak_bytes; /* the highest mark that has risen since the caller last cleared this */
    bool is_stale;       /* pages may have been shared or unshared since the latest scan */
    int64_t scan_debt_ns, updated_ns;
};

/* Reads a process that has run. `parent` is null unless its parent is in the set. */
void ct_footprint_read_process(struct ct_footprint *footprint, struct ct_procfs *procfs,
                               struct ct_process_memory *memory, const struct ct_task_stat *stat,
                               const struct ct_process_memory *parent);
void ct_footprint_update(struct ct_footprint *footprint, struct ct_procfs *procfs,
                         const ct_process_memories *processes, int64_t now_ns);
