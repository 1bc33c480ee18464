#include "tui/plot.h"

#include <math.h>

#define BRAILLE 0x2800u

void ct_axis_include(struct ct_axis *axis, const struct ct_bin *bins, size_t count)
{
    for (const struct ct_bin *bin = bins; bin < bins + count; bin++)
        if (bin->quality != CT_MISSING) {
            axis->low = CT_MIN(axis->low, bin->low);
            axis->high = CT_MAX(axis->high, bin->high);
        }
}

/* The largest of 1, 2, 5, 10 and so on that is at most `size`; for bytes, a power of two. */
static double round_step(double size, const struct ct_signal *signal)
{
    if (ct_streq(ct_or(signal->unit, ""), "B"))
        return exp2(floor(log2(size)));
    double decade = pow(10, floor(log10(size)));
    return decade * (size >= 5 * decade ? 5 : size >= 2 * decade ? 2 : 1);
}

struct ct_axis ct_axis_round(struct ct_axis seen, const struct ct_signal *signal)
{
    if (signal->high > signal->low)
        return (struct ct_axis){ signal->low, signal->high };
    if (!(seen.high >= seen.low) || !isfinite(seen.high - seen.low))
        return (struct ct_axis){ 0, 1 };
    /* Zero belongs on the axis unless that would flatten the trace. */
    if (seen.low > 0 &&
        (signal->kind == CT_COUNTER || seen.low < seen.high / 2 || seen.low == seen.high))
        seen.low = 0;
    if (seen.low == seen.high)
        return seen.low < 0 ? (struct ct_axis){ 2 * seen.low, 0 }
                            : (struct ct_axis){ 0, CT_MAX(ct_full_scale(signal), 1) };
    double step = round_step((seen.high - seen.low) / 2, signal);
    if (signal->kind == CT_GAUGE && signal->type != CT_REAL)
        step = CT_MAX(step, 1);
    return (struct ct_axis){ floor(seen.low / step) * step, ceil(seen.high / step) * step };
}

/* ---- Traces ---- */

/* Adds dots to one half of a cell: a bit for each of its four, the top one lowest. */
static inline void add_dots(struct ct_canvas *canvas, struct ct_rect rect, int column, int row,
                            unsigned dots, enum ct_role role)
{
    struct ct_cell *cell = ct_cell_at(canvas, rect.x + column / 2, rect.y + row);
    if (!cell)
        return;
    uint32_t before = (cell->character & ~0xffu) == BRAILLE ? cell->character & 0xffu : 0;
    /* Braille numbers its bottom pair last. */
    uint32_t added = column % 2 ? (dots & 7) << 3 | (dots & 8) << 4 : (dots & 7) | (dots & 8) << 3;
    role = role == CT_ROLE_HEAT ? ct_heat_role(1 - (row + 0.5) / rect.height) : role;
    *cell = (struct ct_cell){ BRAILLE | (uint8_t)(before | added), (uint8_t)role };
}

/* Sets the dots from `top` to `bottom` of one column, counting from the rectangle's corner. */
static void set_dots(struct ct_canvas *canvas, struct ct_rect rect, int column, int top, int bottom,
                     enum ct_role role)
{
    for (int row = top / 4; row <= bottom / 4; row++) {
        int first = CT_MAX(top - 4 * row, 0), last = CT_CLAMP(bottom - 4 * row, 0, 3);
        add_dots(canvas, rect, column, row, (2U << last) - (1U << first), role);
    }
}

static int dot_of(double value, struct ct_axis axis, int dots)
{
    double down = (axis.high - value) / (axis.high - axis.low) * (dots - 1);
    return down > 0 ? (int)(CT_MIN(down, dots - 1) + 0.5) : 0;
}

static void mark_losses(struct ct_canvas *canvas, struct ct_rect rect, const struct ct_bin *bins)
{
    for (int i = 0; i < 2 * rect.width; i++)
        if (bins[i].has_loss)
            ct_draw_glyph(canvas, rect.x + i / 2, rect.y, CT_ROLE_BAD, U'×');
}

