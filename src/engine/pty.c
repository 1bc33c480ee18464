#include "engine/pty.h"

#include "base/file.h"
#include "engine/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

enum {
    DEFAULT_COLUMNS = 80,
    DEFAULT_ROWS = 24,
    EXIT_POLL_INTERVAL_MS = 200, /* on kernels without pidfd_open */
};

struct holder {
    int master_fd; /* -1 once no process has the slave open */
    int slave_fd;  /* open while the command runs, which may open /dev/tty at any time */
    int control_fd;
    int output_pipe[2];
    pid_t command_pid;
    int command_pidfd;
    struct termios user_modes;
    enum ct_screen_owner screen_owner;
    struct ct_output_log log;
    struct ct_escape_parser log_parser;
    struct ct_transcript transcript;
};

/* ---- The holder process ---- */

/* The newest output matters most on a screen, so a full pipe loses its oldest. */
static void send_to_dashboard(const struct holder *holder, const char *bytes, size_t length)
{
    static char discarded[1 << 14];
    while (length && holder->control_fd >= 0) {
        ssize_t written = write(holder->output_pipe[1], bytes, length);
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (read(holder->output_pipe[0], discarded, sizeof discarded) < 0 &&
                   errno != EAGAIN) {
            return;
        }
    }
}

/* Returns the number of bytes forwarded. */
static size_t forward_output(struct holder *holder)
{
    static char bytes[CT_FORWARDER_READ_BYTES];
    ssize_t length = read(holder->master_fd, bytes, sizeof bytes);
    if (length <= 0) {
        if (length == 0 || errno != EAGAIN) {
            ct_close(&holder->master_fd);
            ct_close(&holder->log.fd);
        }
        return 0;
    }
    send_to_dashboard(holder, bytes, (size_t)length);
    ct_output_log_write_text(&holder->log, &holder->log_parser, bytes, (size_t)length);
    ct_transcript_append(&holder->transcript, bytes, (size_t)length);
    return (size_t)length;
}

/* Undoes what a killed dashboard has left: colours, the hidden cursor, keypad, mouse and paste
 * modes, the alternate screen, and raw mode unless the shell has already set its own. */
static void restore_user_terminal(const struct holder *holder)
{
    static const char reset[] =
        "\033[m\033[?25h\033[?1l\033>\033[?1000l\033[?1006l\033[?2004l\033[?1049l";
    int fd = holder->transcript.terminal_fd;
    struct termios modes;
    ct_write_blocking(fd, reset, strlen(reset));
    if (tcgetattr(fd, &modes) == 0 && !(modes.c_oflag & OPOST))
        tcsetattr(fd, TCSANOW, &holder->user_modes);
}

static void handle_control(struct holder *holder)
{
    if (read(holder->control_fd, &holder->screen_owner, sizeof holder->screen_owner) > 0)
        return;
    if (holder->screen_owner == CT_SCREEN_OF_DASHBOARD)
        restore_user_terminal(holder);
    for (size_t total = 0, length = 1; length && total < CT_FORWARDER_FLUSH_BYTES; total += length)
        length = forward_output(holder);
    ct_transcript_replay(&holder->transcript);
    ct_close(&holder->control_fd);
    ct_close(&holder->output_pipe[0]);
    ct_close(&holder->output_pipe[1]);
}

/* The foreground group gets SIGHUP when the session leader exits, so the holder takes the
 * foreground back as a shell does. */
static void handle_command_exit(struct holder *holder)
{
    tcsetpgrp(holder->slave_fd, getpgrp());
    ct_close(&holder->slave_fd);
    ct_close(&holder->command_pidfd);
}

[[noreturn]] static void run_holder(struct holder *holder)
{
    int kept_fds[] = { holder->master_fd,
                       holder->slave_fd,
                       holder->control_fd,
                       holder->output_pipe[0],
                       holder->output_pipe[1],
                       holder->command_pidfd,
                       holder->log.fd,
                       holder->transcript.terminal_fd,
                       holder->transcript.storage_fd };
    ct_close_other_descriptors(kept_fds, CT_COUNT(kept_fds));
    while (holder->master_fd >= 0 || holder->control_fd >= 0) {
        struct pollfd fds[] = { { holder->master_fd, POLLIN, 0 },
                                { holder->command_pidfd, POLLIN, 0 },
                                { holder->control_fd, POLLIN, 0 } };
        bool polls_for_exit = holder->slave_fd >= 0 && holder->command_pidfd < 0;
        poll(fds, CT_COUNT(fds), polls_for_exit ? EXIT_POLL_INTERVAL_MS : -1);
        if (fds[0].revents)
            forward_output(holder);
        if (fds[1].revents ||
            (polls_for_exit && kill(holder->command_pid, 0) < 0 && errno == ESRCH))
            handle_command_exit(holder);
        if (fds[2].revents)
            handle_control(holder);
    }
    ct_transcript_finish(&holder->transcript);
    _exit(0);
}

