/* Which tracks go where on the first screen. It is made again only when the catalog changes. */
#pragma once

#include "model/catalog.h"

struct ct_roster {
    uint64_t revision;
    ct_tracks cores;    /* in topology order */
    ct_tracks units;    /* whatever else has a bar: memory, devices, packages */
    ct_tracks counters; /* the most particular first */
    ct_tracks threads;
};

void ct_roster_update(struct ct_roster *roster, const struct ct_catalog *catalog);
void ct_roster_fini(struct ct_roster *roster);
