/* A choice of functions, written [WHERE:]NAMES. WHERE is a program, a library or a source file.
 * Both parts take the wildcards *, ?, # (one digit), [set] and [!set]. */
#pragma once

#include "base/vec.h"

struct ct_area {
    char *where;         /* NULL for anywhere */
    char *names;         /* as typed */
    char *glob, *places; /* names and where, as fnmatch takes them */
};

typedef CT_VEC(struct ct_area) ct_areas;

/* Call fini whatever the outcome. */
bool ct_area_init(struct ct_area *area, const char *text, struct ct_error *err);
void ct_area_fini(struct ct_area *area);

/* `step` also matches `Motor::step`, `step<int>`, and a compiler's copy such as `step.isra.0`. */
bool ct_area_has_name(const struct ct_area *area, const char *function);
/* Whether WHERE takes in a module or a source file. path may be NULL. */
bool ct_area_has_path(const struct ct_area *area, const char *path);
