/*
 * The dashboard's state, and what its screens and dialogs have in common. Keys change the state,
 * and each frame is drawn from it and from the model, whole. Nothing here touches the terminal, so
 * tests press keys and read the canvas.
 */
#pragma once

#include "engine/engine.h"
#include "tui/goals.h"
#include "tui/scope.h"
#include "tui/strips.h"
#include "tui/view.h"
#include "tui/widgets.h"

enum {
    CT_STATUS_BAR_ROWS = 2 /* the header and the footer */
};

struct ct_app;

/* The first member of each screen's own state. */
struct ct_screen {
    const struct ct_screen_class *class;
    struct ct_list list; /* takes the arrows and the mouse, unless the screen does */
    char *filter;        /* never NULL */
};

struct ct_hint {
    const char *key, *help;
};

struct ct_screen_class {
    const char *name;
    size_t size;             /* of its state, which starts zeroed */
    struct ct_hint hints[5]; /* for the footer, the most useful first */
    void (*draw)(struct ct_screen *screen, struct ct_app *app, struct ct_rect rect);
    /* These may be NULL. act and point return false to leave the input to the dashboard. */
    bool (*act)(struct ct_screen *screen, struct ct_app *app, enum ct_action action);
    bool (*point)(struct ct_screen *screen, struct ct_input input);
    void (*fini)(struct ct_screen *screen);
};

extern const struct ct_screen_class ct_overview_screen, ct_scope_screen, ct_units_screen,
    ct_functions_screen, ct_stats_screen, ct_compare_screen, ct_log_screen, ct_terminal_screen;

/* The first member of a dialog's own state. It lies over the screen, and takes every key. */
struct ct_dialog {
    void (*draw)(struct ct_dialog *dialog, struct ct_app *app, struct ct_rect rect);
    /* Returns false once the dialog is over. */
    bool (*input)(struct ct_dialog *dialog, struct ct_app *app, struct ct_input input);
    void (*fini)(struct ct_dialog *dialog); /* may be NULL */
    bool is_waiting;                        /* for something that no key or sample will announce */
};

/* A place where a click stands for a key. */
struct ct_hotspot {
    struct ct_rect rect;
    uint32_t key;
};

enum ct_request {
    CT_WANTS_QUIT = 1 << 0,
    CT_WANTS_SUSPEND = 1 << 1,
    CT_WANTS_REDRAW = 1 << 2,
    CT_WANTS_THEME = 1 << 3,
};

struct ct_app {
    struct ct_engine *engine;
    struct ct_model *model; /* the engine's */
    struct ct_canvas canvas;
    struct ct_view view;
    struct ct_scope scope;
    struct ct_strips strips;
    struct ct_goals goals;
    int64_t clock_ns; /* the monotonic clock, for this frame */

    CT_VEC(struct ct_screen *) screens;
    struct ct_screen *screen;
    struct ct_dialog *dialog;
    CT_VEC(struct ct_hotspot) hotspots;
    unsigned requests; /* enum ct_request, for the loop */

    struct ct_message toast;
    int64_t toast_until_ns;
    struct ct_news told; /* the engine's latest news, to print on leaving */

    bool is_aside;      /* another pane has the keyboard */
    bool owns_workload; /* it ends with us, and nobody is asked */
    bool is_ending;     /* the workload has been told to end, and we follow it */
    bool command_has_keyboard, is_command_waiting; /* see terminal_screen.h */
    bool is_command_stopped;
    bool is_attached; /* from the list of processes, to which Esc returns */
    char *event_set;  /* the named set that was last cycled to */

    struct {
        int64_t clock_ns, cpu_ns;
        double share; /* of one CPU; NaN at first */
    } cost;
};

struct ct_app *ct_app_new(struct ct_engine *engine);
void ct_app_free(struct ct_app *app);

void ct_app_input(struct ct_app *app, struct ct_input input);
/* Takes what ct_engine_wait returned. */
void ct_app_hear(struct ct_app *app, unsigned events);
void ct_app_draw(struct ct_app *app, int width, int height);

/* ---- For screens and dialogs ---- */

void ct_app_show(struct ct_app *app, const struct ct_screen_class *class);
/* Shows the scope, with that instant in the middle and under cursor A. */
void ct_app_point_at(struct ct_app *app, int64_t time_ns);
/* Takes over the dialog, which comes from ct_calloc. */
void ct_app_open(struct ct_app *app, struct ct_dialog *dialog);
CT_PRINTF(2, 3) void ct_app_say(struct ct_app *app, const char *format, ...);
void ct_app_complain(struct ct_app *app, const struct ct_error *err);
/* Whether the sources run here. If not, it says that the key needs them. */
bool ct_app_is_measuring(struct ct_app *app);
/* Draws a key at the right of a line or border, where it can be clicked. */
void ct_app_hint(struct ct_app *app, struct ct_rect *line, struct ct_hint hint);
/* A screen's main panel, with its filter in the border. */
struct ct_panel ct_app_panel(struct ct_app *app, struct ct_rect rect, const char *title);
/* The seconds that have ended before the instant shown, one to a cell. */
const struct ct_bin *ct_app_seconds(struct ct_app *app, const struct ct_track *track, int cells,
                                    int bins_a_cell);
void ct_app_sparkline(struct ct_app *app, struct ct_rect rect, const struct ct_track *track,
                      enum ct_role role);

/* The run that is on the screen. */
static inline const struct ct_run *ct_app_run_shown(const struct ct_app *app)
{
    return ct_run_at(&app->model->catalog, ct_view_instant(&app->view));
}

/* A track at the instant shown. */
struct ct_reading ct_app_reading(struct ct_app *app, const struct ct_track *track);
