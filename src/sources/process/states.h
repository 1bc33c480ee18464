/* What a thread is doing at the instant of a poll, from its files in /proc. Nothing is stopped. */
#pragma once

#include "sources/process/procfs.h"

enum ct_thread_state {
    CT_THREAD_RUNNING,
    CT_THREAD_READY,
    CT_THREAD_ON_DISK,
    CT_THREAD_ON_LOCK,
    CT_THREAD_ON_PIPE,
    CT_THREAD_ON_FULL_PIPE,
    CT_THREAD_ON_CONDITION,
    CT_THREAD_ASLEEP,
    CT_THREAD_STOPPED,
    CT_THREAD_STATES
};

extern const struct ct_signal ct_thread_state_signal;
extern const char *const ct_thread_state_labels[CT_THREAD_STATES];

/* Start with { .fd = -1 }. */
struct ct_doing {
    enum ct_thread_state state;
    bool is_settled; /* it stays so until the thread runs */
    bool is_hidden;  /* its system call may not be read, so every wait but for a disk is "asleep" */
    int fd;
    uint64_t sp, pc;
    /* Of a wait on a lock that has no time limit; else 0. */
    uint64_t futex;
    bool holds_tid; /* the futex's word is its holder's id */
};

/* `letter` is the thread's state as its stat file has it, or 0 if that has not been read. */
void ct_doing_read(struct ct_doing *doing, struct ct_procfs *procfs, uint32_t pid, uint32_t tid,
                   char letter);
