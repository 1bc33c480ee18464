/* A signal as a formula names it, and what each of its samples is then worth. */
#pragma once

#include "model/catalog.h"
#include "model/summary.h"

/* What a formula wants of a signal. */
enum ct_aspect {
    CT_VALUE, /* a counter's rate, a span's latest length, or the value */
    CT_RATE,  /* its change per second */
    CT_DELTA, /* its change since the sample before */
    CT_TOTAL, /* a counter's total; the number of spans or events */
    /* Only rules have the rest. */
    CT_OPEN,    /* the number of spans that have begun and not ended */
    CT_IS,      /* whether its label is the operand's text */
    CT_MATCHES, /* 1 at the instant of an event that holds the operand's text */
    CT_MOVES,   /* 1 at the instant of an event, of a span's end, or of a change in the value */
};

/* What a rule makes of those values over a stretch of time. */
enum ct_statistic {
    CT_EACH,
    CT_MEAN,
    CT_LOWEST,
    CT_HIGHEST,
    CT_SUM,
    CT_PERCENTILE,
};

/* What a number's unit says that it is. */
enum ct_dimension {
    CT_UNSTATED,
    CT_PERCENTAGE,
    CT_TIME,
};

struct ct_operand {
    char *name;
    char *instance; /* NULL for whichever instance is being computed */
    char *text;     /* for CT_IS and CT_MATCHES */
    enum ct_aspect aspect;
    enum ct_statistic statistic;
    double percentile;
    enum ct_dimension against; /* of the number that it is compared with */
    size_t from, to, name_at;  /* where it is in the formula's text */
};

/* How far one track has been read. Starts zeroed. */
struct ct_trail {
    struct ct_point last;
    bool started;
    uint64_t count;
};

static inline bool ct_is_counted(const struct ct_signal *signal)
{
    return signal->kind == CT_SPAN || signal->kind == CT_EVENT;
}

/* One of the first four aspects after the track's next sample; `held` if that sample does not bear
 * on it. */
ct_number ct_trail_read(struct ct_trail *trail, const struct ct_signal *signal,
                        enum ct_aspect aspect, const struct ct_sample *sample, ct_number held);

/* Whether a pattern picks a track: its instance is that, matches that glob, or is a thread of that
 * name. */
bool ct_instance_matches(const struct ct_track *track, const char *pattern);
/* To an error that no signal matches a name or a glob, adds the problem of the source that would
 * have given one, and returns false. With may_guess, any source that has given nothing will do. */
bool ct_blame_source(const struct ct_catalog *catalog, const char *pattern, bool may_guess,
                     struct ct_error *err);
/* Fails, with the nearest name, if there is no such signal or instance. instance may be NULL. */
bool ct_check_signal(const struct ct_catalog *catalog, const char *name, const char *instance,
                     struct ct_error *err);
