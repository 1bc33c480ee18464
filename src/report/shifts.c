#include "report/shifts.h"

#include "model/profile.h"

#include <math.h>

enum {
    MAX_FUNCTION_ROWS = 10,
};

/* A profile has many rows, so of unpaired runs one in a hundred may be significant by chance. */
static constexpr double UNPAIRED_ALPHA = 0.01;

/* Means over the runs of one side. */
struct function_side {
    ct_number samples, weight, share_percent;
    ct_run_values values; /* each run's weight, or by rate its weight per second */
};

/* Functions are matched by name alone, since two builds of a program may not share theirs. */
struct function_change {
    const struct ct_signal *signal;
    const char *function, *module; /* a catalog's */
    uint64_t key;
    struct function_side sides[2];
    struct ct_t_test test;
};

struct profile_diff {
    CT_VEC(struct function_change) changes;
    struct ct_map index; /* by key; valid until the changes are sorted */
    enum ct_basis basis;
    double alpha;
};

static bool has_signal(const ct_side *side, const char *name)
{
    ct_each(stretch, side)
        if ((stretch == side->at || stretch[-1].model != stretch->model) &&
            !ct_find_def(&stretch->model->catalog, name))
            return false;
    return side->count;
}

static struct function_change *find_or_add_function(struct profile_diff *diff,
                                                    const struct ct_signal *signal,
                                                    const struct ct_location *frame)
{
    uint64_t key = ct_hash(ct_hash(0, signal->name), frame->function);
    uint32_t id = ct_map_get(&diff->index, key);
    if (id)
        return &diff->changes.at[id - 1];
    ct_map_put(&diff->index, key, (uint32_t)diff->changes.count + 1);
    return ct_push(&diff->changes, (struct function_change){ .signal = signal,
                                                             .function = frame->function,
                                                             .module = frame->module,
                                                             .key = key });
}

static void add_run(struct profile_diff *diff, const ct_side sides[2], int side, size_t run,
                    const struct ct_track *track)
{
    const struct ct_stretch *stretch = &sides[side].at[run];
    struct ct_profile profile = ct_query_profile(stretch->model, track, stretch->range);
    ct_profile_rows rows = ct_profile_cut(&profile, CT_BY_FUNCTION);
    ct_number run_count = sides[side].count;
    ct_number seconds = CT_MAX(ct_stretch_duration_ns(stretch), 1) / 1e9L;
    ct_each(row, &rows) {
        if (!row->self.weight)
            break;
        struct function_side *own =
            &find_or_add_function(diff, track->signal, row->frame)->sides[side];
        own->samples += row->self.samples / run_count;
        own->weight += row->self.weight / run_count;
        own->share_percent += ct_profile_percent(&profile, row->self) / run_count;
        ct_extend(&own->values, run + 1);
        own->values.at[run] += row->self.weight / (diff->basis == CT_BASIS_RATE ? seconds : 1);
    }
    ct_vec_free(&rows);
    ct_profile_fini(&profile);
}

static struct profile_diff read_profiles(const ct_side sides[2], enum ct_basis basis)
{
    struct profile_diff diff = { .basis = basis };
    for (int side = 0; side < 2; side++)
        for (size_t run = 0; run < sides[side].count; run++) {
            ct_tracks profiles = ct_profile_tracks(&sides[side].at[run].model->catalog);
            ct_each(track, &profiles) {
                const char *name = (*track)->signal->name;
                if (has_signal(&sides[0], name) && has_signal(&sides[1], name))
                    add_run(&diff, sides, side, run, *track);
            }
            ct_vec_free(&profiles);
        }
    return diff;
}

static void profile_diff_fini(struct profile_diff *diff)
{
    ct_each(change, &diff->changes)
        for (int side = 0; side < 2; side++)
            ct_vec_free(&change->sides[side].values);
    ct_vec_free(&diff->changes);
    ct_map_fini(&diff->index);
}

static ct_number get_delta(const struct function_change *change)
{
    return change->test.sides[1].mean - change->test.sides[0].mean;
}

static int compare_by_delta(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    int order = strcmp(a->signal->name, b->signal->name);
    if (!order)
        order = ct_order(fabsl(get_delta(b)), fabsl(get_delta(a)));
    return order ? order : strcmp(a->function, b->function);
}

/* The largest change of each profile comes first. */
static struct profile_diff compare_profiles(const struct ct_comparison *comparison)
{
    struct profile_diff diff = read_profiles(comparison->sides, comparison->options.basis);
    enum ct_pairing pairing = comparison->options.pairing;
    diff.alpha = pairing == CT_PAIRED ? ct_split_alpha(comparison->options, diff.changes.count)
                                      : UNPAIRED_ALPHA;
    ct_each(change, &diff.changes) {
        struct function_side *sides = change->sides;
        /* A run in which a function was never sampled counts as 0. */
        for (int side = 0; side < 2; side++)
            ct_extend(&sides[side].values, comparison->sides[side].count);
        ct_number sample_weight =
            (sides[0].weight + sides[1].weight) / fmaxl(sides[0].samples + sides[1].samples, 1);
        if (diff.basis == CT_BASIS_RATE)
            sample_weight *= 1e9L / fmaxl(comparison->duration.sides[0].value, 1);
        change->test =
            ct_t_test_compute(&sides[0].values, &sides[1].values, pairing, sample_weight);
    }
    ct_sort(&diff.changes, compare_by_delta);
    return diff;
}

