#include "sources/perf/event.h"

#include "base/file.h"
#include "sources/perf/descriptor.h"

#include <errno.h>

/* ---- Finding out what the kernel allows ---- */

/* A place in the scope where the encoding could count. False if there is none. */
static bool trial_place(const struct ct_encoding *encoding, const struct ct_perf_scope *scope,
                        struct ct_perf_place *place)
{
    const struct ct_pmu *pmu = encoding->pmu;
    if (pmu && pmu->kind == CT_PMU_UNCORE) {
        *place = ct_place_cpu(pmu->cpus.count ? pmu->cpus.at[0] : 0, -1);
        return true;
    }
    *place = ct_place_thread(scope->pid);
    ct_each(site, &scope->sites) {
        if (site->kind == CT_SITE_CPU && site->present && (!pmu || ct_pmu_covers(pmu, site->id))) {
            *place = ct_place_cpu(site->id, scope->cgroup_fd);
            return true;
        }
    }
    return scope->pid != 0;
}

static int open_trial(struct perf_event_attr *attr, struct ct_perf_place place, int leader_fd)
{
    struct perf_event_attr idle = *attr;
    idle.disabled = 1;
    int fd = ct_descriptor_open(&idle, place, -1);
    /* A main thread may end before the others. */
    if (fd < 0 && errno == ESRCH)
        fd = ct_descriptor_open(&idle, ct_place_thread(0), -1);
    /* Intel's top-down events open only in a group that `slots` leads. */
    if (fd < 0 && errno == EINVAL && leader_fd >= 0)
        fd = ct_descriptor_open(&idle, place, leader_fd);
    /* Apple's PMU cannot count guests. */
    if (fd < 0 && errno == EOPNOTSUPP && !attr->exclude_guest && !attr->exclude_host) {
        idle.exclude_guest = 1;
        fd = ct_descriptor_open(&idle, place, -1);
        attr->exclude_guest = fd >= 0;
    }
    return fd;
}

static bool try_counter(struct ct_counter *counter, const struct ct_perf_scope *scope,
                        int leader_fd, struct ct_error *err)
{
    struct ct_encoding *encoding = &counter->encoding;
    struct perf_event_attr *attr = &encoding->attr;
    bool kernel_only = counter->event->spec.kernel_only;
    struct ct_perf_place place;
    if (!trial_place(encoding, scope, &place))
        return ct_fail(err, "choose other CPUs", "none of the chosen CPUs can count it");
    if (kernel_only && attr->exclude_kernel)
        return ct_fail(err, "leave out the `u`",
                       "it happens only in kernel mode, so user mode would always count 0");
    if ((counter->trial_fd = open_trial(attr, place, leader_fd)) >= 0)
        return true;

    int errnum = errno;
    bool may_narrow = errnum == EACCES && place.cpu < 0 && !attr->exclude_kernel &&
                      !attr->exclude_user && !kernel_only;
    if (may_narrow) {
        struct ct_encoding narrow = *encoding;
        narrow.attr.exclude_kernel = narrow.attr.exclude_hv = 1;
        counter->trial_fd = open_trial(&narrow.attr, place, leader_fd);
        /* A PMU that cannot tell the modes apart says EINVAL, and privilege is then the cause. */
        if (counter->trial_fd >= 0 || errno != EINVAL) {
            errnum = errno;
            *encoding = narrow;
        }
    }
    return counter->trial_fd >= 0 || ct_descriptor_explain(errnum, encoding, place, err);
}

static int leader_trial_fd(const struct ct_event *leader, const struct ct_pmu *pmu)
{
    if (leader)
        ct_each(counter, &leader->counters)
            if (counter->encoding.pmu == pmu)
                return counter->trial_fd;
    return -1;
}

static char *find_caveat(const struct ct_event *event, const struct ct_perf_scope *scope)
{
    const struct ct_encoding *first = &event->counters.at[0].encoding;
    if (first->pmu && first->pmu->kind == CT_PMU_UNCORE)
        return scope->pid || scope->cgroup_fd >= 0 ? ct_strdup("whole machine") : NULL;
    bool user_only = first->attr.exclude_kernel && !first->attr.exclude_user &&
                     !ct_attr_is_clock(&first->attr) && first->attr.type != PERF_TYPE_TRACEPOINT;
    if (first->pmu && event->hybrid && !event->on_every_core_type)
        return ct_format("%son %s only%s", user_only ? "user mode " : "", first->pmu->name,
                         event->follows_threads ? ", never scaled" : "");
    return user_only ? ct_strdup("user mode only") : NULL;
}

