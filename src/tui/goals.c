#include "tui/goals.h"

#include "base/text.h"

void ct_goals_update(struct ct_goals *goals, const struct ct_model *model)
{
    size_t count = ct_goal_count(model);
    int64_t judged_ns = count ? ct_diagnosis_judged_ns(model->diagnosis) : 0;
    if (count == goals->standings.count && judged_ns == goals->judged_ns)
        return;
    goals->judged_ns = judged_ns;
    goals->standings.count = goals->met = 0;
    for (size_t i = 0; i < count; i++)
        goals->met += ct_push(&goals->standings, ct_goal_standing(model, i))->is_met;
}

static void draw_standing(struct ct_canvas *canvas, struct ct_rect line,
                          const struct ct_standing *standing, int rule_width)
{
    ct_draw_field(canvas, &line, 8, standing->is_met ? CT_ROLE_GOOD : CT_ROLE_BAD,
                  ct_standing_word(standing));
    ct_draw_field(canvas, &line, rule_width + 1, CT_ROLE_BRIGHT, standing->rule);
    ct_draw_text(canvas, &line, CT_ROLE_TEXT, standing->text);
}

void ct_goals_draw(const struct ct_goals *goals, struct ct_canvas *canvas, struct ct_rect *rect)
{
    if (!goals->standings.count || rect->height < 8)
        return;
    int height = (int)CT_MIN(goals->standings.count + 2, (size_t)CT_MAX(rect->height / 3, 3));
    struct ct_rect inside = ct_draw_panel(canvas, ct_cut_top(rect, height), "Goals").inside;
    int rule_width = 0;
    ct_each(standing, &goals->standings)
        rule_width = CT_MAX(rule_width, CT_MIN(ct_text_width(standing->rule), inside.width / 2));
    /* Where not all fit, those that are met give way. */
    for (int are_met = 0; are_met < 2; are_met++)
        ct_each(standing, &goals->standings)
            if (standing->is_met == are_met && inside.height)
                draw_standing(canvas, ct_cut_top(&inside, 1), standing, rule_width);
}
