/* What the engine does about its diagnosis: it tells of findings, and acts on triggers. */
#pragma once

#include "engine/engine.h"

bool ct_alarms_start(struct ct_engine *engine, struct ct_error *err);
/* Returns a set of enum ct_engine_event. Once the feed has ended, no trigger waits for more
 * history. */
unsigned ct_alarms_tend(struct ct_engine *engine, bool is_over);
/* When they next need tending, on the monotonic clock. */
int64_t ct_alarms_due_ns(const struct ct_engine *engine);
