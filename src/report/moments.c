#include "report/moments.h"

#include "model/families.h"
#include "model/presence.h"
#include "report/processes.h"
#include "report/spans.h"

#include <math.h>

enum {
    MOST_BUSY = 12,
    MOST_OPEN = 20,
    MOST_VALUES = 20,
    LOG_LINES = 20,
    PSTORE_LINES = 40,
};

/* A figure of one track at the end. */
struct reading {
    struct ct_track *track;
    ct_number value;
};

typedef CT_VEC(struct reading) readings;

struct moments {
    struct ct_range last; /* the last second, or the last poll if that is longer */
    readings busy;        /* percent */
    readings values;      /* of states and of the workload's variables */
    ct_rows open, log, pstore;
    size_t pstore_lines;
};

static struct ct_range run_range(const struct ct_stretch *stretch)
{
    const struct ct_catalog *catalog = &stretch->model->catalog;
    return catalog->runs.count
               ? ct_model_run_range(stretch->model,
                                    (size_t)(ct_stretch_run(stretch) - catalog->runs.at))
               : ct_model_range(stretch->model);
}

bool ct_stretch_is_cut(const struct ct_stretch *stretch)
{
    return ct_stretch_run(stretch)->cut && stretch->range.to_ns >= run_range(stretch).to_ns;
}

const char *ct_priority_name(uint64_t priority)
{
    static const char *const names[] = { "emergency", "alert",  "critical", "error",
                                         "warning",   "notice", "info",     "debug" };
    return priority < CT_COUNT(names) ? names[priority] : "";
}

/* ---- Gathering ---- */

/* When a later boot is laid after a run, all its tracks are ended at its last instant. */
static int64_t last_instant_ns(const struct ct_stretch *run, const ct_tracks *tracks)
{
    int64_t last_ns = CT_MAX(run->range.from_ns, 0);
    if (run->range.to_ns >= run->model->end_ns)
        return run->model->end_ns;
    ct_each(track, tracks) {
        struct ct_point point;
        if (ct_query_point(run->model, *track, run->range.to_ns, &point))
            last_ns = CT_MAX(last_ns, point.time_ns);
    }
    return last_ns;
}

/* The share of the time for which a core, a unit or a thread worked, or NaN for anything else. */
static ct_number busy_percent(const struct ct_track *track, const struct ct_figures *figures,
                              struct ct_range range)
{
    const struct ct_signal *signal = track->signal;
    if (signal->kind == CT_SPAN)
        return 100.0L * figures->covered_ns / CT_MAX(ct_range_length_ns(range), 1);
    if (signal->kind == CT_GAUGE && ct_ends_with(signal->name, ".busy"))
        return figures->mean;
    return ct_streq(signal->name, "workload.cpu") ? figures->mean / 1e7L : NAN;
}

struct span_walk {
    struct ct_walk walk;
    struct ct_open_spans spans;
    int64_t last_ns;
};

static bool pair_spans(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    struct span_walk *pairing = ct_container_of(walk, struct span_walk, walk);
    for (size_t i = 0; i < count; i++)
        if (samples[i].quality != CT_MISSING || samples[i].time_ns < pairing->last_ns)
            ct_open_spans_take(&pairing->spans, &samples[i]);
    return true;
}

static void find_open_spans(struct moments *moments, const struct ct_stretch *run,
                            const struct ct_track *track)
{
    struct span_walk pairing = { { run_range(run), CT_RAW, .samples = pair_spans },
                                 .last_ns = moments->last.to_ns };
    ct_query_walk(run->model, track, &pairing.walk);
    ct_each(begin, &pairing.spans.begun)
        if (begin->quality != CT_MISSING)
            ct_push(&moments->open, (struct ct_row){ track, *begin });
    ct_open_spans_fini(&pairing.spans);
}

