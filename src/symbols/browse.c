#include "symbols/browse.h"

#include "base/map.h"
#include "symbols/names.h"
#include "symbols/scalars.h"
#include "symbols/variables.h"

#include <ctype.h>
#include <inttypes.h>

struct entry {
    char *name;
    const char *file; /* "" if unknown */
    uint64_t address, size;
    Dwarf_Die die; /* its addr is NULL for a mere symbol */
    bool is_global;
};

typedef CT_VEC(struct entry) entries;

static int entry_order(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int by_name = strverscmp(a->name, b->name);
    /* Names that belong to the toolchain go last. */
    if ((*a->name == '_') != (*b->name == '_'))
        return *a->name == '_' ? 1 : -1;
    return by_name ? by_name : ct_order(a->address, b->address);
}

/* Compilers also name string literals, tables of virtual functions and the like. */
static bool is_users_name(const char *name)
{
    return (isalpha((uint8_t)*name) || *name == '_') && !strstr(name, " for ") &&
           !strpbrk(name, "{.") && !ct_ends_with(name, "__func__") &&
           !ct_ends_with(name, "FUNCTION__");
}

/* Drops what the pattern cannot match, whichever file or library is put before its name. */
static void narrow(entries *found, const struct ct_module *module, const char *pattern)
{
    if (!pattern || strpbrk(pattern, ":.*?") || ct_text_matches(pattern, ct_module_name(module)))
        return;
    size_t kept = 0;
    ct_each(entry, found) {
        if (ct_text_matches(pattern, entry->name))
            found->at[kept++] = *entry;
        else
            free(entry->name);
    }
    found->count = kept;
}

static void collect(struct ct_module *module, entries *found)
{
    struct ct_map seen = { 0 };
    struct ct_variable *variable;
    for (enum ct_depth depth = CT_FILE_SCOPE; depth <= CT_INSIDE_FUNCTIONS; depth++) {
        for (size_t i = 0; (variable = ct_module_variable(module, depth, i)); i++) {
            if (variable->storage != CT_STORAGE_FIXED || ct_map_get(&seen, variable->address))
                continue;
            ct_map_put(&seen, variable->address, 1);
            if (!is_users_name(variable->base_name))
                continue;
            ct_push(found, (struct entry){ ct_strdup(ct_variable_name(module, variable)),
                                           ct_variable_unit(variable), variable->address, 0,
                                           variable->die, variable->is_external });
        }
    }
    ct_module_read_symbols(module);
    for (size_t i = module->symbols.count; i-- > 0;) {
        const struct ct_symbol *symbol = &module->symbols.at[i];
        if (symbol->type != STT_OBJECT || !symbol->size || ct_map_get(&seen, symbol->address))
            continue;
        ct_map_put(&seen, symbol->address, 1);
        ct_push(found,
                (struct entry){ ct_symbol_plain_name(symbol), ct_or(symbol->file, ""),
                                symbol->address, symbol->size, .is_global = symbol->is_global });
    }
    ct_map_fini(&seen);
}

static uint64_t key_with_file(const struct entry *entry)
{
    return ct_hash(ct_hash(0, entry->name), ct_path_tail(entry->file, 1));
}

/* namesakes counts the entries of each key_with_file: two folders may each have a util.c. */
static char *unique_name(const entries *all, const struct ct_map *namesakes,
                         const struct entry *entry, const char *library)
{
    bool is_shared = (entry > all->at && ct_streq(entry[-1].name, entry->name)) ||
                     (entry < &ct_last(all) && ct_streq(entry[1].name, entry->name));
    if (is_shared && !entry->is_global && *entry->file)
        return ct_format("%s:%s",
                         ct_map_get(namesakes, key_with_file(entry)) > 1
                             ? entry->file
                             : ct_path_tail(entry->file, 1),
                         entry->name);
    return library ? ct_format("%s:%s", library, entry->name) : ct_strdup(entry->name);
}

