/* Draws the scope: names and axes on the left, traces and lanes, marks, and the time axis below. */
#include "tui/app.h"
#include "tui/plot.h"

#include "base/text.h"

#include <math.h>

enum {
    AXIS_WIDTH = 10,
    MOST_SPAN_ROWS = 4,
    LEAST_TRACE_ROWS = 2
};

struct frame {
    struct ct_app *app;
    struct ct_canvas *canvas;
    struct ct_scope *scope;
    struct ct_panel panel;
    int name_width, axis_width;
    bool has_focus;
};

static const struct ct_bin *bins_of(const struct frame *frame, const struct ct_track *track)
{
    struct ct_app *app = frame->app;
    return ct_strip(&app->strips, app->model, track, frame->scope->from_ns, app->view.step_ns,
                    (size_t)app->view.dots, false);
}

/* -1 if that time is not in the picture. */
static int column_of(const struct frame *frame, int64_t time_ns)
{
    const struct ct_scope *scope = frame->scope;
    if (time_ns <= scope->from_ns)
        return -1;
    int64_t cell = (time_ns - scope->from_ns - 1) / (2 * frame->app->view.step_ns);
    return cell < scope->plot.width ? scope->plot.x + (int)cell : -1;
}

/* ---- Channels ---- */

static void draw_legend(const struct frame *frame, struct ct_rect rect, size_t index)
{
    const struct ct_track *track = frame->scope->channels.at[index];
    struct ct_rect name = ct_cut_top(&rect, 1);
    bool is_selected = frame->has_focus && index == frame->scope->selected;
    struct ct_shown value = track->signal->kind == CT_EVENT
                                ? ct_show("")
                                : ct_show_reading(track, ct_app_reading(frame->app, track));
    name.width = frame->name_width + (ct_is_lane(track) ? frame->axis_width - 1 : 0);
    rect.width = frame->name_width;
    if (rect.height)
        ct_draw_text(frame->canvas, &rect, CT_ROLE_BRIGHT, value.text);
    else if (ct_text_width(ct_show_track(track).text) + ct_text_width(value.text) < name.width)
        ct_draw_text_right(frame->canvas, &name, CT_ROLE_BRIGHT, value.text);
    ct_draw_text(frame->canvas, &name, ct_trace_role(index) | (is_selected ? CT_ROLE_INVERSE : 0),
                 ct_show_track(track).text);
}

static void draw_axis(const struct frame *frame, struct ct_rect rect, const struct ct_track *track,
                      struct ct_axis axis, enum ct_role role)
{
    int x = frame->scope->plot.x - 1,
        middle = rect.height >= 7 && rect.height % 2 ? rect.height / 2 : 0;
    ct_draw_fill(frame->canvas, (struct ct_rect){ x, rect.y, 1, rect.height }, CT_ROLE_BORDER,
                 U'│');
    for (int row = 0; row < rect.height && frame->axis_width > 1; row++) {
        if (row && row != middle && row != rect.height - 1)
            continue;
        double value = !row ? axis.high : row == middle ? (axis.high + axis.low) / 2 : axis.low;
        struct ct_rect label = { x - frame->axis_width + 1, rect.y + row, frame->axis_width - 1,
                                 1 };
        ct_draw_text_right(frame->canvas, &label, role, ct_show_tick(track, value).text);
        ct_draw_glyph(frame->canvas, x, label.y, CT_ROLE_BORDER, U'┤');
    }
}

static struct ct_rect plot_part(const struct frame *frame, struct ct_rect rect)
{
    return (struct ct_rect){ frame->scope->plot.x, rect.y, frame->scope->plot.width, rect.height };
}

static bool shares_axis(const struct ct_signal *a, const struct ct_signal *b)
{
    return a->kind == b->kind && ct_streq(ct_or(a->unit, ""), ct_or(b->unit, ""));
}

/* Overlaid traces of one unit are drawn to one scale, so that they can be compared. */
static struct ct_axis axis_of(const struct frame *frame, const struct ct_track *track)
{
    struct ct_axis seen = CT_NO_AXIS;
    ct_each(other, &frame->scope->channels)
        if (*other == track ||
            (frame->scope->is_overlaid && shares_axis(track->signal, (*other)->signal)))
            ct_axis_include(&seen, bins_of(frame, *other), (size_t)frame->app->view.dots);
    return ct_axis_round(seen, track->signal);
}

