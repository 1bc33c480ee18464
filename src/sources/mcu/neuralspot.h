/*
 * Reads what neuralSPOT's ns_print_perf_profile, ns_print_cache_stats and its delta form print.
 * What is printed together becomes one snapshot, which ends when a figure comes round again.
 */
#pragma once

#include "base/vec.h"

/* clang-format off */
#define CT_NEURALSPOT_OPTION \
    { "profile", "deltas if the firmware prints differences with ns_print_perf_profile (totals)" }
/* clang-format on */

enum {
    CT_NEURALSPOT_BLOCKS = 3,
    CT_NEURALSPOT_FIGURES = 8, /* in the longest block */
};

struct ct_neuralspot_block {
    uint32_t values[CT_NEURALSPOT_FIGURES];
    uint8_t met, seen; /* a bit for each label that came, and for each value that could be read */
    ct_track_id tracks[CT_NEURALSPOT_FIGURES];
};

struct ct_neuralspot {
    struct ct_host *host;
    bool profiles_are_deltas;
    struct ct_neuralspot_block blocks[CT_NEURALSPOT_BLOCKS];
    int64_t line_ns, snapshot_ns;
    uint32_t cycles;           /* in the last snapshot */
    size_t snapshots, lacking; /* the latter counts figures */
};

bool ct_neuralspot_init(struct ct_neuralspot *reader, struct ct_host *host, struct ct_error *err);
/* Any other line is passed over. */
void ct_neuralspot_put(struct ct_neuralspot *reader, const char *line, int64_t time_ns);
/* Takes the snapshot of the lines so far, if there are any. */
void ct_neuralspot_flush(struct ct_neuralspot *reader);
