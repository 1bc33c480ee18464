/* The first screen, which answers "what is it doing now?". */
#include "tui/actions.h"
#include "tui/details.h"
#include "tui/journal.h"
#include "tui/meters.h"
#include "tui/plot.h"
#include "tui/roster.h"
#include "tui/tasks.h"

#include "base/text.h"

#include <math.h>

enum {
    NARROWEST_COUNTER = 35,
    MOST_UNITS = 8,
    WIDE = 110
};

struct overview {
    struct ct_screen screen;
    struct ct_roster roster;
    struct ct_tasks tasks;
    struct ct_journal journal;
};

static struct overview *own(struct ct_screen *screen)
{
    return ct_container_of(screen, struct overview, screen);
}

/* ---- Cores ---- */

/* The highest reading of any instance of a signal, in the border. */
static void caption_highest(struct ct_app *app, struct ct_rect *border, const char *name)
{
    const struct ct_def *def = ct_find_def(&app->model->catalog, name);
    double highest = NAN;
    for (size_t i = 0; def && i < def->tracks.count; i++)
        highest = fmax(highest, (double)ct_app_reading(app, def->tracks.at[i]).value);
    if (!isnan(highest))
        ct_draw_caption_right(&app->canvas, border, CT_ROLE_TEXT, ct_show_value(def, highest).text);
}

static void caption_shares(struct ct_app *app, struct ct_rect *border)
{
    static const char *const names[] = { "cpu.user", "cpu.system", "cpu.irq", "cpu.iowait",
                                         "cpu.steal" };
    for (size_t i = 0; i < CT_COUNT(names); i++) {
        const struct ct_track *track = ct_find_track(&app->model->catalog, names[i], NULL);
        double percent = track ? (double)ct_app_reading(app, track).value : NAN;
        if (!isnan(percent))
            ct_draw_caption(&app->canvas, border, CT_ROLE_MUTED,
                            ct_show("%s %3.0f%%", names[i] + strlen("cpu."), percent).text);
    }
}

static struct ct_shown show_unit(const struct ct_track *track)
{
    const char *name = track->signal->name;
    if (ct_starts_with(name, "memory."))
        return ct_show("%s", ct_streq(name, "memory.swap") ? "swap" : "mem");
    return ct_ends_with(name, ".busy") ? ct_show("%s", track->instance) : ct_show_track(track);
}

static int unit_rows(const struct ct_roster *roster)
{
    return (int)CT_MIN(roster->units.count, (size_t)MOST_UNITS);
}

/* A machine with few cores leaves room for its last minutes. */
static void draw_history(struct ct_app *app, struct ct_rect rect)
{
    const struct ct_track *track = ct_find_track(&app->model->catalog, "cpu.busy", NULL);
    if (track)
        ct_draw_trace(&app->canvas, rect, ct_app_seconds(app, track, rect.width, 2),
                      (struct ct_axis){ 0, 100 }, CT_ROLE_HEAT, CT_AREA);
}

static void draw_cores(struct ct_app *app, struct ct_rect rect, const struct ct_roster *roster)
{
    struct ct_panel panel = ct_draw_panel(&app->canvas, rect, "Cores");
    int count = (int)roster->cores.count, room = panel.inside.height, name_width = 4;
    int units = CT_MIN(unit_rows(roster), count ? room / 3 : room);
    units = CT_MAX(units, CT_MIN(unit_rows(roster), room - count));
    if (room - units - count >= 2)
        draw_history(app, ct_cut_top(&panel.inside, room - units - count));
    ct_draw_meters(app, ct_cut_top(&panel.inside, CT_MIN(count, room - units)), &panel.top,
                   &roster->cores);
    for (int i = 0; i < units; i++)
        name_width = CT_CLAMP(ct_text_width(show_unit(roster->units.at[i]).text), name_width,
                              rect.width / 3);
    for (int i = 0; i < units; i++) {
        const struct ct_track *track = roster->units.at[i];
        ct_draw_meter(app, ct_cut_top(&panel.inside, 1), show_unit(track).text, name_width, track,
                      ct_meter_scale(app, track));
    }
    if ((size_t)units < roster->units.count)
        ct_draw_caption(&app->canvas, &panel.top, CT_ROLE_MUTED,
                        ct_show("%zu more in Units", roster->units.count - (size_t)units).text);
    caption_highest(app, &panel.top, "sensor.temperature");
    caption_highest(app, &panel.top, "cpu.frequency");
    caption_shares(app, &panel.bottom);
}

