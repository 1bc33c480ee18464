/*
 * The interface between Countertop and a source of signals.
 *
 * A source is one constant table, struct ct_source. A plugin is a shared object that exports its
 * table as `countertop_source`; the built-in sources fill in the same table. A source declares
 * signals, takes a track for each instance of one, and emits samples on its tracks. It knows
 * nothing of screens or files. A plugin links against nothing: the host is a table too.
 *
 * All calls with one host come from one thread at a time, and a source may call the host only from
 * inside them. The host copies every string and sample that it is given.
 */
#ifndef COUNTERTOP_SOURCE_H
#define COUNTERTOP_SOURCE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes whenever a structure here changes other than by growing at its end. */
#define CT_SOURCE_VERSION 1

#define CT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* ---- Errors ---- */

struct ct_error {
    bool bad_input; /* the user asked for something that makes no sense anywhere */
    char cause[400];
    char remedy[240]; /* may be empty */
};

static inline CT_PRINTF(4, 5) void ct_error_set(struct ct_error *err, bool bad_input,
                                                const char *remedy, const char *cause, ...)
{
    va_list args;
    va_start(args, cause);
    vsnprintf(err->cause, sizeof err->cause, cause, args);
    va_end(args);
    snprintf(err->remedy, sizeof err->remedy, "%s", remedy);
    err->bad_input = bad_input;
}

/* Both fill in err and yield false. ct_fail means "not here, or not now": the dashboard shows it
 * and carries on. ct_reject means "bad input", and while a run starts it ends the program. */
#define ct_fail(err, remedy, ...) (ct_error_set(err, false, remedy, __VA_ARGS__), ct_false())
#define ct_reject(err, remedy, ...) (ct_error_set(err, true, remedy, __VA_ARGS__), ct_false())

/* A call and not a constant, so that ignoring the result of ct_fail draws no warning. */
static inline bool ct_false(void)
{
    return false;
}

/* ---- Signals and samples ---- */

enum ct_kind {
    CT_COUNTER, /* a running total. Its first sample is the baseline, so emit 0 to count from 0 */
    CT_GAUGE,   /* a value */
    CT_STATE,   /* one of a few values; repeats are dropped */
    CT_SPAN,    /* a begin and an end, as separate samples */
    CT_EVENT,   /* an instant, usually with text */
};

/* Which member of union ct_value a gauge, state or event uses. Counters are unsigned. */
enum ct_type {
    CT_UNSIGNED,
    CT_SIGNED,
    CT_REAL,
};

union ct_value {
    uint64_t u;
    int64_t i;
    double f;
};

enum ct_signal_flag {
    CT_SAMPLED =
        1 << 0, /* it may change unseen between samples: extremes and times are estimates */
    CT_AVERAGED = 1 << 1, /* a gauge whose value is the average since its previous sample */
    CT_PRIVATE = 1 << 2,  /* kept out of files unless the user asks with --capture */
    CT_PINNED = 1 << 3,   /* goes on the scope as soon as it appears */
    CT_HEX = 1 << 4,      /* shown in base 16 */
    CT_BINARY = 1 << 5,   /* shown in base 2 */
    CT_FILLED = 1 << 6,   /* drawn as an area, not a line */
    CT_TRACED = 1 << 7,   /* a gauge or counter that is constant between its samples */
    CT_PROFILE = 1 << 12, /* an event that samples the code: see "Profiles" below */
};

#define CT_FIELDS 2

struct ct_signal {
    const char *name; /* dotted: "cpu.busy" */
    const char *unit; /* "%", "B", "ns", "Hz", "uJ" or any word; NULL for a plain count */
    const char *help;
    const char *caveat;            /* how the number falls short: "user mode only" */
    const char *item;              /* the item that it came from, as given to add() */
    const char *fields[CT_FIELDS]; /* names for the sample's fields, where it uses them */
    enum ct_kind kind;
    enum ct_type type;
    uint32_t flags;      /* enum ct_signal_flag */
    uint32_t bits;       /* a counter wraps at this width. If 0, a total that falls was reset */
    uint32_t max_states; /* values beyond so many are pooled; 0 for 64 */
    double low, high;    /* the natural range, if high > low */
};

