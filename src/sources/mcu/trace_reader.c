#include "sources/mcu/trace_reader.h"

#include "base/units.h"
#include "sources/mcu/console.h"
#include "sources/mcu/pcs.h"
#include "target/mcu.h"

enum {
    PORTS = 256,
    EXCEPTIONS = 512,
    /* Wraps are counted in one row: the DWT's five counters, its cycle timer, and the PMU's. */
    PERIODS = 5,
    FIRST_OF_PMU,
    WRAP_BITS = FIRST_OF_PMU + 8,
    FIRST_IRQ = 16,
};

/* Samples that wait to be emitted together. */
struct spool {
    ct_track_id track;
    bool is_declared;
    CT_VEC(struct ct_sample) samples;
};

struct comparator {
    struct spool unnamed;
    uint32_t pc, address; /* from the packets before the value, or 0 */
    uint8_t traced_size;  /* if a watch has it */
    CT_VEC(struct ct_access) accesses;
};

struct handler {
    uint32_t number;
    bool is_exact;
    double begin_ns, inner_ns;
};

struct wraps {
    ct_track_id track;
    uint64_t count;
};

struct ct_trace_reader {
    struct ct_host *host;
    struct ct_mcu *mcu; /* or NULL */
    struct ct_pcs pcs;
    struct comparator comparators[CT_TRACED_COMPARATORS];
    bool knows_watches; /* since the last flush */
    struct spool ports[PORTS], exceptions[EXCEPTIONS];
    CT_VEC(struct spool *) filled;
    struct ct_console *consoles[PORTS];
    bool is_text[PORTS];
    CT_VEC(struct handler) handlers; /* that are running, innermost last */
    struct wraps wraps[WRAP_BITS];
    bool has_lost;
    int64_t ticked_ns;
};

struct ct_trace_reader *ct_trace_reader_new(struct ct_host *host, const ct_ids *text_ports,
                                            struct ct_error *err)
{
    struct ct_neuralspot trial;
    if (!ct_neuralspot_init(&trial, host, err))
        return NULL;
    struct ct_trace_reader *reader = ct_new(struct ct_trace_reader);
    reader->host = reader->pcs.host = host;
    reader->mcu = ct_mcu_of(host->target);
    ct_each(port, text_ports)
        if (*port < PORTS)
            reader->is_text[*port] = true;
    return reader;
}

void ct_trace_reader_free(struct ct_trace_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < CT_TRACED_COMPARATORS; i++) {
        ct_vec_free(&reader->comparators[i].unnamed.samples);
        ct_vec_free(&reader->comparators[i].accesses);
    }
    for (size_t i = 0; i < PORTS; i++) {
        ct_vec_free(&reader->ports[i].samples);
        free(reader->consoles[i]);
    }
    for (size_t i = 0; i < EXCEPTIONS; i++)
        ct_vec_free(&reader->exceptions[i].samples);
    ct_vec_free(&reader->filled);
    ct_vec_free(&reader->handlers);
    ct_pcs_fini(&reader->pcs);
    free(reader);
}

static void declare(struct ct_trace_reader *reader, struct spool *spool,
                    const struct ct_signal *signal, struct ct_shown instance)
{
    spool->track = reader->host->track(reader->host, signal, instance.text, NULL);
    spool->is_declared = true;
}

static inline void add(struct ct_trace_reader *reader, struct spool *spool, struct ct_sample sample)
{
    if (!spool->samples.count)
        ct_push(&reader->filled, spool);
    ct_reserve(&spool->samples, 1);
    spool->samples.at[spool->samples.count++] = sample;
}

/* ---- Values ---- */

/* Nothing says what type a value has. A word with its top bit set is more often negative than not.
 */
static struct ct_sample value_of(const struct ct_itm_packet *packet, int64_t time_ns)
{
    return (struct ct_sample){ time_ns, .value.i = (int32_t)packet->value,
                               .quality = packet->is_doubtful ? CT_ESTIMATED : CT_EXACT };
}

