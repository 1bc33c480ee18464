#include "support/run.h"
#include "support/scratch.h"
#include "tui/keys.h"
#include "tui/theme.h"

#include <criterion/criterion.h>

Test(theme, the_built_in_ones_load_and_come_round)
{
    struct ct_theme theme;
    struct ct_error err;
    int count = 0;
    const char *name = "dark";
    do {
        cr_expect(ct_theme_load(&theme, name, &err), "%s", err.cause);
        count++;
    } while (!ct_streq(name = ct_theme_after(name), "dark"));
    cr_expect_eq(count, 4);
}

Test(theme, a_file_changes_only_what_it_names)
{
    struct ct_theme dark, mine;
    struct ct_error err;
    const char *path = scratch_write(
        "mine.ini", "\xef\xbb\xbf[Theme]\r\n  BAD = #FF0000 on #000080 Underline\r\n");
    cr_assert(ct_theme_load(&dark, "dark", &err) && ct_theme_load(&mine, path, &err), "%s",
              err.cause);
    cr_expect(mine.looks[CT_ROLE_BAD].ink == 0xff0000 && mine.looks[CT_ROLE_BAD].paper == 0x80 &&
              mine.looks[CT_ROLE_BAD].underline);
    cr_expect_eq(mine.looks[CT_ROLE_GOOD].ink, dark.looks[CT_ROLE_GOOD].ink);
}

Test(theme, a_mistake_is_told_with_its_line_and_the_nearest_name)
{
    struct ct_theme theme;
    struct ct_error err;
    cr_assert_not(
        ct_theme_load(&theme, scratch_write("mine.ini", "[theme]\nboarder = #123456\n"), &err));
    expect_has(err.cause, "mine.ini:2");
    expect_has(err.remedy, "`border`");
}

Test(theme, colours_find_their_nearest_in_the_palette)
{
    cr_expect_eq(ct_terminal_colour(0x5fafff, 256), 75);
    cr_expect_eq(ct_terminal_colour(0x808080, 256), 244);
    cr_expect_eq(ct_terminal_colour(0xff5f5f, 8), 1);
}

Test(keys, none_is_bound_twice)
{
    for (const struct ct_binding *binding = ct_bindings; binding->help; binding++)
        for (size_t i = 0; i < CT_COUNT(binding->keys) && binding->keys[i]; i++)
            cr_expect_eq(ct_action_for(binding->keys[i]), binding->action, "%s", binding->help);
}
