#include "sources/perf/schedule.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

static const struct ct_pmu *pmu_of(const struct ct_counter *counter)
{
    return counter->encoding.pmu;
}

static void spread(struct ct_schedule *schedule, struct ct_group *group)
{
    struct ct_host *host = schedule->host;
    enum ct_start start = schedule->stopped                          ? CT_START_LATER
                          : host->stage(host) == CT_HELD_BEFORE_EXEC ? CT_START_AT_EXEC
                                                                     : CT_START_NOW;
    struct ct_error err;
    if (!ct_group_spread(group, &schedule->scope, start, &err))
        ct_each(member, &group->members)
            host->problem(host, (*member)->event->item, &err);
}

static void announce(struct ct_schedule *schedule, int64_t since_ns)
{
    ct_each(event, &schedule->events)
        ct_event_announce(*event, schedule->host, &schedule->scope, since_ns);
}

/* ---- Breaking up groups ---- */

/* Software groups never compete, so only the loss of a member disturbs one. A PMU is dealt afresh
 * whenever it gains or loses a counter. */
static bool is_outdated(const struct ct_schedule *schedule, const struct ct_group *group)
{
    const struct ct_pmu *pmu = pmu_of(group->members.at[0]);
    ct_each(event, &schedule->events) {
        ct_each(counter, &(*event)->counters) {
            bool leaves = counter->group && !(*event)->users;
            bool joins = !counter->group && (*event)->users;
            if (pmu ? pmu_of(counter) == pmu && (leaves || joins)
                    : leaves && counter->group == group)
                return true;
        }
    }
    return false;
}

static void dissolve_outdated(struct ct_schedule *schedule)
{
    typeof(schedule->groups) outdated = { 0 };
    size_t kept = 0;
    ct_each(group, &schedule->groups) {
        if (is_outdated(schedule, *group))
            ct_push(&outdated, *group);
        else
            schedule->groups.at[kept++] = *group;
    }
    schedule->groups.count = kept;
    ct_each(group, &outdated) {
        ct_group_collect(*group, &schedule->scope);
        ct_each(member, &(*group)->members)
            ct_each(row, &(*member)->event->rows)
                row->tally.disturbed = true;
        ct_group_free(*group);
    }
    ct_vec_free(&outdated);
}

static void drop_unused(struct ct_schedule *schedule)
{
    size_t kept = 0;
    ct_each(event, &schedule->events) {
        if ((*event)->users) {
            schedule->events.at[kept++] = *event;
            continue;
        }
        ct_event_conclude(*event, schedule->host, &schedule->scope);
        ct_event_withdraw(*event, schedule->host);
        ct_event_free(*event);
    }
    schedule->events.count = kept;
}

/* ---- Making groups ---- */

static bool fit_together(struct ct_counter *const *counters, size_t count)
{
    if (count > CT_GROUP_LIMIT)
        return false;
    if (count == 1 || !pmu_of(counters[0]))
        return true;
    struct ct_encoding encodings[CT_GROUP_LIMIT];
    for (size_t i = 0; i < count; i++)
        encodings[i] = counters[i]->encoding;
    return ct_encodings_fit(encodings, count);
}

/* Makes as few groups of them as it can, in order, and returns how many. */
static size_t make_groups(struct ct_schedule *schedule, const ct_counter_list *counters)
{
    size_t made = 0;
    for (size_t first = 0, count; first < counters->count; first += count, made++) {
        count = CT_MIN(counters->count - first, CT_GROUP_LIMIT);
        while (!fit_together(counters->at + first, count))
            count--;
        ct_push(&schedule->groups, ct_group_new(counters->at + first, count));
    }
    return made;
}

static void report_split(struct ct_schedule *schedule, const struct ct_counter *head, size_t count,
                         size_t parts)
{
    const struct ct_event *first = head->event;
    struct ct_error err;
    ct_fail(&err, "count fewer events together; kernel.nmi_watchdog=0 may free one counter",
            "%s and the %zu events grouped with it do not fit on %s at once, so they take turns "
            "in %zu groups",
            first->spec.name, count - 1, pmu_of(head)->name, parts);
    schedule->host->problem(schedule->host, first->item, &err);
    ct_strings_add(&schedule->split_items, first->item);
}

