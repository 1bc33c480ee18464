/* A change in words, the same in text and on the screen. */
#pragma once

#include "report/compare.h"

/* "NAME", with "{INSTANCE}" unless that is all, and ":STATE". NULL is the duration. For the caller
 * to free. */
char *ct_format_account_title(const struct ct_account *account);

/* What a change's values are: "total", "rate", "share", "mean" or "peak". */
const char *ct_get_measure_name(const struct ct_change *change);
/* One side's value, marked if it is an estimate. */
struct ct_shown ct_format_change_value(const struct ct_change *change, int side);
/* With its sign. */
struct ct_shown ct_format_change_delta(const struct ct_change *change);
/* "+12.5%", a factor such as "340x" from 1,000% on, "new" for a rise from nothing, or "" if it is
 * unknown. */
struct ct_shown ct_format_change_percent(const struct ct_change *change);
/* "+3.1% to +6.9%"; in the signal's unit if A may be 0; "" if there are too few runs. */
struct ct_shown ct_format_change_interval(const struct ct_change *change);
/* "98% interval". */
struct ct_shown ct_format_interval_heading();
/* What the values leave out: totals beside rates, calls, entries, or a gauge's last values. */
struct ct_shown ct_format_change_detail(const struct ct_comparison *comparison,
                                        const struct ct_change *change);
/* The heading of that column. */
const char *ct_get_detail_heading(const struct ct_comparison *comparison);
/* "12 minor, 30 unchanged": the changes from an index on, by class. */
struct ct_shown ct_format_folded_counts(const struct ct_comparison *comparison, size_t first);
