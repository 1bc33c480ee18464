/* The names of code that has no ELF file: the kernel's, and a JIT compiler's. Zeroed is empty. */
#pragma once

#include "base/extents.h"

typedef CT_VEC(char) ct_name_pool;

struct ct_kernel_symbols {
    CT_VEC(struct ct_kernel_symbol) all; /* by address */
    ct_name_pool names;
    uint64_t start; /* of the kernel's code; 0 if it hides its addresses */
};

/* Reads /proc/kallsyms. */
void ct_kernel_symbols_read(struct ct_kernel_symbols *symbols, const char *path);
void ct_kernel_symbols_fini(struct ct_kernel_symbols *symbols);
/* NULL if no symbol holds the address. */
const char *ct_kernel_symbol_at(const struct ct_kernel_symbols *symbols, uint64_t address);

struct ct_jit_symbols {
    ct_extents extents; /* an id is where the name starts in `names` */
    ct_name_pool names;
};

/* Reads the whole lines that a perf-PID.map has gained. A later line replaces those it overlaps. */
void ct_jit_symbols_read(struct ct_jit_symbols *symbols, FILE *file);
void ct_jit_symbols_fini(struct ct_jit_symbols *symbols);
/* NULL if no symbol holds the address. It lasts until the next read. */
const char *ct_jit_symbol_at(const struct ct_jit_symbols *symbols, uint64_t address);
