/* Time that tasks lost for want of a resource, from the kernel's pressure stall information. */
#include "base/clock.h"
#include "sources/machine/statfile.h"
#include "sources/scan.h"
#include "sources/sources.h"

static const struct {
    const char *path, *name, *help;
} resources[] = {
    { "/proc/pressure/cpu", "pressure.cpu", "Time in which some task waited for a CPU" },
    { "/proc/pressure/memory", "pressure.memory", "Time in which some task waited for memory" },
    { "/proc/pressure/io", "pressure.io", "Time in which some task waited for I/O" },
};

struct stall_counter {
    uint64_t kernel_ns;   /* the kernel's latest total */
    uint64_t reported_ns; /* what was last emitted */
    uint64_t deferred_ns; /* counted by the kernel, and not yet emitted */
    int64_t read_ns;      /* 0 until it has been read */
};

struct ct_self {
    struct ct_statfile files[CT_COUNT(resources)];
    ct_track_id tracks[CT_COUNT(resources)];
    struct stall_counter counters[CT_COUNT(resources)];
};

/* The file is read a little after the time of the poll, so the kernel's total can rise by more than
 * the interval. The excess is deferred to later intervals, which keeps the total and the 100%
 * limit. */
static void emit_total(struct ct_host *host, ct_track_id track, struct stall_counter *counter,
                       uint64_t kernel_ns)
{
    if (!counter->read_ns || kernel_ns < counter->kernel_ns) {
        if (counter->read_ns)
            ct_emit_missing(host, track);
        counter->reported_ns = CT_MAX(counter->reported_ns, kernel_ns);
    } else {
        int64_t interval_ns = host->now_ns - CT_MAX(counter->read_ns, host->began_ns);
        uint64_t due_ns = counter->deferred_ns + kernel_ns - counter->kernel_ns;
        uint64_t rise_ns = CT_MIN(due_ns, (uint64_t)CT_MAX(interval_ns, 0));
        counter->reported_ns += rise_ns;
        /* What exceeds the first interval is from before the run. */
        counter->deferred_ns = counter->read_ns < host->began_ns ? 0 : due_ns - rise_ns;
    }
    counter->kernel_ns = kernel_ns;
    counter->read_ns = host->now_ns;
    ct_emit_unsigned(host, track, counter->reported_ns);
}

static bool pressure_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    for (size_t i = 0; i < CT_COUNT(resources); i++) {
        if (!ct_signal_is_enabled(host, resources[i].name))
            continue;
        const char *text = ct_statfile_read(&self->files[i], err);
        if (!text)
            return false;
        /* The first total is that of the line "some". */
        emit_total(host, self->tracks[i], &self->counters[i],
                   ct_number_after(text, "total=") * CT_US);
    }
    return true;
}

static void pressure_close(struct ct_host *host)
{
    for (size_t i = 0; i < CT_COUNT(resources); i++)
        ct_statfile_close(&host->self->files[i]);
    free(host->self);
}

static bool pressure_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    for (size_t i = 0; i < CT_COUNT(resources); i++) {
        if (!ct_statfile_open(&self->files[i], host, resources[i].path,
                              "use a kernel with CONFIG_PSI, and boot it with psi=1", err)) {
            pressure_close(host);
            return false;
        }
        struct ct_signal signal = {
            .name = resources[i].name, .help = resources[i].help, .unit = "ns", .kind = CT_COUNTER
        };
        self->tracks[i] = host->track(host, &signal, NULL, NULL);
    }
    return true;
}

const struct ct_source ct_pressure_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "pressure",
    .help = "Time that tasks spent waiting for CPU, memory and I/O",
    .prefixes = "pressure.",
    .flags = CT_SOURCE_QUICK,
    .open = pressure_open,
    .poll = pressure_poll,
    .close = pressure_close,
};
