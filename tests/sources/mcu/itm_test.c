#include "sources/mcu/itm.h"
#include "sources/mcu/tpiu.h"

#include "base/file.h"
#include "support/board.h"
#include "support/scratch.h"
#include "support/trace.h"

#include <criterion/criterion.h>
#include <unistd.h>

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1
#define SYNC "\0\0\0\0\0\x80"

static void expect_packet(struct ct_itm_packet packet, enum ct_itm_kind kind, int id,
                          uint32_t value)
{
    cr_expect(packet.kind == kind && packet.id == id && packet.value == value,
              "kind %d id %d value 0x%x, and not %d %d 0x%x", packet.kind, packet.id, packet.value,
              kind, id, value);
}

/* In pieces of random sizes. Returns the bytes of junk. */
static uint64_t decode(const uint8_t *bytes, size_t count, ct_itm_packets *packets)
{
    struct ct_itm itm = { 0 };
    uint64_t seed = count;
    for (size_t done = 0, piece; done < count; done += piece) {
        piece = 1 + random_below(&seed, CT_MIN(count - done, 9));
        ct_itm_decode(&itm, bytes + done, piece, packets);
    }
    ct_itm_fini(&itm);
    return itm.junk;
}

Test(itm, decodes_each_kind_of_packet)
{
    ct_itm_packets packets = { 0 };
    cr_expect_eq(
        decode(BYTES("\x47\xaa\xb8\x00\x08\x8f\x02\x00\x00\x00\xc0\xf4\xc9\x04" /* a write */
                     "\x5e\x10\x10\xb5\x7f\x30\xe0\x05\x70"
                     "\x94\x81\x82\x83\x04\xb4\x81\x81\x81\x81\x81\x01" /* global times */
                     "\x0e\x2c\x11\x05\x21\x15\x00\x15\xff\x28\x1a\x34\x12" SYNC "\x19\x07"),
               &packets),
        0);
    const uint32_t wanted[][3] = {
        { CT_ITM_DATA_PC, 0, 0x0800b8aa },
        { CT_ITM_DATA_WRITE, 0, 2 },
        { CT_ITM_TIMESTAMP, 0, 74996 },
        { CT_ITM_DATA_ADDRESS, 1, 0x1010 },
        { CT_ITM_DATA_READ, 3, 0x7f },
        { CT_ITM_TIMESTAMP, 0, 3 },
        { CT_ITM_TIMESTAMP, 2, 5 },
        { CT_ITM_OVERFLOW, 0, 7 },
        { CT_ITM_GLOBAL_TIME, 0, 0x80c101 },
        { CT_ITM_GLOBAL_TIME, 0, 0x10204081 },
        { CT_ITM_EXCEPTION, CT_ITM_ENTER, 300 },
        { CT_ITM_WRAP, 0, 0x21 },
        { CT_ITM_SLEEP, 1, 0 },
        { CT_ITM_OTHER },
        { CT_ITM_OTHER },
        { CT_ITM_STIMULUS, 2 * 32 + 3, 0x1234 },
        { CT_ITM_SYNC, 0, 0 },
        { CT_ITM_STIMULUS, 3, 7 },
    };
    cr_assert_eq(packets.count, CT_COUNT(wanted));
    for (size_t i = 0; i < packets.count; i++)
        if (wanted[i][0] != CT_ITM_OTHER || packets.at[i].kind != CT_ITM_OTHER)
            expect_packet(packets.at[i], wanted[i][0], (int)wanted[i][1], wanted[i][2]);
    ct_vec_free(&packets);
}

static void put_numbered_pcs(ct_bytes *trace, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        trace_put(trace, 0x17, 0x08000000 + 2 * i);
        trace_ticks(trace, 16383);
    }
}

Test(itm, whatever_came_before_a_sync_all_after_it_is_exact)
{
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t state = seed;
        ct_bytes trace = { 0 };
        ct_itm_packets packets = { 0 };
        for (uint64_t i = random_below(&state, 200); i > 0; i--)
            ct_push(&trace, (uint8_t)random_next(&state));
        ct_append(&trace, SYNC, 6);
        put_numbered_pcs(&trace, 5);
        decode(trace.at, trace.count, &packets);
        cr_assert_geq(packets.count, 10, "seed %lu", seed);
        for (uint32_t i = 0; i < 5; i++) {
            struct ct_itm_packet packet = packets.at[packets.count - 10 + 2 * i];
            expect_packet(packet, CT_ITM_PC, 1, 0x08000000 + 2 * i);
            cr_assert_not(packet.is_doubtful, "seed %lu", seed);
        }
        ct_vec_free(&trace);
        ct_vec_free(&packets);
    }
}

Test(itm, finds_its_way_again_without_a_sync_after_lost_bytes)
{
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t state = seed;
        ct_bytes trace = { 0 };
        ct_itm_packets packets = { 0 };
        put_numbered_pcs(&trace, 100);
        size_t lost = 1 + random_below(&state, 7), where = random_below(&state, 400);
        ct_erase(&trace, where, lost);
        decode(trace.at, trace.count, &packets);
        size_t good = 0;
        ct_each(packet, &packets)
            good += packet->kind == CT_ITM_PC && packet->value - 0x08000000 < 200;
        cr_assert_geq(good, 95, "seed %lu", seed);
        expect_packet(packets.at[packets.count - 2], CT_ITM_PC, 1, 0x08000000 + 198);
        ct_vec_free(&trace);
        ct_vec_free(&packets);
    }
}

