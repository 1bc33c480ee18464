/*
 * A summary stands for consecutive samples of one track. It keeps the first and the last of them,
 * so that joining two summaries can account for the interval between them: a counter's rate, a
 * state's stay, a span's busy time. Joining is associative, which is why a query gets the same
 * answer from any mix of summaries and samples.
 */
#pragma once

#include "base/vec.h"

/* Holds any 64-bit integer exactly on 64-bit machines. NaN is unknown. */
typedef long double ct_number;

static inline ct_number ct_number_of(enum ct_type type, union ct_value value)
{
    return type == CT_UNSIGNED ? (ct_number)value.u
           : type == CT_SIGNED ? (ct_number)value.i
                               : (ct_number)value.f;
}

static inline double ct_real_of(enum ct_type type, union ct_value value)
{
    return type == CT_UNSIGNED ? (double)value.u : type == CT_SIGNED ? (double)value.i : value.f;
}

/* A polled sample has this depth when it came so soon after the one before, for a snapshot or at
 * the end, that the interval's rate is noise. It counts in totals and means but not in extremes. */
#define CT_BRIEF 1

/* Marks a state's point whose time was moved to the start of a range. It is not an entry, and its
 * stay is not whole. */
#define CT_EDGE_CLIPPED CT_EDGE_END

/* The part of a sample that bears on its neighbours. */
struct ct_point {
    int64_t time_ns;
    union ct_value value;
    uint16_t depth;
    uint8_t quality;
    uint8_t edge;
};

static inline struct ct_point ct_point_of(const struct ct_sample *sample)
{
    return (struct ct_point){ sample->time_ns, sample->value, sample->depth, sample->quality,
                              sample->edge };
}

/* What lets a stream that starts at time_ns carry on from a track's last point: *sample, as many
 * times as is returned. That is a counter's baseline, the value, or a begin for each open span. */
size_t ct_point_resume(struct ct_point point, const struct ct_signal *signal, int64_t time_ns,
                       struct ct_sample *sample);

/* The time spent at one value of a state. */
struct ct_tally {
    int64_t value;
    uint64_t entries;
    int64_t time_ns;
    int64_t min_ns; /* of whole stays; 0 if none was whole */
    int64_t max_ns;
};

typedef CT_VEC(struct ct_tally) ct_tallies; /* in order of value */

enum ct_summary_flag {
    CT_HAS_ESTIMATES = 1 << 0,
    CT_HAS_GAPS = 1 << 1,
    CT_HAS_EXTREMES = 1 << 2,   /* min and max are set */
    CT_HAS_NON_FINITE = 1 << 3, /* a gauge was NaN or infinite, which counts as a gap */
    CT_HAS_INTEGRALS = 1 << 4,  /* set on a held gauge's, except in recordings that predate it */
    CT_HAS_ESTIMATED_INTEGRALS = 1 << 5, /* never stored */
};

/* A zeroed one is empty. */
struct ct_summary {
    struct ct_point first, last;
    uint64_t samples; /* of every sort */
    uint64_t count;   /* known values, entries to a state, ended spans or events */
    uint64_t lost;
    uint64_t flags;          /* enum ct_summary_flag */
    union ct_value min, max; /* of the signal's type; a counter's are real, and per second */
    double sum, squares;     /* with CT_AVERAGED, of values times their nanoseconds */
    double integral, square_integral; /* of a held gauge: values times the nanoseconds held */
    uint64_t peak_limit; /* the greatest CT_FIELD_PEAK_LIMIT; UINT64_MAX if any is unknown */
    int64_t gap_ns;      /* between first and last: unknown, or for a span idle */
    uint64_t gap_total;  /* what a counter gained in those gaps */
    int64_t fields[CT_FIELDS];
    uint64_t tally_count; /* as stored; queries read tallies.count */
    ct_tallies tallies;
};

/* Both require that what is added comes after what is there. */
void ct_summary_add(struct ct_summary *summary, const struct ct_signal *signal,
                    const struct ct_sample *samples, size_t count);
void ct_summary_join(struct ct_summary *summary, const struct ct_signal *signal,
                     const struct ct_summary *later);

/* Empties a summary and starts it at from_ns, given the track's last point before then. */
void ct_summary_start(struct ct_summary *summary, const struct ct_signal *signal,
                      struct ct_point prior, int64_t from_ns);
/* Adds the interval up to `next`, a point beyond the range of a signal that looks back. */
void ct_summary_extend(struct ct_summary *summary, const struct ct_signal *signal,
                       struct ct_point next);
/* Lets the last held value, state or open span go on until to_ns. Nothing may be added afterwards.
 */
void ct_summary_finish(struct ct_summary *summary, const struct ct_signal *signal, int64_t to_ns);
void ct_summary_fini(struct ct_summary *summary);

/* Gives a held gauge's summary that lacks integrals those of its mean per sample. They are exact if
 * the value was constant; otherwise it sets CT_HAS_ESTIMATED_INTEGRALS. */
void ct_summary_estimate_integrals(struct ct_summary *summary);

/* The time that is accounted for: measured, or for a span busy. */
static inline int64_t ct_summary_covered_ns(const struct ct_summary *summary)
{
    return summary->last.time_ns - summary->first.time_ns - summary->gap_ns;
}

/* A counter's rate, a span's length, or a gauge's mean over time. NaN if nothing is known. */
double ct_summary_mean(const struct ct_summary *summary, const struct ct_signal *signal);

/* Whether a sample tells of the interval before it, and not of the time after it. */
static inline bool ct_looks_back(const struct ct_signal *signal)
{
    return signal->kind == CT_COUNTER || (signal->kind == CT_GAUGE && signal->flags & CT_AVERAGED);
}

/* Whether it is a gauge whose value holds from each sample to the next. */
static inline bool ct_is_held_gauge(const struct ct_signal *signal)
{
    return signal->kind == CT_GAUGE && !(signal->flags & CT_AVERAGED);
}

static inline bool ct_is_traced_counter(const struct ct_signal *signal)
{
    return signal->kind == CT_COUNTER && signal->flags & CT_TRACED;
}

/* Whether its fields are CT_FIELD_PEAK and CT_FIELD_PEAK_LIMIT. */
static inline bool ct_has_peaks(const struct ct_signal *signal)
{
    return signal->fields[0] && ct_is_held_gauge(signal) && signal->type == CT_UNSIGNED &&
           ct_streq(signal->fields[0], CT_FIELD_PEAK);
}

static inline enum ct_type ct_extremes_type(const struct ct_signal *signal)
{
    return signal->kind == CT_COUNTER ? CT_REAL : signal->type;
}
