#include "base/text.h"

#include "support/scratch.h"

#include <criterion/criterion.h>
#include <unistr.h>

static void expect_clean(const char *text, const char *expected)
{
    char *clean = ct_text_clean(text);
    cr_expect_str_eq(clean, expected);
    free(clean);
}

Test(text, controls_become_pictures)
{
    expect_clean("a\033[2J\n\tb", "a␛[2J␊ b");
    expect_clean("caf\xc3\xa9 \xff \xc2\x9b \x7f", "café � � �");
}

Test(text, any_bytes_come_out_as_safe_utf8)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        char text[24] = { 0 };
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = (char)(1 + random_below(&seed, 255));
        char *clean = ct_text_clean(text);
        cr_assert_null(u8_check((uint8_t *)clean, strlen(clean)));
        for (const char *c = clean; *c; c++)
            cr_assert((uint8_t)*c >= ' ' && *c != 0x7f);
        expect_clean(clean, clean);
        free(clean);
    }
}

static void expect_parts(const char *list, const char *joined)
{
    ct_strings parts = { 0 };
    ct_text_split(&parts, list);
    char text[200] = "";
    ct_each(part, &parts)
        snprintf(text + strlen(text), sizeof text - strlen(text), "<%s>", *part);
    cr_expect_str_eq(text, joined);
    ct_strings_free(&parts);
}

Test(text, commas_inside_brackets_and_pmu_terms_do_not_split)
{
    expect_parts(" a, b ,,c", "<a><b><c>");
    expect_parts("{a,b},x[1,2]", "<{a,b}><x[1,2]>");
    expect_parts("cpu/event=1,umask=2/u,msr/tsc/", "<cpu/event=1,umask=2/u><msr/tsc/>");
    expect_parts("log,file=/a/b,name=/c", "<log><file=/a/b><name=/c>");
    expect_parts("build/x.so,file=a/b", "<build/x.so><file=a/b>");
    expect_parts("v,help=\"a, b\"", "<v><help=\"a, b\">");
}

Test(text, globs_take_brackets_literally)
{
    cr_expect(ct_glob_match("var.a[3]*", "var.a[3].x"));
    cr_expect(ct_glob_match("*.b?sy", "cpu.busy"));
    cr_expect_not(ct_glob_match("cpu.*x", "cpu.busy"));
}

Test(text, the_nearest_name_is_offered_only_when_near)
{
    struct ct_nearest nearest = { .typed = "intreval" };
    ct_nearest_offer(&nearest, "x");
    cr_expect_str_eq(ct_nearest_remedy(&nearest, "none"), "none");
    ct_nearest_offer(&nearest, "internals");
    ct_nearest_offer(&nearest, "interval");
    cr_expect_str_eq(ct_nearest_remedy(&nearest, "none"), "did you mean `interval`?");
}
