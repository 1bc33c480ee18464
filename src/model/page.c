#include "model/page.h"

#define SAMPLE(member) CT_COLUMN(struct ct_sample, member)
static const struct ct_column sample_columns[] = {
    SAMPLE(time_ns),  SAMPLE(value), SAMPLE(quality), SAMPLE(edge),  SAMPLE(field[0]),
    SAMPLE(field[1]), SAMPLE(tid),   SAMPLE(place),   SAMPLE(cpu_1), SAMPLE(depth),
};

#define SUMMARY(member) CT_COLUMN(struct ct_summary, member)
static const struct ct_column summary_columns[] = {
    SUMMARY(first.time_ns), SUMMARY(first.value),   SUMMARY(last.time_ns), SUMMARY(last.value),
    SUMMARY(samples),       SUMMARY(count),         SUMMARY(flags),        SUMMARY(min),
    SUMMARY(max),           SUMMARY(sum),           SUMMARY(squares),      SUMMARY(lost),
    SUMMARY(gap_ns),        SUMMARY(gap_total),     SUMMARY(fields[0]),    SUMMARY(fields[1]),
    SUMMARY(tally_count),   SUMMARY(first.quality), SUMMARY(first.edge),   SUMMARY(first.depth),
    SUMMARY(last.quality),  SUMMARY(last.edge),     SUMMARY(last.depth),
};

/* A table of their own, after the rest, where a reader that predates them does not look. */
static const struct ct_column integral_columns[] = {
    SUMMARY(integral),
    SUMMARY(square_integral),
    SUMMARY(peak_limit),
};

#define TALLY(member) CT_COLUMN(struct ct_tally, member)
static const struct ct_column tally_columns[] = {
    TALLY(value), TALLY(entries), TALLY(time_ns), TALLY(min_ns), TALLY(max_ns),
};

#define LAYOUT(type, columns) { sizeof(type), (columns), CT_COUNT(columns) }
static const struct ct_layout sample_layout = LAYOUT(struct ct_sample, sample_columns);
static const struct ct_layout summary_layout = LAYOUT(struct ct_summary, summary_columns);
static const struct ct_layout integral_layout = LAYOUT(struct ct_summary, integral_columns);
static const struct ct_layout tally_layout = LAYOUT(struct ct_tally, tally_columns);

void ct_page_unload(struct ct_page *page)
{
    ct_each(child, &page->children)
        ct_page_unload(child);
    ct_vec_free(&page->children);
    ct_vec_free(&page->body);
    ct_vec_free(&page->slots);
}

size_t ct_page_bytes(const struct ct_page *page)
{
    size_t bytes = page->body.room + page->slots.room * sizeof *page->slots.at +
                   page->children.room * sizeof *page;
    ct_each(child, &page->children)
        bytes += ct_page_bytes(child);
    return bytes;
}

void ct_page_compact(struct ct_page *page)
{
    page->body.room = CT_MAX(page->body.count, 1);
    page->body.at = ct_realloc(page->body.at, page->body.room, 1);
    page->slots.room = CT_MAX(page->slots.count, 1);
    page->slots.at = ct_realloc(page->slots.at, page->slots.room, sizeof *page->slots.at);
}

void ct_groups_fini(struct ct_groups *groups)
{
    ct_vec_free(&groups->list);
    ct_vec_free(&groups->tallies);
}

/* ---- Making chunks ---- */

static void begin_chunk(struct ct_page *page, ct_track_id track, int64_t from_ns, int64_t to_ns,
                        size_t rows)
{
    page->from_ns = page->slots.count ? CT_MIN(page->from_ns, from_ns) : from_ns;
    page->to_ns = page->slots.count ? CT_MAX(page->to_ns, to_ns) : to_ns;
    ct_push(&page->slots, (struct ct_slot){ track, (uint32_t)page->body.count });
    ct_put(&page->body, rows);
}

