/* Quantities as users type and read them. Nothing here depends on the locale. */
#pragma once

#include "base/vec.h"

/* Short text, returned by value so that callers need no buffer: puts(ct_show_bytes(n).text). */
struct ct_shown {
    char text[80];
};

CT_PRINTF(1, 2) struct ct_shown ct_show(const char *format, ...);
/* Adds a phrase to a list, after a comma. */
void ct_show_also(struct ct_shown *list, const char *phrase);

/* Three significant digits and a prefix: "3.12 G", "1.40 MiB/s", "412 ms", "66%". unit may be NULL.
 * A rate of "ns" is shown as a share of one CPU. NaN is "--". */
struct ct_shown ct_show_amount(double amount, const char *unit, bool per_second);
struct ct_shown ct_show_duration(int64_t ns);
struct ct_shown ct_show_bytes(uint64_t bytes);
/* "01:02:03", with that many decimals of a second. */
struct ct_shown ct_show_clock(int64_t ns, int decimals);
/* The fewest digits that read back as the same number. */
struct ct_shown ct_show_real(double value);

/* "100ms", "2.5s", "1h30m"; a bare number is refused, as its unit would be a guess, unless 0. */
bool ct_parse_duration(const char *text, int64_t *ns, struct ct_error *err);
/* "64M", "1.5GiB", "4096": powers of 1024. */
bool ct_parse_size(const char *text, uint64_t *bytes, struct ct_error *err);
bool ct_parse_integer(const char *text, int64_t low, int64_t high, int64_t *value,
                      struct ct_error *err);
/* yes, no, true, false, on, off, 1, 0, in any case. */
bool ct_parse_bool(const char *text, bool *value, struct ct_error *err);
/* The same for an option that is off if text is NULL. An error names its key. */
bool ct_parse_switch(const char *key, const char *text, bool *value, struct ct_error *err);
/* "0,2-3", as the kernel writes lists of CPUs. Appends them in that order. */
bool ct_parse_cpus(const char *text, ct_ids *cpus, struct ct_error *err);

#define CT_MAX_CPUS 16384

/* Nanoseconds in a unit of time such as "ms", or 0 if the word is not one. */
int64_t ct_time_unit_ns(const char *word, size_t length);