/* Returns only in the command. Countertop is sent its PID, or a negative errno. */
static void start_session(struct holder *holder)
{
    ct_forwarder_detach("countertop-pty");
    pid_t pid = -1;
    if (ioctl(holder->slave_fd, TIOCSCTTY, 0) == 0)
        pid = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0) {
        setpgid(0, 0);
        tcsetpgrp(holder->slave_fd, getpid());
        return;
    }
    holder->command_pid = pid > 0 ? pid : -errno;
    holder->command_pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    ct_write_all(holder->control_fd, &holder->command_pid, sizeof holder->command_pid);
    if (pid < 0)
        _exit(1);
    run_holder(holder);
}

/* ---- Countertop's side ---- */

void ct_pty_resize(const struct ct_pty *pty, int columns, int rows)
{
    struct winsize size = { .ws_row = (unsigned short)rows, .ws_col = (unsigned short)columns };
    ioctl(pty->master_fd, TIOCSWINSZ, &size);
}

static bool open_pty(struct ct_pty *pty, struct holder *holder)
{
    int terminal_fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    holder->transcript.terminal_fd = terminal_fd;
    if (terminal_fd < 0 || tcgetattr(terminal_fd, &holder->user_modes) < 0)
        return false;
    pty->master_fd = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (pty->master_fd < 0 || unlockpt(pty->master_fd) < 0)
        return false;
    holder->master_fd = pty->master_fd;
    holder->slave_fd = ioctl(pty->master_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct winsize size = { 0 };
    if (ioctl(terminal_fd, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        size = (struct winsize){ .ws_row = DEFAULT_ROWS, .ws_col = DEFAULT_COLUMNS };
    ct_pty_resize(pty, size.ws_col, CT_MAX(size.ws_row - pty->reserved_rows, 1));
    return holder->slave_fd >= 0 && tcsetattr(holder->slave_fd, TCSANOW, &holder->user_modes) == 0;
}

static bool open_channels(struct ct_pty *pty, struct holder *holder, int *log_fd)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
        return false;
    pty->control_fd = fds[0];
    holder->control_fd = fds[1];
    if (!ct_open_large_pipe(fds))
        return false;
    *log_fd = fds[0];
    holder->log.fd = fds[1];
    if (!ct_open_large_pipe(holder->output_pipe))
        return false;
    pty->output_fd = holder->output_pipe[0];
    holder->transcript.storage_fd = memfd_create("transcript", MFD_CLOEXEC);
    return holder->transcript.storage_fd >= 0;
}

static void close_holder_descriptors(struct holder *holder)
{
    int saved_errno = errno;
    ct_close(&holder->slave_fd);
    ct_close(&holder->control_fd);
    ct_close(&holder->output_pipe[1]);
    ct_close(&holder->log.fd);
    ct_close(&holder->transcript.terminal_fd);
    ct_close(&holder->transcript.storage_fd);
    errno = saved_errno;
}

static pid_t receive_command_pid(const struct ct_pty *pty)
{
    pid_t pid;
    if (read(pty->control_fd, &pid, sizeof pid) != sizeof pid)
        pid = -ECHILD;
    if (pid > 0)
        return pid;
    errno = -pid;
    return -1;
}

pid_t ct_pty_fork(struct ct_pty *pty, int streams[3], int *log_fd)
{
    struct holder holder = { .slave_fd = -1,
                             .control_fd = -1,
                             .output_pipe = { -1, -1 },
                             .log.fd = -1,
                             .transcript = { .terminal_fd = -1, .storage_fd = -1 } };
    pid_t pid = open_pty(pty, &holder) && open_channels(pty, &holder, log_fd) ? fork() : -1;
    if (pid == 0) {
        /* Only the controlling terminal has a foreground group to tell. Any other is a redirection.
         */
        for (int i = 0; i < 3; i++)
            if (tcgetpgrp(streams[i]) >= 0)
                streams[i] = holder.slave_fd;
        start_session(&holder);
        return 0;
    }
    close_holder_descriptors(&holder);
    return pid < 0 ? -1 : receive_command_pid(pty);
}

void ct_pty_set_screen_owner(const struct ct_pty *pty, enum ct_screen_owner owner)
{
    send(pty->control_fd, &owner, sizeof owner, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void ct_pty_close(struct ct_pty *pty, int interrupt_fd)
{
    if (pty->control_fd >= 0)
        ct_forwarder_flush(pty->control_fd, interrupt_fd);
    ct_close(&pty->control_fd);
    ct_close(&pty->output_fd);
    ct_close(&pty->master_fd);
}
