#include "tui/scrollback.h"

/* A cell that differs from the one before it only by an ASCII character is that byte. Any other is
 * a zero byte and the whole cell. */
struct ct_encoded_line {
    size_t length;
    uint8_t bytes[];
};

static void encode_cells(ct_bytes *encoded, const struct ct_styled_cell *cells, size_t cell_count)
{
    struct ct_styled_cell predicted = CT_BLANK_CELL;
    for (const struct ct_styled_cell *cell = cells; cell < cells + cell_count; cell++) {
        predicted.character = cell->character & 0x7f;
        bool is_predicted = memcmp(&predicted, cell, sizeof *cell) == 0;
        ct_push(encoded, is_predicted ? (uint8_t)cell->character : 0);
        if (!is_predicted)
            ct_append(encoded, (const uint8_t *)cell, sizeof *cell);
        predicted = *cell;
    }
}

void ct_scrollback_push(struct ct_scrollback *scrollback, const struct ct_styled_cell *cells,
                        size_t cell_count)
{
    while (scrollback->lines.count == CT_MAX_SCROLLBACK_LINES ||
           scrollback->byte_count > CT_MAX_SCROLLBACK_BYTES) {
        scrollback->byte_count -= scrollback->lines.at[0]->length;
        free(scrollback->lines.at[0]);
        ct_erase(&scrollback->lines, 0, 1);
    }
    ct_bytes encoded = { 0 };
    encode_cells(&encoded, cells, cell_count);
    struct ct_encoded_line *line = ct_calloc(1, sizeof *line + encoded.count);
    line->length = encoded.count;
    if (encoded.count)
        memcpy(line->bytes, encoded.at, encoded.count);
    ct_vec_free(&encoded);
    ct_push(&scrollback->lines, line);
    scrollback->byte_count += line->length;
}

void ct_scrollback_get_line(const struct ct_scrollback *scrollback, size_t index,
                            struct ct_styled_cell *cells, size_t cell_count)
{
    const struct ct_encoded_line *line = scrollback->lines.at[index];
    const uint8_t *next = line->bytes, *end = line->bytes + line->length;
    struct ct_styled_cell cell = CT_BLANK_CELL;
    for (size_t i = 0; i < cell_count; i++) {
        if (next == end) {
            cell = CT_BLANK_CELL;
        } else if (*next) {
            cell.character = *next++;
        } else {
            memcpy(&cell, next + 1, sizeof cell);
            next += 1 + sizeof cell;
        }
        cells[i] = cell;
    }
}

void ct_scrollback_fini(struct ct_scrollback *scrollback)
{
    ct_each(line, &scrollback->lines)
        free(*line);
    ct_vec_free(&scrollback->lines);
}
