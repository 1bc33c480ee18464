#include "report/sections.h"

#include "report/tiles.h"
#include "report/verdict.h"

#include <math.h>

/* Besides the figures, a column may hold these. */
enum {
    MEAN_SIZE = CT_M_COUNT,
    STALL_KINDS,
    REMARK,
};

struct column {
    const char *head;
    int what;
};

static const struct section {
    const char *title, *key, *sides;
    struct column columns[CT_MAX_COLUMNS - 1];
} sections[CT_PART_WINDOW] = {
#define TIMES                                                                                    \
    { "calls", CT_M_CALLS }, { "total", CT_M_TIME }, { "min", CT_M_MIN }, { "mean", CT_M_MEAN }, \
        { "max", CT_M_MAX },                                                                     \
    {                                                                                            \
        "busy", CT_M_BUSY                                                                        \
    }
    [CT_PART_UNIT] = { "Compute unit utilisation",
                       "units",
                       "lrrrrrrll",
                       { TIMES, { "stalled", STALL_KINDS }, { "", REMARK } } },
    [CT_PART_ENQUEUE] = { "Kernels, as the host saw them",
                          "kernels",
                          "lrrrrrrl",
                          { TIMES, { "", REMARK } } },
    [CT_PART_TRANSFER] = { "Host transfers",
                           "host_transfers",
                           "lrrrrrrrl",
                           { { "count", CT_M_CALLS },
                             { "bytes", CT_M_BYTES },
                             { "mean size", MEAN_SIZE },
                             { "total", CT_M_TIME },
                             { "rate", CT_M_RATE },
                             { "of link", CT_M_SHARE },
                             { "busy", CT_M_BUSY },
                             { "", REMARK } } },
    [CT_PART_PORT] = { "Kernel transfers",
                       "kernel_transfers",
                       "lrrrrrrrl",
                       { { "count", CT_M_CALLS },
                         { "bytes", CT_M_BYTES },
                         { "rate", CT_M_RATE },
                         { "of port", CT_M_SHARE },
                         { "latency", CT_M_LATENCY },
                         { "cycles", CT_M_LATENCY_CYCLES },
                         { "busy", CT_M_BUSY },
                         { "", REMARK } } },
    [CT_PART_STREAM] = { "Streams",
                         "streams",
                         "lrrrrrr",
                         { { "count", CT_M_CALLS },
                           { "bytes", CT_M_BYTES },
                           { "rate", CT_M_RATE },
                           { "busy", CT_M_BUSY },
                           { "stalled", CT_M_STALL },
                           { "starved", CT_M_STARVE } } },
    [CT_PART_BANK] = { "Memory banks",
                       "banks",
                       "lrrrrr",
                       { { "in use", CT_M_USED },
                         { "size", CT_M_SIZE },
                         { "moved", CT_M_BYTES },
                         { "mean rate", CT_M_RATE },
                         { "busy", CT_M_BUSY } } },
    [CT_PART_TILE] = { "Tiles",
                       "tiles",
                       "lrrrrll",
                       { { "busy", CT_M_BUSY },
                         { "active", CT_M_ACTIVE },
                         { "vector", CT_M_VECTOR },
                         { "stalled", CT_M_STALL },
                         { "on", STALL_KINDS },
                         { "", REMARK } } },
    [CT_PART_CLIENT] = { "Processes",
                         "processes",
                         "lrr",
                         { { "busy", CT_M_BUSY }, { "memory", CT_M_USED } } },
};

static const char *unit_of(int what)
{
    static const char *const units[MEAN_SIZE + 1] = {
        [CT_M_CALLS] = "",          [CT_M_TIME] = "ns", [CT_M_MIN] = "ns", [CT_M_MEAN] = "ns",
        [CT_M_MAX] = "ns",          [CT_M_BYTES] = "B", [CT_M_RATE] = "B", [CT_M_LATENCY] = "ns",
        [CT_M_LATENCY_CYCLES] = "", [CT_M_USED] = "B",  [CT_M_SIZE] = "B", [MEAN_SIZE] = "B",
    };
    return !units[what] ? "%" : *units[what] ? units[what] : NULL;
}

/* ---- Cells ---- */

static struct ct_shown stall_kinds(const struct ct_part *part)
{
    struct ct_shown list = { "" };
    for (int kind = CT_M_STALL_MEMORY; kind < CT_M_STARVE; kind++)
        if (part->figures[kind] > 0)
            ct_show_also(&list, ct_show("%s %s", ct_measured_names[kind] + strlen("stall_"),
                                        ct_show_share(part->figures[kind], 100).text)
                                    .text);
    return list;
}

static bool is_measured(const struct ct_part *part)
{
    for (size_t i = 0; i < CT_M_COUNT; i++)
        if (!isnan(part->figures[i]))
            return true;
    return part->state;
}

static struct ct_shown remark(const struct ct_part *part)
{
    struct ct_shown list = { "" };
    if (part->state)
        ct_show_also(&list, ct_show("last seen: %s", part->state).text);
    if (part->figures[CT_M_OPEN] > 0)
        ct_show_also(&list, ct_show("%.0Lf still running", part->figures[CT_M_OPEN]).text);
    if (part->figures[CT_M_LOST] > 0)
        ct_show_also(&list, ct_show("%s lost", ct_show_count(part->figures[CT_M_LOST]).text).text);
    return is_measured(part) ? list : ct_show("not measured");
}

