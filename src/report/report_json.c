/* The report for scripts. doc/reports.md gives its shape, to which keys may only be added. */
#include "model/presence.h"
#include "report/findings.h"
#include "report/functions.h"
#include "report/moments.h"
#include "report/processes.h"
#include "report/report.h"
#include "report/sections.h"

#include <math.h>

static json_t *states_json(const struct ct_def *def, const ct_tallies *tallies)
{
    json_t *array = json_array();
    ct_each(tally, tallies) {
        json_t *state = json_object();
        ct_json_put(state, "value", ct_state_number(&def->signal, tally->value));
        ct_json_put_text(state, "label", ct_find_label(def, tally->value));
        ct_json_put(state, "entries", tally->entries);
        ct_json_put(state, "time_ns", tally->time_ns);
        ct_json_put(state, "min_ns", tally->min_ns ? (ct_number)tally->min_ns : NAN);
        ct_json_put(state, "max_ns", tally->max_ns);
        json_array_append_new(array, state);
    }
    return array;
}

static void put_span(json_t *object, const struct ct_signal *signal,
                     const struct ct_figures *figures)
{
    json_t *fields = json_object();
    bool is_known = figures->quality != CT_MISSING;
    ct_json_put(object, "total", figures->total);
    ct_json_put(object, "busy_ns", is_known ? (ct_number)figures->covered_ns : NAN);
    ct_json_put(object, "open", figures->open);
    for (size_t i = 0; i < CT_FIELDS; i++)
        if (signal->fields[i])
            ct_json_put(fields, signal->fields[i], is_known ? (ct_number)figures->fields[i] : NAN);
    json_object_set_new(object, "fields", fields);
}

static json_t *signal_json(const struct ct_track *track, const struct ct_figures *figures)
{
    const struct ct_signal *signal = track->signal;
    json_t *object = ct_json_track(track);
    ct_json_put_text(object, "kind", ct_kind_name(signal->kind));
    ct_json_put_text(object, "unit", signal->kind == CT_SPAN ? "ns" : signal->unit);
    ct_json_put_text(object, "quality", ct_quality_name(figures->quality));
    ct_json_put(object, "count", figures->count);
    ct_json_put(object, "lost", figures->lost);
    ct_json_put(object, "min", figures->min);
    ct_json_put(object, "mean", figures->mean);
    ct_json_put(object, "max", figures->max);
    if (signal->kind == CT_COUNTER)
        ct_json_put(object, "total", figures->total);
    if (signal->kind == CT_GAUGE || signal->kind == CT_STATE)
        ct_json_put(object, "last", figures->last);
    if (signal->kind == CT_GAUGE) {
        ct_json_put_text(object, "min_quality", ct_quality_name(figures->min_quality));
        ct_json_put_text(object, "max_quality", ct_quality_name(figures->max_quality));
    }
    if (signal->kind == CT_STATE)
        json_object_set_new(object, "states", states_json(track->def, &figures->states));
    if (signal->kind == CT_SPAN)
        put_span(object, signal, figures);
    if (!isnan(figures->counted))
        ct_json_put(object, "counted", figures->counted);
    if (signal->caveat)
        ct_json_put_text(object, "caveat", signal->caveat);
    if (track->parent)
        ct_json_put_text(object, "parent", track->parent);
    return object;
}

static json_t *signals_json(struct ct_model *model, struct ct_range range)
{
    json_t *array = json_array();
    ct_tracks tracks = ct_tracks_during(model, range);
    ct_sort(&tracks, ct_track_order);
    ct_each(track, &tracks) {
        struct ct_figures figures = ct_query_figures(model, *track, range);
        if (figures.exists)
            json_array_append_new(array, signal_json(*track, &figures));
        ct_figures_fini(&figures);
    }
    ct_vec_free(&tracks);
    return array;
}

static json_t *sources_json(const struct ct_catalog *catalog)
{
    json_t *array = json_array();
    ct_each(status, &catalog->statuses) {
        if (status->item && !status->cause)
            continue;
        json_t *source = json_object();
        ct_json_put_text(source, "name", status->source);
        ct_json_put_text(source, "item", status->item);
        json_object_set_new(source, "ok", json_boolean(!status->cause));
        ct_json_put_text(source, "cause", status->cause);
        ct_json_put_text(source, "remedy", status->remedy);
        json_array_append_new(array, source);
    }
    return array;
}

static json_t *notes_json(const struct ct_catalog *catalog, struct ct_range range,
                          enum ct_note_kind kind)
{
    json_t *array = json_array();
    ct_each(note, &catalog->notes) {
        if (note->kind != kind || !ct_range_holds(range, note->time_ns))
            continue;
        json_t *object = json_object();
        ct_json_put_text(object, kind == CT_SNAPSHOT ? "name" : "kind", note->name);
        ct_json_put(object, "time_ns", note->time_ns);
        ct_json_put_text(object, "text", note->text);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *run_json(const struct ct_stretch *stretch, bool with_signals)
{
    const struct ct_run *run = ct_stretch_run(stretch);
    json_t *object = json_object();
    ct_json_put_text(object, "host", run->host);
    ct_json_put_text(object, "workload", run->workload);
    ct_json_put(object, "pid", run->pid ? (ct_number)run->pid : NAN);
    ct_json_put(object, "start_ns", run->start_ns);
    ct_json_put(object, "wall_ns", run->wall_ns ? (ct_number)run->wall_ns : NAN);
    ct_json_put(object, "duration_ns", ct_stretch_duration_ns(stretch));
    ct_json_put(object, "exit_status", run->exited ? (ct_number)run->exit_status : NAN);
    ct_json_put_text(object, "ended", run->cut ? "cut" : "clean");
    if (ct_stretch_is_cut(stretch))
        json_object_set_new(object, "last_moments", ct_moments_json(stretch));
    if (with_signals)
        json_object_set_new(object, "signals", signals_json(stretch->model, stretch->range));
    return object;
}

void ct_report_print_json(FILE *out, struct ct_model *model, struct ct_range range)
{
    ct_side runs = { 0 };
    ct_side_add(&runs, model, range);
    json_t *report = json_object(), *runs_json = json_array();
    ct_each(run, &runs)
        json_array_append_new(runs_json, run_json(run, runs.count > 1));
    bool is_cut = model->cut || ct_stretch_run(&ct_last(&runs))->cut;
    ct_json_put(report, "version", CT_JSON_VERSION);
    ct_json_put(report, "duration_ns",
                runs.count == 1 ? ct_stretch_duration_ns(runs.at) : ct_range_length_ns(range));
    ct_json_put_text(report, "ended", is_cut ? "cut" : "clean");
    json_object_set_new(report, "sources", sources_json(&model->catalog));
    json_object_set_new(report, "signals", signals_json(model, range));
    ct_functions_put_json(report, model, range);
    json_object_set_new(report, "findings", notes_json(&model->catalog, range, CT_FINDING));
    json_object_set_new(report, "goals", ct_goals_json(model));
    json_object_set_new(report, "snapshots", notes_json(&model->catalog, range, CT_SNAPSHOT));
    json_object_set_new(report, "processes", ct_processes_json(model, range));
    json_object_set_new(report, "accelerators", ct_sections_json(model, range));
    json_object_set_new(report, "runs", runs_json);
    ct_json_print(out, report);
    ct_vec_free(&runs);
}
