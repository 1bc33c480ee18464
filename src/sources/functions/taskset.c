#include "sources/functions/taskset.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "target/mapping.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BINARY_PATIENCE_NS (30 * CT_SECOND)

/* The bodies of the kernel's records. */
struct fork_record {
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    uint32_t pid, tid;
    char name[];
};

struct mapping_record {
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

/* ---- Address spaces ---- */

static struct ct_binary *add_mapping(struct ct_taskset *tasks, struct ct_address_space *space,
                                     const struct mapping_record *mapping, const char *path)
{
    uint64_t key = ct_hash(mapping->inode ^ mapping->generation << 32, path);
    key += (uint64_t)mapping->major << 20 | mapping->minor;
    uint32_t known = ct_map_get(&tasks->binary_index, key);
    if (!known) {
        ct_push(&tasks->binaries, ct_binary_new(path, mapping->inode));
        ct_map_put(&tasks->binary_index, key, known = (uint32_t)tasks->binaries.count);
    }
    uint64_t origin = mapping->start - (mapping->inode ? mapping->offset : 0);
    ct_extents_put(&space->code, (struct ct_extent){ mapping->start, mapping->start + mapping->size,
                                                     origin, known - 1 });
    return tasks->binaries.at[known - 1];
}

static void complete(struct ct_taskset *tasks, const struct ct_task *task)
{
    struct ct_address_space *space = task->space;
    char *text =
        space->is_complete ? NULL : ct_read_text("%s/proc/%u/maps", tasks->host->root, task->tid);
    space->is_complete = true;
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct ct_mapping found;
        if (!ct_mapping_parse(&found, line) || !found.is_executable ||
            ct_extents_find(&space->code, found.start))
            continue;
        struct mapping_record mapping = { .start = found.start,
                                          .size = found.end - found.start,
                                          .offset = found.offset,
                                          .major = found.major,
                                          .minor = found.minor,
                                          .inode = found.inode };
        add_mapping(tasks, space, &mapping, found.path);
    }
    free(text);
}

static void empty_space(struct ct_address_space *space)
{
    ct_vec_free(&space->code);
    ct_jit_symbols_fini(&space->jit);
    if (space->jit_file)
        fclose(space->jit_file);
    space->jit_file = NULL;
}

static void leave_space(struct ct_task *task)
{
    if (task->space && !--task->space->threads) {
        empty_space(task->space);
        free(task->space);
    }
    task->space = NULL;
}

static void join_space(struct ct_task *task, struct ct_address_space *space)
{
    space->threads++;
    leave_space(task);
    task->space = space;
}

static struct ct_address_space *new_space(uint32_t pid)
{
    struct ct_address_space *space = ct_new(struct ct_address_space);
    space->pid = pid;
    return space;
}

/* ---- Threads ---- */

static struct ct_task *find_or_add(struct ct_taskset *tasks, uint32_t tid)
{
    uint32_t known = ct_map_get(&tasks->by_tid, tid);
    if (known)
        return tasks->all.at[known - 1];
    struct ct_task *task = *ct_push(&tasks->all, ct_new(struct ct_task));
    task->tid = tid;
    ct_map_put(&tasks->by_tid, tid, (uint32_t)tasks->all.count);
    return task;
}

static void rename_task(struct ct_task *task, const char *name)
{
    snprintf(task->name, sizeof task->name, "%s", name);
    task->place = 0;
}

/* The last number on a line of /proc/TID/status, or 0. */
static uint32_t status_number(const struct ct_taskset *tasks, uint32_t tid, const char *key)
{
    char *text = ct_read_text("%s/proc/%u/status", tasks->host->root, tid);
    const char *line = text ? strstr(text, ct_show("\n%s:\t", key).text) : NULL;
    const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;
    uint32_t number = last ? (uint32_t)strtoul(last, NULL, 10) : 0;
    free(text);
    return number;
}

struct ct_task *ct_taskset_get(struct ct_taskset *tasks, uint32_t pid, uint32_t tid)
{
    struct ct_task *task = find_or_add(tasks, tid);
    if (task->space)
        return task;
    char *name = ct_read_text("%s/proc/%u/comm", tasks->host->root, tid);
    rename_task(task, ct_or(name, tid ? "[gone]" : "[idle]"));
    task->ended_ns = name || !tid ? 0 : tasks->host->now_ns;
    free(name);
    pid = pid ? pid : status_number(tasks, tid, "Tgid");
    join_space(task, pid && pid != tid ? ct_taskset_get(tasks, pid, pid)->space : new_space(tid));
    return task;
}

static void take_fork(struct ct_taskset *tasks, const struct fork_record *fork)
{
    struct ct_task *parent = ct_taskset_get(tasks, fork->parent_pid, fork->parent_tid);
    struct ct_task *child = find_or_add(tasks, fork->tid);
    if (child == parent)
        return;
    rename_task(child, parent->name);
    child->ended_ns = 0;
    child->wait = (struct ct_wait){ 0 };
    bool is_thread = fork->pid == fork->parent_pid;
    join_space(child, is_thread ? parent->space : new_space(fork->pid));
    if (is_thread)
        return;
    complete(tasks, parent);
    child->space->parent = fork->parent_pid;
    child->space->is_complete = true;
    ct_append(&child->space->code, parent->space->code.at, parent->space->code.count);
}

static void take_name(struct ct_taskset *tasks, const struct name_record *record, bool is_exec)
{
    struct ct_task *task = ct_taskset_get(tasks, record->pid, record->tid);
    rename_task(task, record->name);
    if (is_exec) {
        empty_space(task->space);
        task->space->is_complete = true;
        task->ended_ns = 0;
    }
}

