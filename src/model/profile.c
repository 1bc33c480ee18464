#include "model/profile.h"

enum {
    DEEPEST = 1024 /* beyond any source's stacks; it bounds the work that a file can ask for */
};

/* The samples of one stack in one thread on one core. */
struct ct_profile_origin {
    uint32_t place, tid;
    uint32_t stack_1; /* its index plus one, or 0 if the stack is out of focus */
    uint16_t cpu_1;
    struct ct_load load;
};

ct_tracks ct_profile_tracks(const struct ct_catalog *catalog)
{
    ct_tracks profiles = { 0 };
    for (int waits = 0; waits < 2; waits++)
        ct_each(it, &catalog->defs) {
            const struct ct_def *def = *it;
            if (def->tracks.count && ct_track_is_profile(*def->tracks.at) &&
                ct_track_is_waiting(*def->tracks.at) == waits)
                ct_append(&profiles, def->tracks.at, def->tracks.count);
        }
    return profiles;
}

/* ---- Gathering ---- */

struct gathering {
    struct ct_walk walk;
    struct ct_model *model;
    struct ct_profile *profile;
    bool is_waiting;
    uint64_t sign;                         /* 1, or -1 to take samples back */
    struct ct_map origins, stacks, frames; /* each gives an index plus one */
};

/* A piece of a wait is told when it ends, and counts for as much of it as is in the range. */
static struct ct_load load_of_wait(const struct ct_sample *sample, struct ct_range range)
{
    int64_t began_ns = sample->time_ns - CT_CLAMP(sample->value.i, 0, CT_FOREVER);
    int64_t ns = CT_MIN(sample->time_ns, range.to_ns) - CT_MAX(began_ns, range.from_ns);
    return ns > 0 ? (struct ct_load){ sample->field[0] != 0, (uint64_t)ns } : (struct ct_load){ 0 };
}

/* Thread ids have 22 bits, CPUs 14, and no recording has 2^27 places. */
static uint64_t origin_key(const struct ct_profile_origin *origin)
{
    return (uint64_t)origin->place << 37 ^ (uint64_t)origin->cpu_1 << 22 ^ origin->tid;
}

static bool take_samples(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    struct gathering *gathering = ct_container_of(walk, struct gathering, walk);
    struct ct_profile *profile = gathering->profile;
    for (const struct ct_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->quality == CT_MISSING) {
            if (sample->time_ns <= profile->range.to_ns)
                profile->lost += gathering->sign * (uint64_t)sample->field[0];
            continue;
        }
        struct ct_load load = gathering->is_waiting
                                  ? load_of_wait(sample, profile->range)
                                  : (struct ct_load){ 1, CT_MAX(sample->value.u, 1) };
        if (!load.weight || !ct_focus_has_cpu(&gathering->model->focus, sample->cpu_1))
            continue;
        load = (struct ct_load){ gathering->sign * load.samples, gathering->sign * load.weight };
        struct ct_profile_origin origin = { sample->place, sample->tid, .cpu_1 = sample->cpu_1 };
        uint64_t key = origin_key(&origin);
        uint32_t known = ct_map_get(&gathering->origins, key);
        if (!known) {
            ct_push(&profile->origins, origin);
            ct_map_put(&gathering->origins, key, known = (uint32_t)profile->origins.count);
        }
        ct_load_add(&profile->origins.at[known - 1].load, load);
        ct_load_add(&profile->whole, load);
    }
    return true;
}

static bool take_summary(struct ct_walk *walk, const struct ct_summary *summary)
{
    struct ct_profile *profile = ct_container_of(walk, struct gathering, walk)->profile;
    profile->forgotten += summary->count;
    profile->lost += summary->lost;
    return true;
}

static uint32_t frame_index(struct gathering *gathering, uint32_t id)
{
    struct ct_profile *profile = gathering->profile;
    uint32_t known = ct_map_get(&gathering->frames, id);
    if (known)
        return known - 1;
    const struct ct_place *place = ct_find_place(&gathering->model->catalog, id);
    struct ct_location frame = { "[unknown]", "[unknown]", NULL, 0 };
    if (place)
        frame = (struct ct_location){ place->function, ct_or(place->module, ""), place->file,
                                      place->line };
    bool is_code =
        !ct_streq(frame.module, CT_THREAD_MODULE) && !ct_streq(frame.function, CT_TRUNCATED);
    ct_push(&profile->frames,
            (struct ct_profile_frame){
                frame, ct_hash(ct_hash(0, frame.module), frame.function), is_code,
                is_code && ct_focus_has_frame(&gathering->model->focus, &frame) });
    ct_map_put(&gathering->frames, id, (uint32_t)profile->frames.count);
    return (uint32_t)profile->frames.count - 1;
}

