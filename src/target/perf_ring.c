#include "target/perf_ring.h"

#include "base/file.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    NEARLY_FULL_BYTES = 1024
};

int ct_perf_open(struct perf_event_attr attr, pid_t tid, int cpu)
{
    attr.size = sizeof attr;
    attr.exclude_kernel = attr.exclude_hv = attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    return (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool map_ring(struct ct_perf_ring *ring, int fd, size_t size, bool overwrites)
{
    *ring = (struct ct_perf_ring){ .fd = -1 };
    void *memory = fd < 0
                       ? MAP_FAILED
                       : mmap(NULL, (size_t)getpagesize() + size,
                              overwrites ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        int reason = errno;
        ct_close(&fd);
        errno = reason;
        return false;
    }
    *ring =
        (struct ct_perf_ring){ .fd = fd, .page = memory, .size = size, .overwrites = overwrites };
    ring->data = (const uint8_t *)memory + getpagesize();
    return true;
}

bool ct_perf_ring_init(struct ct_perf_ring *ring, int fd, size_t size)
{
    return map_ring(ring, fd, size, false);
}

bool ct_perf_ring_init_overwriting(struct ct_perf_ring *ring, int fd, size_t size)
{
    return map_ring(ring, fd, size, true);
}

bool ct_perf_ring_init_for_cpu(struct ct_perf_ring *ring, uint32_t cpu, size_t size,
                               size_t watermark, int epoll_fd)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)watermark,
    };
    if (!ct_perf_ring_init(ring, ct_perf_open(attr, getpid(), (int)cpu), size))
        return false;
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->fd, &(struct epoll_event){ .events = EPOLLIN });
    return true;
}

void ct_perf_ring_fini(struct ct_perf_ring *ring)
{
    if (!ring->page)
        return;
    munmap(ring->page, (size_t)getpagesize() + ring->size);
    ct_close(&ring->fd);
    ct_vec_free(&ring->whole);
    ring->page = NULL;
}

/* The head falls from 0 as records are written, and the oldest may have lost its end. */
static bool has_older_record(struct ct_perf_ring *ring)
{
    if (!ring->head)
        ring->position = ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    const struct perf_event_header *record =
        (const void *)(ring->data + (ring->position & (ring->size - 1)));
    return ring->position && record->size &&
           ring->position - ring->head + record->size <= ring->size;
}

const struct perf_event_header *ct_perf_ring_next(struct ct_perf_ring *ring)
{
    if (!ring->page || (ring->overwrites && !has_older_record(ring)))
        return NULL;
    /* The head's cache line is the writer's, so it is read only on catching up. */
    if (!ring->overwrites && ring->position == ring->head)
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    if (!ring->overwrites && ring->position == ring->head) {
        ring->was_full |= ring->head - ring->page->data_tail + NEARLY_FULL_BYTES >= ring->size;
        __atomic_store_n(&ring->page->data_tail, ring->head, __ATOMIC_RELEASE);
        return NULL;
    }

    size_t at = ring->position & (ring->size - 1), before_end = ring->size - at;
    const struct perf_event_header *record = (const void *)(ring->data + at);
    ring->position += record->size;
    ring->was_full |= record->type == PERF_RECORD_LOST;
    if (record->size <= before_end)
        return record;

    ring->whole.count = 0;
    ct_append(&ring->whole, ring->data + at, before_end);
    ct_append(&ring->whole, ring->data, record->size - before_end);
    return (const void *)ring->whole.at;
}
