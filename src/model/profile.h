/*
 * Where the time went in a range. A profile is an event signal with the flag CT_PROFILE: each
 * sample's place is a function or a whole stack, and its value is what the sample weighs.
 */
#pragma once

#include "model/query.h"

struct ct_load {
    uint64_t samples; /* of waiting, the waits that began */
    uint64_t weight;
};

static inline void ct_load_add(struct ct_load *load, struct ct_load more)
{
    load->samples += more.samples;
    load->weight += more.weight;
}

/* Its strings are the catalog's. */
struct ct_profile_frame {
    struct ct_location frame;
    uint64_t key;  /* of its function */
    bool is_code;  /* and not a thread's name, or a remark such as CT_TRUNCATED */
    bool in_focus; /* the model's function areas take it in */
};

struct ct_profile_stack {
    uint32_t first, depth; /* in the profile's chains, innermost frame first */
    struct ct_load load;
};

/* A function, a module, a line, a thread or a core. */
struct ct_profile_row {
    uint64_t key;
    const struct ct_location *frame; /* one that belongs to it; NULL for a core */
    uint32_t id;                     /* of a thread or a core */
    struct ct_load self, total;
};

typedef CT_VEC(struct ct_profile_row) ct_profile_rows;

struct ct_profile {
    const struct ct_track *track;
    struct ct_range range;
    struct ct_load whole;
    struct ct_load truncated;
    uint64_t lost;
    uint64_t forgotten; /* samples of which history has kept only the count */
    CT_VEC(struct ct_profile_frame) frames;
    ct_ids chains;                          /* indices of frames */
    CT_VEC(struct ct_profile_stack) stacks; /* those with a frame in focus */
    CT_VEC(struct ct_profile_origin) origins;
};

enum ct_profile_cut {
    CT_BY_FUNCTION,
    CT_BY_MODULE,
    CT_BY_LINE,
    CT_BY_THREAD,
    CT_BY_CORE,
    CT_PROFILE_CUTS,
};

static inline bool ct_track_is_profile(const struct ct_track *track)
{
    return track->signal->kind == CT_EVENT && track->signal->flags & CT_PROFILE;
}

static inline bool ct_track_is_waiting(const struct ct_track *track)
{
    return ct_track_is_profile(track) && ct_streq(track->signal->name, CT_WAITING);
}

/* Those of running code come first, and then those of waiting. For the caller to free. */
ct_tracks ct_profile_tracks(const struct ct_catalog *catalog);

/* It heeds the model's focus. Rows borrow from it. */
struct ct_profile ct_query_profile(struct ct_model *model, const struct ct_track *track,
                                   struct ct_range range);
/* Gives it another range, by reading only what lies between the old end and the new where that is
 * enough. The model's samples and focus must be as they were. Its rows become invalid. */
void ct_profile_move(struct ct_profile *profile, struct ct_model *model, struct ct_range range);
void ct_profile_fini(struct ct_profile *profile);

static inline const struct ct_profile_frame *
ct_profile_frame_at(const struct ct_profile *profile, const struct ct_profile_stack *stack,
                    uint32_t depth)
{
    return &profile->frames.at[profile->chains.at[stack->first + depth]];
}

/* A percentage of the whole profile, whatever the areas. */
static inline double ct_profile_percent(const struct ct_profile *profile, struct ct_load load)
{
    return 100 * (double)load.weight / (double)CT_MAX(profile->whole.weight, 1);
}

/* These three give the heaviest first, for the caller to free. */
ct_profile_rows ct_profile_cut(const struct ct_profile *profile, enum ct_profile_cut cut);
/* What passed between the function with this key and each neighbour is the neighbour's total. */
ct_profile_rows ct_profile_callers(const struct ct_profile *profile, uint64_t key);
ct_profile_rows ct_profile_callees(const struct ct_profile *profile, uint64_t key);

/* "function", "module" and so on. */
const char *ct_profile_cut_name(enum ct_profile_cut cut);
/* "main", "libc.so.6", "motor.c:41", "worker:4121" or "cpu3". For the caller to free. */
char *ct_profile_row_name(const struct ct_profile_row *row, enum ct_profile_cut cut);

/* The stacks merged from their outer ends. Node 0 is the root, which has no frame; parents come
 * before their children, and siblings are linked in order of name. */
struct ct_call_node {
    const struct ct_profile_frame *frame;
    uint32_t parent, child, sibling;
    struct ct_load self, total;
};

typedef CT_VEC(struct ct_call_node) ct_call_tree;

ct_call_tree ct_profile_tree(const struct ct_profile *profile);

typedef CT_VEC(const struct ct_call_node *) ct_call_leaves;

/* The nodes in which stacks end, heaviest first. For the caller to free. */
ct_call_leaves ct_call_tree_leaves(const ct_call_tree *tree);
