#include "cli/headless.h"

#include "base/text.h"
#include "base/units.h"
#include "engine/listing.h"
#include "engine/plugin.h"
#include "sources/sources.h"
#include "tui/keys.h"

/* The first columns are padded, and the last runs on. Any may be NULL. */
static void print_row(const char *name, int name_width, const char *detail, int detail_width,
                      const char *help)
{
    ct_text_print(stdout, name);
    if (detail && (*detail || help)) {
        printf("%*s", CT_MAX(name_width - ct_text_width(name), 0) + 2, "");
        ct_text_print(stdout, detail);
    }
    if (help && *help) {
        printf(
            "%*s",
            CT_MAX(detail ? detail_width - ct_text_width(detail) : name_width - ct_text_width(name),
                   0) +
                2,
            "");
        ct_text_print(stdout, help);
    }
    putchar('\n');
}

static void print_source(const struct ct_source *source, const char *pattern)
{
    if (!ct_text_matches(pattern, source->name))
        return;
    print_row(source->name, 14, NULL, 0, source->help);
    for (const struct ct_option *option = source->options; option && option->key; option++)
        print_row(ct_show("  %s=", option->key).text, 14, NULL, 0, option->help);
}

static bool list_sources(struct ct_settings *settings, const char *pattern, struct ct_error *err)
{
    for (const struct ct_builtin *builtin = ct_builtins; builtin->source; builtin++)
        print_source(builtin->source, pattern);
    ct_each(wish, &settings->sources) {
        const struct ct_source *source = ct_source_find(wish->text, NULL, err);
        if (!source)
            return false;
        if (source != ct_source_builtin(source->name))
            print_source(source, pattern);
    }
    return true;
}

/* A source takes the pattern for plain text, so it must not see a glob. */
static const char *hint_for(const char *pattern)
{
    return strpbrk(pattern, "*?") ? "" : pattern;
}

static bool list_offers(const struct ct_settings *settings, const char *source, const char *pattern,
                        struct ct_error *err)
{
    /* Functions are chosen by a pattern of their own, which only their source can match. */
    bool is_exact = ct_streq(source, "calls");
    struct ct_listing *listing = ct_listing_start(settings, source, (pid_t)settings->pid,
                                                  is_exact ? pattern : hint_for(pattern), SIZE_MAX);
    const struct ct_error *problem;
    const ct_offers *offers = ct_listing_result(listing, true, &problem);
    bool has_values = ct_streq(source, "watch") && (settings->pid || settings->sources.count);
    ct_each(offer, offers)
        if (is_exact || ct_text_matches(pattern, offer->item))
            print_row(offer->item, 32, has_values ? ct_or(offer->detail, "") : offer->detail, 12,
                      offer->help);
    if (problem)
        *err = *problem;
    ct_listing_free(listing);
    return !problem;
}

/* Each as --add would take it. */
static bool print_items(struct ct_listing *listing, const char *pattern, struct ct_error *err)
{
    const struct ct_error *problem;
    const ct_offers *offers = ct_listing_result(listing, true, &problem);
    ct_each(offer, offers) {
        if (!ct_text_matches(pattern, offer->item))
            continue;
        char *name = ct_format("%s:%s", ct_listing_source(listing), offer->item);
        print_row(name, 32, offer->detail, 12, offer->help);
        free(name);
    }
    if (problem)
        *err = *problem;
    return !problem;
}

static bool list_items(struct ct_settings *settings, const char *pattern, struct ct_error *err)
{
    bool ok = true, has_list = false;
    ct_each(wish, &settings->sources) {
        ok &= ct_source_find(wish->text, NULL, err) != NULL;
        struct ct_listing *listing =
            ct_listing_start_plugin(settings, wish->text, (pid_t)settings->pid, hint_for(pattern));
        has_list |= listing != NULL;
        ok &= !listing || print_items(listing, pattern, err);
        ct_listing_free(listing);
    }
    return ok && (has_list || ct_reject(err, "give -s PLUGIN.so, for one that has list()",
                                        "no plugin offers items"));
}

static bool list_events(struct ct_settings *settings, const char *pattern, struct ct_error *err)
{
    return list_offers(settings, "perf", pattern, err);
}

static bool list_variables(struct ct_settings *settings, const char *pattern, struct ct_error *err)
{
    if (!settings->pid && !settings->elf)
        return ct_reject(err, "give -p PID or --elf FILE", "whose variables?");
    return list_offers(settings, "watch", pattern, err);
}

