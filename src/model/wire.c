#include "model/wire.h"

#include "base/clock.h"

#include <endian.h>

enum coding {
    CONSTANT,
    PLAIN,
    DELTA,
    DELTA_OF_DELTA,
    SWAPPED, /* for reals, whose zeros are in their low bytes */
    CODINGS,
};

/* What a coding remembers of the rows so far. */
struct trail {
    uint64_t value, delta;
};

void ct_put(ct_bytes *out, uint64_t value)
{
    ct_reserve(out, CT_VARINT_MAX);
    out->count = (size_t)(ct_varint_write(out->at + out->count, value) - out->at);
}

void ct_put_time(ct_bytes *out, int64_t time_ns)
{
    ct_put(out, ct_zigzag((uint64_t)time_ns));
}

bool ct_time_is_sane(int64_t time_ns)
{
    return time_ns > -CT_FOREVER / 2 && time_ns < CT_FOREVER / 2;
}

int64_t ct_take_time(struct ct_cursor *in)
{
    int64_t time_ns = (int64_t)ct_unzigzag(ct_take(in));
    in->failed |= !ct_time_is_sane(time_ns);
    return in->failed ? 0 : time_ns;
}

static inline uint64_t load(const uint8_t *cell, size_t width)
{
    switch (width) {
    case 8:
        return *(const uint64_t *)cell;
    case 4:
        return *(const uint32_t *)cell;
    case 2:
        return *(const uint16_t *)cell;
    default:
        return *cell;
    }
}

static inline void store(uint8_t *cell, size_t width, uint64_t value)
{
    switch (width) {
    case 8:
        *(uint64_t *)cell = value;
        break;
    case 4:
        *(uint32_t *)cell = (uint32_t)value;
        break;
    case 2:
        *(uint16_t *)cell = (uint16_t)value;
        break;
    default:
        *cell = (uint8_t)value;
    }
}

static inline uint64_t encode(enum coding coding, struct trail *trail, uint64_t value)
{
    uint64_t delta = value - trail->value, change = delta - trail->delta;
    *trail = (struct trail){ value, delta };
    return coding == SWAPPED ? __builtin_bswap64(value)
                             : ct_zigzag(coding == PLAIN   ? value
                                         : coding == DELTA ? delta
                                                           : change);
}

static inline uint64_t decode(enum coding coding, struct trail *trail, uint64_t code)
{
    if (coding == SWAPPED)
        return __builtin_bswap64(code);
    uint64_t number = ct_unzigzag(code);
    if (coding == PLAIN)
        return number;
    trail->delta = coding == DELTA ? number : trail->delta + number;
    return trail->value += trail->delta;
}

/* Judged on the first rows alone, since trying every coding on every row would triple the cost. */
static enum coding best_coding(const uint8_t *cell, size_t width, size_t stride, size_t count)
{
    enum coding best = PLAIN;
    int best_bits = INT32_MAX;
    for (enum coding coding = PLAIN; coding < CODINGS; coding++) {
        struct trail trail = { .value = load(cell, width) };
        int bits = 0;
        for (size_t row = 1; row < CT_MIN(count, 48); row++)
            bits +=
                64 - __builtin_clzll(encode(coding, &trail, load(cell + row * stride, width)) | 1);
        /* Rows that were all alike say nothing, and deltas are the safest guess for the rest. */
        if (bits < best_bits || (bits == best_bits && coding == DELTA)) {
            best = coding;
            best_bits = bits;
        }
    }
    return best;
}

static void put_column(ct_bytes *out, const uint8_t *cell, size_t width, size_t stride,
                       size_t count, bool varies)
{
    enum coding coding = varies ? best_coding(cell, width, stride, count) : CONSTANT;
    ct_reserve(out, 1 + CT_VARINT_MAX * (varies ? count : 1));
    uint8_t *at = out->at + out->count;
    struct trail trail = { .value = load(cell, width) };
    *at++ = (uint8_t)coding;
    at = ct_varint_write(at, ct_zigzag(trail.value));
    for (size_t row = 1; varies && row < count; row++)
        at = ct_varint_write(at, encode(coding, &trail, load(cell + row * stride, width)));
    out->count = (size_t)(at - out->at);
}

