#include "report/ledger.h"

#include "model/presence.h"
#include "report/document.h"
#include "report/processes.h"

#include <math.h>

/* Where ":ID" begins in "NAME:ID", or NULL. */
static const char *find_id_suffix(const char *instance)
{
    const char *colon = instance ? strrchr(instance, ':') : NULL;
    return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] ? colon : NULL;
}

const struct ct_account *ct_ledger_find(const struct ct_ledger *ledger, uint64_t key)
{
    uint32_t id = ct_map_get(&ledger->index, key);
    return id ? &ledger->accounts.at[id - 1] : NULL;
}

const char *ct_figure_unit(const struct ct_signal *signal)
{
    if (signal->kind == CT_STATE || signal->kind == CT_SPAN)
        return "ns";
    return signal->kind == CT_EVENT ? NULL : signal->unit;
}

/* ---- Collecting ---- */

/* Adds to the account that `like` describes, and opens it if it is new. */
static void add_part(struct ct_ledger *ledger, struct ct_account like, size_t run,
                     struct ct_measure part)
{
    uint32_t id = ct_map_get(&ledger->index, like.key);
    if (!id) {
        like.name = ct_strdup(like.name);
        like.instance = ct_strdup(like.instance);
        like.state = ct_strdup_or_null(like.state);
        ct_push(&ledger->accounts, like);
        id = (uint32_t)ledger->accounts.count;
        ct_map_put(&ledger->index, like.key, id);
    }
    struct ct_account *account = &ledger->accounts.at[id - 1];
    account->quality = CT_MAX(account->quality, like.quality);
    if (run == 0)
        ct_push(&account->first_run_tracks, (struct ct_track *)like.track);
    ct_extend(&account->runs, run + 1);
    struct ct_measure *measure = &account->runs.at[run];
    if (isnan(part.total)) {
        measure->is_unknown = true;
        return;
    }
    measure->total += part.total;
    measure->rate += part.rate;
    measure->count += part.count;
    measure->last += part.last;
    measure->covered_ns += part.covered_ns;
    measure->parts++;
}

static ct_number get_total(enum ct_kind kind, const struct ct_figures *figures)
{
    if (figures->quality == CT_MISSING)
        return NAN;
    if (kind == CT_GAUGE)
        return figures->mean;
    return kind == CT_COUNTER || kind == CT_SPAN ? figures->total : figures->count;
}

static void set_keys(struct ct_account *account)
{
    account->whole = ct_compute_signal_key(account->track->signal->kind, account->name);
    account->key = ct_track_is_all(account->track)
                       ? account->whole
                       : ct_hash(account->whole + account->is_thread_group, account->instance);
}

static void add_states(struct ct_ledger *ledger, struct ct_account like, size_t run,
                       const struct ct_figures *figures)
{
    like.owner = like.key;
    ct_each(tally, &figures->states) {
        like.state = ct_state_name(like.track->def, tally->value);
        like.state_value = tally->value;
        like.key = ct_hash(like.owner, like.state);
        add_part(ledger, like, run,
                 (struct ct_measure){ .total = tally->time_ns, .count = tally->entries });
        free(like.state);
    }
}

/* A mean hides a brief peak, and it is the peak that runs out of memory. */
static void add_peak(struct ct_ledger *ledger, struct ct_account like, size_t run,
                     const struct ct_figures *figures)
{
    like.name = ct_format("max(%s)", like.name);
    like.quality = CT_MIN(figures->max_quality, CT_ESTIMATED);
    set_keys(&like);
    add_part(ledger, like, run, (struct ct_measure){ .total = figures->max, .last = NAN });
    free(like.name);
}

static void add_track(struct ct_ledger *ledger, struct ct_model *model, size_t run,
                      const struct ct_track *track, const struct ct_figures *figures)
{
    /* "intel-rapl:0" looks like a thread, but has no process for a parent. */
    const char *id = find_id_suffix(track->parent) ? find_id_suffix(track->instance) : NULL;
    struct ct_account like = {
        .track = track,
        .model = model,
        .name = (char *)track->signal->name,
        .instance = ct_strndup(track->instance, id ? (size_t)(id - track->instance) : SIZE_MAX),
        .is_thread_group = id != NULL,
        .quality = CT_MIN(figures->quality, CT_ESTIMATED),
    };
    set_keys(&like);
    add_part(ledger, like, run,
             (struct ct_measure){ .total = get_total(track->signal->kind, figures),
                                  .rate = figures->mean,
                                  .count = figures->count,
                                  .last = figures->last,
                                  .covered_ns = figures->covered_ns });
    add_states(ledger, like, run, figures);
    if (ct_has_peaks(track->signal))
        add_peak(ledger, like, run, figures);
    free(like.instance);
}

