#include "sources/watch/breakdown.h"

#include "base/map.h"
#include "base/units.h"

#include <inttypes.h>

enum {
    /* A program that never writes 0 would otherwise take all our memory. */
    MAX_OPEN_AREAS = 4096
};

struct bin {
    ct_track_id track;
    uint32_t count; /* of its samples in the pool */
};

struct open_area {
    uint32_t tid;
    uint16_t bin;
    bool is_estimated;
    int64_t begin_ns;
    int64_t inner_ns; /* spent in the areas nested in it */
};

struct ct_breakdown {
    const struct ct_watch_channel *channel;
    struct ct_signal signal;
    CT_VEC(struct bin) bins; /* the one past max_states takes every further value */
    struct ct_map bin_numbers;

    CT_VEC(struct open_area) open; /* of all threads, each of which nests its own */

    CT_VEC(uint16_t) pool; /* the bins of the latest samples, as a ring */
    size_t oldest;
    bool has_news;
};

struct ct_breakdown *ct_breakdown_new(const struct ct_watch_channel *channel)
{
    struct ct_breakdown *breakdown = ct_new(struct ct_breakdown);
    breakdown->channel = channel;
    struct ct_signal *signal = &breakdown->signal;
    *signal = channel->signal;
    signal->flags &= ~(uint32_t)(CT_HEX | CT_BINARY);
    signal->fields[1] = NULL;
    if (channel->as == CT_AS_SPAN) {
        signal->kind = CT_SPAN;
        signal->type = CT_SIGNED;
        signal->unit = "ns";
        signal->fields[0] = "net_ns";
    } else {
        signal->type = CT_REAL;
        signal->unit = "%";
        if (signal->high <= signal->low)
            signal->high = 100;
    }
    return breakdown;
}

void ct_breakdown_free(struct ct_breakdown *breakdown)
{
    if (!breakdown)
        return;
    ct_vec_free(&breakdown->bins);
    ct_map_fini(&breakdown->bin_numbers);
    ct_vec_free(&breakdown->open);
    ct_vec_free(&breakdown->pool);
    free(breakdown);
}

static void emit(struct ct_breakdown *breakdown, size_t bin, struct ct_sample sample)
{
    struct ct_host *host = breakdown->channel->host;
    host->emit(host, breakdown->bins.at[bin].track, &sample, 1);
}

static uint16_t bin_of(struct ct_breakdown *breakdown, union ct_value value)
{
    const struct ct_watch_channel *channel = breakdown->channel;
    uint32_t number = ct_map_get(&breakdown->bin_numbers, value.u),
             most = channel->spec->max_states;
    if (number || breakdown->bins.count > most)
        return (uint16_t)(number ? number - 1 : most);

    struct ct_shown digits = channel->signal.flags & CT_HEX   ? ct_show("0x%" PRIx64, value.u)
                             : channel->raw_type == CT_SIGNED ? ct_show("%" PRId64, value.i)
                                                              : ct_show("%" PRIu64, value.u);
    const char *instance =
        breakdown->bins.count == most
            ? "(other)"
            : ct_or(ct_labels_find(&channel->scalar.labels, value.i), digits.text);
    ct_push(
        &breakdown->bins,
        (struct bin){ channel->host->track(channel->host, &breakdown->signal, instance, NULL), 0 });
    ct_map_put(&breakdown->bin_numbers, value.u, (uint32_t)breakdown->bins.count);
    return (uint16_t)(breakdown->bins.count - 1);
}

/* The latest open area of that thread, or NULL. */
static struct open_area *innermost(struct ct_breakdown *breakdown, uint32_t tid)
{
    for (size_t i = breakdown->open.count; i-- > 0;)
        if (breakdown->open.at[i].tid == tid)
            return &breakdown->open.at[i];
    return NULL;
}

/* Ends an area whose true end will never be known. */
static void abandon(struct ct_breakdown *breakdown, const struct open_area *area, int64_t time_ns)
{
    emit(breakdown, area->bin,
         (struct ct_sample){ time_ns, .tid = area->tid, .quality = CT_MISSING,
                             .edge = CT_EDGE_END });
}

static void enter_area(struct ct_breakdown *breakdown, struct ct_sample sample)
{
    if (breakdown->open.count == MAX_OPEN_AREAS) {
        abandon(breakdown, breakdown->open.at, sample.time_ns);
        ct_erase(&breakdown->open, 0, 1);
    }
    uint16_t bin = bin_of(breakdown, sample.value);
    ct_push(&breakdown->open,
            (struct open_area){ sample.tid, bin, sample.quality != CT_EXACT, sample.time_ns, 0 });
    sample.value.i = 0;
    sample.edge = CT_EDGE_BEGIN;
    emit(breakdown, bin, sample);
}

static void leave_area(struct ct_breakdown *breakdown, struct ct_sample sample)
{
    struct open_area *found = innermost(breakdown, sample.tid);
    if (!found)
        return;
    struct open_area area = *found;
    ct_erase(&breakdown->open, found - breakdown->open.at, 1);
    sample.value.i = sample.time_ns - area.begin_ns;
    sample.field[0] = sample.value.i - area.inner_ns;
    sample.edge = CT_EDGE_END;
    if (area.is_estimated)
        sample.quality = CT_ESTIMATED;
    if ((found = innermost(breakdown, sample.tid)))
        found->inner_ns += sample.value.i;
    emit(breakdown, area.bin, sample);
}

static void add_to_pool(struct ct_breakdown *breakdown, union ct_value value)
{
    uint16_t bin = bin_of(breakdown, value);
    breakdown->bins.at[bin].count++;
    breakdown->has_news = true;
    if (breakdown->pool.count < breakdown->channel->spec->pool) {
        ct_push(&breakdown->pool, bin);
        return;
    }
    breakdown->bins.at[breakdown->pool.at[breakdown->oldest]].count--;
    breakdown->pool.at[breakdown->oldest] = bin;
    breakdown->oldest = (breakdown->oldest + 1) % breakdown->pool.count;
}

void ct_breakdown_put(struct ct_breakdown *breakdown, const struct ct_sample *sample)
{
    if (breakdown->channel->as == CT_AS_SHARE)
        add_to_pool(breakdown, sample->value);
    else if (sample->value.u)
        enter_area(breakdown, *sample);
    else
        leave_area(breakdown, *sample);
}

void ct_breakdown_put_gap(struct ct_breakdown *breakdown, const struct ct_sample *gap)
{
    /* Areas that are open when the watch ends stay open: that is how a hang looks. */
    for (size_t i = breakdown->open.count; i-- > 0 && gap->edge != CT_EDGE_GONE;)
        abandon(breakdown, &breakdown->open.at[i], gap->time_ns);
    breakdown->open.count = breakdown->pool.count = breakdown->oldest = 0;

    struct ct_sample sample = *gap;
    for (size_t bin = 0; bin < breakdown->bins.count; bin++) {
        breakdown->bins.at[bin].count = 0;
        emit(breakdown, bin, sample);
        /* Nobody knows whose values were lost, but they must be counted once. */
        sample.field[0] = 0;
    }
}

void ct_breakdown_tick(struct ct_breakdown *breakdown, int64_t time_ns)
{
    for (size_t bin = 0;
         bin < breakdown->bins.count && breakdown->has_news && breakdown->pool.count; bin++) {
        double percent = 100.0 * breakdown->bins.at[bin].count / (double)breakdown->pool.count;
        emit(breakdown, bin, (struct ct_sample){ time_ns, .value.f = percent });
    }
    breakdown->has_news = false;
}
