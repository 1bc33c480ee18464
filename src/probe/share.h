/* The program's side of the region: making it, and handing out its names and rings. */
#pragma once

#include "probe/writers.h"

struct ct_share {
    struct ct_region *region; /* NULL if it could not be made, and then nobody can attach */
    bool uses_cycles;
    uint32_t ring_count, ring_records;
};

extern struct ct_share ct_share __attribute__((visibility("hidden")));

/* Runs before main(). Whatever fails, the program runs on without a word. */
void ct_share_create(void);
/* The id of a probe's name, or 0 if there is no room for more. */
uint32_t ct_share_name(const struct ct_probe *probe, enum ct_record_type type);
/* Takes a ring for the calling thread, and maps its records. NULL if there is none to be had. */
struct ct_ring *ct_share_claim(struct ct_record **records);
/* Unmaps a ring's records. */
void ct_share_unmap(struct ct_record *records);
