/* A host for testing one source alone: it keeps whatever the source hands over. */
#pragma once

#include "base/vec.h"

struct rig_track {
    struct ct_signal signal;
    char *instance, *parent;
    CT_VEC(struct ct_sample) samples;
    ct_strings labels; /* "VALUE=TEXT" */
};

struct rig {
    struct ct_host host; /* set root, pid, target and so on before rig_open */
    const struct ct_source *source;
    enum ct_stage stage;
    ct_strings options; /* "KEY=VALUE" */
    CT_VEC(struct rig_track *) tracks;
    CT_VEC(uint64_t) places; /* the address of place N is at N - 1 */
    ct_strings problems;     /* "ITEM: CAUSE (REMEDY)" */
    ct_strings formulas;     /* "NAME=FORMULA" */
    ct_strings snapshots, env, texts;
    ct_ids passed_fds;
    int64_t poll_interval_ns;
    int poll_fd, urgent_calls;
    bool is_open;
    struct ct_error err;
};

struct rig *rig_new(const struct ct_source *source);
/* A new one, opened under that root. The test fails if it cannot be. */
struct rig *rig_open_under(const struct ct_source *source, const char *root);
void rig_free(struct rig *rig);

/* These leave the reason for a failure in rig->err. */
bool rig_open(struct rig *rig);
bool rig_add(struct rig *rig, const char *item);
bool rig_poll(struct rig *rig);

/* NULL if the source has not declared it. A NULL instance is "all". */
struct rig_track *rig_track(const struct rig *rig, const char *name, const char *instance);
/* The latest sample; the test fails if there is none. */
struct ct_sample rig_last(const struct rig *rig, const char *name, const char *instance);
