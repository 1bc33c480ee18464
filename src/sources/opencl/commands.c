#include "sources/opencl/commands.h"

#include "base/clock.h"
#include "base/units.h"
#include "sources/opencl/status.h"

#include <syslog.h>

enum {
    MOST_QUEUES = 16, /* of a device; the rest share one lane */
    MOST_PINNED = 8,
    DRIFT = 10000, /* a device's clock may gain on ours by one part in so many */
};

enum phase {
    ENQUEUED,
    STARTED,
    ENDED,
    PHASES,
};

struct device {
    char *name;
    int64_t offset_ns, offset_at_ns; /* from its clock to ours, and when that was judged */
};

/* Commands of one name on one queue. */
struct lane {
    char *name; /* "kernel.NAME", "read" and so on */
    uint32_t device;
    ct_track_id pending, own, all;
};

struct command {
    const struct ct_cl_process *process; /* NULL once it has ended */
    int64_t time_ns[PHASES];
    uint64_t bytes;
    uint32_t id, lane, tid;
    uint8_t known, told; /* a bit for each phase */
    bool is_fresh, is_untimed, has_failed;
};

struct edge {
    int64_t time_ns;
    uint32_t command;
    enum phase phase;
};

struct ct_cl_ledger {
    struct ct_host *host;
    CT_VEC(struct device) devices;
    CT_VEC(struct lane) lanes;
    CT_VEC(struct command) commands;
    CT_VEC(struct edge) edges;
    ct_ids fresh, spare; /* places of commands that have something to emit, and of none */
    struct ct_map device_index, lane_index;
    uint32_t last_lane;
};

static const struct {
    const char *word, *help;
} kinds[CT_CL_KINDS] = {
    { "kernel.", "A kernel runs on an OpenCL device" },
    { "read", "A transfer from an OpenCL device to the host" },
    { "write", "A transfer from the host to an OpenCL device" },
    { "copy", "A copy within an OpenCL device's memory" },
    { "fill", "An OpenCL buffer is filled with a pattern" },
    { "map", "An OpenCL buffer is mapped for the host, which may or may not copy it" },
    { "unmap", "An OpenCL buffer is given back to the device" },
    { "migrate", "OpenCL buffers are moved between the host and a device" },
};

static const struct ct_signal error_signal = {
    .name = "opencl.error",
    .help = "An OpenCL call or command that failed",
    .kind = CT_EVENT,
};

struct ct_cl_ledger *ct_cl_ledger_new(struct ct_host *host)
{
    struct ct_cl_ledger *ledger = ct_new(struct ct_cl_ledger);
    ledger->host = host;
    host->track(host, &error_signal, NULL, NULL);
    return ledger;
}

void ct_cl_ledger_free(struct ct_cl_ledger *ledger)
{
    ct_each(device, &ledger->devices)
        free(device->name);
    ct_each(lane, &ledger->lanes)
        free(lane->name);
    ct_vec_free(&ledger->devices);
    ct_vec_free(&ledger->lanes);
    ct_vec_free(&ledger->commands);
    ct_vec_free(&ledger->edges);
    ct_vec_free(&ledger->fresh);
    ct_vec_free(&ledger->spare);
    ct_map_fini(&ledger->device_index);
    ct_map_fini(&ledger->lane_index);
    free(ledger);
}

void ct_cl_process_fini(struct ct_cl_process *process)
{
    ct_map_fini(&process->queues);
    ct_map_fini(&process->commands);
    ct_vec_free(&process->queue_counts);
    *process = (struct ct_cl_process){ 0 };
}

/* ---- Devices, queues and lanes ---- */

