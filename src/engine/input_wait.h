/* Finds out whether a program is waiting for input from a terminal. */
#pragma once

#include "base/base.h"

#include <sys/stat.h>

/* Its device number, or 0 if we have none. */
dev_t ct_get_controlling_terminal(void);
/* Whether the file is that device or /dev/tty. */
bool ct_is_terminal_file(const struct stat *file, dev_t terminal);

/* Whether any process is blocked in read(2) on the slave. It needs no privilege, and does not
 * allocate. */
bool ct_pty_has_blocked_reader(int master_fd);
/* The same, or a process of the foreground group waits for the slave in poll, select or epoll. */
bool ct_pty_is_waiting_for_input(int master_fd);
/* Whether a process of pid's job waits for our controlling terminal, or for a pty such as the
 * relay's. A process that has a signal to handle is not waiting. */
bool ct_job_is_waiting_for_input(pid_t pid);
