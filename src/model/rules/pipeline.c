/*
 * Which stage limits a pipeline. A stage is stalled while what follows it is not ready, and starved
 * while what precedes it has nothing. The limit is the stage that is least of either: the others
 * wait for it. Sleeping is a stage's own doing, so a source that paces itself can be the limit.
 */
#include "model/rules/inquiry.h"

#include "base/evidence.h"
#include "base/text.h"
#include "model/figures.h"
#include "model/rules/state_class.h"

#include <math.h>

static const char *const part_names[CT_CLASS_COUNT] = { "busy",    "waiting for a CPU",
                                                        "stalled", "starved",
                                                        "asleep",  "idle" };

/* Stages whose own shares of the time are this close are told apart by how busy they are. */
#define CLOSE_SHARES 0.15

struct shares {
    double of[CT_CLASS_COUNT];
};

/* ---- Finding a stage ---- */

static void pick_tracks(const struct ct_catalog *catalog, const struct ct_def *def,
                        const char *pattern, ct_tracks *tracks)
{
    struct ct_track *all = pattern ? NULL : ct_find_instance(catalog, def, "all");
    ct_each(track, &def->tracks)
        if (all ? *track == all : !pattern || ct_instance_matches(*track, pattern))
            ct_push(tracks, *track);
}

static bool is_time_counter(const struct ct_signal *signal)
{
    return signal->kind == CT_COUNTER && ct_streq(ct_or(signal->unit, ""), "ns");
}

enum {
    WORST_RANK = 4
};

/* How well a signal tells a stage's shares: 1 is best, and 0 is not at all. */
static int rank_of(const struct ct_signal *signal)
{
    if (is_time_counter(signal))
        return ct_ends_with(signal->name, ".time");
    if (signal->kind == CT_GAUGE)
        return ct_ends_with(signal->name, ".busy") ? WORST_RANK : 0;
    return signal->kind == CT_STATE ? 2 : signal->kind == CT_SPAN ? 3 : 0;
}

/* A stage is a signal, an instance such as a thread or a unit, or the last part of a signal's name.
 */
static ct_tracks find_stage(const struct ct_catalog *catalog, const char *stage)
{
    ct_tracks tracks = { 0 };
    char *name = ct_strndup(stage, strcspn(stage, "{")), *tail = ct_format(".%s", stage);
    const char *brace = strchr(stage, '{');
    char *pattern = brace ? ct_strndup(brace + 1, strcspn(brace + 1, "}")) : NULL;
    const struct ct_def *named = ct_find_def(catalog, name);
    if (named && rank_of(&named->signal))
        pick_tracks(catalog, named, pattern, &tracks);
    for (int rank = 1; rank <= WORST_RANK; rank++)
        ct_each(def, &catalog->defs)
            if (!tracks.count && rank_of(&(*def)->signal) == rank)
                pick_tracks(catalog, *def, ct_ends_with((*def)->signal.name, tail) ? NULL : stage,
                            &tracks);
    free(name);
    free(tail);
    free(pattern);
    return tracks;
}

static bool no_such_stage(const struct ct_catalog *catalog, const char *stage, struct ct_error *err)
{
    struct ct_nearest nearest = { .typed = stage };
    ct_each(track, &catalog->tracks) {
        if (!rank_of((*track)->signal))
            continue;
        char *instance = ct_strndup((*track)->instance, strcspn((*track)->instance, ":"));
        ct_nearest_offer(&nearest, (*track)->signal->name);
        ct_nearest_offer(&nearest, instance);
        free(instance);
    }
    return ct_reject(err, ct_nearest_remedy(&nearest, "name threads, units, spans or states"),
                     "--pipeline: there is no stage `%s`", stage);
}

bool ct_pipeline_check(const struct ct_diagnosis *diagnosis, struct ct_error *err)
{
    const struct ct_catalog *catalog = &diagnosis->model->catalog;
    ct_each(stage, &diagnosis->stages) {
        ct_tracks tracks = find_stage(catalog, *stage);
        bool exists = tracks.count;
        ct_vec_free(&tracks);
        if (!exists)
            return no_such_stage(catalog, *stage, err);
    }
    return true;
}

/* ---- Shares ---- */

/* A thread's states are sampled and its CPU time is not, so the latter corrects the former. */
static void fit_to_cpu(struct ct_model *model, const struct ct_track *track, struct ct_range range,
                       struct shares *ns, double total_ns)
{
    const struct ct_track *cpu =
        ct_streq(track->signal->name, CT_THREAD_STATE)
            ? ct_find_track(&model->catalog, CT_THREAD_CPU, track->instance)
            : NULL;
    if (!cpu)
        return;
    struct ct_figures figures = ct_query_figures(model, cpu, range);
    double busy_ns = fmin((double)figures.mean / 1e9, 1) * total_ns;
    ct_figures_fini(&figures);
    if (isnan(figures.mean) || busy_ns <= ns->of[CT_CLASS_BUSY])
        return;
    for (enum ct_state_class part = CT_CLASS_READY; part < CT_CLASS_COUNT; part++)
        ns->of[part] *= (total_ns - busy_ns) / (total_ns - ns->of[CT_CLASS_BUSY]);
    ns->of[CT_CLASS_BUSY] = busy_ns;
}

