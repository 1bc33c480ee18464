#include "tui/profile_view.h"

#include "base/text.h"

void ct_profile_view_clear(struct ct_profile_view *view)
{
    ct_vec_free(&view->rows);
    ct_vec_free(&view->neighbours[0]);
    ct_vec_free(&view->neighbours[1]);
    ct_vec_free(&view->waits);
    view->neighboured = 0;
}

void ct_profile_view_cut(struct ct_profile_view *view, enum ct_profile_cut cut, const char *filter,
                         uint64_t selected)
{
    view->cut = cut;
    size_t kept = 0;
    view->rows = ct_profile_cut(&view->profile, view->cut);
    ct_each(row, &view->rows) {
        char *name = ct_profile_row_name(row, view->cut);
        if (row->key == selected && view->list->selected)
            view->list->selected = kept;
        if (ct_text_matches(filter, name))
            view->rows.at[kept++] = *row;
        free(name);
    }
    view->rows.count = kept;
}

void ct_profile_view_list_waits(struct ct_profile_view *view, const char *filter)
{
    size_t kept = 0;
    view->waits = ct_call_tree_leaves(&view->flame.tree);
    ct_each(leaf, &view->waits) {
        char *where = ct_wait_description(&view->flame.tree, *leaf);
        if (ct_text_matches(filter, where))
            view->waits.at[kept++] = *leaf;
        free(where);
    }
    view->waits.count = kept;
}

const struct ct_profile_row *ct_profile_view_row(const struct ct_profile_view *view)
{
    return view->list->selected < view->rows.count ? &view->rows.at[view->list->selected] : NULL;
}

/* ---- Drawing ---- */

static void draw_share(struct ct_canvas *canvas, struct ct_rect *line, enum ct_role role,
                       const struct ct_profile *profile, struct ct_load load)
{
    ct_draw_field(canvas, line, -6, role,
                  load.weight ? ct_show("%.1f%%", ct_profile_percent(profile, load)).text : "");
}

static void draw_load(struct ct_canvas *canvas, struct ct_rect *line,
                      const struct ct_profile *profile, struct ct_load load)
{
    if (line->width >= 60) {
        ct_draw_bar(canvas, ct_cut_left(line, 10), ct_profile_percent(profile, load) / 100);
        ct_cut_left(line, 1);
    }
    draw_share(canvas, line, CT_ROLE_BRIGHT, profile, load);
}

static void draw_heads(struct ct_canvas *canvas, struct ct_rect line, const char *heads)
{
    ct_cut_left(&line, line.width >= 60 ? 11 : 0);
    ct_draw_text(canvas, &line, CT_ROLE_MUTED, heads);
}

static void draw_neighbours(struct ct_profile_view *view, struct ct_canvas *canvas,
                            struct ct_rect rect, bool is_beside)
{
    const struct ct_profile_row *selected = ct_profile_view_row(view);
    for (int side = 0; selected && side < 2; side++) {
        ct_profile_rows *rows = &view->neighbours[side];
        if (view->neighboured != selected->key) {
            ct_vec_free(rows);
            *rows = (side ? ct_profile_callees : ct_profile_callers)(&view->profile, selected->key);
        }
        struct ct_rect half = side        ? rect
                              : is_beside ? ct_cut_top(&rect, rect.height / 2)
                                          : ct_cut_left(&rect, rect.width / 2);
        struct ct_rect title = ct_cut_top(&half, 1);
        ct_draw_text(canvas, &title, CT_ROLE_MUTED, side ? "callees of " : "callers of ");
        ct_draw_text(canvas, &title, CT_ROLE_TITLE, selected->frame->function);
        for (size_t i = 0; i < rows->count && half.height; i++) {
            struct ct_rect line = ct_cut_top(&half, 1);
            draw_share(canvas, &line, CT_ROLE_TEXT, &view->profile, rows->at[i].total);
            ct_draw_text(canvas, &line, CT_ROLE_TEXT, rows->at[i].frame->function);
        }
    }
    view->neighboured = selected ? selected->key : 0;
}

