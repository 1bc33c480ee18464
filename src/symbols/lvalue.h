/* A typed place in a program's memory, and the steps from one place to another. */
#pragma once

#include "symbols/program.h"

struct ct_lvalue {
    const struct ct_image *image; /* where its route starts; the executable for a plain address */
    struct ct_route route;
    struct ct_datatype type;
    uint8_t first_bit, bit_width; /* of a bit-field, in the order of memory */
    bool is_address;              /* the thing meant is the place's address, as after & */
};

struct ct_lvalue ct_lvalue_of(const struct ct_object *object);
void ct_lvalue_advance(struct ct_lvalue *place, uint64_t bytes);
void ct_lvalue_enter(struct ct_lvalue *place, const struct ct_member *member);
/* Moves from an atomic or a cell to the value in it. */
void ct_lvalue_unwrap(struct ct_lvalue *place);

/* As in C, except that `.` also goes through a pointer. */
bool ct_lvalue_dereference(struct ct_lvalue *place, struct ct_error *err);
bool ct_lvalue_select(struct ct_lvalue *place, const char *member, struct ct_error *err);
bool ct_lvalue_index(struct ct_lvalue *place, int64_t index, struct ct_error *err);

/* Parses an expression without ranges, such as `cfg->queues[2].depth`. */
enum ct_finding ct_lvalue_parse(const ct_program *program, const char *text,
                                struct ct_lvalue *place, struct ct_error *err);
