/* How the time of each function changed between the profiles of two sides. */
#pragma once

#include "report/compare.h"
#include "report/document.h"
#include "report/json.h"

/* Each makes a pass over every sample of both sides. */
void ct_shifts_print(struct ct_document *document, const struct ct_comparison *comparison);
json_t *ct_shifts_json(const struct ct_comparison *comparison);

/* The value of the key `significant`. */
static inline json_t *ct_verdict_json(enum ct_verdict verdict)
{
    return verdict == CT_UNTESTED ? json_null() : json_boolean(verdict == CT_SIGNIFICANT);
}
