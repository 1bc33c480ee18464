/* Where in time the screens look: the instant, the zoom, and the two cursors. */
#pragma once

#include "model/model.h"
#include "tui/keys.h"

#define CT_NO_TIME INT64_MIN
#define CT_DOTS_PER_DIVISION 40

enum ct_motion {
    CT_FOLLOWING, /* the end of the model */
    CT_HELD,
    CT_PLAYING,
};

struct ct_view {
    enum ct_motion motion;
    int64_t now_ns;  /* the instant that is shown, at the scope's right edge */
    int64_t step_ns; /* for one dot, of which a cell has two */
    int dots;        /* across the scope, as last drawn */
    bool wants_fit;  /* as soon as `dots` is known */
    int64_t lag_ns;  /* by which samples may trail the end of the model */
    double speed;
    int64_t played_ns; /* the monotonic clock when now_ns last moved on */
    int64_t cursors[2];
    int active_cursor; /* that the arrows move, or -1 */
    int64_t since_ns;  /* totals count from here */
};

void ct_view_init(struct ct_view *view, int64_t step_ns);
/* Brings now_ns up to date. */
void ct_view_advance(struct ct_view *view, const struct ct_model *model, int64_t clock_ns);
/* False if the action is not about time. */
bool ct_view_act(struct ct_view *view, const struct ct_model *model, enum ct_action action,
                 bool is_replay);
void ct_view_go_to(struct ct_view *view, const struct ct_model *model, int64_t time_ns);
void ct_view_set_cursor(struct ct_view *view, int cursor, int64_t time_ns);
bool ct_view_clear_cursors(struct ct_view *view);
void ct_view_fit(struct ct_view *view, const struct ct_model *model);

static inline bool ct_view_has_selection(const struct ct_view *view)
{
    return view->cursors[0] != CT_NO_TIME && view->cursors[1] != CT_NO_TIME;
}
/* What statistics cover: between the cursors, or else from the last reset to the instant shown. */
struct ct_range ct_view_range(const struct ct_view *view);
/* The instant whose values are shown: the active cursor's, or now_ns. */
int64_t ct_view_instant(const struct ct_view *view);
