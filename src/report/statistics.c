#include "report/statistics.h"

#include <math.h>

void ct_spread_add(struct ct_spread *spread, ct_number value)
{
    if (isnan(value))
        return;
    spread->min = spread->runs ? CT_MIN(spread->min, value) : value;
    spread->max = spread->runs ? CT_MAX(spread->max, value) : value;
    ct_number distance = value - spread->mean;
    spread->mean += distance / ++spread->runs;
    spread->squares += distance * (value - spread->mean);
}

ct_number ct_spread_mean(const struct ct_spread *spread)
{
    return spread->runs ? spread->mean : NAN;
}

ct_number ct_spread_deviation(const struct ct_spread *spread)
{
    return spread->runs > 1 ? sqrtl(spread->squares / (spread->runs - 1)) : NAN;
}

/* ---- Student's t distribution ---- */

/* The regularized incomplete beta function, from its continued fraction (DLMF 8.17.22). */
static double compute_incomplete_beta(double x, double a, double b)
{
    if (x > (a + 1) / (a + b + 2))
        return 1 - compute_incomplete_beta(1 - x, b, a);
    /* Lentz's method: each convergent is the one before, times `upper` and divided by `lower`. */
    double fraction = 1, upper = 1, lower = INFINITY;
    for (int index = 1; index < 500 && fabs(upper / lower - 1) > 1e-12; index++) {
        double m = index >> 1;
        double product = index & 1 ? -(a + m) * (a + b + m) : m * (b - m);
        double term = x * product / ((a + index - 1) * (a + index));
        upper = 1 + term / upper;
        lower = 1 + term / lower;
        fraction *= upper / lower;
    }
    double log_beta = lgamma(a) + lgamma(b) - lgamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

static double compute_two_tailed_p(double t, double degrees_of_freedom)
{
    return compute_incomplete_beta(degrees_of_freedom / (degrees_of_freedom + t * t),
                                   degrees_of_freedom / 2, 0.5);
}

double ct_compute_critical_t(double alpha, double degrees_of_freedom)
{
    double low = 0.01, high = 1e6;
    while (high > low * (1 + 1e-5)) {
        double middle = sqrt(low * high);
        if (compute_two_tailed_p(middle, degrees_of_freedom) > alpha)
            low = middle;
        else
            high = middle;
    }
    return high;
}

/* ---- Tests ---- */

static ct_number compute_variance_of_mean(const struct ct_spread *spread)
{
    return spread->squares / (spread->runs - 1) / spread->runs;
}

static void add_pairs(struct ct_t_test *test, struct ct_spread *differences, const ct_run_values *a,
                      const ct_run_values *b)
{
    for (size_t i = 0; i < CT_MIN(a->count, b->count); i++) {
        if (isnan(a->at[i]) || isnan(b->at[i]))
            continue;
        ct_spread_add(&test->sides[0], a->at[i]);
        ct_spread_add(&test->sides[1], b->at[i]);
        ct_spread_add(differences, b->at[i] - a->at[i]);
    }
}

struct ct_t_test ct_t_test_compute(const ct_run_values *a, const ct_run_values *b,
                                   enum ct_pairing pairing, ct_number resolution)
{
    struct ct_t_test test = {};
    struct ct_spread differences = {};
    if (pairing == CT_PAIRED)
        add_pairs(&test, &differences, a, b);
    if (!differences.runs) {
        ct_each(value, a)
            ct_spread_add(&test.sides[0], *value);
        ct_each(value, b)
            ct_spread_add(&test.sides[1], *value);
    }
    if (CT_MIN(test.sides[0].runs, test.sides[1].runs) < CT_MIN_TESTED_RUNS)
        return test;

    ct_number *variances = test.variances;
    for (int side = 0; side < 2; side++)
        variances[side] = compute_variance_of_mean(&test.sides[side]);
    if (differences.runs)
        test.covariance =
            (variances[0] + variances[1] - compute_variance_of_mean(&differences)) / 2;
    /* Three runs that each count 1 do not show that there is no noise: rounding may hide some. */
    ct_number welch_divisor = 0;
    for (int side = 0; side < 2; side++) {
        variances[side] += resolution * resolution / 12 / test.sides[side].runs;
        welch_divisor += variances[side] * variances[side] / (test.sides[side].runs - 1);
    }
    if (differences.runs || welch_divisor == 0)
        test.degrees_of_freedom = (double)test.sides[0].runs - 1;
    else
        test.degrees_of_freedom = (double)(powl(variances[0] + variances[1], 2) / welch_divisor);
    return test;
}

static ct_number compute_standard_error(const struct ct_t_test *test)
{
    return sqrtl(fmaxl(test->variances[0] + test->variances[1] - 2 * test->covariance, 0));
}

double ct_t_test_get_p(const struct ct_t_test *test)
{
    if (test->degrees_of_freedom == 0)
        return NAN;
    ct_number distance = fabsl(test->sides[1].mean - test->sides[0].mean);
    if (distance == 0)
        return 1;
    return compute_two_tailed_p((double)(distance / compute_standard_error(test)),
                                test->degrees_of_freedom);
}

struct ct_interval ct_t_test_get_delta_interval(const struct ct_t_test *test, double alpha)
{
    if (test->degrees_of_freedom == 0)
        return (struct ct_interval){ NAN, NAN };
    ct_number delta = test->sides[1].mean - test->sides[0].mean;
    ct_number margin =
        ct_compute_critical_t(alpha, test->degrees_of_freedom) * compute_standard_error(test);
    return (struct ct_interval){ delta - margin, delta + margin };
}

/* Fieller's theorem: the ratios r for which a t-test of B - rA finds nothing are those between the
 * roots of square * r^2 - 2 * linear * r + constant. */
struct ct_interval ct_t_test_get_percent_interval(const struct ct_t_test *test, double alpha)
{
    if (test->degrees_of_freedom == 0)
        return (struct ct_interval){ NAN, NAN };
    ct_number a = test->sides[0].mean, b = test->sides[1].mean;
    ct_number t_squared = pow(ct_compute_critical_t(alpha, test->degrees_of_freedom), 2);
    ct_number square = a * a - t_squared * test->variances[0];
    ct_number linear = a * b - t_squared * test->covariance;
    ct_number constant = b * b - t_squared * test->variances[1];
    if (square <= 0)
        return (struct ct_interval){ NAN, NAN };
    ct_number middle = copysignl(100, a) * (linear / square - 1);
    ct_number margin = 100 * sqrtl(fmaxl(linear * linear - square * constant, 0)) / square;
    return (struct ct_interval){ middle - margin, middle + margin };
}
