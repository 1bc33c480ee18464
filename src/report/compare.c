#include "report/compare.h"

#include "report/ranking.h"

#include <math.h>

/* A smaller change is not called significant, however steady the runs are. */
static constexpr double MIN_SIGNIFICANT_PERCENT = 1;

const char *ct_basis_name(enum ct_basis basis)
{
    return basis == CT_BASIS_TOTAL ? "total" : "rate";
}

bool ct_basis_parse(const char *name, enum ct_basis *basis, struct ct_error *err)
{
    *basis = CT_BASIS_AUTOMATIC;
    for (enum ct_basis known = CT_BASIS_RATE; name && known <= CT_BASIS_TOTAL; known++)
        if (strcasecmp(name, ct_basis_name(known)) == 0)
            *basis = known;
    if (name && *basis == CT_BASIS_AUTOMATIC)
        return ct_reject(err, "choose rate or total", "--basis: there is no basis `%s`", name);
    return true;
}

/* ---- One change ---- */

static void test_values(struct ct_change *change, ct_run_values values[2], enum ct_pairing pairing,
                        ct_number resolution)
{
    change->test = ct_t_test_compute(&values[0], &values[1], pairing, resolution);
    change->p = ct_t_test_get_p(&change->test);
    for (int side = 0; side < 2; side++) {
        change->sides[side].value = ct_spread_mean(&change->test.sides[side]);
        ct_vec_free(&values[side]);
    }
    ct_number before = change->sides[0].value;
    change->delta = change->sides[1].value - before;
    if (before == 0)
        change->percent = change->delta == 0 ? 0 : NAN;
    else
        change->percent = 100 * change->delta / fabsl(before);
}

static void set_verdict(struct ct_change *change, double alpha)
{
    change->alpha = alpha;
    if (isnan(change->p))
        return;
    bool is_slight = fabsl(change->percent) < MIN_SIGNIFICANT_PERCENT;
    change->verdict = ct_is_beyond_noise(change) && !is_slight ? CT_SIGNIFICANT : CT_NOISE;
}

double ct_split_alpha(struct ct_comparison_options options, size_t test_count)
{
    return CT_COMPARISON_ALPHA / 2 / (double)CT_MAX(options.comparison_count * test_count, 1);
}

/* Unpaired runs are few, and a shared alpha would leave their tests with no power. */
static double choose_alpha(struct ct_comparison_options options, size_t test_count)
{
    return options.pairing == CT_PAIRED ? ct_split_alpha(options, test_count) : CT_COMPARISON_ALPHA;
}

struct ct_change ct_compare_durations(const ct_side *a, const ct_side *b,
                                      struct ct_comparison_options options)
{
    struct ct_change change = { .basis = CT_BASIS_TOTAL };
    ct_run_values durations[2] = {};
    ct_each(stretch, a)
        ct_push(&durations[0], ct_stretch_duration_ns(stretch));
    ct_each(stretch, b)
        ct_push(&durations[1], ct_stretch_duration_ns(stretch));
    test_values(&change, durations, options.pairing, 1);
    for (int side = 0; side < 2; side++)
        change.sides[side].total = change.sides[side].value;
    set_verdict(&change, choose_alpha(options, 1));
    return change;
}

static struct ct_change_side read_side(const struct ct_comparison *comparison, int side,
                                       const struct ct_account *account, ct_run_values *values)
{
    const struct ct_ledger *ledger = &comparison->ledgers[side];
    struct ct_measure measure = {};
    for (size_t run = 0; run < comparison->sides[side].count; run++) {
        measure = ct_ledger_get_measure(ledger, account, run);
        ct_push(values, comparison->options.basis == CT_BASIS_TOTAL ? measure.total : measure.rate);
    }
    const struct ct_account *own = ct_ledger_find(ledger, account->key);
    if (!own)
        return (struct ct_change_side){
            .total = measure.total, .rate = measure.rate, .count = measure.count, .last = NAN
        };
    return (struct ct_change_side){ .account = own,
                                    .total = ct_spread_mean(&own->total),
                                    .rate = ct_spread_mean(&own->rate),
                                    .count = ct_spread_mean(&own->count),
                                    .last = ct_spread_mean(&own->last) };
}

/* A total moves in steps of 1, and so its rate in steps of 1 over the duration. */
static ct_number get_resolution(const struct ct_comparison *comparison,
                                const struct ct_account *account)
{
    if (account->track->signal->kind == CT_GAUGE || account->state)
        return 0;
    if (comparison->options.basis == CT_BASIS_TOTAL)
        return 1;
    return 1e9L / fmaxl(comparison->duration.sides[0].value, 1);
}