/* The stack's index plus one, or 0 if it is out of focus. */
static uint32_t unfold(struct gathering *gathering, uint32_t id)
{
    const struct ct_catalog *catalog = &gathering->model->catalog;
    struct ct_profile *profile = gathering->profile;
    struct ct_profile_stack stack = { .first = (uint32_t)profile->chains.count };
    bool in_focus = false;
    do {
        const struct ct_place *place =
            id - 1 < catalog->places.count ? &catalog->places.at[id - 1] : NULL;
        uint32_t index = frame_index(gathering, place && place->code ? place->code : id);
        ct_push(&profile->chains, index);
        in_focus |= profile->frames.at[index].in_focus;
        id = place ? place->caller : 0;
    } while (++stack.depth < DEEPEST && id);
    if (!in_focus) {
        profile->chains.count = stack.first;
        return 0;
    }
    ct_push(&profile->stacks, stack);
    return (uint32_t)profile->stacks.count;
}

static bool is_truncated(const struct ct_profile *profile, const struct ct_profile_stack *stack)
{
    for (uint32_t depth = 0; depth < stack->depth; depth++) {
        const struct ct_profile_frame *frame = ct_profile_frame_at(profile, stack, depth);
        if (!frame->is_code && ct_streq(frame->frame.function, CT_TRUNCATED))
            return true;
    }
    return false;
}

/* Adds or takes back the samples after a time. False if the detail of some was gone. */
static bool gather(struct gathering *gathering, int64_t from_ns, int sign)
{
    const struct ct_profile *profile = gathering->profile;
    gathering->is_waiting = ct_track_is_waiting(profile->track);
    gathering->sign = (uint64_t)sign;
    int64_t to_ns = profile->range.to_ns + (gathering->is_waiting ? 2 * CT_WAIT_PIECE_NS : 0);
    gathering->walk = (struct ct_walk){
        { from_ns, to_ns }, CT_RAW, .samples = take_samples, .summary = take_summary
    };
    ct_query_walk(gathering->model, profile->track, &gathering->walk);
    return !gathering->walk.is_coarse;
}

/* Makes the stacks anew from the origins, and ends the gathering. */
static void stack_up(struct gathering *gathering)
{
    struct ct_profile *profile = gathering->profile;
    size_t kept = profile->frames.count = profile->chains.count = profile->stacks.count = 0;
    profile->truncated = (struct ct_load){ 0 };
    ct_each(origin, &profile->origins) {
        if (!origin->load.weight)
            continue;
        uint32_t known = ct_map_get(&gathering->stacks, origin->place);
        if (!known)
            ct_map_put(&gathering->stacks, origin->place,
                       known = unfold(gathering, origin->place) + 1);
        if ((origin->stack_1 = known - 1))
            ct_load_add(&profile->stacks.at[origin->stack_1 - 1].load, origin->load);
        profile->origins.at[kept++] = *origin;
    }
    profile->origins.count = kept;
    ct_each(stack, &profile->stacks)
        if (is_truncated(profile, stack))
            ct_load_add(&profile->truncated, stack->load);
    ct_map_fini(&gathering->origins);
    ct_map_fini(&gathering->stacks);
    ct_map_fini(&gathering->frames);
}

struct ct_profile ct_query_profile(struct ct_model *model, const struct ct_track *track,
                                   struct ct_range range)
{
    struct ct_profile profile = { .track = track, .range = range };
    struct gathering gathering = { .model = model, .profile = &profile };
    gather(&gathering, range.from_ns, 1);
    stack_up(&gathering);
    return profile;
}

/* Samples up to the earlier of the two ends count the same in both ranges. */
static bool move_end(struct ct_profile *profile, struct ct_model *model, int64_t to_ns)
{
    struct gathering gathering = { .model = model, .profile = profile };
    int64_t common_ns = CT_MAX(CT_MIN(profile->range.to_ns, to_ns), profile->range.from_ns);
    for (uint32_t i = 0; i < profile->origins.count; i++)
        ct_map_put(&gathering.origins, origin_key(&profile->origins.at[i]), i + 1);
    bool is_exact = gather(&gathering, common_ns, -1);
    profile->range.to_ns = to_ns;
    is_exact = is_exact && gather(&gathering, common_ns, 1);
    stack_up(&gathering);
    return is_exact;
}

