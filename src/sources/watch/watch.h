/* A watch through its life: waiting for its variable, live, and ended. */
#pragma once

#include "sources/watch/channel.h"
#include "target/target.h"

enum ct_watch_state {
    CT_WATCH_WAITING,
    CT_WATCH_LIVE,
    CT_WATCH_ENDED,
};

struct ct_watch {
    struct ct_host *host;
    char *item;
    struct ct_spec spec;
    ct_watch_channels channels; /* none until the variable's type is known */
    enum ct_watch_state state;
    struct ct_anchor anchor;
    bool is_declared, is_unreadable;
    bool is_stale; /* a read found that the anchor no longer holds */

    uint32_t tried_generation;
    int64_t waiting_since_ns, retry_ns;
};

typedef CT_VEC(struct ct_watch *) ct_watches;

struct ct_watch *ct_watch_new(struct ct_host *host, const char *item, struct ct_error *err);
void ct_watch_free(struct ct_watch *watch);

/* Looks the variable up: makes the channels, or points them at its new place. */
enum ct_outcome ct_watch_find(struct ct_watch *watch, struct ct_error *err);
void ct_watch_declare(struct ct_watch *watch);
void ct_watch_put_gap(struct ct_watch *watch, int64_t time_ns);
/* Says that their next values have nothing to do with their last. */
void ct_watch_cut_counters(struct ct_watch *watch, int64_t time_ns);
void ct_watch_end(struct ct_watch *watch, int64_t time_ns);

/* For the source's table. */
bool ct_watch_list(struct ct_host *host, struct ct_lister *lister, struct ct_error *err);
