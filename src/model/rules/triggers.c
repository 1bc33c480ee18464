/* What comes of a trigger that fires, and of a heartbeat that stops. */
#include "model/rules/inquiry.h"

void ct_alarm_describe(const struct ct_alarm *alarm, FILE *out)
{
    const struct ct_sentry *sentry = ct_sentry_of(alarm);
    for (size_t i = 0; i < sentry->rule.formula.operands.count; i++)
        if (!ct_may_quote(sentry->diagnosis, alarm->in->meters[i]->def))
            return;
    char *values = ct_case_describe(&sentry->rule, alarm->in, alarm->in->values);
    if (*values)
        fprintf(out, CT_FINDING_BREAK "%s", values);
    free(values);
    const struct ct_sample *sample = alarm->pulse ? &alarm->pulse->sample : NULL;
    const struct ct_place *place =
        sample ? ct_find_place(&sentry->diagnosis->model->catalog, sample->place) : NULL;
    if (sample && sample->text)
        fprintf(out, CT_FINDING_BREAK "%.300s", sample->text);
    if (place && place->function)
        fprintf(out, CT_FINDING_BREAK "in %s", place->function);
}

void ct_trigger_fired(const struct ct_alarm *alarm)
{
    struct ct_sentry *sentry = ct_sentry_of(alarm);
    struct ct_diagnosis *diagnosis = sentry->diagnosis;
    struct ct_catalog *catalog = &diagnosis->model->catalog;
    const struct ct_rule *rule = &sentry->rule;
    /* Each instance has its turn at a batch, so a later alarm may be of an earlier time. */
    if (llabs(alarm->time_ns - sentry->told_ns) < rule->holdoff_ns)
        return;
    sentry->told_ns = alarm->time_ns;
    struct ct_draft draft;
    fputs(rule->title, ct_draft_begin(&draft));
    ct_alarm_describe(alarm, draft.out);
    if (!ct_draft_file(&draft, diagnosis, "trigger", alarm->time_ns))
        return;
    ct_push(&diagnosis->firings,
            (struct ct_firing){ alarm->time_ns, alarm->time_ns + rule->after_ns,
                                catalog->notes.count, rule->sequel });
    ct_catalog_add_note(catalog, CT_SNAPSHOT, alarm->time_ns, ct_or(rule->name, "trigger"),
                        rule->title);
}

bool ct_diagnosis_take_firing(struct ct_diagnosis *diagnosis, int64_t time_ns,
                              struct ct_firing *firing)
{
    for (size_t i = 0; i < diagnosis->firings.count; i++) {
        if (diagnosis->firings.at[i].complete_ns > time_ns)
            continue;
        *firing = diagnosis->firings.at[i];
        ct_erase(&diagnosis->firings, i, 1);
        return true;
    }
    return false;
}

bool ct_diagnosis_is_eager(const struct ct_diagnosis *diagnosis)
{
    return diagnosis->is_eager;
}

void ct_heartbeat_stopped(const struct ct_alarm *alarm)
{
    struct ct_sentry *sentry = ct_sentry_of(alarm);
    const struct ct_operand *operand = sentry->rule.formula.operands.at;
    const struct ct_track *like = alarm->in->like;
    struct ct_draft draft;
    fprintf(ct_draft_begin(&draft), "the heartbeat %.*s stopped%s%s",
            (int)(operand->to - operand->from), sentry->rule.text + operand->from,
            like ? " on " : "", like ? like->instance : "");
    fprintf(draft.out, CT_FINDING_BREAK "it had not moved after %s",
            ct_show_duration(sentry->rule.for_ns).text);
    ct_threads_describe(sentry->diagnosis->model, alarm->time_ns, draft.out);
    ct_draft_file(&draft, sentry->diagnosis, "stall", alarm->in->since_ns);
}
