/*
 * How each CPU spends its time, from /proc/stat, and how fast it runs, from cpufreq.
 *
 * A share is one kind of tick over all the ticks that elapsed, as in mpstat. "all" adds up the
 * CPUs' own ticks: the kernel's summary line cannot follow -C, and jumps when a CPU goes offline.
 */
#include "base/clock.h"
#include "base/file.h"
#include "sources/machine/statfile.h"
#include "sources/scan.h"
#include "sources/sources.h"

#include <inttypes.h>

#define CPU_FOLDER "%s/sys/devices/system/cpu/cpu%u"
#define MAX_CPUS 65536

enum share {
    USER,
    SYSTEM,
    IRQ,
    STEAL,
    IOWAIT,
    IDLE,
    BUSY, /* those before IOWAIT together */
    SHARES
};

/* The columns of /proc/stat. Two for guests follow, which the first two already include. */
static const enum share columns[] = { USER, USER, SYSTEM, IDLE, IOWAIT, IRQ, IRQ, STEAL };

#define SHARE(name_, help_) \
    { .name = (name_),      \
      .help = (help_),      \
      .unit = "%",          \
      .kind = CT_GAUGE,     \
      .type = CT_REAL,      \
      .flags = CT_AVERAGED, \
      .high = 100 }

static const struct ct_signal share_signals[SHARES] = {
    [BUSY] = SHARE("cpu.busy", "Time neither idle nor waiting for I/O"),
    [USER] = SHARE("cpu.user", "Time in programs, niced ones and guests included"),
    [SYSTEM] = SHARE("cpu.system", "Time in the kernel, less interrupts"),
    [IRQ] = SHARE("cpu.irq", "Time serving hard and soft interrupts"),
    [STEAL] = SHARE("cpu.steal", "Time that the hypervisor gave to others"),
    [IOWAIT] = SHARE("cpu.iowait", "Time idle with I/O outstanding"),
    [IDLE] = SHARE("cpu.idle", "Time idle with no I/O outstanding"),
};

static const struct ct_signal frequency_signal = {
    .name = "cpu.frequency",
    .help = "Clock frequency",
    .unit = "Hz",
    .kind = CT_GAUGE,
    .flags = CT_SAMPLED,
};

/* The shares of one CPU, or of all. */
struct share_tracks {
    ct_track_id ids[SHARES];
    int64_t baseline_ns; /* of the reading that the next shares count from, if no sample marks it */
};

/* The ticks of one interval. */
struct elapsed {
    uint64_t ticks[SHARES];
    bool is_unknown;
};

struct cpu {
    uint64_t ticks[BUSY];
    struct share_tracks tracks;
    ct_track_id frequency_track;
    int64_t frequency_due_ns;
    bool is_online, is_listed;
};

static const struct {
    const char *key;
    struct ct_signal signal;
} counts[] = {
    { "ctxt ", { .name = "cpu.switches", .help = "Context switches on every CPU" } },
    { "intr ", { .name = "cpu.interrupts", .help = "Interrupts on every CPU" } },
    { "processes ", { .name = "cpu.forks", .help = "Processes and threads created" } },
};

struct ct_self {
    ct_track_id counts[CT_COUNT(counts)];
    struct ct_statfile stat;
    CT_VEC(struct cpu) cpus; /* by number */
    struct share_tracks all;
};

static bool is_chosen(const char *list, unsigned number)
{
    for (const char *at = list; at;) {
        uint64_t first = ct_scan_number(&at), last = first;
        if (*at == '-') {
            at++;
            last = ct_scan_number(&at);
        }
        if (number >= first && number <= last)
            return true;
        if (*at++ != ',')
            return false;
    }
    return true;
}

static void declare_shares(struct ct_host *host, struct share_tracks *tracks, const char *instance,
                           const char *parent)
{
    tracks->baseline_ns = host->now_ns;
    tracks->ids[BUSY] = host->track(host, &share_signals[BUSY], instance, parent);
    for (int share = 0; share < BUSY; share++)
        tracks->ids[share] = host->track(host, &share_signals[share], instance, parent);
}

