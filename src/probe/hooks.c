/* What -finstrument-functions calls. The common case is a look in a small table, a clock read and
 * two stores. Whatever fails, the program runs on without a word. */
#include "probe/hooks.h"

#include "base/base.h"
#include "probe/writers.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>

#define PUBLIC __attribute__((visibility("default")))

enum {
    SLOTS = 2 * CT_HOOKS_FUNCTIONS,
    ID_BITS = 16,
    DROPS_PER_CHECK = 4096,
};

PUBLIC const int ct_hooks_version = 1;
PUBLIC void __cyg_profile_func_enter(void *function, void *caller);
PUBLIC void __cyg_profile_func_exit(void *function, void *caller);

/* Tells one loading of a file from every other. */
struct load {
    const ElfW(Phdr) * segments;
    unsigned long long unloads;
};

struct writer {
    uint64_t head;
    uint64_t limit; /* there is surely room up to here; 0 after a drop, and without a ring */
    uint64_t *records;
    struct ct_ring *ring;
    struct load latest_load; /* of the last new function, whose file the next is likely to share */
    uint32_t latest_file_1;
    uint32_t drops;
    int cpu_1;             /* as last told */
    volatile bool is_busy; /* a signal handler, or the program's own malloc, has cut in */
};

static __thread struct writer writer __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_end;

static struct ct_hooks_region *_Atomic region;
static _Atomic bool has_tried;
static int region_fd;
static struct stat region_file;
static bool uses_cycles;

/* This process's own: each holds a function's address, and below it its id. */
static _Atomic uint64_t slots[SLOTS];

/* ---- Joining the region ---- */

static void forget_ring(void)
{
    if (writer.records)
        munmap(writer.records, CT_HOOKS_RING_SIZE);
    writer = (struct writer){ 0 };
}

static void give_up_ring(void *unused)
{
    (void)unused;
    ct_ring_disown(writer.ring);
    forget_ring();
}

static SELDOM struct ct_hooks_region *join(void)
{
    if (has_tried || atomic_exchange(&has_tried, true))
        return NULL;
    int saved = errno;
    const char *inherited = secure_getenv(CT_HOOKS_VARIABLE);
    struct ct_hooks_region *found = NULL;
    if (ct_ring_follow_threads(&thread_end, give_up_ring, forget_ring)) {
        if (inherited)
            found = ct_hooks_map(region_fd = (int)strtol(inherited, NULL, 10), &region_file);
        if (!found)
            found = ct_hooks_map(region_fd = ct_hooks_create(), &region_file);
    }
    if (found) {
        madvise(found, sizeof *found, MADV_DONTDUMP);
        found->uses_cycles = uses_cycles = ct_cycles_are_trusted();
    }
    errno = saved;
    region = found;
    return found;
}

/* ---- Functions ---- */

struct search {
    uintptr_t address; /* becomes the file's own */
    const char *path;
    struct load load;
};

static int find_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    struct search *search = argument;
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            *search = (struct search){ search->address - module->dlpi_addr,
                                       *module->dlpi_name ? module->dlpi_name : "/proc/self/exe",
                                       { module->dlpi_phdr, module->dlpi_subs } };
            return 1;
        }
    }
    return 0;
}

/* Its index, or CT_HOOKS_FILES. Two threads may add one file at once, which does no harm. */
static uint32_t list_file(const char *path)
{
    char whole[PATH_MAX];
    if (!path || !realpath(path, whole) || strlen(whole) >= sizeof region->files[0])
        return CT_HOOKS_FILES;
    uint32_t index = 0;
    for (; index < region->files_used && index < CT_HOOKS_FILES; index++)
        if (strncmp(region->files[index], whole, sizeof region->files[0]) == 0)
            return index;
    if (index == CT_HOOKS_FILES || (index = region->files_used++) >= CT_HOOKS_FILES)
        return CT_HOOKS_FILES;
    memcpy(region->files[index], whole, strlen(whole));
    return index;
}

static uint32_t file_1_of(const struct search *search)
{
    if (!writer.latest_file_1 || search->load.segments != writer.latest_load.segments ||
        search->load.unloads != writer.latest_load.unloads) {
        writer.latest_load = search->load;
        writer.latest_file_1 = list_file(search->path) + 1;
    }
    return writer.latest_file_1;
}

static inline size_t slot_of(uintptr_t address)
{
    return ct_spread(address) % SLOTS;
}

/* Another process of the family may have listed it already. 0 if there is no room. */
static uint32_t list_function(uintptr_t address)
{
    struct search search = { .address = address };
    dl_iterate_phdr(find_module, &search);
    uint32_t file_1 = file_1_of(&search), id;
    size_t at = slot_of(search.address);
    for (; (id = region->ids_by_hash[at]); at = (at + 1) % SLOTS)
        if (region->functions[id].file_1 == file_1 &&
            region->functions[id].address == search.address)
            return id;
    if ((id = ++region->functions_used) >= CT_HOOKS_FUNCTIONS)
        return 0;
    region->functions[id].address = search.address;
    region->functions[id].file_1 = file_1;
    atomic_compare_exchange_strong(&region->ids_by_hash[at], &(uint16_t){ 0 }, (uint16_t)id);
    return id;
}

