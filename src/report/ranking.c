/*
 * A percentage is a poor measure of what matters: 4 page faults that become 453 are +11,225%, and a
 * halved CPU load is only -50%. So a change scores the product of three factors from 0 to 1:
 *
 *   size        |B - A| / (the larger of them + a level that is negligible for the signal)
 *   certainty   the fraction of |B - A| that lies beyond the signal's own noise
 *   relevance   less for a part of another signal, or for the machine around a workload
 */
#include "report/ranking.h"

#include "base/text.h"
#include "report/noise.h"
#include "report/tables.h"

#include <ctype.h>
#include <math.h>

/* Without repeated runs, a change that scores less is minor. */
static constexpr double MIN_MAJOR_SCORE = 0.025;

struct signal_scale {
    const char *glob;
    double negligible; /* per second, unless it is a gauge. 0 leaves it to the unit */
    double relevance;
    const char *whole; /* the signal that it is a part of, or measures a second time */
};

/* The first match applies. A negligible rate of kernel events costs about 1% of a CPU. */
/* clang-format off */
static const struct signal_scale signal_scales[] = {
    { "workload.state",             0, 0.15, NULL },
    { "workload.user",              0, 0.5,  "workload.cpu" },
    { "workload.system",            0, 0.5,  "workload.cpu" },
    { "workload.wait",              0, 0.5,  NULL },
    { "workload.threads",           0, 0.5,  NULL },
    { "workload.faults",       10'000, 1,    NULL },
    { "workload.major_faults",    100, 1,    NULL },
    { "workload.switches",      3'000, 1,    NULL },
    { "workload.blocked",           1, 0.5,  NULL },
    { "perf.task-clock",            0, 0.9,  "workload.cpu" },
    { "perf.major-faults*",       100, 0.9,  "workload.major_faults" },
    { "perf.*faults*",         10'000, 0.9,  "workload.faults" },
    { "perf.context-switches*", 3'000, 0.9,  "workload.switches" },
    { "perf.cs",                3'000, 0.9,  "workload.switches" },
    { "perf.*migrations*",      1'000, 0.9,  NULL },
    { "profile.*",                  0, 0.1,  NULL }, /* its functions have a table of their own */
    { "log.*",                      1, 0.5,  NULL },
    { "cpu.busy",                   0, 1,    NULL },
    { "cpu.frequency",              0, 1,    NULL },
    { "cpu.idle",                   0, 0,    NULL }, /* the complement of cpu.busy */
    { "cpu.switches",           3'000, 0.5,  NULL },
    { "cpu.interrupts",         3'000, 0.5,  NULL },
    { "cpu.forks",                 20, 0.5,  NULL },
    { "cpu.*",                      0, 0.4,  "cpu.busy" },
    { "pressure.*",                 0, 0.5,  NULL },
};
/* clang-format on */

/* Beside a workload, these sources describe its surroundings. */
static const char *const machine_sources[] = {
    "cpu", "memory", "pressure", "disk", "net", "sensors"
};

static struct signal_scale find_scale(const struct ct_signal *signal)
{
    struct signal_scale scale = { .relevance = 1 };
    for (size_t i = 0; i < CT_COUNT(signal_scales) && !scale.glob; i++)
        if (ct_glob_match(signal_scales[i].glob, signal->name))
            scale = signal_scales[i];
    const char *unit = ct_or(signal->unit, "");
    if (signal->kind == CT_STATE || (signal->kind == CT_GAUGE && ct_streq(unit, "%")))
        scale.negligible = 5;
    else if (signal->kind == CT_COUNTER && ct_streq(unit, "ns"))
        scale.negligible = 0.05 * CT_SECOND;
    else if (signal->kind <= CT_GAUGE && ct_streq(unit, "B"))
        scale.negligible = signal->kind == CT_GAUGE ? 4 << 20 : 128 << 10;
    return scale;
}

static double compute_size(const struct ct_comparison *comparison, const struct ct_change *change,
                           double negligible)
{
    if (change->basis == CT_BASIS_TOTAL && change->account->track->signal->kind != CT_GAUGE) {
        const struct ct_change_side *durations = comparison->duration.sides;
        double duration_ns = (double)fmaxl(durations[0].value, durations[1].value);
        negligible *= duration_ns / (change->account->state ? 100 : 1e9);
    }
    ct_number larger = fmaxl(fabsl(change->sides[0].value), fabsl(change->sides[1].value));
    return fmin((double)(fabsl(change->delta) / (larger + negligible)), 1);
}

/* The account of the instance `all` beside an instance, or NULL. */
static const struct ct_account *find_whole(const struct ct_ledger *ledger,
                                           const struct ct_account *account)
{
    return account->key == account->whole ? NULL : ct_ledger_find(ledger, account->whole);
}

static bool is_part_of_whole(const struct ct_comparison *comparison,
                             const struct ct_account *account)
{
    if (ct_track_is_all(account->track))
        return false;
    return account->is_thread_group || find_whole(&comparison->ledgers[0], account) ||
           find_whole(&comparison->ledgers[1], account);
}

/* Whether a change tells the same as that of its whole signal, as the only thread's does. */
static bool repeats_whole(const struct ct_comparison *comparison, const struct ct_change *change,
                          struct signal_scale scale)
{
    const struct ct_account *account = change->account;
    uint64_t whole_key = account->whole;
    if (ct_track_is_all(account->track) && scale.whole)
        whole_key = ct_compute_signal_key(account->track->signal->kind, scale.whole);
    if (account->state || whole_key == account->key)
        return false;
    for (int side = 0; side < 2; side++) {
        const struct ct_account *own = change->sides[side].account;
        const struct ct_account *whole = ct_ledger_find(&comparison->ledgers[side], whole_key);
        if (own && (!whole || fabsl(own->total.mean - whole->total.mean) > whole->total.mean / 10))
            return false;
    }
    return true;
}

static bool is_machine_wide(const struct ct_track *track)
{
    for (size_t i = 0; i < CT_COUNT(machine_sources); i++)
        if (ct_streq(track->def->source, machine_sources[i]))
            return true;
    return false;
}

static double compute_relevance(const struct ct_comparison *comparison,
                                const struct ct_account *account, struct signal_scale scale)
{
    double relevance = scale.relevance;
    if (is_machine_wide(account->track) && ct_stretch_run(comparison->sides[1].at)->workload)
        relevance *= 0.4;
    if (account->state || !is_part_of_whole(comparison, account))
        return relevance;
    /* The scheduler moves work between CPUs, whatever the workload does. */
    bool is_cpu = !account->is_thread_group && ct_starts_with(account->instance, "cpu") &&
                  isdigit((unsigned char)account->instance[3]);
    return relevance * (is_cpu ? 0.05 : 0.4);
}

static void classify_change(const struct ct_comparison *comparison, struct ct_change *change)
{
    const struct ct_account *account = change->account;
    const struct ct_change_side *sides = change->sides;
    struct signal_scale scale = find_scale(account->track->signal);
    bool is_part = is_part_of_whole(comparison, account);
    change->score = compute_relevance(comparison, account, scale);
    if (isnan(sides[0].value) && isnan(sides[1].value)) {
        change->class = CT_CHANGE_UNKNOWN;
        return;
    }
    if (isnan(change->delta)) {
        change->class = is_part ? CT_CHANGE_DETAIL : CT_CHANGE_ONE_SIDED;
        return;
    }
    if (change->delta == 0) {
        change->class =
            islessgreater(sides[0].last, sides[1].last) ? CT_CHANGE_MINOR : CT_CHANGE_NONE;
        change->score = 0;
        return;
    }
    change->score *= compute_size(comparison, change, scale.negligible);
    bool is_repeat = repeats_whole(comparison, change, scale);
    change->class = is_part || is_repeat ? CT_CHANGE_DETAIL : CT_CHANGE_MINOR;
    bool is_candidate = ct_comparison_is_tested(comparison) ? change->verdict == CT_SIGNIFICANT
                                                            : change->score >= MIN_MAJOR_SCORE;
    if (!is_candidate || is_repeat)
        return;
    double score = change->score * ct_compute_certainty(comparison, change);
    if (change->verdict == CT_SIGNIFICANT || score >= MIN_MAJOR_SCORE) {
        change->class = CT_CHANGE_MAJOR;
        change->score = score;
    }
}

static int compare_by_importance(const void *left, const void *right)
{
    const struct ct_change *first = left, *second = right;
    if (first->class != second->class)
        return ct_order(first->class, second->class);
    if (first->score != second->score)
        return ct_order(second->score, first->score);
    const struct ct_account *a = first->account, *b = second->account;
    int order = strverscmp(a->name, b->name);
    if (!order)
        order = ct_track_is_all(b->track) - ct_track_is_all(a->track);
    if (!order)
        order = strverscmp(a->instance, b->instance);
    return order ? order : ct_order(a->state_value, b->state_value);
}

void ct_rank_changes(struct ct_comparison *comparison)
{
    ct_each(change, &comparison->changes)
        classify_change(comparison, change);
    ct_sort(&comparison->changes, compare_by_importance);
}
