#include "tui/terminal.h"

#include "base/file.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

enum {
    MOST_COLUMNS = 1000,
    MOST_ROWS = 500,
    ESCAPE_DELAY_MS = 25,
    DRAIN_PATIENCE_MS = 1000
};

/*
 * ncurses writes with blocking calls. So once it has set the terminal's modes, the descriptor under
 * its output stream is pointed at a file in memory, and what it writes there is passed on as fast
 * as the terminal will take it.
 */
struct ct_terminal {
    int tty; /* does not block */
    FILE *in, *out;
    SCREEN *screen;
    int outbox;
    ct_bytes pending;
    size_t sent;
    bool is_ascii, is_lost, has_bracketed_paste;
    struct termios modes; /* as we found them */
    attr_t attributes[CT_ROLES];
    bool is_plain[CT_ROLES];    /* in the terminal's own colours */
    bool is_ink_only[CT_ROLES]; /* so a space looks the same in each of these */
    int pen;                    /* the last of them that was used */
    int text_ink, text_paper;   /* the default colours of styled cells */
    struct ct_canvas shown;
};

/* For the handlers that restore it when the program ends some other way. */
static struct ct_terminal *the_terminal;

static void send_pending(struct ct_terminal *terminal)
{
    while (terminal->sent < terminal->pending.count && !terminal->is_lost) {
        ssize_t wrote = write(terminal->tty, terminal->pending.at + terminal->sent,
                              terminal->pending.count - terminal->sent);
        if (wrote < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        terminal->is_lost = wrote < 0;
        terminal->sent += (size_t)CT_MAX(wrote, 0);
    }
    terminal->sent = terminal->pending.count = 0;
}

static void collect(struct ct_terminal *terminal)
{
    size_t size = (size_t)CT_MAX(lseek(terminal->outbox, 0, SEEK_CUR), 0);
    if (!size)
        return;
    ct_reserve(&terminal->pending, size);
    ssize_t got = pread(terminal->outbox, terminal->pending.at + terminal->pending.count, size, 0);
    terminal->pending.count += (size_t)CT_MAX(got, 0);
    lseek(terminal->outbox, 0, SEEK_SET);
    send_pending(terminal);
}

static void toggle_bracketed_paste(struct ct_terminal *terminal)
{
    terminal->has_bracketed_paste = !terminal->has_bracketed_paste;
    const char *sequence = terminal->has_bracketed_paste ? "\033[?2004h" : "\033[?2004l";
    ct_write_all(terminal->outbox, sequence, strlen(sequence));
}

/* A terminal that has stopped reading must not keep us from ending. */
static void leave(struct ct_terminal *terminal)
{
    if (terminal->has_bracketed_paste)
        toggle_bracketed_paste(terminal);
    endwin();
    fflush(terminal->out);
    collect(terminal);
    while (terminal->pending.count &&
           poll(&(struct pollfd){ terminal->tty, POLLOUT, 0 }, 1, DRAIN_PATIENCE_MS) > 0)
        send_pending(terminal);
    tcsetattr(terminal->tty, TCSANOW, &terminal->modes);
}

static void take_keyboard(struct ct_terminal *terminal)
{
    struct termios modes = terminal->modes;
    cfmakeraw(&modes);
    modes.c_cflag = terminal->modes.c_cflag;
    tcsetattr(terminal->tty, TCSANOW, &modes);
}

static void restore_at_exit(void)
{
    if (the_terminal)
        leave(the_terminal);
    the_terminal = NULL;
}

/* Not safe in a handler, but the program is lost anyway and the user's shell need not be. */
static void restore_on_fault(int number)
{
    restore_at_exit(); /* NOLINT(bugprone-signal-handler) */
    raise(number);
}

static void guard_exits(struct ct_terminal *terminal)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT };
    struct sigaction action = { .sa_handler = restore_on_fault, .sa_flags = (int)SA_RESETHAND };
    the_terminal = terminal;
    atexit(restore_at_exit);
    for (size_t i = 0; i < CT_COUNT(faults); i++)
        sigaction(faults[i], &action, NULL);
}

static bool no_terminal(struct ct_error *err)
{
    return ct_reject(err, "`countertop stat` and `countertop record` need none",
                     "there is no terminal to draw on: %s", strerror(errno));
}

