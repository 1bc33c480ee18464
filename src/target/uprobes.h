/*
 * Probes on a process's instructions, whose hits a BPF program writes to one ring. They live only
 * as long as their descriptors, so nothing is left behind however we end.
 */
#pragma once

#include "target/bpf.h"
#include "target/exits.h"

#define CT_MAX_UPROBES (1 << 16)

struct ct_uprobe {
    uint64_t offset; /* in the file */
    uint64_t cookie; /* from ct_uprobe_cookie */
};

typedef CT_VEC(struct ct_uprobe) ct_uprobe_list;

struct ct_uprobe_hit {
    int64_t time_ns;
    uint64_t stack;  /* the stack pointer, or in Go the goroutine */
    uint64_t detail; /* the flags, or where the gateway's jump leads from its own address */
    uint32_t tid, pid;
    uint16_t id, cpu;
    uint32_t lost; /* of all probes, so far */
};

struct ct_uprobes {
    int program_fd, ring_fd;
    size_t ring_size;
    uint64_t *consumed;
    const uint64_t *produced;
    uint64_t position;
    struct ct_bpf_array losses;
    bool is_one_by_one; /* before Linux 6.6, each probe is a perf event of its own */
    ct_ids decoy_fds;
    int64_t cost_ns[2]; /* of a hit, by whether its instruction is simulated */
};

/* A failure leaves nothing to free. */
bool ct_uprobes_init(struct ct_uprobes *uprobes, pid_t pid, struct ct_error *err);
void ct_uprobes_fini(struct ct_uprobes *uprobes);

/* id comes back in the hits. It is below CT_MAX_UPROBES, and not 0. */
uint64_t ct_uprobe_cookie(uint32_t id, const struct ct_gateway *gateway, bool is_go);
/* Probes a file in every thread of one process, now or once it is mapped. Appends the descriptors
 * whose closing undoes that, also when it fails with errno. Each takes tens of milliseconds to
 * close. */
bool ct_uprobes_attach(const struct ct_uprobes *uprobes, int file_fd, const ct_uprobe_list *list,
                       pid_t pid, ct_ids *fds);

/* The next hit, or NULL. Its space goes back to the kernel at the next release. */
const struct ct_uprobe_hit *ct_uprobes_next(struct ct_uprobes *uprobes);
void ct_uprobes_release(struct ct_uprobes *uprobes);
/* How many hits of a probe have found no room; for id 0, of them all. */
uint32_t ct_uprobes_lost(const struct ct_uprobes *uprobes, uint32_t id);
