/* What firmware prints: a log, in which neuralSPOT's figures become snapshots. */
#pragma once

#include "sources/log/lines.h"
#include "sources/mcu/neuralspot.h"

struct ct_console {
    struct ct_lines lines;
    struct ct_neuralspot neuralspot;
    int64_t time_ns; /* of the latest byte */
};

/* Its signal is log.NAME. */
bool ct_console_init(struct ct_console *console, struct ct_host *host, const char *name,
                     struct ct_error *err);
void ct_console_put(struct ct_console *console, const uint8_t *bytes, size_t count,
                    int64_t time_ns);
/* For a pause or the end. */
void ct_console_flush(struct ct_console *console);
