/* The process state that Countertop was started with. It is saved before main, so that a launched
 * command gets it whatever Countertop has changed since. */
#pragma once

#include "base/base.h"

/* For a forked child: signal dispositions, the signal mask and the descriptor limit. */
void ct_restore_inherited_state(void);
bool ct_was_signal_ignored(int number);
/* A standard stream that was closed holds a placeholder, on which I/O fails with EBADF and which
 * exec closes, so that none of our files gets its number. */
bool ct_was_stream_closed(int fd);