void ct_profile_move(struct ct_profile *profile, struct ct_model *model, struct ct_range range)
{
    bool is_near = range.from_ns == profile->range.from_ns &&
                   ct_range_length_ns(range) > ct_range_length_ns(profile->range) / 2;
    if (is_near && (range.to_ns == profile->range.to_ns || move_end(profile, model, range.to_ns)))
        return;
    ct_profile_fini(profile);
    *profile = ct_query_profile(model, profile->track, range);
}

void ct_profile_fini(struct ct_profile *profile)
{
    ct_vec_free(&profile->frames);
    ct_vec_free(&profile->chains);
    ct_vec_free(&profile->stacks);
    ct_vec_free(&profile->origins);
}

/* ---- Rows ---- */

struct counting {
    ct_profile_rows rows;
    struct ct_map index; /* from a key to a row's index plus one */
    ct_ids last_turn;    /* by row */
    uint32_t turn;       /* a row's total counts once in a turn, however often a stack recurs */
};

static struct ct_profile_row *count(struct counting *counting, struct ct_profile_row row,
                                    struct ct_load load)
{
    uint32_t known = counting->rows.count ? ct_map_get(&counting->index, row.key) : 0;
    if (!known) {
        ct_push(&counting->rows, row);
        ct_push(&counting->last_turn, 0);
        ct_map_put(&counting->index, row.key, known = (uint32_t)counting->rows.count);
    }
    if (counting->last_turn.at[known - 1] != counting->turn)
        ct_load_add(&counting->rows.at[known - 1].total, load);
    counting->last_turn.at[known - 1] = counting->turn;
    return &counting->rows.at[known - 1];
}

static int heaviest_first(const void *left, const void *right)
{
    const struct ct_profile_row *a = left, *b = right;
    int order = ct_order(b->self.weight, a->self.weight);
    order = order ? order : ct_order(b->total.weight, a->total.weight);
    return order ? order : ct_order(a->key, b->key);
}

static ct_profile_rows finish(struct counting *counting)
{
    ct_map_fini(&counting->index);
    ct_vec_free(&counting->last_turn);
    ct_sort(&counting->rows, heaviest_first);
    return counting->rows;
}

/* 0 if the frame has no row. */
static uint64_t key_of(const struct ct_profile_frame *frame, enum ct_profile_cut cut)
{
    if (!frame->in_focus)
        return 0;
    if (cut == CT_BY_LINE)
        return frame->frame.file
                   ? ct_hash(frame->key + (uint64_t)frame->frame.line, frame->frame.file)
                   : 0;
    return cut == CT_BY_MODULE ? ct_hash(0, frame->frame.module) : frame->key;
}

static void count_code(struct counting *counting, const struct ct_profile *profile,
                       enum ct_profile_cut cut)
{
    CT_VEC(uint64_t) keys = { 0 };
    ct_reserve(&keys, profile->frames.count);
    ct_each(frame, &profile->frames)
        ct_push(&keys, key_of(frame, cut));
    ct_each(stack, &profile->stacks) {
        counting->turn++;
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            uint32_t index = profile->chains.at[stack->first + depth];
            if (!keys.at[index])
                continue;
            struct ct_profile_row row = { keys.at[index],
                                          .frame = &profile->frames.at[index].frame };
            ct_load_add(&count(counting, row, stack->load)->self,
                        depth ? (struct ct_load){ 0 } : stack->load);
        }
    }
    ct_vec_free(&keys);
}

static void count_origins(struct counting *counting, const struct ct_profile *profile,
                          enum ct_profile_cut cut)
{
    ct_each(origin, &profile->origins) {
        if (!origin->stack_1 || !(cut == CT_BY_CORE ? origin->cpu_1 : origin->tid))
            continue;
        const struct ct_profile_stack *stack = &profile->stacks.at[origin->stack_1 - 1];
        const struct ct_location *root =
            &ct_profile_frame_at(profile, stack, stack->depth - 1)->frame;
        bool is_named = cut == CT_BY_THREAD && ct_streq(root->module, CT_THREAD_MODULE);
        struct ct_profile_row row = { .frame = is_named ? root : NULL,
                                      .id = cut == CT_BY_CORE ? origin->cpu_1 - 1U : origin->tid };
        row.key = ct_hash(row.id, is_named ? root->function : "");
        counting->turn++;
        ct_load_add(&count(counting, row, origin->load)->self, origin->load);
    }
}

