/* What was going on when a run was cut short. */
#pragma once

#include "report/compare.h"
#include "report/document.h"
#include "report/json.h"

void ct_moments_print(struct ct_document *document, const struct ct_stretch *run);
json_t *ct_moments_json(const struct ct_stretch *run);

/* Whether a stretch of one run reaches the point at which that run was cut. */
bool ct_stretch_is_cut(const struct ct_stretch *stretch);

/* A syslog priority as a word. */
const char *ct_priority_name(uint64_t priority);
