/* Finding the shared memory of a program that was not launched by us. */
#pragma once

#include "base/vec.h"

/* Appends the paths under ROOT/proc of the process's descriptors for a memfd of that name. */
void ct_find_memfds(ct_strings *paths, const char *root, pid_t pid, const char *name);
