/* A one-off look at who descends from a process. It reads every process's parent, which takes
 * about ten microseconds each, so it is not for every poll. */
#pragma once

#include "base/vec.h"

/* Appends the process and its descendants. The ids are those that our own system calls take. */
void ct_list_descendants(pid_t pid, ct_ids *pids);
/* Appends the ids of a process's threads. */
void ct_list_threads(uint32_t pid, ct_ids *tids);
/* The same for the process and its descendants. */
void ct_list_family_threads(pid_t pid, ct_ids *tids);
