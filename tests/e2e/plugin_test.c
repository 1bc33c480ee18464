/* Plugins that offer items, and plugins that misbehave. install_test.c runs the example. */
#include "support/recorded.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>

#define BUILD_SHOP "cc -shared -fPIC -I$SOURCE/include $SOURCE/tests/e2e/fixtures/shop.c -o shop.so"

Test(plugin, one_that_cannot_be_used_is_refused_by_name_before_the_command_runs)
{
    run_ok(BUILD_STALL " -DVERSION=7 -o later.so && echo 'int x;' | cc -shared -xc - -o other.so");
    expect_refused("countertop stat -s later.so -- touch ran", "later.so is for version 7");
    expect_refused("countertop stat -s other.so -- touch ran", "other.so does not define");
    expect_refused("countertop stat -s absent.so -- touch ran", "absent.so");
    run_ok("test ! -e ran");
}

Test(plugin, one_that_blocks_holds_up_neither_other_sources_nor_snapshots_and_leaves_a_gap)
{
    run_ok(BUILD_STALL " -o stall.so && touch stall");
    pid_t recorder =
        recorder_start("record -o r.ctr -i 20ms -s stall.so --only 'stall.*,memory.*'");
    run_until("test -e stalled");
    recorder_snapshot(recorder, 1);
    run_until("countertop report r.ctr | grep 'over a second late'");
    recorder_snapshot(recorder, 2);
    cr_expect_gt(recorded_figure("r.ctr@1..2", "memory.used", "count"), 2);
    cr_expect_eq(recorded_figure("r.ctr@2", "stall.polls", "max"), 1);
    run_until("rm -f stall; countertop export r.ctr | grep stall.polls,all,3,");
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
    expect_has(run_ok("countertop export r.ctr"), "stall.polls,all,,,missing");
}

Test(plugin, one_that_never_returns_does_not_keep_the_recording_open)
{
    run_ok(BUILD_STALL " -o stall.so && touch stall");
    /* What the stuck thread can reach is left to it. */
    pid_t recorder = run_start("ASAN_OPTIONS=detect_leaks=0 exec countertop record -o r.ctr "
                               "-i 20ms -s stall.so --only 'stall.*'");
    run_until("test -e stalled");
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
    expect_has(run_ok("countertop report r.ctr --format json"), "\"ended\": \"clean\"");
}

Test(plugin, its_items_are_listed_as_add_takes_them)
{
    run_ok(BUILD_SHOP " && " BUILD_STALL " -o stall.so");
    const char *listed = run_ok("countertop list items -s stall.so -s shop.so 'p*s'");
    expect_has(listed, "shop:pears");
    expect_has(listed, "Ripe ones");
    expect_lacks(listed, "shop:apples");
    expect_has(run("countertop list items -s shop.so,shut").err, "the shop is shut");
    expect_has(run("countertop list items -s shop.so,endless pears").err, "only the first 262144");
    expect_refused("countertop list items -s stall.so", "no plugin offers items");

    expect_has(run_ok("countertop stat -s shop.so --add shop:pears -- true 2>&1"), "pears_sold");
    cr_expect_str_eq(run_ok("cat calls"), "add pears\n");
    expect_refused("countertop stat -s shop.so --add shop:figs -- touch ran", "there are no figs");
    expect_refused("countertop stat -s shop.so --add shp:pears -- touch ran", "no plugin `shp`");
    expect_refused("countertop stat -s shop.so --add pears -- touch ran", "not PLUGIN:ITEM");
    expect_refused("countertop stat -s stall.so --add stall:x -- touch ran", "takes no items");
    run_ok("test ! -e ran");
}

Test(plugin, its_items_are_switched_in_the_dashboard_and_saved)
{
    run_ok(BUILD_SHOP);
    struct term *term = term_start(140, 40, "exec countertop -s shop.so");
    term_await(term, "Cores");
    term_expect(term, "cpears", "Ripe ones");
    term_await_gone(term, "Crisp ones");
    term_expect(term, "\r", "● pears");
    term_expect(term, "\177\177\177\177\177apples", "● apples");
    term_expect(term, "\r", "○ apples");
    term_type(term, "\033");
    term_await_gone(term, "Signals and events");
    term_expect(term, "ppW\025mine.ini\r", "saved the set-up");
    term_type(term, "q");
    cr_expect_eq(term_wait(term), 0);
    term_free(term);
    cr_expect_str_eq(run_ok("cat calls"),
                     "add apples\nadd pears\nremove apples\ncontrol stop\ncontrol start\n");
    cr_expect_str_eq(run_ok("rm calls; countertop stat -c mine.ini -- true >out 2>&1; cat calls"),
                     "add pears\n");
}

Test(plugin, a_last_burst_beyond_the_queue_is_counted_as_lost_and_a_long_text_is_cut)
{
    run_ok(BUILD_SHOP " && countertop record -o r.ctr -s shop.so,flood --only 'shop.*' -- true");
    double lost = recorded_figure("r.ctr", "shop.visits", "lost");
    cr_expect_gt(lost, 0);
    cr_expect_eq(lost + recorded_figure("r.ctr", "shop.visits", "count"), 1e6);
    cr_expect_str_eq(run_ok("countertop list signals --in r.ctr visits | tr -cd x | wc -c"),
                     "4096\n");
}
