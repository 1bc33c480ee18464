#include "sources/watch/tracing.h"

#include "base/clock.h"
#include "base/text.h"
#include "target/read_plan.h"

/* For what must be noticed quickly: a pointer that moves, or the name of a short-lived thread. */
#define ALERT_NS (2 * CT_MS)
#define NAME_LIFE_NS (100 * CT_MS)

/* One trace, and the channels that read its bytes: several, for bit-fields and unions. */
struct ct_watch_tap {
    struct ct_watch *watch;
    struct ct_route route;
    uint8_t size;
    ct_watch_channels channels; /* borrowed */
    struct ct_trace *trace;     /* NULL while its route leads nowhere */
    int64_t confirmed_ns;       /* when its pointers were last seen to lead to the trace */
    bool has_complained;
};

struct ct_thread_name {
    char text[32]; /* "" if it had gone before we looked */
    int64_t read_ns;
};

static const char *thread_name(struct ct_tracing *tracing, struct ct_host *host, uint32_t tid)
{
    enum {
        MAX_REMEMBERED = 1 << 16
    };
    if (tracing->threads.count == MAX_REMEMBERED) {
        tracing->threads.count = 0;
        ct_map_fini(&tracing->thread_numbers);
    }
    uint32_t number = ct_map_get(&tracing->thread_numbers, tid);
    if (!number) {
        ct_push(&tracing->threads, (struct ct_thread_name){ .read_ns = -CT_FOREVER });
        ct_map_put(&tracing->thread_numbers, tid, number = (uint32_t)tracing->threads.count);
    }
    struct ct_thread_name *name = &tracing->threads.at[number - 1];
    if (host->now_ns - name->read_ns > NAME_LIFE_NS) {
        ct_target_thread_name(host->target, tid, name->text, sizeof name->text);
        name->read_ns = host->now_ns;
    }
    return name->text;
}

enum verdict {
    UNWANTED,
    WANTED,
    UNDECIDED, /* the thread went before its name could be read */
};

static enum verdict judge_thread(struct ct_tracing *tracing, const struct ct_watch *watch,
                                 uint32_t tid)
{
    enum verdict verdict = UNWANTED;
    ct_each(wanted, &watch->spec.threads) {
        char *end;
        unsigned long number = strtoul(*wanted, &end, 10);
        const char *name = *end ? thread_name(tracing, watch->host, tid) : NULL;
        if (name ? *name && ct_glob_match(*wanted, name) : number == tid)
            return WANTED;
        if (name && !*name)
            verdict = UNDECIDED;
    }
    return verdict;
}

static enum verdict judge(struct ct_tracing *tracing, const struct ct_watch *watch,
                          const struct ct_access *access)
{
    static const uint8_t kinds[] = { [CT_ON_WRITE] = CT_ACCESS_WRITE,
                                     [CT_ON_READ] = CT_ACCESS_READ,
                                     [CT_ON_ANY] = CT_ACCESS_READ | CT_ACCESS_WRITE };
    const struct ct_spec *spec = &watch->spec;
    if (access->kinds == CT_ACCESS_LOST)
        return WANTED;
    /* A value that nobody was seen to write belongs only in the whole story of the variable. */
    if (access->kinds == CT_ACCESS_FOUND)
        return spec->access != CT_ON_READ && spec->as < CT_AS_SPAN && !spec->cores.count &&
               !spec->threads.count;

    bool is_on_core = !spec->cores.count;
    ct_each(core, &spec->cores)
        is_on_core |= *core + 1 == access->cpu_1;
    if (!is_on_core || !(access->kinds & kinds[spec->access]))
        return UNWANTED;
    return spec->threads.count ? judge_thread(tracing, watch, access->tid) : WANTED;
}

static void complain(struct ct_watch_tap *tap, const struct ct_error *err)
{
    if (!tap->has_complained)
        tap->watch->host->problem(tap->watch->host, tap->watch->item, err);
    tap->has_complained = true;
}

/* A recording holds the name of every place, so a watch that --only excludes must make none. */
static bool has_kept_channel(const struct ct_watch_tap *tap)
{
    ct_each(channel, &tap->channels)
        if ((*channel)->is_kept)
            return true;
    return false;
}

