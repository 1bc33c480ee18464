/* Lists skipped tests, which Criterion does only in its verbose mode. With CI=true, a skip fails
 * the run unless its cause is the hardware or the platform. */
#include "base/base.h"

#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <criterion/options.h>
#include <criterion/stats.h>
#include <stdio.h>

/* Substrings of skip messages. Add nothing that a package, a file or root privileges can supply. */
static const char *const reasons_allowed_in_ci[] = {
    "(no PMU)",    "has no hardware breakpoints",    "on a hybrid CPU",
    "only on x86", "perf_event_paranoid is below 2",
};

static bool is_allowed_in_ci(const char *reason)
{
    for (size_t i = 0; i < CT_COUNT(reasons_allowed_in_ci); i++)
        if (strstr(reason, reasons_allowed_in_ci[i]))
            return true;
    return false;
}

static void report_skip(struct criterion_global_stats *stats,
                        const struct criterion_test_stats *result)
{
    const struct criterion_test *test = result->test;
    if (criterion_options.pattern && test->data->disabled)
        return; /* excluded by --filter */
    const char *reason = ct_or(result->message, "no reason given");
    fprintf(stderr, "[SKIP] %s::%s: %s\n", test->category, test->name, reason);
    bool is_ci = strcmp(ct_or(getenv("CI"), ""), "true") == 0;
    if (!is_ci || is_allowed_in_ci(reason))
        return;
    fprintf(stderr, "[FAIL] %s::%s: CI=true allows only the skip reasons in %s\n", test->category,
            test->name, __FILE__);
    stats->tests_failed++;
}

ReportHook(POST_ALL)(struct criterion_global_stats *stats)
{
    for (const struct criterion_suite_stats *suite = stats->suites; suite; suite = suite->next)
        for (const struct criterion_test_stats *test = suite->tests; test; test = test->next)
            if (test->test_status == CR_STATUS_SKIPPED)
                report_skip(stats, test);
}
