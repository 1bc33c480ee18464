/*
 * The Trace Event Format, which Perfetto and chrome://tracing read. Counters and gauges become
 * counter tracks. States, spans and events get a lane, which the format calls a thread. Slices on
 * one lane must nest, so spans that merely overlap spill into further lanes.
 */
#include "report/document.h"
#include "report/export.h"
#include "report/json.h"
#include "report/processes.h"

#include <math.h>

/* Beyond so many lanes for one track and thread, spans share the last, and may not all be drawn. */
#define MOST_LANES 256

struct lane {
    CT_VEC(int64_t) ends; /* of the slices that are open on it, outermost first */
    uint32_t spill;       /* the next lane, or 0 */
};

struct memory {
    char *name; /* as JSON */
    struct ct_point last;
    bool has_last;
};

struct ct_export_state {
    CT_VEC(struct memory) tracks; /* by id */
    CT_VEC(struct lane) lanes;    /* lane N is at N - 1 */
    struct ct_map lane_index;     /* by track and thread */
};

static char *quote(const char *text)
{
    json_t *value = ct_json_text(text);
    char *quoted = json_dumps(value, JSON_ENCODE_ANY);
    json_decref(value);
    return quoted;
}

static void put_string(struct ct_output *out, const char *text)
{
    char *quoted = quote(text);
    ct_output_text(out, quoted);
    free(quoted);
}

static const char *name_of(struct ct_export *export, const struct ct_track *track)
{
    struct memory *memory = &export->state->tracks.at[track->id];
    if (!memory->name) {
        char *title = ct_track_title(track);
        memory->name = quote(title);
        free(title);
    }
    return memory->name;
}

/* Everything up to the name's value. Perfetto drops negative times, so a backlog starts at 0. */
static void begin_event(struct ct_export *export, char phase, uint32_t lane, int64_t time_ns)
{
    struct ct_output *out = &export->out;
    ct_output_text(out, ",\n{\"ph\":\"");
    ct_output_char(out, phase);
    ct_output_text(out, "\",\"pid\":1,\"tid\":");
    ct_output_unsigned(out, lane + 1);
    ct_output_text(out, ",\"ts\":");
    ct_output_fixed(out, CT_MAX(time_ns, 0), 3);
    ct_output_text(out, ",\"name\":");
}

/* ---- Lanes ---- */

static uint32_t add_lane(struct ct_export *export, const struct ct_track *track, uint32_t tid)
{
    ct_push(&export->state->lanes, (struct lane){ 0 });
    uint32_t lane = (uint32_t)export->state->lanes.count;
    char *title = ct_track_title(track);
    char *name = tid ? ct_format("%s, thread %u", title, tid) : ct_strdup(title);
    begin_event(export, 'M', lane, 0);
    ct_output_text(&export->out, "\"thread_name\",\"args\":{\"name\":");
    put_string(&export->out, name);
    ct_output_text(&export->out, "}}");
    free(name);
    free(title);
    return lane;
}

static uint32_t lane_of(struct ct_export *export, const struct ct_track *track, uint32_t tid)
{
    uint64_t key = (uint64_t)track->id << 32 | tid;
    uint32_t lane = ct_map_get(&export->state->lane_index, key);
    if (!lane)
        ct_map_put(&export->state->lane_index, key, lane = add_lane(export, track, tid));
    return lane;
}

static uint32_t lane_for_span(struct ct_export *export, const struct ct_track *track,
                              const struct ct_sample *span, int64_t end_ns)
{
    uint32_t id = lane_of(export, track, span->tid);
    for (int tried = 1;; tried++) {
        struct lane *lane = &export->state->lanes.at[id - 1];
        while (lane->ends.count && ct_last(&lane->ends) <= span->time_ns)
            lane->ends.count--;
        if (!lane->ends.count || end_ns <= ct_last(&lane->ends)) {
            ct_push(&lane->ends, end_ns);
            return id;
        }
        if (tried == MOST_LANES)
            return id;
        uint32_t spill = lane->spill ? lane->spill : add_lane(export, track, span->tid);
        id = export->state->lanes.at[id - 1].spill = spill;
    }
}

/* ---- Samples ---- */

static void put_level(struct ct_export *export, const struct ct_track *track, int64_t time_ns,
                      enum ct_type type, union ct_value value)
{
    if (type == CT_REAL && !isfinite(value.f))
        return;
    begin_event(export, 'C', 0, time_ns);
    ct_output_text(&export->out, name_of(export, track));
    ct_output_text(&export->out, track->signal->kind == CT_COUNTER ? ",\"args\":{\"per second\":"
                                                                   : ",\"args\":{\"value\":");
    /* Perfetto keeps counters as doubles, and refuses integers beyond its own. */
    if (type == CT_UNSIGNED && value.i < 0)
        ct_output_real(&export->out, (double)value.u);
    else
        ct_output_value(&export->out, type, value);
    ct_output_text(&export->out, "}}");
}

/* A viewer draws a level forwards, so an interval's rate or average goes at its start. */
static void put_reading(struct ct_export *export, const struct ct_track *track,
                        const struct ct_sample *sample, const struct memory *memory)
{
    const struct ct_signal *signal = track->signal;
    const struct ct_point *last = &memory->last;
    bool has_interval = memory->has_last && sample->time_ns > last->time_ns;
    if (sample->quality == CT_MISSING)
        return;
    if (signal->kind == CT_GAUGE) {
        put_level(export, track,
                  ct_looks_back(signal) && has_interval ? last->time_ns : sample->time_ns,
                  signal->type, sample->value);
    } else if (has_interval && sample->depth != CT_BRIEF) {
        double rate =
            (double)(sample->value.u - last->value.u) / ct_seconds(sample->time_ns - last->time_ns);
        put_level(export, track, last->time_ns, CT_REAL,
                  (union ct_value){ .f = round(rate * 1000) / 1000 });
    }
}

