/* A program under the watch source, which the test sends commands to: see fixtures/puppet.c. */
#pragma once

#include "support/rig.h"

struct watched {
    struct rig *rig;
    pid_t pid;
    int to, from;
};

/* Copies the puppet and its libraries to where any user can run them, and returns its path. */
const char *puppet_path(void);

/* Launches a program, held at its first instruction, and opens the source on it. */
struct watched watched_launch(const char *path);
/* Starts the puppet, and opens the source on it once it has obeyed a first command. */
struct watched watched_attach(const char *command);
void watched_add(struct watched *watched, const char *item);

/* Sends a command, releasing the program if it is held, and polls until it has been obeyed. */
void watched_do(struct watched *watched, const char *command);
/* The same without polling. */
void watched_do_unseen(struct watched *watched, const char *command);
/* Polls once, as soon as the source asks for it. */
void watched_poll(struct watched *watched);
/* Polls until the signal's latest sample holds that value, or is missing, or is its last. */
struct ct_sample watched_await(struct watched *watched, const char *name, int64_t value);
void watched_await_gap(struct watched *watched, const char *name);
void watched_await_end(struct watched *watched, const char *name);

/* Ends the program's input, expects a normal exit, and closes the source. The samples stay. */
void watched_finish(struct watched *watched);
void watched_free(struct watched *watched);

/* The samples that a thread caused, as "1 2 ~3 ?" for exact, estimated and missing. */
const char *watched_accesses(struct watched *watched, const char *name);
