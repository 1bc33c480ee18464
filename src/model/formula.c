/* Parses formulas. */
#include "model/steps.h"

#include "base/text.h"
#include "base/units.h"

#include <ctype.h>

enum {
    MAX_STEPS = 1024
};

/* clang-format off */
/* Longer spellings come before their prefixes. */
static const struct infix { const char *text; enum op op; int precedence; } infixes[] = {
    { "||", OR, 1 }, { "or ", OR, 1 }, { "&&", AND, 2 }, { "and ", AND, 2 },
    { "<<", SHIFT_LEFT, 6 }, { ">>", SHIFT_RIGHT, 6 },
    { "==", EQUAL, 3 }, { "!=", UNEQUAL, 3 }, { "<=", AT_MOST, 3 }, { ">=", AT_LEAST, 3 },
    { "<", LESS, 3 }, { ">", MORE, 3 }, { "|", BIT_OR, 4 }, { "&", BIT_AND, 5 },
    { "+", ADD, 7 }, { "-", SUBTRACT, 7 }, { "*", MULTIPLY, 8 }, { "/", DIVIDE, 8 }, { "%", MODULO, 8 },
};

/* Those without an op apply to one signal. min and max are statistics too, with one argument. */
static const struct function {
    const char *name;
    enum op op;
    enum ct_aspect aspect;
    enum ct_statistic statistic;
} functions[] = {
    { "abs", .op = ABS }, { "sqrt", .op = SQRT }, { "log2", .op = LOG2 }, { "floor", .op = FLOOR },
    { "min", MIN, .statistic = CT_LOWEST }, { "max", MAX, .statistic = CT_HIGHEST },
    { "rate", .aspect = CT_RATE }, { "delta", .aspect = CT_DELTA },
    { "total", .aspect = CT_TOTAL }, { "count", .aspect = CT_TOTAL }, { "open", .aspect = CT_OPEN },
    { "mean", .statistic = CT_MEAN }, { "sum", .statistic = CT_SUM },
    { "median", .statistic = CT_PERCENTILE }, { "p99", .statistic = CT_PERCENTILE },
    { "rises", .op = RISES }, { "falls", .op = FALLS }, { "changes", .op = CHANGES },
};

static const struct suffix { const char *text; ct_number factor; } suffixes[] = {
    { "k", 1e3L }, { "K", 1e3L }, { "M", 1e6L }, { "G", 1e9L }, { "B", 1 },
    { "kB", 1e3L }, { "MB", 1e6L }, { "GB", 1e9L },
    { "KiB", 0x1p10L }, { "MiB", 0x1p20L }, { "GiB", 0x1p30L },
    { "Hz", 1 }, { "kHz", 1e3L }, { "MHz", 1e6L }, { "GHz", 1e9L },
    { "fps", 1 }, { "rpm", 1 }, { "°C", 1 },
};
/* clang-format on */

struct parser {
    const char *text, *at;
    struct ct_formula *formula;
    struct ct_error *err;
    int depth;
    bool is_rule;
};

static bool parse_expression(struct parser *parser, int least_precedence);

static bool expected(struct parser *parser, const char *what)
{
    const char *remedy =
        parser->is_rule
            ? "write a rule such as `p99(func.step) < 2ms`, with awkward names in backticks"
            : "write a formula such as `var.head - var.tail`, with awkward names in backticks";
    if (!*parser->at)
        return ct_reject(parser->err, remedy, "expected %s at the end of `%s`", what, parser->text);
    return ct_reject(parser->err, remedy, "expected %s at `%.20s`", what, parser->at);
}

static void skip_spaces(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t");
}

static bool accept(struct parser *parser, const char *token)
{
    skip_spaces(parser);
    bool found = ct_starts_with(parser->at, token);
    parser->at += found ? strlen(token) : 0;
    return found;
}

static bool add_step(struct parser *parser, struct ct_step step)
{
    ct_push(&parser->formula->steps, step);
    return parser->formula->steps.count <= MAX_STEPS ||
           ct_reject(parser->err, "split it into several", "a formula has over %d terms",
                     MAX_STEPS);
}

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_word(text[length]))
        length++;
    return length;
}

/* 0 if the word is no unit. */
static ct_number unit_factor(const char *word, size_t length)
{
    for (size_t i = 0; i < CT_COUNT(suffixes); i++)
        if (strlen(suffixes[i].text) == length && !strncmp(word, suffixes[i].text, length))
            return suffixes[i].factor;
    return (ct_number)ct_time_unit_ns(word, length);
}

