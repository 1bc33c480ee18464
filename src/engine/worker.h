/* A thread that runs sources: all the quick ones, or one that might block. */
#pragma once

#include "engine/agent.h"

enum ct_order_type {
    CT_ORDER_OPEN,     /* takes the agent on */
    CT_ORDER_ADD,      /* an item */
    CT_ORDER_DEFAULTS, /* adds the source's own choice of items */
    CT_ORDER_REMOVE,
    CT_ORDER_STOP,
    CT_ORDER_START,
    CT_ORDER_POLL,  /* out of turn */
    CT_ORDER_GO,    /* starts the beat, at time_ns; for the whole worker */
    CT_ORDER_CLOSE, /* polls a last time and closes every source; the thread ends */
};

struct ct_order {
    enum ct_order_type type;
    struct ct_agent *agent; /* NULL for all of the worker's */
    const char *item;
    int64_t time_ns;
};

/* bell is rung whenever the worker has carried out all its orders. */
struct ct_worker *ct_worker_new(const char *name, int bell);
void ct_worker_order(struct ct_worker *worker, struct ct_order order);
bool ct_worker_is_done(struct ct_worker *worker);
/* Only after CT_ORDER_CLOSE is done. Its agents are the caller's to free. */
void ct_worker_free(struct ct_worker *worker);
