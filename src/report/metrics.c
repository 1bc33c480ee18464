/* A scrape is one reading of every series, and an export is the same reading taken at many times.
 */
#include "report/metrics.h"

#include "base/text.h"
#include "report/compare.h"
#include "report/export.h"
#include "report/processes.h"

#include <ctype.h>
#include <math.h>

/* A scrape should stand for the time since the last one, and not for one poll. */
#define USUAL_SCRAPE_NS (15 * CT_SECOND)

enum {
    USUAL_POINTS = 10000, /* of a series, unless they would be over a minute apart */
    MOST_POINTS = 100000,
    MOST_VALUES = 4 << 20, /* that wait to be written */
    POINTS_AT_ONCE = 128,  /* few enough for their pages to stay in memory */
};

enum figure {
    TOTAL,
    LEVEL,
    PEAK,
    COUNT,
    TIME_IN_STATE,
};

/* Each signal gives one or two families of series. */
static const struct facet {
    enum ct_kind kind;
    enum figure figure;
    const char *suffix;
} facets[] = {
    { CT_COUNTER, TOTAL, "" },       { CT_GAUGE, LEVEL, "" },     { CT_STATE, LEVEL, "" },
    { CT_STATE, TIME_IN_STATE, "" }, { CT_SPAN, TOTAL, "" },      { CT_SPAN, COUNT, "_calls" },
    { CT_EVENT, COUNT, "_events" },  { CT_GAUGE, PEAK, "_peak" },
};

/* Prometheus wants base units, named in the metric. */
static const struct base_unit {
    const char *ours, *suffix;
    double divisor;
} base_units[] = {
    { "", "", 1 },          { "ns", "_seconds", 1e9 }, { "B", "_bytes", 1 },
    { "%", "_ratio", 100 }, { "Hz", "_hertz", 1 },     { "°C", "_celsius", 1 },
    { "W", "_watts", 1 },   { "uJ", "_joules", 1e6 },
};

struct instant {
    int64_t time_ns, wall_ms;
};

/* One without a track stands for the lines that open a family. */
struct series {
    char *text; /* those lines, or the name and labels that each of its own starts with */
    const struct ct_track *track;
    enum figure figure;
    double divisor;
    int64_t state; /* whose time it is */
};

struct metrics {
    struct ct_output *out;
    struct ct_model *model;
    struct ct_range range;
    int64_t step_ns; /* 0 for a scrape */
    struct ct_progress progress;
    struct ct_map names;
    CT_VEC(struct instant) instants;
    CT_VEC(struct series) waiting;
    size_t tracks_done, tracks_waiting; /* for the progress */
};

/* ---- Points ---- */

/* The figures of the time that one point stands for. They have no states. */
static struct ct_figures query_step(const struct metrics *metrics, const struct ct_track *track,
                                    int64_t time_ns)
{
    int64_t from_ns = time_ns - (metrics->step_ns ? metrics->step_ns : USUAL_SCRAPE_NS);
    struct ct_figures figures =
        ct_query_figures(metrics->model, track,
                         (struct ct_range){ CT_MAX(from_ns, metrics->range.from_ns), time_ns });
    ct_figures_fini(&figures);
    return figures;
}

static ct_number level_at(const struct metrics *metrics, const struct ct_track *track,
                          struct ct_point last, int64_t time_ns)
{
    ct_number level = ct_number_of(track->signal->type, last.value);
    if (!ct_looks_back(track->signal))
        return track->signal->kind == CT_STATE ? ct_state_number(track->signal, last.value.i)
                                               : level;
    struct ct_figures figures = query_step(metrics, track, time_ns);
    return figures.count ? figures.mean : level;
}

static ct_number value_at(const struct metrics *metrics, const struct series *series,
                          int64_t time_ns)
{
    const struct ct_track *track = series->track;
    struct ct_point last;
    if (series->figure == PEAK)
        return query_step(metrics, track, time_ns).max;
    if (!ct_query_point(metrics->model, track, time_ns, &last) || last.quality == CT_MISSING)
        return NAN;
    if (series->figure == LEVEL)
        return level_at(metrics, track, last, time_ns);
    if (track->signal->kind == CT_COUNTER)
        return last.value.u;
    struct ct_figures figures =
        ct_query_figures(metrics->model, track, (struct ct_range){ -CT_FOREVER, time_ns });
    ct_number value = series->figure == COUNT   ? figures.count
                      : series->figure == TOTAL ? figures.total
                                                : 0;
    ct_each(tally, &figures.states)
        if (series->figure == TIME_IN_STATE && tally->value == series->state)
            value = tally->time_ns;
    ct_figures_fini(&figures);
    return value;
}

