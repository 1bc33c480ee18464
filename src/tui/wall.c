#include "tui/wall.h"

enum {
    NARROWEST_PANE = 60
};

void ct_wall_fini(struct ct_wall *wall)
{
    while (wall->count)
        ct_app_free(wall->apps[--wall->count]);
    ct_canvas_fini(&wall->canvas);
}

const struct ct_canvas *ct_wall_draw(struct ct_wall *wall, int width, int height)
{
    int count = (int)wall->count, most = CT_CLAMP(width / NARROWEST_PANE, 1, count);
    int rows = CT_MAX((count + most - 1) / most, 1), columns = (count + rows - 1) / rows;
    if (count > 1)
        ct_canvas_reset(&wall->canvas, width, height);
    for (int i = 0; i < count; i++) {
        struct ct_app *app = wall->apps[i];
        int column = i % columns, row = i / columns, x = width * column / columns,
            y = height * row / rows;
        struct ct_rect pane = wall->panes[i] =
            (struct ct_rect){ x, y, width * (column + 1) / columns - x,
                              height * (row + 1) / rows - y };
        app->is_aside = (size_t)i != wall->focus;
        ct_app_draw(app, pane.width, pane.height);
        for (int line = 0; count > 1 && pane.width && line < pane.height; line++)
            memcpy(ct_cell_at(&wall->canvas, x, y + line), ct_cell_at(&app->canvas, 0, line),
                   (size_t)pane.width * sizeof(struct ct_cell));
    }
    return count > 1 ? &wall->canvas : &wall->apps[0]->canvas;
}

static bool is_for_all(enum ct_action action)
{
    return action == CT_ACT_SCREEN || action == CT_ACT_NEXT_SCREEN ||
           action == CT_ACT_PREVIOUS_SCREEN ||
           (action >= CT_ACT_HOLD && action <= CT_ACT_FASTER && action != CT_ACT_GO_TO);
}

void ct_wall_input(struct ct_wall *wall, struct ct_input input)
{
    enum ct_action action =
        wall->apps[wall->focus]->dialog ? CT_ACT_NONE : ct_action_for(input.key);
    for (size_t i = 0;
         ct_is_mouse(input.key) && !wall->apps[wall->focus]->dialog && i < wall->count; i++)
        wall->focus = ct_rect_holds(wall->panes[i], input.x, input.y) ? i : wall->focus;
    input.x -= wall->panes[wall->focus].x;
    input.y -= wall->panes[wall->focus].y;
    if (action == CT_ACT_NEXT_PANE)
        wall->focus = wall->focus + 1 < wall->count ? wall->focus + 1 : 0;
    for (size_t i = 0; i < wall->count; i++)
        if (i == wall->focus || is_for_all(action))
            ct_app_input(wall->apps[i], input);
}
