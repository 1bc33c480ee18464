#include "sources/functions/tap.h"

#include "base/file.h"
#include "base/units.h"
#include "sources/perf/descriptor.h"
#include "sources/process/descendants.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define IDENTITY (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

enum {
    IDENTITY_WORDS = 3,
    ALL_RINGS_SIZE = 64 << 20, /* the most, unless each would be smaller than this: */
    MODEST_RING_SIZE = 256 << 10,
};

struct ct_tap_lane {
    uint32_t cpu;
    bool is_chosen;
    struct ct_perf_ring ring;
};

struct ct_tap_entry {
    int64_t time_ns;
    size_t offset;
    uint32_t cpu;
};

/* ---- Opening ---- */

static const struct ct_encoding tracker = { .attr = { CT_DUMMY_EVENT, .mmap = 1, .mmap2 = 1,
                                                      .comm = 1, .comm_exec = 1, .task = 1 } };

static bool open_rings(struct ct_tap *tap, size_t size, bool wakes_at_once)
{
    ct_each(lane, &tap->lanes)
        ct_perf_ring_fini(&lane->ring);
    ct_each(lane, &tap->lanes)
        if (!ct_perf_ring_init_for_cpu(&lane->ring, lane->cpu, size, wakes_at_once ? 1 : size / 4,
                                       tap->ready_fd))
            return false;
    return true;
}

static bool find_lanes(struct ct_tap *tap, struct ct_error *err)
{
    const struct ct_host *host = tap->host;
    ct_ids online = { 0 }, chosen = { 0 };
    bool ok = (ct_online_cpus(host->root, &online) ||
               ct_fail(err, "mount sysfs", "%s/sys lists no CPUs", host->root)) &&
              (!host->cpus || ct_parse_cpus(host->cpus, &chosen, err));
    bool has_chosen = false;
    ct_each(cpu, &online) {
        bool is_chosen = !host->cpus || ct_ids_have(&chosen, *cpu);
        ct_push(&tap->lanes, (struct ct_tap_lane){ .cpu = *cpu, .is_chosen = is_chosen });
        has_chosen |= is_chosen;
    }
    ct_vec_free(&online);
    ct_vec_free(&chosen);
    return ok && (has_chosen || ct_reject(err, "see /sys/devices/system/cpu/online",
                                          "none of the CPUs %s is online", ct_or(host->cpus, "")));
}

bool ct_tap_init(struct ct_tap *tap, struct ct_host *host, size_t ring_size, bool wakes_at_once,
                 struct ct_error *err)
{
    *tap = (struct ct_tap){ host, .ready_fd = epoll_create1(EPOLL_CLOEXEC) };
    if (!find_lanes(tap, err))
        return false;
    while (ring_size > MODEST_RING_SIZE && ring_size * tap->lanes.count > ALL_RINGS_SIZE)
        ring_size /= 2;
    for (; !open_rings(tap, ring_size, wakes_at_once); ring_size /= 2) {
        bool has_first = tap->lanes.at[0].ring.page;
        int trial = has_first ? -1 : ct_perf_open(tracker.attr, 0, -1);
        if (!has_first && trial < 0)
            return ct_tap_explain(tap, &tracker, errno, err);
        ct_close(&trial);
        if (ring_size <= (size_t)getpagesize())
            return ct_fail(err, "raise `ulimit -l` or kernel.perf_event_mlock_kb",
                           "no memory could be locked for the samples");
    }
    return ct_tap_open(tap, tracker, 0, &tap->tracker) || ct_tap_explain(tap, &tracker, errno, err);
}

bool ct_tap_init_overwriting(struct ct_tap *tap, struct ct_host *host, size_t ring_size,
                             struct ct_error *err)
{
    struct perf_event_attr attr = { CT_DUMMY_EVENT, .disabled = 1, .write_backward = 1 };
    *tap = (struct ct_tap){ host, .ready_fd = -1 };
    if (!find_lanes(tap, err))
        return false;
    ct_each(lane, &tap->lanes)
        if (!ct_perf_ring_init_overwriting(&lane->ring, ct_perf_open(attr, 0, (int)lane->cpu),
                                           ring_size))
            return ct_tap_explain(tap, &(struct ct_encoding){ .attr = attr }, errno, err);
    return true;
}

bool ct_tap_leave_children(struct ct_tap *tap)
{
    ct_ids old = tap->tracker;
    tap->tracker = (ct_ids){ 0 };
    tap->leaves_children = true;
    bool ok = ct_tap_open(tap, tracker, 0, &tap->tracker);
    ct_close_all(&old);
    return ok;
}

void ct_tap_fini(struct ct_tap *tap)
{
    ct_close_all(&tap->tracker);
    ct_each(lane, &tap->lanes)
        ct_perf_ring_fini(&lane->ring);
    ct_close(&tap->ready_fd);
    ct_vec_free(&tap->lanes);
    ct_vec_free(&tap->bytes);
    ct_vec_free(&tap->entries);
    ct_map_fini(&tap->tags);
}

void ct_tap_threads(struct ct_host *host, ct_ids *tids)
{
    if (host->stage(host) != CT_RUNNING)
        ct_push(tids, (uint32_t)host->pid);
    else
        ct_list_family_threads(host->pid, tids);
}

static bool open_one(struct ct_tap *tap, const struct perf_event_attr *attr, pid_t tid,
                     const struct ct_tap_lane *lane, uint32_t tag, ct_ids *fds)
{
    uint64_t id;
    int fd = ct_descriptor_open(attr, (struct ct_perf_place){ tid, (int)lane->cpu, 0 }, -1);
    if (fd < 0)
        return false;
    ct_push(fds, (uint32_t)fd);
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, lane->ring.fd) < 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return false;
    ct_map_put(&tap->tags, id, tag);
    return true;
}

