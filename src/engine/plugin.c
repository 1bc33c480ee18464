#include "engine/plugin.h"

#include "base/text.h"
#include "sources/sources.h"

#include <dlfcn.h>

#define HAS(source, member)                                                           \
    ((source)->size >= offsetof(struct ct_source, member) + sizeof(source)->member && \
     (source)->member)

const struct ct_source *ct_source_builtin(const char *name)
{
    for (const struct ct_builtin *builtin = ct_builtins; builtin->source; builtin++)
        if (strcasecmp(builtin->source->name, name) == 0)
            return builtin->source;
    return NULL;
}

static const struct ct_source *load_plugin(const char *name, struct ct_error *err)
{
    /* A bare name would be looked for among the system's libraries. */
    char *path = ct_format("%s%s", strchr(name, '/') ? "" : "./", name);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    const struct ct_source *source = library ? dlsym(library, "countertop_source") : NULL;
    if (!library)
        ct_reject(err, "check the path, and that it was built with -shared -fPIC",
                  "cannot load the plugin %s", dlerror());
    else if (!source)
        ct_reject(err, "see doc/plugins.md", "the plugin %s does not define countertop_source",
                  name);
    else if (source->version != CT_SOURCE_VERSION)
        ct_reject(err, "build it again with this countertop's source.h",
                  "the plugin %s is for version %u of the source interface, and this is version %d",
                  name, source->version, CT_SOURCE_VERSION);
    else if (!HAS(source, name) || !HAS(source, poll))
        ct_reject(err, "see doc/plugins.md", "the plugin %s lacks a size, a name or poll()", name);
    else
        return source;
    return NULL;
}

static const struct ct_source *find_builtin(const char *name, struct ct_error *err)
{
    const struct ct_source *source = ct_source_builtin(name);
    struct ct_nearest nearest = { .typed = name };
    for (const struct ct_builtin *builtin = ct_builtins; !source && builtin->source; builtin++)
        ct_nearest_offer(&nearest, builtin->source->name);
    if (!source)
        ct_reject(err, ct_nearest_remedy(&nearest, "`countertop list sources` names them"),
                  "there is no source `%s`", name);
    return source;
}

static bool add_option(const struct ct_source *source, char *part, ct_strings *options,
                       struct ct_error *err)
{
    char *equals = strchr(part, '=');
    if (equals)
        *equals = '\0';
    struct ct_nearest nearest = { .typed = ct_text_trim(part) };
    for (const struct ct_option *option = source->options; option && option->key; option++) {
        if (strcasecmp(option->key, nearest.typed) == 0) {
            if (options)
                ct_push(options,
                        ct_format("%s=%s", option->key, equals ? ct_text_trim(equals + 1) : "yes"));
            return true;
        }
        ct_nearest_offer(&nearest, option->key);
    }
    return ct_reject(err,
                     ct_nearest_remedy(&nearest, "`countertop list sources` names its options"),
                     "the source %s has no option `%s`", source->name, nearest.typed);
}

const struct ct_source *ct_source_find(const char *wish, ct_strings *options, struct ct_error *err)
{
    /* A path's slashes are not those of `pmu/a,b/`, so it is cut off before the rest is split. */
    size_t length = strcspn(wish, ",");
    char *whole = ct_strndup(wish, length), *name = ct_text_trim(whole);
    const struct ct_source *source =
        ct_ends_with(name, ".so") ? load_plugin(name, err) : find_builtin(name, err);
    ct_strings parts = { 0 };
    ct_text_split(&parts, wish + length);
    ct_each(part, &parts)
        if (source && !add_option(source, *part, options, err))
            source = NULL;
    ct_strings_free(&parts);
    free(whole);
    return source;
}

static bool check_taker(const struct ct_settings *settings, const char *name, struct ct_error *err)
{
    struct ct_nearest nearest = { .typed = name };
    ct_each(wish, &settings->sources) {
        const struct ct_source *source = ct_source_find(wish->text, NULL, err);
        if (!source)
            return false;
        if (ct_streq(source->name, name))
            return HAS(source, add) ||
                   ct_reject(err, "leave it out", "the source %s takes no items", name);
        ct_nearest_offer(&nearest, source->name);
    }
    return ct_reject(err, ct_nearest_remedy(&nearest, "load it with -s PLUGIN.so"),
                     "there is no plugin `%s`", name);
}

bool ct_plugins_check_items(const struct ct_settings *settings, struct ct_error *err)
{
    ct_each(list, &settings->plugin_items)
        if (list->items.count && !check_taker(settings, list->source, err))
            return ct_error_within(err, "%s", ct_or(list->items.at[0].where, "--add"));
    return true;
}

bool ct_source_may_match(const struct ct_source *source, const ct_strings *globs)
{
    ct_strings prefixes = { 0 };
    bool may = !globs->count || !source->prefixes;
    ct_text_split(&prefixes, ct_or(source->prefixes, ""));
    ct_each(prefix, &prefixes)
        ct_each(glob, globs) {
            size_t literal = strcspn(*glob, "*?"), length = strlen(*prefix);
            may |= (literal >= length || (*glob)[literal]) &&
                   strncmp(*glob, *prefix, CT_MIN(literal, length)) == 0;
        }
    ct_strings_free(&prefixes);
    return may;
}
