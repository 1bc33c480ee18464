/* The formula language: arithmetic over signals. Rules add statistics, edges, states and text to
 * it. See doc/formulas.md and doc/diagnosis.md. */
#pragma once

#include "model/operand.h"

struct ct_formula {
    CT_VEC(struct ct_operand) operands;
    CT_VEC(struct ct_step) steps;
    size_t edges; /* its calls of rises, falls and changes */
};

bool ct_formula_parse(struct ct_formula *formula, const char *text, struct ct_error *err);
/* Parses the formula that a rule starts with. *end is where it stopped, or went wrong. */
bool ct_formula_parse_rule(struct ct_formula *formula, const char *text, size_t *end,
                           struct ct_error *err);
void ct_formula_fini(struct ct_formula *formula);

/* values holds one number for each operand. Unknown in, or a division by zero, gives NaN, unless
 * the other side of && or || settles the matter. */
ct_number ct_formula_evaluate(const struct ct_formula *formula, const ct_number *values);

struct ct_evaluation {
    ct_number value;
    ct_number left, right; /* of the outermost operator */
};

/* The same for a rule. memory holds one number for each edge, and starts as NaN. */
struct ct_evaluation ct_formula_step(const struct ct_formula *formula, const ct_number *values,
                                     ct_number *memory);

struct ct_formula_shape {
    bool is_condition;  /* it is true or false, and not a quantity */
    bool is_comparison; /* of a left side with a right */
    int leaning;        /* 1 if it holds where the left side is great enough, -1 if small enough */
    bool is_threshold;  /* it is `OPERAND < CONSTANT`, or the same with <=, > or >= */
};

struct ct_formula_shape ct_formula_shape(const struct ct_formula *formula);
/* Turns `60 <= x` into `x >= 60`, so that the left side is the one that is measured. */
void ct_formula_put_limit_last(struct ct_formula *formula);
