#include "sources/functions/hooked.h"

#include "base/file.h"
#include "base/units.h"
#include "probe/hooks.h"
#include "sources/probe/memfds.h"

enum {
    BLOCK_RECORDS = 1 << 16 /* a ring's memory is freed, and its room given back, in these */
};

struct ct_hook_cursor {
    const uint64_t *records;
    uint64_t position, head, freed;
    uint32_t tid;
    uint16_t cpu_1;
    bool follows_gap; /* an end with no beginning is then a call that was lost */
};

struct ct_hook_verdict {
    uint32_t function;
    bool is_made;
    uint64_t lost;
};

/* ---- The region ---- */

static bool adopt(struct ct_hooked *hooked, int fd)
{
    struct stat file;
    struct flock only = { .l_type = F_WRLCK, .l_start = CT_LOCK_READER, .l_len = 1 };
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &only) != 0 || !(hooked->region = ct_hooks_map(fd, &file)))
        ct_close(&fd);
    hooked->fd = fd;
    ct_timebase_init(&hooked->timebase);
    return hooked->region;
}

void ct_hooked_prepare(struct ct_hooked *hooked, struct ct_host *host)
{
    if (!adopt(hooked, ct_hooks_create()))
        return;
    host->pass_fd(host, hooked->fd);
    host->set_env(host, CT_HOOKS_VARIABLE, ct_show("%d", hooked->fd).text);
}

static void look(struct ct_hooked *hooked)
{
    uint32_t used = hooked->region->rings_used;
    ct_extend(&hooked->cursors, CT_MIN(used, CT_HOOKS_RINGS));
    ct_each(cursor, &hooked->cursors) {
        uint32_t index = (uint32_t)(cursor - hooked->cursors.at);
        uint64_t head = hooked->region->rings[index].head;
        if (!cursor->records)
            cursor->records = ct_hooks_map_ring(hooked->fd, index);
        cursor->head = cursor->records && head - cursor->position <= CT_HOOKS_RECORDS
                           ? head
                           : cursor->position;
    }
}

/* What is there was meant for an earlier dashboard. */
static void skip_the_past(struct ct_hooked *hooked)
{
    struct ct_hooks_region *region = hooked->region;
    look(hooked);
    ct_each(cursor, &hooked->cursors) {
        struct ct_ring *ring = &region->rings[cursor - hooked->cursors.at];
        cursor->head = cursor->position = ring->head;
        ring->tail = cursor->freed = cursor->position / BLOCK_RECORDS * BLOCK_RECORDS;
        cursor->tid = ring->owner;
    }
    for (uint32_t id = 1; id <= region->functions_used && id < CT_HOOKS_FUNCTIONS; id++)
        region->functions[id].lost = 0;
}

void ct_hooked_seek(struct ct_hooked *hooked)
{
    struct ct_host *host = hooked->timing->tasks->host;
    ct_strings paths = { 0 };
    if (hooked->region || host->now_ns - hooked->sought_ns < CT_SECOND / 2)
        return;
    hooked->sought_ns = host->now_ns;
    ct_find_memfds(&paths, host->root, host->pid, CT_HOOKS_NAME);
    for (size_t i = 0; i < paths.count && !hooked->region; i++) {
        if (adopt(hooked, open(paths.at[i], O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK))) {
            skip_the_past(hooked);
            ct_hooked_choose(hooked, true);
        }
    }
    ct_strings_free(&paths);
}

void ct_hooked_choose(struct ct_hooked *hooked, bool is_wanted)
{
    struct ct_hooks_region *region = hooked->region;
    if (!region)
        return;
    ct_each(verdict, &hooked->verdicts)
        verdict->is_made = false;
    for (uint32_t id = 1; id <= region->functions_used && id < CT_HOOKS_FUNCTIONS; id++)
        region->functions[id].is_muted = false;
    region->heartbeat_ns = ct_now_ns();
    region->wants_cpus = hooked->timing->chosen_cpus != NULL;
    region->attached = is_wanted;
}

void ct_hooked_stop(struct ct_hooked *hooked)
{
    if (hooked->region)
        hooked->region->attached = false;
}

void ct_hooked_fini(struct ct_hooked *hooked)
{
    ct_each(cursor, &hooked->cursors)
        if (cursor->records)
            munmap((void *)cursor->records, CT_HOOKS_RING_SIZE);
    if (hooked->region)
        munmap(hooked->region, sizeof *hooked->region);
    ct_close(&hooked->fd);
    ct_vec_free(&hooked->cursors);
    ct_vec_free(&hooked->verdicts);
}

/* ---- Functions ---- */

static void judge(struct ct_hooked *hooked, uint32_t id)
{
    struct ct_hooked_function *function = &hooked->region->functions[id];
    struct ct_hook_verdict *verdict = &hooked->verdicts.at[id];
    uint32_t file_1 = function->file_1;
    char path[sizeof hooked->region->files[0]] = "";
    if (file_1 - 1 < CT_HOOKS_FILES)
        memcpy(path, hooked->region->files[file_1 - 1], sizeof path - 1);
    verdict->is_made = true;
    verdict->function = *path ? hooked->identify(hooked, path, function->address) : 0;
    function->is_muted = !verdict->function;
}

