/* The perf events that have the same name on every machine. The dashboard and libcountertop both
 * use this, so it allocates nothing and needs only libc. */
#pragma once

#include "base/base.h"

#include <linux/perf_event.h>

struct ct_generic_event {
    char name[40];
    char help[96];
    uint32_t type;
    uint64_t config;
};

/* The index-th of them, under its usual name. False past the last. */
bool ct_generic_at(size_t index, struct ct_generic_event *event);
/* Sets attr's type and config from any of perf's spellings, or from a raw code such as r01c2. */
bool ct_generic_encode(const char *name, struct perf_event_attr *attr);

/* Where the modifiers of "cycles:uk" start, at the colon; else the end of the name. */
const char *ct_modifiers_find(const char *name);
/* Applies modifier letters. False if one is unknown. */
bool ct_modifiers_apply(const char *letters, struct perf_event_attr *attr);

/* It is counted by a CPU's own counters. */
bool ct_attr_is_hardware(const struct perf_event_attr *attr);
/* It counts nanoseconds, and does so in kernel mode too whatever it is asked. */
bool ct_attr_is_clock(const struct perf_event_attr *attr);
/* It happens only in kernel mode, so that a count of user mode would be a false 0. */
bool ct_attr_is_kernel_only(const struct perf_event_attr *attr);

/* value * enabled / running, rounded. It saturates where it would overflow. running is not 0. */
uint64_t ct_scale_count(uint64_t value, uint64_t enabled_ns, uint64_t running_ns);

/* perf_event_open(2), close-on-exec. */
int ct_perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader_fd,
                       unsigned long flags);
