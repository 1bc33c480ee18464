#include "recording/defs.h"

#include "base/text.h"
#include "model/derive.h"

#include <jansson.h>
#include <math.h>

static const char *const type_names[] = { "unsigned", "signed", "real" };

/* ---- Writing ---- */

/* JSON must be UTF-8, and a name need not be. NULL gives NULL, which `o*` leaves out. */
static json_t *text(const char *raw)
{
    char *clean = ct_text_clean(raw);
    json_t *string = clean ? json_string(clean) : NULL;
    free(clean);
    return string;
}

static json_t *signal_json(const struct ct_def *def)
{
    const struct ct_signal *signal = &def->signal;
    json_t *labels = def->labels.count ? json_array() : NULL;
    ct_each(label, &def->labels)
        json_array_append_new(labels,
                              json_pack("[Io]", (json_int_t)label->value, text(label->text)));
    bool has_range = signal->high > signal->low && isfinite(signal->high - signal->low);
    return json_pack(
        "{sI so ss ss so so* so* so* so* so* so* so* sI sI so* so*}", "id", (json_int_t)def->id,
        "name", text(signal->name), "kind", ct_kind_name(signal->kind), "type",
        type_names[signal->type], "source", text(def->source), "unit", text(signal->unit), "help",
        text(signal->help), "caveat", text(signal->caveat), "item", text(signal->item), "field0",
        text(signal->fields[0]), "field1", text(signal->fields[1]), "formula", text(def->formula),
        "flags", (json_int_t)signal->flags, "max_states", (json_int_t)signal->max_states, "range",
        has_range ? json_pack("[ff]", signal->low, signal->high) : NULL, "labels", labels);
}

static json_t *run_json(const struct ct_run *run)
{
    return json_pack("{sI sI sI sI so so* si so* sb so* so*}", "id", (json_int_t)run->id,
                     "start_ns", (json_int_t)run->start_ns, "wall_ns", (json_int_t)run->wall_ns,
                     "interval_ns", (json_int_t)run->interval_ns, "host", text(run->host),
                     "workload", text(run->workload), "pid", (int)run->pid, "exit_status",
                     run->exited ? json_integer(run->exit_status) : NULL, "cut", run->cut,
                     "elapsed_ns", run->elapsed_ns ? json_integer(run->elapsed_ns) : NULL,
                     "partial", run->is_partial ? json_true() : NULL);
}

/* One object a line keeps only one in memory, however large the catalog. */
static void put_line(ct_bytes *out, const char *what, json_t *object)
{
    json_t *line = json_pack("{so}", what, object);
    char *bytes = json_dumps(line, JSON_COMPACT);
    if (bytes) {
        ct_append(out, bytes, strlen(bytes));
        ct_push(out, '\n');
    }
    free(bytes);
    json_decref(line);
}

/* A place just made is told by how far back it is, as a negative number. Both ways then repeat. */
static json_t *reference_json(json_int_t id, uint32_t other)
{
    enum {
        RECENT = 4
    };
    return json_integer(id - other <= RECENT ? other - id : other);
}

/* Stacks are many, so those that follow each other share a line: the first one's id, and then for
 * each its code and its caller. */
static void put_places(ct_bytes *out, const struct ct_catalog *catalog, uint64_t since_revision)
{
    enum {
        LONGEST_ARRAY = 4096
    };
    json_t *stacks = NULL;
    ct_each(place, &catalog->places) {
        json_int_t id = place - catalog->places.at + 1;
        bool is_new = place->revision > since_revision;
        if (stacks && (!is_new || !place->code || json_array_size(stacks) > LONGEST_ARRAY)) {
            put_line(out, "stacks", stacks);
            stacks = NULL;
        }
        if (is_new && place->code) {
            stacks = stacks ? stacks : json_pack("[I]", id);
            json_array_append_new(stacks, reference_json(id, place->code));
            json_array_append_new(stacks, reference_json(id, place->caller));
        } else if (is_new) {
            put_line(out, "place",
                     json_pack("{sI so* so* so* si}", "id", id, "function", text(place->function),
                               "module", text(place->module), "file", text(place->file), "line",
                               place->line));
        }
    }
    if (stacks)
        put_line(out, "stacks", stacks);
}

