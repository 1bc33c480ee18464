/* The signals in which sources leave evidence for the built-in rules. doc/diagnosis.md has them. */
#pragma once

/* A finding's text is a headline and then pieces of evidence, with this between them. */
#define CT_FINDING_BREAK "; "

/* A state lane and a counter for each thread. */
#define CT_THREAD_STATE "workload.state"
#define CT_THREAD_CPU "workload.cpu"

/* An event when a thread has been in one wait for long, when its lock changes hands, and when the
 * wait is over. Its tid is the waiter's, and its text says what it waits for and where. */
#define CT_BLOCKED "workload.blocked"
enum {
    CT_BLOCKED_HOLDER, /* the field with the tid that holds the mutex, or one of those below */
    CT_BLOCKED_FOR_NS,
};
#define CT_UNINTERRUPTIBLE 0
#define CT_WAIT_IS_OVER (-1)
#define CT_WAITER_ENDED (-2)

/* An event when a signal ends a process, whose id is the event's tid. */
#define CT_DEATH "crash.signal"
enum {
    CT_DEATH_SIGNAL,
    CT_DEATH_OOM_KILLS, /* by the kernel, of any process, in the seconds before */
};

/* An event before that, whose text has the thread, the address and the backtrace. */
#define CT_FAULT "crash.stack"
enum {
    CT_FAULT_IS_DELIVERY, /* of a fatal signal; else it is a page fault that failed */
    CT_FAULT_PID,
};