static void find_instants(struct metrics *metrics)
{
    struct ct_range range = metrics->range;
    if (!metrics->step_ns) {
        ct_push(&metrics->instants, (struct instant){ .time_ns = range.to_ns });
        return;
    }
    for (int64_t ns = CT_MAX(range.from_ns, 0); ns < range.to_ns + metrics->step_ns;
         ns += metrics->step_ns) {
        int64_t time_ns = CT_MIN(ns, range.to_ns);
        const struct ct_run *run = ct_run_at(&metrics->model->catalog, time_ns);
        ct_push(&metrics->instants,
                (struct instant){ time_ns, ct_wall_ns(run, time_ns - run->start_ns) / CT_MS });
    }
}

/* A file keeps all tracks of a time together, and the format wants all times of a series together.
 * So the waiting series are read side by side. Returns a row of values for each, to be freed. */
static double *read_waiting(struct metrics *metrics)
{
    size_t points = metrics->instants.count;
    double *values = ct_calloc(metrics->waiting.count * points + 1, sizeof *values);
    for (size_t first = 0; first < points; first += POINTS_AT_ONCE) {
        double *row = values;
        ct_each(series, &metrics->waiting) {
            for (size_t i = first; series->track && i < CT_MIN(first + POINTS_AT_ONCE, points); i++)
                row[i] = (double)value_at(metrics, series, metrics->instants.at[i].time_ns);
            row += points;
        }
        double share = (double)first / (double)points;
        ct_progress_update(&metrics->progress,
                           (double)metrics->tracks_done + share * (double)metrics->tracks_waiting,
                           (double)metrics->model->catalog.tracks.count);
    }
    return values;
}

/* Prometheus takes only rising times, so after a clock has stepped back there is a pause. */
static void put_series(const struct metrics *metrics, const struct series *series,
                       const double *values)
{
    struct ct_output *out = metrics->out;
    int64_t latest_ms = -1;
    ct_each(instant, &metrics->instants) {
        double value = *values++;
        if (instant->wall_ms <= latest_ms || !isfinite(value))
            continue;
        ct_output_text(out, series->text);
        ct_output_real(out, value / series->divisor);
        if (metrics->step_ns) {
            ct_output_char(out, ' ');
            ct_output_fixed(out, latest_ms = instant->wall_ms, 3);
        }
        ct_output_char(out, '\n');
    }
}

static void put_waiting(struct metrics *metrics)
{
    double *values = read_waiting(metrics), *row = values;
    ct_each(series, &metrics->waiting) {
        if (series->track)
            put_series(metrics, series, row);
        else
            ct_output_text(metrics->out, series->text);
        row += metrics->instants.count;
        free(series->text);
    }
    free(values);
    metrics->tracks_done += metrics->tracks_waiting;
    metrics->waiting.count = metrics->tracks_waiting = 0;
}

static void queue(struct metrics *metrics, struct series series)
{
    ct_push(&metrics->waiting, series);
    if (metrics->waiting.count * metrics->instants.count >= MOST_VALUES)
        put_waiting(metrics);
}

/* ---- Families ---- */

static const struct base_unit *base_unit_of(const struct ct_signal *signal, enum figure figure)
{
    const char *unit = figure == COUNT || (figure == LEVEL && signal->kind == CT_STATE)
                           ? NULL
                           : ct_figure_unit(signal);
    for (size_t i = 0; unit && i < CT_COUNT(base_units); i++)
        if (ct_streq(base_units[i].ours, unit))
            return &base_units[i];
    return base_units;
}

/* Names that differ only in punctuation would be one, so the later gets a number. */
static char *family_name(struct metrics *metrics, const char *signal, const char *suffix)
{
    char *stem = ct_format("countertop_%s%s", signal,
                           ct_ends_with(signal, suffix + !!*suffix) ? "" : suffix);
    char *end = stem;
    for (const char *c = stem; *c; c++)
        if (isalnum((unsigned char)*c) || (end[-1] != '_' && c[1]))
            *end++ = isalnum((unsigned char)*c) ? *c : '_';
    *end = '\0';
    /* A counter's samples bear this ending, and nothing else may. */
    char *name = ct_format("%s%s", stem, ct_ends_with(stem, "_total") ? "_value" : "");
    for (int n = 2; ct_map_get(&metrics->names, ct_hash(0, name)); n++) {
        free(name);
        name = ct_format("%s_%d", stem, n);
    }
    ct_map_put(&metrics->names, ct_hash(0, name), 1);
    free(stem);
    return name;
}

static char *escaped(const char *text)
{
    char *clean = ct_text_clean(text), *result = ct_calloc(2 * strlen(clean) + 1, 1), *end = result;
    for (const char *c = clean; *c; c++) {
        if (*c == '"' || *c == '\\')
            *end++ = '\\';
        *end++ = *c;
    }
    free(clean);
    return result;
}

