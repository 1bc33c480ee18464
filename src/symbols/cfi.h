/* How to get from a function's frame to its caller's, from the module's call frame information. */
#pragma once

#include "symbols/module.h"

enum ct_cfi_base {
    CT_CFI_UNKNOWN,
    CT_CFI_UNCHANGED, /* it is still in its register */
    CT_CFI_NOTHING,   /* there is no caller */
    CT_CFI_CFA,
    CT_CFI_SP,
    CT_CFI_FP,
};

struct ct_cfi_place {
    int32_t offset;
    uint8_t base; /* enum ct_cfi_base */
};

/* Finding callers takes only three registers, so a rule is small enough to keep for each address.
 */
struct ct_cfi_rule {
    struct ct_cfi_place cfa;                           /* the caller's stack pointer */
    struct ct_cfi_place return_address, frame_pointer; /* where they were saved */
    bool loads_cfa;                                    /* cfa is where it was saved, too */
    bool is_signal;                                    /* the caller was interrupted, not calling */
    bool has_record; /* the frame pointer leads to the caller's, and to the return address */
};

/* The rule of code that keeps a frame pointer. */
#define CT_CFI_BY_FRAME_POINTER \
    ((struct ct_cfi_rule){      \
        { 16, CT_CFI_FP }, { -8, CT_CFI_CFA }, { -16, CT_CFI_CFA }, .has_record = true })

/* False if the module says nothing of the address, or is for neither x86-64 nor arm64. */
bool ct_module_cfi_rule(struct ct_module *module, uint64_t address, struct ct_cfi_rule *rule);
