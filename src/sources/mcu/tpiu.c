#include "sources/mcu/tpiu.h"

#define SYNC_WORD 0xffffff7fU
#define PADDING 0xff7fU

/* An even byte is data, whose low bit is in the frame's last byte, or else a new source. Then that
 * bit says whether the odd byte after it is still the old source's. */
static uint8_t *unpack(struct ct_tpiu *tpiu, uint8_t *out)
{
    const uint8_t *frame = tpiu->frame;
    for (unsigned i = 0; i < 15; i += 2) {
        unsigned flag = frame[15] >> i / 2 & 1;
        uint8_t speaker = tpiu->id;
        if (frame[i] & 1) {
            tpiu->id = frame[i] >> 1;
            speaker = flag ? speaker : tpiu->id;
        } else if (speaker == tpiu->wanted) {
            *out++ = (uint8_t)(frame[i] | flag);
        }
        if (i < 14 && speaker == tpiu->wanted)
            *out++ = frame[i + 1];
    }
    return out;
}

void ct_tpiu_decode(struct ct_tpiu *tpiu, const uint8_t *bytes, size_t count, ct_bytes *out)
{
    ct_reserve(out, count + sizeof tpiu->frame);
    uint8_t *next = out->at + out->count;
    for (size_t i = 0; i < count; i++) {
        tpiu->latest = tpiu->latest << 8 | bytes[i];
        tpiu->frame[tpiu->filled++] = bytes[i];
        if (tpiu->latest == SYNC_WORD) {
            tpiu->filled = 0;
        } else if (tpiu->filled % 2 == 0 && (tpiu->latest & 0xffff) == PADDING) {
            tpiu->filled -= 2;
        } else if (tpiu->filled == sizeof tpiu->frame) {
            next = unpack(tpiu, next);
            tpiu->filled = 0;
        }
    }
    out->count = (size_t)(next - out->at);
}
