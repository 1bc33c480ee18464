#include "model/rules/inquiry.h"

#include "base/evidence.h"

/* Waking the rules costs more than their work on a few samples, so they take several polls at once.
 */
#define BATCH_NS (400 * CT_MS)

static const struct ct_detective *const detectives[] = { &ct_wait_detective, &ct_unit_detective,
                                                         &ct_crash_detective, &ct_error_detective };

struct ct_inquiry {
    const struct ct_detective *detective;
    struct ct_notebook *notebook;
    CT_VEC(const ct_rows *) leads;
};

/* ---- Starting ---- */

static bool post_sentry(struct ct_diagnosis *diagnosis, enum ct_rule_kind kind, const char *text,
                        struct ct_error *err)
{
    static void (*const raised[])(const struct ct_alarm *) = { ct_goal_missed, ct_trigger_fired,
                                                               ct_heartbeat_stopped };
    struct ct_rule rule;
    size_t error_at;
    if (diagnosis->sentries.count == CT_MAX_RULES)
        return ct_reject(err, "one rule can cover many instances, as in cpu.busy{*}",
                         "there are over %d rules", CT_MAX_RULES);
    if (!ct_rule_parse(&rule, kind, text, &error_at, err))
        return ct_error_within(err, "%s `%.80s`", ct_rule_kind_name(kind), text);
    struct ct_sentry *sentry = *ct_push(&diagnosis->sentries, ct_new(struct ct_sentry));
    *sentry = (struct ct_sentry){
        rule,
        { &sentry->rule, &diagnosis->meters, raised[kind],
          .cleared = kind == CT_GOAL ? ct_goal_regained : NULL },
        diagnosis,
        .told_ns = -CT_FOREVER,
        .first_ns = CT_FOREVER,
    };
    diagnosis->goals += kind == CT_GOAL;
    diagnosis->is_eager |= rule.sequel != CT_THEN_GO_ON;
    return true;
}

bool ct_diagnosis_start(struct ct_model *model, const struct ct_brief *brief, int64_t from_ns,
                        struct ct_error *err)
{
    struct ct_diagnosis *diagnosis = ct_new(struct ct_diagnosis);
    /* A log's backlog is from before anything that is being judged. */
    from_ns = CT_MAX(from_ns, -1);
    *diagnosis = (struct ct_diagnosis){ model,
                                        { model, from_ns, .batch = { from_ns, from_ns } },
                                        .keeps_private = brief->keeps_private };
    ct_each(stage, &brief->stages)
        ct_strings_add(&diagnosis->stages, *stage);
    for (size_t i = 0; i < CT_COUNT(detectives); i++)
        ct_push(
            &diagnosis->inquiries,
            (struct ct_inquiry){ detectives[i], .notebook = ct_calloc(1, detectives[i]->size) });
    bool ok = true;
    for (enum ct_rule_kind kind = CT_GOAL; kind < CT_RULE_KINDS; kind++)
        ct_each(text, &brief->rules[kind])
            ok = ok && post_sentry(diagnosis, kind, *text, err);
    ct_diagnosis_free(ok ? model->diagnosis : diagnosis);
    if (!ok)
        return false;
    model->diagnosis = diagnosis;
    ct_each(text, &brief->rules[CT_GOAL])
        ct_catalog_add_goal(&model->catalog, *text);
    return true;
}

void ct_diagnosis_free(struct ct_diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    ct_each(sentry, &diagnosis->sentries) {
        ct_judge_fini(&(*sentry)->judge);
        ct_rule_fini(&(*sentry)->rule);
        free(*sentry);
    }
    ct_each(inquiry, &diagnosis->inquiries) {
        if (inquiry->detective->fini)
            inquiry->detective->fini(inquiry->notebook);
        free(inquiry->notebook);
        ct_vec_free(&inquiry->leads);
    }
    ct_meters_fini(&diagnosis->meters);
    ct_vec_free(&diagnosis->sentries);
    ct_vec_free(&diagnosis->inquiries);
    ct_vec_free(&diagnosis->firings);
    ct_strings_free(&diagnosis->stages);
    ct_map_fini(&diagnosis->findings);
    ct_map_fini(&diagnosis->findings_of_kind);
    free(diagnosis);
}

void ct_brief_name_signals(const struct ct_brief *brief, ct_strings *names)
{
    for (enum ct_rule_kind kind = CT_GOAL; kind < CT_RULE_KINDS; kind++) {
        ct_each(text, &brief->rules[kind]) {
            struct ct_rule rule;
            struct ct_slip ignored;
            if (!ct_rule_parse(&rule, kind, *text, &ignored.at, &ignored.problem))
                continue;
            ct_each(operand, &rule.formula.operands)
                ct_strings_add(names, operand->name);
            ct_rule_fini(&rule);
        }
    }
    ct_each(stage, &brief->stages)
        ct_push(names, ct_strndup(*stage, strcspn(*stage, "{")));
    if (brief->stages.count) {
        ct_strings_add(names, CT_THREAD_STATE);
        ct_strings_add(names, CT_THREAD_CPU);
    }
}

bool ct_brief_check(const struct ct_brief *brief, struct ct_slip *slip)
{
    for (enum ct_rule_kind kind = CT_GOAL; kind < CT_RULE_KINDS; kind++) {
        ct_each(text, &brief->rules[kind]) {
            struct ct_rule rule;
            if (!ct_rule_parse(&rule, kind, slip->rule = *text, &slip->at, &slip->problem))
                return ct_error_within(&slip->problem, "--%s", ct_rule_kind_name(kind));
            ct_rule_fini(&rule);
        }
    }
    return true;
}

