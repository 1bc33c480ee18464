/* The built-in rules, over models that are filled by hand. */
#include "base/aie.h"
#include "support/judging.h"
#include "support/scratch.h"

#include <signal.h>

TestSuite(detectives, .init = judging_set_up, .fini = judging_tear_down);

Test(detectives, only_a_cycle_of_waits_is_a_deadlock)
{
    static const int waits[][3] = {
        { 1000, 11, 12 }, { 1000, 12, 13 }, { 1500, 12, CT_WAIT_IS_OVER },
        { 2000, 13, 11 }, { 3000, 14, 11 }, { 4000, 12, 13 },
        { 5000, 15, 12 }
    };
    struct ct_track *track = script_track(model, NULL, CT_BLOCKED, .kind = CT_EVENT);
    for (size_t i = 0; i < CT_COUNT(waits); i++)
        script_feed(model, track, waits[i][0] * CT_MS, .tid = (uint32_t)waits[i][1],
                    .field = { waits[i][2], 500 * CT_MS },
                    .text = ct_show("%d waits", waits[i][1]).text);
    cr_expect_str_eq(judge(),
                     " 3.500 deadlock: thread 11 and 2 others wait for each other's mutexes; "
                     "11 waits; 12 waits; 13 waits\n");
}

Test(detectives, the_kernels_log_names_a_kill_for_want_of_memory)
{
    struct ct_track *deaths = script_track(model, NULL, CT_DEATH, .kind = CT_EVENT);
    script_feed(model, script_track(model, NULL, "log.kernel", .kind = CT_EVENT), CT_SECOND,
                .text = "Out of memory: Killed process 8 (hog)");
    for (uint32_t pid = 7; pid <= 80; pid += pid == 8 ? 72 : 1)
        script_feed(model, deaths, 2 * CT_SECOND, .tid = pid, .field = { SIGKILL },
                    .text = ct_show("%u died", pid).text);
    cr_expect_str_eq(judge(), " 2.000 crash: 7 died\n"
                              " 2.000 crash: out of memory: 8 died; the kernel said: Out of "
                              "memory: Killed process 8 (hog)\n");
}

Test(detectives, an_opencl_command_stalls_when_it_takes_far_longer_than_any_before)
{
    struct ct_def *def = ct_catalog_declare(
        &model->catalog, &(struct ct_signal){ "opencl.pending.kernel.fft", .kind = CT_SPAN },
        "test");
    struct ct_track *pending =
        ct_catalog_track(&model->catalog, def, "cl0.queue0", "cl0 cpu/queue0");
    script_span(model, pending, 0, CT_SECOND);
    script_span(model, pending, 10 * CT_SECOND, 13 * CT_SECOND);
    script_feed(model, pending, 20 * CT_SECOND, .edge = CT_EDGE_BEGIN);
    script_feed(model, script_track(model, "cl0.queue0", "opencl.kernel.fft", .kind = CT_SPAN),
                20 * CT_SECOND, .edge = CT_EDGE_BEGIN);
    model->end_ns = 40 * CT_SECOND;
    cr_expect_str_eq(judge(), "20.000 stall: opencl.kernel.fft has not ended on cl0.queue0; "
                              "cl0 cpu had 1 command outstanding, and ended none in 12.0 s\n");
}

Test(detectives, the_first_opencl_command_of_a_name_is_given_longer)
{
    struct ct_track *write =
        script_track(model, "cl0.queue0", "opencl.pending.write", .kind = CT_SPAN);
    struct ct_track *fft =
        script_track(model, "cl0.queue0", "opencl.pending.kernel.fft", .kind = CT_SPAN);
    struct ct_track *fir =
        script_track(model, "cl0.queue0", "opencl.pending.kernel.fir", .kind = CT_SPAN);
    script_span(model, write, 0, CT_MS);
    script_span(model, fft, CT_SECOND, 3 * CT_SECOND);
    cr_expect_str_empty(judge());
    script_feed(model, fir, 4 * CT_SECOND, .edge = CT_EDGE_BEGIN);
    model->end_ns = 15 * CT_SECOND;
    expect_has(judge(), "kernel.fir has not started on cl0.queue0; the device had 1 command "
                        "outstanding, and ended none in 10.0 s\n");
}

Test(detectives, a_unit_is_stuck_when_it_is_busy_and_takes_no_command)
{
    static const char *const labels[] = { "idle", "busy" };
    for (int busy = 0; busy < 2; busy++) {
        polled_counter(script_track(model, labels[busy], "xrt.unit.calls"), 100, 0);
        script_feed(model, labelled_lane("xrt.unit.state", labels[busy], NULL, labels, 2), 0,
                    .value.i = busy);
    }
    cr_expect_str_eq(
        judge(),
        " 3.000 stall: the unit busy is stuck; it was busy for 1.20 s, and took no new command\n");
}

Test(detectives, a_tile_that_stays_stalled_is_stuck_and_a_graph_of_them_deadlocked)
{
    static const struct {
        const char *tile, *graph;
        enum ct_aie_state state;
    } tiles[] = { { "0,0", "fir", CT_AIE_STALL_LOCK },
                  { "0,1", "fir", CT_AIE_STALL_STREAM },
                  { "0,2", "fir", CT_AIE_DONE },
                  { "1,0", "fft", CT_AIE_BUSY },
                  { "1,1", "fft", CT_AIE_STALL_CASCADE } };
    for (size_t i = 0; i < CT_COUNT(tiles); i++) {
        struct ct_track *track = labelled_lane(ct_aie_state_signal.name, tiles[i].tile,
                                               tiles[i].graph, ct_aie_state_labels, CT_AIE_STATES);
        for (int poll = 0; poll <= 20; poll++)
            script_feed(model, track, poll * POLL_NS,
                        .value.u = poll == 20     ? tiles[i].state
                                   : poll % 4 < 3 ? CT_AIE_STALL_LOCK
                                                  : CT_AIE_BUSY);
    }
    model->end_ns = 5 * CT_SECOND;
    cr_expect_str_eq(
        judge(),
        " 2.000 deadlock: every tile of fir that has work is stalled; tile 0,0 is in a lock stall; "
        "tile 0,1 is in a stream stall; a graph that waits for its input looks the same\n"
        " 2.000 stall: tile 1,1 of fft is stuck in a cascade stall; every poll for 1.20 s found it "
        "so\n");
}

Test(detectives, a_devices_error_is_a_finding_and_its_repeats_are_held_off)
{
    struct ct_track *track = script_track(model, "gpu0", "nvml.error", .kind = CT_EVENT);
    for (int i = 0; i < 12; i++)
        script_feed(model, track, i * CT_SECOND, .text = i == 3 ? "Xid 31" : "Xid 79");
    cr_expect_str_eq(judge(), " 0.000 error: nvml.error{gpu0}: Xid 79\n"
                              " 3.000 error: nvml.error{gpu0}: Xid 31\n"
                              "10.000 error: nvml.error{gpu0}: Xid 79\n");
}

Test(detectives, so_is_a_traced_entry_to_a_faults_handler)
{
    script_span(model, script_track(model, "SysTick", "swo.exception", .kind = CT_SPAN), 0, CT_MS);
    script_span(model, script_track(model, "BusFault", "swo.exception", .kind = CT_SPAN), CT_SECOND,
                20 * CT_SECOND);
    cr_expect_str_eq(judge(),
                     " 1.000 error: swo.exception{BusFault}: the core entered this handler\n");
}
