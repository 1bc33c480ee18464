/* A recording that is open for reading: a file, a folder, or all of standard input. */
#pragma once

#include "recording/index.h"
#include "recording/sink.h"
#include "recording/splice.h"

struct ct_reading_options {
    ct_strings only;     /* globs; empty keeps every signal */
    ct_strings formulas; /* NAME=FORMULA */
    bool lazily;         /* a large file's damage may be found as it is reached, and not first */
    size_t history_bytes;
};

struct ct_recording {
    struct ct_model *model;
    bool is_growing;     /* its writer still has it open */
    int fd;              /* -1 for a folder, or for another tool's file, which is held in memory */
    ct_strings formulas; /* whose results are in the model, but not in its files */
    struct ct_index index;   /* of a file */
    struct ct_splice splice; /* of a folder */
};

/* Sound files open from their tails. Anything else is first played into a temporary file. */
struct ct_recording *ct_recording_open(const char *path, const struct ct_reading_options *options,
                                       struct ct_error *err);
void ct_recording_close(struct ct_recording *recording);
/* Takes in what has been added to a growing file. */
void ct_recording_follow(struct ct_recording *recording);

/* Saves a range as a recording of its own, whose time starts at 0. */
bool ct_recording_cut(struct ct_recording *recording, struct ct_range range,
                      const struct ct_destination *to, struct ct_error *err);
/* Names or annotates the snapshot that `when` names, or adds one if `when` is a time, by appending
 * to the file. name and text may be NULL. */
bool ct_recording_annotate(const char *path, const char *when, const char *name, const char *text,
                           struct ct_error *err);
