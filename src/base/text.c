#include "base/text.h"

#include <ctype.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

enum {
    CONTROL_PICTURES = 0x2400,
    REPLACEMENT = 0xfffd
};

uint32_t ct_text_next(const char **text)
{
    uint8_t first = (uint8_t)**text;
    if (first < 0x7f) {
        ++*text;
        return first >= ' ' ? first : first == '\t' ? ' ' : CONTROL_PICTURES + (uint32_t)first;
    }
    ucs4_t character;
    *text += u8_mbtouc(&character, (const uint8_t *)*text, strnlen(*text, 4));
    bool unsafe =
        uc_is_general_category_withtable(character, UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf |
                                                        UC_CATEGORY_MASK_Zl | UC_CATEGORY_MASK_Zp);
    return unsafe ? REPLACEMENT : character;
}

int ct_char_width(uint32_t character)
{
    return character < 0x300 ? 1 : uc_width(character, "UTF-8");
}

int ct_text_width(const char *text)
{
    int width = 0;
    while (*text)
        width += ct_char_width(ct_text_next(&text));
    return width;
}

char *ct_text_clean(const char *text)
{
    if (!text)
        return NULL;
    ct_bytes clean = { 0 };
    ct_reserve(&clean, strlen(text) + 4);
    while (*text) {
        ct_reserve(&clean, 4);
        clean.count += (size_t)u8_uctomb(clean.at + clean.count, ct_text_next(&text), 4);
    }
    ct_push(&clean, 0);
    return (char *)clean.at;
}

void ct_text_print(FILE *out, const char *text)
{
    char *clean = ct_text_clean(text);
    fputs(ct_or(clean, ""), out);
    free(clean);
}

char *ct_text_trim(char *text)
{
    while (isspace((uint8_t)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((uint8_t)text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* A slash opens a PMU's terms only straight after a bare name: `file=/a,b=/c` holds paths. */
static const char *pmu_terms_end(const char *part, const char *slash)
{
    part += strspn(part, " ");
    if (slash == part)
        return NULL;
    for (const char *c = part; c < slash; c++)
        if (!isalnum((uint8_t)*c) && *c != '_' && *c != '-')
            return NULL;
    const char *end = strchr(slash + 1, '/');
    bool plugin_path = end && memmem(slash, (size_t)(end - slash), ".so,", 4);
    return plugin_path ? NULL : end;
}

static const char *part_end(const char *part)
{
    int depth = 0;
    const char *c = part;
    for (; *c && (*c != ',' || depth > 0); c++) {
        const char *skip_to = NULL;
        if (strchr("([{", *c))
            depth++;
        else if (strchr(")]}", *c))
            depth--;
        else if (*c == '"' || *c == '`')
            skip_to = strchr(c + 1, *c);
        else if (*c == '/')
            skip_to = pmu_terms_end(part, c);
        if (skip_to)
            c = skip_to;
    }
    return c;
}

void ct_text_split(ct_strings *parts, const char *list)
{
    while (*list) {
        const char *end = part_end(list);
        char *part = ct_strndup(list, (size_t)(end - list));
        const char *trimmed = ct_text_trim(part);
        if (*trimmed)
            ct_strings_add(parts, trimmed);
        free(part);
        list = *end ? end + 1 : end;
    }
}

bool ct_glob_match(const char *pattern, const char *text)
{
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool ct_globs_match(const ct_strings *patterns, const char *text)
{
    ct_each(pattern, patterns)
        if (ct_glob_match(*pattern, text))
            return true;
    return false;
}

bool ct_text_matches(const char *pattern, const char *text)
{
    return strpbrk(pattern, "*?") ? ct_glob_match(pattern, text)
                                  : strcasestr(text, pattern) != NULL;
}

enum {
    NEAREST_LIMIT = sizeof((struct ct_nearest *)0)->best
};

/* Edits that turn a into b, ignoring case, a swap of neighbours being one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][NEAREST_LIMIT];
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                row[j] = i + j;
                continue;
            }
            bool differ = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
            row[j] = CT_MIN(above[j - 1] + differ, CT_MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = CT_MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void ct_nearest_offer(struct ct_nearest *nearest, const char *candidate)
{
    size_t typed = strlen(nearest->typed), offered = strlen(candidate);
    size_t to_beat =
        *nearest->best ? nearest->distance : CT_MIN(2 + typed / 2, CT_MAX(typed, offered));
    if (typed >= NEAREST_LIMIT || offered >= NEAREST_LIMIT ||
        CT_MAX(typed, offered) - CT_MIN(typed, offered) >= to_beat)
        return;
    size_t distance = edit_distance(nearest->typed, typed, candidate, offered);
    if (distance < to_beat) {
        nearest->distance = distance;
        memcpy(nearest->best, candidate, offered + 1);
    }
}

const char *ct_nearest_remedy(struct ct_nearest *nearest, const char *otherwise)
{
    if (!*nearest->best)
        return otherwise;
    snprintf(nearest->remedy, sizeof nearest->remedy, "did you mean `%s`?", nearest->best);
    return nearest->remedy;
}
