#include "support/recorded.h"

#include <criterion/criterion.h>
#include <signal.h>

void recorder_snapshot(pid_t recorder, int number)
{
    cr_assert_eq(kill(recorder, SIGUSR1), 0);
    run_until("grep 'snapshot saved as .*@%d$' news", number);
}

int recorder_end(pid_t recorder, int signal)
{
    cr_assert_eq(kill(recorder, signal), 0);
    return run_wait(recorder);
}

double recorded_figure(const char *range, const char *signal, const char *figure)
{
    json_t *report = script_parse(run_ok("countertop report %s --format json", range));
    double number =
        script_number(script_find(json_object_get(report, "signals"), signal, "all"), figure);
    json_decref(report);
    return number;
}
