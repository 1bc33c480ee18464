/*
 * `countertop compare`. A machine's speed drifts, so a batch of A followed by a batch of B measures
 * the drift too. Here each round runs every command once, in random order, and the statistics are
 * of the differences within rounds. The rounds stop on the width of the confidence interval, never
 * on whether it excludes 0, since that would find a difference between any two commands in the end.
 */
#include "base/progress.h"
#include "cli/command_line.h"
#include "cli/comparison_output.h"
#include "cli/headless.h"
#include "cli/repeated_input.h"
#include "report/change_format.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

static constexpr size_t MAX_COMMANDS = 64;
static constexpr size_t MIN_ROUNDS = 10;
/* Both apply only without -r. */
static constexpr size_t DEFAULT_MAX_ROUNDS = 5000;
static constexpr int64_t DEFAULT_TIMEOUT_NS = 60 * CT_SECOND;

/* The half-width of a tight interval, in percent. The fine one is sought only while it is cheap. */
static constexpr double FINE_MARGIN_PERCENT = 1;
static constexpr double MARGIN_PERCENT = 2.5;
static constexpr int64_t FINE_MARGIN_TIMEOUT_NS = 3 * CT_SECOND;

struct benchmark {
    struct ct_engine *engine;
    const ct_strings *titles;
    ct_command_lines commands;
    struct ct_comparison_output output;
    struct ct_comparison_options options;
    struct ct_repeated_input input;
    ct_side runs[MAX_COMMANDS]; /* of each command, one for each complete round */
    size_t max_rounds;
    int64_t timeout_ns;
    int null_fd;
    struct ct_progress progress;
};

/* ---- Running ---- */

/* Prints the last lines that a failed command wrote to standard error. */
static void print_error_output(int fd)
{
    char tail[1024];
    off_t size = lseek(fd, 0, SEEK_END), offset = CT_MAX(size - (off_t)sizeof tail + 1, 0);
    ssize_t length = pread(fd, tail, sizeof tail - 1, offset);
    tail[CT_MAX(length, 0)] = '\0';
    char *rest = offset && strchr(tail, '\n') ? strchr(tail, '\n') : tail;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            ct_remark("| %s", line);
}

static enum ct_run_outcome run_command(struct benchmark *benchmark, size_t index, int error_fd)
{
    struct ct_engine *engine = benchmark->engine;
    struct ct_error err;
    engine->settings->command = benchmark->commands.at[index].at;
    engine->launch.stdio[STDERR_FILENO] = error_fd;
    enum ct_run_outcome outcome = ct_run_headless(engine, NULL);
    if (outcome != CT_RUN_COMPLETED)
        return outcome;
    if (engine->workload.exit_status)
        ct_fail(&err, "if that is expected, write it as 'COMMAND || true'",
                "`%s` exited with status %d", benchmark->titles->at[index],
                engine->workload.exit_status);
    else if (ct_repeated_input_rewind(&benchmark->input, &err))
        return outcome;
    ct_progress_end(&benchmark->progress);
    print_error_output(error_fd);
    ct_complain(&err);
    return CT_RUN_FAILED;
}

static struct ct_stretch get_last_run(const struct benchmark *benchmark)
{
    struct ct_model *model = benchmark->engine->model;
    struct ct_range range = ct_model_run_range(model, model->catalog.runs.count - 1);
    range.to_ns++; /* where the next run will start, which ends this one's tracks */
    return (struct ct_stretch){ model, range };
}

/* Fills caches, and finds a command that fails or a gate that matches nothing before any time is
 * spent on them. */
static enum ct_run_outcome warm_up(struct benchmark *benchmark)
{
    struct ct_stretch runs[MAX_COMMANDS];
    struct ct_error err;
    for (size_t i = 0; i < benchmark->commands.count; i++) {
        ct_progress_update(&benchmark->progress, 0, 1);
        int error_fd = memfd_create("stderr", MFD_CLOEXEC);
        enum ct_run_outcome outcome = run_command(benchmark, i, error_fd);
        ct_close(&error_fd);
        if (outcome != CT_RUN_COMPLETED)
            return outcome;
        runs[i] = get_last_run(benchmark);
    }
    struct ct_comparison comparison = ct_compare_sides(
        &(ct_side){ runs, 1, 1 }, &(ct_side){ runs + 1, 1, 1 }, benchmark->options);
    bool are_gates_valid = ct_comparison_output_check_gates(&benchmark->output, &comparison, &err);
    ct_comparison_fini(&comparison);
    if (are_gates_valid)
        return CT_RUN_COMPLETED;
    ct_progress_end(&benchmark->progress);
    ct_complain(&err);
    return CT_RUN_FAILED;
}

