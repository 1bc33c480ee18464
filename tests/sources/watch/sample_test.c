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
#include <unistd.h>

static const struct ct_signal *signal_of(struct watched *watched, const char *name)
{
    const struct rig_track *track = rig_track(watched->rig, name, NULL);
    cr_assert_not_null(track, "there is no %s", name);
    return &track->signal;
}

static void await_real(struct watched *watched, const char *name, double value)
{
    watched_await(watched, name, (union ct_value){ .f = value }.i);
}

static bool has_label(struct watched *watched, const char *name, const char *label)
{
    return ct_strings_find(&rig_track(watched->rig, name, NULL)->labels, label) >= 0;
}

static void expect_rejected(struct watched *watched, const char *item, const char *words)
{
    const struct ct_error *err = &watched->rig->err;
    cr_assert_not(rig_add(watched->rig, item), "%s was accepted", item);
    cr_expect(err->bad_input, "%s", item);
    cr_expect(strstr(err->cause, words) || strstr(err->remedy, words), "%s: %s (%s)", item,
              err->cause, err->remedy);
}

Test(watch_sample, globals_and_statics_are_read_from_the_first_instruction)
{
    struct watched watched = watched_launch(puppet_path());
    const char *items[] = { "level", "hidden", "set_all::calls", "wide", "ratio", "mode" };
    for (size_t i = 0; i < CT_COUNT(items); i++)
        watched_add(&watched, items[i]);
    watched_await(&watched, "var.level", 7);
    cr_expect_eq(rig_last(watched.rig, "var.hidden", NULL).value.i, -2);
    cr_expect_eq(rig_last(watched.rig, "var.wide", NULL).value.u, UINT64_MAX);

    watched_do(&watched, "all 3");
    watched_await(&watched, "var.set_all::calls", 1);
    watched_await(&watched, "var.hidden", 3);
    await_real(&watched, "var.ratio", 0.75);

    const struct ct_signal *level = signal_of(&watched, "var.level");
    cr_expect(level->kind == CT_GAUGE && level->type == CT_SIGNED);
    cr_expect_eq(level->flags, CT_PINNED | CT_SAMPLED);
    cr_expect_str_eq(level->item, "level");
    cr_expect_eq(signal_of(&watched, "var.wide")->type, CT_UNSIGNED);
    cr_expect_eq(signal_of(&watched, "var.mode")->kind, CT_STATE);
    cr_expect(has_label(&watched, "var.mode", "3=RUNNING"));
    cr_expect(has_label(&watched, "var.mode", "-1=FAULT"));

    watched_finish(&watched);
    cr_expect_eq(rig_last(watched.rig, "var.level", NULL).edge, CT_EDGE_GONE);
    cr_expect_eq(rig_last(watched.rig, "watch.reads", NULL).value.u,
                 rig_track(watched.rig, "var.level", NULL)->samples.count - 1);
    watched_free(&watched);
}

Test(watch_sample, an_ordinary_user_adds_and_removes_watches_on_a_running_program)
{
    puppet_path();
    become_nobody();
    struct watched watched = watched_attach("level 11");
    watched_add(&watched, "level,every=1ms");
    watched_await(&watched, "var.level", 11);
    watched_add(&watched, "status");
    watched_await(&watched, "var.status.trim", -3);

    ct_watch_source.remove(&watched.rig->host, "level,every=1ms");
    watched_do(&watched, "level 12");
    watched_do(&watched, "all 64");
    watched_await(&watched, "var.status.trim", 4);
    cr_expect_eq(rig_last(watched.rig, "var.level", NULL).edge, CT_EDGE_GONE);
    cr_expect_eq(rig_last(watched.rig, "var.status.ready", NULL).value.u, 1);

    watched_add(&watched, "level");
    watched_await(&watched, "var.level", 12);
    watched_free(&watched);
}

Test(watch_sample, another_users_program_is_refused_with_the_remedy)
{
    struct watched watched = watched_attach("level 1");
    become_nobody();
    cr_assert_not(rig_add(watched.rig, "level"));
    cr_expect_not(watched.rig->err.bad_input);
    cr_expect(strstr(watched.rig->err.remedy, "root"), "%s", watched.rig->err.cause);
    watched_free(&watched);
}

Test(watch_sample, pointers_are_followed_afresh_and_null_is_a_gap)
{
    struct watched watched = watched_launch(puppet_path());
    const char *name = "var.config->queue->depth";
    watched_add(&watched, "config->queue->depth,every=1ms");
    watched_await_gap(&watched, name);
    watched_do(&watched, "queue 5");
    watched_await(&watched, name, 5);
    watched_do(&watched, "queue 6");
    watched_await(&watched, name, 6);
    watched_do(&watched, "queue 0");
    watched_await_gap(&watched, name);
    ct_each(sample, &rig_track(watched.rig, name, NULL)->samples)
        cr_assert(sample->quality == CT_MISSING || sample->value.i >= 5);
    watched_free(&watched);
}

