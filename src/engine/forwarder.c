#include "engine/forwarder.h"

#include "base/file.h"
#include "sources/log/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

void ct_forwarder_detach(const char *process_name)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, process_name);
}

void ct_close_other_descriptors(const int *kept_fds, size_t count)
{
    int highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = CT_MAX(highest, kept_fds[i]);
    for (int fd = 0; fd < highest; fd++) {
        bool is_kept = false;
        for (size_t i = 0; i < count; i++)
            is_kept |= kept_fds[i] == fd;
        if (!is_kept)
            close(fd);
    }
    closefrom(highest + 1);
}

bool ct_open_large_pipe(int fds[2])
{
    if (pipe2(fds, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    fcntl(fds[0], F_SETPIPE_SZ, 1 << 20);
    return true;
}

bool ct_write_blocking(int fd, const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = write(fd, bytes, length);
        if (written >= 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
        } else {
            return false;
        }
    }
    return true;
}

size_t ct_undo_onlcr(int fd, char *bytes, size_t length)
{
    struct termios modes;
    bool adds_cr = tcgetattr(fd, &modes) == 0 && modes.c_oflag & OPOST && modes.c_oflag & ONLCR;
    size_t write_index = 0;
    for (size_t i = 0; i < length; i++)
        if (!(adds_cr && bytes[i] == '\r' && i + 1 < length && bytes[i + 1] == '\n'))
            bytes[write_index++] = bytes[i];
    return write_index;
}

/* The last eighth of the pipe is reserved for the line that counts the losses. */
void ct_output_log_write(struct ct_output_log *log, const char *bytes, size_t length)
{
    if (log->fd < 0)
        return;
    int queued = 0;
    ioctl(log->fd, FIONREAD, &queued);
    bool is_full = queued > fcntl(log->fd, F_GETPIPE_SZ) / 8 * 7;
    ssize_t written = is_full ? 0 : write(log->fd, bytes, length);
    for (size_t i = (size_t)CT_MAX(written, 0); i < length; i++)
        log->lost_line_count += bytes[i] == '\n';
    if (log->lost_line_count) {
        char notice[64];
        int size = snprintf(notice, sizeof notice, "\n" CT_LINES_LOST "%" PRIu64 "\n",
                            log->lost_line_count);
        written = write(log->fd, notice, (size_t)size);
        if (written > 0)
            log->lost_line_count = 0;
    }
    if (written < 0 && errno != EAGAIN)
        ct_close(&log->fd);
}

/* Stores the plain-text equivalent of a token, in which a move to the left is backspaces and a move
 * to another row ends the line. Returns its length, at most the token's plus CT_MAX_LINE. */
static size_t convert_to_text(const struct ct_token *token, char *text)
{
    if (token->kind == CT_TOKEN_TEXT || ct_token_matches(token, CT_TOKEN_CONTROL, "\b\t\n\r")) {
        memcpy(text, token->bytes, token->length);
        return token->length;
    }
    if (ct_token_matches(token, CT_TOKEN_CSI, "D")) {
        size_t count = (size_t)CT_CLAMP(token->parameters[0], 1, CT_MAX_LINE);
        memset(text, '\b', count);
        return count;
    }
    *text = '\r';
    return ct_token_matches(token, CT_TOKEN_CSI, "ABEFGHdf");
}

void ct_output_log_write_text(struct ct_output_log *log, struct ct_escape_parser *parser,
                              const char *bytes, size_t length)
{
    static char text[CT_FORWARDER_READ_BYTES + 2 * CT_MAX_LINE];
    const char *end = bytes + length;
    size_t text_length = 0;
    for (const struct ct_token *token; (token = ct_escape_parse(parser, &bytes, end));) {
        if (parser->is_alternate_screen)
            continue;
        if (text_length + token->length + CT_MAX_LINE > sizeof text) {
            ct_output_log_write(log, text, text_length);
            text_length = 0;
        }
        text_length += convert_to_text(token, text + text_length);
    }
    ct_output_log_write(log, text, text_length);
}

void ct_forwarder_flush(int control_fd, int interrupt_fd)
{
    struct pollfd fds[] = { { control_fd, POLLRDHUP, 0 }, { interrupt_fd, POLLIN, 0 } };
    shutdown(control_fd, SHUT_WR);
    poll(fds, CT_COUNT(fds), -1);
}
