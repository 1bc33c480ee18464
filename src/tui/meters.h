/* Tracks as bars with sparklines, or when they are too many for that, as a heat grid. */
#pragma once

#include "tui/app.h"

/* For qsort over ct_tracks: by their place in the machine. */
int ct_topology_order(const void *left, const void *right);

/* One row: a name, a bar, the value and its last seconds. full is the value of a full bar. */
void ct_draw_meter(struct ct_app *app, struct ct_rect line, const char *name, int name_width,
                   const struct ct_track *track, double full);

/* The rows that so many bars take at that width. */
int ct_bars_height(size_t count, int width);
/* The same for the grid, of tracks in topology order. */
int ct_grid_height(const ct_tracks *tracks, int width);
/* Instances of one signal. Those that there is no room for are counted in the border. */
void ct_draw_meters(struct ct_app *app, struct ct_rect rect, struct ct_rect *border,
                    const ct_tracks *tracks);
/* The value of a full bar for a track on its own: its natural one, or the most of the last minute.
 */
double ct_meter_scale(struct ct_app *app, const struct ct_track *track);
