#include "support/functions.h"

#include <criterion/criterion.h>
#include <math.h>

void functions_set_up(void)
{
    run_ok("cp " BUILD_DIR "/fixtures/functions/* .");
}

json_t *functions_report(const char *format, ...)
{
    static json_t *report;
    char *command = CT_FORMAT_ARGUMENTS(format);
    const char *printed = run_ok("%s", command);
    free(command);
    json_decref(report);
    return report = script_parse(ct_or(strchr(printed, '{'), printed));
}

double functions_figure(const json_t *report, const char *table, const char *function,
                        const char *key)
{
    const json_t *row;
    size_t index;
    json_array_foreach(json_object_get(report, table), index, row)
        if (ct_streq(script_text(row, "function"), function))
            return script_number(row, key);
    return NAN;
}

const char *functions_problems(const json_t *report)
{
    static char text[4096];
    const json_t *source;
    size_t index;
    *text = '\0';
    json_array_foreach(json_object_get(report, "sources"), index, source)
        if (json_is_false(json_object_get(source, "ok")))
            snprintf(text + strlen(text), sizeof text - strlen(text), "%s\n",
                     script_text(source, "cause"));
    return text;
}
