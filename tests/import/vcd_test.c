#include "base/file.h"
#include "import/import.h"
#include "sources/accelerator/hardware.h"
#include "support/devices.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <unistd.h>

#define AXIS "$SOURCE/tests/import/fixtures/axis.vcd"

static void expect_shares(const json_t *stream)
{
    expect_figure(stream, "busy", 40, 1e-9);
    expect_figure(stream, "stall", 30, 1e-9);
    expect_figure(stream, "starve", 20, 1e-9);
}

Test(vcd, signals_are_lanes_and_handshakes_are_streams)
{
    const json_t *report = devices_report("report " AXIS);
    expect_figure(report, "duration_ns", 100, 0);
    expect_shares(devices_part(report, "streams", "top.m_axis"));
    expect_shares(devices_part(report, "streams", "top.sink.in"));
    expect_figure(devices_signal(report, "wire.top.m_axis_tdata", "all"), "min", 5, 0);
    expect_figure(devices_signal(report, "wire.top.gain", "all"), "last", 0.5, 0);
}

Test(vcd, reads_what_gtkwave_writes)
{
    run_ok("vcd2fst " AXIS " a.fst && fst2vcd a.fst >a.vcd");
    expect_shares(devices_part(devices_report("report a.vcd"), "streams", "top.m_axis"));
}

Test(vcd, an_analysers_picosecond_samples_keep_their_shares)
{
    run_ok("sed 's/100 ps/1ps/; s/00$//' " AXIS " >ila.vcd");
    expect_shares(devices_part(devices_report("report ila.vcd"), "streams", "top.m_axis"));
    expect_has(run_ok("countertop report ila.vcd"), "1000 times too long");
}

Test(vcd, a_fault_has_its_line_and_a_cut_file_gives_what_it_has)
{
    expect_refused("sed 's/^#800/#80/' " AXIS " >a.vcd; countertop report a.vcd",
                   "a.vcd:26: the time #80 is before");
    expect_refused("sed 's/^1!/1?/' " AXIS " >a.vcd; countertop report a.vcd",
                   "a.vcd:22: no $var has the code `?`");
    run_ok("head -c -12 " AXIS " >cut.vcd");
    const json_t *report = devices_report("report cut.vcd");
    cr_expect_str_eq(script_text(report, "ended"), "cut");
    expect_figure(devices_part(report, "streams", "top.m_axis"), "busy", 50, 1e-9);
}

/* ---- Every reader ---- */

static void mangle(ct_bytes *bytes, uint64_t *seed)
{
    static const char *const bits[] = { ",",     "\n", "\"",    "99999999999999999999",
                                        "1e308", "-",  "nan",   "0",
                                        "|",     " ",  "$end ", "4294967295" };
    size_t at = random_below(seed, bytes->count), length = random_below(seed, 12);
    const char *bit = bits[random_below(seed, CT_COUNT(bits))];
    ct_erase(bytes, at, CT_MIN(length, bytes->count - at));
    ct_bytes whole = { 0 };
    ct_append(&whole, bytes->at, at);
    ct_append(&whole, bit, strlen(bit));
    ct_append(&whole, bytes->at + at, bytes->count - at);
    ct_vec_free(bytes);
    *bytes = whole;
    if (!random_below(seed, 8))
        bytes->count = at + 1;
}

Test(import, a_mangled_file_is_read_or_refused_by_name)
{
    uint64_t seed = 7;
    ct_strings paths = { 0 };
    ct_bytes bytes = { 0 };
    ct_find_paths(&paths, SOURCE_DIR "/tests/import/fixtures", "/*.?[sc][vd]");
    ct_find_paths(&paths, SOURCE_DIR "/tests/import/fixtures", "/run/*");
    cr_assert_geq(paths.count, 12);
    for (size_t round = 0; round < 60 * paths.count; round++) {
        const char *original = paths.at[round % paths.count];
        const char *path = scratch("%s", basename(original));
        int from = ct_open("%s", original), to = creat(path, 0600);
        ct_reread(from, &bytes);
        for (uint64_t changes = 1 + random_below(&seed, 3); changes--;)
            mangle(&bytes, &seed);
        cr_assert(ct_write_all(to, bytes.at, bytes.count));
        close(from);
        close(to);
        struct ct_error err;
        struct ct_model *model = ct_model_new();
        if (ct_import_path(model, path, &(ct_strings){ 0 }, &err))
            free(script_report(model, round % 2 ? CT_AS_JSON : CT_AS_TEXT));
        else
            expect_has(err.cause, scratch(""));
        ct_model_free(model);
    }
    ct_vec_free(&bytes);
    ct_strings_free(&paths);
}