static void deal(struct ct_schedule *schedule, const ct_counter_list *counters)
{
    bool stand_alone = false;
    ct_each(counter, counters)
        stand_alone |= (*counter)->encoding.attr.pinned || (*counter)->encoding.attr.exclusive;
    if (!pmu_of(counters->at[0])) {
        make_groups(schedule, counters);
        return;
    }
    if (!stand_alone && fit_together(counters->at, counters->count)) {
        ct_push(&schedule->groups, ct_group_new(counters->at, counters->count));
        return;
    }
    ct_each(head, counters) {
        if ((*head)->group)
            continue;
        ct_counter_list bundle = { 0 };
        ct_each(counter, counters)
            if ((*counter)->event->bundle == (*head)->event->bundle)
                ct_push(&bundle, *counter);
        size_t parts = make_groups(schedule, &bundle);
        if (parts > 1)
            report_split(schedule, *head, bundle.count, parts);
        ct_vec_free(&bundle);
    }
}

/* ---- How many counters there are ---- */

/* Cycles may have fixed counters of their own; instructions then fill the rest. */
static size_t measure_free_counters(const struct ct_counter *like)
{
    static const uint64_t fixed[] = { PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_REF_CPU_CYCLES };
    uint64_t core_type = like->event->hybrid ? (uint64_t)pmu_of(like)->type << 32 : 0;
    struct ct_encoding encodings[CT_GROUP_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < CT_GROUP_LIMIT; i++) {
        bool is_fixed = i < CT_COUNT(fixed);
        encodings[count] = (struct ct_encoding){
            .attr = { .type = PERF_TYPE_HARDWARE,
                      .config = core_type | (is_fixed ? fixed[i] : PERF_COUNT_HW_INSTRUCTIONS),
                      .exclude_kernel = 1,
                      .exclude_hv = 1 },
            .pmu = pmu_of(like),
        };
        if (ct_encodings_fit(encodings, count + 1))
            count++;
        else if (!is_fixed)
            break;
    }
    return count;
}

static void note_use(struct ct_schedule *schedule, const ct_counter_list *counters)
{
    const struct ct_pmu *pmu = pmu_of(counters->at[0]);
    if (!pmu || pmu->kind != CT_PMU_CORE || schedule->counters_free)
        return;
    schedule->counters_free = measure_free_counters(counters->at[0]);
    struct ct_shown help =
        ct_show("Hardware counters in use; beyond %zu, events take turns", schedule->counters_free);
    struct ct_signal signal = { .name = "perf.counters",
                                .help = help.text,
                                .kind = CT_GAUGE,
                                .flags = CT_TRACED,
                                .high = (double)schedule->counters_free };
    if (schedule->counters_free)
        schedule->use_track = schedule->host->track(schedule->host, &signal, NULL, NULL);
}

/* An event takes one counter on whichever type of core runs, and a second to count per thread. */
static size_t count_in_use(const struct ct_schedule *schedule)
{
    size_t count = 0;
    ct_each(event, &schedule->events) {
        const struct ct_pmu *pmu = pmu_of((*event)->counters.at);
        count += pmu && pmu->kind == CT_PMU_CORE;
    }
    return schedule->scope.per_thread ? 2 * count : count;
}

/* ---- The whole ---- */

/* Gathers the counters that have no group, of the first PMU that has any. */
static bool next_ungrouped(const struct ct_schedule *schedule, ct_counter_list *counters)
{
    counters->count = 0;
    ct_each(event, &schedule->events)
        ct_each(counter, &(*event)->counters)
            if (!counter->group && (!counters->count || pmu_of(counter) == pmu_of(counters->at[0])))
                ct_push(counters, counter);
    return counters->count > 0;
}

static void forget_splits(struct ct_schedule *schedule, const ct_counter_list *counters)
{
    ct_each(counter, counters) {
        const char *item = (*counter)->event->item;
        if (ct_strings_find(&schedule->split_items, item) >= 0) {
            ct_strings_remove(&schedule->split_items, item);
            schedule->host->problem(schedule->host, item, NULL);
        }
    }
}

