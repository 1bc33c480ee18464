#include "model/wire.h"

#include "support/scratch.h"

#include <criterion/criterion.h>

struct row {
    uint64_t wide;
    uint32_t word;
    uint16_t half;
    uint8_t byte, unstored;
};

static const struct ct_column columns[] = { CT_COLUMN(struct row, wide),
                                            CT_COLUMN(struct row, word),
                                            CT_COLUMN(struct row, half),
                                            CT_COLUMN(struct row, byte) };
static const struct ct_layout layout = { sizeof(struct row), columns, CT_COUNT(columns) };

/* Each shape suits one coding, and a few rows break the pattern. */
static uint64_t cell(uint64_t shape, size_t row, uint64_t *seed)
{
    uint64_t random = random_next(seed);
    const uint64_t shapes[] = {
        0,
        shape,
        random % 100,
        shape + row * 7 + random % 3,
        shape + row * row * 1000,
        (union ct_value){ .f = (double)(random % 400) / 4 }.u,
        random,
        random & 1 ? UINT64_MAX : (uint64_t)INT64_MIN,
    };
    return shape >> 60 == 0 && random % 64 == 0 ? random : shapes[shape % CT_COUNT(shapes)];
}

Test(wire, any_table_comes_back_as_it_was_and_no_shorter_one_is_accepted)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct row rows[150], back[CT_COUNT(rows)];
        size_t count = 1 + random_below(&seed, CT_COUNT(rows));
        uint64_t shapes[] = { random_next(&seed), random_next(&seed), random_next(&seed),
                              random_next(&seed) };
        for (size_t i = 0; i < count; i++)
            rows[i] = (struct row){ cell(shapes[0], i, &seed), (uint32_t)cell(shapes[1], i, &seed),
                                    (uint16_t)cell(shapes[2], i, &seed),
                                    (uint8_t)cell(shapes[3], i, &seed), 0 };
        ct_bytes bytes = { 0 };
        ct_put_table(&bytes, &layout, rows, count);
        struct ct_cursor in = { bytes.at, bytes.at + bytes.count, false };
        ct_take_table(&in, &layout, back, count);
        bool is_same = !in.failed && in.at == in.end && !memcmp(rows, back, count * sizeof *rows);
        in = (struct ct_cursor){ bytes.at, bytes.at + random_below(&seed, bytes.count), false };
        ct_take_table(&in, &layout, back, count);
        if (!is_same || !in.failed)
            cr_assert_fail("round %d", round);
        ct_vec_free(&bytes);
    }
}

Test(wire, a_steady_clock_takes_a_byte_a_row)
{
    static struct row rows[1000];
    for (size_t i = 0; i < CT_COUNT(rows); i++)
        rows[i].wide = 123456789012 + i * 100000000;
    ct_bytes bytes = { 0 };
    ct_put_table(&bytes, &layout, rows, CT_COUNT(rows));
    cr_expect_lt(bytes.count, CT_COUNT(rows) + 16);
    ct_vec_free(&bytes);
}
