#include "engine/workload.h"

#include "base/file.h"
#include "engine/inherited.h"
#include "engine/job.h"
#include "engine/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

static int exit_fd_of(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool ct_workload_attach(struct ct_workload *workload, pid_t pid, const char *root,
                        struct ct_error *err)
{
    char *status = ct_read_text("%s/proc/%d/status", root, pid);
    char *name = ct_read_text("%s/proc/%d/comm", root, pid);
    const char *group = status ? strstr(status, "\nTgid:") : NULL;
    pid_t leader = group ? (pid_t)strtol(group + strlen("\nTgid:"), NULL, 10) : pid;
    bool ok = name ? leader == pid || ct_reject(err, "give -p the process",
                                                "%d is a thread of process %d", pid, leader)
                   : ct_reject(err, "find its id with `pgrep NAME`", "there is no process %d", pid);
    if (ok) {
        workload->pid = pid;
        workload->exit_fd = exit_fd_of(pid);
        snprintf(workload->name, sizeof workload->name, "%s", name);
    }
    free(status);
    free(name);
    return ok;
}

/* ---- Launching ---- */

typedef CT_VEC(char *) borrowed_strings;

static borrowed_strings environment_with(const ct_strings *extras)
{
    borrowed_strings all = { 0 };
    ct_append(&all, extras->at, extras->count);
    for (char **variable = environ; *variable; variable++) {
        bool is_replaced = false;
        ct_each(extra, extras)
            is_replaced |= strncmp(*variable, *extra, strcspn(*extra, "=") + 1) == 0;
        if (!is_replaced)
            ct_push(&all, *variable);
    }
    ct_push(&all, NULL);
    return all;
}

static _Noreturn void become_command(const struct ct_launch *launch, const int streams[3],
                                     char **environment, int gate, int verdict)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (streams[fd] < 0 || ct_was_stream_closed(streams[fd]))
            close(fd);
        else
            dup2(streams[fd], fd);
    ct_each(fd, &launch->extras->fds)
        fcntl((int)*fd, F_SETFD, 0);
    ct_restore_inherited_state();
    char go;
    if (read(gate, &go, 1) == 1) {
        execvpe(launch->command[0], launch->command, environment);
        ct_write_all(verdict, &errno, sizeof errno);
    }
    _exit(127);
}

static bool fork_held(struct ct_workload *workload, const struct ct_launch *launch, int streams[3],
                      struct ct_error *err)
{
    int gate[2] = { -1, -1 }, verdict[2] = { -1, -1 };
    borrowed_strings environment = environment_with(&launch->extras->environment);
    pid_t pid = -1;
    if (pipe2(gate, O_CLOEXEC) == 0 && pipe2(verdict, O_CLOEXEC) == 0)
        pid = launch->pty ? ct_pty_fork(launch->pty, streams, &workload->output_fd) : fork();
    if (pid < 0)
        ct_fail(err, "check `ulimit -u` and `ulimit -n`", "cannot start a process%s: %s",
                launch->pty ? " on a pseudo-terminal" : "", strerror(errno));
    if (pid == 0) {
        close(gate[1]);
        become_command(launch, streams, environment.at, gate[0], verdict[1]);
    }
    ct_vec_free(&environment);
    ct_close(&gate[0]);
    ct_close(&verdict[1]);
    workload->gate = gate[1];
    workload->verdict = verdict[0];
    workload->pid = CT_MAX(pid, 0);
    workload->launched = pid > 0;
    workload->exit_fd = pid > 0 ? exit_fd_of(pid) : -1;
    return pid > 0;
}

/* The kernel withholds a program's set-id bits and capabilities if an ordinary user traces its
 * exec. */
static bool gains_privilege(const char *command)
{
    char *path = geteuid() == 0 ? NULL : ct_command_path(command);
    struct stat file;
    bool gains =
        path && stat(path, &file) == 0 &&
        (file.st_mode & (S_ISUID | S_ISGID) || getxattr(path, "security.capability", NULL, 0) > 0);
    free(path);
    return gains;
}

