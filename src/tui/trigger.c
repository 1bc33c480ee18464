#include "tui/trigger.h"

#include "model/rules/judge.h"

#include <math.h>

static int find_word(const char *word, const char *const *words, int count)
{
    while (count-- && strcasecmp(word, words[count]) != 0)
        continue;
    return count;
}

static double parse_level(const struct ct_track *track, const char *word)
{
    static const char prefixes[] = "kMGT";
    ct_each(label, &track->def->labels)
        if (strcasecmp(label->text, word) == 0)
            return (double)label->value;
    char *end;
    double level = strtod(word, &end);
    const char *prefix = *end ? strchr(prefixes, *end) : NULL;
    if (end == word || end[*end == '%' || prefix])
        return NAN;
    bool is_time_share = *end == '%' && ct_streq(ct_or(track->signal->unit, ""), "ns");
    return level * (prefix ? pow(1000, (double)(prefix - prefixes + 1)) : is_time_share ? 1e7 : 1);
}

static const char *const modes[] = { "auto", "normal", "single" };

/* A slope and a level are shorthand for a rule on the track, as the scope draws it. */
static bool take_slope(struct ct_trigger *made, const char *text, struct ct_error *err)
{
    enum {
        RISING,
        FALLING,
        ABOVE,
        BELOW
    };
    static const char *const slopes[] = { "rising", "falling", "above", "below" };
    const struct ct_track *track = made->track;
    struct ct_shown copy = ct_show("%s", text);
    int chosen = RISING;
    for (char *rest = copy.text, *word; (word = strtok_r(rest, " ", &rest));) {
        int slope = find_word(word, slopes, CT_COUNT(slopes)),
            mode = find_word(word, modes, CT_COUNT(modes));
        if (slope >= 0)
            chosen = slope;
        else if (mode >= 0)
            made->mode = (typeof(made->mode))mode;
        else if (!isfinite(made->level = parse_level(track, word)))
            return ct_reject(err, "as in `rising 1500 normal`",
                             "`%s` is not a slope, a level or a mode", word);
    }
    bool is_span = track->signal->kind == CT_SPAN, is_edge = chosen <= FALLING;
    snprintf(made->rule, sizeof made->rule, "%s%s`%s`{%s}%s %s %.17g%s", is_edge ? "rises(" : "",
             is_span ? "open(" : "", track->signal->name, track->instance, is_span ? ")" : "",
             chosen == RISING || chosen == ABOVE ? ">=" : "<=", made->level, is_edge ? ")" : "");
    return !isnan(made->level) ||
           ct_reject(err, "as in `rising 1500 normal`", "a trigger needs a level");
}

static bool take_rule(struct ct_trigger *made, const struct ct_catalog *catalog, const char *text,
                      struct ct_error *err)
{
    snprintf(made->rule, sizeof made->rule, "%s", text);
    char *space = strrchr(made->rule, ' ');
    int mode = space ? find_word(space + 1, modes, CT_COUNT(modes)) : -1;
    if (mode >= 0) {
        made->mode = (typeof(made->mode))mode;
        *space = '\0';
    }
    struct ct_rule rule;
    size_t at;
    bool ok = ct_rule_parse(&rule, CT_TRIGGER, made->rule, &at, err) &&
              ct_rule_check(&rule, catalog, &at, err);
    ct_rule_fini(&rule);
    return ok;
}

bool ct_trigger_set(struct ct_trigger *trigger, const struct ct_catalog *catalog,
                    const struct ct_track *track, const char *text, int64_t now_ns,
                    struct ct_error *err)
{
    struct ct_trigger made = { text[strspn(text, " ")] ? track : NULL, .level = NAN,
                               .searched_ns = now_ns, .fired_ns = CT_NO_TIME };
    snprintf(made.text, sizeof made.text, "%s", text);
    if (made.track && !(strpbrk(text, "<>=~(") ? take_rule(&made, catalog, text, err)
                                               : take_slope(&made, text, err)))
        return false;
    *trigger = made;
    return true;
}

static void search(struct ct_trigger *trigger, struct ct_model *model, struct ct_range range)
{
    struct ct_rule rule;
    struct ct_error ignored;
    size_t at;
    if (ct_rule_parse(&rule, CT_TRIGGER, trigger->rule, &at, &ignored))
        ct_rule_search(model, &rule, range, trigger->mode != CT_TRIGGER_SINGLE, &trigger->fired_ns);
    ct_rule_fini(&rule);
    trigger->searched_ns = range.to_ns;
}

int64_t ct_trigger_steady(struct ct_trigger *trigger, struct ct_model *model, struct ct_view *view)
{
    if (!trigger->track || view->motion == CT_HELD)
        return view->now_ns;
    int64_t window_ns = view->dots * view->step_ns, after_ns = window_ns * 3 / 4;
    int64_t patience_ns = CT_MAX(2 * window_ns, CT_SECOND);
    struct ct_range range = { trigger->searched_ns, view->now_ns - after_ns };
    bool is_single = trigger->mode == CT_TRIGGER_SINGLE;
    /* When it is new, or after a zoom, what is already there will do; but one shot is to come. */
    if (!is_single && (range.from_ns > range.to_ns || range.from_ns < range.to_ns - patience_ns))
        range.from_ns = range.to_ns - patience_ns;
    if (trigger->fired_ns > range.to_ns)
        trigger->fired_ns = CT_NO_TIME;
    if (range.from_ns < range.to_ns)
        search(trigger, model, range);
    if (trigger->mode == CT_TRIGGER_AUTO && trigger->fired_ns < range.to_ns - patience_ns)
        trigger->fired_ns = CT_NO_TIME;
    if (trigger->fired_ns == CT_NO_TIME)
        return view->now_ns;
    if (is_single) {
        ct_view_go_to(view, model, trigger->fired_ns + after_ns);
        view->motion = CT_HELD;
    }
    return trigger->fired_ns + after_ns;
}

void ct_trigger_rearm(struct ct_trigger *trigger, int64_t now_ns)
{
    trigger->searched_ns = now_ns;
    trigger->fired_ns = CT_NO_TIME;
}
