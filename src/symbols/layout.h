/* Where a number is in memory, and how its bytes are to be read. Nothing here needs an ELF file. */
#pragma once

#include "base/vec.h"

#define CT_MAX_HOPS 16
#define CT_MAX_SCALAR_SIZE 16

/* offsets[0] is an address. Each hop loads the pointer at the address so far, and adds the next
 * offset to it. */
struct ct_route {
    uint64_t offsets[CT_MAX_HOPS + 1];
    uint8_t hops;
    bool is_device; /* it ends at a peripheral, whose neighbours must not be read with it */
};

enum ct_number_encoding {
    CT_ENCODING_UNSIGNED,
    CT_ENCODING_SIGNED,
    CT_ENCODING_FLOAT, /* IEEE 754, of 2, 4, 8 or 16 bytes */
    CT_ENCODING_X87,   /* the 80 bits of an x86 long double */
};

struct ct_number_layout {
    enum ct_number_encoding encoding;
    uint8_t size;                  /* in bytes */
    uint8_t bit_offset, bit_width; /* from the least significant bit; a width of 0 is all of it */
    bool is_big_endian;
};

struct ct_value_name {
    int64_t value;
    char *text;
};

typedef CT_VEC(struct ct_value_name) ct_labels;

unsigned ct_layout_bits(const struct ct_number_layout *layout);
/* Integers wider than 64 bits are given as reals. */
enum ct_type ct_layout_type(const struct ct_number_layout *layout);
union ct_value ct_layout_decode(const struct ct_number_layout *layout, const uint8_t *bytes);
/* Decodes numbers that lie stride bytes apart into the values of so many samples. */
void ct_layout_decode_all(const struct ct_number_layout *layout, const uint8_t *bytes,
                          size_t stride, struct ct_sample *samples, size_t count);
/* The number that layout would read if this one were stored in it: -1 in a byte is 255. */
int64_t ct_layout_wrap(const struct ct_number_layout *layout, uint64_t number);

/* Keeps the first label of a value. */
void ct_labels_add(ct_labels *labels, int64_t value, const char *text);
/* NULL if the value has none. */
const char *ct_labels_find(const ct_labels *labels, int64_t value);
void ct_labels_free(ct_labels *labels);

static inline uint64_t ct_low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}
