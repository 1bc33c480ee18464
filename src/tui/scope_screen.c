/* The scope at full size, and under it what lies between the cursors. */
#include "model/wave.h"
#include "tui/app.h"
#include "tui/details.h"
#include "tui/plot.h"

#include <math.h>

/* Frequency, duty and writers take a pass over every sample. */
#define MOST_SAMPLES_READ 4000000

enum {
    COLUMN = 11,
    FIELDS = 9,
    MOST_ROWS = 8
};

struct measurement {
    const struct ct_track *track;
    struct ct_figures figures;
    struct ct_wave wave;
};

struct scope_screen {
    struct ct_screen screen;
    struct ct_range range; /* that the measurements are of */
    CT_VEC(struct measurement) measurements;
};

static void forget(struct ct_screen *screen)
{
    struct scope_screen *self = ct_container_of(screen, struct scope_screen, screen);
    ct_each(measurement, &self->measurements) {
        ct_figures_fini(&measurement->figures);
        ct_vec_free(&measurement->wave.writers);
    }
    ct_vec_free(&self->measurements);
}

static const struct measurement *measure(struct scope_screen *self, struct ct_app *app,
                                         const struct ct_track *track)
{
    struct ct_range range = ct_view_range(&app->view);
    if (range.from_ns != self->range.from_ns || range.to_ns != self->range.to_ns)
        forget(&self->screen);
    self->range = range;
    ct_each(measurement, &self->measurements)
        if (measurement->track == track)
            return measurement;
    struct measurement made = { track,
                                ct_query_figures(app->model, track, range),
                                { NAN, NAN, { 0 } } };
    if (made.figures.count <= MOST_SAMPLES_READ)
        made.wave = ct_query_wave(app->model, track, range, (double)made.figures.min,
                                  (double)made.figures.max);
    return ct_push(&self->measurements, made);
}

static int name_width(int width)
{
    return CT_CLAMP(width - FIELDS * (COLUMN + 1), 14, 24);
}

/* On a narrow screen a channel's fields go on to further lines. */
static int fields_a_line(int width)
{
    return CT_CLAMP((width - name_width(width)) / (COLUMN + 1), 1, FIELDS);
}

static int lines_a_row(int width)
{
    return (FIELDS + fields_a_line(width) - 1) / fields_a_line(width);
}

static void draw_fields(struct ct_canvas *canvas, struct ct_rect *rect,
                        const struct ct_shown fields[FIELDS], enum ct_role role)
{
    struct ct_rect line = { 0 };
    for (int i = 0; i < FIELDS; i++) {
        if (i % fields_a_line(rect->width) == 0) {
            line = ct_cut_top(rect, 1);
            ct_cut_left(&line, name_width(rect->width) + 1);
        }
        ct_draw_field(canvas, &line, -COLUMN, role, fields[i].text);
    }
}

static void draw_row(struct ct_app *app, struct ct_rect *rect,
                     const struct measurement *measurement, enum ct_role role)
{
    const struct ct_track *track = measurement->track;
    const struct ct_figures *figures = &measurement->figures;
    struct ct_reading a = ct_query_reading(app->model, track, app->view.cursors[0]);
    struct ct_reading b = ct_query_reading(app->model, track, app->view.cursors[1]);
    bool is_counter = track->signal->kind == CT_COUNTER;
    struct ct_shown fields[] = {
        ct_show_reading(track, a),
        ct_show_reading(track, b),
        track->signal->kind == CT_GAUGE ? ct_show_level(track, b.value - a.value)
                                        : ct_show_sum(track, figures),
        ct_show_statistic(track, figures->min, figures->min_quality),
        ct_show_statistic(track, figures->mean, figures->quality),
        ct_show_statistic(track, figures->max, figures->max_quality),
        is_counter ? ct_show("") : ct_show_statistic(track, figures->rms, figures->quality),
        ct_show_amount(measurement->wave.frequency_hz, "Hz", false),
        ct_show_amount(100 * measurement->wave.duty, "%", false),
    };
    struct ct_rect line = *rect;
    ct_draw_field(&app->canvas, &line, name_width(rect->width), role, ct_show_track(track).text);
    draw_fields(&app->canvas, rect, fields, CT_ROLE_TEXT);
}

