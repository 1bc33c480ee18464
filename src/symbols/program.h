/* A program as a whole: its modules, where each is loaded, and which of them a name means. */
#pragma once

#include "base/text.h"
#include "symbols/datatype.h"

struct ct_image {
    struct ct_module *module; /* borrowed */
    uint64_t bias;            /* added to the module's addresses */
    bool is_loaded;           /* else the program needs it, and has yet to map it */
};

/* The executable comes first. */
typedef CT_VEC(struct ct_image) ct_program;

/* What a name stands for. */
struct ct_object {
    const struct ct_image *image;
    uint64_t address; /* with the image's bias */
    struct ct_datatype type;
};

enum ct_finding {
    CT_FOUND,
    CT_UNKNOWN_NAME, /* nothing here is called that, or nearly that */
    CT_UNLOADED_LIBRARY,
    CT_REFUSED, /* mistyped, ambiguous or without an address */
};

/* where is a source file or a library, or NULL. */
enum ct_finding ct_program_find(const ct_program *program, const char *where, const char *name,
                                struct ct_object *object, struct ct_error *err);
/* A type as C spells it: "u32", "struct ring *", "float[4]". */
bool ct_program_find_type(const ct_program *program, const char *text, struct ct_datatype *type,
                          struct ct_error *err);
/* "libfoo.so" and "libfoo" both name libfoo.so.1. */
bool ct_module_is_named(const struct ct_module *module, const char *name);

/* The object at one of an image's addresses, allowing for the executable's copy of it. */
struct ct_object ct_program_object(const ct_program *program, const struct ct_image *image,
                                   uint64_t address, struct ct_datatype type);
