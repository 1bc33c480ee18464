#include "tui/meters.h"

#include "base/text.h"

#include <math.h>

enum {
    NARROWEST_BAR_ROW = 24,
    GUTTER = 2,
    LABEL_WIDTH = 10,
    CELLS_IN_BLOCK = 8
};

int ct_topology_order(const void *left, const void *right)
{
    const struct ct_track *a = *(struct ct_track *const *)left,
                          *b = *(struct ct_track *const *)right;
    int order = strverscmp(ct_or(a->parent, ""), ct_or(b->parent, ""));
    return order ? order : strverscmp(a->instance, b->instance);
}

/* ---- Bars ---- */

void ct_draw_meter(struct ct_app *app, struct ct_rect line, const char *name, int name_width,
                   const struct ct_track *track, double full)
{
    struct ct_reading reading = ct_app_reading(app, track);
    bool is_share = ct_full_scale(track->signal) == 100 && line.width < 32;
    ct_draw_field(&app->canvas, &line, name_width, CT_ROLE_TEXT, name);
    if (line.width >= 32) {
        ct_app_sparkline(app, ct_cut_right(&line, CT_MIN(line.width / 4, 30)), track, CT_ROLE_HEAT);
        ct_cut_right(&line, 1);
    }
    struct ct_rect value = ct_cut_right(&line, is_share ? 7 : 10);
    if (!reading.exists)
        ct_draw_text(&app->canvas, &line, CT_ROLE_MUTED, "off");
    else if (track->signal->kind == CT_STATE)
        ct_draw_text(&app->canvas, &line, CT_ROLE_BRIGHT, ct_show_reading(track, reading).text);
    else if (reading.quality != CT_MISSING)
        ct_draw_bar(&app->canvas, line, full > 0 ? (double)reading.value / full : 0);
    if (reading.exists && track->signal->kind != CT_STATE)
        ct_draw_text_right(&app->canvas, &value,
                           reading.quality == CT_MISSING ? CT_ROLE_MUTED : CT_ROLE_BRIGHT,
                           ct_show_reading(track, reading).text);
}

static int most_columns(int width)
{
    return CT_MAX((width + GUTTER) / (NARROWEST_BAR_ROW + GUTTER), 1);
}

int ct_bars_height(size_t count, int width)
{
    return ((int)count + most_columns(width) - 1) / most_columns(width);
}

static void draw_bars(struct ct_app *app, struct ct_rect rect, const ct_tracks *tracks, double full)
{
    int count = (int)tracks->count, columns = (count + rect.height - 1) / rect.height;
    int rows = (count + columns - 1) / columns, width = (rect.width + GUTTER) / columns,
        name_width = 4;
    ct_each(track, tracks)
        name_width = CT_MAX(name_width, ct_text_width((*track)->instance));
    for (int i = 0; i < count; i++)
        ct_draw_meter(
            app,
            (struct ct_rect){ rect.x + i / rows * width, rect.y + i % rows, width - GUTTER, 1 },
            tracks->at[i]->instance, CT_MIN(name_width, width / 3), tracks->at[i], full);
}

/* ---- The grid ---- */

/* From the most open to the densest. */
enum density {
    IN_BLOCKS,
    LABELLED,
    SPACED,
    PACKED
};

static struct ct_shown group_of(const struct ct_track *track)
{
    const char *parent = ct_or(track->parent, "");
    return ct_show("%.*s", (int)strcspn(parent, "/"), parent);
}

static bool starts_group(const ct_tracks *tracks, size_t index)
{
    if (!index)
        return true;
    const char *a = ct_or(tracks->at[index - 1]->parent, ""),
               *b = ct_or(tracks->at[index]->parent, "");
    size_t length = strcspn(a, "/");
    return length != strcspn(b, "/") || strncmp(a, b, length) != 0;
}

struct pen {
    enum density density;
    int width;
    int x, y, cells; /* cells counts along the row */
};

