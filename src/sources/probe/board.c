#include "sources/probe/board.h"

#include <math.h>

enum {
    MOST_SIGNALS = 16384,
    MOST_LABELS = 1024,
    NO_SIGNAL = MOST_SIGNALS + 1,
};

static const struct ct_signal kinds[] = {
    [CT_RECORD_REAL] = { .kind = CT_GAUGE, .type = CT_REAL, .flags = CT_TRACED, .help = "A value" },
    [CT_RECORD_INTEGER] = { .kind = CT_GAUGE,
                            .type = CT_SIGNED,
                            .flags = CT_TRACED,
                            .help = "An integer" },
    [CT_RECORD_STATE] = { .kind = CT_STATE, .type = CT_SIGNED, .help = "A state" },
    [CT_RECORD_MARK] = { .kind = CT_EVENT, .help = "A mark" },
    [CT_RECORD_BEGIN] = { .kind = CT_SPAN, .help = "A span", .fields = { "bytes", "items" } },
    [CT_RECORD_TOTAL] = { .kind = CT_COUNTER, .help = "A counter" },
};

void ct_board_fini(struct ct_board *board)
{
    ct_each(signal, &board->signals) {
        free(signal->name);
        ct_map_fini(&signal->labelled);
    }
    ct_vec_free(&board->signals);
    ct_map_fini(&board->by_name);
}

/* ---- Signals ---- */

/* It has been 0 since we attached, but a sample from over a second ago would come too late. */
static void start_total(struct ct_board *board, struct ct_probe_total *total, ct_track_id track)
{
    *total = (struct ct_probe_total){ track, .declared = true, .emitted_ns = board->previous_ns };
    struct ct_sample zeros[] = { { .time_ns =
                                       CT_MAX(board->opened_ns, board->previous_ns - CT_SECOND) },
                                 { .time_ns = board->previous_ns } };
    board->host->emit(board->host, track, zeros, zeros[0].time_ns < zeros[1].time_ns ? 2 : 1);
}

/* The index plus one of the signal with this name, or NO_SIGNAL. */
static uint32_t declare(struct ct_board *board, const char *name, const char *unit,
                        enum ct_record_type type)
{
    struct ct_host *host = board->host;
    uint32_t known = ct_map_get(&board->by_name, ct_hash(0, name));
    if (known && board->signals.at[known - 1].type != type) {
        struct ct_error err;
        ct_fail(&err, "give each a name of its own",
                "the program uses %s for two kinds of probe, and only the first is shown", name);
        host->problem(host, name, &err);
        return NO_SIGNAL;
    }
    if (known || board->signals.count == MOST_SIGNALS)
        return known ? known : NO_SIGNAL;
    struct ct_signal declared = kinds[type];
    declared.name = name;
    declared.unit = *unit ? unit : NULL;
    struct ct_probe_signal *signal =
        ct_push(&board->signals,
                (struct ct_probe_signal){ .name = ct_strdup(name),
                                          .type = type,
                                          .track = host->track(host, &declared, NULL, NULL),
                                          .last_ns = board->previous_ns });
    if (type == CT_RECORD_TOTAL)
        start_total(board, &signal->count, signal->track);
    ct_map_put(&board->by_name, ct_hash(0, name), (uint32_t)board->signals.count);
    return (uint32_t)board->signals.count;
}

static struct ct_probe_signal *known_signal(const struct ct_board *board,
                                            const struct ct_channel_name *name)
{
    return name->signal && name->signal != NO_SIGNAL ? &board->signals.at[name->signal - 1] : NULL;
}

