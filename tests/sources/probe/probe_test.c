#include "sources/sources.h"

#include "base/file.h"
#include "base/units.h"
#include "probe/region.h"
#include "support/rig.h"
#include "support/scratch.h"
#include "support/stepper.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROBED BUILD_DIR "/fixtures/probed "

static struct rig *rig;
static struct stepper child;

static void set_up(void)
{
    rig = rig_new(&ct_probe_source);
}

static void tear_down(void)
{
    rig_free(rig);
    if (child.pid)
        stepper_finish(&child);
}

TestSuite(probe, .init = set_up, .fini = tear_down);

static void open_on_child(void)
{
    rig->host.pid = child.pid;
    cr_assert(rig_open(rig), "%s", rig->err.cause);
    rig_poll(rig);
}

static void launch(const char *command)
{
    cr_assert(ct_probe_source.prepare(&rig->host, &rig->err));
    setenv(CT_REGION_VARIABLE, strchr(rig->env.at[0], '=') + 1, 1);
    child = stepper_hold(command);
    rig->host.launched = true;
    open_on_child();
}

static void attach(const char *command)
{
    child = stepper_hold(command);
    stepper_step(&child);
    open_on_child();
}

static void step(void)
{
    stepper_step(&child);
    rig_poll(rig);
}

static void expect_clean_exit(void)
{
    cr_expect_eq(stepper_finish(&child), 0);
    child.pid = 0;
}

static void reopen(void)
{
    rig_free(rig);
    set_up();
    open_on_child();
}

/* The samples of a signal that have a value, and this edge. */
static size_t count_of(const char *name, enum ct_edge edge, struct ct_sample *last)
{
    const struct rig_track *track = rig_track(rig, name, NULL);
    size_t count = 0;
    for (size_t i = 0; track && i < track->samples.count; i++) {
        const struct ct_sample *sample = &track->samples.at[i];
        if (sample->quality != CT_MISSING && sample->edge == edge) {
            count++;
            *(last ? last : &(struct ct_sample){ 0 }) = *sample;
        }
    }
    return count;
}

static struct ct_sample last_of(const char *name, enum ct_edge edge)
{
    struct ct_sample last = { 0 };
    cr_assert(count_of(name, edge, &last), "no sample of %s", name);
    return last;
}

static void expect_times_in_order(void)
{
    ct_each(track, &rig->tracks)
        for (size_t i = 1; i < (*track)->samples.count; i++)
            if ((*track)->samples.at[i].time_ns < (*track)->samples.at[i - 1].time_ns)
                cr_assert_fail("time falls in %s", (*track)->signal.name);
}

static struct ct_shown region_path(void)
{
    for (int fd = 3; fd < 64; fd++) {
        char target[64] = "";
        struct ct_shown path = ct_show("/proc/%d/fd/%d", child.pid, fd);
        if (readlink(path.text, target, sizeof target - 1) > 0 && strstr(target, CT_REGION_NAME))
            return path;
    }
    cr_assert_fail("the program has no region");
    return ct_show("");
}

Test(probe, every_kind_arrives_from_a_program_that_ended_before_the_first_poll)
{
    launch(PROBED "each");
    int64_t before_ns = ct_now_ns();
    stepper_step(&child);
    int64_t after_ns = ct_now_ns();
    rig_poll(rig);
    cr_expect_eq(last_of("probe.load", CT_EDGE_NONE).value.f, 0.25);
    cr_expect_eq(last_of("probe.id", CT_EDGE_NONE).value.i, INT64_MAX - 1);
    cr_expect_eq(last_of("probe.id", CT_EDGE_NONE).tid, (uint32_t)child.pid);
    cr_expect_str_eq(rig_track(rig, "probe.mode", NULL)->labels.at[0], "-1=FAULT");
    cr_expect_str_eq(last_of("probe.note", CT_EDGE_NONE).text,
                     "a text that is longer than one record");
    cr_expect_str_eq(rig->snapshots.at[0], "warm");

    const struct rig_track *frames = rig_track(rig, "probe.frames", NULL);
    const struct ct_sample *total = &ct_last(&frames->samples);
    cr_assert_geq(frames->samples.count, 3);
    cr_expect(total[-2].value.u == 0 && total[-1].value.u == 3 && total->value.u == 7);

    struct ct_sample end = last_of("probe.copy", CT_EDGE_END);
    cr_expect(end.field[0] == 4096 && end.field[1] == 2);
    cr_expect_geq(end.value.i, 19 * CT_MS);
    cr_expect(end.time_ns - end.value.i > before_ns && end.time_ns < after_ns);
    cr_expect_eq(last_of("probe.copy.bytes", CT_EDGE_NONE).value.u, 4096);
    cr_expect_eq(rig->problems.count, 0);
    expect_clean_exit();
}

Test(probe, threads_and_forked_children_merge_in_time_order)
{
    launch(PROBED "threads");
    step();
    cr_expect_eq(count_of("probe.step", CT_EDGE_BEGIN, NULL), 11000);
    cr_expect_eq(count_of("probe.step", CT_EDGE_END, NULL), 11000);
    cr_expect_eq(last_of("probe.steps", CT_EDGE_NONE).value.u, 11000);
    size_t from_main = 0;
    ct_each(sample, &rig_track(rig, "probe.step", NULL)->samples)
        from_main += sample->tid == (uint32_t)child.pid;
    cr_expect_eq(from_main, 4000);
    expect_times_in_order();
}

