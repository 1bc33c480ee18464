/* A grid of characters with roles. Every frame is drawn whole onto one, and clipped as it goes. */
#pragma once

#include "base/vec.h"
#include "tui/theme.h"

struct ct_rect {
    int x, y, width, height;
};

struct ct_cell {
    uint32_t character : 24; /* 0 in the second half of a wide one */
    uint32_t role : 8;
};

enum {
    CT_MAX_MARKS = 2
};

/* A cell of a launched command's terminal, which has colours of its own in place of a role. */
struct ct_styled_cell {
    uint32_t character : 21;
    uint32_t is_bold : 1, is_italic : 1, is_underlined : 1, is_reversed : 1;
    uint32_t unused : 7;            /* so that cells can be compared as bytes */
    uint16_t marks[CT_MAX_MARKS];   /* combining characters, or 0 */
    int32_t foreground, background; /* as for ct_terminal_colour */
};

struct ct_canvas {
    int width, height;
    CT_VEC(struct ct_cell) cells;
    CT_VEC(struct ct_styled_cell) styled_cells; /* same index, for cells with CT_ROLE_STYLED */
    struct {
        int x, y;
        bool is_visible;
    } cursor;
    bool has_bracketed_paste; /* the terminal is to mark pasted text */
};

/* Each cuts a strip off one side of *rect, or as much as there is, and returns it. */
struct ct_rect ct_cut_top(struct ct_rect *rect, int height);
struct ct_rect ct_cut_bottom(struct ct_rect *rect, int height);
struct ct_rect ct_cut_left(struct ct_rect *rect, int width);
struct ct_rect ct_cut_right(struct ct_rect *rect, int width);
struct ct_rect ct_inset(struct ct_rect rect, int across, int down);
bool ct_rect_holds(struct ct_rect rect, int x, int y);

void ct_canvas_reset(struct ct_canvas *canvas, int width, int height);
void ct_canvas_fini(struct ct_canvas *canvas);

static inline struct ct_cell *ct_cell_at(const struct ct_canvas *canvas, int x, int y)
{
    bool is_inside = x >= 0 && y >= 0 && x < canvas->width && y < canvas->height;
    return is_inside ? &canvas->cells.at[y * canvas->width + x] : NULL;
}

/* For characters of our own, which are one cell wide. */
static inline void ct_draw_glyph(struct ct_canvas *canvas, int x, int y, enum ct_role role,
                                 uint32_t glyph)
{
    struct ct_cell *cell = ct_cell_at(canvas, x, y);
    if (cell)
        *cell = (struct ct_cell){ glyph & 0xffffff, (uint8_t)role };
}

/* Returns the width of the character, 1 or 2. */
int ct_draw_styled(struct ct_canvas *canvas, int x, int y, struct ct_styled_cell styled);
void ct_draw_fill(struct ct_canvas *canvas, struct ct_rect rect, enum ct_role role, uint32_t glyph);
/* Gives the text that is there another role. */
void ct_draw_tint(struct ct_canvas *canvas, struct ct_rect rect, enum ct_role role);

/* These filter any text, and put it on the first row of *line, from which they cut the cells that
 * they use. Text that is too long ends in an ellipsis. */
void ct_draw_text(struct ct_canvas *canvas, struct ct_rect *line, enum ct_role role,
                  const char *text);
void ct_draw_text_right(struct ct_canvas *canvas, struct ct_rect *line, enum ct_role role,
                        const char *text);
/* The same in a column of a table, `width` wide and followed by a space. Negative aligns right. */
void ct_draw_field(struct ct_canvas *canvas, struct ct_rect *line, int width, enum ct_role role,
                   const char *text);
/* A column of names, which differ most at their ends: one that is too long loses its middle. */
void ct_draw_name(struct ct_canvas *canvas, struct ct_rect *line, int width, enum ct_role role,
                  const char *name);
/* Breaks at spaces, and cuts the rows that it uses off *rect. */
void ct_draw_wrapped(struct ct_canvas *canvas, struct ct_rect *rect, enum ct_role role,
                     const char *text);

/* The rows that it would use. */
int ct_wrapped_height(const char *text, int width);

/* What stands for a character on a terminal that has only ASCII. */
char ct_ascii_for(uint32_t character);