Test(itm, a_stray_byte_loses_no_packet_and_marks_the_next_few)
{
    ct_itm_packets packets = { 0 };
    cr_expect_eq(decode(BYTES("\x04\x01\x41\x01\x42\x01\x43\x01\x44\x01\x45"), &packets), 1);
    cr_assert_eq(packets.count, 5);
    cr_expect(packets.at[0].is_doubtful && !packets.at[4].is_doubtful);
    ct_vec_free(&packets);
}

Test(itm, frames_are_taken_apart_after_a_sync_word_and_around_padding)
{
    struct ct_tpiu tpiu = { .wanted = 1 };
    ct_bytes out = { 0 };
    /* Source 1; then 2, but only after the next byte; then 1 at once. */
    ct_tpiu_decode(&tpiu,
                   BYTES("junk!\xff\xff\xff\x7f"
                         "\x03"
                         "a"
                         "bc"
                         "\xff\x7f"
                         "de"
                         "\x05"
                         "f"
                         "XX"
                         "\x03"
                         "g"
                         "hi"
                         "j"
                         "\x0c"),
                   &out);
    cr_assert_eq(out.count, 10);
    cr_expect_arr_eq(out.at, "abceefghij", 10);
    ct_vec_free(&out);
}

/* ---- Captures from real boards ---- */

struct census {
    size_t bytes, kinds[CT_ITM_KINDS];
    uint64_t ticks, junk;
};

static struct census take_census(const char *name, uint8_t source, size_t skipped)
{
    int fd = ct_open(SOURCE_DIR "/../shared/samples/cortex-m/%s", name);
    if (fd < 0)
        cr_skip_test("the sample captures are not here");
    static uint8_t file[1 << 18];
    size_t size = (size_t)read(fd, file, sizeof file);
    close(fd);
    ct_bytes bytes = { 0 };
    if (source)
        ct_tpiu_decode(&(struct ct_tpiu){ .wanted = source }, file, size, &bytes);
    else
        ct_append(&bytes, file + skipped, size - skipped);
    ct_itm_packets packets = { 0 };
    struct census census = { bytes.count, .junk = decode(bytes.at, bytes.count, &packets) };
    ct_each(packet, &packets) {
        census.kinds[packet->kind]++;
        census.ticks += packet->kind == CT_ITM_TIMESTAMP ? packet->value : 0;
    }
    ct_vec_free(&packets);
    ct_vec_free(&bytes);
    return census;
}

#define expect_kind(census, kind, count) \
    cr_expect_eq((census).kinds[CT_ITM_##kind], count, #kind ": %zu", (census).kinds[CT_ITM_##kind])

Test(itm, arms_capture_gives_its_listed_figures)
{
    struct census census = take_census("arm-ctrace/Arm.SWO.raw", 0, 128);
    expect_kind(census, WRAP, 26125);
    expect_kind(census, TIMESTAMP, 26183);
    expect_kind(census, SYNC, 3);
    expect_kind(census, DATA_WRITE, 60);
    cr_expect(census.ticks == 427984975 && !census.junk);

    /* The noise of the reset before that yields no value. */
    census = take_census("arm-ctrace/Arm.SWO.raw", 0, 0);
    expect_kind(census, DATA_WRITE, 60);
    expect_kind(census, DATA_READ, 0);
}

Test(itm, arms_two_cores_give_their_listed_figures)
{
    struct census census = take_census("arm-ctrace/Blinky+Arm.TB.raw", 1, 0);
    cr_expect_eq(census.bytes, 2093);
    expect_kind(census, PC, 121);
    expect_kind(census, EXCEPTION, 165);
    expect_kind(census, DATA_WRITE, 26);
    expect_kind(census, TIMESTAMP, 314);
    expect_kind(census, SYNC, 1);

    census = take_census("arm-ctrace/Blinky+Arm.TB.raw", 2, 0);
    cr_expect_eq(census.bytes, 1482);
    expect_kind(census, PC, 129);
    expect_kind(census, EXCEPTION, 84);
    expect_kind(census, TIMESTAMP, 214);
}

Test(itm, the_stm32_capture_gives_its_listed_figures)
{
    struct census census = take_census("sigrok-stm32f105/derived-swo-tpiu.bin", 1, 0);
    cr_expect(census.bytes == 2619 && !census.junk);
    expect_kind(census, PC, 393);
    expect_kind(census, STIMULUS, 97);
    expect_kind(census, DATA_WRITE, 31);
    expect_kind(census, DATA_ADDRESS, 26);
    expect_kind(census, DATA_PC, 9);
    expect_kind(census, EXCEPTION, 16);
    expect_kind(census, OVERFLOW, 14);
    cr_expect_eq(take_census("sigrok-stm32f105/derived-swo-tpiu.bin", 2, 0).bytes, 760);
}

Test(itm, the_capture_that_starts_without_a_sync_gives_its_listed_figures)
{
    struct census census = take_census("itm-decode/itm.bin", 0, 0);
    expect_kind(census, EXCEPTION, 8);
    expect_kind(census, TIMESTAMP, 10);
    expect_kind(census, SYNC, 14);
}
