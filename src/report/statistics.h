/* Means, and confidence intervals for the difference between two of them. */
#pragma once

#include "model/summary.h"

/* The running mean and variance of some values. A zeroed one is empty. */
struct ct_spread {
    size_t runs;
    ct_number mean, min, max;
    ct_number squares; /* the sum of squared distances from the mean */
};

/* Ignores NaN. */
void ct_spread_add(struct ct_spread *spread, ct_number value);
/* NaN with no runs. */
ct_number ct_spread_mean(const struct ct_spread *spread);
/* The standard deviation of one run. NaN with fewer than two. */
ct_number ct_spread_deviation(const struct ct_spread *spread);

/* One value for each run of a side. NaN is unknown. */
typedef CT_VEC(ct_number) ct_run_values;

enum ct_pairing {
    CT_UNPAIRED, /* Welch's t-test */
    CT_PAIRED,   /* run N of A was made next to run N of B, so their common drift cancels */
};

/* The runs that each side needs for a t-test. */
constexpr size_t CT_MIN_TESTED_RUNS = 3;

/* The means of sides A and B, and what a t-test needs to know of their errors. */
struct ct_t_test {
    struct ct_spread sides[2];
    ct_number variances[2], covariance; /* of the two means */
    double degrees_of_freedom;          /* 0 if a side has too few runs */
};

/* `resolution` is the least difference that a value can show, or 0. */
struct ct_t_test ct_t_test_compute(const ct_run_values *a, const ct_run_values *b,
                                   enum ct_pairing pairing, ct_number resolution);
/* The probability that noise alone puts the means at least so far apart. NaN if untested. */
double ct_t_test_get_p(const struct ct_t_test *test);

/* Both bounds are NaN if there is no such interval. */
struct ct_interval {
    ct_number low, high;
};

/* Intervals with a confidence of 1 - alpha for B - A, and for the same in percent of A. Each
 * excludes 0 exactly when p < alpha. The second exists only if A is distinguishable from 0. */
struct ct_interval ct_t_test_get_delta_interval(const struct ct_t_test *test, double alpha);
struct ct_interval ct_t_test_get_percent_interval(const struct ct_t_test *test, double alpha);

/* The value that Student's t exceeds in magnitude with probability alpha. */
double ct_compute_critical_t(double alpha, double degrees_of_freedom);
