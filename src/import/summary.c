/* XRT's profile summary: tables of totals. Each figure becomes a gauge with one sample, at the
 * run's end. Tables and columns move and change their names between releases, so both are found by
 * how their names begin. */
#include "import/readers.h"

#include "base/units.h"

#include <math.h>

#define NS_PER_MS 1e6
#define KB 1e3
#define MB 1e6

/* Host transfers one way, over all contexts. Rates are weighted by time. */
struct way {
    double calls, bytes, ms, rate, share, min_ms, max_ms;
};

struct summary {
    struct ct_harvest *harvest;
    struct ct_infile *input;
    struct ct_error *err;
    struct ct_cells cells;
    const struct table *table; /* NULL in one that is of no use */
    ct_strings columns;
    bool is_bad, has_table, has_guidance;
    double release, epoch_ms, kernel_ms, application_ms, longest_unit_ms;
    bool is_trace_full;
    struct way reads, writes;
};

struct table {
    const char *title;
    void (*take_row)(struct summary *summary);
};

/* The cell under the column whose name begins so, or "". */
static const char *text(const struct summary *summary, const char *column)
{
    const char *found = "";
    for (size_t i = summary->columns.count; i--;) {
        if (ct_is_word(summary->columns.at[i], column))
            return summary->cells.at[i];
        if (ct_begins(summary->columns.at[i], column))
            found = summary->cells.at[i];
    }
    return found;
}

static bool has_column(const struct summary *summary, const char *column)
{
    ct_each(name, &summary->columns)
        if (ct_begins(*name, column))
            return true;
    return false;
}

static double number(struct summary *summary, const char *column)
{
    double value;
    const char *cell = text(summary, column);
    if (!ct_cell_real(cell, &value) && !summary->is_bad)
        summary->is_bad = !ct_infile_reject(summary->input, summary->err,
                                            "`%s` under `%s` is not a number", cell, column);
    return value;
}

/* ---- Figures ---- */

struct subject {
    struct summary *summary;
    const char *role;
    char *instance, *parent;
};

static struct subject subject_of(struct summary *summary, const char *role, const char *part)
{
    const char *device = ct_harvest_device(summary->harvest, text(summary, "Device"), 0);
    return (struct subject){ summary, role, ct_harvest_instance(summary->harvest, device, part),
                             ct_strdup(device) };
}

static void subject_fini(struct subject *subject)
{
    free(subject->instance);
    free(subject->parent);
}

/* Returns the figure, which an earlier row may have set. NULL if it is unknown. */
static struct ct_grain *put(const struct subject *subject, const char *figure, const char *unit,
                            double value)
{
    if (!isfinite(value))
        return NULL;
    struct ct_harvest *harvest = subject->summary->harvest;
    struct ct_shown name = ct_show("vitis.%s.%s", subject->role, figure);
    struct ct_signal signal = {
        name.text,
        unit,
        "From XRT's summary of the whole run",
        .kind = CT_GAUGE,
        .type = CT_REAL,
        .flags = CT_TRACED,
    };
    struct ct_sheaf *sheaf = ct_harvest_sheaf(harvest, &signal, subject->instance, subject->parent);
    if (!sheaf->grains.count)
        ct_harvest_real(harvest, sheaf, CT_AT_END, value);
    return sheaf->grains.at;
}

/* What is worked out from figures of six digits is not exact. */
static void put_estimate(const struct subject *subject, const char *figure, const char *unit,
                         double value)
{
    struct ct_grain *grain = put(subject, figure, unit, value);
    if (grain)
        grain->quality = CT_ESTIMATED;
}

static double known(const struct summary *summary, const char *name, const char *instance)
{
    const struct ct_sheaf *sheaf = ct_harvest_find(summary->harvest, name, instance);
    return sheaf && sheaf->grains.count ? sheaf->grains.at->value.f : NAN;
}

static double ns_in(struct summary *summary, const char *column)
{
    return round(number(summary, column) * NS_PER_MS);
}

/* ---- Tables ---- */

/* A unit has a row for each work size, and each repeats the same counters: the first is kept. */
static void take_unit(struct summary *summary)
{
    struct subject unit = subject_of(summary, "unit", text(summary, "Compute Unit"));
    put(&unit, "calls", NULL, number(summary, "Number Of Calls"));
    put(&unit, "time", "ns", ns_in(summary, "Total Time"));
    put(&unit, "min", "ns", ns_in(summary, "Minimum Time"));
    put(&unit, "mean", "ns", ns_in(summary, "Average Time"));
    put(&unit, "max", "ns", ns_in(summary, "Maximum Time"));
    put(&unit, "clock", "Hz", number(summary, "Clock Frequency") * 1e6);
    summary->longest_unit_ms = fmax(summary->longest_unit_ms, number(summary, "Total Time"));
    subject_fini(&unit);
}

