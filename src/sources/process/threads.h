/* The threads of a workload: the CPU time and state of each, and what only threads keep count of.
 */
#pragma once

#include "sources/process/census.h"
#include "sources/process/states.h"

/* So many threads get a track of their own at once. */
#define CT_PROMPT_THREAD_TRACKS 4096

extern const struct ct_signal ct_workload_cpu_signal;

/* What the threads of all the workload's processes share. */
struct ct_thread_context {
    struct ct_host *host;
    struct ct_census *census;
    ct_ids listing;
    int64_t previous_ns; /* when the previous poll began; 0 during the first */
    bool has_schedstat;  /* without it, waits and switches are unknown */
    size_t tracks;
    /* For the caller to set: what is not read costs nothing. */
    bool reads_threads, reads_states, reports_blocking;
    bool is_last_poll;

    /* The workload's CPU time goes to its threads' tracks, and the remainder to `others`. */
    uint64_t unassigned_ns, remainder_ns;
    uint64_t pending_ns; /* that threads have used, and will be assigned at later polls */
    ct_track_id remainder_track;

    uint64_t wait_ns;        /* of every thread, while we watched */
    bool has_missed_threads; /* since the previous poll, one has run and ended unread */
    bool has_state_labels, has_hidden_waits;
};

/* The long wait that was last told of. */
struct ct_told_wait {
    bool is_open, is_named;
    uint32_t holder;
    int64_t since_ns;
};

struct ct_thread {
    uint32_t tid, inner_tid; /* the latter is in its own pid namespace; 0 until it is needed */
    int fd;
    uint64_t cpu_ns, wait_ns, switches;       /* as the kernel has them */
    uint64_t counted_ns;                      /* the total on its track */
    uint64_t pending_cpu_ns, pending_wait_ns; /* read, and not yet emitted */
    uint64_t wait_limit_ns; /* the time for which we have watched it, less its waits */
    int64_t found_ns, read_ns, ran_ns, named_ns;
    ct_track_id track, lane;
    bool is_declared, has_ended, needs_label;
    bool is_kept_waiting; /* it lately spent more time waiting for a CPU than on one */
    struct ct_doing doing;
    int64_t waits_since_ns;
    struct ct_told_wait told;
    char name[CT_TASK_NAME];
};

/* The threads of one process. Start with { .pid = pid }. */
struct ct_threads {
    uint32_t pid;
    uint64_t switches; /* of every thread ever seen */

    CT_VEC(struct ct_thread) list; /* by rising id */
    char name[CT_TASK_NAME];
    uint64_t cpu_ns;   /* of every thread ever seen */
    int64_t unseen_ns; /* what the process's clock has that those do not account for */
    int64_t ran_ns, swept_ns;
    char letter;       /* of its state, at ran_ns */
    size_t backtraces; /* that have been taken of its threads */
};

/* Reads the threads of a process that has run, and whose clock was just read as cpu_ns. */
void ct_threads_read(struct ct_threads *threads, struct ct_thread_context *context,
                     const struct ct_task_stat *process, int64_t cpu_ns);
/* At every poll, whether or not the process has run. */
void ct_threads_emit(struct ct_threads *threads, struct ct_thread_context *context);
/* Once a poll, after ct_threads_emit for every process. */
void ct_threads_emit_remainder(struct ct_thread_context *context);
/* Marks every thread as ended, for the next ct_threads_emit to say so. */
void ct_threads_end(struct ct_threads *threads);
/* The time since the previous poll, or since the run began if that is later. */
uint64_t ct_threads_get_interval_ns(const struct ct_thread_context *context);
void ct_threads_fini(struct ct_threads *threads, struct ct_thread_context *context);
/* The id of a thread that has not ended, or 0. */
uint32_t ct_threads_any(const struct ct_threads *threads);