/* Empty if it is unknown. */
static struct ct_shown cell(const struct ct_part *part, int what)
{
    if (what > MEAN_SIZE)
        return what == REMARK ? remark(part) : stall_kinds(part);
    const ct_number *f = part->figures;
    ct_number value = what == MEAN_SIZE ? f[CT_M_BYTES] / f[CT_M_CALLS] : f[what];
    if (!isfinite(value))
        return (struct ct_shown){ "" };
    struct ct_shown shown = what == CT_M_RATE ? ct_show_amount((double)value, "B", true)
                                              : ct_show_total(value, unit_of(what));
    bool is_marked = what == CT_M_BUSY || what == CT_M_TIME || what == CT_M_RATE;
    return ct_show_marked(shown, is_marked ? part->quality : CT_EXACT);
}

static char *title_of(const struct ct_part *part)
{
    const char *place = part->place;
    if (part->role == CT_PART_TRANSFER) {
        const char *meaning = ct_streq(part->way, "read")    ? " (to the host)"
                              : ct_streq(part->way, "write") ? " (to the device)"
                                                             : "";
        return ct_format("%s%s%s%s", part->way, meaning, *place ? ", " : "", place);
    }
    return ct_format("%s%s%s%s%s", part->name, *part->way ? " " : "", part->way, *place ? ", " : "",
                     place);
}

struct ct_table ct_section_table(const struct ct_device *device, enum ct_part_role role)
{
    const struct section *section = &sections[role];
    struct ct_table table = { .sides = section->sides };
    size_t count = strlen(section->sides);
    /* For a transfer, an unknown share of the link is worth saying. */
    bool is_used[CT_MAX_COLUMNS] = { 0 };
    ct_strings_add(&table.cells, section->title);
    for (size_t i = 1; i < count; i++) {
        ct_strings_add(&table.cells, section->columns[i - 1].head);
        is_used[i] = role == CT_PART_TRANSFER && section->columns[i - 1].what == CT_M_SHARE;
    }
    ct_each(part, &device->parts) {
        if (part->role != role)
            continue;
        ct_push(&table.cells, title_of(part));
        for (size_t i = 1; i < count; i++)
            is_used[i] |=
                **ct_push(&table.cells, ct_strdup(cell(part, section->columns[i - 1].what).text));
    }
    for (size_t i = count; i < table.cells.count; i++)
        if (!*table.cells.at[i] && is_used[i % count] && section->sides[i % count] == 'r')
            ct_replace(&table.cells.at[i], "--");
    return table;
}

static struct ct_shown length_of(const struct ct_window *window)
{
    return isnan(window->ns) ? ct_show("time") : ct_show_total(window->ns, "ns");
}

char *ct_section_window(const struct ct_device *device, enum ct_part_role role)
{
    const struct ct_window *first = NULL, *other = NULL;
    ct_each(part, &device->parts) {
        if (part->role != role || isnan(part->figures[CT_M_BUSY]) || !part->window.name)
            continue;
        first = first ? first : &part->window;
        other = part->window.name == first->name ? other : &part->window;
    }
    if (!first)
        return NULL;
    struct ct_shown length = length_of(first);
    if (!other)
        return ct_format("of the %s %s", length.text, first->name);
    return ct_format("of the %s %s, or for some of the %s %s", length.text, first->name,
                     length_of(other).text, other->name);
}

/* ---- Whole sections ---- */

void ct_sections_print(struct ct_document *document, struct ct_model *model, struct ct_range range)
{
    ct_devices devices = ct_devices_find(model, range, true);
    ct_each(device, &devices) {
        ct_document_heading(document, "Accelerator %s", device->name);
        if (device->evidence)
            ct_document_line(document, "Verdict: %s: %s", ct_bound_name(device->bound),
                             device->evidence);
        ct_tiles_print(document, device);
        for (enum ct_part_role role = 0; role < CT_PART_WINDOW; role++) {
            struct ct_table table = ct_section_table(device, role);
            char *window = ct_section_window(device, role);
            ct_table_finish(&table, document);
            if (window)
                ct_document_line(document, "  busy: a share %s", window);
            free(window);
        }
    }
    ct_devices_free(&devices);
}

static json_t *part_json(const struct ct_part *part)
{
    json_t *object = json_object();
    bool has_window = part->window.name && !isnan(part->figures[CT_M_BUSY]);
    ct_json_put_text(object, "name", part->role == CT_PART_TRANSFER ? part->way : part->name);
    ct_json_put_text(object, "way", *part->way ? part->way : NULL);
    ct_json_put_text(object, "place", *part->place ? part->place : NULL);
    ct_json_put_text(object, "state", part->state);
    ct_json_put_text(object, "quality",
                     ct_quality_name(is_measured(part) ? part->quality : CT_MISSING));
    ct_json_put(object, "window_ns", has_window ? part->window.ns : NAN);
    ct_json_put_text(object, "window", has_window ? part->window.name : NULL);
    for (const struct column *column = sections[part->role].columns; column->head; column++)
        if (column->what < CT_M_COUNT)
            ct_json_put(object, ct_measured_names[column->what], part->figures[column->what]);
    for (size_t i = 0; i < CT_M_COUNT; i++)
        if (!isnan(part->figures[i]))
            ct_json_put(object, ct_measured_names[i], part->figures[i]);
    return object;
}

json_t *ct_sections_json(struct ct_model *model, struct ct_range range)
{
    json_t *array = json_array();
    ct_devices devices = ct_devices_find(model, range, true);
    ct_each(device, &devices) {
        json_t *object = json_object();
        ct_json_put_text(object, "device", device->name);
        ct_json_put_text(object, "verdict", device->bound ? ct_bound_name(device->bound) : NULL);
        ct_json_put_text(object, "evidence", device->evidence);
        for (enum ct_part_role role = 0; role < CT_PART_WINDOW; role++)
            json_object_set_new(object, sections[role].key, json_array());
        ct_each(part, &device->parts)
            json_array_append_new(json_object_get(object, sections[part->role].key),
                                  part_json(part));
        json_array_append_new(array, object);
    }
    ct_devices_free(&devices);
    return array;
}
