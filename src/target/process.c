/* Reads a process's memory without stopping it, and notices when it ends or runs a new program. */
#include "target/process.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zlib.h>

enum {
    RANGES_PER_CALL = 64
};

bool ct_process_threads(const struct ct_process *process, ct_ids *tids)
{
    ct_strings names = { 0 };
    bool is_listed = ct_list_folder(&names, "%s/proc/%d/task", process->root, process->pid);
    ct_each(name, &names)
        ct_push(tids, (uint32_t)strtoul(*name, NULL, 10));
    ct_strings_free(&names);
    return is_listed;
}

/* Address 0 is never mapped: the read fails while the address space lives, and is empty after. */
static bool is_alive(int memory_fd)
{
    uint8_t byte;
    return memory_fd >= 0 && pread(memory_fd, &byte, 1, 0) != 0;
}

/* The memory of any thread that still has some, which becomes live_tid. -1 with errno. */
static int open_memory(struct ct_process *process)
{
    ct_ids tids = { 0 };
    ct_push(&tids, (uint32_t)process->pid);
    ct_process_threads(process, &tids);
    int fd = -1, reason = ESRCH;
    for (size_t i = 0; i < tids.count && fd < 0; i++) {
        fd = ct_open("%s/proc/%d/task/%u/mem", process->root, process->pid, tids.at[i]);
        if (is_alive(fd)) {
            process->live_tid = (pid_t)tids.at[i];
            break;
        }
        /* The files of a thread that has ended belong to root, whoever ran it. */
        bool is_refused = fd < 0 && (errno == EACCES || errno == EPERM);
        char *status = is_refused ? ct_read_text("%s/proc/%d/task/%u/status", process->root,
                                                 process->pid, tids.at[i])
                                  : NULL;
        if (status && strstr(status, "\nVmSize:"))
            reason = EACCES;
        free(status);
        ct_close(&fd);
    }
    ct_vec_free(&tids);
    errno = reason;
    return fd;
}

/* Most programs that run another stay among the same files, and then the descriptor is kept. */
static void open_root(struct ct_process *process)
{
    struct stat root, old_root, mounts = { 0 };
    char *path = ct_format("%s/proc/%d/ns/mnt", process->root, process->live_tid);
    stat(path, &mounts);
    free(path);
    path = ct_format("%s/proc/%d/root", process->root, process->live_tid);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    free(path);
    if (fd >= 0 && process->root_fd != AT_FDCWD && mounts.st_ino == process->mount_namespace &&
        fstat(fd, &root) == 0 && fstat(process->root_fd, &old_root) == 0 &&
        ct_is_same_file(&root, &old_root)) {
        close(fd);
        return;
    }
    if (process->root_fd != AT_FDCWD)
        ct_push(&process->old_root_fds, process->root_fd);
    process->root_fd = fd >= 0 ? fd : AT_FDCWD;
    process->mount_namespace = mounts.st_ino;
}

static bool attach(struct ct_process *process, struct ct_error *err)
{
    int fd = open_memory(process);
    if (fd < 0 && errno == EACCES)
        return ct_fail(err,
                       "run as root, or launch it with `countertop -- CMD`; "
                       "kernel.yama.ptrace_scope=1 forbids reading a process that is not our child",
                       "not allowed to read the memory of process %d", process->pid);
    if (fd < 0) {
        process->target.generation = 0;
        return ct_fail(err, "", "process %d has ended, or is a kernel thread", process->pid);
    }
    if (is_alive(process->memory_fd)) {
        close(fd);
        return true;
    }
    process->exec_count++;
    process->target.generation++;
    if (process->memory_fd >= 0) {
        dup3(fd, process->memory_fd, O_CLOEXEC);
        close(fd);
    } else {
        process->memory_fd = fd;
    }
    open_root(process);
    return true;
}

