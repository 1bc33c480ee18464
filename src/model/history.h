/*
 * All samples so far, as a forest of pages in order of time. Samples gather in an open leaf, which
 * is sealed every half second. Enough pages of one level get a parent that summarises them. When
 * memory is short, old pages lose their children: time keeps its shape and its spikes, but not its
 * detail. A recording is the same forest, and its pages are loaded as queries reach them.
 */
#pragma once

#include "model/catalog.h"
#include "model/page.h"

/* The file that a history was opened from. */
struct ct_store {
    /* Fills in the page at page->address, and the times and addresses of its children. */
    bool (*load)(struct ct_store *store, struct ct_page *page);
};

/* Hears of each page as it is made: children first, then their parent. */
struct ct_page_listener {
    void (*sealed)(struct ct_page_listener *listener, const struct ct_page *page);
};

/* The summaries that were last decoded at one level. The next query often wants the same. */
struct ct_decoded {
    struct ct_groups groups;
    ct_track_id track;
    uint64_t first_leaf;
    int64_t from_ns, to_ns; /* joined files number their leaves alike */
};

/* What a stored summary lacked, as computed from its samples. */
struct ct_integrals {
    double integral, square_integral;
    int64_t gap_ns;
    bool is_estimate;
};

struct ct_history {
    const struct ct_catalog *catalog;
    CT_VEC(struct ct_page) roots;
    CT_VEC(ct_samples) open; /* by track id; owns the samples' texts */
    size_t open_samples, open_text;
    uint64_t leaves;
    size_t bytes;
    size_t own_bytes; /* those that a store could not give back */
    size_t budget;    /* 0 to follow the rate of the data */
    double density;   /* bytes a second, of late */
    struct ct_store *store;
    struct ct_page_listener *listener;

    CT_VEC(struct ct_integrals) integrals; /* cached for the larger summaries */
    struct ct_map integral_index;

    /* Decoding space for queries, which therefore cannot nest. */
    ct_samples samples; /* of the chunk that decoded[0] names */
    bool samples_have_text;
    struct ct_decoded decoded[CT_PAGE_LEVELS];
};

void ct_history_fini(struct ct_history *history);

/* Room for between one and `wanted` more samples of a track, which must all be filled in and then
 * committed. *room says how many. */
struct ct_sample *ct_history_reserve(struct ct_history *history, ct_track_id track, size_t wanted,
                                     size_t *room);
void ct_history_commit(struct ct_history *history, ct_track_id track, size_t count);
/* Closes the open leaf, if it holds anything. */
void ct_history_seal(struct ct_history *history);

/* The number of leaves that a page of this level stands for. */
uint64_t ct_leaves_under(uint32_t level);

/* Takes over a page read from a file. It replaces the roots that are its children. */
void ct_history_adopt(struct ct_history *history, struct ct_page *page);
/* Makes sure that a page is in memory. False if its file is damaged there. */
bool ct_history_load(struct ct_history *history, struct ct_page *page);
/* Says that a query has finished with a page, or with NULL that a new query begins. */
void ct_history_release(struct ct_history *history, struct ct_page *page);
