/*
 * A launched command shares our process group, so the terminal's signals reach both. The command
 * decides what they mean: we follow it, and the shell sees what it would see of the command alone.
 */
#include "cli/headless.h"

#include "engine/inherited.h"
#include "engine/input_wait.h"
#include "engine/job.h"
#include "engine/relay.h"

/* How long a command is expected to take to act on Ctrl-C or Ctrl-Z. */
static constexpr int64_t RESPONSE_TIMEOUT_NS = CT_SECOND;
/* How often it is checked during that time, and afterwards. */
static constexpr int64_t FAST_POLL_INTERVAL_NS = 20 * CT_MS;
static constexpr int64_t SLOW_POLL_INTERVAL_NS = 250 * CT_MS;
/* After a second Ctrl-C, how long the command has to return to its prompt. */
static constexpr int64_t DETACH_DELAY_NS = 250 * CT_MS;

static constexpr int EXIT_BROKEN_PIPE = 128 + SIGPIPE;

struct job_control {
    int64_t interrupt_ns, suspend_ns; /* the latest Ctrl-C and Ctrl-Z */
    int64_t detach_ns;                /* set by the second pending Ctrl-C */
    unsigned pending_interrupt_count; /* since the command last waited for input */
    bool is_suspend_pending, has_printed_hint;
};

static void print_news(struct ct_engine *engine)
{
    ct_each(message, &engine->news.messages)
        ct_complain_of_slip(&(struct ct_slip){ message->words, message->rule, message->at });
    engine->news.messages.count = 0;
}

/* A server that exits cleanly on Ctrl-C has not finished a job, so its totals are not comparable.
 * The command may have been quick enough for its run to be closed already. */
static void mark_run_partial(struct ct_engine *engine)
{
    struct ct_catalog *catalog = &engine->model->catalog;
    struct ct_run run = ct_last(&catalog->runs);
    run.is_partial = true;
    if (engine->crew)
        engine->crew->run.is_partial = true;
    else
        ct_catalog_put_run(catalog, &run);
}

static void mask_signal(int how, int number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    sigprocmask(how, &signals, NULL);
}

/* ---- Ctrl-C and Ctrl-Z ---- */

static bool is_recent(int64_t time_ns)
{
    return ct_now_ns() < time_ns + RESPONSE_TIMEOUT_NS;
}

static int64_t get_next_check_ns(const struct job_control *control)
{
    if (!control->pending_interrupt_count && !control->is_suspend_pending)
        return CT_FOREVER;
    bool is_fast = is_recent(CT_MAX(control->interrupt_ns, control->suspend_ns));
    return ct_now_ns() + (is_fast ? FAST_POLL_INTERVAL_NS : SLOW_POLL_INTERVAL_NS);
}

static void note_signals(struct job_control *control, unsigned events)
{
    if (events & CT_INTERRUPTED) {
        control->interrupt_ns = ct_now_ns();
        if (++control->pending_interrupt_count == 2)
            control->detach_ns = control->interrupt_ns + DETACH_DELAY_NS;
    }
    if (events & CT_ASKED_TO_SUSPEND && !ct_was_signal_ignored(SIGTSTP)) {
        control->suspend_ns = ct_now_ns();
        control->is_suspend_pending = true;
    }
}

/* A command that is back at its prompt has handled the key. Returns whether to detach. */
static bool follow_interrupt(struct job_control *control, const struct ct_workload *workload)
{
    if (ct_job_is_waiting_for_input(workload->pid)) {
        control->pending_interrupt_count = 0;
        control->has_printed_hint = false;
        return false;
    }
    if (control->pending_interrupt_count > 1)
        return ct_now_ns() >= control->detach_ns;
    if (!control->has_printed_hint && !is_recent(control->interrupt_ns)) {
        ct_remark("waiting for %s to end; press Ctrl-C again to leave it running", workload->name);
        control->has_printed_hint = true;
    }
    return false;
}

/* The shell takes the terminal as soon as we stop, so the command and its children, such as git's
 * pager, must have restored it by then. A child that ignores SIGTSTP is not waited for long. */
static void follow_suspend(struct job_control *control, const struct ct_workload *workload)
{
    if (!ct_is_process_stopped(workload->pid))
        return;
    if (is_recent(control->suspend_ns) && !ct_job_is_stopped(workload->pid))
        return;
    if (workload->relay_fd >= 0)
        ct_relay_drain(workload->relay_fd, ct_now_ns() + RESPONSE_TIMEOUT_NS);
    raise(SIGTSTP);
    mask_signal(SIG_UNBLOCK, SIGTSTP); /* stops here, until SIGCONT */
    mask_signal(SIG_BLOCK, SIGTSTP);
    control->is_suspend_pending = false;
}

