/*
 * Output is parsed here first, and libvterm gets only complete, known tokens. libvterm 0.1 crashes
 * or hangs on a CSI with more than 16 parameters, on REP, on C1 controls in UTF-8, and on a cursor
 * or margin that a resize has left outside the screen.
 *
 * It also moves every cell to scroll one line. So plain lines are queued until something needs the
 * screen, and those that would already have left the scrollback are never emulated.
 */
#include "tui/emulator.h"

#include "base/escape.h"
#include "base/library.h"
#include "base/text.h"
#include "tui/scrollback.h"

#include <unistr.h>
#include <vterm.h>

/* clang-format off */
#define VTERM_CALLS(X)                                                                         \
    X(vterm_new) X(vterm_free) X(vterm_set_utf8) X(vterm_set_size) X(vterm_input_write)        \
    X(vterm_output_set_callback) X(vterm_mouse_move) X(vterm_mouse_button)                     \
    X(vterm_obtain_state) X(vterm_state_get_cursorpos) X(vterm_obtain_screen)                  \
    X(vterm_screen_set_callbacks) X(vterm_screen_enable_altscreen) X(vterm_screen_reset)       \
    X(vterm_screen_get_cell)
/* clang-format on */
CT_LIBRARY(vterm, "libvterm.so.0", "libvterm0", VTERM_CALLS);

enum {
    MAX_QUEUED_BYTES = 240 << 10,
    MAX_REPLY_BYTES = 1 << 16, /* for a program that asks and never reads */
    MIN_COLUMNS = 8,           /* for the widest character with its marks */
    MIN_ROWS = 2,
};

/* A status report that libvterm ignores, after which it moves the cursor back inside the screen. */
#define CLAMP_CURSOR "\033[0n"

struct ct_emulator {
    VTerm *terminal; /* NULL until something needs the screen */
    VTermScreen *screen;
    int columns, rows;
    ct_bytes *replies;
    struct ct_emulator_modes modes;

    struct ct_escape_parser parser;
    uint32_t last_character; /* for REP */
    size_t mark_count;       /* combining marks since that character */
    bool has_scroll_region;
    ct_bytes queue; /* text, SGR and movement within a line */

    struct ct_scrollback scrollback;
    CT_VEC(struct ct_styled_cell) row; /* a buffer for one */
    size_t scroll_offset;
};

/* ---- Cells and scrollback ---- */

static int32_t convert_colour(const VTermColor *colour)
{
    if (colour->type & VTERM_COLOR_DEFAULT_MASK)
        return CT_DEFAULT_COLOUR;
    if (VTERM_COLOR_IS_INDEXED(colour))
        return CT_PALETTE_COLOUR | colour->indexed.idx;
    return colour->rgb.red << 16 | colour->rgb.green << 8 | colour->rgb.blue;
}

static struct ct_styled_cell convert_cell(const VTermScreenCell *cell)
{
    struct ct_styled_cell styled = { .character = ' ',
                                     .is_bold = cell->attrs.bold,
                                     .is_italic = cell->attrs.italic,
                                     .is_underlined = cell->attrs.underline != 0,
                                     .is_reversed = cell->attrs.reverse,
                                     .foreground = convert_colour(&cell->fg),
                                     .background = convert_colour(&cell->bg) };
    /* The second half of a wide character holds -1. */
    if (!cell->chars[0] || cell->chars[0] == UINT32_MAX || !ct_char_width(cell->chars[0]))
        return styled;
    styled.character = cell->chars[0] & 0x1fffff;
    for (size_t i = 0; i < CT_COUNT(styled.marks) && cell->chars[i + 1]; i++)
        styled.marks[i] = cell->chars[i + 1] <= UINT16_MAX ? (uint16_t)cell->chars[i + 1] : 0;
    return styled;
}

static int push_line(int length, const VTermScreenCell *cells, void *user)
{
    struct ct_emulator *emulator = user;
    while (length && !cells[length - 1].chars[0])
        length--;
    emulator->row.count = 0;
    for (int i = 0; i < length; i++)
        ct_push(&emulator->row, convert_cell(&cells[i]));
    ct_scrollback_push(&emulator->scrollback, emulator->row.at, emulator->row.count);
    if (emulator->scroll_offset)
        emulator->scroll_offset++;
    return 1;
}

