#include "recording/splice.h"

#include "base/file.h"
#include "recording/index.h"

enum {
    MOST_PIECES = 256,     /* each keeps a descriptor */
    MOST_PLAYED = 8 << 20, /* what was played stays in memory, and has no summaries */
    OFFSET_BITS = 48,      /* the rest of an address is the index of its piece */
};

/* ---- Loading ---- */

struct chunk {
    ct_track_id track;
    struct ct_cursor bytes;
};

static int chunk_order(const void *a, const void *b)
{
    return ct_order(((const struct chunk *)a)->track, ((const struct chunk *)b)->track);
}

/* Gives a page's tracks the model's ids. False if one has none, or two have the same. */
static bool renumber(struct ct_page *page, const struct ct_map *tracks)
{
    CT_VEC(struct chunk) chunks = { 0 };
    ct_each(slot, &page->slots)
        ct_push(&chunks,
                (struct chunk){ ct_map_get(tracks, slot->track), ct_page_chunk(page, slot) });
    ct_sort(&chunks, chunk_order);
    ct_bytes body = { 0 };
    ct_track_id previous = 0;
    bool are_distinct = true;
    page->slots.count = 0;
    ct_each(chunk, &chunks) {
        are_distinct &= chunk->track > previous;
        ct_push(&page->slots, (struct ct_slot){ previous = chunk->track, (uint32_t)body.count });
        ct_append(&body, chunk->bytes.at, (size_t)(chunk->bytes.end - chunk->bytes.at));
    }
    ct_vec_free(&chunks);
    ct_vec_free(&page->body);
    page->body = body;
    ct_page_compact(page);
    return are_distinct;
}

static bool move_link(struct ct_page *page, size_t piece, int64_t shift_ns, uint64_t leaves)
{
    page->first_leaf += leaves;
    page->address += (uint64_t)piece << OFFSET_BITS;
    page->from_ns += shift_ns;
    page->to_ns += shift_ns;
    return ct_time_is_sane(page->from_ns) && ct_time_is_sane(page->to_ns);
}

/* Turns a page as its file has it into one of the model's. */
static bool move_page(const struct ct_splice *splice, size_t index, struct ct_page *page,
                      uint64_t first_leaf)
{
    const struct ct_piece *piece = splice->pieces.at[index];
    uint64_t leaves = first_leaf - page->first_leaf;
    bool ok =
        move_link(page, index, piece->shift.time_ns, leaves) && renumber(page, &piece->tracks);
    ct_each(child, &page->children)
        ok &= move_link(child, index, piece->shift.time_ns, leaves);
    page->shift = &piece->shift;
    return ok;
}

static bool load(struct ct_store *store, struct ct_page *page)
{
    struct ct_splice *splice = ct_container_of(store, struct ct_splice, store);
    size_t index = (size_t)(page->address >> OFFSET_BITS);
    struct ct_page read = *page;
    read.address -= (uint64_t)index << OFFSET_BITS;
    splice->frames.fd = splice->pieces.at[index]->fd;
    if (ct_frames_load(&splice->frames, &read) &&
        move_page(splice, index, &read, page->first_leaf)) {
        *page = read;
        return true;
    }
    ct_page_unload(&read);
    ct_index_tell_damage(splice->model);
    return false;
}

/* ---- Joining ---- */

struct join {
    struct ct_splice *splice;
    struct ct_player player;
    struct ct_map has_offset; /* the model's counters whose offset in this piece is settled */
    int64_t seam_ns;          /* pages that reach back before this are played, which orders them */
    bool has_seam;
};

static bool play_past(struct join *join, uint64_t address)
{
    struct ct_error ignored; /* playing the whole folder meets it again */
    struct ct_frames *frames = &join->player.frames;
    while (frames->address <= address && !frames->at_end)
        if (!ct_player_step(&join->player, &ignored) ||
            join->splice->model->history.bytes > MOST_PLAYED)
            return false;
    return true;
}

static bool find_ends(struct ct_player *player, const struct ct_page *page,
                      const struct ct_slot *slot, struct ct_point *first, struct ct_point *last)
{
    const ct_samples *samples = &player->samples;
    if (!page->level && ct_page_samples(page, slot, &player->samples) && samples->count) {
        *first = ct_point_of(samples->at);
        *last = ct_point_of(&ct_last(samples));
        return true;
    }
    if (!page->level || !ct_page_summaries(page, slot, &player->groups) ||
        !player->groups.list.count)
        return false;
    *first = player->groups.list.at->first;
    *last = ct_last(&player->groups.list).last;
    return true;
}

