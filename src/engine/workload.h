/* The life of the process being watched: one that we launch, or one that was running. */
#pragma once

#include "engine/agent.h"
#include "engine/pty.h"

#include <signal.h>

struct ct_launch {
    char **command;
    const struct ct_launch_extras *extras;
    struct ct_pty *pty;   /* if set, it is opened and replaces the user's terminal */
    bool captures_output; /* without a pty: all output is copied to the log */
    int stdio[3]; /* borrowed descriptors that become its standard input, output and error */
};

struct ct_workload {
    pid_t pid; /* 0 if there is none */
    char name[64];
    bool launched, exited;
    int exit_status; /* of a launched one: 128 + N for signal N */
    int exit_fd;     /* readable once it has exited; -1 on kernels before 5.3 */
    int output_fd;   /* its captured output, or -1 */
    int relay_fd;    /* the control socket of its relay, or -1; the engine closes it */
    int gate, verdict;
    bool is_traced, gains_privilege;
};

#define CT_NO_WORKLOAD     \
    ((struct ct_workload){ \
        .exit_fd = -1, .output_fd = -1, .relay_fd = -1, .gate = -1, .verdict = -1 })

bool ct_workload_attach(struct ct_workload *workload, pid_t pid, const char *root,
                        struct ct_error *err);
/* Forks the command, and holds it before its exec. */
bool ct_workload_launch(struct ct_workload *workload, const struct ct_launch *launch,
                        struct ct_error *err);
/* Lets it exec. With `hold` it stops again at its first instruction, if ptrace is allowed and
 * harmless, and then is_traced is set. On failure exit_status is what a shell would give. */
bool ct_workload_exec(struct ct_workload *workload, bool hold, struct ct_error *err);
void ct_workload_release(struct ct_workload *workload);

/* Sets exited, and leaves a launched one unreaped so that its totals can still be read. */
bool ct_workload_has_exited(struct ct_workload *workload);
/* Reaps it if it has exited, ends it if it never ran, and otherwise leaves it running. */
void ct_workload_let_go(struct ct_workload *workload);
