/* Labels for a pointer that is watched as a state: the string that it leads to, or its symbol. */
#pragma once

#include "sources/watch/channel.h"

/* Gives the value a label when it is first seen. */
void ct_watch_channel_name_pointer(struct ct_watch_channel *channel, uint64_t pointer);
