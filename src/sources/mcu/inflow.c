#include "sources/mcu/inflow.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"
#include "base/units.h"
#include "target/mcu.h"

#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_POLL_NS (20 * CT_MS)
#define QUIET_NS (200 * CT_MS)
#define RETRY_NS (250 * CT_MS)

enum {
    CHUNK_BYTES = 16384,
    BITS_PER_BYTE = 10, /* on a UART */
};

struct ct_serial {
    struct termios2 as_found;
};

/* SWO runs at any fraction of a clock, which only termios2 can say. */
static bool set_up_port(struct ct_inflow *inflow)
{
    struct termios2 raw;
    if (ioctl(inflow->fd, TCGETS2, &raw) < 0)
        return false;
    *(inflow->serial = ct_new(struct ct_serial)) = (struct ct_serial){ raw };
    raw.c_iflag = IGNBRK;
    raw.c_oflag = raw.c_lflag = 0;
    raw.c_cflag = BOTHER | CS8 | CREAD | CLOCAL;
    raw.c_ispeed = raw.c_ospeed = (speed_t)inflow->baud;
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    return ioctl(inflow->fd, TCSETS2, &raw) == 0;
}

static void disconnect(struct ct_inflow *inflow)
{
    if (inflow->serial)
        ioctl(inflow->fd, TCSETS2, &inflow->serial->as_found);
    free(inflow->serial);
    inflow->serial = NULL;
    inflow->host->poll_on(inflow->host, -1);
    ct_close(&inflow->fd);
}