void ct_defs_put(ct_bytes *out, const struct ct_catalog *catalog, uint64_t since_revision,
                 uint64_t notes_revision)
{
    ct_each(run, &catalog->runs)
        if (run->revision > since_revision)
            put_line(out, "run", run_json(run));
    ct_each(def, &catalog->defs)
        if ((*def)->revision > since_revision)
            put_line(out, "signal", signal_json(*def));
    ct_each(it, &catalog->tracks) {
        const struct ct_track *track = *it;
        if (track->revision > since_revision)
            put_line(out, "track",
                     json_pack("{sI sI so so*}", "id", (json_int_t)track->id, "signal",
                               (json_int_t)track->def->id, "instance", text(track->instance),
                               "parent", text(track->parent)));
    }
    put_places(out, catalog, since_revision);
    ct_each(note, &catalog->notes)
        if (note->revision > CT_MAX(since_revision, notes_revision))
            put_line(out, note->kind == CT_SNAPSHOT ? "snapshot" : "finding",
                     json_pack("{sI sI so so*}", "id", (json_int_t)(note - catalog->notes.at) + 1,
                               "time_ns", (json_int_t)note->time_ns, "name", text(note->name),
                               "text", text(note->text)));
    ct_each(goal, &catalog->goals)
        if (goal->revision > since_revision)
            put_line(out, "goal", json_pack("{so}", "rule", text(goal->text)));
    ct_each(status, &catalog->statuses)
        if (status->revision > since_revision)
            put_line(out, "status",
                     json_pack("{so so* so* so*}", "source", text(status->source), "item",
                               text(status->item), "cause", text(status->cause), "remedy",
                               text(status->remedy)));
}

/* ---- Reading ---- */

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int64_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int64_t time_at(const json_t *object, const char *key)
{
    int64_t time_ns = integer_at(object, key);
    return ct_time_is_sane(time_ns) ? time_ns : 0;
}

static void map_id(struct ct_defs_reader *reader, struct ct_map *map, const json_t *object,
                   uint32_t id)
{
    ct_map_put(map, (uint64_t)integer_at(object, "id"), id);
    reader->ids_differ |= integer_at(object, "id") != id;
}

/* A run without elapsed_ns is taken to last until the end of its file. */
static bool ends_after_range(const struct ct_defs_reader *reader, int64_t start_ns,
                             int64_t elapsed_ns)
{
    if (reader->range.to_ns == CT_FOREVER)
        return false;
    return !elapsed_ns || start_ns + elapsed_ns > reader->range.to_ns;
}

static void take_run(struct ct_defs_reader *reader, const json_t *object)
{
    struct ct_catalog *catalog = &reader->model->catalog;
    int64_t start_ns = time_at(object, "start_ns");
    int64_t late_ns = CT_MAX(reader->range.from_ns - start_ns, 0);
    struct ct_run run = {
        .id = (uint64_t)integer_at(object, "id") + reader->salt,
        .start_ns = CT_MAX(start_ns + late_ns + reader->shift_ns, 0),
        .wall_ns = (int64_t)((uint64_t)integer_at(object, "wall_ns") + (uint64_t)late_ns),
        .interval_ns = CT_CLAMP(integer_at(object, "interval_ns"), 1, 86400 * CT_SECOND),
        .host = (char *)text_at(object, "host"),
        .workload = (char *)text_at(object, "workload"),
        .pid = (pid_t)integer_at(object, "pid"),
        .exited = json_object_get(object, "exit_status"),
        .exit_status = (int)integer_at(object, "exit_status"),
        .cut = json_is_true(json_object_get(object, "cut")),
        .elapsed_ns = CT_MAX(time_at(object, "elapsed_ns"), 0),
        .is_partial = json_is_true(json_object_get(object, "partial")),
    };
    if (late_ns || ends_after_range(reader, start_ns, run.elapsed_ns)) {
        run.is_partial = true;
        run.elapsed_ns = 0;
    }
    if (run.workload && !ct_filter_keeps_workload(&reader->filter, reader->model)) {
        run.workload = "workload";
        run.pid = 0;
    }
    if (start_ns >= reader->range.to_ns)
        return;
    /* Of the runs that began before the range, only the last reaches into it. */
    if (late_ns && catalog->runs.count && catalog->runs.at[0].start_ns == run.start_ns)
        catalog->runs.at[0].id = run.id;
    ct_catalog_put_run(catalog, &run);
}

