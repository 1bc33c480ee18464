/* The accelerators in a JSON report. */
#pragma once

#include "support/script.h"

/* The report that `countertop ARGUMENTS` prints. It lasts until the next. */
CT_PRINTF(1, 2) const json_t *devices_report(const char *arguments, ...);
/* The first part of that name in a section of any device. The test fails if there is none. */
const json_t *devices_part(const json_t *report, const char *section, const char *name);
/* Of the first device. */
const char *devices_verdict(const json_t *report);

#define expect_figure(part, key, value, tolerance)                                              \
    cr_expect_float_eq(script_number(part, key), value, tolerance, "%s is %.9g, not %.9g", key, \
                       script_number(part, key), (double)(value))
#define expect_unknown(part, key) cr_expect(json_is_null(json_object_get(part, key)), "%s", key)

/* The same for one of its signals. */
const json_t *devices_signal(const json_t *report, const char *name, const char *instance);
