/* Finding an entry of the debug information by its name. */
#pragma once

#include "symbols/walk.h"

/* Reads through the module for the first entry that accept() takes, and whose name ends so. */
bool ct_module_find_entry(struct ct_module *module, enum ct_depth depth, const char *name,
                          bool (*accept)(Dwarf_Die *die), Dwarf_Die *found);

/* Whether it is a struct, class, union or enum with its members. */
bool ct_die_defines_type(Dwarf_Die *die);
/* Moves from a type that is only declared to its definition, if the module has one. */
void ct_module_complete_type(struct ct_module *module, Dwarf_Die *type);
void ct_type_index_free(struct ct_type_index *index);
