#include "symbols/datatype.h"

#include "base/map.h"
#include "symbols/entries.h"

#include <inttypes.h>

enum {
    POINTER_SIZED = 255
};

struct ct_builtin_type {
    const char *names; /* each between bars */
    enum ct_shape shape;
    enum ct_number_encoding encoding;
    uint8_t size;
};

#define UNSIGNED CT_SHAPE_NUMBER, CT_ENCODING_UNSIGNED
#define SIGNED CT_SHAPE_NUMBER, CT_ENCODING_SIGNED
#define FLOAT CT_SHAPE_NUMBER, CT_ENCODING_FLOAT

static const struct ct_builtin_type builtins[] = {
    { "|u8|uint8|uint8_t|unsigned char|", UNSIGNED, 1 },
    { "|u16|uint16|uint16_t|unsigned short|", UNSIGNED, 2 },
    { "|u32|uint32|uint32_t|unsigned|unsigned int|", UNSIGNED, 4 },
    { "|u64|uint64|uint64_t|unsigned long long|", UNSIGNED, 8 },
    { "|u128|unsigned __int128|", UNSIGNED, 16 },
    { "|usize|size_t|uintptr_t|unsigned long|", UNSIGNED, POINTER_SIZED },
    { "|i8|s8|int8|int8_t|char|signed char|", SIGNED, 1 },
    { "|i16|s16|int16|int16_t|short|", SIGNED, 2 },
    { "|i32|s32|int32|int32_t|int|signed|", SIGNED, 4 },
    { "|i64|s64|int64|int64_t|long long|", SIGNED, 8 },
    { "|i128|s128|__int128|", SIGNED, 16 },
    { "|isize|ssize_t|intptr_t|long|", SIGNED, POINTER_SIZED },
    { "|f16|_Float16|", FLOAT, 2 },
    { "|f32|float|", FLOAT, 4 },
    { "|f64|double|", FLOAT, 8 },
    { "|f80|", CT_SHAPE_NUMBER, CT_ENCODING_X87, 10 },
    { "|f128|_Float128|", FLOAT, 16 },
    { "|bool|_Bool|", CT_SHAPE_BOOL, CT_ENCODING_UNSIGNED, 1 },
    { "|void|", CT_SHAPE_UNKNOWN, CT_ENCODING_UNSIGNED, 0 },
};

static bool is_qualifier(int tag)
{
    return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_atomic_type ||
           tag == DW_TAG_restrict_type;
}

static bool is_definition_or_typedef(Dwarf_Die *die)
{
    return ct_dw.dwarf_tag(die) == DW_TAG_typedef || ct_die_defines_type(die);
}

/* Goes through typedefs and qualifiers, and from a declaration to the unit that defines the type.
 * False for void. */
static bool peel(struct ct_module *module, Dwarf_Die *die)
{
    for (int i = 0; i < CT_MAX_NESTING; i++) {
        int tag = ct_dw.dwarf_tag(die);
        if (tag == DW_TAG_typedef || is_qualifier(tag)) {
            if (!ct_die_follow(die, DW_AT_type, die))
                return false;
        } else if (!ct_die_follow(die, DW_AT_signature, die)) {
            break;
        }
    }
    ct_module_complete_type(module, die);
    return true;
}

static void settle_base(struct ct_datatype *type)
{
    bool is_x86 = type->module->machine == EM_X86_64 || type->module->machine == EM_386;
    const char *name = ct_or(ct_dw.dwarf_diename(&type->die), "");
    type->shape = CT_SHAPE_NUMBER;
    switch (ct_die_number(&type->die, DW_AT_encoding, 0)) {
    case DW_ATE_boolean:
        type->shape = CT_SHAPE_BOOL;
        break;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        type->encoding = CT_ENCODING_SIGNED;
        break;
    case DW_ATE_float:
        type->encoding =
            is_x86 && type->size > 8 && !strstr(name, "128") ? CT_ENCODING_X87 : CT_ENCODING_FLOAT;
        break;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        break;
    default:
        type->shape = CT_SHAPE_UNKNOWN;
    }
    if (type->size == 0 || type->size > CT_MAX_SCALAR_SIZE)
        type->shape = CT_SHAPE_UNKNOWN;
}

