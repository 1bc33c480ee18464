/* The dashboard: of the machine or a workload, of a recording or a stream, or of the demo. */
#include "cli/headless.h"

#include "base/file.h"
#include "cli/pipeline.h"
#include "tui/wall.h"

#include <ctype.h>
#include <fcntl.h>
#include <malloc.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_stream(const char *operand)
{
    struct stat status;
    return ct_streq(operand, "-") || (stat(operand, &status) == 0 && S_ISFIFO(status.st_mode));
}

/* With `-o -` the command's standard output is our standard error. */
static bool check_pipeline(const struct ct_settings *settings, struct ct_error *err)
{
    bool has_stdout = !ct_streq(ct_or(settings->output, ""), "-");
    if ((has_stdout && ct_is_piped_to_terminal(STDOUT_FILENO)) ||
        ct_is_piped_to_terminal(STDERR_FILENO))
        return ct_reject(err,
                         "put the pipeline inside, as in `countertop -- sh -c 'make 2>&1 | tee "
                         "log'`, or redirect its output",
                         "the command's output is piped to a program that would share the "
                         "terminal with the dashboard");
    return true;
}

static bool check(const struct ct_invocation *invocation, struct ct_error *err)
{
    const struct ct_settings *settings = &invocation->settings;
    const ct_strings *operands = &invocation->operands;
    if (operands->count > CT_MAX_ENGINES)
        return ct_reject(err, "name their folder to see them as one, or compare them with `diff`",
                         "at most %d recordings fit side by side", CT_MAX_ENGINES);
    if (operands->count > 1 && settings->output)
        return ct_reject(err, "put `tee FILE` in each pipe", "-o keeps a copy of one stream only");
    if (operands->count && (settings->pid || settings->command))
        return ct_reject(err, "give one of them", "both a recording and a workload were given");
    if (operands->count && settings->output && !is_stream(operands->at[0]))
        return ct_reject(err, "`export --format recording` copies a range",
                         "a replay cannot be recorded");
    if (settings->output && ct_streq(settings->output, "-") && isatty(STDOUT_FILENO))
        return ct_reject(err, "redirect it, or give -o FILE",
                         "a recording cannot go to the terminal");
    if (!ct_wall_check(settings, err))
        return false;
    return !settings->command || check_pipeline(settings, err);
}

