/* What limits a device. Its time is split three ways: computing, moving data or stalled for it, and
 * waiting for the host. The verdict is the largest part. */
#pragma once

#include "report/devices.h"

/* Sets bound and evidence from the parts. Without `is_patient` it reads fewer samples, and sooner
 * settles for an estimate. */
void ct_verdict_reach(struct ct_model *model, struct ct_device *device, bool is_patient);

/* "compute-bound" and so on. */
const char *ct_bound_name(enum ct_bound bound);
