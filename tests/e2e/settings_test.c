/* Options and INI files, as people write them. */
#include "support/recorded.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

#define STAT "countertop stat --format json -c settings.ini -- true"

Test(settings, a_file_reads_the_same_however_it_was_saved)
{
    char *with_long_line =
        ct_format("# no section\nonly=twice\nmetric = twice=2*%*s\n", 5000, "memory.used");
    const char *const files[] = {
        "[countertop]\nonly = twice\nmetric = twice=2*memory.used\n",
        "\xef\xbb\xbf[countertop]\r\nonly = twice\r\n\r\nmetric = twice=2*memory.used\r\n",
        "[Countertop]\n  ONLY: twice ; the rest is noise\n\tMetric=\"twice=2*memory.used\"",
        "only = twice  # and its operand\nmetric = twice=2*memory.used\n",
        "only =\u00a0twice\nmetric = twice=2\u00a0*\u00a0memory.used\n",
        with_long_line,
    };
    for (size_t i = 0; i < CT_COUNT(files); i++) {
        scratch_write("settings.ini", "%s", files[i]);
        cr_expect_str_eq(run_ok(STAT " | grep '\"kind\"' | cut -d'\"' -f4 | xargs"),
                         "memory.used twice\n", "%s", files[i]);
    }
    free(with_long_line);
}

Test(settings, a_mistake_in_a_file_gets_its_line_and_the_nearest_name)
{
    static const char *const cases[][3] = {
        { "\n\nintervall = 1s", "settings.ini:3", "did you mean `interval`?" },
        { "interval = 100", "settings.ini:1", "unit" },
        { "\nevent = page-fualts", "settings.ini:2", "did you mean `page-faults`?" },
        { "source = kernal", "settings.ini:1", "did you mean `kernel`?" },
        { "[countertop]\rinterval = 1s\r", "settings.ini:1", "CR alone" },
        { "[countertop]\njust words", "settings.ini:2", "not a setting" },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        scratch_write("settings.ini", "%s", cases[i][0]);
        struct ran ran = run(STAT);
        cr_expect_eq(ran.status, 2);
        expect_has(ran.err, cases[i][1]);
        expect_has(ran.err, cases[i][2]);
    }
}

Test(settings, a_mistake_on_the_command_line_gets_the_nearest_name)
{
    expect_refused("countertop record --ouput r.ctr", "did you mean `output`?");
    expect_refused("countertop reprot r.ctr", "did you mean `report`?");
    expect_refused("countertop report r.ctr --keep 1M", "does not apply to report");
    expect_refused("countertop stat -i", "needs a value");
    expect_refused("countertop stat --root hots -d 1ms", "cannot use hots");
    expect_refused("countertop stat -m x=memory.usde -d 1ms", "did you mean `memory.used`?");
}

Test(settings, a_glob_that_keeps_nothing_is_told_of)
{
    expect_has(run("countertop record -o r.ctr -d 1ms --only 'memory.*,cpu.bsy'").err,
               "no signal matches `cpu.bsy`");
    expect_has(run("countertop report r.ctr --only 'memory.use'").err, "no signal matches");
    cr_expect_str_empty(run("countertop report r.ctr --only 'memory.u*'").err);
}

Test(settings, the_users_own_file_is_read_and_the_working_folders_is_not)
{
    scratch_write(".config/countertop/config.ini", "only = memory.used\nformat = markdown\n");
    scratch_write("work/config.ini", "nonsense\n");
    const char *report = run_ok("cd work; countertop stat -d 1ms --format json");
    expect_has(report, "\"memory.used\"");
    expect_lacks(report, "\"memory.cached\"");
}
