#include "import/import.h"
#include "support/screen.h"

#include <criterion/criterion.h>

static struct ct_app *open_profile(void)
{
    struct ct_error err;
    struct ct_app *app = screen_open("camera");
    cr_assert(ct_import_path(app->model, SOURCE_DIR "/tests/import/fixtures/run",
                             &(ct_strings){ 0 }, &err));
    screen_text(app, 140, 50);
    screen_press(app, "3");
    return app;
}

Test(units, a_device_has_its_verdict_grid_and_tables, .fini = screen_close)
{
    struct ct_app *app = open_profile();
    const char *picture = screen_text(app, 140, 50);
    expect_has(picture, " compute-bound  kernels run for 66.7%");
    expect_has(picture, "Compute unit utilisation");
    expect_has(picture, "blur_1/m_axi_gmem read, DDR");
    cr_expect_eq(screen_find(app, "7  0")->role, ct_heat_role(0.75) | CT_ROLE_INVERSE);
    screen_press(app, "o");
    expect_has(screen_text(app, 140, 50), " 0 .  L");

    screen_press(app, "\r");
    cr_expect(ct_scope_has(
        &app->scope, ct_find_track(&app->model->catalog, "vitis.stream", "blur_1/out-sink_1/in")));
}

Test(units, a_narrow_screen_keeps_the_busy_share, .fini = screen_close)
{
    struct ct_app *app = open_profile();
    expect_has(screen_text(app, 80, 24), "80.0%");
    for (int width = 1; width < 100; width += 7)
        screen_text(app, width, width / 3 + 1);
}