static bool read_khz(const struct ct_host *host, unsigned number, int64_t *khz)
{
    return ct_read_number(khz, CPU_FOLDER "/cpufreq/scaling_cur_freq", host->root, number) &&
           *khz > 0;
}

static void come_online(struct ct_host *host, struct cpu *cpu, unsigned number)
{
    int64_t package = 0, core = number, khz;
    ct_read_number(&package, CPU_FOLDER "/topology/physical_package_id", host->root, number);
    ct_read_number(&core, CPU_FOLDER "/topology/core_id", host->root, number);
    char instance[16], parent[64];
    snprintf(instance, sizeof instance, "cpu%u", number);
    snprintf(parent, sizeof parent, "package%" PRId64 "/core%" PRId64, CT_MAX(package, 0), core);
    declare_shares(host, &cpu->tracks, instance, parent);
    if (read_khz(host, number, &khz))
        cpu->frequency_track = host->track(host, &frequency_signal, instance, parent);
    cpu->is_online = true;
}

static void go_offline(struct ct_host *host, struct cpu *cpu)
{
    for (int share = 0; share < SHARES; share++)
        ct_emit_gone(host, cpu->tracks.ids[share]);
    ct_emit_gone(host, cpu->frequency_track);
    *cpu = (struct cpu){ 0 };
}

/* Some drivers ask the firmware, so each CPU is read once a second, and not all in one poll. */
static void emit_frequency(struct ct_host *host, struct cpu *cpu, unsigned number)
{
    if (!cpu->frequency_track || host->now_ns < cpu->frequency_due_ns)
        return;
    int64_t stagger_ns = cpu->frequency_due_ns ? 0 : number / 16 % 10 * (100 * CT_MS), khz;
    cpu->frequency_due_ns = host->now_ns + CT_SECOND + stagger_ns;
    if (!ct_signal_is_enabled(host, frequency_signal.name))
        return;
    if (read_khz(host, number, &khz))
        ct_emit_unsigned(host, cpu->frequency_track, (uint64_t)khz * 1000);
    else
        ct_emit_missing(host, cpu->frequency_track);
}

static void emit_shares(struct ct_host *host, struct share_tracks *tracks,
                        const struct elapsed *elapsed)
{
    const uint64_t *ticks = elapsed->ticks;
    double total = (double)(ticks[BUSY] + ticks[IOWAIT] + ticks[IDLE]);
    if (elapsed->is_unknown) {
        for (int share = 0; share < SHARES; share++)
            ct_emit_missing(host, tracks->ids[share]);
        tracks->baseline_ns = host->now_ns;
    } else if (total > 0) {
        for (int share = 0; share < SHARES; share++) {
            double percent = 100 * (double)ticks[share] / total;
            /* An average counts in a mean only if a sample marks where its interval starts. */
            if (tracks->baseline_ns)
                host->emit(
                    host, tracks->ids[share],
                    &(struct ct_sample){ .time_ns = tracks->baseline_ns, .value.f = percent }, 1);
            ct_emit_real(host, tracks->ids[share], percent);
        }
        tracks->baseline_ns = 0;
    }
}

/* Columns are rounded down one by one, so a sum of two can fall by a tick. Any further fall, as
 * after a suspend or a migration, leaves the time that really elapsed unknown. */
static bool has_stepped_back(uint64_t before, uint64_t now)
{
    return now < before && before - now > 1;
}

static struct elapsed count_elapsed(const uint64_t before[BUSY], const uint64_t now[BUSY])
{
    struct elapsed elapsed = {};
    for (int share = 0; share < IOWAIT; share++) {
        elapsed.is_unknown |= has_stepped_back(before[share], now[share]);
        elapsed.ticks[share] = ct_rise(before[share], now[share]);
        elapsed.ticks[BUSY] += elapsed.ticks[share];
    }
    /* A tickless kernel moves a sleep in progress between these two, so only their sum is sound. */
    uint64_t asleep_before = before[IOWAIT] + before[IDLE], asleep_now = now[IOWAIT] + now[IDLE];
    uint64_t asleep = ct_rise(asleep_before, asleep_now);
    elapsed.is_unknown |= has_stepped_back(asleep_before, asleep_now);
    elapsed.ticks[IOWAIT] = CT_MIN(ct_rise(before[IOWAIT], now[IOWAIT]), asleep);
    elapsed.ticks[IDLE] = asleep - elapsed.ticks[IOWAIT];
    return elapsed;
}

