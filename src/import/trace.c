/* XRT's traces, in the format that it calls VTF: a tree of rows, a table of strings, and then an
 * event to a line. There may be millions, so those are parsed in one pass and without strtod. */
#include "import/readers.h"

#include "base/units.h"

#include <inttypes.h>

#define MOST_DEPTH 16

enum section {
    HEADER,
    STRUCTURE,
    MAPPING,
    EVENTS,
    DEPENDENCIES,
};

struct row {
    char *label, *group, *unit; /* the last two may be "" */
    /* Most rows hold one type of event, so its track is looked up once. */
    char type[32];
    size_t type_length;
    const struct type *kind;
    struct ct_sheaf *sheaf;
};

struct event {
    uint64_t id, start, row;
    int64_t time_ns;
    const char *type;   /* up to a comma */
    const char *extras; /* NULL if they follow that comma */
};

struct trace {
    struct ct_harvest *harvest;
    struct ct_infile *input;
    enum section section;
    bool is_of_device, has_events;
    const char *device;
    ct_strings groups, strings;
    CT_VEC(struct row) rows;
    struct ct_openings *open; /* the harvest's */
    uint64_t series;          /* a hash of the name that its files share */
    struct ct_map row_index, string_index, call_index;
    ct_sheaves calls;
    uint64_t orphans;
};

enum naming {
    BY_UNIT,
    BY_PORT,
    BY_GROUP,
    BY_KERNEL,
    AS_TRANSFER,
    AS_CALL,
    AS_MARK,
    AS_STRANGER, /* as a call, and with a warning */
};

/* An event is of the first type that its own begins with. */
static const struct type {
    const char *name;
    enum naming naming;
    enum ct_traced what;
} types[] = {
    { "KERNEL_ENQUEUE", BY_KERNEL, CT_TRACED_ENQUEUE },
    { "KERNEL_STALL_EXT_MEM", BY_UNIT, CT_TRACED_STALL_MEMORY },
    { "KERNEL_STALL_DATAFLOW", BY_UNIT, CT_TRACED_STALL_DATAFLOW },
    { "KERNEL_STALL_PIPE", BY_UNIT, CT_TRACED_STALL_PIPE },
    { "KERNEL_STREAM_READ_STALL", BY_GROUP, CT_TRACED_STREAM_STALL },
    { "KERNEL_STREAM_WRITE_STALL", BY_GROUP, CT_TRACED_STREAM_STALL },
    { "KERNEL_STREAM_READ_STARVE", BY_GROUP, CT_TRACED_STREAM_STARVE },
    { "KERNEL_STREAM_WRITE_STARVE", BY_GROUP, CT_TRACED_STREAM_STARVE },
    { "KERNEL_STREAM_STALL", BY_GROUP, CT_TRACED_STREAM_STALL },
    { "KERNEL_STREAM_STARVE", BY_GROUP, CT_TRACED_STREAM_STARVE },
    { "KERNEL_STREAM", BY_GROUP, CT_TRACED_STREAM },
    { "KERNEL_READ", BY_PORT, CT_TRACED_PORT_READ },
    { "KERNEL_WRITE", BY_PORT, CT_TRACED_PORT_WRITE },
    { "KERNEL_STALL", AS_CALL, 0 },
    { "KERNEL_", AS_STRANGER, 0 },
    { "KERNEL", BY_UNIT, CT_TRACED_UNIT },
    { "READ_BUFFER", AS_TRANSFER, CT_TRACED_READ },
    { "WRITE_BUFFER", AS_TRANSFER, CT_TRACED_WRITE },
    { "COPY_BUFFER", AS_TRANSFER, CT_TRACED_COPY },
    { "USER_MARKER", AS_MARK, 0 },
    { "USER_RANGE", AS_CALL, 0 },
    { "API_CALL", AS_CALL, 0 },
    { "OPENCL_API_CALL", AS_CALL, 0 },
    { "HAL_API_CALL", AS_CALL, 0 },
    { "CU_ENQUEUE", AS_CALL, 0 },
    { "LOP_", AS_CALL, 0 },
    { "HOST_", AS_CALL, 0 },
    { "STREAM_", AS_CALL, 0 },
    { "", AS_STRANGER, 0 },
};

