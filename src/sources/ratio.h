/* The key `ratio` of sets.ini and chips.ini, whose value is NAME [UNIT] = FORMULA. */
#pragma once

#include "base/text.h"

struct ct_ratio_parts {
    const char *name;
    const char *unit, *formula; /* NULL if left out */
};

/* Takes the text apart in place. */
static inline struct ct_ratio_parts ct_ratio_split(char *text)
{
    char *unit = strsep(&text, "="), *name = strsep(&unit, "[");
    return (struct ct_ratio_parts){ ct_text_trim(name), strsep(&unit, "]"),
                                    text ? ct_text_trim(text) : NULL };
}
