#include "sources/perf/sets.h"

#include "base/ini.h"
#include "base/text.h"
#include "sources/ratio.h"

#include <ctype.h>

CT_EMBED(ct_builtin_event_sets, "src/sources/perf/sets.ini");

struct loader {
    struct ct_ini_reader reader;
    struct ct_event_sets *sets;
};

struct ct_event_set *ct_event_sets_find(const struct ct_event_sets *sets, const char *name)
{
    ct_each(set, &sets->sets)
        if (strcasecmp(set->name, name) == 0)
            return set;
    return NULL;
}

static void find_events(const char *formula, ct_strings *events)
{
    static const char prefix[] = "perf.";
    for (const char *at = formula; *at;) {
        bool quoted = *at == '`';
        const char *start = at + quoted, *end = start;
        while (*end && (quoted ? *end != '`' : isalnum((uint8_t)*end) || strchr("._", *end)))
            end++;
        if (ct_starts_with(start, prefix))
            ct_push(events,
                    ct_strndup(start + strlen(prefix), (size_t)(end - start) - strlen(prefix)));
        at = *end && (quoted || end == at) ? end + 1 : end;
    }
}

static bool add_ratio(struct ct_event_sets *sets, const char *text, struct ct_error *err)
{
    char *copy = ct_strdup(text);
    struct ct_ratio_parts parts = ct_ratio_split(copy);
    struct ct_ratio ratio = { 0 };
    if (parts.formula && *parts.name)
        find_events(parts.formula, &ratio.events);
    if (ratio.events.count) {
        ratio.name = ct_strdup(parts.name);
        ratio.unit = ct_strdup_or_null(parts.unit);
        ratio.formula = ct_strdup(parts.formula);
        ct_push(&sets->ratios, ratio);
    }
    free(copy);
    return ratio.events.count ||
           ct_reject(err, "write it as in `ratio = ipc = perf.instructions / perf.cycles`",
                     "a ratio needs a name and a formula over perf events");
}

static bool on_entry(struct ct_ini_reader *reader, const char *section, const char *key,
                     const char *value, struct ct_error *err)
{
    struct ct_event_sets *sets = ct_container_of(reader, struct loader, reader)->sets;
    if (!*section)
        return ct_reject(err, "put the set's [name] above it", "`%s` is in no set", key);
    struct ct_event_set *set = ct_event_sets_find(sets, section);
    if (!set) {
        set = ct_push(&sets->sets, (struct ct_event_set){ .name = ct_strdup(section) });
        ct_strings_add(&sets->names, section);
    }
    if (ct_streq(key, "help")) {
        ct_replace(&set->help, value);
    } else if (ct_streq(key, "events")) {
        ct_text_split(&set->events, value);
    } else if (ct_streq(key, "extra")) {
        ct_text_split(&set->extras, value);
    } else if (ct_streq(key, "ratio")) {
        return add_ratio(sets, value, err);
    } else {
        static const char *const keys[] = { "help", "events", "extra", "ratio" };
        struct ct_nearest nearest = { .typed = key };
        for (size_t i = 0; i < CT_COUNT(keys); i++)
            ct_nearest_offer(&nearest, keys[i]);
        return ct_reject(err, ct_nearest_remedy(&nearest, "use help, events, extra or ratio"),
                         "a set has no key `%s`", key);
    }
    return true;
}

bool ct_event_sets_load(struct ct_event_sets *sets, const char *path, struct ct_error *err)
{
    *sets = (struct ct_event_sets){ 0 };
    struct loader loader = { .reader.entry = on_entry, .sets = sets };
    return ct_ini_read_layers(&loader.reader, "sets", ct_builtin_event_sets, path, err);
}

void ct_event_sets_fini(struct ct_event_sets *sets)
{
    ct_each(set, &sets->sets) {
        free(set->name);
        free(set->help);
        ct_strings_free(&set->events);
        ct_strings_free(&set->extras);
    }
    ct_each(ratio, &sets->ratios) {
        free(ratio->name);
        free(ratio->unit);
        free(ratio->formula);
        ct_strings_free(&ratio->events);
    }
    ct_vec_free(&sets->sets);
    ct_vec_free(&sets->ratios);
    ct_strings_free(&sets->names);
}
