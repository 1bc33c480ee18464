/* The profile source: samples of the program counter and the stack, and the time between. */
#include "sources/sources.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/functions/waits.h"
#include "sources/perf/names.h"

#include <ctype.h>
#include <errno.h>

/* A record can reach its ring this long after its time. */
#define LAG_NS (2 * CT_MS)
#define SLOWEST_POLL_NS (100 * CT_MS)

enum {
    USUAL_HZ = 997, /* prime, so as not to keep step with a workload's own timers */
    RING_SIZE = 1 << 20,
    DWARF_RING_SIZE = 8 << 20,
};

/* An item. Its tag is its index plus one. */
struct sampler {
    char *item; /* NULL once it is removed */
    char *signal_name;
    ct_track_id track;
    ct_ids fds;
    uint64_t lost_count; /* as emitted so far */
};

struct ct_self {
    struct ct_tap_reader reader;
    struct ct_tap tap; /* open while there are samplers */
    struct ct_taskset tasks;
    struct ct_unwinder unwinder;
    struct ct_waits waits;
    CT_VEC(struct sampler) samplers;
    size_t active;
    bool wants_waits, has_been_throttled;
};

/* ---- Records ---- */

/* The last ten bits of a time say nothing here, and would be a third of a recording. */
static int64_t coarse(int64_t time_ns)
{
    return time_ns & ~INT64_C(1023);
}

static void take_sample(struct ct_self *self, const struct sampler *sampler,
                        const struct ct_tap_record *record)
{
    struct ct_task *task = ct_taskset_get(&self->tasks, record->pid, record->tid);
    struct ct_unwound unwound = ct_unwind(&self->unwinder, task, record, false);
    struct ct_sample sample = { record->time_ns, .value.u = unwound.period, .tid = record->tid,
                                .place = unwound.place, .cpu_1 = (uint16_t)(record->cpu + 1) };
    self->tap.host->emit(self->tap.host, sampler->track, &sample, 1);
}

/* Gives a sampler a gap if any of the records that a ring has lost may be its own. */
static void take_loss(struct ct_self *self, struct sampler *sampler,
                      const struct ct_tap_record *record)
{
    struct ct_sample gap = { .time_ns = record->time_ns, .quality = CT_MISSING };
    uint64_t lost_count;
    if (ct_tap_count_lost(&sampler->fds, &lost_count)) {
        if (lost_count == sampler->lost_count)
            return;
        gap.field[0] = (int64_t)(lost_count - sampler->lost_count);
        sampler->lost_count = lost_count;
    } else if (self->active == 1 && !self->waits.track) {
        gap.field[0] = (int64_t)record->body[1];
    }
    self->tap.host->emit(self->tap.host, sampler->track, &gap, 1);
}

static void take_record(struct ct_tap_reader *reader, const struct ct_tap_record *exact)
{
    struct ct_self *self = ct_container_of(reader, struct ct_self, reader);
    struct ct_host *host = self->tap.host;
    struct ct_tap_record rounded = *exact, *record = &rounded;
    rounded.time_ns = coarse(exact->time_ns);
    ct_taskset_take(&self->tasks, record);
    ct_waits_take(&self->waits, &self->unwinder, record);
    if (record->tag - 1 < self->samplers.count && self->samplers.at[record->tag - 1].item) {
        take_sample(self, &self->samplers.at[record->tag - 1], record);
    } else if (record->header->type == PERF_RECORD_LOST) {
        ct_each(sampler, &self->samplers)
            take_loss(self, sampler, record);
    } else if (record->header->type == PERF_RECORD_THROTTLE && !self->has_been_throttled) {
        struct ct_error err;
        ct_fail(&err, "sample less often", "the kernel held back samples, which came too fast");
        host->problem(host, "rate", &err);
        self->has_been_throttled = true;
    }
}

static bool profile_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    if (!self->active)
        return true;
    ct_tap_read(&self->tap, host->now_ns - LAG_NS, &self->reader);
    ct_waits_advance(&self->waits, &self->tasks, coarse(host->now_ns - LAG_NS));
    ct_taskset_sweep(&self->tasks, host->now_ns);
    return true;
}

/* ---- Items: [EVENT][@HZ], HZ or EVENT@1/PERIOD ---- */

struct wish {
    char *event; /* NULL for the best clock that there is */
    int64_t rate;
    bool is_period;
};

