/* A file of code, however many processes map it, and what is known of the offsets seen in it. */
#pragma once

#include "base/extents.h"
#include "base/map.h"
#include "symbols/cfi.h"

/* Whose source lines are read. */
enum ct_line_policy {
    CT_NO_LINES,
    CT_CHEAP_LINES, /* unless megabytes would have to be decompressed, as for a distribution's */
    CT_ALL_LINES,
};

/* One instruction, as a frame of a stack. */
struct ct_code_site {
    uint32_t place;
    struct ct_cfi_rule rule;
    bool has_rule; /* or else it is taken to keep a frame pointer */
    bool is_main;
    bool may_be_startup; /* it is, or has no name and could be, what calls main or a thread */
};

struct ct_binary {
    char *path;
    const char *name;
    uint64_t inode;
    bool is_anonymous;        /* memory with no file: a JIT compiler's */
    struct ct_module *module; /* NULL while closed */
    bool has_lines;
    uint32_t tried_pid;
    int64_t used_ns;
    CT_VEC(struct ct_code_site) sites;
    struct ct_map site_index; /* from an offset to an index plus one */
};

struct ct_binary *ct_binary_new(const char *path, uint64_t inode);
void ct_binary_free(struct ct_binary *binary);

/* Seeks the very file that was mapped, by way of a thread's folder in /proc and its root. */
void ct_binary_open(struct ct_binary *binary, const char *folder, int root_fd,
                    const struct ct_extent *mapping, enum ct_line_policy lines);
void ct_binary_close(struct ct_binary *binary);

struct ct_code_site ct_binary_site(struct ct_binary *binary, struct ct_host *host, uint64_t offset);
