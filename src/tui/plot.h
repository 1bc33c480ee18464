/* Drawing a series: as a trace of braille dots, or as a lane. Two bins go to a cell. */
#pragma once

#include "tui/widgets.h"

struct ct_axis {
    double low, high;
};

/* Start with CT_NO_AXIS, take in each series, and then round. */
#define CT_NO_AXIS ((struct ct_axis){ INFINITY, -INFINITY })
void ct_axis_include(struct ct_axis *axis, const struct ct_bin *bins, size_t count);
/* The signal's own range if it has one; else round numbers around what was included. */
struct ct_axis ct_axis_round(struct ct_axis seen, const struct ct_signal *signal);

enum ct_stroke {
    CT_LINE,
    CT_SHADED, /* a line with a light tint under it, through which a dip still shows */
    CT_AREA,
};

/* Each column of dots spans its bin's least and greatest values, so a lone spike always shows.
 * CT_ROLE_HEAT colours it by height. */
void ct_draw_trace(struct ct_canvas *canvas, struct ct_rect rect, const struct ct_bin *bins,
                   struct ct_axis axis, enum ct_role role, enum ct_stroke stroke);
/* For a state, a span or an event. */
void ct_draw_lane(struct ct_canvas *canvas, struct ct_rect rect, const struct ct_bin *bins,
                  const struct ct_track *track, enum ct_role role);

static inline bool ct_is_lane(const struct ct_track *track)
{
    return track->signal->kind >= CT_STATE;
}
