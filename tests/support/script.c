#include "support/script.h"

#include "base/file.h"
#include "recording/writer.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <sys/mman.h>

struct ct_track *script_declare(struct ct_model *model, const char *instance,
                                const struct ct_signal *signal)
{
    struct ct_def *def = ct_catalog_declare(&model->catalog, signal, "script");
    return ct_catalog_track(&model->catalog, def, instance,
                            instance && strchr(instance, ':') ? "process:1" : NULL);
}

void script_span(struct ct_model *model, const struct ct_track *track, int64_t from_ns,
                 int64_t to_ns)
{
    script_feed(model, track, from_ns, .edge = CT_EDGE_BEGIN);
    script_feed(model, track, to_ns, .value.i = to_ns - from_ns, .edge = CT_EDGE_END);
}

void script_count(struct ct_model *model, const struct ct_track *track, int64_t from_ns,
                  int64_t to_ns, uint64_t total)
{
    script_feed(model, track, from_ns);
    script_feed(model, track, to_ns, .value.u = total);
}

void script_begin_run(struct ct_model *model, struct ct_run run)
{
    ct_each(track, &model->catalog.tracks)
        ct_model_interrupt(model, *track, model->end_ns, CT_EDGE_GONE);
    run.id = run.id ? run.id : (uintptr_t)model + model->catalog.runs.count;
    run.host = "bench";
    run.interval_ns = 100 * CT_MS;
    ct_catalog_put_run(&model->catalog, &run);
}

const char *script_save(struct ct_model *model, const char *name)
{
    struct ct_error err;
    struct ct_writer_options options = { .to.path = scratch("%s", name), .may_wait = true };
    struct ct_writer *writer = ct_writer_new(model, &options, &err);
    cr_assert(writer && ct_writer_close(writer, CT_WRITE, &err), "%s", err.cause);
    return options.to.path;
}

char *script_report(struct ct_model *model, enum ct_report_format format)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    ct_report_print(out, model, ct_model_range(model), format);
    fclose(out);
    return text;
}

char *script_export(struct ct_model *model, struct ct_range range, ct_exporter *write)
{
    struct ct_export export = { .sweep = { .model = model, .range = range },
                                .out.fd = memfd_create("export", MFD_CLOEXEC) };
    ct_bytes buffer = { 0 };
    write(&export);
    ct_output_flush(&export.out);
    cr_assert_eq(export.out.errnum, 0);
    char *text = ct_reread(export.out.fd, &buffer);
    ct_close(&export.out.fd);
    return text;
}

json_t *script_parse(const char *text)
{
    json_error_t error;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    cr_assert(json, "line %d: %s, in:\n%s", error.line, error.text, text);
    return json;
}

json_t *script_find(const json_t *array, const char *name, const char *instance)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *object = json_array_get(array, i);
        if (ct_streq(script_text(object, "name"), name) &&
            (!instance || ct_streq(script_text(object, "instance"), instance)))
            return object;
    }
    return NULL;
}
