#include "tui/chrome.h"

#include "base/text.h"

#include <math.h>

#define COST_PERIOD_NS (2 * CT_SECOND)

/* Puts one item of the header after the others, if all of it fits. */
static void add_item(struct ct_app *app, struct ct_rect *line, enum ct_role role, const char *text)
{
    if (!*text || ct_text_width(text) + 3 > line->width)
        return;
    ct_cut_left(line, 3);
    ct_draw_text(&app->canvas, line, role, text);
}

static struct ct_shown show_workload(struct ct_app *app)
{
    const struct ct_run *run = ct_app_run_shown(app);
    const struct ct_track *threads = ct_find_track(&app->model->catalog, "workload.threads", NULL);

    struct ct_shown name =
        run->pid ? ct_show("%s (%d)", run->workload, run->pid) : ct_show("%s", run->workload);
    double count = threads ? (double)ct_app_reading(app, threads).value : 0;
    return count > 1 ? ct_show("%s · %.0f threads", name.text, count) : name;
}

/* Why nothing more is coming, if that is so. */
static void add_feed(struct ct_app *app, struct ct_rect *line)
{
    const struct ct_engine *engine = app->engine;
    const struct ct_run *run = ct_run_at(&app->model->catalog, app->model->end_ns);
    int64_t silent_ns = app->clock_ns - engine->heard_ns;
    if (engine->crew) {
        add_item(app, line, CT_ROLE_WARNING, app->is_command_stopped ? "stopped" : "");
        add_item(app, line, CT_ROLE_WARNING, app->is_ending ? "ending: q to kill" : "");
        add_item(app, line, CT_ROLE_WARNING, engine->crew->is_paused ? "counters stopped" : "");
    } else if (ct_engine_is_fed(engine)) {
        if (silent_ns > run->interval_ns + 2 * CT_SECOND)
            add_item(app, line, CT_ROLE_BAD,
                     ct_show("no data for %lld s", (long long)(silent_ns / CT_SECOND)).text);
    } else if (app->model->cut) {
        add_item(app, line, CT_ROLE_BAD, "cut short");
    } else if (run->exited) {
        add_item(app, line, run->exit_status ? CT_ROLE_BAD : CT_ROLE_GOOD,
                 ct_show("exited with %d", run->exit_status).text);
    } else if (engine->feed != CT_FEED_FILE) {
        add_item(app, line, CT_ROLE_WARNING, "ended");
    }
}

/* It is drawn from the right, ahead of the other items, so that it fits however many there are. */
static void draw_input_wait(struct ct_app *app, struct ct_rect *line)
{
    if (!app->is_command_waiting)
        return;
    int right = line->x + line->width;
    ct_draw_text_right(&app->canvas, line, CT_ROLE_WARNING | CT_ROLE_INVERSE,
                       app->command_has_keyboard ? " waiting for input "
                                                 : " waiting for input: press i ");
    int left = line->x + line->width;
    ct_push(&app->hotspots, (struct ct_hotspot){ { left, line->y, right - left, 1 }, 'i' });
    ct_cut_right(line, 1);
}

static void add_recording(struct ct_app *app, struct ct_rect *line)
{
    const struct ct_recorder *recorder = &app->engine->recorder;
    if (recorder->writer)
        add_item(
            app, line, CT_ROLE_BAD,
            ct_show("● rec %s", ct_show_bytes(ct_writer_state(recorder->writer).bytes).text).text);
    else if (recorder->has_failed)
        add_item(app, line, CT_ROLE_BAD, "recording failed");
}

/* What watching costs: our own CPU, and the time that traps take from the workload. */
static void add_costs(struct ct_app *app, struct ct_rect *line)
{
    if (app->clock_ns - app->cost.clock_ns >= COST_PERIOD_NS) {
        int64_t cpu_ns = ct_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if (app->cost.clock_ns)
            app->cost.share =
                (double)(cpu_ns - app->cost.cpu_ns) / (double)(app->clock_ns - app->cost.clock_ns);
        app->cost.clock_ns = app->clock_ns;
        app->cost.cpu_ns = cpu_ns;
    }
    ct_each(def, &app->model->catalog.defs) {
        if (!(*def)->tracks.count || !ct_ends_with((*def)->signal.name, ".slowdown"))
            continue;
        struct ct_reading reading = ct_app_reading(app, (*def)->tracks.at[0]);
        if (reading.exists)
            add_item(app, line, CT_ROLE_WARNING,
                     ct_show("%s %s", (*def)->signal.name,
                             ct_show_reading((*def)->tracks.at[0], reading).text)
                         .text);
    }
    if (app->engine->crew && !isnan(app->cost.share))
        add_item(app, line, CT_ROLE_MUTED, ct_show("self %.1f%%", 100 * app->cost.share).text);
}

static void add_notices(struct ct_app *app, struct ct_rect *line)
{
    size_t problems = 0, findings = 0;
    ct_each(status, &app->model->catalog.statuses)
        problems += status->cause != NULL;
    ct_each(note, &app->model->catalog.notes)
        findings += note->kind == CT_FINDING;
    ct_goals_update(&app->goals, app->model);
    if (app->goals.standings.count)
        add_item(app, line,
                 app->goals.met == app->goals.standings.count ? CT_ROLE_GOOD : CT_ROLE_BAD,
                 ct_show("%zu/%zu goals met", app->goals.met, app->goals.standings.count).text);
    if (findings)
        add_item(app, line, CT_ROLE_BAD,
                 ct_show("%zu finding%s", findings, findings > 1 ? "s" : "").text);
    if (problems)
        add_item(app, line, CT_ROLE_WARNING,
                 ct_show("%zu notice%s in Log", problems, problems > 1 ? "s" : "").text);
}