struct ct_binary *ct_taskset_take(struct ct_taskset *tasks, const struct ct_tap_record *record)
{
    const struct mapping_record *mapping = (const void *)record->body;
    const struct fork_record *fork = (const void *)record->body;
    switch (record->header->type) {
    case PERF_RECORD_MMAP2:
        return add_mapping(tasks, ct_taskset_get(tasks, mapping->pid, mapping->tid)->space, mapping,
                           mapping->path);
    case PERF_RECORD_FORK:
        take_fork(tasks, fork);
        break;
    case PERF_RECORD_EXIT:
        ct_taskset_get(tasks, fork->pid, fork->tid)->ended_ns = record->time_ns;
        break;
    case PERF_RECORD_COMM:
        take_name(tasks, (const void *)record->body,
                  record->header->misc & PERF_RECORD_MISC_COMM_EXEC);
        break;
    case PERF_RECORD_LOST:
        ct_each(task, &tasks->all)
            (*task)->space->is_complete = false;
        break;
    default:
        break;
    }
    return NULL;
}

/* A thread is still sampled for a moment after the record of its end. */
void ct_taskset_sweep(struct ct_taskset *tasks, int64_t now_ns)
{
    if (now_ns - tasks->swept_ns < CT_SECOND)
        return;
    size_t kept = 0;
    ct_each(it, &tasks->all) {
        struct ct_task *task = *it;
        bool is_over = task->ended_ns && task->ended_ns < tasks->swept_ns;
        ct_map_put(&tasks->by_tid, task->tid, is_over ? 0 : (uint32_t)kept + 1);
        if (is_over) {
            leave_space(task);
            free(task);
        } else {
            tasks->all.at[kept++] = task;
        }
    }
    tasks->all.count = kept;
    tasks->swept_ns = now_ns;
    ct_each(binary, &tasks->binaries)
        if (now_ns - (*binary)->used_ns > BINARY_PATIENCE_NS)
            ct_binary_close(*binary);
}

void ct_taskset_fini(struct ct_taskset *tasks)
{
    ct_each(task, &tasks->all) {
        leave_space(*task);
        free(*task);
    }
    ct_each(binary, &tasks->binaries)
        ct_binary_free(*binary);
    ct_vec_free(&tasks->all);
    ct_vec_free(&tasks->binaries);
    ct_map_fini(&tasks->by_tid);
    ct_map_fini(&tasks->binary_index);
}

/* ---- Code ---- */

const struct ct_extent *ct_task_mapping(struct ct_taskset *tasks, const struct ct_task *task,
                                        uint64_t address)
{
    if (!task->space->is_complete && !ct_extents_find(&task->space->code, address))
        complete(tasks, task);
    return ct_extents_find(&task->space->code, address);
}

/* The folder that is "/" to a process, or once it has gone to its nearest living forebear. */
static int open_root(const struct ct_taskset *tasks, const struct ct_task *task)
{
    enum {
        MOST_GENERATIONS = 16
    };
    int fd = -1;
    for (int i = 0; i < MOST_GENERATIONS && fd < 0 && task; i++) {
        fd = ct_open("%s/proc/%u/root", tasks->host->root, task->tid);
        uint32_t above = task->tid == task->space->pid ? task->space->parent : task->space->pid;
        uint32_t known = above ? ct_map_get(&tasks->by_tid, above) : 0;
        task = known ? tasks->all.at[known - 1] : NULL;
    }
    return fd >= 0 ? fd : ct_open("%s/", tasks->host->root);
}

struct ct_binary *ct_task_binary(struct ct_taskset *tasks, const struct ct_task *task,
                                 const struct ct_extent *mapping, enum ct_line_policy lines)
{
    struct ct_binary *binary = tasks->binaries.at[mapping->id];
    binary->used_ns = tasks->host->now_ns;
    /* What could not be reached through one process may be through the next. */
    if (binary->module || binary->is_anonymous || binary->tried_pid == task->space->pid)
        return binary;
    binary->tried_pid = task->space->pid;
    char *folder = ct_format("%s/proc/%u", tasks->host->root, task->tid);
    int root_fd = open_root(tasks, task);
    ct_binary_open(binary, folder, root_fd, mapping, lines);
    ct_close(&root_fd);
    free(folder);
    return binary;
}

/* Anyone may write to /tmp, so the file must be root's or the process's owner's. */
static FILE *open_jit_file(const struct ct_taskset *tasks, const struct ct_task *task)
{
    uint32_t own_pid = status_number(tasks, task->tid, "NStgid");
    int root_fd = open_root(tasks, task);
    int fd = ct_open_in_root(
        root_fd, ct_show("/tmp/perf-%u.map", own_pid ? own_pid : task->space->pid).text);
    struct stat status;
    ct_close(&root_fd);
    if (fd >= 0 &&
        (fstat(fd, &status) != 0 || (status.st_uid && status.st_uid != geteuid() &&
                                     status.st_uid != status_number(tasks, task->tid, "Uid"))))
        ct_close(&fd);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

const char *ct_task_jit_name(struct ct_taskset *tasks, const struct ct_task *task, uint64_t address)
{
    struct ct_address_space *space = task->space;
    if (space->jit_read_ns != tasks->host->now_ns) {
        space->jit_read_ns = tasks->host->now_ns;
        space->jit_file = space->jit_file ? space->jit_file : open_jit_file(tasks, task);
        if (space->jit_file)
            ct_jit_symbols_read(&space->jit, space->jit_file);
    }
    return ct_jit_symbol_at(&space->jit, address);
}
