/* What the disk and network sources share: a table of devices that move bytes in and out. */
#pragma once

#include "sources/machine/statfile.h"

#define CT_DEVICE_NAME 40

struct ct_device_line {
    char name[CT_DEVICE_NAME];
    uint64_t bytes[2]; /* in and out */
};

struct ct_traffic {
    const char *path, *sys_folder; /* under the root */
    const char *foreign_path;      /* tried first under a root that is not ours; may be NULL */
    struct ct_signal signals[2];
    /* False for a line that is not a device's. */
    bool (*parse)(const char *line, struct ct_device_line *device);
    /* Whether its bytes are also another device's, or never leave memory. whole is the nearest
     * device above it in the table of which that is not so, or "". */
    bool (*is_echo)(const char *name, const char *whole);
};

bool ct_traffic_open(struct ct_host *host, const struct ct_traffic *traffic, struct ct_error *err);
bool ct_traffic_poll(struct ct_host *host, struct ct_error *err);
void ct_traffic_close(struct ct_host *host);

/* For parse: takes the name from start up to end. False if it is empty or too long. */
bool ct_device_line_name(struct ct_device_line *device, const char *start, const char *end);