Test(watch_sample, a_library_that_is_not_loaded_yet_is_a_gap_until_it_is)
{
    struct watched watched = watched_launch(puppet_path());
    watched_add(&watched, "library_state.latest");
    watched_add(&watched, "copied_level");
    watched_add(&watched, "liblinked.so:copied_level");
    watched_add(&watched, "plugin_level");
    watched_add(&watched, "libplugin.so:plugin_level,every=1ms");
    watched_await_gap(&watched, "var.library_state.latest");
    cr_expect(strstr(watched.rig->problems.at[0], "liblinked.so is not loaded"));

    watched_do(&watched, "library 9");
    watched_await(&watched, "var.library_state.latest", 9);
    watched_await(&watched, "var.copied_level", 9);
    watched_await(&watched, "var.liblinked.so:copied_level", 9);

    const char *name = "var.libplugin.so:plugin_level";
    watched_do(&watched, "plugin 4");
    watched_await(&watched, "var.plugin_level", 4);
    watched_do(&watched, "plugin 0");
    watched_await_gap(&watched, name);
    watched_do(&watched, "plugin 5");
    watched_await(&watched, name, 5);
    watched_free(&watched);
}

Test(watch_sample, a_watch_follows_an_exec_and_not_a_fork)
{
    struct watched watched = watched_attach("level 1");
    watched_add(&watched, "level,every=1ms");
    watched_do(&watched, "fork 99");
    watched_await(&watched, "var.level", 1);
    watched_do(&watched, "exec");
    watched_await(&watched, "var.level", 7);
    watched_do(&watched, "level 2");
    watched_await(&watched, "var.level", 2);
    ct_close(&watched.to);
    watched_await_end(&watched, "var.level");
    ct_each(sample, &rig_track(watched.rig, "var.level", NULL)->samples)
        cr_assert(sample->quality == CT_MISSING || sample->value.i == 1 || sample->value.i == 7 ||
                  sample->value.i == 2);
    watched_free(&watched);
}

Test(watch_sample, a_watch_waits_for_the_program_that_a_script_runs)
{
    const char *script = scratch_write("run", "#!/bin/sh\nexec %s\n", puppet_path());
    run_ok("chmod +x %s", script);
    struct watched watched = watched_launch(script);
    watched_add(&watched, "neighbours[1]");
    watched_do(&watched, "churn 1");
    watched_await(&watched, "var.neighbours[1]", 2);
    watched_free(&watched);
}

Test(watch_sample, a_program_is_read_after_its_main_thread_has_ended)
{
    struct watched watched = watched_attach("level 1");
    watched_add(&watched, "level");
    watched_do(&watched, "orphan");
    watched_do(&watched, "level 2");
    watched_await(&watched, "var.level", 2);
    watched_add(&watched, "hidden");
    watched_await(&watched, "var.hidden", -2);
    watched_free(&watched);
}

static void replace_files(void)
{
    run_ok("for f in puppet liblinked.so; do cp libplugin.so new && mv -f new $f; done");
}

Test(watch_sample, files_replaced_on_disk_are_read_as_they_were_loaded)
{
    if (geteuid() != 0)
        cr_skip_test("only root can open a library that has been deleted");
    struct watched watched = watched_attach("library 3");
    replace_files();
    watched_add(&watched, "level");
    watched_add(&watched, "library_state.latest");
    watched_await(&watched, "var.level", 7);
    watched_await(&watched, "var.library_state.latest", 3);
    watched_free(&watched);
}

Test(watch_sample, without_root_a_replaced_library_is_named_and_not_misread)
{
    run_ok("chown -R 65534 %s || true", puppet_path());
    run_ok("chown -R 65534 %s || true", scratch(""));
    become_nobody();
    struct watched watched = watched_attach("library 3");
    replace_files();
    watched_add(&watched, "level");
    watched_await(&watched, "var.level", 7);
    expect_rejected(&watched, "plugin_level", "liblinked.so was replaced");
    watched_free(&watched);
}

