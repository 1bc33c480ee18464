/*
 * Reads the same places again and again, in as few requests as it can. Neighbours share one range,
 * and each level of pointers takes one more request, however many places hang from it.
 */
#pragma once

#include "target/target.h"

/* Where one place turns up in a row. */
struct ct_read_cell {
    uint32_t at;      /* its bytes */
    uint32_t done_at; /* a byte that is 0 if they could not be read, as behind a null pointer */
};

struct ct_read_plan *ct_read_plan_new(struct ct_target *target);
void ct_read_plan_free(struct ct_read_plan *plan);

/* Returns the number of the place. All are added before it is settled. */
size_t ct_read_plan_add(struct ct_read_plan *plan, const struct ct_route *route, uint32_t size);
/* Returns the size of a row. */
size_t ct_read_plan_settle(struct ct_read_plan *plan);
struct ct_read_cell ct_read_plan_cell(const struct ct_read_plan *plan, size_t place);
/* Reads every place once, following pointers afresh. */
void ct_read_plan_take(struct ct_read_plan *plan, uint8_t *row);

/* The address to which a route leads at present. False if a pointer is null or cannot be read. */
bool ct_target_follow(struct ct_target *target, const struct ct_route *route, uint64_t *address);