static void take_track(struct moments *moments, const struct ct_stretch *run,
                       struct ct_track *track)
{
    const struct ct_signal *signal = track->signal;
    if (ct_is_log(signal) && !ct_streq(signal->name, "log.pstore"))
        ct_query_latest(run->model, track, moments->last.to_ns, LOG_LINES + 1, &moments->log);
    if (signal->kind == CT_EVENT)
        return;
    struct ct_figures figures = ct_query_figures(run->model, track, moments->last);
    ct_number percent = figures.exists ? busy_percent(track, &figures, moments->last) : NAN;

    if (percent >= 0.5L)
        ct_push(&moments->busy, (struct reading){ track, percent });
    else if (!isnan(figures.last) && (signal->kind == CT_STATE || ct_is_of_program(signal)))
        ct_push(&moments->values, (struct reading){ track, figures.last });
    if (signal->kind == CT_SPAN && (figures.open || figures.covered_ns))
        find_open_spans(moments, run, track);
    ct_figures_fini(&figures);
}

/* Keeps the last lines that come after a time, and returns how many there were. */
static size_t keep_last_lines(ct_rows *rows, int64_t from_ns, size_t most)
{
    ct_rows_sort(rows);
    size_t found = 0, kept = rows->count;
    for (size_t i = rows->count; i--;) {
        struct ct_row row = rows->at[i];
        if (row.sample.text && row.sample.time_ns > from_ns && found++ < most)
            rows->at[--kept] = row;
        else
            free((char *)row.sample.text);
    }
    ct_erase(rows, 0, kept);
    return found;
}

static void find_pstore(struct moments *moments, const struct ct_stretch *run)
{
    const struct ct_catalog *catalog = &run->model->catalog;
    const struct ct_track *track = ct_find_track(catalog, "log.pstore", NULL);
    size_t next = (size_t)(ct_stretch_run(run) - catalog->runs.at) + 1;
    if (!track || next >= catalog->runs.count)
        return;
    ct_query_rows(run->model, track, ct_model_run_range(run->model, next), &moments->pstore);
    moments->pstore_lines = keep_last_lines(&moments->pstore, -CT_FOREVER, PSTORE_LINES);
}

static int busiest_first(const void *left, const void *right)
{
    const struct reading *a = left, *b = right;
    return a->value != b->value ? ct_order(b->value, a->value)
                                : ct_track_order(&a->track, &b->track);
}

static struct moments gather(const struct ct_stretch *run)
{
    ct_tracks tracks = ct_tracks_during(run->model, run_range(run));
    int64_t end_ns = last_instant_ns(run, &tracks), from_ns = run_range(run).from_ns;
    int64_t length_ns = CT_CLAMP(ct_stretch_run(run)->interval_ns, CT_SECOND, CT_FOREVER);
    struct moments moments = { .last = { CT_MAX(end_ns - length_ns, from_ns), end_ns } };
    ct_each(track, &tracks)
        take_track(&moments, run, *track);
    ct_vec_free(&tracks);
    ct_sort(&moments.busy, busiest_first);
    ct_rows_sort(&moments.open);
    keep_last_lines(&moments.log, from_ns, LOG_LINES);
    find_pstore(&moments, run);
    return moments;
}

static void moments_fini(struct moments *moments)
{
    ct_vec_free(&moments->busy);
    ct_vec_free(&moments->values);
    ct_rows_free(&moments->open);
    ct_rows_free(&moments->log);
    ct_rows_free(&moments->pstore);
}

/* ---- For people ---- */

static void finish_folded(struct ct_table *table, struct ct_document *document, size_t count,
                          size_t most)
{
    ct_table_more(table, 0, count - CT_MIN(count, most));
    ct_table_finish(table, document);
}

static void print_readings(struct ct_document *document, const readings *list, bool are_shares)
{
    struct ct_table table = { .sides = "lr" };
    size_t most = are_shares ? MOST_BUSY : MOST_VALUES;
    ct_table_row(&table, are_shares ? "Busy at the end" : "Last values");
    for (size_t i = 0; i < CT_MIN(list->count, most); i++) {
        const struct reading *reading = &list->at[i];
        char *title = ct_track_title(reading->track);
        ct_table_row(&table, title,
                     are_shares ? ct_show_share(reading->value, 100).text
                                : ct_show_last(reading->track->def, reading->value).text);
        free(title);
    }
    finish_folded(&table, document, list->count, most);
}

