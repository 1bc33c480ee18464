/* Finding the regions of a workload: those that are sent to us, and those that must be sought. */
#pragma once

#include "base/map.h"
#include "sources/probe/channel.h"

typedef CT_VEC(struct ct_channel *) ct_channels;

struct ct_finder {
    int listener;   /* or -1 */
    ct_ids callers; /* connections whose message has yet to come */
    char token[CT_REGION_TOKEN_LENGTH + 1];
    int64_t next_search_ns;
};

/* Makes the socket for a command that is about to be launched, and tells the command of it. */
bool ct_finder_listen(struct ct_finder *finder, struct ct_host *host, struct ct_error *err);
void ct_finder_close(struct ct_finder *finder);
/* Opens and appends the regions that are not among the channels yet. */
void ct_finder_find(struct ct_finder *finder, struct ct_host *host, ct_channels *channels);
