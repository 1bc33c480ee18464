#include "symbols/walk.h"

bool ct_module_next_unit(struct ct_module *module, struct ct_unit_cursor *cursor)
{
    while (!cursor->is_done) {
        Dwarf *dwarf =
            cursor->is_in_shared ? module->shared_debug_file.dwarf : ct_module_dwarf(module);
        uint8_t type;
        if (dwarf && ct_dw.dwarf_get_units(dwarf, cursor->at, &cursor->at, NULL, &type,
                                           &cursor->unit, &cursor->entries) == 0) {
            bool is_split = type == DW_UT_skeleton;
            module->lacks_split_units |= is_split && !cursor->entries.addr;
            if (!is_split || !cursor->entries.addr)
                cursor->entries = cursor->unit;
            return true;
        }
        *cursor = (struct ct_unit_cursor){ .is_in_shared = true, .is_done = !cursor->takes_shared };
    }
    return false;
}

static bool is_c(Dwarf_Die *unit)
{
    uint64_t language = ct_die_number(unit, DW_AT_language, 0);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

struct position {
    bool has_classes; /* C's structs declare no types, statics or functions */
    bool is_in_function;
    int nesting;
};

static bool walk_scope(struct ct_walk *walk, Dwarf_Die *scope, struct position at)
{
    if (at.nesting > CT_MAX_NESTING)
        return false;
    bool wants_functions = walk->depth == CT_INSIDE_FUNCTIONS;
    ct_each_child(die, scope) {
        int tag = ct_dw.dwarf_tag(die);
        if (at.nesting == 0)
            walk->outer = *die;
        if (at.is_in_function == wants_functions && walk->visit(walk, die, tag))
            return true;
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
        bool is_class =
            at.has_classes && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type);
        bool enters =
            is_code ? wants_functions : is_class || tag == DW_TAG_namespace || tag == DW_TAG_module;
        struct position inner = { at.has_classes, at.is_in_function || is_code, at.nesting + 1 };
        if (walk->postponed && (is_code || is_class))
            ct_push(walk->postponed, (struct ct_interior){ *die, walk->outer });
        else if (enters && walk_scope(walk, die, inner))
            return true;
    }
    return false;
}

bool ct_walk_unit(struct ct_walk *walk, Dwarf_Die *unit)
{
    return walk_scope(walk, unit, (struct position){ .has_classes = !is_c(unit) });
}

bool ct_walk_interior(struct ct_walk *walk, struct ct_interior interior)
{
    bool is_function = ct_dw.dwarf_tag(&interior.die) == DW_TAG_subprogram;
    walk->outer = interior.outer;
    return walk_scope(walk, &interior.die, (struct position){ true, is_function, 1 });
}
