/*
 * Makes recordings too long or too dense to wait for, through the real model and writer.
 *
 *     synthesize FILE SECONDS SAMPLES   a four-core machine at 10 Hz, and fast variables to make up
 *                                       the number of samples
 *     synthesize --busy FILE SECONDS    that machine, and each second a log line, a span, a change
 *                                       of state and a sample of a profile; a snapshot each minute
 *     synthesize --decode FILE          decodes every sample, as the yardstick for opening a file
 */
#include "base/units.h"
#include "recording/recording.h"
#include "recording/writer.h"

#include <inttypes.h>
#include <math.h>

enum {
    CORES = 4,
    VARIABLES = 4,
    STACKS = 64,
    POLLS_IN_LEAF = 5,
    BURST = 1024, /* samples that a fast source hands over at once */
};

#define POLL_NS (100 * CT_MS)

/* A value wanders around `level`; a counter gains that much at each poll. */
static const struct pattern {
    const char *name, *unit, *source;
    enum ct_kind kind;
    double level;
    bool per_core;
} patterns[] = {
    { "cpu.busy", "%", "cpu", CT_GAUGE, 50, true },
    { "cpu.user", "%", "cpu", CT_GAUGE, 40, true },
    { "cpu.system", "%", "cpu", CT_GAUGE, 8, true },
    { "cpu.idle", "%", "cpu", CT_GAUGE, 50, true },
    { "perf.context-switches", NULL, "perf", CT_COUNTER, 300, true },
    { "perf.page-faults", NULL, "perf", CT_COUNTER, 900, true },
    { "perf.cpu-clock", "ns", "perf", CT_COUNTER, 5e7, true },
    { "mem.used", "B", "memory", CT_GAUGE, 3e9, false },
    { "disk.read", "B", "disk", CT_COUNTER, 4e5, false },
    { "disk.written", "B", "disk", CT_COUNTER, 9e5, false },
    { "net.received", "B", "net", CT_COUNTER, 6e4, false },
    { "net.sent", "B", "net", CT_COUNTER, 2e4, false },
};

struct polled {
    const struct ct_track *track;
    double level;
    uint64_t total;
};

struct machine {
    struct ct_model *model;
    CT_VEC(struct polled) polled;
    const struct ct_track *variables[VARIABLES];
    bool is_busy;
    const struct ct_track *log, *span, *state, *profile;
    uint32_t stacks[STACKS];
    uint64_t seed;
};

/* From 0 to 1. */
static double noise(struct machine *machine)
{
    machine->seed = machine->seed * 6364136223846793005 + 1442695040888963407;
    return (double)(machine->seed >> 11) * 0x1p-53;
}

static void declare_polled(struct machine *machine, const struct pattern *pattern)
{
    struct ct_catalog *catalog = &machine->model->catalog;
    struct ct_signal signal = { pattern->name, pattern->unit, .kind = pattern->kind };
    if (ct_streq(ct_or(pattern->unit, ""), "%")) {
        signal.type = CT_REAL;
        signal.flags = CT_AVERAGED;
        signal.high = 100;
    }
    struct ct_def *def = ct_catalog_declare(catalog, &signal, pattern->source);
    ct_push(&machine->polled,
            (struct polled){ ct_catalog_track(catalog, def, NULL, NULL), pattern->level, 0 });
    for (int core = 0; pattern->per_core && core < CORES; core++)
        ct_push(&machine->polled,
                (struct polled){ ct_catalog_track(catalog, def, ct_show("cpu%d", core).text,
                                                  ct_show("package0/core%d", core).text),
                                 pattern->level, 0 });
}

static const struct ct_track *declare(struct machine *machine, const char *source,
                                      struct ct_signal signal)
{
    struct ct_catalog *catalog = &machine->model->catalog;
    return ct_catalog_track(catalog, ct_catalog_declare(catalog, &signal, source), NULL, NULL);
}

