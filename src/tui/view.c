#include "tui/view.h"

#define LONGEST_STEP_NS (216000 * CT_SECOND) /* a hundred days to a division */

/* Steps run 1, 2, 5, 10, until a division is a minute, and from there they follow the clock. */
static int64_t step_above(int64_t ns)
{
    static const int minutes[] = { 1, 2, 5, 10, 30, 60, 120, 360, 720, 1440 };
    int64_t minute_ns = 60 * CT_SECOND / CT_DOTS_PER_DIVISION;
    for (size_t i = 0; ns >= CT_SECOND / 2 && i < CT_COUNT(minutes); i++)
        if (minutes[i] * minute_ns > ns)
            return minutes[i] * minute_ns;
    for (int64_t decade = ns < CT_SECOND ? 1 : 1440 * minute_ns;; decade *= 10)
        for (int64_t factor = 1; factor <= 5; factor = factor * 5 / 2)
            if (factor * decade > ns)
                return factor * decade;
}

static int64_t step_below(int64_t ns)
{
    int64_t step = 1;
    while (step_above(step) < ns)
        step = step_above(step);
    return step;
}

void ct_view_init(struct ct_view *view, int64_t step_ns)
{
    *view = (struct ct_view){ .step_ns = step_above(CT_MIN(step_ns, LONGEST_STEP_NS) - 1),
                              .dots = 200,
                              .speed = 1,
                              .cursors = { CT_NO_TIME, CT_NO_TIME },
                              .active_cursor = -1,
                              .since_ns = -CT_FOREVER };
}

void ct_view_advance(struct ct_view *view, const struct ct_model *model, int64_t clock_ns)
{
    if (view->motion == CT_PLAYING) {
        view->now_ns += (int64_t)((double)(clock_ns - view->played_ns) * view->speed);
        if (view->now_ns >= model->end_ns)
            view->motion = CT_FOLLOWING;
    }
    /* Zoomed far in, the very end is a stretch whose samples have yet to come. */
    bool is_close_up = view->lag_ns > CT_DOTS_PER_DIVISION * view->step_ns;
    if (view->motion == CT_FOLLOWING)
        view->now_ns = CT_MAX(model->end_ns - (is_close_up ? view->lag_ns : 0), 0);
    view->played_ns = clock_ns;
}

static int64_t window_ns(const struct ct_view *view)
{
    return view->dots * view->step_ns;
}

static void move_to(struct ct_view *view, const struct ct_model *model, int64_t time_ns)
{
    view->now_ns = CT_CLAMP(time_ns, 0, model->end_ns);
    view->motion = view->motion == CT_PLAYING ? CT_PLAYING : CT_HELD;
}

void ct_view_go_to(struct ct_view *view, const struct ct_model *model, int64_t time_ns)
{
    view->active_cursor = -1;
    move_to(view, model, time_ns);
}

void ct_view_set_cursor(struct ct_view *view, int cursor, int64_t time_ns)
{
    view->cursors[cursor] = CT_CLAMP(time_ns, 0, view->now_ns);
    view->active_cursor = cursor;
    view->motion = CT_HELD;
}

bool ct_view_clear_cursors(struct ct_view *view)
{
    bool had_one = view->cursors[0] != CT_NO_TIME || view->cursors[1] != CT_NO_TIME;
    view->cursors[0] = view->cursors[1] = CT_NO_TIME;
    view->active_cursor = -1;
    return had_one;
}

struct ct_range ct_view_range(const struct ct_view *view)
{
    if (!ct_view_has_selection(view))
        return (struct ct_range){ view->since_ns < view->now_ns ? view->since_ns : -CT_FOREVER,
                                  view->now_ns };
    return (struct ct_range){ CT_MIN(view->cursors[0], view->cursors[1]),
                              CT_MAX(view->cursors[0], view->cursors[1]) };
}

int64_t ct_view_instant(const struct ct_view *view)
{
    return view->active_cursor < 0 ? view->now_ns : view->cursors[view->active_cursor];
}

void ct_view_fit(struct ct_view *view, const struct ct_model *model)
{
    struct ct_range range =
        ct_view_has_selection(view) ? ct_view_range(view) : ct_model_range(model);
    int64_t length_ns = ct_range_length_ns(range);
    view->step_ns = CT_MIN(step_above(length_ns / CT_MAX(view->dots - 4, 1)), LONGEST_STEP_NS);
    view->wants_fit = false;
    if (ct_view_has_selection(view))
        move_to(view, model, range.to_ns + (window_ns(view) - length_ns) / 2);
    else
        view->motion = CT_FOLLOWING;
}

/* The active cursor keeps its place on the screen; without one, the right edge does. */
static void zoom(struct ct_view *view, const struct ct_model *model, int64_t step_ns)
{
    int64_t pivot_ns = ct_view_instant(view);
    double dots_after = (double)(view->now_ns - pivot_ns) / (double)view->step_ns;
    view->step_ns = CT_MIN(step_ns, LONGEST_STEP_NS);
    if (view->active_cursor >= 0)
        move_to(view, model,
                pivot_ns + (int64_t)(CT_CLAMP(dots_after, 0, view->dots) * (double)view->step_ns));
}

