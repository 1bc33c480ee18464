/* A plain-text log for bug reports: the report, and then everything that happened at an instant. */
#include "model/families.h"
#include "report/export.h"
#include "report/moments.h"
#include "report/processes.h"
#include "report/report.h"

struct ct_export_state {
    ct_milestones milestones;
    size_t next;
};

static void begin_line(struct ct_output *out, int64_t time_ns)
{
    ct_output_char(out, '[');
    ct_output_text(out, ct_show_clock(time_ns, 6).text);
    ct_output_text(out, "] ");
}

static void put_milestones(struct ct_export *export, int64_t before_ns)
{
    struct ct_export_state *state = export->state;
    for (; state->next < state->milestones.count; state->next++) {
        const struct ct_milestone *milestone = &state->milestones.at[state->next];
        if (milestone->time_ns >= before_ns)
            return;
        begin_line(&export->out, milestone->time_ns);
        ct_output_text(&export->out, "--- ");
        ct_output_clean(&export->out, milestone->text);
        ct_output_char(&export->out, '\n');
    }
}

static void put_news(struct ct_output *out, const struct ct_track *track,
                     const struct ct_sample *sample)
{
    const struct ct_signal *signal = track->signal;
    const char *label = ct_sample_label(track, sample);
    if (sample->quality == CT_MISSING && !sample->edge) {
        ct_output_text(out, sample->field[0] ? ct_show_count(sample->field[0]).text : "unknown");
        ct_output_text(out, sample->field[0] ? " lost" : " from here");
    } else if (signal->kind == CT_SPAN && sample->edge == CT_EDGE_END) {
        ct_output_text(out, "began, and took ");
        ct_output_text(out, ct_show_duration(sample->value.i).text);
    } else if (signal->kind == CT_SPAN) {
        ct_output_text(out, "began, and was not seen to end");
    } else {
        if (ct_is_log(signal) && sample->value.u <= 4)
            ct_output_text(out, ct_show("%s: ", ct_priority_name(sample->value.u)).text);
        if (label)
            ct_output_clean(out, label);
        else
            ct_output_value(out, signal->type, sample->value);
    }
}

static bool put_sample(struct ct_sweep *sweep, const struct ct_track *track,
                       const struct ct_sample *sample)
{
    struct ct_export *export = ct_export_of(sweep);
    struct ct_output *out = &export->out;
    bool is_reading = track->signal->kind <= CT_GAUGE || ct_is_process_list(track);
    is_reading |= (track->signal->flags & CT_PROFILE) != 0;
    if (sample->edge == CT_EDGE_GONE || (is_reading && sample->quality != CT_MISSING))
        return true;
    put_milestones(export, sample->time_ns + 1);
    begin_line(out, sample->time_ns);
    char *title = ct_track_title(track);
    ct_output_clean(out, title);
    free(title);
    ct_output_text(out, ": ");
    put_news(out, track, sample);
    const struct ct_place *place = ct_find_place(&sweep->model->catalog, sample->place);
    if (place) {
        ct_output_text(out, ", in ");
        ct_output_clean(out, place->function);
    }
    if (sample->tid)
        ct_output_text(out, ct_show(" (thread %u)", sample->tid).text);
    ct_output_char(out, '\n');
    return !out->errnum;
}

void ct_export_log(struct ct_export *export)
{
    char *report;
    size_t length;
    FILE *memory = open_memstream(&report, &length);
    if (!memory)
        abort();
    ct_report_print(memory, export->sweep.model, export->sweep.range, CT_AS_TEXT);
    fclose(memory);
    ct_output_bytes(&export->out, report, length);
    free(report);
    ct_output_text(&export->out, "\nTimeline\n");

    struct ct_export_state state = { .milestones = ct_export_milestones(export) };
    export->state = &state;
    export->sweep.whole_spans = true;
    export->sweep.row = put_sample;
    ct_sweep_run(&export->sweep);
    put_milestones(export, INT64_MAX);
    ct_milestones_free(&state.milestones);
    export->state = NULL;
}
