#include "symbols/lvalue.h"

#include <ctype.h>
#include <inttypes.h>

struct ct_lvalue ct_lvalue_of(const struct ct_object *object)
{
    return (struct ct_lvalue){
        object->image, { .offsets = { object->address } }, object->type, .is_address = false
    };
}

void ct_lvalue_advance(struct ct_lvalue *place, uint64_t bytes)
{
    place->route.offsets[place->route.hops] += bytes;
}

void ct_lvalue_enter(struct ct_lvalue *place, const struct ct_member *member)
{
    ct_lvalue_advance(place, member->bit_position / 8);
    place->type = member->type;
    place->first_bit = member->bit_position % 8;
    place->bit_width = (uint8_t)member->bit_width;
}

static bool enter_only_member(struct ct_lvalue *place)
{
    ct_members members = { 0 };
    ct_datatype_members(place->type, &members);
    bool has_one = members.count == 1;
    if (has_one)
        ct_lvalue_enter(place, members.at);
    ct_vec_free(&members);
    return has_one;
}

void ct_lvalue_unwrap(struct ct_lvalue *place)
{
    for (int i = 0; i < CT_MAX_NESTING && ct_datatype_is_wrapper(place->type); i++)
        if (!enter_only_member(place))
            break;
}

static bool refuse(const struct ct_lvalue *place, const char *what, struct ct_error *err)
{
    struct ct_datatype type = place->type;
    if (type.shape != CT_SHAPE_UNKNOWN)
        return ct_reject(err, "", "`%s` is not %s", ct_datatype_name(type).text, what);
    char remedy[sizeof err->remedy] = "cast it, as in ((struct TYPE *)NAME)->MEMBER";
    if (!ct_module_dwarf(type.module) || type.module->lacks_split_units)
        ct_module_debug_remedy(type.module, remedy, sizeof remedy);
    return ct_reject(err, remedy, "its type is unknown, and it must be %s", what);
}

static bool is_pointer(const struct ct_lvalue *place)
{
    return place->type.shape == CT_SHAPE_POINTER || place->type.shape == CT_SHAPE_REFERENCE;
}

bool ct_lvalue_dereference(struct ct_lvalue *place, struct ct_error *err)
{
    if (place->is_address) {
        place->is_address = false;
        return true;
    }
    ct_lvalue_unwrap(place);
    if (is_pointer(place)) {
        if (place->route.hops == CT_MAX_HOPS)
            return ct_reject(err, "", "a watch follows at most %d pointers", CT_MAX_HOPS);
        place->route.offsets[++place->route.hops] = 0;
    } else if (place->type.shape != CT_SHAPE_ARRAY) {
        return refuse(place, "a pointer", err);
    }
    place->type = ct_datatype_element(place->type);
    return true;
}

/* A record's own members hide those of its bases and anonymous parts. */
static bool find_member(struct ct_lvalue *place, struct ct_nearest *name, int depth)
{
    ct_members members = { 0 };
    ct_datatype_members(place->type, &members);
    bool is_found = false;
    ct_each(member, &members) {
        if (is_found || !member->name)
            continue;
        ct_nearest_offer(name, member->name);
        /* rustc calls a tuple's fields __0, __1. */
        bool is_tuple = isdigit((uint8_t)*name->typed) && ct_starts_with(member->name, "__");
        if ((is_found = ct_streq(member->name + (is_tuple ? 2 : 0), name->typed)))
            ct_lvalue_enter(place, member);
    }
    ct_each(member, &members) {
        if (is_found || member->name || depth > CT_MAX_NESTING)
            continue;
        struct ct_lvalue inner = *place;
        ct_lvalue_enter(&inner, member);
        if ((is_found = find_member(&inner, name, depth + 1)))
            *place = inner;
    }
    ct_vec_free(&members);
    return is_found;
}

bool ct_lvalue_select(struct ct_lvalue *place, const char *member, struct ct_error *err)
{
    struct ct_nearest name = { .typed = member };
    if (!place->is_address && find_member(place, &name, 0))
        return true;
    if (!place->is_address)
        ct_lvalue_unwrap(place);
    if ((place->is_address || is_pointer(place)) && !ct_lvalue_dereference(place, err))
        return false;
    if (place->type.shape != CT_SHAPE_RECORD)
        return refuse(place, "a struct", err);
    if (find_member(place, &name, 0))
        return true;
    if (ct_dw.dwarf_hasattr(&place->type.die, DW_AT_declaration))
        return ct_reject(err, "build the code that defines it with -g",
                         "the debug information only declares `%s`",
                         ct_datatype_name(place->type).text);
    return ct_reject(err, ct_nearest_remedy(&name, ""), "`%s` has no member `%s`",
                     ct_datatype_name(place->type).text, member);
}

bool ct_lvalue_index(struct ct_lvalue *place, int64_t index, struct ct_error *err)
{
    /* std::array and its like are records around one array. */
    struct ct_lvalue inner = *place;
    for (int i = 0; i < CT_MAX_NESTING && !place->is_address && enter_only_member(&inner); i++)
        if (inner.type.shape == CT_SHAPE_ARRAY)
            *place = inner;

    if (!place->is_address) {
        ct_lvalue_unwrap(place);
        if (place->type.shape != CT_SHAPE_ARRAY && !is_pointer(place))
            return refuse(place, "an array or a pointer", err);
        /* An array of one at the end of an allocation is an old way to write a flexible one. */
        uint64_t length = place->type.length;
        if (length > (place->route.hops ? 1 : 0) && (uint64_t)index >= length)
            return ct_reject(err, ct_show("its elements are 0..%" PRIu64, length - 1).text,
                             "`%s` has no element %" PRId64, ct_datatype_name(place->type).text,
                             index);
    }
    if (!ct_lvalue_dereference(place, err))
        return false;
    if (!place->type.size)
        return refuse(place, "of a known size", err);
    ct_lvalue_advance(place, (uint64_t)index * place->type.size);
    return true;
}
