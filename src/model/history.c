#include "model/history.h"

#include "base/clock.h"
#include "model/rollup.h"

enum {
    /* A leaf is short so that it reaches the disk soon, and so its parent has many. Above that, a
     * small fan-out means that some level is always near the resolution that a query wants. */
    LEAF_FAN_OUT = 32,
    FAN_OUT = 4,
    LEAF_SAMPLES = 32768,
    LEAF_TEXT = 1 << 20,
    LEAST_BUDGET = 2 << 20,
    MOST_BUDGET = 64 << 20,
    STORE_BUDGET = 24 << 20,
    RAW_SECONDS = 60, /* how much detail an unset budget aims to keep */
};

static void empty_open(ct_samples *samples, bool has_text)
{
    for (size_t i = 0; has_text && i < samples->count; i++)
        free((char *)samples->at[i].text);
    /* A burst on each of many tracks must not leave each holding a burst's room, nor must those
     * that have ended hold any. */
    if (!samples->count || (samples->room > 64 && samples->count < samples->room / 8))
        ct_vec_free(samples);
    samples->count = 0;
}

void ct_history_fini(struct ct_history *history)
{
    ct_each(root, &history->roots)
        ct_page_unload(root);
    ct_each(samples, &history->open) {
        empty_open(samples, true);
        ct_vec_free(samples);
    }
    for (size_t level = 0; level < CT_PAGE_LEVELS; level++)
        ct_groups_fini(&history->decoded[level].groups);
    ct_vec_free(&history->roots);
    ct_vec_free(&history->open);
    ct_vec_free(&history->samples);
    ct_vec_free(&history->integrals);
    ct_map_fini(&history->integral_index);
}

/* ---- Forgetting ---- */

struct victim {
    struct ct_page *page;
    double staleness;
};

/* The page whose detail matters least is the one that is oldest in units of its own length. */
static void find_victim(struct ct_page *page, int64_t now_ns, struct victim *victim)
{
    bool has_grandchildren = false;
    ct_each(child, &page->children) {
        has_grandchildren |= child->children.count > 0;
        find_victim(child, now_ns, victim);
    }
    if (!page->children.count || has_grandchildren)
        return;
    int64_t length_ns = page->to_ns - CT_MAX(page->from_ns, 0);
    double staleness = (double)(now_ns - page->to_ns) / (double)CT_MAX(length_ns, 1);
    if (!victim->page || staleness > victim->staleness)
        *victim = (struct victim){ page, staleness };
}

static size_t budget_of(const struct ct_history *history)
{
    if (history->budget)
        return history->budget;
    if (history->store)
        return STORE_BUDGET;
    double bytes = history->density * (double)RAW_SECONDS;
    return (size_t)CT_CLAMP(bytes, (double)LEAST_BUDGET, (double)MOST_BUDGET);
}

static void keep_within_budget(struct ct_history *history)
{
    while (history->bytes > budget_of(history)) {
        struct victim victim = { 0 };
        ct_each(root, &history->roots)
            find_victim(root, ct_last(&history->roots).to_ns, &victim);
        if (!victim.page)
            return;
        history->bytes -= ct_page_bytes(victim.page);
        ct_each(child, &victim.page->children)
            ct_page_unload(child);
        ct_vec_free(&victim.page->children);
        history->bytes += ct_page_bytes(victim.page);
    }
}

/* ---- Growing ---- */

static void add_root(struct ct_history *history, struct ct_page *page)
{
    ct_page_compact(page);
    history->bytes += ct_page_bytes(page);
    ct_each(child, &page->children)
        history->bytes -= ct_page_bytes(child);
    ct_push(&history->roots, *page);
    if (history->listener)
        history->listener->sealed(history->listener, page);
}