static void draw_trace(const struct frame *frame, struct ct_rect rect, size_t index, bool has_axis)
{
    const struct ct_scope *scope = frame->scope;
    const struct ct_track *track = scope->channels.at[index];
    struct ct_axis axis = axis_of(frame, track);
    if (has_axis)
        draw_axis(frame, rect, track, axis,
                  scope->is_overlaid ? ct_trace_role(index) : CT_ROLE_MUTED);
    bool is_amount =
        ct_looks_back(track->signal) && axis.low == 0 && rect.height > 3 && !scope->is_overlaid;
    ct_draw_trace(frame->canvas, plot_part(frame, rect), bins_of(frame, track), axis,
                  ct_trace_role(index),
                  track->signal->flags & CT_FILLED ? CT_AREA
                  : is_amount                      ? CT_SHADED
                                                   : CT_LINE);
    double down = (axis.high - scope->trigger.level) / (axis.high - axis.low);
    if (frame->has_focus && scope->trigger.track == track && down >= 0 && down <= 1)
        ct_draw_glyph(frame->canvas, scope->plot.x - 1,
                      rect.y + CT_MIN((int)(down * rect.height), rect.height - 1), CT_ROLE_WARNING,
                      U'▶');
}

static void draw_channel(const struct frame *frame, struct ct_rect rect, size_t index)
{
    const struct ct_track *track = frame->scope->channels.at[index];
    frame->scope->rows[index] = rect;
    draw_legend(frame, rect, index);
    if (!ct_is_lane(track)) {
        draw_trace(frame, rect, index, true);
        return;
    }
    ct_draw_fill(frame->canvas,
                 (struct ct_rect){ frame->scope->plot.x - 1, rect.y, 1, rect.height },
                 CT_ROLE_BORDER, U'│');
    ct_draw_lane(frame->canvas, plot_part(frame, rect), bins_of(frame, track), track,
                 ct_trace_role(index));
}

static int least_rows(const struct ct_track *track)
{
    return ct_is_lane(track) ? 1 : LEAST_TRACE_ROWS;
}

/* The end of the channels that fit from `first` on; always at least one. */
static size_t fitting(const ct_tracks *channels, size_t first, int rows)
{
    size_t end = first + 1;
    for (rows -= least_rows(channels->at[first]);
         end < channels->count && (rows -= least_rows(channels->at[end])) >= 0;)
        end++;
    return end;
}

static void draw_stacked(struct frame *frame)
{
    struct ct_scope *scope = frame->scope;
    struct ct_rect rest = frame->panel.inside;
    scope->first = fitting(&scope->channels, 0, rest.height) > scope->selected
                       ? 0
                       : CT_MIN(scope->first, scope->selected);
    while (fitting(&scope->channels, scope->first, rest.height) <= scope->selected)
        scope->first++;
    size_t end = fitting(&scope->channels, scope->first, rest.height);
    int shown = (int)(end - scope->first), traces = 0;
    for (size_t i = scope->first; i < end; i++)
        traces += !ct_is_lane(scope->channels.at[i]);
    int spare = rest.height - (shown - traces), gap = spare - (shown - 1) >= 3 * traces;
    spare -= gap * (shown - 1);
    /* Room that no trace needs lets the spans show their busy share in more detail. */
    int span_rows = traces ? 1 : CT_CLAMP(1 + spare / shown, 1, MOST_SPAN_ROWS);
    for (size_t i = scope->first; i < end && rest.height; i++) {
        int rows = scope->channels.at[i]->signal->kind == CT_SPAN ? span_rows : 1;
        if (traces && !ct_is_lane(scope->channels.at[i])) {
            rows = (spare + traces - 1) / traces;
            spare -= rows;
            traces--;
        }
        draw_channel(frame, ct_cut_top(&rest, rows), i);
        ct_cut_top(&rest, gap);
    }
    if ((size_t)shown < scope->channels.count)
        ct_draw_caption(frame->canvas, &frame->panel.top, CT_ROLE_WARNING,
                        ct_show("%zu more", scope->channels.count - (size_t)shown).text);
}

static void draw_overlaid(struct frame *frame)
{
    struct ct_scope *scope = frame->scope;
    struct ct_rect rest = frame->panel.inside;
    size_t front = SIZE_MAX;
    for (size_t i = scope->channels.count; i--;)
        if (ct_is_lane(scope->channels.at[i]) && rest.height > LEAST_TRACE_ROWS)
            draw_channel(frame, ct_cut_bottom(&rest, 1), i);
        else if (!ct_is_lane(scope->channels.at[i]) && front != scope->selected)
            front = i;
    struct ct_rect legends = { rest.x, rest.y, frame->name_width, rest.height };
    for (size_t i = 0; i < scope->channels.count; i++) {
        if (ct_is_lane(scope->channels.at[i]))
            continue;
        scope->rows[i] =
            ct_cut_top(&legends, rest.height >= 2 * (int)scope->channels.count ? 2 : 1);
        draw_legend(frame, scope->rows[i], i);
        if (i != front)
            draw_trace(frame, rest, i, false);
    }
    if (front != SIZE_MAX)
        draw_trace(frame, rest, front, true);
}

