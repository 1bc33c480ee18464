/* Names for values that the debug information does not give. */
#pragma once

#include "symbols/layout.h"

/* "0=off,1=on". */
bool ct_labels_parse(ct_labels *labels, const char *list, struct ct_error *err);
/* The whole-number #defines of "FILE", or of "FILE:PREFIX" those whose names start so. */
bool ct_labels_read_header(ct_labels *labels, const char *source, struct ct_error *err);
