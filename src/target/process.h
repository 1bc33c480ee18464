/* A Linux process as a target. Private to this folder. */
#pragma once

#include "target/kind.h"

/* How much of a module's start identifies it: enough to take in its build id. */
#define CT_FINGERPRINT_SIZE 1024

struct ct_process {
    struct ct_target target;
    pid_t pid;
    char *root;
    _Atomic pid_t live_tid; /* the main thread, unless that has ended before the others */
    /* /proc/PID/mem, which is tied to one address space: after an exec it reads nothing. The number
     * stays the same when it is reopened, so that readers need no lock. */
    _Atomic int memory_fd;
    _Atomic uint32_t exec_count;

    /* Under the target's lock. */
    int root_fd;
    ino_t mount_namespace;    /* that it was opened in */
    CT_VEC(int) old_root_fds; /* modules may still refer to them */
    ct_bytes maps;
    CT_VEC(struct ct_known_file) files;
};

/* A file that was tried as a module. */
struct ct_known_file {
    uint64_t key;
    struct ct_module *module; /* NULL if it is none */
};

static inline struct ct_process *ct_process_of(struct ct_target *target)
{
    return ct_container_of(target, struct ct_process, target);
}

/* Appends the ids of its threads, in rising order. */
bool ct_process_threads(const struct ct_process *process, ct_ids *tids);

/* These two run under the target's lock. */
void ct_process_read_maps(struct ct_process *process, ct_program *program);
bool ct_process_foresee(struct ct_target *target, ct_program *program);
/* The module at a path as the process sees it, from its working folder if it is relative; or NULL.
 * Also under the lock. */
struct ct_module *ct_process_module(struct ct_process *process, const char *path);

/* Records that the process mapped code from a file, for a mapping that may be gone by now. */
void ct_process_note_code(struct ct_process *process, const char *path, uint64_t address,
                          uint64_t file_offset);

struct ct_tracer *ct_process_new_tracer(struct ct_target *target, struct ct_error *err);
