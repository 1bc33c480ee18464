/* Changing what is measured while it runs. The settings follow, so that they can be saved. */
#pragma once

#include "engine/engine.h"

/* An item is an event of "perf", a variable of "watch", or what a plugin offers. If adding one
 * fails, the news says so a moment later. */
bool ct_engine_has_item(const struct ct_engine *engine, const char *source, const char *item);
void ct_engine_set_item(struct ct_engine *engine, const char *source, const char *item, bool is_on);
/* Removes every item of a source. */
void ct_engine_clear_items(struct ct_engine *engine, const char *source);

bool ct_engine_signal_is_on(const struct ct_engine *engine, const struct ct_def *def);
/* A signal that came from an item goes with the whole item. */
void ct_engine_set_signal(struct ct_engine *engine, const struct ct_def *def, bool is_on);
/* Stops or restarts the sources that count. */
void ct_engine_pause(struct ct_engine *engine, bool is_paused);
bool ct_engine_add_formula(struct ct_engine *engine, const char *text, struct ct_error *err);
