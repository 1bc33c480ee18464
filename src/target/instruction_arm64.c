/* A64's loads, stores and jumps, as the Arm Architecture Reference Manual lays them out in C4.1. */
#include "target/instruction.h"

#include "target/exits.h"
#include "target/trace.h"

static unsigned bits(uint32_t word, unsigned high, unsigned low)
{
    return (unsigned)(word >> low & ct_low_bits(high - low + 1));
}

static uint64_t signed_bits(uint32_t word, unsigned high, unsigned low)
{
    return (uint64_t)((int64_t)((uint64_t)word << (63 - high)) >> (63 - high + low));
}

/* Register 31 is the stack pointer as a base, and zero as data. */
static uint64_t data(const uint64_t registers[32], unsigned number)
{
    return number == 31 ? 0 : registers[number];
}

static void transfer(struct ct_effect *effect, bool loads, bool is_vector)
{
    effect->kinds = loads ? CT_ACCESS_READ : CT_ACCESS_WRITE;
    effect->operation = loads ? CT_OP_KEEP : is_vector ? CT_OP_UNKNOWN : CT_OP_SET;
}

static void atomic(uint32_t word, const uint64_t registers[32], struct ct_effect *effect)
{
    enum {
        LDADD = 0,
        LDCLR = 1,
        LDEOR = 2,
        LDSET = 3,
        SWP = 8,
        LDAPR = 12
    };
    static const uint8_t operations[16] = { [LDADD] = CT_OP_ADD, [LDCLR] = CT_OP_AND,
                                            [LDEOR] = CT_OP_XOR, [LDSET] = CT_OP_OR,
                                            [SWP] = CT_OP_SET,   [LDAPR] = CT_OP_KEEP };
    unsigned code = bits(word, 15, 12);
    uint64_t operand = data(registers, bits(word, 20, 16));
    effect->kinds = code == LDAPR ? CT_ACCESS_READ : CT_ACCESS_READ | CT_ACCESS_WRITE;
    effect->operation = operations[code];
    ct_effect_put(effect, 0, code == LDCLR ? ~operand : operand);
}

static void single(uint32_t word, const uint64_t registers[32], struct ct_effect *effect)
{
    bool is_vector = bits(word, 26, 26);
    unsigned shift = is_vector && bits(word, 23, 23) ? 4 : bits(word, 31, 30);
    effect->size = (uint8_t)(1 << shift);
    transfer(effect, is_vector ? bits(word, 22, 22) : bits(word, 23, 22), is_vector);

    if (bits(word, 24, 24)) {
        effect->address += (uint64_t)bits(word, 21, 10) << shift;
    } else if (!bits(word, 21, 21)) {
        bool adds_afterwards = bits(word, 11, 10) == 1;
        effect->address += adds_afterwards ? 0 : signed_bits(word, 20, 12);
    } else if (bits(word, 11, 10) == 2) {
        uint64_t index = data(registers, bits(word, 20, 16));
        if (!bits(word, 13, 13))
            index = bits(word, 15, 15) ? signed_bits((uint32_t)index, 31, 0) : (uint32_t)index;
        effect->address += index << (bits(word, 12, 12) ? shift : 0);
    } else if (bits(word, 11, 10) == 0) {
        atomic(word, registers, effect);
    } else {
        *effect = (struct ct_effect){ 0 };
    }
}

static void pair(uint32_t word, const uint64_t registers[32], struct ct_effect *effect)
{
    bool is_vector = bits(word, 26, 26), adds_afterwards = bits(word, 24, 23) == 1;
    unsigned size = 4U << bits(word, 31, is_vector ? 30 : 31);
    effect->size = (uint8_t)(2 * size);
    effect->address += adds_afterwards ? 0 : signed_bits(word, 21, 15) * size;
    transfer(effect, bits(word, 22, 22), is_vector);
    ct_effect_put(effect, size, data(registers, bits(word, 14, 10)));
}

static void ordered(uint32_t word, struct ct_effect *effect)
{
    effect->size = (uint8_t)(1 << bits(word, 31, 30));
    transfer(effect, bits(word, 22, 22), false);
    bool compares = bits(word, 21, 21) && (bits(word, 23, 23) || !bits(word, 31, 31));
    if (compares)
        *effect = (struct ct_effect){ .kinds = CT_ACCESS_READ | CT_ACCESS_WRITE };
    effect->is_exclusive = !compares && !bits(word, 23, 23);
}

struct ct_effect ct_arm64_effect(uint32_t instruction, const uint64_t registers[32])
{
    struct ct_effect effect = { .address = registers[bits(instruction, 9, 5)] };
    ct_effect_put(&effect, 0, data(registers, bits(instruction, 4, 0)));
    if (bits(instruction, 29, 27) == 7 && !bits(instruction, 25, 25))
        single(instruction, registers, &effect);
    else if (bits(instruction, 29, 27) == 5 && !bits(instruction, 25, 25))
        pair(instruction, registers, &effect);
    else if (bits(instruction, 29, 24) == 8)
        ordered(instruction, &effect);
    /* The top byte of an address is a tag. */
    effect.address &= ct_low_bits(56);
    return effect;
}

/* ---- Where control goes ---- */

struct ct_code_step ct_arm64_step(uint32_t instruction, uint64_t address)
{
    struct ct_code_step step = { .length = 4,
                                 .condition = CT_ALWAYS_TAKEN,
                                 .target = CT_NO_REGISTER };
    bool is_plain = (instruction & 0xfc000000) == 0x14000000;                /* b */
    bool tests_bit = (instruction & 0x7e000000) == 0x36000000;               /* tbz, tbnz */
    if (is_plain || tests_bit || (instruction & 0xff000000) == 0x54000000 || /* b.cond */
        (instruction & 0x7e000000) == 0x34000000) {                          /* cbz, cbnz */
        step.flow = CT_FLOW_JUMP;
        step.destination =
            address + 4 * (is_plain ? signed_bits(instruction, 25, 0)
                                    : signed_bits(instruction, tests_bit ? 18 : 23, 5));
        step.refuses_probe = !is_plain;
    } else if ((instruction & 0xfebf0000) == 0xd61f0000) { /* br and ret, with or without a key */
        step.flow = instruction & 1 << 22 ? CT_FLOW_RETURN : CT_FLOW_JUMP_REGISTER;
        step.target =
            (int8_t)(step.flow == CT_FLOW_RETURN ? CT_NO_REGISTER : (int)(instruction >> 5 & 31));
        step.refuses_probe = instruction & 1 << 11;
    } else {
        step.refuses_probe = (instruction & 0x3f000000) == 0x08000000; /* exclusives */
    }
    step.is_simulated = step.flow != CT_FLOW_ON;
    return step;
}
