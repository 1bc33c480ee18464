/* What happened in a range, for people and for scripts. */
#pragma once

#include "model/figures.h"

enum ct_report_format {
    CT_AS_TEXT,
    CT_AS_JSON,
    CT_AS_MARKDOWN,
};

/* NULL is text. Fails with the nearest name. */
bool ct_report_format_find(const char *name, enum ct_report_format *format, struct ct_error *err);

void ct_report_print(FILE *out, struct ct_model *model, struct ct_range range,
                     enum ct_report_format format);
/* What ct_report_print does for CT_AS_JSON. */
void ct_report_print_json(FILE *out, struct ct_model *model, struct ct_range range);

static inline bool ct_range_holds(struct ct_range range, int64_t time_ns)
{
    return time_ns > range.from_ns && time_ns <= range.to_ns;
}

/* Whether a status says that part of the file is missing. */
static inline bool ct_status_is_damage(const struct ct_status *status)
{
    return status->cause && ct_streq(status->source, "recording");
}
