/* Words for writing a BPF program. They are short, so only the files that do so include this. */
#pragma once

#include "target/bpf.h"

/* A call takes its arguments from R1 on, returns in R0, and keeps those from 6 on. */
enum {
    R0,
    R1,
    R2,
    R3,
    R4,
    CONTEXT = 6,
    RECORD = 8,
    FRAME = 10
};

#define INSTRUCTION(code, to, from, offset, constant) \
    ((struct bpf_insn){ code, to, from, (int16_t)(offset), (int32_t)(constant) })
#define WITH(operation, to, constant) INSTRUCTION(BPF_ALU64 | (operation), to, 0, 0, constant)
#define WITH_REGISTER(operation, to, from) \
    INSTRUCTION(BPF_ALU64 | (operation) | BPF_X, to, from, 0, 0)
#define SET(to, constant) WITH(BPF_MOV, to, constant)
#define SET_WIDE(to, meaning, constant)                               \
    INSTRUCTION(BPF_LD | BPF_DW | BPF_IMM, to, meaning, 0, constant), \
        INSTRUCTION(0, 0, 0, 0, (uint64_t)(constant) >> 32)
#define COPY(to, from) WITH_REGISTER(BPF_MOV, to, from)
#define POINT(to, base, offset) COPY(to, base), WITH(BPF_ADD, to, offset)
#define LOAD(width, to, base, offset) INSTRUCTION(BPF_LDX | BPF_MEM | (width), to, base, offset, 0)
#define STORE(width, base, offset, from) \
    INSTRUCTION(BPF_STX | BPF_MEM | (width), base, from, offset, 0)
#define FETCH_ADD(width, base, offset, value) \
    INSTRUCTION(BPF_STX | BPF_ATOMIC | (width), base, value, offset, BPF_ADD | BPF_FETCH)
#define SKIP_IF(test, left, constant, count) INSTRUCTION(BPF_JMP | (test), left, 0, count, constant)
#define CALL(helper) INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
/* Two instructions. 0 tells perf that the trap has been dealt with. */
#define RETURN SET(R0, 0), INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

#define EMIT(code, ...)                                    \
    do {                                                   \
        const struct bpf_insn emitted[] = { __VA_ARGS__ }; \
        ct_append(code, emitted, CT_COUNT(emitted));       \
    } while (0)

/* Stores the thread's id, and then its process's, at an offset from RECORD. */
void ct_bpf_emit_thread(ct_bpf_code *code, const struct stat *namespace, int offset);
