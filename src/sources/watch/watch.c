#include "sources/watch/watch.h"

struct ct_watch *ct_watch_new(struct ct_host *host, const char *item, struct ct_error *err)
{
    struct ct_spec spec;
    if (!ct_spec_init(&spec, item, err))
        return NULL;
    struct ct_watch *watch = ct_new(struct ct_watch);
    *watch = (struct ct_watch){ host, ct_strdup(item), spec, .waiting_since_ns = host->now_ns };
    return watch;
}

static void free_channels(ct_watch_channels *channels)
{
    ct_each(channel, channels)
        ct_watch_channel_free(*channel);
    ct_vec_free(channels);
}

void ct_watch_free(struct ct_watch *watch)
{
    if (!watch)
        return;
    free_channels(&watch->channels);
    ct_spec_fini(&watch->spec);
    free(watch->item);
    free(watch);
}

static bool make_channels(struct ct_watch *watch, ct_scalars *scalars, ct_watch_channels *channels,
                          struct ct_error *err)
{
    ct_each(scalar, scalars) {
        struct ct_watch_channel *channel =
            ct_watch_channel_new(watch->host, &watch->spec, watch->item, scalar, err);
        if (!channel)
            return false;
        /* A class's member hides its base's. Bases come first. */
        for (size_t i = 0; i < channels->count; i++) {
            if (ct_streq(channels->at[i]->name, channel->name)) {
                ct_watch_channel_free(channels->at[i]);
                ct_erase(channels, i, 1);
            }
        }
        ct_push(channels, channel);
    }
    return true;
}

/* A signal keeps its kind and type for good, so a new program's variable must agree with them. */
static bool adopt(struct ct_watch *watch, ct_watch_channels *channels, struct ct_error *err)
{
    if (!watch->channels.count) {
        watch->channels = *channels;
        *channels = (ct_watch_channels){ 0 };
        return true;
    }
    bool is_same = channels->count == watch->channels.count;
    for (size_t i = 0; i < channels->count && is_same; i++)
        is_same = ct_watch_channel_matches(watch->channels.at[i], channels->at[i]);
    if (!is_same)
        return ct_fail(err, "watch it again under another name=",
                       "the program that now runs gives it another type");
    for (size_t i = 0; i < channels->count; i++) {
        watch->channels.at[i]->scalar.route = channels->at[i]->scalar.route;
        watch->channels.at[i]->scalar.layout = channels->at[i]->scalar.layout;
    }
    return true;
}

enum ct_outcome ct_watch_find(struct ct_watch *watch, struct ct_error *err)
{
    const struct ct_spec *spec = &watch->spec;
    struct ct_query query = {
        .expression = spec->expression,
        .type = spec->type,
        .size = spec->size,
        .enum_name = spec->enum_name,
        .may_download = spec->may_download,
        .names_by_text = spec->as != CT_AS_VALUE && spec->as != CT_AS_COUNTER,
        .is_traced = spec->by == CT_BY_TRACE,
        .is_device = spec->is_device,
    };
    struct ct_found found;
    enum ct_outcome outcome = ct_target_find(watch->host->target, &query, &found, err);
    ct_watch_channels channels = { 0 };
    if (found.scalars.count &&
        !(make_channels(watch, &found.scalars, &channels, err) && adopt(watch, &channels, err)))
        outcome = CT_OUTCOME_FAILED;
    watch->anchor = found.anchor;
    /* A reset that went unnoticed for one sample would count as a wrap. */
    watch->anchor.must_be_sure = spec->as == CT_AS_COUNTER;
    watch->is_stale = false;
    free_channels(&channels);
    ct_scalars_free(&found.scalars);
    return outcome;
}

void ct_watch_declare(struct ct_watch *watch)
{
    ct_each(channel, &watch->channels)
        if (!watch->is_declared)
            ct_watch_channel_declare(*channel);
    watch->is_declared = watch->channels.count > 0;
}

void ct_watch_put_gap(struct ct_watch *watch, int64_t time_ns)
{
    ct_each(channel, &watch->channels)
        ct_watch_channel_lapse(*channel, time_ns);
}

void ct_watch_cut_counters(struct ct_watch *watch, int64_t time_ns)
{
    ct_each(channel, &watch->channels)
        if ((*channel)->as == CT_AS_COUNTER)
            ct_watch_channel_end(*channel, time_ns);
}

void ct_watch_end(struct ct_watch *watch, int64_t time_ns)
{
    ct_each(channel, &watch->channels)
        if (watch->state != CT_WATCH_ENDED && watch->is_declared)
            ct_watch_channel_end(*channel, time_ns);
    watch->state = CT_WATCH_ENDED;
}
