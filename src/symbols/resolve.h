/* Answers a query from a program's symbols and debug information. */
#pragma once

#include "symbols/lvalue.h"
#include "symbols/scalars.h"

/* Appends the scalars, and gives the image in which their routes start. */
enum ct_finding ct_resolve(const ct_program *program, const struct ct_query *query,
                           ct_scalars *scalars, const struct ct_image **image,
                           struct ct_error *err);

/* False if the place holds no one number. */
bool ct_scalar_init(struct ct_scalar *scalar, const char *name, struct ct_lvalue place);
