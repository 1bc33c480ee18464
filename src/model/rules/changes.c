/* When a goal's signal changed, and which other signals changed with it. */
#include "model/rules/inquiry.h"

#include "model/families.h"
#include "model/figures.h"

#include <math.h>

enum {
    STEPS = 20,     /* over two windows, among which the change is placed */
    YARDSTICKS = 6, /* stretches before the change, which show how much a signal usually varies */
    MOST_COMPANIONS = 6,
};

/* One number for a track over a range: a rate, a mean, or the state that it was mostly in. */
static double level_of(struct ct_model *model, const struct ct_track *track, struct ct_range range,
                       bool as_frequency)
{
    struct ct_figures figures = ct_query_figures(model, track, range);
    double level = as_frequency ? (double)figures.count / ct_seconds(range.to_ns - range.from_ns)
                                : (double)figures.mean;
    ct_each(state, &figures.states)
        if (2 * state->time_ns > range.to_ns - range.from_ns)
            level = (double)state->value;
    ct_figures_fini(&figures);
    return figures.exists ? level : NAN;
}

static double meter_level(struct ct_model *model, const struct ct_meter *meter,
                          struct ct_range range)
{
    const struct ct_signal *signal = &meter->def->signal;
    bool is_rate = meter->aspect == CT_RATE, as_frequency = is_rate && ct_is_counted(signal);
    const struct ct_track *track = ct_meter_track(meter, 0);
    if (!track)
        return NAN;
    if (is_rate && signal->kind == CT_GAUGE) {
        struct ct_point from, to;
        if (!ct_query_point(model, track, range.from_ns, &from) ||
            !ct_query_point(model, track, range.to_ns, &to) || from.quality == CT_MISSING ||
            to.quality == CT_MISSING)
            return NAN;
        return (ct_real_of(signal->type, to.value) - ct_real_of(signal->type, from.value)) /
               ct_seconds(to.time_ns > from.time_ns ? to.time_ns - from.time_ns : 1);
    }
    double level = level_of(model, track, range, as_frequency);
    for (size_t i = 1; as_frequency && (track = ct_meter_track(meter, i)); i++)
        level = fmax(level, 0) + fmax(level_of(model, track, range, true), 0);
    return level * meter->scale;
}

struct ct_onset ct_onset_find(struct ct_model *model, const struct ct_meter *meter, int64_t time_ns)
{
    int64_t window_ns = meter->window_ns ? meter->window_ns : CT_SECOND;
    int64_t from_ns =
        CT_MAX(time_ns - 2 * window_ns, ct_run_at(&model->catalog, time_ns)->start_ns);
    int64_t step_ns = 2 * window_ns / STEPS, split_ns = time_ns - step_ns;
    /* The split that best explains the variance, as in a regression tree. */
    double best = 0;
    for (int64_t at_ns = split_ns; meter->window_ns && at_ns > from_ns; at_ns -= step_ns) {
        double leap = meter_level(model, meter, (struct ct_range){ from_ns, at_ns }) -
                      meter_level(model, meter, (struct ct_range){ at_ns, time_ns });
        double score = leap * leap * ct_seconds(at_ns - from_ns) * ct_seconds(time_ns - at_ns);
        if (score > best) {
            best = score;
            split_ns = at_ns;
        }
    }
    struct ct_onset change = { { from_ns, split_ns }, { split_ns, time_ns }, NAN, NAN };
    if (meter->statistic == CT_MEAN && from_ns < split_ns) {
        change.from = meter_level(model, meter, change.before);
        change.to = meter_level(model, meter, change.after);
    }
    return change;
}

/* ---- Companions ---- */

struct companion {
    const struct ct_track *track;
    double from, to, score;
};

/* The least change that is worth a word, where the unit tells. */
static double least_change(const struct ct_signal *signal)
{
    const char *unit = ct_or(signal->unit, "");
    if (signal->kind == CT_COUNTER)
        return ct_streq(unit, "ns") ? 0.03e9 : ct_streq(unit, "B") ? 4096 : 10;
    return signal->kind == CT_EVENT ? 10 : ct_streq(unit, "%") ? 10 : 0;
}

/* A gauge's standard deviation, and 0 for other signals. */
static double scatter_of(struct ct_model *model, const struct ct_track *track,
                         struct ct_range range)
{
    struct ct_figures figures = ct_query_figures(model, track, range);
    double variance = (double)(figures.rms * figures.rms - figures.mean * figures.mean);
    ct_figures_fini(&figures);
    return variance > 0 ? sqrt(variance) : 0;
}

