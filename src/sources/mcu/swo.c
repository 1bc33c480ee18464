/*
 * The SWO source: bytes, then frames, then packets, then their times.
 *
 * A timestamp comes after the packets that it dates, and gives the ticks since the one before.
 * Without timestamps, packets are spaced by their length. On a live link the time is also held
 * close behind the bytes' arrival, since the core's clock drifts, sleeps and starts again.
 */
#include "base/clock.h"
#include "base/units.h"
#include "sources/mcu/inflow.h"
#include "sources/mcu/mcu.h"
#include "sources/mcu/neuralspot.h"
#include "sources/mcu/tpiu.h"
#include "sources/mcu/trace_reader.h"
#include "sources/sources.h"

#include <ctype.h>

#define LONGEST_LAG_NS (300 * CT_MS)
/* Bounds what damaged timestamps can do to the time axis. */
#define LONGEST_TRACE_NS (3650 * 86400e9)

enum {
    MOST_UNDATED = 64, /* packets in a row, after which no timestamp is waited for */
};

enum total {
    BYTES,
    OVERFLOWS,
    JUNK,
    TOTALS
};

static const struct ct_signal total_signals[TOTALS] = {
    [BYTES] = { "swo.bytes", "B", "Trace that has come in", .kind = CT_COUNTER },
    [OVERFLOWS] = { "swo.overflows", NULL, "Times the core dropped trace", .kind = CT_COUNTER },
    [JUNK] = { "swo.junk", "B", "Trace that could not be decoded", .kind = CT_COUNTER },
};

struct ct_self {
    struct ct_inflow inflow;
    struct ct_tpiu tpiu;
    ct_bytes unframed;
    struct ct_itm itm;
    ct_itm_packets packets; /* that wait for their time */
    struct ct_trace_reader *reader;
    bool wants_exceptions;
    uint32_t armed_epoch;

    bool has_clock, lacks_timestamps, has_global_times;
    bool has_told_of_times, has_told_of_overflow, has_told_of_junk;
    double ns_per_tick, ns_per_byte;
    int64_t start_ns;
    double now_ns, earliest_ns, latest_ns, elapsed_ns; /* the first three count from start_ns */
    uint64_t ticks;
    int64_t first_tick_ns; /* when the first timestamp arrived */

    ct_track_id tracks[TOTALS];
    uint64_t totals[TOTALS];
    int64_t tick_due_ns;
};

/* ---- Time ---- */

static int64_t present_ns(const struct ct_self *self)
{
    return self->start_ns + (int64_t)self->now_ns;
}

static void tick(struct ct_self *self)
{
    struct ct_host *host = self->inflow.host;
    int64_t time_ns = present_ns(self);
    self->totals[JUNK] = self->itm.junk;
    for (size_t i = 0; i < TOTALS; i++)
        host->emit(host, self->tracks[i],
                   &(struct ct_sample){ time_ns, .value.u = self->totals[i] }, 1);
    ct_trace_reader_tick(self->reader, time_ns);
    self->tick_due_ns = time_ns + host->interval_ns;
}

static void advance(struct ct_self *self, double ns)
{
    self->elapsed_ns += ns;
    self->now_ns = CT_CLAMP(self->now_ns + ns, self->earliest_ns, self->latest_ns);
}

static void deliver(struct ct_self *self, const struct ct_itm_packet *first,
                    const struct ct_itm_packet *end, bool is_exact)
{
    struct ct_trace_time time = { present_ns(self), self->elapsed_ns, is_exact };
    ct_trace_reader_put(self->reader, first, (size_t)(end - first), time);
    if (time.ns >= self->tick_due_ns)
        tick(self);
}

static void deliver_undated(struct ct_self *self, const struct ct_itm_packet *first,
                            const struct ct_itm_packet *end)
{
    for (const struct ct_itm_packet *packet = first; packet < end; packet++) {
        advance(self, self->lacks_timestamps ? (packet->size + 1) * self->ns_per_byte : 0);
        deliver(self, packet, packet + 1, false);
    }
}

/* So many were waiting already. */
static void date_packets(struct ct_self *self, size_t waiting)
{
    const struct ct_itm_packet *first = self->packets.at, *end = first + self->packets.count;
    for (const struct ct_itm_packet *packet = first + waiting; packet < end; packet++) {
        self->totals[OVERFLOWS] += packet->kind == CT_ITM_OVERFLOW;
        self->has_global_times |= packet->kind == CT_ITM_GLOBAL_TIME && !packet->is_doubtful;
        if (packet->kind == CT_ITM_TIMESTAMP) {
            self->lacks_timestamps = false;
            self->ticks += packet->value;
            advance(self, packet->value * self->ns_per_tick);
            deliver(self, first, packet, self->has_clock && !packet->id && !packet->is_doubtful);
            first = packet + 1;
        } else if (packet - first >= MOST_UNDATED) {
            self->lacks_timestamps = true;
            deliver_undated(self, first, packet + 1);
            first = packet + 1;
        }
    }
    ct_erase(&self->packets, 0, (size_t)(first - self->packets.at));
}