/* Recordings that predate CT_TRACED tell it by a signal's source. */
static bool is_traced_by_source(const struct ct_signal *signal, const char *source)
{
    static const char *const gauge_prefixes[] = { "probe.", "wire.", "swo.", "vitis.",
                                                  "ns.delta." };
    if (ct_streq(source, "watch") && signal->item)
        return !(signal->flags & CT_SAMPLED) || strstr(signal->item, "repeats=ignore");
    for (size_t i = 0; i < CT_COUNT(gauge_prefixes); i++)
        if (ct_starts_with(signal->name, gauge_prefixes[i]))
            return ct_is_held_gauge(signal);
    return false;
}

static void take_signal(struct ct_defs_reader *reader, const json_t *object)
{
    const json_t *range = json_object_get(object, "range"), *label;
    struct ct_signal signal = {
        .name = ct_or(text_at(object, "name"), "unnamed"),
        .unit = text_at(object, "unit"),
        .help = ct_filter_text(&reader->filter, text_at(object, "help")),
        .caveat = text_at(object, "caveat"),
        .item = text_at(object, "item"),
        .fields = { text_at(object, "field0"), text_at(object, "field1") },
        .flags = (uint32_t)integer_at(object, "flags"),
        .bits = 64, /* totals are stored with their wraps unfolded */
        .max_states = (uint32_t)integer_at(object, "max_states"),
        .low = json_number_value(json_array_get(range, 0)),
        .high = json_number_value(json_array_get(range, 1)),
    };
    while (signal.kind < CT_EVENT &&
           !ct_streq(ct_kind_name(signal.kind), ct_or(text_at(object, "kind"), "")))
        signal.kind++;
    while (signal.type < CT_REAL &&
           !ct_streq(type_names[signal.type], ct_or(text_at(object, "type"), "")))
        signal.type++;
    const char *source = ct_or(text_at(object, "source"), "");
    const char *formula = text_at(object, "formula");
    if (formula ? ct_formula_is_traced(&reader->model->catalog, formula)
                : is_traced_by_source(&signal, source))
        signal.flags |= CT_TRACED;
    if (!ct_filter_take_signal(&reader->filter, reader->model, &signal) ||
        ct_model_derives(reader->model, signal.name))
        return;
    struct ct_catalog *catalog = &reader->model->catalog;
    struct ct_def *def = ct_catalog_declare(catalog, &signal, source);
    ct_replace(&def->formula, ct_filter_text(&reader->filter, formula));
    map_id(reader, &reader->signals, object, def->id);
    size_t index;
    json_array_foreach(json_object_get(object, "labels"), index, label)
        ct_catalog_label(catalog, def, json_integer_value(json_array_get(label, 0)),
                         ct_or(json_string_value(json_array_get(label, 1)), ""));
}

struct ct_track *ct_defs_track(const struct ct_defs_reader *reader, ct_track_id id)
{
    uint32_t own = ct_map_get(&reader->tracks, id);
    return own ? reader->model->catalog.tracks.at[own - 1] : NULL;
}

static void take_track(struct ct_defs_reader *reader, const json_t *object)
{
    struct ct_catalog *catalog = &reader->model->catalog;
    uint32_t signal = ct_map_get(&reader->signals, (uint64_t)integer_at(object, "signal"));
    const char *instance = ct_or(text_at(object, "instance"), "all");
    struct ct_track *track = ct_defs_track(reader, (ct_track_id)integer_at(object, "id"));
    if (track)
        ct_catalog_rename(catalog, track, instance);
    if (signal)
        track = ct_catalog_track(catalog, catalog->defs.at[signal - 1], instance,
                                 text_at(object, "parent"));
    map_id(reader, &reader->tracks, object, track ? track->id : 0);
}

