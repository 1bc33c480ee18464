#include "sources/mcu/itm.h"

enum {
    LONGEST_PACKET = 7,
    SYNC_ZEROS = 5,

    /* Random bytes gain doubt on the whole. Packets are dropped after nine bad bytes in a row. */
    DOUBT_PER_BYTE = 4,
    DOUBT_TO_DROP = 32,
    MOST_DOUBT = 48,

    JUNK = CT_ITM_KINDS,
};

void ct_itm_fini(struct ct_itm *itm)
{
    ct_vec_free(&itm->held);
}

static void give_up(struct ct_itm *itm, uint64_t count)
{
    itm->junk += count;
    itm->doubt = (uint8_t)CT_MIN(itm->doubt + DOUBT_PER_BYTE * count, MOST_DOUBT);
    itm->page = 0;
}

void ct_itm_break(struct ct_itm *itm)
{
    itm->junk += itm->held.count;
    itm->held.count = 0;
    itm->zeros = 0;
}

/* From the DWT. Only some sizes go with each of its sources. */
static void classify_hardware(struct ct_itm_packet *packet, unsigned source)
{
    uint32_t value = packet->value;
    uint8_t size = packet->size;
    packet->kind = JUNK;
    packet->id = source >> 1 & 3;
    if (source == 2 && size == 4) {
        packet->kind = CT_ITM_PC;
    } else if (source == 2 && size == 1 && (value == 0 || value == 0xff)) {
        packet->kind = value ? CT_ITM_OTHER : CT_ITM_SLEEP; /* 0xff: tracing is forbidden here */
    } else if (source == 0 && size == 1 && value < 0x40) {
        packet->kind = CT_ITM_WRAP;
    } else if (source == 1 && size == 2 && !(value & 0x8c00)) {
        *packet = (struct ct_itm_packet){ value & 0x1ff, CT_ITM_EXCEPTION, value >> 12 & 3, 2, 0 };
    } else if (source >= 16 && source < 24) {
        packet->kind = source & 1 ? CT_ITM_DATA_WRITE : CT_ITM_DATA_READ;
    } else if (source >= 8 && source < 16) {
        packet->kind = source & 1 ? CT_ITM_DATA_ADDRESS : size == 4 ? CT_ITM_DATA_PC : CT_ITM_OTHER;
    } else if (source == 3 && size == 1) {
        packet->kind = CT_ITM_PMU_OVERFLOW;
    }
}

/* Takes up to `most` groups of seven bits, the lowest first. False if more would follow. */
static bool take_groups(const uint8_t *bytes, uint8_t most, struct ct_itm_packet *packet)
{
    uint64_t value = 0;
    for (packet->size = 0; packet->size < most && bytes[packet->size] & 0x80; packet->size++)
        value |= (uint64_t)(bytes[packet->size + 1] & 0x7f) << 7 * packet->size;
    packet->value = (uint32_t)value;
    return !(bytes[packet->size] & 0x80);
}

/* It may look at LONGEST_PACKET bytes. */
static struct ct_itm_packet parse(const uint8_t *bytes, uint8_t page)
{
    uint8_t header = *bytes;
    struct ct_itm_packet packet = { .kind = JUNK };
    if (header & 3) {
        packet.size = (uint8_t)(1 << ((header & 3) - 1));
        memcpy(&packet.value, bytes + 1, sizeof packet.value);
        packet.value = le32toh(packet.value) & UINT32_MAX >> (32 - 8 * packet.size);
        packet.kind = CT_ITM_STIMULUS;
        packet.id = (uint8_t)(page << 5 | header >> 3);
        if (header & 4)
            classify_hardware(&packet, header >> 3);
    } else if ((header & 0xcf) == 0xc0) {
        packet.id = header >> 4 & 3;
        packet.kind = take_groups(bytes, 4, &packet) ? CT_ITM_TIMESTAMP : JUNK;
    } else if (!(header & 0x8f)) {
        packet.value = header >> 4;
        packet.kind = header == 0x70 ? CT_ITM_OVERFLOW : CT_ITM_TIMESTAMP;
    } else if (header == 0x94 || header == 0xb4) {
        packet.kind =
            take_groups(bytes, header == 0x94 ? 4 : 6, &packet) ? CT_ITM_GLOBAL_TIME : JUNK;
    } else if (header & 8) {
        /* An extension. Its fourth group has eight bits. */
        take_groups(bytes, 4, &packet);
        packet.kind = CT_ITM_OTHER;
    }
    return packet;
}

/* Returns the number of bytes used, which is 0 if the packet is not all there. */
static size_t decode_one(struct ct_itm *itm, const uint8_t *bytes, size_t count,
                         ct_itm_packets *packets)
{
    uint8_t header = *bytes;
    if (!header) {
        itm->zeros++;
        return 1;
    }
    if (itm->zeros) {
        /* A packet that lost its end may have swallowed some of a sync's zeros. */
        bool is_sync = header == 0x80;
        if (!is_sync)
            give_up(itm, itm->zeros);
        itm->zeros = 0;
        if (is_sync) {
            itm->doubt = itm->page = 0;
            packets->at[packets->count++] =
                (struct ct_itm_packet){ .kind = CT_ITM_SYNC, .size = SYNC_ZEROS };
            return 1;
        }
    }
    struct ct_itm_packet packet = parse(bytes, itm->page);
    if (packet.size >= count)
        return 0;
    if (packet.kind == JUNK) {
        give_up(itm, 1);
        return 1;
    }
    if (itm->doubt > DOUBT_TO_DROP) {
        itm->junk += packet.size + 1U;
    } else {
        if ((header & 0x8f) == 0x08 && !itm->doubt)
            itm->page = header >> 4;
        packet.is_doubtful = itm->doubt;
        packets->at[packets->count++] = packet;
    }
    itm->doubt = (uint8_t)CT_MAX(itm->doubt - 1, 0);
    return packet.size + 1U;
}

void ct_itm_decode(struct ct_itm *itm, const uint8_t *bytes, size_t count, ct_itm_packets *packets)
{
    ct_bytes *held = &itm->held;
    ct_append(held, bytes, count);
    /* Zeros past the end let a packet be parsed before its length is known. */
    ct_reserve(held, LONGEST_PACKET);
    memset(held->at + held->count, 0, LONGEST_PACKET);
    ct_reserve(packets, held->count);
    size_t done = 0;
    for (size_t used = 1; used && done < held->count; done += used)
        used = decode_one(itm, held->at + done, held->count - done, packets);
    ct_erase(held, 0, done);
}