static SELDOM uint32_t find_id(uintptr_t address)
{
    for (size_t at = slot_of(address);; at = (at + 1) % SLOTS) {
        uint64_t slot = slots[at];
        if (slot >> ID_BITS == address)
            return (uint16_t)slot;
        if (slot)
            continue;
        int saved = errno;
        uint32_t id = region->functions_used < CT_HOOKS_FUNCTIONS ? list_function(address) : 0;
        errno = saved;
        /* If another thread has taken the slot, the function goes in at its next call. */
        if (id)
            atomic_compare_exchange_strong(&slots[at], &slot, (uint64_t)address << ID_BITS | id);
        return id;
    }
}

/* ---- Records ---- */

static inline void append(uint64_t record)
{
    writer.records[writer.head++ % CT_HOOKS_RECORDS] = record;
    atomic_store_explicit(&writer.ring->head, writer.head, memory_order_release);
}

static void claim_ring(void)
{
    if (!ct_fd_is_still(region_fd, &region_file))
        return;
    struct ct_ring *ring =
        ct_ring_find(region->rings, &region->rings_used, CT_HOOKS_RINGS, CT_HOOKS_RECORDS);
    if (ring && (writer.records = ct_hooks_map_ring(region_fd, (uint32_t)(ring - region->rings)))) {
        madvise(writer.records, CT_HOOKS_RING_SIZE, MADV_DONTDUMP);
        pthread_setspecific(thread_end, &writer);
        writer.ring = ring;
        writer.head = ring->head;
    } else {
        ct_ring_disown(ring);
    }
}

static SELDOM void count_loss(uint32_t id, bool ends)
{
    region->functions[id].lost += ends;
    region->losses += ends;
}

/* After a drop it waits for ample room, so that whole calls are kept and not scraps of many. */
static SELDOM bool find_room(uint32_t id, bool ends)
{
    int saved = errno;
    bool is_due = writer.drops % DROPS_PER_CHECK == 0, has_gap = !writer.limit;
    if (!writer.ring && is_due)
        claim_ring();
    /* Two records are kept spare: for a CPU, and to mark where drops begin. */
    uint64_t end = writer.ring ? writer.ring->tail + CT_HOOKS_RECORDS - 2 : 0;
    writer.limit = writer.head + (has_gap ? CT_HOOKS_RECORDS / 8 : 1) <= end ? end : 0;
    if (has_gap == (writer.limit != 0)) {
        append(ct_hook_record((uint64_t)gettid(), 0, false));
        writer.cpu_1 = 0;
    }
    if (!writer.limit) {
        writer.drops++;
        count_loss(id, ends);
        /* A dashboard that was killed could not say so. */
        if (is_due && ct_now_ns() - region->heartbeat_ns > READER_PATIENCE_NS)
            region->attached = 0;
    }
    errno = saved;
    return writer.limit;
}

static inline void put(const struct ct_hooks_region *shared, uint32_t id, bool ends)
{
    if (!LIKELY(writer.head < writer.limit) && !find_room(id, ends))
        return;
    if (!LIKELY(!atomic_load_explicit(&shared->wants_cpus, memory_order_relaxed)) &&
        sched_getcpu() + 1 != writer.cpu_1)
        append(ct_hook_record((uint64_t)(writer.cpu_1 = sched_getcpu() + 1), 0, true));
    append(ct_hook_record(ct_ticks(uses_cycles), id, ends));
}

static inline void record(uintptr_t address, bool ends)
{
    struct ct_hooks_region *shared = atomic_load_explicit(&region, memory_order_acquire);
    if ((!LIKELY(shared) && !(shared = join())) ||
        !atomic_load_explicit(&shared->attached, memory_order_relaxed))
        return;
    uint64_t slot = atomic_load_explicit(&slots[slot_of(address)], memory_order_relaxed);
    uint32_t id = slot >> ID_BITS == address ? (uint16_t)slot : 0;
    if (id && atomic_load_explicit(&shared->functions[id].is_muted, memory_order_relaxed))
        return;
    if (!LIKELY(!writer.is_busy)) {
        count_loss(id, ends);
        return;
    }
    writer.is_busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(id) || ((id = find_id(address)) && !shared->functions[id].is_muted))
        put(shared, id, ends);
    atomic_signal_fence(memory_order_seq_cst);
    writer.is_busy = false;
}

void __cyg_profile_func_enter(void *function, void *caller)
{
    (void)caller;
    record((uintptr_t)function, false);
}

void __cyg_profile_func_exit(void *function, void *caller)
{
    (void)caller;
    record((uintptr_t)function, true);
}
