/* What was concluded: the findings and the goals, which open a report. */
#pragma once

#include "report/document.h"
#include "report/json.h"

void ct_findings_print(struct ct_document *document, const struct ct_model *model,
                       struct ct_range range);
void ct_goals_print(struct ct_document *document, const struct ct_model *model);
json_t *ct_goals_json(const struct ct_model *model);
