/* A formula as its parser leaves it for its evaluator: steps in postfix order. */
#pragma once

#include "model/formula.h"

#define CT_FORMULA_DEPTH 64
#define CT_FORMULA_STACK_SIZE (2 * CT_FORMULA_DEPTH + 2)

/* clang-format off */
enum op {
    NUMBER, OPERAND,
    NEGATE, ABS, SQRT, LOG2, FLOOR, RISES, FALLS, CHANGES, NOT,
    OR, AND, EQUAL, UNEQUAL, AT_MOST, LESS, AT_LEAST, MORE, BIT_OR, BIT_AND, SHIFT_LEFT, SHIFT_RIGHT,
    ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, MIN, MAX,
    FIRST_BINARY = OR,
};
/* clang-format on */

struct ct_step {
    enum op op;
    enum ct_dimension dimension; /* of a number */
    size_t index;                /* of an operand, or of an edge's memory */
    ct_number number;
};

static inline bool is_edge(enum op op)
{
    return op >= RISES && op <= CHANGES;
}

static inline bool is_comparison(enum op op)
{
    return op >= EQUAL && op <= MORE;
}