/* ---- From an event to its track ---- */

static const char *string_at(const struct trace *trace, uint64_t id, const char *otherwise)
{
    uint32_t place = ct_map_get(&trace->string_index, id);
    return place ? trace->strings.at[place - 1] : otherwise;
}

static const char *device_of(struct trace *trace)
{
    return trace->device ? trace->device : ct_harvest_device(trace->harvest, NULL, 0);
}

/* A port's group is "PORT-BANK(ARGUMENTS)". */
static struct ct_sheaf *port_sheaf(struct trace *trace, const struct row *row)
{
    int length = (int)strcspn(row->group, "-(");
    const char *bank = row->group + length + (row->group[length] == '-');
    char *port = ct_format("%s/%.*s", row->unit, length, row->group);
    char *parent = ct_format("%s/%.*s", device_of(trace), (int)strcspn(bank, "("), bank);
    struct ct_sheaf *sheaf =
        ct_traced_sheaf(trace->harvest, row->kind->what, device_of(trace), port, false);
    if (sheaf->track)
        ct_catalog_track(&trace->harvest->model->catalog, sheaf->track->def, sheaf->track->instance,
                         parent);
    free(port);
    free(parent);
    return sheaf;
}

/* A kernel's row is "DEVICE:BINARY:KERNEL". */
static struct ct_sheaf *kernel_sheaf(struct trace *trace, const struct row *row)
{
    const char *colon = strrchr(row->label, ':');
    char *device = ct_strndup(row->label, colon ? strcspn(row->label, ":") : 0);
    struct ct_sheaf *sheaf = ct_traced_sheaf(trace->harvest, CT_TRACED_ENQUEUE,
                                             ct_harvest_device(trace->harvest, device, 0),
                                             colon ? colon + 1 : row->label, false);
    free(device);
    return sheaf;
}

static struct ct_sheaf *row_sheaf(struct trace *trace, const struct row *row)
{
    static const struct ct_signal mark = { "vitis.mark", .help = "A marker that the program set",
                                           .kind = CT_EVENT };
    enum naming naming = row->kind->naming;
    if (naming == BY_PORT)
        return port_sheaf(trace, row);
    if (naming == BY_KERNEL)
        return kernel_sheaf(trace, row);
    if (naming == AS_MARK)
        return ct_harvest_sheaf(trace->harvest, &mark, NULL, NULL);
    if (naming == AS_STRANGER)
        ct_harvest_lack(trace->harvest, row->type, "use the file as its tool wrote it",
                        "%s:%" PRIu64 ": events of the unknown type `%s` are shown as calls",
                        trace->input->path, trace->input->line, row->type);
    if (naming == AS_CALL || naming == AS_STRANGER)
        return NULL;
    const char *part = naming == AS_TRANSFER             ? NULL
                       : naming == BY_UNIT && *row->unit ? row->unit
                                                         : row->group;
    return ct_traced_sheaf(trace->harvest, row->kind->what, device_of(trace), part, !part);
}

static void learn_type(struct trace *trace, struct row *row, const char *type)
{
    row->type_length = CT_MIN(strcspn(type, ","), sizeof row->type - 1);
    memcpy(row->type, type, row->type_length);
    row->type[row->type_length] = '\0';
    for (row->kind = types; !ct_begins(row->type, row->kind->name);)
        row->kind++;
    row->sheaf = row_sheaf(trace, row);
}

/* The native API's transfers are calls named READ and WRITE, and have no size. */
static struct ct_sheaf *call_sheaf(struct trace *trace, const struct row *row, uint64_t name_id)
{
    uint64_t key = name_id ? name_id : ct_hash(0, row->label);
    uint32_t place = ct_map_get(&trace->call_index, key);
    if (place)
        return trace->calls.at[place - 1];
    const char *call = string_at(trace, name_id, row->label);
    bool is_read = ct_streq(call, "READ");
    ct_push(&trace->calls,
            is_read || ct_streq(call, "WRITE")
                ? ct_traced_sheaf(trace->harvest, is_read ? CT_TRACED_READ : CT_TRACED_WRITE,
                                  device_of(trace), NULL, false)
                : ct_traced_call(trace->harvest, call));
    ct_map_put(&trace->call_index, key, (uint32_t)trace->calls.count);
    return ct_last(&trace->calls);
}

