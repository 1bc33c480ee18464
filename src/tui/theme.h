/* Screens ask for roles, and a theme says how each looks. */
#pragma once

#include "base/base.h"

#define CT_TRACE_COLOURS 6
#define CT_HEAT_STEPS 9

enum ct_role {
    CT_ROLE_TEXT,
    CT_ROLE_BRIGHT,
    CT_ROLE_MUTED,
    CT_ROLE_FAINT,
    CT_ROLE_BORDER,
    CT_ROLE_TITLE,
    CT_ROLE_KEY,
    CT_ROLE_SELECTED,
    CT_ROLE_GOOD,
    CT_ROLE_WARNING,
    CT_ROLE_BAD,
    CT_ROLE_CURSOR,
    CT_ROLE_SPARK,
    CT_ROLE_TRACE,
    CT_ROLE_HEAT = CT_ROLE_TRACE + CT_TRACE_COLOURS,
    CT_ROLES = CT_ROLE_HEAT + CT_HEAT_STEPS,
    CT_ROLE_STYLED = 0x7f,  /* the cell has colours of its own */
    CT_ROLE_INVERSE = 0x80, /* may be added to any role */
};

static inline enum ct_role ct_trace_role(size_t index)
{
    return (enum ct_role)(CT_ROLE_TRACE + index % CT_TRACE_COLOURS);
}

/* share runs from 0 to 1. */
static inline enum ct_role ct_heat_role(double share)
{
    return (enum ct_role)(CT_ROLE_HEAT + (int)(CT_CLAMP(share, 0, 1) * (CT_HEAT_STEPS - 1) + 0.5));
}

#define CT_DEFAULT_COLOUR (-1)
/* Added to an index into the xterm palette, in place of 0xrrggbb. */
#define CT_PALETTE_COLOUR (1 << 24)

struct ct_look {
    int32_t ink, paper; /* 0xrrggbb, or CT_DEFAULT_COLOUR */
    bool bold, dim, reverse, underline;
};

struct ct_theme {
    struct ct_look looks[CT_ROLES];
};

/* A built-in theme, one in the user's themes folder, or a path. */
bool ct_theme_load(struct ct_theme *theme, const char *name, struct ct_error *err);
/* The built-in theme that follows this name. */
const char *ct_theme_after(const char *name);
/* The terminal's colour that is nearest to 0xrrggbb or a palette colour, given how many it has. */
int ct_terminal_colour(int32_t colour, int colours);
