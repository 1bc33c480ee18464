/* The timeline_trace.csv of releases up to 2020.2. Its rows are in no order, and only its name ties
 * an END to a START, so each name's rows are sorted and then paired, oldest first. */
#include "import/readers.h"

#include "base/text.h"

#include <inttypes.h>

struct edge {
    uint64_t key; /* of its name and buffer */
    int64_t time_ns;
    uint64_t bytes;
    struct ct_sheaf *sheaf;
    bool is_end;
};

typedef CT_VEC(struct edge) edges;

static int edge_order(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->key != b->key           ? ct_order(a->key, b->key)
           : a->time_ns != b->time_ns ? ct_order(a->time_ns, b->time_ns)
                                      : a->is_end - b->is_end;
}

/* "KERNEL|DEVICE|BINARY|KERNEL|SIZE|UNIT", where the unit "all" is the host's view; a transfer; or
 * "clCALL|QUEUE". Anything else is shown as a call too, with a warning. */
static struct ct_sheaf *sheaf_named(struct ct_harvest *harvest, const struct ct_infile *input,
                                    char *name)
{
    const char *parts[6];
    for (size_t i = 0; i < CT_COUNT(parts); i++)
        parts[i] = name ? ct_text_trim(strsep(&name, "|")) : "";
    if (ct_is_word(parts[0], "KERNEL") && *parts[5]) {
        bool is_host = ct_is_word(parts[5], "all");
        return ct_traced_sheaf(harvest, is_host ? CT_TRACED_ENQUEUE : CT_TRACED_UNIT,
                               ct_harvest_device(harvest, parts[1], 0), parts[is_host ? 3 : 5],
                               false);
    }
    bool is_read = ct_begins(parts[0], "READ_BUFFER"), is_copy = ct_begins(parts[0], "COPY_BUFFER");
    if (is_read || is_copy || ct_begins(parts[0], "WRITE_BUFFER"))
        return ct_traced_sheaf(harvest,
                               is_read   ? CT_TRACED_READ
                               : is_copy ? CT_TRACED_COPY
                                         : CT_TRACED_WRITE,
                               ct_harvest_device(harvest, NULL, 0), NULL, true);
    if (!ct_begins(parts[0], "cl"))
        ct_harvest_lack(harvest, "names", "use the file as its tool wrote it",
                        "%s:%" PRIu64 ": `%s` names no unit or transfer, and is shown as a call",
                        input->path, input->line, parts[0]);
    return ct_traced_call(harvest, parts[0]);
}

/* Returns the number of starts and ends that have no partner. */
static size_t pair(struct ct_harvest *harvest, edges *found)
{
    ct_sort(found, edge_order);
    const struct edge *oldest = found->at;
    size_t singles = found->count;
    ct_each(edge, found) {
        if (!edge->is_end) {
            ct_harvest_edge(harvest, edge->sheaf, CT_EDGE_BEGIN, edge->time_ns, 0, 0);
            continue;
        }
        while (oldest < edge && (oldest->key != edge->key || oldest->is_end))
            oldest++;
        if (oldest == edge)
            continue;
        ct_harvest_edge(harvest, edge->sheaf, CT_EDGE_END, edge->time_ns,
                        edge->time_ns - oldest->time_ns, oldest->bytes);
        oldest++;
        singles -= 2;
    }
    return singles;
}

static bool take_row(struct ct_harvest *harvest, struct ct_infile *input, struct ct_cells *cells,
                     edges *found, struct ct_error *err)
{
    double ms;
    struct edge edge = { ct_hash(0, cells->at[1]), .is_end = ct_is_word(cells->at[2], "END") };
    if (!ct_cell_real(cells->at[0], &ms))
        return ct_infile_reject(input, err, "`%s` is not a time in ms", cells->at[0]);
    if (!edge.is_end && !ct_is_word(cells->at[2], "START"))
        return true;
    if (!ct_ms_to_ns(ms, &edge.time_ns)) {
        /* Real files have rows of no unit at absurd times, which stand for nothing. */
        if (!ct_ends_with(cells->at[1], "|"))
            ct_harvest_lack(harvest, "times", "use the file as its tool wrote it",
                            "%s:%" PRIu64 ": `%s` is no time in the run, so its row is left out",
                            input->path, input->line, cells->at[0]);
        return true;
    }
    edge.sheaf = sheaf_named(harvest, input, cells->at[1]);
    /* Only the first word of its name is left in the cell. */
    if (strcasestr(cells->at[1], "_BUFFER")) {
        cells->at[3][strcspn(cells->at[3], "|")] = '\0';
        edge.key = ct_hash(edge.key, cells->at[3]);
        if (!edge.is_end && !ct_cell_whole(cells->at[4], &edge.bytes))
            return ct_infile_reject(input, err, "`%s` is not a size in bytes", cells->at[4]);
    }
    ct_push(found, edge);
    return true;
}

/* Transfers name no device, and may come before the first kernel has. */
static void find_device(struct ct_harvest *harvest, struct ct_infile *input)
{
    for (char *line; !harvest->devices.count && (line = ct_infile_line(input));) {
        char *device = strstr(line, ",KERNEL|");
        if (device && strsep(&device, "|"))
            ct_harvest_device(harvest, strsep(&device, "|"), 0);
    }
    ct_infile_rewind(input);
}

bool ct_read_timeline(struct ct_harvest *harvest, struct ct_infile *input, struct ct_error *err)
{
    edges found = { 0 };
    struct ct_cells cells;
    bool ok = true, has_begun = false, has_ended = false;
    find_device(harvest, input);
    while (ok && !has_ended && ct_infile_cells(input, &cells)) {
        has_ended = ct_is_word(cells.at[0], "Footer");
        if (has_begun && !has_ended && cells.count && !input->is_partial)
            ok = take_row(harvest, input, &cells, &found, err);
        if (!has_begun && cells.count > 4 && !input->is_partial && !strchr(cells.at[0], ':'))
            ok = has_begun =
                (ct_is_word(cells.at[0], "Time_msec") && ct_is_word(cells.at[1], "Name")) ||
                ct_infile_reject(input, err, "the columns must begin Time_msec,Name,Event");
    }
    size_t singles = pair(harvest, &found);
    if (!has_ended)
        ct_harvest_cut(harvest, input);
    else if (singles)
        ct_harvest_lack(harvest, input->path, "",
                        "%s has %zu START or END rows with no partner of the same name",
                        input->path, singles);
    ct_vec_free(&found);
    return ok;
}
