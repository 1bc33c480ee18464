/* Evidence of stalls and deadlocks: threads that stay in one wait for a mutex or in the kernel. */
#pragma once

#include "sources/process/threads.h"

extern const struct ct_signal ct_blocked_signal;

/* At every poll. Costs nothing unless some thread has been in such a wait for half a second. */
void ct_blocked_tell(struct ct_threads *threads, struct ct_thread_context *context);
