/* Timed calls in real programs, through uprobes and through the hooks of libcountertop. */
#include "support/functions.h"
#include "support/scratch.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

#define STAT "countertop stat --format json "

TestSuite(calls, .init = functions_set_up);

static void need_uprobes(void)
{
    if (!strstr(run("countertop stat --report - -f tick -- ./caller").out, "Timed calls"))
        cr_skip_test("needs root, and a kernel with uprobe links");
}

#define figure(function, key) functions_figure(report, "calls", function, key)
#define expect_calls(function, count) \
    cr_expect_eq(figure(function, "calls"), count, "%s: %g", function, figure(function, "calls"))

static void check_table(const char *user, const char *program)
{
    json_t *report =
        functions_report("%s " STAT "-f 'tick,fib,[io]??er,leap,land,yield,time_ticks' -- ./%s "
                         "ticks=500 threads=1000 fib=12 nest=30 jump=10 swap=10",
                         user, program);
    expect_calls("tick", 3500);
    expect_calls("fib", 465);
    expect_calls("outer", 10);
    expect_calls("land", 10);
    expect_calls("leap", 30);
    expect_calls("time_ticks", 0);
    cr_expect_geq(figure("yield", "calls"), 19);
    cr_expect_eq(figure("leap", "cut_short"), 30);
    cr_expect_eq(figure("land", "cut_short") + figure("tick", "lost"), 0);
    /* Recursion counts once, and net time leaves out exactly the timed callees. */
    cr_expect_eq(figure("fib", "gross_ns"), figure("fib", "max_ns"));
    cr_expect_eq(figure("fib", "net_ns"), figure("fib", "gross_ns"));
    cr_expect_eq(figure("outer", "net_ns"),
                 figure("outer", "gross_ns") - figure("inner", "gross_ns"));
    cr_expect_geq(figure("inner", "min_ns"), 1.99e6);
    cr_expect_geq(figure("inner", "max_ns"), 29.9e6);
    cr_expect_geq(figure("outer", "period_ns"), 3e6);

    const json_t *signal;
    size_t index, workers = 0;
    json_array_foreach(json_object_get(report, "signals"), index, signal)
        workers += ct_streq(script_text(signal, "name"), "func.tick") &&
                   ct_starts_with(script_text(signal, "instance"), "worker:") &&
                   script_number(signal, "count") == 1000;
    cr_expect_eq(workers, 3);
}

Test(calls, counts_and_times_are_exact_in_an_unmodified_program)
{
    need_uprobes();
    check_table("", "caller");
}

Test(calls, an_instrumented_program_gets_the_same_table_without_privilege)
{
    check_table(as_user(), "caller-hooked");
}

Test(calls, an_instrumented_family_is_counted_exactly_even_in_a_flood)
{
    json_t *report = functions_report(
        "%s " STAT
        "-f tick -- sh -c './caller-hooked ticks=200000 child=7; ./caller-hooked ticks=5'",
        as_user());
    expect_calls("tick", 200012);
    cr_expect_eq(figure("tick", "lost"), 0);
}

/* We are stopped while the program makes more calls than the ring can hold. */
static void check_overflow(const char *program, int count)
{
    run_ok("rm -f stop c.ct");
    pid_t pid = run_start("exec countertop record -o c.ct --only 'func.*' -s calls,threads=no -f "
                          "by_table -- ./%s say go-on tables=%d say >said",
                          program, count);
    run_until("test -s said");
    kill(pid, SIGSTOP);
    run_until("touch stop; test $(wc -l <said) = 2");
    kill(pid, SIGCONT);
    cr_expect_eq(run_wait(pid), 0);
    json_t *report = functions_report("countertop report c.ct --format json");
    expect_calls("by_table", count);
    cr_expect_gt(figure("by_table", "lost"), 0);
}

Test(calls, calls_that_find_no_room_are_still_counted)
{
    check_overflow("caller-hooked", 2200000);
}

static void check_cores(const char *program)
{
    for (int cpu = 0; cpu < 2; cpu++) {
        json_t *report =
            functions_report("taskset -c 0 " STAT "-C %d -f tick -- ./%s ticks=9", cpu, program);
        expect_calls("tick", cpu ? 0 : 9);
    }
}

Test(calls, only_the_chosen_cores_count)
{
    if (run("taskset -c 1 true").status)
        cr_skip_test("needs two CPUs");
    check_cores("caller-hooked");
    need_uprobes();
    check_cores("caller");
}

