/* Plays recordings, frame by frame, into a model, as if their sources were live. This is how a pipe
 * is read, and how files are joined, filtered, cut and mended. */
#pragma once

#include "recording/defs.h"
#include "recording/frame.h"

/* A track's latest sample up to the end of the wanted range, in the model's time. */
struct ct_held {
    struct ct_point point;
    bool is_held; /* it is before the range, and has yet to start the track */
    bool is_open; /* the track has yet to pass the end of the range */
};

struct ct_player {
    struct ct_defs_reader defs;
    struct ct_frames frames;
    const char *name; /* of the present file, for messages */
    struct ct_range wanted;
    struct ct_head head;
    bool has_begun, has_frame;
    bool joins_on;      /* the present file carries on where the last one stopped */
    int64_t floor_ns;   /* no sample may be earlier, in the model's time */
    int64_t settled_ns; /* where the previous leaf ended */
    uint64_t next_leaf, frames_read, damaged_bytes;
    CT_VEC(struct ct_held) held; /* by track id */
    ct_samples samples;
    struct ct_groups groups;
};

/* only is borrowed, and may be NULL. */
void ct_player_init(struct ct_player *player, struct ct_model *model, const ct_strings *only,
                    struct ct_range wanted);
void ct_player_fini(struct ct_player *player);

/* Starts on the next file or pipe, which is borrowed. */
void ct_player_begin(struct ct_player *player, int fd, const char *name);
/* Plays one frame, if there is one. Fails if the input is no recording, or too new, or cannot be
 * read. There is no more once player->frames.at_end is set. */
bool ct_player_step(struct ct_player *player, struct ct_error *err);
/* Ends the present file, and says in the model's statuses what was missing from it. */
void ct_player_end(struct ct_player *player);

/* Notes in a model that its recording was never closed. */
void ct_model_mark_cut(struct ct_model *model, uint64_t leftover_bytes);
