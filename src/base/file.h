/* Files and folders. Every descriptor is opened close-on-exec. */
#pragma once

#include "base/vec.h"

#include <sys/stat.h>

/* Opens a path for reading; -1 with errno on failure. */
CT_PRINTF(1, 2) int ct_open(const char *format, ...);
/* Closes *fd if it is open, and sets it to -1. */
void ct_close(int *fd);
/* Raises the soft limit on descriptors to the hard one. False if it was there already. */
bool ct_raise_descriptor_limit(void);

static inline bool ct_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Closes each, and frees the list. */
void ct_close_all(ct_ids *fds);

/* Reads a file from its start into buffer, and returns it as text, or NULL with errno. Kernel files
 * are cheaper to keep open and read again than to reopen. */
char *ct_reread(int fd, ct_bytes *buffer);
/* A whole file as text, less trailing white space, for the caller to free; NULL with errno. */
CT_PRINTF(1, 2) char *ct_read_text(const char *format, ...);
/* The number that a one-line kernel file holds. */
CT_PRINTF(2, 3) bool ct_read_number(int64_t *number, const char *format, ...);
/* Appends the CPUs that ROOT/sys lists as online. False if it has no such list. */
bool ct_online_cpus(const char *root, ct_ids *cpus);

/* Appends the names in a folder, less those with a leading dot, in natural order (cpu2, cpu10). */
CT_PRINTF(2, 3) bool ct_list_folder(ct_strings *names, const char *format, ...);
/* Appends the paths that match a pattern under a folder, whose own name is taken as it is. */
void ct_find_paths(ct_strings *paths, const char *folder, const char *pattern);
/* Without this, a power cut can take a new file however often its contents were synced. */
void ct_sync_entry(const char *path);
/* Creates a folder and those above it, for this user alone, and syncs their entries. */
bool ct_make_folder(const char *path, struct ct_error *err);

/* Retries short writes. False with errno. */
bool ct_write_all(int fd, const void *bytes, size_t length);

/* Countertop's folder under $XDG_CONFIG_HOME or $XDG_STATE_HOME, with name after it, for the
 * caller to free. NULL if the user has no home. */
char *ct_config_path(const char *name);
char *ct_state_path(const char *name);

/* The longest start of a RANGE that names a file, since both parts may hold an @. For the caller to
 * free. */
char *ct_operand_path(const char *operand);

/* A file that comes with the program: beside it in a build, and in libexec once installed. For the
 * caller to free; NULL if it is in neither. */
char *ct_companion_path(const char *name);
/* The real path of the program that the shell would run for a command. For the caller to free; NULL
 * if there is none. */
char *ct_command_path(const char *command);
