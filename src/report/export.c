#include "report/export.h"

#include "report/processes.h"
#include "report/report.h"

#include <math.h>

ct_tracks ct_export_tracks(struct ct_export *export)
{
    ct_tracks tracks = { 0 };
    ct_each(track, &export->sweep.model->catalog.tracks) {
        struct ct_figures figures =
            ct_query_figures(export->sweep.model, *track, export->sweep.range);
        if (figures.exists && !ct_is_process_list(*track) &&
            !ct_sweep_skips(&export->sweep, *track))
            ct_push(&tracks, *track);
        ct_figures_fini(&figures);
    }
    ct_sort(&tracks, ct_track_order);
    return tracks;
}

static int earliest_first(const void *left, const void *right)
{
    const struct ct_milestone *a = left, *b = right;
    return a->time_ns != b->time_ns ? ct_order(a->time_ns, b->time_ns) : strcmp(a->text, b->text);
}

ct_milestones ct_export_milestones(const struct ct_export *export)
{
    const struct ct_catalog *catalog = &export->sweep.model->catalog;
    ct_milestones list = { 0 };
    ct_each(run, &catalog->runs)
        if (ct_range_holds(export->sweep.range, run->start_ns))
            ct_push(&list, (struct ct_milestone){
                               run->start_ns,
                               ct_format("run %td begins%s%s", run - catalog->runs.at + 1,
                                         run->wall_ns ? ", " : "",
                                         run->wall_ns ? ct_show_date(run->wall_ns).text : "") });
    ct_each(note, &catalog->notes)
        if (ct_range_holds(export->sweep.range, note->time_ns))
            ct_push(&list,
                    (struct ct_milestone){
                        note->time_ns,
                        ct_format("%s %s%s%s", note->kind == CT_SNAPSHOT ? "snapshot" : "finding",
                                  note->name, note->text ? ": " : "", ct_or(note->text, "")) });
    ct_sort(&list, earliest_first);
    return list;
}

void ct_milestones_free(ct_milestones *milestones)
{
    ct_each(milestone, milestones)
        free(milestone->text);
    ct_vec_free(milestones);
}

bool ct_has_value(const struct ct_signal *signal, const struct ct_sample *sample)
{
    return sample->quality != CT_MISSING &&
           (signal->kind != CT_SPAN || sample->edge == CT_EDGE_END) &&
           (signal->kind != CT_STATE || sample->value.i != CT_POOLED) &&
           (signal->type != CT_REAL || !isnan(sample->value.f));
}

const char *ct_sample_label(const struct ct_track *track, const struct ct_sample *sample)
{
    enum ct_kind kind = track->signal->kind;
    bool may_have_label = kind == CT_STATE || (kind == CT_GAUGE && track->def->labels.count);
    if (sample->text || sample->quality == CT_MISSING || !may_have_label)
        return sample->text;
    return ct_find_label(track->def, sample->value.i);
}
