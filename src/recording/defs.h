/* The catalog, as the JSON that a recording carries. See doc/format.md. */
#pragma once

#include "recording/filter.h"

/* Appends everything that changed after a revision, less the notes up to notes_revision. */
void ct_defs_put(ct_bytes *out, const struct ct_catalog *catalog, uint64_t since_revision,
                 uint64_t notes_revision);

/* Brings one file's definitions into a model, and keeps the map from the file's ids to its own. */
struct ct_defs_reader {
    struct ct_model *model;
    struct ct_filter filter;
    struct ct_range range; /* in the file's time: notes outside it are left out */
    int64_t shift_ns;      /* added to the file's times */
    uint64_t salt;         /* changes the ids of runs, whose time axis is no longer the same */
    bool ids_differ;       /* some id in the model is not the one in the file */
    struct ct_map signals, tracks, places, notes;
    /* Under a filter, `places` maps to the places of this catalog. Each is copied to the model only
     * when a kept sample refers to it, and `copied_places` maps it to that copy. */
    struct ct_catalog unfiltered;
    struct ct_map copied_places;
};

bool ct_defs_take(struct ct_defs_reader *reader, struct ct_cursor in);
/* NULL if the file has not defined it, or it is not wanted. */
struct ct_track *ct_defs_track(const struct ct_defs_reader *reader, ct_track_id id);
/* The model's id for a place of the file, or 0. */
uint32_t ct_defs_get_place(struct ct_defs_reader *reader, uint32_t id);
/* Prepares for the ids of another file. */
void ct_defs_forget(struct ct_defs_reader *reader);
void ct_defs_reader_fini(struct ct_defs_reader *reader);