bool ct_workload_launch(struct ct_workload *workload, const struct ct_launch *launch,
                        struct ct_error *err)
{
    const char *slash = strrchr(launch->command[0], '/');
    snprintf(workload->name, sizeof workload->name, "%s", slash ? slash + 1 : launch->command[0]);
    workload->gains_privilege = gains_privilege(launch->command[0]);
    int streams[3];
    memcpy(streams, launch->stdio, sizeof streams);
    if (!launch->captures_output)
        return fork_held(workload, launch, streams, err);
    bool ok =
        ct_relay_start(&streams[STDOUT_FILENO], &workload->output_fd, &workload->relay_fd, err) &&
        fork_held(workload, launch, streams, err);
    ct_close(&streams[STDOUT_FILENO]);
    ct_close(&streams[STDERR_FILENO]);
    return ok;
}

/* Signals that arrive on the way to the exec are passed on. */
static bool await_exec_stop(pid_t pid)
{
    siginfo_t info;
    while (waitid(P_PID, (id_t)pid, &info, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
           info.si_code == CLD_TRAPPED) {
        if (info.si_status >> 8 == PTRACE_EVENT_EXEC)
            return true;
        ptrace(PTRACE_CONT, pid, 0, (long)(info.si_status >> 8 ? 0 : info.si_status));
    }
    return false;
}

/* Ctrl-Z may stop the child before its exec, while we have SIGTSTP blocked. */
static void wait_for_exec(const struct ct_workload *workload)
{
    constexpr int STOP_POLL_INTERVAL_MS = 50;
    while (poll(&(struct pollfd){ workload->verdict, POLLIN, 0 }, 1, STOP_POLL_INTERVAL_MS) == 0)
        if (ct_is_process_stopped(workload->pid))
            kill(workload->pid, SIGCONT);
}

bool ct_workload_exec(struct ct_workload *workload, bool hold, struct ct_error *err)
{
    bool is_seized = hold && !workload->gains_privilege &&
                     ptrace(PTRACE_SEIZE, workload->pid, 0, PTRACE_O_TRACEEXEC) == 0;
    int errnum = 0;
    ct_write_all(workload->gate, "", 1);
    ct_close(&workload->gate);
    workload->is_traced = is_seized && await_exec_stop(workload->pid);
    wait_for_exec(workload);
    bool failed = read(workload->verdict, &errnum, sizeof errnum) > 0;
    ct_close(&workload->verdict);
    if (!failed)
        return true;
    waitpid(workload->pid, NULL, 0);
    workload->exited = true;
    workload->exit_status = errnum == ENOENT ? 127 : 126;
    return ct_fail(err, errnum == ENOENT ? "check its name and PATH" : "check that it is a program",
                   "cannot run %s: %s", workload->name, strerror(errnum));
}

void ct_workload_release(struct ct_workload *workload)
{
    if (workload->is_traced)
        ptrace(PTRACE_DETACH, workload->pid, 0, 0);
    workload->is_traced = false;
}

/* ---- Ending ---- */

bool ct_workload_has_exited(struct ct_workload *workload)
{
    siginfo_t info = { 0 };
    if (workload->exited || !workload->pid)
        return workload->exited;
    if (!workload->launched) {
        workload->exited = workload->exit_fd >= 0
                               ? poll(&(struct pollfd){ workload->exit_fd, POLLIN, 0 }, 1, 0) > 0
                               : kill(workload->pid, 0) < 0 && errno == ESRCH;
    } else if (waitid(P_PID, (id_t)workload->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
               info.si_pid && info.si_code != CLD_TRAPPED) { /* a tracer hears of stops unasked */
        workload->exited = true;
        workload->exit_status = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
    }
    return workload->exited;
}

void ct_workload_let_go(struct ct_workload *workload)
{
    bool never_ran = workload->gate >= 0 || workload->is_traced;
    if (workload->launched && never_ran)
        kill(workload->pid, SIGKILL);
    if (workload->launched && (never_ran || ct_workload_has_exited(workload)))
        waitpid(workload->pid, NULL, 0);
    workload->exited |= never_ran;
    workload->is_traced = false;
    ct_close(&workload->gate);
    ct_close(&workload->verdict);
    ct_close(&workload->exit_fd);
    ct_close(&workload->output_fd);
}
