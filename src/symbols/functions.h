/* The functions of a module that an area takes in. */
#pragma once

#include "base/area.h"
#include "base/text.h"
#include "symbols/module.h"

struct ct_function {
    char *name; /* a compiler's copies, such as f.isra.0, go by the original's */
    const struct ct_symbol *symbol;
    const struct ct_symbol *cold; /* its rarely run part, or NULL */
};

typedef CT_VEC(struct ct_function) ct_functions;

/* Appends one for each address. Names that do not match are offered to nearest, unless NULL. */
void ct_module_functions(struct ct_module *module, const struct ct_area *area, ct_functions *found,
                         struct ct_nearest *nearest);
void ct_functions_free(ct_functions *functions);

/* Appends, once each, the names of those that were inlined somewhere. */
void ct_module_inlined(struct ct_module *module, const struct ct_area *area, ct_strings *names);