static enum ct_run_outcome run_round(struct benchmark *benchmark)
{
    size_t count = benchmark->commands.count, order[MAX_COMMANDS] = {};
    struct ct_stretch runs[MAX_COMMANDS];
    for (size_t i = 0; i < count; i++) {
        size_t other = ct_random() % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < count; i++) {
        enum ct_run_outcome outcome = run_command(benchmark, order[i], benchmark->null_fd);
        if (outcome != CT_RUN_COMPLETED)
            return outcome;
        runs[order[i]] = get_last_run(benchmark);
    }
    for (size_t i = 0; i < count; i++)
        ct_push(&benchmark->runs[i], runs[i]);
    return CT_RUN_COMPLETED;
}

/* ---- Stopping ---- */

/* The half-width of the widest interval of a duration, over what would be tight. A large change
 * needs only a tenth of itself. */
static double compute_margin_ratio(const struct benchmark *benchmark, double tight_percent)
{
    double worst_ratio = 0;
    for (size_t i = 1; i < benchmark->commands.count; i++) {
        struct ct_change duration =
            ct_compare_durations(&benchmark->runs[0], &benchmark->runs[i], benchmark->options);
        struct ct_interval interval =
            ct_t_test_get_percent_interval(&duration.test, duration.alpha);
        double margin = (double)(interval.high - interval.low) / 2;
        if (isnan(margin))
            return INFINITY;
        worst_ratio =
            fmax(worst_ratio, margin / fmax(tight_percent, fabs((double)duration.percent) / 10));
    }
    return worst_ratio;
}

/* The fraction of the work that is done, by whichever limit is nearest. A margin shrinks with the
 * square root of the number of rounds. */
static double estimate_progress(const struct benchmark *benchmark, int64_t elapsed_ns)
{
    double round_count = (double)benchmark->runs[0].count;
    double margin_ratio = compute_margin_ratio(
        benchmark, elapsed_ns < FINE_MARGIN_TIMEOUT_NS ? FINE_MARGIN_PERCENT : MARGIN_PERCENT);
    double fraction =
        fmax(pow(margin_ratio, -2), (double)elapsed_ns / (double)benchmark->timeout_ns);
    fraction = fmin(fraction, round_count / MIN_ROUNDS);
    return fmax(fraction, round_count / (double)benchmark->max_rounds);
}

static enum ct_run_outcome run_rounds(struct benchmark *benchmark)
{
    int64_t start_ns = ct_now_ns();
    enum ct_run_outcome outcome = CT_RUN_COMPLETED;
    double fraction = 0, shown_fraction = 0;
    benchmark->progress.doing = "comparing";
    benchmark->progress.next_ns = 1; /* redraw at once */
    while (outcome == CT_RUN_COMPLETED && fraction < 1) {
        shown_fraction = fmax(shown_fraction, fraction);
        ct_progress_update(&benchmark->progress, shown_fraction, 1);
        outcome = run_round(benchmark);
        fraction = estimate_progress(benchmark, ct_now_ns() - start_ns);
    }
    return outcome;
}

/* ---- The command ---- */

static int print_comparisons(struct benchmark *benchmark)
{
    int status = 0;
    struct ct_diff_options *options = &benchmark->output.options;
    options->titles[0] = benchmark->titles->at[0];
    for (size_t i = 1; i < benchmark->commands.count && status != CT_EXIT_ERROR; i++) {
        struct ct_comparison comparison =
            ct_compare_sides(&benchmark->runs[0], &benchmark->runs[i], benchmark->options);
        options->titles[1] = benchmark->titles->at[i];
        if (i > 1)
            putchar('\n');
        int own_status = ct_comparison_output_print(&benchmark->output, &comparison);
        status = CT_MAX(status, own_status);
        ct_comparison_fini(&comparison);
    }
    return status;
}

