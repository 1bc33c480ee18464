#include "sources/watch/sampler.h"

#include "base/clock.h"
#include "target/read_plan.h"

/* A shorter period is waited out in a loop, since waking up takes about as long. */
#define SHORTEST_SLEEP_NS (50 * CT_US)
#define LONGEST_RUN_NS (2 * CT_MS)
#define LONGEST_LATENESS_NS CT_SECOND

enum {
    /* Rows are decoded a burst at a time, a channel at a time, which keeps reads evenly spaced
     * within it and everything in the cache. */
    BURST_ROWS = 256,
    BURST_BYTES = 256 << 10,
};

struct column {
    struct ct_watch *watch;
    struct ct_watch_channel *channel;
    size_t place;
};

struct ct_sampled_group {
    int64_t period_ns, due_ns;
    struct ct_read_plan *plan;
    CT_VEC(struct column) columns;
    size_t row_size, most_rows;
    uint8_t *rows;
    struct ct_sample *samples; /* one for each row, with its time; the columns take turns at them */
};

void ct_sampler_fini(struct ct_sampler *sampler)
{
    ct_each(group, &sampler->groups) {
        ct_read_plan_free(group->plan);
        ct_vec_free(&group->columns);
        free(group->rows);
        free(group->samples);
    }
    ct_vec_free(&sampler->groups);
}

static struct ct_sampled_group *group_of(struct ct_sampler *sampler, struct ct_target *target,
                                         int64_t period_ns)
{
    ct_each(group, &sampler->groups)
        if (group->period_ns == period_ns)
            return group;
    return ct_push(&sampler->groups,
                   (struct ct_sampled_group){ period_ns, .plan = ct_read_plan_new(target) });
}

void ct_sampler_plan(struct ct_sampler *sampler, struct ct_target *target,
                     const ct_watches *watches)
{
    ct_sampler_fini(sampler);
    ct_each(watch, watches) {
        if ((*watch)->state != CT_WATCH_LIVE || (*watch)->spec.by != CT_BY_SAMPLE)
            continue;
        struct ct_sampled_group *group = group_of(sampler, target, (*watch)->spec.period_ns);
        ct_each(channel, &(*watch)->channels) {
            const struct ct_scalar *scalar = &(*channel)->scalar;
            size_t place = ct_read_plan_add(group->plan, &scalar->route, scalar->layout.size);
            ct_push(&group->columns, (struct column){ *watch, *channel, place });
        }
    }
    int64_t now_ns = ct_now_ns();
    ct_each(group, &sampler->groups) {
        group->due_ns = now_ns;
        group->row_size = ct_read_plan_settle(group->plan);
        group->most_rows = group->period_ns < SHORTEST_SLEEP_NS
                               ? CT_CLAMP(BURST_BYTES / group->row_size, 1, BURST_ROWS)
                               : 1;
        group->rows = ct_calloc(group->most_rows, group->row_size);
        group->samples = ct_calloc(group->most_rows, sizeof *group->samples);
    }
}

/* Returns the number of rows read. */
static size_t read_burst(struct ct_sampled_group *group, int64_t deadline_ns)
{
    size_t count = 0;
    while (count < group->most_rows) {
        int64_t now_ns = ct_now_ns();
        if (count && now_ns >= deadline_ns)
            break;
        if (now_ns < group->due_ns)
            continue;
        group->samples[count].time_ns = now_ns;
        ct_read_plan_take(group->plan, group->rows + count++ * group->row_size);
        /* A debug probe may first have to finish with someone else's request. */
        if (group->most_rows == 1)
            group->samples->time_ns = ct_now_ns();
        /* Turns that were missed are not made up for. */
        if (group->period_ns)
            group->due_ns += ((now_ns - group->due_ns) / group->period_ns + 1) * group->period_ns;
        else
            group->due_ns = now_ns;
    }
    return count;
}

static void decode_column(const struct ct_sampled_group *group, const struct column *column,
                          size_t count)
{
    struct ct_read_cell cell = ct_read_plan_cell(group->plan, column->place);
    const uint8_t *is_done = group->rows + cell.done_at;
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t at = first * group->row_size;
        while (end < count && is_done[end * group->row_size] == is_done[at])
            end++;
        column->channel->was_read |= is_done[at];
        if (is_done[at])
            ct_watch_channel_put_all(column->channel, group->rows + at + cell.at, group->row_size,
                                     group->samples + first, end - first);
        else
            ct_watch_channel_lapse(column->channel, group->samples[first].time_ns);
    }
    ct_watch_channel_flush(column->channel);
}

/* A null pointer is an ordinary gap, but a fixed address that has never been read is a mistake. */
static void tell_if_unreadable(const struct column *column)
{
    struct ct_watch *watch = column->watch;
    const struct ct_watch_channel *channel = column->channel;
    bool is_unreadable = watch->host->pid && !channel->scalar.route.hops && !channel->was_read;
    if (is_unreadable == watch->is_unreadable || channel != watch->channels.at[0])
        return;
    struct ct_error err;
    ct_fail(&err, "check the address against /proc/PID/maps", "the memory at %s cannot be read",
            watch->spec.expression);
    watch->host->problem(watch->host, watch->item, is_unreadable ? &err : NULL);
    watch->is_unreadable = is_unreadable;
}

/* Returns whether anything in the rows could be used. */
static bool decode_burst(const struct ct_sampled_group *group, struct ct_target *target,
                         size_t count)
{
    const struct ct_watch *checked = NULL;
    bool has_any = false;
    ct_each(column, &group->columns) {
        struct ct_watch *watch = column->watch;
        if (checked && checked->anchor.address == watch->anchor.address &&
            checked->anchor.exec_count == watch->anchor.exec_count &&
            checked->anchor.must_be_sure == watch->anchor.must_be_sure)
            watch->is_stale |= checked->is_stale;
        else
            watch->is_stale |= !ct_target_still_holds(target, &watch->anchor);
        checked = watch;
        if (!watch->is_stale && count) {
            decode_column(group, column, count);
            tell_if_unreadable(column);
        }
        has_any |= !watch->is_stale;
    }
    return has_any;
}

/* While we were suspended or starved, the last value must not be taken to have held. */
static void own_up_to_absence(const struct ct_sampled_group *group, int64_t now_ns)
{
    if (now_ns - group->due_ns < LONGEST_LATENESS_NS)
        return;
    ct_each(column, &group->columns)
        ct_watch_channel_lapse(column->channel, group->due_ns);
}

void ct_sampler_run(struct ct_sampler *sampler, struct ct_target *target)
{
    int64_t deadline_ns = ct_now_ns() + LONGEST_RUN_NS;
    for (bool goes_on = true; goes_on;) {
        goes_on = false;
        ct_each(group, &sampler->groups) {
            bool is_fast = group->period_ns < SHORTEST_SLEEP_NS;
            int64_t now_ns = ct_now_ns();
            if (!is_fast && now_ns < group->due_ns)
                continue;
            own_up_to_absence(group, now_ns);
            size_t count = read_burst(group, deadline_ns);
            if (!decode_burst(group, target, count))
                continue;
            sampler->reads += count;
            goes_on |= is_fast && group->samples[count - 1].time_ns < deadline_ns;
        }
    }
}

int64_t ct_sampler_due_ns(const struct ct_sampler *sampler)
{
    int64_t due_ns = CT_FOREVER;
    ct_each(group, &sampler->groups)
        due_ns = CT_MIN(due_ns, group->period_ns < SHORTEST_SLEEP_NS ? 0 : group->due_ns);
    return due_ns;
}
