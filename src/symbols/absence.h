/* Why a name gives no address, and what to do about it. */
#pragma once

#include "symbols/program.h"
#include "symbols/variables.h"

/* For a variable whose storage is not fixed. Returns false. */
bool ct_explain_storage(enum ct_storage storage, const char *name, struct ct_error *err);
/* For a name that no variable has. named is the image that `where` names, or NULL. */
enum ct_finding ct_explain_absence(const ct_program *program, const struct ct_image *named,
                                   const char *where, const char *name, struct ct_error *err);
