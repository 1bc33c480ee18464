/* The Stats screen: every signal's figures, over the whole run or between the cursors. */
#include "tui/details.h"

#include "base/text.h"
#include "model/families.h"
#include "report/processes.h"

enum {
    COLUMN = 11,
    FIELDS = 5,
    MINIMUM = 3, /* among them */
    LEGIBLE_NAME = 24,
    SPARK = 30
};

struct stats_screen {
    struct ct_screen screen;
    ct_tracks rows;
    uint64_t signature; /* of the catalog and the filter that the rows are for */
};

static struct stats_screen *own(struct ct_screen *screen)
{
    return ct_container_of(screen, struct stats_screen, screen);
}

/* The workload's figures come first, then its events, which may never have happened, and last the
 * machine's. */
static int rank_of(const struct ct_track *track)
{
    if (ct_is_of_machine(track->signal) || ct_is_log(track->signal))
        return 2;
    return track->signal->kind == CT_EVENT;
}

static int by_rank(const void *a, const void *b)
{
    int order = rank_of(*(struct ct_track *const *)a) - rank_of(*(struct ct_track *const *)b);
    return order ? order : ct_track_order(a, b);
}

/* The instances of a signal that has a total are shown only when a filter asks for them. */
static void choose_rows(struct stats_screen *self, const struct ct_catalog *catalog)
{
    const char *filter = self->screen.filter;
    uint64_t signature = ct_hash(catalog->revision, filter);
    if (signature == self->signature)
        return;
    self->signature = signature;
    self->rows.count = 0;
    ct_each(def, &catalog->defs) {
        const struct ct_track *all = *filter ? NULL : ct_find_instance(catalog, *def, NULL);
        ct_each(track, &(*def)->tracks) {
            char *title = *filter ? ct_track_title(*track) : NULL;
            if (title ? ct_text_matches(filter, title)
                      : (!all || *track == all) && !ct_is_process_list(*track))
                ct_push(&self->rows, *track);
            free(title);
        }
    }
    ct_sort(&self->rows, by_rank);
}

/* A narrow screen keeps the names legible, and does without the minimum before the maximum. */
static bool has_room_for(struct ct_rect line, size_t field)
{
    return line.width >= (field == MINIMUM ? 2 * COLUMN + 1 : COLUMN);
}

static int name_width(struct ct_rect line)
{
    int width = line.width - FIELDS * (COLUMN + 1) - 2;
    return CT_CLAMP(width < LEGIBLE_NAME ? width + COLUMN + 1 : width, 14, 36);
}

static void draw_row(struct ct_app *app, struct ct_rect line, const struct ct_track *track)
{
    struct ct_figures figures = ct_query_figures(app->model, track, ct_view_range(&app->view));
    struct ct_shown fields[FIELDS] = {
        ct_show_now(app, track, ct_app_reading(app, track)),
        ct_show_sum(track, &figures),
        ct_show_statistic(track, figures.mean, figures.quality),
        ct_show_statistic(track, figures.min, figures.min_quality),
        ct_show_statistic(track, figures.max, figures.max_quality),
    };
    char *title = ct_track_title(track);
    int width = name_width(line);
    ct_draw_field(&app->canvas, &line, 1, CT_ROLE_GOOD,
                  ct_scope_has(&app->scope, track) ? "●" : "");
    ct_draw_name(&app->canvas, &line, width, figures.exists ? CT_ROLE_TEXT : CT_ROLE_MUTED, title);
    for (size_t i = 0; i < FIELDS; i++)
        if (has_room_for(line, i))
            ct_draw_field(&app->canvas, &line, -COLUMN, i < 2 ? CT_ROLE_BRIGHT : CT_ROLE_TEXT,
                          fields[i].text);
    ct_cut_left(&line, 1);
    struct ct_shown shortfall = ct_show_shortfall(track, &figures);
    if (track->signal->kind != CT_STATE && (!*shortfall.text || line.width > SPARK + 24)) {
        ct_app_sparkline(app, ct_cut_left(&line, SPARK), track, CT_ROLE_SPARK);
        ct_cut_left(&line, 2);
    }
    ct_draw_text(&app->canvas, &line, CT_ROLE_WARNING, shortfall.text);
    free(title);
    ct_figures_fini(&figures);
}

static void draw_selected(struct ct_app *app, struct ct_rect *rect, const struct ct_track *track)
{
    struct ct_figures figures = ct_query_figures(app->model, track, ct_view_range(&app->view));
    int states = CT_MIN(ct_states_height(&figures), rect->height / 2);
    if (states)
        ct_draw_states(
            app,
            ct_draw_panel(&app->canvas, ct_cut_bottom(rect, states + 2), ct_show_track(track).text)
                .inside,
            track, &figures);
    else
        ct_draw_description(app, ct_inset(ct_cut_bottom(rect, 1), 2, 0), track);
    ct_figures_fini(&figures);
}

static void draw(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect)
{
    static const char *const headings[FIELDS] = { "now", "total", "mean", "min", "max" };
    struct stats_screen *self = own(screen);
    struct ct_list *list = &screen->list;
    struct ct_range range = ct_view_range(&app->view);
    choose_rows(self, &app->model->catalog);
    list->hides_selection = false;
    if (self->rows.count && rect.height > 10)
        draw_selected(app, &rect, self->rows.at[CT_MIN(list->selected, self->rows.count - 1)]);

    struct ct_panel panel = ct_app_panel(app, rect, "Stats");
    ct_draw_caption_right(&app->canvas, &panel.top,
                          ct_view_has_selection(&app->view) ? CT_ROLE_CURSOR : CT_ROLE_MUTED,
                          ct_show("%s from %s", ct_show_duration(ct_range_length_ns(range)).text,
                                  ct_show_clock(CT_MAX(range.from_ns, 0), 1).text)
                              .text);
    struct ct_rect line = ct_cut_top(&panel.inside, 1);
    ct_draw_field(&app->canvas, &line, name_width(line) + 2, CT_ROLE_MUTED, "  signal");
    for (size_t i = 0; i < FIELDS; i++)
        if (has_room_for(line, i))
            ct_draw_field(&app->canvas, &line, -COLUMN, CT_ROLE_MUTED, headings[i]);
    size_t end = ct_list_place(list, panel.inside, self->rows.count);
    for (size_t i = list->first; i < end; i++)
        draw_row(app, ct_list_row(list, i), self->rows.at[i]);
    ct_list_finish(&app->canvas, list, &panel.bottom);
}

static bool act(struct ct_screen *screen, struct ct_app *app, enum ct_action action)
{
    const ct_tracks *rows = &own(screen)->rows;
    if (action == CT_ACT_CHOOSE && screen->list.selected < rows->count)
        ct_scope_toggle(app, rows->at[screen->list.selected]);
    return action == CT_ACT_CHOOSE;
}

static void fini(struct ct_screen *screen)
{
    ct_vec_free(&own(screen)->rows);
}

const struct ct_screen_class ct_stats_screen = {
    .name = "Stats",
    .size = sizeof(struct stats_screen),
    .hints = { { "/", "filter, with instances" }, { "Enter", "to the scope" }, { "z", "reset" } },
    .draw = draw,
    .act = act,
    .fini = fini,
};