static struct ct_datatype settle(struct ct_datatype type, int depth);

static struct ct_datatype type_of(struct ct_module *module, Dwarf_Die *owner, int depth)
{
    struct ct_datatype type = { .module = module };
    if (depth < CT_MAX_NESTING)
        ct_die_follow(owner, DW_AT_type, &type.declared);
    return settle(type, depth + 1);
}

static void settle_enum(struct ct_datatype *type, int depth)
{
    struct ct_datatype underlying = type_of(type->module, &type->die, depth);
    type->size = type->size ? type->size : underlying.size;
    type->shape = type->size && type->size <= 8 ? CT_SHAPE_ENUM : CT_SHAPE_UNKNOWN;
    type->encoding = underlying.encoding;
    if (underlying.shape == CT_SHAPE_UNKNOWN)
        ct_each_child(value, &type->die)
            if ((int64_t)ct_die_number(value, DW_AT_const_value, 0) < 0)
                type->encoding = CT_ENCODING_SIGNED;
}

/* False if the array has no such dimension. */
static bool array_length(Dwarf_Die *array, unsigned dimension, uint64_t *length)
{
    ct_each_child(range, array) {
        if (ct_dw.dwarf_tag(range) != DW_TAG_subrange_type || dimension-- > 0)
            continue;
        uint64_t last = ct_die_number(range, DW_AT_upper_bound, UINT64_MAX);
        *length = ct_die_number(
            range, DW_AT_count,
            last == UINT64_MAX ? 0 : last + 1 - ct_die_number(range, DW_AT_lower_bound, 0));
        return true;
    }
    return false;
}

static struct ct_datatype element_of(struct ct_datatype type, int depth)
{
    uint64_t length;
    if (type.repeats)
        type.repeats = 0;
    else if (type.stars)
        type.stars--;
    else if (type.shape == CT_SHAPE_ARRAY && array_length(&type.die, type.dimension + 1, &length))
        type.dimension++;
    else
        return type_of(type.module, &type.die, depth);
    return settle(type, depth);
}

static void settle_entry(struct ct_datatype *type, int depth)
{
    type->size = ct_die_number(&type->die, DW_AT_byte_size, 0);
    switch (ct_dw.dwarf_tag(&type->die)) {
    case DW_TAG_base_type:
        settle_base(type);
        break;
    case DW_TAG_enumeration_type:
        settle_enum(type, depth);
        break;
    case DW_TAG_pointer_type:
        type->shape = CT_SHAPE_POINTER;
        break;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        type->shape = CT_SHAPE_REFERENCE;
        break;
    case DW_TAG_array_type:
        type->shape = CT_SHAPE_ARRAY;
        array_length(&type->die, type->dimension, &type->length);
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        type->shape = CT_SHAPE_RECORD;
        break;
    default:
        break;
    }
}

/* Works out shape, encoding, size and length from what the type is made of. */
static struct ct_datatype settle(struct ct_datatype type, int depth)
{
    type.shape = CT_SHAPE_UNKNOWN;
    type.encoding = CT_ENCODING_UNSIGNED;
    type.size = type.length = 0;
    type.die = type.declared;
    if (type.repeats) {
        type.shape = CT_SHAPE_ARRAY;
        type.length = type.repeats;
    } else if (type.stars) {
        type.shape = CT_SHAPE_POINTER;
    } else if (type.builtin) {
        type.shape = type.builtin->shape;
        type.encoding = type.builtin->encoding;
        type.size =
            type.builtin->size == POINTER_SIZED ? type.module->pointer_size : type.builtin->size;
    } else if (type.die.addr && peel(type.module, &type.die)) {
        settle_entry(&type, depth);
    }
    if (type.shape == CT_SHAPE_POINTER || type.shape == CT_SHAPE_REFERENCE)
        type.size = type.module->pointer_size;
    if (type.shape == CT_SHAPE_ARRAY)
        type.size = type.length * element_of(type, depth).size;
    return type;
}

