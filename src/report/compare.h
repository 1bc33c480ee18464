/* What changed from side A to side B, for `diff`, `compare` and the Compare screen. */
#pragma once

#include "report/ledger.h"

/* What is compared. A gauge is compared by its mean on either basis. */
enum ct_basis {
    CT_BASIS_AUTOMATIC, /* by total if every run is complete, and else by rate */
    CT_BASIS_RATE,      /* per second; a state by its share of the time */
    CT_BASIS_TOTAL,
};

enum ct_verdict {
    CT_UNTESTED, /* there are too few runs */
    CT_NOISE,
    CT_SIGNIFICANT,
};

/* In the order in which they are listed. */
enum ct_change_class {
    CT_CHANGE_MAJOR,     /* beyond the noise, and large enough to matter */
    CT_CHANGE_ONE_SIDED, /* known on one side only */
    CT_CHANGE_MINOR,
    CT_CHANGE_DETAIL, /* an instance or a part that adds nothing to the row of its whole */
    CT_CHANGE_NONE,
    CT_CHANGE_UNKNOWN, /* on both sides */
};

/* Means over the runs of one side. Each is NaN where it is unknown. */
struct ct_change_side {
    const struct ct_account *account;   /* NULL if the side has no such signal, instance or state */
    ct_number value;                    /* the total or the rate, by the basis */
    ct_number total, rate, count, last; /* as in struct ct_measure */
};

struct ct_change {
    const struct ct_account *account; /* of either side, for its names. NULL for the duration */
    struct ct_change_side sides[2];
    enum ct_basis basis;
    ct_number delta, percent; /* of the values; a rise from 0 has no percent */
    enum ct_quality quality;
    struct ct_t_test test;
    double p, alpha; /* it is beyond the noise between runs if p < alpha */
    enum ct_verdict verdict;
    enum ct_change_class class;
    double score; /* orders the changes of one class */
};

struct ct_comparison_options {
    enum ct_basis basis;
    enum ct_pairing pairing;
    size_t comparison_count; /* of paired comparisons that share one confidence level */
};

struct ct_comparison {
    CT_VEC(struct ct_change) changes; /* the most important first */
    struct ct_change duration;
    ct_side sides[2];
    struct ct_ledger ledgers[2];
    struct ct_comparison_options options; /* with the basis that was chosen */
    bool is_one_run; /* the sides are the intervals that end at two instants of one run */
};

/* The probability that a confidence interval misses the true change. For paired runs it is the
 * probability that any of them does. */
constexpr double CT_COMPARISON_ALPHA = 0.02;

struct ct_comparison ct_compare_sides(const ct_side *a, const ct_side *b,
                                      struct ct_comparison_options options);
/* Compares the interval between two instants of one run with the one before it, which begins at
 * the previous snapshot or at the start. The models may be two files of that run. */
struct ct_comparison ct_compare_instants(struct ct_model *model_a, int64_t a_ns,
                                         struct ct_model *model_b, int64_t b_ns,
                                         enum ct_basis basis);
/* The `duration` of ct_compare_sides alone, which reads no samples. */
struct ct_change ct_compare_durations(const ct_side *a, const ct_side *b,
                                      struct ct_comparison_options options);
void ct_comparison_fini(struct ct_comparison *comparison);

/* The alpha of each of so many paired tests, which together get half of CT_COMPARISON_ALPHA. */
double ct_split_alpha(struct ct_comparison_options options, size_t test_count);
/* One side's run from its start to the end of its interval. */
struct ct_stretch ct_get_running_stretch(const struct ct_comparison *comparison, int side);

/* "rate" or "total". */
const char *ct_basis_name(enum ct_basis basis);
/* NULL is CT_BASIS_AUTOMATIC. */
[[nodiscard]] bool ct_basis_parse(const char *name, enum ct_basis *basis, struct ct_error *err);

static inline bool ct_comparison_is_tested(const struct ct_comparison *comparison)
{
    return comparison->duration.verdict != CT_UNTESTED;
}

/* Of two intervals of one run, the one between the instants. */
static inline int ct_get_later_side(const struct ct_comparison *comparison)
{
    return comparison->sides[1].at->range.to_ns >= comparison->sides[0].at->range.to_ns;
}

static inline bool ct_is_beyond_noise(const struct ct_change *change)
{
    return change->p < change->alpha;
}
