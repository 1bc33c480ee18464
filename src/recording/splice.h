/*
 * Joins the files of a folder into one history without reading their samples. A player takes each
 * file's definitions, its first leaves and its tail, and so deals with boots, gaps and cuts. The
 * pages in between it skips: they are linked into the history, and loaded as queries reach them.
 */
#pragma once

#include "recording/player.h"

struct ct_piece {
    int fd;
    struct ct_page_shift shift;
    struct ct_map tracks; /* from the file's ids to the model's */
};

struct ct_splice {
    struct ct_store store;
    struct ct_model *model;
    struct ct_frames frames; /* jumps about, from file to file */
    CT_VEC(struct ct_piece *) pieces;
};

/* False if the files have to be played instead, since they are damaged or too many: then the model
 * is spoilt. With `verify` every checksum is tested first. */
bool ct_splice_open(struct ct_splice *splice, struct ct_model *model, const ct_strings *paths,
                    bool verify);
void ct_splice_close(struct ct_splice *splice);
