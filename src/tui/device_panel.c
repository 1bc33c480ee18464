#include "tui/device_panel.h"

#include "base/text.h"
#include "report/sections.h"
#include "report/tiles.h"
#include "report/verdict.h"

#include <math.h>

enum {
    NARROWEST_NAME = 19,
    WIDEST_NAME = 56,
    NARROWEST_FIGURE = 7,
    NARROWEST_BAR = 5,
    WIDEST_BAR = 30,
    ROW_LABEL = 3,
};

/* Rows that are laid out one after another, of which those in view are drawn. */
struct page {
    struct ct_canvas *canvas;
    struct ct_rect rect;
    int row;         /* the next, counted from the top of the rectangle */
    uint64_t window; /* a hash of what `busy` was last said to be a share of */
};

/* A row that is out of view has no width, so nothing is drawn on it. */
static struct ct_rect next_row(struct page *page)
{
    int row = page->row++;
    bool is_seen = row >= 0 && row < page->rect.height;
    return is_seen ? (struct ct_rect){ page->rect.x, page->rect.y + row, page->rect.width, 1 }
                   : (struct ct_rect){ 0 };
}

static void draw_verdict(struct ct_canvas *canvas, struct ct_rect *rect,
                         const struct ct_device *device)
{
    static const enum ct_role roles[] = { CT_ROLE_MUTED, CT_ROLE_MUTED, CT_ROLE_GOOD,
                                          CT_ROLE_WARNING, CT_ROLE_BAD };
    if (!device->evidence)
        return;
    struct ct_rect line = { rect->x, rect->y, rect->width, 1 };
    ct_draw_text(canvas, &line, roles[device->bound] | CT_ROLE_INVERSE,
                 ct_show(" %s ", ct_bound_name(device->bound)).text);
    struct ct_rect rest = { line.x + 1, rect->y, CT_MAX(line.width - 1, 0),
                            CT_MIN(rect->height, 4) };
    ct_draw_wrapped(canvas, &rest, CT_ROLE_TEXT, device->evidence);
    ct_cut_top(rect, CT_MAX(rest.y - rect->y, 1) + 1);
}

/* ---- The grid ---- */

static const struct stall_look {
    char mark;
    const char *name;
} stall_looks[] = {
    { 'M', "memory" }, { 'L', "lock" }, { 'S', "stream" }, { 'C', "cascade" }, { '*', "any stall" },
};

/* The character says the same as the colour, for a terminal that has none. */
static struct ct_cell tile_cell(const struct ct_part *tile, bool shows_stalls)
{
    char mark = ct_tile_mark(tile);
    double busy = (double)tile->figures[CT_M_BUSY] / 100;
    if (mark == '!' || mark == '-' || mark == '?')
        return (struct ct_cell){ (uint8_t)mark, mark == '!' ? CT_ROLE_BAD : CT_ROLE_MUTED };
    if (!shows_stalls && (!isnan(busy) || mark == '9')) {
        busy = isnan(busy) ? 1 : CT_CLAMP(busy, 0, 1);
        return (struct ct_cell){ (uint8_t)('0' + CT_MIN((int)(busy * 10), 9)),
                                 (uint8_t)(ct_heat_role(busy) | CT_ROLE_INVERSE) };
    }
    enum ct_measured worst = ct_worst_stall(tile);
    for (size_t i = 0; i < CT_COUNT(stall_looks); i++)
        if (mark == stall_looks[i].mark || worst == CT_M_STALL_MEMORY + i)
            return (struct ct_cell){
                (uint8_t)stall_looks[i].mark,
                (uint8_t)(ct_trace_role(i) | (mark == stall_looks[i].mark ? CT_ROLE_INVERSE : 0))
            };
    return (struct ct_cell){ '.', CT_ROLE_TEXT };
}

static void draw_legend(struct page *page, bool shows_stalls)
{
    struct ct_rect line = next_row(page);
    if (!shows_stalls)
        ct_draw_text(page->canvas, &line, CT_ROLE_MUTED, "0 to 9: tenths of the time at work");
    for (size_t i = 0; shows_stalls && i < CT_COUNT(stall_looks); i++)
        ct_draw_text(page->canvas, &line, ct_trace_role(i),
                     ct_show("%c %s  ", stall_looks[i].mark, stall_looks[i].name).text);
    if (shows_stalls)
        ct_draw_text(page->canvas, &line, CT_ROLE_MUTED, "filled: stalled more than at work");
    next_row(page);
}

/* False if the device has no tiles. */
static bool draw_grid(struct page *page, const struct ct_device *device, bool shows_stalls)
{
    struct ct_tile_bounds bounds;
    if (!ct_tile_bounds(device, &bounds))
        return false;
    int columns = (int)(bounds.right - bounds.left + 1), room = page->rect.width - ROW_LABEL;
    int pitch = CT_CLAMP(room / columns, 1, 3), first_row = page->row;
    for (unsigned row = bounds.top + 1; row-- > bounds.bottom;) {
        struct ct_rect line = next_row(page);
        ct_draw_field(page->canvas, &line, 1 - ROW_LABEL, CT_ROLE_MUTED, ct_show("%u", row).text);
    }
    struct ct_rect axis = next_row(page);
    ct_cut_left(&axis, ROW_LABEL);
    for (unsigned column = bounds.left; column <= bounds.right && axis.width > 2; column += 4)
        ct_draw_field(page->canvas, &axis, 4 * pitch - 1, CT_ROLE_MUTED,
                      ct_show("%u", column).text);
    ct_each(tile, &device->parts) {
        unsigned column, row;
        if (!ct_tile_place(tile, &column, &row))
            continue;
        int x = (int)(column - bounds.left) * pitch, y = first_row + (int)(bounds.top - row);
        struct ct_cell cell = tile_cell(tile, shows_stalls);
        for (int i = 0; i < CT_MIN(pitch, 2) && x + i < room && y >= 0 && y < page->rect.height;
             i++)
            ct_draw_glyph(page->canvas, page->rect.x + ROW_LABEL + x + i, page->rect.y + y,
                          cell.role, i ? ' ' : cell.character);
    }
    draw_legend(page, shows_stalls);
    return true;
}

