#include "sources/watch/labels.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "sources/watch/constant.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

enum {
    MAX_HEADER_BYTES = 64 << 20,
    MAX_LABELS = 8192,
    MAX_NESTING = 64,
    LONGEST_EXPANSION = 32 << 10, /* macros can double at each level */
};

struct macro {
    const char *name, *body;
};

struct header {
    CT_VEC(struct macro) macros;
    struct ct_map numbers; /* a name's hash to its macro's index plus one */
};

bool ct_labels_parse(ct_labels *labels, const char *list, struct ct_error *err)
{
    ct_strings pairs = { 0 };
    ct_text_split(&pairs, list);
    bool is_good = true;
    for (size_t i = 0; i < pairs.count && is_good; i++) {
        char *text = pairs.at[i], *number = strsep(&text, "=");
        int64_t value;
        is_good = text && ct_constant_value(number, &value);
        if (is_good)
            ct_labels_add(labels, value, ct_text_trim(text));
        else
            ct_reject(err, "write labels=[0=off,1=on]", "`%s` is not NUMBER=NAME", number);
    }
    ct_strings_free(&pairs);
    return is_good;
}

/* Turns comments, line continuations and a byte order mark into spaces. */
static void blank_out(char *text)
{
    for (char *c = text; *c;) {
        size_t length = 0;
        if (ct_starts_with(c, "/*"))
            length = strstr(c + 2, "*/") ? (size_t)(strstr(c + 2, "*/") + 2 - c) : strlen(c);
        else if (ct_starts_with(c, "//"))
            length = strcspn(c, "\n");
        else if (ct_starts_with(c, "\\\r\n") || ct_starts_with(c, CT_BYTE_ORDER_MARK))
            length = 3;
        else if (ct_starts_with(c, "\\\n"))
            length = 2;
        else if (*c == '"')
            c += strcspn(c + 1, "\"\n") + (c[1 + strcspn(c + 1, "\"\n")] == '"');
        memset(c, ' ', length);
        c += CT_MAX(length, 1);
    }
}

static void find_macros(struct header *header, char *text)
{
    blank_out(text);
    for (char *line; (line = strsep(&text, "\n"));) {
        int name_at = 0;
        sscanf(line, " # define%*[ \t]%n", &name_at);
        char *name = line + name_at, *end = name + ct_word_length(name);
        if (!name_at || end == name || !isblank((uint8_t)*end))
            continue;
        *end = '\0';
        ct_push(&header->macros, (struct macro){ name, end + 1 });
        ct_map_put(&header->numbers, ct_hash(0, name), (uint32_t)header->macros.count);
    }
}

static const struct macro *find_macro(const struct header *header, const char *text, size_t length)
{
    char *name = ct_strndup(text, length);
    uint32_t number = ct_map_get(&header->numbers, ct_hash(0, name));
    free(name);
    return number ? &header->macros.at[number - 1] : NULL;
}

/* As text, like the preprocessor: with A defined as 1 + 2, A * 3 is 7. False if it has no end. */
static bool expand(const struct header *header, const char *text, int depth, ct_bytes *out)
{
    for (size_t length; *text; text += length) {
        length = *text == '\'' ? strnlen(text, 3) : ct_word_length(text);
        const struct macro *macro = length ? find_macro(header, text, length) : NULL;
        length = CT_MAX(length, 1);
        if (out->count + length > LONGEST_EXPANSION || depth > MAX_NESTING)
            return false;
        if (!macro)
            ct_append(out, text, length);
        else if (!expand(header, macro->body, depth + 1, out))
            return false;
    }
    ct_push(out, ' ');
    return true;
}

static bool value_of(const struct header *header, const char *text, int64_t *value)
{
    ct_bytes expanded = { 0 };
    bool has_end = expand(header, text, 0, &expanded);
    ct_push(&expanded, 0);
    bool is_known = has_end && ct_constant_value((const char *)expanded.at, value);
    ct_vec_free(&expanded);
    return is_known;
}

static char *read_header(const char *path, struct ct_error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || status.st_size > MAX_HEADER_BYTES)) {
        ct_reject(err, "", "%s is not a header of at most %d MiB", path, MAX_HEADER_BYTES >> 20);
        return NULL;
    }
    char *text = ct_read_text("%s", path);
    if (!text)
        ct_reject(err, "", "cannot read %s: %s", path, strerror(errno));
    return text;
}

bool ct_labels_read_header(ct_labels *labels, const char *source, struct ct_error *err)
{
    const char *colon = strrchr(source, ':'), *prefix = colon ? colon + 1 : "";
    char *path = ct_strndup(source, colon ? (size_t)(colon - source) : strlen(source));
    char *text = read_header(path, err), *pattern = ct_format("%s*", prefix);
    struct header header = { 0 };
    if (text)
        find_macros(&header, text);
    ct_each(macro, &header.macros) {
        int64_t value;
        if (labels->count <= MAX_LABELS && ct_glob_match(pattern, macro->name) &&
            value_of(&header, macro->body, &value))
            ct_labels_add(labels, value, macro->name);
    }

    bool is_good = text && labels->count && labels->count <= MAX_LABELS;
    if (text && !labels->count)
        ct_reject(err, "for an enum, give the name of its type",
                  "%s has no #define of a whole number that matches %s", path, pattern);
    else if (text && !is_good)
        ct_reject(err, "choose some with FILE:PREFIX", "%s defines more than %d values", path,
                  MAX_LABELS);
    ct_vec_free(&header.macros);
    ct_map_fini(&header.numbers);
    free(pattern);
    free(text);
    free(path);
    return is_good;
}
