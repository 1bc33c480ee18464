/* Child processes that do as a test tells them, one step at a time. */
#pragma once

#include "support/rig.h"

struct child {
    pid_t pid;
    int socket;
};

/* Forks, and returns once the child is held. At the first step it runs body, and then it exits. */
struct child child_start(void (*body)(void));
/* Lets the child go on, and returns when it calls child_pause again or has closed its socket. */
void child_step(const struct child *child);
/* Returns once the child has exited, and leaves it unreaped. */
void child_await_exit(const struct child *child);
/* Kills and reaps it. */
void child_end(struct child *child);

/* For the child and its descendants. One that is paused exits when the test does. */
void child_pause(void);
void child_burn(int64_t cpu_ns);

/* Gives up root for good, or skips the test if there is no root to give up. */
void become_nobody(void);
/* Polls as if this much time had passed since the previous poll. */
void rig_poll_after(struct rig *rig, int64_t ns);
