/* Says what works here by trying it: each check is a short run, and its verdict is what came. */
#include "cli/headless.h"

#include "base/text.h"
#include "engine/inherited.h"
#include "model/figures.h"
#include "tui/wall.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_NS (60 * CT_MS)

/* The workload is a fork of this program, so this is at the same address there. */
static volatile int pulse;

struct check {
    const char *what;
    const char *signals; /* a glob: it works if one of these gets a value */
    const char *option, *value;
    bool needs_workload;
    const char *otherwise; /* why not, if no source says */
};

/* clang-format off */
static const struct check checks[] = {
    { "CPU time",             "cpu.busy",      NULL, NULL, false, "/proc/stat gave nothing" },
    { "CPU frequency",        "cpu.frequency", NULL, NULL, false, "there is no cpufreq driver, as is usual in a virtual machine" },
    { "memory",               "memory.used",   NULL, NULL, false, "/proc/meminfo gave nothing" },
    { "pressure",             "pressure.*",    NULL, NULL, false, "the kernel needs CONFIG_PSI, and perhaps psi=1 on its command line" },
    { "disks",                "disk.*",        NULL, NULL, false, "/proc/diskstats gave nothing" },
    { "network",              "net.*",         NULL, NULL, false, "/proc/net/dev gave nothing" },
    { "temperature",          "sensor.temperature", "source", "sensors", false, "there are no hwmon sensors or thermal zones" },
    { "power",                "sensor.power",  "source", "sensors", false, "there are no power sensors that this user may read" },
    { "GPUs and NPUs",        "drm.*",         "source", "drm", false, "no client has given a figure yet" },
    { "NVIDIA GPUs",          "nvml.*",        "source", "nvml", false, NULL },
    { "XRT devices",          "xrt.*",         "source", "xrt", false, NULL },
    { "helper cores",         "remoteproc.*",  "source", "remoteproc", false, NULL },
    { "kernel log",           "log.kernel",    "source", "kernel", false, "it is empty" },
    { "a workload's totals",  "workload.cpu",  NULL, NULL, true, NULL },
    { "software events",      "perf.*",        "event", "page-faults", true, NULL },
    { "hardware counters",    "perf.*",        "event", "instructions", true, NULL },
    { "events on every CPU",  "perf.*",        "event", "context-switches", false, NULL },
    { "tracepoints",          "perf.*",        "event", "sched:sched_switch", true, NULL },
    { "sampling a variable",  "var.*",         "watch", "by=sample", true, NULL },
    { "tracing a variable",   "var.*",         "watch", "by=trace", true, NULL },
    { "profiles and waits",   "profile.*",     "profile", "yes", true, NULL },
    { "timed calls",          "func.*",        "function", "libc:nanosleep", true, NULL },
};
/* clang-format on */

static pid_t start_patient(void)
{
    pid_t pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;; pulse++)
        ct_sleep_ns(CT_MS);
}

static void print_verdict(const char *verdict, const char *what, const char *cause,
                          const char *remedy)
{
    printf("%-8s %s\n", verdict, what);
    const char *lines[] = { cause, remedy };
    for (size_t i = 0; i < CT_COUNT(lines); i++) {
        if (!lines[i] || !*lines[i])
            continue;
        printf("%11s%s", "", i ? "remedy: " : "");
        ct_text_print(stdout, lines[i]);
        putchar('\n');
    }
}

static const struct ct_track *find_working(struct ct_model *model, const char *glob)
{
    ct_each(track, &model->catalog.tracks) {
        struct ct_figures figures = ct_query_figures(model, *track, ct_model_range(model));
        ct_figures_fini(&figures);
        if (ct_glob_match(glob, (*track)->signal->name) && figures.exists &&
            figures.quality != CT_MISSING)
            return *track;
    }
    return NULL;
}

static void judge(const struct check *check, struct ct_model *model)
{
    const struct ct_track *track = find_working(model, check->signals);
    const char *cause = track ? track->signal->caveat : ct_or(check->otherwise, "it gave no value"),
               *remedy = NULL;
    ct_each(status, &model->catalog.statuses)
        if (status->cause) {
            cause = status->cause;
            remedy = status->remedy;
        }
    print_verdict(!track ? "no" : cause ? "partly" : "yes", check->what, cause, remedy);
}

static void try(const struct check *check, const struct ct_settings *given, pid_t patient)
{
    struct ct_settings settings;
    struct ct_error err;
    ct_settings_init(&settings);
    settings.interval_ns = 20 * CT_MS;
    settings.duration_ns = CHECK_NS;
    settings.pid = check->needs_workload ? patient : 0;
    ct_replace(&settings.root, check->needs_workload ? NULL : given->root);
    ct_replace(&settings.cpus, given->cpus);
    ct_strings_add(&settings.only, check->signals);
    bool is_watch = check->option && ct_streq(check->option, "watch");
    struct ct_shown value = is_watch ? ct_show("%p,type=i32,%s", (void *)&pulse, check->value)
                                     : ct_show("%s", ct_or(check->value, ""));
    bool ok = !check->option || ct_settings_apply(&settings, ct_setting_find(check->option, &err),
                                                  value.text, NULL, &err);
    struct ct_engine *engine = ct_engine_new(&settings, CT_TO_RECORD);
    ok = ok && ct_engine_start(engine, &err);
    while (ok && !ct_engine_wait(engine, NULL, 0, CT_FOREVER))
        continue;
    ct_engine_finish(engine);
    if (ok)
        judge(check, engine->model);
    else
        print_verdict("no", check->what, err.cause, err.remedy);
    ct_restore_inherited_state();
    ct_engine_free(engine);
    ct_settings_fini(&settings);
}

static void try_terminal(const struct ct_settings *settings)
{
    struct ct_error err;
    setlocale(LC_CTYPE, "");
    if (!ct_wall_check(settings, &err))
        print_verdict("no", "the dashboard", err.cause, err.remedy);
    else if (!ct_streq(nl_langinfo(CODESET), "UTF-8"))
        print_verdict("partly", "the dashboard", "the locale is not UTF-8, so it is drawn in ASCII",
                      "export LANG=C.UTF-8");
    else
        print_verdict("yes", "the dashboard", NULL, NULL);
}

int ct_command_doctor(struct ct_invocation *invocation)
{
    struct ct_error err;
    pid_t patient = start_patient();
    if (patient < 0) {
        ct_fail(&err, "", "cannot start a process to try things on");
        return ct_complain(&err);
    }
    try_terminal(&invocation->settings);
    for (size_t i = 0; i < CT_COUNT(checks); i++)
        try(&checks[i], &invocation->settings, patient);
    kill(patient, SIGKILL);
    waitpid(patient, NULL, 0);
    return 0;
}
