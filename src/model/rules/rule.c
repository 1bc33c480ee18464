#include "model/rules/rule.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <strings.h>

#define SHORTEST_WINDOW_NS (10 * CT_MS)
#define LONGEST_NS (86400 * CT_SECOND)

struct parser {
    struct ct_rule *rule;
    const char *at;
    struct ct_error *err;
};

const char *ct_rule_kind_name(enum ct_rule_kind kind)
{
    return kind == CT_GOAL ? "goal" : kind == CT_TRIGGER ? "trigger" : "heartbeat";
}

/* Takes the next word off the text if it is one of the choices, which end with NULL. */
static bool choose(struct parser *parser, const char *what, const char *const *choices,
                   const char *remedy, size_t *choice)
{
    parser->at += strspn(parser->at, " \t");
    char *word = ct_strndup(parser->at, strcspn(parser->at, " \t,="));
    struct ct_nearest nearest = { .typed = word };
    for (*choice = 0; choices[*choice] && strcasecmp(word, choices[*choice]) != 0; ++*choice)
        ct_nearest_offer(&nearest, choices[*choice]);
    if (choices[*choice])
        parser->at += strlen(word);
    else
        ct_reject(parser->err, ct_nearest_remedy(&nearest, remedy), "expected %s at `%.20s`", what,
                  parser->at);
    free(word);
    return choices[*choice];
}

static bool take_duration(struct parser *parser, int64_t least_ns, int64_t *ns)
{
    parser->at += strspn(parser->at, " \t");
    size_t length = strspn(parser->at, "0123456789.");
    length += strspn(parser->at + length, " ");
    length += strcspn(parser->at + length, " \t,");
    char *word = ct_strndup(parser->at, length);
    bool ok = ct_parse_duration(word, ns, parser->err) &&
              ((*ns >= least_ns && *ns <= LONGEST_NS) ||
               ct_reject(parser->err, "", "`%s` is not between %s and a day", word,
                         ct_show_duration(least_ns).text));
    free(word);
    parser->at += ok ? length : 0;
    return ok;
}

static bool take_clauses(struct parser *parser)
{
    static const char *const keywords[] = { "for", "over", NULL };
    struct ct_rule *rule = parser->rule;
    while (*(parser->at += strspn(parser->at, " \t")) && *parser->at != ',') {
        size_t keyword;
        if (*parser->at == '=')
            return ct_reject(parser->err, "did you mean `==`?", "`=` is no operator");
        if (!choose(parser, "an operator, `for` or `over`", keywords,
                    "write a rule such as `var.depth > 100 for 50ms`", &keyword) ||
            !take_duration(parser, keyword ? SHORTEST_WINDOW_NS : 0,
                           keyword ? &rule->over_ns : &rule->for_ns))
            return false;
    }
    return true;
}

static bool take_option(struct parser *parser)
{
    enum {
        HOLDOFF,
        AFTER,
        THEN,
        NAME
    };
    static const char *const keys[] = { "holdoff", "after", "then", "name", NULL };
    static const char *const sequels[] = { "continue", "hold", "stop", NULL };
    struct ct_rule *rule = parser->rule;
    size_t key, sequel;
    if (!choose(parser, "an option", keys, "there are holdoff=, after=, then= and name=", &key))
        return false;
    parser->at += strspn(parser->at, " \t");
    if (*parser->at != '=')
        return ct_reject(parser->err, "", "expected `=` after `%s`", keys[key]);
    parser->at++;
    if (key == HOLDOFF || key == AFTER)
        return take_duration(parser, 0, key == AFTER ? &rule->after_ns : &rule->holdoff_ns);
    if (key == THEN) {
        bool ok = choose(parser, "hold or stop", sequels, "write then=hold or then=stop", &sequel);
        rule->sequel = ok ? (enum ct_sequel)sequel : CT_THEN_GO_ON;
        return ok;
    }
    char *name = ct_strndup(parser->at, strcspn(parser->at, ","));
    parser->at += strlen(name);
    ct_replace(&rule->name, ct_text_trim(name));
    free(name);
    return *rule->name || ct_reject(parser->err, "", "the name is empty");
}