static void pass_on(struct ct_tracing *tracing, struct ct_watch_tap *tap,
                    const struct ct_access *access)
{
    struct ct_host *host = tap->watch->host;
    enum verdict verdict = judge(tracing, tap->watch, access);
    if (verdict == UNWANTED)
        return;
    struct ct_sample sample = {
        .time_ns = access->time_ns,
        .field = { verdict == UNDECIDED ? 1 : access->lost,
                   tap->watch->spec.access == CT_ON_ANY && access->kinds & CT_ACCESS_WRITE },
        .tid = access->tid,
        .place = access->pc && has_kept_channel(tap) ? host->place(host, access->pc) : 0,
        .cpu_1 = access->cpu_1,
        .quality = access->quality,
    };
    if (tap->route.hops && access->time_ns > tap->confirmed_ns)
        sample.quality = CT_MAX(sample.quality, CT_ESTIMATED);
    ct_each(channel, &tap->channels) {
        if (sample.quality == CT_MISSING || verdict == UNDECIDED)
            ct_watch_channel_put_gap(*channel, sample);
        else
            ct_watch_channel_put(*channel, access->bytes, sample);
    }
}

/* Passes on the accesses up to that time. */
static void deliver(struct ct_tracing *tracing, struct ct_watch_tap *tap, int64_t until_ns)
{
    struct ct_trace *trace = tap->trace;
    if (!trace)
        return;
    size_t done = 0;
    while (done < trace->accesses.count && trace->accesses.at[done].time_ns <= until_ns)
        pass_on(tracing, tap, &trace->accesses.at[done++]);
    ct_erase(&trace->accesses, 0, done);
    ct_each(channel, &tap->channels)
        ct_watch_channel_flush(*channel);
    if (*trace->shortfall.cause)
        complain(tap, &trace->shortfall);
}

static void disarm(struct ct_tracing *tracing, struct ct_watch_tap *tap, int64_t trusted_until_ns)
{
    struct ct_tracer *tracer = tracing->tracer;
    if (!tap->trace)
        return;
    tracer->halt(tracer, tap->trace);
    tracer->collect(tracer);
    deliver(tracing, tap, trusted_until_ns);
    tracer->discard(tracer, tap->trace);
    tap->trace = NULL;
}

static bool arm(struct ct_tracing *tracing, struct ct_watch_tap *tap, uint64_t address,
                struct ct_error *err)
{
    const struct ct_spec *spec = &tap->watch->spec;
    struct ct_host *host = tap->watch->host;
    struct ct_trace_request request = {
        .anchor = tap->watch->anchor,
        .address = address,
        .size = tap->size,
        .part_size = tap->size,
        .wants_reads = spec->access != CT_ON_WRITE,
        .is_held = host->stage(host) != CT_RUNNING,
    };
    /* Nothing wider than a register is stored at once, and its upper half usually comes last. */
    if (spec->complete != CT_COMPLETE_ALWAYS || tap->size > 8) {
        uint8_t usual = tap->size > 8 ? 8 : (uint8_t)(tap->size + 1) / 2;
        request.part_size = spec->part_size ? CT_MIN(spec->part_size, tap->size) : usual;
        if (spec->complete != CT_COMPLETE_FIRST)
            request.part_offset = (uint8_t)(tap->size - request.part_size);
    }
    tap->confirmed_ns = ct_now_ns();
    tap->trace = tracing->tracer->start(tracing->tracer, &request, err);
    return tap->trace != NULL;
}

/* A watchpoint stays on an address, so it must be moved when a pointer changes. Nobody knows just
 * when that was, so what came since the last look is dropped, and shown as a gap. */