/* A counter that shares its hardware names its first field so, and fills it with the parts per
 * million of the interval for which it really counted. */
#define CT_FIELD_COUNTED "counted_ppm"

/* The minimum and maximum of a gauge that is neither CT_TRACED nor CT_AVERAGED are marked as
 * sampled. An unsigned gauge with a high-water mark can give its two fields these names. The peak
 * is a value that it reached since its previous sample, and counts in the maximum only. The limit
 * is a value that it did not exceed in that time. Either is 0 if unknown. A maximum is exact if
 * every limit in its range is known and no greater. */
#define CT_FIELD_PEAK "peak"
#define CT_FIELD_PEAK_LIMIT "peak_limit"

enum ct_quality {
    CT_EXACT,
    CT_ESTIMATED,
    CT_MISSING, /* unknown from here to the next sample. field[0] is the number of samples lost */
};

enum ct_edge {
    CT_EDGE_NONE,
    CT_EDGE_BEGIN, /* of a span */
    CT_EDGE_END,   /* of a span; value.i is its length in ns */
    CT_EDGE_GONE,  /* of any track: its instance is no more, or no longer measured */
};

struct ct_sample {
    int64_t time_ns; /* CLOCK_MONOTONIC. Must not fall within a track */
    union ct_value value;
    int64_t field[CT_FIELDS];
    const char *text; /* an event's; any bytes, or NULL */
    uint32_t tid;     /* the thread that caused it, or 0 */
    uint32_t place;   /* the code that caused it, from host->place(), or 0 */
    uint16_t cpu_1;   /* the CPU that it happened on plus one, or 0 */
    uint16_t depth;   /* spans still open after this sample; the host fills it in */
    uint8_t quality;  /* enum ct_quality */
    uint8_t edge;     /* enum ct_edge */
};

/* One instance of one signal. 0 is no track: emitting on it does nothing. */
typedef uint32_t ct_track_id;

/* ---- Profiles ----
 *
 * A profile is an event signal with the flag CT_PROFILE, named "profile.WHAT". A sample's place is
 * where the code was, from host->place(), host->frame() or host->stack(). Its value is what it
 * weighs, in the signal's unit; 0 counts as 1. Reports, comparisons and screens need no more. */

/* Code that a source has named itself. */
struct ct_location {
    const char *function;
    const char *module; /* the program or library, without its folder */
    const char *file;   /* may be NULL */
    int line;
};

#define CT_KERNEL_MODULE "[kernel]"
#define CT_THREAD_MODULE "[thread]" /* of an outermost frame that holds its thread's name */
#define CT_TRUNCATED "[truncated]"  /* the function that stands where frames are missing */

/* The profile of time off the CPU. A sample ends a piece of a wait, and weighs its nanoseconds;
 * field[0] is 1 in the first piece. A long wait has a piece at least this often. */
#define CT_WAITING "profile.waiting"
#define CT_WAIT_PIECE_NS INT64_C(1000000000)

/* ---- What the host offers ---- */

/* How far a workload has come. One that we launch is held until its sources are ready. */
enum ct_stage {
    CT_RUNNING,
    CT_HELD_BEFORE_EXEC,
    CT_HELD_AFTER_EXEC, /* at its first instruction; only if a source has CT_SOURCE_NEEDS_IMAGE */
};

/* A conclusion about the workload, or a device's error. Longer texts are cut. */
struct ct_host_finding {
    int64_t time_ns;
    char kind[24];
    char text[224];
};

struct ct_self;   /* the source's own state, for the source to define */
struct ct_target; /* the workload's memory and names */

struct ct_host {
    size_t size;          /* members past this size are absent */
    struct ct_self *self; /* the one member that a source writes */
    const char *root;     /* goes before "/proc" and "/sys"; usually "" */
    const char *cpus;     /* the CPUs chosen with -C, as "0,2-3", or NULL for all */
    pid_t pid;            /* the workload, or 0 when watching the whole machine */
    bool launched;        /* it is our child, and stays unreaped until every source has closed */
    struct ct_target *target; /* NULL without a workload */
    int64_t interval_ns;      /* the user's -i */
    int64_t now_ns;           /* when the present call began */

