#include "report/tables.h"

#include "model/calls.h"
#include "model/presence.h"
#include "model/profile.h"
#include "report/devices.h"
#include "report/processes.h"

#include <math.h>

struct line {
    struct ct_track *track;
    struct ct_figures figures;
    ct_number weight; /* how busy it was */
};

typedef CT_VEC(struct line) lines;

struct sheet {
    struct ct_table table;
    int64_t length_ns;
};

const char *ct_kind_title(enum ct_kind kind)
{
    static const char *const titles[] = { "Counters", "Gauges", "States", "Spans", "Events" };
    return titles[kind];
}

bool ct_is_breakdown(const struct ct_signal *signal)
{
    return ct_starts_with(signal->name, "cpu.") && !ct_streq(signal->name, "cpu.busy");
}

ct_number ct_field_sum(const struct ct_signal *signal, const struct ct_figures *figures,
                       const char *name)
{
    for (size_t i = 0; i < CT_FIELDS; i++)
        if (signal->fields[i] && ct_streq(signal->fields[i], name))
            return figures->quality == CT_MISSING ? NAN : (ct_number)figures->fields[i];
    return NAN;
}

/* ---- Cells ---- */

static void add_phrase(char **note, const char *phrase)
{
    char *longer = ct_format("%s%s%s", *note, **note ? ", " : "", phrase);
    free(*note);
    *note = longer;
}

/* How a line's figures fall short. */
static char *note_of(struct sheet *sheet, const struct line *line, bool is_first)
{
    const struct ct_figures *figures = &line->figures;
    const struct ct_signal *signal = line->track->signal;
    char *note = ct_strdup("");
    if (figures->counted < 1)
        add_phrase(&note,
                   ct_show("counted %.0Lf%% of the time", floorl(100 * figures->counted)).text);
    if (figures->open)
        add_phrase(&note, ct_show("%u still open", figures->open).text);
    if (figures->lost)
        add_phrase(&note, ct_show("%s lost", ct_show_count(figures->lost).text).text);
    if (figures->has_non_finite)
        add_phrase(&note, "also NaN or infinite");
    if (is_first && signal->caveat)
        add_phrase(&note, ct_table_caveat(&sheet->table, signal->caveat).text);
    return note;
}

static struct ct_shown duration(ct_number ns)
{
    return isnan(ns) ? (struct ct_shown){ "" } : ct_show_total(ns, "ns");
}

static struct ct_shown marked(const struct line *line, struct ct_shown shown)
{
    return ct_show_marked(shown, line->figures.quality);
}

static struct ct_shown rate(ct_number per_second, const char *unit)
{
    return ct_show_amount((double)per_second, unit, true);
}

/* ---- Rows ---- */

static void add_counter(struct sheet *sheet, const struct line *line, const char *name,
                        const char *note)
{
    const struct ct_figures *figures = &line->figures;
    const char *unit = line->track->signal->unit;
    ct_table_row(&sheet->table, name, marked(line, ct_show_total(figures->total, unit)).text,
                 rate(figures->mean, unit).text, rate(figures->max, unit).text, note);
}

static void add_gauge(struct sheet *sheet, const struct line *line, const char *name,
                      const char *note)
{
    const struct ct_figures *figures = &line->figures;
    const struct ct_def *def = line->track->def;
    ct_table_row(&sheet->table, name, marked(line, ct_show_value(def, figures->mean)).text,
                 ct_show_marked(ct_show_value(def, figures->min), figures->min_quality).text,
                 ct_show_marked(ct_show_value(def, figures->max), figures->max_quality).text,
                 ct_show_last(def, figures->last).text, note);
}

