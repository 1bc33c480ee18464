/* XRT's power profile: a card's rails and temperatures, every 20 ms or so. */
#include "import/readers.h"

#include "base/units.h"

#include <math.h>

static const struct ct_signal power_signal = {
    .name = "vitis.power",
    .help = "Power on one of the card's rails",
    .unit = "W",
    .caveat = "takes the file's units for mA and mV",
    .kind = CT_GAUGE,
    .type = CT_REAL,
    .flags = CT_SAMPLED,
};

static const struct ct_signal temperature_signal = {
    .name = "vitis.temperature",
    .help = "Temperature",
    .unit = "°C",
    .kind = CT_GAUGE,
    .type = CT_REAL,
    .flags = CT_SAMPLED,
};

/* A rail's current is followed by its voltage. A sensor that the card lacks reads 0. */
static bool take_row(struct ct_harvest *harvest, const char *device, const ct_strings *columns,
                     const struct ct_cells *cells)
{
    double values[CT_MOST_CELLS + 1] = { 0 };
    int64_t time_ns;
    for (size_t i = 0; i < columns->count; i++)
        if (!ct_cell_real(cells->at[i], &values[i]))
            return false;
    if (!ct_ms_to_ns(values[0], &time_ns))
        return false;
    for (size_t i = 1; i < columns->count; i++) {
        const char *name = columns->at[i], *current = strcasestr(name, "_curr");
        if (current ? !(values[i + 1] > 0) : !strcasestr(name, "temp") || !(values[i] > 0))
            continue;
        char *instance = ct_harvest_instance(
            harvest, device, ct_show("%.*s", current ? (int)(current - name) : 64, name).text);
        struct ct_sheaf *sheaf = ct_harvest_sheaf(
            harvest, current ? &power_signal : &temperature_signal, instance, device);
        ct_harvest_real(harvest, sheaf, time_ns,
                        current ? values[i] * values[i + 1] / 1e6 : values[i]);
        free(instance);
    }
    return true;
}

bool ct_read_power(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err)
{
    static const char device_key[] = "Target device: ";
    const char *device = NULL;
    ct_strings columns = { 0 };
    struct ct_cells cells;
    bool ok = true;
    while (ok && ct_infile_cells(input, &cells) && !input->is_partial) {
        if (ct_begins(cells.at[0], device_key))
            device = ct_harvest_device(harvest, cells.at[0] + strlen(device_key), 0);
        else if (!columns.count && ct_is_word(cells.at[0], "timestamp"))
            for (size_t i = 0; i < cells.count; i++)
                ct_strings_add(&columns, cells.at[i]);
        else if (!columns.count && cells.count > 1)
            ok = ct_infile_reject(input, err, "the columns must begin with timestamp");
        else if (columns.count && cells.count)
            ok = take_row(harvest, device ? device : ct_harvest_device(harvest, NULL, 0), &columns,
                          &cells) ||
                 ct_infile_reject(input, err, "a row must be a time in ms, and then numbers");
    }
    if (input->is_partial || !columns.count)
        ct_harvest_cut(harvest, input);
    ct_strings_free(&columns);
    return ok;
}
