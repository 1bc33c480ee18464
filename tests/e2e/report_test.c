/* report, diff, export and annotate, as they are typed. */
#include "support/scratch.h"
#include "support/script.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>

/* A run with this id, in which `work` gains so much in each 10 ms, and snapshots at 1 s and 2 s. */
static void save(const char *name, uint64_t id, int seconds, uint64_t gain)
{
    struct ct_model *model = ct_model_new();
    script_run(model, .id = id, .workload = "job", .exited = true);
    struct ct_track *work = script_track(model, NULL, "work");
    for (int i = 0; i <= 100 * seconds; i++) {
        script_feed(model, work, i * 10 * CT_MS, { (uint64_t)i * gain });
        if (i == 100 || i == 200)
            ct_catalog_add_note(&model->catalog, CT_SNAPSHOT, model->end_ns, NULL, NULL);
    }
    script_save(model, name);
    ct_model_free(model);
}

Test(reporting, snapshots_of_one_run_in_one_file_or_two)
{
    save("early.ctr", 7, 1, 5);
    save("late.ctr", 7, 3, 5);
    expect_has(run_ok("countertop diff late.ctr@1 late.ctr@2"),
               "Compared by rate: 1.00 s against 1.00 s of one run");
    const char *json = run_ok("countertop diff early.ctr late.ctr --format json");
    expect_has(json, "\"basis\": \"rate\"");
    expect_has(json,
               "\"a\": 500, \"b\": 1500, \"delta\": 1000, \"percent\": 0, \"significant\": null");
    const char *ranges = "countertop diff late.ctr@0s..1s late.ctr@1..3s --format markdown";
    expect_has(run_ok("%s --all", ranges), "| work | 500 /s | 500 /s | 0.0% | 500 -\\> 1,000 |");
    expect_has(run_ok("%s --basis total", ranges), "| work | 500 | 1,000 | +500 | +100.0% |");
    expect_refused("countertop diff early.ctr late.ctr --basis mean", "choose rate or total");
}

Test(reporting, diff_is_a_gate)
{
    for (uint64_t i = 1; i <= 6; i++)
        save(ct_show("%c%d.ctr", i <= 3 ? 'a' : 'b', (int)i).text, i, 1,
             (i <= 3 ? 1000 : 1100) + i);
    struct ran ran = run("countertop diff a?.ctr --vs b?.ctr --fail-above 'w*=5'");
    cr_expect_eq(ran.status, 1);
    expect_has(ran.out, "Significant changes");
    expect_has(ran.err,
               "work went from 100,200 to 110,500 (+10.3% by total), beyond the limit of 5%");
    run_ok("countertop diff a?.ctr --vs b?.ctr --fail-above work=11");
    expect_refused("countertop diff a1.ctr b4.ctr --fail-above wrok=5", "did you mean `work`?");
    expect_refused("countertop diff a1.ctr a2.ctr a3.ctr", "--vs");
    expect_refused("countertop diff a1.ctr --vs", "--vs");
}

Test(reporting, real_runs_are_kept_apart_and_tested)
{
    const char *job = "dd if=/dev/zero of=/dev/null status=none bs=1M count=";
    run_ok("countertop stat -r 3 -o a.ctr -- %s10 && countertop stat -r 3 -o b.ctr -- %s11", job,
           job);
    json_t *diff = script_parse(run_ok("countertop diff a.ctr b.ctr --format json"));
    json_t *written = script_find(json_object_get(diff, "signals"), "workload.write", "all");
    cr_expect_eq(script_number(written, "delta"), 1 << 20);
    cr_expect(json_is_true(json_object_get(written, "significant")));
    json_decref(diff);
    expect_has(run_ok("countertop report a.ctr"), "3 runs of dd");
    expect_has(run("countertop stat -r 3 -- false").err, "run 1 of 3 exited with status 1");
}

Test(reporting, output_is_private_and_overwrites_only_when_told)
{
    save("r.ctr", 1, 1, 5);
    cr_expect_str_eq(
        run_ok("umask 0; countertop export r.ctr --format csv -o r.csv; stat -c %%a r.csv"),
        "600\n");
    expect_refused("countertop export r.ctr --format log -o r.csv", "--force");
    expect_has(run_ok("cat r.csv"), "1000000000,work,all,500,,exact,,,\n");
    expect_has(run_ok("countertop export r.ctr --format log -o r.csv --force; cat r.csv"),
               "Timeline");
    expect_refused("countertop export r.ctr@1 --format csv -o ./r.ctr --force", "being read");
    expect_refused("countertop export r.ctr --format recording -o r.ctr --force", "being read");
    expect_refused("countertop export r.ctr --format cvs", "did you mean `csv`?");
}

Test(reporting, an_exported_range_has_the_same_state_statistics)
{
    struct ct_model *model = ct_model_new();
    struct ct_track *mode = script_track(model, NULL, "mode", .kind = CT_STATE);
    for (int64_t second = 0; second <= 6; second++)
        script_feed(model, mode, second * CT_SECOND, { (uint64_t)second % 2 });
    script_save(model, "r.ctr");
    ct_model_free(model);
    const char *show_states = "--format json | grep -o '\"states\".*'";
    const char *expected = run_ok("countertop report r.ctr@0.9s..5.5s %s", show_states);
    expect_has(expected, "\"entries\": 2, \"time_ns\": 2100000000, \"min_ns\": 1000000000");
    run_ok("countertop export r.ctr@0.9s..5.5s -o part.ctr");
    cr_expect_str_eq(run_ok("countertop report part.ctr %s", show_states), expected);
    expect_refused("countertop export r.ctr --only 'mode{all}'", "leaves nothing to export");
}

