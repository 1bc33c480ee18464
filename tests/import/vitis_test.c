/* Vitis profiles: made-up files of every kind, and the public samples where they are. */
#include "support/devices.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <unistd.h>

#define FIXTURES "$SOURCE/tests/import/fixtures/"
#define RUN FIXTURES "run/"
#define SAMPLES SOURCE_DIR "/../shared/samples/accelerators/"

Test(vitis, a_run_summary_brings_all_its_files_together)
{
    const json_t *report = devices_report("report " RUN);
    const json_t *part = devices_part(report, "units", "blur_1");
    cr_expect_eq(json_array_size(json_object_get(report, "accelerators")), 1);
    expect_figure(report, "duration_ns", 20e6, 0);
    expect_figure(part, "calls", 2, 0);
    expect_figure(part, "stall_memory", 12.5, 0);
    /* The trace buffer filled, so the kernels' own window will not do. */
    expect_figure(part, "busy", 80, 0);
    expect_has(script_text(part, "window"), "as the host saw them");
    expect_figure(devices_part(report, "kernels", "blur"), "mean", 4e6, 0);
    expect_figure(devices_part(report, "host_transfers", "write"), "bytes", 4096, 0);
    expect_figure(devices_part(report, "banks", "DDR"), "bytes", 512512000, 0);
    expect_unknown(devices_part(report, "kernel_transfers", "blur_1/m_axi_gmem"), "share");
    expect_figure(devices_signal(report, "vitis.port_read.latency", "blur_1/m_axi_gmem"), "mean",
                  400, 0);
    expect_figure(devices_signal(report, "vitis.power", "12v_aux"), "max", 24, 0);
    expect_figure(devices_signal(report, "vitis.call.clFinish", "all"), "total", 11e6, 0);

    const char *text = run_ok("countertop report " RUN "xrt.run_summary");
    expect_has(text, "Verdict: compute-bound: kernels run for 66.7% (stalled for 8.3%), transfers "
                     "alone for 8.3%, nothing for 25.0% of the 12.0 ms");
    expect_has(text, "aie_trace_0_0.txt is raw AI Engine event trace");
    expect_has(text, "on device edge-0. blur_1 waits to write");
    expect_has(text, "row 1  ..!\n  row 0  7L.");
}

Test(vitis, a_trace_is_paired_whatever_its_order_and_a_range_is_of_the_trace)
{
    const json_t *report = devices_report("report " RUN "device_trace_0.csv");
    const json_t *part = devices_part(report, "units", "blur_1");
    expect_figure(part, "min", 3e6, 0);
    expect_figure(part, "busy", 80, 0);
    expect_figure(part, "stall_memory", 12.5, 0);
    expect_figure(devices_part(report, "kernel_transfers", "blur_1/m_axi_gmem"), "latency", 400, 0);
    expect_figure(devices_part(report, "streams", "blur_1/out-sink_1/in"), "stall", 25, 0);
    expect_figure(devices_part(devices_report("report " RUN "@7ms..end"), "units", "blur_1"),
                  "calls", 1, 0);
}

Test(vitis, a_folder_joins_the_files_of_a_continuous_trace)
{
    run_ok("cp " RUN "summary.csv . && sed '/^6,5,/d' " RUN
           "device_trace_0.csv >device_trace_0.csv && "
           "sed '/^[0-9]*,[0-9]*,[0-9]*\\./{/^6,5,/!d}' " RUN
           "device_trace_0.csv >2-device_trace_0.csv");
    const json_t *unit = devices_signal(devices_report("report ."), "vitis.unit", "blur_1");
    expect_figure(unit, "total", 8e6, 0);
    expect_figure(unit, "open", 0, 0);
}

