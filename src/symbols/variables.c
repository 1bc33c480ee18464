#include "symbols/variables.h"

#include "symbols/names.h"

struct ct_variable_index {
    struct ct_walk walk;
    struct ct_unit_cursor cursor;
    ct_interiors interiors; /* of the units read so far */
    size_t interiors_read;
    CT_VEC(struct ct_variable) depths[CT_INSIDE_FUNCTIONS + 1];
};

static bool read_address(Dwarf_Attribute *location, Dwarf_Op *op, uint64_t *address)
{
    Dwarf_Attribute indexed;
    *address = op->number;
    return op->atom == DW_OP_addr ||
           ((op->atom == DW_OP_addrx || op->atom == DW_OP_GNU_addr_index) &&
            ct_dw.dwarf_getlocation_attr(location, op, &indexed) == 0 &&
            ct_dw.dwarf_formaddr(&indexed, address) == 0);
}

static enum ct_storage find_storage(Dwarf_Die *die, bool is_in_function, uint64_t *address)
{
    enum ct_storage elsewhere = is_in_function ? CT_STORAGE_LOCAL : CT_STORAGE_OPTIMISED;
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    if (!ct_dw.dwarf_attr(die, DW_AT_location, &location))
        return !is_in_function && ct_dw.dwarf_hasattr(die, DW_AT_const_value) ? CT_STORAGE_CONSTANT
                                                                              : elsewhere;
    /* libdw keeps each location that it decodes, and nearly all are those of locals. */
    Dwarf_Block encoded;
    if (ct_dw.dwarf_formblock(&location, &encoded) != 0 || !encoded.length ||
        *encoded.data == DW_OP_fbreg || ct_dw.dwarf_getlocation(&location, &ops, &count) != 0 ||
        count == 0)
        return elsewhere;
    uint8_t last = ops[count - 1].atom;
    if (last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address)
        return CT_STORAGE_THREAD;
    if (!read_address(&location, ops, address))
        return elsewhere;
    /* LLVM merges neighbouring variables on Arm. */
    if (count == 2 && last == DW_OP_plus_uconst)
        *address += ops[1].number;
    else if (count > 1)
        return elsewhere;
    /* What the linker discarded is left at 0, or at -1. */
    bool is_discarded = *address == 0 || *address == UINT64_MAX || *address == UINT32_MAX;
    return is_discarded ? CT_STORAGE_OPTIMISED : CT_STORAGE_FIXED;
}

static bool index_entry(struct ct_walk *walk, Dwarf_Die *die, int tag)
{
    if (tag != DW_TAG_variable)
        return false;
    struct ct_variable variable = { .die = *die, .outer = walk->outer };
    variable.storage = find_storage(die, walk->depth == CT_INSIDE_FUNCTIONS, &variable.address);
    if (variable.storage == CT_STORAGE_LOCAL || ct_dw.dwarf_hasattr(die, DW_AT_declaration) ||
        !(variable.base_name = ct_dw.dwarf_diename(die)))
        return false;
    variable.is_external = ct_dw.dwarf_hasattr_integrate(die, DW_AT_external);
    ct_push(&ct_container_of(walk, struct ct_variable_index, walk)->depths[walk->depth], variable);
    return false;
}

/* Reads one more unit's file scope, or one more function. False at the end. */
static bool index_more(struct ct_module *module, enum ct_depth depth)
{
    struct ct_variable_index *index = module->variables;
    if (depth == CT_INSIDE_FUNCTIONS && index->interiors_read < index->interiors.count) {
        index->walk = (struct ct_walk){ CT_INSIDE_FUNCTIONS, .visit = index_entry };
        ct_walk_interior(&index->walk, index->interiors.at[index->interiors_read++]);
        return true;
    }
    if (!ct_module_next_unit(module, &index->cursor))
        return false;
    index->walk = (struct ct_walk){ CT_FILE_SCOPE, index_entry, .postponed = &index->interiors };
    ct_walk_unit(&index->walk, &index->cursor.entries);
    return true;
}

struct ct_variable *ct_module_variable(struct ct_module *module, enum ct_depth depth, size_t n)
{
    if (!module->variables)
        module->variables = ct_new(struct ct_variable_index);
    while (n >= module->variables->depths[depth].count)
        if (!index_more(module, depth))
            return NULL;
    return &module->variables->depths[depth].at[n];
}

void ct_variable_index_free(struct ct_variable_index *index)
{
    if (!index)
        return;
    for (size_t i = 0; i < CT_COUNT(index->depths); i++) {
        ct_each(variable, &index->depths[i])
            free(variable->name);
        ct_vec_free(&index->depths[i]);
    }
    ct_vec_free(&index->interiors);
    free(index);
}

const char *ct_variable_name(struct ct_module *module, struct ct_variable *variable)
{
    if (!variable->name)
        variable->name = ct_die_qualified_name(module, &variable->die, &variable->outer);
    return variable->name;
}

/* After link-time optimisation only the origin knows its source file. */
static bool source_unit(struct ct_variable *variable, Dwarf_Die *unit)
{
    Dwarf_Die die = variable->die;
    ct_die_follow(&variable->die, DW_AT_abstract_origin, &die);
    return ct_dw.dwarf_diecu(&die, unit, NULL, NULL);
}

const char *ct_variable_unit(struct ct_variable *variable)
{
    Dwarf_Die unit;
    return source_unit(variable, &unit) ? ct_or(ct_dw.dwarf_diename(&unit), "") : "";
}

bool ct_variable_is_from(struct ct_variable *variable, const char *file)
{
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count, index = ct_die_number(&variable->die, DW_AT_decl_file, SIZE_MAX);
    return ct_path_ends_with(ct_variable_unit(variable), file) ||
           (source_unit(variable, &unit) && ct_dw.dwarf_getsrcfiles(&unit, &files, &count) == 0 &&
            index < count &&
            ct_path_ends_with(ct_dw.dwarf_filesrc(files, index, NULL, NULL), file));
}
