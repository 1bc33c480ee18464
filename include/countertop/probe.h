/*
 * libcountertop: a program measures itself. Link with `pkg-config --libs countertop`.
 *
 * Counters need no dashboard: open some, capture them twice, and print the difference.
 * Probes tell an attached dashboard what the program is doing, and cost a branch when there is
 * none. doc/probes.md has examples of both.
 *
 * With -ffreestanding there are only the counters, over those of a Cortex-M: see
 * doc/microcontrollers.md.
 */
#ifndef COUNTERTOP_PROBE_H
#define COUNTERTOP_PROBE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#if __STDC_HOSTED__
#include <stdio.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Counters ---- */

#define CT_COUNTERS_MAX 16

struct ct_count {
    char name[48];
    uint64_t value;                  /* as counted, not scaled */
    uint64_t enabled_ns, running_ns; /* they differ if it had to share its hardware */
    uint8_t bits;                    /* value wraps at this width, from 1 to 64 */
    bool available;                  /* if not, the figures mean nothing */
    bool user_only;                  /* kernel mode is left out */
};

/* Plain data: copy it, keep it, write it to a file. */
struct ct_capture {
    uint64_t time_ns; /* CLOCK_MONOTONIC; in a delta, the time between the two */
    uint32_t resets;
    uint32_t count;
    struct ct_count counts[CT_COUNTERS_MAX];
};

struct ct_counters {
    char problem[640]; /* why an event cannot count and what to do, or "" */

    /* The rest is the library's. */
    struct ct_capture zero;
#if __STDC_HOSTED__
    int fds[CT_COUNTERS_MAX];
#else
    uint8_t registers[CT_COUNTERS_MAX];
    bool is_running;
#endif
};

enum ct_counters_scope {
    CT_THIS_THREAD,
    CT_WITH_NEW_THREADS, /* and the threads and processes that it starts from now on */
};

/* events is a list such as "cycles,instructions:u,r01c2": perf's generic, cache and raw events.
 * They start stopped, at zero. True if every name is valid and at least one event can count. */
bool ct_counters_open(struct ct_counters *counters, const char *events,
                      enum ct_counters_scope scope);
/* Likewise for the accesses and misses of the instruction, data and last-level caches. */
bool ct_counters_open_cache(struct ct_counters *counters, enum ct_counters_scope scope);
/* This and the rest are harmless after an open that failed. */
void ct_counters_close(struct ct_counters *counters);

void ct_counters_start(struct ct_counters *counters);
void ct_counters_stop(struct ct_counters *counters);
void ct_counters_reset(struct ct_counters *counters);
struct ct_capture ct_counters_capture(const struct ct_counters *counters);

/* What was counted in between, right across one wrap. Across a reset, nothing is available. */
struct ct_capture ct_capture_delta(const struct ct_capture *before, const struct ct_capture *after);
/* The count, scaled up if it shared its hardware. False if it is unavailable or never ran. */
bool ct_count_value(const struct ct_count *count, uint64_t *value);

#if __STDC_HOSTED__
typedef FILE *ct_printer;
#else
typedef void (*ct_printer)(const char *text);
#endif

/* Prints a capture or a delta, an event a line, with hit rates and instructions per cycle. */
void ct_capture_print(ct_printer out, const struct ct_capture *capture);

#if __STDC_HOSTED__

/* ---- Probes ----
 *
 * Each appears as the signal probe.NAME, where NAME is a string literal. Any thread may call them,
 * but not a signal handler. They never block and never change errno. With nobody attached, their
 * other arguments are not evaluated. */

/* A value, as a double or as an exact 64-bit integer. */
#define ct_probe_value(name, value) CT_PROBE_IF_ATTACHED(ct_probe_put_value(CT_PROBE(name), value))
#define ct_probe_integer(name, value) \
    CT_PROBE_IF_ATTACHED(ct_probe_put_integer(CT_PROBE(name), value))
/* One of a few states. label may be NULL. */
#define ct_probe_state(name, value, label) \
    CT_PROBE_IF_ATTACHED(ct_probe_put_state(CT_PROBE(name), value, label))
