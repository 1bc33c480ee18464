/* Our figures and texts as Jansson's values. */
#pragma once

#include "model/catalog.h"
#include "model/summary.h"

#include <jansson.h>

#define CT_JSON_VERSION 1

/* Null if unknown. A whole number is an integer, and from 2^63 up a string of digits. */
json_t *ct_json_number(ct_number number);
/* Null for NULL. The text passes the same filter as on its way to a terminal. */
json_t *ct_json_text(const char *text);

static inline void ct_json_put(json_t *object, const char *key, ct_number number)
{
    json_object_set_new(object, key, ct_json_number(number));
}

static inline void ct_json_put_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, ct_json_text(text));
}

/* An object that begins with the track's name and instance. */
json_t *ct_json_track(const struct ct_track *track);

/* Prints an object, with each element of its arrays on a line of its own, and frees it. */
void ct_json_print(FILE *out, json_t *object);
