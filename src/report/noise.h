/* How much of a change exceeds the noise of its own signal. */
#pragma once

#include "report/compare.h"

/* The fraction of a change's delta, from 0 to 1, that noise does not explain. It is 1 where nothing
 * is known of the noise, as for the totals of two single runs. */
double ct_compute_certainty(const struct ct_comparison *comparison, const struct ct_change *change);
