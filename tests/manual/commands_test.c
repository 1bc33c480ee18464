/* The commands in the README and the manual, as a reader would type them. */
#include "support/run.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

#define TYPE_FROM "python3 -B $SOURCE/tests/manual/commands.py " BUILD_DIR

Test(manual, its_commands_run)
{
    const char *done = run_ok(TYPE_FROM " $SOURCE/README.md $SOURCE/doc/*.md");
    expect_has(done, "ran: countertop diff before.ctr after.ctr\n");
    expect_has(done, "ran: ssh -n board countertop record -o - | countertop -o copy.ctr -\n");
}

Test(manual, a_wrong_command_is_noticed_and_one_without_a_stand_in_is_not_run)
{
    scratch_write("page.md", "```sh\n"
                             "countertop --colour\n"
                             "countertop -w absent -- ./app\n"
                             "countertop stat -s log,path=x\n"
                             "countertop -s unheard-of\n"
                             "```\n");
    struct ran ran = run(TYPE_FROM " page.md");
    cr_expect_eq(ran.status, 1);
    cr_expect_str_empty(ran.out);
    expect_has(ran.err, "status 2 from countertop -w absent");
    expect_has(ran.err, "no stand-in for countertop -s unheard-of");
}