static void add_state(struct sheet *sheet, const struct line *line, const char *name,
                      const char *note)
{
    const ct_tallies *states = &line->figures.states;
    ct_sort(states, ct_longest_tally_first);
    ct_table_row(&sheet->table, name, [7] = note);
    size_t shown = CT_MIN(states->count, CT_MOST_STATES);
    for (size_t i = 0; i < shown; i++) {
        const struct ct_tally *tally = &states->at[i];
        /* A stay that began before the range is a stay, though not an entry. */
        ct_number mean_ns = (ct_number)tally->time_ns / CT_MAX(tally->entries, 1);
        mean_ns = CT_CLAMP(mean_ns, tally->min_ns, tally->max_ns);
        char *label = ct_state_name(line->track->def, tally->value);
        char *indented = ct_format("%*s%s", (int)strspn(name, " ") + 2, "", label);
        ct_table_row(&sheet->table, indented, ct_show_count(tally->entries).text,
                     marked(line, duration(tally->time_ns)).text,
                     tally->min_ns ? duration(tally->min_ns).text : "--", duration(mean_ns).text,
                     duration(tally->max_ns).text,
                     ct_show_share(tally->time_ns, line->figures.covered_ns).text);
        free(indented);
        free(label);
    }
    ct_table_more(&sheet->table, 2, states->count - shown);
}

/* What the spans carried, for each second that one was open. */
static struct ct_shown throughput(const struct line *line)
{
    const struct ct_figures *figures = &line->figures;
    /* One that is still open has carried nothing yet, so its time is left out. */
    ct_number ns =
        figures->covered_ns ? CT_MIN(figures->covered_ns, figures->total) : figures->total;
    ct_number seconds = ns / 1e9L;
    ct_number bytes = ct_field_sum(line->track->signal, figures, "bytes");
    ct_number items = ct_field_sum(line->track->signal, figures, "items");
    return ct_show("%s%s%s", bytes > 0 ? rate(bytes / seconds, "B").text : "",
                   bytes > 0 && items > 0 ? ", " : "",
                   items > 0 ? rate(items / seconds, "items").text : "");
}

static void add_span(struct sheet *sheet, const struct line *line, const char *name,
                     const char *note)
{
    const struct ct_figures *figures = &line->figures;
    ct_table_row(
        &sheet->table, name, ct_show_count(figures->count).text,
        marked(line, duration(figures->total)).text,
        duration(ct_field_sum(line->track->signal, figures, "net_ns")).text,
        duration(figures->min).text, duration(figures->mean).text, duration(figures->max).text,
        ct_show_share(figures->covered_ns, sheet->length_ns).text, throughput(line).text, note);
}

static void add_event(struct sheet *sheet, const struct line *line, const char *name,
                      const char *note)
{
    ct_table_row(&sheet->table, name, marked(line, ct_show_count(line->figures.count)).text, note);
}

static const struct layout {
    const char *sides;
    const char *heads[CT_MAX_COLUMNS];
    void (*add)(struct sheet *sheet, const struct line *line, const char *name, const char *note);
} layouts[] = {
    [CT_COUNTER] = { "lrrrl", { "", "total", "rate", "peak" }, add_counter },
    [CT_GAUGE] = { "lrrrrl", { "", "mean", "min", "max", "last" }, add_gauge },
    [CT_STATE] = { "lrrrrrrl",
                   { "", "entries", "total", "min", "mean", "max", "share" },
                   add_state },
    [CT_SPAN] = { "lrrrrrrrrl",
                  { "", "calls", "gross", "net", "min", "mean", "max", "busy", "throughput" },
                  add_span },
    [CT_EVENT] = { "lrl", { "", "count" }, add_event },
};

static void add_line(struct sheet *sheet, const struct line *line, const char *name, bool is_first)
{
    enum ct_kind kind = line->track->signal->kind;
    char *note = note_of(sheet, line, is_first);
    if (line->figures.quality == CT_MISSING) {
        const char *cells[CT_MAX_COLUMNS] = { name,
                                              kind == CT_COUNTER ? "not counted" : "unknown" };
        cells[strlen(sheet->table.sides) - 1] = note;
        ct_table_add(&sheet->table, cells);
    } else {
        layouts[kind].add(sheet, line, name, note);
    }
    free(note);
}

