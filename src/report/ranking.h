/* Puts the few changes that matter first. */
#pragma once

#include "report/compare.h"

/* Sets the class and score of each change, and sorts them. */
void ct_rank_changes(struct ct_comparison *comparison);
