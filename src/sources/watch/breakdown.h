/* The meanings that give each value a track of its own: the areas of as=span, and as=share. */
#pragma once

#include "sources/watch/channel.h"

struct ct_breakdown *ct_breakdown_new(const struct ct_watch_channel *channel);
void ct_breakdown_free(struct ct_breakdown *breakdown);

void ct_breakdown_put(struct ct_breakdown *breakdown, const struct ct_sample *sample);
/* Forgets the open areas and the pool, and passes the gap on to every track. */
void ct_breakdown_put_gap(struct ct_breakdown *breakdown, const struct ct_sample *gap);
/* Emits the shares as they stand. */
void ct_breakdown_tick(struct ct_breakdown *breakdown, int64_t time_ns);
