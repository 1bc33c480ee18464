#include "tui/emulator.h"

#include "support/scratch.h"

#include <criterion/criterion.h>

enum {
    COLUMNS = 20,
    ROWS = 5
};

static struct ct_emulator *emulator;
static struct ct_canvas canvas;
static ct_bytes replies;

static void create_emulator(void)
{
    struct ct_error err;
    emulator = ct_emulator_new(COLUMNS, ROWS, &replies, &err);
    cr_assert(emulator, "%s", err.cause);
}

static void free_emulator(void)
{
    ct_emulator_free(emulator);
    ct_canvas_fini(&canvas);
    ct_vec_free(&replies);
}

TestSuite(emulator, .init = create_emulator, .fini = free_emulator);

static void write_text(const char *text)
{
    ct_emulator_write(emulator, text, strlen(text));
}

static void draw_view(int columns, int rows)
{
    ct_canvas_reset(&canvas, columns, rows);
    ct_emulator_draw(emulator, &canvas, (struct ct_rect){ 0, 0, columns, rows });
}

/* The first word of a row of the view. */
static const char *get_row(int row)
{
    static char text[COLUMNS + 1];
    draw_view(COLUMNS, ROWS);
    for (int x = 0; x < COLUMNS; x++)
        text[x] = ct_ascii_for(ct_cell_at(&canvas, x, row)->character);
    text[strcspn(text, " ")] = '\0';
    return text;
}

Test(emulator, a_flood_keeps_its_last_lines_in_order)
{
    enum {
        LINE_COUNT = 100'000
    };
    for (int line = 1; line <= LINE_COUNT; line++)
        write_text(ct_show("%d\r\n", line).text);
    long offset = (long)ct_emulator_scroll(emulator, LINE_COUNT);
    cr_assert_geq(offset, 1900);
    for (; offset >= 0; offset--, ct_emulator_scroll(emulator, -1))
        cr_assert_eq(strtol(get_row(ROWS - 2), NULL, 10), LINE_COUNT - offset);
}

Test(emulator, a_scrolled_view_stays_on_its_lines)
{
    write_text("1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7");
    ct_emulator_scroll(emulator, 1);
    write_text("\r\n8\r\n9");
    cr_expect_str_eq(get_row(0), "2");
}

Test(emulator, a_line_looks_the_same_in_the_scrollback)
{
    struct ct_styled_cell expected[COLUMNS];
    write_text("a\033[1;31mbc\033[48;2;1;2;3m日\033[me\314\201f");
    draw_view(COLUMNS, ROWS);
    memcpy(expected, canvas.styled_cells.at, sizeof expected);
    cr_expect(expected[2].is_bold && expected[3].background == 0x010203);
    write_text("\r\n\n\n\n\n");
    cr_assert_eq(ct_emulator_scroll(emulator, 1), 1);
    draw_view(COLUMNS, ROWS);
    cr_expect_arr_eq(canvas.styled_cells.at, expected, sizeof expected);
}

Test(emulator, repeats_mode_lists_and_the_old_alternate_screen_work)
{
    write_text("ab\033[3b");
    cr_expect_str_eq(get_row(0), "abbbb");
    write_text("\033[?1;47;2004h");
    struct ct_emulator_modes modes = ct_emulator_get_modes(emulator);
    cr_expect(modes.has_application_cursor_keys && modes.has_bracketed_paste);
    cr_expect_str_eq(get_row(0), "");
    write_text("\033[?47l");
    cr_expect_str_eq(get_row(0), "abbbb");
}

/* libvterm reads ESC ( [ as the start of a CSI, and loops forever on a REP with nothing before it.
 */
Test(emulator, an_unknown_character_set_is_ignored)
{
    write_text("\033([b");
    cr_expect_str_eq(get_row(0), "b");
}

Test(emulator, queries_and_clicks_get_replies)
{
    write_text("\r\nabc\033[6n\033[18t\033[?1006;1000h");
    ct_emulator_report_mouse(emulator, (struct ct_input){ .key = CT_KEY_CLICK, .x = 2, .y = 1 });
    ct_push(&replies, 0);
    cr_expect_str_eq((char *)replies.at, "\033[2;4R\033[8;5;20t\033[<0;3;2M\033[<0;3;2m");
}

static void write_random_token(uint64_t *seed)
{
    static const char *const tokens[] = {
        "\n",   "\r",    "\t",     "\b",     "\016",   "\017",     "text",     "日", "\314\201",
        "\351", "\033c", "\0337",  "\0338",  "\033#6", "\302\233", "\u3099",   "😀", "\033M",
        "\033", "\033]", "\033(0", "\u302a", "\u200d", "\033[4h",  "\033[?6h",
    };
    static const int modes[] = { 1, 5, 6, 7, 47, 69, 1047, 1048, 1049 };
    switch (random_below(seed, 4)) {
    case 0:
        write_text(random_below(seed, 8) ? "\033[" : "\033[?");
        for (uint64_t count = random_below(seed, random_below(seed, 20) ? 3 : 30); count--;)
            write_text(ct_show("%d%s", (int)random_below(seed, 50), count ? ";" : "").text);
        write_text(
            ct_show("%s%c", random_below(seed, 9) ? "" : "'", '@' + (int)random_below(seed, 63))
                .text);
        break;
    case 1:
        write_text(ct_show("\033[?%d%c", modes[random_below(seed, CT_COUNT(modes))],
                           random_below(seed, 2) ? 'h' : 'l')
                       .text);
        break;
    default:
        write_text(tokens[random_below(seed, CT_COUNT(tokens))]);
    }
}

Test(emulator, random_output_and_sizes_leave_it_working)
{
    uint64_t seed = 1;
    for (long left = strtol(ct_or(getenv("TRIALS"), "3000"), NULL, 10); left--;) {
        int columns = (int)random_below(&seed, 50), rows = (int)random_below(&seed, 40);
        ct_emulator_resize(emulator, columns, rows);
        for (uint64_t count = random_below(&seed, 60); count--;)
            write_random_token(&seed);
        draw_view(columns, rows);
    }
    ct_emulator_resize(emulator, COLUMNS, ROWS);
    write_text("\030\033cworking");
    cr_expect_str_eq(get_row(0), "working");
}
