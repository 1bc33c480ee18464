/* A range as a file for another program. Each format is one file of this folder. */
#pragma once

#include "report/output.h"
#include "report/sweep.h"

/* Fill in sweep.model, sweep.range and out.fd, and zero the rest. Afterwards out.errnum and
 * sweep.is_coarse say how it went. */
struct ct_export {
    struct ct_sweep sweep;
    struct ct_output out;
    struct ct_export_state *state; /* the format's own */
};

typedef void ct_exporter(struct ct_export *export);

ct_exporter ct_export_csv, ct_export_wide_csv, ct_export_log, ct_export_chrome, ct_export_vcd;

/* Of the first profile of running code, or else of waiting. ct_folded_track is NULL without one. */
ct_exporter ct_export_folded;
const struct ct_track *ct_folded_track(const struct ct_catalog *catalog);
ct_exporter ct_export_openmetrics;

static inline struct ct_export *ct_export_of(struct ct_sweep *sweep)
{
    return ct_container_of(sweep, struct ct_export, sweep);
}

/* The tracks that have a column or a wire: those that exist in the range, less the list of
 * processes, in order. For the caller to free. */
ct_tracks ct_export_tracks(struct ct_export *export);

/* Whether a sample has a value to write: it is not a gap, an open span, a pool of states or NaN. */
bool ct_has_value(const struct ct_signal *signal, const struct ct_sample *sample);
/* A sample's text, or the label of its value. NULL if it has neither. */
const char *ct_sample_label(const struct ct_track *track, const struct ct_sample *sample);

/* A run's start, a snapshot or a finding, in words. */
struct ct_milestone {
    int64_t time_ns;
    char *text;
};

typedef CT_VEC(struct ct_milestone) ct_milestones;

/* Those of the range, in order of time. */
ct_milestones ct_export_milestones(const struct ct_export *export);
void ct_milestones_free(ct_milestones *milestones);
