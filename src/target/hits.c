#include "target/hits.h"

#include "base/clock.h"

/* A look this far from any trap saw no store whose trap was still on its way. */
#define QUIET_NS (100 * CT_US)

void ct_hits_init(struct ct_hits *hits, struct ct_trace *trace, int64_t trap_ns)
{
    *hits = (struct ct_hits){ trace, trap_ns, .last_reported.quality = CT_MISSING };
    memset(hits->quality, CT_MISSING, sizeof hits->quality);
}

void ct_hits_fini(struct ct_hits *hits)
{
    ct_vec_free(&hits->pending);
}

static uint8_t copy_quality(const struct ct_hits *hits)
{
    uint8_t worst = CT_EXACT;
    for (size_t i = 0; i < hits->trace->request.size; i++)
        worst = CT_MAX(worst, hits->quality[i]);
    return worst;
}

static void adopt(struct ct_hits *hits, const uint8_t *bytes, enum ct_quality quality)
{
    memcpy(hits->copy, bytes, sizeof hits->copy);
    memset(hits->quality, (int)quality, sizeof hits->quality);
}

static void report(struct ct_hits *hits, const struct ct_hit *hit, unsigned kinds)
{
    struct ct_access access = {
        .time_ns = CT_MAX(hit->time_ns, hits->last_reported.time_ns),
        .pc = hit->pc,
        .lost = hit->lost,
        .tid = hit->tid,
        .cpu_1 = hit->cpu_1,
        .kinds = (uint8_t)kinds,
        .quality = copy_quality(hits),
    };
    memcpy(access.bytes, hits->copy, sizeof access.bytes);
    hits->last_reported = *ct_push(&hits->trace->accesses, access);
}

static bool same_bytes(const struct ct_hits *hits, const uint8_t *a, const uint8_t *b)
{
    return memcmp(a, b, hits->trace->request.size) == 0;
}

static bool overlaps(const struct ct_effect *effect, uint64_t address, uint64_t size)
{
    return effect->address < address + size && address < effect->address + effect->size;
}

static bool may_write(const struct ct_hit *hit)
{
    return hit->type == CT_HIT_TRAP && hit->effect.kinds != CT_ACCESS_READ;
}

/* Whether another thread's store may have come between hit's access and its trap. A value that
 * was read back too late is the other's, so the same value twice is a sign of it too. */
static bool races_with(const struct ct_hits *hits, const struct ct_hit *hit,
                       const struct ct_hit *other)
{
    int64_t apart_ns = llabs(other->time_ns - hit->time_ns);
    return other->tid != hit->tid &&
           (apart_ns < hits->trap_ns || (hit->was_read_back && apart_ns < QUIET_NS &&
                                         same_bytes(hits, hit->seen, other->seen)));
}

static bool is_raced(const struct ct_hits *hits, const struct ct_hit *hit)
{
    const struct ct_hit *next = hit + 1, *end = hits->pending.at + hits->pending.count;
    while (next < end && !may_write(next) && next->time_ns - hit->time_ns < QUIET_NS)
        next++;
    return (hits->last_write.tid && races_with(hits, hit, &hits->last_write)) ||
           (next < end && may_write(next) && races_with(hits, hit, next));
}

static bool is_quiet(const struct ct_hits *hits, const struct ct_hit *look)
{
    const struct ct_hit *next = look + 1, *end = hits->pending.at + hits->pending.count;
    for (; next < end && next->time_ns - look->time_ns < QUIET_NS; next++)
        if (may_write(next))
            return look->is_certain;
    return look->is_certain || look->time_ns - hits->last_write.time_ns > QUIET_NS;
}

/* Works a byte at a time, since a store may cover more or less than the watched bytes. */
static void apply(struct ct_hits *hits, const struct ct_effect *effect, bool has_race)
{
    const struct ct_trace_request *request = &hits->trace->request;
    bool needs_copy = effect->operation != CT_OP_SET;
    uint8_t own = effect->is_guess || (needs_copy && has_race) ? CT_ESTIMATED : CT_EXACT;
    uint8_t carry_quality = effect->address < request->address ? CT_MISSING : CT_EXACT;
    unsigned carry = 0;
    for (uint64_t i = 0; i < effect->size; i++) {
        uint64_t at = effect->address + i - request->address;
        if (at >= request->size)
            continue;
        uint8_t *byte = &hits->copy[at], *quality = &hits->quality[at];
        uint8_t operand = effect->operand[i % sizeof effect->operand];
        *quality = needs_copy ? CT_MAX(*quality, own) : own;
        switch (effect->operation) {
        case CT_OP_SET:
            *byte = operand;
            break;
        case CT_OP_ADD:
            carry = *byte + operand + (carry >> 8);
            *byte = (uint8_t)carry;
            *quality = carry_quality = CT_MAX(*quality, carry_quality);
            break;
        case CT_OP_AND:
            *byte &= operand;
            break;
        case CT_OP_OR:
            *byte |= operand;
            break;
        case CT_OP_XOR:
            *byte ^= operand;
            break;
        case CT_OP_KEEP:
            break;
        default:
            *quality = CT_MISSING;
        }
    }
}