/* NULL if the name cannot be shown. The pointer lasts until the next call. */
static struct ct_probe_signal *signal_of(struct ct_board *board, struct ct_channel *channel,
                                         uint32_t id)
{
    struct ct_channel_name *name = &channel->names.at[id];
    if (name->signal || !name->type)
        return known_signal(board, name);
    if (name->type >= CT_COUNT(kinds) || !kinds[name->type].help) {
        channel->damaged = true;
        return NULL;
    }
    struct ct_region_name text;
    ct_channel_describe(channel, id, &text);
    char *full = ct_format("probe.%s", text.name);
    name->signal = declare(board, full, text.unit, (enum ct_record_type)name->type);
    free(full);
    struct ct_probe_signal *signal = known_signal(board, name);
    if (signal)
        signal->users++;
    return signal;
}

/* A thread that is preempted between its clock and its ring comes after others that were later. */
static void emit(struct ct_board *board, struct ct_probe_signal *signal, struct ct_sample sample)
{
    signal->last_ns = sample.time_ns = CT_MAX(sample.time_ns, signal->last_ns);
    board->host->emit(board->host, signal->track, &sample, 1);
}

/* ---- Totals ---- */

static void emit_total(struct ct_board *board, struct ct_probe_total *total, int64_t time_ns)
{
    if (!total->declared ||
        (total->value == total->emitted && time_ns - total->emitted_ns < board->host->interval_ns))
        return;
    total->emitted = total->value;
    total->emitted_ns = CT_MAX(time_ns, total->emitted_ns);
    struct ct_sample sample = { .time_ns = total->emitted_ns, .value.u = total->value };
    board->host->emit(board->host, total->track, &sample, 1);
}

void ct_board_emit_totals(struct ct_board *board, int64_t now_ns)
{
    ct_each(signal, &board->signals) {
        emit_total(board, &signal->count, now_ns);
        emit_total(board, &signal->bytes, now_ns);
        emit_total(board, &signal->items, now_ns);
    }
}

/* What spans carry is also a counter, whose rate is their throughput. */
static void add_carried(struct ct_board *board, const struct ct_probe_signal *signal,
                        struct ct_probe_total *total, const char *what, uint64_t amount)
{
    if (amount && !total->declared) {
        char *name = ct_format("%s.%s", signal->name, what);
        struct ct_signal declared = { .name = name,
                                      .unit = ct_streq(what, "bytes") ? "B" : NULL,
                                      .help = "What the spans carried",
                                      .kind = CT_COUNTER };
        start_total(board, total, board->host->track(board->host, &declared, NULL, NULL));
        free(name);
    }
    total->value += amount;
}

static void raise_count(struct ct_probe_signal *signal, struct ct_channel_name *name, uint64_t to)
{
    if ((int64_t)(to - name->total) > 0) {
        signal->count.value += to - name->total;
        name->total = to;
    }
}

void ct_board_read_totals(struct ct_channel *channel)
{
    uint32_t used = channel->region->names_used;
    ct_extend(&channel->names, CT_MIN(used, CT_REGION_NAMES));
    for (size_t id = 1; id < channel->names.count; id++)
        channel->names.at[id].polled_total = channel->region->names[id].total;
}

void ct_board_take_totals(struct ct_board *board, struct ct_channel *channel, int64_t now_ns)
{
    for (uint32_t id = 0; id < channel->names.count; id++) {
        struct ct_channel_name *name = &channel->names.at[id];
        uint64_t lost = channel->region->names[id].lost - name->lost;
        name->lost += lost;
        lost = CT_MIN(lost, UINT64_C(1) << 40); /* more is damage, and could overflow a sum */
        if (!lost && name->type != CT_RECORD_TOTAL)
            continue;
        struct ct_probe_signal *signal = signal_of(board, channel, id);
        if (!signal) {
            board->lost_unnamed += lost;
        } else if (signal->type == CT_RECORD_TOTAL) {
            raise_count(signal, name, name->polled_total);
        } else {
            board->lost += lost;
            emit(board, signal,
                 (struct ct_sample){
                     .time_ns = now_ns, .quality = CT_MISSING, .field[0] = (int64_t)lost });
        }
    }
}

/* ---- Entries ---- */

