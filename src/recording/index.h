/* Opens a sound file from its tail, and loads its pages only as queries reach them. */
#pragma once

#include "recording/defs.h"
#include "recording/frame.h"

struct ct_index {
    struct ct_store store;
    struct ct_defs_reader defs;
    uint64_t leaves;        /* that the file says it has */
    struct ct_frames pages; /* jumps about */
    struct ct_frames tail;  /* follows the end */
};

/* False if the file is not one whole, undamaged run of frames from time 0: then it has to be played
 * instead, and the model is spoilt. fd is borrowed. With `verify` every checksum is tested first.
 */
bool ct_index_open(struct ct_index *index, struct ct_model *model, int fd, bool verify);
/* Takes in what has been written since. False if that was damaged. */
bool ct_index_follow(struct ct_index *index);
void ct_index_close(struct ct_index *index);

/* Notes in a model that one of its pages could not be loaded. */
void ct_index_tell_damage(struct ct_model *model);
