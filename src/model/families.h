/* What a signal is about, as far as its name tells. */
#pragma once

#include "base/base.h"

static inline bool ct_is_log(const struct ct_signal *signal)
{
    return signal->kind == CT_EVENT && ct_starts_with(signal->name, "log.");
}

/* It measures the machine, whatever runs there. */
static inline bool ct_is_of_machine(const struct ct_signal *signal)
{
    static const char *const prefixes[] = { "cpu.",  "memory.", "pressure.",
                                            "disk.", "net.",    "sensor." };
    for (size_t i = 0; i < CT_COUNT(prefixes); i++)
        if (ct_starts_with(signal->name, prefixes[i]))
            return true;
    return false;
}

/* It comes from inside the workload: one of its variables or probes. */
static inline bool ct_is_of_program(const struct ct_signal *signal)
{
    return ct_starts_with(signal->name, "var.") || ct_starts_with(signal->name, "probe.");
}
