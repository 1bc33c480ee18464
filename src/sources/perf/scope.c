#include "sources/perf/scope.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "sources/perf/descriptor.h"
#include "sources/process/descendants.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

static uint64_t site_key(enum ct_site_kind kind, uint32_t id)
{
    return (uint64_t)kind << 32 | id;
}

/* Finds or makes a site, and marks it present. */
static uint32_t visit(struct ct_perf_scope *scope, enum ct_site_kind kind, uint32_t id)
{
    uint32_t known = ct_map_get(&scope->index, site_key(kind, id)), at = known - 1;
    if (!known) {
        at = scope->free_sites.count ? scope->free_sites.at[--scope->free_sites.count]
                                     : (uint32_t)scope->sites.count;
        ct_extend(&scope->sites, at + 1);
        scope->sites.at[at] = (struct ct_site){ .kind = kind, .id = id };
        ct_map_put(&scope->index, site_key(kind, id), at + 1);
    }
    scope->sites.at[at].present = true;
    return at;
}

/* ---- CPUs ---- */

static uint32_t topology(const struct ct_perf_scope *scope, uint32_t cpu, const char *file,
                         uint32_t otherwise)
{
    int64_t id = -1;
    ct_read_number(&id, "%s/sys/devices/system/cpu/cpu%u/topology/%s", scope->root, cpu, file);
    return id < 0 ? otherwise : (uint32_t)id;
}

static void survey_cpus(struct ct_perf_scope *scope)
{
    ct_ids online = { 0 };
    ct_online_cpus(scope->root, &online);
    ct_each(cpu, &online) {
        if (scope->chosen.count && !ct_ids_have(&scope->chosen, *cpu))
            continue;
        uint32_t at = visit(scope, CT_SITE_CPU, *cpu);
        struct ct_site *site = &scope->sites.at[at];
        if (site->instance)
            continue;
        site->instance = ct_format("cpu%u", *cpu);
        site->parent =
            ct_format("package%u/core%u", topology(scope, *cpu, "physical_package_id", 0),
                      topology(scope, *cpu, "core_id", *cpu));
    }
    ct_vec_free(&online);
}

uint32_t ct_perf_scope_package_site(struct ct_perf_scope *scope, uint32_t cpu)
{
    uint32_t package = topology(scope, cpu, "physical_package_id", 0);
    uint32_t at = visit(scope, CT_SITE_PACKAGE, package);
    if (!scope->sites.at[at].instance)
        scope->sites.at[at].instance = ct_format("package%u", package);
    return at;
}

/* ---- Threads ---- */

static char *thread_name(uint32_t pid, uint32_t tid)
{
    char *comm = ct_read_text("/proc/%u/task/%u/comm", pid, tid);
    char *name = comm ? ct_format("%s:%u", comm, tid) : NULL;
    free(comm);
    return name;
}

static void survey_process(struct ct_perf_scope *scope, uint32_t pid)
{
    ct_ids tids = { 0 };
    ct_list_threads(pid, &tids);
    char *process = thread_name(pid, pid);
    ct_each(tid, &tids) {
        char *name = thread_name(pid, *tid);
        if (!name)
            continue;
        uint32_t at = visit(scope, CT_SITE_THREAD, *tid);
        struct ct_site *site = &scope->sites.at[at];
        site->renamed = site->instance && !ct_streq(site->instance, name);
        free(site->instance);
        site->instance = name;
        ct_replace(&site->parent, process);
    }
    free(process);
    ct_vec_free(&tids);
}

uint32_t ct_perf_scope_workload_site(struct ct_perf_scope *scope)
{
    return visit(scope, CT_SITE_WORKLOAD, 0);
}

void ct_perf_scope_survey(struct ct_perf_scope *scope)
{
    ct_each(site, &scope->sites)
        if (site->kind == CT_SITE_CPU || site->kind == CT_SITE_THREAD)
            site->present = false;
    ct_ids family = { 0 };
    if (!scope->pid)
        survey_cpus(scope);
    else if (scope->per_thread)
        ct_list_descendants(scope->pid, &family);
    ct_each(pid, &family)
        survey_process(scope, *pid);
    ct_vec_free(&family);
}

