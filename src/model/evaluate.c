#include "model/steps.h"

#include <math.h>

static uint64_t bits_of(ct_number number)
{
    number = CT_CLAMP(number, -0x1p63L, 0x1p64L - 1);
    return number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
}

static ct_number apply(enum op op, ct_number a, ct_number b)
{
    if (isnan(a) || isnan(b)) {
        ct_number known = isnan(a) ? b : a;
        bool settles = !isnan(known) && (op == OR ? known != 0 : op == AND && known == 0);
        return settles ? (ct_number)(op == OR) : NAN;
    }
    /* clang-format off */
    switch (op) {
    case NEGATE: return -b;
    case NOT: return b == 0;
    case ABS: return fabsl(b);
    case SQRT: return sqrtl(b);
    case LOG2: return log2l(b);
    case FLOOR: return floorl(b);
    case OR: return a != 0 || b != 0;
    case AND: return a != 0 && b != 0;
    case EQUAL: return a == b;
    case UNEQUAL: return a != b;
    case AT_MOST: return a <= b;
    case AT_LEAST: return a >= b;
    case LESS: return a < b;
    case MORE: return a > b;
    case BIT_OR: return bits_of(a) | bits_of(b);
    case BIT_AND: return bits_of(a) & bits_of(b);
    case SHIFT_LEFT: return bits_of(b) < 64 ? bits_of(a) << bits_of(b) : 0;
    case SHIFT_RIGHT: return bits_of(b) < 64 ? bits_of(a) >> bits_of(b) : 0;
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case DIVIDE: return b == 0 ? NAN : a / b;
    /* Never negative for a positive divisor, so that (head - tail) % size is a ring's depth. */
    case MODULO: return b == 0 ? NAN : a - b * floorl(a / b);
    case MIN: return fminl(a, b);
    case MAX: return fmaxl(a, b);
    default: return NAN;
    }
    /* clang-format on */
}

/* Coming out of a gap is no edge. */
static ct_number apply_edge(enum op op, ct_number *memory, ct_number now)
{
    ct_number before = *memory;
    *memory = now;
    if (isnan(now))
        return NAN;
    return (op != FALLS && now > before) || (op != RISES && now < before);
}

struct ct_evaluation ct_formula_step(const struct ct_formula *formula, const ct_number *values,
                                     ct_number *memory)
{
    /* The top of the stack is kept apart from the rest, which starts with a spare place. */
    ct_number stack[CT_FORMULA_STACK_SIZE], top = 0, left = 0, right = 0;
    size_t depth = 0;
    stack[0] = 0;
    ct_each(step, &formula->steps) {
        if (step->op <= OPERAND) {
            stack[++depth] = top;
            top = step->op == NUMBER ? step->number : values[step->index];
        } else if (is_edge(step->op) && memory) {
            top = apply_edge(step->op, &memory[step->index], top);
        } else {
            left = step->op >= FIRST_BINARY && depth ? stack[depth--] : 0;
            top = apply(step->op, left, right = top);
        }
        top = isfinite(top) ? top : NAN;
    }
    return (struct ct_evaluation){ top, left, right };
}

ct_number ct_formula_evaluate(const struct ct_formula *formula, const ct_number *values)
{
    return ct_formula_step(formula, values, NULL).value;
}

/* ---- Shapes ---- */

struct ct_formula_shape ct_formula_shape(const struct ct_formula *formula)
{
    const struct ct_step *first = formula->steps.at, *last = &ct_last(&formula->steps);
    struct ct_formula_shape shape = {
        .is_condition = last->op == OPERAND ? formula->operands.at[last->index].aspect >= CT_IS
                                            : last->op >= RISES && last->op <= MORE,
        .is_comparison = is_comparison(last->op),
    };
    if (shape.is_comparison && last->op >= AT_MOST)
        shape.leaning = last->op >= AT_LEAST ? 1 : -1;
    /* A constant is a number, or a number and its minus sign. */
    shape.is_threshold = shape.leaning && first[0].op == OPERAND && first[1].op == NUMBER &&
                         (last == first + 2 || (last == first + 3 && first[2].op == NEGATE));
    return shape;
}

void ct_formula_put_limit_last(struct ct_formula *formula)
{
    static const enum op mirrored[] = { [EQUAL] = EQUAL, [UNEQUAL] = UNEQUAL,  [AT_MOST] = AT_LEAST,
                                        [LESS] = MORE,   [AT_LEAST] = AT_MOST, [MORE] = LESS };
    struct ct_step *steps = formula->steps.at;
    if (formula->steps.count != 3 || steps[0].op != NUMBER || !is_comparison(steps[2].op))
        return;
    struct ct_step limit = steps[0];
    steps[0] = steps[1];
    steps[1] = limit;
    steps[2].op = mirrored[steps[2].op];
}
