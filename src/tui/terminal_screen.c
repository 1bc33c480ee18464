#include "tui/terminal_screen.h"

#include "base/file.h"
#include "engine/input_wait.h"
#include "engine/job.h"
#include "tui/emulator.h"
#include "tui/journal.h"

#include <errno.h>
#include <termios.h>
#include <unistd.h>

/* A flood of output is read for this long at most, and then left alone for as long. */
#define READ_PERIOD_NS (20 * CT_MS)
#define WAIT_CHECK_PERIOD_NS (250 * CT_MS)
/* The release key is sent to the command if it is pressed twice within this time. */
#define DOUBLE_PRESS_NS (500 * CT_MS)

enum {
    WHEEL_LINES = 3,
    ALL_LINES = 1 << 20,
};

struct terminal_screen {
    struct ct_screen screen;
    struct ct_rect rect;
    struct ct_emulator *emulator; /* NULL before the first frame, and without libvterm */
    struct ct_error emulator_error;
    struct ct_journal journal; /* shown in the emulator's place */
    ct_bytes input;            /* keys and replies that the pty has yet to accept */
    int64_t next_read_ns, next_wait_check_ns, released_ns;
};

static struct terminal_screen *to_terminal_screen(struct ct_screen *screen)
{
    return ct_container_of(screen, struct terminal_screen, screen);
}

/* NULL if there is no launched command. */
static struct terminal_screen *find_terminal_screen(const struct ct_app *app)
{
    struct ct_screen *last = ct_last(&app->screens);
    return last->class == &ct_terminal_screen ? to_terminal_screen(last) : NULL;
}

static struct ct_emulator_modes get_modes(const struct terminal_screen *self)
{
    return self->emulator ? ct_emulator_get_modes(self->emulator) : (struct ct_emulator_modes){ 0 };
}

static size_t scroll_view(struct terminal_screen *self, long line_count)
{
    return self->emulator ? ct_emulator_scroll(self->emulator, line_count) : 0;
}

/* ---- The pty ---- */

int64_t ct_terminal_screen_get_pollfds(const struct ct_app *app,
                                       struct pollfd fds[CT_TERMINAL_SCREEN_FD_COUNT])
{
    const struct terminal_screen *self = find_terminal_screen(app);
    fds[0] = fds[1] = (struct pollfd){ .fd = -1 };
    if (!self)
        return CT_FOREVER;
    if (self->input.count)
        fds[0] = (struct pollfd){ app->engine->pty.master_fd, POLLOUT, 0 };
    if (ct_now_ns() < self->next_read_ns)
        return self->next_read_ns;
    if (self->emulator)
        fds[1] = (struct pollfd){ app->engine->pty.output_fd, POLLIN, 0 };
    return CT_FOREVER;
}

static bool read_output(struct terminal_screen *self, struct ct_pty *pty)
{
    char bytes[1 << 14];
    int64_t now_ns = ct_now_ns(), deadline_ns = now_ns + READ_PERIOD_NS;
    bool has_read = false;
    if (!self->emulator || now_ns < self->next_read_ns)
        return false;
    while (now_ns < deadline_ns) {
        ssize_t length = read(pty->output_fd, bytes, sizeof bytes);
        if (length == 0)
            ct_close(&pty->output_fd);
        if (length <= 0)
            break;
        ct_emulator_write(self->emulator, bytes, (size_t)length);
        now_ns = ct_now_ns();
        self->next_read_ns = now_ns + READ_PERIOD_NS;
        has_read = true;
    }
    return has_read;
}

static void write_input(struct terminal_screen *self, const struct ct_engine *engine)
{
    if (!self->input.count)
        return;
    ssize_t written = write(engine->pty.master_fd, self->input.at, self->input.count);
    if (written >= 0)
        ct_erase(&self->input, 0, (size_t)written);
    else if (errno != EAGAIN || !engine->crew)
        self->input.count = 0;
}