static bool no_such_unit(struct parser *parser)
{
    static const char *const times[] = { "ms", "us", "ns", "s", "min" };
    char *word = ct_strndup(parser->at, word_length(parser->at));
    struct ct_nearest nearest = { .typed = word };
    for (size_t i = 0; i < CT_COUNT(times) + CT_COUNT(suffixes); i++)
        ct_nearest_offer(&nearest,
                         i < CT_COUNT(times) ? times[i] : suffixes[i - CT_COUNT(times)].text);
    ct_reject(parser->err, ct_nearest_remedy(&nearest, "a bare number is in the signal's unit"),
              "expected a unit such as ms, MiB or k at `%.20s`", word);
    free(word);
    return false;
}

/* A % that no term follows is the unit of a percentage, and not a remainder. */
static bool is_percent_sign(const char *at)
{
    static const char *const keywords[] = { "for ", "over ", "and ", "or " };
    if (*at != '%')
        return false;
    at += 1 + strspn(at + 1, " ");
    for (size_t i = 0; i < CT_COUNT(keywords); i++)
        if (ct_starts_with(at, keywords[i]))
            return true;
    return strchr(")<>=!&|+-*/,", *at);
}

static bool parse_number(struct parser *parser)
{
    char *end;
    struct ct_step step = { NUMBER, .number = strtold(parser->at, &end) };
    const char *unit = end + strspn(end, " ");
    ct_number factor = unit_factor(unit, word_length(unit));
    parser->at = end;
    if (factor == 0 && is_word(*end))
        return no_such_unit(parser);
    if (factor != 0) {
        step.number *= factor;
        step.dimension = factor == ct_time_unit_ns(unit, word_length(unit)) ? CT_TIME : CT_UNSTATED;
        parser->at = unit + word_length(unit);
    } else if (is_percent_sign(unit)) {
        step.dimension = CT_PERCENTAGE;
        parser->at = unit + 1;
    }
    /* Rates are per second already. */
    if (ct_starts_with(parser->at, "/s") && !is_word(parser->at[2]) && parser->at[2] != '.')
        parser->at += 2;
    return add_step(parser, step);
}

/* In the name of a perf event a dash is part of the name, unless another signal starts after it. */
static bool dash_joins(const char *name, const char *dash)
{
    const char *next = dash + 1;
    if (!ct_starts_with(name, "perf.") || !isalpha((unsigned char)*next))
        return false;
    while (is_word(*next))
        next++;
    return *next != '.' && *next != '(';
}

static const char *end_of_name(const char *name)
{
    const char *at = name;
    for (;;) {
        const char *bracket = *at == '[' ? strchr(at, ']') : NULL;
        if (bracket)
            at = bracket + 1;
        else if (ct_starts_with(at, "->"))
            at += 2;
        else if (is_word(*at) || (*at && strchr(".:#", *at)) ||
                 (*at == '-' && dash_joins(name, at)))
            at++;
        else
            return at;
    }
}

static char *take_until(struct parser *parser, char closer)
{
    const char *start = parser->at, *end = strchr(start, closer);
    parser->at = end ? end + 1 : start + strlen(start);
    return end ? ct_strndup(start, (size_t)(end - start)) : NULL;
}

static bool take_quoted(struct parser *parser, char **text)
{
    skip_spaces(parser);
    char quote = *parser->at;
    if (quote != '"' && quote != '\'')
        return expected(parser, "text in quotes");
    parser->at++;
    return (*text = take_until(parser, quote)) || expected(parser, "a closing quote");
}

/* A signal's name has a dot in it or backticks round it, which tells it from a state's label. */
static bool starts_label(const char *at)
{
    at += strspn(at, " \t");
    const char *end = end_of_name(at);
    return *at == '"' || *at == '\'' ||
           (is_word(*at) && !isdigit((unsigned char)*at) && *end != '(' && *end != '{' &&
            !memchr(at, '.', (size_t)(end - at)));
}

