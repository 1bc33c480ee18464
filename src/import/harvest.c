#include "import/harvest.h"

#include "base/units.h"
#include "model/derive.h"

#include <inttypes.h>
#include <math.h>

/* A slice of time ends where some track has had so many samples. */
#define SLICE_GRAINS 4096
#define BATCH 256
#define MOST_DEVICES 256

static uint64_t key_of(const char *name, const char *instance)
{
    return ct_hash(ct_hash(0, name), ct_or(instance, "all"));
}

struct ct_sheaf *ct_harvest_find(const struct ct_harvest *harvest, const char *name,
                                 const char *instance)
{
    uint32_t id = ct_map_get(&harvest->index, key_of(name, instance));
    return id ? harvest->sheaves.at[id - 1] : NULL;
}

struct ct_sheaf *ct_harvest_sheaf(struct ct_harvest *harvest, const struct ct_signal *signal,
                                  const char *instance, const char *parent)
{
    struct ct_sheaf *sheaf = ct_harvest_find(harvest, signal->name, instance);
    if (sheaf)
        return sheaf;
    sheaf = *ct_push(&harvest->sheaves, ct_new(struct ct_sheaf));
    ct_map_put(&harvest->index, key_of(signal->name, instance), (uint32_t)harvest->sheaves.count);
    struct ct_catalog *catalog = &harvest->model->catalog;
    if (ct_model_keeps(harvest->model, harvest->only, signal->name))
        sheaf->track = ct_catalog_track(
            catalog, ct_catalog_declare(catalog, signal, harvest->source), instance, parent);
    return sheaf;
}

/* Room that is not yet used costs nothing, whereas each move touches fresh pages. */
void ct_sheaf_grow(struct ct_sheaf *sheaf)
{
    size_t count = sheaf->grains.count;
    ct_reserve(&sheaf->grains, count < SLICE_GRAINS ? count + 1 : CT_MIN(15 * count, 1 << 22));
}

void ct_harvest_real(struct ct_harvest *harvest, struct ct_sheaf *sheaf, int64_t time_ns,
                     double value)
{
    ct_harvest_add(harvest, sheaf,
                   (struct ct_grain){ time_ns, .value.f = value,
                                      .quality = isfinite(value) ? CT_EXACT : CT_MISSING });
}

void ct_harvest_event(struct ct_harvest *harvest, struct ct_sheaf *sheaf, int64_t time_ns,
                      uint64_t value, const char *text)
{
    ct_push(&harvest->texts, ct_strndup(text, CT_MAX_TEXT));
    ct_harvest_add(
        harvest, sheaf,
        (struct ct_grain){ time_ns, .value.u = value, .extra = (uint32_t)harvest->texts.count });
}

void ct_harvest_label(struct ct_harvest *harvest, const struct ct_sheaf *sheaf, int64_t value,
                      const char *text)
{
    if (sheaf->track)
        ct_catalog_label(&harvest->model->catalog, sheaf->track->def, value, text);
}

/* ---- Feeding ---- */

/* At one instant a beginning goes first, so that a span of no length still opens and closes. */
static int grain_order(const void *left, const void *right)
{
    const struct ct_grain *a = left, *b = right;
    return a->time_ns != b->time_ns ? ct_order(a->time_ns, b->time_ns) : ct_order(a->edge, b->edge);
}

static void feed_until(struct ct_harvest *harvest, struct ct_sheaf *sheaf, int64_t until_ns)
{
    struct ct_sample samples[BATCH];
    bool has_texts = sheaf->track->signal->kind == CT_EVENT;
    const struct ct_grain *grain = sheaf->grains.at + sheaf->fed;
    const struct ct_grain *end = sheaf->grains.at + sheaf->grains.count;
    while (grain < end && grain->time_ns <= until_ns) {
        size_t count = 0;
        for (; count < BATCH && grain < end && grain->time_ns <= until_ns; grain++)
            samples[count++] = (struct ct_sample){
                .time_ns = CT_MIN(grain->time_ns, harvest->end_ns),
                .value = grain->value,
                .field[0] = has_texts ? 0 : (int64_t)grain->extra,
                .text = has_texts ? harvest->texts.at[grain->extra - 1] : NULL,
                .quality = (uint8_t)grain->quality,
                .edge = (uint8_t)grain->edge,
            };
        ct_model_feed(harvest->model, sheaf->track, samples, count, harvest->shift_ns);
        sheaf->fed += count;
    }
}