static inline uint32_t function_of(struct ct_hooked *hooked, uint32_t id)
{
    ct_extend(&hooked->verdicts, (size_t)id + 1);
    if (!hooked->verdicts.at[id].is_made)
        judge(hooked, id);
    return hooked->verdicts.at[id].function;
}

static void count_losses(struct ct_hooked *hooked)
{
    struct ct_host *host = hooked->timing->tasks->host;
    struct ct_hooks_region *region = hooked->region;
    uint32_t losses = region->losses;
    struct ct_error err;
    if (region->functions_used >= CT_HOOKS_FUNCTIONS &&
        hooked->verdicts.count < CT_HOOKS_FUNCTIONS) {
        ct_fail(&err, "instrument fewer files",
                "only the first %d functions that were called can be timed",
                CT_HOOKS_FUNCTIONS - 1);
        host->problem(host, "functions", &err);
        ct_extend(&hooked->verdicts, CT_HOOKS_FUNCTIONS);
    }
    for (uint32_t id = 1;
         losses != hooked->losses && id <= region->functions_used && id < CT_HOOKS_FUNCTIONS;
         id++) {
        uint64_t lost = region->functions[id].lost;
        uint32_t function = lost ? function_of(hooked, id) : 0;
        if (function && lost > hooked->verdicts.at[id].lost)
            ct_timing_lose(hooked->timing, function,
                           CT_MIN(lost - hooked->verdicts.at[id].lost, UINT32_MAX), 0);
        if (lost)
            hooked->verdicts.at[id].lost = lost;
    }
    hooked->losses = losses;
}

/* ---- Records ---- */

/* A record that names a thread or a CPU has no time, and comes before all. */
static inline int64_t next_time(const struct ct_hooked *hooked, const struct ct_hook_cursor *cursor,
                                bool uses_cycles)
{
    uint64_t record = cursor->records[cursor->position % CT_HOOKS_RECORDS];
    return (uint16_t)record >> 1 ? ct_timebase_place(&hooked->timebase, uses_cycles, record) : 0;
}

static inline void take_record(struct ct_hooked *hooked, struct ct_hook_cursor *cursor,
                               int64_t time_ns)
{
    uint64_t record = cursor->records[cursor->position++ % CT_HOOKS_RECORDS];
    uint32_t id = (uint16_t)record >> 1;
    if (!id && record & 1) {
        cursor->cpu_1 = (uint16_t)(record >> CT_STAMP_TICKS_AT);
        return;
    }
    if (!id) {
        uint32_t tid = (uint32_t)(record >> CT_STAMP_TICKS_AT);
        cursor->follows_gap = tid == cursor->tid;
        if ((cursor->tid = tid))
            ct_timing_forget(hooked->timing, tid, false);
        return;
    }
    struct ct_call_edge edge = { function_of(hooked, id), cursor->tid, cursor->cpu_1,
                                 .time_ns = time_ns };
    if (edge.function && !(record & 1))
        ct_timing_enter(hooked->timing, &edge);
    else if (edge.function && !ct_timing_leave(hooked->timing, &edge) && cursor->follows_gap)
        ct_timing_lose(hooked->timing, edge.function, 1, time_ns);
}

/* Takes the records of the ring that is furthest behind, until another ring is. */
static size_t take_run(struct ct_hooked *hooked, size_t most)
{
    bool uses_cycles = hooked->region->uses_cycles;
    struct ct_hook_cursor *earliest = NULL;
    int64_t time_ns = CT_FOREVER, until_ns = CT_FOREVER;
    ct_each(cursor, &hooked->cursors) {
        int64_t its_ns =
            cursor->position == cursor->head ? CT_FOREVER : next_time(hooked, cursor, uses_cycles);
        until_ns = CT_MIN(until_ns, CT_MAX(its_ns, time_ns));
        earliest = its_ns < time_ns ? cursor : earliest;
        time_ns = CT_MIN(time_ns, its_ns);
    }
    size_t count = 0;
    for (; earliest && count < most && time_ns <= until_ns;
         time_ns = next_time(hooked, earliest, uses_cycles)) {
        take_record(hooked, earliest, time_ns);
        count++;
        if (earliest->position == earliest->head)
            break;
    }
    return count;
}

static void give_back(struct ct_hooked *hooked, struct ct_hook_cursor *cursor)
{
    uint32_t index = (uint32_t)(cursor - hooked->cursors.at);
    struct ct_ring *ring = &hooked->region->rings[index];
    /* The tail stays at the start of a block, so that the writer is never in one that is freed. */
    for (; cursor->position - cursor->freed >= BLOCK_RECORDS; cursor->freed += BLOCK_RECORDS)
        fallocate(hooked->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  ct_hooks_ring_offset(index) +
                      (off_t)(cursor->freed % CT_HOOKS_RECORDS * sizeof(uint64_t)),
                  BLOCK_RECORDS * sizeof(uint64_t));
    ring->tail = cursor->freed;
}

size_t ct_hooked_drain(struct ct_hooked *hooked, size_t most)
{
    if (!hooked->region)
        return 0;
    hooked->region->heartbeat_ns = ct_now_ns();
    look(hooked);
    if (!hooked->cursors.count)
        return 0;
    ct_timebase_update(&hooked->timebase);
    size_t count = 0;
    for (size_t run; count < most && (run = take_run(hooked, most - count));)
        count += run;
    ct_each(cursor, &hooked->cursors)
        give_back(hooked, cursor);
    count_losses(hooked);
    return count;
}
