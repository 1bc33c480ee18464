/* From what a user typed to the numbers in memory that it stands for. */
#pragma once

#include "symbols/layout.h"

#define CT_MAX_SCALARS 1024

struct ct_scalar {
    char *name; /* the expression, with the indexes and members that lead here */
    char *type_name;
    struct ct_route route;
    struct ct_number_layout layout;
    ct_labels labels; /* an enum or a bool has them */
    bool is_pointer;
    bool is_untyped; /* nothing says how to read it, so it is taken as unsigned */
    /* A pointer whose values are named by the string that lies so far past each; size 0 if not. */
    uint64_t text_offset, text_size;
};

typedef CT_VEC(struct ct_scalar) ct_scalars;

struct ct_query {
    const char *expression; /* may hold ranges, as in a[0..3] */
    const char *type;       /* overrides the type; or NULL */
    uint8_t size;           /* overrides the size; or 0 */
    const char *enum_name;  /* overrides the labels; or NULL */
    bool may_download;      /* debug information, through debuginfod */
    bool names_by_text;     /* a string in a struct stands for the pointer to that struct */
    bool is_traced;
    bool is_device; /* it may be a peripheral's register */
};

void ct_scalar_fini(struct ct_scalar *scalar);
void ct_scalars_free(ct_scalars *scalars);
