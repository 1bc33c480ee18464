/* The watch source: any variable of an unmodified program, by name. doc/watching.md is its manual.
 */
#include "base/clock.h"
#include "base/file.h"
#include "sources/sources.h"
#include "sources/watch/sampler.h"
#include "sources/watch/tracing.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

struct ct_self {
    ct_watches watches;
    struct ct_sampler sampler;
    struct ct_tracing tracing;
    bool needs_plan, is_stopped;
    int epoll_fd, timer_fd;

    ct_track_id reads, slowdown;
    int64_t ticked_ns, ticked_cost_ns;
};

static const struct ct_signal reads_signal = {
    .name = "watch.reads",
    .help = "Times the sampled variables were read: the rate achieved",
    .kind = CT_COUNTER,
};

static const struct ct_signal slowdown_signal = {
    .name = "watch.slowdown",
    .unit = "%",
    .help = "Time that the workload lost to tracing, as a share of one CPU",
    .kind = CT_GAUGE,
    .type = CT_REAL,
    .flags = CT_AVERAGED,
    .high = 100,
};

static void wake_on(struct ct_self *self, int fd)
{
    epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static void close_source(struct ct_host *host);

static bool open_source(struct ct_host *host, struct ct_error *err)
{
    if (!host->target)
        return ct_reject(err, "name one with -p PID, -- CMD, or -s openocd and --elf FILE",
                         "a watch needs a program to watch");
    struct ct_self *self = host->self = ct_new(struct ct_self);
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    self->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (self->epoll_fd < 0 || self->timer_fd < 0) {
        ct_fail(err, "raise `ulimit -n`", "cannot make a timer: %s", strerror(errno));
        close_source(host);
        return false;
    }
    self->ticked_ns = host->now_ns;
    wake_on(self, self->timer_fd);
    host->poll_on(host, self->epoll_fd);
    return true;
}

/* The user's interval goes on as ever. A timer of our own adds the polls that watches need. */
static void schedule(struct ct_host *host)
{
    struct ct_self *self = host->self;
    int64_t due_ns = self->needs_plan ? 1 : ct_sampler_due_ns(&self->sampler);
    if (self->tracing.taps.count)
        due_ns = CT_MIN(due_ns, self->tracing.due_ns);
    ct_each(watch, &self->watches)
        if ((*watch)->state == CT_WATCH_WAITING)
            due_ns = CT_MIN(due_ns, CT_MAX((*watch)->retry_ns, 1));

    /* A time that has passed leaves the timer readable, and the host polling without pause. */
    bool is_idle = self->is_stopped || due_ns == CT_FOREVER;
    struct itimerspec when = { .it_value = ct_timespec(is_idle ? 0 : CT_MAX(due_ns, 1)) };
    timerfd_settime(self->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static bool go_live(struct ct_host *host, struct ct_watch *watch, struct ct_error *err)
{
    struct ct_self *self = host->self;
    if (watch->spec.by == CT_BY_TRACE) {
        if (!ct_tracing_start(&self->tracing, watch, err))
            return false;
        wake_on(self, self->tracing.tracer->fd);
        if (!self->tracing.tracer->is_passive)
            self->slowdown = host->track(host, &slowdown_signal, NULL, NULL);
    } else if (!self->reads) {
        self->reads = host->track(host, &reads_signal, NULL, NULL);
        ct_emit_unsigned(host, self->reads, 0);
    }
    self->needs_plan |= watch->spec.by == CT_BY_SAMPLE;
    watch->state = CT_WATCH_LIVE;
    ct_watch_declare(watch);
    host->problem(host, watch->item, NULL);
    return true;
}

static void leave_off(struct ct_self *self, struct ct_watch *watch)
{
    if (watch->state != CT_WATCH_LIVE)
        return;
    ct_tracing_stop(&self->tracing, watch);
    self->needs_plan |= watch->spec.by == CT_BY_SAMPLE;
    watch->state = CT_WATCH_WAITING;
    watch->tried_generation = 0;
    watch->retry_ns = watch->waiting_since_ns = ct_now_ns();
}

static void keep_waiting(struct ct_host *host, struct ct_watch *watch, struct ct_error *why)
{
    ct_error_within(why, "waiting for %s", watch->spec.expression);
    size_t length = strlen(why->remedy);
    if (host->launched && !watch->channels.count)
        snprintf(why->remedy + length, sizeof why->remedy - length,
                 "%sa forked child is not watched, so a script must `exec` the program",
                 length ? "; " : "");
    ct_watch_declare(watch);
    ct_watch_put_gap(watch, host->now_ns);
    why->bad_input = false;
    host->problem(host, watch->item, why);
}

/* Libraries mostly come early, so it looks often at first and then less and less. */
static void retry(struct ct_host *host, struct ct_watch *watch)
{
    int64_t now_ns = ct_now_ns();
    if (watch->state != CT_WATCH_WAITING || now_ns < watch->retry_ns)
        return;
    watch->retry_ns =
        now_ns + CT_CLAMP((now_ns - watch->waiting_since_ns) / 32, CT_MS / 2, 50 * CT_MS);
    uint32_t generation = ct_target_generation(host->target);
    if (generation && generation != watch->tried_generation) {
        watch->tried_generation = generation;
        struct ct_error err;
        if (ct_watch_find(watch, &err) != CT_OUTCOME_FOUND || !go_live(host, watch, &err))
            generation = ct_target_generation(host->target);
        if (generation && watch->state == CT_WATCH_WAITING)
            keep_waiting(host, watch, &err);
    }
    if (!generation)
        ct_watch_end(watch, now_ns);
}

static void tick(struct ct_host *host, bool is_last)
{
    struct ct_self *self = host->self;
    int64_t now_ns = ct_now_ns(), elapsed_ns = now_ns - self->ticked_ns;
    if (elapsed_ns < (is_last ? 1 : host->interval_ns * 9 / 10))
        return;
    host->emit(host, self->reads, &(struct ct_sample){ now_ns, .value.u = self->sampler.reads }, 1);
    if (self->tracing.tracer) {
        int64_t cost_ns = self->tracing.tracer->cost_ns;
        double percent = 100 * (double)(cost_ns - self->ticked_cost_ns) / (double)elapsed_ns;
        host->emit(host, self->slowdown,
                   &(struct ct_sample){ now_ns, .value.f = percent, .quality = CT_ESTIMATED }, 1);
        self->ticked_cost_ns = cost_ns;
    }
    ct_each(watch, &self->watches)
        ct_each(channel, &(*watch)->channels)
            ct_watch_channel_tick(*channel);
    self->ticked_ns = now_ns;
}

static bool poll_source(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    struct ct_self *self = host->self;
    if (self->needs_plan)
        ct_sampler_plan(&self->sampler, host->target, &self->watches);
    self->needs_plan = false;
    ct_sampler_run(&self->sampler, host->target);
    ct_tracing_run(&self->tracing);

    ct_each(each, &self->watches) {
        struct ct_watch *watch = *each;
        if (watch->is_stale && watch->state == CT_WATCH_LIVE) {
            leave_off(self, watch);
            ct_watch_cut_counters(watch, ct_now_ns());
        }
        retry(host, watch);
    }
    tick(host, false);
    schedule(host);
    return true;
}

static const char *clashing_signal(const struct ct_self *self, const struct ct_watch *watch)
{
    ct_each(other, &self->watches)
        ct_each(theirs, &(*other)->channels)
            ct_each(ours, &watch->channels)
                if (ct_streq((*ours)->name, (*theirs)->name))
                    return (*ours)->name;
    return NULL;
}

static bool admit(struct ct_host *host, struct ct_watch *watch, struct ct_error *err)
{
    enum ct_outcome outcome = ct_watch_find(watch, err);
    /* A program that has been running has had its chance to load what it needs. */
    if (outcome == CT_OUTCOME_FAILED ||
        (outcome == CT_OUTCOME_POSSIBLE && host->stage(host) == CT_RUNNING))
        return false;
    const char *clash = clashing_signal(host->self, watch);
    if (clash)
        return ct_reject(err, "give this watch a name= of its own", "%s is watched already", clash);
    if (outcome == CT_OUTCOME_FOUND && !host->self->is_stopped)
        return go_live(host, watch, err);
    if (outcome != CT_OUTCOME_FOUND)
        keep_waiting(host, watch, err);
    return true;
}

static bool add(struct ct_host *host, const char *item, struct ct_error *err)
{
    ct_each(watch, &host->self->watches)
        if (ct_streq((*watch)->item, item))
            return true;
    struct ct_watch *watch = ct_watch_new(host, item, err);
    if (!watch || !admit(host, watch, err)) {
        ct_watch_free(watch);
        return false;
    }
    watch->waiting_since_ns = ct_now_ns();
    ct_push(&host->self->watches, watch);
    schedule(host);
    return true;
}

static void remove_item(struct ct_host *host, const char *item)
{
    struct ct_self *self = host->self;
    for (size_t i = self->watches.count; i-- > 0;) {
        struct ct_watch *watch = self->watches.at[i];
        if (!ct_streq(watch->item, item))
            continue;
        leave_off(self, watch);
        ct_watch_end(watch, ct_now_ns());
        host->problem(host, item, NULL);
        ct_watch_free(watch);
        ct_erase(&self->watches, i, 1);
    }
    schedule(host);
}

static void control(struct ct_host *host, enum ct_control order)
{
    struct ct_self *self = host->self;
    self->is_stopped = order == CT_STOP;
    ct_each(watch, &self->watches) {
        if (self->is_stopped && (*watch)->state == CT_WATCH_LIVE) {
            leave_off(self, *watch);
            ct_watch_put_gap(*watch, ct_now_ns());
        }
    }
    schedule(host);
}

static void close_source(struct ct_host *host)
{
    struct ct_self *self = host->self;
    ct_each(watch, &self->watches) {
        bool has_gone = (*watch)->state == CT_WATCH_LIVE &&
                        !ct_target_still_holds(host->target, &(*watch)->anchor);
        leave_off(self, *watch);
        if (has_gone)
            ct_watch_end(*watch, ct_now_ns());
    }
    if (self->watches.count)
        tick(host, true);
    ct_each(watch, &self->watches)
        ct_watch_free(*watch);
    ct_vec_free(&self->watches);
    ct_sampler_fini(&self->sampler);
    ct_tracing_fini(&self->tracing);
    host->poll_on(host, -1);
    ct_close(&self->timer_fd);
    ct_close(&self->epoll_fd);
    free(self);
    host->self = NULL;
}

const struct ct_source ct_watch_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "watch",
    .help = "Variables of the workload, sampled or traced",
    .prefixes = "var.,watch.",
    .flags = CT_SOURCE_BUFFERED | CT_SOURCE_NEEDS_IMAGE,
    .open = open_source,
    .poll = poll_source,
    .close = close_source,
    .list = ct_watch_list,
    .add = add,
    .remove = remove_item,
    .control = control,
};
