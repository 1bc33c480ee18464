#include "sources/watch/channel.h"

#include "sources/sources.h"
#include "sources/watch/breakdown.h"
#include "sources/watch/pointers.h"
#include "target/mcu.h"

#include <math.h>

enum {
    BATCH_SIZE = 256
};

static bool override_layout(const struct ct_spec *spec, struct ct_scalar *scalar,
                            struct ct_error *err)
{
    struct ct_number_layout *layout = &scalar->layout;
    if (spec->order != CT_ORDER_NATIVE)
        layout->is_big_endian = spec->order == CT_ORDER_BIG;
    if (spec->bit_width) {
        if (spec->bit_offset + spec->bit_width > ct_layout_bits(layout))
            return ct_reject(err, "bits=OFFSET:WIDTH counts from the least significant bit, 0",
                             "`%s` has only %u bits", scalar->name, ct_layout_bits(layout));
        layout->bit_offset += spec->bit_offset;
        layout->bit_width = spec->bit_width;
        if (!spec->type || layout->encoding != CT_ENCODING_SIGNED)
            layout->encoding = CT_ENCODING_UNSIGNED;
    }
    if (spec->labels.count || (spec->bit_width && !spec->enum_name))
        ct_labels_free(&scalar->labels);
    /* -1 may name the value 255 of a byte, but 256 does not name its 0. */
    ct_each(label, &spec->labels) {
        int64_t wrapped = ct_layout_wrap(layout, (uint64_t)label->value);
        int64_t top = label->value >> (CT_MIN(ct_layout_bits(layout), 64) - 1);
        if (top >= -1 && top <= 1)
            ct_labels_add(&scalar->labels, wrapped, label->text);
    }
    return true;
}

static bool is_scaled(const struct ct_spec *spec)
{
    return spec->scale != 1 || spec->offset != 0;
}

static bool choose_meaning(struct ct_watch_channel *channel, struct ct_error *err)
{
    const struct ct_spec *spec = channel->spec;
    bool is_real = channel->raw_type == CT_REAL;
    channel->as = spec->as;
    bool has_names = channel->scalar.labels.count || channel->scalar.text_size;
    if (spec->as == CT_AS_DEFAULT)
        channel->as = has_names && !is_real && !is_scaled(spec) ? CT_AS_STATE : CT_AS_VALUE;
    if (channel->as < CT_AS_STATE)
        return true;
    if (is_real)
        return ct_reject(err, "use as=value", "`%s` is not a whole number of 64 bits or fewer",
                         channel->scalar.name);
    return !is_scaled(spec) ||
           ct_reject(err, "use as=value", "scale= and offset= apply only to values and counters");
}

static const char *caveat_of(const struct ct_watch_channel *channel)
{
    if (channel->scalar.is_untyped)
        return "no debug information: read as unsigned";
    if (channel->raw_type == CT_REAL && channel->scalar.layout.size > 8)
        return "rounded to a double";
    return NULL;
}

static void describe_signal(struct ct_watch_channel *channel, const char *item)
{
    const struct ct_spec *spec = channel->spec;
    struct ct_signal *signal = &channel->signal;
    bool is_address = channel->scalar.is_pointer && !spec->has_format && !spec->bit_width;
    *signal = (struct ct_signal){
        .name = channel->name,
        .unit = spec->unit,
        .help = ct_or(spec->help, channel->scalar.type_name),
        .caveat = caveat_of(channel),
        .item = item,
        .fields = { NULL, spec->access == CT_ON_ANY ? "is_write" : NULL },
        .kind = CT_GAUGE,
        .type = is_scaled(spec) ? CT_REAL : channel->raw_type,
        .flags = spec->flags | CT_PINNED | (spec->by == CT_BY_SAMPLE ? CT_SAMPLED : 0) |
                 (is_address ? CT_HEX : 0),
        .max_states = spec->max_states,
        .low = spec->low,
        .high = spec->high,
    };
    if (spec->by == CT_BY_TRACE || spec->drops_repeats)
        signal->flags |= CT_TRACED;
    channel->is_plain = !is_scaled(spec) && channel->as != CT_AS_COUNTER;
    channel->names_pointers =
        channel->scalar.is_pointer && !spec->bit_width && channel->as >= CT_AS_STATE;
    if (channel->as == CT_AS_STATE)
        signal->kind = CT_STATE;
    if (channel->as == CT_AS_COUNTER) {
        /* Nothing counts to 2^64, so there a fall is a reset. */
        unsigned bits = ct_layout_bits(&channel->scalar.layout);
        signal->kind = CT_COUNTER;
        signal->bits = signal->type != CT_REAL && bits < 64 ? bits : 0;
        signal->type = CT_UNSIGNED;
        channel->may_restart =
            bits == 32 && channel->raw_type != CT_REAL && ct_mcu_of(channel->host->target);
    }
}

