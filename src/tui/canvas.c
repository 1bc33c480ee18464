#include "tui/canvas.h"

#include "base/text.h"

#include <uchar.h>

struct ct_rect ct_cut_top(struct ct_rect *rect, int height)
{
    struct ct_rect strip = { rect->x, rect->y, rect->width, CT_CLAMP(height, 0, rect->height) };
    rect->y += strip.height;
    rect->height -= strip.height;
    return strip;
}

struct ct_rect ct_cut_bottom(struct ct_rect *rect, int height)
{
    height = CT_CLAMP(height, 0, rect->height);
    rect->height -= height;
    return (struct ct_rect){ rect->x, rect->y + rect->height, rect->width, height };
}

struct ct_rect ct_cut_left(struct ct_rect *rect, int width)
{
    struct ct_rect strip = { rect->x, rect->y, CT_CLAMP(width, 0, rect->width), rect->height };
    rect->x += strip.width;
    rect->width -= strip.width;
    return strip;
}

struct ct_rect ct_cut_right(struct ct_rect *rect, int width)
{
    width = CT_CLAMP(width, 0, rect->width);
    rect->width -= width;
    return (struct ct_rect){ rect->x + rect->width, rect->y, width, rect->height };
}

struct ct_rect ct_inset(struct ct_rect rect, int across, int down)
{
    return (struct ct_rect){ rect.x + across, rect.y + down, CT_MAX(rect.width - 2 * across, 0),
                             CT_MAX(rect.height - 2 * down, 0) };
}

bool ct_rect_holds(struct ct_rect rect, int x, int y)
{
    return x >= rect.x && y >= rect.y && x < rect.x + rect.width && y < rect.y + rect.height;
}

void ct_canvas_reset(struct ct_canvas *canvas, int width, int height)
{
    canvas->width = width;
    canvas->height = height;
    canvas->cells.count = canvas->styled_cells.count = 0;
    canvas->cursor.is_visible = canvas->has_bracketed_paste = false;
    size_t count = (size_t)width * (size_t)height;
    ct_reserve(&canvas->cells, count);
    canvas->cells.count = count;
    for (int x = 0; x < width && height; x++)
        canvas->cells.at[x] = (struct ct_cell){ ' ', CT_ROLE_TEXT };
    for (int y = 1; y < height; y++)
        memcpy(canvas->cells.at + y * width, canvas->cells.at,
               (size_t)width * sizeof(struct ct_cell));
}

void ct_canvas_fini(struct ct_canvas *canvas)
{
    ct_vec_free(&canvas->cells);
    ct_vec_free(&canvas->styled_cells);
}

int ct_draw_styled(struct ct_canvas *canvas, int x, int y, struct ct_styled_cell styled)
{
    int width = ct_char_width(styled.character) == 2 ? 2 : 1;
    ct_extend(&canvas->styled_cells, canvas->cells.count);
    for (int half = 0; half < width && ct_cell_at(canvas, x + half, y); half++) {
        ct_draw_glyph(canvas, x + half, y, CT_ROLE_STYLED, half ? 0 : styled.character);
        canvas->styled_cells.at[y * canvas->width + x + half] = styled;
    }
    return width;
}

void ct_draw_fill(struct ct_canvas *canvas, struct ct_rect rect, enum ct_role role, uint32_t glyph)
{
    for (int y = rect.y; y < rect.y + rect.height; y++)
        for (int x = rect.x; x < rect.x + rect.width; x++)
            ct_draw_glyph(canvas, x, y, role, glyph);
}

void ct_draw_tint(struct ct_canvas *canvas, struct ct_rect rect, enum ct_role role)
{
    for (int y = rect.y; y < rect.y + rect.height; y++)
        for (int x = rect.x; x < rect.x + rect.width; x++) {
            struct ct_cell *cell = ct_cell_at(canvas, x, y);
            if (cell)
                cell->role = (uint8_t)role;
        }
}

static bool is_plain(char c)
{
    return c >= ' ' && c < 0x7f;
}

