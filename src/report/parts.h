/* The figures of a device's parts that follow from those that were measured. */
#pragma once

#include "report/devices.h"

/* Fills in the means, rates and shares that are unknown. Its busy share is of that window. */
void ct_part_complete(struct ct_part *part, struct ct_window window);
/* Adds a part for each bank that the ports name, with what they carried. */
void ct_device_add_up_banks(struct ct_device *device);