/* ---- Counters ---- */

/* Returns a remark that there was no room for, or NULL. */
static const char *draw_counter(struct ct_app *app, struct ct_rect line,
                                const struct ct_track *track, struct ct_reading reading)
{
    const char *caveat = track->signal->caveat;
    struct ct_shown name = ct_show_track(track), note = ct_show("%s", ct_or(caveat, ""));
    if (reading.quality == CT_ESTIMATED && track->signal->kind == CT_COUNTER) {
        int64_t now_ns = ct_view_instant(&app->view);
        struct ct_figures figures =
            ct_query_figures(app->model, track, (struct ct_range){ now_ns - CT_SECOND, now_ns });
        if (figures.counted < 1)
            note = ct_show("ran %.0f%%", 100 * (double)figures.counted);
        ct_figures_fini(&figures);
    }

    int name_width = CT_CLAMP(line.width - 17, 8, line.width > 56 ? 26 : 18),
        room = line.width - name_width - 13;
    /* The end of a name tells more than its start. */
    while (strchr(name.text, '.') &&
           (ct_text_width(name.text) > name_width || ct_starts_with(name.text, "workload.")))
        name = ct_show("%s", strchr(name.text, '.') + 1);
    bool is_footnoted = caveat && (ct_text_width(caveat) > room || !ct_streq(caveat, note.text));
    ct_draw_field(&app->canvas, &line, name_width, CT_ROLE_TEXT,
                  ct_show("%s%s", is_footnoted ? "*" : "", name.text).text);
    ct_draw_field(&app->canvas, &line, -11,
                  reading.quality == CT_MISSING ||
                          (reading.value == 0 && track->signal->kind <= CT_GAUGE)
                      ? CT_ROLE_MUTED
                      : CT_ROLE_BRIGHT,
                  ct_show_now(app, track, reading).text);
    if (*note.text && ct_text_width(note.text) <= room) {
        ct_draw_text_right(&app->canvas, &line, CT_ROLE_WARNING, note.text);
        ct_cut_right(&line, 1);
    }
    if (track->signal->kind != CT_STATE)
        ct_app_sparkline(app, line, track, CT_ROLE_SPARK);
    return is_footnoted ? caveat : NULL;
}

static void draw_counters(struct ct_app *app, struct ct_rect rect, const ct_tracks *counters)
{
    struct ct_panel panel = ct_draw_panel(&app->canvas, rect, "Counters");
    int rows = panel.inside.height, most = CT_MAX((panel.inside.width + 2) / NARROWEST_COUNTER, 1);
    int columns = rows ? CT_CLAMP(((int)counters->count + rows - 1) / rows, 1, most) : 1;
    rows = CT_MIN(rows, ((int)counters->count + columns - 1) / columns);
    int width = (panel.inside.width + 2) / columns, shown = 0, hidden = 0;
    const char *footnote = NULL;
    ct_each(track, counters) {
        if ((*track)->signal->flags & CT_PINNED && ct_scope_has(&app->scope, *track))
            continue;
        struct ct_reading reading = shown < rows * columns ? ct_app_reading(app, *track)
                                                           : (struct ct_reading){ .exists = true };
        if (reading.exists && shown == rows * columns) {
            hidden++;
        } else if (reading.exists) {
            const char *remark =
                draw_counter(app,
                             (struct ct_rect){ panel.inside.x + shown / rows * width,
                                               panel.inside.y + shown % rows, width - 2, 1 },
                             *track, reading);
            footnote = !remark || (footnote && ct_streq(footnote, remark)) ? footnote
                       : footnote                                          ? "see Stats"
                                                                           : remark;
            shown++;
        }
    }
    if (hidden)
        ct_draw_caption_right(&app->canvas, &panel.bottom, CT_ROLE_MUTED, "more in Stats");
    if (footnote)
        ct_draw_caption(&app->canvas, &panel.bottom, CT_ROLE_MUTED,
                        ct_show("* %s", ct_text_width(footnote) + 4 < panel.bottom.width
                                            ? footnote
                                            : "see Stats")
                            .text);
}

