/* Lists a program's variables, each under a name that finds it again. */
#pragma once

#include "symbols/lvalue.h"

struct ct_browser {
    const char *pattern; /* as ct_text_matches takes it; may be NULL */
    /* Returns false once it has had enough. */
    bool (*visit)(struct ct_browser *browser, const char *name, const struct ct_lvalue *place);
};

/* Visits the variables that can be watched, the executable's first. A pattern that reaches into
 * one, as `ring.`, `cfg->qu` and `levels[` do, visits its members or elements instead. */
void ct_program_browse(const ct_program *program, struct ct_browser *browser);
