/* XRT's JSON files, in which every scalar is a string. */
#pragma once

#include "import/harvest.h"

#include <jansson.h>

/* *root is for the caller to release. It is NULL if the file is cut short, which is told. */
bool ct_read_json(struct ct_harvest *harvest, struct ct_infile *input, json_t **root,
                  struct ct_error *err);

/* "" if there is no such member. object may be NULL. */
static inline const char *ct_member_text(const json_t *object, const char *key)
{
    return ct_or(json_string_value(json_object_get(object, key)), "");
}
