/*
 * Tracing by a DWT comparator, which sends each access out through SWO and costs the core nothing.
 * With no debug server, someone else has set the comparators, and traces take them in order.
 */
#include "target/mcu_private.h"

#include "base/clock.h"
#include "base/thread.h"

enum {
    RING_AT_ACCESSES = 2048,
    BACKLOG_ACCESSES = 16384,
    FUNCTION_BITS = 0xf, /* 0 there means that the comparator is free */
};

struct mcu_tracer {
    struct ct_tracer tracer;
    struct ct_mcu *mcu;
    struct ct_trace *traces[CT_TRACED_COMPARATORS];
};

static struct mcu_tracer *self_of(struct ct_tracer *tracer)
{
    return ct_container_of(tracer, struct mcu_tracer, tracer);
}

/* ---- The decoder's side ---- */

uint8_t ct_mcu_traced_size(struct ct_mcu *mcu, unsigned comparator)
{
    pthread_mutex_lock(&mcu->lock);
    uint8_t size = mcu->comparators[comparator].size;
    pthread_mutex_unlock(&mcu->lock);
    return size;
}

void ct_mcu_put_accesses(struct ct_mcu *mcu, unsigned comparator, const struct ct_access *accesses,
                         size_t count)
{
    struct ct_comparator *to = &mcu->comparators[comparator];
    pthread_mutex_lock(&mcu->lock);
    if (to->size)
        ct_append(&to->waiting, accesses, count);
    if (to->waiting.count >= RING_AT_ACCESSES)
        ct_bell_ring(mcu->bell);
    pthread_mutex_unlock(&mcu->lock);
}

bool ct_mcu_has_backlog(struct ct_mcu *mcu)
{
    size_t count = 0;
    pthread_mutex_lock(&mcu->lock);
    for (size_t i = 0; i < CT_TRACED_COMPARATORS; i++)
        count += mcu->comparators[i].waiting.count;
    pthread_mutex_unlock(&mcu->lock);
    return count >= BACKLOG_ACCESSES;
}

/* ---- Setting a comparator ---- */

/* Both encodings ask for the PC and the value. Neighbouring ones halt the core. */
static bool program(struct ct_mcu *mcu, struct ct_trace *trace, unsigned n, struct ct_error *err)
{
    const struct ct_trace_request *request = &trace->request;
    uint32_t cpuid = 0, log_size = request->size / 2U;
    bool is_set = ct_mcu_peek(mcu, CT_CPUID, &cpuid);
    bool is_v7 = (cpuid >> 12 & 0xf) == 0xc;
    struct ct_bits steps[] = {
        { CT_DWT_COMP(n), UINT32_MAX, (uint32_t)request->address, 0 },
        { CT_DWT_MASK(n), is_v7 ? 0x1f : 0, log_size, 0 },
        is_v7 ? (struct ct_bits){ CT_DWT_FUNCTION(n), 0x1af, request->wants_reads ? 0x3 : 0xf, 0 }
              : (struct ct_bits){ CT_DWT_FUNCTION(n), 0xc3f,
                                  log_size << 10 | (request->wants_reads ? 0x3c : 0x3d), 0 },
    };
    for (size_t i = 0; is_set && i < CT_COUNT(steps); i++)
        is_set = !steps[i].mask || ct_mcu_claim(mcu, trace, steps[i]) == CT_CLAIMED;
    return is_set || ct_fail(err, "use by=sample", "DWT comparator %u cannot trace data", n);
}

/* Returns the comparator's number, or -1. */
static int take_comparator(struct mcu_tracer *self, struct ct_trace *trace, struct ct_error *err)
{
    struct ct_mcu *mcu = self->mcu;
    uint32_t ctrl = (uint32_t)CT_TRACED_COMPARATORS << 28;
    if (mcu->link && !ct_mcu_claim_trace(mcu, trace, 0, 0, err))
        return -1;
    if (mcu->link && (!ct_mcu_peek(mcu, CT_DWT_CTRL, &ctrl) || ctrl & CT_DWT_NOTRCPKT))
        ctrl = 0;
    unsigned count = CT_MIN(CT_DWT_NUMCOMP(ctrl), CT_TRACED_COMPARATORS);
    for (unsigned n = 0; n < count; n++) {
        uint32_t function;
        if (self->traces[n])
            continue;
        if (!mcu->link)
            return (int)n;
        if (ct_mcu_peek(mcu, CT_DWT_FUNCTION(n), &function) && !(function & FUNCTION_BITS))
            return program(mcu, trace, n, err) ? (int)n : -1;
    }
    ct_fail(err, "use by=sample for some, or remove the debugger's watchpoints",
            "this core has %u comparators that can trace, and none is free", count);
    return -1;
}

