#include "support/devices.h"

#include <criterion/criterion.h>

const json_t *devices_report(const char *arguments, ...)
{
    static json_t *report;
    char *command = CT_FORMAT_ARGUMENTS(arguments);
    json_decref(report);
    report = script_parse(run_ok("countertop %s --format json", command));
    free(command);
    return report;
}

const json_t *devices_part(const json_t *report, const char *section, const char *name)
{
    size_t i, j;
    const json_t *device, *part;
    json_array_foreach(json_object_get(report, "accelerators"), i, device)
        json_array_foreach(json_object_get(device, section), j, part)
            if (ct_streq(script_text(part, "name"), name))
                return part;
    cr_assert_fail("no %s among the %s", name, section);
    return NULL;
}

const char *devices_verdict(const json_t *report)
{
    return script_text(json_array_get(json_object_get(report, "accelerators"), 0), "verdict");
}

const json_t *devices_signal(const json_t *report, const char *name, const char *instance)
{
    const json_t *signal = script_find(json_object_get(report, "signals"), name, instance);
    cr_assert_not_null(signal, "no signal %s{%s}", name, instance);
    return signal;
}
