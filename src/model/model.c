#include "model/model.h"

#include "base/text.h"
#include "base/units.h"
#include "model/derive.h"
#include "model/operand.h"
#include "model/rules/diagnosis.h"

struct ct_model *ct_model_new(void)
{
    struct ct_model *model = ct_new(struct ct_model);
    model->history.catalog = &model->catalog;
    return model;
}

void ct_model_free(struct ct_model *model)
{
    if (!model)
        return;
    ct_diagnosis_free(model->diagnosis);
    ct_each(derived, &model->derived)
        ct_derived_free(*derived);
    ct_each(inlet, &model->inlets) {
        if (inlet->large_states)
            ct_map_fini(inlet->large_states);
        free(inlet->large_states);
    }
    ct_vec_free(&model->derived);
    ct_map_fini(&model->derived_index);
    ct_vec_free(&model->inlets);
    ct_focus_fini(&model->focus);
    ct_history_fini(&model->history);
    ct_catalog_fini(&model->catalog);
    free(model);
}

/* ---- The stream ---- */

static void unfold_counter(struct ct_inlet *inlet, uint32_t bits, struct ct_sample *sample)
{
    uint64_t raw = sample->value.u;
    sample->value = inlet->last.value;
    if (sample->quality >= CT_MISSING) {
        inlet->has_raw &= sample->edge != CT_EDGE_GONE;
        return;
    }
    if (inlet->has_raw && bits)
        sample->value.u += (raw - inlet->raw) & (UINT64_MAX >> (64 - bits));
    else if (inlet->has_raw && raw >= inlet->raw)
        sample->value.u += raw - inlet->raw;
    else if (inlet->has_raw)
        *sample = (struct ct_sample){ .time_ns = sample->time_ns,
                                      .value = sample->value,
                                      .quality = CT_MISSING };
    inlet->raw = raw;
    inlet->has_raw = true;
}

static bool has_had_state(const struct ct_inlet *inlet, uint64_t value)
{
    return value < 64 ? inlet->small_states >> value & 1
                      : inlet->large_states && ct_map_get(inlet->large_states, value);
}

static void add_state(struct ct_inlet *inlet, uint64_t value)
{
    inlet->state_count++;
    if (value < 64) {
        inlet->small_states |= UINT64_C(1) << value;
        return;
    }
    if (!inlet->large_states)
        inlet->large_states = ct_new(struct ct_map);
    ct_map_put(inlet->large_states, value, 1);
}

/* False for a repeat. */
static bool admit_state(struct ct_inlet *inlet, uint32_t max_states, struct ct_sample *sample)
{
    if (sample->value.i != CT_POOLED && !has_had_state(inlet, sample->value.u)) {
        if (inlet->state_count < max_states)
            add_state(inlet, sample->value.u);
        else
            sample->value.i = CT_POOLED;
    }
    return !inlet->started || inlet->last.quality == CT_MISSING ||
           inlet->last.value.u != sample->value.u;
}

static uint16_t depth_after(uint16_t depth, const struct ct_sample *sample)
{
    if (sample->quality == CT_MISSING)
        return 0;
    if (sample->edge == CT_EDGE_BEGIN)
        return depth == UINT16_MAX ? depth : (uint16_t)(depth + 1);
    return sample->edge == CT_EDGE_END && depth ? (uint16_t)(depth - 1) : depth;
}

/* Turns a sample as a source gave it into one as it is stored. False if it says nothing new. */
static inline bool admit(struct ct_inlet *inlet, const struct ct_signal *signal,
                         struct ct_sample *sample)
{
    if (inlet->started)
        sample->time_ns = CT_MAX(sample->time_ns, inlet->last.time_ns);
    if (signal->kind == CT_COUNTER)
        unfold_counter(inlet, signal->bits, sample);
    if (sample->quality >= CT_MISSING) {
        bool is_news = !inlet->started || inlet->last.quality != CT_MISSING ||
                       sample->field[0] > 0 || sample->edge != inlet->last.edge;
        if (!is_news)
            return false;
        *sample = (struct ct_sample){ .time_ns = sample->time_ns,
                                      .value.u = signal->kind == CT_COUNTER ? sample->value.u : 0,
                                      .field[0] = CT_MAX(sample->field[0], 0),
                                      .quality = CT_MISSING,
                                      .edge = sample->edge == CT_EDGE_GONE ? CT_EDGE_GONE : 0 };
    }
    if (signal->kind == CT_SPAN)
        sample->depth = depth_after(inlet->last.depth, sample);
    else if (signal->kind == CT_STATE && sample->quality != CT_MISSING &&
             !admit_state(inlet, signal->max_states, sample))
        return false;
    inlet->last = ct_point_of(sample);
    inlet->started = true;
    return true;
}

