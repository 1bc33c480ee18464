#include "engine/job.h"

#include "base/file.h"

#include <unistd.h>

static constexpr size_t MAX_PROCESSES = 16;

static void add_children(ct_ids *pids, pid_t pid)
{
    char *text = ct_read_text("/proc/%d/task/%d/children", pid, pid), *next = text;
    while (next && *next && pids->count < MAX_PROCESSES) {
        pid_t child = (pid_t)strtol(next, &next, 10);
        if (child <= 0)
            break;
        if (getpgid(child) == getpgid(pid))
            ct_push(pids, (uint32_t)child);
    }
    free(text);
}

void ct_job_list_processes(ct_ids *pids, pid_t pid)
{
    ct_push(pids, (uint32_t)pid);
    for (size_t i = pids->count - 1; i < pids->count; i++)
        add_children(pids, (pid_t)pids->at[i]);
}

char ct_read_process_state(pid_t pid)
{
    char *text = ct_read_text("/proc/%d/stat", pid), state = 'X';
    const char *name_end = text ? strrchr(text, ')') : NULL;
    if (name_end)
        sscanf(name_end, ") %c", &state);
    free(text);
    return state;
}

bool ct_is_process_stopped(pid_t pid)
{
    return ct_read_process_state(pid) == 'T';
}

bool ct_job_is_stopped(pid_t pid)
{
    ct_ids pids = { 0 };
    ct_job_list_processes(&pids, pid);
    bool is_stopped = true;
    ct_each(member, &pids)
        is_stopped &= strchr("TZX", ct_read_process_state((pid_t)*member)) != NULL;
    ct_vec_free(&pids);
    return is_stopped;
}