/* ---- Feeding libvterm ---- */

static void append_reply(const char *bytes, size_t length, void *user)
{
    struct ct_emulator *emulator = user;
    if (emulator->replies->count < MAX_REPLY_BYTES)
        ct_append(emulator->replies, bytes, length);
}

static void create_terminal(struct ct_emulator *emulator)
{
    static const VTermScreenCallbacks callbacks = { .sb_pushline = push_line };
    emulator->terminal = vterm.vterm_new(emulator->rows, emulator->columns);
    vterm.vterm_set_utf8(emulator->terminal, true);
    vterm.vterm_output_set_callback(emulator->terminal, append_reply, emulator);
    emulator->screen = vterm.vterm_obtain_screen(emulator->terminal);
    vterm.vterm_screen_set_callbacks(emulator->screen, &callbacks, emulator);
    vterm.vterm_screen_reset(emulator->screen, true);
    /* Restoring a cursor that was never saved would give black on black. */
    vterm.vterm_input_write(emulator->terminal, "\0337", 2);
}

/* Drops the queued lines that later ones would push out of the scrollback. */
static void trim_queue(struct ct_emulator *emulator)
{
    ct_bytes *queue = &emulator->queue;
    const uint8_t *start = queue->at + queue->count;
    for (int count = 0; start && count < CT_MAX_SCROLLBACK_LINES + emulator->rows; count++) {
        start = memrchr(queue->at, '\n', (size_t)(start - queue->at));
        if (start && count > emulator->rows &&
            queue->at + queue->count - start > CT_MAX_SCROLLBACK_BYTES)
            break;
    }
    if (start)
        ct_erase(queue, 0, (size_t)(start + 1 - queue->at));
}

/* libvterm puts four bytes on the stack for each that it is given, so it gets a line at a time. */
static void flush_queue(struct ct_emulator *emulator)
{
    if (!emulator->terminal)
        create_terminal(emulator);
    if (!emulator->queue.count)
        return;
    trim_queue(emulator);
    const char *line = (char *)emulator->queue.at, *end = line + emulator->queue.count;
    while (line < end) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t length = (size_t)((newline ? newline + 1 : end) - line);
        vterm.vterm_input_write(emulator->terminal, line, length);
        line += length;
    }
    emulator->queue.count = 0;
}

static void queue_bytes(struct ct_emulator *emulator, const void *bytes, size_t length)
{
    ct_append(&emulator->queue, bytes, length);
    if (emulator->queue.count <= MAX_QUEUED_BYTES)
        return;
    trim_queue(emulator);
    if (emulator->queue.count > MAX_QUEUED_BYTES / 8 * 7)
        flush_queue(emulator);
}

static void write_sequence(struct ct_emulator *emulator, const char *sequence)
{
    flush_queue(emulator);
    vterm.vterm_input_write(emulator->terminal, sequence, strlen(sequence));
}

static void write_token(struct ct_emulator *emulator, const struct ct_token *token)
{
    flush_queue(emulator);
    vterm.vterm_input_write(emulator->terminal, token->bytes, token->length);
}

static void queue_character(struct ct_emulator *emulator, uint32_t character)
{
    /* libvterm takes these tone marks for both combining and wide. */
    if (character >= 0x302a && character <= 0x302f)
        return;
    if (ct_char_width(character)) {
        emulator->last_character = character;
        emulator->mark_count = 0;
    } else if (++emulator->mark_count > CT_MAX_MARKS) {
        return;
    }
    uint8_t bytes[4];
    queue_bytes(emulator, bytes, (size_t)u8_uctomb(bytes, character, sizeof bytes));
}

static void handle_text(struct ct_emulator *emulator, const struct ct_token *token)
{
    if (token->character < 0x80)
        queue_bytes(emulator, token->bytes, token->length - 1);
    queue_character(emulator, token->character);
}