static void put_stimulus(struct ct_trace_reader *reader, const struct ct_itm_packet *packet,
                         int64_t time_ns)
{
    static const struct ct_signal signal = { .name = "swo.port",
                                             .help = "Values written to a stimulus port",
                                             .kind = CT_GAUGE,
                                             .type = CT_SIGNED,
                                             .flags = CT_PINNED | CT_TRACED };
    struct spool *spool = &reader->ports[packet->id];
    struct ct_console **console = &reader->consoles[packet->id];
    if (reader->is_text[packet->id]) {
        struct ct_error checked_before;
        if (!*console)
            ct_console_init(*console = ct_new(struct ct_console), reader->host,
                            ct_show("itm%d", packet->id).text, &checked_before);
        uint32_t bytes = htole32(packet->value);
        ct_console_put(*console, (const uint8_t *)&bytes, packet->size, time_ns);
        return;
    }
    if (!spool->is_declared)
        declare(reader, spool, &signal, ct_show("port%d", packet->id));
    add(reader, spool, value_of(packet, time_ns));
}

static void put_access(struct ct_trace_reader *reader, const struct ct_itm_packet *packet,
                       int64_t time_ns)
{
    static const struct ct_signal signal = { .name = "swo.data",
                                             .help = "Values that a DWT comparator traced",
                                             .fields = { "address_low", "is_write" },
                                             .kind = CT_GAUGE,
                                             .type = CT_SIGNED,
                                             .flags = CT_PINNED | CT_TRACED };
    struct comparator *comparator = &reader->comparators[packet->id];
    struct ct_sample sample = value_of(packet, time_ns);
    bool is_write = packet->kind == CT_ITM_DATA_WRITE;
    if (comparator->traced_size) {
        struct ct_access access = {
            time_ns, comparator->pc, .kinds = is_write ? CT_ACCESS_WRITE : CT_ACCESS_READ,
            /* An access to a part of the variable does not tell the rest. */
            .quality = packet->size == comparator->traced_size ? sample.quality : CT_MISSING
        };
        memcpy(access.bytes, &(uint32_t){ htole32(packet->value) }, sizeof packet->value);
        ct_push(&comparator->accesses, access);
    } else {
        if (!comparator->unnamed.is_declared)
            declare(reader, &comparator->unnamed, &signal, ct_show("comp%d", packet->id));
        sample.field[0] = comparator->address;
        sample.field[1] = is_write;
        sample.place = comparator->pc ? reader->host->place(reader->host, comparator->pc) : 0;
        add(reader, &comparator->unnamed, sample);
    }
    comparator->pc = comparator->address = 0;
}

/* ---- Exceptions ---- */

static struct ct_shown exception_name(uint32_t number)
{
    static const char *const names[FIRST_IRQ] = {
        [1] = "Reset",         [2] = "NMI",        [3] = "HardFault",   [4] = "MemManage",
        [5] = "BusFault",      [6] = "UsageFault", [7] = "SecureFault", [11] = "SVCall",
        [12] = "DebugMonitor", [14] = "PendSV",    [15] = "SysTick",
    };
    return number >= FIRST_IRQ ? ct_show("IRQ%u", number - FIRST_IRQ)
           : names[number]     ? ct_show("%s", names[number])
                               : ct_show("exception%u", number);
}

static void end_handler(struct ct_trace_reader *reader, struct ct_trace_time time)
{
    struct handler handler = reader->handlers.at[--reader->handlers.count];
    double length_ns = time.elapsed_ns - handler.begin_ns;
    if (reader->handlers.count)
        ct_last(&reader->handlers).inner_ns += length_ns;
    add(reader, &reader->exceptions[handler.number],
        (struct ct_sample){ time.ns, .value.i = (int64_t)(length_ns + 0.5),
                            .field[0] = (int64_t)(length_ns - handler.inner_ns + 0.5),
                            .quality = handler.is_exact && time.is_exact ? CT_EXACT : CT_ESTIMATED,
                            .edge = CT_EDGE_END });
}