static void put_stay(struct ct_export *export, const struct ct_track *track, int64_t until_ns)
{
    const struct memory *memory = &export->state->tracks.at[track->id];
    if (!memory->has_last)
        return;
    char *name = ct_state_name(track->def, memory->last.value.i);
    begin_event(export, 'X', lane_of(export, track, 0), memory->last.time_ns);
    put_string(&export->out, name);
    ct_output_text(&export->out, ",\"dur\":");
    ct_output_fixed(&export->out, CT_MAX(until_ns - CT_MAX(memory->last.time_ns, 0), 0), 3);
    ct_output_char(&export->out, '}');
    free(name);
}

static void put_details(struct ct_export *export, const struct ct_track *track,
                        const struct ct_sample *sample)
{
    struct ct_output *out = &export->out;
    const struct ct_place *place = ct_find_place(&export->sweep.model->catalog, sample->place);
    ct_output_text(out, ",\"args\":{\"quality\":\"");
    ct_output_text(out, ct_quality_name(sample->quality));
    ct_output_char(out, '"');
    if (sample->edge == CT_EDGE_BEGIN)
        ct_output_text(out, ",\"open\":true");
    for (size_t i = 0; i < CT_FIELDS; i++) {
        if (!track->signal->fields[i] || !sample->field[i])
            continue;
        ct_output_char(out, ',');
        put_string(out, track->signal->fields[i]);
        ct_output_char(out, ':');
        ct_output_signed(out, sample->field[i]);
    }
    if (place) {
        ct_output_text(out, ",\"origin\":");
        put_string(out, place->function);
    }
    ct_output_text(out, "}}");
}

static void put_occurrence(struct ct_export *export, const struct ct_track *track,
                           const struct ct_sample *sample)
{
    struct ct_output *out = &export->out;
    /* A span that was open at a gap has no known length, so it is an instant too. */
    bool is_slice = track->signal->kind == CT_SPAN && sample->quality != CT_MISSING;
    int64_t end_ns = sample->edge == CT_EDGE_END
                         ? sample->time_ns + CT_CLAMP(sample->value.i, 0, CT_FOREVER)
                         : export->sweep.range.to_ns;
    uint32_t lane = is_slice ? lane_for_span(export, track, sample, end_ns)
                             : lane_of(export, track, sample->tid);
    begin_event(export, is_slice ? 'X' : 'i', lane, sample->time_ns);
    if (sample->text)
        put_string(out, sample->text);
    else
        ct_output_text(out, name_of(export, track));
    ct_output_text(out, is_slice ? ",\"dur\":" : ",\"s\":\"t\"");
    if (is_slice)
        ct_output_fixed(out, CT_MAX(end_ns - CT_MAX(sample->time_ns, 0), 0), 3);
    put_details(export, track, sample);
}

static void put_gap(struct ct_export *export, const struct ct_track *track,
                    const struct ct_sample *gap)
{
    begin_event(export, 'i', lane_of(export, track, 0), gap->time_ns);
    put_string(&export->out, gap->field[0]
                                 ? ct_show("%s lost", ct_show_count(gap->field[0]).text).text
                                 : "unknown from here");
    ct_output_text(&export->out, ",\"s\":\"t\"}");
}

static bool put_sample(struct ct_sweep *sweep, const struct ct_track *track,
                       const struct ct_sample *sample)
{
    struct ct_export *export = ct_export_of(sweep);
    struct memory *memory = &export->state->tracks.at[track->id];
    bool is_gap = sample->quality == CT_MISSING && sample->edge == CT_EDGE_NONE;
    if (track->signal->kind <= CT_GAUGE)
        put_reading(export, track, sample, memory);
    else if (track->signal->kind == CT_STATE)
        put_stay(export, track, sample->time_ns);
    else if (!is_gap && sample->edge != CT_EDGE_GONE && !ct_is_process_list(track))
        put_occurrence(export, track, sample);
    if (is_gap)
        put_gap(export, track, sample);
    memory->last = ct_point_of(sample);
    memory->has_last = sample->quality != CT_MISSING;
    return !export->out.errnum;
}

static void put_milestones(struct ct_export *export)
{
    ct_milestones milestones = ct_export_milestones(export);
    ct_each(milestone, &milestones) {
        begin_event(export, 'i', 0, milestone->time_ns);
        put_string(&export->out, milestone->text);
        ct_output_text(&export->out, ",\"s\":\"g\"}");
    }
    ct_milestones_free(&milestones);
}

void ct_export_chrome(struct ct_export *export)
{
    const struct ct_catalog *catalog = &export->sweep.model->catalog;
    struct ct_export_state state = { 0 };
    ct_extend(&state.tracks, catalog->tracks.count + 1);
    export->state = &state;
    export->sweep.whole_spans = true;
    export->sweep.row = put_sample;
    ct_output_text(&export->out,
                   "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                   "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":");
    put_string(&export->out,
               ct_or(ct_run_at(catalog, export->sweep.range.from_ns)->workload, "machine"));
    ct_output_text(&export->out, "}}");
    put_milestones(export);
    ct_sweep_run(&export->sweep);
    ct_each(track, &catalog->tracks)
        if ((*track)->signal->kind == CT_STATE)
            put_stay(export, *track, export->sweep.range.to_ns);
    ct_output_text(&export->out, "\n]}\n");

    ct_each(memory, &state.tracks)
        free(memory->name);
    ct_each(lane, &state.lanes)
        ct_vec_free(&lane->ends);
    ct_vec_free(&state.tracks);
    ct_vec_free(&state.lanes);
    ct_map_fini(&state.lane_index);
    export->state = NULL;
}