ct_profile_rows ct_profile_cut(const struct ct_profile *profile, enum ct_profile_cut cut)
{
    struct counting counting = { 0 };
    (cut < CT_BY_THREAD ? count_code : count_origins)(&counting, profile, cut);
    return finish(&counting);
}

static ct_profile_rows neighbours(const struct ct_profile *profile, uint64_t key, int outwards)
{
    struct counting counting = { 0 };
    ct_each(stack, &profile->stacks) {
        counting.turn++;
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            uint32_t beside = depth + (uint32_t)outwards;
            if (beside >= stack->depth || ct_profile_frame_at(profile, stack, depth)->key != key)
                continue;
            const struct ct_profile_frame *other = ct_profile_frame_at(profile, stack, beside);
            if (!ct_streq(other->frame.module, CT_THREAD_MODULE))
                count(&counting, (struct ct_profile_row){ other->key, .frame = &other->frame },
                      stack->load);
        }
    }
    return finish(&counting);
}

ct_profile_rows ct_profile_callers(const struct ct_profile *profile, uint64_t key)
{
    return neighbours(profile, key, 1);
}

ct_profile_rows ct_profile_callees(const struct ct_profile *profile, uint64_t key)
{
    return neighbours(profile, key, -1);
}

const char *ct_profile_cut_name(enum ct_profile_cut cut)
{
    static const char *const names[] = { "function", "module", "line", "thread", "core" };
    return names[cut];
}

char *ct_profile_row_name(const struct ct_profile_row *row, enum ct_profile_cut cut)
{
    const struct ct_location *frame = row->frame;
    if (cut == CT_BY_CORE)
        return ct_format("cpu%u", row->id);
    if (cut == CT_BY_THREAD)
        return ct_format("%s:%u", frame ? frame->function : "thread", row->id);
    if (cut == CT_BY_LINE)
        return ct_format("%s:%d", basename(frame->file), frame->line);
    return ct_strdup(cut == CT_BY_MODULE ? frame->module : frame->function);
}

/* ---- The tree ---- */

static int last_name_first(const void *left, const void *right)
{
    const struct ct_call_node *a = *(struct ct_call_node *const *)left,
                              *b = *(struct ct_call_node *const *)right;
    int order = strcmp(b->frame->frame.function, a->frame->frame.function);
    return order ? order : ct_order(b->frame->key, a->frame->key);
}

static void link_siblings(ct_call_tree *tree)
{
    CT_VEC(struct ct_call_node *) order = { 0 };
    for (size_t i = 1; i < tree->count; i++)
        ct_push(&order, &tree->at[i]);
    ct_sort(&order, last_name_first);
    ct_each(node, &order) {
        struct ct_call_node *parent = &tree->at[(*node)->parent];
        (*node)->sibling = parent->child;
        parent->child = (uint32_t)(*node - tree->at);
    }
    ct_vec_free(&order);
}

ct_call_tree ct_profile_tree(const struct ct_profile *profile)
{
    ct_call_tree tree = { 0 };
    struct ct_map index = { 0 };
    ct_push(&tree, (struct ct_call_node){ 0 });
    ct_each(stack, &profile->stacks) {
        uint32_t at = 0;
        for (uint32_t depth = stack->depth; depth--;) {
            const struct ct_profile_frame *frame = ct_profile_frame_at(profile, stack, depth);
            uint32_t child = ct_map_get(&index, frame->key + at);
            if (!child) {
                ct_map_put(&index, frame->key + at, child = (uint32_t)tree.count);
                ct_push(&tree, (struct ct_call_node){ frame, .parent = at });
            }
            ct_load_add(&tree.at[at].total, stack->load);
            at = child;
        }
        ct_load_add(&tree.at[at].total, stack->load);
        ct_load_add(&tree.at[at].self, stack->load);
    }
    ct_map_fini(&index);
    link_siblings(&tree);
    return tree;
}

static int heaviest_leaf_first(const void *left, const void *right)
{
    const struct ct_call_node *a = *(const struct ct_call_node *const *)left,
                              *b = *(const struct ct_call_node *const *)right;
    return a->self.weight != b->self.weight ? ct_order(b->self.weight, a->self.weight)
                                            : ct_order(a, b);
}

ct_call_leaves ct_call_tree_leaves(const ct_call_tree *tree)
{
    ct_call_leaves leaves = { 0 };
    ct_each(node, tree)
        if (node->self.weight)
            ct_push(&leaves, node);
    ct_sort(&leaves, heaviest_leaf_first);
    return leaves;
}
