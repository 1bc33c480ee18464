/* Opening a RANGE operand. */
#include "cli/cli.h"

/* What a rule names is kept, whatever --only says. */
static struct ct_recording *open_recording(const char *path, const struct ct_settings *settings,
                                           bool lazily, struct ct_error *err)
{
    struct ct_brief brief = ct_settings_brief(settings);
    struct ct_reading_options options = { .formulas = settings->formulas,
                                          .lazily = lazily,
                                          .history_bytes = (size_t)settings->history_bytes };
    ct_each(glob, &settings->only)
        ct_strings_add(&options.only, *glob);
    if (settings->only.count)
        ct_brief_name_signals(&brief, &options.only);
    struct ct_recording *recording = ct_recording_open(path, &options, err);
    ct_strings_free(&options.only);
    return recording;
}

static bool diagnose(const struct ct_opened *opened, const struct ct_settings *settings,
                     struct ct_error *err)
{
    struct ct_model *model = opened->recording->model;
    struct ct_brief brief = ct_settings_brief(settings);
    struct ct_slip slip;
    if (ct_brief_is_empty(&brief))
        return true;
    if (!ct_diagnose_recording(model, &brief, opened->range, err))
        return false;
    if (ct_diagnosis_check(model->diagnosis, &slip))
        return true;
    /* Here, since the rule's text goes with the recording. */
    ct_complain_of_slip(&slip);
    *err = (struct ct_error){ .bad_input = true };
    return false;
}

bool ct_open_range(struct ct_opened *opened, const char *operand,
                   const struct ct_settings *settings, bool lazily, struct ct_error *err)
{
    char *path = ct_operand_path(operand);
    const char *rest = operand + strlen(path);
    *opened = (struct ct_opened){ open_recording(path, settings, lazily, err),
                                  .selector = *rest ? rest + 1 : NULL };
    bool ok =
        opened->recording &&
        ct_focus_set(&opened->recording->model->focus, &settings->areas, settings->cpus, err) &&
        (ct_model_find_range(opened->recording->model, ct_or(opened->selector, ""), &opened->range,
                             err) ||
         ct_error_within(err, "%s", path)) &&
        diagnose(opened, settings, err);
    struct ct_error warning;
    if (ok && !ct_model_check_globs(opened->recording->model, "only", &settings->only, &warning))
        ct_complain(&warning);
    if (!ok) {
        ct_recording_close(opened->recording);
        opened->recording = NULL;
    }
    free(path);
    return ok;
}
