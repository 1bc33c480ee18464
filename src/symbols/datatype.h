/* The type of a thing in memory: from debug information, or built in, or made by a cast. */
#pragma once

#include "base/units.h"
#include "symbols/layout.h"
#include "symbols/module.h"

enum ct_shape {
    CT_SHAPE_UNKNOWN, /* void, a function, or a symbol with no debug information */
    CT_SHAPE_NUMBER,
    CT_SHAPE_BOOL,
    CT_SHAPE_ENUM,
    CT_SHAPE_POINTER,
    CT_SHAPE_REFERENCE,
    CT_SHAPE_ARRAY,
    CT_SHAPE_RECORD,
};

/* Passed by value; it owns nothing. */
struct ct_datatype {
    enum ct_shape shape;
    enum ct_number_encoding encoding;
    uint64_t size;   /* in bytes; 0 if unknown */
    uint64_t length; /* of an array; 0 if unknown */

    /* What it is made from. */
    struct ct_module *module;
    Dwarf_Die declared; /* as written; its addr is NULL if there is no entry */
    Dwarf_Die die;      /* the same, less typedefs and qualifiers */
    const struct ct_builtin_type *builtin;
    unsigned dimension; /* subscripts already applied to die */
    unsigned stars;     /* levels of pointer that a cast added */
    uint64_t repeats;   /* the length of an array that a cast made of all that, or 0 */
};

struct ct_member {
    const char *name; /* NULL for a base class, or an anonymous struct or union */
    struct ct_datatype type;
    uint64_t bit_position; /* from the start of the record, in the order of memory */
    unsigned bit_width;    /* 0 unless it is a bit-field */
};

typedef CT_VEC(struct ct_member) ct_members;

/* The type of a variable or member. */
struct ct_datatype ct_datatype_of(struct ct_module *module, Dwarf_Die *owner);
/* "u32", "unsigned long", "double" and their like, in the sizes of the module's machine. */
bool ct_datatype_builtin(struct ct_module *module, const char *name, struct ct_datatype *type);
/* A typedef, struct, union, class or enum that the module defines. */
bool ct_datatype_named(struct ct_module *module, const char *name, struct ct_datatype *type);

struct ct_datatype ct_datatype_pointer_to(struct ct_datatype type);
struct ct_datatype ct_datatype_array_of(struct ct_datatype type, uint64_t length);
/* What a pointer or reference refers to, or an array holds. */
struct ct_datatype ct_datatype_element(struct ct_datatype type);

/* Appends the members that lie at fixed offsets within each instance. */
void ct_datatype_members(struct ct_datatype type, ct_members *members);
/* Whether it is a record that only guards one value: std::atomic, or Rust's atomics and cells. */
bool ct_datatype_is_wrapper(struct ct_datatype type);
/* Appends the names of an enum's or a bool's values, as layout reads them. */
void ct_datatype_labels(struct ct_datatype type, const struct ct_number_layout *layout,
                        ct_labels *labels);
struct ct_shown ct_datatype_name(struct ct_datatype type);
