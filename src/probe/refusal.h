/* Why perf_event_open said no. One errno has many causes, and each has its own remedy. */
#pragma once

#include "probe/generic.h"

struct ct_refusal {
    /* The request. */
    int errnum;
    bool hardware;   /* it needs the CPU's counters */
    bool whole_cpu;  /* it counts whatever runs on a CPU */
    bool kernel_too; /* it counts kernel mode */
    pid_t pid;       /* the other process that it counts, or 0 */

    /* The circumstances, which ct_refusal_investigate fills in. */
    bool has_perf;         /* the kernel was built with perf events */
    int paranoid;          /* kernel.perf_event_paranoid */
    bool privileged;       /* CAP_PERFMON or CAP_SYS_ADMIN, in the first user namespace */
    bool filtered;         /* a seccomp filter is in force */
    bool refuses_anything; /* even the most harmless event is refused */
    bool has_pmu;
    bool is_virtual;
    uint64_t descriptor_limit;
};

void ct_refusal_investigate(struct ct_refusal *refusal);
/* Fills in err from the facts alone, and returns false. */
bool ct_refusal_explain(const struct ct_refusal *refusal, struct ct_error *err);
