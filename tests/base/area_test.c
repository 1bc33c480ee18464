#include "base/area.h"
#include "base/extents.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

static bool takes_in(const char *pattern, const char *path, const char *function)
{
    struct ct_area area;
    struct ct_error err;
    cr_assert(ct_area_init(&area, pattern, &err), "%s", err.cause);
    bool is_in = ct_area_has_path(&area, path) && ct_area_has_name(&area, function);
    ct_area_fini(&area);
    return is_in;
}

Test(area, wildcards_names_and_places)
{
    static const struct {
        const char *pattern, *function;
        bool is_in;
        const char *path;
    } cases[] = {
        { "step#", "step7", true, NULL },
        { "step#", "stepx", false, NULL },
        { "step#", "step12", false, NULL },
        { "s?e*", "step", true, NULL },
        { "[a-c]_*", "b_x", true, NULL },
        { "[!a-c]_*", "b_x", false, NULL },
        { "f[#x]", "f#", true, NULL },
        { "f[#x]", "f1", false, NULL },
        { "step", "Motor::step", true, NULL },
        { "step", "step<a::b>", true, NULL },
        { "step", "<m::Pump>::step::<u32>", true, NULL },
        { "step", "misstep", false, NULL },
        { "b>", "f<a::b>", false, NULL },
        { "Motor::*", "ns::Motor::step", true, NULL },
        { "step", "step.isra.0", true, NULL },
        { "operator[]", "V::operator[]", true, NULL },
        { "motor.c:*", "f", true, "/src/motor.c" },
        { "motor.c", "f", false, "/src/rotor.c" },
        { "motor:", "f", true, "/bin/motor" },
        { "motor:", "f", false, "/src/motor.c" },
        { "libc:str*", "strlen", true, "/lib/libc.so.6" },
        { "libc.so", "f", false, "/lib/libcrypt.so.1" },
        { "src/*.c:f", "f", true, "/a/src/b.c" },
        { "./out/prog:f", "f", true, "/a/out/prog" },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++)
        cr_expect_eq(takes_in(cases[i].pattern, cases[i].path, cases[i].function), cases[i].is_in,
                     "%s and %s", cases[i].pattern, cases[i].function);
}

Test(area, extents_agree_with_a_plain_array)
{
    uint32_t owners[200] = { 0 };
    ct_extents extents = { 0 };
    uint64_t seed = 1;
    for (uint32_t id = 1; id <= 500; id++) {
        uint64_t start = random_below(&seed, 170), end = start + random_below(&seed, 30);
        ct_extents_put(&extents, (struct ct_extent){ start, end, .id = id });
        for (uint64_t at = 0; at < CT_COUNT(owners); at++) {
            const struct ct_extent *found = ct_extents_find(&extents, at);
            owners[at] = at >= start && at < end ? id : owners[at];
            if ((found ? found->id : 0) != owners[at])
                cr_assert_fail("address %d after %u", (int)at, id);
        }
    }
    ct_vec_free(&extents);
}
