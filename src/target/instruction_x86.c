#include "target/instruction.h"

#include "target/exits.h"
#include "target/trace.h"

#include <Zydis/Zydis.h>

#define ZYDIS_CALLS(X) \
    X(ZydisDecoderInit) X(ZydisDecoderDecodeFull) X(ZydisRegisterGetLargestEnclosing)
CT_LIBRARY(zydis, ZYDIS_SONAME, "libzydis-dev", ZYDIS_CALLS);

enum {
    LONGEST = ZYDIS_MAX_INSTRUCTION_LENGTH,
    LOOK_BACK = 5, /* instructions, the trapping one included */
    CARRY = 1 << 0,
    PARITY = 1 << 2,
    ZERO = 1 << 6,
    SIGN = 1 << 7,
    OVERFLOW = 1 << 11,
};

struct decoded {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Where the last few instructions start, the latest first; -1 where there are no more. */
struct history {
    int starts[LOOK_BACK];
};

bool ct_x86_load(struct ct_error *err)
{
    return ct_library_load(&zydis_library, err);
}

static bool decode_at(const struct ct_code *code, int start, struct decoded *decoded)
{
    bool is_32 = code->machine == EM_386;
    ZydisDecoder decoder;
    zydis.ZydisDecoderInit(&decoder,
                           is_32 ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
                           is_32 ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    return start >= 0 && ZYAN_SUCCESS(zydis.ZydisDecoderDecodeFull(
                             &decoder, code->bytes + start, code->size - (size_t)start,
                             &decoded->is, decoded->operands));
}

/* Whether decoding from start lands on code->at. */
static bool sweep(const struct ct_code *code, int start, struct history *history)
{
    memset(history, -1, sizeof *history);
    for (struct decoded decoded; start < (int)code->at;) {
        if (!decode_at(code, start, &decoded)) {
            memset(history, -1, sizeof *history);
            start++;
            continue;
        }
        memmove(history->starts + 1, history->starts, sizeof *history - sizeof start);
        history->starts[0] = start;
        start += decoded.is.length;
    }
    return start == (int)code->at && history->starts[0] >= 0;
}

/* x86 cannot be decoded backwards, but falls into step within a few instructions of any start. One
 * of fifteen consecutive bytes is a true start, so if all of them agree, they are right. */
static bool find_history(const struct ct_code *code, struct history *agreed)
{
    bool has_one = false;
    int starts = code->at > 4 * (size_t)LONGEST ? LONGEST : 1;
    for (int start = 0; start < starts; start++) {
        struct history history;
        if (!sweep(code, start, &history))
            continue;
        if (has_one && history.starts[0] != agreed->starts[0])
            return false;
        *agreed = history;
        has_one = true;
    }
    return has_one;
}

/* -1 unless it is a general register. */
static int8_t number_of(ZydisRegister name)
{
    ZydisRegister whole = zydis.ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return (int8_t)(whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
                        ? (int)whole - ZYDIS_REGISTER_RAX
                        : -1);
}

static bool read_operand(const ZydisDecodedOperand *operand, struct ct_x86_operand *source)
{
    *source = (struct ct_x86_operand){ .number = -1 };
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        source->constant = operand->imm.value.u;
        return true;
    }
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    ZydisRegister name = operand->reg.value;
    source->number = number_of(name);
    source->shift = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
    return source->number >= 0;
}

static uint32_t registers_written(const struct decoded *decoded)
{
    uint32_t written = 0;
    for (int i = 0; i < decoded->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        bool is_written = operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                          operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        int8_t number = is_written ? number_of(operand->reg.value) : (int8_t)-1;
        if (number >= 0)
            written |= 1U << number;
    }
    return written;
}

/* xchg and xadd overwrite the register that they stored. Just before, a compiler has usually
 * filled it with a constant, or from a register that still holds the same. */
static bool recover_source(const struct ct_code *code, const struct history *history,
                           const struct decoded *store, struct ct_x86_operand *source)
{
    uint32_t overwritten = registers_written(store);
    struct decoded earlier;
    for (int i = 1; i < LOOK_BACK && decode_at(code, history->starts[i], &earlier); i++) {
        if (earlier.is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE || source->shift)
            return false;
        uint32_t written = registers_written(&earlier);
        overwritten |= written;
        if (!(written & 1U << source->number))
            continue;

        const ZydisDecodedOperand *to = &earlier.operands[0], *from = &earlier.operands[1];
        bool clears = earlier.is.mnemonic == ZYDIS_MNEMONIC_XOR &&
                      from->type == ZYDIS_OPERAND_TYPE_REGISTER && from->reg.value == to->reg.value;
        if ((earlier.is.mnemonic != ZYDIS_MNEMONIC_MOV && !clears) || to->size < 32 ||
            !read_operand(from, source))
            return false;
        if (clears)
            *source = (struct ct_x86_operand){ .number = -1 };
        source->constant &= ct_low_bits(to->size);
        return source->number < 0 ||
               (!(overwritten & 1U << source->number) && to->size >= store->is.operand_width);
    }
    return false;
}

static void locate(const struct decoded *decoded, const ZydisDecodedOperand *memory, uint64_t pc,
                   struct ct_x86_instruction *instruction)
{
    bool is_relative = memory->mem.base == ZYDIS_REGISTER_RIP;
    instruction->base = number_of(memory->mem.base);
    instruction->index = number_of(memory->mem.index);
    instruction->scale = memory->mem.scale;
    instruction->address_bits = decoded->is.address_width;
    instruction->displacement = (uint64_t)memory->mem.disp.value + (is_relative ? pc : 0);

