/* Opening one perf descriptor, and saying why it could not be done. */
#pragma once

#include "sources/perf/pmu.h"

/* The arguments of perf_event_open that say where to count. */
struct ct_perf_place {
    pid_t pid;
    int cpu;
    unsigned long flags;
};

static inline struct ct_perf_place ct_place_thread(pid_t tid)
{
    return (struct ct_perf_place){ .pid = tid, .cpu = -1 };
}

/* cgroup_fd is -1 to count whatever runs there. */
static inline struct ct_perf_place ct_place_cpu(uint32_t cpu, int cgroup_fd)
{
    return (struct ct_perf_place){ cgroup_fd, (int)cpu, cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP };
}

/* Raises the soft limit on descriptors when it comes near. -1 with errno. */
int ct_descriptor_open(const struct perf_event_attr *attr, struct ct_perf_place place,
                       int leader_fd);
/* Fills in err, and returns false. */
bool ct_descriptor_explain(int errnum, const struct ct_encoding *encoding,
                           struct ct_perf_place place, struct ct_error *err);
