#include "tui/app.h"

#include "tui/actions.h"
#include "tui/chrome.h"
#include "tui/terminal_screen.h"

#include <math.h>

#define TOAST_NS (5 * CT_SECOND)

enum {
    MOST_TOLD = 10
};

static const struct ct_screen_class *const screen_classes[] = {
    &ct_overview_screen, &ct_scope_screen,   &ct_units_screen, &ct_functions_screen,
    &ct_stats_screen,    &ct_compare_screen, &ct_log_screen,
};

static void add_screen(struct ct_app *app, const struct ct_screen_class *class)
{
    struct ct_screen *screen = *ct_push(&app->screens, ct_calloc(1, class->size));
    screen->class = class;
    screen->filter = ct_strdup("");
    screen->list.hides_selection = true;
}

struct ct_app *ct_app_new(struct ct_engine *engine)
{
    struct ct_app *app = ct_new(struct ct_app);
    app->engine = engine;
    app->model = engine->model;
    app->cost.share = NAN;
    for (size_t i = 0; i < CT_COUNT(screen_classes); i++)
        add_screen(app, screen_classes[i]);
    if (engine->pty.master_fd >= 0)
        add_screen(app, &ct_terminal_screen);
    app->screen = app->screens.at[0];
    /* One poll to a dot; variables are read more often than that, and get more room. */
    int64_t poll_ns = ct_run_at(&app->model->catalog, app->model->end_ns)->interval_ns;
    poll_ns = poll_ns ? poll_ns : engine->settings->interval_ns;
    ct_view_init(&app->view, engine->settings->watches.count ? poll_ns / 2 : poll_ns);
    app->view.wants_fit = engine->feed == CT_FEED_FILE;
    return app;
}

static void free_dialog(struct ct_dialog *dialog)
{
    if (dialog && dialog->fini)
        dialog->fini(dialog);
    free(dialog);
}

void ct_app_free(struct ct_app *app)
{
    free_dialog(app->dialog);
    ct_each(screen, &app->screens) {
        if ((*screen)->class->fini)
            (*screen)->class->fini(*screen);
        free((*screen)->filter);
        free(*screen);
    }
    /* A toast is gone with the screen, and where a snapshot went is worth keeping. */
    struct ct_news *news = &app->engine->news;
    ct_append(&app->told.messages, news->messages.at, news->messages.count);
    ct_vec_free(&news->messages);
    *news = app->told;
    ct_vec_free(&app->screens);
    ct_vec_free(&app->hotspots);
    ct_canvas_fini(&app->canvas);
    ct_vec_free(&app->goals.standings);
    ct_scope_fini(&app->scope);
    ct_strips_fini(&app->strips);
    free(app->event_set);
    free(app);
}

void ct_app_show(struct ct_app *app, const struct ct_screen_class *class)
{
    ct_each(screen, &app->screens)
        if ((*screen)->class == class)
            app->screen = *screen;
}

void ct_app_point_at(struct ct_app *app, int64_t time_ns)
{
    ct_view_go_to(&app->view, app->model, time_ns + app->view.dots * app->view.step_ns / 2);
    ct_view_clear_cursors(&app->view);
    ct_view_set_cursor(&app->view, 0, time_ns);
    ct_app_show(app, &ct_scope_screen);
}

void ct_app_open(struct ct_app *app, struct ct_dialog *dialog)
{
    free_dialog(app->dialog);
    app->dialog = dialog;
}

/* ---- News ---- */

static void toast(struct ct_app *app, const struct ct_message *message)
{
    app->toast = *message;
    app->toast_until_ns = ct_now_ns() + TOAST_NS * (message->is_problem ? 3 : 1);
}

void ct_app_say(struct ct_app *app, const char *format, ...)
{
    struct ct_message message = { 0 };
    va_list args;
    va_start(args, format);
    vsnprintf(message.words.cause, sizeof message.words.cause, format, args);
    va_end(args);
    toast(app, &message);
}