static void feed_slice(struct ct_harvest *harvest)
{
    int64_t until_ns = CT_AT_END;
    ct_each(it, &harvest->waiting)
        if ((*it)->grains.count - (*it)->fed > SLICE_GRAINS)
            until_ns = CT_MIN(until_ns, (*it)->grains.at[(*it)->fed + SLICE_GRAINS - 1].time_ns);
    size_t kept = 0;
    ct_each(it, &harvest->waiting) {
        struct ct_sheaf *sheaf = *it;
        if (sheaf->track)
            feed_until(harvest, sheaf, until_ns);
        if (sheaf->track && sheaf->fed < sheaf->grains.count) {
            harvest->waiting.at[kept++] = sheaf;
            continue;
        }
        ct_vec_free(&sheaf->grains);
        *sheaf = (struct ct_sheaf){ .track = sheaf->track };
    }
    harvest->waiting.count = kept;
    if (kept && !harvest->is_guest)
        ct_model_advance(harvest->model, CT_MIN(until_ns, harvest->end_ns - 1));
}

void ct_harvest_feed(struct ct_harvest *harvest)
{
    ct_each(sheaf, &harvest->waiting)
        if ((*sheaf)->is_unsorted)
            ct_sort(&(*sheaf)->grains, grain_order);
    while (harvest->waiting.count)
        feed_slice(harvest);
}

void ct_harvest_fini(struct ct_harvest *harvest)
{
    ct_each(sheaf, &harvest->sheaves) {
        ct_vec_free(&(*sheaf)->grains);
        free(*sheaf);
    }
    ct_vec_free(&harvest->sheaves);
    ct_vec_free(&harvest->waiting);
    ct_vec_free(&harvest->openings.list);
    ct_map_fini(&harvest->openings.index);
    ct_map_fini(&harvest->index);
    ct_strings_free(&harvest->texts);
    ct_strings_free(&harvest->devices);
    free(harvest->workload);
}

/* ---- What is missing ---- */

void ct_harvest_lack(struct ct_harvest *harvest, const char *item, const char *remedy,
                     const char *cause, ...)
{
    struct ct_error problem;
    va_list args;
    ct_fail(&problem, remedy, "");
    va_start(args, cause);
    vsnprintf(problem.cause, sizeof problem.cause, cause, args);
    va_end(args);
    ct_catalog_set_status(&harvest->model->catalog, "recording", item, &problem);
}

void ct_harvest_cut(struct ct_harvest *harvest, const struct ct_infile *input)
{
    harvest->is_cut = true;
    ct_harvest_lack(
        harvest, input->path, "", "%s is %s: its run has not finished, or was killed", input->path,
        input->line ? ct_show("cut short at line %" PRIu64, input->line).text : "empty");
}

/* ---- Devices ---- */

const char *ct_harvest_device(struct ct_harvest *harvest, const char *name, size_t nth)
{
    ct_strings *devices = &harvest->devices;
    if (!name || !*name || devices->count == MOST_DEVICES)
        return devices->count ? devices->at[0] : *ct_push(devices, ct_strdup("device"));
    const char *found = NULL;
    size_t length = strlen(name);
    ct_each(device, devices) {
        if (ct_starts_with(name, *device) &&
            (!name[strlen(*device)] || ct_streq(name + strlen(*device), "-0")))
            return *device;
        if (strncmp(*device, name, length) == 0 && (*device)[length] == '-' && (!found || nth--))
            found = *device;
        if (found && !nth)
            break;
    }
    return found ? found : *ct_push(devices, ct_strdup(name));
}

char *ct_harvest_instance(const struct ct_harvest *harvest, const char *device, const char *part)
{
    return device == harvest->devices.at[0] ? ct_strdup(part) : ct_format("%s/%s", device, part);
}

bool ct_ms_to_ns(double ms, int64_t *ns)
{
    bool is_sane = ms >= 0 && ms * 1e6 <= (double)CT_LATEST_NS;
    *ns = is_sane ? llround(ms * 1e6) : 0;
    return is_sane;
}