/* ---- Events ---- */

/* Returns where the digits end, or NULL if there are none or too many. */
static inline const char *scan_digits(const char *at, uint64_t *number)
{
    const char *start = at;
    uint64_t value = 0;
    for (unsigned digit; (digit = (unsigned)*at - '0') < 10 && at - start < 19; at++)
        value = value * 10 + digit;
    *number = value;
    return at > start && (unsigned)*at - '0' >= 10 ? at : NULL;
}

static inline const char *scan_cell(const char *at, uint64_t *number)
{
    return at && (at = scan_digits(at, number)) && *at == ',' ? at + 1 : NULL;
}

/* Milliseconds with up to six decimals. */
static inline const char *scan_time(const char *at, int64_t *time_ns)
{
    static const uint64_t worth[] = { 0, 100000, 10000, 1000, 100, 10, 1 };
    uint64_t ms, fraction = 0;
    if (!at || !(at = scan_digits(at, &ms)) || ms > CT_LATEST_NS / CT_MS)
        return NULL;
    if (*at == '.') {
        const char *first = at + 1;
        if (!(at = scan_digits(first, &fraction)) || at - first > 6)
            return NULL;
        fraction *= worth[at - first];
    }
    *time_ns = (int64_t)(ms * CT_MS + fraction);
    return *at == ',' ? at + 1 : NULL;
}

static bool scan_event(const char *line, struct event *event)
{
    line = scan_cell(scan_cell(line, &event->id), &event->start);
    event->type = scan_cell(scan_time(line, &event->time_ns), &event->row);
    event->extras = NULL;
    return event->type && *event->type >= 'A';
}

/* The same for a line that is not quite as XRT writes them. */
static bool parse_event(struct trace *trace, const struct ct_cells *cells, struct event *event,
                        struct ct_error *err)
{
    double ms;
    *event = (struct event){ .type = cells->at[4], .extras = cells->at[5] };
    if (cells->count < 5 || !ct_cell_whole(cells->at[0], &event->id) ||
        !ct_cell_whole(cells->at[1], &event->start) || !ct_cell_whole(cells->at[3], &event->row))
        return ct_infile_reject(trace->input, err, "an event must be ID,START,TIME,ROW,TYPE");
    return (ct_cell_real(cells->at[2], &ms) && ct_ms_to_ns(ms, &event->time_ns)) ||
           ct_infile_reject(trace->input, err, "`%s` is not a time in ms", cells->at[2]);
}

/* A native transfer has the same id as the call that makes it, on another row. */
static uint64_t span_key(const struct trace *trace, uint64_t id, uint64_t row)
{
    return id ^ row << 44 ^ trace->series;
}

static void close_span(struct trace *trace, const struct event *event)
{
    uint32_t place = ct_map_get(&trace->open->index, span_key(trace, event->start, event->row));
    if (!place) {
        trace->orphans++;
        return;
    }
    struct ct_opening *opening = &trace->open->list.at[place - 1];
    int64_t end_ns = CT_MAX(event->time_ns, opening->time_ns);
    ct_harvest_edge(trace->harvest, opening->sheaf, CT_EDGE_END, end_ns, end_ns - opening->time_ns,
                    opening->bytes);
    ct_map_put(&trace->open->index, span_key(trace, event->start, event->row), 0);
    opening->next_free = trace->open->first_free;
    trace->open->first_free = place;
}

static uint64_t first_extra(const struct event *event)
{
    const char *comma = strchrnul(event->type, ',');
    uint64_t number;
    scan_digits(ct_or(event->extras, comma + (*comma == ',')), &number);
    return number;
}

