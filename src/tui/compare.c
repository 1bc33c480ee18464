/* The Compare screen: what changed from A to B, the most important first. */
#include "tui/compare_timeline.h"
#include "tui/sides.h"

#include "base/text.h"
#include "report/change_format.h"

#include <math.h>

enum {
    COLUMN_WIDTH = 12,
    PERCENT_WIDTH = 9,
    DETAIL_WIDTH = 30,
    TIMELINE_ROWS = 10
};

struct compare_screen {
    struct ct_screen screen;
    struct ct_sides sides;
    struct ct_comparison comparison;
    struct ct_stretch stretches[2]; /* that it is of */
    uint64_t revision;              /* of the sides, likewise */
    int64_t took_ns;
    bool lists_all_rows;
};

static struct compare_screen *own(struct ct_screen *screen)
{
    return ct_container_of(screen, struct compare_screen, screen);
}

/* A side that is "now" moves on once a second, which is as fast as a table can be read, or less
 * often if comparing is costly. */
static void update_comparison(struct compare_screen *self, struct ct_app *app)
{
    if (!self->sides.revision)
        ct_sides_take_delta(&self->sides, app);
    bool is_stale = self->revision != self->sides.revision;
    int64_t refresh_period_ns = app->view.motion == CT_HELD || !ct_engine_is_fed(app->engine)
                                    ? 1
                                    : CT_MAX(CT_SECOND, 50 * self->took_ns);
    for (int side = 0; side < 2; side++)
        is_stale |= llabs(ct_sides_stretch(&self->sides, app, side).range.to_ns -
                          self->stretches[side].range.to_ns) >= refresh_period_ns;
    if (!is_stale)
        return;
    ct_comparison_fini(&self->comparison);
    self->comparison = ct_sides_compare(&self->sides, app);
    self->took_ns = ct_now_ns() - app->clock_ns;
    self->revision = self->sides.revision;
    for (int side = 0; side < 2; side++)
        self->stretches[side] = ct_sides_stretch(&self->sides, app, side);
}

/* The last column gets what the names can spare. */
static int compute_name_width(struct ct_rect line)
{
    return CT_CLAMP(line.width - 2 * COLUMN_WIDTH - PERCENT_WIDTH - DETAIL_WIDTH, 21, 44);
}

static void draw_change(struct ct_canvas *canvas, struct ct_rect line,
                        const struct ct_comparison *comparison, const struct ct_change *change)
{
    char *title = ct_format_account_title(change->account);
    bool is_major = change->class == CT_CHANGE_MAJOR;
    enum ct_role role = change->class <= CT_CHANGE_ONE_SIDED ? CT_ROLE_TEXT : CT_ROLE_MUTED;
    ct_draw_name(canvas, &line, compute_name_width(line), is_major ? CT_ROLE_BRIGHT : role, title);
    for (int side = 0; side < 2; side++)
        ct_draw_field(canvas, &line, -COLUMN_WIDTH, role,
                      ct_format_change_value(change, side).text);
    ct_draw_field(canvas, &line, -PERCENT_WIDTH, is_major ? ct_trace_role(change->delta > 0) : role,
                  ct_format_change_percent(change).text);
    struct ct_shown detail = ct_format_change_interval(change);
    if (!*detail.text)
        detail = ct_format_change_detail(comparison, change);
    if (!*detail.text && change->basis == CT_BASIS_TOTAL && fabsl(change->delta) > 0)
        detail = ct_format_change_delta(change);
    ct_cut_left(&line, 1);
    ct_draw_text(canvas, &line, role, detail.text);
    free(title);
}

static void draw_headings(struct ct_canvas *canvas, struct ct_rect line,
                          const struct ct_comparison *comparison)
{
    const char *basis = ct_basis_name(comparison->options.basis);
    ct_draw_field(canvas, &line, compute_name_width(line), CT_ROLE_MUTED,
                  ct_show("signal, by %s", basis).text);
    ct_draw_field(canvas, &line, -COLUMN_WIDTH, CT_ROLE_MUTED, "A");
    ct_draw_field(canvas, &line, -COLUMN_WIDTH, CT_ROLE_MUTED, "B");
    ct_draw_field(canvas, &line, -PERCENT_WIDTH, CT_ROLE_MUTED, "change");
    ct_cut_left(&line, 1);
    ct_draw_text(canvas, &line, CT_ROLE_MUTED,
                 ct_comparison_is_tested(comparison) ? ct_format_interval_heading().text
                                                     : ct_get_detail_heading(comparison));
}

