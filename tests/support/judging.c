#include "support/judging.h"

#include "model/derive.h"

struct ct_model *model;
struct ct_brief brief;
char *told;

void judging_set_up(void)
{
    model = ct_model_new();
    script_run(model, .interval_ns = POLL_NS, .workload = "motor", .pid = 7);
}

void judging_tear_down(void)
{
    ct_model_free(model);
    for (int kind = 0; kind < CT_RULE_KINDS; kind++)
        ct_strings_free(&brief.rules[kind]);
    ct_strings_free(&brief.stages);
    ct_replace(&told, NULL);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

const char *judge_by(int64_t step_ns)
{
    struct ct_error err;
    ct_strings lines = { 0 };
    ct_each(note, &model->catalog.notes) {
        free(note->name);
        free(note->text);
    }
    model->catalog.notes.count = 0;
    cr_assert(ct_diagnosis_start(model, &brief, -1, &err), "%s", err.cause);
    for (int64_t time_ns = step_ns; time_ns < model->end_ns; time_ns += step_ns)
        ct_model_advance(model, time_ns);
    ct_diagnosis_conclude(model->diagnosis, ct_model_range(model));
    ct_each(note, &model->catalog.notes)
        if (note->kind == CT_FINDING)
            ct_push(&lines,
                    ct_format("%6.3f %s: %s\n", ct_seconds(note->time_ns), note->name, note->text));
    ct_sort(&lines, by_text);
    for (size_t i = 0; i < ct_goal_count(model); i++) {
        struct ct_standing standing = ct_goal_standing(model, i);
        ct_push(&lines, ct_format("%s: %s\n", ct_standing_word(&standing), standing.text));
    }
    ct_replace(&told, "");
    ct_each(line, &lines) {
        char *longer = ct_format("%s%s", told, *line);
        free(told);
        told = longer;
    }
    ct_strings_free(&lines);
    return told;
}

const char *judge(void)
{
    char *stepped = ct_strdup(judge_by(430 * CT_MS));
    cr_expect_str_eq(judge_by(CT_FOREVER), stepped);
    free(stepped);
    return told;
}

void polled_counter(const struct ct_track *track, uint64_t before, uint64_t after)
{
    for (uint64_t i = 0; i <= 60; i++)
        script_feed(model, track, (int64_t)i * POLL_NS,
                    .value.u = (CT_MIN(i, 30) * before + (CT_MAX(i, 30) - 30) * after) / 10);
}

struct ct_track *labelled_lane(const char *name, const char *instance, const char *parent,
                               const char *const *labels, int count)
{
    struct ct_def *def =
        ct_catalog_declare(&model->catalog, &(struct ct_signal){ name, .kind = CT_STATE }, "test");
    for (int i = 0; i < count; i++)
        ct_catalog_label(&model->catalog, def, i, labels[i]);
    return ct_catalog_track(&model->catalog, def, instance, parent);
}
