#include "engine/input_wait.h"

#include "base/file.h"
#include "base/units.h"
#include "engine/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Bounds the cost of a check on a busy server. */
enum {
    MAX_DESCRIPTORS = 32
};

dev_t ct_get_controlling_terminal(void)
{
    unsigned device = 0;
    int fd = ct_open("/dev/tty");
    ioctl(fd, TIOCGDEV, &device);
    ct_close(&fd);
    return device;
}

bool ct_is_terminal_file(const struct stat *file, dev_t terminal)
{
    bool is_dev_tty = file->st_rdev == makedev(TTYAUX_MAJOR, 0);
    return S_ISCHR(file->st_mode) && (file->st_rdev == terminal || is_dev_tty);
}

static int open_slave(int master_fd)
{
    return ioctl(master_fd, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

/* A blocked reader holds the line discipline's read lock, and a non-blocking read that cannot take
 * that lock fails with EAGAIN. A read of 0 bytes consumes nothing, and otherwise returns 0. */
bool ct_pty_has_blocked_reader(int master_fd)
{
    char byte;
    int fd = open_slave(master_fd);
    bool is_locked = fd >= 0 && read(fd, &byte, 0) < 0 && errno == EAGAIN;
    ct_close(&fd);
    return is_locked;
}

struct waiter {
    pid_t pid;
    dev_t terminal;
    bool accepts_any_pty;
    uint64_t arguments[2]; /* of the system call that it is blocked in */
};

static bool is_terminal(const struct waiter *waiter, long fd)
{
    struct stat status;
    if (stat(ct_show("/proc/%d/fd/%ld", waiter->pid, fd).text, &status) < 0)
        return false;
    bool is_pty = S_ISCHR(status.st_mode) && major(status.st_rdev) == UNIX98_PTY_SLAVE_MAJOR;
    return ct_is_terminal_file(&status, waiter->terminal) || (is_pty && waiter->accepts_any_pty);
}

static bool read_memory(const struct waiter *waiter, uint64_t address, void *buffer, size_t size)
{
    int fd = ct_open("/proc/%d/mem", waiter->pid);
    bool is_read = fd >= 0 && pread(fd, buffer, size, (off_t)address) == (ssize_t)size;
    ct_close(&fd);
    return is_read;
}

static bool is_terminal_in_poll(const struct waiter *waiter)
{
    struct pollfd fds[MAX_DESCRIPTORS];
    size_t count = (size_t)CT_MIN(waiter->arguments[1], CT_COUNT(fds));
    if (!read_memory(waiter, waiter->arguments[0], fds, count * sizeof *fds))
        return false;
    for (size_t i = 0; i < count; i++)
        if (fds[i].events & POLLIN && is_terminal(waiter, fds[i].fd))
            return true;
    return false;
}

static bool is_terminal_in_select(const struct waiter *waiter)
{
    unsigned long read_set;
    if (!read_memory(waiter, waiter->arguments[1], &read_set, sizeof read_set))
        return false;
    for (unsigned fd = 0; fd < CT_MIN(waiter->arguments[0], MAX_DESCRIPTORS); fd++)
        if (read_set >> fd & 1 && is_terminal(waiter, fd))
            return true;
    return false;
}

/* fdinfo has a line "tfd: FD events: MASK ..." for each descriptor, and EPOLLIN equals POLLIN. Only
 * its start is read. */
static bool is_terminal_in_epoll(const struct waiter *waiter)
{
    char text[MAX_DESCRIPTORS * 80] = "";
    int fd = ct_open("/proc/%d/fdinfo/%d", waiter->pid, (int)waiter->arguments[0]);
    bool is_read = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    ct_close(&fd);
    for (char *next = text; is_read && (next = strstr(next, "tfd:"));) {
        long watched_fd = strtol(next + strlen("tfd:"), &next, 10);
        if (ct_starts_with(next, " events:") &&
            strtoul(next + strlen(" events:"), NULL, 16) & POLLIN &&
            is_terminal(waiter, watched_fd))
            return true;
    }
    return false;
}

static bool is_blocked_on_terminal(struct waiter *waiter)
{
    char *text = ct_read_text("/proc/%d/syscall", waiter->pid), *next = text;
    if (!text)
        return false;
    long number = strtol(text, &next, 10);
    if (next == text) /* "running" */
        number = -1;
    for (size_t i = 0; i < CT_COUNT(waiter->arguments); i++)
        waiter->arguments[i] = strtoull(next, &next, 16);
    free(text);
    switch (number) {
    case SYS_read:
        return is_terminal(waiter, (long)waiter->arguments[0]);
#ifdef SYS_poll /* newer architectures have only the variants with a signal mask */
    case SYS_poll:
#endif
    case SYS_ppoll:
        return is_terminal_in_poll(waiter);
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return is_terminal_in_select(waiter);
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return is_terminal_in_epoll(waiter);
    default:
        return false;
    }
}

static bool is_job_blocked_on_terminal(struct waiter waiter)
{
    ct_ids pids = { 0 };
    ct_job_list_processes(&pids, waiter.pid);
    bool is_blocked = false;
    for (size_t i = 0; i < pids.count && !is_blocked; i++) {
        waiter.pid = (pid_t)pids.at[i];
        is_blocked = is_blocked_on_terminal(&waiter);
    }
    ct_vec_free(&pids);
    return is_blocked;
}

bool ct_pty_is_waiting_for_input(int master_fd)
{
    if (ct_pty_has_blocked_reader(master_fd))
        return true;
    struct stat slave;
    int slave_fd = open_slave(master_fd);
    bool is_open = slave_fd >= 0 && fstat(slave_fd, &slave) == 0;
    ct_close(&slave_fd);
    if (!is_open)
        return false;
    return is_job_blocked_on_terminal(
        (struct waiter){ .pid = tcgetpgrp(master_fd), .terminal = slave.st_rdev });
}

bool ct_job_is_waiting_for_input(pid_t pid)
{
    return is_job_blocked_on_terminal((struct waiter){
        .pid = pid, .terminal = ct_get_controlling_terminal(), .accepts_any_pty = true });
}
