/* A process that a signal ended, with whatever else the signals know of its last moment. */
#include "model/rules/inquiry.h"

#include "base/evidence.h"
#include "model/families.h"
#include "model/figures.h"

#include <inttypes.h>
#include <signal.h>

/* How far back evidence is sought. Writing a core dump takes time, and the process ends after it.
 */
#define EVIDENCE_NS (60 * CT_SECOND)

enum {
    MOST_WATCHES = 32,
    OUTPUT_LINES = 3,
    LINES_SEARCHED = 256,
};

struct death {
    struct ct_diagnosis *diagnosis;
    const struct ct_sample *sample;
    int signal;
    FILE *out;
};

static void read_latest(const struct death *death, const char *name, size_t most, ct_rows *rows)
{
    struct ct_model *model = death->diagnosis->model;
    const struct ct_track *track = ct_find_track(&model->catalog, name, "all");
    int64_t time_ns = death->sample->time_ns;
    int64_t from_ns = CT_MAX(time_ns - EVIDENCE_NS, ct_run_at(&model->catalog, time_ns)->start_ns);
    /* A line gets the time at which it is read, which can be a poll later. */
    if (track && ct_may_quote(death->diagnosis, track->def))
        ct_query_latest(model, track, time_ns + 200 * CT_MS, most, rows);
    size_t kept = 0;
    ct_each(row, rows) {
        if (row->sample.text && row->sample.time_ns >= from_ns)
            rows->at[kept++] = *row;
        else
            free((char *)row->sample.text);
    }
    rows->count = kept;
}

/* The kernel's latest line that holds some text, for the caller to free; or NULL. */
static char *kernel_line(const struct death *death, const char *part)
{
    ct_rows rows = { 0 };
    char *line = NULL;
    read_latest(death, "log.kernel", LINES_SEARCHED, &rows);
    ct_each(row, &rows)
        if (strstr(row->sample.text, part))
            ct_replace(&line, row->sample.text);
    ct_rows_free(&rows);
    return line;
}

/* A failed page fault explains only the signals that one can cause. */
static void tell_place(const struct death *death)
{
    ct_rows rows = { 0 };
    const char *delivery = NULL, *fault = NULL;
    read_latest(death, CT_FAULT, LINES_SEARCHED, &rows);
    ct_each(row, &rows)
        if (row->sample.field[CT_FAULT_PID] == death->sample->tid)
            *(row->sample.field[CT_FAULT_IS_DELIVERY] ? &delivery : &fault) = row->sample.text;
    const char *stack =
        fault && (death->signal == SIGSEGV || death->signal == SIGBUS) ? fault : delivery;
    char *line = stack ? NULL : kernel_line(death, ct_show("[%u]", death->sample->tid).text);
    if (line && (strstr(line, "segfault at") || strstr(line, "traps: ")))
        fprintf(death->out, CT_FINDING_BREAK "the kernel said: %.200s", line);
    if (stack)
        fprintf(death->out, CT_FINDING_BREAK "%s", stack);
    else if (ct_find_track(&death->diagnosis->model->catalog, CT_FAULT, "all"))
        fputs(CT_FINDING_BREAK "the backtrace is unknown", death->out);
    else
        fputs(CT_FINDING_BREAK "for the thread and backtrace, run it again with -s backtrace",
              death->out);
    free(line);
    ct_rows_free(&rows);
}

/* The last samples of a watch on a process that has gone are gaps. */
static bool last_known(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                       struct ct_point *point)
{
    int64_t start_ns = ct_run_at(&model->catalog, time_ns)->start_ns;
    for (int i = 0; i < 8 && ct_query_point(model, track, time_ns, point); i++) {
        if (point->quality != CT_MISSING)
            return point->time_ns >= start_ns;
        time_ns = point->time_ns - 1;
    }
    return false;
}

static void tell_watches(const struct death *death)
{
    struct ct_model *model = death->diagnosis->model;
    size_t count = 0;
    ct_each(it, &model->catalog.tracks) {
        const struct ct_track *track = *it;
        const struct ct_signal *signal = track->signal;
        struct ct_point point;
        if (!ct_is_of_program(signal) || signal->kind > CT_STATE ||
            !ct_may_quote(death->diagnosis, track->def) ||
            !last_known(model, track, death->sample->time_ns, &point) || count++ >= MOST_WATCHES)
            continue;
        char *title = ct_track_title(track);
        fprintf(death->out, "%s%s = %s%s", count == 1 ? CT_FINDING_BREAK "last values: " : ", ",
                title, signal->kind == CT_COUNTER ? "+" : "",
                ct_show_value(track->def, ct_number_of(signal->type, point.value)).text);
        free(title);
    }
    if (count > MOST_WATCHES)
        fprintf(death->out, " and %zu more", count - MOST_WATCHES);
}

static void tell_output(const struct death *death)
{
    ct_rows rows = { 0 };
    read_latest(death, "log.output", OUTPUT_LINES, &rows);
    ct_each(row, &rows)
        fprintf(death->out, CT_FINDING_BREAK "%s: %.200s",
                row == &ct_last(&rows) ? "last output" : "output", row->sample.text);
    ct_rows_free(&rows);
}

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS || signal == SIGXCPU ||
           signal == SIGXFSZ;
}

static bool wants(const struct ct_track *track)
{
    return ct_streq(track->signal->name, CT_DEATH);
}

/* Being asked to end is no crash, and parents kill their children as a matter of course. */
static void take(struct ct_diagnosis *diagnosis, struct ct_notebook *unused,
                 const struct ct_row *row)
{
    (void)unused;
    const struct ct_sample *sample = &row->sample;
    struct death death = { diagnosis, sample, .signal = (int)sample->field[CT_DEATH_SIGNAL] };
    bool is_killed = death.signal == SIGKILL;
    if (!sample->text || (!is_killed && !is_fault(death.signal)))
        return;
    bool is_workload =
        (pid_t)sample->tid == ct_run_at(&diagnosis->model->catalog, sample->time_ns)->pid;
    char *oom_line =
        is_killed ? kernel_line(&death, ct_show("Killed process %u (", sample->tid).text) : NULL;
    bool is_oom = oom_line || (is_killed && sample->field[CT_DEATH_OOM_KILLS] > 0);
    if (is_killed && !is_oom && !is_workload)
        return;
    struct ct_draft draft;
    death.out = ct_draft_begin(&draft);
    fprintf(death.out, "%s%s", is_oom ? "out of memory: " : "", sample->text);
    if (oom_line)
        fprintf(death.out, CT_FINDING_BREAK "the kernel said: %.200s", oom_line);
    else if (is_oom)
        fputs(CT_FINDING_BREAK "the kernel's count of out-of-memory kills rose as it died",
              death.out);
    else if (!is_killed)
        tell_place(&death);
    tell_watches(&death);
    tell_output(&death);
    ct_draft_file(&draft, diagnosis, "crash", sample->time_ns);
    free(oom_line);
}

const struct ct_detective ct_crash_detective = { 1, wants, .take = take };
