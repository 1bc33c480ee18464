#include "report/run_set.h"

#include <signal.h>

void ct_side_add(ct_side *side, struct ct_model *model, struct ct_range range)
{
    size_t before = side->count;
    for (size_t i = 0; i < model->catalog.runs.count; i++) {
        struct ct_range run = ct_model_run_range(model, i);
        struct ct_range part = { CT_MAX(run.from_ns, range.from_ns),
                                 CT_MIN(run.to_ns, range.to_ns) };
        if (part.from_ns < part.to_ns)
            ct_push(side, (struct ct_stretch){ model, part });
    }
    if (side->count == before)
        ct_push(side, (struct ct_stretch){ model, range });
}

const struct ct_run *ct_stretch_run(const struct ct_stretch *stretch)
{
    return ct_run_at(&stretch->model->catalog, stretch->range.from_ns);
}

static bool covers_run_end(const struct ct_stretch *stretch)
{
    const struct ct_model *model = stretch->model;
    const struct ct_run *run = ct_stretch_run(stretch);
    size_t index = model->catalog.runs.count ? (size_t)(run - model->catalog.runs.at) : 0;
    return stretch->range.to_ns >= ct_model_run_range(model, index).to_ns;
}

static bool covers_whole_run(const struct ct_stretch *stretch)
{
    return stretch->range.from_ns <= ct_stretch_run(stretch)->start_ns && covers_run_end(stretch);
}

const struct ct_run *ct_side_find_failure(const ct_side *side)
{
    ct_each(stretch, side) {
        const struct ct_run *run = ct_stretch_run(stretch);
        /* These signals are how a user or a script stops a server. */
        bool was_stopped = run->is_partial || run->exit_status == 128 + SIGINT ||
                           run->exit_status == 128 + SIGTERM;
        if (run->exited && run->exit_status && !was_stopped && covers_run_end(stretch))
            return run;
    }
    return NULL;
}

struct ct_shown ct_format_exit_status(const struct ct_run *run)
{
    const char *signal = run->exit_status > 128 ? sigabbrev_np(run->exit_status - 128) : NULL;
    return ct_show("exit status %d%s", run->exit_status,
                   signal ? ct_show(" (SIG%s)", signal).text : "");
}

bool ct_stretch_is_complete(const struct ct_stretch *stretch)
{
    const struct ct_run *run = ct_stretch_run(stretch);
    bool is_import = !stretch->model->catalog.runs.count;
    bool was_killed = run->exit_status > 128;
    return covers_whole_run(stretch) &&
           (is_import || (run->exited && !was_killed && !run->is_partial));
}

int64_t ct_stretch_duration_ns(const struct ct_stretch *stretch)
{
    int64_t elapsed_ns = ct_stretch_run(stretch)->elapsed_ns;
    return elapsed_ns && covers_whole_run(stretch) ? elapsed_ns
                                                   : ct_range_length_ns(stretch->range);
}
