/* A hash table from 64-bit keys to non-zero 32-bit ids. A zeroed one is empty. */
#pragma once

#include "base/base.h"

struct ct_map {
    struct ct_map_slot *slots;
    size_t count, room;
};

/* 0 if the key is absent. */
uint32_t ct_map_get(const struct ct_map *map, uint64_t key);
/* An id of 0 removes the key. */
void ct_map_put(struct ct_map *map, uint64_t key, uint32_t id);
void ct_map_fini(struct ct_map *map);

/* A key for text, or for several texts by passing one key as the next one's seed. Among a million
 * names the odds of two sharing a key are one in thirty million, so callers compare keys only. */
uint64_t ct_hash(uint64_t seed, const char *text);