static bool browse_image(const ct_program *program, const struct ct_image *image,
                         struct ct_browser *browser)
{
    struct ct_module *module = image->module;
    entries all = { 0 };
    collect(module, &all);
    narrow(&all, module, browser->pattern);
    ct_sort(&all, entry_order);
    struct ct_map namesakes = { 0 };
    ct_each(entry, &all)
        ct_map_put(&namesakes, key_with_file(entry),
                   ct_map_get(&namesakes, key_with_file(entry)) + 1);
    bool wants_more = true;
    ct_each(entry, &all) {
        char *name = unique_name(&all, &namesakes, entry,
                                 image == program->at ? NULL : ct_module_name(module));
        if (wants_more && is_users_name(entry->name) &&
            (!browser->pattern || ct_text_matches(browser->pattern, name) ||
             ct_text_matches(browser->pattern, entry->name))) {
            struct ct_datatype type = { .module = module, .size = entry->size };
            if (entry->die.addr)
                type = ct_datatype_of(module, &entry->die);
            struct ct_object object = ct_program_object(program, image, entry->address, type);
            struct ct_lvalue place = ct_lvalue_of(&object);
            wants_more = browser->visit(browser, name, &place);
        }
        free(name);
    }
    ct_each(entry, &all)
        free(entry->name);
    ct_vec_free(&all);
    ct_map_fini(&namesakes);
    return wants_more;
}

static bool browse_members(struct ct_browser *browser, const char *prefix, const char *typed,
                           struct ct_lvalue place, int depth)
{
    ct_members members = { 0 };
    ct_datatype_members(place.type, &members);
    bool wants_more = depth < CT_MAX_NESTING;
    ct_each(member, &members) {
        struct ct_lvalue inner = place;
        ct_lvalue_enter(&inner, member);
        if (wants_more && !member->name) {
            wants_more = browse_members(browser, prefix, typed, inner, depth + 1);
        } else if (wants_more && ct_text_matches(typed, member->name)) {
            char *name = ct_format("%s%s", prefix, member->name);
            wants_more = browser->visit(browser, name, &inner);
            free(name);
        }
    }
    ct_vec_free(&members);
    return wants_more;
}

static void browse_elements(struct ct_browser *browser, const char *prefix, const char *typed,
                            struct ct_lvalue array)
{
    bool wants_more = true;
    for (uint64_t i = 0; i < CT_MIN(array.type.length, CT_MAX_SCALARS) && wants_more; i++) {
        char *name = ct_format("%s%" PRIu64 "]", prefix, i);
        struct ct_lvalue element = array;
        struct ct_error ignored;
        if (ct_starts_with(name + strlen(prefix), typed) &&
            ct_lvalue_index(&element, (int64_t)i, &ignored))
            wants_more = browser->visit(browser, name, &element);
        free(name);
    }
}

/* False if the pattern does not begin with a variable. */
static bool browse_inside(const ct_program *program, struct ct_browser *browser)
{
    const char *pattern = browser->pattern, *typed = pattern + strlen(pattern);
    while (typed > pattern && !strchr(".>[", typed[-1]))
        typed--;
    if (typed - pattern < 2)
        return false;

    char *prefix = ct_strndup(pattern, (size_t)(typed - pattern));
    char *outer = ct_strndup(prefix, strlen(prefix) - (typed[-1] == '>' ? 2 : 1));
    struct ct_lvalue place;
    struct ct_error ignored;
    bool is_inside = ct_lvalue_parse(program, outer, &place, &ignored) == CT_FOUND;
    if (is_inside && typed[-1] == '[')
        browse_elements(browser, prefix, typed, place);
    else if (is_inside &&
             (place.type.shape == CT_SHAPE_RECORD || ct_lvalue_dereference(&place, &ignored)))
        browse_members(browser, prefix, typed, place, 0);
    free(prefix);
    free(outer);
    return is_inside;
}

void ct_program_browse(const ct_program *program, struct ct_browser *browser)
{
    if (browser->pattern && browse_inside(program, browser))
        return;
    ct_each(image, program)
        if (!browse_image(program, image, browser))
            return;
}
