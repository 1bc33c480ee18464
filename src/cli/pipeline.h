/* The stages of the shell pipeline that come after Countertop. */
#pragma once

#include "base/base.h"

/* Whether fd is a pipe that leads, through the standard input and output of processes in our
 * session, to our controlling terminal. */
bool ct_is_piped_to_terminal(int fd);
