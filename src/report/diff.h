/* A comparison, printed. */
#pragma once

#include "report/compare.h"
#include "report/report.h"

struct ct_diff_options {
    const char *titles[2]; /* what A and B are */
    enum ct_report_format format;
    bool lists_all_rows; /* JSON always does */
};

void ct_diff_print(FILE *out, const struct ct_comparison *comparison,
                   const struct ct_diff_options *options);
/* What ct_diff_print does for CT_AS_JSON. */
void ct_diff_print_json(FILE *out, const struct ct_comparison *comparison,
                        const char *const titles[2]);