/* A queue is known by its device, and its number there in its process: this is both, plus one. */
static uint32_t take_queue(struct ct_cl_ledger *ledger, struct ct_cl_process *process,
                           uint64_t number, uint32_t place, const char *device_name)
{
    uint32_t queue = ct_map_get(&process->queues, number);
    if (queue)
        return queue;
    uint64_t key = ct_hash(place, device_name);
    if (!ct_map_get(&ledger->device_index, key)) {
        char *name = ct_format("cl%zu %s", ledger->devices.count, device_name);
        for (char *slash = name; (slash = strchr(slash, '/'));)
            *slash = '-';
        ct_push(&ledger->devices, (struct device){ .name = name });
        ct_map_put(&ledger->device_index, key, (uint32_t)ledger->devices.count);
    }
    uint32_t device = ct_map_get(&ledger->device_index, key) - 1;
    ct_extend(&process->queue_counts, (size_t)device + 1);
    uint32_t *count = &process->queue_counts.at[device];
    queue = device * (MOST_QUEUES + 1) + *count + 1;
    *count += *count < MOST_QUEUES;
    ct_map_put(&process->queues, number, queue);
    return queue;
}

static uint32_t lane_of(struct ct_cl_ledger *ledger, uint32_t queue, enum ct_cl_kind kind,
                        const char *kernel)
{
    uint64_t key = ct_hash((uint64_t)queue << 8 | kind, kernel);
    uint32_t id = ct_map_get(&ledger->lane_index, key);
    if (id)
        return id - 1;
    struct ct_host *host = ledger->host;
    struct lane lane = { ct_format("%s%s", kinds[kind].word, kernel),
                         .device = (queue - 1) / (MOST_QUEUES + 1) };
    uint32_t number = (queue - 1) % (MOST_QUEUES + 1);
    struct ct_shown place = number < MOST_QUEUES ? ct_show("queue%u", number) : ct_show("others");
    struct ct_shown instance = ct_show("cl%u.%s", lane.device, place.text);
    char *parent = ct_format("%s/%s", ledger->devices.at[lane.device].name, place.text);
    char *name = ct_format("opencl.%s", lane.name);
    char *pending = ct_format("opencl.pending.%s", lane.name);
    struct ct_signal signal = {
        name,
        .help = kinds[kind].help,
        .fields = { kind == CT_CL_KERNEL || kind == CT_CL_UNMAP ? NULL : "bytes", "queued_ns" },
        .kind = CT_SPAN,
        .flags = ledger->lanes.count < MOST_PINNED ? CT_PINNED : 0,
    };
    lane.all = host->track(host, &signal, NULL, NULL);
    lane.own = host->track(host, &signal, instance.text, parent);
    signal = (struct ct_signal){ pending, .help = "An OpenCL command, from its enqueue to its end",
                                 .kind = CT_SPAN };
    lane.pending = host->track(host, &signal, instance.text, parent);
    free(parent);
    free(name);
    free(pending);
    ct_push(&ledger->lanes, lane);
    ct_map_put(&ledger->lane_index, key, (uint32_t)ledger->lanes.count);
    return (uint32_t)ledger->lanes.count - 1;
}

/* ---- Records ---- */

static void learn(struct ct_cl_ledger *ledger, struct command *command, enum phase phase,
                  int64_t time_ns)
{
    command->time_ns[phase] = time_ns;
    command->known |= (uint8_t)(1 << phase);
    if (!command->is_fresh)
        ct_push(&ledger->fresh, (uint32_t)(command - ledger->commands.at));
    command->is_fresh = true;
}

static void take_enqueue(struct ct_cl_ledger *ledger, struct ct_cl_process *process,
                         const struct ct_cl_record *record, const char *text)
{
    uint32_t queue = take_queue(ledger, process, record->queue, 0, "unknown device");
    if (!ledger->spare.count) {
        ct_push(&ledger->spare, (uint32_t)ledger->commands.count);
        ct_push(&ledger->commands, (struct command){ 0 });
    }
    uint32_t place = ledger->spare.at[--ledger->spare.count];
    ledger->last_lane = lane_of(ledger, queue, record->kind % CT_CL_KINDS, text);
    ledger->commands.at[place] = (struct command){
        process, .bytes = record->bytes, record->id, ledger->last_lane, record->tid,
    };
    learn(ledger, &ledger->commands.at[place], ENQUEUED, record->time_ns);
    ct_map_put(&process->commands, record->id, place + 1);
}

static bool is_timed(const struct ct_cl_record *done)
{
    return done->started && done->ended >= done->started && done->ended < (uint64_t)CT_FOREVER;
}

