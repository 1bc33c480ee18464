#include "symbols/resolve.h"

#include <inttypes.h>

struct resolver {
    const ct_program *program;
    const struct ct_query *query;
    ct_scalars *scalars;
    const struct ct_image *image;
    size_t steps; /* bounds the work on huge arrays of things that hold no number */
    enum ct_finding failure;
    struct ct_error *err;
};

void ct_scalar_fini(struct ct_scalar *scalar)
{
    free(scalar->name);
    free(scalar->type_name);
    ct_labels_free(&scalar->labels);
}

void ct_scalars_free(ct_scalars *scalars)
{
    ct_each(scalar, scalars)
        ct_scalar_fini(scalar);
    ct_vec_free(scalars);
}

static bool is_word_size(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

bool ct_scalar_init(struct ct_scalar *scalar, const char *name, struct ct_lvalue place)
{
    struct ct_shown type_name = ct_datatype_name(place.type);
    ct_lvalue_unwrap(&place);
    struct ct_datatype type = place.type;
    bool is_untyped = type.shape == CT_SHAPE_UNKNOWN;
    if (type.shape >= CT_SHAPE_ARRAY ||
        (is_untyped && (type.declared.addr || !is_word_size(type.size))))
        return false;

    struct ct_number_layout layout = { type.encoding, (uint8_t)type.size,
                                       .is_big_endian = type.module->is_big_endian };
    if (place.bit_width) {
        unsigned end_bit = place.first_bit + place.bit_width;
        layout.size = (uint8_t)CT_MIN((end_bit + 7) / 8, CT_MAX_SCALAR_SIZE);
        layout.bit_width = (uint8_t)CT_MIN(place.bit_width, 8 * layout.size - place.first_bit);
        layout.bit_offset = layout.is_big_endian ? (uint8_t)(-end_bit % 8) : place.first_bit;
        type_name = ct_show("%s:%d", type_name.text, place.bit_width);
    }
    *scalar = (struct ct_scalar){
        .name = ct_strdup(name),
        .type_name = ct_strdup(type_name.text),
        .route = place.route,
        .layout = layout,
        .is_pointer = type.shape == CT_SHAPE_POINTER || type.shape == CT_SHAPE_REFERENCE,
        .is_untyped = is_untyped,
    };
    ct_datatype_labels(type, &layout, &scalar->labels);
    return true;
}

static bool too_many(struct resolver *resolver)
{
    return ct_reject(resolver->err, "name a member, or a range such as [0..15]",
                     "it holds more than %d numbers, the most that one watch takes",
                     CT_MAX_SCALARS);
}

/* Frees name. */
static bool flatten(struct resolver *resolver, char *name, struct ct_lvalue place, int depth)
{
    struct ct_scalar scalar;
    if (ct_scalar_init(&scalar, name, place))
        ct_push(resolver->scalars, scalar);
    bool is_good = (resolver->scalars->count <= CT_MAX_SCALARS && depth < CT_MAX_NESTING &&
                    ++resolver->steps < 64 * CT_MAX_SCALARS) ||
                   too_many(resolver);
    ct_lvalue_unwrap(&place);

    ct_members members = { 0 };
    ct_datatype_members(place.type, &members);
    ct_each(member, &members) {
        struct ct_lvalue inner = place;
        ct_lvalue_enter(&inner, member);
        if (is_good && !(member->name && ct_starts_with(member->name, "_vptr")))
            is_good = flatten(
                resolver, member->name ? ct_format("%s.%s", name, member->name) : ct_strdup(name),
                inner, depth + 1);
    }
    ct_vec_free(&members);

    uint64_t length = place.type.length;
    if (length)
        place.type = ct_datatype_element(place.type);
    for (uint64_t i = 0; i < length && is_good; i++) {
        is_good = flatten(resolver, ct_format("%s[%" PRIu64 "]", name, i), place, depth + 1);
        ct_lvalue_advance(&place, place.type.size);
    }
    free(name);
    return is_good;
}

/* type=signed, unsigned and float leave the size to size= or to the variable. */
static bool override_type(struct resolver *resolver, struct ct_lvalue *place)
{
    const char *name = resolver->query->type;
    struct ct_datatype *type = &place->type, old = *type;
    uint64_t size = resolver->query->size ? resolver->query->size : old.size;
    if (!name && !resolver->query->size)
        return true;
    if (!name)
        name = old.encoding == CT_ENCODING_UNSIGNED ? "unsigned"
               : old.encoding == CT_ENCODING_SIGNED ? "signed"
                                                    : "float";
    const char *letter = ct_streq(name, "signed")     ? "i"
                         : ct_streq(name, "unsigned") ? "u"
                         : ct_streq(name, "float")    ? "f"
                                                      : "";
    bool is_sized =
        *letter && (size <= 8 || resolver->query->size) &&
        ct_datatype_builtin(old.module, ct_show("%s%" PRIu64, letter, 8 * size).text, type);
    if (!is_sized && !ct_program_find_type(resolver->program, name, type, resolver->err))
        return false;

    if (resolver->query->size && type->size != size) {
        if (type->shape > CT_SHAPE_ENUM || type->encoding >= CT_ENCODING_FLOAT)
            return ct_reject(resolver->err,
                             "leave out size=", "`%s` cannot be %" PRIu64 " bytes long", name,
                             size);
        type->size = size;
    }
    if (resolver->query->size || type->encoding >= CT_ENCODING_FLOAT)
        place->first_bit = place->bit_width = 0;
    bool is_bare_symbol = old.shape == CT_SHAPE_UNKNOWN && !resolver->query->size;
    if (is_bare_symbol && type->size && old.size > 8 && old.size >= 2 * type->size &&
        type->shape != CT_SHAPE_ARRAY)
        *type = ct_datatype_array_of(*type, old.size / type->size);
    return true;
}

static bool explain_emptiness(struct resolver *resolver, struct ct_datatype type)
{
    if (type.shape == CT_SHAPE_ARRAY && !type.length)
        return ct_reject(resolver->err, "give a range, such as [0..15]", "its length is unknown");
    if (type.declared.addr || type.shape != CT_SHAPE_UNKNOWN)
        return ct_reject(resolver->err, "say how to read it with type=, as in type=u32",
                         "`%s` holds no number that can be watched", ct_datatype_name(type).text);
    if (!type.size)
        return ct_reject(resolver->err, "give one with type=, as in type=u32",
                         "nothing says what type is at that address");
    char debug[160], remedy[sizeof resolver->err->remedy];
    ct_module_debug_remedy(type.module, debug, sizeof debug);
    snprintf(remedy, sizeof remedy, "give a type, as in type=u32; or %s", debug);
    return ct_reject(resolver->err, remedy,
                     "it is %" PRIu64 " bytes long, and no debug information gives its type",
                     type.size);
}

static bool is_plain_char(struct ct_datatype type)
{
    const char *name = type.die.addr ? ct_dw.dwarf_diename(&type.die) : NULL;
    return type.shape == CT_SHAPE_NUMBER && name && ct_streq(name, "char");
}

/* `task->name` becomes the pointer `task`, and a `char *` stays itself. */
static void name_by_text(struct ct_lvalue *place, struct ct_scalar *text)
{
    bool is_member = place->type.shape == CT_SHAPE_ARRAY && place->route.hops;
    if ((!is_member && place->type.shape != CT_SHAPE_POINTER) || place->is_address ||
        !is_plain_char(ct_datatype_element(place->type)))
        return;
    text->text_size = is_member && place->type.length ? place->type.length : UINT64_MAX;
    if (is_member) {
        text->text_offset = place->route.offsets[place->route.hops--];
        place->type = ct_datatype_pointer_to(ct_datatype_element(place->type));
    }
}

static bool resolve_one(struct resolver *resolver, const char *text)
{
    struct ct_lvalue place;
    enum ct_finding lookup = ct_lvalue_parse(resolver->program, text, &place, resolver->err);
    if (lookup != CT_FOUND) {
        resolver->failure = lookup;
        return false;
    }
    resolver->image = place.image;
    size_t before = resolver->scalars->count;
    struct ct_scalar string = { 0 };
    if (!override_type(resolver, &place))
        return false;
    if (resolver->query->names_by_text)
        name_by_text(&place, &string);
    if (!flatten(resolver, ct_strdup(text), place, 0))
        return false;
    if (resolver->scalars->count == before)
        return explain_emptiness(resolver, place.type);
    resolver->scalars->at[before].text_offset = string.text_offset;
    resolver->scalars->at[before].text_size = string.text_size;
    return true;
}

/* Resolves the text once for each index of its first range, which includes both ends. */
static bool expand_ranges(struct resolver *resolver, const char *text, int depth)
{
    for (const char *open = text; depth < CT_MAX_NESTING && (open = strchr(open, '[')); open++) {
        char *dots, *close;
        int64_t first = strtoll(open + 1, &dots, 10);
        if (!ct_starts_with(dots, "..") || dots == open + 1)
            continue;
        int64_t last = strtoll(dots + 2, &close, 10);
        if (close == dots + 2 || *close != ']' || last < first || last == INT64_MAX)
            return ct_reject(resolver->err, "write [FIRST..LAST], as in [0..3]",
                             "`%s` is not a range", open);
        bool is_good = (uint64_t)last - (uint64_t)first < CT_MAX_SCALARS || too_many(resolver);
        for (int64_t i = first; i <= last && is_good; i++) {
            char *one = ct_format("%.*s[%" PRId64 "%s", (int)(open - text), text, i, close);
            is_good = expand_ranges(resolver, one, depth + 1);
            free(one);
        }
        return is_good;
    }
    return resolve_one(resolver, text);
}

static bool override_labels(struct resolver *resolver)
{
    const char *name = resolver->query->enum_name;
    struct ct_datatype type;
    if (!name)
        return true;
    if (!ct_program_find_type(resolver->program, name, &type, resolver->err) ||
        type.shape != CT_SHAPE_ENUM)
        return ct_reject(resolver->err,
                         "labels= takes an enum, a header such as states.h, or [0=off,1=on]",
                         "the program has no enum `%s`", name);
    ct_each(scalar, resolver->scalars) {
        ct_labels_free(&scalar->labels);
        ct_datatype_labels(type, &scalar->layout, &scalar->labels);
    }
    return true;
}

enum ct_finding ct_resolve(const ct_program *program, const struct ct_query *query,
                           ct_scalars *scalars, const struct ct_image **image, struct ct_error *err)
{
    struct resolver resolver = { program, query, scalars, .failure = CT_REFUSED, .err = err };
    if (!expand_ranges(&resolver, query->expression, 0) || !override_labels(&resolver)) {
        ct_scalars_free(scalars);
        return resolver.failure;
    }
    *image = resolver.image;
    return CT_FOUND;
}