/* ---- Time ---- */

/* A line that passes behind the traces, with its label on top. */
static void draw_mark(const struct frame *frame, int64_t time_ns, enum ct_role role,
                      const char *label)
{
    struct ct_rect plot = frame->scope->plot;
    int x = column_of(frame, time_ns);
    for (int y = plot.y; x >= 0 && y < plot.y + plot.height; y++) {
        const struct ct_cell *cell = ct_cell_at(frame->canvas, x, y);
        if (cell && cell->character == ' ')
            ct_draw_glyph(
                frame->canvas, x, y,
                (cell->role & CT_ROLE_INVERSE ? cell->role : role & ~(unsigned)CT_ROLE_INVERSE),
                U'┊');
        else if (cell)
            ct_draw_glyph(frame->canvas, x, y,
                          (role & ~(unsigned)CT_ROLE_INVERSE) | (cell->role & CT_ROLE_INVERSE),
                          cell->character);
    }
    if (x >= 0)
        ct_draw_text(frame->canvas,
                     &(struct ct_rect){ x, plot.y, CT_MIN(plot.x + plot.width - x, 16), 1 }, role,
                     label);
}

static enum ct_role role_of(const struct ct_note *note)
{
    return note->kind == CT_FINDING ? CT_ROLE_BAD : CT_ROLE_GOOD;
}

/* One fault brings several findings at once, so a name that would cover another goes below it. */
static void draw_note_names(const struct frame *frame)
{
    enum {
        ROWS = 4,
        WIDEST = 16
    };
    struct ct_rect plot = frame->scope->plot;
    const struct ct_note *previous = NULL;
    CT_VEC(struct ct_rect) taken = { 0 };
    ct_each(note, &frame->app->model->catalog.notes) {
        int x = column_of(frame, note->time_ns) + 1;
        /* A trigger's snapshot follows its finding. */
        bool is_twin =
            previous && previous->time_ns == note->time_ns && previous->kind != note->kind;
        previous = note;
        if (!x || is_twin)
            continue;
        struct ct_rect place = {
            x, 0, CT_MIN(CT_MIN(ct_text_width(note->name), WIDEST), plot.x + plot.width - x), 1
        };
        unsigned rows_taken = 0;
        ct_each(other, &taken)
            if (other->x <= x + place.width && x <= other->x + other->width)
                rows_taken |= 1U << (other->y - plot.y);
        place.y = plot.y + __builtin_ctz(~rows_taken);
        if (place.y >= plot.y + CT_MIN(ROWS, plot.height))
            continue;
        ct_push(&taken, place);
        ct_draw_text(frame->canvas, &place, role_of(note), note->name);
    }
    ct_vec_free(&taken);
}

static void draw_marks(struct frame *frame)
{
    const struct ct_view *view = &frame->app->view;
    const struct ct_trigger *trigger = &frame->scope->trigger;
    ct_each(note, &frame->app->model->catalog.notes)
        draw_mark(frame, note->time_ns, role_of(note), "");
    draw_note_names(frame);
    if (frame->has_focus && trigger->track) {
        draw_mark(frame, trigger->fired_ns, CT_ROLE_WARNING, "T");
        ct_draw_caption(frame->canvas, &frame->panel.top, CT_ROLE_WARNING,
                        ct_show("trigger %s%s", trigger->text,
                                trigger->fired_ns == CT_NO_TIME ? ": waiting" : "")
                            .text);
    }
    for (int i = 0; i < 2; i++)
        draw_mark(frame, view->cursors[i],
                  CT_ROLE_CURSOR | (view->active_cursor == i ? CT_ROLE_INVERSE : 0), i ? "B" : "A");
    if (ct_view_has_selection(view))
        ct_draw_caption_right(
            frame->canvas, &frame->panel.top, CT_ROLE_CURSOR,
            ct_show("A→B %s", ct_show_duration(view->cursors[1] - view->cursors[0]).text).text);
}

static void draw_divisions(const struct frame *frame)
{
    struct ct_rect plot = frame->scope->plot;
    for (int x = plot.x + plot.width; (x -= CT_DOTS_PER_DIVISION / 2) > plot.x;)
        for (int y = plot.y; y < plot.y + plot.height; y++) {
            const struct ct_cell *cell = ct_cell_at(frame->canvas, x, y);
            if (cell && cell->character == ' ' && cell->role == CT_ROLE_TEXT)
                ct_draw_glyph(frame->canvas, x, y, CT_ROLE_FAINT, U'┊');
        }
}