Test(vitis, ai_engine_counters_survive_a_wrap_and_a_torn_timer)
{
    const json_t *report = devices_report("report " RUN "aie_profile_edge.csv");
    const json_t *part = devices_part(report, "tiles", "24,0");
    expect_figure(part, "active", 100, 1e-9);
    expect_figure(part, "busy", 75, 1e-9);
    expect_figure(devices_part(report, "tiles", "25,0"), "busy", 0, 0);
    expect_figure(devices_signal(report, "aie.memory.conflicts", "24,0"), "mean", 1, 1e-9);
    part = devices_part(report, "streams", "interface 24,0 port1");
    expect_figure(part, "busy", 50, 1e-9);
    expect_figure(part, "stall", 10, 1e-9);
    cr_expect_str_eq(devices_verdict(report), "transfer-bound");

    scratch_write("old.csv", "Target device: edge\nClock frequency (MHz): 1000\n"
                             "timestamp,column,row,start,end,reset,value,\n"
                             "1,3,0,204,204,0,0,\n2,3,0,204,204,0,30000,\n");
    expect_figure(devices_signal(devices_report("report old.csv"), "aie.memory.conflicts", "3,0"),
                  "mean", 3, 1e-9);
}

Test(vitis, reads_the_old_releases)
{
    const json_t *report = devices_report("report " FIXTURES "sdaccel_profile_summary.csv");
    expect_figure(devices_part(report, "units", "conv_1"), "mean", 500000, 0);
    expect_unknown(devices_part(report, "units", "conv_1"), "busy");
    expect_figure(devices_part(report, "host_transfers", "read"), "share", 10, 0);
    expect_figure(devices_part(report, "kernel_transfers", "kernels"), "latency", 310, 0);
    cr_expect_str_eq(script_text(report, "ended"), "clean");

    report = devices_report("report " FIXTURES "timeline_trace.csv");
    expect_figure(report, "duration_ns", 9.5e6, 0);
    expect_figure(devices_part(report, "units", "vadd_1"), "time", 6e6, 0);
    expect_figure(devices_part(report, "host_transfers", "write"), "bytes", 4096, 0);
}

Test(vitis, a_profile_can_be_compared_exported_and_filtered)
{
    run_ok("sed 's/,8,3,4,5,200/,12,3,6,9,200/' " RUN "summary.csv >slower.csv");
    expect_has(run_ok("countertop diff " RUN "summary.csv slower.csv | grep 'unit.time'"), "+50");
    run_ok("countertop export " RUN " --format recording -o r.ctr");
    const char *rows = run_ok("countertop export r.ctr --only 'vitis.unit,vitis.write'");
    expect_has(rows,
               "\n1000000,vitis.write,all,1000000,,exact,,,\n3000000,vitis.unit,blur_1,3000000");
    run_ok("countertop export " RUN " | tail -n +2 | sort -c -s -t, -k1,1n");
    expect_figure(devices_signal(devices_report("report " RUN " -m 'twice=2*vitis.unit.calls'"),
                                 "twice", "blur_1"),
                  "mean", 4, 0);
}

Test(vitis, an_unfinished_run_says_so_and_gives_what_it_has)
{
    run_ok("cp " RUN "* . && : >summary.csv && head -c 40 " RUN "aie_status_edge.json "
           ">aie_status_edge.json && head -c -50 " RUN "opencl_trace.csv >opencl_trace.csv");
    const char *text = run_ok("countertop report xrt.run_summary");
    expect_has(text, "summary.csv is empty: its run has not finished");
    expect_has(text, "aie_status_edge.json is cut short");
    expect_has(text, "opencl_trace.csv is cut short at line 22");
    const json_t *report = devices_report("report .");
    cr_expect_str_eq(script_text(report, "ended"), "cut");
    expect_figure(devices_part(report, "units", "blur_1"), "calls", 2, 0);
    expect_refused("countertop report summary.csv", "summary.csv is empty");
}

