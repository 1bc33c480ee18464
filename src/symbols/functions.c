#include "symbols/functions.h"

#include "base/map.h"
#include "symbols/code.h"
#include "symbols/names.h"
#include "symbols/walk.h"

static bool is_in_place(struct ct_module *module, const struct ct_area *area,
                        const struct ct_symbol *symbol)
{
    int line;
    return ct_area_has_path(area, module->path) || ct_area_has_path(area, symbol->file) ||
           (ct_module_dwarf_is_cheap(module) &&
            (ct_area_has_path(area, ct_module_unit_at(module, symbol->address)) ||
             ct_area_has_path(area, ct_module_line_at(module, symbol->address, &line))));
}

/* The demangler drops a suffix, but f.part.0 is half of f, and must not pass for all of it. */
static char *name_of(const struct ct_symbol *symbol)
{
    static const char *const copies[] = { ".isra.", ".constprop.", ".lto_priv.", ".llvm." };
    char *name = ct_symbol_plain_name(symbol);
    for (size_t i = 0; i < CT_COUNT(copies); i++) {
        char *suffix = strstr(name, copies[i]);
        if (suffix)
            *suffix = '\0';
    }
    if (!strstr(symbol->name, ".part.") || strstr(name, ".part."))
        return name;
    char *part = ct_format("%s.part.0", name);
    free(name);
    return part;
}

/* Where ".cold" or ".cold.1" ends a name, or NULL. */
static const char *cold_suffix(const char *name)
{
    const char *suffix = strstr(name, ".cold");
    return suffix && (!suffix[5] || suffix[5] == '.') ? suffix : NULL;
}

/* Two source files may each have an f.cold, but those are local, as their owners then are. */
static uint64_t owner_key(const char *name, size_t length, const char *file)
{
    char *owner = ct_strndup(name, length);
    uint64_t key = ct_hash(ct_hash(0, owner), ct_or(file, ""));
    free(owner);
    return key;
}

static void find_cold_parts(const struct ct_module *module, struct ct_function *first,
                            struct ct_function *end)
{
    struct ct_map colds = { 0 };
    ct_each(symbol, &module->symbols) {
        const char *suffix = symbol->type == STT_FUNC ? cold_suffix(symbol->name) : NULL;
        uint32_t id = (uint32_t)(symbol - module->symbols.at) + 1;
        for (int i = 0; suffix && i < 2; i++)
            ct_map_put(
                &colds,
                owner_key(symbol->name, (size_t)(suffix - symbol->name), i ? symbol->file : NULL),
                id);
    }
    for (struct ct_function *function = first; function < end; function++) {
        const struct ct_symbol *symbol = function->symbol;
        uint32_t id =
            ct_map_get(&colds, owner_key(symbol->name, strlen(symbol->name), symbol->file));
        function->cold = id ? &module->symbols.at[id - 1] : NULL;
    }
    ct_map_fini(&colds);
}

void ct_module_functions(struct ct_module *module, const struct ct_area *area, ct_functions *found,
                         struct ct_nearest *nearest)
{
    size_t before = found->count;
    ct_module_read_symbols(module);
    ct_each(symbol, &module->symbols) {
        if (symbol->type != STT_FUNC || !symbol->size || cold_suffix(symbol->name))
            continue;
        char *name = name_of(symbol);
        bool has_name = ct_area_has_name(area, name);
        if (!has_name && nearest)
            ct_nearest_offer(nearest, strstr(nearest->typed, "::") ? name : ct_name_base(name));
        if (!has_name || !is_in_place(module, area, symbol)) {
            free(name);
            continue;
        }
        /* Of several names for one address, the best known comes last. */
        if (found->count > before && ct_last(found).symbol->address == symbol->address)
            free(found->at[--found->count].name);
        ct_push(found, (struct ct_function){ name, .symbol = symbol });
    }
    if (found->count > before)
        find_cold_parts(module, found->at + before, found->at + found->count);
}

void ct_functions_free(ct_functions *functions)
{
    ct_each(function, functions)
        free(function->name);
    ct_vec_free(functions);
}

/* ---- Inlined code ---- */

struct search {
    struct ct_module *module;
    const struct ct_area *area;
    ct_strings *names;
    struct ct_map seen; /* entries by their address in memory, and names by their hash */
};

static void take_origin(struct search *search, Dwarf_Die *origin)
{
    if (ct_map_get(&search->seen, (uintptr_t)origin->addr))
        return;
    ct_map_put(&search->seen, (uintptr_t)origin->addr, 1);
    /* Qualifying a name is slow, and is spared where its last part cannot match. */
    const char *base = ct_dw.dwarf_diename(origin);
    if (!base || (!strstr(search->area->names, "::") && !ct_area_has_name(search->area, base)))
        return;
    char *name = ct_die_qualified_name(search->module, origin, NULL);
    if (ct_area_has_name(search->area, name) && !ct_map_get(&search->seen, ct_hash(0, name))) {
        ct_map_put(&search->seen, ct_hash(0, name), 1);
        ct_strings_add(search->names, name);
    }
    free(name);
}

static void search_scope(struct search *search, Dwarf_Die *scope, int depth)
{
    ct_each_child(child, scope) {
        int tag = ct_dw.dwarf_tag(child);
        Dwarf_Die origin;
        if (tag == DW_TAG_inlined_subroutine &&
            ct_die_follow(child, DW_AT_abstract_origin, &origin))
            take_origin(search, &origin);
        if (depth < CT_MAX_NESTING && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                       tag == DW_TAG_inlined_subroutine || tag == DW_TAG_namespace))
            search_scope(search, child, depth + 1);
    }
}

void ct_module_inlined(struct ct_module *module, const struct ct_area *area, ct_strings *names)
{
    if (!ct_module_dwarf_is_cheap(module))
        return;
    struct search search = { module, area, .names = names };
    for (struct ct_unit_cursor cursor = { 0 }; ct_module_next_unit(module, &cursor);)
        if (ct_area_has_path(area, module->path) ||
            ct_area_has_path(area, ct_dw.dwarf_diename(&cursor.entries)))
            search_scope(&search, &cursor.entries, 0);
    ct_map_fini(&search.seen);
}
