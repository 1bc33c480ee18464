/* What surrounds every screen. */
#pragma once

#include "tui/app.h"

void ct_draw_header(struct ct_app *app, struct ct_rect line);
void ct_draw_footer(struct ct_app *app, struct ct_rect line);
/* At the bottom of the rectangle, over what is there. */
void ct_draw_toast(struct ct_app *app, struct ct_rect rect);