Test(reporting, write_errors_are_noticed)
{
    save("r.ctr", 1, 200, 5);
    expect_refused("countertop report r.ctr >/dev/full", "No space left");
    expect_refused("countertop diff r.ctr@1 r.ctr@2 >/dev/full", "No space left");
    expect_refused("countertop export r.ctr --format vcd >/dev/full", "No space left");
    struct ran ran =
        run("{ countertop export r.ctr --format csv; echo $? >status; } | head -c1; cat status");
    struct ct_shown expected = ct_show("t%d\n", 128 + SIGPIPE);
    cr_expect_str_eq(ran.out, expected.text);
    cr_expect_str_empty(ran.err);
}

Test(reporting, a_cut_file_says_so_everywhere)
{
    save("r.ctr", 1, 3, 5);
    run_ok("truncate -s -5 r.ctr");
    const char *report = run_ok("countertop report r.ctr");
    cr_expect(ct_starts_with(report, "The last moments of job"), "%s", report);
    expect_has(report, "Missing from the recording");
    expect_has(run_ok("countertop report r.ctr --format json"), "\n  \"ended\": \"cut\"");
    expect_has(run("countertop export r.ctr --format csv").err, "without being closed");
    expect_has(run("countertop diff r.ctr@1 r.ctr@2").err, "without being closed");
}

Test(reporting, export_says_when_detail_is_gone)
{
    struct ct_model *model = ct_model_new();
    struct ct_track *work = script_track(model, NULL, "work");
    model->history.budget = 1;
    script_run(model, .workload = "job");
    for (uint64_t i = 0; i < 1000; i++) {
        script_feed(model, work, (int64_t)i * CT_MS, { i });
        if (i % 10 == 0)
            ct_history_seal(&model->history);
    }
    script_save(model, "r.ctr");
    ct_model_free(model);
    struct ran ran = run("countertop export r.ctr --format csv");
    expect_has(ran.err, "only as summaries");
    expect_has(ran.out, ",estimated,");
    expect_has(ran.out, "999000000,work,all,999,,exact");
}

/* The reader of the pipe dawdles until it is told not to. */
#define SLOWLY "{ until test -e hurry; do dd bs=64K count=1 status=none; sleep 0.1; done; cat; }"

Test(reporting, a_long_export_shows_its_progress_on_a_terminal_only)
{
    save("long.ctr", 1, 4000, 5);
    pid_t unseen = run_start("countertop export long.ctr 2>said | " SLOWLY " >unseen.csv");
    struct term *term = term_start(80, 5, "countertop export long.ctr | " SLOWLY " >seen.csv");
    term_await(term, "countertop: exporting ");
    char *first = ct_strndup(term->text, strcspn(term->text, "\n"));
    expect_has(first, "%");
    term_await_gone(term, first);
    term_await(term, "countertop: exporting ");
    run_ok("touch hurry");
    cr_expect_eq(term_wait(term), 0);
    expect_lacks(term->text, "exporting");
    cr_expect_eq(run_wait(unseen), 0);
    cr_expect_str_eq(run_ok("cat said; cmp seen.csv unseen.csv && wc -l <seen.csv"), "400002\n");
    free(first);
    term_free(term);
}

Test(reporting, progress_does_not_break_into_an_export_to_the_terminal)
{
    save("long.ctr", 1, 400, 5);
    run_ok("script -qec 'countertop export long.ctr' /dev/null | { sleep 1; cat; } >screen");
    cr_expect_str_eq(run_ok("grep -c ^[0-9]*,work, screen"), "40001\n");
    expect_lacks(run_ok("grep -v ,work, screen"), "exporting");
}

Test(reporting, a_range_becomes_a_recording)
{
    save("r.ctr", 1, 3, 5);
    run_ok("countertop export r.ctr@1..2 --format recording -o part.ctr");
    const char *report = run_ok("countertop report part.ctr --format json");
    expect_has(report, "\"duration_ns\": 1000000000,\n  \"ended\": \"clean\"");
    expect_has(report, "\"total\": 500");
}

Test(reporting, annotate_names_notes_and_adds)
{
    save("r.ctr", 1, 3, 5);
    run_ok("countertop annotate r.ctr@1 --name warm --note 'caches are full'");
    run_ok("countertop annotate r.ctr@2.5s --name spike");
    expect_has(run_ok("countertop report r.ctr"), "  warm     00:00:01.000  caches are full\n");
    expect_has(run_ok("countertop report r.ctr@warm..spike --format json"), "\"total\": 750");
    expect_refused("countertop annotate r.ctr --name x", "names no snapshot");
    expect_refused("countertop annotate r.ctr@2 --name warm", "already");
    expect_refused("countertop annotate r.ctr@2 --name a..b", "cannot name");
    expect_refused("countertop annotate r.ctr@2 --name 1s", "taken for a time");
    expect_refused("countertop annotate r.ctr@wram", "did you mean `warm`?");
}
