/* Temperature and power, from hwmon, thermal zones and powercap. A read may cross a slow bus, so
 * this source has a thread of its own, and reads once a second. */
#include "base/clock.h"
#include "base/file.h"
#include "sources/sources.h"

#include <errno.h>

enum quantity {
    MILLIDEGREES,
    MICROWATTS,
    MICROJOULES, /* a running total, whose slope is the power */
};

static const struct ct_signal temperature_signal = {
    .name = "sensor.temperature",
    .help = "Temperature",
    .unit = "°C",
    .kind = CT_GAUGE,
    .type = CT_REAL,
    .flags = CT_SAMPLED,
};

static const struct ct_signal power_signal = {
    .name = "sensor.power",
    .help = "Power drawn",
    .unit = "W",
    .kind = CT_GAUGE,
    .type = CT_REAL,
    .flags = CT_SAMPLED,
};

static const struct {
    const char *prefix, *suffix;
    enum quantity quantity;
} hwmon_files[] = {
    { "temp", "_input", MILLIDEGREES },
    { "power", "_input", MICROWATTS },
    { "power", "_average", MICROWATTS },
    { "energy", "_input", MICROJOULES },
};

struct sensor {
    char *path, *instance;
    const struct ct_signal *signal;
    enum quantity quantity;
    ct_track_id track;
    int64_t energy, energy_ns, energy_range;
};

struct ct_self {
    CT_VEC(struct sensor) sensors;
    ct_strings chips; /* the names that hwmon has */
    bool was_denied;
};

static bool is_taken(const struct ct_self *self, const struct ct_signal *signal, const char *name)
{
    ct_each(sensor, &self->sensors)
        if (sensor->signal == signal && ct_streq(sensor->instance, name))
            return true;
    return false;
}

/* NULL if it cannot be read: boards list many sensors that are not wired to anything. */
static struct sensor *add_sensor(struct ct_host *host, const char *folder, const char *file,
                                 enum quantity quantity, const char *name)
{
    struct ct_self *self = host->self;
    struct sensor sensor = { .quantity = quantity, .energy_ns = host->now_ns };
    errno = 0;
    if (!ct_read_number(&sensor.energy, "%s/%s", folder, file)) {
        self->was_denied |= errno == EACCES;
        return NULL;
    }
    sensor.path = ct_format("%s/%s", folder, file);
    sensor.signal = quantity == MILLIDEGREES ? &temperature_signal : &power_signal;
    sensor.instance = ct_strdup(name);
    for (int twin = 2; is_taken(self, sensor.signal, sensor.instance); twin++) {
        free(sensor.instance);
        sensor.instance = ct_format("%s#%d", name, twin);
    }
    sensor.track = host->track(host, sensor.signal, sensor.instance, NULL);
    return ct_push(&self->sensors, sensor);
}

static void add_channel(struct ct_host *host, const char *folder, const ct_strings *files,
                        const char *file, enum quantity quantity)
{
    char *channel = ct_strndup(file, strcspn(file, "_")), *input = ct_format("%s_input", channel);
    char *label = ct_read_text("%s/%s_label", folder, channel);
    char *name = ct_format("%s/%s", ct_last(&host->self->chips), ct_or(label, channel));
    if (ct_streq(file, input) || ct_strings_find(files, input) < 0)
        add_sensor(host, folder, file, quantity, name);
    free(name);
    free(label);
    free(input);
    free(channel);
}

static void add_chip(struct ct_host *host, const char *folder)
{
    char *chip = ct_read_text("%s/name", folder);
    ct_strings files = { 0 };
    /* Asking a hard disk for its temperature keeps it from spinning down. */
    if (chip && !ct_streq(chip, "drivetemp")) {
        ct_strings_add(&host->self->chips, chip);
        ct_list_folder(&files, "%s", folder);
    }
    ct_each(file, &files)
        for (size_t i = 0; i < CT_COUNT(hwmon_files); i++)
            if (ct_starts_with(*file, hwmon_files[i].prefix) &&
                ct_streq(strchrnul(*file, '_'), hwmon_files[i].suffix))
                add_channel(host, folder, &files, *file, hwmon_files[i].quantity);
    ct_strings_free(&files);
    free(chip);
}

