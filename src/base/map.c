#include "base/map.h"

struct ct_map_slot {
    uint64_t key;
    uint32_t id;
};

static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 32) * 0x9e3779b97f4a7c15;
    return x ^ x >> 29;
}

static size_t home(const struct ct_map *map, uint64_t key)
{
    return (size_t)mix(key) & (map->room - 1);
}

/* The slot that holds the key, or the empty one where it belongs. */
static size_t probe(const struct ct_map *map, uint64_t key)
{
    size_t i = home(map, key);
    while (map->slots[i].id && map->slots[i].key != key)
        i = (i + 1) & (map->room - 1);
    return i;
}

static void grow(struct ct_map *map)
{
    struct ct_map old = *map;
    map->room = CT_MAX(16, 2 * old.room);
    map->slots = ct_calloc(map->room, sizeof *map->slots);
    for (size_t i = 0; i < old.room; i++)
        if (old.slots[i].id)
            map->slots[probe(map, old.slots[i].key)] = old.slots[i];
    free(old.slots);
}

/* Shifts back the slots that probed past a hole, so that no tombstone is needed. */
static void close_hole(struct ct_map *map, size_t hole)
{
    size_t mask = map->room - 1;
    for (size_t i = (hole + 1) & mask; map->slots[i].id; i = (i + 1) & mask) {
        if (((i - home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            map->slots[i].id = 0;
            hole = i;
        }
    }
}

uint32_t ct_map_get(const struct ct_map *map, uint64_t key)
{
    return map->room ? map->slots[probe(map, key)].id : 0;
}

void ct_map_put(struct ct_map *map, uint64_t key, uint32_t id)
{
    if (2 * map->count >= map->room)
        grow(map);
    size_t i = probe(map, key);
    bool was_there = map->slots[i].id;
    map->slots[i] = (struct ct_map_slot){ key, id };
    if (id && !was_there) {
        map->count++;
    } else if (!id && was_there) {
        map->count--;
        close_hole(map, i);
    }
}

void ct_map_fini(struct ct_map *map)
{
    free(map->slots);
    *map = (struct ct_map){ 0 };
}

uint64_t ct_hash(uint64_t seed, const char *text)
{
    uint64_t hash = mix(seed + 0xcbf29ce484222325);
    for (; *text; text++)
        hash = mix(hash + (uint8_t)*text);
    return hash;
}