void ct_app_complain(struct ct_app *app, const struct ct_error *err)
{
    toast(app, &(struct ct_message){ true, .words = *err });
}

bool ct_app_is_measuring(struct ct_app *app)
{
    if (!app->engine->crew)
        ct_app_say(app, "that needs a live run on this machine");
    return app->engine->crew;
}

static void take_news(struct ct_app *app)
{
    ct_each(message, &app->engine->news.messages) {
        toast(app, message);
        if (app->told.messages.count == MOST_TOLD)
            ct_erase(&app->told.messages, 0, 1);
        ct_push(&app->told.messages, *message);
    }
    app->engine->news.messages.count = 0;
}

void ct_app_hear(struct ct_app *app, unsigned events)
{
    if (events & (CT_ASKED_TO_END | CT_INTERRUPTED))
        app->requests |= CT_WANTS_QUIT;
    if (events & CT_ASKED_TO_SUSPEND)
        app->requests |= CT_WANTS_SUSPEND;
    if (events & (CT_RESIZED | CT_RESUMED))
        app->requests |= CT_WANTS_REDRAW;
    if (events & CT_ASKED_TO_HOLD && app->view.motion != CT_HELD) {
        ct_app_point_at(app, app->engine->alarms.hold_ns);
        app->view.motion = CT_HELD;
    }
    if (events & CT_FEED_ENDED)
        ct_act_on_ending(app);
    take_news(app);
}

/* ---- Input ---- */

static void give_to_dialog(struct ct_app *app, struct ct_input input)
{
    /* It may open another, which must not free this one under it. */
    struct ct_dialog *dialog = app->dialog;
    app->dialog = NULL;
    if (dialog->input(dialog, app, input) && !app->dialog)
        app->dialog = dialog;
    else
        free_dialog(dialog);
}

static void give_to_screen(struct ct_app *app, struct ct_input input)
{
    struct ct_screen *screen = app->screen;
    enum ct_action action = ct_action_for(input.key);
    if (ct_is_mouse(input.key)) {
        if (!ct_scope_point(app, input) &&
            !(screen->class->point && screen->class->point(screen, input)))
            ct_list_point(&screen->list, input);
    } else if (action == CT_ACT_SCREEN) {
        if (input.key - '1' < app->screens.count)
            app->screen = app->screens.at[input.key - '1'];
    } else if (!(screen->class->act && screen->class->act(screen, app, action)) &&
               !ct_list_act(&screen->list, action) &&
               !ct_view_act(&app->view, app->model, action, app->engine->feed == CT_FEED_FILE)) {
        ct_act(app, action);
    }
}

void ct_app_input(struct ct_app *app, struct ct_input input)
{
    if (input.key == CT_KEY_NONE)
        return;
    app->toast_until_ns = 0;
    if (ct_terminal_screen_forward_input(app, input))
        return;
    ct_each(hotspot, &app->hotspots)
        if (input.key == CT_KEY_CLICK && ct_rect_holds(hotspot->rect, input.x, input.y))
            input.key = hotspot->key;
    ct_view_advance(&app->view, app->model, ct_now_ns());
    (app->dialog ? give_to_dialog : give_to_screen)(app, input);
    take_news(app);
}

/* ---- Drawing ---- */

static uint32_t parse_hint_key(const char *name)
{
    static const struct {
        const char *name;
        uint32_t key;
    } named_keys[] = {
        { "Enter", CT_KEY_ENTER }, { "Esc", CT_KEY_ESCAPE }, { "↓", CT_KEY_DOWN },
        { "Tab", CT_KEY_TAB },     { "Space", ' ' },         { "PgUp", CT_KEY_PAGE_UP },
    };
    for (size_t i = 0; i < CT_COUNT(named_keys); i++)
        if (ct_streq(name, named_keys[i].name))
            return named_keys[i].key;
    return (uint32_t)*name;
}

