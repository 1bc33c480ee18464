/* Finds the names of code addresses, on a thread of its own because reading symbols is slow. */
#pragma once

#include "model/catalog.h"

/* The target is borrowed. No thread starts until there is something to name. */
struct ct_namer *ct_namer_new(struct ct_target *target, struct ct_catalog *catalog);
/* Returns a new place in the catalog, which gets its name in a later ct_namer_deliver. */
uint32_t ct_namer_ask(struct ct_namer *namer, uint64_t address);
void ct_namer_deliver(struct ct_namer *namer);
/* Finishes and delivers what has been asked. */
void ct_namer_free(struct ct_namer *namer);
