/* Learning that a signal has ended a process, without tracing it or reaping it. */
#pragma once

#include "base/base.h"

/* A handle that outlasts the process, or -1. */
int ct_death_watch(pid_t pid);
/* The status, as from wait, of a process that has been reaped. -1 before Linux 6.15. */
int ct_death_status(int handle);
/* Emits crash.signal, if the status is that of a death by a signal. */
void ct_death_tell(struct ct_host *host, pid_t pid, const char *name, int status,
                   int64_t oom_kills);
