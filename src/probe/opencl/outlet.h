/* The layer's end of the ring. No call fails, and none changes errno. */
#pragma once

#include "probe/opencl/wire.h"

/* False if no dashboard has launched this process, or it has no ring to spare. */
bool ct_outlet_open(void);
/* Stamps a record and writes it. text may be NULL. False if it did not fit. */
bool ct_outlet_put(struct ct_cl_record record, const char *text);
/* With `--sync always`, waits until all that has been put is on disk. */
void ct_outlet_await_disk(void);
/* False in a forked child, which has no ring. */
bool ct_outlet_is_open(void);