/* libvterm reads only the first mode of a list, and lacks mode 47. */
static void set_private_mode(struct ct_emulator *emulator, int mode, char final)
{
    enum {
        CURSOR_KEYS = 1,
        CURSOR_VISIBLE = 25,
        OLD_ALTERNATE_SCREEN = 47,
        SIDE_MARGINS = 69,
        MOUSE_CLICKS = 1000,
        MOUSE_MOTION = 1003,
        ALTERNATE_SCREEN = 1047,
        ALTERNATE_SCREEN_AND_CURSOR = 1049,
        BRACKETED_PASTE = 2004,
    };
    bool is_set = final == 'h';
    if (mode == CURSOR_KEYS)
        emulator->modes.has_application_cursor_keys = is_set;
    else if (mode == CURSOR_VISIBLE)
        emulator->modes.is_cursor_hidden = !is_set;
    else if (mode >= MOUSE_CLICKS && mode <= MOUSE_MOTION)
        emulator->modes.has_mouse = is_set;
    else if (mode == BRACKETED_PASTE)
        emulator->modes.has_bracketed_paste = is_set;
    if (mode == OLD_ALTERNATE_SCREEN)
        mode = ALTERNATE_SCREEN;
    if (mode == ALTERNATE_SCREEN || mode == ALTERNATE_SCREEN_AND_CURSOR) {
        flush_queue(emulator);
        vterm.vterm_screen_enable_altscreen(emulator->screen, true);
    }
    if (mode != SIDE_MARGINS)
        write_sequence(emulator, ct_show("\033[?%d%c" CLAMP_CURSOR, mode, final).text);
}

static void handle_csi(struct ct_emulator *emulator, const struct ct_token *token)
{
    enum {
        REPORT_SIZE = 18
    };
    if (ct_token_matches(token, CT_TOKEN_CSI, "mCDGK")) {
        queue_bytes(emulator, token->bytes, token->length);
    } else if (ct_token_sets_modes(token)) {
        for (size_t i = 0; i < token->parameter_count; i++)
            set_private_mode(emulator, token->parameters[i], token->final);
    } else if (ct_token_matches(token, CT_TOKEN_CSI, "b")) {
        for (int i = CT_CLAMP(token->parameters[0], 1, emulator->columns); i > 0; i--)
            queue_character(emulator, emulator->last_character);
    } else if (ct_token_matches(token, CT_TOKEN_CSI, "su")) {
        write_sequence(emulator, token->final == 's' ? "\0337" : "\0338" CLAMP_CURSOR);
    } else if (ct_token_matches(token, CT_TOKEN_CSI, "t") && token->parameters[0] == REPORT_SIZE) {
        struct ct_shown reply = ct_show("\033[8;%d;%dt", emulator->rows, emulator->columns);
        append_reply(reply.text, strlen(reply.text), emulator);
    } else {
        emulator->has_scroll_region |= token->final == 'r';
        write_token(emulator, token);
    }
}

static void handle_escape(struct ct_emulator *emulator, const struct ct_token *token)
{
    if (ct_token_matches(token, CT_TOKEN_ESCAPE, "c")) {
        write_sequence(emulator, "\033[?1047l\033[?1000l\033c");
        emulator->modes = (struct ct_emulator_modes){ 0 };
    } else if (ct_token_selects_charset(token)) {
        queue_bytes(emulator, token->bytes, token->length);
    } else if (ct_token_matches(token, CT_TOKEN_ESCAPE, "78DEHM")) {
        write_token(emulator, token);
        if (token->final == '8')
            write_sequence(emulator, CLAMP_CURSOR);
    }
}

void ct_emulator_write(struct ct_emulator *emulator, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    for (const struct ct_token *token; (token = ct_escape_parse(&emulator->parser, &bytes, end));) {
        if (token->kind == CT_TOKEN_TEXT)
            handle_text(emulator, token);
        else if (token->kind == CT_TOKEN_CONTROL)
            queue_bytes(emulator, token->bytes, token->length);
        else if (token->kind == CT_TOKEN_CSI)
            handle_csi(emulator, token);
        else
            handle_escape(emulator, token);
    }
    emulator->modes.is_alternate_screen = emulator->parser.is_alternate_screen;
}

/* ---- The emulator ---- */

