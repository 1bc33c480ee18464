#include "model/rules/judge.h"

#include "model/figures.h"

#include <math.h>

enum {
    MOST_OPERANDS = 1024, /* a formula has no more steps than this */
};

void ct_judge_fini(struct ct_judge *judge)
{
    ct_each(in, &judge->cases) {
        free(in->meters);
        free(in->values);
    }
    ct_vec_free(&judge->cases);
    ct_map_fini(&judge->bound);
}

/* ---- Binding ---- */

/* The one track that an operand means, whatever other tracks there may come to be; or NULL. */
static const struct ct_track *fixed_track(const struct ct_catalog *catalog,
                                          const struct ct_operand *operand)
{
    return ct_find_track(catalog, operand->name, ct_or(operand->instance, "all"));
}

static bool picks(const struct ct_operand *operand, const struct ct_track *track)
{
    return !operand->instance || ct_instance_matches(track, operand->instance);
}

/* Spans and events of several instances are pooled. Other signals take the case's own instance. */
static bool bind_case(struct ct_judge *judge, const struct ct_track *like)
{
    const struct ct_catalog *catalog = &judge->meters->model->catalog;
    const struct ct_formula *formula = &judge->rule->formula;
    size_t count = formula->operands.count;
    const struct ct_track *tracks[MOST_OPERANDS];
    for (size_t i = 0; i < count; i++) {
        const struct ct_operand *operand = &formula->operands.at[i];
        const struct ct_def *def = ct_find_def(catalog, operand->name);
        tracks[i] = fixed_track(catalog, operand);
        if (tracks[i] || ct_is_counted(&def->signal))
            continue;
        tracks[i] = like ? ct_find_instance(catalog, def, like->instance) : NULL;
        if (!tracks[i] || !picks(operand, tracks[i]))
            return false;
    }
    struct ct_case *in = ct_push(&judge->cases, (struct ct_case){ like, .since_ns = CT_FOREVER });
    in->meters = ct_calloc(count, sizeof *in->meters);
    in->values = ct_calloc(count + formula->edges, sizeof *in->values);
    in->memory = in->values + count;
    for (size_t i = 0; i < count; i++)
        in->meters[i] = ct_meters_find(judge->meters, &formula->operands.at[i], tracks[i],
                                       judge->rule->over_ns, judge->rule->kind == CT_GOAL);
    for (size_t i = 0; i < formula->edges; i++)
        in->memory[i] = NAN;
    return true;
}

static void fill_pools(struct ct_judge *judge, uint64_t since_revision)
{
    const struct ct_formula *formula = &judge->rule->formula;
    for (size_t i = 0; i < formula->operands.count; i++) {
        const struct ct_operand *operand = &formula->operands.at[i];
        struct ct_meter *meter = judge->cases.at[0].meters[i];
        if (!ct_is_counted(&meter->def->signal) ||
            fixed_track(&judge->meters->model->catalog, operand))
            continue;
        ct_each(track, &meter->def->tracks)
            if ((*track)->revision > since_revision && picks(operand, *track))
                ct_meters_tap(judge->meters, meter, *track);
    }
}

void ct_judge_bind(struct ct_judge *judge)
{
    const struct ct_catalog *catalog = &judge->meters->model->catalog;
    if (judge->is_settled || judge->revision == catalog->revision)
        return;
    uint64_t since_revision = judge->cases.count ? judge->revision : 0;
    judge->revision = catalog->revision;
    const struct ct_def *varying = NULL;
    bool is_fixed = true;
    ct_each(operand, &judge->rule->formula.operands) {
        const struct ct_def *def = ct_find_def(catalog, operand->name);
        if (!def || !def->tracks.count)
            return;
        if (fixed_track(catalog, operand))
            continue;
        is_fixed = false;
        varying = varying || ct_is_counted(&def->signal) ? varying : def;
    }
    if (varying) {
        ct_each(track, &varying->tracks)
            if (!ct_map_get(&judge->bound, (*track)->id) && bind_case(judge, *track))
                ct_map_put(&judge->bound, (*track)->id, 1);
    } else if (!judge->cases.count) {
        bind_case(judge, NULL);
    }
    if (judge->cases.count)
        fill_pools(judge, since_revision);
    judge->is_settled = is_fixed;
}

/* ---- Judging ---- */

static bool is_alarming(const struct ct_rule *rule, ct_number truth)
{
    return !isnan(truth) && (truth != 0) == (rule->kind == CT_TRIGGER);
}

bool ct_is_worse(const struct ct_rule *rule, struct ct_evaluation a, struct ct_evaluation b)
{
    int leaning = rule->shape.leaning;
    return leaning ? leaning * (a.left - a.right) < leaning * (b.left - b.right)
                   : a.value < b.value;
}

static void note_worst(struct ct_judge *judge, const struct ct_case *in, struct ct_evaluation now)
{
    if (isnan(now.value) || (judge->was_known && !ct_is_worse(judge->rule, now, judge->worst)))
        return;
    judge->worst = now;
    judge->worst_like = in->like;
    judge->was_known = true;
}

static void raise_if_due(struct ct_judge *judge, struct ct_case *in, int64_t time_ns,
                         const struct ct_row *pulse)
{
    if (in->is_raised || time_ns - in->since_ns < judge->rule->for_ns)
        return;
    in->is_raised = true;
    if (judge->raised)
        judge->raised(&(struct ct_alarm){ judge, in, in->since_ns + judge->rule->for_ns, pulse });
}

