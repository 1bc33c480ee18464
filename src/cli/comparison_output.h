/* What `diff` and `compare` share: printing a comparison, and applying --fail-above to it. */
#pragma once

#include "cli/cli.h"
#include "report/diff.h"
#include "report/gate.h"

struct ct_comparison_output {
    struct ct_diff_options options;
    CT_VEC(struct ct_gate) gates;
};

/* Parses --format, --all and --fail-above. It is to be finished even on failure. */
[[nodiscard]] bool ct_comparison_output_init(struct ct_comparison_output *output,
                                             const struct ct_settings *settings,
                                             struct ct_error *err);
void ct_comparison_output_fini(struct ct_comparison_output *output);

/* Fails if a glob of --fail-above selects nothing that is known on both sides. */
[[nodiscard]] bool ct_comparison_output_check_gates(const struct ct_comparison_output *output,
                                                    const struct ct_comparison *comparison,
                                                    struct ct_error *err);
/* Prints to standard output, with errors and exceeded limits on standard error. Returns the exit
 * status. */
int ct_comparison_output_print(const struct ct_comparison_output *output,
                               const struct ct_comparison *comparison);
