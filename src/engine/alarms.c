#include "engine/alarms.h"

#include "base/units.h"

/* Without a recording each snapshot is a file with all the history in it. */
#define MOST_FILES 20

bool ct_alarms_start(struct ct_engine *engine, struct ct_error *err)
{
    struct ct_brief brief = ct_settings_brief(engine->settings);
    /* A stream brings the findings of the built-in rules with it. */
    return (engine->feed == CT_FEED_STREAM && ct_brief_is_empty(&brief)) ||
           ct_diagnosis_start(engine->model, &brief, -CT_FOREVER, err);
}

/* As many whole pieces of a finding as a message has room for. */
static int brief_length(const char *text)
{
    enum {
        ROOM = 340
    };
    size_t length = strlen(text);
    for (const char *at = text;
         strlen(text) > ROOM && (at = strstr(at, CT_FINDING_BREAK)) && at < text + ROOM; at++)
        length = (size_t)(at - text);
    return (int)CT_MIN(length, ROOM);
}

static void announce(struct ct_engine *engine)
{
    const struct ct_catalog *catalog = &engine->model->catalog;
    while (engine->alarms.notes_seen < catalog->notes.count) {
        const struct ct_note *note = &catalog->notes.at[engine->alarms.notes_seen++];
        if (note->kind != CT_FINDING)
            continue;
        bool is_grave = ct_finding_is_grave(note);
        if (engine->crew)
            engine->crew->depot.is_urgent |= is_grave;
        /* `stat` is about to print its report, which starts with them. */
        if (engine->purpose == CT_TO_TOTAL && !engine->crew)
            continue;
        const char *text = ct_or(note->text, "");
        int length = brief_length(text);
        ct_news_say(&engine->news, "%s at %s: %.*s%s", note->name,
                    ct_show_clock(note->time_ns, 3).text, length, text,
                    text[length] ? "; ..." : "");
        ct_last(&engine->news.messages).is_problem = is_grave;
    }
}

static void save(struct ct_engine *engine, size_t snapshot)
{
    const char *name = engine->model->catalog.notes.at[snapshot].name;
    if (engine->recorder.writer || engine->alarms.files++ < MOST_FILES) {
        ct_recorder_save(&engine->recorder, name);
    } else if (engine->alarms.files == MOST_FILES + 1) {
        struct ct_error problem;
        ct_fail(&problem, "record with -o FILE to keep them all",
                "triggers have saved %d files, so snapshots from %s on are not saved", MOST_FILES,
                name);
        ct_news_problem(&engine->news, &problem);
        engine->recorder.has_unsaved_snapshot = true;
    }
}

unsigned ct_alarms_tend(struct ct_engine *engine, bool is_over)
{
    struct ct_model *model = engine->model;
    unsigned events = 0;
    size_t latest = 0;
    announce(engine);
    for (struct ct_firing firing;
         model->diagnosis &&
         ct_diagnosis_take_firing(model->diagnosis, is_over ? CT_FOREVER : model->end_ns,
                                  &firing);) {
        latest = firing.snapshot + 1;
        if (firing.sequel == CT_THEN_HOLD)
            engine->alarms.hold_ns = firing.time_ns;
        events |= firing.sequel == CT_THEN_HOLD   ? CT_ASKED_TO_HOLD
                  : firing.sequel == CT_THEN_STOP ? CT_ASKED_TO_END
                                                  : 0;
    }
    /* Saving the latest saves those before it too. */
    if (latest)
        save(engine, latest - 1);
    return events;
}

int64_t ct_alarms_due_ns(const struct ct_engine *engine)
{
    const struct ct_diagnosis *diagnosis = engine->model->diagnosis;
    return engine->crew && diagnosis && ct_diagnosis_is_eager(diagnosis)
               ? ct_engine_next_beat(engine, ct_now_ns(), engine->settings->interval_ns)
               : CT_FOREVER;
}