void ct_page_add_samples(struct ct_page *page, ct_track_id track, const struct ct_sample *samples,
                         size_t count)
{
    begin_chunk(page, track, samples[0].time_ns, samples[count - 1].time_ns, count);
    ct_put_table(&page->body, &sample_layout, samples, count);
    while (count && !samples[count - 1].text)
        count--;
    for (size_t i = 0; i < count; i++) {
        const char *text = ct_or(samples[i].text, "");
        ct_append(&page->body, text, strlen(text) + 1);
    }
}

void ct_page_add_summaries(struct ct_page *page, ct_track_id track, struct ct_summary *summaries,
                           size_t count)
{
    ct_tallies tallies = { 0 };
    for (size_t i = 0; i < count; i++) {
        summaries[i].tally_count = summaries[i].tallies.count;
        ct_append(&tallies, summaries[i].tallies.at, summaries[i].tallies.count);
    }
    begin_chunk(page, track, summaries[0].first.time_ns, summaries[count - 1].last.time_ns, count);
    ct_put_table(&page->body, &summary_layout, summaries, count);
    if (tallies.count)
        ct_put_table(&page->body, &tally_layout, tallies.at, tallies.count);
    if (summaries[0].flags & CT_HAS_INTEGRALS)
        ct_put_table(&page->body, &integral_layout, summaries, count);
    ct_vec_free(&tallies);
}

/* ---- Reading chunks ---- */

const struct ct_slot *ct_page_find(const struct ct_page *page, ct_track_id track)
{
    /* Ids rise from 1, and most pages lack few of them: that leaves little to search. */
    size_t count = page->slots.count, lacking = count ? ct_last(&page->slots).track - count : 0;
    size_t high = CT_MIN(count, track), low = track > lacking ? track - lacking - 1 : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (page->slots.at[middle].track < track)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low < page->slots.count && page->slots.at[low].track == track;
    return found ? &page->slots.at[low] : NULL;
}

struct ct_cursor ct_page_chunk(const struct ct_page *page, const struct ct_slot *slot)
{
    size_t end = slot == &ct_last(&page->slots) ? page->body.count : slot[1].offset;
    return (struct ct_cursor){ page->body.at + slot->offset, page->body.at + end, false };
}

/* Times must not fall, nor leave the page: all arithmetic on them relies on that. */
static bool follows(const struct ct_page *page, int64_t *previous_ns, int64_t time_ns)
{
    bool in_order = time_ns >= *previous_ns && time_ns <= page->to_ns;
    *previous_ns = time_ns;
    return in_order;
}

static void shift_point(const struct ct_page_shift *shift, ct_track_id track, int64_t *time_ns,
                        union ct_value *value)
{
    *time_ns = (int64_t)((uint64_t)*time_ns + (uint64_t)shift->time_ns);
    value->u += track < shift->totals.count ? shift->totals.at[track] : 0;
}

static void shift_sample(const struct ct_page_shift *shift, ct_track_id track,
                         struct ct_sample *sample)
{
    shift_point(shift, track, &sample->time_ns, &sample->value);
    bool is_known = sample->place && sample->place <= shift->places.count;
    sample->place = is_known ? shift->places.at[sample->place - 1] : 0;
}

bool ct_page_samples(const struct ct_page *page, const struct ct_slot *slot, ct_samples *out)
{
    struct ct_cursor in = ct_page_chunk(page, slot);
    uint64_t rows = ct_take(&in);
    out->count = 0;
    if (rows > CT_CHUNK_ROWS)
        return false;
    ct_reserve(out, (size_t)rows);
    ct_take_table(&in, &sample_layout, out->at, (size_t)rows);
    if (in.failed || (in.at < in.end && in.end[-1]))
        return false;
    int64_t previous_ns = page->from_ns;
    for (struct ct_sample *sample = out->at; sample < out->at + rows; sample++) {
        if (page->shift)
            shift_sample(page->shift, slot->track, sample);
        if (!follows(page, &previous_ns, sample->time_ns) || sample->quality > CT_MISSING)
            return false;
        if (in.at < in.end) {
            sample->text = sample->quality == CT_MISSING ? NULL : (const char *)in.at;
            in.at += strlen((const char *)in.at) + 1;
        }
    }
    out->count = (size_t)rows;
    return true;
}

