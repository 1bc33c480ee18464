/*
 * Everything about a recording that is not a sample: its signals and their tracks, the names of
 * code, its runs, snapshots and the state of its sources. Each change takes the next revision, so
 * a writer finds what is new by comparing numbers.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

#define CT_MAX_TRACKS (1 << 18)
#define CT_MAX_STATES 1024
#define CT_MAX_RULES 10000
#define CT_MAX_RUNS (1 << 14)

/* The one value that stands for all of a state's values beyond its max_states. */
#define CT_POOLED INT64_MIN

struct ct_label {
    int64_t value;
    char *text;
};

/* A signal, and what has been learnt of it since it was declared. */
struct ct_def {
    struct ct_signal signal; /* owns its strings */
    uint32_t id;
    char *source;
    char *formula; /* NULL unless it is derived */
    CT_VEC(struct ct_label) labels;
    struct ct_map label_index;
    CT_VEC(struct ct_track *) tracks;
    uint64_t revision;
};

struct ct_track {
    ct_track_id id;
    bool owns_instance, owns_parent; /* the first of each lies beside the track */
    struct ct_def *def;
    const struct ct_signal *signal; /* &def->signal */
    char *instance;
    char *parent; /* may be NULL */
    uint64_t revision;
};

typedef CT_VEC(struct ct_track *) ct_tracks;

/* Either code, which has names, or a stack, which refers to two earlier places. */
struct ct_place {
    char *function; /* NULL until it has been looked up */
    char *module, *file;
    int line;
    uint32_t code, caller; /* of a stack: its innermost frame, and the rest of it */
    uint64_t revision;
};

/* One stretch of watching: a boot of the flight recorder, or one of the runs of `stat -r`. It lasts
 * until the next one starts. */
struct ct_run {
    uint64_t id; /* random; two files with the same id share a time axis */
    int64_t start_ns;
    int64_t wall_ns; /* the wall clock at start_ns, since 1970 */
    int64_t interval_ns;
    char *host;
    char *workload; /* its name, or NULL for the whole machine */
    pid_t pid;
    bool exited;
    int exit_status;    /* as a shell gives it: 128 + N for signal N */
    bool cut;           /* its file ends without being closed */
    int64_t elapsed_ns; /* from start_ns until a launched command's exit was seen; 0 if unknown */
    bool is_partial;    /* the command was interrupted, or the file holds only a part of the run */
    uint64_t revision;
};

enum ct_note_kind {
    CT_SNAPSHOT,
    CT_FINDING,
};

struct ct_note {
    enum ct_note_kind kind;
    int64_t time_ns;
    char *name; /* a snapshot's name, or a finding's kind */
    char *text; /* may be NULL */
    uint64_t revision;
};

/* How a source, or one item of it, is doing. Damage to a file is told by the source "recording". */
struct ct_status {
    char *source;
    char *item;  /* NULL for the source as a whole */
    char *cause; /* NULL if all is well */
    char *remedy;
    uint64_t revision;
};

/* A goal that the run was given, so that a report can judge it again. */
struct ct_goal {
    char *text;
    uint64_t revision;
};

/* Ids count from 1: the thing with id N is at N - 1. A zeroed catalog is empty. */
struct ct_catalog {
    CT_VEC(struct ct_def *) defs;
    ct_tracks tracks;
    /* These hold the tracks, which if strewn over the heap would keep it from shrinking. */
    CT_VEC(ct_bytes) shelves;
    CT_VEC(struct ct_place) places;
    CT_VEC(struct ct_run) runs;
    CT_VEC(struct ct_note) notes; /* in the order that they were made */
    CT_VEC(struct ct_status) statuses;
    CT_VEC(struct ct_goal) goals;
    struct ct_map def_index, track_index, status_index, snapshot_index;
    uint64_t revision;
};

/* A copy that owns its strings, with anything out of range put right. */
struct ct_signal ct_signal_copy(const struct ct_signal *signal);
void ct_signal_fini(struct ct_signal *signal);

void ct_catalog_fini(struct ct_catalog *catalog);

/* Finds or adds. A name that is declared again as another kind or type becomes "NAME#2". */
struct ct_def *ct_catalog_declare(struct ct_catalog *catalog, const struct ct_signal *signal,
                                  const char *source);
/* Finds or adds. NULL is the instance "all". Returns NULL beyond CT_MAX_TRACKS. */
struct ct_track *ct_catalog_track(struct ct_catalog *catalog, struct ct_def *def,
                                  const char *instance, const char *parent);
void ct_catalog_rename(struct ct_catalog *catalog, struct ct_track *track, const char *instance);
void ct_catalog_label(struct ct_catalog *catalog, struct ct_def *def, int64_t value,
                      const char *text);
uint32_t ct_catalog_add_place(struct ct_catalog *catalog);
/* A place is named once, so its strings last as long as the catalog. */
void ct_catalog_name_place(struct ct_catalog *catalog, uint32_t id,
                           const struct ct_location *frame);
uint32_t ct_catalog_add_stack(struct ct_catalog *catalog, uint32_t caller, uint32_t code);
/* Adds a run, up to CT_MAX_RUNS, or replaces the one with that id. Its strings are copied. */
void ct_catalog_put_run(struct ct_catalog *catalog, const struct ct_run *run);
/* A snapshot with no name gets the next number, and one whose name is taken gets "NAME-N". */
struct ct_note *ct_catalog_add_note(struct ct_catalog *catalog, enum ct_note_kind kind,
                                    int64_t time_ns, const char *name, const char *text);
/* NULL leaves that part as it is. */
void ct_catalog_edit_note(struct ct_catalog *catalog, struct ct_note *note, const char *name,
                          const char *text);
/* Does nothing if it is there already. */
void ct_catalog_add_goal(struct ct_catalog *catalog, const char *text);
/* A NULL problem means that all is well. */
void ct_catalog_set_status(struct ct_catalog *catalog, const char *source, const char *item,
                           const struct ct_error *problem);

/* These return NULL if there is no such thing. */
struct ct_def *ct_find_def(const struct ct_catalog *catalog, const char *name);
struct ct_track *ct_find_instance(const struct ct_catalog *catalog, const struct ct_def *def,
                                  const char *instance);
struct ct_track *ct_find_track(const struct ct_catalog *catalog, const char *name,
                               const char *instance);
struct ct_note *ct_find_snapshot(const struct ct_catalog *catalog, const char *name);
const char *ct_find_label(const struct ct_def *def, int64_t value);
/* Of a stack, the innermost frame. */
const struct ct_place *ct_find_place(const struct ct_catalog *catalog, uint32_t id);
/* The run that a time falls in; the first for earlier times, and a blank one if there is none. */
const struct ct_run *ct_run_at(const struct ct_catalog *catalog, int64_t time_ns);

static inline bool ct_track_is_all(const struct ct_track *track)
{
    return ct_streq(track->instance, "all");
}

const char *ct_kind_name(enum ct_kind kind);
const char *ct_quality_name(enum ct_quality quality);

/* For qsort over ct_tracks: by name, then "all", then instances in natural order. */
int ct_track_order(const void *a, const void *b);
/* The first track of each signal that a typed search finds, in that order. For the caller to free.
 */
ct_tracks ct_search_signals(const struct ct_catalog *catalog, const char *pattern);