static void apply_decoded(struct ct_hits *hits, const struct ct_hit *hit, unsigned kinds)
{
    const struct ct_trace_request *request = &hits->trace->request;
    const struct ct_effect *effect = &hit->effect;
    uint64_t slot = request->address + hit->slot_offset;
    if (!overlaps(effect, slot, hit->slot_size)) {
        bool has_parts = request->part_size < request->size;
        if (kinds != CT_ACCESS_READ)
            memset(hits->quality + (has_parts ? hit->slot_offset : 0), CT_MISSING,
                   has_parts ? hit->slot_size : request->size);
        return;
    }
    /* A wide store sets off every register that it touches, and must count once. */
    bool is_repeat = hit->is_silent && (overlaps(effect, request->address + request->part_offset,
                                                 request->part_size) ||
                                        slot > CT_MAX(effect->address, request->address));
    if (!is_repeat)
        apply(hits, effect, is_raced(hits, hit));
}

bool ct_effect_tells_value(const struct ct_effect *effect, const struct ct_trace_request *request)
{
    return effect->operation == CT_OP_SET && !effect->is_guess &&
           effect->address <= request->address &&
           effect->address + effect->size >= request->address + request->size;
}

static void take_trap(struct ct_hits *hits, const struct ct_hit *hit)
{
    const struct ct_trace_request *request = &hits->trace->request;
    unsigned kinds = hit->effect.kinds;
    if (!kinds && !request->wants_reads)
        kinds = CT_ACCESS_WRITE;
    else if (!kinds && hit->was_read_back)
        kinds = same_bytes(hits, hits->copy, hit->seen) ? CT_ACCESS_READ : CT_ACCESS_WRITE;
    else if (!kinds)
        kinds = CT_ACCESS_READ | CT_ACCESS_WRITE;

    apply_decoded(hits, hit, kinds);
    if (hit->was_read_back && !ct_effect_tells_value(&hit->effect, request)) {
        /* Of a value in parts, the copy has not seen the other parts' stores. */
        bool disagrees = request->part_size == request->size && copy_quality(hits) == CT_EXACT &&
                         !same_bytes(hits, hits->copy, hit->seen);
        adopt(hits, hit->seen, is_raced(hits, hit) || disagrees ? CT_ESTIMATED : CT_EXACT);
    }
    if (kinds & CT_ACCESS_WRITE)
        hits->last_write = *hit;
    if (hit->is_silent || !(kinds & CT_ACCESS_WRITE || request->wants_reads))
        return;

    /* Where the registers do not tell, the last store before a look left what the look saw. */
    const struct ct_hit *next = hit < &ct_last(&hits->pending) ? hit + 1 : hit;
    if (copy_quality(hits) == CT_MISSING && next->type == CT_HIT_LOOK && is_quiet(hits, next))
        adopt(hits, next->seen, CT_ESTIMATED);
    report(hits, hit, kinds);
}

static void take_look(struct ct_hits *hits, const struct ct_hit *look)
{
    const struct ct_trace_request *request = &hits->trace->request;
    const uint8_t *seen = look->seen;
    uint8_t quality = copy_quality(hits);
    if (!is_quiet(hits, look)) {
        if (quality == CT_MISSING)
            adopt(hits, seen, CT_ESTIMATED);
        return;
    }
    /* A system call wrote it, or a trap was held up for long. The next look settles which. */
    if (quality == CT_EXACT && !same_bytes(hits, hits->copy, seen)) {
        memset(hits->quality, CT_ESTIMATED, sizeof hits->quality);
        return;
    }
    adopt(hits, seen, CT_EXACT);

    /* Between its parts a value is not one that the program meant. */
    bool is_news =
        hits->last_reported.quality == CT_MISSING ||
        (request->part_size == request->size && !same_bytes(hits, hits->last_reported.bytes, seen));
    bool is_first = !hits->last_reported.kinds;
    if (is_news)
        report(hits, look, CT_ACCESS_FOUND);
    /* It changed at some unknown time before now. */
    if (is_news && !is_first)
        ct_last(&hits->trace->accesses).quality = CT_ESTIMATED;
}

static int hit_order(const void *left, const void *right)
{
    const struct ct_hit *a = left, *b = right;
    return ct_order(a->time_ns, b->time_ns);
}

void ct_hits_deliver(struct ct_hits *hits, int64_t until_ns)
{
    for (size_t i = 1; i < hits->pending.count; i++)
        if (hits->pending.at[i].time_ns < hits->pending.at[i - 1].time_ns)
            ct_sort(&hits->pending, hit_order);

    size_t done = 0;
    for (; done < hits->pending.count && hits->pending.at[done].time_ns <= until_ns; done++) {
        const struct ct_hit *hit = &hits->pending.at[done];
        if (hit->type == CT_HIT_TRAP) {
            take_trap(hits, hit);
        } else if (hit->type == CT_HIT_LOOK) {
            take_look(hits, hit);
        } else {
            memset(hits->quality, CT_MISSING, sizeof hits->quality);
            report(hits, hit, CT_ACCESS_LOST);
        }
    }
    ct_erase(&hits->pending, 0, done);
}