void ct_draw_trace(struct ct_canvas *canvas, struct ct_rect rect, const struct ct_bin *bins,
                   struct ct_axis axis, enum ct_role role, enum ct_stroke stroke)
{
    int dots = 4 * rect.height, last_top = -1, last_bottom = -1;
    if (!dots)
        return;
    for (int i = 0; i < 2 * rect.width; i++) {
        if (bins[i].quality == CT_MISSING) {
            last_top = -1;
            continue;
        }
        int top = dot_of(bins[i].high, axis, dots), bottom = dot_of(bins[i].low, axis, dots);
        int from = top, to = stroke == CT_AREA ? dots - 1 : bottom;
        if (last_top >= 0 && stroke != CT_AREA) {
            from = CT_MIN(top, last_bottom + 1);
            to = CT_MAX(bottom, last_top - 1);
        }
        set_dots(canvas, rect, i, from, CT_MAX(from, to), role);
        for (int dot = (to + 2) / 4 * 4 + 1 + 2 * (i % 2); stroke == CT_SHADED && dot < dots;
             dot += 4)
            add_dots(canvas, rect, i, dot / 4, 1U << dot % 4, role);
        last_top = top;
        last_bottom = bottom;
    }
    mark_losses(canvas, rect, bins);
}

/* ---- Lanes ---- */

/* Pointers lie at even strides, and by value would all get one colour. */
static enum ct_role state_role(const struct ct_track *track, union ct_value value)
{
    uint32_t label =
        track->signal->flags & CT_HEX ? ct_map_get(&track->def->label_index, value.u) : 0;
    return value.i == CT_POOLED ? CT_ROLE_MUTED
                                : ct_trace_role(label ? label - 1 : (size_t)(value.u % 1021));
}

static void draw_states(struct ct_canvas *canvas, struct ct_rect rect, const struct ct_bin *bins,
                        const struct ct_track *track)
{
    for (int x = 0, end; x < rect.width; x = end) {
        const struct ct_bin *cell = &bins[2 * x],
                            *bin = cell[1].quality == CT_MISSING ? cell : cell + 1;
        end = x + 1;
        if (bin->quality == CT_MISSING)
            continue;
        /* More than one change in a cell is too fine to draw, and must not look like none. */
        if (cell[0].count + cell[1].count > 1) {
            ct_draw_glyph(canvas, rect.x + x, rect.y, state_role(track, bin->last), U'▒');
            continue;
        }
        while (end < rect.width && !bins[2 * end].count && !bins[2 * end + 1].count &&
               bins[2 * end].quality != CT_MISSING)
            end++;
        struct ct_rect stay = { rect.x + x, rect.y, end - x, 1 };
        enum ct_role role = state_role(track, bin->last) | CT_ROLE_INVERSE;
        ct_draw_fill(canvas, stay, role, ' ');
        ct_draw_text(canvas, &stay, role, "▏");
        ct_draw_text(canvas, &stay, role,
                     ct_show_value(track->def, ct_number_of(track->signal->type, bin->last)).text);
    }
}

/* At least an eighth of a cell, so that the briefest span shows, and never quite the whole height.
 */
static void draw_column(struct ct_canvas *canvas, struct ct_rect rect, double share,
                        enum ct_role role)
{
    int eighths = 1 + (int)lround(CT_CLAMP(share, 0, 1) * (8 * rect.height - 2));
    for (int y = rect.y + rect.height - 1; eighths > 0; y--, eighths -= 8)
        ct_draw_glyph(canvas, rect.x, y, role, ct_level_glyph((eighths - 1) / 7.0));
}

void ct_draw_lane(struct ct_canvas *canvas, struct ct_rect rect, const struct ct_bin *bins,
                  const struct ct_track *track, enum ct_role role)
{
    if (!rect.height)
        return;
    if (track->signal->kind == CT_STATE)
        draw_states(canvas, rect, bins, track);
    for (int x = 0; track->signal->kind != CT_STATE && x < rect.width; x++) {
        const struct ct_bin *pair = &bins[2 * x];
        double sum = (pair[0].quality == CT_MISSING ? 0 : pair[0].mean) +
                     (pair[1].quality == CT_MISSING ? 0 : pair[1].mean);
        if (!(sum > 0 || pair[0].count || pair[1].count))
            continue;
        if (track->signal->kind == CT_EVENT)
            ct_draw_glyph(canvas, rect.x + x, rect.y, role, U'│');
        else
            draw_column(canvas, (struct ct_rect){ rect.x + x, rect.y, 1, rect.height }, sum / 2,
                        role);
    }
    mark_losses(canvas, rect, bins);
}
