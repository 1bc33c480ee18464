#include "report/findings.h"

#include "model/rules/diagnosis.h"
#include "report/report.h"

#include <math.h>

/* So that a flood of one kind cannot hide a crash. */
#define MOST_OF_A_KIND 10

static int by_time(const void *a, const void *b)
{
    const struct ct_note *left = *(const struct ct_note *const *)a;
    const struct ct_note *right = *(const struct ct_note *const *)b;
    int order = ct_order(left->time_ns, right->time_ns);
    return order ? order : ct_order(left, right);
}

static void add_finding(struct ct_table *table, const struct ct_note *note)
{
    ct_strings lines = { 0 };
    ct_finding_split(&lines, ct_or(note->text, ""));
    ct_table_row(table, note->name, ct_show_clock(note->time_ns, 3).text, lines.at[0]);
    for (size_t i = 1; i < lines.count; i++) {
        char *indented = ct_format("  %s", lines.at[i]);
        ct_table_row(table, "", "", indented);
        free(indented);
    }
    ct_strings_free(&lines);
}

void ct_findings_print(struct ct_document *document, const struct ct_model *model,
                       struct ct_range range)
{
    CT_VEC(const struct ct_note *) notes = { 0 };
    ct_each(note, &model->catalog.notes)
        if (note->kind == CT_FINDING && ct_range_holds(range, note->time_ns))
            ct_push(&notes, note);
    ct_sort(&notes, by_time);
    struct ct_table table = { .sides = "lll" };
    struct ct_map shown = { 0 };
    size_t left_out = 0;
    ct_table_row(&table, "Findings");
    ct_each(note, &notes) {
        uint64_t kind = ct_hash(0, (*note)->name);
        ct_map_put(&shown, kind, ct_map_get(&shown, kind) + 1);
        if (ct_map_get(&shown, kind) > MOST_OF_A_KIND)
            left_out++;
        else
            add_finding(&table, *note);
    }
    ct_table_more(&table, 0, left_out);
    ct_table_finish(&table, document);
    ct_map_fini(&shown);
    ct_vec_free(&notes);
}

void ct_goals_print(struct ct_document *document, const struct ct_model *model)
{
    struct ct_table table = { .sides = "lll" };
    ct_table_row(&table, "Goals");
    for (size_t i = 0; i < ct_goal_count(model); i++) {
        struct ct_standing standing = ct_goal_standing(model, i);
        ct_table_row(&table, ct_standing_word(&standing), standing.rule, standing.text);
    }
    ct_table_finish(&table, document);
}

json_t *ct_goals_json(const struct ct_model *model)
{
    json_t *array = json_array();
    for (size_t i = 0; i < ct_goal_count(model); i++) {
        struct ct_standing standing = ct_goal_standing(model, i);
        bool was_missed = standing.first_ns != CT_FOREVER;
        json_t *goal = json_object();
        ct_json_put_text(goal, "rule", standing.rule);
        json_object_set_new(goal, "met", json_boolean(standing.is_met));
        ct_json_put_text(goal, "quality",
                         ct_quality_name(!standing.is_known     ? CT_MISSING
                                         : standing.is_estimate ? CT_ESTIMATED
                                                                : CT_EXACT));
        ct_json_put(goal, "value", standing.value);
        ct_json_put(goal, "limit", standing.limit);
        ct_json_put(goal, "time_ns", was_missed ? (ct_number)standing.first_ns : NAN);
        ct_json_put(goal, "missed_ns", was_missed ? (ct_number)standing.missed_ns : NAN);
        ct_json_put_text(goal, "text", standing.text);
        json_array_append_new(array, goal);
    }
    return array;
}
