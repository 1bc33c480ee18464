/* What the instruction behind a watchpoint's trap did to memory, told from the registers. */
#pragma once

#include "target/kind.h"

enum ct_operation {
    CT_OP_UNKNOWN, /* the result cannot be told: it came from a vector register, say */
    CT_OP_KEEP,    /* a read that leaves no copy of what it read */
    CT_OP_SET,     /* memory holds the operand, by a store or as a load found */
    CT_OP_ADD,
    CT_OP_AND,
    CT_OP_OR,
    CT_OP_XOR,
};

struct ct_effect {
    uint64_t address;
    uint8_t operand[CT_MAX_SCALAR_SIZE];
    uint8_t size;      /* 0 if the address is unknown */
    uint8_t kinds;     /* CT_ACCESS_READ and CT_ACCESS_WRITE; 0 if the instruction is unknown */
    uint8_t operation; /* enum ct_operation */
    bool is_guess; /* the operand comes from earlier instructions, which a jump may have skipped */
    bool is_exclusive; /* part of a load-linked sequence, which a trap makes fail */
};

/* ---- x86, where the trap comes after the instruction ---- */

struct ct_x86_registers {
    uint64_t general[16]; /* in the order of their encoding: rax, rcx, rdx, rbx, rsp... */
    uint64_t flags;
};

struct ct_x86_operand {
    int8_t number; /* of a general register, or -1 for the constant */
    uint8_t shift; /* 8 for ah and its like */
    uint64_t constant;
};

/* What can be worked out once for all the traps at one address. */
struct ct_x86_instruction {
    struct ct_effect effect; /* without address and operand */
    struct ct_x86_operand source;
    int8_t base, index; /* -1 for none */
    uint8_t scale, address_bits;
    uint64_t displacement;
    int8_t condition; /* of a setcc, or -1 */
    bool negates, swaps_bytes, compares;
};

bool ct_x86_load(struct ct_error *err);
/* Decodes the instruction that ends at pc. */
struct ct_x86_instruction ct_x86_decode(const struct ct_code *code, uint64_t pc);
struct ct_effect ct_x86_effect(const struct ct_x86_instruction *instruction,
                               const struct ct_x86_registers *registers);

/* ---- 64-bit Arm, where the trap comes before it ---- */

/* registers are x0 to x30, then sp. */
struct ct_effect ct_arm64_effect(uint32_t instruction, const uint64_t registers[32]);

static inline void ct_effect_put(struct ct_effect *effect, size_t at, uint64_t number)
{
    for (size_t i = 0; i < 8 && at + i < sizeof effect->operand; i++)
        effect->operand[at + i] = (uint8_t)(number >> 8 * i);
}