/* What may follow a signal in a rule: `== LABEL`, `!= LABEL` or `~ "TEXT"`. */
static bool parse_text_test(struct parser *parser, struct ct_operand *operand)
{
    if (accept(parser, "~") || accept(parser, "contains ")) {
        operand->aspect = CT_MATCHES;
        return take_quoted(parser, &operand->text);
    }
    bool is_negated = ct_starts_with(parser->at, "!=");
    if ((!is_negated && !ct_starts_with(parser->at, "==")) || !starts_label(parser->at + 2))
        return true;
    parser->at += 2;
    skip_spaces(parser);
    operand->aspect = CT_IS;
    if (is_word(*parser->at)) {
        const char *end = end_of_name(parser->at);
        operand->text = ct_strndup(parser->at, (size_t)(end - parser->at));
        parser->at = end;
    } else if (!take_quoted(parser, &operand->text)) {
        return false;
    }
    return !is_negated || add_step(parser, (struct ct_step){ .op = NOT });
}

static size_t offset(const struct parser *parser)
{
    return (size_t)(parser->at - parser->text);
}

static bool parse_operand(struct parser *parser)
{
    size_t index = parser->formula->operands.count;
    struct ct_operand *operand = ct_push(&parser->formula->operands, (struct ct_operand){ 0 });
    operand->from = operand->name_at = offset(parser);
    if (accept(parser, "`")) {
        if (!(operand->name = take_until(parser, '`')))
            return expected(parser, "a closing backtick");
    } else if (is_word(*parser->at)) {
        const char *end = end_of_name(parser->at);
        operand->name = ct_strndup(parser->at, (size_t)(end - parser->at));
        parser->at = end;
    } else {
        return expected(parser, "a signal or a number");
    }
    operand->to = offset(parser);
    if (accept(parser, "{")) {
        if (!(operand->instance = take_until(parser, '}')))
            return expected(parser, "`}`");
        operand->to = offset(parser);
    }
    return add_step(parser, (struct ct_step){ OPERAND, .index = index }) &&
           (!parser->is_rule || parse_text_test(parser, operand));
}

/* ---- Functions ---- */

/* The operand that the steps from `first` on consist of, or NULL if they are anything else. */
static struct ct_operand *lone_operand(const struct parser *parser, size_t first)
{
    const struct ct_formula *formula = parser->formula;
    bool is_lone = formula->steps.count == first + 1 && formula->steps.at[first].op == OPERAND;
    return is_lone ? &formula->operands.at[formula->steps.at[first].index] : NULL;
}

/* Any percentile is spelt as p99 is: p50, p99.9. Anything else gives 0. */
static double percentile_named(const char *name)
{
    if (tolower((unsigned char)*name) != 'p' || !isdigit((unsigned char)name[1]))
        return 0;
    char *end;
    double percentile = strtod(name + 1, &end);
    return percentile > 0 && percentile <= 100 && !*end ? percentile : 0;
}

static const struct function *find_function(struct parser *parser, const char *name)
{
    struct ct_nearest nearest = { .typed = name };
    const char *listed = percentile_named(name) > 0 ? "p99"
                         : strcasecmp(name, "avg")  ? name
                                                    : "mean";
    for (size_t i = 0; i < CT_COUNT(functions); i++) {
        const struct function *function = &functions[i];
        ct_nearest_offer(&nearest, function->name);
        if (strcasecmp(listed, function->name) != 0)
            continue;
        bool needs_rule = is_edge(function->op) || function->aspect > CT_TOTAL ||
                          (!function->op && function->statistic);
        if (parser->is_rule || !needs_rule)
            return function;
        ct_reject(parser->err, "use it with --goal or --trigger", "only a rule can use `%s`", name);
        return NULL;
    }
    ct_reject(parser->err,
              ct_nearest_remedy(&nearest,
                                parser->is_rule ? "see doc/diagnosis.md" : "see doc/formulas.md"),
              "there is no function `%s`", name);
    return NULL;
}

/* A statistic may be taken of a rate or a delta, and nothing else nests. */
static bool qualify(struct parser *parser, const struct function *function, const char *name,
                    struct ct_operand *operand)
{
    if (!operand || operand->statistic ||
        operand->aspect > (function->statistic ? CT_DELTA : CT_VALUE))
        return ct_reject(parser->err, "to make one signal of several, name their formula with -m",
                         "`%s` takes one signal", name);
    operand->aspect = function->aspect ? function->aspect : operand->aspect;
    operand->statistic = function->statistic;
    operand->percentile = percentile_named(name) > 0 ? percentile_named(name) : 50;
    return true;
}