struct ct_emulator *ct_emulator_new(int columns, int rows, ct_bytes *replies, struct ct_error *err)
{
    if (!ct_library_load(&vterm_library, err))
        return NULL;
    struct ct_emulator *emulator = ct_new(struct ct_emulator);
    emulator->columns = CT_MAX(columns, MIN_COLUMNS);
    emulator->rows = CT_MAX(rows, MIN_ROWS);
    emulator->replies = replies;
    emulator->last_character = ' ';
    return emulator;
}

void ct_emulator_free(struct ct_emulator *emulator)
{
    if (!emulator)
        return;
    if (emulator->terminal)
        vterm.vterm_free(emulator->terminal);
    ct_scrollback_fini(&emulator->scrollback);
    ct_vec_free(&emulator->row);
    ct_vec_free(&emulator->queue);
    free(emulator);
}

static VTermPos get_cursor(const struct ct_emulator *emulator)
{
    VTermPos cursor;
    vterm.vterm_state_get_cursorpos(vterm.vterm_obtain_state(emulator->terminal), &cursor);
    return cursor;
}

void ct_emulator_resize(struct ct_emulator *emulator, int columns, int rows)
{
    flush_queue(emulator);
    if (emulator->has_scroll_region) {
        VTermPos cursor = get_cursor(emulator);
        write_sequence(emulator, ct_show("\033[r\033[%d;%dH", cursor.row + 1, cursor.col + 1).text);
        emulator->has_scroll_region = false;
    }
    emulator->columns = CT_MAX(columns, MIN_COLUMNS);
    emulator->rows = CT_MAX(rows, MIN_ROWS);
    vterm.vterm_set_size(emulator->terminal, emulator->rows, emulator->columns);
    write_sequence(emulator, CLAMP_CURSOR);
}

void ct_emulator_report_mouse(struct ct_emulator *emulator, struct ct_input input)
{
    static const int buttons[] = { 1, 3, 4, 5 }; /* in the order of our keys, from CT_KEY_CLICK */
    int button = buttons[input.key - CT_KEY_CLICK];
    flush_queue(emulator);
    vterm.vterm_mouse_move(emulator->terminal, input.y, input.x, VTERM_MOD_NONE);
    vterm.vterm_mouse_button(emulator->terminal, button, true, VTERM_MOD_NONE);
    if (input.key == CT_KEY_CLICK || input.key == CT_KEY_RIGHT_CLICK)
        vterm.vterm_mouse_button(emulator->terminal, button, false, VTERM_MOD_NONE);
}

struct ct_emulator_modes ct_emulator_get_modes(const struct ct_emulator *emulator)
{
    return emulator->modes;
}

size_t ct_emulator_scroll(struct ct_emulator *emulator, long line_count)
{
    flush_queue(emulator);
    long offset = (long)emulator->scroll_offset + line_count;
    emulator->scroll_offset = (size_t)CT_CLAMP(offset, 0, (long)emulator->scrollback.lines.count);
    return emulator->scroll_offset;
}

/* Fills emulator->row. A negative index is in the scrollback. */
static void load_row(struct ct_emulator *emulator, int index)
{
    const struct ct_scrollback *scrollback = &emulator->scrollback;
    ct_extend(&emulator->row, (size_t)emulator->columns);
    if (index < 0) {
        ct_scrollback_get_line(scrollback, scrollback->lines.count - (size_t)-index,
                               emulator->row.at, emulator->row.count);
        return;
    }
    for (int column = 0; column < emulator->columns; column++) {
        VTermScreenCell cell;
        vterm.vterm_screen_get_cell(emulator->screen, (VTermPos){ index, column }, &cell);
        emulator->row.at[column] = convert_cell(&cell);
    }
}

void ct_emulator_draw(struct ct_emulator *emulator, struct ct_canvas *canvas, struct ct_rect rect)
{
    int offset = (int)ct_emulator_scroll(emulator, 0);
    for (int y = 0; y < CT_MIN(rect.height, emulator->rows); y++) {
        load_row(emulator, y - offset);
        for (int x = 0; x < CT_MIN(rect.width, emulator->columns);)
            x += ct_draw_styled(canvas, rect.x + x, rect.y + y, emulator->row.at[x]);
    }
    VTermPos cursor = get_cursor(emulator);
    canvas->cursor.x = rect.x + cursor.col;
    canvas->cursor.y = rect.y + cursor.row + offset;
}
