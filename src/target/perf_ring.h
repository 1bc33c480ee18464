/* A perf event with the ring into which the kernel writes its records: see perf_event_open(2). */
#pragma once

#include "base/vec.h"

#include <linux/perf_event.h>

struct ct_perf_ring {
    int fd;
    struct perf_event_mmap_page *page; /* NULL while closed */
    const uint8_t *data;
    size_t size;
    uint64_t position, head;
    bool was_full; /* records may have been lost; for the reader to clear */
    bool overwrites;
    ct_bytes whole; /* a record that wrapped round */
};

/* -1 with errno. Times are CLOCK_MONOTONIC, and the kernel's own doings are left out. */
int ct_perf_open(struct perf_event_attr attr, pid_t tid, int cpu);

/* Takes over fd, which may be -1. size is a power of two, and whole pages. False with errno. */
bool ct_perf_ring_init(struct ct_perf_ring *ring, int fd, size_t size);
/* The same for an event with write_backward. Its ring keeps the latest records, which are read
 * once, newest first, when nothing more is being written. */
bool ct_perf_ring_init_overwriting(struct ct_perf_ring *ring, int fd, size_t size);
/* A ring for one CPU's records of inherited events, which can write to no other. It belongs to an
 * idle event on ourselves, and so outlasts any thread. epoll_fd wakes once it holds `watermark`. */
bool ct_perf_ring_init_for_cpu(struct ct_perf_ring *ring, uint32_t cpu, size_t size,
                               size_t watermark, int epoll_fd);
void ct_perf_ring_fini(struct ct_perf_ring *ring);

/* The next record, until there is none: then the space of all of them goes back to the kernel. */
const struct perf_event_header *ct_perf_ring_next(struct ct_perf_ring *ring);
