/* Variable-length integers, and tables of them stored column by column. See doc/format.md. */
#pragma once

#include "base/vec.h"

/* Reading past the end yields zeros and sets `failed`, so callers check once. */
struct ct_cursor {
    const uint8_t *at, *end;
    bool failed;
};

#define CT_VARINT_MAX 10

static inline uint8_t *ct_varint_write(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint64_t ct_take(struct ct_cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    return 0;
}

/* Small numbers of either sign become small unsigned ones. */
static inline uint64_t ct_zigzag(uint64_t value)
{
    return value << 1 ^ (0 - (value >> 63));
}

static inline uint64_t ct_unzigzag(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}

void ct_put(ct_bytes *out, uint64_t value);
void ct_put_time(ct_bytes *out, int64_t time_ns);
/* Fails on a time so far off that arithmetic on it could overflow. */
int64_t ct_take_time(struct ct_cursor *in);
bool ct_time_is_sane(int64_t time_ns);

struct ct_column {
    uint16_t offset, width;
};

#define CT_COLUMN(type, member) { offsetof(type, member), sizeof((type *)0)->member }

/* The integer members of a structure that are stored. */
struct ct_layout {
    size_t row_size;
    const struct ct_column *columns;
    size_t column_count;
};

void ct_put_table(ct_bytes *out, const struct ct_layout *layout, const void *rows, size_t count);
/* Members that the layout leaves out become zero. */
void ct_take_table(struct ct_cursor *in, const struct ct_layout *layout, void *rows, size_t count);
/* The same, but members that the table lacks keep their values. */
void ct_take_columns(struct ct_cursor *in, const struct ct_layout *layout, void *rows,
                     size_t count);
