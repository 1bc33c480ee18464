/* The timed calls of the Functions screen. */
#pragma once

#include "model/calls.h"
#include "tui/app.h"

/* The table, and for its selected row a histogram. */
void ct_timed_draw(struct ct_app *app, struct ct_rect rect, struct ct_rect *border,
                   const ct_call_rows *rows);
/* Shows the longest call on the scope, between the cursors and in its thread's lane. */
void ct_timed_go_to_longest(struct ct_app *app, const struct ct_call_row *row);
/* Asks which functions to time, or no longer to. */
void ct_timed_ask(struct ct_app *app, const char *suggestion);