    enum ct_stage (*stage)(struct ct_host *host);
    /* The value of one of the source's options, or NULL. */
    const char *(*option)(struct ct_host *host, const char *key);

    /* Declares the signal if it is new, and returns the track of one instance of it: the same track
     * for the same two names. NULL is the instance "all". parent places the instance in a tree
     * ("package0/core3"), and may be NULL. Returns 0 if --only excludes the signal. */
    ct_track_id (*track)(struct ct_host *host, const struct ct_signal *signal, const char *instance,
                         const char *parent);
    void (*rename)(struct ct_host *host, ct_track_id track, const char *instance);
    /* Names one value of the track's signal. */
    void (*label)(struct ct_host *host, ct_track_id track, int64_t value, const char *text);
    /* Declares a derived signal, as -m does. */
    void (*derive)(struct ct_host *host, const char *name, const char *formula, const char *unit);
    /* Turns a code address in the workload into a sample's place. Cheap; its name is found later.
     */
    uint32_t (*place)(struct ct_host *host, uint64_t address);
    /* Never blocks. What does not fit in the queue is counted as lost. */
    void (*emit)(struct ct_host *host, ct_track_id track, const struct ct_sample *samples,
                 size_t count);

    /* Tells the user how an item, or the source if item is NULL, falls short. NULL clears it. */
    void (*problem)(struct ct_host *host, const char *item, const struct ct_error *err);
    /* What has been emitted must reach the disk now. */
    void (*urgent)(struct ct_host *host);
    /* Takes a snapshot of an instant that is now or has just passed. name may be NULL. */
    void (*snapshot)(struct ct_host *host, const char *name, int64_t time_ns);

    /* Polls at this interval from now on, in place of the user's. 0 is without pause. */
    void (*poll_every)(struct ct_host *host, int64_t interval_ns);
    /* Also polls whenever fd is readable; -1 stops that. One descriptor: use epoll for more. */
    void (*poll_on)(struct ct_host *host, int fd);

    /* For prepare(): the launched command gets this variable, or inherits this descriptor. */
    void (*set_env)(struct ct_host *host, const char *name, const char *value);
    void (*pass_fd)(struct ct_host *host, int fd);

    /* Copies the index-th finding of this run, oldest first. False if there are not so many. */
    bool (*finding)(struct ct_host *host, size_t index, struct ct_host_finding *finding);

    /* The place of code that is named already: the same for the same names, or 0 if there are too
     * many. */
    uint32_t (*frame)(struct ct_host *host, const struct ct_location *frame);
    /* The place of a stack: code from place() or frame(), as called from another place. Without a
     * caller it is just the code, and once there are too many its callers are CT_TRUNCATED. */
    uint32_t (*stack)(struct ct_host *host, uint32_t caller, uint32_t code);

    char *const *command; /* that is launched, and its arguments; else NULL */
    bool is_named;        /* the user asked for this source with -s */
    /* The user has asked, with --sync always, that nothing risky start before it is on disk. */
    bool is_write_ahead;
    /* Whether what was emitted before the last urgent() has reached the disk, if it is to. */
    bool (*is_on_disk)(struct ct_host *host);
    /* Adds to this run a file that `countertop report` could read, such as a Vitis profile. */
    void (*import)(struct ct_host *host, const char *path);

    /* For a source that reads a stored capture. It loses nothing if it emits only while there is
     * room, and it ends the run when it has no more, unless there is a workload. */
    bool (*has_room)(struct ct_host *host);
    void (*finish)(struct ct_host *host);

    /* When the run began, just before a launched command was let go; 0 until then. */
    int64_t began_ns;

    /* False while the user has the signal of this name switched off, with --only, --off or in the
     * dashboard. Its samples are then dropped, so a source should do no work for it. */
    bool (*is_enabled)(struct ct_host *host, const char *name);
};

/* Emit one sample at the time of the present poll. */
static inline void ct_emit(struct ct_host *host, ct_track_id track, struct ct_sample sample)
{
    sample.time_ns = host->now_ns;
    host->emit(host, track, &sample, 1);
}

