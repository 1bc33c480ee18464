/* How the user's goals stand, for the header and the Log screen. */
#pragma once

#include "model/rules/diagnosis.h"
#include "tui/widgets.h"

struct ct_goals {
    CT_VEC(struct ct_standing) standings;
    size_t met;
    int64_t judged_ns;
};

/* Does nothing until the rules have moved on. */
void ct_goals_update(struct ct_goals *goals, const struct ct_model *model);
/* Cuts a panel off the top of the rectangle, if there are goals and room for them. */
void ct_goals_draw(const struct ct_goals *goals, struct ct_canvas *canvas, struct ct_rect *rect);
