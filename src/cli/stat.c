#include "cli/headless.h"

#include "cli/repeated_input.h"
#include "cli/results.h"
#include "recording/sink.h"
#include "report/report.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <unistd.h>

/* The report is written at the end, but a path that cannot take it must not cost the user a run. */
static bool check_report_path(const struct ct_settings *settings, struct ct_error *err)
{
    const char *path = settings->report;
    struct stat status;
    if (settings->output && ct_streq(settings->output, path))
        return ct_reject(err, "give them different names", "-o and --report both name %s", path);
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return ct_reject(err, "name a file in it", "--report: %s is a directory", path);
    if (exists && S_ISREG(status.st_mode) && !settings->force)
        return ct_reject(err, "choose another name, or replace it with --force", "%s exists", path);
    if (!ct_check_not_recording(path, err))
        return false;
    char *copy = ct_strdup(path);
    int errnum = access(exists ? path : dirname(copy), W_OK) == 0 ? 0 : errno;
    free(copy);
    if (errnum)
        return ct_reject(err, "check the directory and its permissions", "cannot create %s: %s",
                         path, strerror(errnum));
    return true;
}

static bool check_settings(const struct ct_settings *settings, enum ct_report_format *format,
                           struct ct_error *err)
{
    if (settings->runs > 1 && !settings->command)
        return ct_reject(err, "put the command after --", "-r needs a command to repeat");
    if (settings->output && ct_streq(settings->output, "-"))
        return ct_reject(err, "use `record -o -`", "stat cannot record to standard output");
    if (settings->report && !ct_streq(settings->report, "-") && !check_report_path(settings, err))
        return false;
    return ct_report_format_find(settings->format, format, err);
}

/* A launched command keeps standard output, unless the report is for another program to read. */
static bool is_report_on_stdout(const struct ct_settings *settings, enum ct_report_format format)
{
    if (settings->report)
        return ct_streq(settings->report, "-");
    return !settings->command || format != CT_AS_TEXT;
}

static bool write_report(const struct ct_settings *settings, enum ct_report_format format,
                         struct ct_model *model, struct ct_range range, struct ct_error *err)
{
    bool is_on_stderr = !settings->report && !is_report_on_stdout(settings, format);
    /* A stream of its own, since stderr is unbuffered. */
    FILE *out = is_on_stderr ? fdopen(dup(STDERR_FILENO), "w")
                             : ct_results_open_path(settings->report, settings, err);
    if (!out)
        return is_on_stderr; /* the user closed it */
    ct_report_print(out, model, range, format);
    return ct_results_close_path(out, 0, settings->report, err);
}

static enum ct_run_outcome repeat_command(struct ct_engine *engine)
{
    struct ct_repeated_input input;
    struct ct_error err;
    ct_repeated_input_init(&input);
    enum ct_run_outcome outcome = ct_run_headless(engine, NULL);
    for (int64_t run = 1; run < engine->settings->runs; run++) {
        if (outcome != CT_RUN_COMPLETED)
            break;
        if (engine->workload.exit_status) {
            ct_remark("run %" PRId64 " of %" PRId64 " exited with status %d, so no more were made",
                      run, engine->settings->runs, engine->workload.exit_status);
            break;
        }
        if (ct_repeated_input_rewind(&input, &err)) {
            outcome = ct_run_headless(engine, NULL);
        } else {
            ct_complain(&err);
            outcome = CT_RUN_FAILED;
        }
    }
    ct_repeated_input_fini(&input);
    return outcome;
}

/* A repeat that was cut short would pull down the mean of those that were not. */
static struct ct_range get_reported_range(const struct ct_model *model, enum ct_run_outcome outcome)
{
    struct ct_range range = ct_model_range(model);
    size_t run_count = model->catalog.runs.count;
    if (outcome != CT_RUN_COMPLETED && run_count > 1) {
        range.to_ns = ct_model_run_range(model, run_count - 2).to_ns;
        ct_remark("run %zu was cut short, and is left out of the report", run_count);
    }
    return range;
}

int ct_command_stat(struct ct_invocation *invocation)
{
    struct ct_settings *settings = &invocation->settings;
    enum ct_report_format format = CT_AS_TEXT;
    struct ct_error err;
    if (!check_settings(settings, &format, &err))
        return ct_complain(&err);
    struct ct_engine *engine = ct_engine_new(settings, CT_TO_TOTAL);
    if (is_report_on_stdout(settings, format))
        engine->launch.stdio[STDOUT_FILENO] = STDERR_FILENO;
    enum ct_run_outcome outcome =
        settings->runs > 1 ? repeat_command(engine) : ct_run_headless(engine, NULL);
    if (outcome != CT_RUN_FAILED &&
        !write_report(settings, format, engine->model, get_reported_range(engine->model, outcome),
                      &err)) {
        ct_complain(&err);
        outcome = CT_RUN_FAILED;
    }
    return ct_conclude_headless(engine, outcome);
}
