/* The value of each signal, instance and state in each run of a side. */
#pragma once

#include "model/figures.h"
#include "report/run_set.h"
#include "report/statistics.h"

/* What one run gave. Threads of one name are its parts. */
struct ct_measure {
    ct_number total; /* a counter's gain, a gauge's mean, time in a state or span, or events */
    ct_number rate;  /* the total per second; a gauge's mean; a state's share in percent */
    ct_number count; /* calls of a span, or entries to a state */
    ct_number last;  /* a gauge's value at the end */
    int64_t covered_ns;
    size_t parts;
    bool is_unknown; /* if so, the total and the rate are NaN */
};

/* The unit of a measure's total. */
const char *ct_figure_unit(const struct ct_signal *signal);

struct ct_account {
    uint64_t key;
    uint64_t owner;               /* for one value of a state, the key of the track's own account */
    uint64_t whole;               /* the key of the same account for the instance `all` */
    const struct ct_track *track; /* the first that was found */
    struct ct_model *model;
    ct_tracks first_run_tracks; /* all those of the side's first run */
    char *name;                 /* the signal's, or "max(NAME)" for a gauge's high-water mark */
    char *instance;
    char *state; /* NULL in a track's own account */
    int64_t state_value;
    bool is_thread_group; /* it sums the threads of one name */
    enum ct_quality quality;
    CT_VEC(struct ct_measure) runs;
    struct ct_spread total, rate, count, last; /* over the runs in which it is known */
};

/* A zeroed one is empty. */
struct ct_ledger {
    CT_VEC(struct ct_account) accounts;
    struct ct_map index;
};

void ct_ledger_fill(struct ct_ledger *ledger, const ct_side *side);
void ct_ledger_fini(struct ct_ledger *ledger);

/* The key of the account of a signal's instance `all`. */
static inline uint64_t ct_compute_signal_key(enum ct_kind kind, const char *name)
{
    return ct_hash(kind, name);
}

/* NULL if there is none. */
const struct ct_account *ct_ledger_find(const struct ct_ledger *ledger, uint64_t key);
/* One run's measure for `account`, which may come from another side's ledger. A state that was not
 * entered and a thread that did not exist took no time. Anything else that is absent is unknown. */
struct ct_measure ct_ledger_get_measure(const struct ct_ledger *ledger,
                                        const struct ct_account *account, size_t run);

static inline bool ct_account_is_peak(const struct ct_account *account)
{
    return !ct_streq(account->name, account->track->signal->name);
}

/* A state's own account says only that it was watched. */
static inline bool ct_account_has_figure(const struct ct_account *account)
{
    return account->state || account->track->signal->kind != CT_STATE;
}