/* A size that is garbled must not pass for 0, or for its first digits. */
static bool has_plain_size(const struct event *event)
{
    const char *comma = strchrnul(event->type, ','), *end;
    uint64_t bytes;
    if (event->extras)
        return !*event->extras || ct_cell_whole(event->extras, &bytes);
    return !*comma || ((end = scan_digits(comma + 1, &bytes)) && (!*end || *end == ','));
}

static bool take_event(struct trace *trace, const struct event *event, struct ct_error *err)
{
    trace->has_events = true;
    if (event->start) {
        close_span(trace, event);
        return true;
    }
    uint32_t place = ct_map_get(&trace->row_index, event->row);
    if (!place || !trace->rows.at)
        return ct_infile_reject(trace->input, err, "row %" PRIu64 " is not in the STRUCTURE",
                                event->row);
    struct row *row = &trace->rows.at[place - 1];
    if (!row->kind || strncmp(event->type, row->type, row->type_length) != 0 ||
        event->type[row->type_length] > ',')
        learn_type(trace, row, event->type);
    struct ct_sheaf *sheaf = row->sheaf ? row->sheaf : call_sheaf(trace, row, first_extra(event));
    if (row->kind->naming == AS_MARK) {
        ct_harvest_event(trace->harvest, sheaf, event->time_ns, 0,
                         string_at(trace, first_extra(event), ""));
        return true;
    }
    if (row->kind->naming == AS_TRANSFER && !has_plain_size(event))
        return ct_infile_reject(trace->input, err, "a transfer's size must be in plain digits");
    if (!trace->open->first_free) {
        ct_push(&trace->open->list, (struct ct_opening){ 0 });
        trace->open->first_free = (uint32_t)trace->open->list.count;
    }
    struct ct_opening *opening = &trace->open->list.at[trace->open->first_free - 1];
    ct_map_put(&trace->open->index, span_key(trace, event->id, event->row),
               trace->open->first_free);
    trace->open->first_free = opening->next_free;
    *opening = (struct ct_opening){ sheaf, event->time_ns,
                                    row->kind->naming == AS_TRANSFER ? first_extra(event) : 0, 0 };
    ct_harvest_edge(trace->harvest, sheaf, CT_EDGE_BEGIN, event->time_ns, 0, 0);
    return true;
}

/* ---- The other sections ---- */

/* "Compute Unit NAME", and " - No Trace" if it has no monitor. */
static char *unit_in(const char *group)
{
    if (!ct_begins(group, "Compute Unit "))
        return NULL;
    group += strlen("Compute Unit ");
    return ct_strndup(group, strcspn(group, " "));
}

/* From "device_trace_N.csv". */
static size_t device_number(const char *path)
{
    const char *number = strrchr(path, '_');
    return number ? strtoul(number + 1, NULL, 10) : 0;
}

static bool take_row(struct trace *trace, const struct ct_cells *cells, struct ct_error *err)
{
    uint64_t id;
    char *unit = NULL;
    if (!ct_cell_whole(cells->at[1], &id))
        return ct_infile_reject(trace->input, err, "`%s` is not a row's number", cells->at[1]);
    for (size_t i = trace->groups.count; i-- && !unit;)
        unit = unit_in(trace->groups.at[i]);
    const char *group = trace->groups.count ? ct_last(&trace->groups) : "";
    ct_push(&trace->rows, (struct row){ ct_strdup(cells->at[2]), ct_strdup(group),
                                        .unit = unit ? unit : ct_strdup("") });
    ct_map_put(&trace->row_index, id, (uint32_t)trace->rows.count);
    return true;
}

static bool take_structure(struct trace *trace, const struct ct_cells *cells, struct ct_error *err)
{
    const char *word = cells->at[0];
    if (ct_begins(word, "Static_Row") || ct_begins(word, "Dynamic_Row"))
        return take_row(trace, cells, err);
    if (ct_is_word(word, "Group_End") && trace->groups.count)
        free(trace->groups.at[--trace->groups.count]);
    if (!ct_is_word(word, "Group_Start") && !ct_is_word(word, "Group_Summary_Start"))
        return true;
    if (trace->groups.count == MOST_DEPTH)
        return ct_infile_reject(trace->input, err, "groups are nested over %d deep", MOST_DEPTH);
    if (trace->is_of_device && !trace->device)
        trace->device =
            ct_harvest_device(trace->harvest, cells->at[1], device_number(trace->input->path));
    ct_strings_add(&trace->groups, cells->at[1]);
    char *unit = unit_in(cells->at[1]);
    if (unit)
        ct_traced_sheaf(trace->harvest, CT_TRACED_UNIT, device_of(trace), unit, false);
    free(unit);
    return true;
}

