/* A file of kernel statistics that stays open, and is read again at every poll. */
#pragma once

#include "base/vec.h"

struct ct_statfile {
    int fd;
    char *path;
    ct_bytes text;
};

#define CT_NEEDS_PROC "mount /proc, or give --root the folder that holds it"

/* name is the path under the host's root. On failure the file holds nothing. */
bool ct_statfile_open(struct ct_statfile *file, const struct ct_host *host, const char *name,
                      const char *remedy, struct ct_error *err);
/* The text lasts until the next read. NULL on failure. */
const char *ct_statfile_read(struct ct_statfile *file, struct ct_error *err);
/* Accepts one that is zeroed, or failed to open. */
void ct_statfile_close(struct ct_statfile *file);