bool ct_terminal_screen_update(struct ct_app *app)
{
    struct terminal_screen *self = find_terminal_screen(app);
    struct ct_engine *engine = app->engine;
    if (!self)
        return false;
    bool has_output = read_output(self, &engine->pty), was_waiting = app->is_command_waiting;
    write_input(self, engine);
    if (!engine->crew) {
        app->command_has_keyboard = app->is_command_waiting = false;
    } else if (ct_now_ns() >= self->next_wait_check_ns) {
        app->is_command_waiting = ct_pty_is_waiting_for_input(engine->pty.master_fd);
        app->is_command_stopped = ct_is_process_stopped(engine->crew->workload.pid);
        self->next_wait_check_ns = ct_now_ns() + WAIT_CHECK_PERIOD_NS;
    }
    return (has_output && app->screen == &self->screen) || was_waiting != app->is_command_waiting;
}

void ct_terminal_screen_resize(struct ct_app *app, struct ct_rect rect)
{
    struct terminal_screen *self = find_terminal_screen(app);
    if (!self || memcmp(&rect, &self->rect, sizeof rect) == 0)
        return;
    self->rect = rect;
    if (self->emulator)
        ct_emulator_resize(self->emulator, rect.width, rect.height);
    else
        self->emulator =
            ct_emulator_new(rect.width, rect.height, &self->input, &self->emulator_error);
    ct_pty_resize(&app->engine->pty, CT_MAX(rect.width, 1), CT_MAX(rect.height, 1));
}

/* ---- The keyboard and the mouse ---- */

void ct_terminal_screen_take_keyboard(struct ct_app *app)
{
    struct terminal_screen *self = find_terminal_screen(app);
    if (!self) {
        ct_app_say(app, "that needs a launched command: countertop -- COMMAND");
        return;
    }
    app->screen = &self->screen;
    if (!app->engine->crew) {
        ct_app_say(app, "%s has ended; q quits", app->engine->workload.name);
        return;
    }
    app->command_has_keyboard = true;
    scroll_view(self, -ALL_LINES);
}

/* The dashboard keeps the user's terminal in application mode, where the arrows, Home and End send
 * ESC O in place of ESC [. Every other key is passed on as it came, and so matches $TERM. */
static void send_key(struct terminal_screen *self, const char *bytes, size_t length)
{
    bool is_cursor_key =
        length == 3 && ct_starts_with(bytes, "\033O") && strchr("ABCDFH", bytes[2]);
    ct_append(&self->input, bytes, length);
    if (is_cursor_key && !get_modes(self).has_application_cursor_keys)
        self->input.at[self->input.count - 2] = '[';
    self->next_read_ns = 0; /* for its echo */
}

static void forward_mouse(struct terminal_screen *self, struct ct_input input)
{
    struct ct_emulator_modes modes = get_modes(self);
    bool is_up = input.key == CT_KEY_WHEEL_UP, is_wheel = is_up || input.key == CT_KEY_WHEEL_DOWN;
    input.x -= self->rect.x;
    input.y -= self->rect.y;
    if (modes.has_mouse) {
        ct_emulator_report_mouse(self->emulator, input);
    } else if (is_wheel && modes.is_alternate_screen) {
        for (int i = 0; i < WHEEL_LINES; i++)
            send_key(self, is_up ? "\033OA" : "\033OB", 3);
    } else if (is_wheel) {
        scroll_view(self, is_up ? WHEEL_LINES : -WHEEL_LINES);
    }
}

bool ct_terminal_screen_forward_input(struct ct_app *app, struct ct_input input)
{
    struct terminal_screen *self = find_terminal_screen(app);
    if (!self)
        return false;
    if (!app->command_has_keyboard) {
        bool is_double = ct_now_ns() - self->released_ns < DOUBLE_PRESS_NS;
        self->released_ns = 0;
        if (input.key != CT_KEY_RELEASE_KEYBOARD || !is_double)
            return false;
        ct_terminal_screen_take_keyboard(app);
        ct_push(&self->input, CT_KEY_RELEASE_KEYBOARD);
    } else if (input.key == CT_KEY_RELEASE_KEYBOARD) {
        app->command_has_keyboard = false;
        self->released_ns = ct_now_ns();
    } else if (!ct_is_mouse(input.key)) {
        scroll_view(self, -ALL_LINES);
        send_key(self, input.bytes, input.byte_count);
    } else if (ct_rect_holds(self->rect, input.x, input.y)) {
        forward_mouse(self, input);
    } else if (input.key == CT_KEY_CLICK) {
        app->command_has_keyboard = false;
    }
    return true;
}

