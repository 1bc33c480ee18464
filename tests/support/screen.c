#include "support/screen.h"

#include "support/scratch.h"

#include <criterion/criterion.h>
#include <unistr.h>

static struct ct_settings settings;
static struct ct_app *the_app;
static CT_VEC(uint8_t) picture;

struct ct_app *screen_open(const char *workload)
{
    setenv("XDG_STATE_HOME", scratch("state"), true);
    setenv("XDG_CONFIG_HOME", scratch("config"), true);
    ct_settings_init(&settings);
    struct ct_engine *engine = ct_engine_new(&settings, CT_TO_SHOW);
    script_run(engine->model, .workload = (char *)workload);
    return the_app = ct_app_new(engine);
}

void screen_close(void)
{
    if (!the_app)
        return;
    struct ct_engine *engine = the_app->engine;
    ct_app_free(the_app);
    ct_engine_finish(engine);
    ct_engine_free(engine);
    ct_settings_fini(&settings);
    ct_vec_free(&picture);
    the_app = NULL;
}

const char *screen_text(struct ct_app *app, int width, int height)
{
    ct_app_draw(app, width, height);
    picture.count = 0;
    ct_reserve(&picture, (size_t)((4 * width + 1) * height + 1));
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            uint32_t character = ct_cell_at(&app->canvas, x, y)->character;
            if (character && (character < 0x20 || character == 0x7f))
                cr_assert_fail("a control at %d,%d", x, y);
            picture.count +=
                character ? (size_t)u8_uctomb(picture.at + picture.count, character, 4) : 0;
        }
        ct_push(&picture, '\n');
    }
    ct_push(&picture, 0);
    return (const char *)picture.at;
}

void screen_press(struct ct_app *app, const char *keys)
{
    for (; *keys; keys++) {
        ct_app_draw(app, app->canvas.width, app->canvas.height);
        ct_app_input(app, (struct ct_input){ .key = (uint8_t)*keys });
    }
}

struct ct_cell *screen_find(struct ct_app *app, const char *text)
{
    const char *at = (const char *)picture.at, *end = strstr(at, text);
    cr_assert_not_null(end, "no `%s` in:\n%s", text, at);
    size_t cells = 0;
    for (; at < end; at++)
        cells += *at != '\n' && (*at & 0xc0) != 0x80;
    return &app->canvas.cells.at[cells];
}