static bool take_options(struct parser *parser)
{
    while (*(parser->at += strspn(parser->at, " \t"))) {
        if (parser->rule->kind != CT_TRIGGER)
            return ct_reject(
                parser->err,
                ct_show("give --%s once for each", ct_rule_kind_name(parser->rule->kind)).text,
                "only a trigger has options after a comma");
        if (*parser->at != ',')
            return ct_reject(parser->err, "", "expected `,` at `%.20s`", parser->at);
        parser->at++;
        if (!take_option(parser))
            return false;
    }
    return true;
}

static bool check_sense(struct parser *parser)
{
    struct ct_rule *rule = parser->rule;
    struct ct_operand *first = rule->formula.operands.at;
    if (!first)
        return ct_reject(parser->err, "name a signal in it", "the rule is a constant");
    bool is_bare = rule->formula.steps.count == 1 && !first->aspect && !first->statistic;
    if (rule->kind == CT_HEARTBEAT && !is_bare) {
        parser->at = rule->text;
        return ct_reject(parser->err, "name one, as in `probe.frames` or `var.ticks for 200ms`",
                         "a heartbeat is one signal");
    }
    if (is_bare && rule->kind != CT_GOAL)
        first->aspect = CT_MOVES;
    ct_formula_put_limit_last(&rule->formula);
    rule->shape = ct_formula_shape(&rule->formula);
    return rule->shape.is_condition ||
           ct_reject(parser->err, "compare it with something, as in `mean(cpu.busy) < 80`",
                     "expected a comparison");
}

bool ct_rule_parse(struct ct_rule *rule, enum ct_rule_kind kind, const char *text, size_t *error_at,
                   struct ct_error *err)
{
    *rule = (struct ct_rule){ kind, ct_strdup(text), .holdoff_ns = CT_SECOND, .after_ns = CT_SECOND,
                              .for_ns = kind == CT_HEARTBEAT ? CT_SECOND : 0 };
    bool ok = ct_formula_parse_rule(&rule->formula, text, error_at, err);
    struct parser parser = { rule, rule->text + *error_at, err };
    ok = ok && take_clauses(&parser) && check_sense(&parser);
    rule->title = ct_strndup(text, (size_t)(parser.at - rule->text));
    ct_text_trim(rule->title);
    ok = ok && take_options(&parser);
    *error_at = (size_t)(parser.at - rule->text);
    if (!ok)
        ct_rule_fini(rule);
    return ok;
}

void ct_rule_fini(struct ct_rule *rule)
{
    ct_formula_fini(&rule->formula);
    free(rule->text);
    free(rule->title);
    free(rule->name);
    *rule = (struct ct_rule){ 0 };
}

bool ct_rule_check(const struct ct_rule *rule, const struct ct_catalog *catalog, size_t *error_at,
                   struct ct_error *err)
{
    ct_each(operand, &rule->formula.operands) {
        *error_at = operand->name_at;
        if (!ct_check_signal(catalog, operand->name, operand->instance, err))
            return false;
        const struct ct_def *def = ct_find_def(catalog, operand->name);
        if (operand->aspect == CT_MATCHES && def->signal.kind != CT_EVENT)
            return ct_reject(err, "compare a state with ==", "`%s` is a %s, and has no text",
                             operand->name, ct_kind_name(def->signal.kind));
        const char *unit = def->signal.unit;
        if (operand->against == CT_TIME && unit && !ct_time_unit_ns(unit, strlen(unit)))
            return ct_reject(err, "leave the unit out",
                             "`%s` is in %s, and is compared with a time", operand->name, unit);
        if (operand->aspect == CT_OPEN && def->signal.kind != CT_SPAN)
            return ct_reject(err, "`open` counts the spans that have not ended", "`%s` is a %s",
                             operand->name, ct_kind_name(def->signal.kind));
        if (operand->aspect == CT_IS && def->signal.kind != CT_STATE && !def->labels.count)
            return ct_reject(err, "look for text with ~, and put a signal's name in backticks",
                             "`%s` is a %s, and has no label `%s`", operand->name,
                             ct_kind_name(def->signal.kind), operand->text);
    }
    return true;
}