static void declare_variables(struct machine *machine)
{
    static const char *const names[VARIABLES] = { "var.rpm", "var.current", "var.head",
                                                  "var.error" };
    for (size_t i = 0; i < VARIABLES; i++)
        machine->variables[i] =
            declare(machine, "watch",
                    (struct ct_signal){ names[i], .kind = CT_GAUGE, .type = CT_SIGNED,
                                        .flags = CT_PINNED | CT_SAMPLED });
}

static void declare_work(struct machine *machine)
{
    struct ct_catalog *catalog = &machine->model->catalog;
    machine->log = declare(machine, "kernel", (struct ct_signal){ "log.kernel", .kind = CT_EVENT });
    machine->span = declare(machine, "probe", (struct ct_signal){ "probe.job", .kind = CT_SPAN });
    machine->state =
        declare(machine, "probe", (struct ct_signal){ "probe.mode", .kind = CT_STATE });
    machine->profile =
        declare(machine, "profile",
                (struct ct_signal){ "profile.cpu", .kind = CT_EVENT, .flags = CT_PROFILE });
    for (size_t i = 0; i < STACKS; i++) {
        uint32_t code = ct_catalog_add_place(catalog);
        ct_catalog_name_place(
            catalog, code, &(struct ct_location){ ct_show("step%zu", i).text, .module = "motor" });
        machine->stacks[i] = i ? ct_catalog_add_stack(catalog, machine->stacks[i / 2], code) : code;
    }
}

static void work_for_a_second(struct machine *machine, int64_t second)
{
    struct ct_model *model = machine->model;
    int64_t time_ns = second * CT_SECOND, length_ns = (int64_t)(noise(machine) * 50e6);
    struct ct_shown line = ct_show("job %" PRId64 " is done", second);
    struct ct_sample edges[] = { { -length_ns, .edge = CT_EDGE_BEGIN },
                                 { .value.i = length_ns, .edge = CT_EDGE_END } };
    ct_model_feed(model, machine->span, edges, CT_COUNT(edges), time_ns);
    ct_model_feed(model, machine->log, &(struct ct_sample){ .value.u = 6, .text = line.text }, 1,
                  time_ns);
    ct_model_feed(model, machine->state, &(struct ct_sample){ .value.i = second % 5 }, 1, time_ns);
    uint32_t stack = machine->stacks[(size_t)(noise(machine) * (double)STACKS)];
    ct_model_feed(model, machine->profile, &(struct ct_sample){ .place = stack }, 1, time_ns);
    if (second % 60 == 0)
        ct_catalog_add_note(&model->catalog, CT_SNAPSHOT, time_ns, NULL, NULL);
}

static void poll_machine(struct machine *machine, int64_t time_ns)
{
    ct_each(polled, &machine->polled) {
        const struct ct_signal *signal = polled->track->signal;
        double swell = sin(ct_seconds(time_ns) / 7 + polled->track->id);
        double value = polled->level * (0.8 + 0.6 * swell + 0.4 * noise(machine));
        struct ct_sample sample = { .time_ns = time_ns };
        if (signal->kind == CT_COUNTER)
            sample.value.u = polled->total += (uint64_t)value;
        else if (signal->type == CT_REAL)
            sample.value.f = round(value * 16) / 16;
        else
            sample.value.u = (uint64_t)value;
        ct_model_feed(machine->model, polled->track, &sample, 1, 0);
    }
}

/* Spreads `count` samples of each variable over the interval that ends at end_ns. */
static void sample_variables(struct machine *machine, int64_t end_ns, int64_t count)
{
    static struct ct_sample burst[BURST];
    for (int64_t done = 0; done < count; done += BURST) {
        size_t size = (size_t)CT_MIN(count - done, BURST);
        for (size_t i = 0; i < size; i++)
            burst[i].time_ns = end_ns - POLL_NS +
                               (int64_t)(((double)done + (double)i + noise(machine) / 4) * POLL_NS /
                                         (double)count);
        for (size_t variable = 0; variable < VARIABLES; variable++) {
            double wave = 3000 * sin(ct_seconds(burst[0].time_ns) * (double)(variable + 1));
            for (size_t i = 0; i < size; i++)
                burst[i].value.i = (int64_t)(wave + 60 * noise(machine));
            ct_model_feed(machine->model, machine->variables[variable], burst, size, 0);
        }
    }
}

