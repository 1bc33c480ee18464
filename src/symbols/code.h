/* From an address in code to its function and line. */
#pragma once

#include "base/base.h"

struct ct_module;
struct ct_unit_index;

struct ct_code_name {
    char function[256]; /* "module+0x1234" if there is no symbol */
    char module[64];    /* "" if it is in none */
    char file[256];     /* "" if unknown */
    int line;
};

/* Inlined code is named for the function that it was written in, so that function and line agree.
 */
void ct_module_describe(struct ct_module *module, uint64_t address, struct ct_code_name *name);

/* The parts of that, each NULL if unknown. The function is the one that the code was compiled into,
 * for the caller to free, and the unit is the source file that was compiled. */
char *ct_module_function_at(struct ct_module *module, uint64_t address);
const char *ct_module_line_at(struct ct_module *module, uint64_t address, int *number);
const char *ct_module_unit_at(struct ct_module *module, uint64_t address);

void ct_unit_index_free(struct ct_unit_index *index);
