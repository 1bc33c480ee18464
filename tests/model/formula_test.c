#include "model/formula.h"

#include "model/derive.h"
#include "model/figures.h"
#include "support/run.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <math.h>

/* Its operands are 6, 4 and 1, in their order. */
static ct_number evaluate(const char *text)
{
    struct ct_formula formula;
    struct ct_error err;
    cr_assert(ct_formula_parse(&formula, text, &err), "%s: %s", text, err.cause);
    ct_number result = ct_formula_evaluate(&formula, (ct_number[]){ 6, 4, 1 });
    ct_formula_fini(&formula);
    return result;
}

Test(formula, precedence_units_and_functions)
{
    /* clang-format off */
    static const struct { const char *text; ct_number value; } cases[] = {
        { "1 + 2 * 3", 7 }, { "(1 + 2) * 3", 9 }, { "a - b - c", 1 }, { "24 / a / b", 1 },
        { "-a * -b", 24 }, { "1 << 2 + 1", 8 }, { "a & 3 == 2", 1 }, { "1 | 2 & 4", 1 },
        { "a > b && c > 0", 1 }, { "1 || 0 && 0", 1 }, { "!a + 1", 1 }, { "(1 - 3) % 8", 6 },
        { "2.5ms", 2500000 }, { "4KiB + 1k", 5096 }, { "2GHz", 2e9L }, { "a > 5%", 1 },
        { "0x10", 16 }, { ".5", 0.5L }, { "18446744073709551615 & 255", 255 },
        { "min(a, b) + MAX(1, 2)", 6 }, { "abs(-2) * sqrt(9) + log2(8) + floor(1.9)", 10 },
    };
    /* clang-format on */
    for (size_t i = 0; i < CT_COUNT(cases); i++)
        cr_expect_eq(evaluate(cases[i].text), cases[i].value, "%s", cases[i].text);
    cr_expect(isnan(evaluate("a / 0")) && isnan(evaluate("sqrt(-a)")) && isnan(evaluate("a % 0")));
}

Test(formula, names_end_where_a_reader_expects)
{
    static const char *const cases[][3] = {
        { "var.ring.head-var.ring.tail", "var.ring.head", "var.ring.tail" },
        { "perf.cache-misses/perf.cache-references", "perf.cache-misses", "perf.cache-references" },
        { "perf.cycles:u-perf.cycles:k", "perf.cycles:u", "perf.cycles:k" },
        { "var.q->items[3].n*rate(var.ns::x)", "var.q->items[3].n", "var.ns::x" },
        { "`a b/c`{cpu 3}+d", "a b/c", "d" },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct ct_formula formula;
        struct ct_error err;
        cr_assert(ct_formula_parse(&formula, cases[i][0], &err), "%s", err.cause);
        cr_assert_eq(formula.operands.count, 2, "%s", cases[i][0]);
        cr_expect_str_eq(formula.operands.at[0].name, cases[i][1]);
        cr_expect_str_eq(formula.operands.at[1].name, cases[i][2]);
        ct_formula_fini(&formula);
    }
}

Test(formula, mistakes_are_named)
{
    char deep[300] = "x=";
    memset(deep + 2, '(', sizeof deep - 3);
    const char *const cases[][2] = {
        { "x=a +", "at the end" },     { "x=(a", "expected `)`" },
        { "x=a b", "an operator" },    { "x=`a", "backtick" },
        { "x=a{cpu", "expected `}`" }, { "x=a*3parsecs", "a unit" },
        { "x=sqr(a)", "`sqr`" },       { "x=min(a)", "expected `,`" },
        { "x=1+2", "a constant" },     { "a+b", "has no name" },
        { "a==b", "has no name" },     { " =a", "has no name" },
        { "a>=b", "has no name" },     { deep, "nests" },
    };
    struct ct_model *model = ct_model_new();
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct ct_error err;
        cr_assert_not(ct_model_derive_text(model, cases[i][0], &err), "%s", cases[i][0]);
        cr_expect(err.bad_input);
        expect_has(err.cause, cases[i][1]);
    }
    ct_model_free(model);
}

Test(formula, any_text_is_parsed_or_refused)
{
    static const char *const tokens[] = { "a",    "perf.a-b", "1", "2ms", "%",  "(",   ")",
                                          "min(", "rate(",    ",", "-",   "<<", "`",   "{",
                                          "}",    "[",        "]", " ",   "/",  "\xff" };
    static const ct_number values[16] = { 1e30L, -1, 0x1p63L };
    uint64_t seed = 1;
    size_t parsed = 0;
    for (int round = 0; round < 20000; round++) {
        char text[200], *end = text;
        for (uint64_t n = 1 + random_below(&seed, CT_COUNT(values)); n--;)
            end = stpcpy(end, tokens[random_below(&seed, CT_COUNT(tokens))]);
        struct ct_formula formula;
        struct ct_error err;
        if (ct_formula_parse(&formula, text, &err))
            parsed += !isinf(ct_formula_evaluate(&formula, values));
        ct_formula_fini(&formula);
    }
    cr_expect_gt(parsed, 100);
}

