/* The timeouts and the skip policy of the test runners. */
#include "support/run.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

/* Criterion refuses to start a runner that inherits BXFI_MAP from a test. */
#define RUN_SAMPLE_TESTS "env -u BXFI_MAP " BUILD_DIR "/fixtures/run-sample-tests"

Test(runner, timeout_kills_a_test_and_its_descendants)
{
    /* cat ends only when every process that inherited the pipe has ended. */
    const char *output = run_ok("{ " RUN_SAMPLE_TESTS " --timeout 5 --filter hang/with_descendants;"
                                "echo status $?; } 2>&1 | timeout 100 cat");
    expect_has(output, "started\n");
    expect_has(output, "killed after 5 s");
    expect_has(output, "hang::with_descendants");
    expect_has(output, "status 1\n");
}

Test(runner, timeout_applies_with_signals_blocked_and_in_teardown)
{
    const char *names[] = { "with_signals_blocked", "in_teardown" };
    for (size_t i = 0; i < CT_COUNT(names); i++) {
        struct ran result = run(RUN_SAMPLE_TESTS " --timeout 2 --filter hang/%s", names[i]);
        cr_expect_eq(result.status, 1, "%s", result.err);
        expect_has(result.err, "killed after 2 s");
        expect_has(result.err, names[i]);
    }
}

Test(runner, ci_allows_only_listed_skip_reasons)
{
    const struct {
        const char *ci, *name;
        int expected_status;
    } cases[] = {
        { "", "missing_package", 0 },    { "true", "missing_package", 1 },
        { "true", "without_reason", 1 }, { "true", "missing_hardware", 0 },
        { "true", "in_setup", 1 },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct ran result =
            run("CI=%s " RUN_SAMPLE_TESTS " --filter skip/%s", cases[i].ci, cases[i].name);
        cr_expect_eq(result.status, cases[i].expected_status, "%s", result.err);
        expect_has(result.err, "[SKIP] skip::");
    }
}

Test(runner, ci_allows_no_skip_of_vm_tests)
{
    const char *scripts[] = { "watch", "crash", "functions" };
    for (size_t i = 0; i < CT_COUNT(scripts); i++) {
        expect_has(run_ok("CI= $SOURCE/tests/vm/%s . 2>&1", scripts[i]), "has made no guest");
        cr_expect_eq(run("CI=true $SOURCE/tests/vm/%s .", scripts[i]).status, 1);
    }

    scratch_write("skips.py", "import guest, unittest\n"
                              "class Case(unittest.TestCase):\n"
                              "    def test_skip(self): self.skipTest('needs root')\n"
                              "guest.run_tests()\n");
    const char *command = "PYTHONPATH=$SOURCE/tests/vm python3 -B skips.py";
    cr_expect_eq(run("CI= %s", command).status, 0);
    cr_expect_eq(run("CI=true %s", command).status, 1);
}

Test(runner, shell_check_fails_at_its_timeout)
{
    /* As above, cat outlasts any process that is left. */
    const char *output = run_ok("(. $SOURCE/tests/support/check.sh; check passes true;"
                                "timeout_s=1; check hangs 'sleep 600 | sleep 600') 3>&1 |"
                                "timeout 100 cat");
    expect_has(output, "ok: passes\n");
    expect_has(output, "FAILED: hangs (timeout after 1 s)\n");
}
