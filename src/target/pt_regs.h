/* The words of x86-64's struct pt_regs, with which the context of a BPF program begins. */
#pragma once

/* clang-format off */
enum {
    PT_R15, PT_R14, PT_R13, PT_R12, PT_BP, PT_BX, PT_R11, PT_R10, PT_R9, PT_R8,
    PT_AX, PT_CX, PT_DX, PT_SI, PT_DI, PT_IP = 16, PT_FLAGS = 18, PT_SP,
};

/* Those of the general registers, by their numbers in an instruction. */
#define PT_GENERAL { \
    PT_AX, PT_CX, PT_DX, PT_BX, PT_SP, PT_BP, PT_SI, PT_DI, \
    PT_R8, PT_R9, PT_R10, PT_R11, PT_R12, PT_R13, PT_R14, PT_R15, \
}
/* clang-format on */
