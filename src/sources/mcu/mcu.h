/* What the engine needs to set up a run on a microcontroller. doc/microcontrollers.md is the
 * manual.
 */
#pragma once

#include "target/mcu.h"

/* Fills in what the options ("KEY=VALUE") of the openocd or qemu source say about the target. */
bool ct_server_configure(const struct ct_source *server, const ct_strings *given,
                         struct ct_mcu_options *options, struct ct_error *err);
/* The same for those of the swo source. */
bool ct_swo_configure(const ct_strings *given, struct ct_mcu_options *options,
                      struct ct_error *err);

/* Sources that go by the names of those for a process, so that options and keys work unchanged. */
extern const struct ct_source ct_mcu_counters_source, ct_mcu_profile_source;
/* Ends with NULL. */
extern const struct ct_source *const ct_mcu_stand_ins[];
