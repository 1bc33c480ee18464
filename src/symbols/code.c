#include "symbols/code.h"

#include "symbols/names.h"
#include "symbols/walk.h"

#include <inttypes.h>

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;    /* has the lines */
    Dwarf_Die entries; /* has the functions: the same unit, or its split half */
};

/* libdw finds a unit only through .debug_aranges, which clang and rustc may leave out. */
struct ct_unit_index {
    CT_VEC(struct unit_range) ranges; /* by address */
};

void ct_unit_index_free(struct ct_unit_index *index)
{
    if (index)
        ct_vec_free(&index->ranges);
    free(index);
}

static int range_order(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    return ct_order(a->start, b->start);
}

static int range_holds(const void *key, const void *element)
{
    const uint64_t *address = key;
    const struct unit_range *range = element;
    return *address < range->start ? -1 : *address >= range->end;
}

static struct ct_unit_index *index_units(struct ct_module *module)
{
    struct ct_unit_index *index = ct_new(struct ct_unit_index);
    for (struct ct_unit_cursor cursor = { 0 }; ct_module_next_unit(module, &cursor);) {
        struct unit_range range = { .unit = cursor.unit, .entries = cursor.entries };
        Dwarf_Addr base;
        /* Code that the linker discarded is left at address 0. */
        for (ptrdiff_t at = 0;
             (at = ct_dw.dwarf_ranges(&range.unit, at, &base, &range.start, &range.end)) > 0;)
            if (range.start > 1 && range.end > range.start)
                ct_push(&index->ranges, range);
    }
    ct_sort(&index->ranges, range_order);
    return index;
}

/* Finds the innermost inlined call that holds address. True once a function or block holds it. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, Dwarf_Die *inlined, int depth)
{
    if (depth > CT_MAX_NESTING)
        return false;
    ct_each_child(child, scope) {
        int tag = ct_dw.dwarf_tag(child);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                       tag == DW_TAG_inlined_subroutine;
        if (tag == DW_TAG_namespace && find_inlined(child, address, inlined, depth + 1))
            return true;
        if (!is_code || ct_dw.dwarf_haspc(child, address) != 1)
            continue;
        if (tag == DW_TAG_inlined_subroutine)
            *inlined = *child;
        find_inlined(child, address, inlined, depth + 1);
        return true;
    }
    return false;
}

static struct unit_range *unit_at(struct ct_module *module, uint64_t address)
{
    if (!module->units)
        module->units = index_units(module);
    if (!module->units->ranges.count)
        return NULL;
    return bsearch(&address, module->units->ranges.at, module->units->ranges.count,
                   sizeof(struct unit_range), range_holds);
}

const char *ct_module_line_at(struct ct_module *module, uint64_t address, int *number)
{
    struct unit_range *range = unit_at(module, address);
    Dwarf_Line *line = range ? ct_dw.dwarf_getsrc_die(&range->unit, address) : NULL;
    return line && ct_dw.dwarf_lineno(line, number) == 0 ? ct_dw.dwarf_linesrc(line, NULL, NULL)
                                                         : NULL;
}

const char *ct_module_unit_at(struct ct_module *module, uint64_t address)
{
    struct unit_range *range = unit_at(module, address);
    return range ? ct_dw.dwarf_diename(&range->entries) : NULL;
}

/* The function that an x86-64 PLT stub leads to, from the slot through which it jumps. */
static const char *stub_target(struct ct_module *module, uint64_t address)
{
    uint8_t stub[16];
    uint64_t start = address - address % sizeof stub;
    if (module->machine != EM_X86_64 ||
        ct_module_read(module, start, stub, sizeof stub) != sizeof stub)
        return NULL;
    size_t at = memcmp(stub, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4; /* endbr64 */
    at += stub[at] == 0xf2;                                  /* bnd */
    int32_t distance;
    memcpy(&distance, stub + at + 2, sizeof distance);
    bool jumps = stub[at] == 0xff && stub[at + 1] == 0x25;
    return jumps ? ct_module_slot_name(module, start + at + 6 + (uint64_t)distance) : NULL;
}

char *ct_module_function_at(struct ct_module *module, uint64_t address)
{
    const struct ct_symbol *symbol = ct_module_symbol_at(module, address, STT_FUNC);
    if (symbol)
        return ct_symbol_plain_name(symbol);
    struct ct_symbol target = { stub_target(module, address), .type = STT_FUNC };
    char *plain = target.name ? ct_symbol_plain_name(&target) : NULL;
    char *name = plain ? ct_format("%s@plt", plain) : NULL;
    free(plain);
    return name;
}

static char *describe_from_dwarf(struct ct_module *module, uint64_t address,
                                 struct ct_code_name *name)
{
    struct unit_range *range = unit_at(module, address);
    if (!range)
        return NULL;
    const char *path = ct_or(ct_module_line_at(module, address, &name->line), "");
    size_t excess = CT_MAX(strlen(path) + 1, sizeof name->file) - sizeof name->file;
    snprintf(name->file, sizeof name->file, "%s", path + excess);
    Dwarf_Die inlined = { 0 };
    find_inlined(&range->entries, address, &inlined, 0);
    return inlined.addr ? ct_die_qualified_name(module, &inlined, NULL) : NULL;
}

void ct_module_describe(struct ct_module *module, uint64_t address, struct ct_code_name *name)
{
    *name = (struct ct_code_name){ 0 };
    char *function = describe_from_dwarf(module, address, name);
    if (!function)
        function = ct_module_function_at(module, address);
    if (!function)
        function = ct_format("%s+0x%" PRIx64, ct_module_name(module), address);
    snprintf(name->function, sizeof name->function, "%s", function);
    snprintf(name->module, sizeof name->module, "%s", ct_module_name(module));
    free(function);
}
