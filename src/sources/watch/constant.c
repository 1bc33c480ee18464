#include "sources/watch/constant.h"

#include <ctype.h>

enum {
    MAX_NESTING = 64
};

struct evaluator {
    const char *at;
    int depth;
    bool has_failed;
};

static uint64_t evaluate(struct evaluator *evaluator, int level);

size_t ct_word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool accept(struct evaluator *evaluator, const char *token)
{
    evaluator->at += strspn(evaluator->at, " \t\r");
    if (!ct_starts_with(evaluator->at, token))
        return false;
    evaluator->at += strlen(token);
    return true;
}

static uint64_t evaluate_number(struct evaluator *evaluator)
{
    char *end;
    bool is_binary = strncasecmp(evaluator->at, "0b", 2) == 0;
    uint64_t value = strtoull(evaluator->at + (is_binary ? 2 : 0), &end, is_binary ? 2 : 0);
    evaluator->at = end + strspn(end, "uUlL");
    return value;
}

/* Steps over "uint8_t)" or "unsigned int)". In "(BASE) - 1" the name is more likely another
 * header's macro than a type. */
static bool skip_cast(struct evaluator *evaluator)
{
    const char *c = evaluator->at + strspn(evaluator->at, " ");
    bool has_lower_case = false;
    if (!isalpha((uint8_t)*c))
        return false;
    for (; ct_word_length(c) || *c == ' '; c++)
        has_lower_case |= islower((uint8_t)*c) != 0;
    if (*c != ')' || (!has_lower_case && c[1 + strspn(c + 1, " ")] == '-'))
        return false;
    evaluator->at = c + 1;
    return true;
}

static uint64_t evaluate_operand(struct evaluator *evaluator)
{
    evaluator->has_failed |= evaluator->depth > MAX_NESTING;
    if (evaluator->has_failed)
        return 0;
    evaluator->depth++;
    uint64_t value = 0;
    if (accept(evaluator, "-")) {
        value = -evaluate_operand(evaluator);
    } else if (accept(evaluator, "~")) {
        value = ~evaluate_operand(evaluator);
    } else if (accept(evaluator, "(")) {
        bool is_cast = skip_cast(evaluator);
        value = is_cast ? evaluate_operand(evaluator) : evaluate(evaluator, 0);
        evaluator->has_failed |= !is_cast && !accept(evaluator, ")");
    } else if (isdigit((uint8_t)*evaluator->at)) {
        value = evaluate_number(evaluator);
    } else if (evaluator->at[0] == '\'' && evaluator->at[1] && evaluator->at[2] == '\'') {
        value = (uint8_t)evaluator->at[1];
        evaluator->at += 3;
    } else {
        evaluator->has_failed = true;
    }
    evaluator->depth--;
    return value;
}

static uint64_t combine(struct evaluator *evaluator, char sign, uint64_t a, uint64_t b)
{
    /* With the top bit set, these two depend on a type that is not kept track of. */
    evaluator->has_failed |= (sign == '>' || sign == '/') && (int64_t)a < 0;
    switch (sign) {
    case '|':
        return a | b;
    case '^':
        return a ^ b;
    case '&':
        return a & b;
    case '<':
        return a << (b & 63);
    case '>':
        return a >> (b & 63);
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    default:
        evaluator->has_failed |= (int64_t)b <= 0;
        return b ? a / b : 0;
    }
}

static uint64_t evaluate(struct evaluator *evaluator, int level)
{
    static const char *const levels[][2] = { { "|", "|" },   { "^", "^" }, { "&", "&" },
                                             { "<<", ">>" }, { "+", "-" }, { "*", "/" } };
    if (level == CT_COUNT(levels))
        return evaluate_operand(evaluator);
    uint64_t value = evaluate(evaluator, level + 1);
    while (!evaluator->has_failed &&
           (accept(evaluator, levels[level][0]) || accept(evaluator, levels[level][1]))) {
        char sign = evaluator->at[-1];
        value = combine(evaluator, sign, value, evaluate(evaluator, level + 1));
    }
    return value;
}

bool ct_constant_value(const char *text, int64_t *value)
{
    struct evaluator evaluator = { .at = text };
    *value = (int64_t)evaluate(&evaluator, 0);
    return !evaluator.has_failed && accept(&evaluator, "") && !*evaluator.at;
}