void ct_perf_scope_sweep(struct ct_perf_scope *scope)
{
    ct_each(site, &scope->sites) {
        site->renamed = false;
        if (site->kind != CT_SITE_THREAD || site->present)
            continue;
        ct_map_put(&scope->index, site_key(site->kind, site->id), 0);
        ct_push(&scope->free_sites, (uint32_t)(site - scope->sites.at));
        free(site->instance);
        free(site->parent);
        *site = (struct ct_site){ 0 };
    }
}

/* ---- Choosing the scope ---- */

/* Without this, each event would seem to be one that the machine lacks. */
static bool check_cgroup(const struct ct_perf_scope *scope, const char *name, struct ct_error *err)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
    int fd = ct_descriptor_open(&attr, ct_place_cpu(0, scope->cgroup_fd), -1);
    bool controlled = fd >= 0 || (errno != ENOENT && errno != EBADF);
    ct_close(&fd);
    return controlled ||
           ct_fail(err, "enable any controller in its parent's cgroup.subtree_control",
                   "the cgroup `%s` does not have the perf_event controller", name);
}

static bool open_cgroup(struct ct_perf_scope *scope, const char *name, struct ct_error *err)
{
    /* The controller's own hierarchy if it has one, else the unified one; then a full path. */
    static const char *const mounts[] = { "/sys/fs/cgroup/perf_event/", "/sys/fs/cgroup/unified/",
                                          "/sys/fs/cgroup/", "" };
    for (size_t i = 0; i < CT_COUNT(mounts); i++) {
        scope->cgroup_fd = ct_open("%s%s%s", *mounts[i] ? scope->root : "", mounts[i], name);
        struct statfs system;
        if (scope->cgroup_fd >= 0 && fstatfs(scope->cgroup_fd, &system) == 0 &&
            (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC))
            return check_cgroup(scope, name, err);
        ct_close(&scope->cgroup_fd);
    }
    return ct_reject(err, "give its path as /proc/PID/cgroup shows it", "there is no cgroup `%s`",
                     name);
}

bool ct_perf_scope_init(struct ct_perf_scope *scope, struct ct_host *host, struct ct_error *err)
{
    *scope = (struct ct_perf_scope){ .root = host->root, .cgroup_fd = -1 };
    const char *cgroup = host->option(host, "cgroup");
    bool on_cpus = !host->pid || host->cpus || cgroup;
    const char *kind = ct_or(host->option(host, "scope"), on_cpus ? "machine" : "workload");
    scope->per_thread = strcasecmp(kind, "threads") == 0;
    if (scope->per_thread || strcasecmp(kind, "workload") == 0) {
        if (!host->pid || cgroup)
            return ct_reject(err, "name one with -p PID or -- CMD, and no cgroup",
                             "scope=%s needs a workload", kind);
        scope->pid = host->pid;
    } else if (strcasecmp(kind, "machine") != 0) {
        return ct_reject(err, "use machine, workload or threads", "there is no scope `%s`", kind);
    }
    if ((host->cpus && !ct_parse_cpus(host->cpus, &scope->chosen, err)) ||
        (cgroup && !open_cgroup(scope, cgroup, err)))
        return false;
    ct_perf_scope_survey(scope);
    if (scope->pid || scope->sites.count)
        return true;
    if (host->cpus)
        return ct_reject(err, "see /sys/devices/system/cpu/online", "none of the CPUs %s is online",
                         host->cpus);
    return ct_fail(err, "mount sysfs", "%s/sys lists no CPUs", scope->root);
}

void ct_perf_scope_fini(struct ct_perf_scope *scope)
{
    ct_each(site, &scope->sites) {
        free(site->instance);
        free(site->parent);
    }
    ct_close(&scope->cgroup_fd);
    ct_vec_free(&scope->sites);
    ct_vec_free(&scope->chosen);
    ct_vec_free(&scope->free_sites);
    ct_map_fini(&scope->index);
}
