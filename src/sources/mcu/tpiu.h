/* The TPIU formatter's 16-byte frames, which interleave the bytes of several trace sources. */
#pragma once

#include "base/vec.h"

#define CT_TPIU_LAST_ID 111

/* Start with the source that is wanted. Frames are taken to start with the stream, until a sync
 * word says otherwise. */
struct ct_tpiu {
    uint8_t wanted;
    uint8_t id; /* of the source that is speaking; 0 for none */
    uint8_t frame[16], filled;
    uint32_t latest; /* four bytes, the newest lowest */
};

/* Appends the wanted source's bytes. */
void ct_tpiu_decode(struct ct_tpiu *tpiu, const uint8_t *bytes, size_t count, ct_bytes *out);
