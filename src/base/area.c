#include "base/area.h"

#include <fnmatch.h>

/* The `]` that closes the set that opens here, or NULL. */
static const char *set_end(const char *open)
{
    const char *first = open + 1 + (open[1] == '!');
    return *first ? strchr(first + 1, ']') : NULL;
}

static char *to_fnmatch(const char *pattern)
{
    ct_bytes glob = { 0 };
    for (const char *c = pattern; *c; c++) {
        const char *last = *c == '[' ? ct_or(set_end(c), c) : c;
        if (*c == '#')
            ct_append(&glob, "[0-9]", strlen("[0-9]"));
        else
            ct_append(&glob, c, (size_t)(last - c) + 1);
        c = last;
    }
    ct_push(&glob, 0);
    return (char *)glob.at;
}

/* The colon after WHERE, which is not half of a `::`. */
static const char *find_colon(const char *text)
{
    for (const char *c = text; *c; c++) {
        if (*c == '[')
            c = ct_or(set_end(c), c);
        else if (*c == ':' && *++c != ':')
            return c - 1;
    }
    return NULL;
}

static bool names_a_file(const char *text)
{
    static const char *const endings[] = { ".c", ".cc", ".cpp", ".h", ".rs", ".go", ".so" };
    for (size_t i = 0; i < CT_COUNT(endings); i++)
        if (ct_ends_with(text, endings[i]))
            return true;
    return strstr(text, ".so.") || *text == '/' || ct_starts_with(text, "./");
}

bool ct_area_init(struct ct_area *area, const char *text, struct ct_error *err)
{
    const char *colon = find_colon(text);
    size_t where_length = colon ? (size_t)(colon - text) : names_a_file(text) ? strlen(text) : 0;
    const char *names = text + where_length + !!colon;
    *area = (struct ct_area){ .names = ct_strdup(*names ? names : "*") };
    area->glob = to_fnmatch(area->names);
    if (where_length) {
        area->where = ct_strndup(text, where_length);
        area->places = to_fnmatch(area->where + (ct_starts_with(text, "./") ? 2 : 0));
    }
    const char *open = strrchr(text, '[');
    return !open || strchr(open, ']') ||
           ct_reject(err, "a set looks like [a-f] or [!_]", "`%s` has a [ that is not closed",
                     text);
}

void ct_area_fini(struct ct_area *area)
{
    free(area->where);
    free(area->names);
    free(area->glob);
    free(area->places);
    *area = (struct ct_area){ 0 };
}

/* Whether the glob matches the text, or it without its dotted endings or template arguments. */
static bool matches_stem(const char *glob, const char *text)
{
    char stem[256];
    for (const char *end = text; (end = strpbrk(end, ".<")) && end < text + sizeof stem; end++) {
        bool is_rust = end - text > 2 && ct_starts_with(end - 2, "::<");
        snprintf(stem, sizeof stem, "%.*s", (int)(end - text) - (is_rust ? 2 : 0), text);
        if (fnmatch(glob, stem, FNM_NOESCAPE) == 0)
            return true;
    }
    return fnmatch(glob, text, FNM_NOESCAPE) == 0;
}

bool ct_area_has_name(const struct ct_area *area, const char *function)
{
    int depth = 0;
    for (const char *c = function; *c; c++) {
        bool starts_part =
            c == function || (!depth && c - function > 1 && !strncmp(c - 2, "::", 2));
        if (starts_part && (ct_streq(area->names, c) || matches_stem(area->glob, c)))
            return true;
        depth += (*c == '<') - (*c == '>');
    }
    return false;
}

bool ct_area_has_path(const struct ct_area *area, const char *path)
{
    if (!area->where || !path)
        return !area->where;
    for (const char *tail = path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL) {
        /* `libc` is libc.so.6, but `motor` is not motor.c, nor `python3` python3.11. */
        bool is_library = strstr(tail, ".so");
        if (ct_streq(area->where, tail) ||
            (is_library ? matches_stem(area->places, tail)
                        : !fnmatch(area->places, tail, FNM_NOESCAPE)))
            return true;
    }
    /* A profile knows a module by its name alone. */
    const char *slash = strrchr(area->where, '/');
    return slash && !strchr(path, '/') && ct_streq(slash + 1, path);
}
