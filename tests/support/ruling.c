#include "support/ruling.h"

#include "model/rules/diagnosis.h"

/* A signal of each kind, named a.a to a.e, with two instances, a gap and extreme values. */
static void fill(struct ct_model *model)
{
    static const int64_t values[] = { 0, 1, 5, INT64_MAX, -3, 5, 0, INT64_MIN };
    for (enum ct_kind kind = CT_COUNTER; kind <= CT_EVENT; kind++) {
        char name[] = { 'a', '.', (char)('a' + kind), '\0' };
        struct ct_signal signal = { name, "ns", .kind = kind, .type = CT_SIGNED };
        struct ct_def *def = ct_catalog_declare(&model->catalog, &signal, "test");
        ct_catalog_label(&model->catalog, def, 5, "X");
        for (int instance = 0; instance < 2; instance++) {
            struct ct_track *track =
                ct_catalog_track(&model->catalog, def, instance ? "t:1" : "u", NULL);
            for (size_t i = 0; i < CT_COUNT(values); i++) {
                struct ct_sample sample = {
                    (int64_t)i * 400 * CT_MS + instance,
                    .value.i = values[i],
                    .text = kind == CT_EVENT ? "X" : NULL,
                    .quality = i == 5 && instance ? CT_MISSING : CT_EXACT,
                    .edge = kind != CT_SPAN ? CT_EDGE_NONE
                            : i % 2         ? CT_EDGE_END
                                            : CT_EDGE_BEGIN,
                };
                ct_model_feed(model, track, &sample, 1, 0);
            }
        }
    }
}

static void judge(const struct ct_brief *brief)
{
    struct ct_model *model = ct_model_new();
    struct ct_slip slip;
    fill(model);
    if (!ct_diagnose_recording(model, brief, ct_model_range(model), &slip.problem))
        abort();
    ct_diagnosis_check(model->diagnosis, &slip);
    ct_goals_are_met(model);
    ct_model_free(model);
}

bool ruling_try(const char *text)
{
    bool has_parsed = false;
    for (enum ct_rule_kind kind = CT_GOAL; kind < CT_RULE_KINDS; kind++) {
        struct ct_brief brief = { 0 };
        struct ct_slip slip = { 0 };
        ct_strings_add(&brief.rules[kind], text);
        bool parses = ct_brief_check(&brief, &slip);
        if (parses)
            judge(&brief);
        else if (slip.at > strlen(text) || !*slip.problem.cause || !slip.problem.bad_input)
            abort();
        has_parsed |= parses;
        ct_strings_free(&brief.rules[kind]);
    }
    return has_parsed;
}
