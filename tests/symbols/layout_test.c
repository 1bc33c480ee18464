#include "support/scratch.h"
#include "symbols/layout.h"

#include <criterion/criterion.h>
#include <math.h>

static union ct_value decode(struct ct_number_layout layout, const void *bytes)
{
    return ct_layout_decode(&layout, bytes);
}

Test(layout, any_field_in_either_byte_order_reads_as_its_bits_say)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        uint64_t words[2] = { random_next(&seed), random_next(&seed) };
        const uint8_t *bytes = (const uint8_t *)words;
        uint8_t size = (uint8_t)(1 + random_below(&seed, 16));
        uint8_t width = (uint8_t)(1 + random_below(&seed, CT_MIN(64U, 8U * size)));
        bool is_whole = size <= 8 && round % 3 == 0, is_signed = round % 2, is_big = round % 5 < 2;
        width = is_whole ? (uint8_t)(8 * size) : width;
        uint8_t offset = (uint8_t)random_below(&seed, 8U * size - width + 1);

        uint64_t expected = 0;
        for (unsigned i = 0; i < 64; i++) {
            unsigned bit = offset + CT_MIN(i, width - 1U);
            uint64_t is_set = bytes[is_big ? size - 1 - bit / 8 : bit / 8] >> bit % 8 & 1;
            expected |= i < width || is_signed ? is_set << i : 0;
        }
        struct ct_number_layout layout = { is_signed ? CT_ENCODING_SIGNED : CT_ENCODING_UNSIGNED,
                                           size, offset, is_whole ? 0 : width, is_big };
        struct ct_sample sample;
        ct_layout_decode_all(&layout, bytes, 0, &sample, 1);
        if (decode(layout, bytes).u != expected || sample.value.u != expected)
            cr_assert_fail("round %d", round);
    }
}

Test(layout, floats_of_every_size_are_read)
{
    struct ct_number_layout half = { CT_ENCODING_FLOAT, .size = 2 };
    cr_expect_eq(decode(half, &(uint16_t){ 0xc100 }).f, -2.5);
    cr_expect_eq(decode(half, &(uint16_t){ 1 }).f, 0x1p-24);
    cr_expect(isinf(decode(half, &(uint16_t){ 0x7c00 }).f));
    cr_expect(isnan(decode(half, &(uint16_t){ 0x7c01 }).f));

    struct ct_number_layout single = { CT_ENCODING_FLOAT, .size = 4, .is_big_endian = true };
    cr_expect_eq(decode(single, "\x3f\xc0\0").f, 1.5);

    const uint64_t third_as_quad[] = { 0x5555555555555555, 0xbffd555555555555 };
    const uint64_t third_as_x87[] = { 0xaaaaaaaaaaaaaaab, 0xdead00003ffd };
    cr_expect_float_eq(
        decode((struct ct_number_layout){ CT_ENCODING_FLOAT, .size = 16 }, third_as_quad).f,
        -1.0 / 3, 1e-16);
    cr_expect_float_eq(
        decode((struct ct_number_layout){ CT_ENCODING_X87, .size = 16 }, third_as_x87).f, 1.0 / 3,
        1e-16);
}
