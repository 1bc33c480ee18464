#include "tui/widgets.h"

#include "base/text.h"

#include <math.h>

struct ct_panel ct_draw_panel(struct ct_canvas *canvas, struct ct_rect rect, const char *title)
{
    if (rect.height < 3 || rect.width < 8)
        return (struct ct_panel){ .inside = rect };
    struct ct_rect inside = rect;
    struct ct_panel panel = { .top = ct_cut_top(&inside, 1), .bottom = ct_cut_bottom(&inside, 1) };
    int right = rect.x + rect.width - 1;
    ct_draw_fill(canvas, panel.top, CT_ROLE_BORDER, U'─');
    ct_draw_fill(canvas, panel.bottom, CT_ROLE_BORDER, U'─');
    ct_draw_fill(canvas, ct_cut_left(&inside, 1), CT_ROLE_BORDER, U'│');
    ct_draw_fill(canvas, ct_cut_right(&inside, 1), CT_ROLE_BORDER, U'│');
    ct_draw_glyph(canvas, rect.x, panel.top.y, CT_ROLE_BORDER, U'╭');
    ct_draw_glyph(canvas, right, panel.top.y, CT_ROLE_BORDER, U'╮');
    ct_draw_glyph(canvas, rect.x, panel.bottom.y, CT_ROLE_BORDER, U'╰');
    ct_draw_glyph(canvas, right, panel.bottom.y, CT_ROLE_BORDER, U'╯');
    panel.inside = ct_inset(inside, 1, 0);
    panel.top = ct_inset(panel.top, 2, 0);
    panel.bottom = ct_inset(panel.bottom, 2, 0);
    ct_draw_caption(canvas, &panel.top, CT_ROLE_TITLE, title);
    return panel;
}

static void caption(struct ct_canvas *canvas, struct ct_rect *border, enum ct_role role,
                    const char *text, struct ct_rect (*cut)(struct ct_rect *, int))
{
    int width = ct_text_width(text) + 2;
    if (!*text || width > border->width)
        return;
    struct ct_rect place = cut(border, width);
    ct_draw_fill(canvas, place, CT_ROLE_TEXT, ' ');
    place = ct_inset(place, 1, 0);
    ct_draw_text(canvas, &place, role, text);
    cut(border, 1);
}

void ct_draw_caption(struct ct_canvas *canvas, struct ct_rect *border, enum ct_role role,
                     const char *text)
{
    caption(canvas, border, role, text, ct_cut_left);
}

void ct_draw_caption_right(struct ct_canvas *canvas, struct ct_rect *border, enum ct_role role,
                           const char *text)
{
    caption(canvas, border, role, text, ct_cut_right);
}

struct ct_rect ct_draw_hint(struct ct_canvas *canvas, struct ct_rect *line, const char *key,
                            const char *help)
{
    int width = ct_text_width(key) + ct_text_width(help) + 3;
    struct ct_rect place = ct_cut_right(line, width <= line->width ? width : 0),
                   text = ct_inset(place, 1, 0);
    ct_draw_fill(canvas, place, CT_ROLE_TEXT, ' ');
    ct_draw_text(canvas, &text, CT_ROLE_KEY, key);
    ct_draw_text_right(canvas, &text, CT_ROLE_MUTED, help);
    return place;
}

/* ---- Amounts ---- */

void ct_draw_bar(struct ct_canvas *canvas, struct ct_rect rect, double share)
{
    if (isnan(share)) {
        ct_draw_text(canvas, &rect, CT_ROLE_MUTED, rect.width > 11 ? "not counted" : "?");
        return;
    }
    int full = (int)lround(CT_CLAMP(share, 0, 1) * rect.width);
    for (int i = 0; i < rect.width && rect.height; i++)
        ct_draw_glyph(canvas, rect.x + i, rect.y,
                      i < full ? ct_heat_role((i + 0.5) / rect.width) : CT_ROLE_FAINT,
                      i < full ? U'■' : U'·');
}

uint32_t ct_level_glyph(double share)
{
    return U'▁' + (uint32_t)lround(CT_CLAMP(share, 0, 1) * 7);
}

void ct_draw_sparkline(struct ct_canvas *canvas, struct ct_rect rect, const struct ct_bin *bins,
                       double top, enum ct_role role)
{
    double largest = 0;
    for (int i = 0; i < rect.width; i++)
        largest = bins[i].quality == CT_MISSING ? largest : CT_MAX(largest, fabs(bins[i].mean));
    top = CT_MAX(top, largest);
    for (int i = 0; i < rect.width && rect.height; i++) {
        double share = top > 0 ? fabs(bins[i].mean) / top : 0;
        /* It stops well short of the full cell, so that it does not run into the row above. */
        if (bins[i].quality == CT_MISSING)
            ct_draw_glyph(canvas, rect.x + i, rect.y, CT_ROLE_FAINT, U'·');
        else
            ct_draw_glyph(canvas, rect.x + i, rect.y,
                          share == 0             ? CT_ROLE_FAINT
                          : role == CT_ROLE_HEAT ? ct_heat_role(share)
                                                 : role,
                          ct_level_glyph(share * 5 / 7));
    }
}

