/* Joins the dashboards to the terminal and their engines: sleep, take what came, paint once. */
#include "tui/terminal.h"
#include "tui/terminal_screen.h"
#include "tui/wall.h"

#define SHORTEST_FRAME_NS (50 * CT_MS)
/* While the user is typing into a launched command. */
#define ECHO_FRAME_NS (10 * CT_MS)
/* After a frame, the terminal has first call on the CPU for this long. */
#define TERMINALS_TURN_NS CT_MS

struct loop {
    struct ct_wall *wall;
    const struct ct_settings *settings;
    struct ct_terminal *terminal;
    int64_t due_ns; /* for the next frame */
    bool is_over;
    int64_t painted_ns;
    size_t prepared; /* turns of ct_scope_prepare since the last key */
};

static const char *theme_name(const struct ct_settings *settings)
{
    return settings->theme ? settings->theme : *ct_or(getenv("NO_COLOR"), "") ? "mono" : "dark";
}

bool ct_wall_check(const struct ct_settings *settings, struct ct_error *err)
{
    struct ct_theme theme;
    return ct_theme_load(&theme, theme_name(settings), err) && ct_terminal_check(err);
}

static void grant_requests(struct loop *loop, struct ct_app *app)
{
    struct ct_theme theme;
    struct ct_error err;
    loop->is_over |= app->requests & CT_WANTS_QUIT;
    if (app->requests & CT_WANTS_SUSPEND) {
        ct_pty_set_screen_owner(&app->engine->pty, CT_SCREEN_OF_SHELL);
        ct_terminal_suspend(loop->terminal);
        ct_pty_set_screen_owner(&app->engine->pty, CT_SCREEN_OF_DASHBOARD);
    }
    if (app->requests & CT_WANTS_THEME) {
        if (ct_theme_load(&theme, ct_terminal_has_colour() ? theme_name(loop->settings) : "mono",
                          &err))
            ct_terminal_set_theme(loop->terminal, &theme);
        else
            ct_app_complain(app, &err);
    }
    if (app->requests & CT_WANTS_REDRAW)
        ct_terminal_reset(loop->terminal);
    loop->due_ns = app->requests ? 0 : loop->due_ns;
    app->requests = 0;
}

/* A frame follows each poll, but no faster than an eye, and often enough for the clock. */
static int64_t frame_period_ns(const struct ct_app *app)
{
    int64_t poll_ns = CT_MAX(ct_run_at(&app->model->catalog, app->model->end_ns)->interval_ns, 1);
    if (app->view.motion == CT_PLAYING || (app->dialog && app->dialog->is_waiting))
        return SHORTEST_FRAME_NS;
    if (!ct_engine_is_fed(app->engine) || poll_ns > CT_SECOND)
        return CT_SECOND;
    return (SHORTEST_FRAME_NS + poll_ns - 1) / poll_ns * poll_ns;
}

static const struct ct_canvas *draw(const struct loop *loop)
{
    int width, height;
    ct_terminal_size(loop->terminal, &width, &height);
    return ct_wall_draw(loop->wall, width, height);
}

static void paint(struct loop *loop)
{
    ct_terminal_show(loop->terminal, draw(loop));
    loop->painted_ns = ct_now_ns();
    loop->due_ns = CT_FOREVER;
    for (size_t i = 0; i < loop->wall->count; i++) {
        const struct ct_app *app = loop->wall->apps[i];
        int64_t due_ns = ct_engine_next_beat(app->engine, app->clock_ns, frame_period_ns(app));
        loop->due_ns = CT_MIN(loop->due_ns, due_ns);
    }
}

/* What a key does can depend on what is on the screen, so keys that came together each meet a frame
 * of their own, although only the last is shown. */
