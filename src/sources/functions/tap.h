/*
 * The kernel's records of a workload or of the whole machine, in order of time. An event that
 * children inherit can be mapped only on one CPU, so there is a ring for each CPU, and every event
 * of every thread writes to those.
 */
#pragma once

#include "base/map.h"
#include "sources/perf/pmu.h"
#include "target/perf_ring.h"

struct ct_tap_record {
    const struct perf_event_header *header;
    int64_t time_ns;
    uint32_t pid, tid, cpu;
    uint32_t tag;         /* of a sample's event */
    const uint64_t *body; /* what follows the header; in a sample, what follows the time */
};

struct ct_tap_reader {
    void (*take)(struct ct_tap_reader *reader, const struct ct_tap_record *record);
};

struct ct_tap {
    struct ct_host *host;
    bool leaves_children;
    int ready_fd; /* readable when a ring needs reading */
    CT_VEC(struct ct_tap_lane) lanes;
    ct_ids tracker;     /* tells of threads, their names and their code */
    struct ct_map tags; /* by the kernel's id for an event */
    ct_bytes bytes;
    CT_VEC(struct ct_tap_entry) entries;
};

/* The rings shrink if so much memory cannot be locked. Call fini whatever the outcome. */
bool ct_tap_init(struct ct_tap *tap, struct ct_host *host, size_t ring_size, bool wakes_at_once,
                 struct ct_error *err);
/* A tap with no tracker, for events with write_backward. It keeps their latest records, to be read
 * once at the end. */
bool ct_tap_init_overwriting(struct ct_tap *tap, struct ct_host *host, size_t ring_size,
                             struct ct_error *err);
/* From now on, the tracker and the events that are opened keep to the workload's own process, and
 * so cost its forks nothing. Needs Linux 5.13. */
bool ct_tap_leave_children(struct ct_tap *tap);
void ct_tap_fini(struct ct_tap *tap);

/* Opens an event wherever the tap looks, and appends its descriptors. One that has a tag is
 * sampled, and heeds -C. False with errno. */
bool ct_tap_open(struct ct_tap *tap, struct ct_encoding encoding, uint32_t tag, ct_ids *fds);
/* Sums the records lost so far by those of `fds` that were opened with PERF_FORMAT_LOST. Events
 * share the rings, so a PERF_RECORD_LOST does not say whose they were. False before Linux 6.0. */
bool ct_tap_count_lost(const ct_ids *fds, uint64_t *record_count);
/* Says why ct_tap_open failed, and returns false. */
bool ct_tap_explain(const struct ct_tap *tap, const struct ct_encoding *encoding, int errnum,
                    struct ct_error *err);
/* The workload's threads, as they are now. */
void ct_tap_threads(struct ct_host *host, ct_ids *tids);

/* Passes on the records up to a time, and keeps later ones, before which others may yet come. */
void ct_tap_read(struct ct_tap *tap, int64_t until_ns, struct ct_tap_reader *reader);

/* An event that counts nothing, for the records that come with it. */
#define CT_DUMMY_EVENT \
    .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1
