#include "support/term.h"

#include "base/clock.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define PATIENCE_NS (30 * CT_SECOND)

static int note_property(VTermProp property, VTermValue *value, void *user)
{
    if (property == VTERM_PROP_ALTSCREEN)
        ((struct term *)user)->is_alternate = value->boolean;
    return 1;
}

static void read_screen(struct term *term)
{
    int width, height;
    vterm_get_size(term->emulator, &height, &width);
    size_t room = (4 * (size_t)width + 1) * (size_t)height + 1, used = 0;
    term->text = ct_realloc(term->text, room, 1);
    for (int row = 0; row < height; row++) {
        used += vterm_screen_get_text(term->screen, term->text + used, room - used,
                                      (VTermRect){ row, row + 1, 0, width });
        term->text[used++] = '\n';
    }
    term->text[used] = '\0';
    VTermScreenCell cell;
    vterm_screen_get_cell(term->screen, (VTermPos){ 0, 1 }, &cell);
    term->has_colour |= !VTERM_COLOR_IS_DEFAULT_FG(&cell.fg);
}

/* False if nothing came for a moment. */
static bool pump(struct term *term)
{
    char bytes[1 << 16];
    ssize_t got = poll(&(struct pollfd){ term->fd, POLLIN, 0 }, 1, 20) > 0
                      ? read(term->fd, bytes, sizeof bytes)
                      : 0;
    for (ssize_t i = 0; i < got; i++)
        term->has_high_bytes |= bytes[i] & 0x80;
    if (got < 0)
        ct_sleep_ns(CT_MS);
    ct_append(&term->output, bytes, (size_t)CT_MAX(got, 0));
    vterm_input_write(term->emulator, bytes, (size_t)CT_MAX(got, 0));
    read_screen(term);
    return got > 0;
}

struct term *term_start(int width, int height, const char *format, ...)
{
    static const VTermScreenCallbacks callbacks = { .settermprop = note_property };
    static int serial;
    struct term *term = ct_new(struct term);
    term->fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(term->fd >= 0 && unlockpt(term->fd) == 0);
    term->emulator = vterm_new(height, width);
    vterm_set_utf8(term->emulator, true);
    term->screen = vterm_obtain_screen(term->emulator);
    vterm_screen_set_callbacks(term->screen, &callbacks, term);
    vterm_screen_enable_altscreen(term->screen, true);
    vterm_screen_reset(term->screen, true);
    term_resize(term, width, height);

    char *command = CT_FORMAT_ARGUMENTS(format), name[16];
    snprintf(name, sizeof name, ".term%d", serial++);
    term->pid = run_start(
        "export TERM=xterm-256color LC_ALL=C.UTF-8; exec setsid --ctty sh %s <>%s >&0 2>&0",
        scratch_write(name, "%s\n", command), ptsname(term->fd));
    free(command);
    read_screen(term);
    return term;
}

void term_type(struct term *term, const char *keys)
{
    cr_assert_eq(write(term->fd, keys, strlen(keys)), (ssize_t)strlen(keys));
}

void term_click(struct term *term, const char *text)
{
    term_await(term, text);
    int x = 1, y = 1;
    for (const char *at = term->text, *end = strstr(at, text); at < end; at++) {
        x = *at == '\n' ? 1 : x + ((*at & 0xc0) != 0x80);
        y += *at == '\n';
    }
    dprintf(term->fd, "\033[<0;%d;%dM\033[<0;%d;%dm", x, y, x, y);
}

void term_resize(struct term *term, int width, int height)
{
    vterm_set_size(term->emulator, CT_MAX(height, 2), CT_MAX(width, 2));
    ioctl(term->fd, TIOCSWINSZ,
          &(struct winsize){ (unsigned short)height, (unsigned short)width, 0, 0 });
    while (term->pid && pump(term))
        continue;
}

static void await(struct term *term, const char *text, bool is_wanted)
{
    int64_t deadline_ns = ct_now_ns() + PATIENCE_NS;
    for (; !strstr(term->text, text) == is_wanted; pump(term))
        cr_assert_lt(ct_now_ns(), deadline_ns, "`%s` never %s:\n%s", text,
                     is_wanted ? "came" : "went", term->text);
}

void term_await(struct term *term, const char *text)
{
    await(term, text, true);
}

void term_await_gone(struct term *term, const char *text)
{
    await(term, text, false);
}

void term_expect(struct term *term, const char *keys, const char *text)
{
    term_type(term, keys);
    term_await(term, text);
}

int term_wait(struct term *term)
{
    int64_t deadline_ns = ct_now_ns() + PATIENCE_NS;
    siginfo_t info = { 0 };
    while (pump(term) || (waitid(P_PID, (id_t)term->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                          !info.si_pid))
        cr_assert_lt(ct_now_ns(), deadline_ns, "it never ended:\n%s", term->text);
    while (pump(term))
        continue;
    return run_wait(term->pid);
}

bool term_is_restored(const struct term *term)
{
    struct termios modes;
    return tcgetattr(term->fd, &modes) == 0 && modes.c_lflag & ECHO && modes.c_lflag & ICANON &&
           !term->is_alternate;
}

void term_free(struct term *term)
{
    close(term->fd);
    vterm_free(term->emulator);
    free(term->text);
    ct_vec_free(&term->output);
    free(term);
}
