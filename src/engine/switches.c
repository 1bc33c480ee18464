#include "engine/switches.h"

#include "base/text.h"
#include "model/derive.h"

bool ct_engine_has_item(const struct ct_engine *engine, const char *source, const char *item)
{
    const struct ct_intake *intake = engine->crew ? ct_crew_find(engine->crew, source) : NULL;
    return intake && ct_map_get(&intake->item_set, ct_hash(0, item));
}

/* Whether the source is open, and can take an item back. */
static bool can_remove(const struct ct_engine *engine, const char *source)
{
    const struct ct_intake *intake = engine->crew ? ct_crew_find(engine->crew, source) : NULL;
    return intake && intake->agent->source.add && intake->agent->source.remove;
}

void ct_engine_set_item(struct ct_engine *engine, const char *source, const char *item, bool is_on)
{
    if (!engine->crew || ct_engine_has_item(engine, source, item) == is_on)
        return;
    if (!is_on && !can_remove(engine, source)) {
        ct_news_say(&engine->news, "%s cannot remove an item; switch its signals off", source);
        return;
    }
    ct_wishes *wishes = ct_settings_start_items(engine->settings, source);
    const struct ct_intake *intake = ct_crew_find(engine->crew, source);
    /* Once the user has chosen, the defaults that are running become choices too. */
    if (intake && !wishes->count)
        ct_each(running, &intake->items)
            ct_push(wishes, (struct ct_wish){ .text = ct_strdup(*running) });
    if (is_on)
        ct_wishes_add(wishes, item, NULL);
    else
        ct_wishes_remove(wishes, item);
    (is_on ? ct_crew_add : ct_crew_remove)(engine->crew, source, item);
}

void ct_engine_clear_items(struct ct_engine *engine, const char *source)
{
    const struct ct_intake *intake = engine->crew ? ct_crew_find(engine->crew, source) : NULL;
    while (can_remove(engine, source) && intake->items.count)
        ct_engine_set_item(engine, source, ct_last(&intake->items), false);
}

bool ct_engine_signal_is_on(const struct ct_engine *engine, const struct ct_def *def)
{
    return !ct_globs_match(&engine->settings->off, def->signal.name) &&
           (!def->signal.item || !can_remove(engine, def->source) ||
            ct_engine_has_item(engine, def->source, def->signal.item));
}

/* A glob that covers the signal is replaced by the names of the others that it covers. */
static void switch_on(ct_strings *off, const struct ct_catalog *catalog, const char *name)
{
    for (size_t i = off->count; i--;) {
        if (!ct_glob_match(off->at[i], name))
            continue;
        ct_each(def, &catalog->defs)
            if (ct_glob_match(off->at[i], (*def)->signal.name) &&
                !ct_streq((*def)->signal.name, name))
                ct_strings_add(off, (*def)->signal.name);
        free(off->at[i]);
        ct_erase(off, i, 1);
    }
}

void ct_engine_set_signal(struct ct_engine *engine, const struct ct_def *def, bool is_on)
{
    bool is_removable = def->signal.item && can_remove(engine, def->source);
    if (is_removable)
        ct_engine_set_item(engine, def->source, def->signal.item, is_on);
    if (is_on)
        switch_on(&engine->settings->off, &engine->model->catalog, def->signal.name);
    else if (!is_removable)
        ct_strings_add(&engine->settings->off, def->signal.name);
    if (engine->crew)
        ct_crew_apply_switches(engine->crew);
}

void ct_engine_pause(struct ct_engine *engine, bool is_paused)
{
    if (!engine->crew)
        return;
    engine->crew->is_paused = is_paused;
    ct_crew_apply_switches(engine->crew);
}

bool ct_engine_add_formula(struct ct_engine *engine, const char *text, struct ct_error *err)
{
    struct ct_model *model = engine->model;
    size_t before = model->derived.count;
    if (engine->feed == CT_FEED_FILE)
        return ct_reject(err, "open it again with -m", "a formula cannot be added to an open file");
    if (!ct_model_derive_text(model, text, err))
        return false;
    ct_model_advance(model, model->end_ns - engine->settings->interval_ns);
    if (model->derived.count > before && !ct_model_check_formulas(model, err) &&
        ct_model_drop_unbound(model))
        return false;
    if (model->derived.count > before)
        ct_strings_add(&engine->settings->formulas, text);
    return true;
}
