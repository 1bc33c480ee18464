/* The table of keys, in as many columns as fit. */
#include "tui/dialog.h"

enum {
    COLUMN_WIDTH = 62,
    KEYS_WIDTH = 12
};

struct help {
    struct ct_dialog dialog;
    int first, last_first; /* rows */
};

static void help_draw(struct ct_dialog *dialog, struct ct_app *app, struct ct_rect rect)
{
    struct help *help = ct_container_of(dialog, struct help, dialog);
    int count = 0, columns = rect.width >= 2 * COLUMN_WIDTH + 4 ? 2 : 1;
    while (ct_bindings[count].help)
        count++;
    /* The second column starts at a heading. */
    int rows = (count + columns - 1) / columns;
    while (rows > 0 && rows < count && ct_bindings[rows].action)
        rows--;
    int split = rows;
    rows = CT_MAX(split, count - split);
    struct ct_panel panel = ct_draw_dialog(app, rect, columns * COLUMN_WIDTH + 4, rows + 2, "Keys");
    help->last_first = CT_MAX(rows - panel.inside.height, 0);
    help->first = CT_CLAMP(help->first, 0, help->last_first);
    for (int column = 0; column < columns; column++) {
        struct ct_rect lines = ct_cut_left(&panel.inside, COLUMN_WIDTH);
        for (int i = column * split + help->first; i < (column ? count : split); i++) {
            struct ct_rect line = ct_cut_top(&lines, 1);
            if (ct_bindings[i].action) /* NOLINT(clang-analyzer-security.ArrayBound) */
                ct_draw_field(&app->canvas, &line, -KEYS_WIDTH, CT_ROLE_KEY,
                              ct_show_keys(&ct_bindings[i]).text);
            ct_draw_text(&app->canvas, &line, ct_bindings[i].action ? CT_ROLE_TEXT : CT_ROLE_TITLE,
                         ct_bindings[i].help);
        }
    }
    ct_draw_caption(&app->canvas, &panel.bottom, CT_ROLE_MUTED,
                    help->first < help->last_first ? "↓ more" : "");
    ct_app_hint(app, &panel.bottom, (struct ct_hint){ "Esc", "close" });
}

static bool help_input(struct ct_dialog *dialog, struct ct_app *app, struct ct_input input)
{
    struct help *help = ct_container_of(dialog, struct help, dialog);
    enum ct_action action = ct_action_for(input.key);
    int page = app->canvas.height / 2;
    int rows = action == CT_ACT_UP || input.key == CT_KEY_WHEEL_UP       ? -1
               : action == CT_ACT_DOWN || input.key == CT_KEY_WHEEL_DOWN ? 1
               : action == CT_ACT_PAGE_UP                                ? -page
               : action == CT_ACT_PAGE_DOWN                              ? page
                                                                         : 0;
    help->first += rows;
    return rows;
}

void ct_help_open(struct ct_app *app)
{
    struct help *help = ct_new(struct help);
    help->dialog = (struct ct_dialog){ .draw = help_draw, .input = help_input };
    ct_app_open(app, &help->dialog);
}