/* A password that is typed before `i` must not act as dashboard keys, one of which saves a note. */
static bool ignore_at_password_prompt(struct ct_app *app, enum ct_action action)
{
    struct termios modes;
    bool is_password = app->is_command_waiting &&
                       tcgetattr(app->engine->pty.master_fd, &modes) == 0 &&
                       (modes.c_lflag & (ICANON | ECHO)) == ICANON;
    if (!is_password || (action != CT_ACT_NONE && action <= CT_ACT_RELEASE_KEYBOARD))
        return false;
    ct_app_say(app, "press i before you type the password");
    return true;
}

static bool terminal_screen_act(struct ct_screen *screen, struct ct_app *app, enum ct_action action)
{
    struct terminal_screen *self = to_terminal_screen(screen);
    switch (action) {
    case CT_ACT_CHOOSE:
        ct_terminal_screen_take_keyboard(app);
        return true;
    case CT_ACT_UP:
    case CT_ACT_DOWN:
        scroll_view(self, action == CT_ACT_UP ? 1 : -1);
        return true;
    case CT_ACT_PAGE_UP:
    case CT_ACT_PAGE_DOWN:
        scroll_view(self, action == CT_ACT_PAGE_UP ? self->rect.height : -self->rect.height);
        return true;
    case CT_ACT_TO_START:
    case CT_ACT_TO_END:
        scroll_view(self, action == CT_ACT_TO_START ? ALL_LINES : -ALL_LINES);
        return true;
    case CT_ACT_FILTER:
        return true;
    default:
        return ignore_at_password_prompt(app, action);
    }
}

static bool terminal_screen_point(struct ct_screen *screen, struct ct_input input)
{
    if (input.key == CT_KEY_WHEEL_UP || input.key == CT_KEY_WHEEL_DOWN)
        scroll_view(to_terminal_screen(screen),
                    input.key == CT_KEY_WHEEL_UP ? WHEEL_LINES : -WHEEL_LINES);
    return true;
}

/* ---- Drawing ---- */

static void draw_without_emulator(struct terminal_screen *self, struct ct_app *app,
                                  struct ct_rect rect)
{
    ct_draw_wrapped(&app->canvas, &rect, CT_ROLE_WARNING, self->emulator_error.cause);
    ct_draw_wrapped(&app->canvas, &rect, CT_ROLE_TEXT, self->emulator_error.remedy);
    ct_draw_journal_tail(&self->journal, app, rect);
}

static void terminal_screen_draw(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect)
{
    struct terminal_screen *self = to_terminal_screen(screen);
    struct ct_canvas *canvas = &app->canvas;
    if (!app->command_has_keyboard)
        ct_push(&app->hotspots, (struct ct_hotspot){ rect, CT_KEY_ENTER });
    if (!self->emulator) {
        draw_without_emulator(self, app, rect);
        return;
    }
    ct_emulator_draw(self->emulator, canvas, rect);
    struct ct_emulator_modes modes = get_modes(self);
    canvas->cursor.is_visible = app->command_has_keyboard && !modes.is_cursor_hidden &&
                                ct_rect_holds(rect, canvas->cursor.x, canvas->cursor.y);
    canvas->has_bracketed_paste = app->command_has_keyboard && modes.has_bracketed_paste;
    size_t offset = scroll_view(self, 0);
    if (offset)
        ct_draw_text_right(canvas, &rect, CT_ROLE_WARNING | CT_ROLE_INVERSE,
                           ct_show(" %zu more below ", offset).text);
}

static void terminal_screen_fini(struct ct_screen *screen)
{
    struct terminal_screen *self = to_terminal_screen(screen);
    ct_emulator_free(self->emulator);
    ct_journal_fini(&self->journal);
    ct_vec_free(&self->input);
}

const struct ct_screen_class ct_terminal_screen = {
    .name = "Terminal",
    .size = sizeof(struct terminal_screen),
    .hints = { { "i", "type" }, { "PgUp", "scroll back" } },
    .draw = terminal_screen_draw,
    .act = terminal_screen_act,
    .point = terminal_screen_point,
    .fini = terminal_screen_fini,
};
