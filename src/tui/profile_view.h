/* A profile, and the tables and the flame graph that the Functions screen makes of it. */
#pragma once

#include "report/functions.h"
#include "tui/flame.h"

/* Start with the list set, and the rest zeroed. */
struct ct_profile_view {
    struct ct_list *list;
    struct ct_profile profile;
    enum ct_profile_cut cut;
    ct_profile_rows rows, neighbours[2];
    uint64_t neighboured; /* the key of the row that they are of */
    struct ct_flame flame;
    ct_call_leaves waits;
};

/* Frees the tables. The flame graph keeps its selection for the next profile. */
void ct_profile_view_clear(struct ct_profile_view *view);
/* Makes the rows that match the filter. The selection follows the one with that key. */
void ct_profile_view_cut(struct ct_profile_view *view, enum ct_profile_cut cut, const char *filter,
                         uint64_t selected);
/* Lists the stacks of the flame graph, once that is filled. */
void ct_profile_view_list_waits(struct ct_profile_view *view, const char *filter);
/* The one that is selected, or NULL. */
const struct ct_profile_row *ct_profile_view_row(const struct ct_profile_view *view);

void ct_profile_view_draw_rows(struct ct_profile_view *view, struct ct_canvas *canvas,
                               struct ct_panel *panel);
void ct_profile_view_draw_waits(struct ct_profile_view *view, struct ct_canvas *canvas,
                                struct ct_panel *panel);
void ct_profile_view_draw_flame(struct ct_profile_view *view, struct ct_canvas *canvas,
                                struct ct_rect rect, const char *filter);