/* ---- Reading ---- */

/* Zeroed if there is none. */
static struct ct_measure find_measure(const struct ct_ledger *ledger, uint64_t key, size_t run)
{
    const struct ct_account *account = ct_ledger_find(ledger, key);
    return account && run < account->runs.count ? account->runs.at[run] : (struct ct_measure){};
}

static bool is_absence_zero(const struct ct_ledger *ledger, const struct ct_account *account,
                            size_t run)
{
    enum ct_kind kind = account->track->signal->kind;
    if (account->state)
        return find_measure(ledger, account->owner, run).parts > 0;
    if (kind == CT_GAUGE || find_measure(ledger, account->key, run).is_unknown)
        return false;
    if (account->is_thread_group && find_measure(ledger, account->whole, run).parts)
        return true;
    /* Its source declares such a track when it is first used, and did so in another run. */
    return (kind >= CT_SPAN || account->is_thread_group) && ct_ledger_find(ledger, account->key);
}

struct ct_measure ct_ledger_get_measure(const struct ct_ledger *ledger,
                                        const struct ct_account *account, size_t run)
{
    struct ct_measure measure = find_measure(ledger, account->key, run);
    if (measure.parts)
        return measure;
    if (is_absence_zero(ledger, account, run))
        return (struct ct_measure){ .last = NAN };
    return (struct ct_measure){ NAN, NAN, NAN, NAN, .is_unknown = true };
}

/* Turns the sums over a run's parts into its values. */
static void finish_measure(const struct ct_ledger *ledger, struct ct_account *account, size_t run,
                           int64_t duration_ns)
{
    struct ct_measure *measure = &account->runs.at[run];
    enum ct_kind kind = account->track->signal->kind;
    if (kind == CT_GAUGE) {
        measure->total /= measure->parts;
        measure->rate = measure->total;
        measure->last /= measure->parts;
    } else if (account->state) {
        measure->rate = 100 * measure->total / find_measure(ledger, account->owner, run).covered_ns;
    } else if (kind != CT_COUNTER || account->is_thread_group) {
        /* Threads of one name may live one after another, so their own rates do not add up. */
        int64_t polled_ns =
            kind == CT_COUNTER ? find_measure(ledger, account->whole, run).covered_ns : 0;
        measure->rate = 1e9L * measure->total / (polled_ns > 0 ? polled_ns : duration_ns);
    }
    if (!isfinite(measure->rate))
        measure->rate = NAN;
}

static void finish_account(const struct ct_ledger *ledger, struct ct_account *account,
                           const ct_side *side)
{
    for (size_t run = 0; run < side->count; run++) {
        if (run < account->runs.count && account->runs.at[run].parts)
            finish_measure(ledger, account, run, ct_stretch_duration_ns(&side->at[run]));
        struct ct_measure measure = ct_ledger_get_measure(ledger, account, run);
        ct_spread_add(&account->total, measure.total);
        ct_spread_add(&account->rate, measure.rate);
        ct_spread_add(&account->count, measure.count);
        ct_spread_add(&account->last, measure.last);
    }
    if (!account->total.runs)
        account->quality = CT_MISSING;
}

void ct_ledger_fill(struct ct_ledger *ledger, const ct_side *side)
{
    for (size_t run = 0; run < side->count; run++) {
        const struct ct_stretch *stretch = &side->at[run];
        /* A log's backlog has negative times, and did not happen in the run. */
        struct ct_range range = { CT_MAX(stretch->range.from_ns, -1), stretch->range.to_ns };
        ct_tracks tracks = ct_tracks_during(stretch->model, range);
        ct_each(track, &tracks) {
            if (ct_is_process_list(*track))
                continue;
            struct ct_figures figures = ct_query_figures(stretch->model, *track, range);
            if (figures.exists)
                add_track(ledger, stretch->model, run, *track, &figures);
            ct_figures_fini(&figures);
        }
        ct_vec_free(&tracks);
    }
    ct_each(account, &ledger->accounts)
        finish_account(ledger, account, side);
}

void ct_ledger_fini(struct ct_ledger *ledger)
{
    ct_each(account, &ledger->accounts) {
        free(account->name);
        free(account->instance);
        free(account->state);
        ct_vec_free(&account->first_run_tracks);
        ct_vec_free(&account->runs);
    }
    ct_vec_free(&ledger->accounts);
    ct_map_fini(&ledger->index);
}