static void update_cpu(struct ct_host *host, unsigned number, const char *at, struct elapsed *all)
{
    ct_extend(&host->self->cpus, number + 1);
    struct cpu *cpu = &host->self->cpus.at[number];
    uint64_t ticks[BUSY] = { 0 };
    for (size_t i = 0; i < CT_COUNT(columns); i++)
        ticks[columns[i]] += ct_scan_number(&at);
    if (cpu->is_online) {
        struct elapsed elapsed = count_elapsed(cpu->ticks, ticks);
        emit_shares(host, &cpu->tracks, &elapsed);
        all->is_unknown |= elapsed.is_unknown;
        for (int share = 0; share < SHARES; share++)
            all->ticks[share] += elapsed.ticks[share];
    } else {
        come_online(host, cpu, number);
    }
    memcpy(cpu->ticks, ticks, sizeof ticks);
    cpu->is_listed = true;
    emit_frequency(host, cpu, number);
}

/* The lines after the CPUs' come with the same read. They cannot be had for chosen CPUs. */
static void emit_counts(struct ct_host *host, const char *line)
{
    for (; *line && !host->cpus; line = ct_next_line(line))
        for (size_t i = 0; i < CT_COUNT(counts); i++) {
            if (!ct_starts_with(line, counts[i].key))
                continue;
            ct_track_id *track = &host->self->counts[i];
            const char *at = line + strlen(counts[i].key);
            *track = *track ? *track : host->track(host, &counts[i].signal, NULL, NULL);
            ct_emit_unsigned(host, *track, ct_scan_number(&at));
        }
}

static bool cpu_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    const char *line = ct_statfile_read(&self->stat, err);
    if (!line)
        return false;
    struct elapsed all = {};
    for (; ct_starts_with(line, "cpu"); line = ct_next_line(line)) {
        const char *at = line + strlen("cpu");
        uint64_t number = ct_is_digit(*at) ? ct_scan_number(&at) : MAX_CPUS;
        if (number < MAX_CPUS && is_chosen(host->cpus, (unsigned)number))
            update_cpu(host, (unsigned)number, at, &all);
    }
    bool any_online = false;
    ct_each(cpu, &self->cpus) {
        if (cpu->is_online && !cpu->is_listed)
            go_offline(host, cpu);
        cpu->is_listed = false;
        any_online |= cpu->is_online;
    }
    emit_shares(host, &self->all, &all);
    emit_counts(host, line);
    if (!any_online && host->cpus)
        return ct_fail(err, "choose among those in /sys/devices/system/cpu/online",
                       "none of the CPUs %s is online", host->cpus);
    return any_online || ct_fail(err, CT_NEEDS_PROC, "%s lists no CPU", self->stat.path);
}

static void cpu_close(struct ct_host *host)
{
    ct_statfile_close(&host->self->stat);
    ct_vec_free(&host->self->cpus);
    free(host->self);
}

static bool cpu_open(struct ct_host *host, struct ct_error *err)
{
    host->self = ct_new(struct ct_self);
    if (ct_statfile_open(&host->self->stat, host, "/proc/stat", CT_NEEDS_PROC, err)) {
        declare_shares(host, &host->self->all, NULL, NULL);
        if (cpu_poll(host, err))
            return true;
    }
    cpu_close(host);
    return false;
}

const struct ct_source ct_cpu_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "cpu",
    .help = "How each CPU spends its time, and its frequency",
    .prefixes = "cpu.",
    .flags = CT_SOURCE_QUICK,
    .open = cpu_open,
    .poll = cpu_poll,
    .close = cpu_close,
};
