/* The processes of a launched command, as job control sees them. */
#pragma once

#include "base/vec.h"

#include <sys/types.h>

/* Appends pid, and those of its descendants that are in its process group. The count is bounded,
 * to limit the cost on a large build. */
void ct_job_list_processes(ct_ids *pids, pid_t pid);
/* The state letter in /proc/PID/stat, or 'X' if there is no such process. */
char ct_read_process_state(pid_t pid);
bool ct_is_process_stopped(pid_t pid);
/* Whether each process of ct_job_list_processes has stopped or exited. */
bool ct_job_is_stopped(pid_t pid);
