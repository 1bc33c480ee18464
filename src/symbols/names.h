/* Names with their namespaces, classes and functions before them. */
#pragma once

#include "symbols/module.h"

/* "space::Class::name" or "function::name", for the caller to free. outer may be NULL; if it is the
 * child of the unit that holds die, it shortens the search. */
char *ct_die_qualified_name(struct ct_module *module, Dwarf_Die *die, Dwarf_Die *outer);
void ct_scope_index_free(struct ct_scope_index *index);

/* The last component of a qualified name. */
const char *ct_name_base(const char *qualified);
/* So many of a path's last components. */
const char *ct_path_tail(const char *path, int components);
/* Whether typed is the whole of a qualified name or of a path, or its last components. */
bool ct_name_ends_with(const char *qualified, const char *typed);
bool ct_path_ends_with(const char *path, const char *typed);
