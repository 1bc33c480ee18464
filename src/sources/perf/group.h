/* Counters that the kernel schedules as one, and that one read() returns together. */
#pragma once

#include "sources/perf/event.h"

/* The kernel refuses a group whose reading would pass 16 KiB; long before, there is no gain. */
#define CT_GROUP_LIMIT 64

typedef CT_VEC(struct ct_counter *) ct_counter_list;

/* The group as opened on one CPU or thread. */
struct ct_group_reader {
    uint32_t site;
    bool always_enabled; /* so if its clock stands still, its CPU has been offline */
    bool lost;
    bool from_exec; /* it was left for a launched command's exec to start */
    uint64_t enabled_ns, running_ns;
    struct ct_group_reader_member {
        int fd;
        uint64_t value;
    } members[];
};

struct ct_group {
    ct_counter_list members;
    CT_VEC(struct ct_group_reader *) readers;
};

/* How new descriptors start. */
enum ct_start {
    CT_START_NOW,
    CT_START_AT_EXEC,
    CT_START_LATER,
};

struct ct_group *ct_group_new(struct ct_counter *const *members, size_t count);
void ct_group_free(struct ct_group *group);

/* Opens it wherever the scope calls for it and it is not yet open. */
bool ct_group_spread(struct ct_group *group, struct ct_perf_scope *scope, enum ct_start start,
                     struct ct_error *err);
/* Closes it on the CPUs and threads that have gone. */
void ct_group_prune(struct ct_group *group, const struct ct_perf_scope *scope);
/* Credits each member with what it has counted since the last call. */
void ct_group_collect(struct ct_group *group, const struct ct_perf_scope *scope);
/* If it was to start at an exec that is now past, and did not, marks it as unread. */
bool ct_group_missed_exec(struct ct_group *group, pid_t pid);
void ct_group_enable(struct ct_group *group, bool enable);

/* Whether the PMU can really count all of these at once. */
bool ct_encodings_fit(const struct ct_encoding *encodings, size_t count);