/* ---- In a model ---- */

static struct ct_model *model;

static void start(const char *formula)
{
    struct ct_error err;
    model = model ? model : ct_model_new();
    cr_assert(ct_model_derive_text(model, formula, &err), "%s", err.cause);
}

static void finish(void)
{
    ct_model_free(model);
}

TestSuite(derive, .fini = finish);

static void feed(enum ct_kind kind, const char *name, const char *instance, int64_t seconds,
                 int64_t value)
{
    struct ct_def *def =
        ct_catalog_declare(&model->catalog, &(struct ct_signal){ name, .kind = kind }, "test");
    struct ct_sample sample = { seconds * CT_SECOND, .value.i = value,
                                .quality = value < 0 ? CT_MISSING : CT_EXACT };
    ct_model_feed(model, ct_catalog_track(&model->catalog, def, instance, NULL), &sample, 1, 0);
}

static struct ct_figures figures_of(const char *name, const char *instance)
{
    ct_model_advance(model, model->end_ns);
    const struct ct_track *track = ct_find_track(&model->catalog, name, instance);
    cr_assert_not_null(track, "no %s", name);
    return ct_query_figures(model, track, ct_model_range(model));
}

Test(derive, a_difference_waits_for_the_watermark_and_so_never_mixes_two_polls)
{
    start("depth=var.ring.head-var.ring.tail,unit=slots");
    for (int64_t poll = 0; poll < 10; poll++) {
        feed(CT_GAUGE, "var.ring.head", NULL, poll, 100 * poll + 3 + poll % 2);
        ct_model_advance(model, poll * CT_SECOND - 1);
        feed(CT_GAUGE, "var.ring.tail", NULL, poll, 100 * poll);
    }
    struct ct_figures depth = figures_of("depth", NULL);
    cr_expect(depth.count == 10 && depth.min == 3 && depth.max == 4 &&
              fabsl(depth.mean - 31 / 9.0L) < 1e-9);
    cr_expect_str_eq(ct_find_def(&model->catalog, "depth")->signal.unit, "slots");
}

Test(derive, the_mean_of_a_ratio_is_the_ratio_of_the_totals_for_each_instance)
{
    static const int64_t instructions[] = { 0, 10, 3010 }, cycles[] = { 0, 10, 1010 };
    start("ipc=i/c");
    start("picked=total(i{cpu1})-total(i{cpu0})");
    for (int64_t poll = 0; poll < 3; poll++) {
        feed(CT_COUNTER, "i", "cpu0", poll, instructions[poll]);
        feed(CT_COUNTER, "c", "cpu0", poll, cycles[poll]);
        feed(CT_COUNTER, "i", "cpu1", poll, 2 * instructions[poll]);
        feed(CT_COUNTER, "c", "cpu1", poll, cycles[poll]);
        feed(CT_COUNTER, "i", "cpu2", poll, poll);
    }
    struct ct_figures ipc = figures_of("ipc", "cpu0");
    cr_expect(ipc.min == 1 && ipc.max == 3 && fabsl(ipc.mean - 3010.0L / 1010) < 1e-9);
    cr_expect_eq(figures_of("ipc", "cpu1").max, 6);
    cr_expect_null(ct_find_track(&model->catalog, "ipc", "cpu2"));
    cr_expect_eq(figures_of("picked", NULL).last, 3010);
}

Test(derive, an_unknown_operand_gives_a_gap_and_not_a_zero)
{
    start("twice=2*a");
    start("again=twice+rate(a)");
    for (int64_t poll = 0; poll < 6; poll++)
        feed(CT_GAUGE, "a", NULL, poll, poll == 3 ? -1 : 10 + poll);
    struct ct_figures twice = figures_of("twice", NULL), again = figures_of("again", NULL);
    cr_expect(twice.count == 5 && twice.min == 20 && twice.quality == CT_ESTIMATED);
    cr_expect(again.count == 3 && again.min == 23 && again.max == 31);
}

Test(derive, a_missing_signal_gets_the_nearest_name)
{
    struct ct_error err;
    start("x=cpu.bussy*2");
    feed(CT_GAUGE, "cpu.busy", NULL, 0, 1);
    ct_model_advance(model, 0);
    cr_assert_not(ct_model_check_formulas(model, &err));
    expect_has(err.remedy, "`cpu.busy`");
}
