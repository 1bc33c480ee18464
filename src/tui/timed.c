#include "tui/timed.h"

#include "engine/switches.h"
#include "report/calls.h"
#include "tui/dialog.h"

#include <math.h>

enum {
    FIGURE_WIDTH = 8,
    LEAST_NAME_WIDTH = 14,
    HISTOGRAM_HEIGHT = 7,
};

/* In the order in which they are drawn. Those of a high rank are the first to go. */
static const struct column {
    const char *head;
    size_t offset;
    int rank;
} columns[] = {
    { "gross", offsetof(struct ct_calls, gross), 3 },
    { "net", offsetof(struct ct_calls, net), 1 },
    { "min", offsetof(struct ct_calls, min), 4 },
    { "mean", offsetof(struct ct_calls, mean), 2 },
    { "median", offsetof(struct ct_calls, median), 7 },
    { "p90", offsetof(struct ct_calls, p90), 8 },
    { "p99", offsetof(struct ct_calls, p99), 5 },
    { "max", offsetof(struct ct_calls, max), 0 },
    { "period", offsetof(struct ct_calls, period), 6 },
};

static struct ct_shown show_ns(double ns)
{
    return isnan(ns) ? ct_show("--") : ct_show_total(ns, "ns");
}

static struct ct_shown show_figure(const struct ct_calls *calls, const struct column *column)
{
    double ns;
    memcpy(&ns, (const char *)calls + column->offset, sizeof ns);
    bool is_sum = column < columns + 2;
    bool is_estimate =
        is_sum ? calls->lost || calls->cut_short : calls->is_partial && column->rank >= 5;
    return ct_show_marked(show_ns(ns), is_estimate && !isnan(ns) ? CT_ESTIMATED : CT_EXACT);
}

/* row is NULL for the heads. */
static void draw_row(struct ct_canvas *canvas, struct ct_rect line, const struct ct_call_row *row)
{
    int count = CT_CLAMP((line.width - LEAST_NAME_WIDTH) / (FIGURE_WIDTH + 1) - 1, 0,
                         (int)CT_COUNT(columns));
    int name_width = CT_MIN(line.width - (count + 1) * (FIGURE_WIDTH + 1) - 2, 48);
    ct_draw_field(canvas, &line, name_width, row ? CT_ROLE_TEXT : CT_ROLE_MUTED,
                  row ? row->function : "function");
    ct_draw_field(canvas, &line, -FIGURE_WIDTH - 1, row ? CT_ROLE_BRIGHT : CT_ROLE_MUTED,
                  row ? ct_show_count(row->calls.count + row->calls.lost).text : "calls");
    for (const struct column *column = columns; column < columns + CT_COUNT(columns); column++)
        if (column->rank < count)
            ct_draw_field(canvas, &line, -FIGURE_WIDTH,
                          !row           ? CT_ROLE_MUTED
                          : column->rank ? CT_ROLE_TEXT
                                         : CT_ROLE_BRIGHT,
                          row ? show_figure(&row->calls, column).text : column->head);
}

/* Heights are logarithmic too, since the one slow call among a million is the one that matters. */
static void draw_histogram(struct ct_canvas *canvas, struct ct_rect rect,
                           const struct ct_call_row *row)
{
    const struct ct_calls *calls = &row->calls;
    struct ct_rect title = ct_cut_top(&rect, 1), axis = ct_cut_bottom(&rect, 1);
    int width = CT_MIN(rect.width / CT_CALL_BINS, 4);
    uint64_t fullest = 0;
    ct_draw_text(canvas, &title, CT_ROLE_TITLE, row->function);
    ct_draw_text(canvas, &title, CT_ROLE_MUTED, " calls by length, log scales  ");
    ct_draw_text(canvas, &title, CT_ROLE_WARNING, ct_show_call_notes(calls).text);
    for (int bin = 0; bin < CT_CALL_BINS; bin++)
        fullest = CT_MAX(fullest, calls->bins[bin]);
    for (int bin = 0; fullest && bin < CT_CALL_BINS; bin++) {
        double height = rect.height * log1p((double)calls->bins[bin]) / log1p((double)fullest);
        for (int up = 0; up < height; up++)
            ct_draw_fill(canvas,
                         (struct ct_rect){ rect.x + bin * width, rect.y + rect.height - 1 - up,
                                           width - (width > 1), 1 },
                         ct_heat_role(bin / (CT_CALL_BINS - 1.0)),
                         ct_level_glyph(fmin(height - up, 1)));
    }
    axis.width = width * CT_CALL_BINS;
    ct_draw_text_right(canvas, &axis, CT_ROLE_MUTED, show_ns(calls->max).text);
    for (int bin = 0; width && fullest && bin < CT_CALL_BINS && axis.width > 2 * FIGURE_WIDTH;
         bin += 12 / width)
        ct_draw_field(canvas, &axis, 11, CT_ROLE_MUTED,
                      show_ns(ct_calls_bin_edge(calls, (size_t)bin)).text);
}

