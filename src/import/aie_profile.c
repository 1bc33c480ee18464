/* XRT's AI Engine profile: a row for each counter at each poll. A counter is a 32-bit total of the
 * cycles in which its event held. Each becomes a counter, and a share of its tile's cycles. */
#include "import/readers.h"

#include "base/units.h"

#include <inttypes.h>
#include <math.h>

#define WRAP 0x1p32
#define COLUMNS "timestamp,column,row,start,end,reset,value"

enum module {
    CORE,
    MEMORY,
    INTERFACE,
    MEMORY_TILE,
    MICROCONTROLLER,
};

enum {
    ANY_STALL = 22,
    ACTIVE = 28,
    PORTS = 8,
};

static const char *const module_names[] = { "tile", "memory", "interface", "memory_tile",
                                            "microcontroller" };

/* Events that come in runs have one for each DMA channel. Generation 0 is any; 2 is AIE-ML on. */
static const struct event {
    enum module module;
    unsigned generation, first, last;
    const char *name;
} events[] = {
    { CORE, 0, 22, 22, "stall" },
    { CORE, 0, 23, 23, "stall_memory" },
    { CORE, 0, 24, 24, "stall_stream" },
    { CORE, 0, 25, 25, "stall_cascade" },
    { CORE, 0, 26, 26, "stall_lock" },
    { CORE, 0, 28, 28, "active" },
    { CORE, 0, 29, 29, "disabled" },
    { CORE, 0, 32, 32, "program_flow" },
    { CORE, 0, 37, 37, "vector" },
    { CORE, 0, 38, 38, "load" },
    { CORE, 0, 39, 39, "store" },
    { CORE, 0, 40, 40, "stream_get" },
    { CORE, 0, 41, 41, "stream_put" },
    { CORE, 0, 42, 42, "cascade_get" },
    { CORE, 0, 43, 43, "cascade_put" },
    { CORE, 0, 50, 53, "float_exception" },
    { MEMORY, 0, 43, 43, "locks" },
    { MEMORY, 0, 76, 76, "conflicts" },
    { MEMORY, 0, 86, 86, "errors" },
    { MEMORY, 1, 20, 20, "dma" },
    { MEMORY, 1, 25, 28, "buffer_finished" },
    { MEMORY, 1, 33, 36, "dma_lock_stall" },
    { MEMORY, 2, 18, 18, "dma" },
    { MEMORY, 2, 23, 26, "buffer_finished" },
    { MEMORY, 2, 31, 34, "dma_lock_stall" },
    { MEMORY, 2, 35, 36, "stream_starved" },
    { MEMORY, 2, 37, 38, "stream_backpressure" },
    { MEMORY, 2, 39, 40, "memory_backpressure" },
    { MEMORY, 2, 41, 42, "memory_starved" },
    { INTERFACE, 2, 13, 13, "dma_stall" },
    { INTERFACE, 2, 26, 29, "dma_lock_stall" },
    { INTERFACE, 2, 30, 31, "stream_starved" },
    { INTERFACE, 2, 32, 33, "stream_backpressure" },
    { INTERFACE, 2, 34, 35, "memory_backpressure" },
    { INTERFACE, 2, 36, 37, "memory_starved" },
    { MEMORY_TILE, 0, 25, 27, "buffer_finished" },
    { MEMORY_TILE, 0, 33, 35, "dma_lock_stall" },
    { MEMORY_TILE, 0, 37, 37, "stream_starved" },
    { MEMORY_TILE, 0, 39, 39, "stream_backpressure" },
    { MEMORY_TILE, 0, 41, 41, "memory_backpressure" },
    { MEMORY_TILE, 0, 43, 43, "memory_starved" },
    { MEMORY_TILE, 0, 45, 45, "locks" },
    { MEMORY_TILE, 0, 111, 111, "conflicts" },
    { MEMORY_TILE, 0, 112, 127, "bank_conflict" },
    { MEMORY_TILE, 0, 128, 128, "errors" },
    { MEMORY_TILE, 0, 600, 600, "start_to_bytes" },
    { MEMORY_TILE, 0, 601, 601, "latency" },
};

struct row {
    uint64_t column, row, event, value, timer, payload;
    int64_t host_ns;
};

struct counter {
    struct ct_sheaf *total, *share;
    struct ct_sheaf *work; /* for a core's active and stall counters */
    struct row last;
    uint64_t polls;
    int64_t time_ns;
    double percent;
};

struct profile {
    struct ct_harvest *harvest;
    const char *device;
    double mhz;
    unsigned generation, module_base;
    CT_VEC(struct counter) counters;
    struct ct_map index;
};

static uint64_t key_of(const struct row *row, uint64_t event)
{
    uint64_t payload = event == ACTIVE || event == ANY_STALL ? 0 : row->payload & 0x1ff;
    return row->column << 48 | row->row << 32 | event << 16 | payload;
}