/* A signal has changed if it has left the band that it kept to before, by more than the band's
 * width. Returns a score of 0 if it has not. */
static struct companion compare(struct ct_model *model, const struct ct_track *track,
                                const struct ct_onset *change)
{
    const struct ct_signal *signal = track->signal;
    bool as_frequency = signal->kind == CT_EVENT;
    struct companion companion = { track,
                                   .to = level_of(model, track, change->after, as_frequency) };
    int64_t length_ns = change->after.to_ns - change->after.from_ns, to_ns = change->before.to_ns;
    length_ns = CT_MIN(length_ns, (to_ns - change->before.from_ns) / 3);
    double low = INFINITY, high = -INFINITY, sum = 0;
    int known = 0;
    bool was_seen = false;
    /* The step before the change may hold the start of it. */
    to_ns -= length_ns / 2;
    for (int i = 0; i < YARDSTICKS && !isnan(companion.to) && length_ns > 0 &&
                    to_ns - length_ns >= change->before.from_ns;
         i++, to_ns -= length_ns) {
        double level =
            level_of(model, track, (struct ct_range){ to_ns - length_ns, to_ns }, as_frequency);
        low = fmin(low, level);
        high = fmax(high, level);
        sum += isnan(level) ? 0 : level;
        known += !isnan(level);
        was_seen |= level == companion.to;
    }
    if (known < 2)
        return companion;
    companion.from =
        signal->kind == CT_STATE ? level_of(model, track, change->before, false) : sum / known;
    double leap = fabs(companion.to - companion.from);
    double share = leap / fmax(fabs(companion.to), fabs(companion.from));
    if (signal->kind == CT_STATE)
        companion.score = !was_seen && leap > 0;
    else if (fmax(companion.to - high, low - companion.to) > high - low && share >= 0.25 &&
             leap >= least_change(signal) && leap > scatter_of(model, track, change->before))
        companion.score = fmin(share, 1);
    return companion;
}

/* What the program says of itself, and what one thread or unit does, tell more than sums do. */
static double weight_of(const struct ct_track *track)
{
    const char *name = track->signal->name;
    if (ct_is_of_machine(track->signal)) {
        bool is_telling = ct_track_is_all(track) || ct_starts_with(name, "sensor.") ||
                          ct_streq(name, "cpu.frequency");
        return is_telling && !ct_streq(name, "cpu.idle") ? 0.5 : 0;
    }
    bool is_own = ct_is_of_program(track->signal) || ct_starts_with(name, "func.");
    return is_own || !ct_track_is_all(track) ? 1 : 0.7;
}

static int by_score(const void *a, const void *b)
{
    const struct companion *left = a, *right = b;
    int order = ct_order(right->score, left->score);
    return order ? order : ct_order(left->track->id, right->track->id);
}

static struct ct_shown show_level(const struct ct_def *def, double level)
{
    const struct ct_signal *signal = &def->signal;
    if (signal->kind == CT_COUNTER || signal->kind == CT_EVENT)
        return ct_show_amount(level, signal->kind == CT_EVENT ? NULL : signal->unit, true);
    return signal->kind == CT_SPAN ? ct_show_amount(level, "ns", false) : ct_show_value(def, level);
}

void ct_onset_describe(struct ct_diagnosis *diagnosis, const struct ct_onset *change,
                       const struct ct_def *except, FILE *out)
{
    CT_VEC(struct companion) companions = { 0 };
    ct_each(it, &diagnosis->model->catalog.tracks) {
        const struct ct_track *track = *it;
        if (track->def == except || weight_of(track) == 0 || !ct_may_quote(diagnosis, track->def))
            continue;
        struct companion companion = compare(diagnosis->model, track, change);
        companion.score *= weight_of(track);
        if (companion.score > 0)
            ct_push(&companions, companion);
    }
    ct_sort(&companions, by_score);
    for (size_t i = 0; i < CT_MIN(companions.count, MOST_COMPANIONS); i++) {
        const struct companion *companion = &companions.at[i];
        const struct ct_def *def = companion->track->def;
        char *title = ct_track_title(companion->track);
        fprintf(out, CT_FINDING_BREAK "%s went from %s to %s", title,
                show_level(def, companion->from).text, show_level(def, companion->to).text);
        free(title);
    }
    if (companions.count > MOST_COMPANIONS)
        fprintf(out, CT_FINDING_BREAK "%zu more signals changed",
                companions.count - MOST_COMPANIONS);
    else if (!companions.count)
        fputs(CT_FINDING_BREAK "no other signal changed with it", out);
    ct_vec_free(&companions);
}