void ct_put_table(ct_bytes *out, const struct ct_layout *layout, const void *rows, size_t count)
{
    /* One pass over whole rows finds the bits that ever differ from the first row's. */
    enum {
        MAX_WORDS = 32
    };
    uint64_t changes[MAX_WORDS] = { 0 }, present = 0;
    const uint8_t *first = rows;
    for (size_t row = 1; row < count; row++)
        for (size_t at = 0; at < layout->row_size; at += sizeof(uint64_t)) {
            uint64_t word, was;
            memcpy(&word, first + row * layout->row_size + at, sizeof word);
            memcpy(&was, first + at, sizeof was);
            changes[at / sizeof word] |= word ^ was;
        }
    static const uint8_t zeros[sizeof(uint64_t)];
    uint64_t varying = 0;
    for (size_t i = 0; count && i < layout->column_count; i++) {
        struct ct_column column = layout->columns[i];
        bool varies = memcmp((uint8_t *)changes + column.offset, zeros, column.width) != 0;
        varying |= (uint64_t)varies << i;
        present |= (uint64_t)(varies || load(first + column.offset, column.width)) << i;
    }
    ct_put(out, present);
    for (size_t i = 0; i < layout->column_count; i++)
        if (present >> i & 1)
            put_column(out, first + layout->columns[i].offset, layout->columns[i].width,
                       layout->row_size, count, varying >> i & 1);
}

/* As ct_take, but eight bytes at a time: times and reals are long, and their lengths too irregular
 * for a loop's end to be predicted. */
static inline __attribute__((always_inline)) uint64_t take_code(struct ct_cursor *in)
{
    if (in->end - in->at < CT_VARINT_MAX || in->at[0] < 0x80)
        return ct_take(in);
    uint64_t word;
    memcpy(&word, in->at, sizeof word);
    word = le64toh(word);
    uint64_t ends = ~word & 0x8080808080808080;
    word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7f;
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    word = (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
    if (ends) {
        in->at += __builtin_ctzll(ends) / 8 + 1;
        return word;
    }
    uint64_t ninth = in->at[8], has_tenth = ninth >> 7, tenth = has_tenth * in->at[9];
    in->failed |= tenth >= 0x80;
    in->at += 9 + has_tenth;
    return word | (ninth & 0x7f) << 56 | tenth << 63;
}

static inline __attribute__((always_inline)) void take_rows(struct ct_cursor *cursor,
                                                            enum coding coding, uint8_t *cell,
                                                            size_t width, size_t stride,
                                                            size_t count)
{
    struct ct_cursor in = *cursor; /* a local copy stays in registers */
    struct trail trail = { .value = ct_unzigzag(take_code(&in)) };
    uint64_t value = trail.value;
    for (size_t row = 0; row < count; row++) {
        if (row && coding != CONSTANT)
            value = decode(coding, &trail, take_code(&in));
        store(cell + row * stride, width, value);
    }
    *cursor = in;
}

/* The commonest columns get loops of their own, with nothing left to decide in them. */
static void take_column(struct ct_cursor *in, uint8_t *cell, size_t width, size_t stride,
                        size_t count)
{
    uint64_t coding = ct_take(in);
    in->failed |= coding >= CODINGS;
    if (width == 8 && coding == DELTA)
        take_rows(in, DELTA, cell, 8, stride, count);
    else if (width == 8 && coding == DELTA_OF_DELTA)
        take_rows(in, DELTA_OF_DELTA, cell, 8, stride, count);
    else if (width == 8 && coding == SWAPPED)
        take_rows(in, SWAPPED, cell, 8, stride, count);
    else if (width == 8 && coding == CONSTANT)
        take_rows(in, CONSTANT, cell, 8, stride, count);
    else
        take_rows(in, (enum coding)coding, cell, width, stride, count);
}

void ct_take_table(struct ct_cursor *in, const struct ct_layout *layout, void *rows, size_t count)
{
    memset(rows, 0, count * layout->row_size);
    ct_take_columns(in, layout, rows, count);
}

void ct_take_columns(struct ct_cursor *in, const struct ct_layout *layout, void *rows, size_t count)
{
    uint64_t present = ct_take(in);
    in->failed |= present >> layout->column_count != 0;
    for (; present && !in->failed; present &= present - 1) {
        struct ct_column column = layout->columns[__builtin_ctzll(present)];
        take_column(in, (uint8_t *)rows + column.offset, column.width, layout->row_size, count);
    }
}