/* Leaves a track's inlet as playing the page would have. */
static bool pass_over(struct join *join, const struct ct_page *page, const struct ct_slot *slot)
{
    struct ct_model *model = join->splice->model;
    struct ct_page_shift *shift = &ct_last(&join->splice->pieces)->shift;
    struct ct_point first, last;
    if (!find_ends(&join->player, page, slot, &first, &last))
        return false;
    ct_extend(&model->inlets, (size_t)slot->track + 1);
    ct_extend(&shift->totals, (size_t)slot->track + 1);
    struct ct_inlet *inlet = &model->inlets.at[slot->track];
    uint64_t *offset = &shift->totals.at[slot->track];
    if (model->catalog.tracks.at[slot->track - 1]->signal->kind == CT_COUNTER &&
        !ct_map_get(&join->has_offset, slot->track)) {
        ct_map_put(&join->has_offset, slot->track, true);
        *offset = inlet->last.value.u - (inlet->has_raw ? inlet->raw : first.value.u);
        last.value.u += *offset;
    }
    inlet->last = last;
    inlet->started = true;
    inlet->raw = last.value.u - *offset;
    inlet->has_raw = last.edge != CT_EDGE_GONE;
    return true;
}

/* The page has just been read. */
static bool graft(struct join *join, struct ct_page *page)
{
    struct ct_splice *splice = join->splice;
    struct ct_model *model = splice->model;
    struct ct_map *tracks = &ct_last(&splice->pieces)->tracks;
    ct_each(slot, &page->slots) {
        uint32_t own = ct_map_get(&join->player.defs.tracks, slot->track);
        uint32_t before = ct_map_get(tracks, slot->track);
        if (before && before != own) /* it was renamed, and so became another boot's track */
            return false;
        ct_map_put(tracks, slot->track, own);
    }
    ct_history_seal(&model->history);
    if (!move_page(splice, splice->pieces.count - 1, page, model->history.leaves + 1))
        return false;
    ct_each(slot, &page->slots)
        if (!pass_over(join, page, slot))
            return false;
    ct_page_unload(page);
    ct_push(&model->history.roots, *page);
    model->history.leaves += ct_leaves_under(page->level);
    model->end_ns = CT_MAX(model->end_ns, page->to_ns);
    join->player.next_leaf += ct_leaves_under(page->level);
    ct_frames_seek(&join->player.frames, splice->frames.address);
    return true;
}

static bool take_tree(struct join *join, struct ct_page page)
{
    struct ct_player *player = &join->player;
    bool follows_on = join->has_seam && page.first_leaf == player->next_leaf;
    bool ok = ct_frames_load(&join->splice->frames, &page);
    if (ok && follows_on && page.from_ns + player->defs.shift_ns >= join->seam_ns) {
        ok = graft(join, &page);
    } else if (page.children.count) {
        ct_each(child, &page.children)
            ok = ok && take_tree(join, *child);
    } else {
        ok = ok && play_past(join, page.address);
        if (!follows_on)
            join->seam_ns = CT_MAX(join->splice->model->end_ns, player->floor_ns);
        join->has_seam = true;
    }
    ct_page_unload(&page);
    return ok;
}

static bool take_piece(struct join *join, struct ct_piece *piece, bool verify)
{
    struct ct_player *player = &join->player;
    struct ct_frames *frames = &join->splice->frames;
    struct ct_frame frame;
    ct_player_begin(player, frames->fd = piece->fd, "");
    if (!player->frames.is_file || (verify && !ct_frames_are_sound(frames)) ||
        !ct_frames_read_at(frames, 0, &frame) || !play_past(join, 0))
        return false;
    ct_map_fini(&join->has_offset);
    join->has_seam = false;
    piece->shift.time_ns = player->defs.shift_ns;

    ct_pages roots = { 0 };
    bool ok = !ct_frames_find_last(frames, CT_FRAME_CHECKPOINT, MOST_PLAYED, &frame) ||
              (frame.address >> OFFSET_BITS == 0 &&
               ct_links_take(&frame.payload, 0, frame.address, &roots));
    ct_each(root, &roots)
        ok = ok && take_tree(join, *root);
    ct_vec_free(&roots);
    if (!ok || !play_past(join, UINT64_MAX))
        return false;
    for (uint32_t own; (own = ct_map_get(&player->defs.places, piece->shift.places.count + 1));)
        ct_push(&piece->shift.places, own);
    ct_player_end(player);
    return true;
}

bool ct_splice_open(struct ct_splice *splice, struct ct_model *model, const ct_strings *paths,
                    bool verify)
{
    *splice = (struct ct_splice){ .store.load = load, .model = model };
    if (paths->count > MOST_PIECES)
        return false;
    struct join join = { .splice = splice };
    ct_player_init(&join.player, model, NULL, (struct ct_range){ -CT_FOREVER, CT_FOREVER });
    model->history.store = &splice->store;
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++) {
        struct ct_piece *piece = *ct_push(&splice->pieces, ct_new(struct ct_piece));
        piece->fd = ct_open("%s", paths->at[i]);
        if (!i)
            ct_frames_init(&splice->frames, piece->fd);
        ok = take_piece(&join, piece, verify);
    }
    ct_history_seal(&model->history);
    ct_map_fini(&join.has_offset);
    ct_player_fini(&join.player);
    return ok;
}

void ct_splice_close(struct ct_splice *splice)
{
    ct_each(piece, &splice->pieces) {
        ct_close(&(*piece)->fd);
        ct_map_fini(&(*piece)->tracks);
        ct_vec_free(&(*piece)->shift.totals);
        ct_vec_free(&(*piece)->shift.places);
        free(*piece);
    }
    ct_vec_free(&splice->pieces);
    ct_frames_fini(&splice->frames);
}
