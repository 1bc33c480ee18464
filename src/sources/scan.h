/* Taking apart the kernel's text files. They are read many times a second, and sscanf would cost
 * more than the kernel spends writing them. Nothing here passes the end of a line unasked. */
#pragma once

#include "base/base.h"

static inline bool ct_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline const char *ct_skip_spaces(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

/* Takes the next decimal number off *at; 0 if there is none. */
static inline uint64_t ct_scan_number(const char **at)
{
    uint64_t number = 0;
    for (*at = ct_skip_spaces(*at); ct_is_digit(**at); ++*at)
        number = number * 10 + (uint64_t)(**at - '0');
    return number;
}

static inline void ct_scan_past(const char **at, int words)
{
    while (words--)
        for (*at = ct_skip_spaces(*at); (unsigned char)**at > ' ';)
            ++*at;
}

/* The start of the next line, or the end of the text. */
static inline const char *ct_next_line(const char *at)
{
    at = strchrnul(at, '\n');
    return *at ? at + 1 : at;
}

/* The number after the first occurrence of key; 0 if there is none. */
static inline uint64_t ct_number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    if (!at)
        return 0;
    at += strlen(key);
    return ct_scan_number(&at);
}

/* How far a total has risen; 0 if it stepped back. */
static inline uint64_t ct_rise(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}
