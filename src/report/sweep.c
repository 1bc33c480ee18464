/*
 * Pages overlap in time, since sources deliver late, so this is a merge. One heap holds both the
 * pages that are still closed, by the earliest time that they could give, and the leaves that are
 * open, by their next row. Each page is read once, and only those that overlap are in memory.
 *
 * A span's length is known only at its end. A leaf is therefore opened early by its own length,
 * which serves for all but the longest spans. A first pass finds those, and the ones left open.
 */
#include "report/sweep.h"

#include "model/boundary.h"
#include "model/calls.h"
#include "report/spans.h"

struct rank {
    uint64_t since_first_ns;
    uint32_t row;
};

typedef CT_VEC(struct rank) ranks;

struct feeder {
    struct ct_page page; /* a shallow copy */
    bool owns_page;      /* it was read from the file for this sweep alone */
    bool is_open;
    ct_rows rows; /* their texts point into the page */
    ranks order;
    size_t next;
    int64_t time_ns;
};

enum pass {
    AS_STORED,
    FIND_LONG_SPANS,
    WHOLE_SPANS,
};

struct merge {
    struct ct_sweep *sweep;
    enum pass pass;
    struct ct_range range;
    CT_VEC(struct feeder *) heap;
    ct_samples samples;
    struct ct_groups groups;
    ranks spare;
    ct_rows long_spans;
    CT_VEC(struct ct_open_spans) open_spans; /* by track id */
};

/* ---- The heap ---- */

/* At equal times pages are opened first, and earlier leaves keep their place in a track's order. */
static bool comes_before(const struct feeder *a, const struct feeder *b)
{
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    return a->is_open != b->is_open ? b->is_open : a->page.first_leaf < b->page.first_leaf;
}

static void push(struct merge *merge, struct feeder *feeder)
{
    ct_push(&merge->heap, feeder);
    struct feeder **heap = merge->heap.at;
    size_t i = merge->heap.count - 1;
    for (; i && comes_before(feeder, heap[(i - 1) / 2]); i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = feeder;
}

static struct feeder *pop(struct merge *merge)
{
    struct feeder **heap = merge->heap.at, *top = heap[0], *last = heap[--merge->heap.count];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < merge->heap.count; i = child) {
        child += child + 1 < merge->heap.count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], last))
            break;
        heap[i] = heap[child];
    }
    heap[i] = last;
    return top;
}

static void feeder_free(struct feeder *feeder)
{
    if (feeder->owns_page)
        ct_page_unload(&feeder->page);
    ct_vec_free(&feeder->rows);
    ct_vec_free(&feeder->order);
    free(feeder);
}

/* ---- Opening pages ---- */

static int64_t reach_back_ns(const struct ct_page *page)
{
    return page->from_ns - CT_CLAMP(page->to_ns - page->from_ns, 0, 2 * CT_SECOND);
}

static void queue_page(struct merge *merge, const struct ct_page *page)
{
    if (page->to_ns <= merge->range.from_ns || page->from_ns > merge->range.to_ns)
        return;
    struct feeder *feeder = ct_new(struct feeder);
    feeder->page = *page;
    feeder->time_ns = merge->pass == WHOLE_SPANS ? reach_back_ns(page) : page->from_ns;
    push(merge, feeder);
}

/* A stable radix sort: several times quicker than qsort, which would be half of an export. */
static void sort_rows(struct merge *merge, struct feeder *feeder)
{
    enum {
        BITS = 8,
        MASK = (1 << BITS) - 1
    };
    ranks *order = &feeder->order;
    uint64_t bits = 0;
    feeder->time_ns = INT64_MAX;
    ct_each(row, &feeder->rows)
        feeder->time_ns = CT_MIN(feeder->time_ns, row->sample.time_ns);
    ct_reserve(order, feeder->rows.count);
    for (uint32_t i = 0; i < feeder->rows.count; i++) {
        uint64_t ns = (uint64_t)feeder->rows.at[i].sample.time_ns - (uint64_t)feeder->time_ns;
        order->at[order->count++] = (struct rank){ ns, i };
        bits |= ns;
    }
    for (int shift = 0; shift < 64 && bits >> shift; shift += BITS) {
        uint32_t starts[MASK + 2] = { 0 };
        ct_each(rank, order)
            starts[(rank->since_first_ns >> shift & MASK) + 1]++;
        for (size_t i = 1; i <= MASK; i++)
            starts[i] += starts[i - 1];
        ranks sorted = merge->spare;
        sorted.count = 0;
        ct_reserve(&sorted, order->count);
        sorted.count = order->count;
        ct_each(rank, order)
            sorted.at[starts[rank->since_first_ns >> shift & MASK]++] = *rank;
        merge->spare = *order;
        *order = sorted;
    }
}

