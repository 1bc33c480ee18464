/* Commands that were given as one argument each, made ready to execute. */
#pragma once

#include "base/vec.h"

/* Each is an argument vector, ended by NULL. */
typedef CT_VEC(ct_strings) ct_command_lines;

/* Splits each text into words as a shell would. If any of them needs more of a shell than quoting,
 * all are run by `sh -c`, so that each pays for starting one. */
[[nodiscard]] bool ct_command_lines_parse(ct_command_lines *lines, const ct_strings *texts,
                                          struct ct_error *err);
void ct_command_lines_free(ct_command_lines *lines);
