#include "model/catalog.h"

#include "base/text.h"

static bool same_text(const char *a, const char *b)
{
    return a && b ? ct_streq(a, b) : a == b;
}

/* If so, a status says what is being left out. */
static bool is_full(struct ct_catalog *catalog, size_t count, size_t most, const char *things,
                    const char *remedy)
{
    if (count < most)
        return false;
    struct ct_error problem;
    ct_fail(&problem, remedy, "only the first %zu %s are kept", most, things);
    ct_catalog_set_status(catalog, "countertop", things, &problem);
    return true;
}

struct ct_signal ct_signal_copy(const struct ct_signal *signal)
{
    struct ct_signal own = *signal;
    own.name = ct_strdup(signal->name);
    own.unit = signal->unit && *signal->unit ? ct_strdup(signal->unit) : NULL;
    own.help = ct_strdup_or_null(signal->help);
    own.caveat = ct_strdup_or_null(signal->caveat);
    own.item = ct_strdup_or_null(signal->item);
    for (size_t i = 0; i < CT_FIELDS; i++)
        own.fields[i] = ct_strdup_or_null(signal->fields[i]);
    own.kind = (enum ct_kind)CT_MIN((unsigned)signal->kind, CT_EVENT);
    own.type = own.kind == CT_COUNTER ? CT_UNSIGNED
               : own.kind == CT_SPAN  ? CT_SIGNED
                                      : (enum ct_type)CT_MIN((unsigned)signal->type, CT_REAL);
    own.bits = CT_MIN(signal->bits, 64);
    own.max_states = signal->max_states ? CT_MIN(signal->max_states, CT_MAX_STATES) : 64;
    return own;
}

void ct_signal_fini(struct ct_signal *signal)
{
    const char *texts[] = { signal->name, signal->unit,      signal->help,     signal->caveat,
                            signal->item, signal->fields[0], signal->fields[1] };
    for (size_t i = 0; i < CT_COUNT(texts); i++)
        free((char *)texts[i]);
}

static void def_free(struct ct_def *def)
{
    ct_signal_fini(&def->signal);
    ct_each(label, &def->labels)
        free(label->text);
    ct_vec_free(&def->labels);
    ct_vec_free(&def->tracks);
    ct_map_fini(&def->label_index);
    free(def->source);
    free(def->formula);
    free(def);
}

void ct_catalog_fini(struct ct_catalog *catalog)
{
    ct_each(def, &catalog->defs)
        def_free(*def);
    ct_each(track, &catalog->tracks) {
        if ((*track)->owns_instance)
            free((*track)->instance);
        if ((*track)->owns_parent)
            free((*track)->parent);
    }
    ct_each(shelf, &catalog->shelves)
        ct_vec_free(shelf);
    ct_vec_free(&catalog->shelves);
    ct_each(place, &catalog->places) {
        free(place->function);
        free(place->module);
        free(place->file);
    }
    ct_each(run, &catalog->runs) {
        free(run->host);
        free(run->workload);
    }
    ct_each(note, &catalog->notes) {
        free(note->name);
        free(note->text);
    }
    ct_each(status, &catalog->statuses) {
        free(status->source);
        free(status->item);
        free(status->cause);
        free(status->remedy);
    }
    ct_each(goal, &catalog->goals)
        free(goal->text);
    ct_vec_free(&catalog->goals);
    ct_vec_free(&catalog->defs);
    ct_vec_free(&catalog->tracks);
    ct_vec_free(&catalog->places);
    ct_vec_free(&catalog->runs);
    ct_vec_free(&catalog->notes);
    ct_vec_free(&catalog->statuses);
    ct_map_fini(&catalog->def_index);
    ct_map_fini(&catalog->track_index);
    ct_map_fini(&catalog->status_index);
    ct_map_fini(&catalog->snapshot_index);
}

/* ---- Signals and tracks ---- */

struct ct_def *ct_find_def(const struct ct_catalog *catalog, const char *name)
{
    uint32_t id = ct_map_get(&catalog->def_index, ct_hash(0, name));
    return id ? catalog->defs.at[id - 1] : NULL;
}

