/* Writing records. The common case is a clock read, one comparison and three stores; all else is
 * kept out of line. */
#include "probe/share.h"

#include "base/base.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum {
    /* Only the ends of spans may use the last records, so that what began can end. */
    KEPT_FOR_ENDS = 1024,
    /* While records are being dropped, the dearer checks are made only once in so many. */
    DROPS_PER_CHECK = 1024,
};

struct writer {
    uint64_t head;
    uint64_t limit; /* there is surely room up to here; 0 without a ring */
    uint64_t mask;
    struct ct_record *records;
    struct ct_ring *ring;
    uint32_t drops;
};

static __thread struct writer writer __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_end;

/* ---- A thread's ring ---- */

static void forget_ring(void)
{
    if (writer.ring)
        ct_share_unmap(writer.records);
    writer = (struct writer){ 0 };
}

static void give_up_ring(void *unused)
{
    (void)unused;
    ct_ring_disown(writer.ring);
    forget_ring();
}

__attribute__((constructor(101))) static void start(void)
{
    int saved = errno;
    if (ct_ring_follow_threads(&thread_end, give_up_ring, forget_ring))
        ct_share_create();
    errno = saved;
}

static inline void append(uint64_t stamp, uint64_t payload)
{
    writer.records[writer.head++ & writer.mask] = (struct ct_record){ stamp, payload };
}

static inline void publish(void)
{
    atomic_store_explicit(&writer.ring->head, writer.head, memory_order_release);
}

static inline uint64_t ticks(void)
{
    return ct_ticks(ct_share.uses_cycles);
}

static void claim_ring(void)
{
    int saved = errno;
    if ((writer.ring = ct_share_claim(&writer.records))) {
        pthread_setspecific(thread_end, &writer);
        writer.head = writer.ring->head;
        writer.mask = ct_share.ring_records - 1;
        append(ct_stamp(ticks(), 0, CT_RECORD_THREAD), (uint64_t)gettid());
    }
    errno = saved;
}

/* A dashboard that was killed could not say so. Without this the program would pay for good. */
static void detach_if_abandoned(void)
{
    if (ct_now_ns() - ct_share.region->heartbeat_ns > READER_PATIENCE_NS)
        __atomic_store_n(&ct_share.region->attached, 0, __ATOMIC_RELAXED);
}

static SELDOM bool find_room(uint64_t id, uint64_t count, uint64_t spare)
{
    bool due = writer.drops % DROPS_PER_CHECK == 0;
    if (!writer.ring && due)
        claim_ring();
    if (writer.ring) {
        uint64_t end = writer.ring->tail + ct_share.ring_records;
        writer.limit = end - KEPT_FOR_ENDS;
        if (writer.head + count + spare <= end)
            return true;
    }
    if (due)
        detach_if_abandoned();
    writer.drops++;
    atomic_fetch_add_explicit(&ct_share.region->names[id].lost, 1, memory_order_relaxed);
    return false;
}

static inline bool has_room(uint64_t id, uint64_t count, uint64_t spare)
{
    return LIKELY(writer.head + count <= writer.limit) || find_room(id, count, spare);
}

/* ---- Names ---- */

static SELDOM uint32_t register_name(struct ct_probe *probe, enum ct_record_type type)
{
    uint32_t id = ct_share_name(probe, type);
    __atomic_store_n(&probe->id, id ? id : CT_REGION_NAMES, __ATOMIC_RELEASE);
    return id;
}

static SELDOM uint32_t find_id(struct ct_probe *probe, enum ct_record_type type)
{
    bool refused = __atomic_load_n(&probe->id, __ATOMIC_RELAXED) == CT_REGION_NAMES;
    uint32_t id = refused ? 0 : register_name(probe, type);
    ct_share.region->names[0].lost += !id;
    return id;
}

/* 0 if nothing is to be written. */
static inline uint32_t id_of(struct ct_probe *probe, enum ct_record_type type)
{
    if (!LIKELY(__atomic_load_n(ct_probe_gate, __ATOMIC_RELAXED)))
        return 0;
    uint32_t id = __atomic_load_n(&probe->id, __ATOMIC_ACQUIRE);
    return LIKELY(id - 1 < CT_REGION_NAMES - 1) ? id : find_id(probe, type);
}

