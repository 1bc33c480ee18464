/* Each case runs with privilege, where BPF reads the value, and without, where it is decoded. */
#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/sources.h"
#include "support/child.h"
#include "support/run.h"
#include "support/scratch.h"
#include "support/watched.h"
#include "target/target.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <unistd.h>

#define BOTH_WAYS(name)                             \
    static void name(bool is_root);                 \
    Test(watch_trace_root, name)                    \
    {                                               \
        if (geteuid() != 0)                         \
            cr_skip_test("only root can load BPF"); \
        name(true);                                 \
    }                                               \
    Test(watch_trace_user, name)                    \
    {                                               \
        puppet_path();                              \
        if (geteuid() == 0)                         \
            become_nobody();                        \
        name(false);                                \
    }                                               \
    static void name(__attribute__((unused)) bool is_root)

static struct watched launch(const char *item)
{
    struct watched watched = watched_launch(puppet_path());
    watched_add(&watched, item);
    return watched;
}

static struct rig_track *track_of(struct watched *watched, const char *name, const char *instance)
{
    struct rig_track *track = rig_track(watched->rig, name, instance);
    cr_assert_not_null(track, "there is no %s{%s}", name, ct_or(instance, "all"));
    return track;
}

static struct ct_code_name origin_of(struct watched *watched, struct ct_sample sample)
{
    struct ct_code_name name;
    cr_assert_gt(sample.place, 0);
    ct_target_describe(watched->rig->host.target, watched->rig->places.at[sample.place - 1], &name);
    return name;
}

BOTH_WAYS(a_write_comes_with_its_value_thread_core_and_line)
{
    struct watched watched = launch("level,by=trace");
    int64_t before_ns = ct_now_ns();
    watched_do(&watched, "level -5");
    int64_t after_ns = ct_now_ns();
    struct ct_sample write = watched_await(&watched, "var.level", -5);
    watched_finish(&watched);

    const struct rig_track *track = track_of(&watched, "var.level", NULL);
    cr_expect_eq(track->signal.flags, CT_PINNED | CT_TRACED);
    cr_expect(track->samples.at[0].value.i == 7 && track->samples.at[0].tid == 0);
    cr_expect_str_eq(watched_accesses(&watched, "var.level"), "-5");
    cr_expect(write.time_ns > before_ns && write.time_ns < after_ns);
    cr_expect_eq(write.tid, (uint32_t)watched.pid);
    cr_expect(write.cpu_1 >= 1 && write.cpu_1 <= sysconf(_SC_NPROCESSORS_CONF));

    struct ct_code_name origin = origin_of(&watched, write);
    const char *line = run_ok("sed -n %dp '%s'/tests/sources/watch/fixtures/puppet.c 2>&1 || true",
                              origin.line, is_root ? SOURCE_DIR : "/none");
    cr_expect_str_eq(origin.function, "set_level");
    cr_expect(ct_ends_with(origin.file, "puppet.c"));
    cr_expect(!is_root || strstr(line, "the line that writes level"), "%s", line);
    cr_expect_eq(rig_last(watched.rig, "watch.slowdown", NULL).quality, CT_ESTIMATED);
    watched_free(&watched);
}

/* Checks that the writes rise by one except across a loss. Returns how many were lost. */
static uint64_t check_ramp(struct watched *watched, uint64_t end, size_t *thread_count)
{
    uint64_t received = 0, lost = 0, previous = 0;
    ct_ids tids = { 0 };
    ct_each(sample, &track_of(watched, "var.ramp", NULL)->samples) {
        if (sample->quality == CT_MISSING)
            lost += (uint64_t)sample->field[0];
        if (!sample->tid)
            continue;
        received++;
        if (sample->quality != CT_EXACT || sample->value.u <= previous ||
            (!lost && sample->value.u != previous + 1))
            cr_assert_fail("%" PRIu64 " of quality %d follows %" PRIu64, sample->value.u,
                           sample->quality, previous);
        previous = sample->value.u;
        bool is_new = true;
        ct_each(tid, &tids)
            is_new = is_new && *tid != sample->tid;
        if (is_new)
            ct_push(&tids, sample->tid);
    }
    cr_expect_eq(received + lost, end, "%" PRIu64 " came and %" PRIu64 " were lost", received,
                 lost);
    *thread_count = tids.count;
    ct_vec_free(&tids);
    return lost;
}