static void draw_clock(struct ct_app *app, struct ct_rect *line)
{
    const struct ct_view *view = &app->view;
    bool is_replay = app->engine->feed == CT_FEED_FILE;
    if (is_replay)
        ct_draw_text_right(&app->canvas, line, CT_ROLE_MUTED,
                           ct_show(" / %s", ct_show_clock(app->model->end_ns, 0).text).text);
    ct_draw_text_right(&app->canvas, line, CT_ROLE_BRIGHT,
                       ct_show_clock(ct_view_instant(view), view->motion == CT_HELD ? 3 : 0).text);
    ct_cut_right(line, 1);
    if (view->motion == CT_HELD)
        ct_draw_text_right(&app->canvas, line, CT_ROLE_WARNING | CT_ROLE_INVERSE,
                           is_replay ? " PAUSED " : " HOLD ");
    else if (view->motion == CT_PLAYING)
        ct_draw_text_right(
            &app->canvas, line, CT_ROLE_GOOD,
            (view->speed < 1 ? ct_show("▶ 1/%g×", 1 / view->speed) : ct_show("▶ %g×", view->speed))
                .text);
}

void ct_draw_header(struct ct_app *app, struct ct_rect line)
{
    const char *path = app->engine->path;
    int64_t interval_ns = ct_app_run_shown(app)->interval_ns;
    line = ct_inset(line, line.width > 12, 0);
    ct_draw_text(&app->canvas, &line, app->is_aside ? CT_ROLE_MUTED : CT_ROLE_KEY, "countertop");
    draw_clock(app, &line);
    draw_input_wait(app, &line);
    const struct ct_run *run = ct_app_run_shown(app);
    if (!run->workload || app->engine->feed != CT_FEED_SOURCES)
        add_item(app, &line, CT_ROLE_BRIGHT, ct_or(run->host, ""));
    if (run->workload)
        add_item(app, &line, CT_ROLE_BRIGHT, show_workload(app).text);
    add_feed(app, &line);
    add_recording(app, &line);
    add_notices(app, &line);
    add_costs(app, &line);
    add_item(app, &line, CT_ROLE_MUTED,
             interval_ns ? ct_show("every %s", ct_show_duration(interval_ns).text).text : "");
    add_item(app, &line, CT_ROLE_MUTED, ct_or(path, ""));
}

static void draw_keyboard_owner(struct ct_app *app, struct ct_rect line)
{
    ct_draw_fill(&app->canvas, line, CT_ROLE_SELECTED, ' ');
    ct_draw_text_right(&app->canvas, &line, CT_ROLE_SELECTED, " Ctrl-] back to the dashboard ");
    ct_draw_text(&app->canvas, &line, CT_ROLE_SELECTED,
                 ct_show(" Keys go to %s", app->engine->crew->workload.name).text);
}

/* Tabs lose their padding, and then the names of the other screens, as the line gets shorter. */
static void draw_tabs(struct ct_app *app, struct ct_rect *line)
{
    int compact_width = 0;
    ct_each(screen, &app->screens)
        compact_width += ct_text_width((*screen)->class->name) + 2;
    bool has_names = compact_width <= line->width;
    bool is_compact = has_names && compact_width + 2 * (int)app->screens.count > line->width;
    for (size_t i = 0; i < app->screens.count; i++) {
        const struct ct_screen *screen = app->screens.at[i];
        bool is_shown = screen == app->screen;
        struct ct_rect tab = *line;
        ct_draw_text(&app->canvas, line, CT_ROLE_KEY,
                     ct_show(is_compact ? "%zu" : " %zu ", i + 1).text);
        if (is_shown || has_names)
            ct_draw_text(&app->canvas, line, CT_ROLE_MUTED,
                         ct_show("%s ", screen->class->name).text);
        tab.width -= line->width;
        if (is_shown)
            ct_draw_tint(&app->canvas, tab, CT_ROLE_SELECTED);
        ct_push(&app->hotspots, (struct ct_hotspot){ tab, '1' + (uint32_t)i });
    }
}

void ct_draw_footer(struct ct_app *app, struct ct_rect line)
{
    if (app->command_has_keyboard && app->engine->crew) {
        draw_keyboard_owner(app, line);
        return;
    }
    ct_app_hint(app, &line, (struct ct_hint){ "?", "help" });
    draw_tabs(app, &line);
    const struct ct_hint *hints = app->screen->class->hints;
    size_t count = 0;
    for (int room = line.width; count < CT_COUNT(app->screen->class->hints) && hints[count].key;
         count++)
        if ((room -= ct_text_width(hints[count].key) + ct_text_width(hints[count].help) + 3) < 0)
            break;
    while (count--)
        ct_app_hint(app, &line, hints[count]);
}

void ct_draw_toast(struct ct_app *app, struct ct_rect rect)
{
    const struct ct_error *words = &app->toast.words;
    int room = CT_MAX(rect.width - 2, 1);
    rect = ct_cut_bottom(&rect, ct_wrapped_height(words->cause, room) +
                                    ct_wrapped_height(words->remedy, room));
    ct_draw_fill(&app->canvas, rect, CT_ROLE_TEXT, ' ');
    rect = ct_inset(rect, 1, 0);
    ct_draw_wrapped(&app->canvas, &rect, app->toast.is_problem ? CT_ROLE_BAD : CT_ROLE_GOOD,
                    words->cause);
    ct_draw_wrapped(&app->canvas, &rect, CT_ROLE_TEXT, words->remedy);
}