void ct_timed_draw(struct ct_app *app, struct ct_rect rect, struct ct_rect *border,
                   const ct_call_rows *rows)
{
    struct ct_list *list = &app->screen->list;
    struct ct_rect histogram =
        ct_cut_bottom(&rect, rect.height >= 2 * HISTOGRAM_HEIGHT - 2 ? HISTOGRAM_HEIGHT : 0);
    draw_row(&app->canvas, ct_cut_top(&rect, 1), NULL);
    size_t end = ct_list_place(list, rect, rows->count);
    for (size_t i = list->first; i < end; i++)
        draw_row(&app->canvas, ct_list_row(list, i), &rows->at[i]);
    ct_list_finish(&app->canvas, list, border);
    if (rows->count && histogram.height)
        draw_histogram(&app->canvas, histogram, &rows->at[list->selected]);
}

void ct_timed_go_to_longest(struct ct_app *app, const struct ct_call_row *row)
{
    const struct ct_calls *calls = &row->calls;
    if (isnan(calls->max)) {
        ct_app_say(app, "no call of it ended in this stretch");
        return;
    }
    struct ct_shown ending = ct_show(":%u", calls->longest_tid);
    struct ct_track *lane = ct_find_instance(&app->model->catalog, row->track->def, NULL);
    ct_each(track, &row->track->def->tracks)
        if (ct_ends_with((*track)->instance, ending.text))
            lane = *track;
    if (!ct_scope_has(&app->scope, lane))
        ct_scope_toggle(app, lane);
    ct_each(channel, &app->scope.channels)
        if (*channel == lane)
            app->scope.selected = (size_t)(channel - app->scope.channels.at);
    ct_view_go_to(&app->view, app->model, calls->longest_ns);
    ct_view_set_cursor(&app->view, 1, calls->longest_ns);
    ct_view_set_cursor(&app->view, 0, calls->longest_ns - (int64_t)calls->max);
    ct_view_fit(&app->view, app->model);
    ct_app_show(app, &ct_scope_screen);
    ct_app_say(app, "its longest call took %s; Functions now answers for that call",
               show_ns(calls->max).text);
}

static bool take_pattern(struct ct_app *app, struct ct_answer answer, struct ct_error *err)
{
    struct ct_area area;
    bool is_sound = ct_area_init(&area, answer.text, err);
    bool is_on = !ct_engine_has_item(app->engine, "calls", answer.text);
    ct_area_fini(&area);
    if (is_sound && *answer.text) {
        ct_engine_set_item(app->engine, "calls", answer.text, is_on);
        ct_scope_show_item(app, answer.text, is_on);
    } else if (is_sound) {
        ct_engine_clear_items(app->engine, "calls");
    }
    return is_sound;
}

void ct_timed_ask(struct ct_app *app, const char *suggestion)
{
    static const struct ct_question question = {
        "Time each call of",
        "A name, pid_*, motor.c:* or libfoo.so:step#. The same again stops timing it, and nothing "
        "stops all.",
        take_pattern, false
    };
    if (app->engine->crew && app->engine->crew->workload.pid)
        ct_prompt_open(app, &question, suggestion);
    else
        ct_app_say(app,
                   "calls are timed in a running program: select a process and press Enter first");
}