bool ct_terminal_check(struct ct_error *err)
{
    const char *name = ct_or(getenv("TERM"), "");
    int tty = open("/dev/tty", O_RDWR | O_CLOEXEC), status;
    if (tty < 0)
        return no_terminal(err);
    bool is_known = setupterm(name, tty, &status) == OK, can_move = is_known && tigetstr("cup");
    if (is_known)
        del_curterm(cur_term);
    close(tty);
    return can_move || ct_reject(err,
                                 "set TERM to one that `toe -a` lists, such as xterm-256color, or "
                                 "use `countertop stat`",
                                 "the terminal type `%s` %s", name,
                                 is_known ? "cannot move its cursor" : "is unknown");
}

static bool start_curses(struct ct_terminal *terminal, bool mouse, struct ct_error *err)
{
    const char *name = ct_or(getenv("TERM"), "");
    setlocale(LC_CTYPE, "");
    terminal->tty = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (terminal->tty < 0 || tcgetattr(terminal->tty, &terminal->modes) < 0 ||
        !(terminal->in = fopen("/dev/tty", "re")) || !(terminal->out = fopen("/dev/tty", "we")) ||
        (terminal->outbox = memfd_create("screen", MFD_CLOEXEC)) < 0 ||
        !(terminal->screen = newterm(NULL, terminal->out, terminal->in)))
        return no_terminal(err);
    terminal->is_ascii |= !ct_streq(nl_langinfo(CODESET), "UTF-8") || ct_starts_with(name, "vt");
    raw();
    noecho();
    nonl();
    take_keyboard(terminal);
    dup3(terminal->outbox, fileno(terminal->out), O_CLOEXEC);
    /* Until it has once been left and resumed, ncurses 6 writes after every move of the cursor. */
    endwin();
    doupdate();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    leaveok(stdscr, true);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (has_colors() && start_color() == OK)
        use_default_colors();
    mouseinterval(0);
    if (mouse)
        mousemask(BUTTON1_PRESSED | BUTTON3_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    return true;
}

struct ct_terminal *ct_terminal_open(bool ascii, bool mouse, struct ct_error *err)
{
    struct ct_terminal *terminal = ct_new(struct ct_terminal);
    terminal->is_ascii = ascii;
    terminal->outbox = -1;
    if (!start_curses(terminal, mouse, err)) {
        ct_terminal_close(terminal);
        return NULL;
    }
    guard_exits(terminal);
    ct_terminal_reset(terminal);
    return terminal;
}

void ct_terminal_close(struct ct_terminal *terminal)
{
    restore_at_exit();
    if (terminal->screen)
        delscreen(terminal->screen);
    if (terminal->in)
        fclose(terminal->in);
    if (terminal->out)
        fclose(terminal->out);
    ct_close(&terminal->tty);
    ct_close(&terminal->outbox);
    ct_vec_free(&terminal->pending);
    ct_canvas_fini(&terminal->shown);
    free(terminal);
}

bool ct_terminal_has_colour(void)
{
    return has_colors() && COLOR_PAIRS > CT_ROLES;
}

void ct_terminal_set_theme(struct ct_terminal *terminal, const struct ct_theme *theme)
{
    for (int role = 0; role < CT_ROLES; role++) {
        struct ct_look look = theme->looks[role];
        int ink = ct_terminal_colour(look.ink, COLORS),
            paper = ct_terminal_colour(look.paper, COLORS);
        /* A grey that the terminal lacks is the ordinary ink, dimmed. */
        bool is_grey = ink == CT_DEFAULT_COLOUR && look.ink != CT_DEFAULT_COLOUR;
        if (is_grey && paper == COLOR_WHITE)
            ink = COLOR_BLACK;
        init_extended_pair(role + 1, ink, paper);
        if (role == CT_ROLE_TEXT) {
            terminal->text_ink = ink;
            terminal->text_paper = paper;
        }
        terminal->is_plain[role] = ink == CT_DEFAULT_COLOUR && paper == CT_DEFAULT_COLOUR;
        terminal->is_ink_only[role] =
            look.paper == theme->looks[CT_ROLE_TEXT].paper && !look.reverse && !look.underline;
        terminal->attributes[role] = (look.bold ? A_BOLD : 0) | (look.reverse ? A_REVERSE : 0) |
                                     (look.underline ? A_UNDERLINE : 0) |
                                     (look.dim || (is_grey && role != CT_ROLE_TEXT) ? A_DIM : 0);
    }
    ct_terminal_reset(terminal);
}

void ct_terminal_reset(struct ct_terminal *terminal)
{
    struct winsize size = { 0 };
    /* A serial line has no size, and then the one from terminfo stands. */
    if (ioctl(terminal->tty, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(CT_MIN(size.ws_row, MOST_ROWS), CT_MIN(size.ws_col, MOST_COLUMNS));
    take_keyboard(terminal);
    clearok(curscr, true);
    ct_canvas_reset(&terminal->shown, COLS, LINES);
    ct_draw_fill(&terminal->shown, (struct ct_rect){ 0, 0, COLS, LINES }, CT_ROLES, 0);
}

void ct_terminal_size(const struct ct_terminal *terminal, int *width, int *height)
{
    *width = terminal->shown.width;
    *height = terminal->shown.height;
}

void ct_terminal_suspend(struct ct_terminal *terminal)
{
    leave(terminal);
    /* The whole job stops, as Ctrl-Z would have stopped it. We take SIGTSTP by descriptor, so for a
     * moment it gets its usual meaning back. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    signal(SIGTSTP, SIG_DFL);
    kill(0, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    doupdate();
    ct_terminal_reset(terminal);
}

/* ---- Input ---- */

struct pollfd ct_terminal_pollfd(const struct ct_terminal *terminal)
{
    return (struct pollfd){ terminal->tty, terminal->pending.count ? POLLIN | POLLOUT : POLLIN, 0 };
}

bool ct_terminal_tend(struct ct_terminal *terminal, short revents)
{
    terminal->is_lost |= revents & (POLLHUP | POLLERR | POLLNVAL);
    if (revents & POLLOUT)
        send_pending(terminal);
    return !terminal->is_lost;
}

static uint32_t read_mouse(struct ct_input *input)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return CT_KEY_NONE;
    input->x = event.x;
    input->y = event.y;
    return event.bstate & BUTTON1_PRESSED   ? CT_KEY_CLICK
           : event.bstate & BUTTON3_PRESSED ? CT_KEY_RIGHT_CLICK
           : event.bstate & BUTTON4_PRESSED ? CT_KEY_WHEEL_UP
           : event.bstate & BUTTON5_PRESSED ? CT_KEY_WHEEL_DOWN
                                            : CT_KEY_NONE;
}

static uint32_t special_key(wint_t code)
{
    /* In the order of ours, from CT_KEY_UP on. */
    static const wint_t codes[] = { KEY_UP,     KEY_DOWN,      KEY_LEFT,  KEY_RIGHT, KEY_SLEFT,
                                    KEY_SRIGHT, KEY_PPAGE,     KEY_NPAGE, KEY_HOME,  KEY_END,
                                    KEY_BTAB,   KEY_BACKSPACE, KEY_DC };
    for (uint32_t i = 0; i < CT_COUNT(codes); i++)
        if (codes[i] == code)
            return CT_KEY_UP + i;
    if (code > KEY_F0 && code <= KEY_F(12))
        return CT_KEY_F(code - KEY_F0);
    return code == KEY_ENTER ? CT_KEY_ENTER : CT_KEY_NONE;
}

bool ct_terminal_read(struct ct_input *input)
{
    wint_t code;
    int sort = get_wch(&code);
    if (sort == KEY_CODE_YES)
        input->key = code == KEY_MOUSE ? read_mouse(input) : special_key(code);
    else if (sort == OK)
        input->key = code == 0x7f || code == '\b' ? CT_KEY_BACKSPACE
                     : code == '\n'               ? CT_KEY_ENTER
                                                  : code;
    return sort != ERR;
}

bool ct_terminal_read_raw(struct ct_input *input)
{
    int code = getch();
    *input = (struct ct_input){ .key = CT_KEY_NONE };
    if (code == KEY_MOUSE) {
        input->key = read_mouse(input);
    } else if (code >= KEY_MIN && code != KEY_ENTER) {
        char *sequence = keybound(code, 0);
        snprintf(input->bytes, sizeof input->bytes, "%s", ct_or(sequence, ""));
        input->byte_count = (uint8_t)strlen(input->bytes);
        input->key = CT_KEY_ESCAPE;
        free(sequence);
    } else if (code != ERR) {
        input->key = code == KEY_ENTER ? CT_KEY_ENTER : (uint32_t)code;
        input->bytes[input->byte_count++] = (char)input->key;
    }
    return code != ERR;
}

/* ---- Output ---- */

bool ct_terminal_is_ready(const struct ct_terminal *terminal)
{
    return !terminal->pending.count;
}

static void set_role_cell(struct ct_terminal *terminal, cchar_t *cell, uint32_t character, int role)
{
    bool is_inverse = role & CT_ROLE_INVERSE;
    role &= ~CT_ROLE_INVERSE;
    /* A space in whatever ink is at hand saves changing colour twice. */
    if (terminal->is_ink_only[role] && !is_inverse)
        role = terminal->pen =
            character == ' ' && terminal->is_ink_only[terminal->pen] ? terminal->pen : role;
    attr_t attributes = terminal->attributes[role] ^ (is_inverse ? A_REVERSE : 0);
    setcchar(cell, (wchar_t[]){ (wchar_t)character, 0 }, attributes,
             (short)(terminal->is_plain[role] ? 0 : role + 1), NULL);
}

static int get_styled_colour(int32_t colour, int default_colour)
{
    return colour == CT_DEFAULT_COLOUR ? default_colour : ct_terminal_colour(colour, COLORS);
}

static void set_styled_cell(const struct ct_terminal *terminal, cchar_t *cell, uint32_t character,
                            const struct ct_styled_cell *styled)
{
    int ink = get_styled_colour(styled->foreground, terminal->text_ink),
        paper = get_styled_colour(styled->background, terminal->text_paper), pair = 0;
    if (ct_terminal_has_colour() && (ink != CT_DEFAULT_COLOUR || paper != CT_DEFAULT_COLOUR))
        pair = alloc_pair(ink, paper);
    pair = CT_MAX(pair, 0);
    attr_t attributes = (styled->is_bold ? A_BOLD : 0) | (styled->is_italic ? A_ITALIC : 0) |
                        (styled->is_underlined ? A_UNDERLINE : 0) |
                        (styled->is_reversed ? A_REVERSE : 0);
    wchar_t text[CT_MAX_MARKS + 2] = { (wchar_t)character };
    for (size_t i = 0; i < CT_MAX_MARKS && character == styled->character && !terminal->is_ascii;
         i++)
        text[i + 1] = styled->marks[i];
    setcchar(cell, text, attributes, 0, &pair);
}

static void put_cell(struct ct_terminal *terminal, const struct ct_canvas *canvas, int x, int y)
{
    const struct ct_cell *row = ct_cell_at(canvas, 0, y);
    uint32_t character = row[x].character;
    bool is_wide = character >= 0x1100 && wcwidth((wchar_t)character) == 2;
    bool has_half = x + 1 < terminal->shown.width && !row[x + 1].character;
    if (!character && x && !terminal->is_ascii && wcwidth((wchar_t)row[x - 1].character) == 2)
        return;
    /* Half of a wide character may have been drawn over. */
    if (!character || (is_wide && !has_half))
        character = ' ';
    if (terminal->is_ascii)
        character = (uint32_t)ct_ascii_for(character);
    cchar_t cell;
    if (row[x].role == CT_ROLE_STYLED)
        set_styled_cell(terminal, &cell, character,
                        &canvas->styled_cells.at[y * canvas->width + x]);
    else
        set_role_cell(terminal, &cell, character, row[x].role);
    mvadd_wch(y, x, &cell);
}

static bool has_style_changed(const struct ct_canvas *canvas, const struct ct_canvas *shown, int x,
                              int y)
{
    size_t index = (size_t)y * (size_t)canvas->width + (size_t)x;
    if (canvas->cells.at[index].role != CT_ROLE_STYLED)
        return false;
    return memcmp(&canvas->styled_cells.at[index], &shown->styled_cells.at[index],
                  sizeof(struct ct_styled_cell)) != 0;
}

static void show_cursor(const struct ct_canvas *canvas)
{
    curs_set(canvas->cursor.is_visible);
    leaveok(stdscr, !canvas->cursor.is_visible);
    if (canvas->cursor.is_visible)
        move(canvas->cursor.y, canvas->cursor.x);
}

void ct_terminal_show(struct ct_terminal *terminal, const struct ct_canvas *canvas)
{
    struct ct_canvas *shown = &terminal->shown;
    size_t row_bytes = (size_t)canvas->width * sizeof(struct ct_cell);
    for (int y = 0; y < canvas->height; y++) {
        const struct ct_cell *row = ct_cell_at(canvas, 0, y);
        struct ct_cell *was = ct_cell_at(shown, 0, y);
        if (!canvas->styled_cells.count && memcmp(row, was, row_bytes) == 0)
            continue;
        for (int x = 0; x < canvas->width; x++)
            if (row[x].character != was[x].character || row[x].role != was[x].role ||
                (x + 1 < canvas->width && !row[x + 1].character != !was[x + 1].character) ||
                has_style_changed(canvas, shown, x, y))
                put_cell(terminal, canvas, x, y);
        memcpy(was, row, row_bytes);
    }
    shown->styled_cells.count = 0;
    if (canvas->styled_cells.count)
        ct_append(&shown->styled_cells, canvas->styled_cells.at, canvas->styled_cells.count);
    show_cursor(canvas);
    refresh();
    if (canvas->has_bracketed_paste != terminal->has_bracketed_paste)
        toggle_bracketed_paste(terminal);
    collect(terminal);
}
