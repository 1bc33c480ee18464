#include "report/devices.h"

#include "report/parts.h"
#include "report/tables.h"
#include "report/verdict.h"

#include <math.h>

const char *const ct_measured_names[CT_M_COUNT] = {
    [CT_M_CALLS] = "calls",
    [CT_M_TIME] = "time",
    [CT_M_MIN] = "min",
    [CT_M_MEAN] = "mean",
    [CT_M_MAX] = "max",
    [CT_M_BUSY] = "busy",
    [CT_M_ACTIVE] = "active",
    [CT_M_VECTOR] = "vector",
    [CT_M_BYTES] = "bytes",
    [CT_M_RATE] = "rate",
    [CT_M_PEAK] = "peak",
    [CT_M_SHARE] = "share",
    [CT_M_LATENCY] = "latency",
    [CT_M_LATENCY_CYCLES] = "latency_cycles",
    [CT_M_USED] = "used",
    [CT_M_SIZE] = "size",
    [CT_M_OPEN] = "open",
    [CT_M_LOST] = "lost",
    [CT_M_CLOCK] = "clock",
    [CT_M_IDEAL_SHARE] = "ideal_share",
    [CT_M_STALL] = "stall",
    [CT_M_STALL_MEMORY] = "stall_memory",
    [CT_M_STALL_LOCK] = "stall_lock",
    [CT_M_STALL_STREAM] = "stall_stream",
    [CT_M_STALL_CASCADE] = "stall_cascade",
    [CT_M_STALL_DATAFLOW] = "stall_dataflow",
    [CT_M_STARVE] = "starve",
};

static const char *const families[] = { "opencl.", "vitis.", "xrt.",        "aie.",  "drm.",
                                        "nvml.",   "vcd.",   "remoteproc.", "accel." };

static const struct role {
    const char *word;
    enum ct_part_role role;
    const char *way;
} roles[] = {
    { "kernel", CT_PART_UNIT, "" }, /* the rest of its name is the part's */
    { "unit", CT_PART_UNIT, "" },
    { "enqueue", CT_PART_ENQUEUE, "" },
    { "write", CT_PART_TRANSFER, "write" },
    { "read", CT_PART_TRANSFER, "read" },
    { "copy", CT_PART_TRANSFER, "copy" },
    { "fill", CT_PART_TRANSFER, "fill" },
    { "map", CT_PART_TRANSFER, "map" },
    { "unmap", CT_PART_TRANSFER, "unmap" },
    { "migrate", CT_PART_TRANSFER, "migrate" },
    { "port_read", CT_PART_PORT, "read" },
    { "port_write", CT_PART_PORT, "write" },
    { "stream", CT_PART_STREAM, "" },
    { "bank", CT_PART_BANK, "" },
    { "tile", CT_PART_TILE, "" },
    { "client", CT_PART_CLIENT, "" },
    { "window", CT_PART_WINDOW, "" },
};

/* The labels of states whose share of the time is a figure. */
static const struct {
    const char *label;
    enum ct_measured figure;
} stays[] = {
    { "busy", CT_M_BUSY },
    { "stalled", CT_M_STALL },
    { "starved", CT_M_STARVE },
    { "memory stall", CT_M_STALL_MEMORY },
    { "lock stall", CT_M_STALL_LOCK },
    { "stream stall", CT_M_STALL_STREAM },
    { "cascade stall", CT_M_STALL_CASCADE },
};

/* A profile's windows, the best first. */
static const struct {
    const char *word, *name;
} windows[] = {
    { "kernels", "from the first kernel's start to the last one's end" },
    { "enqueues", "from the first kernel to the last, as the host saw them" },
    { "application", "that the program ran, set-up included" },
};

/* ---- Reading a signal's name ---- */

struct meaning {
    const struct role *role; /* NULL if it is not of a device */
    const char *rest;        /* what follows the role and its dot */
    enum ct_measured figure; /* CT_M_COUNT for none */
};

/* Whether a word is the first of a dotted name. */
static bool leads(const char *name, const char *word)
{
    return ct_starts_with(name, word) && strchr(".", name[strlen(word)]);
}