Test(watch_sample, a_program_in_a_container_is_read_through_its_own_files)
{
    const char *inside = scratch("inside");
    const char *script =
        scratch_write("run",
                      "#!/bin/sh\nexec unshare -m sh -c 'mount -t tmpfs none %s && cd %s && cp "
                      "../puppet ../*.so . && "
                      "objcopy --only-keep-debug puppet puppet.debug && "
                      "objcopy -S --add-gnu-debuglink=puppet.debug puppet && exec ./puppet'\n",
                      inside, inside);
    puppet_path();
    const char *allowed =
        run_ok("mkdir %s; chmod +x %s; unshare -m true 2>&1 || true", inside, script);
    if (*allowed)
        cr_skip_test("cannot make a mount namespace");

    struct watched watched = watched_launch(script);
    watched_do(&watched, "library 8");
    watched_add(&watched, "status.word");
    watched_add(&watched, "library_state.latest");
    watched_await(&watched, "var.status.word", 0x1234);
    watched_await(&watched, "var.library_state.latest", 8);
    watched_free(&watched);
}

Test(watch_sample, the_fastest_rate_reads_neighbours_at_one_instant)
{
    struct watched watched = watched_attach("churn 2");
    watched_add(&watched, "neighbours[0..7],every=fastest");
    watched_await(&watched, "var.neighbours[7]", 16);
    const struct rig_track *first = rig_track(watched.rig, "var.neighbours[0]", NULL);
    const struct rig_track *last = rig_track(watched.rig, "var.neighbours[7]", NULL);
    while (first->samples.count < 1000)
        watched_poll(&watched);
    cr_assert_eq(first->samples.count, last->samples.count);
    for (size_t i = 0; i < first->samples.count; i++)
        if (first->samples.at[i].time_ns != last->samples.at[i].time_ns)
            cr_assert_fail("sample %zu was read twice", i);
    watched_free(&watched);
}

Test(watch_sample, layout_and_display_options_shape_the_signal)
{
    const char *header = scratch_write("modes.h", "#define MODE_SEVEN (MODE_ONE + 6)\n"
                                                  "#define MODE_ONE 1\n#define OTHER 2\n");
    struct watched watched = watched_launch(puppet_path());
    watched_add(&watched, "status.word,name=swapped,order=big,format=hex,draw=filled");
    watched_add(&watched, "status.word,name=nibble,bits=4:4,labels=enum mode");
    watched_add(&watched, "wide,size=2,type=signed");
    watched_add(&watched, "level,name=volts,scale=1/4,offset=-1,unit=V,range=-1..3.5,"
                          "description=Supply, as measured");
    watched_add(&watched, "status+2,type=u8");
    watched_add(&watched, "(short)wide,repeats=ignore,every=1ms");
    char *item = ct_format("level,labels=%s:MODE_,max-states=5", header);
    watched_add(&watched, item);
    free(item);

    watched_await(&watched, "var.swapped", 0x3412);
    watched_await(&watched, "var.nibble", 3);
    watched_await(&watched, "var.wide", -1);
    watched_await(&watched, "var.status+2", 0x34);
    await_real(&watched, "var.volts", 0.75);
    const struct ct_signal *volts = signal_of(&watched, "var.volts");
    cr_expect(volts->low == -1 && volts->high == 3.5 && volts->type == CT_REAL);
    cr_expect_str_eq(volts->unit, "V");
    cr_expect_str_eq(volts->help, "Supply, as measured");
    cr_expect_eq(signal_of(&watched, "var.swapped")->flags & (CT_HEX | CT_FILLED),
                 CT_HEX | CT_FILLED);
    cr_expect(has_label(&watched, "var.nibble", "3=RUNNING"));
    cr_expect(has_label(&watched, "var.level", "7=MODE_SEVEN"));
    cr_expect_not(has_label(&watched, "var.level", "2=OTHER"));
    cr_expect_eq(signal_of(&watched, "var.level")->max_states, 5);

    while (rig_track(watched.rig, "var.level", NULL)->samples.count < 3)
        watched_poll(&watched);
    cr_expect_eq(rig_track(watched.rig, "var.(short)wide", NULL)->samples.count, 1);
    watched_free(&watched);
}

Test(watch_sample, a_counter_knows_its_width_and_a_scaled_one_goes_on_across_the_wrap)
{
    struct watched watched = watched_attach("all 250");
    watched_add(&watched, "ticks,as=counter");
    watched_add(&watched, "ticks,as=counter,scale=10,name=tens");
    watched_await(&watched, "var.tens", 2500);
    watched_do(&watched, "all 4");
    watched_await(&watched, "var.ticks", 4);
    watched_await(&watched, "var.tens", 2600);
    cr_expect_eq(signal_of(&watched, "var.ticks")->kind, CT_COUNTER);
    cr_expect_eq(signal_of(&watched, "var.ticks")->bits, 8);
    cr_expect_eq(signal_of(&watched, "var.tens")->bits, 0);
    watched_free(&watched);
}