static bool parse_wish(struct wish *wish, const char *item, const char *root, struct ct_error *err)
{
    const char *at = strrchr(item, '@');
    const char *rate = at ? at + 1 : isdigit((uint8_t)*item) || *item == '-' ? item : NULL;
    size_t length = at ? (size_t)(at - item) : rate || ct_streq(item, "auto") ? 0 : strlen(item);
    *wish = (struct wish){ length ? ct_strndup(item, length) : NULL, USUAL_HZ,
                           rate && ct_starts_with(rate, "1/") };
    int64_t most = 100000;
    ct_read_number(&most, "%s/proc/sys/kernel/perf_event_max_sample_rate", root);
    if (!rate) {
        wish->rate = CT_MIN(wish->rate, most);
        return true;
    }
    if (ct_parse_integer(rate + (wish->is_period ? 2 : 0), 1, wish->is_period ? INT64_MAX : most,
                         &wish->rate, err))
        return true;
    snprintf(err->remedy, sizeof err->remedy,
             "give samples a second, up to kernel.perf_event_max_sample_rate, as in "
             "--profile=499 or --profile=page-faults@499");
    return ct_error_within(err, "the profile's rate");
}

/* Opens it in user mode alone if it cannot in full, and then changes the encoding to say so. */
static bool open_encoding(struct ct_self *self, struct ct_encoding *encoding, bool is_kernel_only,
                          struct sampler *sampler, struct ct_error *err)
{
    uint32_t tag = (uint32_t)self->samplers.count + 1;
    if (ct_tap_open(&self->tap, *encoding, tag, &sampler->fds))
        return true;
    if (errno == EACCES && !encoding->attr.exclude_kernel && !is_kernel_only) {
        encoding->attr.exclude_kernel = encoding->attr.exclude_hv = 1;
        return open_encoding(self, encoding, false, sampler, err);
    }
    if (errno == EOPNOTSUPP || errno == EINVAL)
        return ct_fail(err, "leave the event out, to sample by the clock",
                       "it cannot be sampled here");
    return ct_tap_explain(&self->tap, encoding, errno, err);
}

static bool declare(struct ct_host *host, const struct ct_event_spec *spec, const char *item,
                    struct sampler *sampler, struct ct_error *err)
{
    const struct perf_event_attr *attr = &spec->encodings.at[0].attr;
    sampler->signal_name = ct_format("profile.%s", spec->name);
    ct_each(other, &host->self->samplers)
        if (other->item && ct_streq(other->signal_name, sampler->signal_name))
            return ct_reject(err, "give it one rate", "it is being sampled already");
    struct ct_signal signal = { sampler->signal_name,
                                ct_attr_is_clock(attr) ? "ns" : NULL,
                                "Where the code was at each sample",
                                attr->exclude_kernel ? "user mode only" : NULL,
                                item,
                                .kind = CT_EVENT,
                                .flags = CT_PROFILE };
    sampler->track = host->track(host, &signal, NULL, NULL);
    sampler->item = ct_strdup(item);
    if (!sampler->track)
        ct_close_all(&sampler->fds);
    return true;
}

static void sampler_fini(struct sampler *sampler)
{
    ct_close_all(&sampler->fds);
    free(sampler->item);
    free(sampler->signal_name);
    *sampler = (struct sampler){ 0 };
}

static bool start_sampler(struct ct_host *host, const char *item, const char *event,
                          const struct wish *wish, struct ct_error *err)
{
    struct ct_self *self = host->self;
    struct ct_event_names names = { host->root, .no_suggestions = !wish->event };
    struct ct_event_spec spec = { 0 };
    struct sampler sampler = { 0 };
    ct_pmus_init(&names.pmus, host->root);
    bool is_known = ct_event_spec_parse(&spec, &names, event, err), ok = false;
    /* With -C on a hybrid CPU, some types of core are not to be had. */
    for (size_t i = 0; is_known && i < spec.encodings.count; i++) {
        struct perf_event_attr *attr = &spec.encodings.at[i].attr;
        attr->freq = !wish->is_period;
        attr->sample_period = (uint64_t)wish->rate;
        attr->read_format = PERF_FORMAT_LOST;
        attr->exclude_idle = ct_attr_is_clock(attr);
        ct_unwinder_prepare(&self->unwinder, attr);
        ok |= open_encoding(self, &spec.encodings.at[i], spec.kernel_only, &sampler, err);
    }
    if ((ok = ok && declare(host, &spec, item, &sampler, err)))
        ct_push(&self->samplers, sampler);
    else
        sampler_fini(&sampler);
    if (is_known)
        ct_event_spec_fini(&spec);
    ct_pmus_fini(&names.pmus);
    return ok || (is_known && wish->event && ct_error_within(err, "%s", event));
}

