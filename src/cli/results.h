/* Where report, diff, export and `stat --report` put what they make. */
#pragma once

#include "cli/cli.h"

/* The file of -o, for this user alone, or else standard output. NULL on failure. */
FILE *ct_results_open(const struct ct_invocation *invocation, struct ct_error *err);
/* Fails if -o names a recording that is to be read, which not even --force may replace. */
bool ct_results_spare_inputs(const struct ct_invocation *invocation, struct ct_error *err);
/* Fails if anything could not be written. errnum is that of a write made around the stream. */
bool ct_results_close(FILE *out, int errnum, const struct ct_settings *settings,
                      struct ct_error *err);

/* The same pair for any path; NULL and "-" are standard output. Opening leaves signal dispositions
 * alone, so that a command can be launched afterwards. */
FILE *ct_results_open_path(const char *path, const struct ct_settings *settings,
                           struct ct_error *err);
bool ct_results_close_path(FILE *out, int errnum, const char *path, struct ct_error *err);
