#include "recording/index.h"

void ct_index_tell_damage(struct ct_model *model)
{
    struct ct_error problem;
    ct_fail(&problem, "`countertop export FILE --format recording -o NEW` saves all the rest",
            "part of the file is damaged, and is drawn as a gap");
    ct_catalog_set_status(&model->catalog, "recording", "damage", &problem);
}

static bool load(struct ct_store *store, struct ct_page *page)
{
    struct ct_index *index = ct_container_of(store, struct ct_index, store);
    bool is_loaded = ct_frames_load(&index->pages, page);
    if (!is_loaded)
        ct_index_tell_damage(index->defs.model);
    return is_loaded;
}

static bool take_page(struct ct_index *index, const struct ct_frame *frame)
{
    struct ct_model *model = index->defs.model;
    struct ct_page page = { 0 };
    if (!ct_frame_page(frame, 0, &page)) {
        ct_page_unload(&page);
        return false;
    }
    model->end_ns = CT_MAX(model->end_ns, page.to_ns);
    ct_history_adopt(&model->history, &page);
    return true;
}

static bool take_checkpoint(struct ct_index *index, struct ct_frame *frame)
{
    struct ct_model *model = index->defs.model;
    ct_pages roots = { 0 };
    bool ok = ct_links_take(&frame->payload, 0, frame->address, &roots) &&
              ct_defs_take(&index->defs, frame->payload);
    /* Later checkpoints name the roots that have been taken already. */
    if (ok && !model->history.roots.count)
        ct_each(root, &roots) {
            model->end_ns = CT_MAX(model->end_ns, root->to_ns);
            ct_history_adopt(&model->history, root);
        }
    ct_vec_free(&roots);
    return ok;
}

static bool take_frame(struct ct_index *index, struct ct_frame *frame)
{
    struct ct_model *model = index->defs.model;
    if (frame->skipped || !frame->is_in_place)
        return false;
    if (frame->type == CT_FRAME_PAGE)
        return take_page(index, frame);
    if (frame->type == CT_FRAME_DEFS)
        return ct_defs_take(&index->defs, frame->payload);
    if (frame->type == CT_FRAME_CHECKPOINT)
        return take_checkpoint(index, frame);
    if (frame->type == CT_FRAME_TIME || frame->type == CT_FRAME_END) {
        struct ct_tick tick = ct_tick_take(&frame->payload);
        model->end_ns = CT_MAX(model->end_ns, tick.time_ns);
        index->leaves = tick.leaves;
        model->cut &= frame->type != CT_FRAME_END;
    }
    return true;
}

bool ct_index_follow(struct ct_index *index)
{
    for (struct ct_frame frame; ct_frames_next(&index->tail, &frame);)
        if (!take_frame(index, &frame))
            return false;
    uint64_t next_leaf = 1;
    ct_each(root, &index->defs.model->history.roots) {
        if (root->first_leaf != next_leaf)
            return false;
        next_leaf += ct_leaves_under(root->level);
    }
    return next_leaf > index->leaves && index->tail.at_end && !index->defs.ids_differ;
}

bool ct_index_open(struct ct_index *index, struct ct_model *model, int fd, bool verify)
{
    *index = (struct ct_index){ .store.load = load,
                                .defs = { .model = model, .range = { -CT_FOREVER, CT_FOREVER } } };
    ct_frames_init(&index->pages, fd);
    ct_frames_init(&index->tail, fd);
    model->history.store = &index->store;
    model->cut = true;

    struct ct_frame frame;
    struct ct_head head;
    if (!index->pages.is_file || !ct_frames_read_at(&index->pages, 0, &frame) ||
        frame.type != CT_FRAME_HEAD || !ct_head_take(&frame.payload, &head) || head.start_ns ||
        (verify && !ct_frames_are_sound(&index->pages)))
        return false;
    if (ct_frames_find_last(&index->pages, CT_FRAME_CHECKPOINT, UINT64_MAX, &frame))
        ct_frames_seek(&index->tail, frame.address);
    return ct_index_follow(index);
}

void ct_index_close(struct ct_index *index)
{
    ct_defs_reader_fini(&index->defs);
    ct_frames_fini(&index->pages);
    ct_frames_fini(&index->tail);
}
