/* What the writers of probes and of instrumented calls have in common. */
#pragma once

#include "probe/region.h"

#include <pthread.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SELDOM __attribute__((noinline, cold))

/* A reader that has not come by for so long is taken to be dead. */
#define READER_PATIENCE_NS (10 * CT_SECOND)

/* Sixteen bits that depend on all of the key, to pick a slot of a hash table. */
static inline size_t ct_spread(uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 48);
}

/* Takes a ring for the calling thread. NULL if none is free. */
struct ct_ring *ct_ring_find(struct ct_ring *rings, _Atomic uint32_t *rings_used, uint32_t count,
                             uint32_t records);

/* Frees it for another thread. ring may be NULL. */
static inline void ct_ring_disown(struct ct_ring *ring)
{
    if (ring)
        ring->owner = 0;
}

/* A thread that has set *key gives up its ring as it ends. A forked child only forgets it, since
 * the ring is still its parent's. */
static inline bool ct_ring_follow_threads(pthread_key_t *key, void (*give_up)(void *),
                                          void (*forget)(void))
{
    return pthread_key_create(key, give_up) == 0 && pthread_atfork(NULL, NULL, forget) == 0;
}

/* The program may have closed our descriptor, and opened something else in its place. */
bool ct_fd_is_still(int fd, const struct stat *file);
bool ct_cycles_are_trusted(void);
