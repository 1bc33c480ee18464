#include "engine/snapshots.h"

#include "base/units.h"

/* Saving the latest snapshot that a source took saves those before it too. */
void ct_engine_save_requested_snapshots(struct ct_engine *engine)
{
    char **name = &engine->crew->depot.unsaved_snapshot;
    if (!*name)
        return;
    engine->snapshot_taken_ns = ct_now_ns();
    ct_recorder_save(&engine->recorder, *name);
    ct_replace(name, NULL);
}

struct ct_note *ct_engine_mark_snapshot(struct ct_engine *engine, const char *name)
{
    if (engine->crew)
        ct_crew_poll_now(engine->crew);
    engine->snapshot_taken_ns = ct_now_ns();
    return ct_catalog_add_note(&engine->model->catalog, CT_SNAPSHOT, engine->model->end_ns, name,
                               NULL);
}

void ct_engine_snapshot(struct ct_engine *engine, const char *name, int64_t time_ns)
{
    if (engine->feed != CT_FEED_FILE) {
        ct_recorder_save(&engine->recorder, ct_engine_mark_snapshot(engine, name)->name);
        return;
    }
    const struct ct_note *note =
        ct_catalog_add_note(&engine->model->catalog, CT_SNAPSHOT, time_ns, name, NULL);
    struct ct_error err;
    if (ct_recording_annotate(engine->path, ct_show("%lldns", (long long)time_ns).text, note->name,
                              NULL, &err)) {
        ct_news_say(&engine->news, "snapshot saved as %s@%s", engine->path, note->name);
    } else {
        ct_recorder_report_unsaved(&engine->recorder, note->name, &err);
    }
}

void ct_engine_annotate(struct ct_engine *engine, struct ct_note *note, const char *name,
                        const char *text)
{
    struct ct_error err;
    if (engine->feed == CT_FEED_FILE &&
        !ct_recording_annotate(engine->path, note->name, name, text, &err))
        ct_recorder_report_unsaved(&engine->recorder, ct_or(name, note->name), &err);
    ct_catalog_edit_note(&engine->model->catalog, note, name, text);
    if (engine->feed != CT_FEED_FILE)
        ct_recorder_save(&engine->recorder, note->name);
}