Test(watch_sample, what_cannot_be_watched_is_rejected_with_the_reason)
{
    static const char *const cases[][2] = {
        { "levle", "did you mean `level`?" },
        { "status.trum", "did you mean `trim`?" },
        { "per_thread", "thread-local" },
        { "run_fork::child_status", "local variable" },
        { "main", "is a function" },
        { "neighbours[8]", "0..7" },
        { "neighbours[3..1]", "not a range" },
        { "level.x", "not a struct" },
        { "*level", "not a pointer" },
        { "level+", "expected a number" },
        { "0x1000", "type=" },
        { "(nothing)level", "no type `nothing`" },
        { "(u8[2000])level", "more than 1024" },
        { "other.c:hidden", "leave out `other.c:`" },
        { "level,evry=1ms", "did you mean `every`?" },
        { "level,every=fsatest", "did you mean `fastest`?" },
        { "level,every=10", "every" },
        { "level,hidden", "-w of its own" },
        { "level,as=span", "by=trace" },
        { "level,access=read", "add by=trace" },
        { "level,by=trace,every=1ms", "does not go with" },
        { "level,bits=30:4", "only 32 bits" },
        { "level,range=5..1", "empty" },
        { "level,labels=/no/such.h", "cannot read" },
        { "level,labels=struct queue", "no enum" },
        { "ratio,as=state", "not a whole number" },
        { "wide,as=counter", "name=" },
        { "", "begins with a variable" },
    };
    struct watched watched = watched_launch(puppet_path());
    watched_add(&watched, "wide");
    for (size_t i = 0; i < CT_COUNT(cases); i++)
        expect_rejected(&watched, cases[i][0], cases[i][1]);
    watched_do(&watched, "level 1");
    expect_rejected(&watched, "nothing_like_it", "LIBRARY.so:NAME");
    watched_free(&watched);
}

struct offers {
    struct ct_lister lister;
    ct_strings lines;
};

static bool keep_offer(struct ct_lister *lister, const struct ct_offer *offer)
{
    ct_push(&ct_container_of(lister, struct offers, lister)->lines,
            ct_format("%s | %s | %s", offer->item, offer->help, ct_or(offer->detail, "-")));
    return true;
}

static void expect_offer(struct ct_host *host, const char *pattern, const char *line)
{
    struct offers offers = { .lister = { pattern, keep_offer } };
    struct ct_error err;
    cr_assert(ct_watch_source.list(host, &offers.lister, &err), "%s", err.cause);
    cr_expect_geq(ct_strings_find(&offers.lines, line), 0, "`%s` gave %zu, first %s", pattern,
                  offers.lines.count, offers.lines.count ? offers.lines.at[0] : "none");
    ct_strings_free(&offers.lines);
}

Test(watch_sample, variables_are_listed_with_types_and_present_values)
{
    struct watched watched = watched_attach("queue 5");
    struct ct_host *host = &watched.rig->host;
    expect_offer(host, "LEVEL", "level | int | 7");
    expect_offer(host, "mode", "mode | enum mode | IDLE");
    expect_offer(host, "ra*o", "ratio | double | 0.5");
    expect_offer(host, "calls", "set_all::calls | int | 0");
    expect_offer(host, "neigh", "neighbours | uint32_t[8] | -");
    expect_offer(host, "library_st", "liblinked.so:library_state | struct {...} | -");
    expect_offer(host, "status.", "status.trim | int:5 | -3");
    expect_offer(host, "config->queue->de", "config->queue->depth | int | 5");
    expect_offer(host, "neighbours[", "neighbours[7] | uint32_t | 0");
    watched_free(&watched);

    struct ct_error err;
    struct ct_host file = { .target = ct_target_new_file(puppet_path(), &err) };
    expect_offer(&file, NULL, "wide | uint64_t | -");
    ct_target_free(file.target);
}

Test(watch_sample, a_long_absence_of_ours_is_a_gap)
{
    struct watched watched = watched_attach("level 5");
    watched_add(&watched, "level");
    watched_await(&watched, "var.level", 5);
    size_t before = rig_track(watched.rig, "var.level", NULL)->samples.count;
    usleep(1020 * 1000);
    watched_poll(&watched);
    const struct ct_sample *after = &rig_track(watched.rig, "var.level", NULL)->samples.at[before];
    cr_expect(after[0].quality == CT_MISSING && after[1].value.i == 5);
    cr_expect_geq(after[1].time_ns - after[0].time_ns, CT_SECOND);
    watched_finish(&watched);
    watched_free(&watched);
}
