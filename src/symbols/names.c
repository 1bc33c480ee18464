/* An entry has no link to its parent. But entries lie in order, each before its children, so the
 * child of a scope that holds one is the last that does not start after it. */
#include "symbols/names.h"

#include "base/map.h"

/* The children of each scope that has been searched, so that none is read through twice. */
struct ct_scope_index {
    CT_VEC(void *) children; /* a scope's are together, as the addr of each */
    ct_ids starts;           /* where each scope's begin */
    struct ct_map scopes;    /* from a scope's addr to its place in starts, plus one */
};

void ct_scope_index_free(struct ct_scope_index *index)
{
    if (!index)
        return;
    ct_vec_free(&index->children);
    ct_vec_free(&index->starts);
    ct_map_fini(&index->scopes);
    free(index);
}

static uint32_t index_scope(struct ct_scope_index *index, Dwarf_Die *scope)
{
    uint32_t id = ct_map_get(&index->scopes, (uintptr_t)scope->addr);
    if (id)
        return id;
    ct_push(&index->starts, (uint32_t)index->children.count);
    ct_each_child(child, scope)
        ct_push(&index->children, child->addr);
    ct_map_put(&index->scopes, (uintptr_t)scope->addr, id = (uint32_t)index->starts.count);
    return id;
}

/* Moves *scope down to its child that is die or holds it. False if it has none. */
static bool descend(struct ct_scope_index *index, Dwarf_Die *scope, const Dwarf_Die *die)
{
    uint32_t id = index_scope(index, scope);
    size_t first = index->starts.at[id - 1], after = first;
    for (size_t end = id < index->starts.count ? index->starts.at[id] : index->children.count;
         after < end;) {
        size_t middle = (after + end) / 2;
        if (index->children.at[middle] <= die->addr)
            after = middle + 1;
        else
            end = middle;
    }
    if (after > first)
        *scope = (Dwarf_Die){ .addr = index->children.at[after - 1], .cu = scope->cu };
    return after > first;
}

/* The entry that first declared what die defines, which is the one in its namespace or class. */
static Dwarf_Die origin_of(Dwarf_Die *die)
{
    Dwarf_Die origin = *die, next;
    for (int i = 0; i < CT_MAX_NESTING; i++) {
        if (!ct_die_follow(&origin, DW_AT_abstract_origin, &next) &&
            !ct_die_follow(&origin, DW_AT_specification, &next))
            break;
        origin = next;
    }
    return origin;
}

static void append_name(ct_bytes *text, const char *name)
{
    /* Nobody types an anonymous namespace, nor the {impl#0} that rustc makes up. */
    if (!name || *name == '{')
        return;
    if (text->count)
        ct_append(text, "::", 2);
    ct_append(text, name, strlen(name));
}

static void qualify(struct ct_scope_index *index, ct_bytes *text, Dwarf_Die *die, Dwarf_Die *outer,
                    int depth)
{
    Dwarf_Die origin = origin_of(die), scope;
    bool is_inside = outer && origin.addr == die->addr;
    if (is_inside)
        scope = *outer;
    else
        is_inside =
            ct_dw.dwarf_diecu(&origin, &scope, NULL, NULL) && descend(index, &scope, &origin);

    for (; is_inside && scope.addr != origin.addr; is_inside = descend(index, &scope, &origin)) {
        if (origin_of(&scope).addr != scope.addr && depth < CT_MAX_NESTING) {
            text->count = 0;
            qualify(index, text, &scope, NULL, depth + 1);
        } else {
            append_name(text, ct_dw.dwarf_diename(&scope));
        }
    }
    append_name(text, ct_dw.dwarf_diename(&origin));
}

char *ct_die_qualified_name(struct ct_module *module, Dwarf_Die *die, Dwarf_Die *outer)
{
    ct_bytes text = { 0 };
    if (!module->scopes)
        module->scopes = ct_new(struct ct_scope_index);
    qualify(module->scopes, &text, die, outer, 0);
    ct_push(&text, 0);
    return (char *)text.at;
}

const char *ct_name_base(const char *qualified)
{
    const char *base = qualified;
    int depth = 0;
    for (const char *c = qualified; *c; c++) {
        depth += (*c == '<') - (*c == '>');
        if (depth == 0 && c[0] == ':' && c[1] == ':')
            base = c + 2;
    }
    return base;
}

const char *ct_path_tail(const char *path, int components)
{
    const char *tail = path + strlen(path);
    while (tail > path && (tail[-1] != '/' || --components > 0))
        tail--;
    return tail;
}

static bool ends_with_components(const char *whole, const char *typed, char separator)
{
    if (!whole || !ct_ends_with(whole, typed))
        return false;
    size_t before = strlen(whole) - strlen(typed);
    return before == 0 || whole[before - 1] == separator;
}

bool ct_name_ends_with(const char *qualified, const char *typed)
{
    return ends_with_components(qualified, typed, ':');
}

bool ct_path_ends_with(const char *path, const char *typed)
{
    return ends_with_components(path, typed, '/');
}
