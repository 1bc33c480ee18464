/* Asks a source what it offers, on a thread of its own, because the answer may take seconds. */
#pragma once

#include "engine/settings.h"

typedef CT_VEC(struct ct_offer) ct_offers;

/* Lists at most `most` offers for the process pid, or with pid 0 for settings->elf or the machine.
 */
struct ct_listing *ct_listing_start(const struct ct_settings *settings, const char *source,
                                    pid_t pid, const char *pattern, size_t most);
/* The same for the plugin that a wish of -s names. NULL if it is no plugin, or has no list(). */
struct ct_listing *ct_listing_start_plugin(const struct ct_settings *settings, const char *wish,
                                           pid_t pid, const char *pattern);
/* The name of the source. */
const char *ct_listing_source(const struct ct_listing *listing);
/* NULL while it is still at work. If it failed, *problem is set; else NULL. */
const ct_offers *ct_listing_result(struct ct_listing *listing, bool waits,
                                   const struct ct_error **problem);
/* Does not wait. Accepts NULL. */
void ct_listing_free(struct ct_listing *listing);