static void evaluate(struct ct_judge *judge, struct ct_case *in, int64_t time_ns,
                     const struct ct_row *pulse)
{
    in->now = ct_formula_step(&judge->rule->formula, in->values, in->memory);
    note_worst(judge, in, in->now);
    if (is_alarming(judge->rule, in->now.value)) {
        in->since_ns = CT_MIN(in->since_ns, time_ns);
        raise_if_due(judge, in, time_ns, pulse);
        return;
    }
    if (in->is_raised && judge->cleared)
        judge->cleared(&(struct ct_alarm){ judge, in, time_ns, pulse });
    in->has_held |= !isnan(in->now.value);
    in->since_ns = CT_FOREVER;
    in->is_raised = false;
}

/* Most rules are one signal against a limit that it keeps to, and then its extremes are enough. */
static bool stays_clear(struct ct_judge *judge, struct ct_case *in)
{
    const struct ct_rule *rule = judge->rule;
    const struct ct_meter *meter = in->meters[0];
    if (!rule->shape.is_threshold || in->since_ns != CT_FOREVER)
        return false;
    if (meter->low > meter->high)
        return true;
    bool fears_high = (rule->shape.leaning > 0) == (rule->kind == CT_TRIGGER);
    struct ct_evaluation nearest =
        ct_formula_step(&rule->formula, fears_high ? &meter->high : &meter->low, NULL);
    if (is_alarming(rule, nearest.value))
        return false;
    note_worst(judge, in, nearest);
    return in->has_held = true;
}

static int64_t next_time(const struct ct_case *in, const size_t *next, size_t count)
{
    int64_t time_ns = CT_FOREVER;
    for (size_t i = 0; i < count; i++)
        if (next[i] < in->meters[i]->levels.count)
            time_ns = CT_MIN(time_ns, in->meters[i]->levels.at[next[i]].time_ns);
    return time_ns;
}

/* Takes at most one level of each operand, so that none is skipped when times are equal. */
static void step_to(struct ct_judge *judge, struct ct_case *in, size_t *next, int64_t time_ns)
{
    const struct ct_formula *formula = &judge->rule->formula;
    const struct ct_row *pulse = NULL;
    raise_if_due(judge, in, time_ns, NULL);
    size_t pulsing[MOST_OPERANDS], pulses = 0;
    for (size_t i = 0; i < formula->operands.count; i++) {
        const struct ct_meter *meter = in->meters[i];
        if (next[i] == meter->levels.count || meter->levels.at[next[i]].time_ns != time_ns)
            continue;
        const struct ct_level *level = &meter->levels.at[next[i]++];
        in->values[i] = level->value;
        if (level->pulse) {
            pulse = level->pulse;
            pulsing[pulses++] = i;
        }
    }
    evaluate(judge, in, time_ns, pulse);
    if (!pulse && !formula->edges)
        return;
    while (pulses--)
        in->values[pulsing[pulses]] = in->meters[pulsing[pulses]]->rest;
    evaluate(judge, in, time_ns, NULL);
}

void ct_judge_advance(struct ct_judge *judge)
{
    size_t count = judge->rule->formula.operands.count, next[MOST_OPERANDS];
    ct_each(in, &judge->cases) {
        if (stays_clear(judge, in))
            continue;
        for (size_t i = 0; i < count; i++) {
            in->values[i] = in->meters[i]->before;
            next[i] = 0;
        }
        /* A log that has no lines yet holds none that match. */
        if (!judge->was_known)
            evaluate(judge, in, CT_MAX(judge->meters->batch.from_ns, 0), NULL);
        for (int64_t time_ns; (time_ns = next_time(in, next, count)) != CT_FOREVER;)
            step_to(judge, in, next, time_ns);
        raise_if_due(judge, in, judge->meters->batch.to_ns, NULL);
    }
}

/* ---- Words ---- */

struct ct_shown ct_show_metered(const struct ct_meter *meter, ct_number value)
{
    const struct ct_signal *signal = &meter->def->signal;
    bool is_counted = ct_is_counted(signal);
    if (meter->unit)
        return ct_show_amount((double)value, meter->unit, false);
    if (meter->aspect == CT_RATE || meter->aspect == CT_DELTA || meter->aspect == CT_OPEN)
        return ct_show_amount((double)value, is_counted ? NULL : signal->unit,
                              meter->aspect == CT_RATE);
    return signal->kind == CT_SPAN ? ct_show_amount((double)value, "ns", false)
                                   : ct_show_value(meter->def, value);
}

char *ct_case_describe(const struct ct_rule *rule, const struct ct_case *in,
                       const ct_number *values)
{
    char *text = ct_strdup("");
    for (size_t i = 0; i < rule->formula.operands.count; i++) {
        const struct ct_operand *operand = &rule->formula.operands.at[i];
        const struct ct_meter *meter = in->meters[i];
        if (meter->aspect >= CT_IS)
            continue;
        char *longer = ct_format("%s%s%.*s was %s", text, *text ? " and " : "",
                                 (int)(operand->to - operand->from), rule->text + operand->from,
                                 ct_show_metered(meter, values[i]).text);
        free(text);
        text = longer;
    }
    char *whole = in->like ? ct_format("%s%son %s", text, *text ? " " : "", in->like->instance)
                           : ct_strdup(text);
    free(text);
    return whole;
}
