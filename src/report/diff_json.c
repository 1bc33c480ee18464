/* A comparison, for scripts. */
#include "report/diff.h"

#include "report/change_format.h"
#include "report/shifts.h"

#include <math.h>

/* Adds the keys PREFIX_a and PREFIX_b. */
static void put_pair(json_t *object, const char *prefix, ct_number a, ct_number b)
{
    ct_json_put(object, ct_show("%s_a", prefix).text, a);
    ct_json_put(object, ct_show("%s_b", prefix).text, b);
}

static void put_result(json_t *object, const struct ct_change *change,
                       const struct ct_change_side sides[2])
{
    const struct ct_t_test *test = &change->test;
    struct ct_interval percent = ct_t_test_get_percent_interval(test, change->alpha);
    ct_json_put(object, "a", sides[0].total);
    ct_json_put(object, "b", sides[1].total);
    ct_json_put(object, "delta", sides[1].total - sides[0].total);
    ct_json_put(object, "percent", change->percent);
    json_object_set_new(object, "significant", ct_verdict_json(change->verdict));
    ct_json_put(object, "p", change->p);
    ct_json_put(object, "percent_low", percent.low);
    ct_json_put(object, "percent_high", percent.high);
    put_pair(object, "deviation", ct_spread_deviation(&test->sides[0]),
             ct_spread_deviation(&test->sides[1]));
}

/* For two instants, `a` and `b` are the running totals at each, or a gauge's values. */
static struct ct_change_side read_running_side(const struct ct_ledger *running,
                                               const struct ct_account *account)
{
    bool is_gauge = account->track->signal->kind == CT_GAUGE;
    const struct ct_account *own = ct_ledger_find(running, account->key);
    if (!own)
        return (struct ct_change_side){ .total = is_gauge ? NAN : 0 };
    bool is_last = is_gauge && !ct_account_is_peak(own);
    return (struct ct_change_side){ .total = ct_spread_mean(is_last ? &own->last : &own->total),
                                    .count = ct_spread_mean(&own->count) };
}

static const char *get_only_side(const struct ct_change *change)
{
    if (!isnan(change->delta) || (change->sides[0].account && change->sides[1].account))
        return NULL;
    return change->sides[0].account ? "a" : "b";
}

static json_t *build_change(const struct ct_change *change, const struct ct_change_side totals[2])
{
    const struct ct_account *account = change->account;
    const struct ct_signal *signal = account->track->signal;
    const struct ct_change_side *sides = change->sides;
    json_t *object = json_object();
    ct_json_put_text(object, "name", account->name);
    ct_json_put_text(object, "instance", account->instance);
    if (account->state) {
        ct_json_put(object, "value", ct_state_number(signal, account->state_value));
        ct_json_put_text(object, "label", account->state);
    }
    put_result(object, change, totals);
    ct_json_put_text(object, "kind", ct_kind_name(signal->kind));
    ct_json_put_text(object, "unit", ct_figure_unit(signal));
    ct_json_put_text(object, "quality", ct_quality_name(change->quality));
    ct_json_put_text(object, "only", get_only_side(change));
    json_object_set_new(object, "major", json_boolean(change->class == CT_CHANGE_MAJOR));
    if (signal->kind == CT_GAUGE)
        put_pair(object, "mean", sides[0].rate, sides[1].rate);
    else
        put_pair(object, account->state ? "share" : "rate", sides[0].rate, sides[1].rate);
    if (signal->kind == CT_STATE || signal->kind == CT_SPAN)
        put_pair(object, "count", totals[0].count, totals[1].count);
    return object;
}

static json_t *build_durations(const ct_side *runs)
{
    json_t *durations = json_array();
    ct_each(run, runs)
        json_array_append_new(durations, json_integer(ct_stretch_duration_ns(run)));
    return durations;
}

void ct_diff_print_json(FILE *out, const struct ct_comparison *comparison,
                        const char *const titles[2])
{
    struct ct_ledger running[2] = {};
    for (int side = 0; comparison->is_one_run && side < 2; side++) {
        struct ct_stretch stretch = ct_get_running_stretch(comparison, side);
        ct_ledger_fill(&running[side], &(ct_side){ &stretch, 1, 1 });
    }
    json_t *signals = json_array(), *states = json_array(), *duration = json_object();
    ct_each(change, &comparison->changes) {
        struct ct_change_side totals[2] = { change->sides[0], change->sides[1] };
        for (int side = 0; comparison->is_one_run && side < 2; side++)
            totals[side] = read_running_side(&running[side], change->account);
        json_array_append_new(change->account->state ? states : signals,
                              build_change(change, totals));
    }
    ct_ledger_fini(&running[0]);
    ct_ledger_fini(&running[1]);
    put_result(duration, &comparison->duration, comparison->duration.sides);
    json_object_set_new(duration, "runs_a", build_durations(&comparison->sides[0]));
    json_object_set_new(duration, "runs_b", build_durations(&comparison->sides[1]));

    json_t *root =
        json_pack("{si ss sb sb}", "version", CT_JSON_VERSION, "basis",
                  ct_basis_name(comparison->options.basis), "one_run", comparison->is_one_run,
                  "paired", comparison->options.pairing == CT_PAIRED);
    ct_json_put_text(root, "title_a", titles[0]);
    ct_json_put_text(root, "title_b", titles[1]);
    put_pair(root, "runs", comparison->sides[0].count, comparison->sides[1].count);
    for (int side = 0; side < 2; side++) {
        const struct ct_run *failed = ct_side_find_failure(&comparison->sides[side]);
        ct_json_put(root, side ? "failure_b" : "failure_a",
                    failed ? (double)failed->exit_status : NAN);
    }
    json_object_set_new(root, "duration_ns", duration);
    json_object_set_new(root, "signals", signals);
    json_object_set_new(root, "states", states);
    json_object_set_new(root, "profile", ct_shifts_json(comparison));
    ct_json_print(out, root);
}