struct ct_def *ct_catalog_declare(struct ct_catalog *catalog, const struct ct_signal *signal,
                                  const char *source)
{
    struct ct_signal own = ct_signal_copy(signal);
    struct ct_def *def;
    /* Samples that are already stored would be misread under another kind or type. */
    for (int n = 2; (def = ct_find_def(catalog, own.name)) &&
                    (def->signal.kind != own.kind || def->signal.type != own.type);
         n++) {
        free((char *)own.name);
        own.name = ct_format("%s#%d", signal->name, n);
    }
    if (def) {
        ct_signal_fini(&def->signal);
    } else {
        def = *ct_push(&catalog->defs, ct_new(struct ct_def));
        def->id = (uint32_t)catalog->defs.count;
        def->source = ct_strdup(source);
        ct_map_put(&catalog->def_index, ct_hash(0, own.name), def->id);
    }
    def->signal = own;
    def->revision = ++catalog->revision;
    return def;
}

struct ct_track *ct_find_instance(const struct ct_catalog *catalog, const struct ct_def *def,
                                  const char *instance)
{
    uint32_t id = ct_map_get(&catalog->track_index, ct_hash(def->id, ct_or(instance, "all")));
    return id ? catalog->tracks.at[id - 1] : NULL;
}

struct ct_track *ct_find_track(const struct ct_catalog *catalog, const char *name,
                               const char *instance)
{
    const struct ct_def *def = ct_find_def(catalog, name);
    return def ? ct_find_instance(catalog, def, instance) : NULL;
}

static void change_name(char **name, bool *is_owned, const char *text)
{
    char *old = *is_owned ? *name : NULL;
    *name = ct_strdup(text);
    *is_owned = true;
    free(old);
}