struct ct_datatype ct_datatype_of(struct ct_module *module, Dwarf_Die *owner)
{
    return type_of(module, owner, 0);
}

bool ct_datatype_builtin(struct ct_module *module, const char *name, struct ct_datatype *type)
{
    struct ct_shown barred = ct_show("|%s|", name);
    for (size_t i = 0; i < CT_COUNT(builtins) && !strchr(name, '|'); i++) {
        if (strstr(builtins[i].names, barred.text)) {
            *type = settle((struct ct_datatype){ .module = module, .builtin = &builtins[i] }, 0);
            return true;
        }
    }
    return false;
}

bool ct_datatype_named(struct ct_module *module, const char *name, struct ct_datatype *type)
{
    static const char *const keywords[] = { "struct ", "class ", "union ", "enum " };
    bool (*accept)(Dwarf_Die *) = is_definition_or_typedef;
    for (size_t i = 0; i < CT_COUNT(keywords); i++) {
        if (ct_starts_with(name, keywords[i])) {
            name += strlen(keywords[i]);
            accept = ct_die_defines_type;
        }
    }
    Dwarf_Die die;
    if (!ct_module_find_entry(module, CT_FILE_SCOPE, name, accept, &die))
        return false;
    *type = settle((struct ct_datatype){ .module = module, .declared = die }, 0);
    return true;
}

struct ct_datatype ct_datatype_pointer_to(struct ct_datatype type)
{
    type.repeats = 0;
    type.stars++;
    return settle(type, 0);
}

struct ct_datatype ct_datatype_array_of(struct ct_datatype type, uint64_t length)
{
    type.repeats = CT_MAX(type.repeats, 1) * length;
    return settle(type, 0);
}

struct ct_datatype ct_datatype_element(struct ct_datatype type)
{
    return element_of(type, 0);
}

/* False for a virtual base, whose place is known only at run time. */
static bool member_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    *offset = 0;
    if (!ct_dw.dwarf_attr(die, DW_AT_data_member_location, &location) ||
        ct_dw.dwarf_formudata(&location, offset) == 0)
        return true;
    if (ct_dw.dwarf_getlocation(&location, &ops, &count) != 0 || count != 1)
        return false;
    *offset = ops->number;
    return ops->atom == DW_OP_plus_uconst;
}

void ct_datatype_members(struct ct_datatype type, ct_members *members)
{
    if (type.shape != CT_SHAPE_RECORD)
        return;
    ct_each_child(die, &type.die) {
        int tag = ct_dw.dwarf_tag(die);
        uint64_t offset;
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            ct_dw.dwarf_hasattr(die, DW_AT_declaration) || !member_offset(die, &offset))
            continue;
        struct ct_member member = {
            .name = ct_dw.dwarf_diename(die),
            .type = ct_datatype_of(type.module, die),
            .bit_position = ct_die_number(die, DW_AT_data_bit_offset, 8 * offset),
            .bit_width = (unsigned)ct_die_number(die, DW_AT_bit_size, 0),
        };
        /* The older form counts from the most significant bit of the word that holds the field. */
        if (ct_dw.dwarf_hasattr(die, DW_AT_bit_offset)) {
            uint64_t from_top = ct_die_number(die, DW_AT_bit_offset, 0);
            uint64_t word_bits = 8 * ct_die_number(die, DW_AT_byte_size, member.type.size);
            member.bit_position +=
                type.module->is_big_endian ? from_top : word_bits - from_top - member.bit_width;
        }
        ct_push(members, member);
    }
}

