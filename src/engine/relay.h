/* Captures a command's output without a dashboard. A relay process copies it to where it would have
 * gone, and to the log. */
#pragma once

#include "base/base.h"

/* Replaces streams[], the command's standard output and error, by descriptors that lead to a new
 * relay, for the caller to close. *log_fd is the pipe for log.output, and *control_fd a socket for
 * ct_forwarder_flush and ct_relay_check. A stream that is closed is left out, as -1. */
bool ct_relay_start(int streams[2], int *log_fd, int *control_fd, struct ct_error *err);
/* Waits until the relay has passed on the output and terminal modes so far, or until deadline_ns,
 * since the reader of a pipe may have stopped. */
void ct_relay_drain(int control_fd, int64_t deadline_ns);
/* Returns 0 if the relay has written all of the output so far, and EPIPE if it has only lost a
 * reader. Otherwise it returns the errno of a failed write, and fills err. */
int ct_relay_check(int control_fd, struct ct_error *err);