static void set_size(struct ct_mcu *mcu, size_t comparator, uint8_t size)
{
    pthread_mutex_lock(&mcu->lock);
    mcu->comparators[comparator].size = size;
    pthread_mutex_unlock(&mcu->lock);
}

static struct ct_trace *start(struct ct_tracer *tracer, const struct ct_trace_request *request,
                              struct ct_error *err)
{
    struct mcu_tracer *self = self_of(tracer);
    if (request->size > 4 || request->size == 3 || request->address % request->size) {
        ct_reject(err, "use by=sample, or trace a part of it with size=",
                  "the DWT traces 1, 2 or 4 bytes at an address that is a multiple of that");
        return NULL;
    }
    struct ct_trace *trace = ct_new(struct ct_trace);
    trace->request = *request;
    int comparator = take_comparator(self, trace, err);
    if (comparator < 0) {
        ct_mcu_release(self->mcu, trace);
        free(trace);
        return NULL;
    }
    self->traces[comparator] = trace;
    set_size(self->mcu, (size_t)comparator, request->size);

    struct ct_access found = { ct_now_ns(), .kinds = CT_ACCESS_FOUND };
    struct ct_read read = { request->address, found.bytes, request->size, false };
    ct_target_read(&self->mcu->target, &read, 1);
    if (read.is_done)
        ct_push(&trace->accesses, found);
    return trace;
}

/* ---- The rest of a tracer ---- */

static void halt(struct ct_tracer *tracer, struct ct_trace *trace)
{
    struct mcu_tracer *self = self_of(tracer);
    ct_mcu_release(self->mcu, trace);
    for (size_t i = 0; i < CT_TRACED_COMPARATORS; i++)
        if (self->traces[i] == trace)
            set_size(self->mcu, i, 0);
}

static void discard(struct ct_tracer *tracer, struct ct_trace *trace)
{
    struct mcu_tracer *self = self_of(tracer);
    for (size_t i = 0; i < CT_TRACED_COMPARATORS; i++)
        if (self->traces[i] == trace)
            self->traces[i] = NULL;
    ct_vec_free(&trace->accesses);
    free(trace);
}

static void collect(struct ct_tracer *tracer)
{
    struct mcu_tracer *self = self_of(tracer);
    struct ct_mcu *mcu = self->mcu;
    pthread_mutex_lock(&mcu->lock);
    ct_bell_hush(mcu->bell);
    for (size_t i = 0; i < CT_TRACED_COMPARATORS; i++) {
        struct ct_comparator *from = &mcu->comparators[i];
        if (self->traces[i])
            ct_append(&self->traces[i]->accesses, from->waiting.at, from->waiting.count);
        from->waiting.count = 0;
    }
    pthread_mutex_unlock(&mcu->lock);
}

static void free_tracer(struct ct_tracer *tracer)
{
    free(self_of(tracer));
}

struct ct_tracer *ct_mcu_new_tracer(struct ct_target *target, struct ct_error *err)
{
    struct ct_mcu *mcu = ct_mcu_of(target);
    if (!mcu->has_swo) {
        ct_reject(err, "add -s swo,from=..., or use by=sample",
                  "a microcontroller sends its trace through SWO");
        return NULL;
    }
    struct mcu_tracer *self = ct_new(struct mcu_tracer);
    self->mcu = mcu;
    self->tracer = (struct ct_tracer){ start,       halt,      discard,           collect,
                                       free_tracer, mcu->bell, .is_passive = true };
    return &self->tracer;
}
