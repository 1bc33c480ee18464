/* The kernel's process connector, which reports every fork, exec and exit as it happens. */
#pragma once

#include "base/vec.h"

#include <linux/cn_proc.h>

struct ct_connector {
    int fd;
    uint64_t dropped;     /* events that overflowed the socket, for the caller to count and reset */
    ct_ids next_sequence; /* by CPU */
};

/* False where it is not permitted, or would not speak of our pids. fd is then -1. */
bool ct_connector_open(struct ct_connector *connector);
void ct_connector_close(struct ct_connector *connector);
/* False if no event is waiting. */
bool ct_connector_next(struct ct_connector *connector, struct proc_event *event);
