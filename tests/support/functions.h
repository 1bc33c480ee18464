/* Running the programs of tests/sources/functions/fixtures, and reading the reports on them. */
#pragma once

#include "support/script.h"

/* Copies the programs into the scratch folder, where any user can run them. */
void functions_set_up(void);

/* The report that a command prints with --format json. It lasts until the next. */
CT_PRINTF(1, 2) json_t *functions_report(const char *format, ...);
/* A figure of a function in the report's "profile" or "calls"; NaN if it is not there. */
double functions_figure(const json_t *report, const char *table, const char *function,
                        const char *key);
/* The causes of all the report's problems, as one text. It lasts until the next. */
const char *functions_problems(const json_t *report);
