/* Records every access to a few bytes of a target, with its hardware's help. For one thread. */
#pragma once

#include "target/target.h"

enum ct_access_kind {
    CT_ACCESS_WRITE = 1 << 0,
    CT_ACCESS_READ = 1 << 1,
    /* Not an access: the value when tracing began, or after a change that set off no trap. */
    CT_ACCESS_FOUND = 1 << 2,
    CT_ACCESS_LOST = 1 << 3,
};

struct ct_access {
    int64_t time_ns;                   /* never falls within a trace */
    uint64_t pc;                       /* within the instruction that made it; or 0 */
    uint8_t bytes[CT_MAX_SCALAR_SIZE]; /* the value after it */
    uint32_t lost;                     /* how many, for CT_ACCESS_LOST */
    uint32_t tid;
    uint16_t cpu_1;
    uint8_t kinds;   /* enum ct_access_kind; an increment both reads and writes */
    uint8_t quality; /* enum ct_quality, of the bytes */
};

struct ct_trace_request {
    struct ct_anchor anchor;
    uint64_t address;
    uint8_t size;
    /* A value that is written in parts is reported only when this one is. 0 and size for all. */
    uint8_t part_offset, part_size;
    bool wants_reads; /* as well as writes */
    bool is_held;     /* the target is not running yet */
};

struct ct_trace {
    struct ct_trace_request request;
    CT_VEC(struct ct_access) accesses; /* collect appends, and the caller empties */
    struct ct_error shortfall;         /* its cause is "" while all is well */
};

struct ct_tracer {
    /* NULL on failure, as when the hardware has no watchpoint left. */
    struct ct_trace *(*start)(struct ct_tracer *tracer, const struct ct_trace_request *request,
                              struct ct_error *err);
    /* Ends the traps. The next collect delivers all that is left. */
    void (*halt)(struct ct_tracer *tracer, struct ct_trace *trace);
    void (*discard)(struct ct_tracer *tracer, struct ct_trace *trace);
    /* Delivers to every trace. The newest accesses wait a moment, to be put in order. */
    void (*collect)(struct ct_tracer *tracer);
    void (*free)(struct ct_tracer *tracer);

    int fd;          /* readable when collect is urgent; else it is due every CT_COLLECT_NS */
    int64_t cost_ns; /* an estimate of the time that the target has spent in traps */
    bool is_passive; /* there are no traps, and the accesses bear times from another clock */
};

#define CT_COLLECT_NS (20 * INT64_C(1000000))

struct ct_tracer *ct_tracer_new(struct ct_target *target, struct ct_error *err);
