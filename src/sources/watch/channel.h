/* One watched number, and the samples that it becomes under its watch's `as=`. */
#pragma once

#include "base/map.h"
#include "sources/watch/spec.h"
#include "symbols/scalars.h"

struct ct_watch_channel {
    struct ct_host *host;
    const struct ct_spec *spec;
    struct ct_scalar scalar; /* with the watch's overrides */
    char *name;
    struct ct_signal signal;
    enum ct_meaning as;
    enum ct_type raw_type;
    bool is_plain;    /* a sample's value is the number as read */
    bool may_restart; /* a counter in a target whose reset can go unnoticed */
    bool names_pointers;
    bool is_kept;        /* --only does not exclude it */
    struct ct_map named; /* the pointers that have been given a label, or have none */

    ct_track_id track; /* none for spans and shares, which have one for each value */
    CT_VEC(struct ct_sample) batch;
    struct ct_breakdown *breakdown;

    union ct_value previous;
    bool has_previous, is_in_gap, was_read;
    uint64_t total; /* of a scaled counter, across wraps */
    int64_t latest_ns;
};

typedef CT_VEC(struct ct_watch_channel *) ct_watch_channels;

/* Takes over the scalar, also when it fails. spec and item must outlast the channel. */
struct ct_watch_channel *ct_watch_channel_new(struct ct_host *host, const struct ct_spec *spec,
                                              const char *item, struct ct_scalar *scalar,
                                              struct ct_error *err);
void ct_watch_channel_free(struct ct_watch_channel *channel);

/* Makes the signal known to the host. */
void ct_watch_channel_declare(struct ct_watch_channel *channel);
/* Whether the other reads the same kind of number under the same name. */
bool ct_watch_channel_matches(const struct ct_watch_channel *channel,
                              const struct ct_watch_channel *other);

/* sample gives the time, quality and origin. */
void ct_watch_channel_put(struct ct_watch_channel *channel, const uint8_t *bytes,
                          struct ct_sample sample);
/* The same for values that lie stride bytes apart, but faster. It writes over the samples' values.
 */
void ct_watch_channel_put_all(struct ct_watch_channel *channel, const uint8_t *bytes, size_t stride,
                              struct ct_sample *samples, size_t count);
/* The value is unknown from sample's time on. Its field[0] counts the values lost. */
void ct_watch_channel_put_gap(struct ct_watch_channel *channel, struct ct_sample sample);
/* The same, handed to the host at once, when there is only a time to tell. */
void ct_watch_channel_lapse(struct ct_watch_channel *channel, int64_t time_ns);
/* Hands what was put to the host. */
void ct_watch_channel_flush(struct ct_watch_channel *channel);
/* Emits what is worked out at the user's interval and not for each value. */
void ct_watch_channel_tick(struct ct_watch_channel *channel);
void ct_watch_channel_end(struct ct_watch_channel *channel, int64_t time_ns);
