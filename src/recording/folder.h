/* A flight recorder's folder: numbered files, of which the oldest go to keep within a size. The
 * numbers give the order, so nothing depends on the clock. */
#pragma once

#include "base/vec.h"

struct ct_folder_file {
    uint64_t serial;
    uint64_t bytes;
    bool is_cut;      /* it was never closed */
    bool is_evidence; /* it holds the last moments before a crash */
};

struct ct_folder {
    char *path;
    int fd;
    CT_VEC(struct ct_folder_file) files; /* oldest first; only those that a recorder wrote */
    uint64_t next_serial;
};

/* With `to_write`, creates it and takes its lock. */
bool ct_folder_open(struct ct_folder *folder, const char *path, bool to_write,
                    struct ct_error *err);
void ct_folder_close(struct ct_folder *folder);
/* A flight recorder's files in their order, or in any other folder those named *.ctr; and their
 * size. Fails if there are none. */
bool ct_folder_list(const char *path, ct_strings *paths, uint64_t *bytes, struct ct_error *err);
/* For the caller to free. */
char *ct_folder_file_path(const struct ct_folder *folder, uint64_t serial);
/* Deletes files, never the newest, until `more` bytes can be added within keep_bytes. */
void ct_folder_make_room(struct ct_folder *folder, uint64_t more, uint64_t keep_bytes);