static void print_open_spans(struct ct_document *document, const struct moments *moments)
{
    struct ct_table table = { .sides = "lrr" };
    ct_table_row(&table, "Still open", "for", "thread");
    for (size_t i = 0; i < CT_MIN(moments->open.count, MOST_OPEN); i++) {
        const struct ct_row *row = &moments->open.at[i];
        char *title = ct_track_title(row->track);
        ct_table_row(&table, title,
                     ct_show_duration(moments->last.to_ns - row->sample.time_ns).text,
                     row->sample.tid ? ct_show("%u", row->sample.tid).text : "");
        free(title);
    }
    finish_folded(&table, document, moments->open.count, MOST_OPEN);
}

static void print_logs(struct ct_document *document, const struct moments *moments)
{
    struct ct_table table = { .sides = "rlll" };
    ct_table_row(&table, "Last log lines");
    ct_each(row, &moments->log)
        ct_table_row(&table,
                     ct_show("%+.3f s", ct_seconds(row->sample.time_ns - moments->last.to_ns)).text,
                     row->track->signal->name + strlen("log."),
                     row->sample.value.u <= 4 ? ct_priority_name(row->sample.value.u) : "",
                     row->sample.text);
    ct_table_finish(&table, document);

    table.sides = "l";
    ct_table_row(&table, "Kept by pstore, and read after the restart");
    if (moments->pstore_lines > moments->pstore.count)
        ct_table_row(&table, ct_show("(%zu earlier lines are in `export --format log`)",
                                     moments->pstore_lines - moments->pstore.count)
                                 .text);
    ct_each(row, &moments->pstore)
        ct_table_row(&table, row->sample.text);
    ct_table_finish(&table, document);
}

void ct_moments_print(struct ct_document *document, const struct ct_stretch *run)
{
    struct moments moments = gather(run);
    const struct ct_run *facts = ct_stretch_run(run);
    int64_t lasted_ns = moments.last.to_ns - facts->start_ns;
    ct_document_heading(document, "The last moments of %s%s%s",
                        ct_or(facts->workload, "the machine"), *facts->host ? " on " : "",
                        facts->host);
    ct_document_line(document, "The recording stops at %s%s%s, without having been closed.",
                     ct_show_clock(moments.last.to_ns, 3).text, facts->wall_ns ? ", " : "",
                     facts->wall_ns ? ct_show_date(ct_wall_ns(facts, lasted_ns)).text : "");
    ct_processes_print(document, "Running at the end", run->model, moments.last);
    print_readings(document, &moments.busy, true);
    print_open_spans(document, &moments);
    print_readings(document, &moments.values, false);
    print_logs(document, &moments);
    moments_fini(&moments);
}

/* ---- For scripts ---- */

static json_t *readings_json(const readings *list, const char *key)
{
    json_t *array = json_array();
    ct_each(reading, list) {
        json_t *object = ct_json_track(reading->track);
        json_object_set_new(object, key, ct_json_number(reading->value));
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *rows_json(const ct_rows *rows)
{
    json_t *array = json_array();
    ct_each(row, rows) {
        json_t *object = ct_json_track(row->track);
        json_object_set_new(object, "time_ns", json_integer(row->sample.time_ns));
        if (row->sample.text)
            json_object_set_new(object, "text", ct_json_text(row->sample.text));
        json_array_append_new(array, object);
    }
    return array;
}

json_t *ct_moments_json(const struct ct_stretch *run)
{
    struct moments moments = gather(run);
    json_t *object =
        json_pack("{sI so so so so so so}", "time_ns", (json_int_t)moments.last.to_ns, "processes",
                  ct_processes_json(run->model, moments.last), "busy",
                  readings_json(&moments.busy, "percent"), "open", rows_json(&moments.open),
                  "values", readings_json(&moments.values, "value"), "log", rows_json(&moments.log),
                  "pstore", rows_json(&moments.pstore));
    moments_fini(&moments);
    return object;
}
