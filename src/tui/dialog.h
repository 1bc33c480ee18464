/* What dialogs are made of, and the two simplest: a prompt and a picker. */
#pragma once

#include "tui/app.h"

/* A line of text being typed. */
struct ct_editor {
    char text[1024];
    size_t at; /* the cursor, in bytes */
};

void ct_editor_set(struct ct_editor *editor, const char *text);
/* False if the key is not for editing. */
bool ct_editor_input(struct ct_editor *editor, uint32_t key);
void ct_editor_draw(const struct ct_editor *editor, struct ct_canvas *canvas, struct ct_rect line);

/* Clears a panel of at most that size in the middle of the rectangle. */
struct ct_panel ct_draw_dialog(struct ct_app *app, struct ct_rect rect, int width, int height,
                               const char *title);

static inline bool ct_is_cancel(uint32_t key)
{
    return key == CT_KEY_ESCAPE || key == CT_CONTROL('c') || key == CT_KEY_F(10);
}

/* ---- A prompt asks for one line ---- */

struct ct_answer {
    const char *text;
    bool is_repeated; /* it was refused, and given again as it was */
};

struct ct_question {
    const char *title, *help;
    /* On failure the prompt stays, and shows why. */
    bool (*take)(struct ct_app *app, struct ct_answer answer, struct ct_error *err);
    bool is_live; /* take() follows each key, and Esc answers with nothing */
};

void ct_prompt_open(struct ct_app *app, const struct ct_question *question, const char *text);

/* ---- A picker searches a list ---- */

struct ct_choice {
    char *name, *detail, *help;
    enum {
        CT_PLAIN,
        CT_OFF,
        CT_ON
    } state;
    int sort; /* for the picker's owner */
};

/* The first member of a picker's own state. */
struct ct_picker {
    struct ct_dialog dialog;
    const struct ct_picker_class *class;
    struct ct_editor query;
    struct ct_list list;
    CT_VEC(struct ct_choice) choices;
    bool is_stale;          /* the choices must be made again */
    struct ct_error notice; /* shown under the list, if it has a cause */
};

struct ct_picker_class {
    const char *title, *help;
    size_t size;
    struct ct_hint hints[3];
    /* Runs before each frame, and may set is_stale. May be NULL. */
    void (*tend)(struct ct_picker *picker, struct ct_app *app);
    /* Adds the choices for the present query. */
    void (*fill)(struct ct_picker *picker, struct ct_app *app);
    /* For Enter and Tab. Returns false to close the picker. */
    bool (*choose)(struct ct_picker *picker, struct ct_app *app, const struct ct_choice *choice,
                   uint32_t key);
    void (*fini)(struct ct_picker *picker); /* may be NULL */
};

struct ct_picker *ct_picker_open(struct ct_app *app, const struct ct_picker_class *class);
/* Copies the texts, of which the last two may be NULL. */
struct ct_choice *ct_picker_add(struct ct_picker *picker, const char *name, const char *detail,
                                const char *help);

/* ---- The dialogs that have files of their own ---- */

void ct_help_open(struct ct_app *app);
void ct_counters_dialog_open(struct ct_app *app);
void ct_watch_dialog_open(struct ct_app *app);