bool ct_page_summaries(const struct ct_page *page, const struct ct_slot *slot,
                       struct ct_groups *out)
{
    struct ct_cursor in = ct_page_chunk(page, slot);
    uint64_t rows = ct_take(&in);
    out->list.count = out->tallies.count = 0;
    if (rows > CT_CHUNK_ROWS)
        return false;
    ct_reserve(&out->list, (size_t)rows);
    struct ct_summary *first = out->list.at, *end = first + rows;
    ct_take_table(&in, &summary_layout, first, (size_t)rows);

    /* More tallies than summaries cannot all have one value, so each takes a byte at least. */
    size_t tallies = 0, most = (size_t)rows + (size_t)(in.end - in.at);
    int64_t previous_ns = page->from_ns;
    for (struct ct_summary *group = first; group < end; group++) {
        if (page->shift) {
            shift_point(page->shift, slot->track, &group->first.time_ns, &group->first.value);
            shift_point(page->shift, slot->track, &group->last.time_ns, &group->last.value);
        }
        if (group->tally_count > most - tallies || !group->samples ||
            !follows(page, &previous_ns, group->first.time_ns) ||
            !follows(page, &previous_ns, group->last.time_ns) || group->gap_ns < 0 ||
            group->gap_ns > group->last.time_ns - group->first.time_ns ||
            CT_MAX(group->first.quality, group->last.quality) > CT_MISSING)
            return false;
        tallies += (size_t)group->tally_count;
    }
    if (tallies) {
        ct_reserve(&out->tallies, tallies);
        ct_take_table(&in, &tally_layout, out->tallies.at, tallies);
        struct ct_tally *next = out->tallies.at;
        for (struct ct_summary *group = first; group < end; next += group++->tally_count)
            group->tallies = (ct_tallies){ next, (size_t)group->tally_count, 0 };
    }
    if (rows && first->flags & CT_HAS_INTEGRALS)
        ct_take_columns(&in, &integral_layout, first, (size_t)rows);
    out->list.count = in.failed ? 0 : (size_t)rows;
    return !in.failed;
}

/* ---- Whole pages ---- */

static bool omitted(const ct_bytes *omit, ct_track_id track)
{
    return track < omit->count && omit->at[track];
}

void ct_page_write(ct_bytes *out, const struct ct_page *page, const ct_bytes *omit)
{
    ct_put(out, page->level);
    ct_put(out, page->first_leaf);
    ct_put_time(out, page->from_ns);
    ct_put_time(out, page->to_ns);
    ct_track_id previous = 0;
    ct_each(slot, &page->slots) {
        if (omitted(omit, slot->track))
            continue;
        struct ct_cursor chunk = ct_page_chunk(page, slot);
        ct_put(out, slot->track - previous);
        ct_put(out, (uint64_t)(chunk.end - chunk.at));
        previous = slot->track;
    }
    ct_put(out, 0);
    ct_each(slot, &page->slots) {
        struct ct_cursor chunk = ct_page_chunk(page, slot);
        if (!omitted(omit, slot->track))
            ct_append(out, chunk.at, (size_t)(chunk.end - chunk.at));
    }
}

bool ct_page_read(struct ct_cursor *in, struct ct_page *page)
{
    uint64_t level = ct_take(in), track = 0, offset = 0, size = (uint64_t)(in->end - in->at);
    page->level = (uint32_t)level;
    page->first_leaf = ct_take(in);
    page->from_ns = ct_take_time(in);
    page->to_ns = ct_take_time(in);
    for (uint64_t step; !in->failed && (step = ct_take(in));) {
        uint64_t length = ct_take(in);
        in->failed |= step > UINT32_MAX - track || !length || length > size - offset;
        ct_push(&page->slots, (struct ct_slot){ (ct_track_id)(track += step), (uint32_t)offset });
        offset += length;
    }
    if (in->failed || level >= CT_PAGE_LEVELS || offset != (uint64_t)(in->end - in->at) ||
        page->from_ns > page->to_ns)
        return false;
    ct_append(&page->body, in->at, (size_t)offset);
    ct_page_compact(page);
    return true;
}