/* ---- Running ---- */

static enum ct_run_outcome wait_for_run(struct ct_engine *engine, struct ct_server *server,
                                        struct job_control *control)
{
    bool is_launched = engine->crew->workload.launched;
    for (int64_t check_ns = CT_FOREVER;;) {
        print_news(engine);
        unsigned events =
            server ? ct_server_wait(server, check_ns) : ct_engine_wait(engine, NULL, 0, check_ns);
        note_signals(control, events);
        /* Only a launched command is worth waiting for after Ctrl-C, or without a recording. */
        bool is_pointless = events & CT_INTERRUPTED || engine->recorder.has_failed;
        if (events & CT_ASKED_TO_END || (is_pointless && !is_launched))
            return CT_RUN_STOPPED;
        if (events & CT_FEED_ENDED)
            return CT_RUN_COMPLETED;
        bool is_due = ct_now_ns() >= check_ns;
        if (is_due && control->pending_interrupt_count &&
            follow_interrupt(control, &engine->crew->workload))
            return CT_RUN_DETACHED;
        if (is_due && control->is_suspend_pending)
            follow_suspend(control, &engine->crew->workload);
        check_ns = CT_MIN(is_due ? CT_FOREVER : check_ns, get_next_check_ns(control));
    }
}

enum ct_run_outcome ct_run_headless(struct ct_engine *engine, struct ct_server *server)
{
    struct ct_error err;
    bool is_launched = engine->settings->command;
    if (is_launched) {
        signal(SIGQUIT, SIG_IGN);
        mask_signal(SIG_BLOCK, SIGTSTP);
    }
    if (!ct_engine_start(engine, &err)) {
        mask_signal(SIG_UNBLOCK, SIGTSTP);
        ct_complain(&err);
        return CT_RUN_FAILED;
    }
    struct job_control control = { .interrupt_ns = -CT_FOREVER, .suspend_ns = -CT_FOREVER };
    enum ct_run_outcome outcome = wait_for_run(engine, server, &control);
    /* A server may go on reading its terminal while it shuts down. */
    if (control.pending_interrupt_count || is_recent(control.interrupt_ns)) {
        mark_run_partial(engine);
        outcome = outcome == CT_RUN_COMPLETED ? CT_RUN_INTERRUPTED : outcome;
    }
    /* A command that was already exiting does not stop, but the repeats after it must. */
    if (control.is_suspend_pending && is_recent(control.suspend_ns))
        raise(SIGTSTP);
    ct_engine_stop(engine);
    mask_signal(SIG_UNBLOCK, SIGTSTP);
    print_news(engine);
    return outcome;
}

int ct_conclude(struct ct_engine *engine, int status)
{
    ct_engine_finish(engine);
    const struct ct_workload *workload = &engine->workload;
    if (workload->launched && !workload->exited)
        ct_news_say(&engine->news, "left %s running as PID %d", workload->name, workload->pid);
    print_news(engine);
    /* `stat` has the goals in its report. */
    if (!status && engine->settings->goals.count)
        status = engine->purpose != CT_TO_TOTAL    ? ct_tell_missed_goals(engine->model)
                 : ct_goals_are_met(engine->model) ? 0
                                                   : CT_EXIT_MISSED;
    /* The relay closes the command's pipe after a failed write, and scripts ignore SIGPIPE. */
    bool was_killed_by_relay = engine->has_lost_output && workload->exit_status == EXIT_BROKEN_PIPE;
    if (workload->launched && workload->exit_status && !was_killed_by_relay)
        status = workload->exit_status;
    else if (ct_engine_has_failed(engine))
        status = CT_EXIT_ERROR;
    else if (!status && engine->has_broken_pipe)
        status = EXIT_BROKEN_PIPE;
    ct_engine_free(engine);
    return status;
}

int ct_conclude_headless(struct ct_engine *engine, enum ct_run_outcome outcome)
{
    int status = ct_conclude(engine, outcome == CT_RUN_FAILED ? CT_EXIT_ERROR : 0);
    if (outcome == CT_RUN_DETACHED)
        status = CT_EXIT_INTERRUPTED;
    if (status == CT_EXIT_INTERRUPTED && outcome >= CT_RUN_INTERRUPTED) {
        mask_signal(SIG_UNBLOCK, SIGINT);
        raise(SIGINT);
    }
    return status;
}