static void queue_rows(struct merge *merge, struct feeder *feeder)
{
    if (!feeder->rows.count) {
        feeder_free(feeder);
        return;
    }
    sort_rows(merge, feeder);
    feeder->is_open = true;
    push(merge, feeder);
}

static void sketch(struct merge *merge, const struct ct_page *page, const struct ct_slot *slot,
                   enum ct_kind kind)
{
    merge->sweep->is_coarse |= merge->pass != FIND_LONG_SPANS;
    merge->samples.count = 0;
    ct_page_summaries(page, slot, &merge->groups);
    ct_each(group, &merge->groups.list) {
        struct ct_sample sample = { group->last.time_ns, group->last.value,
                                    .quality = CT_MAX(group->last.quality, CT_ESTIMATED) };
        if (kind > CT_STATE) {
            sample.quality = CT_MISSING;
            sample.field[0] = (int64_t)(group->count + group->lost);
        }
        ct_push(&merge->samples, sample);
    }
}

static bool is_long(const struct ct_page *leaf, const struct ct_sample *end)
{
    return ct_span_begin_ns(end) < reach_back_ns(leaf);
}

bool ct_sweep_skips(const struct ct_sweep *sweep, const struct ct_track *track)
{
    return sweep->whole_spans && ct_track_is_calls(track) && !ct_track_is_all(track);
}

static void take_chunk(struct merge *merge, struct feeder *feeder, const struct ct_slot *slot)
{
    const ct_tracks *tracks = &merge->sweep->model->catalog.tracks;
    const struct ct_track *track =
        slot->track - 1 < tracks->count ? tracks->at[slot->track - 1] : 0;
    if (!track || ct_sweep_skips(merge->sweep, track) ||
        (merge->pass == FIND_LONG_SPANS && track->signal->kind != CT_SPAN))
        return;
    if (feeder->page.level)
        sketch(merge, &feeder->page, slot, track->signal->kind);
    else if (!ct_page_samples(&feeder->page, slot, &merge->samples))
        merge->sweep->is_coarse = true;
    bool moves_spans = merge->pass == WHOLE_SPANS && track->signal->kind == CT_SPAN;
    bool has_peaks = ct_has_peaks(track->signal);
    ct_each(sample, &merge->samples) {
        if (sample->time_ns <= merge->range.from_ns || sample->time_ns > merge->range.to_ns)
            continue;
        if (moves_spans && sample->quality != CT_MISSING) {
            if (sample->edge != CT_EDGE_END || is_long(&feeder->page, sample))
                continue;
            sample->time_ns = ct_span_begin_ns(sample);
        }
        if (has_peaks && sample->quality != CT_MISSING &&
            (uint64_t)sample->field[0] > sample->value.u)
            ct_push(&feeder->rows,
                    (struct ct_row){ track,
                                     { sample->time_ns, .value.i = sample->field[0],
                                       .text = CT_FIELD_PEAK, .quality = sample->quality } });
        ct_push(&feeder->rows, (struct ct_row){ track, *sample });
    }
}

static void open_page(struct merge *merge, struct feeder *feeder)
{
    struct ct_page *page = &feeder->page;
    struct ct_store *store = merge->sweep->model->history.store;
    feeder->owns_page = !page->body.at && store;
    if (page->unreadable || (feeder->owns_page && !store->load(store, page))) {
        merge->sweep->is_coarse = true;
    } else if (page->children.count) {
        ct_each(child, &page->children)
            queue_page(merge, child);
    } else {
        ct_each(slot, &page->slots)
            take_chunk(merge, feeder, slot);
    }
    queue_rows(merge, feeder);
}

/* ---- Passes ---- */

static void note_span(struct merge *merge, const struct ct_page *leaf, const struct ct_row *row)
{
    const struct ct_sample *sample = &row->sample;
    ct_extend(&merge->open_spans, (size_t)row->track->id + 1);
    ct_open_spans_take(&merge->open_spans.at[row->track->id], sample);
    if (sample->edge == CT_EDGE_END && sample->quality != CT_MISSING &&
        sample->time_ns > merge->sweep->range.from_ns && is_long(leaf, sample)) {
        struct ct_sample *kept = &ct_push(&merge->long_spans, *row)->sample;
        kept->time_ns = ct_span_begin_ns(sample);
        kept->text = ct_strdup_or_null(sample->text);
    }
}

