/* Text that comes from outside: making it safe to show, taking it apart, and matching it. */
#pragma once

#include "base/vec.h"

/* The one filter between foreign text and a terminal. Takes the next character off *text, which
 * must not be at its end. Controls become their pictures (␛, ␊), a tab a space, and broken UTF-8
 * and characters that reorder or hide text become U+FFFD. */
uint32_t ct_text_next(const char **text);
/* Cells that a character from ct_text_next takes: 0, 1 or 2. */
int ct_char_width(uint32_t character);
int ct_text_width(const char *text);
/* A filtered copy, which is valid UTF-8. NULL gives NULL. */
char *ct_text_clean(const char *text);
void ct_text_print(FILE *out, const char *text);

#define CT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the byte order mark that text starts with, or 0. */
static inline size_t ct_bom_length(const char *text)
{
    return ct_starts_with(text, CT_BYTE_ORDER_MARK) ? strlen(CT_BYTE_ORDER_MARK) : 0;
}

/* Trims white space in place, and returns the start of what is left. */
char *ct_text_trim(char *text);
/* Appends the trimmed, non-empty parts of a list. Commas inside brackets, quotes or the slashes of
 * `pmu/a=1,b=2/` do not split. */
void ct_text_split(ct_strings *parts, const char *list);

/* Globs with * and ? only, since brackets and backslashes are common in signal names. */
bool ct_glob_match(const char *pattern, const char *text);
bool ct_globs_match(const ct_strings *patterns, const char *text);
/* A search as typed by a user: a glob if it has a wildcard, else a substring in any case. */
bool ct_text_matches(const char *pattern, const char *text);

/* Finds the valid name nearest to a mistyped one. Start with { .typed = name }. */
struct ct_nearest {
    const char *typed;
    size_t distance;
    char best[160];
    char remedy[200];
};

void ct_nearest_offer(struct ct_nearest *nearest, const char *candidate);
/* "did you mean `X`?", or `otherwise` if nothing was near. */
const char *ct_nearest_remedy(struct ct_nearest *nearest, const char *otherwise);
