/* Looks through history for where a trigger would have fired, for the scope. */
#include "model/rules/judge.h"

struct search {
    struct ct_judge judge;
    int64_t from_ns, first_ns, last_ns;
};

static void note_firing(const struct ct_alarm *alarm)
{
    struct search *search = ct_container_of(alarm->judge, struct search, judge);
    if (alarm->time_ns < search->from_ns)
        return;
    search->first_ns = CT_MIN(search->first_ns, alarm->time_ns);
    search->last_ns = CT_MAX(search->last_ns, alarm->time_ns);
}

bool ct_rule_search(struct ct_model *model, const struct ct_rule *rule, struct ct_range range,
                    bool wants_last, int64_t *time_ns)
{
    /* A firing depends on so much of what came before it. */
    int64_t start_ns = range.from_ns - (rule->for_ns ? rule->for_ns + 1 : 0);
    for (size_t i = 0; i < rule->formula.operands.count; i++)
        if (rule->over_ns || rule->formula.operands.at[i].statistic)
            start_ns =
                range.from_ns - rule->for_ns - 2 * (rule->over_ns ? rule->over_ns : CT_SECOND);
    struct ct_meters meters = { model, start_ns, .batch = { start_ns, start_ns } };
    struct search search = {
        { rule, &meters, .raised = note_firing }, range.from_ns, CT_FOREVER, -CT_FOREVER
    };
    ct_judge_bind(&search.judge);
    while (meters.batch.to_ns < range.to_ns && (wants_last || search.first_ns == CT_FOREVER)) {
        ct_meters_advance(&meters, ct_meters_next_end(&meters, range.to_ns));
        ct_judge_advance(&search.judge);
    }
    ct_judge_fini(&search.judge);
    ct_meters_fini(&meters);
    if (search.first_ns != CT_FOREVER)
        *time_ns = wants_last ? search.last_ns : search.first_ns;
    return search.first_ns != CT_FOREVER;
}
