#include "sources/accelerator/fdinfo.h"

#include "sources/scan.h"

/* What follows a prefix in a key, or NULL. */
static const char *after(const char *key, const char *prefix)
{
    return ct_starts_with(key, prefix) ? key + strlen(prefix) : NULL;
}

static uint64_t amount(const char *value)
{
    static const struct {
        const char *unit;
        uint64_t scale;
    } units[] = { { "KiB", 1 << 10 }, { "MiB", 1 << 20 }, { "KHz", 1000 }, { "MHz", 1000000 } };
    uint64_t number = ct_scan_number(&value);
    for (size_t i = 0; i < CT_COUNT(units); i++)
        if (ct_starts_with(ct_skip_spaces(value), units[i].unit))
            return number * units[i].scale;
    return number;
}

/* Beyond the most, the last is written over. */
static struct ct_drm_engine *engine(struct ct_fdinfo *info, const char *name)
{
    for (size_t i = 0; i < info->engine_count; i++)
        if (ct_streq(info->engines[i].name, name))
            return &info->engines[i];
    info->engine_count += info->engine_count < CT_DRM_MOST;
    struct ct_drm_engine *added = &info->engines[info->engine_count - 1];
    *added = (struct ct_drm_engine){ 0 };
    snprintf(added->name, sizeof added->name, "%.*s", CT_DRM_NAME - 1, name);
    return added;
}

static void take_memory(struct ct_fdinfo *info, const char *name, uint64_t bytes, bool is_resident)
{
    struct ct_drm_region *region = info->regions;
    while (region < info->regions + info->region_count && !ct_streq(region->name, name))
        region++;
    if (region == info->regions + CT_DRM_MOST)
        return;
    info->region_count += region == info->regions + info->region_count;
    snprintf(region->name, sizeof region->name, "%.*s", CT_DRM_NAME - 1, name);
    if (is_resident || !region->is_resident)
        region->bytes = bytes;
    region->is_resident |= is_resident;
}

/* The longer of two prefixes is tried first. */
static void take_pair(struct ct_fdinfo *info, const char *key, const char *value)
{
    int length = (int)strcspn(value, "\n");
    const char *name;
    if (ct_streq(key, "driver")) {
        snprintf(info->driver, sizeof info->driver, "%.*s", length, value);
    } else if (ct_streq(key, "pdev")) {
        snprintf(info->address, sizeof info->address, "%.*s", length, value);
    } else if ((name = after(key, "engine-capacity-"))) {
        engine(info, name)->capacity = amount(value);
    } else if ((name = after(key, "engine-"))) {
        engine(info, name)->ns = amount(value);
        engine(info, name)->has_ns = true;
    } else if ((name = after(key, "cycles-"))) {
        engine(info, name)->cycles = amount(value);
    } else if ((name = after(key, "total-cycles-"))) {
        engine(info, name)->total_cycles = amount(value);
    } else if ((name = after(key, "maxfreq-"))) {
        engine(info, name)->top_hz = amount(value);
    } else if ((name = after(key, "resident-")) || (name = after(key, "memory-"))) {
        take_memory(info, name, amount(value), true);
    } else if ((name = after(key, "total-"))) {
        take_memory(info, name, amount(value), false);
    }
}

bool ct_fdinfo_parse(struct ct_fdinfo *info, const char *text)
{
    bool has_client = false;
    *info = (struct ct_fdinfo){ 0 };
    for (const char *line = text; *line; line = ct_next_line(line)) {
        const char *start = after(line, "drm-"), *colon = line + strcspn(line, ":\n");
        char key[CT_DRM_NAME];
        if (!start || *colon != ':')
            continue;
        snprintf(key, sizeof key, "%.*s", (int)(colon - start), start);
        if (ct_streq(key, "client-id")) {
            info->client = amount(colon + 1);
            has_client = true;
        }
        take_pair(info, key, ct_skip_spaces(colon + 1));
    }
    return has_client && *info->driver;
}