static struct ct_track *find_room(struct ct_catalog *catalog, size_t names_size)
{
    enum {
        SHELF_BYTES = 16 << 10,
        ALIGNMENT = _Alignof(struct ct_track)
    };
    size_t size = (sizeof(struct ct_track) + names_size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    ct_bytes *shelf = catalog->shelves.count ? &ct_last(&catalog->shelves) : NULL;
    if (!shelf || shelf->count + size > shelf->room) {
        shelf = ct_push(&catalog->shelves, (ct_bytes){ 0 });
        ct_reserve(shelf, CT_MAX(size, SHELF_BYTES));
    }
    shelf->count += size;
    return (struct ct_track *)(shelf->at + shelf->count - size);
}

static struct ct_track *shelve_track(struct ct_catalog *catalog, const char *instance,
                                     const char *parent)
{
    size_t instance_size = strlen(instance) + 1, parent_size = parent ? strlen(parent) + 1 : 0;
    struct ct_track *track = find_room(catalog, instance_size + parent_size);
    char *names = (char *)(track + 1);
    *track = (struct ct_track){
        .instance = memcpy(names, instance, instance_size),
        .parent = parent ? memcpy(names + instance_size, parent, parent_size) : NULL,
    };
    return track;
}

struct ct_track *ct_catalog_track(struct ct_catalog *catalog, struct ct_def *def,
                                  const char *instance, const char *parent)
{
    struct ct_track *track = ct_find_instance(catalog, def, instance);
    if (track && parent && !same_text(track->parent, parent)) {
        change_name(&track->parent, &track->owns_parent, parent);
        track->revision = ++catalog->revision;
    }
    if (track || is_full(catalog, catalog->tracks.count, CT_MAX_TRACKS, "instances of signals",
                         "choose some with --only, or begin a new recording"))
        return track;
    track = *ct_push(&catalog->tracks, shelve_track(catalog, ct_or(instance, "all"), parent));
    track->id = (ct_track_id)catalog->tracks.count;
    track->def = def;
    track->signal = &def->signal;
    track->revision = ++catalog->revision;
    ct_map_put(&catalog->track_index, ct_hash(def->id, track->instance), track->id);
    ct_push(&def->tracks, track);
    return track;
}

void ct_catalog_rename(struct ct_catalog *catalog, struct ct_track *track, const char *instance)
{
    if (ct_find_instance(catalog, track->def, instance))
        return;
    ct_map_put(&catalog->track_index, ct_hash(track->def->id, track->instance), 0);
    change_name(&track->instance, &track->owns_instance, instance);
    ct_map_put(&catalog->track_index, ct_hash(track->def->id, instance), track->id);
    track->revision = ++catalog->revision;
}

const char *ct_kind_name(enum ct_kind kind)
{
    static const char *const names[] = { "counter", "gauge", "state", "span", "event" };
    return names[kind];
}

const char *ct_quality_name(enum ct_quality quality)
{
    static const char *const names[] = { "exact", "estimated", "missing" };
    return names[quality];
}

int ct_track_order(const void *a, const void *b)
{
    const struct ct_track *left = *(struct ct_track *const *)a;
    const struct ct_track *right = *(struct ct_track *const *)b;
    if (left->def != right->def)
        return strverscmp(left->signal->name, right->signal->name);
    int all = ct_track_is_all(right) - ct_track_is_all(left);
    return all ? all : strverscmp(left->instance, right->instance);
}

ct_tracks ct_search_signals(const struct ct_catalog *catalog, const char *pattern)
{
    ct_tracks firsts = { 0 };
    ct_each(def, &catalog->defs)
        if ((*def)->tracks.count && ct_text_matches(pattern, (*def)->signal.name))
            ct_push(&firsts, (*def)->tracks.at[0]);
    ct_sort(&firsts, ct_track_order);
    return firsts;
}

const char *ct_find_label(const struct ct_def *def, int64_t value)
{
    uint32_t id = ct_map_get(&def->label_index, (uint64_t)value);
    if (id)
        return def->labels.at[id - 1].text;
    return def->signal.kind == CT_STATE && value == CT_POOLED ? "(others)" : NULL;
}

void ct_catalog_label(struct ct_catalog *catalog, struct ct_def *def, int64_t value,
                      const char *text)
{
    uint32_t id = ct_map_get(&def->label_index, (uint64_t)value);
    if (!id) {
        ct_push(&def->labels, (struct ct_label){ .value = value });
        id = (uint32_t)def->labels.count;
        ct_map_put(&def->label_index, (uint64_t)value, id);
    }
    if (same_text(def->labels.at[id - 1].text, text))
        return;
    ct_replace(&def->labels.at[id - 1].text, text);
    def->revision = ++catalog->revision;
}

/* ---- Places ---- */

uint32_t ct_catalog_add_place(struct ct_catalog *catalog)
{
    ct_push(&catalog->places, (struct ct_place){ .revision = ++catalog->revision });
    return (uint32_t)catalog->places.count;
}

void ct_catalog_name_place(struct ct_catalog *catalog, uint32_t id, const struct ct_location *frame)
{
    struct ct_place *place = &catalog->places.at[id - 1];
    if (place->function || place->code)
        return;
    ct_replace(&place->function, frame->function);
    ct_replace(&place->module, frame->module && *frame->module ? frame->module : NULL);
    ct_replace(&place->file, frame->file && *frame->file ? frame->file : NULL);
    place->line = frame->line;
    place->revision = ++catalog->revision;
}

uint32_t ct_catalog_add_stack(struct ct_catalog *catalog, uint32_t caller, uint32_t code)
{
    uint32_t id = ct_catalog_add_place(catalog);
    catalog->places.at[id - 1].code = code;
    catalog->places.at[id - 1].caller = caller;
    return id;
}

const struct ct_place *ct_find_place(const struct ct_catalog *catalog, uint32_t id)
{
    if (id && id <= catalog->places.count && catalog->places.at[id - 1].code)
        id = catalog->places.at[id - 1].code;
    bool named = id && id <= catalog->places.count && catalog->places.at[id - 1].function;
    return named ? &catalog->places.at[id - 1] : NULL;
}

/* ---- Runs, notes and statuses ---- */

void ct_catalog_put_run(struct ct_catalog *catalog, const struct ct_run *run)
{
    size_t number = catalog->runs.count;
    while (number && catalog->runs.at[number - 1].id != run->id)
        number--;
    if (!number && is_full(catalog, catalog->runs.count, CT_MAX_RUNS, "runs",
                           "begin a new recording, or open fewer files of the folder"))
        return;
    struct ct_run own = *run;
    own.host = ct_strdup(ct_or(run->host, ""));
    own.workload = ct_strdup_or_null(run->workload);
    own.revision = ++catalog->revision;
    struct ct_run *slot =
        number ? &catalog->runs.at[number - 1] : ct_push(&catalog->runs, (struct ct_run){ 0 });
    free(slot->host);
    free(slot->workload);
    *slot = own;
}

const struct ct_run *ct_run_at(const struct ct_catalog *catalog, int64_t time_ns)
{
    static const struct ct_run blank = { .host = "", .interval_ns = 100000000 };
    const struct ct_run *found = catalog->runs.count ? catalog->runs.at : &blank;
    for (size_t count = catalog->runs.count; count > 1;) {
        size_t half = count / 2;
        found += found[half].start_ns <= time_ns ? half : 0;
        count -= half;
    }
    return found;
}

struct ct_note *ct_find_snapshot(const struct ct_catalog *catalog, const char *name)
{
    uint32_t id = ct_map_get(&catalog->snapshot_index, ct_hash(0, name));
    return id ? &catalog->notes.at[id - 1] : NULL;
}

static void name_snapshot(struct ct_catalog *catalog, struct ct_note *note, const char *name)
{
    if (note->name)
        ct_map_put(&catalog->snapshot_index, ct_hash(0, note->name), 0);
    size_t n = catalog->snapshot_index.count + 1;
    char *free_name = name ? ct_strdup(name) : ct_format("%zu", n);
    while (ct_find_snapshot(catalog, free_name)) {
        free(free_name);
        free_name = name ? ct_format("%s-%zu", name, n++) : ct_format("%zu", ++n);
    }
    free(note->name);
    note->name = free_name;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): note is an element of notes */
    uint32_t index = (uint32_t)(note - catalog->notes.at);
    ct_map_put(&catalog->snapshot_index, ct_hash(0, free_name), index + 1);
}