/* The device stamped `queued` after we saw the enqueue, and `ended` before we heard of it. So each
 * command bounds the offset between the clocks, and the closest lower bound of late is the best. */
static void place_times(struct ct_cl_ledger *ledger, struct command *command,
                        const struct ct_cl_record *done)
{
    struct device *device = &ledger->devices.at[ledger->lanes.at[command->lane].device];
    int64_t enqueued_ns = command->time_ns[ENQUEUED];
    uint64_t queued = done->queued && done->queued <= done->started ? done->queued : done->started;
    int64_t offset_ns = enqueued_ns - (int64_t)queued;
    if (device->offset_at_ns)
        offset_ns = CT_MAX(offset_ns,
                           device->offset_ns - llabs(done->time_ns - device->offset_at_ns) / DRIFT);
    device->offset_ns = offset_ns = CT_MIN(offset_ns, done->time_ns - (int64_t)done->ended);
    device->offset_at_ns = done->time_ns;
    int64_t started_ns = CT_MAX((int64_t)done->started + offset_ns, enqueued_ns);
    learn(ledger, command, STARTED, started_ns);
    learn(ledger, command, ENDED, started_ns + (int64_t)(done->ended - done->started));
}

static void tell_error(struct ct_cl_ledger *ledger, const struct ct_cl_record *record,
                       const char *what, const char *command)
{
    struct ct_host *host = ledger->host;
    char *text = ct_format("%s%s%s failed: %s", what, *what && *command ? " of " : "", command,
                           ct_cl_status_name(record->status).text);
    struct ct_sample sample = { record->time_ns, .value.u = LOG_ERR, .text = text,
                                .tid = record->tid };
    host->emit(host, host->track(host, &error_signal, NULL, NULL), &sample, 1);
    free(text);
}

static void take_end(struct ct_cl_ledger *ledger, struct ct_cl_process *process,
                     struct command *command, const struct ct_cl_record *record, const char *text)
{
    command->has_failed = record->status < 0;
    command->is_untimed = command->has_failed || !is_timed(record);
    if (command->has_failed)
        tell_error(ledger, record, text, ledger->lanes.at[command->lane].name);
    int64_t latest_ns = command->time_ns[command->known >> STARTED & 1 ? STARTED : ENQUEUED];
    if (command->is_untimed)
        learn(ledger, command, ENDED, CT_MAX(record->time_ns, latest_ns));
    else
        place_times(ledger, command, record);
    command->process = NULL;
    ct_map_put(&process->commands, record->id, 0);
}

static void emit_gap(struct ct_cl_ledger *ledger, const struct lane *lane, int64_t time_ns,
                     uint32_t lost)
{
    struct ct_sample gap = { time_ns, .field[0] = lost, .quality = CT_MISSING };
    ledger->host->emit(ledger->host, lane->own, &gap, 1);
    ledger->host->emit(ledger->host, lane->all, &gap, 1);
}

void ct_cl_take(struct ct_cl_ledger *ledger, struct ct_cl_process *process,
                const struct ct_cl_record *record, const char *text)
{
    bool is_news = record->type >= CT_CL_RUNNING && record->type <= CT_CL_REFUSED;
    uint32_t place = is_news ? ct_map_get(&process->commands, record->id) : 0;
    struct command *command = place ? &ledger->commands.at[place - 1] : NULL;
    if (record->type == CT_CL_QUEUE)
        take_queue(ledger, process, record->queue, record->id, text);
    else if (record->type == CT_CL_ENQUEUED)
        take_enqueue(ledger, process, record, text);
    else if (record->type == CT_CL_ERROR)
        tell_error(ledger, record, text, "");
    else if (command && record->type == CT_CL_RUNNING)
        learn(ledger, command, STARTED, CT_MAX(record->time_ns, command->time_ns[ENQUEUED]));
    else if (command)
        take_end(ledger, process, command, record, text);
    else if (record->type == CT_CL_DONE && record->status >= 0 && ledger->lanes.count)
        emit_gap(ledger, &ledger->lanes.at[ledger->last_lane], record->time_ns, 1);
}