/* ---- Naming a counter ---- */

struct naming {
    struct ct_shown figure, instance; /* "tile.active" and "24,0" */
};

static struct naming name_of(const struct profile *profile, const struct row *row)
{
    static const char *const port_events[] = { "starve", "busy", "stall", "last" };
    enum module module = (enum module)CT_MIN(row->event / profile->module_base, MICROCONTROLLER);
    unsigned number = (unsigned)(row->event - (uint64_t)module * profile->module_base);
    unsigned generation = CT_MIN(profile->generation, 2);
    struct ct_shown tile = ct_show("%" PRIu64 ",%" PRIu64, row->column, row->row);
    const char *role = module_names[module];
    for (const struct event *event = events; event < events + CT_COUNT(events); event++) {
        if (event->module != module || number < event->first || number > event->last ||
            (event->generation && event->generation != generation))
            continue;
        struct ct_shown run = ct_show("%u", number - event->first);
        return (struct naming){
            ct_show("%s.%s%s", role, event->name, event->last > event->first ? run.text : ""), tile
        };
    }
    /* Each stream port has four events: idle, running, stalled, and a packet's last word. */
    unsigned first = module == MEMORY_TILE ? 79 : module == INTERFACE && generation > 1 ? 77 : 74;
    if (module == MEMORY || module == MICROCONTROLLER || number - first >= 4 * PORTS)
        return (struct naming){ ct_show("%s.event%u", role, number), tile };
    return (struct naming){ ct_show("stream.%s", port_events[(number - first) % 4]),
                            ct_show("%s %s port%u", role, tile.text, (number - first) / 4) };
}

static struct ct_sheaf *share_sheaf(struct profile *profile, const char *figure,
                                    const char *instance, const char *help)
{
    struct ct_shown name = ct_show("aie.%s", figure);
    struct ct_signal signal = {
        name.text, "%", help, .kind = CT_GAUGE, .type = CT_REAL, .flags = CT_AVERAGED, .high = 100
    };
    return ct_harvest_sheaf(profile->harvest, &signal, instance, profile->device);
}

static struct counter *add_counter(struct profile *profile, const struct row *row)
{
    struct naming naming = name_of(profile, row);
    struct ct_shown name = ct_show("aie.cycles.%s", naming.figure.text);
    /* Two counters of one tile may count one event, each for a channel of its own. */
    if (ct_harvest_find(profile->harvest, name.text, naming.instance.text))
        naming.instance = ct_show("%s #%" PRIu64, naming.instance.text, row->payload & 0x1ff);
    struct ct_signal total = { name.text, .help = "Cycles in which the event held", .bits = 32 };
    struct counter counter = {
        ct_harvest_sheaf(profile->harvest, &total, naming.instance.text, profile->device),
        .share = share_sheaf(profile, naming.figure.text, naming.instance.text,
                             "The event's share of the tile's cycles"),
    };
    struct counter *added = ct_push(&profile->counters, counter);
    ct_map_put(&profile->index, key_of(row, row->event), (uint32_t)profile->counters.count);
    return added;
}

/* ---- Rows ---- */

/* The host's stamps have six digits, so the tile's own timer is better where there is one. Its two
 * halves are read apart, which now and then puts it out by a whole wrap. */
static double cycles_between(const struct profile *profile, const struct row *from,
                             const struct row *to)
{
    double by_host = (double)(to->host_ns - from->host_ns) * profile->mhz / 1e3;
    double by_timer = (double)(int64_t)(to->timer - from->timer);
    if (!to->timer || !from->timer)
        return by_host;
    return fabs(fabs(by_timer - by_host) - WRAP) < WRAP / 4
               ? by_timer - copysign(WRAP, by_timer - by_host)
               : by_timer;
}

/* Active time includes stalls, so work is what is left once a poll has given both. */
static void put_work(struct profile *profile, struct counter *counter, const struct row *row)
{
    bool is_active = row->event == ACTIVE;
    uint32_t id = ct_map_get(&profile->index, key_of(row, is_active ? ANY_STALL : ACTIVE));
    const struct counter *other = id ? &profile->counters.at[id - 1] : NULL;
    if (!other || other->polls != counter->polls)
        return;
    if (!counter->work)
        counter->work = share_sheaf(profile, "tile.busy", name_of(profile, row).instance.text,
                                    "The share of a core's cycles in which it works");
    double percent = (counter->percent - other->percent) * (is_active ? 1 : -1);
    ct_harvest_real(profile->harvest, counter->work, counter->time_ns, percent < 0 ? 0 : percent);
}

