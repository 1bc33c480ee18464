#include "tui/compare_timeline.h"

#include "tui/plot.h"

#include <math.h>

/* Where a side is drawn: its samples from from_ns on, starting offset_ns into the panel. */
struct side_layout {
    int64_t from_ns, length_ns, offset_ns;
};

/* Two runs are laid over each other from their starts. Two intervals of one run follow each other,
 * and the earlier is cut to twice the later's length, so that the change stays visible. */
static void compute_layout(const struct ct_comparison *comparison, struct side_layout layouts[2])
{
    for (int side = 0; side < 2; side++) {
        struct ct_range range = comparison->sides[side].at->range;
        layouts[side] = (struct side_layout){ .from_ns = CT_MAX(range.from_ns, 0),
                                              .length_ns = ct_range_length_ns(range) };
    }
    if (!comparison->is_one_run)
        return;
    int later_side = ct_get_later_side(comparison);
    struct side_layout *later = &layouts[later_side], *earlier = &layouts[!later_side];
    int64_t excess_ns = CT_MAX(earlier->length_ns - 2 * CT_MAX(later->length_ns, CT_SECOND), 0);
    earlier->from_ns += excess_ns;
    earlier->length_ns -= excess_ns;
    later->offset_ns = earlier->length_ns;
}

static void query_bins(const struct ct_account *account, struct side_layout layout, int64_t step_ns,
                       struct ct_bin *bins, size_t bin_count)
{
    for (size_t i = 0; i < bin_count; i++)
        bins[i].quality = CT_MISSING;
    size_t first = CT_MIN((size_t)(layout.offset_ns / step_ns), bin_count);
    size_t end = CT_MIN((size_t)((layout.offset_ns + layout.length_ns) / step_ns), bin_count);
    if (account)
        ct_query_series(account->model, account->track, layout.from_ns, step_ns, bins + first,
                        end - first);
}

void ct_draw_comparison_timeline(struct ct_canvas *canvas, struct ct_rect rect,
                                 const struct ct_comparison *comparison,
                                 const struct ct_change *change)
{
    const struct ct_track *track = change->account->track;
    struct ct_panel panel = ct_draw_panel(canvas, rect, ct_show_track(track).text);
    struct ct_rect labels = ct_cut_left(&panel.inside, 11), plot = panel.inside;
    struct side_layout layouts[2];
    compute_layout(comparison, layouts);
    int64_t length_ns = CT_MAX(layouts[0].offset_ns + layouts[0].length_ns,
                               layouts[1].offset_ns + layouts[1].length_ns);
    size_t dot_count = 2 * (size_t)plot.width;
    int64_t step_ns = CT_MAX(length_ns / (int64_t)CT_MAX(dot_count, 1), 1);
    struct ct_bin *bins = ct_calloc(2 * dot_count + 1, sizeof *bins);
    for (size_t side = 0; side < 2; side++)
        query_bins(change->sides[side].account, layouts[side], step_ns, bins + side * dot_count,
                   dot_count);
    struct ct_axis axis = CT_NO_AXIS;
    ct_axis_include(&axis, bins, 2 * dot_count);
    axis = ct_axis_round(axis, track->signal);

    for (size_t side = 0; side < 2; side++) {
        const struct ct_account *account = change->sides[side].account;
        enum ct_role role = ct_trace_role(side);
        if (account && ct_is_lane(track))
            ct_draw_lane(canvas, ct_cut_top(&plot, panel.inside.height / 2),
                         bins + side * dot_count, account->track, role);
        else if (account)
            ct_draw_trace(canvas, plot, bins + side * dot_count, axis, role, CT_LINE);
        ct_draw_caption(canvas, &panel.top, role, side ? "─ B" : "─ A");
    }
    if (!ct_is_lane(track)) {
        struct ct_rect high = ct_cut_top(&labels, 1), low = ct_cut_bottom(&labels, 1);
        ct_draw_field(canvas, &high, -10, CT_ROLE_MUTED, ct_show_tick(track, axis.high).text);
        ct_draw_field(canvas, &low, -10, CT_ROLE_MUTED, ct_show_tick(track, axis.low).text);
    }
    ct_draw_caption_right(canvas, &panel.bottom, CT_ROLE_MUTED, ct_show_duration(length_ns).text);
    free(bins);
}
