#include "cli/comparison_output.h"

#include "cli/results.h"
#include "report/change_format.h"

bool ct_comparison_output_init(struct ct_comparison_output *output,
                               const struct ct_settings *settings, struct ct_error *err)
{
    *output = (struct ct_comparison_output){ .options.lists_all_rows = settings->lists_all_rows };
    ct_each(text, &settings->fail_above)
        if (!ct_gate_parse(ct_push(&output->gates, (struct ct_gate){}), *text, err))
            return false;
    return ct_report_format_find(settings->format, &output->options.format, err);
}

void ct_comparison_output_fini(struct ct_comparison_output *output)
{
    ct_each(gate, &output->gates)
        free(gate->glob);
    ct_vec_free(&output->gates);
}

bool ct_comparison_output_check_gates(const struct ct_comparison_output *output,
                                      const struct ct_comparison *comparison, struct ct_error *err)
{
    ct_changes selected = {};
    bool ok = true;
    ct_each(gate, &output->gates)
        ok = ok && ct_gate_select(gate, comparison, &selected, err);
    ct_vec_free(&selected);
    return ok;
}

/* Returns whether the change fails the gate. */
static bool report_ruling(const struct ct_gate *gate, const struct ct_change *change)
{
    char *title = ct_format_account_title(change->account);
    enum ct_ruling ruling = ct_gate_judge(gate, change);
    if (ruling == CT_GATE_UNKNOWN)
        ct_remark("%s is not known on both sides, and was not checked", title);
    else if (ruling != CT_GATE_PASSED)
        ct_remark("%s went from %s to %s (%s by %s), beyond the limit of %g%%%s", title,
                  ct_format_change_value(change, 0).text, ct_format_change_value(change, 1).text,
                  ct_format_change_percent(change).text, ct_get_measure_name(change),
                  gate->limit_percent,
                  ruling == CT_GATE_NOISE ? ", but within the noise; more runs would tell" : "");
    free(title);
    return ruling == CT_GATE_FAILED;
}

/* A command that fails early uses less of everything, and would pass any limit. */
static bool report_new_failure(const struct ct_comparison *comparison)
{
    const struct ct_run *a = ct_side_find_failure(&comparison->sides[0]);
    const struct ct_run *b = ct_side_find_failure(&comparison->sides[1]);
    if (comparison->is_one_run || !b || (a && a->exit_status == b->exit_status))
        return false;
    ct_remark("B failed with %s and A did not, so it passes no limit",
              ct_format_exit_status(b).text);
    return true;
}

int ct_comparison_output_print(const struct ct_comparison_output *output,
                               const struct ct_comparison *comparison)
{
    struct ct_error err;
    ct_diff_print(stdout, comparison, &output->options);
    if (!ct_results_close_path(stdout, 0, NULL, &err))
        return ct_complain(&err);
    int status = output->gates.count && report_new_failure(comparison) ? CT_EXIT_MISSED : 0;
    ct_each(gate, &output->gates) {
        ct_changes selected = {};
        bool is_selected = ct_gate_select(gate, comparison, &selected, &err);
        for (size_t i = 0; is_selected && i < selected.count; i++)
            if (report_ruling(gate, selected.at[i]))
                status = CT_EXIT_MISSED;
        ct_vec_free(&selected);
        if (!is_selected)
            return ct_complain(&err);
    }
    return status;
}