static void label_state(struct ct_board *board, struct ct_probe_signal *signal,
                        const struct ct_ring_entry *entry)
{
    if (!*entry->text || signal->labelled.count >= MOST_LABELS ||
        ct_map_get(&signal->labelled, entry->payload))
        return;
    ct_map_put(&signal->labelled, entry->payload, 1);
    board->host->label(board->host, signal->track, (int64_t)entry->payload, entry->text);
}

static void end_span(struct ct_board *board, struct ct_probe_signal *signal,
                     const struct ct_ring_entry *entry, struct ct_sample sample)
{
    /* Its beginning went to an earlier dashboard. */
    if (!signal->open_spans)
        return;
    signal->open_spans--;
    sample.edge = CT_EDGE_END;
    sample.field[0] = (int64_t)entry->bytes;
    sample.field[1] = (int64_t)entry->items;
    emit(board, signal, sample);
    add_carried(board, signal, &signal->bytes, "bytes", entry->bytes);
    add_carried(board, signal, &signal->items, "items", entry->items);
}

static void take_snapshot(struct ct_board *board, const struct ct_ring_cursor *cursor)
{
    const char *name = cursor->entry.text;
    ct_board_emit_totals(board, cursor->time_ns);
    board->host->snapshot(board->host, *name ? name : NULL, cursor->time_ns);
}

void ct_board_take_entry(struct ct_board *board, const struct ct_ring_cursor *cursor,
                         int64_t length_ns)
{
    struct ct_channel *channel = cursor->channel;
    const struct ct_ring_entry *entry = &cursor->entry;
    enum ct_record_type type = ct_stamp_type(entry->stamp);
    uint32_t id = ct_stamp_id(entry->stamp);
    if (type == CT_RECORD_SNAPSHOT && id == 0) {
        take_snapshot(board, cursor);
        return;
    }
    if (!id || id >= channel->names.count ||
        channel->names.at[id].type != (type == CT_RECORD_END ? CT_RECORD_BEGIN : type)) {
        channel->damaged = true;
        return;
    }
    struct ct_probe_signal *signal = signal_of(board, channel, id);
    if (!signal)
        return;
    struct ct_sample sample = { .time_ns = cursor->time_ns,
                                .value.u = entry->payload,
                                .tid = cursor->tid };
    switch (type) {
    case CT_RECORD_TOTAL:
        raise_count(signal, &channel->names.at[id], entry->payload);
        return;
    case CT_RECORD_END:
        sample.value.i = length_ns;
        end_span(board, signal, entry, sample);
        return;
    case CT_RECORD_BEGIN:
        signal->open_spans++;
        sample.edge = CT_EDGE_BEGIN;
        break;
    case CT_RECORD_STATE:
        label_state(board, signal, entry);
        break;
    case CT_RECORD_MARK:
        sample.text = *entry->text ? entry->text : NULL;
        break;
    case CT_RECORD_REAL:
        sample.quality = isfinite(sample.value.f) ? CT_EXACT : CT_MISSING;
        break;
    default:
        break;
    }
    emit(board, signal, sample);
}

void ct_board_note_gap(struct ct_board *board, const struct ct_channel *channel)
{
    ct_each(name, &channel->names) {
        struct ct_probe_signal *signal = known_signal(board, name);
        if (signal && signal->type != CT_RECORD_TOTAL)
            emit(board, signal, (struct ct_sample){ .quality = CT_MISSING });
    }
}

void ct_board_release(struct ct_board *board, const struct ct_channel *channel)
{
    ct_each(name, &channel->names) {
        struct ct_probe_signal *signal = known_signal(board, name);
        if (!signal || --signal->users || signal->type == CT_RECORD_TOTAL)
            continue;
        signal->open_spans = 0;
        emit(board, signal,
             (struct ct_sample){
                 .time_ns = board->host->now_ns, .quality = CT_MISSING, .edge = CT_EDGE_GONE });
    }
}