static enum ct_verdict get_verdict(const struct profile_diff *diff,
                                   const struct function_change *change)
{
    double p = ct_t_test_get_p(&change->test);
    if (isnan(p))
        return CT_UNTESTED;
    return p < diff->alpha ? CT_SIGNIFICANT : CT_NOISE;
}

/* ---- Text ---- */

static struct ct_shown format_weight(const struct profile_diff *diff,
                                     const struct function_change *change, ct_number weight)
{
    if (diff->basis == CT_BASIS_RATE)
        return ct_show_amount((double)weight, change->signal->unit, true);
    return ct_show_total(weight, change->signal->unit);
}

static struct ct_shown format_delta(const struct profile_diff *diff,
                                    const struct function_change *change, ct_number delta)
{
    return ct_show("%s%s", delta > 0 ? "+" : "", format_weight(diff, change, delta).text);
}

static void add_row(struct ct_table *table, const struct profile_diff *diff,
                    const struct function_change *change)
{
    static const char *const verdicts[] = { "", "noise", "significant" };
    const struct ct_t_test *test = &change->test;
    struct ct_interval interval = ct_t_test_get_delta_interval(test, diff->alpha);
    struct ct_shown bounds = ct_show("%s to %s", format_delta(diff, change, interval.low).text,
                                     format_delta(diff, change, interval.high).text);
    ct_table_row(table, change->function, format_weight(diff, change, test->sides[0].mean).text,
                 format_weight(diff, change, test->sides[1].mean).text,
                 format_delta(diff, change, get_delta(change)).text,
                 isnan(interval.low) ? "" : bounds.text,
                 ct_show("%.1Lf%%", change->sides[0].share_percent).text,
                 ct_show("%.1Lf%%", change->sides[1].share_percent).text, change->module,
                 verdicts[get_verdict(diff, change)]);
}

void ct_shifts_print(struct ct_document *document, const struct ct_comparison *comparison)
{
    struct profile_diff diff = compare_profiles(comparison);
    const struct function_change *changes = diff.changes.at;
    for (size_t next = 0; next < diff.changes.count;) {
        const char *name = changes[next].signal->name;
        struct ct_table table = { .sides = "lrrrrrrll" };
        size_t count = 0;
        ct_table_row(&table, ct_show("Functions, by %s", name).text, "A", "B", "delta", "interval",
                     "of A", "of B");
        for (; next < diff.changes.count && ct_streq(changes[next].signal->name, name); next++)
            if (get_delta(&changes[next]) != 0 && count++ < MAX_FUNCTION_ROWS)
                add_row(&table, &diff, &changes[next]);
        ct_table_more(&table, 0, count - CT_MIN(count, MAX_FUNCTION_ROWS));
        ct_table_finish(&table, document);
    }
    profile_diff_fini(&diff);
}

/* ---- JSON ---- */

/* `counted` has the samples for the keys `a` and `b`. */
static json_t *build_function(const struct profile_diff *diff, const struct function_change *change,
                              const struct function_side counted[2])
{
    json_t *object = json_object();
    ct_json_put_text(object, "function", change->function);
    ct_json_put_text(object, "module", change->module);
    ct_json_put(object, "a", counted[0].samples);
    ct_json_put(object, "b", counted[1].samples);
    ct_json_put(object, "delta", counted[1].samples - counted[0].samples);
    ct_json_put(object, "percent", 100 * get_delta(change) / change->test.sides[0].mean);
    json_object_set_new(object, "significant", ct_verdict_json(get_verdict(diff, change)));
    ct_json_put_text(object, "name", change->signal->name);
    for (int side = 0; side < 2; side++) {
        ct_json_put(object, side ? "weight_b" : "weight_a", change->sides[side].weight);
        ct_json_put(object, side ? "share_b" : "share_a", change->sides[side].share_percent);
    }
    return object;
}

json_t *ct_shifts_json(const struct ct_comparison *comparison)
{
    struct profile_diff diff = compare_profiles(comparison), running = {};
    /* For two instants, `a` and `b` are the samples since the start, as a signal's are. */
    if (comparison->is_one_run) {
        struct ct_stretch a = ct_get_running_stretch(comparison, 0);
        struct ct_stretch b = ct_get_running_stretch(comparison, 1);
        running = read_profiles((ct_side[]){ { &a, 1, 1 }, { &b, 1, 1 } }, CT_BASIS_TOTAL);
    }
    json_t *array = json_array();
    ct_each(change, &diff.changes) {
        if (ct_streq(change->signal->name, CT_WAITING))
            continue;
        uint32_t id = ct_map_get(&running.index, change->key);
        const struct function_change *counted = id ? &running.changes.at[id - 1] : change;
        json_array_append_new(array, build_function(&diff, change, counted->sides));
    }
    profile_diff_fini(&diff);
    profile_diff_fini(&running);
    return array;
}
