#include "model/query.h"

#include "base/units.h"

/* How many of the samples are at or before a time. */
static size_t count_until(const ct_samples *samples, int64_t time_ns)
{
    size_t low = 0, high = samples->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (samples->at[middle].time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const ct_samples *open_samples(const struct ct_history *history, ct_track_id track)
{
    static const ct_samples none;
    return track < history->open.count ? &history->open.at[track] : &none;
}

/* Makes the chunk the one that was last decoded at its level. False if it was that already. */
static bool replace_decoded(struct ct_history *history, const struct ct_page *page,
                            const struct ct_slot *slot)
{
    struct ct_decoded *last = &history->decoded[page->level];
    if (last->track == slot->track && last->first_leaf == page->first_leaf &&
        last->from_ns == page->from_ns && last->to_ns == page->to_ns)
        return false;
    *last = (struct ct_decoded){ last->groups, slot->track, page->first_leaf, page->from_ns,
                                 page->to_ns };
    return true;
}

/* Empty if the chunk makes no sense. */
static const struct ct_groups *groups_of(struct ct_history *history, const struct ct_page *page,
                                         const struct ct_slot *slot)
{
    struct ct_groups *groups = &history->decoded[page->level].groups;
    if (replace_decoded(history, page, slot))
        ct_page_summaries(page, slot, groups);
    return groups;
}

/* The same for a leaf. Texts point into the page, which may have been reloaded since, so a chunk
 * that has any is always decoded again. */
static const ct_samples *decode_samples(struct ct_history *history, const struct ct_page *page,
                                        const struct ct_slot *slot)
{
    if (replace_decoded(history, page, slot) || history->samples_have_text) {
        ct_page_samples(page, slot, &history->samples);
        history->samples_have_text = false;
        ct_each(sample, &history->samples)
            history->samples_have_text |= sample->text != NULL;
    }
    return &history->samples;
}

/* ---- Forwards ---- */

struct descent {
    struct ct_history *history;
    const struct ct_track *track;
    struct ct_walk *walk;
};

struct collector {
    struct ct_walk walk;
    const struct ct_track *track;
    ct_rows *rows;
    struct ct_summary summary;
};

static struct collector make_summary_collector(const struct ct_track *track, struct ct_range range);

static bool walk_page(struct descent *descent, struct ct_page *page, struct ct_range range);

static bool walk_samples(struct ct_walk *walk, const ct_samples *samples, struct ct_range range)
{
    size_t first = count_until(samples, range.from_ns), end = count_until(samples, range.to_ns);
    return first >= end || walk->samples(walk, samples->at + first, end - first);
}

static bool walk_pages(struct descent *descent, struct ct_page *pages, size_t count,
                       struct ct_range range)
{
    bool goes_on = true;
    for (size_t i = 0; goes_on && i < count; i++) {
        if (pages[i].to_ns <= range.from_ns || pages[i].from_ns > range.to_ns)
            continue;
        goes_on = walk_page(descent, &pages[i], range);
        /* A page that reaches beyond the range is where the next descent starts. */
        if (pages[i].to_ns <= range.to_ns)
            ct_history_release(descent->history, &pages[i]);
    }
    return goes_on;
}

static bool will_do(const struct ct_walk *walk, const struct ct_summary *group,
                    struct ct_range range)
{
    return group->first.time_ns > range.from_ns && group->last.time_ns <= range.to_ns &&
           (group->last.time_ns - group->first.time_ns <= walk->grain_ns ||
            (walk->horizon_ns && group->first.time_ns > walk->horizon_ns));
}

/* Sums the children of `page` over the time of `group`, which is one of its summaries. */
static struct ct_integrals compute_integrals(const struct descent *descent, struct ct_page *page,
                                             const struct ct_summary *group)
{
    enum {
        MIN_CACHED_SAMPLES = 512
    };
    struct ct_history *history = descent->history;
    uint64_t key = ct_hash(descent->track->id, ct_show("%u %llu %lld", page->level,
                                                       (unsigned long long)page->first_leaf,
                                                       (long long)group->first.time_ns)
                                                   .text);
    uint32_t cached = ct_map_get(&history->integral_index, key);
    if (cached)
        return history->integrals.at[cached - 1];

    struct ct_range range = { group->first.time_ns - 1, group->last.time_ns };
    struct collector collector = make_summary_collector(descent->track, range);
    walk_pages(&(struct descent){ history, descent->track, &collector.walk }, page->children.at,
               page->children.count, range);
    const struct ct_summary *detail = &collector.summary;
    struct ct_integrals integrals = {
        detail->integral, detail->square_integral,
        group->last.time_ns - group->first.time_ns - ct_summary_covered_ns(detail),
        collector.walk.is_coarse || detail->flags & CT_HAS_ESTIMATED_INTEGRALS
    };
    ct_summary_fini(&collector.summary);
    if (group->samples >= MIN_CACHED_SAMPLES) {
        ct_push(&history->integrals, integrals);
        ct_map_put(&history->integral_index, key, (uint32_t)history->integrals.count);
    }
    return integrals;
}

/* Older recordings have only sums per sample in the summaries of a held gauge. */
static bool pass_summary(const struct descent *descent, struct ct_page *page,
                         const struct ct_summary *group)
{
    struct ct_walk *walk = descent->walk;
    if (!ct_is_held_gauge(descent->track->signal) || group->flags & CT_HAS_INTEGRALS)
        return walk->summary(walk, group);
    struct ct_summary upgraded = *group;
    ct_summary_estimate_integrals(&upgraded);
    if (upgraded.flags & CT_HAS_ESTIMATED_INTEGRALS && walk->needs_exact_integrals &&
        page->children.count) {
        struct ct_integrals integrals = compute_integrals(descent, page, group);
        upgraded.integral = integrals.integral;
        upgraded.square_integral = integrals.square_integral;
        upgraded.gap_ns = integrals.gap_ns;
        if (!integrals.is_estimate)
            upgraded.flags &= ~(uint64_t)CT_HAS_ESTIMATED_INTEGRALS;
    }
    return walk->summary(walk, &upgraded);
}

static bool walk_groups(struct descent *descent, struct ct_page *page,
                        const struct ct_groups *groups, struct ct_range range)
{
    struct ct_walk *walk = descent->walk;
    const struct ct_summary *group = groups->list.at, *end = group + groups->list.count;
    while (group < end && group->last.time_ns <= range.from_ns)
        group++;
    for (; group < end && group->first.time_ns <= range.to_ns; group++) {
        bool is_whole = will_do(walk, group, range);
        if (is_whole || !page->children.count) {
            walk->is_coarse |= !is_whole;
            if (walk->summary && !pass_summary(descent, page, group))
                return false;
            continue;
        }
        /* Neighbours that also need detail go down together, so that a child is decoded once. */
        struct ct_range finer = { CT_MAX(range.from_ns, group->first.time_ns - 1), 0 };
        while (group + 1 < end && group[1].first.time_ns <= range.to_ns &&
               !will_do(walk, group + 1, range))
            group++;
        finer.to_ns = CT_MIN(range.to_ns, group->last.time_ns);
        if (!walk_pages(descent, page->children.at, page->children.count, finer))
            return false;
    }
    return true;
}

static bool walk_page(struct descent *descent, struct ct_page *page, struct ct_range range)
{
    struct ct_history *history = descent->history;
    if (!ct_history_load(history, page)) {
        struct ct_sample gap = { .time_ns = CT_MAX(page->from_ns, range.from_ns + 1),
                                 .quality = CT_MISSING };
        descent->walk->is_coarse = true;
        return descent->walk->samples(descent->walk, &gap, 1);
    }
    const struct ct_slot *slot = ct_page_find(page, descent->track->id);
    if (!slot)
        return true;
    if (!page->level)
        return walk_samples(descent->walk, decode_samples(history, page, slot), range);
    const struct ct_groups *groups = groups_of(history, page, slot);
    return !groups->list.count || walk_groups(descent, page, groups, range);
}

void ct_query_walk(struct ct_model *model, const struct ct_track *track, struct ct_walk *walk)
{
    struct ct_history *history = &model->history;
    struct descent descent = { history, track, walk };
    ct_history_release(history, NULL);
    if (walk_pages(&descent, history->roots.at, history->roots.count, walk->range))
        walk_samples(walk, open_samples(history, track->id), walk->range);
}

struct next_point_search {
    struct ct_walk walk;
    struct ct_point point;
    bool is_found;
};

static bool take_first_sample(struct ct_walk *walk, const struct ct_sample *samples, size_t)
{
    struct next_point_search *search = ct_container_of(walk, struct next_point_search, walk);
    search->point = ct_point_of(samples);
    search->is_found = true;
    return false;
}

static bool take_first_point(struct ct_walk *walk, const struct ct_summary *summary)
{
    struct next_point_search *search = ct_container_of(walk, struct next_point_search, walk);
    search->point = summary->first;
    search->is_found = summary->first.time_ns > walk->range.from_ns;
    return false;
}

bool ct_query_next_point(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                         struct ct_point *point)
{
    struct next_point_search search = { .walk = { { time_ns, CT_FOREVER },
                                                  2 * CT_FOREVER,
                                                  .samples = take_first_sample,
                                                  .summary = take_first_point } };
    ct_query_walk(model, track, &search.walk);
    *point = search.point;
    return search.is_found;
}

/* ---- Backwards ---- */

struct ascent {
    struct ct_history *history;
    const struct ct_track *track;
    int64_t time_ns;
    size_t wanted;
    ct_rows *rows; /* NULL if only the last point is wanted */
    struct ct_point point;
};

static void add_row(ct_rows *rows, const struct ct_track *track, const struct ct_sample *sample)
{
    struct ct_row *row = ct_push(rows, (struct ct_row){ track, *sample });
    if (sample->text)
        row->sample.text = ct_strdup(sample->text);
}

static void back_through_samples(struct ascent *ascent, const ct_samples *samples)
{
    for (size_t i = count_until(samples, ascent->time_ns); i-- && ascent->wanted;
         ascent->wanted--) {
        ascent->point = ct_point_of(&samples->at[i]);
        if (ascent->rows)
            add_row(ascent->rows, ascent->track, &samples->at[i]);
    }
}

/* A summary knows its last point, which saves going down to it. */
static bool point_from_summaries(struct ascent *ascent, struct ct_page *page,
                                 const struct ct_slot *slot)
{
    const struct ct_groups *groups = groups_of(ascent->history, page, slot);
    const struct ct_summary *latest = NULL;
    ct_each(group, &groups->list)
        if (group->first.time_ns <= ascent->time_ns)
            latest = group;
    if (!latest)
        return true;
    bool is_inside = latest->last.time_ns > ascent->time_ns;
    if (is_inside && page->children.count)
        return false;
    ascent->point = is_inside ? latest->first : latest->last;
    if (is_inside)
        ascent->point.quality = CT_MAX(ascent->point.quality, CT_ESTIMATED);
    ascent->wanted = 0;
    return true;
}

static void back_through_pages(struct ascent *ascent, struct ct_page *pages, size_t count)
{
    struct ct_history *history = ascent->history;
    while (count-- && ascent->wanted) {
        struct ct_page *page = &pages[count];
        if (page->from_ns > ascent->time_ns || !ct_history_load(history, page))
            continue;
        const struct ct_slot *slot = ct_page_find(page, ascent->track->id);
        if (slot && !page->level) {
            back_through_samples(ascent, decode_samples(history, page, slot));
        } else if (slot && (ascent->rows || !point_from_summaries(ascent, page, slot))) {
            back_through_pages(ascent, page->children.at, page->children.count);
        }
        ct_history_release(history, page);
    }
}

static void go_back(struct ascent *ascent)
{
    struct ct_history *history = ascent->history;
    ct_history_release(history, NULL);
    back_through_samples(ascent, open_samples(history, ascent->track->id));
    back_through_pages(ascent, history->roots.at, history->roots.count);
}

bool ct_query_point(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                    struct ct_point *point)
{
    const struct ct_inlet *inlet =
        track->id < model->inlets.count ? &model->inlets.at[track->id] : NULL;
    if (inlet && inlet->started && inlet->last.time_ns <= time_ns) {
        *point = inlet->last;
        return true;
    }
    struct ascent ascent = { &model->history, track, time_ns, .wanted = 1 };
    go_back(&ascent);
    *point = ascent.point;
    return !ascent.wanted;
}

void ct_query_latest(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                     size_t most, ct_rows *rows)
{
    size_t first = rows->count;
    go_back(&(struct ascent){ &model->history, track, time_ns, most, rows, { 0 } });
    for (size_t last = rows->count; first + 1 < last--; first++) {
        struct ct_row row = rows->at[first];
        rows->at[first] = rows->at[last];
        rows->at[last] = row;
    }
}

/* ---- Rows ---- */

void ct_rows_clear(ct_rows *rows)
{
    ct_each(row, rows)
        free((char *)row->sample.text);
    rows->count = 0;
}

void ct_rows_free(ct_rows *rows)
{
    ct_rows_clear(rows);
    ct_vec_free(rows);
}

static int row_order(const void *a, const void *b)
{
    const struct ct_row *left = *(struct ct_row *const *)a, *right = *(struct ct_row *const *)b;
    int order = ct_order(left->sample.time_ns, right->sample.time_ns);
    return order ? order : ct_order(left, right);
}

void ct_rows_sort(ct_rows *rows)
{
    CT_VEC(struct ct_row *) order = { 0 };
    ct_rows sorted = { 0 };
    ct_each(row, rows)
        ct_push(&order, row);
    ct_sort(&order, row_order);
    ct_reserve(&sorted, rows->count);
    ct_each(row, &order)
        ct_push(&sorted, **row);
    ct_vec_free(&order);
    ct_vec_free(rows);
    *rows = sorted;
}

static bool collect_rows(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    struct collector *collector = ct_container_of(walk, struct collector, walk);
    for (size_t i = 0; i < count; i++)
        add_row(collector->rows, collector->track, &samples[i]);
    return true;
}

bool ct_query_rows(struct ct_model *model, const struct ct_track *track, struct ct_range range,
                   ct_rows *rows)
{
    struct collector collector = { { range, CT_RAW, .samples = collect_rows },
                                   track,
                                   .rows = rows };
    ct_query_walk(model, track, &collector.walk);
    return !collector.walk.is_coarse;
}

/* ---- Summaries ---- */

static bool sum_samples(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    struct collector *collector = ct_container_of(walk, struct collector, walk);
    ct_summary_add(&collector->summary, collector->track->signal, samples, count);
    return true;
}

static bool sum_summary(struct ct_walk *walk, const struct ct_summary *summary)
{
    struct collector *collector = ct_container_of(walk, struct collector, walk);
    ct_summary_join(&collector->summary, collector->track->signal, summary);
    return true;
}

static struct collector make_summary_collector(const struct ct_track *track, struct ct_range range)
{
    return (struct collector){ { range, 2 * CT_FOREVER, .samples = sum_samples,
                                 .summary = sum_summary, .needs_exact_integrals = true },
                               .track = track };
}

struct ct_summary ct_query_summary(struct ct_model *model, const struct ct_track *track,
                                   struct ct_range range)
{
    struct collector collector = make_summary_collector(track, range);
    struct ct_point prior;
    if (ct_query_point(model, track, range.from_ns, &prior)) {
        ct_summary_start(&collector.summary, track->signal, prior, range.from_ns);
        if (prior.quality == CT_MISSING && prior.edge != CT_EDGE_GONE &&
            track->signal->kind <= CT_STATE)
            collector.summary.flags |= CT_HAS_GAPS;
    }
    ct_query_walk(model, track, &collector.walk);
    ct_summary_finish(&collector.summary, track->signal, CT_MIN(range.to_ns, model->end_ns));
    if (collector.walk.is_coarse)
        collector.summary.flags |= CT_HAS_ESTIMATES;
    return collector.summary;
}
