/*
 * Turns the traps of one watchpoint into accesses. It keeps a copy of the watched bytes, applies
 * each trap's effect to it in order of time, and checks the copy against looks at the real memory.
 */
#pragma once

#include "target/instruction.h"
#include "target/trace.h"

enum ct_hit_type {
    CT_HIT_TRAP,
    CT_HIT_LOOK, /* we read the memory, at a time of our choosing */
    CT_HIT_LOSS,
};

struct ct_hit {
    int64_t time_ns;
    uint64_t pc;
    struct ct_effect effect;
    uint8_t seen[CT_MAX_SCALAR_SIZE]; /* in memory, by a look or by reading back */
    uint32_t tid;
    uint32_t lost;
    uint16_t cpu_1;
    uint8_t type;                   /* enum ct_hit_type */
    uint8_t slot_offset, slot_size; /* the bytes that the debug register covers */
    bool is_silent;     /* that register only keeps the copy current, for another part's sake */
    bool was_read_back; /* memory was read inside the trap */
    bool is_certain;    /* a look at a target that was not running */
};

struct ct_hits {
    struct ct_trace *trace;
    int64_t trap_ns; /* what a trap costs, which is how far apart a lock keeps two of them */
    CT_VEC(struct ct_hit) pending;

    uint8_t copy[CT_MAX_SCALAR_SIZE];
    uint8_t quality[CT_MAX_SCALAR_SIZE]; /* of each byte of it */
    struct ct_hit last_write;
    struct ct_access last_reported;
};

void ct_hits_init(struct ct_hits *hits, struct ct_trace *trace, int64_t trap_ns);
void ct_hits_fini(struct ct_hits *hits);
/* Appends to the trace's accesses for the pending hits up to that time. */
void ct_hits_deliver(struct ct_hits *hits, int64_t until_ns);

/* Whether the registers alone give the whole value, which no racing writer can then have changed.
 */
bool ct_effect_tells_value(const struct ct_effect *effect, const struct ct_trace_request *request);
