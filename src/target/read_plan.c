#include "target/read_plan.h"

#include "target/kind.h"

enum {
    NO_POINTER = INT32_MAX,
    /* The smallest that any system has. Memory is readable or not by the page. */
    PAGE_BYTES = 4096,
};

/* Some bytes that are wanted: a place, or a pointer on the way to one. */
struct item {
    uint32_t pointer; /* the item that offset counts from, or NO_POINTER */
    uint32_t size;
    uint64_t offset;
    uint8_t level; /* how many pointers lead to it */
    bool is_device;
    struct ct_read_cell cell;
};

struct ct_read_plan {
    struct ct_target *target;
    struct ct_number_layout pointer_layout;
    CT_VEC(struct item) items;
    CT_VEC(struct item) ranges; /* the items merged, by level */
    CT_VEC(struct ct_read) reads;
};

static struct ct_number_layout pointer_layout(const struct ct_target *target)
{
    return (struct ct_number_layout){ .size = target->pointer_size,
                                      .is_big_endian = target->is_big_endian };
}

struct ct_read_plan *ct_read_plan_new(struct ct_target *target)
{
    struct ct_read_plan *plan = ct_new(struct ct_read_plan);
    plan->target = target;
    plan->pointer_layout = pointer_layout(target);
    return plan;
}

void ct_read_plan_free(struct ct_read_plan *plan)
{
    if (!plan)
        return;
    ct_vec_free(&plan->items);
    ct_vec_free(&plan->ranges);
    ct_vec_free(&plan->reads);
    free(plan);
}

static uint32_t intern(struct ct_read_plan *plan, struct item wanted)
{
    ct_each(item, &plan->items)
        if (item->pointer == wanted.pointer && item->offset == wanted.offset &&
            item->size == wanted.size)
            return (uint32_t)(item - plan->items.at);
    ct_push(&plan->items, wanted);
    return (uint32_t)plan->items.count - 1;
}

size_t ct_read_plan_add(struct ct_read_plan *plan, const struct ct_route *route, uint32_t size)
{
    uint32_t item = NO_POINTER;
    for (uint8_t level = 0; level <= route->hops; level++)
        item = intern(plan, (struct item){
                                .pointer = item,
                                .size = level == route->hops ? size : plan->pointer_layout.size,
                                .offset = route->offsets[level],
                                .level = level,
                                .is_device = level == route->hops && route->is_device,
                            });
    return item;
}

static int item_order(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    return a->level != b->level       ? ct_order(a->level, b->level)
           : a->pointer != b->pointer ? ct_order(a->pointer, b->pointer)
                                      : ct_order(a->offset, b->offset);
}

static bool can_join(const struct ct_read_plan *plan, const struct item *range,
                     const struct item *item)
{
    uint64_t distance = item->offset - range->offset, last = item->offset + item->size - 1;
    /* A bad address must not take its neighbours with it. Behind a pointer they are one object. */
    return item->pointer == range->pointer && !item->is_device && !range->is_device &&
           distance <= range->size + plan->target->kind->merge_gap &&
           (item->pointer != NO_POINTER || last / PAGE_BYTES == range->offset / PAGE_BYTES);
}

size_t ct_read_plan_settle(struct ct_read_plan *plan)
{
    CT_VEC(struct item *) sorted = { 0 };
    ct_each(item, &plan->items)
        ct_push(&sorted, item);
    ct_sort(&sorted, item_order);

    uint32_t row_size = 0;
    struct item *range = NULL;
    ct_each(each, &sorted) {
        struct item *item = *each;
        if (!range || !can_join(plan, range, item)) {
            range = ct_push(&plan->ranges, *item);
            range->cell = (struct ct_read_cell){ .done_at = row_size, .at = row_size + 1 };
        }
        uint32_t distance = (uint32_t)(item->offset - range->offset);
        range->size = CT_MAX(range->size, distance + item->size);
        item->cell = (struct ct_read_cell){ range->cell.at + distance, range->cell.done_at };
        row_size = range->cell.at + range->size;
    }
    ct_vec_free(&sorted);
    ct_extend(&plan->reads, plan->ranges.count);
    return row_size;
}

struct ct_read_cell ct_read_plan_cell(const struct ct_read_plan *plan, size_t place)
{
    return plan->items.at[place].cell;
}

void ct_read_plan_take(struct ct_read_plan *plan, uint8_t *row)
{
    const struct item *range = plan->ranges.at, *end = range + plan->ranges.count;
    while (range < end) {
        size_t count = 0;
        for (uint8_t level = range->level; range < end && range->level == level; range++) {
            uint64_t base = 0;
            row[range->cell.done_at] = false;
            if (range->pointer != NO_POINTER) {
                struct ct_read_cell pointer = plan->items.at[range->pointer].cell;
                if (!row[pointer.done_at] ||
                    !(base = ct_layout_decode(&plan->pointer_layout, row + pointer.at).u))
                    continue;
            }
            plan->reads.at[count++] =
                (struct ct_read){ base + range->offset, row + range->cell.at, range->size, false };
        }
        ct_target_read(plan->target, plan->reads.at, count);
        /* A range's flag lies just before its bytes. */
        for (size_t i = 0; i < count; i++)
            plan->reads.at[i].bytes[-1] = plan->reads.at[i].is_done;
    }
}

bool ct_target_follow(struct ct_target *target, const struct ct_route *route, uint64_t *address)
{
    struct ct_number_layout layout = pointer_layout(target);
    *address = route->offsets[0];
    for (uint8_t hop = 1; hop <= route->hops; hop++) {
        uint8_t bytes[sizeof(uint64_t)];
        struct ct_read read = { *address, bytes, layout.size, false };
        ct_target_read(target, &read, 1);
        uint64_t pointer = read.is_done ? ct_layout_decode(&layout, bytes).u : 0;
        if (!pointer)
            return false;
        *address = pointer + route->offsets[hop];
    }
    return true;
}
