/*
 * What the readers of one import have gathered. A profile is several files that cover the same
 * time, and not all of them are in order, so each track's samples wait in a row of their own and
 * go to the model together, a slice of time after another.
 */
#pragma once

#include "import/infile.h"
#include "model/model.h"

/* A sample, in half the room. */
struct ct_grain {
    int64_t time_ns;
    union ct_value value;
    uint64_t extra : 56; /* a span's bytes, or for an event its text's place in `texts` plus one */
    uint64_t edge : 4, quality : 4;
};

struct ct_sheaf {
    struct ct_track *track; /* NULL if --only leaves it out */
    CT_VEC(struct ct_grain) grains;
    size_t fed;
    bool is_waiting, is_unsorted;
};

typedef CT_VEC(struct ct_sheaf *) ct_sheaves;

struct ct_opening {
    struct ct_sheaf *sheaf;
    int64_t time_ns;
    uint64_t bytes;
    uint32_t next_free;
};

/* The spans that traces have begun and not yet ended, which a later file may. */
struct ct_openings {
    CT_VEC(struct ct_opening) list;
    struct ct_map index;
    uint32_t first_free; /* a place in the list plus one, like the index's */
};

struct ct_harvest {
    struct ct_model *model;
    const ct_strings *only;
    const char *source; /* that the signals are said to come from */
    ct_sheaves sheaves, waiting;
    struct ct_map index;
    ct_strings texts;
    ct_strings devices;
    struct ct_openings openings;
    int64_t shift_ns; /* from the files' time to the model's */
    bool is_guest;    /* in a run that was recorded live, whose formulas are not ours to move */

    /* What the files say of the run. */
    int64_t end_ns, wall_ns;
    char *workload;
    pid_t pid;
    bool is_cut;
};

/* The time of a figure that is about the whole run. It is stored at the run's end. */
#define CT_AT_END CT_FOREVER
/* Three years: no file may hold a later time. */
#define CT_LATEST_NS INT64_C(100000000000000000)

/* Finds or adds. instance and parent may be NULL. */
struct ct_sheaf *ct_harvest_sheaf(struct ct_harvest *harvest, const struct ct_signal *signal,
                                  const char *instance, const char *parent);
/* NULL if there is none. */
struct ct_sheaf *ct_harvest_find(const struct ct_harvest *harvest, const char *name,
                                 const char *instance);

void ct_sheaf_grow(struct ct_sheaf *sheaf);

/* Room for a sample at that time, for the caller to fill in. */
static inline struct ct_grain *ct_harvest_room(struct ct_harvest *harvest, struct ct_sheaf *sheaf,
                                               int64_t time_ns)
{
    if (!sheaf->is_waiting)
        ct_push(&harvest->waiting, sheaf);
    sheaf->is_waiting = true;
    sheaf->is_unsorted |= sheaf->grains.count && time_ns < ct_last(&sheaf->grains).time_ns;
    if (time_ns > harvest->end_ns && time_ns != CT_AT_END)
        harvest->end_ns = time_ns;
    if (sheaf->grains.count == sheaf->grains.room)
        ct_sheaf_grow(sheaf);
    return &sheaf->grains.at[sheaf->grains.count++];
}

static inline void ct_harvest_add(struct ct_harvest *harvest, struct ct_sheaf *sheaf,
                                  struct ct_grain grain)
{
    *ct_harvest_room(harvest, sheaf, grain.time_ns) = grain;
}

/* One end of a span. It is built in place: a copy of a structure just made stalls the CPU. */
static inline void ct_harvest_edge(struct ct_harvest *harvest, struct ct_sheaf *sheaf,
                                   enum ct_edge edge, int64_t time_ns, int64_t length_ns,
                                   uint64_t bytes)
{
    struct ct_grain *grain = ct_harvest_room(harvest, sheaf, time_ns);
    grain->time_ns = time_ns;
    grain->value.i = length_ns;
    grain->extra = bytes & (UINT64_MAX >> 8);
    grain->edge = edge & 0xf;
    grain->quality = CT_EXACT;
}

/* A gauge's value, or for NaN a gap. */
void ct_harvest_real(struct ct_harvest *harvest, struct ct_sheaf *sheaf, int64_t time_ns,
                     double value);
void ct_harvest_event(struct ct_harvest *harvest, struct ct_sheaf *sheaf, int64_t time_ns,
                      uint64_t value, const char *text);
void ct_harvest_label(struct ct_harvest *harvest, const struct ct_sheaf *sheaf, int64_t value,
                      const char *text);

/* Feeds the model all that waits. Nothing earlier may be added afterwards. */
void ct_harvest_feed(struct ct_harvest *harvest);
void ct_harvest_fini(struct ct_harvest *harvest);

/* Says how a file falls short. With ct_harvest_cut, that its run had not finished. */
CT_PRINTF(4, 5)
void ct_harvest_lack(struct ct_harvest *harvest, const char *item, const char *remedy,
                     const char *cause, ...);
void ct_harvest_cut(struct ct_harvest *harvest, const struct ct_infile *input);

/* The device of this name, or else the nth that is named NAME-NUMBER, as traces leave the number
 * out. It is added if it is new, and a NULL name is the first. The text is the harvest's. */
const char *ct_harvest_device(struct ct_harvest *harvest, const char *name, size_t nth);
/* A part's name, with its device's before it on any device but the first. For the caller to free.
 */
char *ct_harvest_instance(const struct ct_harvest *harvest, const char *device, const char *part);

/* False if it is NaN, negative, or later than CT_LATEST_NS. */
bool ct_ms_to_ns(double ms, int64_t *ns);
