/*
 * A page is a slice of time across all tracks, with one chunk for each track that has data in it.
 * A leaf, at level 0, holds samples. A page above holds summaries of its children. Pages are kept
 * encoded, as they are in a file: that is a tenth of the size, and one track can be read alone.
 */
#pragma once

#include "model/summary.h"
#include "model/wire.h"

#define CT_CHUNK_ROWS 4096
#define CT_PAGE_LEVELS 24

typedef CT_VEC(struct ct_sample) ct_samples;

struct ct_slot {
    ct_track_id track;
    uint32_t offset; /* of its chunk in the body; the next slot's is the chunk's end */
};

/* How the pages of one file lie in a history that is joined from several. Decoding applies it. */
struct ct_page_shift {
    int64_t time_ns;
    CT_VEC(uint64_t) totals; /* by track id: what is added to a counter's values */
    ct_ids places;           /* the model's id of the file's place N, at N - 1 */
};

struct ct_page {
    int64_t from_ns, to_ns; /* of its earliest and its latest sample */
    uint64_t first_leaf;    /* leaves are numbered as they are made, from 1 */
    uint32_t level;
    ct_bytes body; /* empty while the page is only in a file */
    CT_VEC(struct ct_slot) slots;
    CT_VEC(struct ct_page) children; /* empty above level 0 if the detail is gone */

    /* In a file it is at `address`, and all its descendants are between `floor` and there. */
    uint64_t address, floor;
    bool unreadable;
    const struct ct_page_shift *shift; /* may be NULL */
};

/* Frees the contents of a page and its descendants, and leaves its times and address. */
void ct_page_unload(struct ct_page *page);
/* The memory that it and its descendants hold. */
size_t ct_page_bytes(const struct ct_page *page);

/* These add a chunk, in rising order of track, to a page that starts zeroed but for its level. */
void ct_page_add_samples(struct ct_page *page, ct_track_id track, const struct ct_sample *samples,
                         size_t count);
void ct_page_add_summaries(struct ct_page *page, ct_track_id track, struct ct_summary *summaries,
                           size_t count);
/* Gives back the room that adding left spare. */
void ct_page_compact(struct ct_page *page);

/* Decoded summaries. Their tallies point into the shared list, and are not to be freed. */
struct ct_groups {
    CT_VEC(struct ct_summary) list;
    ct_tallies tallies;
};

void ct_groups_fini(struct ct_groups *groups);

/* NULL if the page has nothing for the track. */
const struct ct_slot *ct_page_find(const struct ct_page *page, ct_track_id track);
struct ct_cursor ct_page_chunk(const struct ct_page *page, const struct ct_slot *slot);
/* Both replace what `out` held, and leave it empty if the chunk makes no sense. Texts point into
 * the page. */
bool ct_page_samples(const struct ct_page *page, const struct ct_slot *slot, ct_samples *out);
bool ct_page_summaries(const struct ct_page *page, const struct ct_slot *slot,
                       struct ct_groups *out);

/* A page less its children, as bytes. Tracks for which `omit` holds a non-zero byte are left out.
 */
void ct_page_write(ct_bytes *out, const struct ct_page *page, const ct_bytes *omit);
/* Takes all that is left of `in`. */
bool ct_page_read(struct ct_cursor *in, struct ct_page *page);
