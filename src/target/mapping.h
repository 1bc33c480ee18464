/* A line of /proc/PID/maps. */
#pragma once

#include "base/base.h"

struct ct_mapping {
    uint64_t start, end, offset;
    uint32_t major, minor;
    uint64_t inode; /* 0 if no file is behind it */
    bool is_writable, is_executable;
    const char *path; /* points into the line */
};

/* The line must end where its newline was. */
bool ct_mapping_parse(struct ct_mapping *mapping, const char *line);

#define CT_DELETED " (deleted)"

/* A mapping's path less any CT_DELETED, for the caller to free. */
char *ct_mapping_plain_path(const char *path);
