/* The Terminal screen: a launched command's terminal, which can take the keyboard. It never takes
 * it unasked, since a key that was meant for the dashboard could answer a prompt. */
#pragma once

#include "tui/app.h"

enum {
    CT_TERMINAL_SCREEN_FD_COUNT = 2
};

#define CT_KEY_RELEASE_KEYBOARD CT_CONTROL(']')

/* Each of these does nothing if there is no launched command. */

/* Fills in what to wait for, and returns the latest time for the next update. */
int64_t ct_terminal_screen_get_pollfds(const struct ct_app *app,
                                       struct pollfd fds[CT_TERMINAL_SCREEN_FD_COUNT]);
/* Reads the command's output, writes its input, and sets app->is_command_waiting and
 * app->is_command_stopped. Returns whether the picture has changed. */
bool ct_terminal_screen_update(struct ct_app *app);
/* The pty has the size of the screen's rectangle, whichever screen is shown. */
void ct_terminal_screen_resize(struct ct_app *app, struct ct_rect rect);

/* Shows the screen, and sets app->command_has_keyboard if the command is running. */
void ct_terminal_screen_take_keyboard(struct ct_app *app);
/* Handles input while the command has the keyboard. False if it is for the dashboard after all. */
bool ct_terminal_screen_forward_input(struct ct_app *app, struct ct_input input);