Test(probe, attaching_later_works_and_so_does_leaving_and_returning)
{
    attach(PROBED "detached each wait attached each wait detached wait each wait");
    step();
    cr_expect_eq(count_of("probe.load", CT_EDGE_NONE, NULL), 1);
    rig_free(rig);
    set_up();
    stepper_step(&child);
    reopen();
    step();
    cr_expect_eq(last_of("probe.frames", CT_EDGE_NONE).value.u, 7);
    cr_expect_eq(last_of("probe.load", CT_EDGE_NONE).tid, (uint32_t)child.pid);
    expect_clean_exit();
}

Test(probe, a_full_buffer_drops_and_counts_and_still_ends_its_spans)
{
    launch(PROBED "flood wait");
    step();
    struct ct_sample loss = rig_last(rig, "probe.ramp", NULL);
    cr_assert(loss.quality == CT_MISSING && loss.field[0] > 0);
    cr_expect_eq(count_of("probe.ramp", CT_EDGE_NONE, NULL) + (size_t)loss.field[0], 200000);
    cr_expect_eq(last_of("probe.ramps", CT_EDGE_NONE).value.u, 200000);
    cr_expect_eq(count_of("probe.whole", CT_EDGE_END, NULL), 1);
    cr_expect(strstr(rig->problems.at[0], "dropped"));
}

Test(probe, what_was_written_just_before_a_crash_is_kept)
{
    launch(PROBED "crash");
    stepper_step(&child);
    rig->host.now_ns += CT_SECOND / 2;
    ct_probe_source.poll(&rig->host, &rig->err);
    cr_expect_eq(last_of("probe.last", CT_EDGE_NONE).value.i, 42);
    cr_expect_eq(count_of("probe.doomed", CT_EDGE_BEGIN, NULL), 1);
    cr_expect_eq(rig_last(rig, "probe.doomed", NULL).edge, CT_EDGE_GONE);
}

Test(probe, a_program_stops_paying_for_a_reader_that_has_died)
{
    launch(PROBED "attached outlive detached");
    stepper_step(&child);
    expect_clean_exit();
}

Test(probe, stopping_switches_the_probes_off)
{
    attach(PROBED "wait detached wait attached");
    ct_probe_source.control(&rig->host, CT_STOP);
    stepper_step(&child);
    ct_probe_source.control(&rig->host, CT_START);
    stepper_step(&child);
    expect_clean_exit();
}

Test(probe, too_many_names_and_a_name_of_two_kinds_are_reported)
{
    launch(PROBED "kinds names");
    step();
    cr_expect_eq(rig->tracks.count, CT_REGION_NAMES - 2);
    cr_expect_str_eq(rig_track(rig, "probe.n7", NULL)->signal.unit, "rpm");
    cr_assert_eq(rig->problems.count, 2);
    cr_expect(strstr(rig->problems.at[0], "two kinds") && strstr(rig->problems.at[1], "4095"));
}

Test(probe, the_memory_is_its_owners_alone_and_has_one_reader)
{
    attach(PROBED "wait");
    struct stat file;
    cr_assert_eq(stat(region_path().text, &file), 0);
    cr_expect_eq(file.st_mode & 0777, 0600);
    struct rig *first = rig;
    set_up();
    open_on_child();
    cr_expect(rig->problems.count && strstr(rig->problems.at[0], "another dashboard"));
    rig_free(first);
}

Test(probe, an_offer_with_the_wrong_token_is_ignored)
{
    cr_assert(ct_probe_source.prepare(&rig->host, &rig->err));
    char *value = strchr(rig->env.at[0], '=') + 1;
    value[strlen(value) - 1] = 'x';
    setenv(CT_REGION_VARIABLE, value, 1);
    child = stepper_hold(PROBED "each");
    stepper_step(&child);
    open_on_child();
    cr_expect_eq(rig->tracks.count, 0);
}

Test(probe, a_workload_without_probes_is_left_almost_alone)
{
    rig->host.interval_ns = CT_MS;
    launch("true");
    step();
    cr_expect(rig->tracks.count == 0 && rig->problems.count == 0);
    cr_expect_geq(rig->poll_interval_ns, 100 * CT_MS);
}

Test(probe, a_damaged_buffer_is_survived_and_reported)
{
    setenv("COUNTERTOP_PROBE_RECORDS", "4096", 1);
    attach(PROBED "wait each wait");
    step();
    int fd = open(region_path().text, O_RDWR);
    cr_expect_neq(ftruncate(fd, 0), 0);
    struct ct_region *region =
        mmap(NULL, (size_t)ct_ring_offset(1, 4096), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    struct ct_record *records = (struct ct_record *)((char *)region + CT_REGION_RINGS_AT);
    uint64_t seed = 9, *header = (uint64_t *)region, *names = (uint64_t *)region->names;
    for (int round = 0; round < 300; round++) {
        for (int i = 0; i < 64; i++) {
            uint64_t stamp = random_next(&seed), payload = random_next(&seed);
            /* Mostly with ids that exist and payloads that might be lengths. */
            records[region->rings[0].head++ % 4096] =
                (struct ct_record){ stamp & ~UINT64_C(0xff80), payload >> (stamp >> 58) };
        }
        if (round >= 100) {
            header[random_below(&seed, 64)] = random_next(&seed) >> random_below(&seed, 64);
            names[random_below(&seed, 400)] = random_next(&seed) >> random_below(&seed, 64);
        }
        cr_assert(rig_poll(rig));
    }
    expect_times_in_order();
    cr_expect(rig->problems.count && strstr(rig->problems.at[0], "damaged"));
}