/* Gives a feeder's rows for as long as they are the earliest. False if the sweep is to end. */
static bool drain(struct merge *merge, struct feeder *feeder)
{
    const struct feeder *rival = merge->heap.count ? merge->heap.at[0] : NULL;
    bool goes_on = true;
    for (; goes_on && feeder->next < feeder->order.count; feeder->next++) {
        const struct ct_row *row = &feeder->rows.at[feeder->order.at[feeder->next].row];
        feeder->time_ns = row->sample.time_ns;
        if (rival && comes_before(rival, feeder)) {
            push(merge, feeder);
            return true;
        }
        if (merge->pass == FIND_LONG_SPANS)
            note_span(merge, &feeder->page, row);
        else
            goes_on = merge->sweep->row(merge->sweep, row->track, &row->sample);
    }
    feeder_free(feeder);
    return goes_on;
}

static void run_pass(struct merge *merge, enum pass pass, struct ct_range range)
{
    struct ct_progress progress = { .doing = pass == FIND_LONG_SPANS ? "reading" : "exporting",
                                    .is_hidden = merge->sweep->hides_progress };
    merge->pass = pass;
    merge->range = range;
    ct_each(root, &merge->sweep->model->history.roots)
        queue_page(merge, root);
    for (bool goes_on = true; merge->heap.count;) {
        struct feeder *feeder = pop(merge);
        if (!goes_on) {
            feeder_free(feeder);
        } else if (feeder->is_open) {
            goes_on = drain(merge, feeder);
        } else {
            struct ct_range done = { range.from_ns, feeder->time_ns };
            ct_progress_update(&progress, (double)ct_range_length_ns(done),
                               (double)ct_range_length_ns(range));
            open_page(merge, feeder);
        }
    }
    ct_progress_end(&progress);
}

static void queue_long_spans(struct merge *merge)
{
    struct ct_sweep *sweep = merge->sweep;
    struct ct_range range = sweep->range;
    bool has_spans = false;
    ct_each(track, &sweep->model->catalog.tracks) {
        struct ct_point point;
        if ((*track)->signal->kind != CT_SPAN || ct_sweep_skips(sweep, *track))
            continue;
        has_spans = true;
        if (ct_query_point(sweep->model, *track, sweep->range.from_ns, &point) && point.depth)
            range.from_ns = -CT_FOREVER;
    }
    if (has_spans)
        run_pass(merge, FIND_LONG_SPANS, range);
    for (size_t id = 1; id < merge->open_spans.count; id++) {
        ct_each(begin, &merge->open_spans.at[id].begun)
            if (begin->quality != CT_MISSING || begin->time_ns > sweep->range.from_ns)
                ct_push(&merge->long_spans,
                        (struct ct_row){ sweep->model->catalog.tracks.at[id - 1], *begin });
        ct_open_spans_fini(&merge->open_spans.at[id]);
    }
    struct feeder *feeder = ct_new(struct feeder);
    ct_append(&feeder->rows, merge->long_spans.at, merge->long_spans.count);
    queue_rows(merge, feeder);
}

static void queue_boundary_rows(struct merge *merge)
{
    struct ct_model *model = merge->sweep->model;
    struct ct_range range = merge->sweep->range;
    struct feeder *feeder = ct_new(struct feeder);
    ct_each(track, &model->catalog.tracks) {
        const struct ct_signal *signal = (*track)->signal;
        struct ct_row row = { .track = *track };
        if (signal->kind > CT_STATE)
            continue;
        struct ct_boundary start = ct_query_boundary(model, *track, range.from_ns);
        if (ct_boundary_get_start(&start, signal, &row.sample))
            ct_push(&feeder->rows, row);
        struct ct_boundary end = ct_query_boundary(model, *track, range.to_ns);
        if (ct_boundary_get_end(&end, signal, &row.sample))
            ct_push(&feeder->rows, row);
    }
    queue_rows(merge, feeder);
}

void ct_sweep_run(struct ct_sweep *sweep)
{
    struct merge merge = { .sweep = sweep };
    ct_history_seal(&sweep->model->history);
    if (sweep->whole_spans)
        queue_long_spans(&merge);
    queue_boundary_rows(&merge);
    run_pass(&merge, sweep->whole_spans ? WHOLE_SPANS : AS_STORED, sweep->range);
    ct_vec_free(&merge.heap);
    ct_vec_free(&merge.samples);
    ct_vec_free(&merge.spare);
    ct_vec_free(&merge.open_spans);
    ct_groups_fini(&merge.groups);
    ct_rows_free(&merge.long_spans);
}
