/* The probe signals, and the turning of entries into their samples. Every thread and process that
 * uses one name feeds one signal; a sample says which thread it came from. */
#pragma once

#include "base/map.h"
#include "sources/probe/channel.h"

/* A running total with a track of its own. */
struct ct_probe_total {
    ct_track_id track;
    bool declared;
    uint64_t value, emitted;
    int64_t emitted_ns;
};

struct ct_probe_signal {
    char *name;
    enum ct_record_type type;
    ct_track_id track;
    int64_t last_ns;
    uint32_t users; /* names in live regions that feed it */
    uint64_t open_spans;
    struct ct_probe_total count, bytes, items;
    struct ct_map labelled; /* the states that have a label */
};

struct ct_board {
    struct ct_host *host;
    int64_t opened_ns;
    int64_t previous_ns; /* when the previous poll began */
    CT_VEC(struct ct_probe_signal) signals;
    struct ct_map by_name; /* index + 1 */
    uint64_t lost, lost_unnamed;
};

void ct_board_fini(struct ct_board *board);

/* Reads a channel's counters. Do so before looking at its rings, so that no snapshot waiting in
 * them is older than these totals. */
void ct_board_read_totals(struct ct_channel *channel);
/* length_ns is for the end of a span. */
void ct_board_take_entry(struct ct_board *board, const struct ct_ring_cursor *cursor,
                         int64_t length_ns);
/* Takes in the totals that were read, and the count of what was dropped. */
void ct_board_take_totals(struct ct_board *board, struct ct_channel *channel, int64_t now_ns);
/* Ends a drain. */
void ct_board_emit_totals(struct ct_board *board, int64_t now_ns);
/* The program stopped writing for a time. */
void ct_board_note_gap(struct ct_board *board, const struct ct_channel *channel);
/* Nothing more will come from a channel. */
void ct_board_release(struct ct_board *board, const struct ct_channel *channel);
