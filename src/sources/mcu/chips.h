/* The tables that say where a chip keeps its counters, and how they are switched on. */
#pragma once

#include "target/mcu.h"

typedef CT_VEC(struct ct_bits) ct_steps;

/* One section: a family such as [dwt], or one of its counters, such as [dwt.cycles]. */
struct ct_chip_entry {
    char *name, *help, *unit;
    char *absent; /* what to say if the hardware is not there */
    ct_steps expects, enables, resets;
    ct_strings ratios; /* "NAME [UNIT] = FORMULA" */

    const struct ct_chip_entry *family; /* NULL for a family itself */
    uint32_t address;
    uint32_t high; /* the register with the upper 16 bits, if there are two */
    uint32_t bits;
    bool is_extra; /* choosing its family leaves it out */
};

typedef CT_VEC(struct ct_chip_entry *) ct_chips;

/* The built-in tables, the user's own, and those in path unless it is NULL. To be freed even on
 * failure. */
bool ct_chips_load(ct_chips *chips, const char *path, struct ct_error *err);
void ct_chips_free(ct_chips *chips);
/* In any case. NULL if there is none. */
struct ct_chip_entry *ct_chips_find(const ct_chips *chips, const char *name);
