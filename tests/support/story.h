/* Random samples of every kind, fed to a model, with a plain list of what it should then hold. */
#pragma once

#include "model/figures.h"

enum story_part {
    STORY_COUNTER,
    STORY_SIGNED,
    STORY_HUGE,     /* unsigned, and beyond what a double holds */
    STORY_AVERAGED, /* real */
    STORY_STATE,
    STORY_SPAN,
    STORY_EVENT,
    STORY_PARTS,
};

struct story {
    struct ct_model *model;
    const struct ct_track *tracks[STORY_PARTS];
    ct_samples truth[STORY_PARTS];
    uint64_t seed;
    int64_t now_ns;
    uint64_t raw; /* the counter's own reading */
};

struct story *story_new(uint64_t seed);
void story_free(struct story *story);
/* Adds so many leaves of about that many samples, with gaps, losses, equal times and resets. */
void story_tell(struct story *story, size_t leaves, size_t samples_in_leaf);
int64_t story_snapshot(struct story *story);
/* Its ends often fall exactly on a sample. */
struct ct_range story_range(struct story *story);

/* The same track in a model that was read from a file. */
const struct ct_track *story_track(const struct story *story, const struct ct_model *model,
                                   enum story_part part);
/* Check a model against sums taken sample by sample. */
void story_check_figures(const struct story *story, struct ct_model *model, struct ct_range range);
void story_check_rows(const struct story *story, struct ct_model *model, struct ct_range range);