/* Most zones are in hwmon too, under their type with its hyphens made underscores. */
static void add_thermal_zone(struct ct_host *host, const char *folder)
{
    char *type = ct_read_text("%s/type", folder);
    for (char *hyphen = type; hyphen && (hyphen = strchr(hyphen, '-'));)
        *hyphen = '_';
    if (type && ct_strings_find(&host->self->chips, type) < 0)
        add_sensor(host, folder, "temp", MILLIDEGREES, type);
    free(type);
}

static void add_power_zone(struct ct_host *host, const char *folder)
{
    char *name = ct_read_text("%s/name", folder);
    struct sensor *sensor = name ? add_sensor(host, folder, "energy_uj", MICROJOULES, name) : NULL;
    if (sensor)
        ct_read_number(&sensor->energy_range, "%s/max_energy_range_uj", folder);
    else if (name)
        add_sensor(host, folder, "power_uw", MICROWATTS, name);
    free(name);
}

static void add_class(struct ct_host *host, const char *class,
                      void (*add)(struct ct_host *host, const char *folder))
{
    ct_strings devices = { 0 };
    ct_list_folder(&devices, "%s/sys/class/%s", host->root, class);
    ct_each(device, &devices) {
        char *folder = ct_format("%s/sys/class/%s/%s", host->root, class, *device);
        add(host, folder);
        free(folder);
    }
    ct_strings_free(&devices);
}

static void emit_slope(struct ct_host *host, struct sensor *sensor, int64_t energy)
{
    int64_t elapsed_ns = host->now_ns - sensor->energy_ns, used = energy - sensor->energy;
    if (elapsed_ns < 50 * CT_MS) /* the counter moves in steps too coarse for that */
        return;
    if (used < 0)
        used += sensor->energy_range;
    /* A counter that was reset looks like one that wrapped, but for the power that it implies. */
    constexpr double MAX_WATTS = 10000;
    double watts = (double)used / 1e6 / ct_seconds(elapsed_ns);
    if (!sensor->energy_ns || watts < 0 || (energy < sensor->energy && watts > MAX_WATTS))
        ct_emit_missing(host, sensor->track);
    else
        ct_emit_real(host, sensor->track, watts);
    sensor->energy = energy;
    sensor->energy_ns = host->now_ns;
}

static bool sensors_poll(struct ct_host *host, struct ct_error *err)
{
    (void)err;
    ct_each(sensor, &host->self->sensors) {
        int64_t reading;
        if (!sensor->track || !ct_signal_is_enabled(host, sensor->signal->name)) {
            sensor->energy_ns = 0; /* an unread counter may wrap any number of times */
            continue;
        }
        if (!ct_read_number(&reading, "%s", sensor->path))
            ct_emit_missing(host, sensor->track);
        else if (sensor->quantity == MICROJOULES)
            emit_slope(host, sensor, reading);
        else
            ct_emit_real(host, sensor->track,
                         (double)reading / (sensor->quantity == MILLIDEGREES ? 1e3 : 1e6));
    }
    return true;
}

static void sensors_close(struct ct_host *host)
{
    ct_each(sensor, &host->self->sensors) {
        free(sensor->path);
        free(sensor->instance);
    }
    ct_vec_free(&host->self->sensors);
    ct_strings_free(&host->self->chips);
    free(host->self);
}

static bool sensors_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    add_class(host, "hwmon", add_chip);
    add_class(host, "thermal", add_thermal_zone);
    add_class(host, "powercap", add_power_zone);
    if (self->was_denied)
        ct_fail(err, "run as root", "this user may not read the power sensors");
    else if (!self->sensors.count)
        ct_fail(err, "load the board's sensor drivers; a virtual machine has none",
                "there is no temperature or power sensor under %s/sys/class", host->root);
    if (!self->sensors.count) {
        sensors_close(host);
        return false;
    }
    if (self->was_denied)
        host->problem(host, NULL, err);
    host->poll_every(host, CT_MAX(host->interval_ns, CT_SECOND));
    return true;
}

const struct ct_source ct_sensors_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "sensors",
    .help = "Temperature and power",
    .prefixes = "sensor.",
    .open = sensors_open,
    .poll = sensors_poll,
    .close = sensors_close,
};
