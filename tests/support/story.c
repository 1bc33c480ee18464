#include "support/story.h"

#include "support/reference.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>

enum {
    STATES = 5
};

struct story *story_new(uint64_t seed)
{
    struct story *story = ct_new(struct story);
    story->model = ct_model_new();
    story->seed = seed;
    uint32_t bits = seed % 3 ? 1 + (uint32_t)random_below(&story->seed, 64) : 0;
    const struct ct_signal signals[STORY_PARTS] = {
        { "counter", .kind = CT_COUNTER, .bits = bits },
        { "signed", .kind = CT_GAUGE, .type = CT_SIGNED },
        { "huge", .kind = CT_GAUGE },
        { "averaged", .kind = CT_GAUGE, .type = CT_REAL, .flags = CT_AVERAGED },
        { "state", .kind = CT_STATE, .type = CT_SIGNED },
        { "span", .kind = CT_SPAN },
        { "event", .kind = CT_EVENT },
    };
    struct ct_catalog *catalog = &story->model->catalog;
    ct_catalog_put_run(catalog, &(struct ct_run){ .id = seed, .interval_ns = CT_MS });
    for (size_t part = 0; part < STORY_PARTS; part++)
        story->tracks[part] = ct_catalog_track(
            catalog, ct_catalog_declare(catalog, &signals[part], "story"), NULL, NULL);
    story->raw = bits ? UINT64_MAX - 1000 : 1000;
    return story;
}

void story_free(struct story *story)
{
    for (size_t part = 0; part < STORY_PARTS; part++)
        ct_vec_free(&story->truth[part]);
    ct_model_free(story->model);
    free(story);
}

/* ---- Telling ---- */

static void read_counter(struct story *story, struct ct_sample *given, struct ct_sample *stored)
{
    uint32_t bits = story->tracks[STORY_COUNTER]->signal->bits;
    uint64_t mask = bits ? UINT64_MAX >> (64 - bits) : UINT64_MAX;
    uint64_t gain = random_below(&story->seed, UINT64_C(1) << CT_MIN(bits ? bits : 20, 40));
    bool has_baseline = false;
    ct_each(earlier, &story->truth[STORY_COUNTER])
        if ((has_baseline = earlier->quality != CT_MISSING))
            break;
    if (has_baseline && !bits && story->raw && !random_below(&story->seed, 50)) {
        story->raw /= 2;
        stored->quality = CT_MISSING;
    } else {
        story->raw += gain;
        stored->value.u += has_baseline ? gain : 0;
    }
    given->value.u = story->raw & mask;
}

static void tell_one(struct story *story, enum story_part part)
{
    static const char *const texts[] = { "plain", "", "two\nlines \xff" };
    ct_samples *truth = &story->truth[part];
    struct ct_sample last = truth->count ? ct_last(truth) : (struct ct_sample){ 0 };
    struct ct_sample given = { .time_ns = story->now_ns }, stored = given;
    uint64_t random = random_next(&story->seed);
    stored.value.u = part == STORY_COUNTER ? last.value.u : 0;
    if (!random_below(&story->seed, 40)) {
        given.quality = stored.quality = CT_MISSING;
        given.field[0] = stored.field[0] = 1 + (int64_t)(random % 3);
    } else if (part == STORY_COUNTER) {
        read_counter(story, &given, &stored);
    } else {
        if (part == STORY_SIGNED)
            given.value.i = (int64_t)(random % 2001) - 1000;
        else if (part == STORY_HUGE)
            given.value.u = UINT64_MAX - random % 1000;
        else if (part == STORY_AVERAGED)
            given.value.f = (double)(random % 10000) / 7;
        else if (part == STORY_STATE)
            given.value.u = random % STATES;
        else if (part == STORY_EVENT)
            given.text = texts[random % CT_COUNT(texts)];
        else if (random % 3 < last.depth)
            given =
                (struct ct_sample){ story->now_ns, .value.u = random % 999, .edge = CT_EDGE_END };
        else
            given.edge = CT_EDGE_BEGIN;
        given.tid = (uint32_t)(random >> 62);
        stored = given;
        if (part == STORY_SPAN)
            stored.depth = (uint16_t)(last.depth + (given.edge == CT_EDGE_BEGIN ? 1 : -1));
    }
    ct_model_feed(story->model, story->tracks[part], &given, 1, 0);
    bool is_repeat =
        truth->count && last.quality == stored.quality &&
        (stored.quality ? !stored.field[0] : part == STORY_STATE && last.value.u == stored.value.u);
    if (!is_repeat)
        ct_push(truth, stored);
    story->model->end_ns = story->now_ns;
}

