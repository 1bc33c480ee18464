/* A folder for one test's files, removed when the test ends. */
#pragma once

#include "base/base.h"

/* The path of a file in it; "" is the folder itself. The text lasts as long as the test. */
CT_PRINTF(1, 2) const char *scratch(const char *format, ...);
/* Writes a file in it, and the folders on the way. A file that is open elsewhere sees the change.
 */
CT_PRINTF(2, 3) const char *scratch_write(const char *name, const char *format, ...);

/* A seeded generator, so that a failing property test fails again. */
uint64_t random_next(uint64_t *seed);

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}

/* How many the test has. */
size_t open_descriptors(void);
