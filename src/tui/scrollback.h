/* The lines that have left the top of a terminal, within a fixed budget. A zeroed one is empty. */
#pragma once

#include "tui/canvas.h"

enum {
    CT_MAX_SCROLLBACK_LINES = 2000,
    CT_MAX_SCROLLBACK_BYTES = 192 << 10, /* about one for each character of plain text */
};

struct ct_scrollback {
    CT_VEC(struct ct_encoded_line *) lines; /* oldest first */
    size_t byte_count;
};

#define CT_BLANK_CELL         \
    ((struct ct_styled_cell){ \
        .character = ' ', .foreground = CT_DEFAULT_COLOUR, .background = CT_DEFAULT_COLOUR })

/* Evicts the oldest lines if need be. */
void ct_scrollback_push(struct ct_scrollback *scrollback, const struct ct_styled_cell *cells,
                        size_t cell_count);
/* Fills all cell_count cells; those beyond the end of the line are blank. */
void ct_scrollback_get_line(const struct ct_scrollback *scrollback, size_t index,
                            struct ct_styled_cell *cells, size_t cell_count);
void ct_scrollback_fini(struct ct_scrollback *scrollback);
