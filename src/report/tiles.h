/* A tiled device as a grid. */
#pragma once

#include "report/devices.h"
#include "report/document.h"

/* Where a tile is, from its name. */
bool ct_tile_place(const struct ct_part *tile, unsigned *column, unsigned *row);

struct ct_tile_bounds {
    unsigned left, right, bottom, top; /* the first and last column and row */
};

/* False if the device has no tiles. */
bool ct_tile_bounds(const struct ct_device *device, struct ct_tile_bounds *bounds);
/* The kind of stall that a part suffers most, or CT_M_STALL if no kind is known. */
enum ct_measured ct_worst_stall(const struct ct_part *part);
/* What a tile mostly does: a digit for tenths of the time at work, the initial of a kind of stall,
 * * for any stall, - if it is not running, ! after an error, and ? if that is unknown. */
char ct_tile_mark(const struct ct_part *tile);

void ct_tiles_print(struct ct_document *document, const struct ct_device *device);
