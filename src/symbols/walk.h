/* Passing over the entries of a module's debug information, a unit at a time. */
#pragma once

#include "symbols/module.h"

/* How far a pass over the units has come. Zeroed is the start. */
struct ct_unit_cursor {
    Dwarf_CU *at;
    Dwarf_Die unit;    /* has the lines */
    Dwarf_Die entries; /* has the rest: the same unit, or its split half */
    bool takes_shared; /* it goes on into the file that dwz shares between modules */
    bool is_in_shared, is_done;
};

bool ct_module_next_unit(struct ct_module *module, struct ct_unit_cursor *cursor);

enum ct_depth {
    CT_FILE_SCOPE,
    CT_INSIDE_FUNCTIONS,
};

/* A function or a class at file scope, and the child of its unit that holds it. */
struct ct_interior {
    Dwarf_Die die, outer;
};

typedef CT_VEC(struct ct_interior) ct_interiors;

struct ct_walk {
    enum ct_depth depth; /* of the entries to visit */
    /* Returns true to end the walk. */
    bool (*visit)(struct ct_walk *walk, Dwarf_Die *die, int tag);
    /* Unless NULL, functions and classes are not entered, but appended here for a later walk. */
    ct_interiors *postponed;
    Dwarf_Die outer; /* the child of the unit that the walk is in */
};

/* Both are true if visit() ended the walk. */
bool ct_walk_unit(struct ct_walk *walk, Dwarf_Die *unit);
bool ct_walk_interior(struct ct_walk *walk, struct ct_interior interior);