struct ct_watch_channel *ct_watch_channel_new(struct ct_host *host, const struct ct_spec *spec,
                                              const char *item, struct ct_scalar *scalar,
                                              struct ct_error *err)
{
    struct ct_watch_channel *channel = ct_new(struct ct_watch_channel);
    *channel = (struct ct_watch_channel){ host, spec, *scalar, .latest_ns = 0 };
    *scalar = (struct ct_scalar){ 0 };

    /* name= replaces the expression. Of a range, the part from its first index on is kept. */
    const char *name = channel->scalar.name, *range = strstr(spec->expression, "..");
    while (range && range > spec->expression && *range != '[')
        range--;
    size_t replaced = range ? (size_t)(range - spec->expression) : strlen(spec->expression);
    channel->name = ct_format("var.%s%s", ct_or(spec->name, ""),
                              name + (spec->name ? CT_MIN(replaced, strlen(name)) : 0));

    bool is_good = override_layout(spec, &channel->scalar, err);
    channel->raw_type = ct_layout_type(&channel->scalar.layout);
    if (!is_good || !choose_meaning(channel, err)) {
        ct_watch_channel_free(channel);
        return NULL;
    }
    describe_signal(channel, item);
    return channel;
}

void ct_watch_channel_free(struct ct_watch_channel *channel)
{
    if (!channel)
        return;
    ct_scalar_fini(&channel->scalar);
    ct_breakdown_free(channel->breakdown);
    ct_map_fini(&channel->named);
    ct_vec_free(&channel->batch);
    free(channel->name);
    free(channel);
}

void ct_watch_channel_declare(struct ct_watch_channel *channel)
{
    struct ct_host *host = channel->host;
    channel->is_kept = ct_signal_is_enabled(host, channel->signal.name);
    if (channel->as == CT_AS_SPAN || channel->as == CT_AS_SHARE) {
        channel->breakdown = ct_breakdown_new(channel);
        return;
    }
    channel->track = host->track(host, &channel->signal, NULL, NULL);
    ct_each(label, &channel->scalar.labels)
        if (channel->track && channel->is_plain)
            host->label(host, channel->track, label->value, label->text);
}

bool ct_watch_channel_matches(const struct ct_watch_channel *channel,
                              const struct ct_watch_channel *other)
{
    return ct_streq(channel->name, other->name) && channel->as == other->as &&
           channel->raw_type == other->raw_type && channel->signal.bits == other->signal.bits;
}

void ct_watch_channel_flush(struct ct_watch_channel *channel)
{
    if (channel->batch.count)
        channel->host->emit(channel->host, channel->track, channel->batch.at, channel->batch.count);
    channel->batch.count = 0;
}

static void add_sample(struct ct_watch_channel *channel, const struct ct_sample *sample)
{
    if (channel->batch.count == BATCH_SIZE)
        ct_watch_channel_flush(channel);
    ct_reserve(&channel->batch, 1);
    channel->batch.at[channel->batch.count++] = *sample;
}

static double as_real(enum ct_type type, union ct_value value)
{
    return type == CT_REAL ? value.f : type == CT_SIGNED ? (double)value.i : (double)value.u;
}

