#include "tui/tasks.h"

#include "base/text.h"
#include "report/processes.h"

#include <math.h>
#include <pwd.h>

/* One poll is too short to rank by, so shares are of the last second, and slide with each poll. */
#define WINDOW_NS CT_SECOND

void ct_tasks_fini(struct ct_tasks *tasks)
{
    ct_vec_free(&tasks->ranking);
    ct_vec_free(&tasks->users);
}

static struct ct_range last_second(struct ct_app *app)
{
    const struct ct_run *run = ct_app_run_shown(app);
    int64_t to_ns = ct_view_instant(&app->view);
    return (struct ct_range){
        CT_MAX(to_ns - CT_MAX(WINDOW_NS, run->interval_ns) - run->interval_ns / 2, run->start_ns),
        to_ns
    };
}

static void draw_share(struct ct_canvas *canvas, struct ct_rect *line, int bar_width, double share)
{
    ct_draw_field(canvas, line, -6, share >= 0.0005 ? CT_ROLE_BRIGHT : CT_ROLE_MUTED,
                  isnan(share) ? "--" : ct_show("%.1f", 100 * share).text);
    struct ct_rect bar = ct_cut_left(line, bar_width);
    if (!isnan(share))
        ct_draw_bar(canvas, bar, share);
    ct_cut_left(line, 1);
}

/* ---- Processes ---- */

static const char *user_name(struct ct_tasks *tasks, const struct ct_app *app, int64_t uid)
{
    ct_each(user, &tasks->users)
        if (user->uid == uid)
            return user->name.text;
    /* Another machine's numbers mean nothing in this one's list of users. */
    bool is_here = app->engine->feed == CT_FEED_SOURCES && !app->engine->settings->root;
    const struct passwd *entry = is_here && uid >= 0 ? getpwuid((uid_t)uid) : NULL;
    struct ct_user user = { uid, entry     ? ct_show("%s", entry->pw_name)
                                 : uid < 0 ? ct_show("?")
                                           : ct_show("%lld", (long long)uid) };
    return ct_push(&tasks->users, user)->name.text;
}

/* The range from one poll to another, so that the rows in it add up to its length. */
static struct ct_range between_polls(struct ct_app *app, struct ct_range range)
{
    const struct ct_track *track = ct_find_track(&app->model->catalog, "process.busy", NULL);
    struct ct_point point;
    if (track && ct_query_point(app->model, track, range.from_ns, &point) &&
        range.from_ns - point.time_ns <= ct_app_run_shown(app)->interval_ns)
        range.from_ns = point.time_ns;
    if (track && ct_query_point(app->model, track, range.to_ns, &point) &&
        range.to_ns - point.time_ns <= 2 * ct_app_run_shown(app)->interval_ns)
        range.to_ns = CT_MAX(point.time_ns, range.from_ns);
    return range;
}

void ct_draw_processes(struct ct_tasks *tasks, struct ct_app *app, struct ct_rect rect)
{
    struct ct_canvas *canvas = &app->canvas;
    struct ct_list *list = &app->screen->list;
    struct ct_panel panel = ct_app_panel(app, rect, "Processes");
    struct ct_range range =
        ct_view_has_selection(&app->view) ? ct_view_range(&app->view) : last_second(app);
    range = between_polls(app, range);
    struct ct_processes processes = ct_processes_find(app->model, range, true);
    CT_VEC(const struct ct_process_use *) rows = { 0 };
    ct_reserve(&rows, processes.list.count);
    ct_row_keys keys = { 0 };
    ct_each(use, &processes.list) {
        if (*app->screen->filter &&
            !ct_text_matches(app->screen->filter, ct_show("%s %u", use->name, use->pid).text))
            continue;
        ct_push(&rows, use);
        ct_push(&keys, use->pid);
    }
    ct_list_follow(list, &keys);

    int user_width = panel.inside.width >= 60 ? 9 : 0,
        bar_width = CT_CLAMP(panel.inside.width - 46 - user_width, 0, 40);
    struct ct_rect line = ct_cut_top(&panel.inside, panel.inside.height > 1);
    ct_draw_text(
        canvas, &line, CT_ROLE_MUTED,
        ct_show("%7s %-16s %-*.*s %6s", "pid", "name", user_width, user_width, "user", "CPU %")
            .text);
    ct_draw_field(canvas, &line, -(bar_width + 12), CT_ROLE_MUTED, "memory");
    size_t end = ct_list_place(list, panel.inside, rows.count);
    for (size_t i = list->first; i < end; i++) {
        const struct ct_process_use *use = rows.at[i];
        line = ct_list_row(list, i);
        ct_draw_field(canvas, &line, -7, CT_ROLE_MUTED, ct_show("%u", use->pid).text);
        ct_draw_field(canvas, &line, 16, use->cpu_ns ? CT_ROLE_TEXT : CT_ROLE_MUTED, use->name);
        ct_draw_field(canvas, &line, user_width, CT_ROLE_MUTED, user_name(tasks, app, use->uid));
        draw_share(canvas, &line, bar_width,
                   (double)use->cpu_ns / (double)ct_range_length_ns(range));
        ct_draw_field(canvas, &line, -10, CT_ROLE_TEXT,
                      use->last_bytes > 0 ? ct_show_bytes((uint64_t)use->last_bytes).text : "");
    }
    ct_list_finish(canvas, list, &panel.bottom);
    if (app->engine->crew)
        ct_app_hint(app, &panel.bottom,
                    list->hides_selection ? (struct ct_hint){ "↓", "select" }
                                          : (struct ct_hint){ "Enter", "attach" });
    tasks->pid = rows.count ? (pid_t)rows.at[list->selected]->pid : 0;
    tasks->thread = NULL;
    ct_vec_free(&rows);
    ct_processes_fini(&processes);
}