struct ct_event *ct_event_new(struct ct_event_spec *spec, const struct ct_perf_scope *scope,
                              const struct ct_pmus *pmus, const struct ct_event *leader,
                              struct ct_error *err)
{
    struct ct_event *event = ct_new(struct ct_event);
    event->spec = *spec;
    event->signal_name = ct_format("perf.%s", spec->name);
    ct_each(encoding, &spec->encodings) {
        struct ct_counter counter = { .event = event, .encoding = *encoding, .trial_fd = -1 };
        if (try_counter(&counter, scope, leader_trial_fd(leader, encoding->pmu), err))
            ct_push(&event->counters, counter);
    }
    if (!event->counters.count) {
        ct_event_free(event);
        return NULL;
    }
    const struct ct_pmu *pmu = event->counters.at[0].encoding.pmu;
    event->hybrid = pmu && pmu->kind == CT_PMU_CORE && pmus->core_types > 1;
    event->follows_threads = event->hybrid && scope->pid;
    event->on_every_core_type = event->counters.count >= pmus->core_types;
    event->caveat = find_caveat(event, scope);
    return event;
}

void ct_event_free(struct ct_event *event)
{
    ct_each(counter, &event->counters)
        ct_close(&counter->trial_fd);
    ct_event_spec_fini(&event->spec);
    ct_vec_free(&event->counters);
    ct_vec_free(&event->rows);
    free(event->signal_name);
    free(event->item);
    free(event->caveat);
    free(event);
}

/* ---- Totals ---- */

struct ct_event_row *ct_event_row_at(struct ct_event *event, uint32_t site)
{
    ct_extend(&event->rows, site + 1);
    return &event->rows.at[site];
}

void ct_counter_credit(struct ct_counter *counter, uint32_t site, struct ct_perf_reading step)
{
    struct ct_event *event = counter->event;
    /* While a thread is on one type of core, the others' counters are enabled and not running.
     * That is not multiplexing: between them they cover the thread's time once. */
    if (event->follows_threads && !event->on_every_core_type)
        step.enabled_ns = step.running_ns;
    else if (event->follows_threads && counter != event->counters.at)
        step.enabled_ns = 0;
    ct_perf_reading_add(&event->rows.at[site].tally.pending, step);
}

/* The counters of each type of core are read one after another, so their times never quite meet. */
static void forgive_skew(struct ct_perf_reading *reading)
{
    if (reading->running_ns >= reading->enabled_ns - reading->enabled_ns / 200)
        reading->enabled_ns = reading->running_ns;
}

/* ---- Tracks ---- */

static bool may_multiplex(const struct ct_event *event)
{
    return event->counters.at[0].encoding.pmu != NULL;
}

static ct_track_id track_of(const struct ct_event *event, struct ct_host *host,
                            const char *instance, const char *parent)
{
    struct ct_signal signal = { .name = event->signal_name,
                                .unit = event->spec.unit,
                                .help = event->spec.help,
                                .caveat = event->caveat,
                                .item = event->item,
                                .fields = { may_multiplex(event) ? CT_FIELD_COUNTED : NULL },
                                .kind = CT_COUNTER };
    return host->track(host, &signal, instance, parent);
}

static void emit_at(const struct ct_event *event, struct ct_host *host, ct_track_id track,
                    uint64_t total, struct ct_interval interval, int64_t time_ns)
{
    struct ct_sample sample = { .time_ns = time_ns, .quality = (uint8_t)interval.quality };
    if (interval.quality != CT_MISSING) {
        double scale = event->spec.scale;
        sample.value.u = scale == 1 ? total : (uint64_t)CT_MIN((double)total * scale, 0x1p63);
        if (may_multiplex(event) && !interval.is_baseline)
            sample.field[0] = ct_perf_reading_counted_ppm(interval.reading);
    }
    host->emit(host, track, &sample, 1);
}

bool ct_event_declare(struct ct_event *event, struct ct_host *host, const char *item)
{
    if (!event->item) {
        event->item = ct_strdup(item);
        event->track = track_of(event, host, NULL, NULL);
    }
    return event->track != 0;
}