static void take_stalls(struct summary *summary)
{
    struct subject unit = subject_of(summary, "unit", text(summary, "Compute Unit"));
    double percent = 100 / number(summary, "Running Time");
    put(&unit, "stall_dataflow.percent", "%", number(summary, "Intra-Kernel") * percent);
    put(&unit, "stall_memory.percent", "%", number(summary, "External Memory") * percent);
    put(&unit, "stall_stream.percent", "%", number(summary, "Inter-Kernel") * percent);
    subject_fini(&unit);
}

static void set(struct ct_grain *figure, double value)
{
    if (figure && isfinite(value))
        figure->value.f = value;
}

/* A kernel may have several rows, which add up. */
static void take_kernel(struct summary *summary)
{
    struct subject kernel = subject_of(summary, "enqueue", text(summary, "Kernel"));
    double calls = number(summary, "Number Of Enqueues"), ns = ns_in(summary, "Total Time");
    double min = ns_in(summary, "Minimum Time"), max = ns_in(summary, "Maximum Time");
    calls += fmax(known(summary, "vitis.enqueue.calls", kernel.instance), 0);
    ns += fmax(known(summary, "vitis.enqueue.time", kernel.instance), 0);
    min = fmin(min, known(summary, "vitis.enqueue.min", kernel.instance));
    max = fmax(max, known(summary, "vitis.enqueue.max", kernel.instance));
    set(put(&kernel, "calls", NULL, calls), calls);
    set(put(&kernel, "time", "ns", ns), ns);
    set(put(&kernel, "min", "ns", min), min);
    set(put(&kernel, "max", "ns", max), max);
    subject_fini(&kernel);
}

static void add_to_way(struct summary *summary, struct way *way)
{
    double calls = number(summary, "Number Of"), ms = number(summary, "Total Time");
    double size = fmax(number(summary, "Average Buffer Size"), number(summary, "Average Size"));
    double rate = number(summary, "Transfer Rate"), share = number(summary, "Average Bandwidth");
    if (!(calls > 0))
        return;
    double weight = way->calls > 0 ? ms / (way->ms + ms) : 1;
    way->rate = (1 - weight) * way->rate + weight * rate;
    way->share = (1 - weight) * way->share + weight * share;
    way->min_ms = fmin(way->min_ms, number(summary, "Minimum Time"));
    way->max_ms = fmax(way->max_ms, number(summary, "Maximum Time"));
    way->calls += calls;
    way->bytes += calls * size * KB;
    way->ms += ms;
}

static bool is_read(const struct summary *summary)
{
    return ct_is_word(text(summary, "Transfer Type"), "READ");
}

static void take_host_transfers(struct summary *summary)
{
    add_to_way(summary, is_read(summary) ? &summary->reads : &summary->writes);
}

static void take_host_reads(struct summary *summary)
{
    add_to_way(summary, &summary->reads);
}

static void take_host_writes(struct summary *summary)
{
    add_to_way(summary, &summary->writes);
}

static void put_traffic(const struct subject *subject)
{
    struct summary *summary = subject->summary;
    double calls = number(summary, "Number Of Transfers");
    put(subject, "calls", NULL, calls);
    put_estimate(subject, "bytes", "B", round(calls * number(summary, "Average Size") * KB));
    put(subject, "rate", "B/s", round(number(summary, "Transfer Rate") * MB));
}

/* From 2021.1 the column says ns, but holds cycles. */
static void put_latency(const struct subject *port)
{
    double latency = number(port->summary, "Average Latency");
    if (!(port->summary->release >= 2021)) {
        put(port, "latency", "ns", latency);
        return;
    }
    const char *slash = strrchr(port->instance, '/');
    char *unit = ct_strndup(port->instance, slash ? (size_t)(slash - port->instance) : 0);
    put(port, "latency_cycles", "cycles", latency);
    put_estimate(port, "latency", "ns",
                 latency * 1e9 / known(port->summary, "vitis.unit.clock", unit));
    free(unit);
}

