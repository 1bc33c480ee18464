/* What `list variables` and the dialog offer: each variable with its type and present value. */
#include "base/units.h"
#include "sources/watch/watch.h"
#include "target/read_plan.h"

#include <inttypes.h>

struct listing {
    struct ct_variable_lister variables;
    struct ct_lister *lister;
    struct ct_target *target;
};

static struct ct_shown show_value(const struct ct_scalar *scalar, const uint8_t *bytes)
{
    union ct_value value = ct_layout_decode(&scalar->layout, bytes);
    enum ct_type type = ct_layout_type(&scalar->layout);
    const char *label = ct_labels_find(&scalar->labels, value.i);
    if (label)
        return ct_show("%s", label);
    if (type == CT_REAL)
        return scalar->layout.size <= 4 ? ct_show("%.7g", value.f) : ct_show_real(value.f);
    if (scalar->is_pointer)
        return ct_show("0x%" PRIx64, value.u);
    return type == CT_SIGNED ? ct_show("%" PRId64, value.i) : ct_show("%" PRIu64, value.u);
}

static bool offer(struct ct_variable_lister *variables, const char *name, const char *type_name,
                  const struct ct_scalar *scalar, bool is_loaded)
{
    struct listing *listing = ct_container_of(variables, struct listing, variables);
    uint8_t bytes[CT_MAX_SCALAR_SIZE];
    struct ct_read read = { .bytes = bytes };
    if (scalar && is_loaded && ct_target_follow(listing->target, &scalar->route, &read.address)) {
        read.size = scalar->layout.size;
        ct_target_read(listing->target, &read, 1);
    }
    struct ct_shown value = read.is_done ? show_value(scalar, bytes) : ct_show("");
    return listing->lister->offer(
        listing->lister,
        &(struct ct_offer){ name, type_name, read.is_done ? value.text : NULL, false });
}

bool ct_watch_list(struct ct_host *host, struct ct_lister *lister, struct ct_error *err)
{
    if (!host->target)
        return ct_reject(err, "name one with -p PID or --elf FILE",
                         "variables belong to a program");
    struct listing listing = { { lister->pattern, offer }, lister, host->target };
    return ct_target_list(host->target, &listing.variables, err);
}
