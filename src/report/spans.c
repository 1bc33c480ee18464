#include "report/spans.h"

/* How far back an end looks for its beginning, so that the work stays linear. */
#define DEEPEST 4096

/* A track's times never fall, so a beginning may have been moved later than its end says. Failing
 * an exact match, it is the nearest one of the same thread that no gap has come between. */
static struct ct_sample *beginning_of(struct ct_open_spans *spans, const struct ct_sample *end)
{
    int64_t begin_ns = ct_span_begin_ns(end);
    bool crosses_gap = spans->has_gap && begin_ns <= spans->gap_ns;
    struct ct_sample *nearest = NULL;
    size_t count = spans->begun.count;
    for (size_t i = count; i-- && count - i <= DEEPEST;) {
        struct ct_sample *begin = &spans->begun.at[i];
        if (begin->time_ns == begin_ns && begin->tid == end->tid)
            return begin;
        bool is_parted = begin->quality == CT_MISSING;
        if (is_parted && (!crosses_gap || begin->time_ns < begin_ns))
            break;
        if (is_parted || crosses_gap)
            continue;
        int is_own = nearest ? (begin->tid == end->tid) - (nearest->tid == end->tid) : 1;
        if (is_own > 0 ||
            (!is_own && llabs(begin->time_ns - begin_ns) < llabs(nearest->time_ns - begin_ns)))
            nearest = begin;
    }
    return nearest;
}

void ct_open_spans_take(struct ct_open_spans *spans, const struct ct_sample *sample)
{
    ct_samples *begun = &spans->begun;
    if (sample->quality == CT_MISSING) {
        spans->has_gap = true;
        spans->gap_ns = sample->time_ns;
        for (size_t i = begun->count; i-- && begun->at[i].quality != CT_MISSING;)
            begun->at[i].quality = CT_MISSING;
    } else if (sample->edge == CT_EDGE_BEGIN) {
        ct_push(begun, *sample)->text = NULL;
    } else if (sample->edge == CT_EDGE_END) {
        const struct ct_sample *begin = beginning_of(spans, sample);
        if (begin)
            ct_erase(begun, begin - begun->at, 1);
    }
}

void ct_open_spans_fini(struct ct_open_spans *spans)
{
    ct_vec_free(&spans->begun);
}