static void draw_title(const struct compare_screen *self, struct ct_canvas *canvas,
                       struct ct_rect *border)
{
    const struct ct_comparison *comparison = &self->comparison;
    for (int side = 0; side < 2; side++) {
        const char *name = self->sides.moments[side].title.text;
        struct ct_shown duration = ct_format_change_value(&comparison->duration, side);
        struct ct_shown title = ct_show("%.40s, %s", name, duration.text);
        if (comparison->duration.sides[side].value == 0)
            title = ct_show("%.40s", name);
        else if (comparison->is_one_run)
            title = ct_show("%s to %.40s", duration.text, name);
        else if (comparison->sides[side].count > 1)
            title = ct_show("%s, %zu runs", title.text, comparison->sides[side].count);
        if (ct_side_find_failure(&comparison->sides[side]))
            ct_show_also(&title, "failed");
        ct_draw_caption(canvas, border, ct_trace_role((size_t)side),
                        ct_show("%c: %s", "AB"[side], title.text).text);
    }
}

static bool is_listed(const struct compare_screen *self, const struct ct_change *change)
{
    if (!*self->screen.filter)
        return self->lists_all_rows || change->class <= CT_CHANGE_MINOR;
    char *title = ct_format_account_title(change->account);
    bool matches = ct_text_matches(self->screen.filter, title);
    free(title);
    return matches;
}

static void draw_folded_counts(const struct compare_screen *self, struct ct_app *app,
                               struct ct_rect *border, size_t row_count)
{
    struct ct_shown counts = ct_format_folded_counts(&self->comparison, row_count);
    if (self->lists_all_rows)
        counts = ct_show("fold");
    if (*counts.text && !*self->screen.filter)
        ct_app_hint(app, border, (struct ct_hint){ "Enter", counts.text });
}

static void draw(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect)
{
    struct compare_screen *self = own(screen);
    const struct ct_comparison *comparison = &self->comparison;
    struct ct_list *list = &screen->list;
    update_comparison(self, app);
    CT_VEC(const struct ct_change *) rows = {};
    ct_row_keys keys = {};
    ct_reserve(&rows, comparison->changes.count);
    ct_each(change, &comparison->changes) {
        if (!is_listed(self, change))
            continue;
        ct_push(&rows, change);
        ct_push(&keys, change->account->key);
    }
    /* The top row stays selected as the order changes, until the user picks another. */
    if (list->selected == 0)
        list->followed_row = SIZE_MAX;
    ct_list_follow(list, &keys);

    struct ct_rect timeline = ct_cut_bottom(
        &rect, rows.count && rect.height >= 18 ? CT_MIN(rect.height / 3, TIMELINE_ROWS + 2) : 0);
    struct ct_panel panel = ct_app_panel(app, rect, "Compare");
    draw_title(self, &app->canvas, &panel.top);
    if (comparison->is_one_run && comparison->duration.sides[0].value == 0) {
        struct ct_rect line = ct_cut_top(&panel.inside, 1);
        ct_draw_text(&app->canvas, &line, CT_ROLE_WARNING,
                     "Nothing lies before A. Press s, change something, and press d.");
    }
    draw_headings(&app->canvas, ct_cut_top(&panel.inside, 1), comparison);
    size_t end = ct_list_place(list, panel.inside, rows.count);
    for (size_t i = list->first; i < end; i++)
        draw_change(&app->canvas, ct_list_row(list, i), comparison, rows.at[i]);
    ct_list_finish(&app->canvas, list, &panel.bottom);
    draw_folded_counts(self, app, &panel.bottom, rows.count);
    if (timeline.height)
        ct_draw_comparison_timeline(&app->canvas, timeline, comparison, rows.at[list->selected]);
    ct_vec_free(&rows);
}

static bool act(struct ct_screen *screen, struct ct_app *app, enum ct_action action)
{
    struct ct_sides *sides = &own(screen)->sides;
    if (action == CT_ACT_DELTA || !sides->revision)
        ct_sides_take_delta(sides, app);
    bool asks = action == CT_ACT_CURSOR_A || action == CT_ACT_CURSOR_B || action == CT_ACT_OPEN;
    if (asks)
        ct_sides_ask(sides, app, action == CT_ACT_CURSOR_B);
    if (action == CT_ACT_CHOOSE)
        own(screen)->lists_all_rows = !own(screen)->lists_all_rows;
    return asks || action == CT_ACT_DELTA || action == CT_ACT_CHOOSE;
}

static void fini(struct ct_screen *screen)
{
    ct_comparison_fini(&own(screen)->comparison);
    ct_sides_fini(&own(screen)->sides);
}

const struct ct_screen_class ct_compare_screen = {
    .name = "Compare",
    .size = sizeof(struct compare_screen),
    .hints = { { "a", "side A" },
               { "b", "side B" },
               { "s", "snapshot" },
               { "d", "since the last" },
               { "/", "filter" } },
    .draw = draw,
    .act = act,
    .fini = fini,
};
