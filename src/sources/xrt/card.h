/* One device of the xocl or zocl driver, in sysfs. Some of its files change the driver's state or
 * block when they are read, so only those named here are ever opened. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct ct_card {
    char *folder;
    char *name;           /* the device, in reports */
    char *prefix;         /* of its parts' instances */
    struct ct_map errors; /* those that have been seen */
    bool has_been_read;
};

void ct_card_poll(struct ct_host *host, struct ct_card *card);
void ct_card_poll_monitors(struct ct_host *host, const struct ct_card *card);
/* The same for a partition of the AI Engine array. */
void ct_partition_poll(struct ct_host *host, struct ct_card *partition);

/* The track of one of a card's parts. */
ct_track_id ct_card_track(struct ct_host *host, const struct ct_card *card,
                          const struct ct_signal *signal, const char *part);
/* Reads the first of its files that matches a pattern into bytes, and returns them as text. NULL if
 * there is none. */
char *ct_card_read(const struct ct_card *card, const char *pattern, ct_bytes *bytes);
/* Emits an error unless it has been already. One that was there from the first is only logged. */
void ct_card_tell(struct ct_host *host, struct ct_card *card, const struct ct_signal *signal,
                  uint64_t key, unsigned priority, const char *text);
/* Declares what ct_card_tell may use, so that a rule can name it before there is an error. */
void ct_card_expect(struct ct_host *host, const struct ct_card *card,
                    const struct ct_signal *signal);
