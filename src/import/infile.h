/* A text file that is being imported, read a line at a time. */
#pragma once

#include "base/vec.h"

struct ct_infile {
    int fd;
    const char *path; /* borrowed */
    uint64_t line;    /* the number of the last one that was given */
    bool is_partial;  /* that line has no newline, so its writer may have been stopped in it */
    bool failed;      /* `error` says why the lines ended early */
    struct ct_error error;
    ct_bytes buffer;
    size_t at;
};

/* It is to be closed even on failure. */
bool ct_infile_open(struct ct_infile *input, const char *path, struct ct_error *err);
void ct_infile_close(struct ct_infile *input);
void ct_infile_rewind(struct ct_infile *input);

/* The next line less its ending, to be changed at will until the next call. NULL at the end. */
char *ct_infile_line(struct ct_infile *input);
/* Fails, with the file and the line before the cause. */
CT_PRINTF(3, 4)
bool ct_infile_reject(const struct ct_infile *input, struct ct_error *err, const char *cause, ...);

#define CT_MOST_CELLS 48

/* The trimmed cells of a line, less any empty ones at its end. Those past `count` are "". */
struct ct_cells {
    char *at[CT_MOST_CELLS];
    size_t count;
};

/* Takes a line apart in place. */
void ct_cells_split(struct ct_cells *cells, char *line);
/* Reads and splits the next line. False at the end. */
bool ct_infile_cells(struct ct_infile *input, struct ct_cells *cells);

/* NaN for an empty cell, N/A, inf and nan. False if it is none of these, and no number. */
bool ct_cell_real(const char *cell, double *value);
bool ct_cell_whole(const char *cell, uint64_t *value);

/* Like ct_starts_with, in any case. */
static inline bool ct_begins(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ct_is_word(const char *text, const char *word)
{
    return strcasecmp(text, word) == 0;
}
