#include "report/export.h"
#include "base/text.h"
#include "cli/results.h"

#include <unistd.h>

static const struct format {
    const char *name;
    ct_exporter *write; /* NULL for a recording */
} formats[] = {
    { "csv", ct_export_csv },
    { "csv-wide", ct_export_wide_csv },
    { "log", ct_export_log },
    { "chrome", ct_export_chrome },
    { "vcd", ct_export_vcd },
    { "folded", ct_export_folded },
    { "openmetrics", ct_export_openmetrics },
    { "recording", NULL },
};

static const struct format *find_format(const struct ct_settings *settings, struct ct_error *err)
{
    bool names_recording = settings->output && ct_ends_with(settings->output, ".ctr");
    const char *name = ct_or(settings->format, names_recording ? "recording" : "csv");
    struct ct_nearest nearest = { .typed = name };
    for (const struct format *format = formats; format < formats + CT_COUNT(formats); format++) {
        if (strcasecmp(nearest.typed, format->name) == 0)
            return format;
        ct_nearest_offer(&nearest, format->name);
    }
    ct_reject(
        err,
        ct_nearest_remedy(
            &nearest, "choose csv, csv-wide, log, chrome, vcd, openmetrics, folded or recording"),
        "there is no export format `%s`", name);
    return NULL;
}

static bool cut_out(const struct ct_invocation *invocation, const struct ct_opened *opened,
                    struct ct_error *err)
{
    const struct ct_settings *settings = &invocation->settings;
    struct ct_destination to = { ct_or(settings->output, "-"), .force = settings->force };
    if (ct_streq(to.path, "-") && isatty(STDOUT_FILENO))
        return ct_reject(err, "name a file with -o", "a recording is not text for a terminal");
    return ct_results_spare_inputs(invocation, err) &&
           ct_recording_cut(opened->recording, opened->range, &to, err);
}

static bool convert(const struct ct_invocation *invocation, const struct ct_opened *opened,
                    ct_exporter *write, struct ct_error *err)
{
    if (write == ct_export_folded && !ct_folded_track(&opened->recording->model->catalog))
        return ct_reject(err, "record with --profile", "%s holds no profile%s",
                         invocation->operands.at[0],
                         invocation->settings.only.count ? " that --only keeps" : "");
    FILE *out = ct_results_open(invocation, err);
    if (!out)
        return false;
    struct ct_export export = { .sweep = { opened->recording->model, opened->range,
                                           .hides_progress = isatty(fileno(out)) },
                                .out.fd = fileno(out) };
    write(&export);
    ct_output_flush(&export.out);
    if (export.sweep.is_coarse)
        ct_remark("%s: part of it is kept only as summaries, so samples there are fewer and are "
                  "estimates; record with -o from the start to keep them all",
                  invocation->operands.at[0]);
    return ct_results_close(out, export.out.errnum, &invocation->settings, err);
}

int ct_command_export(struct ct_invocation *invocation)
{
    struct ct_error err;
    struct ct_opened opened;
    if (invocation->operands.count != 1) {
        ct_reject(&err, "as in `countertop export run.ctr --format csv -o run.csv`",
                  "export takes one recording");
        return ct_complain(&err);
    }
    const char *operand = invocation->operands.at[0];
    const struct format *format = find_format(&invocation->settings, &err);
    if (!format || !ct_open_range(&opened, operand, &invocation->settings, false, &err))
        return ct_complain(&err);
    ct_warn_of_damage(operand, opened.recording->model);
    bool ok;
    if (invocation->settings.only.count && !opened.recording->model->catalog.defs.count)
        ok = ct_reject(&err, "give it names of signals, without {INSTANCE}",
                       "--only leaves nothing to export");
    else if (format->write)
        ok = convert(invocation, &opened, format->write, &err);
    else
        ok = cut_out(invocation, &opened, &err);
    int status =
        invocation->settings.goals.count ? ct_tell_missed_goals(opened.recording->model) : 0;
    ct_recording_close(opened.recording);
    return ok ? status : ct_complain(&err);
}