static bool record(struct machine *machine, const char *path, int64_t seconds, int64_t samples,
                   struct ct_error *err)
{
    struct ct_run run = {
        .id = 1, .wall_ns = ct_clock_ns(CLOCK_REALTIME), .interval_ns = POLL_NS, .host = "synthetic"
    };
    ct_catalog_put_run(&machine->model->catalog, &run);
    for (size_t i = 0; i < CT_COUNT(patterns); i++)
        declare_polled(machine, &patterns[i]);
    int64_t polls = seconds * CT_SECOND / POLL_NS;
    int64_t left =
        (samples - (polls + 1) * (int64_t)machine->polled.count + VARIABLES - 1) / VARIABLES;
    if (left > 0)
        declare_variables(machine);
    if (machine->is_busy)
        declare_work(machine);

    struct ct_writer_options options = { .to = { path, .force = true }, .may_wait = true };
    struct ct_writer *writer = ct_writer_new(machine->model, &options, err);
    if (!writer)
        return false;
    poll_machine(machine, 0);
    for (int64_t poll = 1; poll <= polls; poll++) {
        int64_t count = left / (polls - poll + 1);
        sample_variables(machine, poll * POLL_NS, count);
        left -= count;
        poll_machine(machine, poll * POLL_NS + (int64_t)(noise(machine) * 60e3));
        if (machine->is_busy && poll * POLL_NS % CT_SECOND == 0)
            work_for_a_second(machine, poll * POLL_NS / CT_SECOND);
        if (poll % POLLS_IN_LEAF == 0)
            ct_writer_flush(writer, CT_WRITE);
    }
    return ct_writer_close(writer, CT_WRITE, err);
}

static bool synthesize(char **operands, struct ct_error *err)
{
    struct machine machine = { ct_model_new(), .is_busy = ct_streq(operands[0], "--busy") };
    int64_t seconds, samples = 0;
    operands += machine.is_busy;
    bool ok =
        ct_parse_integer(operands[1], 1, 366 * 86400, &seconds, err) &&
        (machine.is_busy || ct_parse_integer(operands[2], 0, INT64_C(1) << 40, &samples, err)) &&
        record(&machine, operands[0], seconds, samples, err);
    ct_vec_free(&machine.polled);
    ct_model_free(machine.model);
    return ok;
}

/* One pass over the leaves, keeping nothing: the least that reading all of a file can cost. */
static bool decode(const char *path, struct ct_error *err)
{
    struct ct_recording *recording =
        ct_recording_open(path, &(struct ct_reading_options){ .lazily = true }, err);
    if (!recording)
        return false;
    struct ct_frames frames;
    ct_samples samples = { 0 };
    uint64_t count = 0;
    ct_frames_init(&frames, recording->fd);
    for (struct ct_frame frame; ct_frames_next(&frames, &frame);) {
        struct ct_page page = { 0 };
        if (frame.type == CT_FRAME_PAGE && ct_frame_page(&frame, 0, &page) && !page.level)
            ct_each(slot, &page.slots)
                count += ct_page_samples(&page, slot, &samples) ? samples.count : 0;
        ct_page_unload(&page);
    }
    printf("%" PRIu64 " samples\n", count);
    ct_vec_free(&samples);
    ct_frames_fini(&frames);
    ct_recording_close(recording);
    return true;
}

int main(int argc, char **argv)
{
    struct ct_error err;
    if (argc == 4 ? synthesize(argv + 1, &err)
        : argc == 3 && ct_streq(argv[1], "--decode")
            ? decode(argv[2], &err)
            : ct_reject(&err, "",
                        "give FILE SECONDS SAMPLES, --busy FILE SECONDS or --decode FILE"))
        return 0;
    fprintf(stderr, "synthesize: %s\n", err.cause);
    return 2;
}