static bool list_sampled(const struct ct_settings *settings, const char *pattern,
                         struct ct_error *err)
{
    struct ct_opened opened;
    if (!ct_open_range(&opened, settings->in, settings, true, err))
        return false;
    struct ct_model *model = opened.recording->model;
    struct ct_map listed = { 0 };
    char *area = (char *)pattern;
    bool ok = ct_focus_set(&model->focus, &(ct_strings){ &area, 1, 0 }, NULL, err);
    ct_each(place, &model->catalog.places) {
        struct ct_location location = { place->function, ct_or(place->module, ""),
                                        .file = place->file };
        uint64_t key = ct_hash(ct_hash(0, location.module), ct_or(location.function, ""));
        if (!ok || !place->module || ct_streq(place->module, CT_THREAD_MODULE) ||
            ct_map_get(&listed, key) || !ct_focus_has_frame(&model->focus, &location))
            continue;
        print_row(place->function, 32, place->module, 12, NULL);
        ct_map_put(&listed, key, 1);
    }
    ok = ok && (listed.count ||
                ct_reject(err, "", "no function in %s matches `%s`", settings->in, pattern));
    ct_map_fini(&listed);
    ct_recording_close(opened.recording);
    return ok;
}

static bool list_functions(struct ct_settings *settings, const char *pattern, struct ct_error *err)
{
    return settings->in ? list_sampled(settings, pattern, err)
                        : list_offers(settings, "calls", pattern, err);
}

static void print_signals(const struct ct_catalog *catalog, const char *pattern)
{
    ct_tracks firsts = ct_search_signals(catalog, pattern);
    ct_each(it, &firsts) {
        const struct ct_def *def = (*it)->def;
        struct ct_shown detail = ct_show("%-8s %-4s %zu", ct_kind_name(def->signal.kind),
                                         ct_or(def->signal.unit, ""), def->tracks.count);
        print_row(def->signal.name, 24, detail.text, 18, def->signal.help);
    }
    ct_vec_free(&firsts);
}

static bool list_signals(struct ct_settings *settings, const char *pattern, struct ct_error *err)
{
    if (settings->in) {
        struct ct_opened opened;
        bool ok = ct_open_range(&opened, settings->in, settings, true, err);
        if (ok)
            print_signals(&opened.recording->model->catalog, pattern);
        ct_recording_close(opened.recording);
        return ok;
    }
    /* Sources declare their signals as they find them, so the way to know is to run them. */
    struct ct_engine *engine = ct_engine_new(settings, CT_TO_RECORD);
    bool ok = ct_engine_start(engine, err);
    ct_engine_finish(engine);
    if (ok)
        print_signals(&engine->model->catalog, pattern);
    ct_engine_free(engine);
    return ok;
}

static bool list_snapshots(struct ct_settings *settings, const char *pattern, struct ct_error *err)
{
    struct ct_opened opened;
    if (!settings->in)
        return ct_reject(err, "give --in FILE", "whose snapshots?");
    if (!ct_open_range(&opened, settings->in, settings, true, err))
        return false;
    ct_each(note, &opened.recording->model->catalog.notes)
        if (note->kind == CT_SNAPSHOT && ct_text_matches(pattern, note->name))
            print_row(note->name, 16, ct_show_clock(note->time_ns, 3).text, 12, note->text);
    ct_recording_close(opened.recording);
    return true;
}

static bool list_keys(struct ct_settings *settings, const char *pattern, struct ct_error *err)
{
    (void)settings;
    if (*pattern)
        return ct_reject(err, "leave it out", "the list of keys takes no pattern");
    ct_keys_print(stdout);
    return true;
}

static const struct {
    const char *name;
    bool (*list)(struct ct_settings *settings, const char *pattern, struct ct_error *err);
} subjects[] = {
    { "sources", list_sources },     { "signals", list_signals },
    { "events", list_events },       { "variables", list_variables },
    { "functions", list_functions }, { "snapshots", list_snapshots },
    { "items", list_items },         { "keys", list_keys },
};

int ct_command_list(struct ct_invocation *invocation)
{
    const ct_strings *operands = &invocation->operands;
    struct ct_nearest nearest = { .typed = operands->count ? operands->at[0] : "" };
    struct ct_error err;
    for (size_t i = 0; i < CT_COUNT(subjects) && operands->count <= 2; i++) {
        if (ct_streq(nearest.typed, subjects[i].name))
            return subjects[i].list(&invocation->settings,
                                    operands->count > 1 ? operands->at[1] : "", &err)
                       ? 0
                       : ct_complain(&err);
        ct_nearest_offer(&nearest, subjects[i].name);
    }
    ct_reject(&err,
              ct_nearest_remedy(
                  &nearest,
                  "list sources, signals, events, variables, functions, items, snapshots or keys"),
              operands->count > 2 ? "list takes one pattern; quote it" : "list what?");
    return ct_complain(&err);
}