/* A unit's or a stream's time in use includes that of its counters of stalls and starving. */
static void take_out_waits(struct ct_model *model, const struct ct_track *track,
                           struct ct_range range, struct shares *ns)
{
    size_t stem = strlen(track->signal->name) - strlen("time");
    ct_each(def, &model->catalog.defs) {
        const char *name = (*def)->signal.name;
        const struct ct_track *sibling =
            is_time_counter(&(*def)->signal) && strncmp(name, track->signal->name, stem) == 0
                ? ct_find_instance(&model->catalog, *def, track->instance)
                : NULL;
        enum ct_state_class part = sibling ? ct_classify_state(name + stem) : CT_CLASS_BUSY;
        if (part == CT_CLASS_BUSY)
            continue;
        struct ct_figures figures = ct_query_figures(model, sibling, range);
        double waited_ns = fmin(fmax((double)figures.total, 0), ns->of[CT_CLASS_BUSY]);
        ns->of[part] += waited_ns;
        ns->of[CT_CLASS_BUSY] -= waited_ns;
        ct_figures_fini(&figures);
    }
}

static struct shares times_of(struct ct_model *model, const struct ct_track *track,
                              struct ct_range range)
{
    struct ct_figures figures = ct_query_figures(model, track, range);
    struct shares ns = { 0 };
    double length_ns = (double)ct_range_length_ns(range), total_ns = 0;
    ct_each(state, &figures.states) {
        ns.of[ct_classify_state(ct_find_label(track->def, state->value))] += (double)state->time_ns;
        total_ns += (double)state->time_ns;
    }
    if (track->signal->kind != CT_STATE && figures.exists && figures.quality != CT_MISSING) {
        enum ct_kind kind = track->signal->kind;
        ns.of[CT_CLASS_BUSY] = kind == CT_SPAN    ? (double)figures.covered_ns
                               : kind == CT_GAUGE ? (double)figures.mean / 100 * length_ns
                                                  : (double)figures.total;
        ns.of[CT_CLASS_IDLE] = fmax(length_ns - ns.of[CT_CLASS_BUSY], 0);
        if (kind == CT_COUNTER)
            take_out_waits(model, track, range, &ns);
    }
    ct_figures_fini(&figures);
    fit_to_cpu(model, track, range, &ns, total_ns);
    return ns;
}

/* Where a stage has several threads or units, these are their means. NaN if nothing is known. */
static struct shares shares_of(struct ct_model *model, const char *stage, struct ct_range range)
{
    ct_tracks tracks = find_stage(&model->catalog, stage);
    struct shares sum = { 0 };
    double total_ns = 0;
    ct_each(track, &tracks) {
        struct shares ns = times_of(model, *track, range);
        for (enum ct_state_class part = CT_CLASS_BUSY; part < CT_CLASS_COUNT; part++) {
            sum.of[part] += ns.of[part];
            total_ns += ns.of[part];
        }
    }
    for (enum ct_state_class part = CT_CLASS_BUSY; part < CT_CLASS_COUNT; part++)
        sum.of[part] = total_ns > 0 ? sum.of[part] / total_ns : NAN;
    ct_vec_free(&tracks);
    return sum;
}

static double working_share(const struct shares *shares)
{
    return shares->of[CT_CLASS_BUSY] + shares->of[CT_CLASS_READY];
}

static double own_share(const struct shares *shares)
{
    return working_share(shares) + shares->of[CT_CLASS_ASLEEP];
}

void ct_pipeline_describe(const struct ct_diagnosis *diagnosis, struct ct_range range, FILE *out)
{
    const ct_strings *stages = &diagnosis->stages;
    struct shares *shares = ct_calloc(stages->count, sizeof *shares);
    const struct shares *limit = NULL;
    double most_own = 0;
    for (size_t i = 0; i < stages->count; i++) {
        shares[i] = shares_of(diagnosis->model, stages->at[i], range);
        most_own = fmax(most_own, own_share(&shares[i]));
    }
    size_t rivals = 0;
    for (size_t i = 0; i < stages->count; i++) {
        if (!(own_share(&shares[i]) >= most_own - CLOSE_SHARES))
            continue;
        rivals++;
        limit = limit && working_share(limit) >= working_share(&shares[i]) ? limit : &shares[i];
    }
    if (limit && (rivals == 1 ? most_own : working_share(limit)) >= 0.5)
        fprintf(out, "%s limits the pipeline", stages->at[limit - shares]);
    else
        fputs("no stage limits the pipeline, as none is busy for half the time", out);
    for (size_t i = 0; i < stages->count; i++) {
        fprintf(out, CT_FINDING_BREAK "%s was %s", stages->at[i],
                isnan(shares[i].of[CT_CLASS_BUSY]) ? "unknown" : "");
        for (enum ct_state_class part = CT_CLASS_BUSY; part < CT_CLASS_COUNT; part++)
            if (shares[i].of[part] >= (part == CT_CLASS_BUSY ? 0 : 0.005))
                fprintf(out, "%s%.0f%% %s", part == CT_CLASS_BUSY ? "" : ", ",
                        100 * shares[i].of[part], part_names[part]);
    }
    free(shares);
}