static struct ct_catalog *get_place_catalog(struct ct_defs_reader *reader)
{
    return ct_filter_is_active(&reader->filter) ? &reader->unfiltered : &reader->model->catalog;
}

static void copy_place_name(struct ct_defs_reader *reader, uint32_t unfiltered_id)
{
    const struct ct_place *place = &reader->unfiltered.places.at[unfiltered_id - 1];
    if (place->function)
        ct_catalog_name_place(
            &reader->model->catalog, ct_map_get(&reader->copied_places, unfiltered_id),
            &(struct ct_location){ place->function, place->module, place->file, place->line });
}

static uint32_t copy_code(struct ct_defs_reader *reader, uint32_t unfiltered_id)
{
    if (!ct_map_get(&reader->copied_places, unfiltered_id)) {
        ct_map_put(&reader->copied_places, unfiltered_id,
                   ct_catalog_add_place(&reader->model->catalog));
        copy_place_name(reader, unfiltered_id);
    }
    return ct_map_get(&reader->copied_places, unfiltered_id);
}

/* A stack may be too deep for recursion, so its uncopied callers are listed first. */
static uint32_t copy_place(struct ct_defs_reader *reader, uint32_t unfiltered_id)
{
    const struct ct_place *places = reader->unfiltered.places.at;
    ct_ids stacks = {};
    uint32_t id = unfiltered_id;
    for (; id && places[id - 1].code && !ct_map_get(&reader->copied_places, id);
         id = places[id - 1].caller)
        ct_push(&stacks, id);
    uint32_t copy = id ? copy_code(reader, id) : 0;
    while (stacks.count) {
        id = stacks.at[--stacks.count];
        copy = ct_catalog_add_stack(&reader->model->catalog, copy,
                                    copy_code(reader, places[id - 1].code));
        ct_map_put(&reader->copied_places, id, copy);
    }
    ct_vec_free(&stacks);
    return copy;
}

uint32_t ct_defs_get_place(struct ct_defs_reader *reader, uint32_t id)
{
    uint32_t mapped = ct_map_get(&reader->places, id);
    return ct_filter_is_active(&reader->filter) ? copy_place(reader, mapped) : mapped;
}

static void take_place(struct ct_defs_reader *reader, const json_t *object)
{
    struct ct_catalog *catalog = get_place_catalog(reader);
    uint32_t id = ct_map_get(&reader->places, (uint64_t)integer_at(object, "id"));
    if (!id)
        map_id(reader, &reader->places, object, id = ct_catalog_add_place(catalog));
    if (text_at(object, "function"))
        ct_catalog_name_place(
            catalog, id,
            &(struct ct_location){ text_at(object, "function"), text_at(object, "module"),
                                   text_at(object, "file"), (int)integer_at(object, "line") });
    if (ct_map_get(&reader->copied_places, id))
        copy_place_name(reader, id);
}

static uint32_t take_reference(const struct ct_defs_reader *reader, uint64_t id,
                               const json_t *reference)
{
    json_int_t number = json_integer_value(reference);
    return ct_map_get(&reader->places, (number < 0 ? id : 0) + (uint64_t)number);
}

static void take_stacks(struct ct_defs_reader *reader, const json_t *array)
{
    uint64_t id = (uint64_t)json_integer_value(json_array_get(array, 0));
    for (size_t i = 1; i + 1 < json_array_size(array); i += 2, id++) {
        if (ct_map_get(&reader->places, id))
            continue;
        uint32_t code = take_reference(reader, id, json_array_get(array, i));
        uint32_t caller = take_reference(reader, id, json_array_get(array, i + 1));
        uint32_t own = ct_catalog_add_stack(get_place_catalog(reader), caller, code);
        ct_map_put(&reader->places, id, own);
        reader->ids_differ |= id != own;
    }
}