BOTH_WAYS(threads_started_before_and_after_are_all_traced)
{
    struct watched watched = watched_attach("threads 2");
    watched_add(&watched, "ramp,by=trace");
    watched_do(&watched, "ramp 10000");
    watched_do(&watched, "ramp 5000");
    watched_finish(&watched);
    size_t thread_count;
    cr_expect_eq(check_ramp(&watched, 15000, &thread_count), 0);
    cr_expect_geq(thread_count, 2);
    double most_percent = 0;
    ct_each(sample, &track_of(&watched, "watch.slowdown", NULL)->samples)
        most_percent = CT_MAX(most_percent, sample->value.f);
    cr_expect_gt(most_percent, 0);
    watched_free(&watched);
}

BOTH_WAYS(what_overflows_is_counted_where_it_was_lost)
{
    struct watched watched = launch("ramp,by=trace");
    /* The rings fill in another order than they are read in. */
    for (int cpu = 1; cpu >= 0; cpu--) {
        run("taskset -pc %d %d", cpu, watched.rig->host.pid);
        watched_do_unseen(&watched, "burst 50000");
    }
    watched_finish(&watched);
    size_t thread_count;
    cr_expect_gt(check_ramp(&watched, 100000, &thread_count), 0);
    watched_free(&watched);
}

BOTH_WAYS(atomic_updates_are_worked_out_and_a_failed_exchange_is_no_write)
{
    struct watched watched = launch("shared,by=trace");
    watched_do(&watched, "atomics");
    watched_finish(&watched);
    cr_expect_str_eq(watched_accesses(&watched, "var.shared"),
                     is_root ? "5 8 6 14 12 13 40 41 9" : "5 8 6 14 12 13 40 ~41 ~9");
    watched_free(&watched);
}

BOTH_WAYS(a_store_that_the_registers_do_not_tell_is_missing_or_estimated)
{
    struct watched watched = launch("ratio,by=trace,scale=4");
    watched_do_unseen(&watched, "all 8");
    watched_do_unseen(&watched, "all 12");
    watched_await(&watched, "var.ratio", (union ct_value){ .f = 12 }.i);
    watched_finish(&watched);
    const struct ct_sample *writes = track_of(&watched, "var.ratio", NULL)->samples.at + 1;
    cr_expect(writes[0].tid && writes[1].tid);
    cr_expect_eq(writes[0].quality, is_root ? CT_EXACT : CT_MISSING);
    cr_expect(!is_root || (writes[0].value.f == 8 && writes[1].quality == CT_EXACT));
    cr_expect(is_root || writes[1].quality != CT_EXACT);
    watched_free(&watched);
}

BOTH_WAYS(reads_are_told_from_writes)
{
    struct watched watched = launch("level,by=trace,access=any");
    watched_add(&watched, "level,by=trace,access=read,name=reads");
    watched_do(&watched, "read 2");
    watched_do(&watched, "level 3");
    watched_do(&watched, "read 1");
    watched_finish(&watched);
    cr_expect_str_eq(watched_accesses(&watched, "var.level"), "7 7 3 3");
    cr_expect_str_eq(watched_accesses(&watched, "var.reads"), "7 7 3");
    const struct ct_sample *all = track_of(&watched, "var.level", NULL)->samples.at + 1;
    cr_expect(!all[1].field[1] && all[2].field[1] && !all[3].field[1]);
    struct ct_code_name origin = origin_of(&watched, all[0]);
    cr_expect_str_eq(origin.function, "read_level");
    watched_free(&watched);
}

BOTH_WAYS(racing_writers_never_give_a_wrong_value_as_exact)
{
    struct watched watched = launch("ramp,by=trace,threads=odd");
    watched_add(&watched, "ramp,by=trace,threads=nobody,e*,name=evens");
    watched_do(&watched, "race 8000");
    watched_poll(&watched);
    watched_finish(&watched);
    const char *names[] = { "var.ramp", "var.evens" };
    for (uint64_t i = 0; i < CT_COUNT(names); i++) {
        uint64_t expected = 1 + i, wrong = 0;
        ct_each(sample, &track_of(&watched, names[i], NULL)->samples) {
            wrong += sample->tid && sample->quality == CT_EXACT && sample->value.u != expected;
            expected += sample->tid ? 2 : 0;
        }
        cr_expect_eq(expected, 8001 + i);
        cr_expect_eq(wrong, 0, "%" PRIu64 " wrong values", wrong);
    }
    watched_free(&watched);
}