static void stop_waiting(struct ct_self *self)
{
    if (self->packets.count)
        deliver_undated(self, self->packets.at, self->packets.at + self->packets.count);
    self->packets.count = 0;
}

/* Says where the bytes that come next may fall on the time axis. */
static void frame_time(struct ct_self *self, int64_t from_ns, int64_t to_ns)
{
    if (!self->start_ns) {
        self->start_ns = from_ns;
        tick(self);
    }
    if (self->inflow.shape == CT_INFLOW_CAPTURE)
        return;
    self->earliest_ns =
        (double)((self->lacks_timestamps ? from_ns : to_ns - LONGEST_LAG_NS) - self->start_ns);
    self->latest_ns = (double)(to_ns - self->start_ns);
    advance(self, 0);
}

/* With no clock given, a live link shows how fast it ticks. */
static void measure_clock(struct ct_self *self, int64_t arrival_ns)
{
    if (self->has_clock || self->inflow.shape == CT_INFLOW_CAPTURE || !self->ticks)
        return;
    if (!self->first_tick_ns) {
        self->first_tick_ns = arrival_ns;
        self->ticks = 1;
    } else if (arrival_ns - self->first_tick_ns > LONGEST_LAG_NS) {
        self->ns_per_tick = (double)(arrival_ns - self->first_tick_ns) / (double)self->ticks;
    }
}

/* ---- What the user is told ---- */

static void tell_of_times(struct ct_self *self)
{
    bool is_capture = self->inflow.shape == CT_INFLOW_CAPTURE;
    struct ct_error err;
    if (self->has_told_of_times || !(self->lacks_timestamps || (self->ticks && !self->has_clock)))
        return;
    if (self->lacks_timestamps)
        ct_fail(&err, "set bit 1 of ITM_TCR", "the trace has %s, so times are those %s",
                self->has_global_times ? "only global timestamps, which are not read"
                                       : "no timestamps",
                is_capture ? ct_show("of a full link at %d baud", (int)self->inflow.baud).text
                           : "of arrival");
    else
        ct_fail(&err, "give it with clock=HZ", "the timestamps' clock is unknown, so %s",
                is_capture ? "a tick is shown as a nanosecond" : "it is estimated");
    self->inflow.host->problem(self->inflow.host, "times", &err);
    self->has_told_of_times = true;
}

static void tell_of_losses(struct ct_self *self)
{
    struct ct_host *host = self->inflow.host;
    struct ct_error err;
    if (self->totals[OVERFLOWS] && !self->has_told_of_overflow) {
        ct_fail(&err, "raise the SWO speed, or trace less",
                "the core dropped trace, so counts are too low; swo.overflows says how often");
        host->problem(host, "overflow", &err);
        self->has_told_of_overflow = true;
    }
    bool is_mostly_junk = self->itm.junk > self->totals[BYTES] / 16 + 16;
    if (is_mostly_junk != self->has_told_of_junk) {
        ct_fail(&err, "check the speed, and give tpiu=ID if the formatter is on",
                "much of the trace cannot be decoded, and the rest is doubtful");
        host->problem(host, "junk", is_mostly_junk ? &err : NULL);
        self->has_told_of_junk = is_mostly_junk;
    }
}

/* ---- Bytes ---- */

static void take_chunk(struct ct_inflow *inflow, const struct ct_chunk *chunk)
{
    struct ct_self *self = inflow->host->self;
    const uint8_t *bytes = chunk->bytes;
    size_t count = chunk->count;
    frame_time(self, chunk->from_ns, chunk->to_ns);
    self->totals[BYTES] += count;
    if (self->tpiu.wanted) {
        self->unframed.count = 0;
        ct_tpiu_decode(&self->tpiu, bytes, count, &self->unframed);
        bytes = self->unframed.at;
        count = self->unframed.count;
    }
    self->ns_per_byte = (double)(chunk->to_ns - chunk->from_ns) / (double)CT_MAX(count, 1);
    size_t waiting = self->packets.count;
    ct_itm_decode(&self->itm, bytes, count, &self->packets);
    date_packets(self, waiting);
    if (self->lacks_timestamps && inflow->shape != CT_INFLOW_CAPTURE)
        stop_waiting(self);
    ct_trace_reader_flush(self->reader);
    measure_clock(self, chunk->to_ns);
    tell_of_times(self);
}

static void rest(struct ct_inflow *inflow, enum ct_pause pause)
{
    struct ct_self *self = inflow->host->self;
    bool is_cut = pause != CT_PAUSE_QUIET;
    if (!self->start_ns)
        return;
    self->lacks_timestamps |= self->packets.count && !self->ticks;
    stop_waiting(self);
    frame_time(self, inflow->read_ns, inflow->read_ns);
    ct_trace_reader_rest(self->reader);
    if (is_cut) {
        ct_itm_break(&self->itm);
        self->tpiu = (struct ct_tpiu){ .wanted = self->tpiu.wanted };
        self->now_ns++;
    }
    if (is_cut || present_ns(self) >= self->tick_due_ns)
        tick(self);
    if (pause == CT_PAUSE_BROKEN)
        ct_trace_reader_lose(self->reader, present_ns(self));
    ct_trace_reader_flush(self->reader);
    tell_of_times(self);
}