void ct_profile_view_draw_rows(struct ct_profile_view *view, struct ct_canvas *canvas,
                               struct ct_panel *panel)
{
    enum ct_profile_cut cut = view->cut;
    struct ct_list *list = view->list;
    struct ct_rect rect = panel->inside, aside = { 0 };
    bool is_beside = rect.width >= 110;
    if (cut == CT_BY_FUNCTION && is_beside)
        aside = ct_inset(ct_cut_right(&rect, rect.width / 3), 1, 0);
    else if (cut == CT_BY_FUNCTION && rect.height >= 12)
        aside = ct_cut_bottom(&rect, rect.height / 3);
    draw_heads(canvas, ct_cut_top(&rect, 1),
               ct_show("  self  total  %s", ct_profile_cut_name(cut)).text);
    size_t end = ct_list_place(list, rect, view->rows.count);
    for (size_t i = list->first; i < end; i++) {
        const struct ct_profile_row *row = &view->rows.at[i];
        struct ct_rect line = ct_list_row(list, i);
        char *name = ct_profile_row_name(row, cut);
        draw_load(canvas, &line, &view->profile, row->self);
        draw_share(canvas, &line, CT_ROLE_TEXT, &view->profile, row->total);
        ct_cut_left(&line, 1);
        ct_draw_text(canvas, &line, CT_ROLE_TEXT, name);
        ct_cut_left(&line, 2);
        if (cut == CT_BY_FUNCTION || cut == CT_BY_LINE)
            ct_draw_text_right(canvas, &line, CT_ROLE_MUTED,
                               cut == CT_BY_LINE ? row->frame->function : row->frame->module);
        free(name);
    }
    ct_list_finish(canvas, list, &panel->bottom);
    if (aside.height)
        draw_neighbours(view, canvas, aside, is_beside);
}

void ct_profile_view_draw_waits(struct ct_profile_view *view, struct ct_canvas *canvas,
                                struct ct_panel *panel)
{
    struct ct_list *list = view->list;
    draw_heads(canvas, ct_cut_top(&panel->inside, 1), " share     time   waits  where");
    size_t end = ct_list_place(list, panel->inside, view->waits.count);
    for (size_t i = list->first; i < end; i++) {
        struct ct_load load = view->waits.at[i]->self;
        struct ct_rect line = ct_list_row(list, i);
        char *where = ct_wait_description(&view->flame.tree, view->waits.at[i]);
        draw_load(canvas, &line, &view->profile, load);
        ct_draw_field(canvas, &line, -8, CT_ROLE_TEXT, ct_show_total(load.weight, "ns").text);
        ct_draw_field(canvas, &line, -7, CT_ROLE_TEXT, ct_show_count(load.samples).text);
        ct_cut_left(&line, 1);
        ct_draw_text(canvas, &line, CT_ROLE_TEXT, where);
        free(where);
    }
    ct_list_finish(canvas, list, &panel->bottom);
}

void ct_profile_view_draw_flame(struct ct_profile_view *view, struct ct_canvas *canvas,
                                struct ct_rect rect, const char *filter)
{
    struct ct_rect line = ct_cut_bottom(&rect, 1);
    ct_flame_draw(&view->flame, canvas, rect, filter);
    const struct ct_call_node *node = &view->flame.tree.at[view->flame.selected];
    ct_draw_text(canvas, &line, CT_ROLE_BRIGHT,
                 ct_show("%.1f%%, self %.1f%%  ", ct_profile_percent(&view->profile, node->total),
                         ct_profile_percent(&view->profile, node->self))
                     .text);
    ct_draw_text(canvas, &line, CT_ROLE_TITLE, node->frame ? node->frame->frame.function : "all");
    ct_cut_left(&line, 2);
    ct_draw_text(canvas, &line, CT_ROLE_MUTED, node->frame ? node->frame->frame.module : "");
}