/* ---- Emitting ---- */

static int edge_order(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->time_ns != b->time_ns ? ct_order(a->time_ns, b->time_ns)
                                    : ct_order(a->phase, b->phase);
}

static void emit_edge(struct ct_cl_ledger *ledger, const struct edge *edge)
{
    struct ct_host *host = ledger->host;
    const struct command *command = &ledger->commands.at[edge->command];
    const struct lane *lane = &ledger->lanes.at[command->lane];
    const int64_t *time_ns = command->time_ns;
    struct ct_sample sample = { edge->time_ns, .tid = command->tid,
                                .edge = edge->phase == ENDED ? CT_EDGE_END : CT_EDGE_BEGIN };
    if (edge->phase == ENDED)
        sample.value.i = time_ns[ENDED] - time_ns[ENQUEUED];
    if (edge->phase != STARTED)
        host->emit(host, lane->pending, &sample, 1);
    if (edge->phase == ENQUEUED)
        return;
    if (!(command->known >> STARTED & 1)) {
        if (!command->has_failed)
            emit_gap(ledger, lane, edge->time_ns, 1);
        return;
    }
    if (edge->phase == ENDED) {
        sample.value.i = time_ns[ENDED] - time_ns[STARTED];
        sample.field[0] = command->has_failed ? 0 : (int64_t)command->bytes;
        sample.field[1] = time_ns[STARTED] - time_ns[ENQUEUED];
        sample.quality = command->is_untimed ? CT_ESTIMATED : CT_EXACT;
    }
    host->emit(host, lane->own, &sample, 1);
    host->emit(host, lane->all, &sample, 1);
}

void ct_cl_emit(struct ct_cl_ledger *ledger, int64_t until_ns)
{
    size_t kept = 0;
    ledger->edges.count = 0;
    ct_each(place, &ledger->fresh) {
        struct command *command = &ledger->commands.at[*place];
        for (enum phase phase = ENQUEUED; phase < PHASES; phase++) {
            if (!((command->known & ~command->told) >> phase & 1))
                continue;
            if (command->time_ns[phase] > until_ns)
                break;
            ct_push(&ledger->edges, (struct edge){ command->time_ns[phase], *place, phase });
            command->told |= (uint8_t)(1 << phase);
        }
        if ((command->is_fresh = command->known != command->told))
            ledger->fresh.at[kept++] = *place;
        else if (!command->process)
            ct_push(&ledger->spare, *place);
    }
    ledger->fresh.count = kept;
    ct_sort(&ledger->edges, edge_order);
    ct_each(edge, &ledger->edges)
        emit_edge(ledger, edge);
}

/* ---- What will not be heard of again ---- */

void ct_cl_lose(struct ct_cl_ledger *ledger, struct ct_cl_process *process, uint32_t lost)
{
    struct ct_host *host = ledger->host;
    ct_cl_emit(ledger, CT_FOREVER);
    ct_each(command, &ledger->commands) {
        if (command->process != process)
            continue;
        ct_emit_missing(host, ledger->lanes.at[command->lane].pending);
        if (command->known >> STARTED & 1)
            emit_gap(ledger, &ledger->lanes.at[command->lane], host->now_ns, 0);
        command->process = NULL;
        ct_push(&ledger->spare, (uint32_t)(command - ledger->commands.at));
    }
    ct_map_fini(&process->commands);
    /* Whose they were went with them, so they are put down to the lane that was last in use. */
    for (size_t i = 0; lost && i < ledger->lanes.count; i++)
        emit_gap(ledger, &ledger->lanes.at[i], host->now_ns, i == ledger->last_lane ? lost : 0);
}

const char *ct_cl_oldest(const struct ct_cl_ledger *ledger, const struct ct_cl_process *process)
{
    const struct command *oldest = NULL;
    ct_each(command, &ledger->commands)
        if (command->process == process &&
            (!oldest || command->time_ns[ENQUEUED] < oldest->time_ns[ENQUEUED]))
            oldest = command;
    return oldest ? ledger->lanes.at[oldest->lane].name : NULL;
}