/* ---- The source ---- */

/* "96000000", "96M", "96MHz", "32.768kHz". No text is 0. */
static bool parse_clock(const char *text, double *hz, struct ct_error *err)
{
    char *end;
    *hz = strtod(ct_or(text, ""), &end);
    int prefix = tolower((uint8_t)*end);
    double scale = prefix == 'k' ? 1e3 : prefix == 'm' ? 1e6 : prefix == 'g' ? 1e9 : 1;
    *hz *= scale;
    end += scale > 1;
    return !text || ((!*end || strcasecmp(end, "Hz") == 0) && *hz >= 1e3 && *hz <= 1e10) ||
           ct_reject(err, "write it as 96000000 or 96MHz",
                     "clock: `%s` is not from 1 kHz to 10 GHz", text);
}

bool ct_swo_configure(const ct_strings *given, struct ct_mcu_options *options, struct ct_error *err)
{
    options->has_swo = true;
    return parse_clock(ct_strings_value(given, "clock"), &options->clock_hz, err);
}

static bool read_options(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    const char *tpiu = host->option(host, "tpiu");
    int64_t id = 0;
    double hz;
    if (!parse_clock(host->option(host, "clock"), &hz, err))
        return false;
    self->has_clock = hz > 0;
    self->ns_per_tick = self->has_clock ? 1e9 / hz : 1;
    if (tpiu && !ct_parse_integer(tpiu, 1, CT_TPIU_LAST_ID, &id, err))
        return ct_error_within(err, "tpiu");
    self->tpiu.wanted = (uint8_t)id;
    if (!ct_parse_switch("exceptions", host->option(host, "exceptions"), &self->wants_exceptions,
                         err))
        return false;

    const char *list = ct_or(host->option(host, "text"), "0");
    char *text = ct_strndup(list + (*list == '['), strcspn(list + (*list == '['), "]"));
    ct_ids ports = { 0 };
    if (ct_streq(text, "none") || ct_parse_cpus(text, &ports, err))
        self->reader = ct_trace_reader_new(host, &ports, err);
    else
        ct_reject(err, "write text=0, text=[0,2-3] or text=none", "`%s` is not a list of ports",
                  list);
    ct_vec_free(&ports);
    free(text);
    return self->reader;
}

static void free_self(struct ct_self *self)
{
    ct_trace_reader_free(self->reader);
    ct_itm_fini(&self->itm);
    ct_vec_free(&self->packets);
    ct_vec_free(&self->unframed);
    free(self);
}

static bool open_source(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->inflow = (struct ct_inflow){ take_chunk, rest, .baud = 1000000 };
    self->latest_ns = LONGEST_TRACE_NS;
    if (!read_options(host, err) || !ct_inflow_open(&self->inflow, host, err)) {
        free_self(self);
        return false;
    }
    for (size_t i = 0; i < TOTALS; i++)
        self->tracks[i] = host->track(host, &total_signals[i], NULL, NULL);
    return true;
}

static bool poll_source(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    struct ct_mcu *mcu = ct_mcu_of(host->target);
    if (self->wants_exceptions && mcu && ct_mcu_is_renewed(mcu, &self->armed_epoch)) {
        bool is_on = ct_mcu_claim_trace(mcu, self, CT_DWT_EXCTRCENA, CT_DWT_EXCTRCENA, err);
        host->problem(host, "exceptions", is_on ? NULL : err);
    }
    bool is_flowing = ct_inflow_poll(&self->inflow, err);
    tell_of_losses(self);
    return is_flowing;
}

static void close_source(struct ct_host *host)
{
    struct ct_mcu *mcu = ct_mcu_of(host->target);
    if (mcu)
        ct_mcu_release(mcu, host->self);
    ct_inflow_close(&host->self->inflow);
    free_self(host->self);
}

const struct ct_source ct_swo_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "swo",
    .help = "A Cortex-M core's trace: values, PC samples, exceptions, counters and text",
    .flags = CT_SOURCE_BUFFERED | CT_SOURCE_FROM_START | CT_SOURCE_RUNS_AHEAD,
    .options =
        (const struct ct_option[]){
            CT_INFLOW_OPTIONS,
            { "clock", "how fast timestamps tick, usually the core's clock: 96MHz" },
            { "tpiu", "the ITM's source ID, often 1, if the formatter is on" },
            { "text", "the stimulus ports that carry text and not values (0)" },
            { "exceptions", "yes switches on exception trace, through the debug server" },
            CT_NEURALSPOT_OPTION,
            { NULL, NULL } },
    .open = open_source,
    .poll = poll_source,
    .close = close_source,
};
