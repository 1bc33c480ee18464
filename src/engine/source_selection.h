/* Decides which sources a run has, and creates them. They are opened later. */
#pragma once

#include "engine/crew.h"

/* Those that the settings request, and the defaults for the purpose. */
bool ct_create_sources(struct ct_crew *crew, enum ct_purpose purpose, struct ct_error *err);
/* options is NULL unless the user named the source with -s. */
struct ct_intake *ct_create_source(struct ct_crew *crew, const struct ct_source *source,
                                   ct_strings *options);
/* The source of log.output, once the command has been launched. */
void ct_create_output_source(struct ct_crew *crew);

/* The events, watches or other items that the settings request of a source. Never NULL. */
const ct_wishes *ct_get_requested_items(const struct ct_crew *crew, const struct ct_source *source);
