/* The dashboard's side of one region (probe/region.h). The workload can write anything there at
 * any moment, so each field is read once, and checked before it is used. */
#pragma once

#include "base/vec.h"
#include "probe/region.h"

#include <sys/stat.h>

/* A record, with those that add to it. */
struct ct_ring_entry {
    uint64_t stamp, payload;
    uint64_t bytes, items;
    char text[CT_REGION_TEXT + sizeof(struct ct_record)];
};

struct ct_ring_cursor {
    struct ct_channel *channel;
    struct ct_ring *ring;
    const struct ct_record *records; /* NULL until the ring is first used */
    uint64_t tail, head;
    uint32_t tid;
    struct ct_ring_entry entry;
    int64_t time_ns; /* the entry's, for the caller to fill in */
};

/* What is known of one of the region's names. */
struct ct_channel_name {
    uint32_t type;   /* enum ct_record_type; 0 while the name is unfinished */
    uint32_t signal; /* for the caller */
    uint64_t total, lost, polled_total;
};

struct ct_channel {
    int fd;
    struct stat file;
    struct ct_region *region;
    uint32_t ring_count, ring_records;
    bool uses_cycles;
    bool damaged; /* something in it has made no sense */
    size_t findings_told;
    CT_VEC(struct ct_ring_cursor) cursors;
    CT_VEC(struct ct_channel_name) names;
};

/* path leads to the region's memfd. With from_start, what it holds already is read too. Returns
 * NULL with an empty cause if it is worth trying again later. */
struct ct_channel *ct_channel_open(const char *path, bool from_start, struct ct_error *err);
void ct_channel_close(struct ct_channel *channel);

/* Tells the program whether to write. False if it had given up on us, and so left a gap. */
bool ct_channel_attach(struct ct_channel *channel, bool attached);
bool ct_channel_has_writers(const struct ct_channel *channel);
void ct_channel_tell(struct ct_channel *channel, const struct ct_host_finding *finding);

/* Takes in new names and rings, and how far each ring has been written. Returns the share of the
 * fullest ring that is in use. */
double ct_channel_look(struct ct_channel *channel);
/* Copies a name and its unit, as text. */
void ct_channel_describe(const struct ct_channel *channel, uint32_t id,
                         struct ct_region_name *copy);
/* Moves on to the next entry. At the end it returns false, and gives the room back. */
bool ct_cursor_next(struct ct_ring_cursor *cursor);

static inline enum ct_record_type ct_stamp_type(uint64_t stamp)
{
    return (enum ct_record_type)(stamp % (1 << CT_STAMP_ID_AT));
}

static inline uint32_t ct_stamp_id(uint64_t stamp)
{
    return (uint32_t)(stamp >> CT_STAMP_ID_AT) % CT_REGION_NAMES;
}
