/* The machine's memory and swap, from /proc/meminfo. */
#include "sources/machine/statfile.h"
#include "sources/scan.h"
#include "sources/sources.h"

struct ct_self {
    struct ct_statfile meminfo;
    ct_track_id used, cached, swap;
};

static uint64_t bytes_of(const char *meminfo, const char *key)
{
    return ct_number_after(meminfo, key) * 1024;
}

static ct_track_id declare(struct ct_host *host, const char *name, const char *help, uint64_t total)
{
    struct ct_signal signal = {
        .name = name, .help = help, .unit = "B", .kind = CT_GAUGE, .high = (double)total
    };
    return host->track(host, &signal, NULL, NULL);
}

static void emit_swap(struct ct_host *host, const char *meminfo)
{
    struct ct_self *self = host->self;
    uint64_t total = bytes_of(meminfo, "SwapTotal:");
    if (total && !self->swap)
        self->swap = declare(host, "memory.swap", "Swap space in use", total);
    ct_emit_unsigned(host, self->swap, ct_rise(bytes_of(meminfo, "SwapFree:"), total));
}

static bool memory_poll(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self;
    const char *meminfo = ct_statfile_read(&self->meminfo, err);
    if (!meminfo)
        return false;
    /* The kernel counts shared memory as cache, though it cannot be dropped. */
    uint64_t cached = ct_rise(bytes_of(meminfo, "Shmem:"), bytes_of(meminfo, "Buffers:") +
                                                               bytes_of(meminfo, "\nCached:") +
                                                               bytes_of(meminfo, "SReclaimable:"));
    uint64_t available = strstr(meminfo, "MemAvailable:") ? bytes_of(meminfo, "MemAvailable:")
                                                          : bytes_of(meminfo, "MemFree:") + cached;
    ct_emit_unsigned(host, self->used, ct_rise(available, bytes_of(meminfo, "MemTotal:")));
    ct_emit_unsigned(host, self->cached, cached);
    emit_swap(host, meminfo);
    return true;
}

static void memory_close(struct ct_host *host)
{
    ct_statfile_close(&host->self->meminfo);
    free(host->self);
}

static bool memory_open(struct ct_host *host, struct ct_error *err)
{
    struct ct_self *self = host->self = ct_new(struct ct_self);
    if (ct_statfile_open(&self->meminfo, host, "/proc/meminfo", CT_NEEDS_PROC, err)) {
        uint64_t total = bytes_of((const char *)self->meminfo.text.at, "MemTotal:");
        if (total) {
            self->used = declare(host, "memory.used", "Memory not available to programs", total);
            self->cached = declare(host, "memory.cached", "Caches that can be given back", total);
            return true;
        }
        ct_fail(err, CT_NEEDS_PROC, "%s gives no total", self->meminfo.path);
    }
    memory_close(host);
    return false;
}

const struct ct_source ct_memory_source = {
    .version = CT_SOURCE_VERSION,
    .size = sizeof(struct ct_source),
    .name = "memory",
    .help = "Memory and swap in use",
    .prefixes = "memory.",
    .flags = CT_SOURCE_QUICK,
    .open = memory_open,
    .poll = memory_poll,
    .close = memory_close,
};