    uint32_t used = (instruction->base < 0 ? 0 : 1U << instruction->base) |
                    (instruction->index < 0 ? 0 : 1U << instruction->index);
    bool is_known = !(used & registers_written(decoded)) && memory->size <= 64 &&
                    memory->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
                    memory->mem.segment != ZYDIS_REGISTER_FS &&
                    memory->mem.segment != ZYDIS_REGISTER_GS;
    instruction->effect.size = is_known ? (uint8_t)(memory->size / 8) : 0;
}

static enum ct_operation operation_of(const struct decoded *decoded, bool writes,
                                      struct ct_x86_instruction *instruction)
{
    const ZydisDecodedOperand *other =
        &decoded->operands[decoded->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY];
    bool has_source =
        decoded->is.operand_count_visible == 2 && read_operand(other, &instruction->source);
    ZydisMnemonic mnemonic = decoded->is.mnemonic;
    instruction->swaps_bytes = mnemonic == ZYDIS_MNEMONIC_MOVBE;
    instruction->negates = mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_DEC;
    instruction->compares = mnemonic == ZYDIS_MNEMONIC_CMPXCHG ||
                            mnemonic == ZYDIS_MNEMONIC_CMPXCHG8B ||
                            mnemonic == ZYDIS_MNEMONIC_CMPXCHG16B;
    if (decoded->is.meta.category == ZYDIS_CATEGORY_SETCC) {
        instruction->condition = (int8_t)(decoded->is.opcode & 0xf);
        return CT_OP_SET;
    }

    enum ct_operation operation = CT_OP_UNKNOWN;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVNTI:
    case ZYDIS_MNEMONIC_MOVBE:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_XCHG:
    case ZYDIS_MNEMONIC_CMPXCHG:
        return has_source ? CT_OP_SET : writes ? CT_OP_UNKNOWN : CT_OP_KEEP;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        instruction->source.constant = 1;
        return CT_OP_ADD;
    case ZYDIS_MNEMONIC_NOT:
        instruction->source.constant = UINT64_MAX;
        return CT_OP_XOR;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_XADD:
        operation = CT_OP_ADD;
        break;
    case ZYDIS_MNEMONIC_AND:
        operation = CT_OP_AND;
        break;
    case ZYDIS_MNEMONIC_OR:
        operation = CT_OP_OR;
        break;
    case ZYDIS_MNEMONIC_XOR:
        operation = CT_OP_XOR;
        break;
    default:
        break;
    }
    return !writes ? CT_OP_KEEP : has_source ? operation : CT_OP_UNKNOWN;
}

struct ct_x86_instruction ct_x86_decode(const struct ct_code *code, uint64_t pc)
{
    struct ct_x86_instruction instruction = { .source.number = -1, .condition = -1 };
    struct history history;
    struct decoded decoded;
    /* A string instruction traps part of the way through, with pc still on it. */
    if ((decode_at(code, (int)code->at, &decoded) &&
         decoded.is.meta.category == ZYDIS_CATEGORY_STRINGOP) ||
        !find_history(code, &history) || !decode_at(code, history.starts[0], &decoded))
        return instruction;

    const ZydisDecodedOperand *memory = NULL;
    for (int i = 0; i < decoded.is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        if (memory)
            return instruction;
        memory = operand;
    }
    /* After a jump or call through memory, pc is far from the instruction that trapped. */
    if (!memory || decoded.is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
        decoded.is.mnemonic == ZYDIS_MNEMONIC_NOP)
        return instruction;

    struct ct_effect *effect = &instruction.effect;
    bool writes = memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    effect->kinds =
        (uint8_t)((writes ? CT_ACCESS_WRITE : 0) |
                  (memory->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? CT_ACCESS_READ : 0));
    effect->operation = (uint8_t)operation_of(&decoded, writes, &instruction);
    locate(&decoded, memory, pc, &instruction);
    effect->is_guess =
        decoded.is.mnemonic == ZYDIS_MNEMONIC_XCHG || decoded.is.mnemonic == ZYDIS_MNEMONIC_XADD;
    if (effect->is_guess && instruction.source.number >= 0 &&
        !recover_source(code, &history, &decoded, &instruction.source))
        effect->operation = CT_OP_UNKNOWN;
    return instruction;
}

