#include "base/units.h"
#include "model/rules/rule.h"
#include "support/ruling.h"
#include "support/run.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

Test(rule_parser, a_mistake_has_its_place_and_the_nearest_name)
{
    static const struct {
        enum ct_rule_kind kind;
        const char *before, *after, *words;
    } cases[] = {
        { CT_GOAL, "", "p9x(a.b) < 1", "`p99`" },
        { CT_GOAL, "a.b < 2", "mss", "`ms`" },
        { CT_GOAL, "a.b ", "= 2", "`==`" },
        { CT_GOAL, "mean(", "a.b + 1) > 2", "with -m" },
        { CT_GOAL, "mean(a.b)", "", "compare it" },
        { CT_GOAL, "a.b > 1", ", a.c > 2", "once for each" },
        { CT_GOAL, "1 < 2", "", "name a signal" },
        { CT_TRIGGER, "a.b > 1 ", "fro 5ms", "`for`" },
        { CT_TRIGGER, "a.b > 1 for ", "5", "" },
        { CT_TRIGGER, "a.b > 1 over ", "1ms", "" },
        { CT_TRIGGER, "a.b > 1,", "holdof=1s", "`holdoff`" },
        { CT_TRIGGER, "a.b > 1,then=", "stpo", "`stop`" },
        { CT_TRIGGER, "log.x ~ ", "oops", "" },
        { CT_TRIGGER, "a.b == \"x", "", "" },
        { CT_HEARTBEAT, "", "a.b > 1", "name one" },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct ct_shown text = ct_show("%s%s", cases[i].before, cases[i].after);
        struct ct_rule rule;
        struct ct_error err;
        size_t at;
        cr_assert_not(ct_rule_parse(&rule, cases[i].kind, text.text, &at, &err), "%s", text.text);
        cr_expect_eq(at, strlen(cases[i].before), "%s: %zu", text.text, at);
        expect_has(err.remedy, cases[i].words);
    }
}

Test(rule_parser, any_text_is_judged_or_refused)
{
    static const char *const terms[] = {
        "a.a",       "a.b{*}",    "a.c{t}",   "a.d",        "a.e",          "p99(a.d)",
        "rate(a.a)", "rate(a.e)", "sum(a.b)", "open(a.d)",  "changes(a.c)", "1",
        "5%",        "X",         "'x'",      "rises(a.b)", "min(",         "(",
        "`",         "\xff",      "1e4000"
    };
    static const char *const joints[] = { " > ",        " <= ", " == ", "&&",      " or ",
                                          "~",          "/",    ")",    " for 1s", " over 10ms",
                                          ",holdoff=0", ",",    "" };
    uint64_t seed = 9;
    int parsed = 0;
    for (int round = 0; round < 3000; round++) {
        char text[200], *end = text;
        for (uint64_t n = 2 + random_below(&seed, 5), i = 0; i < n; i++)
            end = stpcpy(end, i % 2 ? joints[random_below(&seed, CT_COUNT(joints))]
                                    : terms[random_below(&seed, CT_COUNT(terms))]);
        parsed += ruling_try(text);
    }
    cr_expect_gt(parsed, 200);
}
