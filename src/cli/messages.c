/* What the commands say on standard error. */
#include "base/text.h"
#include "cli/cli.h"
#include "report/report.h"

int ct_complain(const struct ct_error *err)
{
    if (!*err->cause)
        return CT_EXIT_ERROR;
    fputs("countertop: ", stderr);
    ct_text_print(stderr, err->cause);
    if (*err->remedy) {
        fputs("\n  ", stderr);
        ct_text_print(stderr, err->remedy);
    }
    fputc('\n', stderr);
    return CT_EXIT_ERROR;
}

int ct_complain_of_slip(const struct ct_slip *slip)
{
    struct ct_error cause = slip->problem;
    if (!slip->rule)
        return ct_complain(&slip->problem);
    *cause.remedy = '\0';
    ct_complain(&cause);
    char *before = ct_strndup(slip->rule, slip->at);
    fputs("  ", stderr);
    ct_text_print(stderr, slip->rule);
    fprintf(stderr, "\n  %*s^ ", ct_text_width(before), "");
    ct_text_print(stderr, slip->problem.remedy);
    fputc('\n', stderr);
    free(before);
    return CT_EXIT_ERROR;
}

void ct_remark(const char *format, ...)
{
    char line[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    fputs("countertop: ", stderr);
    ct_text_print(stderr, line);
    fputc('\n', stderr);
}

void ct_warn_of_damage(const char *operand, const struct ct_model *model)
{
    ct_each(status, &model->catalog.statuses)
        if (ct_status_is_damage(status))
            ct_remark("%s: %s", operand, status->cause);
}

int ct_tell_missed_goals(const struct ct_model *model)
{
    int status = 0;
    for (size_t i = 0; i < ct_goal_count(model); i++) {
        struct ct_standing standing = ct_goal_standing(model, i);
        if (standing.is_met)
            continue;
        if (standing.slip.rule) {
            ct_error_within(&standing.slip.problem, "goal not met");
            ct_complain_of_slip(&standing.slip);
        } else {
            ct_remark("goal %s: %s%s%s", ct_standing_word(&standing), standing.rule,
                      *standing.text ? ": " : "", standing.text);
        }
        status = CT_EXIT_MISSED;
    }
    return status;
}