struct ct_note *ct_catalog_add_note(struct ct_catalog *catalog, enum ct_note_kind kind,
                                    int64_t time_ns, const char *name, const char *text)
{
    struct ct_note *note =
        ct_push(&catalog->notes, (struct ct_note){ .kind = kind,
                                                   .time_ns = time_ns,
                                                   .text = ct_strdup_or_null(text),
                                                   .revision = ++catalog->revision });
    if (kind == CT_SNAPSHOT)
        name_snapshot(catalog, note, name && *name ? name : NULL);
    else
        note->name = ct_strdup(ct_or(name, ""));
    return note;
}

void ct_catalog_edit_note(struct ct_catalog *catalog, struct ct_note *note, const char *name,
                          const char *text)
{
    if (name && note->kind == CT_SNAPSHOT && !ct_streq(name, note->name))
        name_snapshot(catalog, note, name);
    if (text)
        ct_replace(&note->text, text);
    note->revision = ++catalog->revision;
}

void ct_catalog_add_goal(struct ct_catalog *catalog, const char *text)
{
    if (catalog->goals.count == CT_MAX_RULES)
        return;
    ct_each(goal, &catalog->goals)
        if (ct_streq(goal->text, text))
            return;
    ct_push(&catalog->goals, (struct ct_goal){ ct_strdup(text), ++catalog->revision });
}

void ct_catalog_set_status(struct ct_catalog *catalog, const char *source, const char *item,
                           const struct ct_error *problem)
{
    uint64_t key = ct_hash(ct_hash(0, source), ct_or(item, ""));
    uint32_t id = ct_map_get(&catalog->status_index, key);
    const char *cause = problem ? problem->cause : NULL;
    if (id ? same_text(catalog->statuses.at[id - 1].cause, cause) : item && !problem)
        return;
    if (!id) {
        ct_push(&catalog->statuses,
                (struct ct_status){ .source = ct_strdup(source), .item = ct_strdup_or_null(item) });
        id = (uint32_t)catalog->statuses.count;
        ct_map_put(&catalog->status_index, key, id);
    }
    struct ct_status *status = &catalog->statuses.at[id - 1];
    ct_replace(&status->cause, cause);
    ct_replace(&status->remedy, problem && *problem->remedy ? problem->remedy : NULL);
    status->revision = ++catalog->revision;
}
