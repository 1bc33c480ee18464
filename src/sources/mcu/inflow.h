/* Bytes from a board, wherever a source's from= says: a capture, a pipe, a server or a serial port.
 */
#pragma once

#include "base/vec.h"

/* clang-format off */
#define CT_INFLOW_OPTIONS \
    { "from", "a file, a FIFO, HOST:PORT or a serial port" }, \
    { "baud", "the speed of the serial port, or of the one that a file was captured from" }, \
    { "follow", "yes reads only what is added to the file, and does not end with it" }
/* clang-format on */

/* The bytes arrived between these two times. A capture's follow from its speed, and run ahead. */
struct ct_chunk {
    const uint8_t *bytes;
    size_t count;
    int64_t from_ns, to_ns;
};

enum ct_inflow_shape {
    CT_INFLOW_CAPTURE,
    CT_INFLOW_GROWING,
    CT_INFLOW_PIPE,
    CT_INFLOW_SERVER,
    CT_INFLOW_SERIAL,
};

enum ct_pause {
    CT_PAUSE_QUIET,  /* nothing has come for a while */
    CT_PAUSE_BROKEN, /* what comes next will not follow on */
    CT_PAUSE_FINAL,
};

struct ct_inflow {
    void (*take)(struct ct_inflow *inflow, const struct ct_chunk *chunk);
    void (*rest)(struct ct_inflow *inflow, enum ct_pause pause);
    int64_t baud;

    /* The rest is filled in on opening. */
    struct ct_host *host;
    const char *from;
    enum ct_inflow_shape shape;
    int fd;
    bool follows, has_polled, has_ended;
    struct ct_serial *serial;
    int64_t read_ns, heard_ns, retry_ns;
    struct ct_error failure;
};

/* Set the two functions and the usual speed first. On failure it holds nothing. */
bool ct_inflow_open(struct ct_inflow *inflow, struct ct_host *host, struct ct_error *err);
void ct_inflow_close(struct ct_inflow *inflow);
/* Passes on what has come. A server or port that has gone is opened again; the end of a capture or
 * a pipe ends the run, unless there is a debug server to go on with. */
bool ct_inflow_poll(struct ct_inflow *inflow, struct ct_error *err);