void ct_app_hint(struct ct_app *app, struct ct_rect *line, struct ct_hint hint)
{
    struct ct_rect rect = ct_draw_hint(&app->canvas, line, hint.key, hint.help);
    ct_push(&app->hotspots, (struct ct_hotspot){ rect, parse_hint_key(hint.key) });
}

struct ct_panel ct_app_panel(struct ct_app *app, struct ct_rect rect, const char *title)
{
    struct ct_panel panel = ct_draw_panel(&app->canvas, rect, title);
    if (*app->screen->filter)
        ct_draw_caption(&app->canvas, &panel.top, CT_ROLE_WARNING,
                        ct_show("/%s", app->screen->filter).text);
    return panel;
}

struct ct_reading ct_app_reading(struct ct_app *app, const struct ct_track *track)
{
    int64_t time_ns = ct_view_instant(&app->view);
    struct ct_reading reading = ct_query_reading(app->model, track, time_ns);
    if (time_ns < app->model->end_ns || ct_engine_is_fed(app->engine) ||
        !ct_app_run_shown(app)->workload)
        return reading;
    /* What ended with the workload shows its last value. */
    int64_t earliest_ns = time_ns - ct_app_run_shown(app)->interval_ns;
    for (struct ct_point last; reading.quality == CT_MISSING &&
                               ct_query_point(app->model, track, time_ns, &last) &&
                               last.time_ns > earliest_ns;) {
        time_ns = last.time_ns - 1;
        struct ct_reading earlier = ct_query_reading(app->model, track, time_ns);
        reading = earlier.quality == CT_MISSING ? reading : earlier;
    }
    return reading;
}

const struct ct_bin *ct_app_seconds(struct ct_app *app, const struct ct_track *track, int cells,
                                    int bins_a_cell)
{
    int64_t interval_ns = ct_app_run_shown(app)->interval_ns,
            cell_ns = CT_MAX(interval_ns, CT_SECOND);
    /* A poll comes just after its beat, and closes the step that ends a little later still. */
    int64_t lag_ns = CT_MIN(interval_ns / 2, cell_ns / 20);
    int64_t end_ns = (ct_view_instant(&app->view) - lag_ns) / cell_ns * cell_ns + lag_ns;
    return ct_strip(&app->strips, app->model, track, end_ns - cells * cell_ns,
                    cell_ns / bins_a_cell, (size_t)cells * (size_t)bins_a_cell,
                    end_ns <= app->model->end_ns);
}

void ct_app_sparkline(struct ct_app *app, struct ct_rect rect, const struct ct_track *track,
                      enum ct_role role)
{
    if (rect.width && rect.height)
        ct_draw_sparkline(&app->canvas, rect, ct_app_seconds(app, track, rect.width, 1),
                          ct_full_scale(track->signal), role);
}

void ct_app_draw(struct ct_app *app, int width, int height)
{
    struct ct_rect rect = { 0, 0, width, height };
    app->clock_ns = ct_now_ns();
    app->hotspots.count = 0;
    app->scope.plot = (struct ct_rect){ 0 };
    ct_canvas_reset(&app->canvas, width, height);
    app->view.lag_ns = ct_engine_is_fed(app->engine) ? ct_app_run_shown(app)->interval_ns : 0;
    ct_view_advance(&app->view, app->model, app->clock_ns);
    ct_scope_take_new(app);

    struct ct_rect header = ct_cut_top(&rect, 1), footer = ct_cut_bottom(&rect, height > 5);
    ct_terminal_screen_resize(app, rect);
    app->screen->class->draw(app->screen, app, rect);
    ct_draw_header(app, header);
    ct_draw_footer(app, footer);
    if (app->dialog) {
        app->hotspots.count = 0;
        app->dialog->draw(app->dialog, app, rect);
    }
    if (app->clock_ns < app->toast_until_ns)
        ct_draw_toast(app, (struct ct_rect){ 0, 0, width, height });
    ct_strips_sweep(&app->strips);
}