static int run_benchmark(struct benchmark *benchmark, struct ct_settings *settings)
{
    /* A workload has perf events only on request, and a limit on one is a request. */
    ct_each(gate, &benchmark->output.gates)
        if (ct_starts_with(gate->glob, "perf.") && !settings->events.count)
            ct_wishes_add(&settings->sources, "perf", NULL);
    struct ct_engine *engine = ct_engine_new(settings, CT_TO_TOTAL);
    benchmark->engine = engine;
    engine->launch.stdio[STDOUT_FILENO] = benchmark->null_fd;
    /* Nobody could see what a command asks for. */
    if (isatty(STDIN_FILENO))
        dup2(benchmark->null_fd, STDIN_FILENO);
    ct_repeated_input_init(&benchmark->input);
    enum ct_run_outcome outcome = warm_up(benchmark);
    if (outcome == CT_RUN_COMPLETED)
        outcome = run_rounds(benchmark);
    ct_repeated_input_fini(&benchmark->input);
    ct_progress_end(&benchmark->progress);

    size_t round_count = benchmark->runs[0].count;
    int status = outcome == CT_RUN_FAILED ? CT_EXIT_ERROR : 0;
    if (outcome != CT_RUN_FAILED && round_count)
        status = print_comparisons(benchmark);
    if (outcome == CT_RUN_COMPLETED && !settings->runs &&
        compute_margin_ratio(benchmark, MARGIN_PERCENT) > 1)
        ct_remark(
            "stopped after %zu runs of each, before the interval was within %g%%; -r allows more",
            round_count, MARGIN_PERCENT);
    if (outcome > CT_RUN_COMPLETED) {
        ct_remark("interrupted after %zu runs of each", round_count);
        status = CT_EXIT_INTERRUPTED;
    }
    engine->workload.exit_status = 0; /* a command's failure is this one's CT_EXIT_ERROR */
    settings->command = NULL;
    return ct_conclude(engine, status);
}

static bool check_limits(struct benchmark *benchmark, const struct ct_settings *settings,
                         struct ct_error *err)
{
    size_t command_count = benchmark->titles->count;
    if (command_count < 2 || command_count > MAX_COMMANDS)
        return ct_reject(err, "quote each, as in `countertop compare 'gzip -c in' 'xz -c in'`",
                         "compare takes from 2 to %zu commands, not %zu", MAX_COMMANDS,
                         command_count);
    size_t round_limit = CT_MAX_RUNS / command_count - 1;
    if ((size_t)settings->runs > round_limit)
        return ct_reject(err, "give fewer runs", "-r is at most %zu for %zu commands", round_limit,
                         command_count);
    benchmark->max_rounds =
        settings->runs ? (size_t)settings->runs : CT_MIN(DEFAULT_MAX_ROUNDS, round_limit);
    benchmark->timeout_ns = settings->runs ? CT_FOREVER : DEFAULT_TIMEOUT_NS;
    return true;
}

int ct_command_compare(struct ct_invocation *invocation)
{
    struct ct_settings *settings = &invocation->settings;
    struct benchmark benchmark = {
        .titles = &invocation->operands,
        .options = { CT_BASIS_TOTAL, CT_PAIRED, invocation->operands.count - 1 },
        .null_fd = open("/dev/null", O_RDWR | O_CLOEXEC),
        .progress = { .doing = "warming up", .next_ns = 1 },
    };
    struct ct_error err;
    /* Every run is read at the end, so none may be reduced to summaries. */
    if (!settings->history_bytes)
        settings->history_bytes = UINT64_C(1) << 30;
    int status;
    if (ct_comparison_output_init(&benchmark.output, settings, &err) &&
        check_limits(&benchmark, settings, &err) &&
        ct_command_lines_parse(&benchmark.commands, benchmark.titles, &err))
        status = run_benchmark(&benchmark, settings);
    else
        status = ct_complain(&err);
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        ct_vec_free(&benchmark.runs[i]);
    ct_command_lines_free(&benchmark.commands);
    ct_comparison_output_fini(&benchmark.output);
    ct_close(&benchmark.null_fd);
    return status;
}