/* ---- Folding a signal's instances ---- */

static ct_number weight_of(enum ct_kind kind, const struct ct_figures *figures)
{
    if (figures->quality == CT_MISSING)
        return -1;
    return kind == CT_COUNTER ? figures->total
           : kind == CT_GAUGE ? fabsl(figures->mean)
           : kind == CT_SPAN  ? CT_MAX(figures->total, figures->covered_ns)
                              : figures->count;
}

static int busiest_first(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    int order = ct_track_is_all(b->track) - ct_track_is_all(a->track);
    order = order ? order : ct_order(b->weight, a->weight);
    return order ? order : ct_track_order(&a->track, &b->track);
}

static void find_line(lines *found, struct ct_model *model, struct ct_track *track,
                      struct ct_range range)
{
    struct line line = { track, ct_query_figures(model, track, range), 0 };
    line.weight = weight_of(track->signal->kind, &line.figures);
    bool is_silent = track->signal->kind == CT_EVENT && !line.figures.count && !line.figures.lost;
    is_silent |= ct_track_is_profile(track) || ct_track_is_calls(track); /* told elsewhere */
    if (line.figures.exists && !is_silent && !ct_is_process_list(track))
        ct_push(found, line);
    else
        ct_figures_fini(&line.figures);
}

static void add_instances(struct sheet *sheet, const struct line *first, size_t count,
                          bool is_under_all)
{
    size_t shown = count > CT_MOST_INSTANCES + 1 ? CT_MOST_INSTANCES : count;
    for (size_t i = 0; i < shown; i++) {
        char *name = is_under_all ? ct_format("  %s", first[i].track->instance)
                                  : ct_track_title(first[i].track);
        add_line(sheet, &first[i], name, !is_under_all && !i);
        free(name);
    }
    ct_table_more(&sheet->table, 2, count - shown);
}

static void add_signal(struct sheet *sheet, const lines *found)
{
    const struct line *all = ct_track_is_all(found->at[0].track) ? found->at : NULL;
    if (!all) {
        add_instances(sheet, found->at, found->count, false);
        return;
    }
    add_line(sheet, all, all->track->signal->name, true);
    /* Parts are left out if they are all idle, or if one of them is the whole. */
    bool say_more = found->count > 1 && found->at[1].weight > 0 &&
                    (found->count > 2 || found->at[1].weight != all->weight);
    if (say_more && !ct_is_breakdown(all->track->signal))
        add_instances(sheet, found->at + 1, found->count - 1, true);
}

static void flush_signal(struct sheet *sheet, lines *found)
{
    ct_sort(found, busiest_first);
    add_signal(sheet, found);
    ct_each(line, found)
        ct_figures_fini(&line->figures);
    found->count = 0;
}

void ct_tables_print(struct ct_document *document, struct ct_model *model, struct ct_range range)
{
    ct_tracks tracks = ct_tracks_during(model, range);
    ct_sort(&tracks, ct_track_order);
    for (enum ct_kind kind = CT_COUNTER; kind <= CT_EVENT; kind++) {
        struct sheet sheet = { { .sides = layouts[kind].sides }, ct_range_length_ns(range) };
        ct_table_add(&sheet.table, layouts[kind].heads);
        ct_replace(&sheet.table.cells.at[0], ct_kind_title(kind));
        lines found = { 0 };
        ct_each(track, &tracks) {
            if ((*track)->signal->kind == kind && !ct_is_of_device((*track)->signal))
                find_line(&found, model, *track, range);
            if (found.count && (track == &ct_last(&tracks) || track[1]->def != (*track)->def))
                flush_signal(&sheet, &found);
        }
        ct_vec_free(&found);
        ct_table_finish(&sheet.table, document);
    }
    ct_vec_free(&tracks);
}
