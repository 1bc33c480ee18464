#include "symbols/entries.h"

#include "base/map.h"
#include "symbols/names.h"

struct search {
    struct ct_walk walk;
    struct ct_module *module;
    const char *name, *base_name;
    bool (*accept)(Dwarf_Die *die);
    Dwarf_Die *found;
};

static bool match_entry(struct ct_walk *walk, Dwarf_Die *die, int tag)
{
    (void)tag;
    struct search *search = ct_container_of(walk, struct search, walk);
    if (!search->accept(die) || !ct_streq(ct_or(ct_dw.dwarf_diename(die), ""), search->base_name))
        return false;
    char *name = ct_die_qualified_name(search->module, die, &walk->outer);
    bool matches = ct_name_ends_with(name, search->name);
    free(name);
    if (matches)
        *search->found = *die;
    return matches;
}

bool ct_module_find_entry(struct ct_module *module, enum ct_depth depth, const char *name,
                          bool (*accept)(Dwarf_Die *die), Dwarf_Die *found)
{
    struct search search = {
        { depth, .visit = match_entry }, module, name, ct_name_base(name), accept, found
    };
    struct ct_unit_cursor cursor = { .takes_shared = true };
    while (ct_module_next_unit(module, &cursor))
        if (ct_walk_unit(&search.walk, &cursor.entries))
            return true;
    return false;
}

/* ---- Definitions of types ---- */

/* C++ compilers define a class only where its virtual functions are, so most variables may need a
 * search. Together those read through the module once. */
struct ct_type_index {
    struct ct_walk walk;
    struct ct_module *module;
    struct ct_unit_cursor cursor;
    CT_VEC(Dwarf_Die) definitions; /* the first of each name */
    struct ct_map by_name;
};

void ct_type_index_free(struct ct_type_index *index)
{
    if (!index)
        return;
    ct_vec_free(&index->definitions);
    ct_map_fini(&index->by_name);
    free(index);
}

bool ct_die_defines_type(Dwarf_Die *die)
{
    int tag = ct_dw.dwarf_tag(die);
    return (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
            tag == DW_TAG_enumeration_type) &&
           !ct_dw.dwarf_hasattr(die, DW_AT_declaration);
}

static uint64_t key_of(struct ct_module *module, Dwarf_Die *type, Dwarf_Die *outer)
{
    char *name = ct_die_qualified_name(module, type, outer);
    uint64_t key = ct_hash(0, name);
    free(name);
    return key;
}

static bool index_definition(struct ct_walk *walk, Dwarf_Die *die, int tag)
{
    (void)tag;
    struct ct_type_index *index = ct_container_of(walk, struct ct_type_index, walk);
    if (!ct_die_defines_type(die) || !ct_dw.dwarf_diename(die))
        return false;
    uint64_t key = key_of(index->module, die, &walk->outer);
    if (!ct_map_get(&index->by_name, key)) {
        ct_push(&index->definitions, *die);
        ct_map_put(&index->by_name, key, (uint32_t)index->definitions.count);
    }
    return false;
}

void ct_module_complete_type(struct ct_module *module, Dwarf_Die *type)
{
    if (!ct_dw.dwarf_hasattr(type, DW_AT_declaration) || !ct_dw.dwarf_diename(type))
        return;
    if (!module->types)
        *(module->types = ct_new(struct ct_type_index)) = (struct ct_type_index){
            { CT_FILE_SCOPE, .visit = index_definition },
            module,
            .cursor.takes_shared = true,
        };
    struct ct_type_index *index = module->types;
    uint64_t key = key_of(module, type, NULL);
    uint32_t id;
    while (!(id = ct_map_get(&index->by_name, key)) && ct_module_next_unit(module, &index->cursor))
        ct_walk_unit(&index->walk, &index->cursor.entries);
    if (id)
        *type = index->definitions.at[id - 1];
}
