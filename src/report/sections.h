/* A device's parts as tables, one for each role. */
#pragma once

#include "report/devices.h"
#include "report/document.h"
#include "report/json.h"

/* The head, and then a row for each of the device's parts in that role, in their order. A column
 * that none of them can fill is left empty. For the caller to finish. */
struct ct_table ct_section_table(const struct ct_device *device, enum ct_part_role role);
/* What the busy shares in that table are shares of, or NULL. For the caller to free. */
char *ct_section_window(const struct ct_device *device, enum ct_part_role role);

void ct_sections_print(struct ct_document *document, struct ct_model *model, struct ct_range range);
json_t *ct_sections_json(struct ct_model *model, struct ct_range range);
