/* Profiles and timed calls in a report. */
#pragma once

#include "model/profile.h"
#include "report/document.h"
#include "report/json.h"

void ct_functions_print(struct ct_document *document, struct ct_model *model,
                        struct ct_range range);
/* Adds "profile", "profiles", "waiting" and "calls". */
void ct_functions_put_json(json_t *report, struct ct_model *model, struct ct_range range);

/* "4,012 samples of profile.cpu-clock (4.02 s)", and how it falls short. For the caller to free. */
char *ct_profile_summary(const struct ct_profile *profile);
/* "do_nanosleep < nanosleep < main", for a leaf of the tree. For the caller to free. */
char *ct_wait_description(const ct_call_tree *tree, const struct ct_call_node *leaf);
