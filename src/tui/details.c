#include "tui/details.h"

#include "base/text.h"

#include <math.h>

enum {
    COLUMN = 10,
    MOST_STATES = 12
};

struct ct_shown ct_show_now(struct ct_app *app, const struct ct_track *track,
                            struct ct_reading reading)
{
    if (track->signal->kind != CT_SPAN || reading.quality == CT_MISSING)
        return track->signal->kind == CT_EVENT ? ct_show("") : ct_show_reading(track, reading);
    struct ct_range range = { ct_view_instant(&app->view) - CT_SECOND,
                              ct_view_instant(&app->view) };
    struct ct_figures figures = ct_query_figures(app->model, track, range);
    ct_figures_fini(&figures);
    return ct_show_marked(ct_show("%.0f%% busy", 100 * (double)figures.covered_ns /
                                                     (double)CT_MAX(ct_range_length_ns(range), 1)),
                          figures.quality);
}

struct ct_shown ct_show_statistic(const struct ct_track *track, ct_number figure,
                                  enum ct_quality quality)
{
    enum ct_kind kind = track->signal->kind;
    if (kind == CT_STATE || kind == CT_EVENT)
        return ct_show("");
    return ct_show_marked(kind == CT_SPAN ? ct_show_amount((double)figure, "ns", false)
                                          : ct_show_level(track, figure),
                          quality);
}

struct ct_shown ct_show_sum(const struct ct_track *track, const struct ct_figures *figures)
{
    if (track->signal->kind == CT_GAUGE)
        return ct_show("");
    if (track->signal->kind == CT_COUNTER)
        return ct_show_marked(ct_show_amount((double)figures->total, track->signal->unit, false),
                              figures->quality);
    return ct_show_marked(figures->quality == CT_MISSING
                              ? ct_show("--")
                              : ct_show("%llu ×", (unsigned long long)figures->count),
                          figures->quality);
}

struct ct_shown ct_show_shortfall(const struct ct_track *track, const struct ct_figures *figures)
{
    if (figures->lost)
        return ct_show("%llu lost", (unsigned long long)figures->lost);
    if (figures->counted < 0.995)
        return ct_show("counted %.0f%% of time", 100 * (double)figures->counted);
    return ct_show("%s", ct_or(track->signal->caveat, ""));
}

void ct_draw_description(struct ct_app *app, struct ct_rect line, const struct ct_track *track)
{
    char *title = ct_track_title(track);
    ct_draw_text(&app->canvas, &line, CT_ROLE_TEXT, title);
    ct_cut_left(&line, 2);
    /* A table's column is too narrow for all the digits of some. */
    struct ct_shown value = ct_show_reading(track, ct_app_reading(app, track));
    if (ct_text_width(value.text) > COLUMN) {
        ct_draw_text(&app->canvas, &line, CT_ROLE_BRIGHT, value.text);
        ct_cut_left(&line, 2);
    }
    if (track->signal->caveat) {
        ct_draw_text(&app->canvas, &line, CT_ROLE_WARNING, track->signal->caveat);
        ct_cut_left(&line, 2);
    }
    ct_draw_text(&app->canvas, &line, CT_ROLE_MUTED,
                 ct_or(track->signal->help, ct_or(track->def->formula, "")));
    free(title);
}

int ct_states_height(const struct ct_figures *figures)
{
    return figures->states.count ? 1 + (int)CT_MIN(figures->states.count, (size_t)MOST_STATES) : 0;
}

static struct ct_shown show_stay(double ns)
{
    return ct_show_amount(ns > 0 ? ns : NAN, "ns", false);
}

void ct_draw_states(struct ct_app *app, struct ct_rect rect, const struct ct_track *track,
                    const struct ct_figures *figures)
{
    static const char *const headings[] = { "share", "entries", "total", "min", "mean", "max" };
    struct ct_canvas *canvas = &app->canvas;
    int name_width = CT_MIN(24, rect.width / 4);
    ct_tallies tallies = { 0 };
    ct_append(&tallies, figures->states.at, figures->states.count);
    ct_sort(&tallies, ct_longest_tally_first);
    struct ct_rect line = ct_cut_top(&rect, tallies.count > 0);
    size_t hidden = tallies.count - CT_MIN(tallies.count, (size_t)rect.height);
    ct_draw_field(canvas, &line, name_width, CT_ROLE_MUTED,
                  hidden ? ct_show("state (%zu more)", hidden).text : "state");
    for (size_t i = 0; i < CT_COUNT(headings) && line.width >= COLUMN; i++)
        ct_draw_field(canvas, &line, -COLUMN, CT_ROLE_MUTED, headings[i]);
    for (const struct ct_tally *tally = tallies.at; tally < tallies.at + tallies.count - hidden;
         tally++) {
        double share = (double)tally->time_ns / (double)CT_MAX(figures->covered_ns, 1);
        struct ct_shown fields[] = {
            ct_show_amount(100 * share, "%", false),
            ct_show("%llu", (unsigned long long)tally->entries),
            ct_show_duration(tally->time_ns),
            show_stay((double)tally->min_ns),
            show_stay(tally->entries ? (double)tally->time_ns / (double)tally->entries : 0),
            show_stay((double)tally->max_ns),
        };
        line = ct_cut_top(&rect, 1);
        ct_draw_field(canvas, &line, name_width, CT_ROLE_TEXT,
                      ct_show_value(track->def, ct_number_of(track->signal->type,
                                                             (union ct_value){ .i = tally->value }))
                          .text);
        for (size_t i = 0; i < CT_COUNT(fields) && line.width >= COLUMN; i++)
            ct_draw_field(canvas, &line, -COLUMN, i ? CT_ROLE_TEXT : CT_ROLE_BRIGHT,
                          ct_show_marked(fields[i], figures->quality).text);
        ct_draw_bar(canvas, ct_inset(line, 1, 0), share);
    }
    ct_vec_free(&tallies);
}
