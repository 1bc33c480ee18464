/* The dashboard over a model that a test fills by hand, with no terminal. */
#pragma once

#include "support/script.h"
#include "tui/app.h"

/* It has one run, of the whole machine or of that workload. There is one at a time. */
struct ct_app *screen_open(const char *workload);
void screen_close(void);

/* Draws, and returns the picture, which lasts until the next. */
const char *screen_text(struct ct_app *app, int width, int height);
/* Each character is a key. A frame of the last size is drawn before each. */
void screen_press(struct ct_app *app, const char *keys);
/* The cell at which that text starts in the last picture. The test fails if it is not there. */
struct ct_cell *screen_find(struct ct_app *app, const char *text);
