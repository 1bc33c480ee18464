/*
 * The variables in a module's debug information. They are indexed a unit at a time, and those at
 * file scope before those inside functions, so that a search reads no more than it must.
 */
#pragma once

#include "symbols/walk.h"

enum ct_storage {
    CT_STORAGE_FIXED, /* the only kind that can be watched */
    CT_STORAGE_THREAD,
    CT_STORAGE_OPTIMISED,
    CT_STORAGE_CONSTANT,
    CT_STORAGE_LOCAL,
};

struct ct_variable {
    const char *base_name;
    char *name; /* qualified; filled in by ct_variable_name */
    Dwarf_Die die, outer;
    uint64_t address;
    enum ct_storage storage;
    bool is_external;
};

/* The module's nth variable at that depth, or NULL after the last. Valid until the next call. */
struct ct_variable *ct_module_variable(struct ct_module *module, enum ct_depth depth, size_t n);
const char *ct_variable_name(struct ct_module *module, struct ct_variable *variable);
/* The source file that was compiled, or "". */
const char *ct_variable_unit(struct ct_variable *variable);
/* Whether that source file, or the header that declares the variable, ends in these components. */
bool ct_variable_is_from(struct ct_variable *variable, const char *file);

void ct_variable_index_free(struct ct_variable_index *index);
