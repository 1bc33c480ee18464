#include "report/tiles.h"

#include <math.h>

#define MOST_COLUMNS 256
#define MOST_ROWS 64

bool ct_tile_place(const struct ct_part *tile, unsigned *column, unsigned *row)
{
    char *end;
    *column = (unsigned)strtoul(tile->name, &end, 10);
    *row = *end == ',' ? (unsigned)strtoul(end + 1, NULL, 10) : 0;
    return tile->role == CT_PART_TILE && *end == ',' && *column < MOST_COLUMNS && *row < MOST_ROWS;
}

enum ct_measured ct_worst_stall(const struct ct_part *part)
{
    enum ct_measured worst = CT_M_STALL;
    for (enum ct_measured kind = CT_M_STALL_MEMORY; kind < CT_M_STARVE; kind++)
        if (part->figures[kind] > (worst == CT_M_STALL ? 0 : part->figures[worst]))
            worst = kind;
    return worst;
}

bool ct_tile_bounds(const struct ct_device *device, struct ct_tile_bounds *bounds)
{
    unsigned column, row;
    *bounds = (struct ct_tile_bounds){ UINT32_MAX, 0, UINT32_MAX, 0 };
    ct_each(tile, &device->parts)
        if (ct_tile_place(tile, &column, &row))
            *bounds =
                (struct ct_tile_bounds){ CT_MIN(bounds->left, column),
                                         CT_MAX(bounds->right, column), CT_MIN(bounds->bottom, row),
                                         CT_MAX(bounds->top, row) };
    return bounds->left <= bounds->right;
}

char ct_tile_mark(const struct ct_part *tile)
{
    static const char stall_marks[] = "*MLSC*";
    const ct_number *f = tile->figures;
    const char *state = ct_or(tile->state, "");
    if (ct_streq(state, "error"))
        return '!';
    if (f[CT_M_STALL] > (isnan(f[CT_M_BUSY]) ? 50 : f[CT_M_BUSY]))
        return stall_marks[ct_worst_stall(tile) - CT_M_STALL];
    if (f[CT_M_BUSY] > 0 || (f[CT_M_BUSY] == 0 && !*state))
        return (char)('0' + (int)fminl(f[CT_M_BUSY] / 10, 9));
    if (ct_ends_with(state, " stall"))
        return (char)(*state - 'a' + 'A');
    return ct_streq(state, "busy") ? '9' : *state ? '-' : '?';
}

void ct_tiles_print(struct ct_document *document, const struct ct_device *device)
{
    struct ct_tile_bounds bounds;
    if (!ct_tile_bounds(device, &bounds))
        return;
    struct ct_table table = { .sides = "ll" };
    ct_table_row(&table, "Grid", ct_show("columns %u to %u", bounds.left, bounds.right).text);
    for (unsigned wanted = bounds.top + 1, column, row; wanted-- > bounds.bottom;) {
        char marks[MOST_COLUMNS + 1] = "";
        memset(marks, '.', bounds.right - bounds.left + 1);
        ct_each(tile, &device->parts)
            if (ct_tile_place(tile, &column, &row) && row == wanted)
                marks[column - bounds.left] = ct_tile_mark(tile);
        ct_table_row(&table, ct_show("row %u", wanted).text, marks);
    }
    ct_table_finish(&table, document);
    ct_document_line(document,
                     "  Marks: 0-9 tenths at work; mostly stalled on M memory, L a lock, S "
                     "a stream, C a cascade, * any; - not running; ! error");
}
