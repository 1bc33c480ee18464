/* Background threads, and waking whoever waits for them. */
#pragma once

#include "base/base.h"

#include <pthread.h>

/* The thread takes no signals, which are all the main thread's. Failing ends the program, as
 * running out of memory does. */
pthread_t ct_thread_start(const char *name, void *(*run)(void *), void *argument);

/* A descriptor that is readable from a ring until it is hushed. */
int ct_bell_new(void);
void ct_bell_ring(int bell);
void ct_bell_hush(int bell);
