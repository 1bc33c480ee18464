/* CSV: long, with a row for each sample, and wide, with a column for each track. */
#include "report/export.h"

#include "base/text.h"
#include "model/figures.h"

#include <csv.h>

struct column {
    char *names;   /* long: ",SIGNAL,INSTANCE," */
    size_t length; /* of that */
    size_t index;  /* wide: its place among the tracks, from 1; 0 if it has none */
};

struct cell {
    const struct ct_track *track; /* NULL while it is empty */
    struct ct_sample sample;      /* owns its text */
};

struct ct_export_state {
    CT_VEC(struct column) columns; /* by track id */
    CT_VEC(struct cell) cells;     /* the wide row that is being gathered */
    bool has_row;
    int64_t row_ns;
};

static bool is_plain(const char *text)
{
    if (*text && strchr("=+-@ ", *text))
        return false;
    while (*text >= ' ' && *text < 0x7f && *text != '"' && *text != ',' && *text != ';')
        text++;
    return !*text;
}

/* A spreadsheet runs a cell that starts with = + - or @, unless an apostrophe comes first. Where
 * the comma is the decimal mark it splits at semicolons, so those are quoted too. */
static char *field_of(const char *text)
{
    char *clean = ct_text_clean(text);
    char first = clean[strspn(clean, " ")];
    char *field = ct_format("%s%s", first && strchr("=+-@", first) ? "'" : "", clean);
    free(clean);
    if (!strpbrk(field, "\",;") && *field != ' ')
        return field;
    size_t length = strlen(field), room = 2 * length + 3;
    char *quoted = ct_calloc(room, 1);
    csv_write(quoted, room, field, length);
    free(field);
    return quoted;
}

static void put_field(struct ct_output *out, const char *text)
{
    if (!text)
        return;
    char *field = is_plain(text) ? NULL : field_of(text);
    ct_output_text(out, ct_or(field, text));
    free(field);
}

/* ---- Long ---- */

static void put_names(struct ct_export *export, const struct ct_track *track)
{
    struct column *column = &export->state->columns.at[track->id];
    if (!column->names) {
        char *signal = field_of(track->signal->name), *instance = field_of(track->instance);
        column->names = ct_format(",%s,%s,", signal, instance);
        column->length = strlen(column->names);
        free(signal);
        free(instance);
    }
    ct_output_bytes(&export->out, column->names, column->length);
}

static bool put_sample(struct ct_sweep *sweep, const struct ct_track *track,
                       const struct ct_sample *sample)
{
    struct ct_export *export = ct_export_of(sweep);
    struct ct_output *out = &export->out;
    if (sample->edge == CT_EDGE_GONE)
        return true;
    ct_output_signed(out, sample->time_ns);
    put_names(export, track);
    if (ct_has_value(track->signal, sample))
        ct_output_value(out, track->signal->type, sample->value);
    else if (track->signal->type == CT_REAL && sample->quality != CT_MISSING)
        ct_output_text(out, "nan");
    ct_output_char(out, ',');
    put_field(out, ct_sample_label(track, sample));
    if (sample->quality == CT_MISSING && sample->field[0] > 0 && !sample->edge) {
        ct_output_signed(out, sample->field[0]);
        ct_output_text(out, " lost");
    }
    ct_output_char(out, ',');
    ct_output_text(out, ct_quality_name(sample->quality));
    ct_output_char(out, ',');
    if (sample->tid)
        ct_output_unsigned(out, sample->tid);
    ct_output_char(out, ',');
    if (sample->cpu_1)
        ct_output_unsigned(out, sample->cpu_1 - 1U);
    ct_output_char(out, ',');
    const struct ct_place *place = ct_find_place(&sweep->model->catalog, sample->place);
    put_field(out, place ? place->function : NULL);
    ct_output_char(out, '\n');
    return !out->errnum;
}

void ct_export_csv(struct ct_export *export)
{
    struct ct_export_state state = { 0 };
    ct_extend(&state.columns, export->sweep.model->catalog.tracks.count + 1);
    export->state = &state;
    export->sweep.whole_spans = true;
    export->sweep.row = put_sample;
    ct_output_text(&export->out, "time_ns,signal,instance,value,label,quality,tid,cpu,origin\n");
    ct_sweep_run(&export->sweep);
    ct_each(column, &state.columns)
        free(column->names);
    ct_vec_free(&state.columns);
    export->state = NULL;
}

/* ---- Wide ---- */

static void put_wide_row(struct ct_export *export)
{
    struct ct_export_state *state = export->state;
    struct ct_output *out = &export->out;
    if (!state->has_row)
        return;
    ct_output_signed(out, state->row_ns);
    ct_each(cell, &state->cells) {
        ct_output_char(out, ',');
        if (!cell->track)
            continue;
        const struct ct_signal *signal = cell->track->signal;
        bool is_text = signal->kind == CT_STATE || signal->kind == CT_EVENT;
        const char *label = is_text ? ct_sample_label(cell->track, &cell->sample) : NULL;
        if (label)
            put_field(out, label);
        else if (ct_has_value(signal, &cell->sample))
            ct_output_value(out, signal->type, cell->sample.value);
        free((char *)cell->sample.text);
        cell->track = NULL;
    }
    ct_output_char(out, '\n');
    state->has_row = false;
}

static bool gather_sample(struct ct_sweep *sweep, const struct ct_track *track,
                          const struct ct_sample *sample)
{
    struct ct_export *export = ct_export_of(sweep);
    struct ct_export_state *state = export->state;
    size_t index = state->columns.at[track->id].index;
    if (!index || (!ct_has_value(track->signal, sample) && !ct_sample_label(track, sample)))
        return true;
    struct cell *cell = &state->cells.at[index - 1];
    if (sample->time_ns != state->row_ns || cell->track)
        put_wide_row(export);
    *cell = (struct cell){ track, *sample };
    cell->sample.text = ct_strdup_or_null(sample->text);
    state->row_ns = sample->time_ns;
    state->has_row = true;
    return !export->out.errnum;
}

void ct_export_wide_csv(struct ct_export *export)
{
    struct ct_model *model = export->sweep.model;
    struct ct_export_state state = { 0 };
    export->sweep.whole_spans = true;
    ct_tracks tracks = ct_export_tracks(export);
    ct_extend(&state.columns, model->catalog.tracks.count + 1);
    ct_extend(&state.cells, tracks.count);
    ct_output_text(&export->out, "time_ns");
    for (size_t i = 0; i < tracks.count; i++) {
        char *title = ct_track_title(tracks.at[i]);
        ct_output_char(&export->out, ',');
        put_field(&export->out, title);
        free(title);
        state.columns.at[tracks.at[i]->id].index = i + 1;
    }
    ct_output_char(&export->out, '\n');
    export->state = &state;
    export->sweep.row = gather_sample;
    ct_sweep_run(&export->sweep);
    put_wide_row(export);
    ct_vec_free(&tracks);
    ct_vec_free(&state.columns);
    ct_vec_free(&state.cells);
    export->state = NULL;
}
