/* Where events are counted: on CPUs, or in a workload. Each place with a total of its own is a
 * site, which keeps its index for as long as it is present. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

enum ct_site_kind {
    CT_SITE_FREE,
    CT_SITE_CPU,
    CT_SITE_PACKAGE,  /* where an uncore unit counts */
    CT_SITE_WORKLOAD, /* every thread and child, those to come included */
    CT_SITE_THREAD,   /* one thread, which the workload's site counts as well */
};

struct ct_site {
    enum ct_site_kind kind;
    uint32_t id;             /* its CPU, package or thread */
    char *instance, *parent; /* instance is NULL for the workload */
    bool present, renamed;   /* as of the last survey */
};

struct ct_perf_scope {
    const char *root;
    pid_t pid;       /* 0 when counting on CPUs */
    bool per_thread; /* threads are sites too */
    int cgroup_fd;   /* counts on CPUs only while this cgroup runs; or -1 */
    ct_ids chosen;   /* the CPUs of -C; empty for all */
    CT_VEC(struct ct_site) sites;
    struct ct_map index; /* from kind and id to a site's index plus one */
    ct_ids free_sites;
};

/* Takes the scope from the host's workload, CPUs and options. Whatever the outcome, call fini. */
bool ct_perf_scope_init(struct ct_perf_scope *scope, struct ct_host *host, struct ct_error *err);
void ct_perf_scope_fini(struct ct_perf_scope *scope);

/* Looks again at which CPUs or threads there are. */
void ct_perf_scope_survey(struct ct_perf_scope *scope);
/* Frees the sites of threads that have gone, once nothing refers to them. */
void ct_perf_scope_sweep(struct ct_perf_scope *scope);

uint32_t ct_perf_scope_workload_site(struct ct_perf_scope *scope);
uint32_t ct_perf_scope_package_site(struct ct_perf_scope *scope, uint32_t cpu);
