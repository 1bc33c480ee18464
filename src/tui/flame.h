/* A flame graph: callers below their callees, each as wide as its share. */
#pragma once

#include "model/profile.h"
#include "tui/widgets.h"

/* A zeroed one is empty. */
struct ct_flame {
    ct_call_tree tree;
    uint64_t *paths; /* by node: what identifies it from one profile to the next */
    uint32_t selected;
    uint32_t base;                     /* is as wide as the screen */
    CT_VEC(struct ct_flame_box) boxes; /* as last drawn */
};

void ct_flame_fini(struct ct_flame *flame);
/* Borrows from the profile, and keeps the selection and the zoom where they still exist. */
void ct_flame_fill(struct ct_flame *flame, const struct ct_profile *profile);
/* Selects the widest box of a function. */
void ct_flame_find(struct ct_flame *flame, uint64_t key);

/* Boxes that do not match the filter are dimmed. */
void ct_flame_draw(struct ct_flame *flame, struct ct_canvas *canvas, struct ct_rect rect,
                   const char *filter);
/* Each is false if that was not for the graph. */
bool ct_flame_act(struct ct_flame *flame, enum ct_action action);
bool ct_flame_point(struct ct_flame *flame, struct ct_input input);
