/* The terminal: the only code that knows ncurses. It is /dev/tty, whatever the standard streams
 * are. Showing a frame never blocks: a slow terminal costs frames, and not samples or keys. */
#pragma once

#include "tui/canvas.h"
#include "tui/keys.h"

#include <poll.h>

/* Whether there is one, of a type that can be drawn on. It is left untouched. */
bool ct_terminal_check(struct ct_error *err);
struct ct_terminal *ct_terminal_open(bool ascii, bool mouse, struct ct_error *err);
/* Puts the terminal back as it was. So does a crash, or exit(). */
void ct_terminal_close(struct ct_terminal *terminal);

bool ct_terminal_has_colour(void);
void ct_terminal_set_theme(struct ct_terminal *terminal, const struct ct_theme *theme);
/* Reads the size afresh, and forgets what is on the screen. */
void ct_terminal_reset(struct ct_terminal *terminal);
void ct_terminal_size(const struct ct_terminal *terminal, int *width, int *height);
/* Gives the terminal back and stops the program; returns once it is continued. */
void ct_terminal_suspend(struct ct_terminal *terminal);

/* What to wait for, and what to do about it. False once the terminal has gone. */
struct pollfd ct_terminal_pollfd(const struct ct_terminal *terminal);
bool ct_terminal_tend(struct ct_terminal *terminal, short revents);
/* False if no key is waiting. */
bool ct_terminal_read(struct ct_input *input);
/* The same for a launched command: a byte or a special key is left undecoded in input->bytes. */
bool ct_terminal_read_raw(struct ct_input *input);

/* Whether the previous frame has all gone out. */
bool ct_terminal_is_ready(const struct ct_terminal *terminal);
void ct_terminal_show(struct ct_terminal *terminal, const struct ct_canvas *canvas);