/* ---- The screen ---- */

static void draw_top(struct ct_app *app, struct ct_rect *rect, const struct ct_roster *roster)
{
    enum {
        FRAME = 2
    };
    int cores = (int)roster->cores.count, units = unit_rows(roster), half = rect->width * 9 / 20;
    int usual = CT_CLAMP(rect->height / 4 - FRAME, 4, 16),
        most = CT_MAX(rect->height * 2 / 5 - FRAME, 1);
    if (!cores && !units) {
        draw_counters(app,
                      ct_cut_top(rect, roster->counters.count
                                           ? CT_MIN(usual, (int)roster->counters.count) + FRAME
                                           : 0),
                      &roster->counters);
        return;
    }
    int as_bars = ct_bars_height(roster->cores.count, half - 4) + units;
    int as_grid = as_bars <= most ? 0 : ct_grid_height(&roster->cores, half - 4) + units;
    if (rect->width >= 70 && as_grid <= most) {
        int wanted = as_grid ? as_grid : CT_MAX(as_bars, CT_MIN(cores + units, most));
        struct ct_rect top = ct_cut_top(rect, CT_MIN(CT_MAX(wanted, usual), most) + FRAME);
        draw_cores(app, ct_cut_left(&top, half), roster);
        draw_counters(app, top, &roster->counters);
        return;
    }
    as_bars = ct_bars_height(roster->cores.count, rect->width - 4);
    int rows = units + (as_bars + units <= most ? as_bars
                                                : ct_grid_height(&roster->cores, rect->width - 4));
    draw_cores(app,
               ct_cut_top(rect, CT_MIN(rows + FRAME,
                                       CT_MAX(rect->height * 3 / 5, CT_MIN(rect->height, 3)))),
               roster);
    if (rect->height >= 10)
        draw_counters(app, ct_cut_top(rect, CT_CLAMP(rect->height / 4, 4, 10)), &roster->counters);
}

static void draw(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect)
{
    struct overview *self = own(screen);
    const struct ct_catalog *catalog = &app->model->catalog;
    ct_roster_update(&self->roster, catalog);
    draw_top(app, &rect, &self->roster);

    bool has_threads = ct_app_run_shown(app)->workload && self->roster.threads.count;
    bool has_table = has_threads || ct_find_def(catalog, "process.busy");
    int rows = has_threads ? CT_CLAMP((int)self->roster.threads.count + 3, rect.height / 4,
                                      rect.height * 2 / 5)
                           : rect.height / 2;
    struct ct_rect foot =
        ct_cut_bottom(&rect, has_table && rect.height >= 10 ? CT_MAX(rows, 4) : 0);
    ct_scope_draw(app, rect, false);
    self->tasks.pid = foot.height ? self->tasks.pid : 0;
    if (!foot.height)
        return;
    if (foot.width >= WIDE)
        ct_draw_journal_tail(&self->journal, app, ct_cut_right(&foot, foot.width * 9 / 20));
    if (has_threads)
        ct_draw_threads(&self->tasks, app, foot, &self->roster.threads);
    else
        ct_draw_processes(&self->tasks, app, foot);
}

static bool act(struct ct_screen *screen, struct ct_app *app, enum ct_action action)
{
    const struct ct_tasks *tasks = &own(screen)->tasks;
    if (action != CT_ACT_CHOOSE)
        return false;
    if (tasks->thread) {
        ct_scope_toggle(app, tasks->thread);
    } else if (tasks->pid && app->engine->crew) {
        *screen->filter = '\0';
        screen->list = (struct ct_list){ .hides_selection = true };
        ct_act_attach(app, tasks->pid);
    }
    return true;
}

static void fini(struct ct_screen *screen)
{
    ct_roster_fini(&own(screen)->roster);
    ct_tasks_fini(&own(screen)->tasks);
    ct_journal_fini(&own(screen)->journal);
}

const struct ct_screen_class ct_overview_screen = {
    .name = "Overview",
    .size = sizeof(struct overview),
    .hints = { { "c", "counters" },
               { "w", "watch" },
               { "s", "snapshot" },
               { "d", "delta" },
               { "r", "record" } },
    .draw = draw,
    .act = act,
    .fini = fini,
};
