/*
 * A stream that goes to a terminal is captured through a pty, so that the command still finds a
 * terminal there. The command stays on the user's controlling terminal, and the relay makes the pty
 * a proxy for it: modes that the command sets on the pty are set on the terminal, the size is
 * copied the other way, and a read from the pty, such as less makes from standard error, gets its
 * keys.
 */
#include "engine/relay.h"

#include "base/clock.h"
#include "base/file.h"
#include "engine/forwarder.h"
#include "engine/inherited.h"
#include "engine/input_wait.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHANNEL_COUNT = 2,
    /* How often a pty is checked for a new size or a reader, and how often just after a key. */
    TERMINAL_POLL_INTERVAL_MS = 100,
    KEY_POLL_INTERVAL_MS = 5,
};

struct channel {
    int from_fd, to_fd;
    bool is_terminal;
    struct ct_escape_parser parser;
};

struct relay {
    struct channel channels[CHANNEL_COUNT];
    struct ct_output_log log;
    int control_fd;
    pid_t process_group; /* the command's */
};

/* What the relay sends over control_fd. */
struct write_error {
    int errnum;
    int stream;
};

/* ---- The pty as a proxy ---- */

/* With EXTPROC the master is told of each change of modes, and input is not edited a second time.
 */
static void copy_modes(const struct channel *channel)
{
    struct termios modes = { 0 };
    if (tcgetattr(channel->from_fd, &modes) < 0)
        return;
    if (!(modes.c_lflag & EXTPROC)) {
        modes.c_lflag |= EXTPROC;
        tcsetattr(channel->from_fd, TCSANOW, &modes);
    }
    modes.c_lflag &= ~(tcflag_t)EXTPROC;
    tcsetattr(channel->to_fd, TCSANOW, &modes);
}

/* The terminal's own SIGWINCH came before the pty had the new size, so another is sent. */
static void copy_size(const struct relay *relay, const struct channel *channel)
{
    struct winsize size, old_size;
    if (ioctl(channel->to_fd, TIOCGWINSZ, &size) < 0 ||
        ioctl(channel->from_fd, TIOCGWINSZ, &old_size) < 0 ||
        memcmp(&size, &old_size, sizeof size) == 0)
        return;
    ioctl(channel->from_fd, TIOCSWINSZ, &size);
    kill(-relay->process_group, SIGWINCH);
}

static void forward_keys(const struct channel *channel)
{
    char keys[256];
    ssize_t length = read(channel->to_fd, keys, sizeof keys);
    if (length > 0)
        ct_write_blocking(channel->from_fd, keys, (size_t)length);
}

/* ---- The relay process ---- */

/* A pipe is closed after an error, so that the command's next write fails too. */
static void handle_write_error(struct relay *relay, struct channel *channel)
{
    struct write_error error = { errno, STDOUT_FILENO + (int)(channel - relay->channels) };
    send(relay->control_fd, &error, sizeof error, MSG_DONTWAIT | MSG_NOSIGNAL);
    ct_close(&channel->from_fd);
}

/* Returns the number of bytes read. */
static size_t forward_output(struct relay *relay, struct channel *channel)
{
    static char bytes[CT_FORWARDER_READ_BYTES];
    ssize_t length = read(channel->from_fd, bytes, sizeof bytes);
    if (length <= 0) {
        if (length == 0 || errno != EAGAIN)
            ct_close(&channel->from_fd);
        return 0;
    }
    size_t size = (size_t)length;
    if (!channel->is_terminal) {
        ct_output_log_write(&relay->log, bytes, size);
        if (!ct_write_blocking(channel->to_fd, bytes, size))
            handle_write_error(relay, channel);
    } else if (bytes[0] == TIOCPKT_DATA) { /* in packet mode a status byte comes first */
        ct_output_log_write_text(&relay->log, &channel->parser, bytes + 1, size - 1);
        /* The terminal gets what the command wrote, and applies its own modes. */
        ct_write_blocking(channel->to_fd, bytes + 1,
                          ct_undo_onlcr(channel->from_fd, bytes + 1, size - 1));
    } else if (bytes[0] & TIOCPKT_IOCTL) {
        copy_modes(channel);
    }
    return size;
}

/* A byte from ct_relay_drain is consumed once the channels are flushed, and an end-of-file from
 * ct_forwarder_flush is answered by closing the socket. */
static void flush_channels(struct relay *relay)
{
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        for (size_t total = 0, length = 1; length && total < CT_FORWARDER_FLUSH_BYTES;
             total += length)
            length = forward_output(relay, &relay->channels[i]);
    char request;
    if (read(relay->control_fd, &request, 1) <= 0)
        ct_close(&relay->control_fd);
}

static struct channel *find_terminal(struct relay *relay)
{
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        if (relay->channels[i].is_terminal && relay->channels[i].from_fd >= 0)
            return &relay->channels[i];
    return NULL;
}