void ct_event_announce(struct ct_event *event, struct ct_host *host,
                       const struct ct_perf_scope *scope, int64_t since_ns)
{
    const struct ct_interval start = { .is_baseline = true };
    if (!event->announced) {
        event->announced = true;
        emit_at(event, host, event->track, 0, start, since_ns);
        for (size_t i = 0; event->hybrid && i < event->counters.count; i++) {
            struct ct_counter *counter = &event->counters.at[i];
            counter->track = track_of(event, host, counter->encoding.pmu->name, NULL);
            emit_at(event, host, counter->track, 0, start, since_ns);
        }
    }
    /* Until its exec, a launched command has our name and not its own. */
    bool named = host->stage(host) != CT_HELD_BEFORE_EXEC;
    for (size_t i = 0; i < event->rows.count; i++) {
        struct ct_event_row *row = &event->rows.at[i];
        const struct ct_site *site = &scope->sites.at[i];
        if (row->announced || !row->readers || (site->kind == CT_SITE_THREAD && !named))
            continue;
        row->announced = true;
        row->track = site->instance ? track_of(event, host, site->instance, site->parent) : 0;
        emit_at(event, host, row->track, row->tally.total, start, since_ns);
    }
}

/* Shares out the whole gain by what each type of core really counted. */
static void publish_core_types(struct ct_event *event, struct ct_host *host, struct ct_interval all)
{
    double raw = 0;
    ct_each(counter, &event->counters)
        raw += (double)counter->raw_gain;
    ct_each(counter, &event->counters) {
        if (all.quality == CT_EXACT)
            counter->total += counter->raw_gain;
        else if (raw > 0)
            counter->total += (uint64_t)((double)all.gain * ((double)counter->raw_gain / raw));
        counter->raw_gain = 0;
        emit_at(event, host, counter->track, counter->total, all, host->now_ns);
    }
}

static struct ct_interval publish_row(struct ct_event *event, struct ct_host *host,
                                      struct ct_event_row *row, const struct ct_site *site)
{
    if (event->follows_threads)
        forgive_skew(&row->tally.pending);
    struct ct_interval interval = ct_perf_tally_settle(&row->tally);
    if (site->renamed && row->track)
        host->rename(host, row->track, site->instance);
    if (row->track)
        emit_at(event, host, row->track, row->tally.total, interval, host->now_ns);
    if (!row->readers) {
        ct_emit_gone(host, row->track);
        /* A CPU may come back, and then carries on from its total. */
        *row = (struct ct_event_row){ .tally.total =
                                          site->kind == CT_SITE_CPU ? row->tally.total : 0 };
    }
    return interval;
}

void ct_event_publish(struct ct_event *event, struct ct_host *host,
                      const struct ct_perf_scope *scope)
{
    struct ct_interval all = { 0 };
    bool known = false, exact = !event->incomplete;
    for (size_t i = 0; i < event->rows.count; i++) {
        const struct ct_site *site = &scope->sites.at[i];
        if (!event->rows.at[i].announced)
            continue;
        struct ct_interval part = publish_row(event, host, &event->rows.at[i], site);
        if (site->kind == CT_SITE_THREAD)
            continue;
        known |= part.quality != CT_MISSING;
        exact &= part.quality == CT_EXACT;
        all.gain += part.gain;
        ct_perf_reading_add(&all.reading, part.reading);
    }
    all.quality = !known ? CT_MISSING : exact ? CT_EXACT : CT_ESTIMATED;
    event->total += all.gain;
    emit_at(event, host, event->track, event->total, all, host->now_ns);
    if (event->hybrid)
        publish_core_types(event, host, all);
}

/* The gap before it keeps the sudden gain from being taken for a rate. */
static void emit_conclusion(const struct ct_event *event, struct ct_host *host, ct_track_id track,
                            uint64_t total)
{
    struct ct_interval estimate = { CT_ESTIMATED, .reading.enabled_ns = 1 };
    ct_emit_missing(host, track);
    emit_at(event, host, track, total, estimate, host->now_ns);
}

void ct_event_conclude(struct ct_event *event, struct ct_host *host,
                       const struct ct_perf_scope *scope)
{
    uint64_t before = event->total;
    for (size_t i = 0; i < event->rows.count; i++) {
        struct ct_event_row *row = &event->rows.at[i];
        uint64_t gain = ct_perf_tally_conclude(&row->tally);
        if (gain)
            emit_conclusion(event, host, row->track, row->tally.total);
        if (scope->sites.at[i].kind != CT_SITE_THREAD)
            event->total += gain;
    }
    if (event->total != before)
        emit_conclusion(event, host, event->track, event->total);
}

void ct_event_withdraw(struct ct_event *event, struct ct_host *host)
{
    ct_each(row, &event->rows)
        ct_emit_gone(host, row->track);
    ct_each(counter, &event->counters)
        ct_emit_gone(host, counter->track);
    ct_emit_gone(host, event->track);
}
