#include "tui/dialog.h"

#include "base/text.h"

#include <unistr.h>

/* ---- Editing a line ---- */

void ct_editor_set(struct ct_editor *editor, const char *text)
{
    snprintf(editor->text, sizeof editor->text, "%s", text);
    editor->at = strlen(editor->text);
}

static size_t step(const struct ct_editor *editor, size_t at, int direction)
{
    if (direction < 0 ? !at : !editor->text[at])
        return at;
    do
        at += (size_t)direction;
    while (at && (editor->text[at] & 0xc0) == 0x80);
    return at;
}

static void erase(struct ct_editor *editor, size_t from, size_t to)
{
    memmove(editor->text + from, editor->text + to, strlen(editor->text + to) + 1);
    editor->at = from;
}

static void insert(struct ct_editor *editor, uint32_t character)
{
    uint8_t bytes[6];
    int length = u8_uctomb(bytes, character, sizeof bytes);
    char *at = editor->text + editor->at;
    if (length < 0 || strlen(editor->text) + (size_t)length >= sizeof editor->text)
        return;
    memmove(at + length, at, strlen(at) + 1);
    memcpy(at, bytes, (size_t)length);
    editor->at += (size_t)length;
}

bool ct_editor_input(struct ct_editor *editor, uint32_t key)
{
    if (key == CT_KEY_LEFT || key == CT_KEY_RIGHT)
        editor->at = step(editor, editor->at, key == CT_KEY_LEFT ? -1 : 1);
    else if (key == CT_KEY_HOME || key == CT_CONTROL('a'))
        editor->at = 0;
    else if (key == CT_KEY_END || key == CT_CONTROL('e'))
        editor->at = strlen(editor->text);
    else if (key == CT_KEY_BACKSPACE)
        erase(editor, step(editor, editor->at, -1), editor->at);
    else if (key == CT_KEY_DELETE)
        erase(editor, editor->at, step(editor, editor->at, 1));
    else if (key == CT_CONTROL('u'))
        erase(editor, 0, editor->at);
    else if (key >= ' ' && key < CT_KEY_NONE)
        insert(editor, key);
    else
        return false;
    return true;
}

void ct_editor_draw(const struct ct_editor *editor, struct ct_canvas *canvas, struct ct_rect line)
{
    ct_draw_text(canvas, &line, CT_ROLE_KEY, "> ");
    char *before = ct_strndup(editor->text, editor->at);
    const char *shown = before;
    int x = ct_text_width(before);
    while (*shown && x >= line.width - 1)
        x -= ct_char_width(ct_text_next(&shown));
    struct ct_rect cursor = { line.x + x, line.y, line.width > x, line.height };
    ct_draw_text(canvas, &line, CT_ROLE_BRIGHT, editor->text + (shown - before));
    ct_draw_tint(canvas, cursor, CT_ROLE_BRIGHT | CT_ROLE_INVERSE);
    free(before);
}

struct ct_panel ct_draw_dialog(struct ct_app *app, struct ct_rect rect, int width, int height,
                               const char *title)
{
    rect = ct_inset(rect, CT_MAX(rect.width - width, 0) / 2, CT_MAX(rect.height - height, 0) / 2);
    rect.height = CT_MIN(rect.height, height);
    /* What lies behind steps back. */
    ct_draw_tint(&app->canvas, (struct ct_rect){ 0, 1, app->canvas.width, app->canvas.height - 1 },
                 CT_ROLE_BORDER);
    ct_draw_fill(&app->canvas, rect, CT_ROLE_TEXT, ' ');
    return ct_draw_panel(&app->canvas, rect, title);
}

/* ---- Prompts ---- */

enum {
    PROMPT_WIDTH = 84
};

struct prompt {
    struct ct_dialog dialog;
    const struct ct_question *question;
    struct ct_editor editor;
    struct ct_error refusal; /* of the text as it stands, if it has a cause */
};

static void prompt_draw(struct ct_dialog *dialog, struct ct_app *app, struct ct_rect rect)
{
    struct prompt *prompt = ct_container_of(dialog, struct prompt, dialog);
    const struct ct_question *question = prompt->question;
    if (question->is_live) {
        struct ct_rect line = { 0, app->canvas.height - 1, app->canvas.width, 1 };
        ct_draw_fill(&app->canvas, line, CT_ROLE_TEXT, ' ');
        ct_app_hint(app, &line, (struct ct_hint){ "Esc", "clear" });
        ct_draw_text(&app->canvas, &line, CT_ROLE_TITLE, ct_show(" %s ", question->title).text);
        ct_editor_draw(&prompt->editor, &app->canvas, line);
        return;
    }
    const char *cause = prompt->refusal.cause,
               *help = *cause ? prompt->refusal.remedy : question->help;
    int room = CT_MAX(CT_MIN(rect.width, PROMPT_WIDTH) - 4, 1);
    struct ct_panel panel = ct_draw_dialog(
        app, rect, PROMPT_WIDTH, 4 + ct_wrapped_height(cause, room) + ct_wrapped_height(help, room),
        question->title);
    ct_editor_draw(&prompt->editor, &app->canvas, ct_cut_top(&panel.inside, 1));
    ct_cut_top(&panel.inside, 1);
    ct_draw_wrapped(&app->canvas, &panel.inside, CT_ROLE_BAD, cause);
    ct_draw_wrapped(&app->canvas, &panel.inside, CT_ROLE_MUTED, help);
    ct_app_hint(app, &panel.bottom, (struct ct_hint){ "Esc", "cancel" });
    ct_app_hint(app, &panel.bottom, (struct ct_hint){ "Enter", "accept" });
}

static bool prompt_input(struct ct_dialog *dialog, struct ct_app *app, struct ct_input input)
{
    struct prompt *prompt = ct_container_of(dialog, struct prompt, dialog);
    const struct ct_question *question = prompt->question;
    struct ct_answer answer = { prompt->editor.text, *prompt->refusal.cause };
    if (input.key == CT_KEY_ENTER)
        return !question->take(app, answer, &prompt->refusal);
    if (ct_is_cancel(input.key))
        answer.text = "";
    else if (ct_editor_input(&prompt->editor, input.key))
        *prompt->refusal.cause = '\0';
    if (question->is_live)
        question->take(app, answer, &prompt->refusal);
    return !ct_is_cancel(input.key);
}

void ct_prompt_open(struct ct_app *app, const struct ct_question *question, const char *text)
{
    struct prompt *prompt = ct_new(struct prompt);
    prompt->dialog = (struct ct_dialog){ .draw = prompt_draw, .input = prompt_input };
    prompt->question = question;
    ct_editor_set(&prompt->editor, text);
    ct_app_open(app, &prompt->dialog);
}