bool ct_tap_open(struct ct_tap *tap, struct ct_encoding encoding, uint32_t tag, ct_ids *fds)
{
    struct ct_host *host = tap->host;
    struct perf_event_attr *attr = &encoding.attr;
    attr->size = sizeof *attr;
    attr->sample_type |= IDENTITY;
    attr->sample_id_all = attr->use_clockid = 1;
    /* Recent kernels want privilege for its frames, even where there could be none. */
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->clockid = CLOCK_MONOTONIC;
    attr->inherit = host->pid != 0;
    attr->inherit_thread |= tap->leaves_children;
    attr->disabled = attr->enable_on_exec = host->stage(host) == CT_HELD_BEFORE_EXEC;

    ct_ids tids = { 0 };
    if (attr->inherit_thread)
        ct_list_threads((uint32_t)host->pid, &tids);
    else if (host->pid)
        ct_tap_threads(host, &tids);
    else
        ct_push(&tids, (uint32_t)-1);
    size_t before = fds->count;
    int errnum = 0;
    ct_each(tid, &tids)
        ct_each(lane, &tap->lanes) {
            bool is_wanted = (!tag || lane->is_chosen) &&
                             (!encoding.pmu || ct_pmu_covers(encoding.pmu, lane->cpu));
            /* A thread may have ended, and a child may be another user's. */
            if (is_wanted && !errnum && !open_one(tap, attr, (pid_t)*tid, lane, tag, fds) &&
                errno != ESRCH && (errno != EACCES || fds->count == before))
                errnum = errno;
        }
    ct_vec_free(&tids);
    if (errnum == EINVAL && attr->read_format & PERF_FORMAT_LOST && fds->count == before) {
        attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST; /* which is new in Linux 6.0 */
        return ct_tap_open(tap, encoding, tag, fds);
    }
    errno = errnum ? errnum : ESRCH;
    return !errnum && fds->count > before;
}

bool ct_tap_count_lost(const ct_ids *fds, uint64_t *record_count)
{
    bool is_known = false;
    *record_count = 0;
    ct_each(fd, fds) {
        struct {
            uint64_t value, lost;
        } reading;
        if (read((int)*fd, &reading, sizeof reading) != sizeof reading)
            continue;
        *record_count += reading.lost;
        is_known = true;
    }
    return is_known;
}

bool ct_tap_explain(const struct ct_tap *tap, const struct ct_encoding *encoding, int errnum,
                    struct ct_error *err)
{
    pid_t pid = tap->host->pid;
    return ct_descriptor_explain(errnum, encoding, pid ? ct_place_thread(pid) : ct_place_cpu(0, -1),
                                 err);
}

/* ---- Reading ---- */

/* A sample begins with its id, thread and time. Any other record ends with thread, time and id. */
static const uint64_t *thread_and_time(const struct perf_event_header *header)
{
    const uint64_t *words = (const uint64_t *)(const void *)header;
    return header->type == PERF_RECORD_SAMPLE
               ? words + 2
               : words + header->size / sizeof *words - IDENTITY_WORDS;
}

static int earliest_first(const void *left, const void *right)
{
    const struct ct_tap_entry *a = left, *b = right;
    return a->time_ns != b->time_ns ? ct_order(a->time_ns, b->time_ns)
                                    : ct_order(a->offset, b->offset);
}

static const struct perf_event_header *header_at(const ct_bytes *bytes, size_t offset)
{
    return (const struct perf_event_header *)(const void *)(bytes->at + offset);
}

static void pass_on(struct ct_tap *tap, const struct ct_tap_entry *entry,
                    struct ct_tap_reader *reader)
{
    const struct perf_event_header *header = header_at(&tap->bytes, entry->offset);
    struct ct_tap_record record = { header, entry->time_ns, .cpu = entry->cpu,
                                    .body = (const uint64_t *)(const void *)(header + 1) };
    uint32_t ids[2];
    memcpy(ids, thread_and_time(header), sizeof ids);
    record.pid = ids[0];
    record.tid = ids[1];
    if (header->type == PERF_RECORD_SAMPLE) {
        record.tag = ct_map_get(&tap->tags, *record.body);
        record.body += IDENTITY_WORDS;
    }
    reader->take(reader, &record);
}

static void keep_from(struct ct_tap *tap, size_t first)
{
    size_t lowest = tap->bytes.count;
    ct_erase(&tap->entries, 0, first);
    ct_each(entry, &tap->entries)
        lowest = CT_MIN(lowest, entry->offset);
    ct_erase(&tap->bytes, 0, lowest);
    ct_each(entry, &tap->entries)
        entry->offset -= lowest;
}

void ct_tap_read(struct ct_tap *tap, int64_t until_ns, struct ct_tap_reader *reader)
{
    ct_each(lane, &tap->lanes)
        for (const struct perf_event_header *header; (header = ct_perf_ring_next(&lane->ring));) {
            ct_push(&tap->entries, (struct ct_tap_entry){ (int64_t)thread_and_time(header)[1],
                                                          tap->bytes.count, lane->cpu });
            ct_append(&tap->bytes, header, header->size);
        }
    ct_sort(&tap->entries, earliest_first);
    size_t done = 0;
    for (; done < tap->entries.count && tap->entries.at[done].time_ns <= until_ns; done++)
        pass_on(tap, &tap->entries.at[done], reader);
    keep_from(tap, done);
}
