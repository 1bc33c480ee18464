#include "cli/pipeline.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "engine/input_wait.h"
#include "engine/job.h"

#include <unistd.h>

static constexpr int64_t STARTUP_TIMEOUT_NS = CT_SECOND;
static constexpr int64_t STARTUP_POLL_INTERVAL_NS = 2 * CT_MS;

static void list_session(ct_ids *pids)
{
    ct_strings names = { 0 };
    ct_list_folder(&names, "/proc");
    pids->count = 0;
    ct_each(name, &names) {
        pid_t pid = (pid_t)strtol(*name, NULL, 10);
        if (pid > 0 && pid != getpid() && getsid(pid) == getsid(0))
            ct_push(pids, (uint32_t)pid);
    }
    ct_strings_free(&names);
}

/* A stage is in the shell's process group until it has joined ours. */
static bool is_stage_running(pid_t pid)
{
    bool is_stage = getpgid(pid) == getpgrp() || getpgid(pid) == getpgid(getppid());
    return is_stage && strchr("RD", ct_read_process_state(pid));
}

/* A shell forks the stages in turn, and each then makes its own redirections. They are complete
 * once the shell and the stages have blocked. One scan can miss a process that wakes another. */
static void wait_for_stages(ct_ids *pids)
{
    int64_t deadline_ns = ct_now_ns() + STARTUP_TIMEOUT_NS;
    for (int idle_scan_count = 0; idle_scan_count < 3 && ct_now_ns() < deadline_ns;) {
        ct_sleep_ns(STARTUP_POLL_INTERVAL_NS);
        list_session(pids);
        idle_scan_count++;
        ct_each(pid, pids)
            if (is_stage_running((pid_t)*pid))
                idle_scan_count = 0;
    }
}

static bool stat_descriptor(uint32_t pid, int fd, struct stat *status)
{
    return stat(ct_show("/proc/%u/fd/%d", pid, fd).text, status) == 0;
}

/* A process that has been visited is set to 0 in pids, since FIFOs can form a cycle. */
static bool leads_to_terminal(const struct stat *file, ct_ids *pids, dev_t terminal)
{
    if (!S_ISFIFO(file->st_mode))
        return ct_is_terminal_file(file, terminal);
    ct_each(pid, pids) {
        struct stat input, output;
        if (!stat_descriptor(*pid, STDIN_FILENO, &input) || !ct_is_same_file(&input, file) ||
            !stat_descriptor(*pid, STDOUT_FILENO, &output))
            continue;
        *pid = 0;
        if (leads_to_terminal(&output, pids, terminal))
            return true;
    }
    return false;
}

bool ct_is_piped_to_terminal(int fd)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || !S_ISFIFO(file.st_mode))
        return false;
    ct_ids pids = { 0 };
    wait_for_stages(&pids);
    bool is_piped = leads_to_terminal(&file, &pids, ct_get_controlling_terminal());
    ct_vec_free(&pids);
    return is_piped;
}