Test(vitis, a_malformed_file_gets_its_name_line_and_cause)
{
    expect_refused("sed 's/,8,3,4/,8x,3,4/' " RUN "summary.csv >a.csv; countertop report a.csv",
                   "a.csv:15: `8x` under `Total Time` is not a number");
    expect_refused("sed 's/^6,5,13.0/6,5,-13.0/' " RUN "device_trace_0.csv >b; countertop report b",
                   "b:29: `-13.000000` is not a time");
    expect_refused("sed 's/\"1\",/1x,/' " RUN "xrt.run_summary >c; countertop report c", "c:2: ");
    expect_refused("tr , ';' <" RUN "summary.csv >d.csv; countertop report d.csv", "semicolons");
    expect_refused("iconv -t UTF-16 " RUN "summary.csv >summary.csv; countertop report summary.csv",
                   "UTF-16");
}

Test(vitis, a_garbled_type_or_size_is_not_passed_over)
{
    expect_has(run_ok("sed s/KERNEL_READ/KERNEL_RAED/ " RUN "device_trace_0.csv >a; "
                      "countertop report a"),
               "a:32: events of the unknown type `KERNEL_RAED`");
    expect_refused("sed 's/,4096,/,\"4,096\",/' " RUN "opencl_trace.csv >b; countertop report b",
                   "b:15: a transfer's size");
    expect_has(run_ok("sed 6s/START/STRAT/ " FIXTURES "timeline_trace.csv >c; countertop report c"),
               "c has 1 START or END rows");
    expect_refused("sed s/4096/4k/ " FIXTURES "timeline_trace.csv >d; countertop report d",
                   "d:6: `4k` is not a size");
    expect_refused("sed s/^timestamp/n,timestamp/ " RUN
                   "power_profile_edge.csv >e; countertop report e",
                   "e:2: the columns must begin");
}

Test(vitis, no_span_of_an_old_timeline_is_lost_without_a_word)
{
    static const char *const cases[][2] = {
        { "s/WRITE_BUFFER/WRTIE_BUFFER/", "t:7: `WRTIE_BUFFER` names no unit or transfer" },
        { "s/|1:1:1|vadd_1//", "t:8: `KERNEL` names no unit or transfer" },
        { "5s/END/EDN/", "t has 1 START or END rows" },
        { "6,7s/^/-/", "t:7: `-2` is no time in the run" },
        { "s/WRITE_BUFFER/COPY_BUFFER/", "  copy  " },
        { "s/WRITE_BUFFER/clFinish|7/", "vitis.call.clFinish" },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++)
        expect_has(
            run_ok("sed '%s' " FIXTURES "timeline_trace.csv >t; countertop report t", cases[i][0]),
            cases[i][1]);
    expect_lacks(run_ok("countertop report " FIXTURES "timeline_trace.csv"), "timeline_trace.csv:");
}

Test(vitis, a_file_that_a_spreadsheet_saved_reads_the_same)
{
    run_ok("for f in summary device_trace_0; do { printf '\\357\\273\\277'; "
           "sed 's/[^,][^,]*/\"&\"/g; s/$/,,\\r/' " RUN "$f.csv; } >$f.csv; "
           "countertop export " RUN
           "$f.csv >clean && countertop export $f.csv | cmp - clean || exit; done");
}

Test(vitis, the_guidance_table_is_read_by_the_names_of_its_columns)
{
    run_ok("countertop export " RUN "summary.csv >clean; for at in 's/^/note,/' 's/,/,note,/'; do "
           "sed \"/^Parameter,/,/^TOTAL_KERNEL/$at\" " RUN "summary.csv >summary.csv; "
           "countertop export summary.csv | cmp - clean || exit; done");
    expect_refused("sed /^Parameter,/d " RUN "summary.csv >a.csv; countertop report a.csv",
                   "needs the columns Parameter, Element and Value");
}

/* ---- Real files ---- */

static void need_samples(void)
{
    if (access(SAMPLES, R_OK) != 0)
        cr_skip_test("the public samples are not beside the source");
}

TestSuite(vitis_samples, .init = need_samples);

static void expect_transfers(const json_t *report, const char *way, double count,
                             double mb_a_second, double share)
{
    const json_t *part = devices_part(report, "host_transfers", way);
    expect_figure(part, "calls", count, 0);
    expect_figure(part, "rate", mb_a_second * 1e6, 1);
    expect_figure(part, "share", share, 1e-9);
}