static bool roll_up(struct ct_history *history)
{
    uint32_t level = ct_last(&history->roots).level;
    size_t fan_out = level ? FAN_OUT : LEAF_FAN_OUT;
    if (history->roots.count < fan_out || level + 1 == CT_PAGE_LEVELS)
        return false;
    struct ct_page *first = &history->roots.at[history->roots.count - fan_out];
    for (size_t i = 0; i < fan_out; i++)
        if (first[i].level != level || first[i].address)
            return false;
    struct ct_page parent = { .level = level + 1, .first_leaf = first->first_leaf };
    ct_append(&parent.children, first, fan_out);
    history->roots.count -= fan_out;
    ct_roll_up(&parent, history->catalog);
    if (!level) {
        int64_t ns = parent.to_ns - CT_MAX(parent.from_ns, 0);
        history->density = (double)ct_page_bytes(&parent) / ct_seconds(CT_MAX(ns, CT_MS));
    }
    add_root(history, &parent);
    return true;
}

void ct_history_seal(struct ct_history *history)
{
    if (!history->open_samples)
        return;
    struct ct_page leaf = { .first_leaf = ++history->leaves };
    for (ct_track_id track = 1; track < history->open.count; track++) {
        ct_samples *samples = &history->open.at[track];
        if (samples->count)
            ct_page_add_samples(&leaf, track, samples->at, samples->count);
        empty_open(samples, history->open_text > 0);
    }
    history->open_samples = history->open_text = 0;
    size_t bytes_before = history->bytes;
    add_root(history, &leaf);
    while (roll_up(history))
        continue;
    if (history->store)
        history->own_bytes += history->bytes - bytes_before;
    else
        keep_within_budget(history);
}

struct ct_sample *ct_history_reserve(struct ct_history *history, ct_track_id track, size_t wanted,
                                     size_t *room)
{
    ct_extend(&history->open, (size_t)track + 1);
    ct_samples *samples = &history->open.at[track];
    if (samples->count == CT_CHUNK_ROWS || history->open_text > LEAF_TEXT ||
        history->open_samples >= CT_MAX(LEAF_SAMPLES, 16 * history->open.count))
        ct_history_seal(history);
    *room = CT_MIN(wanted, CT_CHUNK_ROWS - samples->count);
    ct_reserve(samples, *room);
    return samples->at + samples->count;
}

void ct_history_commit(struct ct_history *history, ct_track_id track, size_t count)
{
    ct_samples *samples = &history->open.at[track];
    for (struct ct_sample *sample = samples->at + samples->count, *end = sample + count;
         sample < end; sample++)
        if (sample->text) {
            sample->text = ct_strdup(sample->text);
            history->open_text += strlen(sample->text) + 1;
        }
    samples->count += count;
    history->open_samples += count;
}

/* ---- Pages of a file ---- */

uint64_t ct_leaves_under(uint32_t level)
{
    uint64_t leaves = level ? LEAF_FAN_OUT : 1;
    for (; level > 1; level--)
        leaves *= FAN_OUT;
    return leaves;
}

static void unload(struct ct_history *history, struct ct_page *page)
{
    if (!page->address)
        return;
    history->bytes -= ct_page_bytes(page);
    ct_page_unload(page);
}

void ct_history_adopt(struct ct_history *history, struct ct_page *page)
{
    while (page->children.count && history->roots.count &&
           ct_last(&history->roots).address >= page->children.at[0].address)
        unload(history, &history->roots.at[--history->roots.count]);
    /* Its children's floors are worked out when it is loaded again. */
    ct_page_unload(page);
    page->floor = history->roots.count ? ct_last(&history->roots).address : 0;
    ct_push(&history->roots, *page);
}

bool ct_history_load(struct ct_history *history, struct ct_page *page)
{
    if (page->body.at || page->unreadable)
        return !page->unreadable;
    page->unreadable = !history->store->load(history->store, page);
    history->bytes += ct_page_bytes(page);
    return !page->unreadable;
}

/* Pages stay loaded for the next frame. A query that needs more than the budget gives pages back
 * as it passes them, and the next one starts afresh. */
void ct_history_release(struct ct_history *history, struct ct_page *page)
{
    size_t budget = budget_of(history);
    if (!history->store ||
        history->bytes <= history->own_bytes + (page ? budget + budget / 4 : budget))
        return;
    if (page)
        unload(history, page);
    else
        ct_each(root, &history->roots)
            unload(history, root);
}