void story_tell(struct story *story, size_t leaves, size_t samples_in_leaf)
{
    while (leaves--) {
        /* Some tracks sit a leaf out. */
        uint64_t parts = 1 + random_below(&story->seed, 3 * STORY_PARTS);
        for (size_t n = 1 + random_below(&story->seed, 2 * samples_in_leaf); n--;) {
            uint64_t pace = random_below(&story->seed, 100);
            if (pace >= 30)
                story->now_ns +=
                    (int64_t)random_below(&story->seed, pace == 99 ? CT_SECOND : CT_MS);
            tell_one(story,
                     (enum story_part)random_below(&story->seed, CT_MIN(parts, STORY_PARTS)));
        }
        ct_history_seal(&story->model->history);
    }
}

int64_t story_snapshot(struct story *story)
{
    ct_catalog_add_note(&story->model->catalog, CT_SNAPSHOT, story->now_ns, NULL, NULL);
    return story->now_ns++;
}

static int64_t random_time(struct story *story)
{
    const ct_samples *truth = &story->truth[random_below(&story->seed, STORY_PARTS)];
    if (truth->count && random_below(&story->seed, 2))
        return truth->at[random_below(&story->seed, truth->count)].time_ns;
    return (int64_t)random_below(&story->seed, (uint64_t)story->model->end_ns + 1);
}

struct ct_range story_range(struct story *story)
{
    int64_t a = random_time(story), b = random_time(story);
    return (struct ct_range){ CT_MIN(a, b), CT_MAX(a, b) };
}

const struct ct_track *story_track(const struct story *story, const struct ct_model *model,
                                   enum story_part part)
{
    const struct ct_track *track =
        ct_find_track(&model->catalog, story->tracks[part]->signal->name, NULL);
    cr_assert_not_null(track);
    return track;
}

/* ---- Checking ---- */

struct sums {
    uint64_t count, lost;
    ct_number min, max, sum;
    int64_t known_ns, state_ns[STATES];
    uint64_t entries[STATES];
    const struct ct_sample *last;
};

static void add_interval(struct sums *sums, enum story_part part, const struct ct_sample *next,
                         struct ct_range range)
{
    const struct ct_sample *last = sums->last;
    bool is_known = last->quality != CT_MISSING;
    int64_t ns = (next ? next->time_ns : range.to_ns) - CT_MAX(last->time_ns, range.from_ns);
    if (part == STORY_STATE && is_known) {
        sums->state_ns[last->value.u] += ns;
        sums->min = fminl(sums->min, last->value.i);
        sums->max = fmaxl(sums->max, last->value.i);
    }
    sums->known_ns += (part == STORY_STATE ? is_known : last->depth > 0) ? ns : 0;
}

static struct sums add_up(const struct story *story, enum story_part part, struct ct_range range)
{
    struct sums sums = { .min = NAN, .max = NAN };
    ct_each(sample, &story->truth[part]) {
        if (sample->time_ns > range.to_ns)
            break;
        bool is_inside = sample->time_ns > range.from_ns;
        if (is_inside && sums.last)
            add_interval(&sums, part, sample, range);
        sums.last = sample;
        sums.lost += is_inside ? (uint64_t)sample->field[0] : 0;
        if (!is_inside || sample->quality == CT_MISSING || sample->edge == CT_EDGE_BEGIN)
            continue;
        sums.count++;
        ct_number value = ct_number_of(story->tracks[part]->signal->type, sample->value);
        sums.sum += value;
        sums.min = fminl(sums.min, value);
        sums.max = fmaxl(sums.max, value);
        if (part == STORY_STATE)
            sums.entries[sample->value.u]++;
    }
    if (sums.last)
        add_interval(&sums, part, NULL, range);
    return sums;
}

