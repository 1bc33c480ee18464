#include "support/reference.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>

/* A value or a rate, and the time within the range for which it applied. */
struct piece {
    ct_number value;
    int64_t ns;
};

typedef CT_VEC(struct piece) piece_list;

static bool is_known(const struct ct_sample *sample)
{
    return sample->quality != CT_MISSING;
}

static bool is_inside(struct ct_range range, int64_t time_ns)
{
    return time_ns > range.from_ns && time_ns <= range.to_ns;
}

static int64_t get_overlap_ns(struct ct_range range, int64_t from_ns, int64_t to_ns)
{
    return CT_MAX(CT_MIN(to_ns, range.to_ns) - CT_MAX(from_ns, range.from_ns), 0);
}

static piece_list split_held(const struct ct_signal *signal, const ct_samples *samples,
                             struct ct_range range)
{
    piece_list pieces = {};
    ct_each(sample, samples) {
        int64_t until_ns = sample == &ct_last(samples) ? CT_FOREVER : sample[1].time_ns;
        if (is_known(sample) && sample->time_ns <= range.to_ns && until_ns > range.from_ns)
            ct_push(&pieces, (struct piece){ ct_number_of(signal->type, sample->value),
                                             get_overlap_ns(range, sample->time_ns, until_ns) });
    }
    return pieces;
}

static piece_list split_intervals(const struct ct_signal *signal, const ct_samples *samples,
                                  struct ct_range range)
{
    piece_list pieces = {};
    ct_each(sample, samples) {
        if (!is_known(sample))
            continue;
        bool has_interval = sample > samples->at && is_known(sample - 1);
        int64_t ns = has_interval ? get_overlap_ns(range, sample[-1].time_ns, sample->time_ns) : 0;
        if (signal->kind == CT_GAUGE && (ns || is_inside(range, sample->time_ns)))
            ct_push(&pieces, (struct piece){ ct_number_of(signal->type, sample->value), ns });
        else if (ns)
            ct_push(&pieces, (struct piece){ 1e9L * (sample->value.u - sample[-1].value.u) /
                                                 (sample->time_ns - sample[-1].time_ns),
                                             ns });
    }
    return pieces;
}

static piece_list split_range(const struct ct_signal *signal, const ct_samples *samples,
                              struct ct_range range)
{
    return ct_looks_back(signal) ? split_intervals(signal, samples, range)
                                 : split_held(signal, samples, range);
}

/* The index of the first sample after a time. */
static size_t find_next_index(const ct_samples *samples, int64_t time_ns)
{
    size_t index = 0;
    while (index < samples->count && samples->at[index].time_ns <= time_ns)
        index++;
    return index;
}

/* A snapshot stands for the poll that was made for it, up to 50 ms before. */
static int64_t snap_to_poll(const struct ct_catalog *catalog, const ct_samples *samples,
                            int64_t time_ns)
{
    size_t next = find_next_index(samples, time_ns);
    ct_each(note, &catalog->notes)
        if (note->time_ns == time_ns && next &&
            time_ns - samples->at[next - 1].time_ns <= 50 * CT_MS)
            return samples->at[next - 1].time_ns;
    return time_ns;
}

static ct_number get_total_at(const struct ct_signal *signal, const ct_samples *samples,
                              int64_t time_ns)
{
    size_t next = find_next_index(samples, time_ns);
    if (!next)
        return samples->count ? samples->at[0].value.u : 0;
    const struct ct_sample *before = &samples->at[next - 1], *after = before + 1;
    if (signal->flags & CT_TRACED || next == samples->count || !is_known(before) ||
        !is_known(after))
        return before->value.u;
    return before->value.u + (ct_number)(after->value.u - before->value.u) *
                                 (time_ns - before->time_ns) / (after->time_ns - before->time_ns);
}

static void fill_counter(struct reference *result, const struct ct_signal *signal,
                         const ct_samples *samples, struct ct_range range)
{
    ct_number from = get_total_at(signal, samples, range.from_ns),
              to = get_total_at(signal, samples, range.to_ns);
    ct_number known_gain = to - from;
    for (size_t i = 1; i < samples->count; i++) {
        const struct ct_sample *sample = &samples->at[i];
        if (is_inside(range, sample->time_ns) && !(is_known(sample - 1) && is_known(sample)))
            known_gain -= sample->value.u - sample[-1].value.u;
    }
    if (signal->flags & CT_TRACED && samples->count) {
        const struct ct_sample *last = &ct_last(samples);
        if (is_known(last))
            result->covered_ns += get_overlap_ns(range, last->time_ns, CT_FOREVER);
        else if (last->edge == CT_EDGE_GONE && is_known(last - 1))
            result->covered_ns += get_overlap_ns(range, last[-1].time_ns, last->time_ns);
    }
    result->total = roundl(to) - roundl(from);
    result->mean = result->covered_ns ? 1e9L * known_gain / result->covered_ns : NAN;
    result->rms = NAN;
}