BOTH_WAYS(cores_and_thread_ids_filter)
{
    struct watched watched = launch("level,by=trace,cores=4000,4002-4003");
    watched_add(&watched, "level,by=trace,cores=[0-3999],name=any");
    watched_add(&watched, ct_show("level,by=trace,threads=%d,name=own", watched.pid).text);
    watched_add(&watched, ct_show("level,by=trace,threads=%d,name=ours", getpid()).text);
    watched_do(&watched, "level 1");
    watched_finish(&watched);
    cr_expect_str_eq(watched_accesses(&watched, "var.level"), "");
    cr_expect_str_eq(watched_accesses(&watched, "var.any"), "1");
    cr_expect_str_eq(watched_accesses(&watched, "var.own"), "1");
    cr_expect_str_eq(watched_accesses(&watched, "var.ours"), "");
    watched_free(&watched);
}

BOTH_WAYS(a_value_written_in_parts_is_evaluated_once)
{
    static const char *const cases[][2] = {
        { "split.whole,by=trace", "1 4294967297 4294967298 8589934594" },
        { "split.whole,by=trace,complete=last", "4294967297 8589934594" },
        { "split.whole,by=trace,complete=first,part=4", "1 4294967298" },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct watched watched = launch(cases[i][0]);
        watched_do(&watched, "split 1");
        watched_do(&watched, "split 2");
        watched_finish(&watched);
        cr_expect_str_eq(watched_accesses(&watched, "var.split.whole"), cases[i][1]);
        watched_free(&watched);
    }
}

BOTH_WAYS(a_bit_field_is_traced_and_repeats_can_be_ignored)
{
    struct watched watched = launch("status,by=trace,repeats=ignore");
    watched_do(&watched, "all 32");
    watched_do(&watched, "all 33");
    watched_do(&watched, "all -16");
    watched_finish(&watched);
    cr_expect_str_eq(watched_accesses(&watched, "var.status.trim"), "2 -1");
    cr_expect_str_eq(watched_accesses(&watched, "var.status.ready"), "");
    watched_free(&watched);
}

BOTH_WAYS(a_fork_is_not_traced_and_an_exec_is_traced_afresh)
{
    struct watched watched = launch("level,by=trace");
    watched_do(&watched, "level 1");
    watched_do(&watched, "fork 99");
    watched_await(&watched, "var.level", 1);
    watched_do(&watched, "exec");
    watched_await(&watched, "var.level", 7);
    watched_do(&watched, "level 2");
    watched_finish(&watched);
    cr_expect_str_eq(watched_accesses(&watched, "var.level"), "1 2");
    watched_free(&watched);
}

BOTH_WAYS(a_write_by_a_system_call_turns_up_as_an_estimate)
{
    struct watched watched = launch("level,by=trace");
    watched_do(&watched, "syscall 21");
    struct ct_sample found = watched_await(&watched, "var.level", 21);
    cr_expect(found.quality == CT_ESTIMATED && !found.tid);
    watched_free(&watched);
}

BOTH_WAYS(a_library_is_named_though_the_program_ended_before_we_looked)
{
    struct watched watched = launch("copied_level,by=trace");
    watched_do_unseen(&watched, "library 4");
    watched_finish(&watched);
    /* The loader's copy of the initial value comes first. */
    const char *accesses = watched_accesses(&watched, "var.copied_level");
    cr_expect(ct_ends_with(accesses, " 4"), "%s", accesses);
    struct ct_sample write = (&ct_last(&track_of(&watched, "var.copied_level", NULL)->samples))[-1];
    struct ct_code_name origin = origin_of(&watched, write);
    cr_expect_str_eq(origin.function, "library_set");
    watched_free(&watched);
}