static void take_port(struct summary *summary)
{
    const char *name = text(summary, "Compute Unit"), *bank = text(summary, "Memory Resources");
    bank = *bank ? bank : text(summary, "DDR Bank");
    struct subject port = subject_of(summary, is_read(summary) ? "port_read" : "port_write",
                                     *name ? name : "kernels");
    if (*bank) {
        char *device = port.parent;
        port.parent = ct_format("%s/%s", device, bank);
        free(device);
    }
    put_traffic(&port);
    put(&port, "share", "%",
        fmax(number(summary, "Average Bandwidth"),
             number(summary, "Bandwidth Utilization With Respect To Current")));
    put(&port, "ideal_share", "%", number(summary, "Bandwidth Utilization With Respect To Ideal"));
    put_latency(&port);
    subject_fini(&port);
}

static void take_stream(struct summary *summary)
{
    const char *master = text(summary, "Master Port");
    char *name = *master ? ct_format("%s-%s", master, text(summary, "Slave Port"))
                         : ct_strdup(text(summary, "Compute Unit"));
    struct subject stream = subject_of(summary, "stream", name);
    put_traffic(&stream);
    put(&stream, "busy", "%", number(summary, "Link Utilization"));
    put(&stream, "starve.percent", "%", number(summary, "Link Starve"));
    put(&stream, "stall.percent", "%", number(summary, "Link Stall"));
    subject_fini(&stream);
    free(name);
}

static void put_window(struct summary *summary, const char *window, const char *device, double ms)
{
    struct subject subject = { summary, "window", ct_strdup(device), ct_strdup(device) };
    if (ms > 0)
        put(&subject, window, "ns", round(ms * NS_PER_MS));
    subject_fini(&subject);
}

static void take_guidance(struct summary *summary)
{
    const char *parameter = text(summary, "Parameter"), *value = text(summary, "Value");
    if (!has_column(summary, "Parameter") || !has_column(summary, "Element") ||
        !has_column(summary, "Value"))
        summary->is_bad = !ct_infile_reject(summary->input, summary->err,
                                            "`%s` needs the columns Parameter, Element and Value",
                                            summary->table->title);
    else if (ct_is_word(parameter, "TOTAL_KERNEL_RUN_TIME_MS"))
        summary->kernel_ms = number(summary, "Value");
    else if (ct_is_word(parameter, "APPLICATION_RUN_TIME_MS"))
        summary->application_ms = number(summary, "Value");
    else if (ct_is_word(parameter, "TRACE_BUFFER_FULL"))
        summary->is_trace_full |= ct_is_word(value, "true") || ct_streq(value, "1");
    else if (ct_is_word(parameter, "DEVICE_EXEC_TIME"))
        put_window(summary, "enqueues",
                   ct_harvest_device(summary->harvest, text(summary, "Element"), 0),
                   number(summary, "Value"));
}

static const struct table tables[] = {
    { "Compute Unit Utilization", take_unit },
    { "Compute Units: Stall Information", take_stalls },
    { "Kernel Execution", take_kernel },
    { "Data Transfer: Host to Global Memory", take_host_transfers },
    { "Data Transfer: Host and Global Memory", take_host_transfers },
    { "Host Reads from Global Memory", take_host_reads },
    { "Host Writes to Global Memory", take_host_writes },
    { "Data Transfer: Kernels to Global Memory", take_port },
    { "Data Transfer: Kernels and Global Memory", take_port },
    { "Data Transfer: Streams", take_stream },
    { "Guidance Parameters", take_guidance },
    { "PRC Parameters", take_guidance },
};

/* ---- Lines ---- */

static const char *after(const char *line, const char *key)
{
    return ct_begins(line, key) ? line + strlen(key) + strspn(line + strlen(key), " ") : NULL;
}

static void take_header_line(struct summary *summary)
{
    const char *line = summary->cells.at[0], *value;
    if ((value = after(line, "Msec since Epoch:")))
        ct_cell_real(value, &summary->epoch_ms);
    else if ((value = after(line, "Tool version:")))
        summary->release = strtod(value, NULL);
    else if ((value = after(line, "Profiled application:")) && *value)
        ct_replace(&summary->harvest->workload, value);
    else if ((value = after(line, "Target devices:")) && *value)
        for (size_t i = 0; i < summary->cells.count; i++)
            ct_harvest_device(summary->harvest, i ? summary->cells.at[i] : value, 0);
}

static const struct table *table_titled(const char *title)
{
    for (const struct table *table = tables; table < tables + CT_COUNT(tables); table++)
        if (ct_begins(title, table->title))
            return table;
    return NULL;
}

/* "<html>Number<br>of Reads</html>" */
static char *column_label(const char *html)
{
    char *label = ct_strdup(html), *end = label;
    for (; *html; html += *html != '\0') {
        if (*html != '<' || ct_begins(html, "<br>"))
            *end++ = *html == '<' ? ' ' : *html;
        if (*html == '<')
            html = strchrnul(html, '>');
    }
    *end = '\0';
    return label;
}

