/*
 * Value change dumps (IEEE 1364, clause 18), for waveform viewers. Each signal is a scope, and each
 * instance a variable in it. States use GTKWave's `string` type, so that their labels show.
 */
#include "model/boundary.h"
#include "report/document.h"
#include "report/export.h"

#include <ctype.h>
#include <math.h>

struct wire {
    char code[8]; /* empty if the track has no variable */
};

struct ct_export_state {
    struct wire *wires; /* by track id */
    int64_t time_ns;
};

/* Codes are made of letters only, so that none looks like a keyword or a time. */
static struct wire wire_numbered(size_t number)
{
    struct wire wire = { "" };
    size_t length = 0;
    do
        wire.code[length++] = (char)(number % 52 < 26 ? 'a' + number % 52 : 'A' + number % 52 - 26);
    while (number /= 52);
    return wire;
}

/* Words end at white space, and viewers take dots, brackets and colons for structure. */
static char *word_of(const char *text)
{
    char *word = ct_strndup(*text ? text : "_", 200);
    for (char *c = word; *c; c++)
        if ((uint8_t)*c > 0x7f || !(isalnum((uint8_t)*c) || *c == '-'))
            *c = '_';
    return word;
}

/* Two names that give one word are told apart by their ids. */
static void put_name(struct ct_output *out, struct ct_map *taken, uint64_t scope, const char *text,
                     uint32_t id)
{
    char *word = word_of(text);
    uint64_t key = ct_hash(scope, word);
    ct_output_text(out, word);
    if (ct_map_get(taken, key))
        ct_output_text(out, ct_show("__%u", id).text);
    ct_map_put(taken, key, 1);
    free(word);
}

static const char *type_of(const struct ct_signal *signal)
{
    if (signal->kind == CT_STATE)
        return "string 1";
    if (signal->kind == CT_EVENT)
        return "event 1";
    if (signal->kind == CT_SPAN)
        return "wire 16";
    return signal->type == CT_REAL     ? "real 64"
           : signal->type == CT_SIGNED ? "integer 64"
                                       : "wire 64";
}

static void put_definitions(struct ct_export *export, const ct_tracks *tracks)
{
    struct ct_output *out = &export->out;
    struct ct_map taken = { 0 };
    ct_output_text(out, "$version Countertop $end\n$timescale 1ns $end\n"
                        "$scope module countertop $end\n");
    for (size_t i = 0; i < tracks->count; i++) {
        const struct ct_track *track = tracks->at[i];
        if (!i || tracks->at[i - 1]->def != track->def) {
            ct_output_text(out, "$scope module ");
            put_name(out, &taken, 0, track->signal->name, track->def->id);
            ct_output_text(out, " $end\n");
        }
        struct wire wire = export->state->wires[track->id] = wire_numbered(i);
        ct_output_text(out, ct_show("$var %s %s ", type_of(track->signal), wire.code).text);
        put_name(out, &taken, track->def->id, track->instance, track->id);
        ct_output_text(out, " $end\n");
        if (i + 1 == tracks->count || tracks->at[i + 1]->def != track->def)
            ct_output_text(out, "$upscope $end\n");
    }
    ct_output_text(out, "$upscope $end\n$enddefinitions $end\n");
    ct_map_fini(&taken);
}

static void put_bits(struct ct_output *out, uint64_t bits)
{
    char digits[65] = { 'b' };
    size_t length = 1;
    for (int bit = 63 - __builtin_clzll(bits | 1); bit >= 0; bit--)
        digits[length++] = (char)('0' + (bits >> bit & 1));
    ct_output_bytes(out, digits, length);
}

static void put_change(struct ct_export *export, const struct ct_track *track,
                       struct ct_point point)
{
    struct ct_output *out = &export->out;
    const struct ct_signal *signal = track->signal;
    bool is_known = point.quality != CT_MISSING;
    if (signal->kind == CT_EVENT) {
        ct_output_char(out, '1');
    } else if (signal->kind == CT_STATE) {
        char *name = ct_state_name(track->def, point.value.i), *word = word_of(name);
        ct_output_char(out, 's');
        ct_output_text(out, is_known ? word : "?");
        free(word);
        free(name);
    } else if (signal->type == CT_REAL) {
        ct_output_char(out, 'r');
        ct_output_real(out, is_known ? point.value.f : NAN);
    } else if (is_known) {
        put_bits(out, signal->kind == CT_SPAN ? point.depth : point.value.u);
    } else {
        ct_output_text(out, "bx");
    }
    ct_output_text(out, signal->kind == CT_EVENT ? "" : " ");
    ct_output_text(out, export->state->wires[track->id].code);
    ct_output_char(out, '\n');
}

static void put_time(struct ct_export *export, int64_t time_ns)
{
    if (time_ns <= export->state->time_ns)
        return;
    export->state->time_ns = time_ns;
    ct_output_char(&export->out, '#');
    ct_output_signed(&export->out, time_ns);
    ct_output_char(&export->out, '\n');
}

static bool put_sample(struct ct_sweep *sweep, const struct ct_track *track,
                       const struct ct_sample *sample)
{
    struct ct_export *export = ct_export_of(sweep);
    bool is_no_event =
        track->signal->kind == CT_EVENT && (sample->quality == CT_MISSING || sample->time_ns < 0);
    bool is_in_dumpvars = sample->time_ns <= sweep->range.from_ns;
    if (*export->state->wires[track->id].code && !is_no_event && !is_in_dumpvars) {
        put_time(export, sample->time_ns);
        put_change(export, track, ct_point_of(sample));
    }
    return !export->out.errnum;
}

static struct ct_point get_initial_point(const struct ct_sweep *sweep, const struct ct_track *track)
{
    struct ct_point point;
    struct ct_sample sample;
    if (track->signal->kind == CT_SPAN)
        return ct_query_point(sweep->model, track, sweep->range.from_ns, &point)
                   ? point
                   : (struct ct_point){};
    struct ct_boundary start = ct_query_boundary(sweep->model, track, sweep->range.from_ns);
    ct_boundary_get_start(&start, track->signal, &sample);
    return ct_point_of(&sample);
}

void ct_export_vcd(struct ct_export *export)
{
    struct ct_sweep *sweep = &export->sweep;
    struct ct_export_state state = { .time_ns = -1 };
    ct_tracks tracks = ct_export_tracks(export);
    state.wires = ct_calloc(sweep->model->catalog.tracks.count + 1, sizeof *state.wires);
    export->state = &state;
    put_definitions(export, &tracks);
    put_time(export, CT_MAX(sweep->range.from_ns, 0));
    ct_output_text(&export->out, "$dumpvars\n");
    ct_each(track, &tracks)
        if ((*track)->signal->kind != CT_EVENT)
            put_change(export, *track, get_initial_point(sweep, *track));
    ct_output_text(&export->out, "$end\n");
    sweep->row = put_sample;
    ct_sweep_run(sweep);
    put_time(export, sweep->range.to_ns);
    ct_vec_free(&tracks);
    free(state.wires);
    export->state = NULL;
}
