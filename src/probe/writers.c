#include "probe/writers.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>

/* The kernel keeps time by the CPU's counter only if it is steady, and the same on every CPU. */
bool ct_cycles_are_trusted(void)
{
    char name[32] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool got = read(fd, name, sizeof name - 1) > 0;
    close(fd);
    return got && (ct_streq(name, "tsc\n") || ct_streq(name, "arch_sys_counter\n"));
}

static bool take(struct ct_ring *ring, uint32_t from, uint32_t tid)
{
    return atomic_compare_exchange_strong(&ring->owner, &from, tid);
}

static bool has_ended(uint32_t tid)
{
    return kill((pid_t)tid, 0) < 0 && errno == ESRCH;
}

/* Rings are used again where they can be, since each one that is touched costs memory. */
struct ct_ring *ct_ring_find(struct ct_ring *rings, _Atomic uint32_t *rings_used, uint32_t count,
                             uint32_t records)
{
    enum {
        CHECKED_FOR_ENDING = 8
    };
    uint32_t tid = (uint32_t)gettid();
    uint32_t used = *rings_used;
    used = CT_MIN(used, count);
    for (uint32_t i = 0; i < used; i++) {
        struct ct_ring *ring = &rings[i];
        if (!ring->owner && ring->head - ring->tail < records / 2 && take(ring, 0, tid))
            return ring;
    }
    /* A forked process that exits has no chance to give up its ring. */
    for (uint32_t i = 0; i < CT_MIN(used, CHECKED_FOR_ENDING); i++) {
        struct ct_ring *ring = &rings[(tid + i) % used];
        uint32_t owner = ring->owner;
        if (owner && ring->head - ring->tail < records / 2 && has_ended(owner) &&
            take(ring, owner, tid))
            return ring;
    }
    while (*rings_used < count) {
        uint32_t index = (*rings_used)++;
        if (index < count && take(&rings[index], 0, tid))
            return &rings[index];
    }
    return NULL;
}

bool ct_fd_is_still(int fd, const struct stat *file)
{
    struct stat now;
    return fstat(fd, &now) == 0 && ct_is_same_file(&now, file);
}