Test(calls, every_way_out_of_a_function_ends_its_call)
{
    need_uprobes();
    run_ok("countertop record -o c.ct -f 'tail_*,by_table,count_down,tick' -- ./caller leave=60");
    json_t *report = functions_report("countertop report c.ct --format json");
    static const char *const functions[] = { "tail_direct", "tail_pointer", "tail_maybe",
                                             "by_table", "count_down" };
    for (size_t i = 0; i < CT_COUNT(functions); i++) {
        expect_calls(functions[i], 60);
        cr_expect_eq(figure(functions[i], "cut_short") + figure(functions[i], "open"), 0, "%s",
                     functions[i]);
    }
    expect_calls("tick", 150);
    cr_expect_str_eq(run_ok("countertop export c.ct | grep -c ,func.tick,"), "150\n");
    expect_has(run_ok("countertop report c.ct"), "Slowdown: probes cost ~");
}

Test(calls, exceptions_pass_through_unharmed)
{
    need_uprobes();
    expect_has(run_ok("countertop record -o c.ct -f 'Drive::*' -- ./thrower"), "25 caught");
    json_t *report = functions_report("countertop report c.ct --format json");
    expect_calls("motor::Drive::check", 100);
    cr_expect_eq(figure("motor::Drive::turn", "cut_short"), 25);
}

Test(calls, a_library_named_by_its_path_is_timed_from_its_first_call)
{
    need_uprobes();
    json_t *report = functions_report(STAT "-f ./libfirst.so:first -- ./caller plugin=40 child=1");
    expect_calls("first", 40);
    expect_has(functions_problems(report), "a child process is probed a moment after it starts");
}

static void check_survival(const char *program)
{
    run_ok("rm -f stop c.ct");
    pid_t workload = run_start("exec ./%s go-on", program);
    run_until("grep -q %s /proc/%d/comm", program, workload);
    pid_t countertop = run_start(
        "exec countertop record -o c.ct --sync 50ms --only 'func.*' -f tick -p %d", workload);
    run_until("countertop export c.ct | grep -q func.tick");
    kill(countertop, SIGKILL);
    run_wait(countertop);
    run_ok("touch stop");
    cr_expect_eq(run_wait(workload), 0);
}

Test(calls, a_running_program_can_be_timed_and_outlives_our_death)
{
    check_survival("caller-hooked");
    need_uprobes();
    check_survival("caller");
}

Test(calls, what_cannot_be_timed_says_why)
{
    struct ran ran = run("countertop stat -f melted -- ./caller");
    cr_expect_eq(ran.status, 2);
    expect_has(ran.err, "`melted` was inlined away");
    ran = run("countertop stat -f '*' -- ./caller");
    cr_expect_eq(ran.status, 2);
    expect_has(ran.err, "functions, and at most 500 can be timed");
    ran = run("countertop stat -f trun -- ./thrower");
    expect_has(strstr(ran.out, "trun") ? ran.out : ran.err, "did you mean");
    expect_has(run("countertop record -o c.ct -f tik -- ./caller").err, "did you mean `tick`?");
    expect_has(run("countertop stat -d 1s -f tick").err, "needs a workload");
    if (geteuid() == 0)
        expect_has(run_ok("%s countertop stat --report - -f tick -- ./caller", as_user()),
                   "needs privilege");
}

Test(calls, list_previews_a_choice)
{
    const char *listed = run_ok("countertop list functions 'caller.c:[!t]*[dr]' --elf caller");
    expect_has(listed, "inner ");
    expect_has(listed, "caller.c:");
    expect_has(listed, "inlined away");
    expect_lacks(listed, "tail_pointer");
    expect_has(run("countertop list functions outre --elf caller").err, "did you mean `outer`?");
#ifdef __x86_64__
    expect_has(run_ok("countertop list functions muddle --elf caller"), "does not decode cleanly");
#endif
}

Test(calls, keys_start_a_profile_and_time_a_function)
{
    need_uprobes();
    struct term *term = term_start(140, 40, "exec countertop -- ./busy split=60000");
    term_await(term, "busy");
    term_expect(term, "P", "callers of seventy");
    term_expect(term, "F\025lesser\r", "calls by length");
    term_await(term, "probes cost");
    term_expect(term, "\r", "its longest call took");
    term_type(term, "qn");
    term_wait(term);
    term_free(term);
}

Test(calls, being_held_at_exec_is_not_the_workloads_waiting)
{
    need_uprobes();
    run_ok("countertop record -o r.ctr --profile -f tick -- ./caller ticks=1");
    /* A wait's row bears the time of its end, and its length. */
    cr_expect_str_empty(
        run_ok("countertop export r.ctr | awk -F, '$2 == \"profile.waiting\" && $4 > $1 + 2000'"));
}