static void follow(struct ct_tracing *tracing, struct ct_watch_tap *tap)
{
    struct ct_target *target = tap->watch->host->target;
    int64_t now_ns = ct_now_ns();
    uint64_t address;
    bool leads_somewhere = ct_target_follow(target, &tap->route, &address);
    if (!ct_target_still_holds(target, &tap->watch->anchor)) {
        tap->watch->is_stale = true;
        return;
    }
    if (tap->trace && leads_somewhere && address == tap->trace->request.address) {
        tap->confirmed_ns = now_ns;
        if (tracing->tracer->is_passive && !tap->route.hops && tap->trace->accesses.count)
            tap->confirmed_ns = CT_MAX(now_ns, ct_last(&tap->trace->accesses).time_ns);
        return;
    }
    disarm(tracing, tap, tap->confirmed_ns);
    ct_each(channel, &tap->channels)
        ct_watch_channel_lapse(*channel, tap->confirmed_ns);
    struct ct_error err;
    if (leads_somewhere && !arm(tracing, tap, address, &err))
        complain(tap, &err);
}

static bool is_same_route(const struct ct_route *a, const struct ct_route *b)
{
    return a->hops == b->hops &&
           memcmp(a->offsets, b->offsets, (a->hops + 1U) * sizeof *a->offsets) == 0;
}

static bool add_channel(struct ct_tracing *tracing, struct ct_watch *watch,
                        struct ct_watch_channel *channel, struct ct_error *err)
{
    const struct ct_scalar *scalar = &channel->scalar;
    ct_each(tap, &tracing->taps)
        if ((*tap)->watch == watch && (*tap)->size == scalar->layout.size &&
            is_same_route(&(*tap)->route, &scalar->route))
            return ct_push(&(*tap)->channels, channel);

    struct ct_watch_tap *tap = *ct_push(&tracing->taps, ct_new(struct ct_watch_tap));
    *tap = (struct ct_watch_tap){ watch, scalar->route, scalar->layout.size,
                                  .confirmed_ns = ct_now_ns() };
    ct_push(&tap->channels, channel);
    uint64_t address;
    return !ct_target_follow(watch->host->target, &tap->route, &address) ||
           arm(tracing, tap, address, err);
}

static void remove_taps(struct ct_tracing *tracing, const struct ct_watch *watch, int64_t until_ns)
{
    for (size_t i = tracing->taps.count; i-- > 0;) {
        struct ct_watch_tap *tap = tracing->taps.at[i];
        if (tap->watch != watch)
            continue;
        /* What a core sends after a reset belongs to the firmware's next life. */
        bool is_cut = watch->is_stale && tracing->tracer->is_passive;
        disarm(tracing, tap, is_cut ? tap->confirmed_ns : until_ns);
        ct_vec_free(&tap->channels);
        free(tap);
        ct_erase(&tracing->taps, i, 1);
    }
}

bool ct_tracing_start(struct ct_tracing *tracing, struct ct_watch *watch, struct ct_error *err)
{
    if (!tracing->tracer && !(tracing->tracer = ct_tracer_new(watch->host->target, err)))
        return false;
    ct_each(channel, &watch->channels) {
        if (!add_channel(tracing, watch, *channel, err)) {
            remove_taps(tracing, watch, 0);
            return false;
        }
    }
    tracing->due_ns = ct_now_ns() + ALERT_NS;
    return true;
}

void ct_tracing_stop(struct ct_tracing *tracing, struct ct_watch *watch)
{
    remove_taps(tracing, watch, CT_FOREVER);
}

void ct_tracing_run(struct ct_tracing *tracing)
{
    if (!tracing->taps.count)
        return;
    int64_t period_ns = CT_COLLECT_NS;
    /* Times from another clock cannot tell what came before a check, so it must be in hand. */
    if (tracing->tracer->is_passive)
        tracing->tracer->collect(tracing->tracer);
    ct_each(each, &tracing->taps) {
        struct ct_watch_tap *tap = *each;
        if (tap->route.hops || tap->watch->spec.threads.count)
            period_ns = ALERT_NS;
        follow(tracing, tap);
    }
    if (!tracing->tracer->is_passive)
        tracing->tracer->collect(tracing->tracer);
    ct_each(tap, &tracing->taps)
        deliver(tracing, *tap, (*tap)->confirmed_ns);
    tracing->due_ns = ct_now_ns() + period_ns;
}

void ct_tracing_fini(struct ct_tracing *tracing)
{
    if (tracing->tracer)
        tracing->tracer->free(tracing->tracer);
    ct_vec_free(&tracing->taps);
    ct_vec_free(&tracing->threads);
    ct_map_fini(&tracing->thread_numbers);
}
