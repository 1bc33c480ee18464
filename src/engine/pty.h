/*
 * The terminal of a command that runs under the dashboard.
 *
 * A holder process leads the pty's session, as a shell would, and is the only reader of its master.
 * So the pty outlives Countertop, a stopped dashboard never blocks the command, and the command's
 * exit sends no SIGHUP to its children. The command is the holder's sibling, and our child.
 */
#pragma once

#include "base/base.h"

#include <sys/types.h>

struct ct_pty {
    int reserved_rows; /* of the user's terminal, which the pty's first size leaves out */
    int master_fd;     /* for input, modes and size; does not block */
    int output_fd;     /* the output, of which a slow reader loses the oldest; does not block */
    int control_fd;    /* a socket to the holder */
};

#define CT_NO_PTY ((struct ct_pty){ .master_fd = -1, .output_fd = -1, .control_fd = -1 })

/* Like fork, with the child in the foreground of a new pty that has the modes of the user's
 * terminal. In the child, those of streams[] that were the user's terminal are the pty. The parent
 * gets the pipe for log.output in *log_fd. */
pid_t ct_pty_fork(struct ct_pty *pty, int streams[3], int *log_fd);
void ct_pty_resize(const struct ct_pty *pty, int columns, int rows);

enum ct_screen_owner : uint8_t {
    CT_SCREEN_OF_SHELL,
    CT_SCREEN_OF_DASHBOARD,
};

/* If we are killed while the dashboard has the user's terminal, the holder restores it. */
void ct_pty_set_screen_owner(const struct ct_pty *pty, enum ct_screen_owner owner);
/* Has the holder write the output so far to the user's terminal, and waits for that or for
 * interrupt_fd. Later output follows it there, and the command's reads block. Our death does the
 * same. */
void ct_pty_close(struct ct_pty *pty, int interrupt_fd);
