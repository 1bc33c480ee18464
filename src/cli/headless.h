/* What the commands that run an engine share. */
#pragma once

#include "cli/cli.h"
#include "cli/server.h"

/* How a run with no screen ended. */
enum ct_run_outcome {
    CT_RUN_FAILED,      /* it could not start, and the error has been printed */
    CT_RUN_COMPLETED,   /* the workload or the input ended */
    CT_RUN_STOPPED,     /* by -d, a signal or a failed recording; a command is left running */
    CT_RUN_INTERRUPTED, /* by Ctrl-C; a launched command has ended since */
    CT_RUN_DETACHED,    /* by a second Ctrl-C; the command is left running */
};

/* One run with no screen, until its workload or duration ends. server may be NULL. */
enum ct_run_outcome ct_run_headless(struct ct_engine *engine, struct ct_server *server);
/* Finishes and frees the engine, and returns the exit status, which is `status` unless the
 * workload's or a failed recording's comes first. */
int ct_conclude(struct ct_engine *engine, int status);
/* The same for an engine whose last run had this outcome. If Ctrl-C killed the command, this
 * process dies of SIGINT too, since that is what makes a calling shell script stop. */
int ct_conclude_headless(struct ct_engine *engine, enum ct_run_outcome outcome);