static void add_change(struct ct_comparison *comparison, const struct ct_account *account)
{
    if (!ct_account_has_figure(account))
        return;
    struct ct_change change = { .account = account, .basis = comparison->options.basis };
    ct_run_values values[2] = {};
    for (int side = 0; side < 2; side++) {
        change.sides[side] = read_side(comparison, side, account, &values[side]);
        const struct ct_account *own = change.sides[side].account;
        if (own && own->quality != CT_MISSING)
            change.quality = CT_MAX(change.quality, own->quality);
    }
    test_values(&change, values, comparison->options.pairing, get_resolution(comparison, account));
    if (isnan(change.sides[0].value) && isnan(change.sides[1].value))
        change.quality = CT_MISSING;
    ct_push(&comparison->changes, change);
}

/* ---- Two sides ---- */

static enum ct_basis choose_basis(const ct_side sides[2])
{
    for (int side = 0; side < 2; side++)
        ct_each(stretch, &sides[side])
            if (!ct_stretch_is_complete(stretch))
                return CT_BASIS_RATE;
    return CT_BASIS_TOTAL;
}

struct ct_comparison ct_compare_sides(const ct_side *a, const ct_side *b,
                                      struct ct_comparison_options options)
{
    struct ct_comparison comparison = { .duration = ct_compare_durations(a, b, options),
                                        .options = options };
    ct_append(&comparison.sides[0], a->at, a->count);
    ct_append(&comparison.sides[1], b->at, b->count);
    if (options.basis == CT_BASIS_AUTOMATIC)
        comparison.options.basis = choose_basis(comparison.sides);
    struct ct_ledger *ledgers = comparison.ledgers;
    ct_ledger_fill(&ledgers[0], a);
    ct_ledger_fill(&ledgers[1], b);
    ct_each(account, &ledgers[0].accounts)
        add_change(&comparison, account);
    ct_each(account, &ledgers[1].accounts)
        if (!ct_ledger_find(&ledgers[0], account->key))
            add_change(&comparison, account);

    size_t test_count = 0;
    ct_each(change, &comparison.changes)
        test_count += change->p < 1;
    ct_each(change, &comparison.changes)
        set_verdict(change, choose_alpha(options, test_count));
    ct_rank_changes(&comparison);
    return comparison;
}

void ct_comparison_fini(struct ct_comparison *comparison)
{
    ct_vec_free(&comparison->changes);
    for (int side = 0; side < 2; side++) {
        ct_vec_free(&comparison->sides[side]);
        ct_ledger_fini(&comparison->ledgers[side]);
    }
}

/* ---- Two instants ---- */

/* The first run's baselines lie at time 0, and a range leaves out the time at which it starts. */
static int64_t get_run_start_ns(const struct ct_model *model, int64_t time_ns)
{
    int64_t start_ns = ct_run_at(&model->catalog, time_ns)->start_ns;
    return start_ns ? start_ns : -1;
}

static struct ct_stretch find_interval(struct ct_model *model, int64_t end_ns, int64_t other_ns)
{
    int64_t start_ns = get_run_start_ns(model, end_ns);
    if (other_ns < end_ns)
        return (struct ct_stretch){ model, { other_ns > 0 ? other_ns : start_ns, end_ns } };
    const struct ct_note *previous = ct_latest_snapshot(model, end_ns - 1);
    if (previous && previous->time_ns > 0)
        start_ns = CT_MAX(start_ns, previous->time_ns);
    return (struct ct_stretch){ model, { start_ns, end_ns } };
}

/* A neuralSPOT log has no timestamps: its samples get the time at which they were read. */
static bool has_untimed_counters(const struct ct_model *model)
{
    ct_each(def, &model->catalog.defs)
        if (ct_starts_with((*def)->signal.name, "ns.") && (*def)->signal.kind == CT_COUNTER)
            return true;
    return false;
}

struct ct_comparison ct_compare_instants(struct ct_model *model_a, int64_t a_ns,
                                         struct ct_model *model_b, int64_t b_ns,
                                         enum ct_basis basis)
{
    struct ct_stretch a = find_interval(model_a, a_ns, b_ns),
                      b = find_interval(model_b, b_ns, a_ns);
    struct ct_comparison_options options = { .basis = basis };
    if (basis == CT_BASIS_AUTOMATIC)
        options.basis = has_untimed_counters(model_a) ? CT_BASIS_TOTAL : CT_BASIS_RATE;
    struct ct_comparison comparison =
        ct_compare_sides(&(ct_side){ &a, 1, 1 }, &(ct_side){ &b, 1, 1 }, options);
    comparison.is_one_run = true;
    return comparison;
}

struct ct_stretch ct_get_running_stretch(const struct ct_comparison *comparison, int side)
{
    struct ct_stretch stretch = comparison->sides[side].at[0];
    stretch.range.from_ns = get_run_start_ns(stretch.model, stretch.range.to_ns);
    return stretch;
}
