/* The Log screen: the workload's output, the kernel's and other logs, snapshots and findings. */
#include "tui/journal.h"

#include "base/text.h"

enum {
    MOST_LINES = 5000
};

struct log_screen {
    struct ct_screen screen;
    struct ct_journal journal;
    int64_t selected_ns;
};

static struct log_screen *own(struct ct_screen *screen)
{
    return ct_container_of(screen, struct log_screen, screen);
}

static void draw(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect)
{
    struct log_screen *self = own(screen);
    struct ct_canvas *canvas = &app->canvas;
    struct ct_list *list = &screen->list;
    ct_goals_draw(&app->goals, canvas, &rect);
    int problems = ct_problems_height(&app->model->catalog, rect.width - 4);
    if (problems && rect.height >= 8) {
        struct ct_panel panel = ct_draw_panel(
            canvas, ct_cut_top(&rect, CT_MIN(problems + 2, rect.height * 2 / 3)), "Notices");
        ct_draw_problems(canvas, &panel.inside, &app->model->catalog);
    }

    self->journal.shows_evidence = true;
    ct_journal_update(&self->journal, app, MOST_LINES);
    CT_VEC(const struct ct_entry *) rows = { 0 };
    ct_reserve(&rows, self->journal.entries.count);
    ct_each(entry, &self->journal.entries)
        if (ct_text_matches(screen->filter, entry->text) ||
            ct_text_matches(screen->filter, entry->origin.text))
            ct_push(&rows, entry);
    /* Selecting a line holds the picture, so that it stays put; letting go follows the end again.
     */
    if (list->hides_selection)
        list->selected = rows.count;
    else
        app->view.motion = CT_HELD;

    struct ct_panel panel = ct_app_panel(app, rect, "Log");
    const struct ct_entry *selected = rows.count && !list->hides_selection
                                          ? rows.at[CT_MIN(list->selected, rows.count - 1)]
                                          : NULL;
    if (selected && ct_text_width(selected->text) > panel.inside.width - 25) {
        struct ct_rect whole = ct_cut_bottom(
            &panel.inside,
            CT_MIN(ct_wrapped_height(selected->text, panel.inside.width), panel.inside.height / 3));
        ct_draw_wrapped(canvas, &whole, CT_ROLE_BRIGHT, selected->text);
    }
    size_t end = ct_list_place(list, panel.inside, rows.count);
    for (size_t i = list->first; i < end; i++)
        ct_draw_entry(canvas, ct_list_row(list, i), rows.at[i]);
    if (!rows.count)
        ct_draw_text(canvas, &panel.inside, CT_ROLE_MUTED,
                     *screen->filter ? "No line matches." : "Nothing has been logged.");
    ct_list_finish(canvas, list, &panel.bottom);
    self->selected_ns = selected ? selected->time_ns : CT_NO_TIME;
    ct_vec_free(&rows);
}

static bool act(struct ct_screen *screen, struct ct_app *app, enum ct_action action)
{
    int64_t time_ns = own(screen)->selected_ns;
    if (action == CT_ACT_BACK || action == CT_ACT_HOLD || action == CT_ACT_TO_END)
        screen->list.hides_selection = true;
    if (action != CT_ACT_CHOOSE || time_ns == CT_NO_TIME)
        return false;
    screen->list.hides_selection = true;
    ct_app_point_at(app, time_ns);
    return true;
}

static void fini(struct ct_screen *screen)
{
    ct_journal_fini(&own(screen)->journal);
}

const struct ct_screen_class ct_log_screen = {
    .name = "Log",
    .size = sizeof(struct log_screen),
    .hints = { { "/", "filter" }, { "Enter", "show on the scope" }, { "Space", "hold" } },
    .draw = draw,
    .act = act,
    .fini = fini,
};
