/* How a goal stands at the end: whether it is met, by how much, and when it was not. */
#include "model/rules/inquiry.h"

#include "base/text.h"

#include <math.h>

static CT_PRINTF(2, 3) void say(struct ct_standing *standing, const char *format, ...)
{
    size_t length = strlen(standing->text);
    va_list args;
    va_start(args, format);
    vsnprintf(standing->text + length, sizeof standing->text - length, format, args);
    va_end(args);
}

/* The worst of the cases, from their statistics over the whole run. */
struct overall {
    struct ct_evaluation result;
    const struct ct_case *in;
};

static struct overall judge_overall(const struct ct_sentry *sentry)
{
    const struct ct_rule *rule = &sentry->rule;
    size_t count = rule->formula.operands.count;
    ct_number *values = ct_calloc(count, sizeof *values);
    struct overall worst = { .result.value = NAN };
    ct_each(in, &sentry->judge.cases) {
        for (size_t i = 0; i < count; i++)
            values[i] = ct_meter_overall(&sentry->diagnosis->meters, in->meters[i]);
        struct ct_evaluation result = ct_formula_step(&rule->formula, values, NULL);
        if (!isnan(result.value) && (!worst.in || ct_is_worse(rule, result, worst.result)))
            worst = (struct overall){ result, in };
    }
    free(values);
    return worst;
}

/* Every operand must have been heard from, though the others may settle the matter without it. */
static const struct ct_operand *find_unheard(const struct ct_sentry *sentry, bool *is_estimate)
{
    const struct ct_formula *formula = &sentry->rule.formula;
    int leaning = sentry->rule.shape.is_threshold ? sentry->rule.shape.leaning : 0;
    for (size_t i = 0; i < formula->operands.count; i++) {
        bool is_heard = false;
        ct_each(in, &sentry->judge.cases) {
            const struct ct_meter *meter = in->meters[i];
            is_heard |= ct_meter_has_data(&sentry->diagnosis->meters, meter) ||
                        (meter->def->signal.kind == CT_EVENT &&
                         (meter->is_running || meter->aspect == CT_MATCHES));
            if (!*is_estimate)
                *is_estimate = ct_meter_is_estimate(&sentry->diagnosis->meters, meter, leaning);
        }
        if (!is_heard)
            return &formula->operands.at[i];
    }
    return NULL;
}

static struct ct_shown show_side(const struct ct_sentry *sentry, ct_number value)
{
    bool has_unit = sentry->rule.formula.operands.count == 1 &&
                    sentry->rule.formula.steps.count <= 4 &&
                    (sentry->rule.shape.is_threshold || !sentry->rule.shape.leaning);
    return has_unit ? ct_show_metered(sentry->judge.cases.at[0].meters[0], value)
                    : ct_show_amount((double)value, NULL, false);
}

static void say_margin(struct ct_standing *standing, const struct ct_sentry *sentry,
                       const struct ct_track *like, bool is_worst)
{
    ct_number margin = standing->value - standing->limit;
    say(standing, "%s%s%s%s%s", standing->is_estimate ? "~" : "",
        show_side(sentry, standing->value).text, is_worst ? " at worst" : "", like ? " on " : "",
        like ? like->instance : "");
    if (margin == 0 || !sentry->rule.shape.leaning)
        return;
    say(standing, ", %s %s", show_side(sentry, fabsl(margin)).text, margin > 0 ? "over" : "under");
    if (standing->limit != 0 && !standing->is_met && !strchr(standing->text, '%'))
        say(standing, " (%s)",
            ct_show_amount((double)fabsl(100 * margin / standing->limit), "%", false).text);
}

static void say_when(struct ct_standing *standing, const struct ct_sentry *sentry)
{
    say(standing, "%sout of bounds %s %s", *standing->text ? ", " : "",
        standing->missed_ns ? "from" : "at", ct_show_clock(standing->first_ns, 3).text);
    if (sentry->misses > 1)
        say(standing, ", %llu times", (unsigned long long)sentry->misses);
    if (standing->missed_ns)
        say(standing, " for %s%s", ct_show_duration(standing->missed_ns).text,
            sentry->misses > 1 ? " in all" : "");
}