static void take_row(struct profile *profile, const struct row *row)
{
    uint32_t id = ct_map_get(&profile->index, key_of(row, row->event));
    struct counter *counter =
        id && profile->counters.at ? &profile->counters.at[id - 1] : add_counter(profile, row);
    double cycles = counter->polls ? cycles_between(profile, &counter->last, row) : NAN;
    if (cycles == 0)
        return;
    /* Over a longer interval the counter may have wrapped more than once. */
    bool is_known = cycles > 0 && cycles < WRAP;
    int64_t step_ns;
    if (is_known && ct_ms_to_ns(cycles / profile->mhz / 1e3, &step_ns))
        counter->time_ns = CT_MIN(counter->time_ns + step_ns, CT_LATEST_NS);
    else
        counter->time_ns = CT_MAX(counter->time_ns, row->host_ns);
    counter->percent =
        is_known ? fmin(100 * (double)(uint32_t)(row->value - counter->last.value) / cycles, 100)
                 : NAN;
    /* Counters start at 0, and Ryzen AI polls only once. */
    if (!counter->polls)
        ct_harvest_add(profile->harvest, counter->total, (struct ct_grain){ 0 });
    else if (!is_known)
        ct_harvest_real(profile->harvest, counter->total, counter->time_ns, NAN);
    ct_harvest_add(profile->harvest, counter->total,
                   (struct ct_grain){ counter->time_ns, .value.u = row->value });
    /* An average needs a sample to start from, which is given the first interval's value. */
    if (counter->polls == 1 && is_known)
        ct_harvest_real(profile->harvest, counter->share, counter->last.host_ns, counter->percent);
    if (counter->polls)
        ct_harvest_real(profile->harvest, counter->share, counter->time_ns, counter->percent);
    counter->last = *row;
    if (counter->polls++ && (row->event == ACTIVE || row->event == ANY_STALL))
        put_work(profile, counter, row);
}

static bool parse_row(const struct ct_cells *cells, struct row *row)
{
    double ms;
    *row = (struct row){ 0 };
    return ct_cell_real(cells->at[0], &ms) && ct_ms_to_ns(ms, &row->host_ns) &&
           ct_cell_whole(cells->at[1], &row->column) && ct_cell_whole(cells->at[2], &row->row) &&
           ct_cell_whole(cells->at[3], &row->event) && ct_cell_whole(cells->at[6], &row->value) &&
           (cells->count < 8 || ct_cell_whole(cells->at[7], &row->timer)) &&
           (cells->count < 9 || ct_cell_whole(cells->at[8], &row->payload)) &&
           (row->column | row->row | row->event) <= UINT16_MAX;
}

static void take_preamble(struct profile *profile, const char *line)
{
    const char *value = strchrnul(line, ':');
    value += strspn(value, ": ");
    if (ct_begins(line, "Target device"))
        profile->device = ct_harvest_device(profile->harvest, value, 0);
    else if (ct_begins(line, "Clock frequency"))
        ct_cell_real(value, &profile->mhz);
    else if (ct_begins(line, "Hardware generation"))
        profile->generation = (unsigned)strtoul(value, NULL, 10);
    else if (ct_begins(line, "File Version"))
        profile->module_base = 1000;
}

bool ct_read_aie_profile(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err)
{
    struct profile profile = { harvest, .mhz = NAN, .generation = 1, .module_base = 128 };
    struct ct_cells cells;
    struct row row;
    bool ok = true, has_columns = false;
    while (!has_columns && ct_infile_cells(input, &cells)) {
        take_preamble(&profile, cells.at[0]);
        has_columns = cells.count >= 7 && !input->is_partial && !strchr(cells.at[0], ':');
    }
    profile.device = profile.device ? profile.device : ct_harvest_device(harvest, NULL, 0);
    if (has_columns && !(ct_is_word(cells.at[0], "timestamp") && ct_is_word(cells.at[3], "start") &&
                         ct_is_word(cells.at[6], "value")))
        return ct_infile_reject(input, err, "the columns must begin " COLUMNS);
    if (has_columns && !(profile.mhz > 0))
        return ct_infile_reject(input, err, "no clock frequency comes before the columns");
    size_t columns = has_columns ? cells.count : 0;
    bool is_cut = false;
    for (char *line; ok && (line = ct_infile_line(input));) {
        bool is_closed = ct_ends_with(line, ",");
        ct_cells_split(&cells, line);
        if ((is_cut = input->is_partial && !(is_closed && cells.count == columns)))
            break;
        if (parse_row(&cells, &row))
            take_row(&profile, &row);
        else if (cells.count)
            ok = ct_infile_reject(input, err, "a row must be the numbers " COLUMNS);
    }
    if (is_cut || !profile.counters.count)
        ct_harvest_cut(harvest, input);
    ct_vec_free(&profile.counters);
    ct_map_fini(&profile.index);
    return ok;
}