static bool refresh(struct ct_target *target, struct ct_error *err)
{
    struct ct_process *process = ct_process_of(target);
    /* Its id may be another's by now. */
    if (!target->generation)
        return ct_fail(err, "", "process %d has ended", process->pid);
    if (!ct_elfutils_load(err))
        return false;

    ct_program program = { 0 };
    if (is_alive(process->memory_fd))
        ct_process_read_maps(process, &program);
    if (!program.count) {
        if (!attach(process, err))
            return false;
        ct_process_read_maps(process, &program);
    }
    ct_target_set_program(target, &program);
    return program.count || ct_fail(err, "", "cannot read the program of process %d", process->pid);
}

/* Returns how many of the first reads were done in full. */
static size_t read_some(struct ct_process *process, struct ct_read *reads, size_t count)
{
    /* Under --root, the process's id means nothing to our own system calls. */
    if (*process->root)
        return pread(process->memory_fd, reads->bytes, reads->size, (off_t)reads->address) ==
               (ssize_t)reads->size;

    struct iovec local[RANGES_PER_CALL], remote[RANGES_PER_CALL];
    size_t i = 0;
    do {
        local[i] = (struct iovec){ reads[i].bytes, reads[i].size };
        remote[i] = (struct iovec){ (void *)(uintptr_t)reads[i].address, reads[i].size };
    } while (++i < count);
    ssize_t length = process_vm_readv(process->live_tid, local, count, remote, count, 0);
    if (length < 0 && errno == ESRCH && is_alive(process->memory_fd)) {
        int fd = open_memory(process);
        ct_close(&fd);
        length = process_vm_readv(process->live_tid, local, count, remote, count, 0);
    }
    size_t done = 0;
    while (done < count && length >= (ssize_t)reads[done].size)
        length -= (ssize_t)reads[done++].size;
    return done;
}

static void read_memory(struct ct_target *target, struct ct_read *reads, size_t count)
{
    struct ct_process *process = ct_process_of(target);
    for (size_t i = 0; i < count;) {
        size_t tried = CT_MIN(count - i, *process->root ? 1 : RANGES_PER_CALL);
        size_t done = read_some(process, reads + i, tried);
        for (size_t j = 0; j < done; j++)
            reads[i++].is_done = true;
        if (done < tried)
            reads[i++].is_done = false;
    }
}

static bool take_anchor(struct ct_target *target, struct ct_anchor *anchor)
{
    struct ct_process *process = ct_process_of(target);
    uint8_t bytes[CT_FINGERPRINT_SIZE];
    if (pread(process->memory_fd, bytes, sizeof bytes, (off_t)anchor->address) != sizeof bytes)
        return false;
    anchor->fingerprint = crc32(0, bytes, sizeof bytes);
    anchor->exec_count = process->exec_count;
    return true;
}

static bool thread_name(struct ct_target *target, uint32_t tid, char *name, size_t room)
{
    struct ct_process *process = ct_process_of(target);
    char *text = ct_read_text("%s/proc/%d/task/%u/comm", process->root, process->pid, tid);
    if (!text)
        return false;
    snprintf(name, room, "%s", text);
    free(text);
    return true;
}

static void free_process(struct ct_target *target)
{
    struct ct_process *process = ct_process_of(target);
    int memory_fd = process->memory_fd;
    ct_close(&memory_fd);
    ct_close(&process->root_fd);
    ct_each(fd, &process->old_root_fds)
        ct_close(fd);
    ct_vec_free(&process->old_root_fds);
    ct_vec_free(&process->maps);
    ct_vec_free(&process->files);
    free(process->root);
    free(process);
}

struct ct_target *ct_target_new_process(pid_t pid, const char *root)
{
    static const struct ct_target_kind kind = {
        .refresh = refresh,
        .foresee = ct_process_foresee,
        .read = read_memory,
        .anchor = take_anchor,
        .thread_name = thread_name,
        .new_tracer = ct_process_new_tracer,
        .free = free_process,
        .merge_gap = 2048,
    };
    struct ct_process *process = ct_new(struct ct_process);
    ct_target_init(&process->target, &kind);
    process->live_tid = process->pid = pid;
    process->root = ct_strdup(root);
    process->memory_fd = -1;
    process->root_fd = AT_FDCWD;
    return &process->target;
}