bool ct_diagnosis_check(const struct ct_diagnosis *diagnosis, struct ct_slip *slip)
{
    for (size_t i = diagnosis->goals; i < diagnosis->sentries.count; i++) {
        const struct ct_rule *rule = &diagnosis->sentries.at[i]->rule;
        slip->rule = rule->text;
        if (!ct_rule_check(rule, &diagnosis->model->catalog, &slip->at, &slip->problem))
            return ct_error_within(&slip->problem, "--%s", ct_rule_kind_name(rule->kind));
    }
    slip->rule = NULL;
    return ct_pipeline_check(diagnosis, &slip->problem);
}

/* ---- Following time ---- */

static void bind(struct ct_diagnosis *diagnosis)
{
    const ct_tracks *tracks = &diagnosis->model->catalog.tracks;
    for (; diagnosis->tracks_seen < tracks->count; diagnosis->tracks_seen++) {
        const struct ct_track *track = tracks->at[diagnosis->tracks_seen];
        ct_each(inquiry, &diagnosis->inquiries)
            if (inquiry->detective->wants(track))
                ct_push(&inquiry->leads, ct_meters_follow(&diagnosis->meters, track));
    }
    ct_each(sentry, &diagnosis->sentries)
        ct_judge_bind(&(*sentry)->judge);
}

static void inquire(struct ct_diagnosis *diagnosis, const struct ct_inquiry *inquiry)
{
    const struct ct_detective *detective = inquiry->detective;
    ct_rows rows = { 0 }; /* its texts are borrowed */
    bool is_mixed = false;
    ct_each(lead, &inquiry->leads) {
        if (!(*lead)->count)
            continue;
        is_mixed = rows.count;
        ct_append(&rows, (*lead)->at, (*lead)->count);
    }
    if (is_mixed)
        ct_rows_sort(&rows);
    ct_each(row, &rows) {
        if (detective->pass && (row == rows.at || row[-1].sample.time_ns < row->sample.time_ns))
            detective->pass(diagnosis, inquiry->notebook, row->sample.time_ns - 1);
        detective->take(diagnosis, inquiry->notebook, row);
    }
    if (detective->pass)
        detective->pass(diagnosis, inquiry->notebook, diagnosis->meters.batch.to_ns);
    ct_vec_free(&rows);
}

static void judge_batch(struct ct_diagnosis *diagnosis, int64_t to_ns)
{
    ct_meters_advance(&diagnosis->meters, to_ns);
    ct_each(inquiry, &diagnosis->inquiries)
        inquire(diagnosis, inquiry);
    ct_each(sentry, &diagnosis->sentries)
        ct_judge_advance(&(*sentry)->judge);
}

static void judge_until(struct ct_diagnosis *diagnosis, int64_t to_ns)
{
    struct ct_meters *meters = &diagnosis->meters;
    bind(diagnosis);
    while (to_ns - meters->batch.to_ns > 2 * CT_SECOND ||
           (diagnosis->model->history.store && to_ns > meters->batch.to_ns))
        judge_batch(diagnosis, ct_meters_next_end(meters, to_ns));
    judge_batch(diagnosis, CT_MAX(to_ns, meters->batch.to_ns));
}

void ct_diagnosis_advance(struct ct_diagnosis *diagnosis, int64_t watermark_ns)
{
    if (watermark_ns - diagnosis->meters.batch.to_ns > (diagnosis->is_eager ? 0 : BATCH_NS))
        judge_until(diagnosis, watermark_ns);
}

int64_t ct_diagnosis_judged_ns(const struct ct_diagnosis *diagnosis)
{
    return diagnosis->meters.batch.to_ns;
}

void ct_diagnosis_conclude(struct ct_diagnosis *diagnosis, struct ct_range range)
{
    struct ct_error ignored;
    struct ct_draft draft;
    judge_until(diagnosis, range.to_ns);
    if (!diagnosis->stages.count || !ct_pipeline_check(diagnosis, &ignored))
        return;
    ct_pipeline_describe(diagnosis, range, ct_draft_begin(&draft));
    ct_draft_file(&draft, diagnosis, "bottleneck", range.to_ns);
}

bool ct_diagnose_recording(struct ct_model *model, const struct ct_brief *brief,
                           struct ct_range range, struct ct_error *err)
{
    struct ct_brief whole = *brief;
    ct_strings recorded = { 0 };
    ct_each(goal, &model->catalog.goals) {
        struct ct_rule rule;
        size_t at;
        if (ct_rule_parse(&rule, CT_GOAL, goal->text, &at, err)) {
            ct_strings_add(&recorded, goal->text);
        } else {
            ct_error_within(err, "the recording's goal `%.80s`", goal->text);
            ct_catalog_set_status(&model->catalog, "rules", "goal", err);
        }
        ct_rule_fini(&rule);
    }
    if (!brief->rules[CT_GOAL].count)
        whole.rules[CT_GOAL] = recorded;
    whole.keeps_private = true;
    bool ok = ct_brief_is_empty(&whole) || ct_diagnosis_start(model, &whole, range.from_ns, err);
    if (ok && model->diagnosis) {
        /* Goals that it was made with made their findings then. */
        model->diagnosis->is_silent = ct_brief_is_empty(brief);
        ct_diagnosis_conclude(model->diagnosis, range);
    }
    ct_strings_free(&recorded);
    return ok;
}