static void take_row(struct summary *summary)
{
    /* A row's last cells may be empty, but never half of them. */
    if (2 * summary->cells.count <= summary->columns.count)
        summary->is_bad = !ct_infile_reject(
            summary->input, summary->err, "the row has %zu values, and `%s` has %zu columns",
            summary->cells.count, summary->table->title, summary->columns.count);
    else
        summary->table->take_row(summary);
}

/* A line of one cell is a title, and in a plain table the next one names the columns. */
static void take_line(struct summary *summary)
{
    struct ct_cells *cells = &summary->cells;
    const char *first = cells->at[0], *tagged = after(first, "TITLE:"), *label;
    if (!summary->has_table && strchr(first, ':') && !tagged && !table_titled(first)) {
        take_header_line(summary);
    } else if (tagged || table_titled(first) ||
               (cells->count == 1 && !ct_begins(first, "SECTION:"))) {
        summary->table = table_titled(ct_or(tagged, first));
        summary->has_table |= summary->table != NULL;
        summary->has_guidance |= summary->table && summary->table->take_row == take_guidance;
        ct_strings_free(&summary->columns);
    } else if (!summary->table || ct_begins(first, "SECTION:")) {
        return;
    } else if ((label = after(first, "COLUMN:"))) {
        if (summary->columns.count < CT_MOST_CELLS)
            ct_push(&summary->columns, column_label(label));
    } else if (!summary->columns.count) {
        for (size_t i = 0; i < cells->count; i++)
            ct_strings_add(&summary->columns, cells->at[i]);
    } else {
        cells->at[0] += ct_begins(first, "ENTRY:") ? strlen("ENTRY:") : 0;
        take_row(summary);
    }
}

/* ---- The whole ---- */

static void put_way(struct summary *summary, const char *role, const struct way *way)
{
    if (way->calls == 0)
        return;
    struct subject all = { summary, role, ct_strdup("all"),
                           ct_strdup(ct_harvest_device(summary->harvest, NULL, 0)) };
    put(&all, "calls", NULL, way->calls);
    put_estimate(&all, "bytes", "B", round(way->bytes));
    put(&all, "time", "ns", round(way->ms * NS_PER_MS));
    put(&all, "min", "ns", round(way->min_ms * NS_PER_MS));
    put(&all, "max", "ns", round(way->max_ms * NS_PER_MS));
    put(&all, "rate", "B/s", round(way->rate * MB));
    put(&all, "share", "%", way->share);
    subject_fini(&all);
}

static void conclude(struct summary *summary)
{
    struct ct_harvest *harvest = summary->harvest;
    put_way(summary, "read", &summary->reads);
    put_way(summary, "write", &summary->writes);
    if (summary->is_trace_full)
        ct_harvest_lack(harvest, "trace buffer", "raise trace_buffer_size in xrt.ini",
                        "the device's trace buffer filled, so its trace ends early");
    /* The kernels' window comes from that trace, and so may be too short. */
    bool is_sound =
        !summary->is_trace_full && summary->kernel_ms >= summary->longest_unit_ms * .999;
    ct_each(device, &harvest->devices) {
        put_window(summary, "kernels", *device, is_sound ? summary->kernel_ms : 0);
        put_window(summary, "application", *device, summary->application_ms);
    }
    int64_t length_ns;
    ct_ms_to_ns(fmax(summary->application_ms, summary->longest_unit_ms), &length_ns);
    harvest->end_ns = CT_MAX(harvest->end_ns, length_ns);
    /* The summary is stamped as the run ends. */
    if (summary->epoch_ms > 0 && summary->epoch_ms < 9e12)
        harvest->wall_ns = llround(summary->epoch_ms) * CT_MS - length_ns;
}

bool ct_read_summary(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err)
{
    struct way none = { .min_ms = NAN, .max_ms = NAN };
    struct summary summary = { harvest, input, err, .reads = none, .writes = none };
    bool is_cut = false;
    while (!summary.is_bad && ct_infile_cells(input, &summary.cells)) {
        if (input->is_partial)
            is_cut = !ct_begins(summary.cells.at[0], "XRT_INI_SETTING");
        else if (summary.cells.count)
            take_line(&summary);
    }
    if (is_cut || !summary.has_table || (summary.release >= 2019 && !summary.has_guidance))
        ct_harvest_cut(harvest, input);
    conclude(&summary);
    ct_strings_free(&summary.columns);
    return !summary.is_bad;
}
