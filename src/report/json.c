#include "report/json.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>

json_t *ct_json_number(ct_number number)
{
    if (!isfinite((double)number))
        return json_null();
    if (number != floorl(number) || number < -0x1p63L || fabsl(number) >= 0x1p64L)
        return json_real((double)number);
    return number < 0x1p63L ? json_integer((json_int_t)number)
                            : json_string(ct_show("%.0Lf", number).text);
}

json_t *ct_json_text(const char *text)
{
    char *clean = ct_text_clean(text);
    json_t *value = clean ? json_string(clean) : json_null();
    free(clean);
    return value;
}

json_t *ct_json_track(const struct ct_track *track)
{
    return json_pack("{so so}", "name", ct_json_text(track->signal->name), "instance",
                     ct_json_text(track->instance));
}

static void print_value(FILE *out, const json_t *value)
{
    if (!json_array_size(value)) {
        json_dumpf(value, out, JSON_ENCODE_ANY);
        return;
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        fputs(i ? ",\n    " : "[\n    ", out);
        json_dumpf(json_array_get(value, i), out, JSON_ENCODE_ANY);
    }
    fputs("\n  ]", out);
}

void ct_json_print(FILE *out, json_t *object)
{
    const char *before = "{";
    for (void *it = json_object_iter(object); it; it = json_object_iter_next(object, it)) {
        fprintf(out, "%s\n  \"%s\": ", before, json_object_iter_key(it));
        print_value(out, json_object_iter_value(it));
        before = ",";
    }
    fputs("\n}\n", out);
    json_decref(object);
}
