#include "sources/process/procfs.h"

#include "base/clock.h"
#include "base/file.h"
#include "sources/machine/statfile.h"
#include "sources/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* From the kernel's include/linux/sched.h. */
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000

/* /proc may have been mounted in another pid namespace. */
static bool shows_our_pids(int fd)
{
    char link[16] = "";
    const char *at = link;
    return readlinkat(fd, "self", link, sizeof link - 1) > 0 &&
           ct_scan_number(&at) == (uint64_t)getpid();
}

bool ct_procfs_open(struct ct_procfs *procfs, const char *root, struct ct_error *err)
{
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    *procfs = (struct ct_procfs){
        .spare_fds = (int)CT_MIN(files.rlim_cur / 4, 4096),
        .tick_ns = (uint64_t)(CT_SECOND / sysconf(_SC_CLK_TCK)),
        .page_bytes = (uint64_t)sysconf(_SC_PAGESIZE),
    };
    procfs->fd = ct_open("%s/proc/.", root);
    if (procfs->fd < 0)
        return ct_fail(err, CT_NEEDS_PROC, "cannot read %s/proc: %s", root, strerror(errno));
    procfs->is_ours = !*root && shows_our_pids(procfs->fd);
    return true;
}

void ct_procfs_close(struct ct_procfs *procfs)
{
    ct_close(&procfs->fd);
    ct_vec_free(&procfs->text);
}

const char *ct_procfs_read(struct ct_procfs *procfs, int *kept, const char *format, ...)
{
    if (kept && *kept >= 0)
        return ct_reread(*kept, &procfs->text);
    char path[64];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    int fd = openat(procfs->fd, path, O_RDONLY | O_CLOEXEC);
    const char *text = fd < 0 ? NULL : ct_reread(fd, &procfs->text);
    if (text && kept && procfs->spare_fds > 0) {
        procfs->spare_fds--;
        *kept = fd;
    } else {
        ct_close(&fd);
    }
    return text;
}

void ct_procfs_release(struct ct_procfs *procfs, int *kept)
{
    procfs->spare_fds += *kept >= 0;
    ct_close(kept);
}

static int by_id(const void *a, const void *b)
{
    return ct_order(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool ct_procfs_list(struct ct_procfs *procfs, const char *folder, ct_ids *ids)
{
    int fd = openat(procfs->fd, folder, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        ct_close(&fd);
        return false;
    }
    ids->count = 0;
    bool is_sorted = true;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *at = entry->d_name;
        uint32_t id = (uint32_t)ct_scan_number(&at);
        if (!id || *at)
            continue;
        is_sorted &= !ids->count || ct_last(ids) < id;
        ct_push(ids, id);
    }
    closedir(listing);
    if (!is_sorted)
        ct_sort(ids, by_id);
    return true;
}

bool ct_procfs_parse_stat(const struct ct_procfs *procfs, const char *text,
                          struct ct_task_stat *stat)
{
    /* The name may hold any byte, but no later field holds a bracket. */
    const char *name = text ? strchr(text, '(') : NULL, *at = name ? strrchr(name, ')') : NULL;
    if (!at || !at[1] || !at[2])
        return false;
    size_t length = CT_MIN((size_t)(at - name - 1), sizeof stat->name - 1);
    memcpy(stat->name, name + 1, length);
    stat->name[length] = '\0';
    stat->letter = at[2];
    stat->has_ended = at[2] == 'Z' || at[2] == 'X';
    at += 3;
    stat->parent = (uint32_t)ct_scan_number(&at);
    ct_scan_past(&at, 1);                            /* pgrp */
    stat->session = (uint32_t)strtoul(at, NULL, 10); /* -1 while the task is being reaped */
    ct_scan_past(&at, 3);                            /* session to tpgid */
    uint64_t flags = ct_scan_number(&at);
    stat->is_kernel = flags & PF_KTHREAD;
    stat->is_before_exec = flags & PF_FORKNOEXEC;
    stat->own.minor_faults = ct_scan_number(&at);
    stat->reaped.minor_faults = ct_scan_number(&at);
    stat->own.major_faults = ct_scan_number(&at);
    stat->reaped.major_faults = ct_scan_number(&at);
    stat->own.user_ns = ct_scan_number(&at) * procfs->tick_ns;
    stat->own.system_ns = ct_scan_number(&at) * procfs->tick_ns;
    stat->reaped.user_ns = ct_scan_number(&at) * procfs->tick_ns;
    stat->reaped.system_ns = ct_scan_number(&at) * procfs->tick_ns;
    ct_scan_past(&at, 2); /* priority, nice */
    stat->threads = (uint32_t)ct_scan_number(&at);
    ct_scan_past(&at, 1); /* itrealvalue */
    stat->start_ticks = ct_scan_number(&at);
    ct_scan_past(&at, 1); /* vsize */
    stat->resident_bytes = ct_scan_number(&at) * procfs->page_bytes;
    ct_scan_past(&at, 8); /* rsslim to blocked */
    stat->ignores_children = ct_scan_number(&at) >> (SIGCHLD - 1) & 1;
    return true;
}

bool ct_procfs_stat(struct ct_procfs *procfs, int *kept, uint32_t pid, struct ct_task_stat *stat)
{
    return ct_procfs_parse_stat(procfs, ct_procfs_read(procfs, kept, "%u/stat", pid), stat);
}

struct ct_task_io ct_procfs_parse_io(const char *text)
{
    static const char *const keys[CT_IO_FIELDS] = { "rchar:", "wchar:", "\nread_bytes:",
                                                    "\nwrite_bytes:" };
    struct ct_task_io io = {};
    for (size_t i = 0; text && i < CT_IO_FIELDS; i++)
        io.bytes[i] = ct_number_after(text, keys[i]);
    return io;
}

int64_t ct_procfs_cpu_ns(struct ct_procfs *procfs, uint32_t pid)
{
    /* The id that clock_getcpuclockid gives, without the system call that it spends on checking.
     * Any user may read any process's clock, at a tenth of the cost of its stat file. */
    if (procfs->is_ours)
        return ct_clock_ns((clockid_t)(~pid << 3 | 2));
    struct ct_task_stat stat;
    return ct_procfs_stat(procfs, NULL, pid, &stat)
               ? (int64_t)(stat.own.user_ns + stat.own.system_ns)
               : -1;
}

int64_t ct_procfs_user(const struct ct_procfs *procfs, uint32_t pid)
{
    char name[16];
    snprintf(name, sizeof name, "%u", pid);
    struct stat folder;
    return fstatat(procfs->fd, name, &folder, 0) == 0 ? (int64_t)folder.st_uid : -1;
}
