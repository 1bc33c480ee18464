/* A track's figures in words, for the screens that tabulate them. */
#pragma once

#include "tui/app.h"

/* The present value. A span is in and out too fast to read, so it is its share of the last second.
 */
struct ct_shown ct_show_now(struct ct_app *app, const struct ct_track *track,
                            struct ct_reading reading);
/* One of the figures' min, mean, max or rms. Empty where the kind has none. */
struct ct_shown ct_show_statistic(const struct ct_track *track, ct_number figure,
                                  enum ct_quality quality);
/* A counter's gain, or how many spans, events or changes of state there were. Empty for a gauge. */
struct ct_shown ct_show_sum(const struct ct_track *track, const struct ct_figures *figures);
/* How the figures fall short: "counted 70% of the time", "12 lost", "user mode only", or nothing.
 */
struct ct_shown ct_show_shortfall(const struct ct_track *track, const struct ct_figures *figures);

/* Its full name, and what its source says of it, on one line. */
void ct_draw_description(struct ct_app *app, struct ct_rect line, const struct ct_track *track);
/* A table of the time in each state. Its height is 0 if there are none. */
int ct_states_height(const struct ct_figures *figures);
void ct_draw_states(struct ct_app *app, struct ct_rect rect, const struct ct_track *track,
                    const struct ct_figures *figures);
