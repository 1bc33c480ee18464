#include "support/rig.h"

#include "base/clock.h"

#include <criterion/criterion.h>
#include <inttypes.h>

static struct rig *rig_of(struct ct_host *host)
{
    return ct_container_of(host, struct rig, host);
}

static const char *keep(struct rig *rig, const char *text)
{
    return text ? *ct_push(&rig->texts, ct_strdup(text)) : NULL;
}

static ct_track_id find_track(const struct rig *rig, const char *name, const char *instance)
{
    for (size_t i = 0; i < rig->tracks.count; i++)
        if (ct_streq(rig->tracks.at[i]->signal.name, name) &&
            ct_streq(rig->tracks.at[i]->instance, ct_or(instance, "all")))
            return (ct_track_id)i + 1;
    return 0;
}

static enum ct_stage stage(struct ct_host *host)
{
    return rig_of(host)->stage;
}

static const char *option(struct ct_host *host, const char *key)
{
    ct_each(pair, &rig_of(host)->options)
        if (ct_starts_with(*pair, key) && (*pair)[strlen(key)] == '=')
            return *pair + strlen(key) + 1;
    return NULL;
}

static ct_track_id track(struct ct_host *host, const struct ct_signal *signal, const char *instance,
                         const char *parent)
{
    struct rig *rig = rig_of(host);
    ct_track_id known = find_track(rig, signal->name, instance);
    if (known)
        return known;
    struct rig_track *made = *ct_push(&rig->tracks, ct_new(struct rig_track));
    struct ct_signal *copy = &made->signal;
    *copy = *signal;
    const char **strings[] = { &copy->name, &copy->unit,      &copy->help,     &copy->caveat,
                               &copy->item, &copy->fields[0], &copy->fields[1] };
    for (size_t i = 0; i < CT_COUNT(strings); i++)
        *strings[i] = keep(rig, *strings[i]);
    made->instance = ct_strdup(ct_or(instance, "all"));
    made->parent = ct_strdup(ct_or(parent, ""));
    return (ct_track_id)rig->tracks.count;
}

static void rename_track(struct ct_host *host, ct_track_id id, const char *instance)
{
    ct_replace(&rig_of(host)->tracks.at[id - 1]->instance, instance);
}

static void label(struct ct_host *host, ct_track_id id, int64_t value, const char *text)
{
    ct_push(&rig_of(host)->tracks.at[id - 1]->labels, ct_format("%" PRId64 "=%s", value, text));
}

static void derive(struct ct_host *host, const char *name, const char *formula, const char *unit)
{
    (void)unit;
    ct_push(&rig_of(host)->formulas, ct_format("%s=%s", name, formula));
}

static uint32_t place(struct ct_host *host, uint64_t address)
{
    struct rig *rig = rig_of(host);
    ct_each(known, &rig->places)
        if (*known == address)
            return (uint32_t)(known - rig->places.at) + 1;
    ct_push(&rig->places, address);
    return (uint32_t)rig->places.count;
}

static void emit(struct ct_host *host, ct_track_id id, const struct ct_sample *samples,
                 size_t count)
{
    struct rig *rig = rig_of(host);
    for (size_t i = 0; id && i < count; i++)
        ct_push(&rig->tracks.at[id - 1]->samples, samples[i])->text = keep(rig, samples[i].text);
}

static void problem(struct ct_host *host, const char *item, const struct ct_error *err)
{
    if (err)
        ct_push(&rig_of(host)->problems,
                ct_format("%s: %s (%s)", ct_or(item, ""), err->cause, err->remedy));
}

static void urgent(struct ct_host *host)
{
    rig_of(host)->urgent_calls++;
}

static void snapshot(struct ct_host *host, const char *name, int64_t time_ns)
{
    (void)time_ns;
    ct_strings_add(&rig_of(host)->snapshots, ct_or(name, ""));
}

static void poll_every(struct ct_host *host, int64_t interval_ns)
{
    rig_of(host)->poll_interval_ns = interval_ns;
}

static void poll_on(struct ct_host *host, int fd)
{
    rig_of(host)->poll_fd = fd;
}

static void set_env(struct ct_host *host, const char *name, const char *value)
{
    ct_push(&rig_of(host)->env, ct_format("%s=%s", name, value));
}

static void pass_fd(struct ct_host *host, int fd)
{
    ct_push(&rig_of(host)->passed_fds, (uint32_t)fd);
}

static bool finding(struct ct_host *host, size_t index, struct ct_host_finding *found)
{
    (void)host, (void)index, (void)found;
    return false;
}

struct rig *rig_new(const struct ct_source *source)
{
    struct rig *rig = ct_new(struct rig);
    rig->source = source;
    rig->poll_fd = -1;
    rig->poll_interval_ns = 100 * CT_MS;
    rig->host = (struct ct_host){
        .size = sizeof rig->host,
        .root = "",
        .interval_ns = rig->poll_interval_ns,
        .stage = stage,
        .option = option,
        .track = track,
        .rename = rename_track,
        .label = label,
        .derive = derive,
        .place = place,
        .emit = emit,
        .problem = problem,
        .urgent = urgent,
        .snapshot = snapshot,
        .poll_every = poll_every,
        .poll_on = poll_on,
        .set_env = set_env,
        .pass_fd = pass_fd,
        .finding = finding,
    };
    return rig;
}

struct rig *rig_open_under(const struct ct_source *source, const char *root)
{
    struct rig *rig = rig_new(source);
    rig->host.root = root;
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    return rig;
}

void rig_free(struct rig *rig)
{
    if (rig->is_open && rig->source->close)
        rig->source->close(&rig->host);
    ct_each(each, &rig->tracks) {
        free((*each)->instance);
        free((*each)->parent);
        ct_vec_free(&(*each)->samples);
        ct_strings_free(&(*each)->labels);
        free(*each);
    }
    ct_strings *lists[] = { &rig->options,   &rig->problems, &rig->formulas,
                            &rig->snapshots, &rig->env,      &rig->texts };
    for (size_t i = 0; i < CT_COUNT(lists); i++)
        ct_strings_free(lists[i]);
    ct_vec_free(&rig->tracks);
    ct_vec_free(&rig->places);
    ct_vec_free(&rig->passed_fds);
    free(rig);
}

bool rig_open(struct rig *rig)
{
    rig->host.now_ns = ct_now_ns();
    return rig->is_open = !rig->source->open || rig->source->open(&rig->host, &rig->err);
}

bool rig_add(struct rig *rig, const char *item)
{
    rig->host.now_ns = ct_now_ns();
    return rig->source->add(&rig->host, item, &rig->err);
}

bool rig_poll(struct rig *rig)
{
    rig->host.now_ns = ct_now_ns();
    return rig->source->poll(&rig->host, &rig->err);
}

struct rig_track *rig_track(const struct rig *rig, const char *name, const char *instance)
{
    ct_track_id id = find_track(rig, name, instance);
    return id ? rig->tracks.at[id - 1] : NULL;
}

struct ct_sample rig_last(const struct rig *rig, const char *name, const char *instance)
{
    const struct rig_track *found = rig_track(rig, name, instance);
    bool has_samples = found && found->samples.count;
    cr_assert(has_samples, "no sample of %s{%s}", name, ct_or(instance, "all"));
    return has_samples ? ct_last(&found->samples) : (struct ct_sample){ 0 };
}