/* Times are told from the right edge, so that the labels stand still while the picture scrolls. */
static void draw_time_axis(const struct frame *frame)
{
    const struct ct_view *view = &frame->app->view;
    const struct ct_scope *scope = frame->scope;
    struct ct_rect border = frame->panel.bottom;
    int cells = CT_DOTS_PER_DIVISION / 2, right = scope->plot.x + scope->plot.width;
    if (!border.height)
        return;
    bool is_now = view->motion == CT_FOLLOWING && scope->to_ns == view->now_ns &&
                  ct_engine_is_fed(frame->app->engine);
    ct_draw_caption_right(frame->canvas, &border, CT_ROLE_MUTED,
                          is_now ? "now"
                                 : ct_show_clock(scope->to_ns, view->step_ns < CT_US        ? 6
                                                               : view->step_ns < 50 * CT_MS ? 3
                                                                                            : 1)
                                       .text);
    for (int back = cells; back <= scope->plot.width; back += cells) {
        struct ct_shown label =
            ct_show(" -%s ", ct_show_round(ct_show_duration(2 * back * view->step_ns)).text);
        int width = ct_text_width(label.text), x = right - back - width / 2;
        if (x + width <= border.x + border.width && x > scope->plot.x)
            ct_draw_text(frame->canvas, &(struct ct_rect){ x, border.y, width + 1, 1 },
                         CT_ROLE_MUTED, label.text);
    }
}

/* Scrolling by whole cells keeps each cell's dots, and lets the terminal move them as text. */
static int64_t left_edge_ns(const struct ct_view *view, int64_t to_ns)
{
    int64_t cell_ns = 2 * view->step_ns;
    return (to_ns + cell_ns - 1) / cell_ns * cell_ns - view->dots * view->step_ns;
}

static void place_plot(struct frame *frame)
{
    struct ct_scope *scope = frame->scope;
    struct ct_view *view = &frame->app->view;
    int width = frame->panel.inside.width, longest = 10;
    ct_each(channel, &scope->channels)
        longest = CT_MAX(longest, ct_text_width(ct_show_track(*channel).text));
    frame->name_width = CT_MIN(longest + 1, width / 4);
    frame->axis_width = width >= 50 ? AXIS_WIDTH : 1;
    scope->plot = frame->panel.inside;
    ct_cut_left(&scope->plot, frame->name_width + frame->axis_width);
    view->dots = 2 * scope->plot.width;
    if (view->wants_fit)
        ct_view_fit(view, frame->app->model);
    bool is_triggered = frame->has_focus && scope->trigger.track;
    scope->to_ns =
        is_triggered ? ct_trigger_steady(&scope->trigger, frame->app->model, view) : view->now_ns;
    scope->from_ns = is_triggered && scope->trigger.fired_ns != CT_NO_TIME
                         ? scope->to_ns - view->dots * view->step_ns
                         : left_edge_ns(view, scope->to_ns);
}

void ct_scope_draw(struct ct_app *app, struct ct_rect rect, bool has_focus)
{
    struct ct_scope *scope = &app->scope;
    struct frame frame = { app, &app->canvas, scope, ct_draw_panel(&app->canvas, rect, "Scope"),
                           .has_focus = has_focus };
    memset(scope->rows, 0, sizeof scope->rows);
    if (!scope->channels.count)
        ct_draw_wrapped(frame.canvas, &frame.panel.inside, CT_ROLE_MUTED,
                        "Nothing is on the scope. Tab in the list of signals (c) puts one here.");
    if (!scope->channels.count || frame.panel.inside.width < 8 || !frame.panel.inside.height)
        return;
    scope->selected = CT_MIN(scope->selected, scope->channels.count - 1);
    place_plot(&frame);
    ct_draw_caption(
        frame.canvas, &frame.panel.top, CT_ROLE_MUTED,
        ct_show("%s/div",
                ct_show_round(ct_show_duration(CT_DOTS_PER_DIVISION * app->view.step_ns)).text)
            .text);
    (scope->is_overlaid ? draw_overlaid : draw_stacked)(&frame);
    draw_marks(&frame);
    draw_divisions(&frame);
    draw_time_axis(&frame);
}

/* ---- The next picture ---- */

size_t ct_scope_preparations(const struct ct_app *app)
{
    bool is_still = app->engine->feed == CT_FEED_FILE && app->view.motion != CT_PLAYING;
    return is_still ? 2 * app->scope.channels.count : 0;
}

void ct_scope_prepare(struct ct_app *app, size_t turn)
{
    const struct ct_scope *scope = &app->scope;
    size_t channel = turn % scope->channels.count;
    struct ct_view next = app->view;
    ct_view_act(&next, app->model, turn == channel ? CT_ACT_ZOOM_IN : CT_ACT_ZOOM_OUT, true);
    if (scope->is_overlaid || scope->rows[channel].height)
        ct_strip(&app->strips, app->model, scope->channels.at[channel],
                 left_edge_ns(&next, next.now_ns), next.step_ns, (size_t)next.dots, false);
}