[[noreturn]] static void run_relay(struct relay *relay)
{
    struct channel *channels = relay->channels;
    int kept_fds[] = { relay->log.fd,     relay->control_fd,   channels[0].from_fd,
                       channels[0].to_fd, channels[1].from_fd, channels[1].to_fd };
    ct_forwarder_detach("countertop-log");
    ct_close_other_descriptors(kept_fds, CT_COUNT(kept_fds));
    for (bool was_active = false; channels[0].from_fd >= 0 || channels[1].from_fd >= 0;) {
        struct channel *terminal = find_terminal(relay);
        /* Once Countertop has gone, the keys are the shell's. */
        bool wants_keys = terminal && relay->control_fd >= 0 && !was_active &&
                          ct_pty_has_blocked_reader(terminal->from_fd);
        struct pollfd fds[] = { { channels[0].from_fd, POLLIN, 0 },
                                { channels[1].from_fd, POLLIN, 0 },
                                { relay->control_fd, POLLIN, 0 },
                                { wants_keys ? terminal->to_fd : -1, POLLIN, 0 } };
        int timeout_ms = was_active ? KEY_POLL_INTERVAL_MS : TERMINAL_POLL_INTERVAL_MS;
        was_active = poll(fds, CT_COUNT(fds), terminal ? timeout_ms : -1) > 0;
        if (terminal)
            copy_size(relay, terminal);
        if (wants_keys && fds[3].revents & POLLIN && ct_pty_has_blocked_reader(terminal->from_fd))
            forward_keys(terminal);
        for (size_t i = 0; i < CHANNEL_COUNT; i++)
            if (fds[i].revents)
                forward_output(relay, &channels[i]);
        if (fds[2].revents)
            flush_channels(relay);
    }
    _exit(0);
}

/* ---- Countertop's side ---- */

static bool open_proxy_pty(const struct channel *channel, int fds[2])
{
    struct termios modes = { 0 };
    struct winsize size = { 0 };
    ioctl(channel->to_fd, TIOCGWINSZ, &size);
    tcgetattr(channel->to_fd, &modes);
    modes.c_lflag |= EXTPROC;
    if (openpty(&fds[0], &fds[1], NULL, &modes, &size) < 0)
        return false;
    fcntl(fds[1], F_SETFD, FD_CLOEXEC);
    ioctl(fds[0], TIOCPKT, &(int){ 1 });
    return true;
}

/* Returns the command's end, or -1 with errno. */
static int open_channel(struct channel *channel)
{
    int fds[2];
    channel->is_terminal = isatty(channel->to_fd);
    bool is_open = channel->is_terminal ? open_proxy_pty(channel, fds) : pipe2(fds, O_CLOEXEC) == 0;
    if (!is_open)
        return -1;
    channel->from_fd = fds[0];
    fcntl(fds[0], F_SETFL, O_NONBLOCK);
    return fds[1];
}

static bool is_one_destination(int a_fd, int b_fd)
{
    struct stat a, b;
    if (tcgetpgrp(a_fd) >= 0 && tcgetpgrp(b_fd) >= 0) /* one may be /dev/tty */
        return true;
    return fstat(a_fd, &a) == 0 && fstat(b_fd, &b) == 0 && ct_is_same_file(&a, &b);
}

static bool open_channels(struct channel channels[CHANNEL_COUNT], int streams[CHANNEL_COUNT])
{
    for (size_t i = 0; i < CHANNEL_COUNT; i++) {
        if (ct_was_stream_closed(channels[i].to_fd))
            continue;
        /* One channel for both keeps their lines in order. */
        if (i && is_one_destination(channels[0].to_fd, channels[1].to_fd))
            streams[i] = fcntl(streams[0], F_DUPFD_CLOEXEC, 0);
        else
            streams[i] = open_channel(&channels[i]);
        if (streams[i] < 0)
            return false;
    }
    return true;
}

/* Forked twice, so that it leaves no zombie. */
static bool spawn_relay(struct relay *relay)
{
    pid_t middle = fork();
    if (middle == 0) {
        pid_t pid = fork();
        if (pid == 0)
            run_relay(relay);
        _exit(pid < 0);
    }
    int status = 0;
    return middle > 0 && waitpid(middle, &status, 0) == middle && status == 0;
}

bool ct_relay_start(int streams[2], int *log_fd, int *control_fd, struct ct_error *err)
{
    struct relay relay = { .process_group = getpgrp() };
    for (size_t i = 0; i < CHANNEL_COUNT; i++) {
        relay.channels[i] = (struct channel){ .from_fd = -1, .to_fd = streams[i] };
        streams[i] = -1;
    }
    int log_pipe[2] = { -1, -1 }, sockets[2] = { -1, -1 };
    bool ok = open_channels(relay.channels, streams) && ct_open_large_pipe(log_pipe) &&
              socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0;
    *log_fd = log_pipe[0];
    *control_fd = sockets[0];
    relay.log.fd = log_pipe[1];
    relay.control_fd = sockets[1];
    ok = ok && spawn_relay(&relay);
    if (!ok)
        ct_fail(err, "check `ulimit -n` and `ulimit -u`, or redirect its output",
                "cannot capture the command's output: %s", strerror(errno));
    ct_close(&relay.log.fd);
    ct_close(&relay.control_fd);
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        ct_close(&relay.channels[i].from_fd);
    return ok;
}

void ct_relay_drain(int control_fd, int64_t deadline_ns)
{
    int unread = 0;
    send(control_fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    while (ioctl(control_fd, SIOCOUTQ, &unread) == 0 && unread && ct_now_ns() < deadline_ns)
        ct_sleep_ns(CT_MS);
}

int ct_relay_check(int control_fd, struct ct_error *err)
{
    struct write_error error = { 0 };
    while (recv(control_fd, &error, sizeof error, MSG_DONTWAIT) == sizeof error) {
        if (error.errnum == EPIPE)
            continue;
        ct_fail(err, "its output is incomplete; check the free space there",
                "cannot write the command's standard %s: %s",
                error.stream == STDOUT_FILENO ? "output" : "error", strerror(error.errnum));
        break;
    }
    return error.errnum;
}
