/* Any text as a rule, for the tests and the fuzzer. */
#pragma once

#include "base/base.h"

/* Parses it as each kind of rule, and judges a small model by it. Aborts if a refusal has no cause
 * or no place. Returns whether it parsed as any. */
bool ruling_try(const char *text);
