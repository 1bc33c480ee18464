/* XRT's AI Engine status: every core's state at the last poll of the run. */
#include "import/readers.h"

#include "base/aie.h"
#include "base/units.h"
#include "import/json.h"

#include <syslog.h>

static void take_errors(struct ct_harvest *harvest, const json_t *tile, const char *instance,
                        const char *device)
{
    size_t i, j;
    const json_t *module, *error;
    json_array_foreach(json_object_get(tile, "errors"), i, module) {
        json_array_foreach(json_object_get(module, "error"), j, error) {
            char *text =
                ct_format("tile %s, %s module: %s %s", instance, ct_member_text(module, "module"),
                          ct_or(json_string_value(error), ct_member_text(error, "name")),
                          ct_member_text(error, "value"));
            ct_harvest_event(harvest,
                             ct_harvest_sheaf(harvest, &ct_aie_error_signal, instance, device),
                             CT_AT_END, LOG_ERR, text);
            free(text);
        }
    }
}

static void take_tile(struct ct_harvest *harvest, const json_t *tile, const char *graph)
{
    const char *device = ct_harvest_device(harvest, NULL, 0);
    const char *status = ct_member_text(json_object_get(tile, "core"), "status");
    struct ct_shown instance =
        ct_show("%s,%s", ct_member_text(tile, "column"), ct_member_text(tile, "row"));
    take_errors(harvest, tile, instance.text, device);
    if (!*status)
        return;
    char *parent = ct_format("%s/%s", device, graph);
    struct ct_sheaf *sheaf = ct_harvest_sheaf(harvest, &ct_aie_state_signal, instance.text, parent);
    for (int state = 0; state < CT_AIE_STATES; state++)
        ct_harvest_label(harvest, sheaf, state, ct_aie_state_labels[state]);
    ct_harvest_add(harvest, sheaf,
                   (struct ct_grain){ CT_AT_END, .value.u = ct_aie_state_of(status) });
    free(parent);
}

bool ct_read_aie_status(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err)
{
    json_t *root;
    if (!ct_read_json(harvest, input, &root, err))
        return false;
    /* Before 2023.2 the root is the metadata itself. */
    const json_t *metadata = json_array_get(json_object_get(root, "devices"), 0), *graph, *tile;
    metadata = metadata ? json_object_get(metadata, "aie_metadata") : root;
    size_t i, j;
    json_array_foreach(json_object_get(metadata, "graphs"), i, graph)
        json_array_foreach(json_object_get(graph, "tile"), j, tile)
            take_tile(harvest, tile, ct_member_text(graph, "name"));
    if (root && !json_array_size(json_object_get(metadata, "graphs")))
        ct_harvest_lack(harvest, input->path, "", "%s tells of no graph's cores", input->path);
    json_decref(root);
    return true;
}