/* ---- Records ---- */

static inline void put(struct ct_probe *probe, enum ct_record_type type, uint64_t payload)
{
    uint32_t id = id_of(probe, type);
    if (LIKELY(id && has_room(id, 1, KEPT_FOR_ENDS))) {
        append(ct_stamp(ticks(), id, type), payload);
        publish();
    }
}

static void put_with_text(uint32_t id, enum ct_record_type type, uint64_t payload, const char *text)
{
    size_t length = text ? strnlen(text, CT_REGION_TEXT) : 0;
    if (!has_room(id, 2 + ct_text_records(length), KEPT_FOR_ENDS))
        return;
    uint64_t now = ticks();
    if (length)
        append(ct_stamp(now, 0, CT_RECORD_TEXT), length);
    for (size_t done = 0; done < length; done += sizeof(struct ct_record)) {
        struct ct_record piece = { 0 };
        memcpy(&piece, text + done, CT_MIN(length - done, sizeof piece));
        append(piece.stamp, piece.payload);
    }
    append(ct_stamp(now, id, type), payload);
    publish();
}

void ct_probe_put_value(struct ct_probe *probe, double value)
{
    put(probe, CT_RECORD_REAL, (union ct_value){ .f = value }.u);
}

void ct_probe_put_integer(struct ct_probe *probe, int64_t value)
{
    put(probe, CT_RECORD_INTEGER, (uint64_t)value);
}

void ct_probe_put_state(struct ct_probe *probe, int64_t value, const char *label)
{
    uint32_t id = id_of(probe, CT_RECORD_STATE);
    if (id)
        put_with_text(id, CT_RECORD_STATE, (uint64_t)value, label);
}

void ct_probe_put_mark(struct ct_probe *probe, const char *text)
{
    uint32_t id = id_of(probe, CT_RECORD_MARK);
    if (id)
        put_with_text(id, CT_RECORD_MARK, 0, text);
}

void ct_probe_put_count(struct ct_probe *probe, uint64_t amount)
{
    uint32_t id = id_of(probe, CT_RECORD_TOTAL);
    if (LIKELY(id))
        atomic_fetch_add_explicit(&ct_share.region->names[id].total, amount, memory_order_relaxed);
}

/* The reader only polls totals, so they are written down here to be exact in the snapshot. */
void ct_probe_put_snapshot(const char *name)
{
    if (!ct_probe_attached())
        return;
    const struct ct_region *region = ct_share.region;
    for (uint32_t id = 1; id < region->names_used && id < CT_REGION_NAMES; id++)
        if (region->names[id].type == CT_RECORD_TOTAL)
            put_with_text(id, CT_RECORD_TOTAL, region->names[id].total, NULL);
    put_with_text(0, CT_RECORD_SNAPSHOT, 0, name);
}

struct ct_span ct_probe_put_begin(struct ct_probe *probe)
{
    uint32_t id = id_of(probe, CT_RECORD_BEGIN);
    if (!LIKELY(id && has_room(id, 1, KEPT_FOR_ENDS)))
        return ct_span_none();
    uint64_t now = ticks();
    append(ct_stamp(now, id, CT_RECORD_BEGIN), 0);
    publish();
    return (struct ct_span){ now, id };
}

void ct_probe_put_end(struct ct_span span)
{
    if (LIKELY(span.began && has_room(span.id, 1, 0))) {
        append(ct_stamp(ticks(), span.id, CT_RECORD_END), span.began);
        publish();
    }
}

void ct_probe_put_end_with(struct ct_span span, uint64_t bytes, uint64_t items)
{
    if (!LIKELY(span.began && has_room(span.id, 3, 0)))
        return;
    uint64_t now = ticks();
    if (bytes)
        append(ct_stamp(now, 0, CT_RECORD_BYTES), bytes);
    if (items)
        append(ct_stamp(now, 0, CT_RECORD_ITEMS), items);
    append(ct_stamp(now, span.id, CT_RECORD_END), span.began);
    publish();
}