#define AGREE(got, wanted, tolerance)                                                            \
    do {                                                                                         \
        ct_number got_ = (got), wanted_ = (wanted);                                              \
        if (!(fabsl(got_ - wanted_) <= (tolerance) * fabsl(wanted_)))                            \
            cr_assert_fail("story %" PRIu64 ", %s in %" PRId64 "..%" PRId64                      \
                           ": %s is %Lf, not %Lf",                                               \
                           story->model->catalog.runs.at->id, story->tracks[part]->signal->name, \
                           range.from_ns, range.to_ns, #got, got_, wanted_);                     \
    } while (0)

static void check_part(const struct story *story, enum story_part part, struct ct_range range,
                       const struct ct_figures *figures)
{
    struct sums sums = add_up(story, part, range);
    AGREE(figures->exists, sums.last != NULL, 0);
    AGREE(figures->count, sums.count, 0);
    AGREE(figures->lost, sums.lost, 0);
    const struct ct_signal *signal = story->tracks[part]->signal;
    if (signal->kind <= CT_GAUGE) {
        struct reference expected =
            compute_reference(&story->model->catalog, signal, &story->truth[part], range);
        assert_matches_reference(signal, figures, &expected, range);
    } else if (sums.count) {
        AGREE(figures->min, sums.min, 0);
        AGREE(figures->max, sums.max, 0);
        if (part != STORY_STATE)
            AGREE(figures->mean, sums.sum / sums.count, 1e-12);
    }
    if (part == STORY_STATE || part == STORY_SPAN)
        AGREE(figures->covered_ns, sums.known_ns, 0);
    if (part == STORY_SPAN && sums.count) {
        AGREE(figures->total, sums.sum, 0);
        AGREE(figures->open, sums.last->depth, 0);
    }
    ct_each(tally, &figures->states) {
        AGREE(tally->time_ns, sums.state_ns[tally->value], 0);
        AGREE(tally->entries, sums.entries[tally->value], 0);
        sums.known_ns -= tally->time_ns;
    }
    if (part == STORY_STATE)
        AGREE(sums.known_ns, 0, 0);
}

void story_check_figures(const struct story *story, struct ct_model *model, struct ct_range range)
{
    for (enum story_part part = 0; part < STORY_PARTS; part++) {
        struct ct_figures figures = ct_query_figures(model, story_track(story, model, part), range);
        check_part(story, part, range, &figures);
        ct_figures_fini(&figures);
    }
}

static bool is_same(const struct ct_sample *a, const struct ct_sample *b)
{
    return a->time_ns == b->time_ns && a->value.u == b->value.u && a->quality == b->quality &&
           a->edge == b->edge && a->depth == b->depth && a->tid == b->tid &&
           a->field[0] == b->field[0] && ct_streq(ct_or(a->text, ""), ct_or(b->text, ""));
}

void story_check_rows(const struct story *story, struct ct_model *model, struct ct_range range)
{
    for (enum story_part part = 0; part < STORY_PARTS; part++) {
        const struct ct_track *track = story_track(story, model, part);
        const struct ct_sample *last = NULL;
        ct_rows rows = { 0 };
        size_t next = 0;
        AGREE(ct_query_rows(model, track, range, &rows), true, 0);
        ct_each(sample, &story->truth[part]) {
            last = sample->time_ns <= range.to_ns ? sample : last;
            if (sample == last && sample->time_ns > range.from_ns)
                AGREE(next < rows.count && is_same(&rows.at[next++].sample, sample), true, 0);
        }
        AGREE(rows.count, next, 0);
        struct ct_point point;
        AGREE(ct_query_point(model, track, range.to_ns, &point), last != NULL, 0);
        ct_rows_clear(&rows);
        ct_query_latest(model, track, range.to_ns, 3, &rows);
        AGREE(rows.count, last ? CT_MIN(3, last - story->truth[part].at + 1) : 0, 0);
        if (last && rows.count) {
            AGREE(point.time_ns == last->time_ns && point.value.u == last->value.u, true, 0);
            AGREE(is_same(&ct_last(&rows).sample, last), true, 0);
        }
        ct_rows_free(&rows);
    }
}