/* series.text is the family's, up to the label of the instance. */
static void queue_track(struct metrics *metrics, struct series series)
{
    const struct ct_track *track = series.track;
    const char *start = series.text;
    char *part = escaped(track->instance);
    struct ct_figures figures = { 0 };
    if (series.figure == TIME_IN_STATE) {
        figures = ct_query_figures(metrics->model, track, ct_model_range(metrics->model));
    } else {
        series.text = ct_format("%s,part=\"%s\"} ", start, part);
        metrics->tracks_waiting +=
            series.figure != PEAK && (series.figure != COUNT || track->signal->kind != CT_SPAN);
        queue(metrics, series);
    }
    ct_each(tally, &figures.states) {
        char *name = ct_state_name(track->def, tally->value), *state = escaped(name);
        series.state = tally->value;
        series.text = ct_format("%s,part=\"%s\",state=\"%s\"} ", start, part, state);
        queue(metrics, series);
        free(state);
        free(name);
    }
    ct_figures_fini(&figures);
    free(part);
}

static void queue_family(struct metrics *metrics, const struct ct_def *def,
                         const struct facet *facet)
{
    const struct ct_signal *signal = &def->signal;
    const struct base_unit *unit = base_unit_of(signal, facet->figure);
    bool is_level = facet->figure == LEVEL || facet->figure == PEAK;
    char *name =
        family_name(metrics, signal->name, ct_show("%s%s", facet->suffix, unit->suffix).text);
    char *help = escaped(ct_or(signal->help, signal->name));
    char *caveat = escaped(ct_or(signal->caveat, ""));
    char *host = escaped(ct_run_at(&metrics->model->catalog, metrics->range.to_ns)->host);
    char *start = ct_format("%s%s{host=\"%s\"", name, is_level ? "" : "_total", host);
    queue(metrics, (struct series){ .text = ct_format("# TYPE %s %s\n# HELP %s %s%s%s\n", name,
                                                      is_level ? "gauge" : "counter", name, help,
                                                      signal->caveat ? "; " : "", caveat) });
    ct_each(track, &def->tracks)
        queue_track(metrics, (struct series){ start, *track, facet->figure, unit->divisor, 0 });
    free(start);
    free(host);
    free(caveat);
    free(help);
    free(name);
}

/* A formula is declared after the signals that it uses. */
static bool tells_of_variable(const struct ct_def *def, const ct_strings *withheld)
{
    ct_each(name, withheld)
        if (def->formula && strstr(def->formula, *name))
            return true;
    return ct_starts_with(def->signal.name, "var.") || ct_streq(def->source, "watch");
}

static void put_families(struct metrics *metrics, const ct_strings *exposed)
{
    const struct ct_catalog *catalog = &metrics->model->catalog;
    ct_strings withheld = { 0 };
    find_instants(metrics);
    ct_each(it, &catalog->defs) {
        const struct ct_def *def = *it;
        if (exposed && !ct_globs_match(exposed, def->signal.name) &&
            tells_of_variable(def, &withheld)) {
            ct_strings_add(&withheld, def->signal.name);
            continue;
        }
        if (!def->tracks.count || def->signal.flags & CT_PRIVATE || metrics->out->errnum ||
            ct_is_process_list(def->tracks.at[0]))
            continue;
        for (size_t i = 0; i < CT_COUNT(facets); i++)
            if (facets[i].kind == def->signal.kind &&
                (facets[i].figure != PEAK || ct_has_peaks(&def->signal)))
                queue_family(metrics, def, &facets[i]);
    }
    put_waiting(metrics);
    ct_progress_end(&metrics->progress);
    ct_output_text(metrics->out, "# EOF\n");
    ct_strings_free(&withheld);
    ct_map_fini(&metrics->names);
    ct_vec_free(&metrics->instants);
    ct_vec_free(&metrics->waiting);
}

void ct_metrics_write(struct ct_output *out, struct ct_model *model, const ct_strings *exposed)
{
    put_families(
        &(struct metrics){ out, model, .range = ct_model_range(model), .progress.is_hidden = true },
        exposed);
}

void ct_export_openmetrics(struct ct_export *export)
{
    struct ct_range range = export->sweep.range;
    int64_t seconds = ct_range_length_ns(range) / CT_SECOND;
    int64_t step_s = CT_MAX(CT_MIN(seconds / USUAL_POINTS, 59), seconds / MOST_POINTS) + 1;
    put_families(&(struct metrics){ &export->out, export->sweep.model, range,
                                    .step_ns = step_s * CT_SECOND,
                                    .progress = { .doing = "exporting",
                                                  .is_hidden = export->sweep.hides_progress } },
                 NULL);
}
