/*
 * A connection to a debug server, through which a running core is read and written. It connects
 * when needed, and again after a loss. Any thread may use it, and they take turns.
 */
#pragma once

#include "base/vec.h"

#define CT_LONGEST_TRANSFER 256

enum ct_transfer_kind {
    CT_TRANSFER_READ,
    CT_TRANSFER_WRITE, /* one word */
    CT_TRANSFER_PC,    /* a recent program counter */
    CT_TRANSFER_STATE, /* the bits of DHCSR, as far as the server knows them */
    CT_TRANSFER_HELLO,
    CT_TRANSFER_GOODBYE,
};

struct ct_transfer {
    enum ct_transfer_kind kind;
    uint32_t address;
    uint32_t *values;
    uint16_t count;
    uint8_t width; /* of each access, in bytes */
    bool is_done;  /* the result */
};

enum ct_link_message {
    CT_MESSAGE_ANSWER,
    CT_MESSAGE_UNMARKED, /* an answer, and a mark that resets clear had to be made anew */
    CT_MESSAGE_NEWS,     /* that nobody asked for */
    CT_MESSAGE_DEBUGGED, /* a debugger has halted or resumed the core, which spoils the mark */
    CT_MESSAGE_RESET,
    CT_MESSAGE_NONSENSE,
};

struct ct_protocol {
    const char *server; /* "OpenOCD" */
    const char *remedy; /* for a server that is not there */
    char terminator;    /* of each message, in both directions */
    /* Appends the command. It must be made of numbers and fixed words alone: a server runs whatever
     * it is sent. */
    void (*ask)(ct_bytes *out, const struct ct_transfer *transfer);
    /* If the message is an answer, completes the transfer. */
    enum ct_link_message (*hear)(const char *message, struct ct_transfer *transfer);
};

extern const struct ct_protocol ct_openocd_protocol, ct_qmp_protocol;
/* It writes nothing unasked, and so may miss a reset. */
extern const struct ct_protocol ct_passive_openocd_protocol;

struct ct_link_state {
    bool is_up;
    /* Changes with each connection, loss and reset: what was known of the core may no longer hold.
     */
    uint32_t epoch;
    uint32_t resets;
    struct ct_error failure; /* while it is not up */
};

/* Callers that name the same endpoint share a connection, since QEMU accepts only one. */
struct ct_link *ct_link_new(const struct ct_protocol *protocol, const char *endpoint);
void ct_link_free(struct ct_link *link);

/* Sends several before it waits for an answer. True if all were done. */
bool ct_link_transact(struct ct_link *link, struct ct_transfer *transfers, size_t count);
struct ct_link_state ct_link_state(struct ct_link *link);

/* For protocols. */
CT_PRINTF(2, 3) void ct_link_put(ct_bytes *out, const char *format, ...);
/* Takes the numbers that start with "0x". It is done if there are as many as were asked for. */
void ct_transfer_take_values(struct ct_transfer *transfer, const char *text);
