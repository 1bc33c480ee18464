#include "support/run.h"
#include "support/scratch.h"
#include "target/target.h"

#include <criterion/criterion.h>
#include <signal.h>

Test(process_target, a_program_that_keeps_running_itself_anew_costs_no_descriptors)
{
    scratch_write("again", ": >life$1; read line; exec sh again $(($1 + 1))\n");
    run_ok("mkfifo next");
    pid_t pid = run_start("exec setpriv --pdeathsig KILL sh again 0 <>next");
    struct ct_target *target = ct_target_new_process(pid, "");
    size_t at_first = 0;
    for (int life = 0; life < 5; life++) {
        run_until("test -e life%d", life);
        cr_assert_gt(ct_target_generation(target), (uint32_t)life + 1);
        at_first = life ? at_first : open_descriptors();
        cr_expect_eq(open_descriptors(), at_first);
        run_ok("echo >next");
    }
    ct_target_free(target);
    kill(pid, SIGKILL);
    run_wait(pid);
}