static void stop_tap(struct ct_host *host)
{
    struct ct_self *self = host->self;
    ct_waits_stop(&self->waits, &self->tasks, host->now_ns);
    ct_tap_fini(&self->tap);
    ct_taskset_fini(&self->tasks);
    host->poll_on(host, -1);
}

static bool profile_add(struct ct_host *host, const char *item, struct ct_error *err)
{
    struct ct_self *self = host->self;
    struct wish wish;
    bool is_first = !self->active, is_sound = parse_wish(&wish, item, host->root, err);
    size_t ring_size = self->unwinder.stacks == CT_STACKS_BY_DWARF ? DWARF_RING_SIZE : RING_SIZE;
    bool ok =
        is_sound && (!is_first || ct_tap_init(&self->tap, host, ring_size, false, err)) &&
        (start_sampler(host, item, ct_or(wish.event, "cycles"), &wish, err) ||
         (!wish.event && !err->bad_input && start_sampler(host, item, "cpu-clock", &wish, err)));
    free(wish.event);
    self->active += ok;
    if (is_first && is_sound && !ok)
        stop_tap(host);
    if (is_first && ok && self->wants_waits)
        ct_waits_start(&self->waits, &self->tap, &self->unwinder);
    if (is_first && ok)
        host->poll_on(host, self->tap.ready_fd);
    return ok;
}

static void profile_remove(struct ct_host *host, const char *item)
{
    struct ct_self *self = host->self;
    ct_each(sampler, &self->samplers) {
        if (!sampler->item || !ct_streq(sampler->item, item))
            continue;
        ct_track_id waiting = self->waits.track;
        ct_emit_gone(host, sampler->track);
        sampler_fini(sampler);
        if (--self->active == 0) {
            stop_tap(host);
            ct_emit_gone(host, waiting);
        }
    }
}

/* ---- The source ---- */

static bool choose(struct ct_host *host, const char *key, const char *const names[3],
                   unsigned *choice, struct ct_error *err)
{
    const char *value = ct_or(host->option(host, key), names[1]);
    for (*choice = 0; *choice < 3; ++*choice)
        if (strcasecmp(value, names[*choice]) == 0)
            return true;
    return ct_reject(err, ct_show("choose %s, %s or %s", names[0], names[1], names[2]).text,
                     "there is no %s=%s", key, value);
}

static bool profile_open(struct ct_host *host, struct ct_error *err)
{
    unsigned stacks, lines, waiting;
    if (!choose(host, "stacks", (const char *[]){ "no", "fp", "dwarf" }, &stacks, err) ||
        !choose(host, "lines", (const char *[]){ "no", "auto", "yes" }, &lines, err) ||
        !choose(host, "waiting", (const char *[]){ "no", "auto", "yes" }, &waiting, err) ||
        !ct_elfutils_load(err))
        return false;
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->reader.take = take_record;
    self->tasks.host = host;
    self->unwinder = (struct ct_unwinder){ &self->tasks, stacks, .lines = lines };
    self->wants_waits = waiting == 2 || (waiting == 1 && host->pid && stacks != CT_NO_STACKS);
    self->waits.gives_way = waiting == 1;
    host->poll_every(host, CT_MIN(host->interval_ns, SLOWEST_POLL_NS));
    return true;
}

static void profile_close(struct ct_host *host)
{
    struct ct_self *self = host->self;
    if (self->active) {
        ct_tap_read(&self->tap, host->now_ns, &self->reader);
        stop_tap(host);
    }
    ct_each(sampler, &self->samplers)
        sampler_fini(sampler);
    ct_vec_free(&self->samplers);
    ct_unwinder_fini(&self->unwinder);
    free(self);
}

static const char *profile_defaults(struct ct_host *host)
{
    (void)host;
    return "auto";
}

const struct ct_source ct_profile_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "profile",
    .help = "Which code runs and which waits, from samples of the stack",
    .prefixes = "profile.",
    .flags = CT_SOURCE_BUFFERED | CT_SOURCE_FROM_START,
    .options =
        (const struct ct_option[]){
            { "stacks", "fp; dwarf for code without frame pointers; no" },
            { "lines", "auto; yes to read large compressed debug files too; no" },
            { "waiting", "auto; yes also for the whole machine and at any cost; no" },
            { 0 },
        },
    .open = profile_open,
    .poll = profile_poll,
    .close = profile_close,
    .defaults = profile_defaults,
    .add = profile_add,
    .remove = profile_remove,
};