void ct_model_feed(struct ct_model *model, const struct ct_track *track,
                   const struct ct_sample *samples, size_t count, int64_t shift_ns)
{
    ct_extend(&model->inlets, (size_t)track->id + 1);
    struct ct_inlet *inlet = &model->inlets.at[track->id];
    /* Texts are long, so they go in a few at a time to let the leaf close when it is full. */
    size_t most = track->signal->kind == CT_EVENT ? 64 : CT_CHUNK_ROWS;
    for (size_t room; count; samples += room, count -= room) {
        struct ct_sample *stored =
            ct_history_reserve(&model->history, track->id, CT_MIN(count, most), &room);
        size_t kept = 0;
        for (size_t i = 0; i < CT_MIN(room, count); i++) {
            stored[kept] = samples[i];
            stored[kept].time_ns = (int64_t)((uint64_t)samples[i].time_ns + (uint64_t)shift_ns);
            kept +=
                ct_time_is_sane(stored[kept].time_ns) && admit(inlet, track->signal, &stored[kept]);
        }
        ct_history_commit(&model->history, track->id, kept);
    }
    model->end_ns = CT_MAX(model->end_ns, inlet->last.time_ns);
}

void ct_model_interrupt(struct ct_model *model, const struct ct_track *track, int64_t time_ns,
                        enum ct_edge edge)
{
    if (track->id >= model->inlets.count || !model->inlets.at[track->id].started ||
        model->inlets.at[track->id].last.edge == CT_EDGE_GONE)
        return;
    struct ct_sample gap = { .time_ns = time_ns, .quality = CT_MISSING, .edge = (uint8_t)edge };
    ct_model_feed(model, track, &gap, 1, 0);
}

bool ct_model_check_globs(const struct ct_model *model, const char *option, const ct_strings *globs,
                          struct ct_error *err)
{
    ct_each(glob, globs) {
        bool matches = ct_model_derives(model, *glob);
        ct_each(def, &model->catalog.defs)
            matches = matches || ct_glob_match(*glob, (*def)->signal.name);
        if (matches)
            continue;
        ct_fail(err, "`countertop list signals` names them", "--%s: no signal matches `%s`", option,
                *glob);
        return ct_blame_source(&model->catalog, *glob, true, err);
    }
    return true;
}

/* ---- Ranges ---- */

struct ct_range ct_model_run_range(const struct ct_model *model, size_t index)
{
    struct ct_range range = ct_model_range(model);
    if (index)
        range.from_ns = model->catalog.runs.at[index].start_ns;
    if (index + 1 < model->catalog.runs.count)
        range.to_ns = model->catalog.runs.at[index + 1].start_ns;
    return range;
}

struct ct_note *ct_latest_snapshot(const struct ct_model *model, int64_t time_ns)
{
    struct ct_note *latest = NULL;
    ct_each(note, &model->catalog.notes)
        if (note->kind == CT_SNAPSHOT && note->time_ns <= time_ns &&
            (!latest || note->time_ns >= latest->time_ns))
            latest = note;
    return latest;
}

static bool no_such_time(const struct ct_model *model, const char *text, struct ct_error *err)
{
    struct ct_nearest nearest = { .typed = text };
    ct_each(note, &model->catalog.notes)
        if (note->kind == CT_SNAPSHOT)
            ct_nearest_offer(&nearest, note->name);
    return ct_reject(err,
                     ct_nearest_remedy(&nearest, "`countertop list snapshots --in FILE` names the "
                                                 "snapshots; a time needs a unit, as in 2.5s"),
                     "`%s` is neither a snapshot nor a time", text);
}

bool ct_model_find_time(const struct ct_model *model, const char *text, int64_t *time_ns,
                        struct ct_error *err)
{
    const struct ct_note *snapshot = ct_find_snapshot(&model->catalog, text);
    bool from_end = *text == '-';
    if (snapshot)
        *time_ns = snapshot->time_ns;
    else if (ct_streq(text, "start") || ct_streq(text, "end"))
        *time_ns = *text == 's' ? 0 : model->end_ns;
    else if (!ct_parse_duration(text + from_end, time_ns, err))
        return no_such_time(model, text, err);
    else if (from_end)
        *time_ns = CT_MAX(model->end_ns - *time_ns, 0);
    return true;
}

bool ct_model_find_range(const struct ct_model *model, const char *text, struct ct_range *range,
                         struct ct_error *err)
{
    const char *dots = ct_find_snapshot(&model->catalog, text) ? NULL : strstr(text, "..");
    const char *to = dots ? dots + 2 : text;
    char *from = ct_strndup(text, dots ? (size_t)(dots - text) : 0);
    *range = ct_model_range(model);
    bool found = (!*from || ct_model_find_time(model, from, &range->from_ns, err)) &&
                 (!*to || ct_model_find_time(model, to, &range->to_ns, err));
    free(from);
    if (!found)
        return false;
    if (range->from_ns > model->end_ns)
        return ct_reject(err, "choose an earlier time", "`%s` starts after the end, at %s", text,
                         ct_show_duration(model->end_ns).text);
    if (range->from_ns > range->to_ns)
        return ct_reject(err, "put the earlier end first", "`%s` ends before it starts", text);
    /* The baselines are taken at time 0, and must fall within a range that starts there. */
    range->from_ns = range->from_ns ? range->from_ns : -1;
    range->to_ns = CT_MIN(range->to_ns, model->end_ns);
    return true;
}