BOTH_WAYS(the_watchpoint_moves_with_a_pointer)
{
    const char *name = "var.config->queue->depth";
    struct watched watched = launch("config->queue->depth,by=trace");
    watched_await_gap(&watched, name);
    for (int depth = 10; depth <= 20; depth += 10) {
        watched_do(&watched, ct_show("queue %d", depth).text);
        watched_await(&watched, name, depth);
        watched_do(&watched, ct_show("depth %d", depth + 1).text);
        watched_await(&watched, name, depth + 1);
    }
    watched_do(&watched, "queue 0");
    watched_await_gap(&watched, name);
    cr_expect_str_eq(watched_accesses(&watched, name), "11 21");
    watched_free(&watched);
}

BOTH_WAYS(running_out_of_registers_names_the_limit_and_removing_frees_them)
{
    struct watched watched = launch("neighbours[0..2],by=trace");
    cr_assert_not(rig_add(watched.rig, "(u8[17])wide,by=trace"));
    cr_expect(strstr(watched.rig->err.cause, "have 4"), "%s", watched.rig->err.cause);
    cr_expect(strstr(watched.rig->err.remedy, "by=sample"));
    watched_add(&watched, "level,by=trace");
    ct_watch_source.remove(&watched.rig->host, "neighbours[0..2],by=trace");
    watched_add(&watched, "neighbours[5..7],by=trace");
    watched_do(&watched, "churn 2");
    watched_finish(&watched);
    cr_expect_str_eq(watched_accesses(&watched, "var.neighbours[0]"), "");
    cr_expect_str_eq(watched_accesses(&watched, "var.neighbours[7]"), "8 16");
    watched_free(&watched);
}

BOTH_WAYS(stopping_ends_the_traps_and_starting_resumes_them)
{
    struct watched watched = launch("level,by=trace");
    watched_do(&watched, "level 1");
    ct_watch_source.control(&watched.rig->host, CT_STOP);
    watched_do_unseen(&watched, "level 2");
    ct_watch_source.control(&watched.rig->host, CT_START);
    watched_await(&watched, "var.level", 2);
    watched_do(&watched, "level 3");
    watched_finish(&watched);
    cr_expect_str_eq(watched_accesses(&watched, "var.level"), "1 3");
    watched_free(&watched);
}

static int64_t sum_of_ends(struct watched *watched, const char *area, bool is_net, size_t *calls)
{
    int64_t sum_ns = 0;
    *calls = 0;
    ct_each(sample, &track_of(watched, "var.area", area)->samples) {
        *calls += sample->edge == CT_EDGE_END;
        if (sample->edge == CT_EDGE_END)
            sum_ns += is_net ? sample->field[0] : sample->value.i;
    }
    return sum_ns;
}

BOTH_WAYS(spans_nest_and_net_time_leaves_out_the_inner_ones)
{
    struct watched watched = launch("area,by=trace,as=span,labels=[1=outer],max-states=2");
    watched_do(&watched, "spans 5");
    watched_finish(&watched);
    const struct ct_signal *signal = &track_of(&watched, "var.area", "outer")->signal;
    cr_expect_eq(signal->kind, CT_SPAN);
    cr_expect_str_eq(signal->fields[0], "net_ns");

    size_t outer, middle, inner;
    int64_t gross_ns = sum_of_ends(&watched, "outer", false, &outer);
    int64_t net_ns = sum_of_ends(&watched, "outer", true, &outer);
    cr_expect_eq(gross_ns - net_ns, sum_of_ends(&watched, "2", false, &middle));
    cr_expect_eq(gross_ns, net_ns + sum_of_ends(&watched, "2", true, &middle) +
                               sum_of_ends(&watched, "(other)", true, &inner));
    cr_expect(outer == 5 && middle == 10 && inner == 5);
    watched_free(&watched);
}

BOTH_WAYS(a_share_covers_the_latest_samples_only)
{
    struct watched watched = launch("mode,by=trace,as=share,pool=4");
    const char *commands[] = { "all -1", "all 0", "all 3", "all 3", "all 3" };
    for (size_t i = 0; i < CT_COUNT(commands); i++)
        watched_do(&watched, commands[i]);
    watched_finish(&watched);
    const char *labels[] = { "FAULT", "IDLE", "RUNNING" };
    const double percents[] = { 0, 25, 75 };
    for (size_t i = 0; i < CT_COUNT(labels); i++)
        cr_expect_eq((&ct_last(&track_of(&watched, "var.mode", labels[i])->samples))[-1].value.f,
                     percents[i]);
    watched_free(&watched);
}
