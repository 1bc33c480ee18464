#include "model/distribution.h"

#include <math.h>

/* A window of polled values holds no more than this, and so needs no allocation. */
enum {
    FEW = 16
};

/* A bucket is a sign, an exponent and the first seven bits of a mantissa. */
static uint64_t key_of(double value)
{
    return (union ct_value){ .f = value }.u >> 45;
}

static uint32_t find(const struct ct_distribution *distribution, uint64_t key)
{
    uint32_t id = distribution->buckets.count > FEW ? ct_map_get(&distribution->index, key) : 0;
    for (uint32_t i = 0; !id && i < CT_MIN(distribution->buckets.count, FEW); i++)
        id = key_of(distribution->buckets.at[i].highest) == key ? i + 1 : 0;
    return id;
}

void ct_distribution_add(struct ct_distribution *distribution, double value, uint64_t weight)
{
    uint32_t id = find(distribution, key_of(value));
    if (!id) {
        ct_push(&distribution->buckets, (struct ct_bucket){ 0, value });
        id = (uint32_t)distribution->buckets.count;
        if (id > FEW)
            ct_map_put(&distribution->index, key_of(value), id);
    }
    struct ct_bucket *bucket = &distribution->buckets.at[id - 1];
    bucket->count += weight;
    bucket->highest = CT_MAX(bucket->highest, value);
}

void ct_distribution_clear(struct ct_distribution *distribution)
{
    distribution->buckets.count = 0;
    ct_map_fini(&distribution->index);
    distribution->index = (struct ct_map){ 0 };
}

void ct_distribution_fini(struct ct_distribution *distribution)
{
    ct_distribution_clear(distribution);
    ct_vec_free(&distribution->buckets);
}

static int bucket_order(const void *a, const void *b)
{
    return ct_order(((const struct ct_bucket *)a)->highest, ((const struct ct_bucket *)b)->highest);
}

double ct_distribution_percentile(const struct ct_distribution *a, const struct ct_distribution *b,
                                  double percent)
{
    size_t size = a->buckets.count + b->buckets.count;
    struct ct_bucket few[2 * FEW],
        *all = size <= CT_COUNT(few) ? few : ct_calloc(size, sizeof *all);
    uint64_t count = 0, below = 0;
    double highest = NAN;
    for (size_t i = 0; i < size; i++) {
        all[i] = i < a->buckets.count ? a->buckets.at[i] : b->buckets.at[i - a->buckets.count];
        count += all[i].count;
        highest = highest > all[i].highest ? highest : all[i].highest;
    }
    /* 99.9% of 1000 is 999, though not in binary. */
    double rank = (double)count * percent / 100 * (1 - 1e-12), answer = highest;
    if (rank <= (double)count - 1) {
        qsort(all, size, sizeof *all, bucket_order);
        for (size_t i = 0; i < size && (double)below < rank; i++) {
            below += all[i].count;
            answer = all[i].highest;
        }
    }
    if (all != few)
        free(all);
    return answer;
}