static void draw_writers(struct ct_app *app, struct ct_rect rect, const struct ct_wave *wave)
{
    for (size_t i = 0; i < wave->writers.count && rect.height; i++) {
        const struct ct_writer_tally *writer = &wave->writers.at[i];
        const struct ct_place *place = ct_find_place(&app->model->catalog, writer->place);
        struct ct_rect line = ct_cut_top(&rect, 1);
        ct_draw_field(&app->canvas, &line, -10, CT_ROLE_BRIGHT,
                      ct_show("%llu ×", (unsigned long long)writer->count).text);
        ct_draw_field(&app->canvas, &line, 14, CT_ROLE_MUTED,
                      ct_show("thread %u", writer->tid).text);
        ct_draw_text(&app->canvas, &line, CT_ROLE_TEXT, place ? ct_or(place->function, "?") : "?");
        if (place && place->file)
            ct_draw_text(&app->canvas, &line, CT_ROLE_MUTED,
                         ct_show("  %s:%d", basename(place->file), place->line).text);
    }
}

static void draw_measurements(struct scope_screen *self, struct ct_app *app, struct ct_rect *rect)
{
    static const struct ct_shown headings[FIELDS] = { { "at A" }, { "at B" },      { "A→B" },
                                                      { "min" },  { "mean" },      { "max" },
                                                      { "RMS" },  { "frequency" }, { "duty" } };
    const struct ct_scope *scope = &app->scope;
    const struct measurement *selected = measure(self, app, ct_scope_selected(scope));
    int lines = lines_a_row(rect->width - 4), most = rect->height / 2;
    int states = ct_states_height(&selected->figures),
        writers = (int)CT_MIN(selected->wave.writers.count, 4u);
    int rows = CT_CLAMP((most - 2 - lines - states - writers) / lines, 1,
                        (int)CT_MIN(scope->channels.count, (size_t)MOST_ROWS));
    struct ct_panel panel = ct_draw_panel(
        &app->canvas, ct_cut_bottom(rect, CT_MIN(2 + (1 + rows) * lines + states + writers, most)),
        "Between the cursors");
    draw_fields(&app->canvas, &panel.inside, headings, CT_ROLE_MUTED);
    struct ct_rect table = ct_cut_top(&panel.inside, rows * lines);
    ct_draw_states(app, ct_cut_top(&panel.inside, states), selected->track, &selected->figures);
    draw_writers(app, panel.inside, &selected->wave);
    size_t first = (size_t)CT_MAX((int)scope->selected + 1 - rows, 0);
    for (size_t i = first; i < scope->channels.count && table.height; i++)
        draw_row(app, &table, measure(self, app, scope->channels.at[i]), ct_trace_role(i));
}

static void draw(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect)
{
    const struct ct_track *track = ct_scope_selected(&app->scope);
    if (track && ct_view_has_selection(&app->view))
        draw_measurements(ct_container_of(screen, struct scope_screen, screen), app, &rect);
    else if (track && rect.height > 12)
        ct_draw_description(app, ct_inset(ct_cut_bottom(&rect, 1), 2, 0), track);
    ct_scope_draw(app, rect, true);
}

static bool act(struct ct_screen *screen, struct ct_app *app, enum ct_action action)
{
    (void)screen;
    struct ct_scope *scope = &app->scope;
    bool stops = app->view.motion != CT_HELD &&
                 (action == CT_ACT_HOLD || action == CT_ACT_CURSOR_A || action == CT_ACT_CURSOR_B);
    /* What is held is the picture that the trigger chose, and letting go arms it again. */
    if (scope->trigger.track && stops && scope->trigger.fired_ns != CT_NO_TIME)
        app->view.now_ns = scope->to_ns;
    else if (scope->trigger.track && app->view.motion == CT_HELD && action == CT_ACT_HOLD)
        ct_trigger_rearm(&scope->trigger,
                         app->engine->feed == CT_FEED_FILE ? app->view.now_ns : app->model->end_ns);
    if (action == CT_ACT_UP && scope->selected)
        scope->selected--;
    scope->selected += action == CT_ACT_DOWN;
    return action == CT_ACT_UP || action == CT_ACT_DOWN;
}

const struct ct_screen_class ct_scope_screen = {
    .name = "Scope",
    .size = sizeof(struct scope_screen),
    .hints = { { "Space", "hold" },
               { "+-", "zoom" },
               { "ab", "cursors" },
               { "t", "trigger" },
               { "o", "overlay" } },
    .draw = draw,
    .act = act,
    .fini = forget,
};