struct reference compute_reference(const struct ct_catalog *catalog, const struct ct_signal *signal,
                                   const ct_samples *samples, struct ct_range range)
{
    struct reference result = { .min = NAN, .max = NAN, .total = NAN };
    ct_number sum = 0, squares = 0, sum_per_sample = 0;
    ct_each(sample, samples) {
        if (!is_known(sample) || !is_inside(range, sample->time_ns))
            continue;
        result.count++;
        sum_per_sample += ct_number_of(signal->type, sample->value);
        if (signal->fields[0] && ct_streq(signal->fields[0], CT_FIELD_PEAK))
            result.max = fmaxl(result.max, sample->field[0]);
    }
    if (ct_looks_back(signal) && !(signal->flags & CT_TRACED))
        range = (struct ct_range){ snap_to_poll(catalog, samples, range.from_ns),
                                   snap_to_poll(catalog, samples, range.to_ns) };
    piece_list pieces = split_range(signal, samples, range);
    ct_each(piece, &pieces) {
        result.min = fminl(result.min, piece->value);
        result.max = fmaxl(result.max, piece->value);
        result.covered_ns += piece->ns;
        sum += piece->value * piece->ns;
        squares += piece->value * piece->value * piece->ns;
    }
    ct_vec_free(&pieces);
    result.mean = result.covered_ns ? sum / result.covered_ns : sum_per_sample / result.count;
    result.rms = sqrtl(squares / result.covered_ns);
    if (signal->kind == CT_COUNTER) {
        fill_counter(&result, signal, samples, range);
        result.min = fminl(result.min, result.mean);
        result.max = fmaxl(result.max, result.mean);
    }
    return result;
}

static int compare_by_value(const void *left, const void *right)
{
    return ct_order(((const struct piece *)left)->value, ((const struct piece *)right)->value);
}

ct_number compute_reference_percentile(const struct ct_signal *signal, const ct_samples *samples,
                                       struct ct_range range, double percent)
{
    piece_list pieces = split_range(signal, samples, range);
    ct_sort(&pieces, compare_by_value);
    ct_number remaining_ns = 0, value = NAN;
    ct_each(piece, &pieces)
        remaining_ns += piece->ns * (ct_number)percent / 100;
    ct_each(piece, &pieces) {
        if (remaining_ns > 0)
            value = piece->value;
        remaining_ns -= piece->ns;
    }
    ct_vec_free(&pieces);
    return value;
}

bool is_close(ct_number actual, ct_number expected, ct_number tolerance)
{
    if (isnan(expected))
        return isnan(actual);
    return fabsl(actual - expected) <= tolerance * fmaxl(fabsl(expected), 1);
}

#define ASSERT_CLOSE(member, tolerance)                                               \
    do {                                                                              \
        if (!is_close(figures->member, expected->member, tolerance))                  \
            cr_assert_fail("%s in %" PRId64 "..%" PRId64 ": %s is %Lf, expected %Lf", \
                           signal->name, range.from_ns, range.to_ns, #member,         \
                           (ct_number)figures->member, (ct_number)expected->member);  \
    } while (0)

void assert_matches_reference(const struct ct_signal *signal, const struct ct_figures *figures,
                              const struct reference *expected, struct ct_range range)
{
    ASSERT_CLOSE(count, 0);
    ASSERT_CLOSE(covered_ns, 0);
    if (!expected->covered_ns)
        return;
    ASSERT_CLOSE(mean, 1e-9);
    ASSERT_CLOSE(rms, 1e-6);
    ASSERT_CLOSE(total, 0);
    /* A traced counter's extremes are of whole intervals between writes, whatever the range. */
    if (ct_is_traced_counter(signal))
        return;
    ASSERT_CLOSE(min, ct_looks_back(signal) ? 1e-6 : 0);
    ASSERT_CLOSE(max, ct_looks_back(signal) ? 1e-6 : 0);
}
