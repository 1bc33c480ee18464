/* A process and its descendants, and what they have used between them. */
#pragma once

#include "base/map.h"
#include "sources/process/footprint.h"
#include "sources/process/threads.h"
#include "sources/process/witness.h"

enum ct_usage {
    CT_USAGE_CPU,
    CT_USAGE_USER,
    CT_USAGE_SYSTEM,
    CT_USAGE_SWITCHES,
    CT_USAGE_FAULTS,
    CT_USAGE_MAJOR_FAULTS,
    CT_USAGE_READ, /* this and the rest come from the io file, which only the owner may read */
    CT_USAGE_WRITE,
    CT_USAGE_DISK_READ,
    CT_USAGE_DISK_WRITE,
    CT_USAGES
};

/* What happened between the latest update and the one before it. */
struct ct_family_interval {
    bool has_exits;      /* a process other than the launched command has ended */
    bool has_lost_usage; /* one has ended, or may have, and taken some of its usage with it */
    bool has_inexact_io;
    bool has_ignored_child; /* a process that ignores SIGCHLD may have forked */
};

struct ct_family {
    /* For the caller to set: what is not read costs nothing. */
    bool reads_cpu, reads_io, reads_memory, reports_crashes;

    /* As of the latest update. Usage counts from each process's birth. */
    uint64_t usage[CT_USAGES], threads;
    struct ct_footprint footprint;
    struct ct_family_interval interval;
    uint32_t io_hidden_by; /* a living process whose I/O we may not see, or 0 */
    int io_errno;
    bool has_io;    /* some process's I/O has been seen */
    bool has_ended; /* the launched command has */
    /* The highest ru_maxrss of the launched command and its orphans. Our own image, from before the
     * command's exec, is in the first and not in the second. */
    uint64_t max_resident_bytes, own_max_resident_bytes;

    struct ct_census census;
    struct ct_thread_context context;
    CT_VEC(struct ct_relative *) members; /* parents before their children */
    struct ct_map by_pid;                 /* index + 1 */
    uint64_t departed[CT_USAGES];         /* of those that no member reaped */
    uint64_t pre_exec_bytes;              /* the launched command's resident set before its exec */
    bool has_new_pids;                    /* anywhere, since the previous update */

    struct ct_witness witness;
    bool is_witness_started;
    uint64_t witness_baseline_ns; /* the CPU usage when it started */
    uint64_t ignored_children_ns; /* the CPU time that only it has seen */
};

/* Starts from host->pid. On failure it holds nothing. */
bool ct_family_open(struct ct_family *family, struct ct_host *host, struct ct_error *err);
void ct_family_close(struct ct_family *family);
/* Finds new members, and reads those that have run. ct_family_emit_threads must follow. */
void ct_family_update(struct ct_family *family);
/* Divides cpu_gain_ns, the rise in the workload's CPU time, among the tracks of its threads. */
void ct_family_emit_threads(struct ct_family *family, uint64_t cpu_gain_ns);
/* Stops keeping the usage of orphans, and closes perf events, until the next update. */
void ct_family_suspend(struct ct_family *family);
