/* What profiles and timed calls are narrowed to. A zeroed one takes in everything. */
#pragma once

#include "base/area.h"

struct ct_focus {
    ct_areas areas;
    ct_ids cpus;
};

/* cpus is a list as -C takes it, or NULL. A failure leaves the focus as it was. */
bool ct_focus_set(struct ct_focus *focus, const ct_strings *areas, const char *cpus,
                  struct ct_error *err);
void ct_focus_fini(struct ct_focus *focus);

bool ct_focus_has_frame(const struct ct_focus *focus, const struct ct_location *frame);
/* Takes a sample's cpu_1. One whose CPU is unknown is in. */
bool ct_focus_has_cpu(const struct ct_focus *focus, uint16_t cpu_1);
