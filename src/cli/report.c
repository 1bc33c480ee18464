#include "report/report.h"
#include "cli/results.h"

int ct_command_report(struct ct_invocation *invocation)
{
    const struct ct_settings *settings = &invocation->settings;
    struct ct_error err;
    struct ct_opened opened;
    enum ct_report_format format;
    if (invocation->operands.count != 1) {
        ct_reject(&err, "as in `countertop report run.ctr` or `countertop report run.ctr@1s..2s`",
                  "report takes one recording");
        return ct_complain(&err);
    }
    if (!ct_report_format_find(settings->format, &format, &err) ||
        !ct_open_range(&opened, invocation->operands.at[0], settings, false, &err))
        return ct_complain(&err);
    struct ct_model *model = opened.recording->model;
    if (!model->diagnosis)
        ct_diagnose_recording(model, &(struct ct_brief){ 0 }, opened.range, &err);
    FILE *out = ct_results_open(invocation, &err);
    if (out)
        ct_report_print(out, model, opened.range, format);
    bool ok = out && ct_results_close(out, 0, settings, &err);
    /* Only the goals that this command was given decide its status. */
    int status = settings->goals.count && !ct_goals_are_met(model) ? CT_EXIT_MISSED : 0;
    ct_recording_close(opened.recording);
    return ok ? status : ct_complain(&err);
}