static void take_note(struct ct_defs_reader *reader, const json_t *object, enum ct_note_kind kind,
                      const char *words)
{
    struct ct_catalog *catalog = &reader->model->catalog;
    int64_t time_ns = time_at(object, "time_ns");
    /* Every file of a run repeats its notes. */
    uint64_t key =
        (uint64_t)(time_ns + reader->shift_ns) * 1021 + (uint64_t)integer_at(object, "id");
    uint32_t id = ct_map_get(&reader->notes, key);
    const char *name = text_at(object, "name");
    if (id) {
        /* Its name may have had to change here, and must not change again and again. */
        bool is_taken = name && ct_find_snapshot(catalog, name);
        ct_catalog_edit_note(catalog, &catalog->notes.at[id - 1], is_taken ? NULL : name, words);
    } else if (time_ns >= reader->range.from_ns && time_ns <= reader->range.to_ns) {
        ct_catalog_add_note(catalog, kind, time_ns + reader->shift_ns, name, words);
        ct_map_put(&reader->notes, key, (uint32_t)catalog->notes.count);
    }
}

static void take_finding(struct ct_defs_reader *reader, const json_t *object)
{
    char *kept =
        ct_filter_finding(&reader->filter, reader->model, ct_or(text_at(object, "name"), ""),
                          ct_or(text_at(object, "text"), ""));
    if (kept)
        take_note(reader, object, CT_FINDING, *kept ? kept : NULL);
    free(kept);
}

static void take_status(struct ct_defs_reader *reader, const json_t *object)
{
    struct ct_status status = { .source = (char *)ct_or(text_at(object, "source"), ""),
                                .item = (char *)text_at(object, "item"),
                                .cause = (char *)text_at(object, "cause") };
    if (!ct_filter_keeps_status(&reader->filter, reader->model, &status))
        return;
    struct ct_error problem;
    ct_fail(&problem, ct_or(text_at(object, "remedy"), ""), "%s", ct_or(status.cause, ""));
    ct_catalog_set_status(&reader->model->catalog, status.source, status.item,
                          status.cause ? &problem : NULL);
}

static void take_goal(struct ct_defs_reader *reader, const json_t *object)
{
    const char *rule = text_at(object, "rule");
    if (rule && ct_filter_keeps_goal(&reader->filter, reader->model, rule))
        ct_catalog_add_goal(&reader->model->catalog, rule);
}

static void take_line(struct ct_defs_reader *reader, const json_t *line)
{
    const json_t *object;
    if ((object = json_object_get(line, "track")))
        take_track(reader, object);
    else if ((object = json_object_get(line, "signal")))
        take_signal(reader, object);
    else if ((object = json_object_get(line, "place")))
        take_place(reader, object);
    else if ((object = json_object_get(line, "stacks")))
        take_stacks(reader, object);
    else if ((object = json_object_get(line, "run")))
        take_run(reader, object);
    else if ((object = json_object_get(line, "snapshot")))
        take_note(reader, object, CT_SNAPSHOT,
                  ct_filter_text(&reader->filter, text_at(object, "text")));
    else if ((object = json_object_get(line, "finding")))
        take_finding(reader, object);
    else if ((object = json_object_get(line, "status")))
        take_status(reader, object);
    else if ((object = json_object_get(line, "goal")))
        take_goal(reader, object);
}

bool ct_defs_take(struct ct_defs_reader *reader, struct ct_cursor in)
{
    enum {
        LONGEST_LINE = 4 << 20
    };
    for (const uint8_t *end; in.at < in.end; in.at = end + 1) {
        end = memchr(in.at, '\n', CT_MIN((size_t)(in.end - in.at), LONGEST_LINE));
        json_t *line = end ? json_loadb((const char *)in.at, (size_t)(end - in.at), 0, NULL) : NULL;
        if (!line)
            return false;
        take_line(reader, line);
        json_decref(line);
    }
    return true;
}

void ct_defs_forget(struct ct_defs_reader *reader)
{
    ct_map_fini(&reader->signals);
    ct_map_fini(&reader->tracks);
    ct_map_fini(&reader->places);
}

void ct_defs_reader_fini(struct ct_defs_reader *reader)
{
    ct_defs_forget(reader);
    ct_map_fini(&reader->notes);
    ct_map_fini(&reader->copied_places);
    ct_catalog_fini(&reader->unfiltered);
    ct_filter_fini(&reader->filter);
}
