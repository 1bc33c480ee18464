/* Reading about processes and threads in /proc, with as few system calls as will do. */
#pragma once

#include "base/vec.h"

#define CT_TASK_NAME 64 /* kernel threads have longer names than the usual 15 bytes */

struct ct_procfs {
    int fd;
    bool is_ours;  /* its pids are the ones that our system calls take */
    int spare_fds; /* how many more files may be kept open */
    uint64_t tick_ns, page_bytes;
    ct_bytes text;
};

/* What a process has used itself, or what the children that it reaped had. */
struct ct_task_usage {
    uint64_t minor_faults, major_faults, user_ns, system_ns;
};

struct ct_task_stat {
    char name[CT_TASK_NAME];
    uint32_t parent, session, threads;
    struct ct_task_usage own, reaped;
    uint64_t start_ticks, resident_bytes;
    char letter;    /* of its state: R, S, D and so on */
    bool has_ended; /* for a process, this speaks only of its first thread */
    bool is_kernel, is_before_exec;
    bool ignores_children; /* they vanish when they end, and add nothing to `reaped` */
};

enum ct_io_field {
    CT_IO_READ,
    CT_IO_WRITE,
    CT_IO_DISK_READ,
    CT_IO_DISK_WRITE,
    CT_IO_FIELDS
};

/* For a process, this includes the children that it has reaped. */
struct ct_task_io {
    uint64_t bytes[CT_IO_FIELDS];
};

/* On failure it holds nothing. */
bool ct_procfs_open(struct ct_procfs *procfs, const char *root, struct ct_error *err);
void ct_procfs_close(struct ct_procfs *procfs);

/* The text of a file under /proc, which lasts until the next read; NULL with errno. If kept is not
 * NULL it starts as -1, and holds the file open for next time while descriptors are plentiful. */
CT_PRINTF(3, 4)
const char *ct_procfs_read(struct ct_procfs *procfs, int *kept, const char *format, ...);
void ct_procfs_release(struct ct_procfs *procfs, int *kept);
/* Replaces ids with the numbers in a folder under /proc, in rising order. */
bool ct_procfs_list(struct ct_procfs *procfs, const char *folder, ct_ids *ids);

/* Parses the text of a stat file. False if it is NULL or cut short. */
bool ct_procfs_parse_stat(const struct ct_procfs *procfs, const char *text,
                          struct ct_task_stat *stat);
bool ct_procfs_stat(struct ct_procfs *procfs, int *kept, uint32_t pid, struct ct_task_stat *stat);
/* Parses the text of an io file. All zero if it is NULL. */
struct ct_task_io ct_procfs_parse_io(const char *text);
/* CPU time used by all of a process's threads, past and present; -1 if there is no such process. */
int64_t ct_procfs_cpu_ns(struct ct_procfs *procfs, uint32_t pid);
/* The effective user of a process, or -1. */
int64_t ct_procfs_user(const struct ct_procfs *procfs, uint32_t pid);