bool ct_datatype_is_wrapper(struct ct_datatype type)
{
    static const char *const starts[] = { "atomic<", "__atomic_",   "__cxx_atomic",    "Atomic",
                                          "Cell<",   "UnsafeCell<", "SyncUnsafeCell<", "Align" };
    const char *name = type.shape == CT_SHAPE_RECORD ? ct_dw.dwarf_diename(&type.die) : NULL;
    for (size_t i = 0; name && i < CT_COUNT(starts); i++)
        if (ct_starts_with(name, starts[i]))
            return true;
    return false;
}

void ct_datatype_labels(struct ct_datatype type, const struct ct_number_layout *layout,
                        ct_labels *labels)
{
    if (type.shape == CT_SHAPE_BOOL) {
        ct_labels_add(labels, 0, "false");
        ct_labels_add(labels, 1, "true");
    }
    if (type.shape != CT_SHAPE_ENUM)
        return;
    struct ct_map seen = { 0 }; /* a generated enum may have tens of thousands of values */
    ct_each_child(die, &type.die) {
        const char *name =
            ct_dw.dwarf_tag(die) == DW_TAG_enumerator ? ct_dw.dwarf_diename(die) : NULL;
        int64_t value = ct_layout_wrap(layout, ct_die_number(die, DW_AT_const_value, 0));
        if (!name || ct_map_get(&seen, (uint64_t)value))
            continue;
        ct_map_put(&seen, (uint64_t)value, 1);
        ct_push(labels, (struct ct_value_name){ value, ct_strdup(name) });
    }
    ct_map_fini(&seen);
}

/* Each entry is named without being settled, as a pointer's name needs no search for its target. */
static struct ct_shown entry_name(Dwarf_Die *die, unsigned dimension, int depth)
{
    int tag = ct_dw.dwarf_tag(die);
    const char *name = ct_dw.dwarf_diename(die);
    const char *keyword = tag == DW_TAG_structure_type     ? "struct "
                          : tag == DW_TAG_union_type       ? "union "
                          : tag == DW_TAG_enumeration_type ? "enum "
                          : tag == DW_TAG_class_type       ? "class "
                                                           : "";
    if (!dimension && (name || *keyword))
        return ct_show("%s%s", keyword, ct_or(name, "{...}"));
    if (tag == DW_TAG_subroutine_type || depth > CT_MAX_NESTING)
        return ct_show("function");

    Dwarf_Die inner;
    struct ct_shown shown = ct_show("void");
    if (ct_die_follow(die, DW_AT_type, &inner))
        shown = entry_name(&inner, tag == DW_TAG_array_type ? 0 : dimension, depth + 1);
    uint64_t length;
    while (tag == DW_TAG_array_type && array_length(die, dimension++, &length))
        shown = ct_show("%s[%.0" PRIu64 "]", shown.text, length);
    if (tag == DW_TAG_pointer_type)
        return ct_show("%s%s*", shown.text, ct_ends_with(shown.text, "*") ? "" : " ");
    if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
        return ct_show("%s &", shown.text);
    return tag == DW_TAG_atomic_type ? ct_show("_Atomic %s", shown.text) : shown;
}

struct ct_shown ct_datatype_name(struct ct_datatype type)
{
    struct ct_shown shown = type.size ? ct_show("%" PRIu64 " bytes", type.size) : ct_show("void");
    if (type.builtin)
        shown =
            ct_show("%.*s", (int)strcspn(type.builtin->names + 1, "|"), type.builtin->names + 1);
    else if (type.declared.addr)
        shown = entry_name(&type.declared, type.dimension, 0);
    for (unsigned i = 0; i < type.stars; i++)
        shown = ct_show("%s%s*", shown.text, i ? "" : " ");
    return type.repeats ? ct_show("%s[%" PRIu64 "]", shown.text, type.repeats) : shown;
}