void ct_schedule_arrange(struct ct_schedule *schedule)
{
    dissolve_outdated(schedule);
    drop_unused(schedule);
    size_t first_new = schedule->groups.count;
    ct_counter_list counters = { 0 };
    while (next_ungrouped(schedule, &counters)) {
        note_use(schedule, &counters);
        forget_splits(schedule, &counters);
        deal(schedule, &counters);
    }
    ct_vec_free(&counters);
    for (size_t i = first_new; i < schedule->groups.count; i++)
        spread(schedule, schedule->groups.at[i]);
    ct_each(event, &schedule->events)
        ct_each(counter, &(*event)->counters)
            ct_close(&counter->trial_fd);
    schedule->counters_in_use = count_in_use(schedule);
    schedule->polled_ns = schedule->host->now_ns;
    announce(schedule, schedule->host->now_ns);
    if (schedule->counters_in_use)
        ct_emit_unsigned(schedule->host, schedule->use_track, schedule->counters_in_use);
}

/* CPUs seldom come and go. Threads do, but looking for them may take only a small share of time. */
static bool survey_if_due(struct ct_schedule *schedule)
{
    enum {
        REST_PER_SURVEY = 50
    };
    struct ct_host *host = schedule->host;
    struct ct_perf_scope *scope = &schedule->scope;
    if ((scope->pid && !scope->per_thread) || host->stage(host) == CT_HELD_BEFORE_EXEC ||
        host->now_ns - schedule->surveyed_ns < schedule->survey_every_ns)
        return false;
    int64_t before_ns = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    ct_perf_scope_survey(scope);
    int64_t cost_ns = ct_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    schedule->surveyed_ns = host->now_ns;
    schedule->survey_every_ns = scope->pid ? REST_PER_SURVEY * cost_ns : CT_SECOND;
    return true;
}

static void report_missed_exec(struct ct_host *host)
{
    struct ct_error err;
    ct_fail(&err, "run it as its owner, or count with `-s perf,scope=machine`",
            "the command was not counted: it did not start, or the kernel removed the counters as "
            "it gained privileges");
    host->problem(host, NULL, &err);
}

void ct_schedule_poll(struct ct_schedule *schedule)
{
    struct ct_host *host = schedule->host;
    struct ct_perf_scope *scope = &schedule->scope;
    if (schedule->stopped || !schedule->events.count)
        return;
    ct_each(group, &schedule->groups) {
        ct_group_collect(*group, scope);
        if (host->stage(host) == CT_RUNNING && ct_group_missed_exec(*group, scope->pid))
            report_missed_exec(host);
    }
    bool surveyed = survey_if_due(schedule);
    if (surveyed) {
        /* A launched command's first thread has had no name until now. */
        announce(schedule, schedule->polled_ns);
        ct_each(group, &schedule->groups)
            ct_group_prune(*group, scope);
    }
    ct_each(event, &schedule->events)
        ct_event_publish(*event, host, scope);
    ct_emit_unsigned(host, schedule->use_track, schedule->counters_in_use);
    if (surveyed) {
        ct_perf_scope_sweep(scope);
        ct_each(group, &schedule->groups)
            if ((*group)->readers.count || !scope->pid)
                spread(schedule, *group);
        announce(schedule, host->now_ns);
    }
    schedule->polled_ns = host->now_ns;
}

void ct_schedule_enable(struct ct_schedule *schedule, bool enable)
{
    schedule->stopped = !enable;
    ct_each(group, &schedule->groups)
        ct_group_enable(*group, enable);
}

void ct_schedule_fini(struct ct_schedule *schedule)
{
    ct_each(group, &schedule->groups)
        ct_group_free(*group);
    ct_each(event, &schedule->events) {
        ct_event_conclude(*event, schedule->host, &schedule->scope);
        ct_event_free(*event);
    }
    ct_vec_free(&schedule->groups);
    ct_vec_free(&schedule->events);
    ct_strings_free(&schedule->split_items);
    ct_perf_scope_fini(&schedule->scope);
}
