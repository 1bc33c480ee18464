/*
 * What each accelerator did in a range: its units, transfers, ports, streams, banks and tiles, and
 * what limits it. Both `report` and the Units screen show this.
 *
 * It knows no source. A signal is named FAMILY.ROLE or FAMILY.ROLE.FIGURE, its instance is the
 * part, and its parent the device; doc/accelerators.md lists the words. So one part's figures may
 * come from spans, from live counters or from a profile's totals.
 */
#pragma once

#include "model/figures.h"

enum ct_part_role {
    CT_PART_UNIT,
    CT_PART_ENQUEUE, /* a kernel as the host sees it, where the units are measured apart */
    CT_PART_TRANSFER,
    CT_PART_PORT,
    CT_PART_STREAM,
    CT_PART_BANK,
    CT_PART_TILE,
    CT_PART_CLIENT,
    CT_PART_WINDOW,
};

/* Times are in ns, shares in percent, and rates in bytes a second. */
enum ct_measured {
    CT_M_CALLS,
    CT_M_TIME,
    CT_M_MIN,
    CT_M_MEAN,
    CT_M_MAX,
    CT_M_BUSY,
    CT_M_ACTIVE,
    CT_M_VECTOR,
    CT_M_BYTES,
    CT_M_RATE,
    CT_M_PEAK,  /* the link's bandwidth */
    CT_M_SHARE, /* of that */
    CT_M_LATENCY,
    CT_M_LATENCY_CYCLES,
    CT_M_USED,
    CT_M_SIZE,
    CT_M_OPEN,
    CT_M_LOST,
    CT_M_CLOCK,
    CT_M_IDEAL_SHARE, /* of what the widest and fastest port could carry */
    CT_M_STALL,       /* from here to CT_M_STARVE are shares of the part's own time */
    CT_M_STALL_MEMORY,
    CT_M_STALL_LOCK,
    CT_M_STALL_STREAM,
    CT_M_STALL_CASCADE,
    CT_M_STALL_DATAFLOW,
    CT_M_STARVE,
    CT_M_COUNT,
};

extern const char *const ct_measured_names[CT_M_COUNT];

/* What a busy share is a share of. */
struct ct_window {
    ct_number ns;
    const char *name; /* follows "the 2 s" */
};

struct ct_part {
    enum ct_part_role role;
    char *name;
    const char *way; /* "read", "write" and so on, or "" */
    char *place;     /* its queue, memory bank or graph, or "" */
    ct_number figures[CT_M_COUNT];
    struct ct_window window;
    const char *state;            /* the label of its last one, or NULL */
    const struct ct_track *track; /* that best shows it on the scope */
    ct_number busy_ns;
    enum ct_quality quality;
    bool has_totals;        /* its figures are a profile's totals */
    bool is_traced;         /* `track` holds its spans, which they are from otherwise */
    uint32_t in_ns, summed; /* a bit for each figure that is not yet in its own unit */
};

enum ct_bound {
    CT_BOUND_UNKNOWN,
    CT_BOUND_IDLE,
    CT_BOUND_COMPUTE,
    CT_BOUND_TRANSFER,
    CT_BOUND_HOST,
};

struct ct_device {
    char *name;
    CT_VEC(struct ct_part) parts; /* in order of role */
    struct ct_range active;       /* that its spans are shares of */
    const char *active_name;
    struct ct_window totals; /* that a profile's totals are shares of */
    enum ct_bound bound;
    char *evidence; /* NULL if it has nothing that computes or transfers */
};

typedef CT_VEC(struct ct_device) ct_devices;

/* With `trims`, a device that has spans is judged from its first to its last, and not over all the
 * range. The names and tracks are the model's. */
ct_devices ct_devices_find(struct ct_model *model, struct ct_range range, bool trims);
void ct_device_fini(struct ct_device *device);
void ct_devices_free(ct_devices *devices);

/* Whether a signal's figures are among a device's, so that no other table need show them. */
bool ct_is_of_device(const struct ct_signal *signal);
