#include "symbols/layout.h"

#include <endian.h>
#include <math.h>

struct wide {
    uint64_t low, high;
};

unsigned ct_layout_bits(const struct ct_number_layout *layout)
{
    return layout->bit_width ? layout->bit_width : 8U * layout->size;
}

enum ct_type ct_layout_type(const struct ct_number_layout *layout)
{
    if (layout->encoding >= CT_ENCODING_FLOAT || ct_layout_bits(layout) > 64)
        return CT_REAL;
    return layout->encoding == CT_ENCODING_SIGNED ? CT_SIGNED : CT_UNSIGNED;
}

int64_t ct_layout_wrap(const struct ct_number_layout *layout, uint64_t number)
{
    unsigned spare = 64 - CT_CLAMP(ct_layout_bits(layout), 1, 64);
    number <<= spare;
    return layout->encoding == CT_ENCODING_SIGNED ? (int64_t)number >> spare
                                                  : (int64_t)(number >> spare);
}

static struct wide load(const struct ct_number_layout *layout, const uint8_t *bytes)
{
    struct wide number = { 0 };
    for (unsigned i = 0; i < layout->size; i++) {
        uint64_t byte = bytes[layout->is_big_endian ? layout->size - 1 - i : i];
        *(i < 8 ? &number.low : &number.high) |= byte << (i % 8 * 8);
    }
    unsigned shift = layout->bit_offset;
    if (shift >= 64)
        return (struct wide){ number.high >> (shift - 64), 0 };
    if (shift)
        return (struct wide){ number.low >> shift | number.high << (64 - shift),
                              number.high >> shift };
    return number;
}

/* head is the sign bit and the exponent; fraction is what follows the binary point. */
static double compose_float(uint64_t head, unsigned exponent_bits, double fraction)
{
    int all_ones = (int)ct_low_bits(exponent_bits), exponent = (int)head & all_ones;
    double size = exponent == all_ones ? (fraction == 0 ? INFINITY : NAN)
                  : exponent == 0      ? ldexp(fraction, 1 - all_ones / 2)
                                       : ldexp(1 + fraction, exponent - all_ones / 2);
    return head >> exponent_bits & 1 ? -size : size;
}

static double decode_float(const struct ct_number_layout *layout, struct wide number)
{
    if (layout->encoding == CT_ENCODING_X87)
        return compose_float(number.high, 15, ldexp((double)(number.low & INT64_MAX), -63));
    switch (ct_layout_bits(layout)) {
    case 16:
        return compose_float(number.low >> 10, 5, ldexp((double)(number.low & 0x3ff), -10));
    case 32:
        return (union {
                   uint32_t bits;
                   float real;
               }){ (uint32_t)number.low }
            .real;
    case 64:
        return (union ct_value){ .u = number.low }.f;
    default:
        return compose_float(number.high >> 48, 15,
                             ldexp((double)(number.high << 16 | number.low >> 48), -64));
    }
}

static double decode_wide_integer(const struct ct_number_layout *layout, struct wide number)
{
    struct ct_number_layout top = { layout->encoding,
                                    .bit_width = (uint8_t)(ct_layout_bits(layout) - 64) };
    uint64_t high = (uint64_t)ct_layout_wrap(&top, number.high);
    if (layout->encoding == CT_ENCODING_SIGNED && (int64_t)high < 0)
        return -(ldexp((double)~high, 64) + (double)~number.low + 1);
    return ldexp((double)high, 64) + (double)number.low;
}

union ct_value ct_layout_decode(const struct ct_number_layout *layout, const uint8_t *bytes)
{
    struct wide number = load(layout, bytes);
    if (layout->encoding >= CT_ENCODING_FLOAT)
        return (union ct_value){ .f = decode_float(layout, number) };
    if (ct_layout_bits(layout) > 64)
        return (union ct_value){ .f = decode_wide_integer(layout, number) };
    return (union ct_value){ .i = ct_layout_wrap(layout, number.low) };
}

#define DECODE_ALL(type, member)                            \
    for (size_t i = 0; i < count; i++) {                    \
        type number;                                        \
        memcpy(&number, bytes + i * stride, sizeof number); \
        samples[i].value.member = number;                   \
    }

void ct_layout_decode_all(const struct ct_number_layout *layout, const uint8_t *bytes,
                          size_t stride, struct ct_sample *samples, size_t count)
{
    bool is_native = !layout->bit_width && layout->is_big_endian == (BYTE_ORDER == BIG_ENDIAN);
    if (is_native && layout->size == 8) {
        DECODE_ALL(uint64_t, u)
    } else if (is_native && layout->size == 4 && layout->encoding == CT_ENCODING_UNSIGNED) {
        DECODE_ALL(uint32_t, u)
    } else if (is_native && layout->size == 4 && layout->encoding == CT_ENCODING_SIGNED) {
        DECODE_ALL(int32_t, i)
    } else if (is_native && layout->size == 4) {
        DECODE_ALL(float, f)
    } else {
        for (size_t i = 0; i < count; i++)
            samples[i].value = ct_layout_decode(layout, bytes + i * stride);
    }
}

void ct_labels_add(ct_labels *labels, int64_t value, const char *text)
{
    if (!ct_labels_find(labels, value))
        ct_push(labels, (struct ct_value_name){ value, ct_strdup(text) });
}

const char *ct_labels_find(const ct_labels *labels, int64_t value)
{
    ct_each(label, labels)
        if (label->value == value)
            return label->text;
    return NULL;
}

void ct_labels_free(ct_labels *labels)
{
    ct_each(label, labels)
        free(label->text);
    ct_vec_free(labels);
}
