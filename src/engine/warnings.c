#include "engine/warnings.h"

/* A problem must last this long. Behind `env` or `sh -c` a variable is missing for a moment. */
#define LASTING_NS (500 * CT_MS)

void ct_warnings_start(struct ct_engine *engine)
{
    ct_each(intake, &engine->crew->intakes)
        if (engine->purpose == CT_TO_RECORD && (*intake)->is_asked_for)
            ct_strings_add(&engine->warnings.sources, (*intake)->name);
    ct_warnings_tend(engine, false);
}

static bool is_untold(const struct ct_engine *engine, const struct ct_status *status)
{
    return status->cause && status->revision > engine->warnings.told &&
           ct_strings_find(&engine->warnings.sources, status->source) >= 0;
}

static void tell_up_to(struct ct_engine *engine, uint64_t revision)
{
    ct_each(status, &engine->model->catalog.statuses) {
        if (!is_untold(engine, status) || status->revision > revision)
            continue;
        struct ct_error problem;
        ct_fail(&problem, ct_or(status->remedy, ""), "%s: %s", status->source, status->cause);
        ct_news_problem(&engine->news, &problem);
    }
    engine->warnings.told = revision;
    engine->warnings.due_ns = 0;
}

void ct_warnings_tend(struct ct_engine *engine, bool is_over)
{
    const struct ct_catalog *catalog = &engine->model->catalog;
    if (is_over || ct_now_ns() >= ct_warnings_due_ns(engine))
        tell_up_to(engine, is_over ? catalog->revision : engine->warnings.seen);
    ct_each(status, &catalog->statuses)
        if (!engine->warnings.due_ns && is_untold(engine, status)) {
            engine->warnings.seen = catalog->revision;
            engine->warnings.due_ns = ct_now_ns() + LASTING_NS;
        }
}

int64_t ct_warnings_due_ns(const struct ct_engine *engine)
{
    return engine->warnings.due_ns ? engine->warnings.due_ns : CT_FOREVER;
}
