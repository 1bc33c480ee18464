#include "report/gate.h"

#include "base/text.h"

#include <math.h>

bool ct_gate_parse(struct ct_gate *gate, const char *text, struct ct_error *err)
{
    /* An event's name may hold an = of its own. */
    const char *equals = strrchr(text, '=');
    char *end = NULL;
    double limit = equals ? strtod(equals + 1, &end) : NAN;
    if (!end || equals == text || end == equals + 1 || end[*end == '%'] || !isfinite(limit))
        return ct_reject(err, "write it as in --fail-above 'perf.instructions=5'",
                         "`%s` is not GLOB=PERCENT", text);
    *gate = (struct ct_gate){ ct_strndup(text, (size_t)(equals - text)), limit };
    return true;
}

/* Work moves between CPUs and threads from run to run, so a signal's name stands for its whole,
 * where it has one. Its parts must be asked for, with braces. */
static bool is_selected(const char *glob, const struct ct_account *account,
                        const struct ct_map *wholes)
{
    const char *name = account->track->signal->name;
    bool wants_instance = strchr(glob, '{');
    if (!wants_instance && !ct_streq(account->instance, "all") &&
        ct_map_get(wholes, ct_hash(0, name)))
        return false;
    char *track = wants_instance ? ct_format("%s{%s}", name, account->instance) : ct_strdup(name);
    char *state = ct_format("%s:%s", track, ct_or(account->state, ""));
    bool matches = ct_glob_match(glob, track) || (account->state && ct_glob_match(glob, state)) ||
                   (ct_account_is_peak(account) && ct_glob_match(glob, account->name));
    free(track);
    free(state);
    return matches;
}

bool ct_gate_select(const struct ct_gate *gate, const struct ct_comparison *comparison,
                    ct_changes *selected, struct ct_error *err)
{
    if (ct_streq(gate->glob, "duration")) {
        ct_push(selected, &comparison->duration);
        return true;
    }
    struct ct_map wholes = { 0 };
    struct ct_nearest nearest = { .typed = gate->glob };
    size_t matched = 0, compared = 0;
    ct_nearest_offer(&nearest, "duration");
    ct_each(change, &comparison->changes)
        if (ct_streq(change->account->instance, "all"))
            ct_map_put(&wholes, ct_hash(0, change->account->track->signal->name), 1);
    ct_each(change, &comparison->changes) {
        ct_nearest_offer(&nearest, change->account->name);
        if (!is_selected(gate->glob, change->account, &wholes))
            continue;
        ct_push(selected, change);
        matched++;
        compared += isnan(change->delta) ? 0 : 1;
    }
    ct_map_fini(&wholes);
    if (!matched)
        return ct_reject(
            err, ct_nearest_remedy(&nearest, "`countertop list signals --in FILE` names them"),
            "--fail-above: no signal matches `%s`", gate->glob);
    return compared || ct_reject(err, "`countertop report` on each side says why",
                                 "--fail-above: `%s` is not known on both sides", gate->glob);
}

static bool exceeds(const struct ct_gate *gate, ct_number delta, ct_number base)
{
    ct_number percent = 100 * delta / fabsl(base);
    return signbit(gate->limit_percent) ? percent < gate->limit_percent
                                        : percent > gate->limit_percent;
}

/* From A's nearest run to B's; 0 if the runs of the sides overlap. */
static ct_number compute_clearance(const struct ct_t_test *test)
{
    const struct ct_spread *a = &test->sides[0], *b = &test->sides[1];
    return fmaxl(b->min - a->max, 0) + fminl(b->max - a->min, 0);
}

/* A regression often brings wild runs with it, and those must not excuse it: if even the nearest
 * runs of the two sides are beyond the limit, the test has no say. */
enum ct_ruling ct_gate_judge(const struct ct_gate *gate, const struct ct_change *change)
{
    if (isnan(change->delta))
        return CT_GATE_UNKNOWN;
    if (!exceeds(gate, change->delta, change->sides[0].value))
        return CT_GATE_PASSED;
    bool is_sure = change->verdict == CT_UNTESTED || ct_is_beyond_noise(change) ||
                   exceeds(gate, compute_clearance(&change->test), change->sides[0].value);
    return is_sure ? CT_GATE_FAILED : CT_GATE_NOISE;
}
