/*
 * Makes this process the subreaper of the commands that it launches, and reaps every child of the
 * main thread but the current command as soon as it exits. An orphan's resource usage is thus known
 * exactly, however short its life. There is one reaper in a process, and it runs until the process
 * exits.
 */
#pragma once

#include "sources/process/procfs.h"

#include <sys/resource.h>

/* An orphan of the current command that has been reaped. Usage includes the children it reaped. */
struct ct_orphan_exit {
    uint32_t pid;
    int status; /* as from wait */
    char name[CT_TASK_NAME];
    struct rusage usage;
    struct ct_task_io io;
    bool is_io_exact;
};

typedef CT_VEC(struct ct_orphan_exit) ct_orphan_exits;

enum ct_orphan_detail {
    CT_ORPHANS_IGNORED, /* they are reaped, and nothing is read or kept */
    CT_ORPHANS_USAGE,
    CT_ORPHANS_USAGE_AND_IO,
};

/* No child is reaped while the lock is held. The functions below require it. */
void ct_reaper_lock(void);
void ct_reaper_unlock(void);

/* Call on the main thread once `command` is forked, and before it can have children. Any other
 * descendant that exists now is not the command's. The caller reaps the command. */
void ct_reaper_start(pid_t command);

/* Whether a living process is an orphan of `command`. */
bool ct_reaper_is_orphan(pid_t command, uint32_t pid, const struct ct_task_stat *stat);
/* Reaps what has exited, and returns the orphans of `command` since the previous call, for the
 * caller to free. `detail` applies from now on. */
ct_orphan_exits ct_reaper_take_exits(pid_t command, enum ct_orphan_detail detail);
