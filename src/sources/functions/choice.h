/* Which functions the patterns of -f choose, among the files that a workload is known to use. */
#pragma once

#include "base/map.h"
#include "symbols/functions.h"
#include "target/target.h"

#define CT_MOST_TIMED 500 /* functions for one pattern */

struct ct_code_file {
    struct ct_module *module;
    uint64_t device, inode;
    bool is_hooked;          /* it was built with -finstrument-functions, and has our hooks */
    struct ct_map functions; /* of a hooked one: from an address to the id of a timed function */
};

/* A zeroed one is empty. */
struct ct_code_files {
    CT_VEC(struct ct_code_file *) all;
    bool has_hooks; /* some file links libcountertop's */
};

void ct_code_files_fini(struct ct_code_files *files);

/* Takes over fd, which may be -1. Finds or adds; NULL if the file is not code. */
struct ct_code_file *ct_code_files_add(struct ct_code_files *files, int fd, const char *path,
                                       int root_fd);
/* Adds what the target has loaded or is about to, and the file that an area names by its path. */
bool ct_code_files_gather(struct ct_code_files *files, struct ct_target *target,
                          const struct ct_area *area, struct ct_error *err);

/* Whether its calls come through the hooks. Only part of a file may have been built with them. */
bool ct_function_is_hooked(const struct ct_code_file *file, const struct ct_function *function);

/* Rejects a pattern that chose nothing, with the names that were perhaps meant. */
bool ct_explain_no_choice(const struct ct_code_files *files, const struct ct_area *area,
                          const char *pattern, struct ct_error *err);

/* The list() of the source: what a pattern would choose. */
bool ct_choice_list(struct ct_host *host, struct ct_lister *lister, struct ct_error *err);
