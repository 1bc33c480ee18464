/* The small parts that screens are made of. */
#pragma once

#include "model/series.h"
#include "report/document.h"
#include "tui/canvas.h"
#include "tui/keys.h"

struct ct_panel {
    struct ct_rect inside;
    struct ct_rect top, bottom; /* what is left of the borders, for captions */
};

/* A frame with a title. It is left out if there is no room for it. */
struct ct_panel ct_draw_panel(struct ct_canvas *canvas, struct ct_rect rect, const char *title);
/* Text set into a border, if it fits. */
void ct_draw_caption(struct ct_canvas *canvas, struct ct_rect *border, enum ct_role role,
                     const char *text);
void ct_draw_caption_right(struct ct_canvas *canvas, struct ct_rect *border, enum ct_role role,
                           const char *text);
/* A key and what it does, at the right of a border or line, if it fits. Returns where. */
struct ct_rect ct_draw_hint(struct ct_canvas *canvas, struct ct_rect *line, const char *key,
                            const char *help);

/* share runs from 0 to 1. NaN is drawn as unknown, not as empty. */
void ct_draw_bar(struct ct_canvas *canvas, struct ct_rect rect, double share);
/* One of ▁▂▃▄▅▆▇█. */
uint32_t ct_level_glyph(double share);
/* One cell for each bin. `top` is the value of a full cell, or 0 for the largest there is. */
void ct_draw_sparkline(struct ct_canvas *canvas, struct ct_rect rect, const struct ct_bin *bins,
                       double top, enum ct_role role);

/* The value that fills a signal's bar, or 0 if it has no natural one. */
double ct_full_scale(const struct ct_signal *signal);
/* A value as it is drawn: a rate for a counter. */
struct ct_shown ct_show_level(const struct ct_track *track, ct_number value);
/* Without the zeros that end its fraction. */
struct ct_shown ct_show_round(struct ct_shown shown);
/* A level for an axis, in at most nine cells. */
struct ct_shown ct_show_tick(const struct ct_track *track, double value);
/* With ~ before an estimate, and words for what is unknown. */
struct ct_shown ct_show_reading(const struct ct_track *track, struct ct_reading reading);
/* Its name, less a prefix that says nothing, and its instance. */
struct ct_shown ct_show_track(const struct ct_track *track);

/* Rows of which one is selected. */
struct ct_list {
    size_t selected, first, count;
    bool hides_selection; /* until the user first moves it */
    struct ct_rect rect;
    size_t followed_row; /* as ct_list_follow left it */
    uint64_t followed_key;
};

typedef CT_VEC(uint64_t) ct_row_keys;

/* For rows whose order changes, each with a key of its own: keeps the selection on the same one,
 * unless the user has moved it since. Frees the keys. */
void ct_list_follow(struct ct_list *list, ct_row_keys *keys);
/* Scrolls so that the selected row is in the rectangle, and returns the end of the rows that are.
 */
size_t ct_list_place(struct ct_list *list, struct ct_rect rect, size_t count);
struct ct_rect ct_list_row(const struct ct_list *list, size_t index);
/* Marks the selected row, once it is drawn, and says in a border how much is hidden. */
void ct_list_finish(struct ct_canvas *canvas, const struct ct_list *list, struct ct_rect *border);
/* Each is false if that was not for the list. */
bool ct_list_act(struct ct_list *list, enum ct_action action);
bool ct_list_point(struct ct_list *list, struct ct_input input);
