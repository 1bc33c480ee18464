/* Taking, saving and annotating snapshots. engine.h declares the calls for screens and commands. */
#pragma once

#include "engine/engine.h"

/* Polls the sources and adds a snapshot to the catalog, without saving it. name may be NULL. */
struct ct_note *ct_engine_mark_snapshot(struct ct_engine *engine, const char *name);
/* Saves those that sources have taken, if any. */
void ct_engine_save_requested_snapshots(struct ct_engine *engine);