static union ct_value convert(struct ct_watch_channel *channel, union ct_value raw)
{
    const struct ct_spec *spec = channel->spec;
    if (channel->as != CT_AS_COUNTER)
        return (union ct_value){ .f =
                                     as_real(channel->raw_type, raw) * spec->scale + spec->offset };

    uint64_t mask = ct_low_bits(ct_layout_bits(&channel->scalar.layout));
    if (channel->raw_type != CT_REAL && spec->scale == 1)
        return (union ct_value){ .u = raw.u & mask };
    bool wraps = mask != UINT64_MAX && channel->has_previous;
    channel->total = wraps ? channel->total + ((raw.u - channel->previous.u) & mask) : raw.u & mask;
    double total = (channel->raw_type == CT_REAL ? raw.f : (double)channel->total) * spec->scale;
    return (union ct_value){ .u = total > 0 && total < 0x1p64 ? (uint64_t)round(total) : 0 };
}

void ct_watch_channel_put(struct ct_watch_channel *channel, const uint8_t *bytes,
                          struct ct_sample sample)
{
    union ct_value raw = ct_layout_decode(&channel->scalar.layout, bytes);
    if (channel->spec->drops_repeats && channel->has_previous && raw.u == channel->previous.u)
        return;
    if (channel->may_restart && channel->has_previous &&
        (uint32_t)(raw.u - channel->previous.u) > INT32_MAX)
        ct_watch_channel_end(channel, sample.time_ns);
    sample.time_ns = channel->latest_ns = CT_MAX(sample.time_ns, channel->latest_ns);
    sample.value = channel->is_plain ? raw : convert(channel, raw);
    if (channel->names_pointers)
        ct_watch_channel_name_pointer(channel, raw.u);
    channel->previous = raw;
    channel->has_previous = true;
    channel->is_in_gap = false;
    if (channel->breakdown)
        ct_breakdown_put(channel->breakdown, &sample);
    else
        add_sample(channel, &sample);
}

void ct_watch_channel_put_all(struct ct_watch_channel *channel, const uint8_t *bytes, size_t stride,
                              struct ct_sample *samples, size_t count)
{
    if (!channel->is_plain || channel->breakdown || channel->spec->drops_repeats ||
        channel->names_pointers) {
        for (size_t i = 0; i < count; i++)
            ct_watch_channel_put(channel, bytes + i * stride, samples[i]);
        return;
    }
    ct_watch_channel_flush(channel);
    ct_layout_decode_all(&channel->scalar.layout, bytes, stride, samples, count);
    channel->host->emit(channel->host, channel->track, samples, count);
    channel->latest_ns = samples[count - 1].time_ns;
    channel->is_in_gap = false;
}

void ct_watch_channel_put_gap(struct ct_watch_channel *channel, struct ct_sample sample)
{
    /* An access is worth recording even without its value. */
    if (channel->is_in_gap && !sample.field[0] && !sample.tid && !sample.edge)
        return;
    sample.time_ns = channel->latest_ns = CT_MAX(sample.time_ns, channel->latest_ns);
    sample.quality = CT_MISSING;
    channel->has_previous = false;
    channel->is_in_gap = true;
    if (channel->breakdown)
        ct_breakdown_put_gap(channel->breakdown, &sample);
    else
        add_sample(channel, &sample);
}

void ct_watch_channel_lapse(struct ct_watch_channel *channel, int64_t time_ns)
{
    ct_watch_channel_put_gap(channel, (struct ct_sample){ .time_ns = time_ns });
    ct_watch_channel_flush(channel);
}

void ct_watch_channel_tick(struct ct_watch_channel *channel)
{
    if (channel->breakdown && !channel->is_in_gap)
        ct_breakdown_tick(channel->breakdown, channel->latest_ns);
}

void ct_watch_channel_end(struct ct_watch_channel *channel, int64_t time_ns)
{
    ct_watch_channel_tick(channel);
    ct_watch_channel_put_gap(channel,
                             (struct ct_sample){ .time_ns = time_ns, .edge = CT_EDGE_GONE });
    ct_watch_channel_flush(channel);
}