/* Drops the handlers from this depth in, whose ends will never be known. */
static void abandon_handlers(struct ct_trace_reader *reader, size_t depth, int64_t time_ns)
{
    while (reader->handlers.count > depth)
        add(reader, &reader->exceptions[reader->handlers.at[--reader->handlers.count].number],
            (struct ct_sample){ time_ns, .field[0] = 1, .quality = CT_MISSING });
}

static void put_exception(struct ct_trace_reader *reader, const struct ct_itm_packet *packet,
                          struct ct_trace_time time)
{
    static const struct ct_signal signal = { .name = "swo.exception",
                                             .unit = "ns",
                                             .help = "Time in the handler of an exception",
                                             .fields = { "net_ns" },
                                             .kind = CT_SPAN,
                                             .type = CT_SIGNED };
    uint32_t number = packet->value;
    size_t depth = reader->handlers.count; /* of that exception plus one, or 0 */
    while (depth && reader->handlers.at[depth - 1].number != number)
        depth--;
    time.is_exact &= !packet->is_doubtful;
    if (packet->id == CT_ITM_ENTER && number) {
        if (depth)
            abandon_handlers(reader, depth - 1, time.ns);
        struct spool *spool = &reader->exceptions[number];
        if (!spool->is_declared)
            declare(reader, spool, &signal, exception_name(number));
        ct_push(&reader->handlers, (struct handler){ number, time.is_exact, time.elapsed_ns, 0 });
        add(reader, spool, (struct ct_sample){ time.ns, .edge = CT_EDGE_BEGIN });
    } else if (packet->id == CT_ITM_EXIT && depth) {
        abandon_handlers(reader, depth, time.ns);
        end_handler(reader, time);
    } else if (packet->id == CT_ITM_RETURN) {
        /* Any that are still open lost their exits, which came a moment before this. */
        time.is_exact = false;
        while (reader->handlers.count > depth)
            end_handler(reader, time);
    }
}

/* ---- Counters ---- */

static ct_track_id wraps_track(struct ct_host *host, int bit)
{
    static const char *const names[PERIODS] = { "dwt.cpi", "dwt.exc", "dwt.sleep", "dwt.lsu",
                                                "dwt.fold" };
    static const struct ct_signal periods = { "dwt.periods", NULL,
                                              "Periods of the DWT's cycle timer",
                                              .kind = CT_COUNTER };
    static const struct ct_signal pmu = { "swo.pmu_overflows", NULL,
                                          "Overflows of a PMU counter that were traced",
                                          .kind = CT_COUNTER };
    if (bit >= FIRST_OF_PMU)
        return host->track(host, &pmu, ct_show("counter%d", bit - FIRST_OF_PMU).text, NULL);
    if (bit == PERIODS)
        return host->track(host, &periods, NULL, NULL);
    struct ct_signal total = { names[bit], NULL, "A DWT counter's total, from its wraps",
                               "in steps of 256", .kind = CT_COUNTER };
    return host->track(host, &total, NULL, NULL);
}

static void put_wraps(struct ct_trace_reader *reader, uint32_t bits)
{
    struct ct_host *host = reader->host;
    for (; bits; bits &= bits - 1) {
        int bit = __builtin_ctz(bits);
        struct wraps *wraps = &reader->wraps[bit];
        if (wraps->count++)
            continue;
        wraps->track = wraps_track(host, bit);
        host->emit(host, wraps->track, &(struct ct_sample){ .time_ns = reader->ticked_ns }, 1);
    }
}

void ct_trace_reader_tick(struct ct_trace_reader *reader, int64_t time_ns)
{
    for (size_t bit = 0; bit < WRAP_BITS; bit++) {
        struct ct_sample total = { time_ns,
                                   .value.u = reader->wraps[bit].count * (bit < PERIODS ? 256 : 1),
                                   .quality = reader->has_lost ? CT_ESTIMATED : CT_EXACT };
        reader->host->emit(reader->host, reader->wraps[bit].track, &total, 1);
    }
    ct_pcs_tick(&reader->pcs, time_ns);
    reader->has_lost = false;
    reader->ticked_ns = time_ns;
}

