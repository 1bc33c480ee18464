/* The dashboards that share the terminal: usually one, or one for each of several recordings. */
#pragma once

#include "tui/app.h"

struct ct_wall {
    struct ct_app *apps[CT_MAX_ENGINES];
    struct ct_rect panes[CT_MAX_ENGINES];
    size_t count, focus;
    struct ct_canvas canvas;
};

/* Whether ct_wall_run could, so that a command is not launched in vain. */
bool ct_wall_check(const struct ct_settings *settings, struct ct_error *err);
/* Runs on the terminal until the user quits. False if there is no terminal to run on. */
bool ct_wall_run(struct ct_wall *wall, struct ct_error *err);
/* Frees the dashboards, but not their engines. */
void ct_wall_fini(struct ct_wall *wall);

const struct ct_canvas *ct_wall_draw(struct ct_wall *wall, int width, int height);
/* Keys about screens and time go to every pane, and the rest to the one with the focus. */
void ct_wall_input(struct ct_wall *wall, struct ct_input input);