bool ct_x86_holds(int condition, uint64_t flags)
{
    bool is_less = !(flags & SIGN) != !(flags & OVERFLOW);
    const bool tests[] = {
        flags & OVERFLOW, flags & CARRY,  flags & ZERO, flags & (CARRY | ZERO),
        flags & SIGN,     flags & PARITY, is_less,      is_less || flags & ZERO
    };
    return tests[condition >> 1] != (condition & 1);
}

struct ct_effect ct_x86_effect(const struct ct_x86_instruction *instruction,
                               const struct ct_x86_registers *registers)
{
    struct ct_effect effect = instruction->effect;
    struct ct_x86_operand source = instruction->source;
    /* A cmpxchg that fails traps as a write, but only loads what it found into rax. */
    if (instruction->compares && !(registers->flags & ZERO)) {
        effect.kinds = CT_ACCESS_READ;
        effect.operation = effect.operation == CT_OP_SET ? CT_OP_SET : CT_OP_KEEP;
        source = (struct ct_x86_operand){ .number = 0 };
    }
    if (!effect.size)
        return effect;

    const uint64_t *general = registers->general;
    effect.address =
        instruction->displacement + (instruction->base < 0 ? 0 : general[instruction->base]) +
        (instruction->index < 0 ? 0 : general[instruction->index] * instruction->scale);
    effect.address &= ct_low_bits(instruction->address_bits);

    uint64_t operand = source.number < 0 ? source.constant : general[source.number] >> source.shift;
    if (instruction->condition >= 0)
        operand = ct_x86_holds(instruction->condition, registers->flags);
    if (instruction->swaps_bytes)
        operand = __builtin_bswap64(operand) >> (64 - 8 * effect.size);
    ct_effect_put(&effect, 0, instruction->negates ? -operand : operand);
    return effect;
}

/* ---- Where control goes ---- */

static void read_jump(const struct decoded *decoded, uint64_t address, struct ct_code_step *step)
{
    const ZydisDecodedInstruction *is = &decoded->is;
    const ZydisDecodedOperand *operand = decoded->operands;
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        step->flow = CT_FLOW_JUMP;
        step->destination = address + is->length + operand->imm.value.u;
        step->is_simulated = true;
    } else if (is->attributes & ZYDIS_ATTRIB_HAS_NOTRACK) {
        step->flow = CT_FLOW_ON; /* only a switch's table is trusted so */
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        step->flow = CT_FLOW_JUMP_REGISTER;
        step->target = number_of(operand->reg.value);
    } else {
        step->flow = CT_FLOW_JUMP_MEMORY;
        step->destination = operand->mem.base ? 0 : (uint64_t)operand->mem.disp.value;
    }
    if (is->meta.category != ZYDIS_CATEGORY_COND_BR)
        return;
    /* Unlike loop and jrcxz, a jcc has its condition in its opcode. */
    step->condition = (int8_t)(is->opcode & 15);
    step->refuses_probe |= is->opcode >> 4 != 7 && is->opcode >> 4 != 8;
}

struct ct_code_step ct_x86_step(const uint8_t *bytes, size_t size, uint64_t address)
{
    /* Those that is_prefix_bad() in the kernel's arch/x86/kernel/uprobes.c turns down. */
    static const uint8_t bad_prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };
    struct ct_code code = { .size = CT_MIN(size, LONGEST), .machine = EM_X86_64 };
    struct ct_code_step step = { .condition = CT_ALWAYS_TAKEN, .target = CT_NO_REGISTER };
    struct decoded decoded;
    const ZydisDecodedInstruction *is = &decoded.is;
    memcpy(code.bytes, bytes, code.size);
    if (!decode_at(&code, 0, &decoded))
        return step;
    step.length = is->length;
    step.is_simulated = (is->mnemonic == ZYDIS_MNEMONIC_PUSH && is->opcode >> 3 == 0x50 >> 3) ||
                        is->opcode == 0xe8 || is->mnemonic == ZYDIS_MNEMONIC_NOP;
    step.refuses_probe = is->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
                         is->meta.category == ZYDIS_CATEGORY_INTERRUPT ||
                         is->mnemonic == ZYDIS_MNEMONIC_HLT;
    for (size_t i = 0; i < is->raw.prefix_count; i++)
        step.refuses_probe |=
            memchr(bad_prefixes, is->raw.prefixes[i].value, sizeof bad_prefixes) != NULL;
    step.refuses_probe |= is->mnemonic == ZYDIS_MNEMONIC_ENDBR64; /* the push after it is cheaper */
    if (is->meta.category == ZYDIS_CATEGORY_RET)
        step.flow = CT_FLOW_RETURN;
    else if (is->mnemonic == ZYDIS_MNEMONIC_JMP ||
             (is->meta.category == ZYDIS_CATEGORY_COND_BR &&
              is->mnemonic != ZYDIS_MNEMONIC_XBEGIN && is->mnemonic != ZYDIS_MNEMONIC_XEND))
        read_jump(&decoded, address, &step);
    return step;
}
