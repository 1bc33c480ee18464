/* Backtraces as text. The unwinder hands its frames to a host, and a scribe is one that keeps them.
 */
#pragma once

#include "sources/functions/unwind.h"

struct ct_scribe {
    struct ct_host host;
    struct ct_taskset tasks;
    struct ct_unwinder unwinder;
    CT_VEC(struct ct_line) places;
};

/* It must not move afterwards. Nothing is read until a stack is asked for. */
void ct_scribe_init(struct ct_scribe *scribe, const struct ct_host *like);
void ct_scribe_fini(struct ct_scribe *scribe);

/* Both give "f (a.c:3) < g (a.c:9)" for the caller to free, or NULL if the stack is unknown. */
char *ct_scribe_sample(struct ct_scribe *scribe, const struct ct_tap_record *sample);
/* Of a thread in a system call, less the C library's frames at its top. */
char *ct_scribe_sleeper(struct ct_scribe *scribe, uint32_t pid, uint32_t tid, int memory_fd,
                        uint64_t pc, uint64_t sp);
