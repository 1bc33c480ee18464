#include "model/presence.h"

struct roll {
    struct ct_model *model;
    struct ct_range range;
    struct ct_map seen;
    ct_tracks tracks;
    bool is_unsure; /* a page could not be read */
};

static void enter(struct roll *roll, ct_track_id id)
{
    const ct_tracks *all = &roll->model->catalog.tracks;
    if (id > all->count || ct_map_get(&roll->seen, id))
        return;
    ct_map_put(&roll->seen, id, true);
    ct_push(&roll->tracks, all->at[id - 1]);
}

static void enter_pages(struct roll *roll, struct ct_page *pages, size_t count)
{
    struct ct_history *history = &roll->model->history;
    for (struct ct_page *page = pages; count--; page++) {
        if (page->to_ns < roll->range.from_ns || page->from_ns > roll->range.to_ns)
            continue;
        roll->is_unsure |= !ct_history_load(history, page);
        bool sticks_out = page->from_ns < roll->range.from_ns || page->to_ns > roll->range.to_ns;
        if (sticks_out && page->children.count)
            enter_pages(roll, page->children.at, page->children.count);
        else
            ct_each(slot, &page->slots)
                enter(roll, slot->track);
        ct_history_release(history, page);
    }
}

static int by_id(const void *a, const void *b)
{
    return ct_order((*(struct ct_track *const *)a)->id, (*(struct ct_track *const *)b)->id);
}

ct_tracks ct_tracks_during(struct ct_model *model, struct ct_range range)
{
    struct ct_history *history = &model->history;
    const struct ct_catalog *catalog = &model->catalog;
    struct roll roll = { model, range, .is_unsure = catalog->runs.count < 2 };
    if (!roll.is_unsure) {
        /* A value may hold from long before, but no track outlives its run. */
        const struct ct_run *run = ct_run_at(catalog, range.from_ns);
        roll.range.from_ns = run == catalog->runs.at ? -CT_FOREVER : run->start_ns;
        ct_history_release(history, NULL);
        enter_pages(&roll, history->roots.at, history->roots.count);
        for (ct_track_id id = 1; history->open_samples && id < history->open.count; id++)
            if (history->open.at[id].count)
                enter(&roll, id);
        ct_sort(&roll.tracks, by_id);
        ct_map_fini(&roll.seen);
    }
    if (roll.is_unsure) {
        roll.tracks.count = 0;
        ct_append(&roll.tracks, catalog->tracks.at, catalog->tracks.count);
    }
    return roll.tracks;
}