/* A state that was never entered has no label, so a label that is not there may be no mistake. */
static void say_doubts(struct ct_standing *standing, const struct ct_sentry *sentry)
{
    ct_each(operand, &sentry->rule.formula.operands) {
        if (operand->aspect != CT_IS)
            continue;
        struct ct_nearest nearest = { .typed = operand->text };
        ct_each(label, &ct_find_def(&sentry->diagnosis->model->catalog, operand->name)->labels)
            ct_nearest_offer(&nearest, label->text);
        if (!*nearest.best || nearest.distance)
            say(standing, "%s%s has had no label `%s`%s%s", *standing->text ? CT_FINDING_BREAK : "",
                operand->name, operand->text, *nearest.best ? ": " : "",
                ct_nearest_remedy(&nearest, ""));
    }
}

static bool check_known(struct ct_standing *standing, const struct ct_sentry *sentry)
{
    struct ct_slip *slip = &standing->slip;
    const struct ct_operand *unheard = find_unheard(sentry, &standing->is_estimate);
    if (!ct_rule_check(&sentry->rule, &sentry->diagnosis->model->catalog, &slip->at,
                       &slip->problem)) {
        slip->rule = sentry->rule.text;
        say(standing, "%s: %s", slip->problem.cause, slip->problem.remedy);
    } else if (!sentry->judge.cases.count) {
        say(standing, "its signals have no instance in common");
    } else if (unheard) {
        say(standing, "nothing is known of %s", unheard->name);
    }
    return !*standing->text;
}

struct ct_standing ct_goal_standing(const struct ct_model *model, size_t index)
{
    const struct ct_sentry *sentry = model->diagnosis->sentries.at[index];
    const struct ct_judge *judge = &sentry->judge;
    struct ct_standing standing = { sentry->rule.title, .value = NAN, .limit = NAN,
                                    .first_ns = CT_FOREVER };
    if (!check_known(&standing, sentry))
        return standing;
    /* A run that is shorter than a window is judged as one. */
    bool is_whole = ct_goal_is_overall(&sentry->rule) || !judge->was_known;
    struct overall whole = is_whole ? judge_overall(sentry) : (struct overall){ 0 };
    if (is_whole && !whole.in) {
        say(&standing, "it never had a value");
        return standing;
    }
    standing.is_known = true;
    standing.is_met = is_whole ? whole.result.value != 0 : !sentry->misses;
    if (sentry->rule.shape.is_comparison) {
        standing.value = is_whole ? whole.result.left : judge->worst.left;
        standing.limit = is_whole ? whole.result.right : judge->worst.right;
        say_margin(&standing, sentry, is_whole ? whole.in->like : judge->worst_like, !is_whole);
    }
    if (!standing.is_met && (sentry->misses || !whole.in)) {
        standing.first_ns = CT_MAX(sentry->first_ns, 0);
        standing.missed_ns = sentry->missed_ns;
        ct_each(in, &judge->cases)
            if (in->is_raised)
                standing.missed_ns +=
                    judge->meters->batch.to_ns - in->since_ns + in->meters[0]->window_ns / 2;
    } else if (!standing.is_met) {
        /* No window has closed on it yet. */
        standing.first_ns = ct_goal_find_breach(sentry, whole.in, judge->meters->batch.to_ns);
    }
    if (standing.first_ns != CT_FOREVER)
        say_when(&standing, sentry);
    say_doubts(&standing, sentry);
    return standing;
}

size_t ct_goal_count(const struct ct_model *model)
{
    return model->diagnosis ? model->diagnosis->goals : 0;
}

bool ct_goals_are_met(const struct ct_model *model)
{
    for (size_t i = 0; i < ct_goal_count(model); i++)
        if (!ct_goal_standing(model, i).is_met)
            return false;
    return true;
}