/* Moves to where a track's cell goes. */
static void advance(struct pen *pen, bool is_first, bool is_new_group)
{
    bool is_labelled = pen->density <= LABELLED;
    int margin = is_labelled ? LABEL_WIDTH : 0;
    bool ends_block = pen->density == IN_BLOCKS && pen->cells % CELLS_IN_BLOCK == 0;
    pen->x += 1 + (ends_block || (pen->density == SPACED && is_new_group));
    if (is_first || pen->x + (ends_block ? CELLS_IN_BLOCK : 1) > pen->width ||
        (is_labelled && is_new_group)) {
        pen->x = margin;
        pen->y += !is_first;
        pen->cells = 0;
    }
    pen->cells++;
}

static int grid_height(const ct_tracks *tracks, int width, enum density density)
{
    struct pen pen = { density, width, 0, 0, 0 };
    for (size_t i = 0; i < tracks->count; i++)
        advance(&pen, !i, starts_group(tracks, i));
    return density <= LABELLED && width < 2 * LABEL_WIDTH ? INT32_MAX : pen.y + 1;
}

int ct_grid_height(const ct_tracks *tracks, int width)
{
    return grid_height(tracks, width, width < 2 * LABEL_WIDTH ? PACKED : IN_BLOCKS);
}

static size_t draw_grid(struct ct_app *app, struct ct_rect rect, const ct_tracks *tracks,
                        double full)
{
    struct pen pen = { IN_BLOCKS, rect.width, 0, 0, 0 };
    while (pen.density < PACKED && grid_height(tracks, rect.width, pen.density) > rect.height)
        pen.density++;
    for (size_t i = 0; i < tracks->count; i++) {
        advance(&pen, !i, starts_group(tracks, i));
        if (pen.y >= rect.height)
            return i;
        if (pen.density <= LABELLED && starts_group(tracks, i))
            ct_draw_text(&app->canvas, &(struct ct_rect){ rect.x, rect.y + pen.y, LABEL_WIDTH, 1 },
                         CT_ROLE_TEXT, group_of(tracks->at[i]).text);
        struct ct_reading reading = ct_app_reading(app, tracks->at[i]);
        double share = full > 0 ? (double)reading.value / full : 0;
        if (reading.quality == CT_MISSING)
            ct_draw_glyph(&app->canvas, rect.x + pen.x, rect.y + pen.y, CT_ROLE_MUTED,
                          reading.exists ? '?' : U'×');
        else
            ct_draw_glyph(&app->canvas, rect.x + pen.x, rect.y + pen.y, ct_heat_role(share),
                          ct_level_glyph(share * 6 / 7));
    }
    return tracks->count;
}

void ct_draw_meters(struct ct_app *app, struct ct_rect rect, struct ct_rect *border,
                    const ct_tracks *tracks)
{
    if (!tracks->count)
        return;
    /* With no natural scale, the busiest fills its bar. */
    double full = ct_full_scale(tracks->at[0]->signal), largest = 0;
    for (size_t i = 0; full == 0 && i < tracks->count; i++)
        largest = fmax(largest, (double)ct_app_reading(app, tracks->at[i]).value);
    size_t shown = tracks->count;
    if (ct_bars_height(tracks->count, rect.width) <= rect.height)
        draw_bars(app, rect, tracks, full + largest);
    else
        shown = rect.width ? draw_grid(app, rect, tracks, full + largest) : 0;
    if (shown < tracks->count)
        ct_draw_caption(&app->canvas, border, CT_ROLE_WARNING,
                        ct_show("%zu more", tracks->count - shown).text);
}

double ct_meter_scale(struct ct_app *app, const struct ct_track *track)
{
    enum {
        STEPS = 6
    };
    int64_t step_ns = 10 * CT_SECOND,
            end_ns = (ct_view_instant(&app->view) / step_ns + 1) * step_ns;
    double full = ct_full_scale(track->signal);
    if (full > 0)
        return full;
    const struct ct_bin *bins =
        ct_strip(&app->strips, app->model, track, end_ns - STEPS * step_ns, step_ns, STEPS, false);
    for (int i = 0; i < STEPS; i++)
        full = bins[i].quality == CT_MISSING ? full : fmax(full, bins[i].high);
    return full;
}
