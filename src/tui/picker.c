/* A list that is searched by typing. */
#include "tui/dialog.h"

#include "base/text.h"

enum {
    WIDTH = 120,
    HEIGHT = 30,
    FOOT_ROWS = 3
};

struct ct_choice *ct_picker_add(struct ct_picker *picker, const char *name, const char *detail,
                                const char *help)
{
    return ct_push(&picker->choices, (struct ct_choice){ .name = ct_strdup(name),
                                                         .detail = ct_strdup(ct_or(detail, "")),
                                                         .help = ct_strdup(ct_or(help, "")) });
}

static void clear(struct ct_picker *picker)
{
    ct_each(choice, &picker->choices) {
        free(choice->name);
        free(choice->detail);
        free(choice->help);
    }
    ct_vec_free(&picker->choices);
}

static void refresh(struct ct_picker *picker, struct ct_app *app)
{
    if (picker->class->tend)
        picker->class->tend(picker, app);
    if (!picker->is_stale)
        return;
    clear(picker);
    picker->class->fill(picker, app);
    picker->is_stale = false;
}

static void draw_choice(struct ct_canvas *canvas, struct ct_rect line,
                        const struct ct_choice *choice)
{
    int name_width = line.width * 2 / 5;
    ct_draw_field(canvas, &line, 1, choice->state == CT_ON ? CT_ROLE_GOOD : CT_ROLE_MUTED,
                  choice->state == CT_ON    ? "●"
                  : choice->state == CT_OFF ? "○"
                                            : "");
    ct_draw_field(canvas, &line, name_width, choice->state == CT_ON ? CT_ROLE_BRIGHT : CT_ROLE_TEXT,
                  choice->name);
    ct_draw_field(canvas, &line, 14, CT_ROLE_TEXT, choice->detail);
    ct_draw_text(canvas, &line, CT_ROLE_MUTED, choice->help);
}

static void picker_draw(struct ct_dialog *dialog, struct ct_app *app, struct ct_rect rect)
{
    struct ct_picker *picker = ct_container_of(dialog, struct ct_picker, dialog);
    const struct ct_picker_class *class = picker->class;
    struct ct_canvas *canvas = &app->canvas;
    refresh(picker, app);
    struct ct_panel panel = ct_draw_dialog(app, rect, WIDTH, HEIGHT, class->title);
    ct_editor_draw(&picker->query, canvas, ct_cut_top(&panel.inside, 1));
    struct ct_rect foot =
        ct_cut_bottom(&panel.inside, panel.inside.height > 3 * FOOT_ROWS ? FOOT_ROWS : 0);
    panel.inside = ct_inset(panel.inside, 0, foot.height > 0);
    size_t end = ct_list_place(&picker->list, panel.inside, picker->choices.count);
    for (size_t i = picker->list.first; i < end; i++)
        draw_choice(canvas, ct_list_row(&picker->list, i), &picker->choices.at[i]);
    ct_list_finish(canvas, &picker->list, &panel.bottom);
    if (!picker->choices.count && !dialog->is_waiting)
        ct_draw_text(canvas, &panel.inside, CT_ROLE_MUTED, "  nothing matches");
    ct_draw_caption_right(canvas, &panel.top, CT_ROLE_MUTED, dialog->is_waiting ? "looking…" : "");

    ct_draw_wrapped(canvas, &foot, CT_ROLE_WARNING, picker->notice.cause);
    ct_draw_wrapped(canvas, &foot, CT_ROLE_MUTED,
                    *picker->notice.cause   ? picker->notice.remedy
                    : class->help           ? class->help
                    : picker->choices.count ? picker->choices.at[picker->list.selected].help
                                            : "");
    ct_app_hint(app, &panel.bottom, (struct ct_hint){ "Esc", "close" });
    for (size_t i = CT_COUNT(class->hints); i--;)
        if (class->hints[i].key)
            ct_app_hint(app, &panel.bottom, class->hints[i]);
}

static bool picker_input(struct ct_dialog *dialog, struct ct_app *app, struct ct_input input)
{
    struct ct_picker *picker = ct_container_of(dialog, struct ct_picker, dialog);
    if (ct_editor_input(&picker->query, input.key)) {
        picker->list.selected = 0;
        picker->is_stale = true;
        return true;
    }
    refresh(picker, app);
    ct_list_place(&picker->list, picker->list.rect, picker->choices.count);
    if ((input.key == CT_KEY_ENTER || input.key == CT_KEY_TAB) && picker->choices.count) {
        picker->is_stale = true;
        return picker->class->choose(picker, app, &picker->choices.at[picker->list.selected],
                                     input.key);
    }
    if (!ct_list_act(&picker->list, ct_action_for(input.key)) && ct_is_mouse(input.key))
        ct_list_point(&picker->list, input);
    return !ct_is_cancel(input.key);
}

static void picker_fini(struct ct_dialog *dialog)
{
    struct ct_picker *picker = ct_container_of(dialog, struct ct_picker, dialog);
    clear(picker);
    if (picker->class->fini)
        picker->class->fini(picker);
}

struct ct_picker *ct_picker_open(struct ct_app *app, const struct ct_picker_class *class)
{
    struct ct_picker *picker = ct_calloc(1, class->size);
    picker->dialog =
        (struct ct_dialog){ .draw = picker_draw, .input = picker_input, .fini = picker_fini };
    picker->class = class;
    picker->is_stale = true;
    ct_app_open(app, &picker->dialog);
    return picker;
}