static struct meaning meaning_of(const struct ct_signal *signal)
{
    struct meaning meaning = { .figure = CT_M_COUNT };
    const char *word = NULL;
    for (size_t i = 0; i < CT_COUNT(families); i++)
        if (ct_starts_with(signal->name, families[i]))
            word = signal->name + strlen(families[i]);
    if (!word || signal->kind == CT_EVENT)
        return meaning;
    size_t length = strcspn(word, ".");
    meaning.rest = word + length + (word[length] == '.');
    for (const struct role *role = roles; role < roles + CT_COUNT(roles); role++)
        if (leads(word, role->word))
            meaning.role = role;
    for (int figure = 0; figure < CT_M_COUNT && meaning.role != roles; figure++)
        if (leads(meaning.rest, ct_measured_names[figure]))
            meaning.figure = (enum ct_measured)figure;
    return meaning;
}

bool ct_is_of_device(const struct ct_signal *signal)
{
    struct meaning meaning = meaning_of(signal);
    return meaning.role && (signal->kind == CT_SPAN || meaning.figure != CT_M_COUNT ||
                            meaning.role->role == CT_PART_WINDOW);
}

/* ---- Gathering ---- */

struct search {
    struct ct_model *model;
    struct ct_range range;
    ct_devices devices;
    struct ct_map device_index, part_index;
    bool is_whole; /* the range holds all of a run, and so its totals are true of it */
};

static struct ct_device *device_of(struct search *search, const struct ct_track *track)
{
    const char *parent = ct_or(track->parent, "device");
    char *name = ct_strndup(parent, strcspn(parent, "/"));
    uint64_t key = ct_hash(0, name);
    uint32_t id = ct_map_get(&search->device_index, key);
    if (id) {
        free(name);
        return &search->devices.at[id - 1];
    }
    ct_map_put(&search->device_index, key, (uint32_t)search->devices.count + 1);
    return ct_push(&search->devices, (struct ct_device){ name, .totals.ns = NAN,
                                                         .active = { CT_FOREVER, -CT_FOREVER } });
}

static struct ct_part *part_of(struct search *search, struct ct_device *device,
                               const struct meaning *meaning, const struct ct_track *track)
{
    const struct role *role = meaning->role;
    const char *name = role == roles ? meaning->rest : track->instance;
    const char *below = strchr(ct_or(track->parent, ""), '/');
    uint64_t key =
        ct_hash(ct_hash(ct_hash((uint64_t)(role - roles), device->name), name), track->instance);
    uint32_t id = ct_map_get(&search->part_index, key);
    if (id)
        return &device->parts.at[id - 1];
    struct ct_part *part = ct_push(
        &device->parts, (struct ct_part){ role->role, ct_strdup(name), role->way,
                                          ct_strdup(below ? below + 1 : ""), .busy_ns = NAN });
    for (size_t i = 0; i < CT_M_COUNT; i++)
        part->figures[i] = NAN;
    ct_map_put(&search->part_index, key, (uint32_t)device->parts.count);
    return part;
}

static bool note_first(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    (void)count;
    walk->range.from_ns = samples->time_ns;
    return false;
}

static bool note_first_summary(struct ct_walk *walk, const struct ct_summary *summary)
{
    walk->range.from_ns = summary->first.time_ns;
    return false;
}

/* Widens the time in which the device was in use to hold a track's spans. */
static void widen(const struct search *search, struct ct_device *device,
                  const struct ct_track *track, const struct ct_figures *figures)
{
    struct ct_range range = search->range;
    struct ct_walk first = { range, 2 * CT_FOREVER, .samples = note_first,
                             .summary = note_first_summary };
    struct ct_point point;
    if (!ct_query_point(search->model, track, range.from_ns, &point) || !point.depth)
        ct_query_walk(search->model, track, &first);
    /* A run that is followed by another ends all its tracks. */
    point.time_ns = CT_MIN(range.to_ns, search->model->end_ns);
    if (!figures->open && ct_query_point(search->model, track, point.time_ns, &point) &&
        point.edge == CT_EDGE_GONE)
        ct_query_point(search->model, track, point.time_ns - 1, &point);
    device->active.from_ns =
        CT_MIN(device->active.from_ns, CT_MAX(first.range.from_ns, range.from_ns));
    device->active.to_ns = CT_MAX(device->active.to_ns, point.time_ns);
}