double ct_full_scale(const struct ct_signal *signal)
{
    if (signal->high > signal->low)
        return signal->high;
    const char *unit = ct_or(signal->unit, "");
    return signal->kind == CT_SPAN                              ? 1
           : signal->kind == CT_COUNTER && ct_streq(unit, "ns") ? 1e9
           : ct_streq(unit, "%")                                ? 100
                                                                : 0;
}

struct ct_shown ct_show_level(const struct ct_track *track, ct_number value)
{
    const struct ct_signal *signal = track->signal;
    if (signal->kind == CT_COUNTER)
        return ct_show_amount((double)value, signal->unit, true);
    if (signal->kind == CT_SPAN)
        return ct_show("%s", value > 0 ? "running" : "idle");
    return ct_show_value(track->def, value);
}

struct ct_shown ct_show_round(struct ct_shown shown)
{
    char *point = strchr(shown.text, '.'),
         *end = point ? point + 1 + strspn(point + 1, "0123456789") : NULL, *kept = end;
    while (point && kept > point && (kept[-1] == '0' || kept - 1 == point))
        kept--;
    if (point)
        memmove(kept, end, strlen(end) + 1);
    return shown;
}

struct ct_shown ct_show_tick(const struct ct_track *track, double value)
{
    struct ct_shown shown = ct_show_round(ct_show_level(track, value));
    /* The unit stands beside the present value, so it is the first thing to go. */
    return strlen(shown.text) < 10 ? shown : ct_show_round(ct_show_amount(value, NULL, false));
}

struct ct_shown ct_show_reading(const struct ct_track *track, struct ct_reading reading)
{
    if (reading.quality != CT_MISSING)
        return ct_show_marked(ct_show_level(track, reading.value), reading.quality);
    return ct_show("%s",
                   reading.exists && track->signal->kind == CT_COUNTER ? "not counted" : "--");
}

struct ct_shown ct_show_track(const struct ct_track *track)
{
    const char *name = track->signal->name;
    if (ct_starts_with(name, "var.") || ct_starts_with(name, "perf."))
        name = strchr(name, '.') + 1;
    return ct_track_is_all(track) ? ct_show("%s", name) : ct_show("%s{%s}", name, track->instance);
}

/* ---- Lists ---- */

void ct_list_follow(struct ct_list *list, ct_row_keys *keys)
{
    bool follows = !list->hides_selection && list->selected == list->followed_row;
    ct_each(key, keys)
        if (follows && *key == list->followed_key)
            list->selected = (size_t)(key - keys->at);
    list->followed_row = list->selected = keys->count ? CT_MIN(list->selected, keys->count - 1) : 0;
    list->followed_key = keys->count ? keys->at[list->selected] : 0;
    ct_vec_free(keys);
}

size_t ct_list_place(struct ct_list *list, struct ct_rect rect, size_t count)
{
    size_t rows = (size_t)rect.height;
    list->rect = rect;
    list->count = count;
    list->selected = count ? CT_MIN(list->selected, count - 1) : 0;
    list->first = CT_MIN(CT_MIN(list->first, list->selected), count - CT_MIN(rows, count));
    if (rows && list->selected >= list->first + rows)
        list->first = list->selected + 1 - rows;
    return CT_MIN(list->first + rows, count);
}

struct ct_rect ct_list_row(const struct ct_list *list, size_t index)
{
    return (struct ct_rect){ list->rect.x, list->rect.y + (int)(index - list->first),
                             list->rect.width, list->rect.height > 0 };
}

void ct_list_finish(struct ct_canvas *canvas, const struct ct_list *list, struct ct_rect *border)
{
    if (list->count && !list->hides_selection)
        ct_draw_tint(canvas, ct_list_row(list, list->selected), CT_ROLE_SELECTED);
    if (list->count > (size_t)list->rect.height)
        ct_draw_caption(canvas, border, CT_ROLE_MUTED,
                        ct_show("%zu of %zu", list->selected + 1, list->count).text);
}

static void move_selection(struct ct_list *list, ssize_t rows)
{
    ssize_t selected = (ssize_t)list->selected + (list->hides_selection ? 0 : rows);
    list->selected = (size_t)CT_CLAMP(selected, 0, (ssize_t)list->count - 1);
    list->hides_selection = false;
}

bool ct_list_act(struct ct_list *list, enum ct_action action)
{
    if (action < CT_ACT_UP || action > CT_ACT_PAGE_DOWN)
        return false;
    ssize_t rows = action <= CT_ACT_DOWN ? 1 : CT_MAX(list->rect.height - 1, 1);
    move_selection(list, action == CT_ACT_UP || action == CT_ACT_PAGE_UP ? -rows : rows);
    return true;
}

bool ct_list_point(struct ct_list *list, struct ct_input input)
{
    if (!ct_rect_holds(list->rect, input.x, input.y))
        return false;
    list->hides_selection = false;
    if (input.key == CT_KEY_WHEEL_UP || input.key == CT_KEY_WHEEL_DOWN)
        move_selection(list, input.key == CT_KEY_WHEEL_UP ? -3 : 3);
    else
        move_selection(list,
                       (ssize_t)list->first + input.y - list->rect.y - (ssize_t)list->selected);
    return true;
}