/* Adds to a running total, which is shown as a rate. A full buffer loses nothing of it. */
#define ct_probe_count(name, amount) \
    CT_PROBE_IF_ATTACHED(ct_probe_put_count(CT_PROBE(name), amount))
/* An instant. text may be NULL. */
#define ct_probe_mark(name, text) CT_PROBE_IF_ATTACHED(ct_probe_put_mark(CT_PROBE(name), text))
/* Has the dashboard take a snapshot. name is any text, or NULL. */
#define ct_probe_snapshot(name) CT_PROBE_IF_ATTACHED(ct_probe_put_snapshot(name))

/* Begins a span, and yields the struct ct_span to end it with, in any thread. */
#define ct_probe_begin(name) \
    (ct_probe_attached() ? ct_probe_put_begin(CT_PROBE(name)) : ct_span_none())
/* A span from here to the end of the enclosing block. */
#define ct_probe_scope(name)                                                                      \
    __extension__ __attribute__((cleanup(ct_probe_end_at), unused)) struct ct_span CT_PROBE_JOIN( \
        ct_span_, __COUNTER__) = ct_probe_begin(name)

struct ct_span {
    uint64_t began; /* 0 if it is not being recorded */
    uint64_t id;
};

/* For a name made at run time, or for a unit, define one of these with an id of 0 and pass it to
 * the functions below, always to the same one. The strings must outlive its use. */
struct ct_probe {
    const char *name;
    const char *unit; /* "B", "ns", "Hz" or any word; or NULL */
    uint32_t id;
};

void ct_probe_put_value(struct ct_probe *probe, double value);
void ct_probe_put_integer(struct ct_probe *probe, int64_t value);
void ct_probe_put_state(struct ct_probe *probe, int64_t value, const char *label);
void ct_probe_put_count(struct ct_probe *probe, uint64_t amount);
void ct_probe_put_mark(struct ct_probe *probe, const char *text);
void ct_probe_put_snapshot(const char *name);
struct ct_span ct_probe_put_begin(struct ct_probe *probe);
void ct_probe_put_end(struct ct_span span);
void ct_probe_put_end_with(struct ct_span span, uint64_t bytes, uint64_t items);

extern const uint32_t *ct_probe_gate;

static inline bool ct_probe_attached(void)
{
    return __builtin_expect(__atomic_load_n(ct_probe_gate, __ATOMIC_RELAXED) != 0, 0);
}

static inline void ct_probe_end(struct ct_span span)
{
    if (__builtin_expect(span.began != 0, 0))
        ct_probe_put_end(span);
}

/* Ends a span that moved so many bytes or handled so many items. Either may be 0. */
static inline void ct_probe_end_with(struct ct_span span, uint64_t bytes, uint64_t items)
{
    if (__builtin_expect(span.began != 0, 0))
        ct_probe_put_end_with(span, bytes, items);
}

/* ---- What the dashboard has found ---- */

struct ct_probe_finding {
    int64_t time_ns; /* CLOCK_MONOTONIC */
    char kind[24];   /* "error" for a device's */
    char text[224];
};

/* Copies the index-th finding, oldest first. False if there have not been so many. */
bool ct_probe_get_finding(size_t index, struct ct_probe_finding *finding);

/* ---- What the macros are made of ---- */

#define CT_PROBE(name)                                               \
    __extension__({                                                  \
        static struct ct_probe ct_probe_here = { "" name, NULL, 0 }; \
        &ct_probe_here;                                              \
    })
#define CT_PROBE_IF_ATTACHED(call) (ct_probe_attached() ? (call) : (void)0)
#define CT_PROBE_JOIN(a, b) CT_PROBE_JOIN_NOW(a, b)
#define CT_PROBE_JOIN_NOW(a, b) a##b

static inline struct ct_span ct_span_none(void)
{
    struct ct_span none = { 0, 0 };
    return none;
}

static inline void ct_probe_end_at(const struct ct_span *span)
{
    ct_probe_end(*span);
}

#endif

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