/* Gives the engine its feed, and says what part of a recording was asked for. */
static bool feed(struct ct_engine *engine, const char *operand, struct ct_opened *opened,
                 struct ct_error *err)
{
    if (!operand)
        return ct_engine_start(engine, err);
    if (ct_streq(operand, "-"))
        return ct_engine_listen(engine, STDIN_FILENO, "standard input", err);
    /* It stays open to the end. One that cannot be opened is explained below. */
    int pipe = is_stream(operand) ? open(operand, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (pipe >= 0)
        return ct_engine_listen(engine, pipe, operand, err);
    if (!ct_open_range(opened, operand, engine->settings, true, err))
        return false;
    if (!opened->recording->model->diagnosis)
        ct_diagnose_recording(opened->recording->model, &(struct ct_brief){ 0 }, opened->range,
                              err);
    char *path = ct_operand_path(operand);
    ct_engine_replay(engine, opened->recording, path);
    free(path);
    return true;
}

static bool add_pane(struct ct_wall *wall, struct ct_engine *engine, const char *operand,
                     struct ct_error *err)
{
    struct ct_opened opened = { 0 };
    if (!feed(engine, operand, &opened, err))
        return false;
    struct ct_app *app = wall->apps[wall->count++] = ct_app_new(engine);
    if (opened.selector) {
        ct_view_go_to(&app->view, app->model, opened.range.to_ns);
        app->view.cursors[0] = CT_MAX(opened.range.from_ns, 0);
        app->view.cursors[1] = app->view.now_ns;
    }
    return true;
}

static int show(struct ct_invocation *invocation, bool owns_workload)
{
    const ct_strings *operands = &invocation->operands;
    struct ct_engine *engines[CT_MAX_ENGINES];
    struct ct_wall wall = { 0 };
    struct ct_error err;
    size_t count = 0;
    /* Sources' threads come and go with each workload, and each would leave a heap behind. */
    mallopt(M_ARENA_MAX, 1);
    bool ok = check(invocation, &err);
    for (; ok && count < CT_MAX(operands->count, 1); count++) {
        engines[count] = ct_engine_new(&invocation->settings, CT_TO_SHOW);
        engines[count]->pty.reserved_rows = CT_STATUS_BAR_ROWS;
        ok = add_pane(&wall, engines[count], operands->count ? operands->at[count] : NULL, &err);
    }
    if (ok)
        wall.apps[0]->owns_workload = owns_workload;
    int status = ok && ct_wall_run(&wall, &err) ? 0 : ct_complain(&err);
    ct_wall_fini(&wall);
    for (size_t i = 0; i < count; i++) {
        ct_engine_stop(engines[i]);
        ct_engine_close_pty(engines[i]);
        /* The demo ends by itself once its parent has, so there is nothing to say of it. */
        engines[i]->workload.launched &= !owns_workload || engines[i]->workload.exited;
        status = ct_conclude(engines[i], status);
    }
    return status;
}

/* The drivers are asked in another process, since loading them takes hundreds of megabytes. */
static int show_opencl_demo(struct ct_invocation *invocation)
{
    struct ct_error err;
    char *command[] = { ct_companion_path("countertop-demo-opencl"), "--check", NULL };
    pid_t pid;
    int status = 1;
    if (*command && posix_spawn(&pid, *command, NULL, NULL, command, environ) == 0)
        waitpid(pid, &status, 0);
    if (status) {
        ct_fail(&err, "install a driver; pocl-opencl-icd makes a device of the CPU",
                "there is no OpenCL device");
        free(*command);
        return ct_complain(&err);
    }
    command[1] = NULL;
    invocation->settings.command = command;
    ct_wishes_add(&invocation->settings.sources, "opencl", NULL);
    ct_strings_free(&invocation->operands);
    status = show(invocation, true);
    free(*command);
    return status;
}

int ct_command_live(struct ct_invocation *invocation)
{
    return show(invocation, false);
}

/* What a user would ask in order to find the fault that an operand plants. */
static void add_demo_rules(struct ct_settings *settings, const ct_strings *operands)
{
    bool has_fault = false;
    ct_each(operand, operands)
        has_fault |= isalpha((unsigned char)**operand);
    if (!has_fault)
        return;
    ct_each(operand, operands)
        if (ct_starts_with(*operand, "crash") &&
            ct_wishes_find(&settings->sources, "backtrace") < 0)
            ct_wishes_add(&settings->sources, "backtrace", NULL);
    ct_wishes_add(&settings->watches, "spectra,as=counter,every=100ms,description=searches made",
                  NULL);
    ct_strings_add(&settings->goals, "rate(var.spectra) >= 20");
    ct_strings_add(&settings->heartbeats, "var.spectra");
    for (const char *const *stage = (const char *const[]){ "control", "spectrum", "logger", NULL };
         *stage; stage++)
        if (ct_strings_find(&settings->stages, *stage) < 0)
            ct_strings_add(&settings->stages, *stage);
}

int ct_command_demo(struct ct_invocation *invocation)
{
    static const char *const watches[] = {
        "motor.rpm,unit=rpm,description=shaft speed",
        "motor.current,unit=A,description=winding current",
        "queue_depth,draw=filled,description=readings that wait for the spectrum thread",
        "mode",
    };
    struct ct_settings *settings = &invocation->settings;
    struct ct_error err;
    if (settings->pid || settings->command) {
        ct_reject(&err, "leave out `demo` to watch your own", "the demo brings its own workload");
        return ct_complain(&err);
    }
    if (ct_strings_find(&invocation->operands, "opencl") >= 0 ||
        ct_wishes_find(&settings->sources, "opencl") >= 0)
        return show_opencl_demo(invocation);
    char *program = ct_companion_path("countertop-demo");
    if (!program) {
        ct_fail(&err, "build or install Countertop again", "countertop-demo is missing");
        return ct_complain(&err);
    }
    ct_strings command = { 0 };
    ct_push(&command, program);
    for (size_t i = 0; i < invocation->operands.count; i++)
        ct_strings_add(&command, invocation->operands.at[i]);
    add_demo_rules(settings, &invocation->operands);
    ct_strings_free(&invocation->operands);
    ct_push(&command, NULL);
    settings->command = command.at;
    for (size_t i = 0; i < CT_COUNT(watches); i++)
        ct_wishes_add(&settings->watches, watches[i], NULL);
    int status = show(invocation, true);
    ct_strings_free(&command);
    return status;
}
