/* A child process that a test moves along step by step. The child prints a line whenever it has
 * reached a stop, and reads one before it goes on. */
#pragma once

#include "base/base.h"

struct stepper {
    pid_t pid;
    int to, from;
};

/* Forks a child that waits to run a command, whose words are separated by spaces. */
struct stepper stepper_hold(const char *command);
/* Lets it go on, and waits until its next stop or its end. False at its end. */
bool stepper_step(struct stepper *stepper);
/* Ends it if need be, and returns its wait status. */
int stepper_finish(struct stepper *stepper);