static bool open_path(struct ct_inflow *inflow, struct ct_error *err)
{
    struct stat file;
    inflow->fd = open(inflow->from, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (inflow->fd < 0 || fstat(inflow->fd, &file) < 0)
        return ct_reject(err,
                         errno == EACCES ? "for a serial port, join the group dialout"
                                         : "from= takes a file, HOST:PORT or a serial port",
                         "cannot read %s: %s", inflow->from, strerror(errno));
    if (S_ISDIR(file.st_mode))
        return ct_reject(err, "name a file in it", "%s is a folder", inflow->from);
    inflow->shape = isatty(inflow->fd)       ? CT_INFLOW_SERIAL
                    : !S_ISREG(file.st_mode) ? CT_INFLOW_PIPE
                    : inflow->follows        ? CT_INFLOW_GROWING
                                             : CT_INFLOW_CAPTURE;
    if (inflow->shape == CT_INFLOW_GROWING)
        lseek(inflow->fd, 0, SEEK_END);
    return inflow->shape != CT_INFLOW_SERIAL || set_up_port(inflow) ||
           ct_reject(err, "choose another with baud=", "%s cannot run at %d baud: %s", inflow->from,
                     (int)inflow->baud, strerror(errno));
}

static bool reconnect(struct ct_inflow *inflow, struct ct_error *err)
{
    inflow->retry_ns = ct_now_ns() + RETRY_NS;
    if (inflow->shape == CT_INFLOW_SERVER
            ? (inflow->fd = ct_connect(inflow->from, CT_SECOND, err)) < 0
            : !open_path(inflow, err)) {
        disconnect(inflow);
        return false;
    }
    if (inflow->shape >= CT_INFLOW_PIPE)
        inflow->host->poll_on(inflow->host, inflow->fd);
    return true;
}

bool ct_inflow_open(struct ct_inflow *inflow, struct ct_host *host, struct ct_error *err)
{
    const char *baud = host->option(host, "baud");
    inflow->host = host;
    inflow->from = host->option(host, "from");
    inflow->fd = -1;
    if (!inflow->from || !*inflow->from)
        return ct_reject(err, "add from=FILE, from=HOST:PORT or from=/dev/ttyUSB0",
                         "it has nothing to read");
    if (baud && !ct_parse_integer(baud, 50, 2000000000, &inflow->baud, err))
        return ct_error_within(err, "baud");
    if (!ct_parse_switch("follow", host->option(host, "follow"), &inflow->follows, err))
        return false;
    if (ct_is_host_and_port(inflow->from) && access(inflow->from, F_OK) < 0) {
        inflow->shape = CT_INFLOW_SERVER;
        reconnect(inflow, &inflow->failure);
        return true;
    }
    if (!reconnect(inflow, err))
        return false;
    if (inflow->shape == CT_INFLOW_CAPTURE)
        host->poll_every(host, 0);
    return true;
}

void ct_inflow_close(struct ct_inflow *inflow)
{
    if (inflow->fd >= 0)
        inflow->rest(inflow, CT_PAUSE_FINAL);
    disconnect(inflow);
}

/* ---- Reading ---- */

static void pass_on(struct ct_inflow *inflow, const uint8_t *bytes, size_t count)
{
    struct ct_chunk chunk = { bytes, count, inflow->read_ns, inflow->heard_ns = ct_now_ns() };
    if (inflow->shape == CT_INFLOW_CAPTURE)
        chunk.to_ns = chunk.from_ns + (int64_t)count * BITS_PER_BYTE * CT_SECOND / inflow->baud;
    inflow->read_ns = chunk.to_ns;
    inflow->take(inflow, &chunk);
}

/* A FIFO also reads as empty before its first writer has come. */
static bool is_at_end(const struct ct_inflow *inflow)
{
    struct stat file;
    off_t offset = lseek(inflow->fd, 0, SEEK_CUR);
    if (inflow->shape == CT_INFLOW_GROWING && fstat(inflow->fd, &file) == 0 &&
        file.st_size < offset)
        lseek(inflow->fd, 0, SEEK_SET);
    return inflow->shape == CT_INFLOW_PIPE ? ct_await_fd(inflow->fd, POLLIN, 0)
                                           : inflow->shape != CT_INFLOW_GROWING;
}

/* errnum is 0 for a plain end. */
static void come_to_end(struct ct_inflow *inflow, int errnum)
{
    struct ct_host *host = inflow->host;
    struct ct_mcu *mcu = ct_mcu_of(host->target);
    ct_fail(&inflow->failure, "", "%s: %s", inflow->from,
            errnum ? strerror(errnum) : "the other end has gone");
    inflow->has_ended = inflow->shape <= CT_INFLOW_PIPE && !inflow->follows;
    inflow->rest(inflow, inflow->has_ended ? CT_PAUSE_FINAL : CT_PAUSE_BROKEN);
    disconnect(inflow);
    if (!inflow->has_ended)
        return;
    if (errnum)
        host->problem(host, "from", &inflow->failure);
    host->poll_every(host, host->interval_ns);
    if (!mcu || !ct_mcu_link(mcu))
        host->finish(host);
}

static bool has_room(const struct ct_inflow *inflow)
{
    struct ct_mcu *mcu = ct_mcu_of(inflow->host->target);
    return inflow->host->has_room(inflow->host) && !(mcu && ct_mcu_has_backlog(mcu));
}

static void read_on(struct ct_inflow *inflow)
{
    uint8_t bytes[CHUNK_BYTES];
    while (ct_now_ns() < inflow->host->now_ns + LONGEST_POLL_NS) {
        if (!has_room(inflow)) {
            ct_sleep_ns(100 * CT_US);
            continue;
        }
        ssize_t got = read(inflow->fd, bytes, sizeof bytes);
        if (got > 0) {
            pass_on(inflow, bytes, (size_t)got);
            continue;
        }
        if (got < 0 ? errno != EAGAIN : is_at_end(inflow))
            come_to_end(inflow, got < 0 ? errno : 0);
        else if ((inflow->read_ns = ct_now_ns()) - inflow->heard_ns > QUIET_NS)
            inflow->rest(inflow, CT_PAUSE_QUIET);
        return;
    }
}

bool ct_inflow_poll(struct ct_inflow *inflow, struct ct_error *err)
{
    /* The first poll comes before the run has begun, and before the watches are there. */
    if (!inflow->has_polled) {
        inflow->has_polled = true;
        return true;
    }
    if (!inflow->read_ns)
        inflow->read_ns = inflow->heard_ns = inflow->host->now_ns;
    if (inflow->fd < 0 && !inflow->has_ended && inflow->host->now_ns >= inflow->retry_ns &&
        reconnect(inflow, &inflow->failure))
        inflow->read_ns = inflow->host->now_ns;
    if (inflow->fd >= 0)
        read_on(inflow);
    if (inflow->fd >= 0 || inflow->has_ended)
        return true;
    return ct_fail(err, "it is tried again", "%s", inflow->failure.cause);
}