void ct_draw_text(struct ct_canvas *canvas, struct ct_rect *line, enum ct_role role,
                  const char *text)
{
    int x = line->x, end = line->x + line->width;
    while (*text && line->height) {
        uint32_t character = is_plain(*text) ? (uint32_t)*text++ : ct_text_next(&text);
        int width = character < 0x7f ? 1 : ct_char_width(character);
        if (x + width > end || (x + width == end && *text && line->width > 1)) {
            if (x < end)
                ct_draw_glyph(canvas, x++, line->y, role, U'…');
            break;
        }
        for (int half = 0; half < width; half++)
            ct_draw_glyph(canvas, x++, line->y, role, half ? 0 : character);
    }
    ct_cut_left(line, x - line->x);
}

void ct_draw_text_right(struct ct_canvas *canvas, struct ct_rect *line, enum ct_role role,
                        const char *text)
{
    struct ct_rect end = ct_cut_right(line, ct_text_width(text));
    ct_draw_text(canvas, &end, role, text);
}

void ct_draw_field(struct ct_canvas *canvas, struct ct_rect *line, int width, enum ct_role role,
                   const char *text)
{
    struct ct_rect field = ct_cut_left(line, abs(width));
    (width < 0 ? ct_draw_text_right : ct_draw_text)(canvas, &field, role, text);
    ct_cut_left(line, 1);
}

void ct_draw_name(struct ct_canvas *canvas, struct ct_rect *line, int width, enum ct_role role,
                  const char *name)
{
    struct ct_rect field = ct_cut_left(line, width);
    int left = ct_text_width(name);
    if (left > field.width) {
        struct ct_rect head = ct_cut_left(&field, field.width / 4 + 1);
        ct_draw_text(canvas, &head, role, name);
        while (left > field.width)
            left -= ct_char_width(ct_text_next(&name));
    }
    ct_draw_text(canvas, &field, role, name);
    ct_cut_left(line, 1);
}

void ct_draw_wrapped(struct ct_canvas *canvas, struct ct_rect *rect, enum ct_role role,
                     const char *text)
{
    struct ct_rect line = ct_cut_top(rect, *text != 0);
    while (*text && line.height) {
        char *word = ct_strndup(text, strcspn(text, " "));
        if (ct_text_width(word) > line.width && line.width < rect->width) {
            if (!rect->height)
                ct_draw_text(canvas, &line, role, "…");
            line = ct_cut_top(rect, 1);
        }
        ct_draw_text(canvas, &line, role, word);
        ct_cut_left(&line, 1);
        text += strlen(word);
        text += strspn(text, " ");
        free(word);
    }
}

int ct_wrapped_height(const char *text, int width)
{
    enum {
        MOST_ROWS = 1000
    };
    struct ct_rect rect = { 0, 0, width, MOST_ROWS };
    ct_draw_wrapped(&(struct ct_canvas){ 0 }, &rect, CT_ROLE_TEXT, text);
    return MOST_ROWS - rect.height;
}

static char ascii_for_dots(uint32_t dots)
{
    bool top = dots & 0x09, middle = dots & 0x36, bottom = dots & 0xc0;
    if (dots == 0x82) /* the tint under a line */
        return '.';
    if (top && bottom)
        return dots == 0xff ? '#' : '|';
    return (char)(middle ? (top ? '"' : bottom ? ',' : '-') : top ? '\'' : bottom ? '_' : ' ');
}

char ct_ascii_for(uint32_t character)
{
    static const char32_t glyphs[] = U"─│╭╮╰╯┤├┬┴┊·■▁▂▃▄▅▆▇█▒░▏●○▶◀▼▲…→←↑↓×°µ✓◆"
                                     U"⏸";
    static const char stand_ins[] = "-|++++++++:.#_.,-=+*#%:|*o><v^~><^vxoux*=";
    _Static_assert(CT_COUNT(glyphs) == CT_COUNT(stand_ins), "one stand-in for each glyph");
    if (character < 0x80)
        return (char)character;
    if (character >> 8 == 0x28)
        return ascii_for_dots(character & 0xff);
    for (size_t i = 0; glyphs[i]; i++)
        if (glyphs[i] == character)
            return stand_ins[i];
    return '?';
}
