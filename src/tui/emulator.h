/* A terminal emulator with scrollback, on libvterm: output goes in, and cells and replies come out.
 */
#pragma once

#include "tui/canvas.h"
#include "tui/keys.h"

/* What a program has asked its terminal for. */
struct ct_emulator_modes {
    bool is_alternate_screen, is_cursor_hidden;
    bool has_application_cursor_keys, has_bracketed_paste, has_mouse;
};

/* Replies to queries and mouse reports are appended to *replies, which is borrowed. NULL if
 * libvterm is not installed. */
struct ct_emulator *ct_emulator_new(int columns, int rows, ct_bytes *replies, struct ct_error *err);
void ct_emulator_free(struct ct_emulator *emulator);

/* Takes any bytes, cut anywhere. */
void ct_emulator_write(struct ct_emulator *emulator, const char *bytes, size_t length);
void ct_emulator_resize(struct ct_emulator *emulator, int columns, int rows);
/* x and y count from the emulator's corner. */
void ct_emulator_report_mouse(struct ct_emulator *emulator, struct ct_input input);
struct ct_emulator_modes ct_emulator_get_modes(const struct ct_emulator *emulator);

/* Moves the view so many lines back, or forward if negative, within the scrollback. Returns how far
 * back it then is. It stays on those lines as more output arrives. */
size_t ct_emulator_scroll(struct ct_emulator *emulator, long line_count);
/* Draws the view, and sets the position of the canvas's cursor. */
void ct_emulator_draw(struct ct_emulator *emulator, struct ct_canvas *canvas, struct ct_rect rect);
