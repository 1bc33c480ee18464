/* Growable arrays with real element types. A zeroed one is empty. Arguments are evaluated more
 * than once, and growing moves the elements. */
#pragma once

#include "base/base.h"

#define CT_VEC(type)        \
    struct {                \
        typeof(type) *at;   \
        size_t count, room; \
    }

typedef CT_VEC(uint8_t) ct_bytes;
typedef CT_VEC(uint32_t) ct_ids;
typedef CT_VEC(char *) ct_strings; /* owns its strings */

__attribute__((returns_nonnull)) void *ct_vec_grow(void *at, size_t *room, size_t needed,
                                                   size_t size);

/* Makes room for `more` further elements. */
#define ct_reserve(vec, more)                                                  \
    ((vec)->at = (vec)->at && (vec)->count + (more) <= (vec)->room             \
                     ? (vec)->at                                               \
                     : (typeof((vec)->at))ct_vec_grow((vec)->at, &(vec)->room, \
                                                      (vec)->count + (more), sizeof *(vec)->at))

/* Appends an element and yields a pointer to it. */
#define ct_push(vec, ...)                           \
    ({                                              \
        typeof(*(vec)->at) pushed_ = (__VA_ARGS__); \
        ct_reserve(vec, 1);                         \
        (vec)->at[(vec)->count] = pushed_;          \
        &(vec)->at[(vec)->count++];                 \
    })

#define ct_append(vec, elements, n)                                                    \
    ({                                                                                 \
        size_t appended_ = (n);                                                        \
        ct_reserve(vec, appended_);                                                    \
        if (appended_)                                                                 \
            memcpy((vec)->at + (vec)->count, elements, appended_ * sizeof *(vec)->at); \
        (vec)->count += appended_;                                                     \
    })

/* Grows to at least n elements, the new ones zeroed. */
#define ct_extend(vec, n)                                                    \
    ({                                                                       \
        if ((size_t)(n) > (vec)->count) {                                    \
            size_t added_ = (size_t)(n) - (vec)->count;                      \
            ct_reserve(vec, added_);                                         \
            memset((vec)->at + (vec)->count, 0, added_ * sizeof *(vec)->at); \
            (vec)->count += added_;                                          \
        }                                                                    \
    })

/* Removes n elements, keeping the order of the rest. */
#define ct_erase(vec, index, n)                                       \
    ({                                                                \
        size_t first_ = (size_t)(index), erased_ = (n);               \
        (vec)->count -= erased_;                                      \
        if (erased_)                                                  \
            memmove((vec)->at + first_, (vec)->at + first_ + erased_, \
                    ((vec)->count - first_) * sizeof *(vec)->at);     \
    })

#define ct_sort(vec, compare) \
    ((vec)->count ? qsort((vec)->at, (vec)->count, sizeof *(vec)->at, compare) : (void)0)

#define ct_last(vec) ((vec)->at[(vec)->count - 1])

#define ct_vec_free(vec) (free((vec)->at), (vec)->at = NULL, (vec)->count = (vec)->room = 0)

/* Loops with `it` pointing at each element in turn. */
#define ct_each(it, vec) \
    for (typeof(*(vec)->at) *(it) = (vec)->at; (it) && (it) < (vec)->at + (vec)->count; (it)++)

/* For qsort: the sign of a - b. */
#define ct_order(a, b) (((a) > (b)) - ((a) < (b)))

bool ct_ids_have(const ct_ids *ids, uint32_t id);

void ct_strings_add(ct_strings *strings, const char *text);
/* The index of text, or -1. */
ssize_t ct_strings_find(const ct_strings *strings, const char *text);
/* What follows the last "KEY=" among them, or NULL. */
const char *ct_strings_value(const ct_strings *strings, const char *key);
void ct_strings_remove(ct_strings *strings, const char *text);
void ct_strings_free(ct_strings *strings);
