/* Hardware breakpoints on every thread of a process, now and to come, as perf events. */
#pragma once

#include "target/perf_ring.h"
#include "target/process.h"

/* What one debug register can cover: 1, 2, 4 or 8 bytes, at a multiple of their size. */
struct ct_debug_slot {
    uint64_t address;
    uint8_t size;
};

struct ct_cpu_ring {
    int cpu;
    struct ct_perf_ring ring;
    int64_t latest_ns; /* of its samples so far */
};

typedef CT_VEC(struct ct_cpu_ring) ct_cpu_rings;

struct ct_breakpoint_event {
    int fd;
    uint8_t slot_index;
    uint64_t id; /* as its samples carry it */
    int cpu;
    uint64_t lost; /* as far as it has been taken */
};

struct ct_breakpoints {
    /* What is wanted. Traps go to the BPF program, or else as samples to their CPU's ring. */
    CT_VEC(struct ct_debug_slot) slots;
    bool wants_reads;
    int program_fd;
    const ct_cpu_rings *rings;

    CT_VEC(struct ct_breakpoint_event) events;
    bool counts_lost;      /* the kernel does, since Linux 6.0 */
    bool may_miss_threads; /* they were being started faster than we could list them */
};

#if defined(__aarch64__)
#define CT_SAMPLED_REGISTERS UINT64_C(0x1ffffffff) /* x0 to x30, sp, pc */
#else
#define CT_SAMPLED_REGISTERS UINT64_C(0xff03ff) /* ax bx cx dx si di bp sp ip flags, r8 to r15 */
#endif

struct ct_breakpoint_sample {
    struct perf_event_header header;
    uint32_t pid, tid;
    int64_t time_ns;
    uint64_t id;
    uint64_t abi; /* PERF_SAMPLE_REGS_ABI_NONE if no registers follow */
    uint64_t registers[];
};

/* One ring a CPU, as large as the limit on locked memory allows. Each wakes epoll_fd as it fills.
 */
bool ct_cpu_rings_open(ct_cpu_rings *rings, int epoll_fd, struct ct_error *err);
void ct_cpu_rings_close(ct_cpu_rings *rings);

bool ct_breakpoints_arm(struct ct_breakpoints *breakpoints, const struct ct_process *process,
                        struct ct_error *err);
void ct_breakpoints_disarm(struct ct_breakpoints *breakpoints);
/* Ends the traps, and keeps the counts. */
void ct_breakpoints_pause(struct ct_breakpoints *breakpoints);
/* The samples that have found no room in that CPU's ring since the last call. Where the kernel does
 * not count them, it is the traps on every CPU less those that are accounted for. */
uint64_t ct_breakpoints_take_lost(struct ct_breakpoints *breakpoints, int cpu, uint64_t accounted);

/* What a trap costs on this machine, timed on the calling thread. */
int64_t ct_breakpoint_cost_ns(bool takes_registers);
