#include "model/rollup.h"

#include "base/clock.h"

enum {
    /* A summary is some ten times a sample's size, so it must stand for more than that many. One
     * for each leaf is fine enough, except for data so fast that leaves are full. */
    LEAST_GROUP = 16,
    MOST_GROUP = 256,
    /* Summaries end at snapshots, so that those stay exact when the detail is gone; but not at so
     * many that pages would stop shrinking. */
    MOST_CUTS = 64,
};

struct rollup {
    const struct ct_signal *signal;
    CT_VEC(int64_t) cuts;
    size_t next_cut;
    CT_VEC(struct ct_summary) groups;
    size_t size, filled; /* of a group, in samples or summaries */
    ct_samples samples;
    struct ct_groups finer;
};

/* The group for what comes at this time. Queries tell groups apart by time, so equal times stay
 * together. */
static struct ct_summary *group_for(struct rollup *rollup, int64_t time_ns)
{
    bool is_cut = false;
    for (; rollup->next_cut < rollup->cuts.count && rollup->cuts.at[rollup->next_cut] < time_ns;
         rollup->next_cut++)
        is_cut = true;
    if (!rollup->groups.count || ((is_cut || rollup->filled >= rollup->size) &&
                                  time_ns > ct_last(&rollup->groups).last.time_ns)) {
        ct_push(&rollup->groups, (struct ct_summary){ 0 });
        rollup->filled = 0;
    }
    return &ct_last(&rollup->groups);
}

static void take_samples(struct rollup *rollup, const ct_samples *samples)
{
    for (size_t i = 0, n; i < samples->count; i += n) {
        struct ct_summary *group = group_for(rollup, samples->at[i].time_ns);
        bool one_by_one = rollup->next_cut < rollup->cuts.count || rollup->filled >= rollup->size;
        n = one_by_one ? 1 : CT_MIN(rollup->size - rollup->filled, samples->count - i);
        ct_summary_add(group, rollup->signal, samples->at + i, n);
        rollup->filled += n;
    }
}

static void take_child(struct rollup *rollup, const struct ct_page *child,
                       const struct ct_slot *slot)
{
    if (!child->level) {
        ct_page_samples(child, slot, &rollup->samples);
        take_samples(rollup, &rollup->samples);
        return;
    }
    ct_page_summaries(child, slot, &rollup->finer);
    ct_each(finer, &rollup->finer.list) {
        ct_summary_join(group_for(rollup, finer->first.time_ns), rollup->signal, finer);
        rollup->filled++;
    }
}

static size_t rows_in(const struct ct_page *page, const struct ct_slot *slot)
{
    return (size_t)ct_take(&(struct ct_cursor){ page->body.at + slot->offset,
                                                page->body.at + page->body.count, false });
}

/* The groups that any track may have. Where fast tracks make pages short and heavy, slow ones keep
 * their detail for more levels, so that drawing them does not load the fast ones' samples. */
static size_t quota_of(const struct ct_page *parent)
{
    size_t rows = 0, tracks = 1;
    ct_each(child, &parent->children) {
        tracks = CT_MAX(tracks, child->slots.count);
        ct_each(slot, &child->slots)
            rows += rows_in(child, slot);
    }
    return rows / tracks / (parent->level > 1 ? parent->children.count : MOST_GROUP);
}

static size_t group_size(const struct ct_page *parent, ct_track_id track, size_t quota)
{
    size_t rows = 0, children = parent->children.count;
    ct_each(child, &parent->children) {
        const struct ct_slot *slot = ct_page_find(child, track);
        rows += slot ? rows_in(child, slot) : 0;
    }
    size_t size = parent->level > 1 ? children : CT_CLAMP(rows / children, LEAST_GROUP, MOST_GROUP);
    return quota ? CT_MIN(size, rows / quota + 1) : size;
}

static int time_order(const void *a, const void *b)
{
    return ct_order(*(const int64_t *)a, *(const int64_t *)b);
}

static void find_cuts(struct rollup *rollup, const struct ct_page *parent,
                      const struct ct_catalog *catalog)
{
    int64_t from_ns = CT_FOREVER, to_ns = -CT_FOREVER;
    ct_each(child, &parent->children) {
        from_ns = CT_MIN(from_ns, child->from_ns);
        to_ns = CT_MAX(to_ns, child->to_ns);
    }
    for (size_t i = catalog->notes.count; i-- && catalog->notes.at[i].time_ns >= from_ns;)
        if (catalog->notes.at[i].time_ns < to_ns)
            ct_push(&rollup->cuts, catalog->notes.at[i].time_ns);
    ct_each(run, &catalog->runs)
        if (run->start_ns > CT_MAX(from_ns, 0) && run->start_ns < to_ns)
            ct_push(&rollup->cuts, run->start_ns);
    if (rollup->cuts.count > MOST_CUTS)
        rollup->cuts.count = 0;
    ct_sort(&rollup->cuts, time_order);
}

void ct_roll_up(struct ct_page *parent, const struct ct_catalog *catalog)
{
    struct rollup rollup = { 0 };
    size_t quota = quota_of(parent);
    find_cuts(&rollup, parent, catalog);
    ct_each(it, &catalog->tracks) {
        ct_track_id track = (*it)->id;
        rollup.signal = (*it)->signal;
        rollup.size = group_size(parent, track, quota);
        rollup.groups.count = rollup.next_cut = 0;
        ct_each(child, &parent->children) {
            const struct ct_slot *slot = ct_page_find(child, track);
            if (slot)
                take_child(&rollup, child, slot);
        }
        if (rollup.groups.count)
            ct_page_add_summaries(parent, track, rollup.groups.at, rollup.groups.count);
        ct_each(group, &rollup.groups)
            ct_summary_fini(group);
    }
    ct_vec_free(&rollup.cuts);
    ct_vec_free(&rollup.groups);
    ct_vec_free(&rollup.samples);
    ct_groups_fini(&rollup.finer);
}
