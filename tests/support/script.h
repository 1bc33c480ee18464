/* A model that a test fills by hand, and what reports and exports make of it. */
#pragma once

#include "report/export.h"
#include "report/json.h"
#include "report/report.h"
#include "support/run.h"

/* Declares the signal, given by its members from the name on, and returns one instance of it. */
#define script_track(model, instance, ...) \
    script_declare(model, instance, &(struct ct_signal){ .name = __VA_ARGS__ })
/* An instance "NAME:TID" gets a process for its parent. */
struct ct_track *script_declare(struct ct_model *model, const char *instance,
                                const struct ct_signal *signal);

/* Feeds one sample, given by its members from the time on. */
#define script_feed(model, track, ...) \
    ct_model_feed(model, track, &(struct ct_sample){ .time_ns = __VA_ARGS__ }, 1, 0)
void script_span(struct ct_model *model, const struct ct_track *track, int64_t from_ns,
                 int64_t to_ns);
/* A counter's baseline at from_ns, and its total at to_ns. */
void script_count(struct ct_model *model, const struct ct_track *track, int64_t from_ns,
                  int64_t to_ns, uint64_t total);

/* Ends every track, and starts a run, given by its members, on the host "bench". */
#define script_run(model, ...) script_begin_run(model, (struct ct_run){ __VA_ARGS__ })
void script_begin_run(struct ct_model *model, struct ct_run run);

/* Saves it as a recording in the scratch folder, and returns the path. */
const char *script_save(struct ct_model *model, const char *name);

/* These two are for the caller to free. */
char *script_report(struct ct_model *model, enum ct_report_format format);
char *script_export(struct ct_model *model, struct ct_range range, ct_exporter *write);

/* Parses text, and fails the test if it is not JSON. */
json_t *script_parse(const char *text);
/* The element of an array of objects that has this name and instance, or NULL. */
json_t *script_find(const json_t *array, const char *name, const char *instance);

static inline double script_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : __builtin_nan("");
}

static inline const char *script_text(const json_t *object, const char *key)
{
    return ct_or(json_string_value(json_object_get(object, key)), "(none)");
}
