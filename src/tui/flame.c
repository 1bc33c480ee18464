#include "tui/flame.h"

#include "base/text.h"

#include <math.h>

struct ct_flame_box {
    uint32_t node;
    struct ct_rect rect; /* y is the depth until the boxes are placed */
};

void ct_flame_fini(struct ct_flame *flame)
{
    ct_vec_free(&flame->tree);
    free(flame->paths);
    ct_vec_free(&flame->boxes);
}

void ct_flame_fill(struct ct_flame *flame, const struct ct_profile *profile)
{
    struct ct_flame old = *flame;
    *flame = (struct ct_flame){ .tree = ct_profile_tree(profile) };
    flame->paths = ct_calloc(flame->tree.count, sizeof *flame->paths);
    for (uint32_t i = 1; i < flame->tree.count; i++) {
        const struct ct_call_node *node = &flame->tree.at[i];
        flame->paths[i] = flame->paths[node->parent] * 31 + node->frame->key;
        if (old.paths && flame->paths[i] == old.paths[old.selected])
            flame->selected = i;
        if (old.paths && flame->paths[i] == old.paths[old.base])
            flame->base = i;
    }
    ct_flame_fini(&old);
}

void ct_flame_find(struct ct_flame *flame, uint64_t key)
{
    uint64_t widest = 0;
    flame->base = 0;
    ct_each(node, &flame->tree) {
        if (node->frame && node->frame->key == key && node->total.weight > widest) {
            widest = node->total.weight;
            flame->selected = (uint32_t)(node - flame->tree.at);
        }
    }
}

/* ---- Drawing ---- */

/* Edges are rounded, and not widths, so that children never stick out of their parent. */
static void lay_out(struct ct_flame *flame, uint32_t index, double x, double cells_a_unit,
                    int depth)
{
    const struct ct_call_node *nodes = flame->tree.at;
    int left = (int)lround(x),
        right = (int)lround(x + (double)nodes[index].total.weight * cells_a_unit);
    if (right == left)
        return;
    ct_push(&flame->boxes, (struct ct_flame_box){ index, { left, depth, right - left, 1 } });
    for (uint32_t child = nodes[index].child; child; child = nodes[child].sibling) {
        lay_out(flame, child, x, cells_a_unit, depth + 1);
        x += (double)nodes[child].total.weight * cells_a_unit;
    }
}

static const struct ct_flame_box *box_of(const struct ct_flame *flame, uint32_t node)
{
    ct_each(box, &flame->boxes)
        if (box->node == node)
            return box;
    return NULL;
}

static enum ct_role role_of(const struct ct_profile_frame *frame, const char *filter)
{
    if (!frame || !frame->is_code || !frame->in_focus ||
        !ct_text_matches(filter, frame->frame.function))
        return CT_ROLE_MUTED;
    if (ct_streq(frame->frame.module, CT_KERNEL_MODULE))
        return CT_ROLE_TRACE;
    /* Warm colours that only tell neighbours apart, as is the custom. */
    return ct_heat_role(0.375 + 0.125 * (double)(frame->key % 6));
}

static void draw_box(const struct ct_flame *flame, struct ct_canvas *canvas,
                     const struct ct_flame_box *box, const char *filter)
{
    const struct ct_profile_frame *frame = flame->tree.at[box->node].frame;
    bool is_selected = box->node == flame->selected;
    enum ct_role role = (is_selected ? CT_ROLE_BRIGHT : role_of(frame, filter)) | CT_ROLE_INVERSE;
    struct ct_rect rect = box->rect;
    ct_cut_right(&rect, rect.width > 2);
    ct_draw_fill(canvas, rect, role, ' ');
    if (is_selected)
        ct_draw_text(canvas, &rect, role, ">");
    if (rect.width > 2)
        ct_draw_text(canvas, &rect, role, frame ? frame->frame.function : "all");
}

void ct_flame_draw(struct ct_flame *flame, struct ct_canvas *canvas, struct ct_rect rect,
                   const char *filter)
{
    flame->boxes.count = 0;
    uint64_t weight = flame->tree.count ? flame->tree.at[flame->base].total.weight : 0;
    if (weight)
        lay_out(flame, flame->base, rect.x, rect.width / (double)weight, 0);
    while (flame->selected && !box_of(flame, flame->selected))
        flame->selected = flame->tree.at[flame->selected].parent;
    if (!box_of(flame, flame->selected))
        flame->selected = flame->base;
    const struct ct_flame_box *selected = box_of(flame, flame->selected);
    int hidden_below = selected ? CT_MAX(selected->rect.y - rect.height * 2 / 3, 0) : 0;
    ct_each(box, &flame->boxes) {
        box->rect.y = rect.y + rect.height - 1 - (box->rect.y - hidden_below);
        if (ct_rect_holds(rect, box->rect.x, box->rect.y))
            draw_box(flame, canvas, box, filter);
    }
}

/* ---- Moving about ---- */

/* The boxes of one row are in order from left to right. */
static void step_aside(struct ct_flame *flame, const struct ct_flame_box *from, int direction)
{
    for (ssize_t i = from - flame->boxes.at + direction; i >= 0 && (size_t)i < flame->boxes.count;
         i += direction) {
        if (flame->boxes.at[i].rect.y == from->rect.y) {
            flame->selected = flame->boxes.at[i].node;
            return;
        }
    }
}

static uint32_t widest_child(const ct_call_tree *tree, uint32_t parent)
{
    uint32_t widest = tree->at[parent].child;
    for (uint32_t child = widest; child; child = tree->at[child].sibling)
        widest = tree->at[child].total.weight > tree->at[widest].total.weight ? child : widest;
    return widest ? widest : parent;
}

bool ct_flame_act(struct ct_flame *flame, enum ct_action action)
{
    const struct ct_flame_box *box = box_of(flame, flame->selected);
    if (!box)
        return false;
    if (action == CT_ACT_UP) {
        flame->selected = widest_child(&flame->tree, flame->selected);
    } else if (action == CT_ACT_DOWN) {
        uint32_t parent = flame->tree.at[flame->selected].parent;
        flame->base = flame->base == flame->selected ? parent : flame->base;
        flame->selected = parent;
    } else if (action == CT_ACT_EARLIER || action == CT_ACT_LATER) {
        step_aside(flame, box, action == CT_ACT_LATER ? 1 : -1);
    } else if (action == CT_ACT_CHOOSE) {
        flame->base = flame->selected;
    } else if (action == CT_ACT_BACK && flame->base) {
        flame->base = 0;
    } else {
        return false;
    }
    return true;
}

bool ct_flame_point(struct ct_flame *flame, struct ct_input input)
{
    ct_each(box, &flame->boxes) {
        if (input.key == CT_KEY_CLICK && ct_rect_holds(box->rect, input.x, input.y)) {
            flame->base = flame->selected == box->node ? box->node : flame->base;
            flame->selected = box->node;
            return true;
        }
    }
    return false;
}