/* Each span has two lines in a trace. */
static double event_lines(const json_t *report)
{
    size_t i;
    const json_t *signal;
    double lines = 0;
    json_array_foreach(json_object_get(report, "signals"), i, signal)
        if (ct_streq(script_text(signal, "kind"), "span"))
            lines += 2 * script_number(signal, "count") + script_number(signal, "open");
    return lines;
}

Test(vitis_samples, versal)
{
    const json_t *report = devices_report("report " SAMPLES "versal-fft2d-1cu-2022.1");
    const json_t *part = devices_part(report, "units", "dma_hls_0");
    expect_figure(part, "time", 465254, 0);
    expect_figure(part, "busy", 100, 1e-9);
    part = devices_part(report, "streams", "ai_engine_0/M00_AXIS-dma_hls_0/strmInp_from_rowiseFFT");
    expect_figure(part, "busy", 17.7731, 1e-9);
    expect_figure(part, "starve", 0.826608, 1e-9);
    expect_figure(part, "stall", 81.4002, 1e-9);

    report = devices_report("report " SAMPLES "versal-fft2d-5cu-2022.1");
    part = devices_part(report, "units", "dma_hls_0");
    expect_figure(part, "time", 465734, 0);
    expect_figure(part, "window_ns", 743270, 0);
    expect_figure(part, "busy", 62.66, 0.005);
    devices_part(report, "units", "dma_hls_4");
    part =
        devices_part(report, "streams", "ai_engine_0/M07_AXIS-dma_hls_2/strmInp_from_colwiseFFT");
    expect_figure(part, "rate", 1188.62e6, 1);
    expect_figure(part, "busy", 95.09, 1e-9);
    expect_has(run_ok("countertop report " SAMPLES "versal-fft2d-5cu-2022.1"), "2106-02-07");
}

Test(vitis_samples, vck5000)
{
#define GEMM SAMPLES "vck5000-gemm-2022.2/"
    const json_t *report = devices_report("report " GEMM "summary.csv");
    expect_transfers(report, "read", 1, 725.686, 4.60641);
    expect_transfers(report, "write", 2, 240.898, 1.52914);
    expect_unknown(
        devices_part(devices_report("report " GEMM "device_trace_0.csv"), "units", "dma0_0"),
        "calls");
    cr_expect_eq(event_lines(devices_report("report " GEMM "native_trace.csv")), 1244);
    expect_has(run_ok("countertop export " GEMM "native_trace.csv"),
               "857287371,vitis.write,all,519517,");
}

Test(vitis_samples, u280)
{
    const json_t *report = devices_report("report " SAMPLES "u280-opencl-2022.2/xrt.run_summary");
    expect_transfers(report, "read", 2, 11848.3, 75.2089);
    expect_transfers(report, "write", 5, 10951.1, 69.5138);
    expect_figure(devices_part(report, "kernels", "top_function"), "time", 2212550, 0);
    expect_unknown(devices_part(report, "units", "top_function_1"), "busy");
    cr_expect_eq(event_lines(report), 286);
    expect_has(run_ok("countertop export " SAMPLES "u280-opencl-2022.2"),
               "13961309596,vitis.enqueue,top_function,2177609,");

    report = devices_report("report " SAMPLES "u280-opencl-2021.1/xclbin.run_summary");
    expect_figure(devices_signal(report, "vitis.window.application", "xilinx_u280_xdma_201920_3-0"),
                  "mean", 42652.3e6, 0);
    expect_figure(json_array_get(json_object_get(report, "runs"), 0), "pid", 22007, 0);
    cr_expect_eq(event_lines(report), 70);

    const char *text = run_ok("countertop report " SAMPLES "hwemu-runsummary/xrt.run_summary");
    expect_has(text, "pid 96777");
    expect_has(text, "summary.csv is listed in the run summary, but is missing");
}