/* ---- The stream ---- */

static void look_for_watches(struct ct_trace_reader *reader)
{
    for (unsigned i = 0; reader->mcu && !reader->knows_watches && i < CT_TRACED_COMPARATORS; i++)
        reader->comparators[i].traced_size = ct_mcu_traced_size(reader->mcu, i);
    reader->knows_watches = true;
}

void ct_trace_reader_lose(struct ct_trace_reader *reader, int64_t time_ns)
{
    look_for_watches(reader);
    reader->has_lost = true;
    ct_each(handler, &reader->handlers)
        handler->is_exact = false;
    for (size_t i = 0; i < CT_TRACED_COMPARATORS; i++) {
        struct comparator *comparator = &reader->comparators[i];
        comparator->pc = comparator->address = 0;
        if (comparator->traced_size)
            ct_push(&comparator->accesses,
                    (struct ct_access){ time_ns, .kinds = CT_ACCESS_LOST, .quality = CT_MISSING });
        else if (comparator->unnamed.track)
            add(reader, &comparator->unnamed, (struct ct_sample){ time_ns, .quality = CT_MISSING });
    }
}

void ct_trace_reader_put(struct ct_trace_reader *reader, const struct ct_itm_packet *packets,
                         size_t count, struct ct_trace_time time)
{
    look_for_watches(reader);
    for (const struct ct_itm_packet *packet = packets; packet < packets + count; packet++) {
        switch (packet->kind) {
        case CT_ITM_PC:
            ct_pcs_put(&reader->pcs, time.ns, packet->value);
            break;
        case CT_ITM_SLEEP:
            ct_pcs_put_sleep(&reader->pcs, time.ns);
            break;
        case CT_ITM_STIMULUS:
            put_stimulus(reader, packet, time.ns);
            break;
        case CT_ITM_EXCEPTION:
            put_exception(reader, packet, time);
            break;
        case CT_ITM_WRAP:
        case CT_ITM_PMU_OVERFLOW:
            /* Junk may have swallowed a wrap, or be passing for one. */
            reader->has_lost |= packet->is_doubtful;
            put_wraps(reader, packet->value << (packet->kind == CT_ITM_WRAP ? 0 : FIRST_OF_PMU));
            break;
        case CT_ITM_DATA_PC:
            reader->comparators[packet->id].pc = packet->value;
            break;
        case CT_ITM_DATA_ADDRESS:
            reader->comparators[packet->id].address = packet->value & 0xffff;
            break;
        case CT_ITM_DATA_READ:
        case CT_ITM_DATA_WRITE:
            put_access(reader, packet, time.ns);
            break;
        case CT_ITM_OVERFLOW:
            ct_trace_reader_lose(reader, time.ns);
            break;
        default:
            break;
        }
    }
}

void ct_trace_reader_flush(struct ct_trace_reader *reader)
{
    ct_each(spool, &reader->filled) {
        reader->host->emit(reader->host, (*spool)->track, (*spool)->samples.at,
                           (*spool)->samples.count);
        (*spool)->samples.count = 0;
    }
    reader->filled.count = 0;
    for (unsigned i = 0; i < CT_TRACED_COMPARATORS; i++) {
        struct comparator *comparator = &reader->comparators[i];
        if (comparator->accesses.count)
            ct_mcu_put_accesses(reader->mcu, i, comparator->accesses.at,
                                comparator->accesses.count);
        comparator->accesses.count = 0;
    }
    reader->knows_watches = false;
    ct_pcs_flush(&reader->pcs);
}

void ct_trace_reader_rest(struct ct_trace_reader *reader)
{
    for (size_t i = 0; i < PORTS; i++)
        if (reader->consoles[i])
            ct_console_flush(reader->consoles[i]);
}