static void take_spans(const struct search *search, struct ct_device *device, struct ct_part *part,
                       const struct ct_track *track, const struct ct_figures *figures)
{
    part->track = track;
    part->figures[CT_M_LOST] = figures->lost ? (ct_number)figures->lost : NAN;
    if (figures->quality == CT_MISSING)
        return;
    part->is_traced = true;
    if (figures->count || figures->covered_ns)
        widen(search, device, track, figures);
    if (part->has_totals && search->is_whole)
        return;
    for (size_t i = 0; part->has_totals && i < CT_M_COUNT; i++)
        part->figures[i] = NAN;
    ct_number bytes = ct_field_sum(track->signal, figures, "bytes");
    part->has_totals = false;
    part->quality = figures->quality;
    part->busy_ns = figures->covered_ns;
    part->figures[CT_M_CALLS] = figures->count;
    part->figures[CT_M_TIME] = figures->total;
    part->figures[CT_M_MIN] = figures->min;
    part->figures[CT_M_MEAN] = figures->mean;
    part->figures[CT_M_MAX] = figures->max;
    part->figures[CT_M_OPEN] = figures->open;
    part->figures[CT_M_BYTES] = bytes > 0 || !figures->count ? bytes : NAN;
}

static void note_measured(struct ct_part *part, const struct ct_figures *figures)
{
    if (figures->covered_ns > part->window.ns)
        part->window = (struct ct_window){ figures->covered_ns, "that it was measured for" };
}

static void take_figure(struct ct_part *part, enum ct_measured figure, const struct ct_track *track,
                        const struct ct_figures *figures)
{
    const struct ct_signal *signal = track->signal;
    bool is_total = ct_starts_with(signal->name, "vitis.") && signal->kind == CT_GAUGE;
    if (!is_total && !part->is_traced &&
        (!part->track || figure == CT_M_BUSY || figure == CT_M_RATE))
        part->track = track;
    if (figures->quality == CT_MISSING || (!isnan(part->figures[figure]) && part->has_totals))
        return;
    bool is_level = figure == CT_M_USED || figure == CT_M_SIZE || figure == CT_M_PEAK;
    part->figures[figure] = signal->kind == CT_SPAN      ? figures->covered_ns
                            : signal->kind == CT_COUNTER ? figures->total
                            : is_level                   ? figures->last
                                                         : figures->mean;
    part->has_totals |= is_total;
    if (!is_total && !is_level && signal->kind != CT_SPAN)
        note_measured(part, figures);
    if (signal->kind != CT_GAUGE)
        *(figure >= CT_M_STALL ? &part->in_ns : &part->summed) |= 1U << figure;
    if (!is_total && !is_level)
        part->quality = CT_MAX(part->quality, figures->quality);
}

static void take_state(struct ct_part *part, const struct ct_track *track,
                       const struct ct_figures *figures)
{
    const struct ct_def *def = track->def;
    part->track = part->track ? part->track : track;
    if (!isnan(figures->last) && fabsl(figures->last) < 0x1p62L)
        part->state = ct_find_label(def, (int64_t)figures->last);
    /* What was counted is better than what was sampled. */
    if (!isnan(part->figures[CT_M_BUSY]) || !isnan(part->figures[CT_M_TIME]) ||
        figures->covered_ns <= 0)
        return;
    for (size_t i = 0; i < CT_COUNT(stays); i++) {
        ct_each(label, &def->labels) {
            if (!ct_streq(label->text, stays[i].label))
                continue;
            part->quality = figures->quality;
            note_measured(part, figures);
            part->figures[stays[i].figure] = 0;
            ct_each(tally, &figures->states)
                if (tally->value == label->value)
                    part->figures[stays[i].figure] = 100.0L * tally->time_ns / figures->covered_ns;
        }
    }
}

