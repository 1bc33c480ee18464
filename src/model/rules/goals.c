/*
 * A goal made only of statistics, such as p99(func.step) < 2ms, is judged over the whole run, and
 * its windows merely tell when it was out of bounds. Any other goal must hold all the time.
 */
#include "model/rules/inquiry.h"

/* A goal that keeps crossing its limit makes a finding this often. */
#define HOLD_OFF_NS (5 * CT_SECOND)

bool ct_goal_is_overall(const struct ct_rule *rule)
{
    ct_each(operand, &rule->formula.operands)
        if (!operand->statistic && operand->aspect != CT_TOTAL)
            return false;
    return !rule->over_ns && !rule->for_ns && !rule->formula.edges;
}

static void tell_miss(struct ct_sentry *sentry, const struct ct_alarm *alarm, bool is_drop)
{
    struct ct_diagnosis *diagnosis = sentry->diagnosis;
    const struct ct_rule *rule = &sentry->rule;
    const struct ct_meter *meter = alarm->in->meters[0];
    const struct ct_operand *operand = rule->formula.operands.at;
    struct ct_onset change = ct_onset_find(diagnosis->model, meter, alarm->in->since_ns);
    struct ct_error ignored;
    struct ct_draft draft;
    FILE *out = ct_draft_begin(&draft);
    if (is_drop && rule->shape.is_threshold && change.to < change.from &&
        ct_may_quote(diagnosis, meter->def)) {
        fprintf(out, "%.*s fell from %s to %s" CT_FINDING_BREAK "the goal is %s",
                (int)(operand->to - operand->from), rule->text + operand->from,
                ct_show_metered(meter, change.from).text, ct_show_metered(meter, change.to).text,
                rule->title);
    } else {
        fprintf(out, "%s %s", rule->title,
                alarm->in->has_held ? "stopped holding" : "did not hold");
        ct_alarm_describe(alarm, out);
    }
    if (alarm->in->has_held)
        ct_onset_describe(diagnosis, &change, meter->def, out);
    if (is_drop && diagnosis->stages.count && ct_pipeline_check(diagnosis, &ignored)) {
        fputs(CT_FINDING_BREAK, out);
        ct_pipeline_describe(diagnosis, change.after, out);
    }
    ct_draft_file(&draft, diagnosis, is_drop ? "drop" : "goal",
                  is_drop && meter->window_ns ? change.after.from_ns : alarm->in->since_ns);
}

int64_t ct_goal_find_breach(const struct ct_sentry *sentry, const struct ct_case *in,
                            int64_t end_ns)
{
    const struct ct_rule *rule = &sentry->rule;
    const struct ct_meter *windowed = in->meters[0];
    if (!rule->shape.is_threshold ||
        windowed->statistic != (rule->shape.leaning > 0 ? CT_LOWEST : CT_HIGHEST))
        return CT_FOREVER;
    int64_t from_ns = CT_MAX(end_ns - windowed->window_ns, sentry->diagnosis->meters.start_ns);
    struct ct_meters meters = { sentry->diagnosis->model, from_ns, .batch = { from_ns, from_ns } };
    struct ct_operand each = *rule->formula.operands.at;
    each.statistic = CT_EACH;
    struct ct_meter *meter = ct_meters_find(&meters, &each, NULL, 0, false);
    for (size_t i = 0; ct_meter_track(windowed, i); i++)
        ct_meters_tap(&meters, meter, ct_meter_track(windowed, i));
    ct_meters_advance(&meters, end_ns);
    int64_t breach_ns = CT_FOREVER;
    ct_each(level, &meter->levels)
        if (breach_ns == CT_FOREVER && ct_formula_evaluate(&rule->formula, &level->value) == 0)
            breach_ns = level->time_ns;
    ct_meters_fini(&meters);
    return breach_ns;
}

void ct_goal_missed(const struct ct_alarm *alarm)
{
    struct ct_sentry *sentry = ct_sentry_of(alarm);
    const struct ct_case *in = alarm->in;
    bool is_drop = in->has_held && sentry->rule.shape.leaning > 0;
    sentry->misses++;
    /* What is new in a window is its second half. */
    int64_t lag_ns = in->meters[0]->window_ns / (in->has_held ? 2 : 1);
    if (in->since_ns - lag_ns < sentry->first_ns) {
        int64_t breach_ns = ct_goal_find_breach(sentry, in, in->since_ns);
        sentry->first_ns =
            CT_MIN(sentry->first_ns, breach_ns == CT_FOREVER ? in->since_ns - lag_ns : breach_ns);
    }
    if (sentry->diagnosis->is_silent || llabs(alarm->time_ns - sentry->told_ns) < HOLD_OFF_NS ||
        (!is_drop && ct_goal_is_overall(&sentry->rule)))
        return;
    sentry->told_ns = alarm->time_ns;
    tell_miss(sentry, alarm, is_drop);
}

void ct_goal_regained(const struct ct_alarm *alarm)
{
    ct_sentry_of(alarm)->missed_ns += alarm->time_ns - alarm->in->since_ns;
}