/* ---- The tables ---- */

/* What a part's bar shows, from 0 to 1. */
static double fullness(const struct ct_part *part)
{
    const ct_number *f = part->figures;
    if (part->role == CT_PART_BANK && f[CT_M_SIZE] > 0)
        return (double)(f[CT_M_USED] / f[CT_M_SIZE]);
    return (double)(isnan(f[CT_M_SHARE]) ? f[CT_M_BUSY] : f[CT_M_SHARE]) / 100;
}

/* Where there is too little room the least of the figures go, and what is left may be cut. */
static void fit_columns(const struct ct_table *table, int widths[CT_MAX_COLUMNS], int room)
{
    static const char *const spared[] = { "min",  "max",   "mean size", "cycles", "total",
                                          "size", "bytes", "count",     "mean",   "calls" };
    size_t columns = strlen(table->sides);
    for (size_t i = table->cells.count; i--;) {
        int width = ct_text_width(table->cells.at[i]), *widest = &widths[i % columns];
        /* Live figures change their length all the time, and the columns should not follow. */
        if (width && (i >= columns || *widest))
            *widest = CT_MAX(*widest, CT_MAX(width, NARROWEST_FIGURE));
    }
    for (size_t i = 1; i < columns; i++)
        room -= widths[i] && *table->cells.at[i] ? widths[i] + 2 : 0;
    for (size_t s = 0; s < CT_COUNT(spared) && room < 0; s++) {
        for (size_t i = 1; i < columns; i++) {
            if (widths[i] && ct_streq(table->cells.at[i], spared[s])) {
                room += widths[i] + 2;
                widths[i] = 0;
            }
        }
    }
}

/* Sections may have different windows. One that is the same as the last is not named again. */
static void draw_window(struct page *page, const struct ct_device *device, enum ct_part_role role)
{
    char *window = ct_section_window(device, role);
    if (window && ct_hash(0, window) != page->window) {
        struct ct_rect line = next_row(page);
        ct_draw_text(page->canvas, &line, CT_ROLE_MUTED, "busy: a share ");
        ct_draw_text(page->canvas, &line, CT_ROLE_MUTED, window);
        page->window = ct_hash(0, window);
    }
    free(window);
}

static void draw_section(struct page *page, const struct ct_device *device, enum ct_part_role role)
{
    struct ct_table table = ct_section_table(device, role);
    size_t columns = strlen(table.sides);
    int widths[CT_MAX_COLUMNS] = { 0 }, room = page->rect.width;
    int name = CT_CLAMP(room * 3 / 10, NARROWEST_NAME, WIDEST_NAME);
    int bar = CT_CLAMP((room - 50) / 4, NARROWEST_BAR, WIDEST_BAR);
    fit_columns(&table, widths, room - name - bar);
    const struct ct_part *part = device->parts.at;
    while (table.cells.count > columns && part->role != role)
        part++;
    for (size_t first = 0; table.cells.count > columns && first < table.cells.count;
         first += columns) {
        struct ct_rect line = next_row(page);
        char *const *cells = table.cells.at + first;
        /* The heading has no bar, and takes its room. */
        ct_draw_field(page->canvas, &line, first ? name : name + bar,
                      first ? CT_ROLE_TEXT : CT_ROLE_TITLE, *cells);
        struct ct_rect place = ct_cut_left(&line, first ? bar : 0);
        if (place.width && !isnan(fullness(part)))
            ct_draw_bar(page->canvas, place, CT_CLAMP(fullness(part), 0, 1));
        part += first > 0;
        for (size_t i = 1; i < columns && line.width; i++) {
            ct_cut_left(&line, widths[i] > 0);
            if (widths[i])
                ct_draw_field(page->canvas, &line, table.sides[i] == 'r' ? -widths[i] : widths[i],
                              first && table.sides[i] == 'r' ? CT_ROLE_BRIGHT : CT_ROLE_MUTED,
                              cells[i]);
        }
    }
    if (table.cells.count > columns) {
        draw_window(page, device, role);
        next_row(page);
    }
    ct_strings_free(&table.cells);
}

void ct_draw_device(struct ct_app *app, struct ct_rect rect, const struct ct_device *device,
                    struct ct_device_view *view)
{
    struct ct_panel panel = ct_draw_panel(&app->canvas, rect, device->name);
    draw_verdict(&app->canvas, &panel.inside, device);
    struct page page = { &app->canvas, panel.inside, .row = -view->scroll };
    if (draw_grid(&page, device, view->shows_stalls))
        ct_app_hint(app, &panel.top,
                    (struct ct_hint){ "o", view->shows_stalls ? "work" : "stalls" });
    for (enum ct_part_role role = 0; role < CT_PART_WINDOW; role++)
        draw_section(&page, device, role);
    int below = page.row - 1 - panel.inside.height;
    if (below > 0)
        ct_app_hint(app, &panel.bottom, (struct ct_hint){ "PgDn", ct_show("%d more", below).text });
    view->scroll = CT_MAX(view->scroll + CT_MIN(below, 0), 0);
}
