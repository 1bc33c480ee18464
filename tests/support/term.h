/* The program in a real pseudo-terminal, and what an emulator makes of its output. */
#pragma once

#include "base/vec.h"
#include "support/run.h"

#include <vterm.h>

struct term {
    int fd;
    pid_t pid;
    VTerm *emulator;
    VTermScreen *screen;
    bool is_alternate, has_high_bytes, has_colour; /* the last two: at any time so far */
    char *text;
    ct_bytes output; /* every byte so far */
};

/* Runs a command as run_start does, as the leader of a session on the terminal. */
CT_PRINTF(3, 4) struct term *term_start(int width, int height, const char *format, ...);
void term_type(struct term *term, const char *keys);
void term_click(struct term *term, const char *text);
void term_resize(struct term *term, int width, int height);

/* The test fails if it takes half a minute for that text to come, or to go. */
void term_await(struct term *term, const char *text);
void term_await_gone(struct term *term, const char *text);
/* Types, and awaits. */
void term_expect(struct term *term, const char *keys, const char *text);

/* Reads until the command ends, and returns its status. The screen can still be read. */
int term_wait(struct term *term);
/* Whether the keyboard and the screen are as a shell needs them. */
bool term_is_restored(const struct term *term);
/* Hangs up. */
void term_free(struct term *term);