static void take_window(struct ct_device *device, const char *word, ct_number ns)
{
    for (size_t i = 0; i < CT_COUNT(windows) && device->totals.name != windows[i].name; i++)
        if (ct_streq(word, windows[i].word) && ns > 0)
            device->totals = (struct ct_window){ ns, windows[i].name };
}

static void take_track(struct search *search, const struct meaning *meaning,
                       const struct ct_track *track)
{
    struct ct_figures figures = ct_query_figures(search->model, track, search->range);
    struct ct_device *device = figures.exists ? device_of(search, track) : NULL;
    if (device && meaning->role->role == CT_PART_WINDOW) {
        take_window(device, meaning->rest, figures.last);
    } else if (device) {
        struct ct_part *part = part_of(search, device, meaning, track);
        if (track->signal->kind == CT_STATE)
            take_state(part, track, &figures);
        else if (meaning->figure != CT_M_COUNT)
            take_figure(part, meaning->figure, track, &figures);
        else
            take_spans(search, device, part, track, &figures);
    }
    ct_figures_fini(&figures);
}

/* A part's figures depend on the order: totals, then counters, then spans, and last states. */
static void gather(struct search *search)
{
    static const enum ct_kind kinds[] = { CT_GAUGE, CT_COUNTER, CT_SPAN, CT_STATE };
    for (size_t i = 0; i < CT_COUNT(kinds); i++) {
        ct_each(it, &search->model->catalog.defs) {
            const struct ct_def *def = *it;
            if (def->signal.kind != kinds[i])
                continue;
            struct meaning meaning = meaning_of(&def->signal);
            if (!meaning.role || (kinds[i] != CT_STATE && !ct_is_of_device(&def->signal)))
                continue;
            /* `all` with no device of its own is the sum of the others. */
            ct_each(track, &def->tracks)
                if ((*track)->parent || !ct_track_is_all(*track) || def->tracks.count == 1)
                    take_track(search, &meaning, *track);
        }
    }
}

/* ---- Whole devices ---- */

static int part_order(const void *left, const void *right)
{
    const struct ct_part *a = left, *b = right;
    int order = ct_order(a->role, b->role);
    order = order ? order : strverscmp(a->name, b->name);
    order = order ? order : strcmp(b->way, a->way);
    return order ? order : strverscmp(a->place, b->place);
}

ct_devices ct_devices_find(struct ct_model *model, struct ct_range range, bool trims)
{
    struct search search = { model, range,
                             .is_whole = range.from_ns <=
                                         ct_run_at(&model->catalog, range.to_ns - 1)->start_ns };
    struct ct_window whole = { ct_range_length_ns(range), "covered here" };
    gather(&search);
    size_t kept = 0;
    ct_each(device, &search.devices) {
        struct ct_window active = { (ct_number)device->active.to_ns - device->active.from_ns,
                                    "from the device's first command to its last" };
        if (!trims || active.ns <= 0) {
            active = whole;
            device->active = (struct ct_range){ CT_MAX(range.from_ns, 0), range.to_ns };
        }
        device->active_name = active.name;
        ct_each(part, &device->parts)
            ct_part_complete(part, part->has_totals    ? device->totals
                                   : part->is_traced   ? active
                                   : part->window.name ? part->window
                                                       : whole);
        ct_device_add_up_banks(device);
        ct_sort(&device->parts, part_order);
        ct_verdict_reach(model, device, trims);
        if (device->parts.count)
            search.devices.at[kept++] = *device;
        else
            ct_device_fini(device);
    }
    search.devices.count = kept;
    ct_map_fini(&search.device_index);
    ct_map_fini(&search.part_index);
    return search.devices;
}

void ct_device_fini(struct ct_device *device)
{
    ct_each(part, &device->parts) {
        free(part->name);
        free(part->place);
    }
    ct_vec_free(&device->parts);
    free(device->name);
    free(device->evidence);
}

void ct_devices_free(ct_devices *devices)
{
    ct_each(device, devices)
        ct_device_fini(device);
    ct_vec_free(devices);
}
