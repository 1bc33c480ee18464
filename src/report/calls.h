/* Timed calls in a report. */
#pragma once

#include "model/calls.h"
#include "report/document.h"
#include "report/json.h"

void ct_calls_print(struct ct_document *document, struct ct_model *model, struct ct_range range);
json_t *ct_calls_json(struct ct_model *model, struct ct_range range);

/* "3 cut short, 1 still open", or "". */
struct ct_shown ct_show_call_notes(const struct ct_calls *calls);
/* What the probes cost, in words; "" if there were none. */
struct ct_shown ct_show_slowdown(struct ct_model *model, struct ct_range range,
                                 const ct_call_rows *rows);