/* ---- Threads ---- */

static double share_of(struct ct_app *app, const struct ct_track *thread)
{
    struct ct_figures figures = ct_query_figures(app->model, thread, last_second(app));
    ct_figures_fini(&figures);
    return figures.exists ? (double)figures.mean / 1e9 : -1;
}

static int busiest_first(const void *left, const void *right)
{
    const struct ct_ranked *a = left, *b = right;
    return a->busy != b->busy ? ct_order(b->busy, a->busy) : ct_order(a->track->id, b->track->id);
}

/* Ranking reads every thread, so it is done once a second, and the rows in view at each frame. */
static void rank(struct ct_tasks *tasks, struct ct_app *app, const ct_tracks *threads)
{
    enum {
        FEW = 64
    };
    int64_t now_ns = ct_view_instant(&app->view);
    bool is_due = now_ns / WINDOW_NS != tasks->ranked_ns / WINDOW_NS ||
                  (app->view.motion == CT_HELD && now_ns != tasks->ranked_ns);
    if (!is_due &&
        (threads->count == tasks->ranked_count || (threads->count > FEW && tasks->ranked_count)))
        return;
    tasks->ranked_ns = now_ns;
    tasks->ranked_count = threads->count;
    tasks->ranking.count = 0;
    ct_each(thread, threads) {
        double busy = share_of(app, *thread);
        if (!(busy < 0))
            ct_push(&tasks->ranking, (struct ct_ranked){ *thread, isnan(busy) ? 0 : busy });
    }
    ct_sort(&tasks->ranking, busiest_first);
}

void ct_draw_threads(struct ct_tasks *tasks, struct ct_app *app, struct ct_rect rect,
                     const ct_tracks *threads)
{
    struct ct_canvas *canvas = &app->canvas;
    struct ct_list *list = &app->screen->list;
    struct ct_panel panel = ct_app_panel(app, rect, "Threads");
    ct_row_keys keys = { 0 };
    ct_tracks rows = { 0 };
    rank(tasks, app, threads);
    ct_reserve(&rows, tasks->ranking.count);
    ct_each(ranked, &tasks->ranking) {
        if (*app->screen->filter && !ct_text_matches(app->screen->filter, ranked->track->instance))
            continue;
        ct_push(&rows, ranked->track);
        ct_push(&keys, ranked->track->id);
    }
    ct_list_follow(list, &keys);

    int bar_width = CT_CLAMP((panel.inside.width - 42) / 2, 0, 40);
    struct ct_rect line = ct_cut_top(&panel.inside, panel.inside.height > 1);
    ct_draw_text(canvas, &line, CT_ROLE_MUTED,
                 ct_show("%-23s %6s %*s %9s", "name:id", "CPU %", bar_width, "", "total").text);
    size_t end = ct_list_place(list, panel.inside, rows.count);
    for (size_t i = list->first; i < end; i++) {
        struct ct_figures figures =
            ct_query_figures(app->model, rows.at[i], ct_view_range(&app->view));
        double share = share_of(app, rows.at[i]);
        line = ct_list_row(list, i);
        ct_draw_field(canvas, &line, 23, CT_ROLE_TEXT, rows.at[i]->instance);
        draw_share(canvas, &line, bar_width, share < 0 ? NAN : share);
        ct_draw_field(canvas, &line, -9, CT_ROLE_TEXT,
                      ct_show_amount((double)figures.total, "ns", false).text);
        ct_app_sparkline(app, line, rows.at[i], CT_ROLE_HEAT);
        ct_figures_fini(&figures);
    }
    ct_list_finish(canvas, list, &panel.bottom);
    if (!list->hides_selection)
        ct_app_hint(app, &panel.bottom, (struct ct_hint){ "Enter", "to the scope" });
    tasks->thread = rows.count ? rows.at[list->selected] : NULL;
    tasks->pid = 0;
    ct_vec_free(&rows);
}
