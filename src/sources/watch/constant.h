/* Whole-number constant expressions of C, once their macros are expanded. */
#pragma once

#include "base/base.h"

/* The length of the name or number that text starts with, or 0. */
size_t ct_word_length(const char *text);
/* False on any doubt. It works in 64 bits, and passes over casts. */
bool ct_constant_value(const char *text, int64_t *value);