/* Moves the active cursor, and the picture if the cursor would leave it; or else the picture. */
static void shift(struct ct_view *view, const struct ct_model *model, int64_t cursor_ns,
                  int64_t picture_ns)
{
    if (view->active_cursor < 0) {
        move_to(view, model, view->now_ns + picture_ns);
        return;
    }
    int64_t *cursor = &view->cursors[view->active_cursor];
    *cursor = CT_CLAMP(*cursor + cursor_ns, 0, model->end_ns);
    move_to(view, model,
            CT_CLAMP(view->now_ns, *cursor, *cursor + window_ns(view) - 4 * view->step_ns));
}

static void to_mark(struct ct_view *view, const struct ct_model *model, int direction)
{
    int64_t from_ns = ct_view_instant(view), best_ns = direction > 0 ? model->end_ns : 0;
    size_t notes = model->catalog.notes.count;
    for (size_t i = 0; i < notes + model->catalog.runs.count; i++) {
        int64_t ns = i < notes ? model->catalog.notes.at[i].time_ns
                               : model->catalog.runs.at[i - notes].start_ns;
        if ((ns - from_ns) * direction > 0 && (best_ns - ns) * direction > 0)
            best_ns = ns;
    }
    shift(view, model, best_ns - from_ns, best_ns - from_ns);
}

/* The key places its cursor, then takes it up again, and if it is the active one removes it. */
static void press_cursor(struct ct_view *view, int cursor)
{
    int64_t *time_ns = &view->cursors[cursor], seen_ns = CT_MIN(window_ns(view), view->now_ns);
    if (view->active_cursor == cursor) {
        *time_ns = CT_NO_TIME;
        view->active_cursor = view->cursors[!cursor] == CT_NO_TIME ? -1 : !cursor;
    } else if (*time_ns == CT_NO_TIME) {
        ct_view_set_cursor(view, cursor, view->now_ns - seen_ns * (cursor ? 1 : 2) / 3);
    } else {
        view->active_cursor = cursor;
    }
}

static void hold(struct ct_view *view, const struct ct_model *model, bool is_replay)
{
    view->active_cursor = -1;
    if (!is_replay) {
        view->motion = view->motion == CT_HELD ? CT_FOLLOWING : CT_HELD;
        return;
    }
    view->motion = view->motion == CT_PLAYING ? CT_HELD : CT_PLAYING;
    if (view->motion == CT_PLAYING && view->now_ns >= model->end_ns)
        view->now_ns = 0;
}

bool ct_view_act(struct ct_view *view, const struct ct_model *model, enum ct_action action,
                 bool is_replay)
{
    int64_t cell_ns = 2 * view->step_ns,
            poll_ns = ct_run_at(&model->catalog, view->now_ns)->interval_ns;
    int sign = action == CT_ACT_EARLIER || action == CT_ACT_PAGE_EARLIER ||
                       action == CT_ACT_STEP_BACK || action == CT_ACT_PREVIOUS_MARK ||
                       action == CT_ACT_SLOWER
                   ? -1
                   : 1;
    switch (action) {
    case CT_ACT_HOLD:
        hold(view, model, is_replay);
        break;
    case CT_ACT_ZOOM_IN:
    case CT_ACT_ZOOM_OUT:
        zoom(view, model, (action == CT_ACT_ZOOM_IN ? step_below : step_above)(view->step_ns));
        break;
    case CT_ACT_FIT:
        ct_view_fit(view, model);
        break;
    case CT_ACT_EARLIER:
    case CT_ACT_LATER:
        shift(view, model, sign * cell_ns, sign * CT_DOTS_PER_DIVISION * view->step_ns);
        break;
    case CT_ACT_PAGE_EARLIER:
    case CT_ACT_PAGE_LATER:
        shift(view, model, sign * CT_DOTS_PER_DIVISION * view->step_ns, sign * window_ns(view));
        break;
    case CT_ACT_STEP_BACK:
    case CT_ACT_STEP_ON:
        view->motion = CT_HELD;
        shift(view, model, sign * poll_ns, sign * poll_ns);
        break;
    case CT_ACT_TO_START:
        ct_view_go_to(view, model, view->now_ns > window_ns(view) ? window_ns(view) : 0);
        break;
    case CT_ACT_TO_END:
        view->active_cursor = -1;
        view->motion = CT_FOLLOWING;
        break;
    case CT_ACT_PREVIOUS_MARK:
    case CT_ACT_NEXT_MARK:
        to_mark(view, model, sign);
        break;
    case CT_ACT_SLOWER:
    case CT_ACT_FASTER:
        view->speed = CT_CLAMP(view->speed * (sign > 0 ? 2 : 0.5), 0x1p-20, 0x1p12);
        view->motion = view->now_ns < model->end_ns ? CT_PLAYING : view->motion;
        break;
    case CT_ACT_CURSOR_A:
    case CT_ACT_CURSOR_B:
        press_cursor(view, action == CT_ACT_CURSOR_B);
        break;
    default:
        return false;
    }
    return true;
}