static bool parse_call(struct parser *parser, const char *name)
{
    struct ct_formula *formula = parser->formula;
    const struct function *function = find_function(parser, name);
    size_t from = offset(parser), first = formula->steps.count;
    if (!function)
        return false;
    const char *argument = parser->at += strlen(name) + 1;
    if (!parse_expression(parser, 0))
        return false;
    bool has_two = function->op >= FIRST_BINARY && accept(parser, ",");
    if (function->op >= FIRST_BINARY && !has_two && !parser->is_rule)
        return expected(parser, "`,`");
    if (has_two && !parse_expression(parser, 0))
        return false;
    if (!accept(parser, ")"))
        return expected(parser, "`)`");

    struct ct_operand *operand = lone_operand(parser, first);
    if (function->op == CHANGES && operand && !operand->aspect && !operand->statistic) {
        operand->aspect = CT_MOVES;
    } else if (has_two || (function->op && !function->statistic)) {
        return add_step(parser,
                        (struct ct_step){ function->op,
                                          .index = is_edge(function->op) ? formula->edges++ : 0 });
    } else if (!qualify(parser, function, name, operand)) {
        parser->at = argument;
        return false;
    }
    operand->from = from;
    operand->to = offset(parser);
    return true;
}

/* ---- Expressions ---- */

static bool parse_term(struct parser *parser)
{
    enum {
        TIGHTEST = 9
    };
    if (accept(parser, "-"))
        return parse_expression(parser, TIGHTEST) &&
               add_step(parser, (struct ct_step){ .op = NEGATE });
    if (accept(parser, "!"))
        return parse_expression(parser, TIGHTEST) &&
               add_step(parser, (struct ct_step){ .op = NOT });
    if (accept(parser, "("))
        return parse_expression(parser, 0) && (accept(parser, ")") || expected(parser, "`)`"));
    if (isdigit((unsigned char)parser->at[parser->at[0] == '.']))
        return parse_number(parser);
    size_t length = word_length(parser->at);
    if (parser->at[length] == '.' && isdigit((unsigned char)parser->at[length + 1]))
        length += 1 + word_length(parser->at + length + 1);
    if (!length || parser->at[length] != '(')
        return parse_operand(parser);
    char *name = ct_strndup(parser->at, length);
    bool ok = parse_call(parser, name);
    free(name);
    return ok;
}

static const struct infix *next_infix(struct parser *parser)
{
    skip_spaces(parser);
    for (size_t i = 0; i < CT_COUNT(infixes); i++)
        if (ct_starts_with(parser->at, infixes[i].text))
            return &infixes[i];
    return NULL;
}

/* Whoever evaluates it knows the unit of the signal, and can convert it or object. */
static void note_dimension(struct ct_formula *formula)
{
    const struct ct_step *sides = &ct_last(&formula->steps) - 1;
    for (int i = 0; i < 2; i++)
        if (sides[i].op == OPERAND)
            formula->operands.at[sides[i].index].against = sides[!i].dimension;
}

static bool parse_expression(struct parser *parser, int least_precedence)
{
    if (++parser->depth > CT_FORMULA_DEPTH)
        return ct_reject(parser->err, "split it into several", "a formula nests over %d deep",
                         CT_FORMULA_DEPTH);
    bool ok = parse_term(parser);
    for (const struct infix *infix;
         ok && (infix = next_infix(parser)) && infix->precedence >= least_precedence;) {
        parser->at += strlen(infix->text);
        ok = parse_expression(parser, infix->precedence + 1);
        if (ok && is_comparison(infix->op))
            note_dimension(parser->formula);
        ok = ok && add_step(parser, (struct ct_step){ .op = infix->op });
    }
    parser->depth--;
    return ok;
}

bool ct_formula_parse(struct ct_formula *formula, const char *text, struct ct_error *err)
{
    struct parser parser = { text, text, formula, err, 0, false };
    *formula = (struct ct_formula){ 0 };
    if (parse_expression(&parser, 0) && (!*parser.at || expected(&parser, "an operator")))
        return true;
    ct_formula_fini(formula);
    return false;
}

bool ct_formula_parse_rule(struct ct_formula *formula, const char *text, size_t *end,
                           struct ct_error *err)
{
    struct parser parser = { text, text, formula, err, 0, true };
    *formula = (struct ct_formula){ 0 };
    bool ok = parse_expression(&parser, 0);
    *end = offset(&parser);
    if (!ok)
        ct_formula_fini(formula);
    return ok;
}

void ct_formula_fini(struct ct_formula *formula)
{
    ct_each(operand, &formula->operands) {
        free(operand->name);
        free(operand->instance);
        free(operand->text);
    }
    ct_vec_free(&formula->operands);
    ct_vec_free(&formula->steps);
}
