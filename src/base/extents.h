/* Stretches of addresses that never overlap: a new one cuts away whatever it covers. */
#pragma once

#include "base/vec.h"

struct ct_extent {
    uint64_t start, end;
    uint64_t origin; /* for the caller, and unchanged by cuts: where offset 0 would be, say */
    uint32_t id;
};

typedef CT_VEC(struct ct_extent) ct_extents; /* by address */

void ct_extents_put(ct_extents *extents, struct ct_extent extent);
/* NULL if none holds the address. */
struct ct_extent *ct_extents_find(const ct_extents *extents, uint64_t address);