static void take_keys(struct loop *loop)
{
    struct ct_wall *wall = loop->wall;
    struct ct_input input = { 0 };
    for (int count = 0; !loop->is_over; count++) {
        const struct ct_app *app = wall->apps[wall->focus];
        if (!(app->command_has_keyboard ? ct_terminal_read_raw(&input) : ct_terminal_read(&input)))
            break;
        if (count && !app->dialog && !app->command_has_keyboard)
            draw(loop);
        ct_wall_input(wall, input);
        grant_requests(loop, wall->apps[wall->focus]);
        loop->due_ns = 0;
        loop->prepared = 0;
    }
}

static int64_t preparation_due_ns(const struct loop *loop)
{
    bool is_due = loop->prepared < ct_scope_preparations(loop->wall->apps[loop->wall->focus]);
    return is_due ? loop->painted_ns + TERMINALS_TURN_NS : CT_FOREVER;
}

/* The first engine sleeps for all of them. */
static void await_work(struct loop *loop)
{
    struct ct_wall *wall = loop->wall;
    struct pollfd fds[CT_MAX_ENGINES] = { ct_terminal_pollfd(loop->terminal) };
    /* While the terminal is behind, the engines must still be tended. */
    int64_t until_ns = ct_terminal_is_ready(loop->terminal)
                           ? CT_MIN(loop->due_ns, preparation_due_ns(loop))
                           : ct_now_ns() + SHORTEST_FRAME_NS;
    size_t fd_count = wall->count;
    if (wall->count == 1) { /* as it is with a launched command */
        int64_t update_ns = ct_terminal_screen_get_pollfds(wall->apps[0], &fds[1]);
        until_ns = CT_MIN(until_ns, update_ns);
        fd_count += CT_TERMINAL_SCREEN_FD_COUNT;
    }
    for (size_t i = 1; i < wall->count; i++) {
        const struct ct_engine *engine = wall->apps[i]->engine;
        fds[i] = (struct pollfd){ engine->player ? engine->player->frames.fd : -1, POLLIN, 0 };
        until_ns = engine->player && engine->has_backlog ? 0 : until_ns;
    }
    for (size_t i = 0; i < wall->count; i++) {
        struct ct_app *app = wall->apps[i];
        unsigned events = ct_engine_wait(app->engine, fds, i ? 0 : fd_count, i ? 0 : until_ns);
        if (events || app->engine->news.messages.count)
            loop->due_ns = 0;
        ct_app_hear(app, events);
        grant_requests(loop, app);
    }
    loop->is_over |= !ct_terminal_tend(loop->terminal, fds[0].revents);
    if (fds[0].revents & POLLIN)
        take_keys(loop);
    if (ct_terminal_screen_update(wall->apps[0])) {
        bool is_echo = wall->apps[0]->command_has_keyboard;
        int64_t due_ns = loop->painted_ns + (is_echo ? ECHO_FRAME_NS : SHORTEST_FRAME_NS);
        loop->due_ns = CT_MIN(loop->due_ns, due_ns);
    }
}

bool ct_wall_run(struct ct_wall *wall, struct ct_error *err)
{
    const struct ct_settings *settings = wall->apps[0]->engine->settings;
    struct loop loop = { wall, settings,
                         .terminal = ct_terminal_open(settings->ascii, !settings->no_mouse, err) };
    if (!loop.terminal)
        return false;
    const struct ct_pty *pty = &wall->apps[0]->engine->pty;
    ct_pty_set_screen_owner(pty, CT_SCREEN_OF_DASHBOARD);
    wall->apps[0]->requests = CT_WANTS_THEME;
    for (await_work(&loop); !loop.is_over; await_work(&loop))
        if (ct_now_ns() >= loop.due_ns && ct_terminal_is_ready(loop.terminal))
            paint(&loop);
        else if (ct_now_ns() >= preparation_due_ns(&loop))
            ct_scope_prepare(wall->apps[wall->focus], loop.prepared++);
    ct_terminal_close(loop.terminal);
    ct_pty_set_screen_owner(pty, CT_SCREEN_OF_SHELL);
    return true;
}
