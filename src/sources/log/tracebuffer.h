/* A log that is a buffer of fixed size, shown whole at every read, as a remote processor's is. */
#pragma once

#include "sources/log/lines.h"

/* A zeroed one is empty. */
struct ct_tracebuffer {
    ct_bytes seen;
    size_t head; /* where the next byte is expected */
};

/* Feeds lines with what was written between the previous contents and these, which it keeps. In
 * exchange, *contents gets memory for the next read. */
void ct_tracebuffer_update(struct ct_tracebuffer *buffer, ct_bytes *contents,
                           struct ct_lines *lines);
