/*
 * What the relay and the pty holder have in common. A program that writes to a pipe or a pty dies
 * when the other end closes, so that end is held by a small process that outlives Countertop. It is
 * forked from a program with threads, and therefore neither allocates nor locks.
 */
#pragma once

#include "base/escape.h"

enum {
    CT_FORWARDER_READ_BYTES = 1 << 16,
    /* More than a pipe or a pty buffers, so that a flush ends even if the output does not. */
    CT_FORWARDER_FLUSH_BYTES = 1 << 20,
};

/* Blocks every signal, and starts a new session. */
void ct_forwarder_detach(const char *process_name);
void ct_close_other_descriptors(const int *kept_fds, size_t count);
/* A non-blocking pipe of 1 MiB, where the kernel allows it. False with errno. */
bool ct_open_large_pipe(int fds[2]);
/* Waits even if fd does not block. False with errno. */
bool ct_write_blocking(int fd, const char *bytes, size_t length);
/* If the terminal fd has ONLCR set, removes the CR before each LF. Returns the new length. */
size_t ct_undo_onlcr(int fd, char *bytes, size_t length);

/* The pipe from which the log source reads log.output. */
struct ct_output_log {
    int fd; /* -1 once the reader has gone */
    uint64_t lost_line_count;
};

/* Never blocks: lines that do not fit are counted as lost. */
void ct_output_log_write(struct ct_output_log *log, const char *bytes, size_t length);
/* The same for terminal output, less its escape sequences and what it draws on the alternate
 * screen. */
void ct_output_log_write_text(struct ct_output_log *log, struct ct_escape_parser *parser,
                              const char *bytes, size_t length);

/* For Countertop: asks the forwarder to write out what it has, and waits until it has closed its
 * end of control_fd or interrupt_fd is readable. */
void ct_forwarder_flush(int control_fd, int interrupt_fd);
