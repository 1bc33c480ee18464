/*
 * The instructions at which a call of a function begins and ends. Probes on those leave the stack
 * alone, where a probe that replaces the return address breaks exceptions and coroutines.
 */
#pragma once

#include "symbols/module.h"

enum ct_gateway_role {
    CT_GATEWAY_ENTERS = 1 << 0,
    CT_GATEWAY_LEAVES = 1 << 1,
    CT_GATEWAY_LOOPS = 1 << 2, /* it jumps back to the entry, which is then not a new call */
};

#define CT_ALWAYS_TAKEN (-1)
#define CT_NO_REGISTER (-1)

struct ct_gateway {
    uint64_t address;
    uint8_t roles;     /* enum ct_gateway_role */
    int8_t condition;  /* an x86 jump's, on which leaving or looping depends */
    int8_t target;     /* the register that a jump follows: it leaves unless that leads within */
    bool is_simulated; /* the kernel need not step it, so that a probe costs less */
};

struct ct_body {
    struct {
        uint64_t start, end;
    } parts[2]; /* the second is the cold code that a compiler split off, or empty */
    CT_VEC(struct ct_gateway) gateways; /* the entry comes first */
};

static inline bool ct_body_holds(const struct ct_body *body, uint64_t address)
{
    return (address >= body->parts[0].start && address < body->parts[0].end) ||
           (address >= body->parts[1].start && address < body->parts[1].end);
}

/* Fills in the gateways from the parts, or fails with what is wrong with "it". The caller frees the
 * gateways either way. */
bool ct_body_decode(struct ct_body *body, struct ct_module *module, struct ct_error *err);

/* ---- What a decoder tells of one instruction ---- */

enum ct_flow {
    CT_FLOW_ON,
    CT_FLOW_RETURN,
    CT_FLOW_JUMP,          /* to `destination` */
    CT_FLOW_JUMP_REGISTER, /* to where the register `target` says */
    CT_FLOW_JUMP_MEMORY,   /* through a table at `destination`, or if that is 0 any pointer */
};

struct ct_code_step {
    enum ct_flow flow;
    uint64_t destination;
    uint8_t length; /* 0 if it is no instruction */
    int8_t condition, target;
    bool is_simulated;
    bool refuses_probe; /* the kernel will not put one on it, or its condition cannot be told */
};

/* After ct_x86_load. */
struct ct_code_step ct_x86_step(const uint8_t *bytes, size_t size, uint64_t address);
struct ct_code_step ct_arm64_step(uint32_t instruction, uint64_t address);
/* Whether the flags meet an x86 condition code. */
bool ct_x86_holds(int condition, uint64_t flags);
