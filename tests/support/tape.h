/*
 * A recording with its checksums, compression and addresses taken off, so that a fuzzer's changes
 * reach the decoders. Each frame is a type, a number of children, a 16-bit length and its bytes.
 */
#pragma once

#include "base/vec.h"

/* Appends the frames of a sound file. */
void tape_from_file(ct_bytes *tape, const char *path);
/* Makes a file of any bytes, opens it, and asks it everything. False if it was refused. */
bool tape_play(const uint8_t *tape, size_t size);
