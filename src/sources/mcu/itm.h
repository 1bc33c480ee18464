/*
 * The packets of the ITM and DWT, from a stream that may start anywhere and lose bytes.
 *
 * Nothing marks a packet's start but the end of the one before, and most bytes are valid headers.
 * So the decoder goes by doubt, which rises with each byte that cannot start a packet and falls
 * with each packet. With a little doubt packets are marked, and with much, as in the noise of a
 * reset, they are dropped. A sync packet ends all doubt.
 */
#pragma once

#include "base/vec.h"

enum ct_itm_kind {
    CT_ITM_SYNC,
    CT_ITM_OVERFLOW,
    CT_ITM_TIMESTAMP,   /* value: ticks since the last; id: 0 if it dates the packets before exactly
                         */
    CT_ITM_GLOBAL_TIME, /* by a clock that several cores share; it dates no packet */
    CT_ITM_STIMULUS,    /* id: the port */
    CT_ITM_WRAP,        /* value: a bit for each counter */
    CT_ITM_PMU_OVERFLOW, /* value: likewise */
    CT_ITM_EXCEPTION,    /* value: its number; id: enum ct_itm_action */
    CT_ITM_PC,
    CT_ITM_SLEEP,
    CT_ITM_DATA_PC, /* id, in these four: the comparator */
    CT_ITM_DATA_ADDRESS,
    CT_ITM_DATA_READ,
    CT_ITM_DATA_WRITE,
    CT_ITM_OTHER, /* valid, and of no use here */
    CT_ITM_KINDS
};

enum ct_itm_action {
    CT_ITM_ENTER = 1,
    CT_ITM_EXIT,
    CT_ITM_RETURN,
};

struct ct_itm_packet {
    uint32_t value;
    uint8_t kind; /* enum ct_itm_kind */
    uint8_t id;
    uint8_t size; /* of what follows the header */
    bool is_doubtful;
};

typedef CT_VEC(struct ct_itm_packet) ct_itm_packets;

/* A zeroed one is ready. */
struct ct_itm {
    ct_bytes held;  /* the start of a packet */
    uint64_t zeros; /* in a row so far, which may turn out to be a sync */
    uint8_t page, doubt;
    uint64_t junk; /* bytes that were given up on */
};

void ct_itm_fini(struct ct_itm *itm);
/* Appends the packets that these bytes complete. */
void ct_itm_decode(struct ct_itm *itm, const uint8_t *bytes, size_t count, ct_itm_packets *packets);
/* Says that the next byte does not follow on from the last. */
void ct_itm_break(struct ct_itm *itm);
