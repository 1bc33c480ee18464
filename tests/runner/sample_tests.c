/* Tests that hang or skip, which runner_test.c runs in a runner of their own. */
#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void hang(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    pause();
}

/* It has a child, a grandchild in another session and an orphan. */
Test(hang, with_descendants)
{
    cr_assert_eq(system("(sleep 600 &); setsid sleep 600 & echo started; wait"), 0);
}

Test(hang, with_signals_blocked, .timeout = 0.01)
{
    hang();
}

Test(hang, in_teardown, .fini = hang)
{
    cr_assert(true);
}

Test(skip, missing_package)
{
    cr_skip_test("GTKWave is not installed");
}

Test(skip, missing_hardware)
{
    cr_skip_test("this virtual machine has no hardware counters (no PMU)");
}

Test(skip, without_reason)
{
    cr_skip_test();
}

static void skip_in_setup(void)
{
    cr_skip_test("needs root");
}

Test(skip, in_setup, .init = skip_in_setup)
{
    cr_assert_fail();
}