static bool take_header(struct trace *trace, const struct ct_cells *cells, struct ct_error *err)
{
    uint64_t number;
    if (ct_is_word(cells->at[0], "VTF File Type"))
        trace->is_of_device = ct_streq(cells->at[1], "1");
    else if (ct_is_word(cells->at[0], "PID") && ct_cell_whole(cells->at[1], &number))
        trace->harvest->pid = (pid_t)(number & INT32_MAX);
    else if (ct_is_word(cells->at[0], "Resolution") && !ct_is_word(cells->at[1], "ms"))
        return ct_infile_reject(trace->input, err, "times are in `%s`, and not in ms",
                                cells->at[1]);
    return true;
}

static bool take_line(struct trace *trace, char *line, struct ct_error *err)
{
    static const char *const sections[] = { "HEADER", "STRUCTURE", "MAPPING", "EVENTS",
                                            "DEPENDENCIES" };
    struct ct_cells cells;
    struct event event;
    uint64_t id;
    ct_cells_split(&cells, line);
    for (size_t i = 0; cells.count == 1 && i < CT_COUNT(sections); i++) {
        if (ct_is_word(cells.at[0], sections[i])) {
            trace->section = (enum section)i;
            return true;
        }
    }
    if (!cells.count || trace->input->is_partial)
        return true;
    if (trace->section == HEADER)
        return take_header(trace, &cells, err);
    if (trace->section == STRUCTURE)
        return take_structure(trace, &cells, err);
    if (trace->section == EVENTS)
        return parse_event(trace, &cells, &event, err) && take_event(trace, &event, err);
    if (!ct_cell_whole(cells.at[0], &id))
        return ct_infile_reject(trace->input, err, "`%s` is not a string's number", cells.at[0]);
    ct_strings_add(&trace->strings, cells.at[1]);
    ct_map_put(&trace->string_index, id, (uint32_t)trace->strings.count);
    return true;
}

static void trace_fini(struct trace *trace)
{
    ct_each(row, &trace->rows) {
        free(row->label);
        free(row->group);
        free(row->unit);
    }
    ct_vec_free(&trace->rows);
    ct_vec_free(&trace->calls);
    ct_strings_free(&trace->groups);
    ct_strings_free(&trace->strings);
    ct_map_fini(&trace->row_index);
    ct_map_fini(&trace->string_index);
    ct_map_fini(&trace->call_index);
}

bool ct_read_trace(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err)
{
    /* A continuous trace goes on in files named 2-NAME, 3-NAME and so on. */
    const char *name = basename(input->path);
    struct trace trace = { harvest, input, .open = &harvest->openings,
                           .series = ct_hash(0, name + strspn(name, "0123456789-")) };
    bool ok = true;
    for (char *line; ok && trace.section != DEPENDENCIES && (line = ct_infile_line(input));) {
        struct event event;
        bool is_plain = trace.section == EVENTS && !input->is_partial && scan_event(line, &event);
        ok = is_plain ? take_event(&trace, &event, err) : take_line(&trace, line, err);
    }
    if (trace.section != DEPENDENCIES)
        ct_harvest_cut(harvest, input);
    else if (trace.orphans)
        ct_harvest_lack(harvest, input->path, "", "%s ends %" PRIu64 " events that it never began",
                        input->path, trace.orphans);
    else if (trace.is_of_device && !trace.has_events)
        ct_harvest_lack(harvest, input->path,
                        "link the design with --profile.exec, and set device_trace in xrt.ini",
                        "%s has no events, so it does not tell when the units ran", input->path);
    trace_fini(&trace);
    return ok;
}
