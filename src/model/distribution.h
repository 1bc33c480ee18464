/* Enough of a set of numbers to tell its percentiles, in memory that does not grow with the set.
 * An answer is one of the numbers: the true one, or at most 0.8% above it. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct ct_bucket {
    uint64_t count;
    double highest;
};

/* A zeroed one is empty. */
struct ct_distribution {
    CT_VEC(struct ct_bucket) buckets;
    struct ct_map index; /* of the buckets after the first few, which are searched in turn */
};

/* `weight` is 1 for an occurrence, or the nanoseconds for which a value held. */
void ct_distribution_add(struct ct_distribution *distribution, double value, uint64_t weight);
/* Empties it, and keeps its room. */
void ct_distribution_clear(struct ct_distribution *distribution);
void ct_distribution_fini(struct ct_distribution *distribution);
/* The least number that this percentage of both sets together does not exceed, or NaN. */
double ct_distribution_percentile(const struct ct_distribution *a, const struct ct_distribution *b,
                                  double percent);
