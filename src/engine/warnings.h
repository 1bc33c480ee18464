/* Under `record`, what was asked for and cannot be had would come to light only in the report. So
 * the problems of those sources become news. */
#pragma once

#include "engine/engine.h"

/* Once a run's sources are open. */
void ct_warnings_start(struct ct_engine *engine);
void ct_warnings_tend(struct ct_engine *engine, bool is_over);
/* On the monotonic clock; CT_FOREVER if nothing is waiting to be told. */
int64_t ct_warnings_due_ns(const struct ct_engine *engine);