#ifndef __cplusplus
static inline void ct_emit_unsigned(struct ct_host *host, ct_track_id track, uint64_t value)
{
    ct_emit(host, track, (struct ct_sample){ .value.u = value });
}

static inline void ct_emit_real(struct ct_host *host, ct_track_id track, double value)
{
    ct_emit(host, track, (struct ct_sample){ .value.f = value });
}

static inline void ct_emit_missing(struct ct_host *host, ct_track_id track)
{
    ct_emit(host, track, (struct ct_sample){ .quality = CT_MISSING });
}

static inline void ct_emit_gone(struct ct_host *host, ct_track_id track)
{
    ct_emit(host, track, (struct ct_sample){ .quality = CT_MISSING, .edge = CT_EDGE_GONE });
}
#endif

/* ---- What a source offers ---- */

/* Something that add() would take: a perf event, a variable. */
struct ct_offer {
    const char *item;
    const char *help;   /* a description, or a variable's type */
    const char *detail; /* a present value, or NULL */
    bool is_set;        /* a named set of items; one key cycles through perf's */
};

struct ct_lister {
    const char *pattern; /* a hint: offers that do not contain it, in any case, may be left out */
    /* Returns false once it has had enough. */
    bool (*offer)(struct ct_lister *lister, const struct ct_offer *offer);
};

struct ct_option {
    const char *key;
    const char *help;
};

enum ct_control {
    CT_START,
    CT_STOP,
};

enum ct_source_flag {
    /* Its calls never block and take microseconds, so it can share a thread with its like. */
    CT_SOURCE_QUICK = 1 << 0,
    /* It emits samples that were taken before the poll that delivers them. A poll may hold back
     * those of the last 5 ms, to put them in order. */
    CT_SOURCE_BUFFERED = 1 << 1,
    /* A launch waits for it however long it takes to open, so that it misses nothing. */
    CT_SOURCE_FROM_START = 1 << 2,
    /* Likewise, and it opens only once the command's program is loaded. */
    CT_SOURCE_NEEDS_IMAGE = 1 << 3,
    /* Its times may be still to come, as when it reads a capture faster than that was made. */
    CT_SOURCE_RUNS_AHEAD = 1 << 4,
};

/* Only version, size, name and poll are required. */
struct ct_source {
    uint32_t version; /* CT_SOURCE_VERSION */
    size_t size;      /* sizeof(struct ct_source) as the source saw it */
    const char *name; /* stable: settings and recordings refer to it */
    const char *help;
    const char *prefixes;            /* what its signals' names start with: "cpu.,sched." */
    uint32_t flags;                  /* enum ct_source_flag */
    const struct ct_option *options; /* ends with a NULL key */

    /* Runs before a command is launched, and before open(). May set host->self, and then close() is
     * called even if the launch fails before open(). */
    bool (*prepare)(struct ct_host *host, struct ct_error *err);
    /* On failure it holds nothing, and close() is not called. */
    bool (*open)(struct ct_host *host, struct ct_error *err);
    /* Runs once the items are added, at each interval, and once more before close(). A failure is
     * a gap in every track, and polling goes on. A source with defaults() that is not quick is
     * not polled while it has no items. */
    bool (*poll)(struct ct_host *host, struct ct_error *err);
    void (*close)(struct ct_host *host);

    /* Lists the items on offer. Runs without open(), with a host and a thread of its own, beside
     * any open copy of the source. */
    bool (*list)(struct ct_host *host, struct ct_lister *lister, struct ct_error *err);
    /* The items to add when the user names none, separated by commas. Runs after open(). */
    const char *(*defaults)(struct ct_host *host);
    bool (*add)(struct ct_host *host, const char *item, struct ct_error *err);
    /* Frees what the item holds, and emits CT_EDGE_GONE on its tracks. */
    void (*remove)(struct ct_host *host, const char *item);
    /* Stops or restarts counting. The host does not poll a stopped source, and draws a gap. */
    void (*control)(struct ct_host *host, enum ct_control control);
};

/* What a plugin defines. */
extern const struct ct_source countertop_source;

#ifdef __cplusplus
}
#endif

#endif
