#include "sources/perf/group.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/perf/descriptor.h"
#include "sources/process/descendants.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define READ_FORMAT \
    (PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct group_reading {
    uint64_t count, enabled_ns, running_ns;
    uint64_t values[CT_GROUP_LIMIT];
};

struct ct_group *ct_group_new(struct ct_counter *const *members, size_t count)
{
    struct ct_group *group = ct_new(struct ct_group);
    ct_append(&group->members, members, count);
    ct_each(member, &group->members)
        (*member)->group = group;
    return group;
}

static const struct ct_encoding *leading(const struct ct_group *group)
{
    return &group->members.at[0]->encoding;
}

/* ---- Reading ---- */

static bool read_group(int fd, struct group_reading *reading)
{
    /* An inherited group says ECHILD while a child is half way through getting or losing it. */
    enum {
        ATTEMPTS = 200
    };
    ssize_t got = read(fd, reading, sizeof *reading);
    for (int i = 0; got < 0 && errno == ECHILD && i < ATTEMPTS; i++) {
        sched_yield();
        got = read(fd, reading, sizeof *reading);
    }
    return got > 0;
}

/* Moves *last up to now, and returns by how much. A sum over children can dip as one exits. */
static uint64_t advance(uint64_t *last, uint64_t now)
{
    uint64_t step = now > *last ? now - *last : 0;
    *last += step;
    return step;
}

static void mark_unread(struct ct_group *group, const struct ct_group_reader *reader)
{
    ct_each(member, &group->members)
        (*member)->event->rows.at[reader->site].tally.unread = true;
}

static void collect(struct ct_group *group, struct ct_group_reader *reader, bool part_of_all)
{
    struct group_reading now;
    bool got = read_group(reader->members[0].fd, &now);
    /* Taking a CPU offline breaks up its groups and stops them for good. */
    reader->lost = got && (now.count != group->members.count ||
                           (reader->always_enabled && now.enabled_ns == reader->enabled_ns));
    if (!got || reader->lost) {
        mark_unread(group, reader);
        return;
    }
    struct ct_perf_reading step = { .enabled_ns = advance(&reader->enabled_ns, now.enabled_ns),
                                    .running_ns = advance(&reader->running_ns, now.running_ns) };
    for (size_t i = 0; i < group->members.count; i++) {
        step.value = advance(&reader->members[i].value, now.values[i]);
        ct_counter_credit(group->members.at[i], reader->site, step);
        if (part_of_all)
            group->members.at[i]->raw_gain += step.value;
    }
}

void ct_group_collect(struct ct_group *group, const struct ct_perf_scope *scope)
{
    ct_each(reader, &group->readers)
        collect(group, *reader, scope->sites.at[(*reader)->site].kind != CT_SITE_THREAD);
}

/* An exec that gains privileges starts the counters and at once takes them away, which leaves a
 * clock that has barely run and a process that we may no longer inspect. */
static bool missed_exec(const struct ct_group_reader *reader, pid_t pid)
{
    char byte;
    if (!reader->from_exec || reader->enabled_ns > (uint64_t)CT_MS)
        return false;
    return !reader->enabled_ns ||
           (readlink(ct_show("/proc/%d/exe", pid).text, &byte, 1) < 0 && errno == EACCES);
}

bool ct_group_missed_exec(struct ct_group *group, pid_t pid)
{
    bool missed = false;
    ct_each(reader, &group->readers) {
        if (missed_exec(*reader, pid)) {
            mark_unread(group, *reader);
            missed = true;
        }
    }
    return missed;
}

void ct_group_enable(struct ct_group *group, bool enable)
{
    ct_each(reader, &group->readers)
        ioctl((*reader)->members[0].fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* ---- Closing ---- */

static void free_reader(struct ct_group_reader *reader, size_t opened)
{
    /* The leader goes last: without it the others would each be scheduled on their own. */
    while (opened)
        ct_close(&reader->members[--opened].fd);
    free(reader);
}

static void close_reader(struct ct_group *group, struct ct_group_reader *reader)
{
    ct_each(member, &group->members)
        (*member)->event->rows.at[reader->site].readers--;
    free_reader(reader, group->members.count);
}

static void close_readers(struct ct_group *group)
{
    ct_each(reader, &group->readers)
        close_reader(group, *reader);
    group->readers.count = 0;
}

void ct_group_prune(struct ct_group *group, const struct ct_perf_scope *scope)
{
    size_t kept = 0;
    ct_each(reader, &group->readers) {
        const struct ct_site *site = &scope->sites.at[(*reader)->site];
        if (site->present && !((*reader)->lost && site->kind == CT_SITE_CPU))
            group->readers.at[kept++] = *reader;
        else
            close_reader(group, *reader);
    }
    group->readers.count = kept;
}

void ct_group_free(struct ct_group *group)
{
    close_readers(group);
    ct_each(member, &group->members)
        (*member)->group = NULL;
    ct_vec_free(&group->members);
    ct_vec_free(&group->readers);
    free(group);
}

/* ---- Opening ---- */

struct spread {
    struct ct_group *group;
    struct ct_perf_scope *scope;
    enum ct_start start;
    struct ct_error *err;
};

/* The leader stays off until the group is whole, and only it may be pinned or exclusive. */
static struct perf_event_attr member_attr(const struct ct_encoding *encoding, bool leads)
{
    struct perf_event_attr attr = encoding->attr;
    attr.read_format = READ_FORMAT;
    attr.disabled = leads;
    attr.pinned = attr.pinned && leads;
    attr.exclusive = attr.exclusive && leads;
    return attr;
}

static bool open_reader(struct spread *spread, uint32_t site, struct ct_perf_place place)
{
    struct ct_group *group = spread->group;
    enum ct_site_kind kind = spread->scope->sites.at[site].kind;
    bool at_exec = spread->start == CT_START_AT_EXEC && place.cpu < 0;
    struct ct_group_reader *reader =
        ct_calloc(1, sizeof *reader + group->members.count * sizeof *reader->members);
    for (size_t i = 0; i < group->members.count; i++) {
        const struct ct_encoding *encoding = &group->members.at[i]->encoding;
        struct perf_event_attr attr = member_attr(encoding, i == 0);
        attr.inherit = kind == CT_SITE_WORKLOAD;
        attr.enable_on_exec = at_exec && i == 0;
        reader->members[i].fd = ct_descriptor_open(&attr, place, i ? reader->members[0].fd : -1);
        if (reader->members[i].fd < 0) {
            int errnum = errno;
            free_reader(reader, i);
            bool has_gone = errnum == (place.cpu < 0 ? ESRCH : ENODEV);
            return has_gone || ct_descriptor_explain(errnum, encoding, place, spread->err);
        }
    }
    if (!at_exec && spread->start != CT_START_LATER)
        ioctl(reader->members[0].fd, PERF_EVENT_IOC_ENABLE, 0);
    reader->site = site;
    reader->from_exec = at_exec;
    reader->always_enabled = kind == CT_SITE_CPU && spread->scope->cgroup_fd < 0;
    ct_push(&group->readers, reader);
    ct_each(member, &group->members)
        ct_event_row_at((*member)->event, site)->readers++;
    return true;
}

static bool open_packages(struct spread *spread, const struct ct_pmu *pmu)
{
    ct_each(cpu, &pmu->cpus)
        if (!open_reader(spread, ct_perf_scope_package_site(spread->scope, *cpu),
                         ct_place_cpu(*cpu, -1)))
            return false;
    return true;
}

/* A child that is born while a group is half open inherits that half, and the kernel then refuses
 * to read the group for as long as the child lives. */
static bool open_inherited(struct spread *spread, uint32_t site, pid_t tid)
{
    enum {
        ATTEMPTS = 5
    };
    struct ct_group *group = spread->group;
    size_t before = group->readers.count;
    for (int attempt = 1; open_reader(spread, site, ct_place_thread(tid)); attempt++) {
        struct group_reading reading;
        if (group->readers.count == before || attempt == ATTEMPTS ||
            read_group(ct_last(&group->readers)->members[0].fd, &reading) || errno != ECHILD)
            return true;
        close_reader(group, group->readers.at[--group->readers.count]);
    }
    return false;
}

/* Inheritance covers threads to come, but each one that exists now must be opened. */
static bool open_workload(struct spread *spread)
{
    ct_ids tids = { 0 };
    if (spread->start == CT_START_AT_EXEC)
        ct_push(&tids, (uint32_t)spread->scope->pid);
    else
        ct_list_family_threads(spread->scope->pid, &tids);
    uint32_t site = ct_perf_scope_workload_site(spread->scope);
    bool opened = true;
    ct_each(tid, &tids)
        opened = opened && open_inherited(spread, site, (pid_t)*tid);
    ct_vec_free(&tids);
    return opened;
}

static bool open_cpus_and_threads(struct spread *spread, const struct ct_pmu *pmu)
{
    const struct ct_perf_scope *scope = spread->scope;
    bool *is_open = ct_calloc(scope->sites.count, sizeof *is_open), opened = true;
    ct_each(reader, &spread->group->readers)
        is_open[(*reader)->site] = true;
    for (uint32_t i = 0; opened && i < scope->sites.count; i++) {
        const struct ct_site *site = &scope->sites.at[i];
        if (is_open[i] || !site->present)
            continue;
        if (site->kind == CT_SITE_THREAD)
            opened = open_reader(spread, i, ct_place_thread((pid_t)site->id));
        else if (site->kind == CT_SITE_CPU && (!pmu || ct_pmu_covers(pmu, site->id)))
            opened = open_reader(spread, i, ct_place_cpu(site->id, scope->cgroup_fd));
    }
    free(is_open);
    return opened;
}

bool ct_group_spread(struct ct_group *group, struct ct_perf_scope *scope, enum ct_start start,
                     struct ct_error *err)
{
    struct spread spread = { group, scope, start, err };
    const struct ct_pmu *pmu = leading(group)->pmu;
    bool is_new = group->readers.count == 0, uncore = pmu && pmu->kind == CT_PMU_UNCORE;
    bool whole = uncore       ? !is_new || open_packages(&spread, pmu)
                 : scope->pid ? !is_new || open_workload(&spread)
                              : open_cpus_and_threads(&spread, pmu);
    /* A total over some of the threads or CPUs would pass for the whole. */
    if (!whole && is_new)
        close_readers(group);
    ct_each(member, &group->members)
        (*member)->event->incomplete |= !whole;
    return whole && (uncore || !scope->per_thread || open_cpus_and_threads(&spread, pmu));
}

/* The kernel accepts any group that an empty PMU could hold, though the NMI watchdog or another
 * program may have a counter for good. A pinned group that cannot run says so, by reading empty. */
bool ct_encodings_fit(const struct ct_encoding *encodings, size_t count)
{
    const struct ct_pmu *pmu = encodings[0].pmu;
    bool uncore = pmu && pmu->kind == CT_PMU_UNCORE && pmu->cpus.count;
    struct ct_perf_place place = uncore ? ct_place_cpu(pmu->cpus.at[0], -1) : ct_place_thread(0);
    int fds[CT_GROUP_LIMIT];
    size_t opened = 0;
    for (; opened < CT_MIN(count, CT_GROUP_LIMIT); opened++) {
        struct perf_event_attr attr = member_attr(&encodings[opened], opened == 0);
        attr.pinned = opened == 0;
        if ((fds[opened] = ct_descriptor_open(&attr, place, opened ? fds[0] : -1)) < 0)
            break;
    }
    struct group_reading reading;
    bool fits = opened && opened == count && ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) == 0 &&
                read_group(fds[0], &reading);
    while (opened)
        close(fds[--opened]);
    return fits;
}
